"""Pictures of results. Each function draws on the matplotlib axes given, or on new ones, and returns them."""

from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from rsa_jax.errors import InputError
from rsa_jax.inference_plots import comparison as comparison
from rsa_jax.inference_plots import marginal as marginal
from rsa_jax.inference_plots import predicted as predicted
from rsa_jax.inference_plots import rated_prior as rated_prior
from rsa_jax.inference_plots import recovery as recovery
from rsa_jax.support.drawing import add_legend, check_count, labelled_axes, plain, series_style
from rsa_jax.support.errors import listing

if TYPE_CHECKING:
    from rsa_jax.inference.result import Fit

_MOST_BARS = 6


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
    check_count(values.sizes[dim], dim)
    labels = [plain(label) for label in values[dim].values.tolist()]
    if dim == "weighting" and values[dim].dtype.kind == "i" and "sig_weights" in result.coords:
        name, labels = "sig weights", [" : ".join(map(plain, row)) for row in result["sig_weights"].values.tolist()]
    return name, list(zip(labels, values.transpose(dim, along).values, strict=True))


def _over_prevalence(result: xr.Dataset, name: str, y_label: str, ax: Axes | None) -> Axes:
    title, series = _series(result, _variable(result, name), "prevalence")
    ax = labelled_axes(ax, "prevalence", y_label)
    size = 4 if result.sizes["prevalence"] <= 25 else 0
    lines = [
        ax.plot(result["prevalence"], row, markersize=size, **series_style(at))[0] for at, (_, row) in enumerate(series)
    ]
    ax.set(xlim=(-0.02, 1.02), ylim=(0, 1.02 if name == "endorsement" else None))
    add_legend(ax, lines, [label for label, _ in series], title)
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
        ax.bar(places - 0.4 + (at + 0.5) * width, row, 0.92 * width, color=series_style(at)["color"])
        for at, (_, row) in enumerate(series)
    ]
    if len(series) * len(categories) <= 12:
        for group in bars:
            ax.bar_label(group, fmt="{:.2f}", padding=2, fontsize="small")
    labels = [plain(category) for category in categories]
    ax.set_xticks(places, [label.replace(" ", "\n") for label in labels] if len(labels) > _MOST_BARS else labels)
    ax.margins(y=0.15)
    add_legend(ax, bars, [label for label, _ in series], title)
    return ax


def sig_posterior(result: xr.Dataset, ax: Axes | None = None, utterance: str = "generic") -> Axes:
    """What L1 believes about the sig after one utterance, for one setting or along a swept dimension."""
    title, series = _series(result, _variable(result, "l1_sig").sel(utterance=utterance), "sig")
    return _bars(labelled_axes(ax, "sig", f"L1(sig | {utterance})"), result["sig"].values.tolist(), series, title)


def table(values: xr.DataArray, ax: Axes | None = None) -> Axes:
    """Any output with one or two dimensions. The last runs across: as lines if it has many numbers, or else as bars."""
    if not isinstance(values, xr.DataArray) or not values.ndim:
        raise InputError("This picture needs one variable with a dimension, as in result.l1.sel(utterance='blue').")
    across = str(values.dims[-1])
    title, series = _series(values.to_dataset(name="values"), values, across)
    ax, labels = labelled_axes(ax, across, values.name or ""), values[across]
    if labels.dtype.kind in "fi" and len(labels) > _MOST_BARS:
        size = 4 if len(labels) <= 25 else 0
        handles = [ax.plot(labels, row, markersize=size, **series_style(at))[0] for at, (_, row) in enumerate(series)]
        add_legend(ax, handles, [label for label, _ in series], title)
    else:
        check_count(len(labels), across)
        _bars(ax, labels.values.tolist(), series, title)
    if legend := ax.get_legend():
        legend.set_loc("upper left")
        legend.set_bbox_to_anchor((1, 1))
    return ax


