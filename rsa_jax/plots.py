"""Pictures of results. Each function draws on the matplotlib axes given, or on new ones, and returns them."""

from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from rsa_jax.errors import InputError
from rsa_jax.support.errors import listing

if TYPE_CHECKING:
    from rsa_jax.inference.result import Fit

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_MARKERS = "os^Dv"
_MOST_SERIES = 24


def _text(label: object) -> str:
    """A label that matplotlib will not read as maths."""
    return (f"{label:g}" if isinstance(label, float) else str(label)).replace("$", r"\$")


def _axes(ax: Axes | None, x: object, y: object) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    ax.set(xlabel=_text(x), ylabel=_text(y))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _style(index: int) -> dict[str, Any]:
    return {"color": _COLOURS[index % len(_COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def _legend(ax: Axes, handles: Sequence[Any], labels: Sequence[str], title: object) -> None:
    if any(labels):
        legend = ax.legend(handles, ["label"] * len(labels), title=_text(title), frameon=False)
        # Set afterwards, because a legend drops labels that start with an underscore.
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)


def _check_count(count: int, what: object) -> None:
    if count > _MOST_SERIES:
        raise InputError(f"{count:,} values of {what} are too many to tell apart. Select at most {_MOST_SERIES}.")


def _variable(result: xr.Dataset, name: str) -> xr.DataArray:
    if name not in result:
        raise InputError(f"This picture needs {name!r}, and the result has {listing(result)}. Ask for it in outputs=.")
    return result[name]


def _series(result: xr.Dataset, values: xr.DataArray, along: str) -> tuple[Hashable, list[tuple[str, np.ndarray]]]:
    """The name of the one other dimension, if any, and a labelled row for each of its values."""
    others = [dim for dim in values.dims if dim != along]
    if len(others) > 1 or along not in values.dims:
        raise InputError(
            f"This picture shows {along} and one more dimension, but there are {listing(values.dims)}. "
            "Select with .sel()."
        )
    if not others:
        return "", [("", values.values)]
    dim = name = others[0]
    _check_count(values.sizes[dim], dim)
    labels = [_text(label) for label in values[dim].values.tolist()]
    if dim == "weighting" and values[dim].dtype.kind == "i" and "sig_weights" in result.coords:
        name, labels = "sig weights", [" : ".join(map(_text, row)) for row in result["sig_weights"].values.tolist()]
    return name, list(zip(labels, values.transpose(dim, along).values, strict=True))


def _over_prevalence(result: xr.Dataset, name: str, y_label: str, ax: Axes | None) -> Axes:
    title, series = _series(result, _variable(result, name), "prevalence")
    ax = _axes(ax, "prevalence", y_label)
    size = 4 if result.sizes["prevalence"] <= 25 else 0
    lines = [ax.plot(result["prevalence"], row, markersize=size, **_style(at))[0] for at, (_, row) in enumerate(series)]
    ax.set(xlim=(-0.02, 1.02), ylim=(0, 1.02 if name == "endorsement" else None))
    _legend(ax, lines, [label for label, _ in series], title)
    return ax


def endorsement(result: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Endorsement against prevalence: one line, or one for each value of a swept dimension."""
    return _over_prevalence(result, "endorsement", "endorsement of the generic", ax)


def prior(result: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The prevalence prior: one line, or one for each value of a swept dimension."""
    return _over_prevalence(result, "prior", "prior probability", ax)


def _bars(ax: Axes, categories: Sequence[object], series: Sequence[tuple[str, np.ndarray]], title: object) -> Axes:
    width, places = 0.8 / len(series), np.arange(len(categories))
    bars = [
        ax.bar(places - 0.4 + (at + 0.5) * width, row, 0.92 * width, color=_style(at)["color"])
        for at, (_, row) in enumerate(series)
    ]
    if len(series) * len(categories) <= 12:
        for group in bars:
            ax.bar_label(group, fmt="{:.2f}", padding=2, fontsize="small")
    ax.set_xticks(places, [_text(category) for category in categories])
    ax.margins(y=0.15)
    _legend(ax, bars, [label for label, _ in series], title)
    return ax


def sig_posterior(result: xr.Dataset, ax: Axes | None = None, utterance: str = "generic") -> Axes:
    """What L1 believes about the sig after one utterance, for one setting or along a swept dimension."""
    title, series = _series(result, _variable(result, "l1_sig").sel(utterance=utterance), "sig")
    return _bars(_axes(ax, "sig", f"L1(sig | {utterance})"), result["sig"].values.tolist(), series, title)


def heat_map(values: xr.DataArray, ax: Axes | None = None, **style: Any) -> Axes:
    """Two dimensions of a sweep, the first running up. `style` goes to `pcolormesh`."""
    if not isinstance(values, xr.DataArray) or values.ndim != 2:
        raise InputError(
            f"A heat map needs one variable with two dimensions, but there are {listing(values.dims)}. "
            "Select, as in result.endorsement.sel(prevalence=0.31)."
        )
    y, x = values.dims
    values = values.sortby([dim for dim in values.dims if dim in values.coords and values[dim].dtype.kind == "f"])
    ticks = [values[d].values if values[d].dtype.kind in "fi" else list(map(_text, values[d].values)) for d in (x, y)]
    ax = _axes(ax, x, y)
    style = {"shading": "nearest", "rasterized": True, **style}
    mesh = ax.pcolormesh(*ticks, values.values, **style)
    ax.figure.colorbar(mesh, ax=ax, label=_text(values.name or ""))
    return ax


def _groups(result: "Fit") -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    columns = list(dict.fromkeys(result.by.values()))
    if not columns:
        yield "", result.predictions, result.curves
        return
    observed, curves = result.predictions.groupby(columns), result.curves.groupby(columns)
    _check_count(observed.ngroups, listing(columns))
    for (key, rows), (_, curve) in zip(observed, curves, strict=True):
        yield ", ".join(map(_text, key)), rows, curve


def fit(result: "Fit", ax: Axes | None = None) -> Axes:
    """Each group's fitted curve, and its observed rates with 95% Wilson intervals for independent trials."""
    groups = list(_groups(result))
    ax = _axes(ax, "prevalence", "endorsement of the generic")
    handles, z = [], 1.96
    for at, (_, rows, curve) in enumerate(groups):
        rate, trials = rows["observed"].to_numpy(), rows["trials"].to_numpy()
        centre = (rate + z**2 / (2 * trials)) / (1 + z**2 / trials)
        spread = z * np.sqrt(rate * (1 - rate) / trials + (z / (2 * trials)) ** 2) / (1 + z**2 / trials)
        # Groups share prevalences, so they are set slightly apart.
        x = rows["prevalence"] + (at - (len(groups) - 1) / 2) * min(0.008, 0.03 / len(groups))
        colour = _style(at)["color"]
        ax.vlines(x, centre - spread, centre + spread, color=colour, linewidth=1, alpha=0.6)
        points = ax.plot(x, rate, linestyle="none", markersize=5, **_style(at))[0]
        handles.append((ax.plot(curve["prevalence"], curve["endorsement"], color=colour)[0], points))
    ax.set(xlim=(-0.02, 1.02), ylim=(0, 1.02))
    _legend(ax, handles, [label for label, _, _ in groups], listing(dict.fromkeys(result.by.values())))
    return ax


def fitted(result: "Fit", parameter: str = "sig_weights", ax: Axes | None = None) -> Axes:
    """One parameter's fitted values as bars, in each group's colour from `fit`."""
    if parameter not in result.parameters:
        raise InputError(f"The fit has no parameter {parameter!r}. It has {listing(result.parameters)}.")
    column = result.by.get(parameter, "")
    by_group = result.parameters[parameter] if column else {"": result.parameters[parameter]}
    _check_count(len(by_group), column)
    ax = _axes(ax, "", f"fitted {parameter.replace('_', ' ')}")
    first = next(iter(by_group.values()))
    if isinstance(first, dict):
        series = [(_text(group), np.array(list(weights.values()))) for group, weights in by_group.items()]
        return _bars(ax, list(first), series, column)
    _bars(ax, list(by_group), [("", np.array(list(by_group.values())))], "")
    for at, bar in enumerate(ax.patches[-len(by_group) :]):
        bar.set_color(_style(at)["color"])
    return ax