def heat_map(values: xr.DataArray, ax: Axes | None = None, **style: Any) -> Axes:
    """Two dimensions of a sweep, the first running up. `style` goes to `pcolormesh`."""
    if not isinstance(values, xr.DataArray) or values.ndim != 2:
        raise InputError(
            f"A heat map needs one variable with two dimensions, but there are {listing(values.dims)}. "
            "Select, as in result.endorsement.sel(prevalence=0.31)."
        )
    y, x = values.dims
    values = values.sortby([dim for dim in values.dims if dim in values.coords and values[dim].dtype.kind == "f"])
    ticks = [values[d].values if values[d].dtype.kind in "fi" else list(map(plain, values[d].values)) for d in (x, y)]
    ax = labelled_axes(ax, x, y)
    style = {"shading": "nearest", "rasterized": True, **style}
    mesh = ax.pcolormesh(*ticks, values.values, **style)
    ax.figure.colorbar(mesh, ax=ax, label=plain(values.name or ""))
    return ax


def _groups(result: "Fit") -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    columns = list(dict.fromkeys(result.by.values()))
    if not columns:
        yield "", result.predictions, result.curves
        return
    observed, curves = result.predictions.groupby(columns), result.curves.groupby(columns)
    check_count(observed.ngroups, listing(columns))
    for (key, rows), (_, curve) in zip(observed, curves, strict=True):
        yield ", ".join(map(plain, key)), rows, curve


def fit(result: "Fit", ax: Axes | None = None) -> Axes:
    """Each group's fitted curve, and its observed rates with 95% Wilson intervals for independent trials."""
    if "rated" in result.curves or result.curves.empty:
        raise InputError(
            "This fit has no one curve over prevalence for each group. Use plots.predicted(fit.predictions)."
        )
    groups = list(_groups(result))
    ax = labelled_axes(ax, "prevalence", "endorsement of the generic")
    handles, z = [], 1.96
    for at, (_, rows, curve) in enumerate(groups):
        rate, trials = rows["observed"].to_numpy(), rows["trials"].to_numpy()
        centre = (rate + z**2 / (2 * trials)) / (1 + z**2 / trials)
        spread = z * np.sqrt(rate * (1 - rate) / trials + (z / (2 * trials)) ** 2) / (1 + z**2 / trials)
        # Groups share prevalences, so they are set slightly apart.
        x = rows["prevalence"] + (at - (len(groups) - 1) / 2) * min(0.008, 0.03 / len(groups))
        colour = series_style(at)["color"]
        ax.vlines(x, centre - spread, centre + spread, color=colour, linewidth=1, alpha=0.6)
        points = ax.plot(x, rate, linestyle="none", markersize=5, **series_style(at))[0]
        handles.append((ax.plot(curve["prevalence"], curve["endorsement"], color=colour)[0], points))
    ax.set(xlim=(-0.02, 1.02), ylim=(0, 1.02))
    add_legend(ax, handles, [label for label, _, _ in groups], listing(dict.fromkeys(result.by.values())))
    return ax


def fitted(result: "Fit", parameter: str = "sig_weights", ax: Axes | None = None) -> Axes:
    """One parameter's fitted values as bars, in each group's colour from `fit`."""
    if parameter not in result.parameters:
        raise InputError(f"The fit has no parameter {parameter!r}. It has {listing(result.parameters)}.")
    column = result.by.get(parameter, "")
    by_group = result.parameters[parameter] if column else {"": result.parameters[parameter]}
    check_count(len(by_group), column)
    ax = labelled_axes(ax, "", f"fitted {parameter.replace('_', ' ')}")
    first = next(iter(by_group.values()))
    if isinstance(first, dict):
        series = [(plain(group), np.array(list(weights.values()))) for group, weights in by_group.items()]
        return _bars(ax, list(first), series, column)
    _bars(ax, list(by_group), [("", np.array(list(by_group.values())))], "")
    for at, bar in enumerate(ax.patches[-len(by_group) :]):
        bar.set_color(series_style(at)["color"])
    return ax
