"""Pictures of fits to ratings, posteriors, comparisons and recoveries. `plots` offers them with the rest."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rsa_jax.errors import InputError
from rsa_jax.support.drawing import COLOURS, add_legend, labelled_axes, plain, series_style
from rsa_jax.support.errors import listing

if TYPE_CHECKING:
    from rsa_jax.inference.comparison import Comparison
    from rsa_jax.inference.posterior import Posterior
    from rsa_jax.inference.result import Fit


def _rows(table: pd.DataFrame, column: str, value: Any) -> pd.DataFrame:
    if not (chosen := table[column] == value).any():
        raise InputError(f"There is no {column} {value!r} here. Choose from {listing(table[column].unique())}.")
    return table[chosen]


def predicted(predictions: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Observed against predicted rates, from any result's `predictions`. A posterior's have their 95% ranges."""
    ax = labelled_axes(ax, "predicted", "observed")
    ax.plot([0, 1], [0, 1], color=COLOURS[-1], linewidth=1)
    if "low" in predictions:
        ax.vlines(predictions["predicted"], predictions["low"], predictions["high"], color=COLOURS[0], alpha=0.25)
    ax.plot(predictions["predicted"], predictions["observed"], "o", color=COLOURS[0], markersize=4, alpha=0.8)
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), aspect="equal")
    return ax


def rated_prior(result: "Fit", name: Any, ax: Axes | None = None) -> Axes:
    """One property's prior in a fit, over the histogram of its ratings."""
    if "rated" not in result.curves:
        raise InputError("This fit took no ratings, so it has no priors to show beside them.")
    rows = _rows(result.curves, "property", name).drop_duplicates("prevalence")
    edges: np.ndarray = result.analysis.model.edges  # type: ignore[attr-defined]
    ax = labelled_axes(ax, "prevalence", "share in the bin")
    bars = ax.bar(edges[:-1], rows["rated"], np.diff(edges), align="edge", color="#BBBBBB")
    [line] = ax.plot(rows["prevalence"], rows["prior"], markersize=2.5, linewidth=1, **series_style(0))
    ax.set(title=plain(name), xlim=(-0.03, 1.03))
    add_legend(ax, [bars, line], ["ratings", "prior"], "")
    return ax


def marginal(result: "Posterior", name: str, ax: Axes | None = None) -> Axes:
    """One number's posterior in each chain, with its 95% interval shaded. Chains that mixed lie on each other."""
    row, draws = _rows(result.summary, "name", name).iloc[0], result.numbers[name].to_numpy()
    ax, bins = labelled_axes(ax, name, "density"), np.histogram_bin_edges(draws, 30)
    ax.axvspan(row["low"], row["high"], color="#EEEEEE")
    for at, chain in enumerate(draws.reshape(result.draws.sizes["chain"], -1)):
        ax.stairs(*np.histogram(chain, bins, density=True), color=series_style(at)["color"])
    return ax


def comparison(result: "Comparison", ax: Axes | None = None) -> Axes:
    """Each model's held-out log score less the best's, with two paired standard errors on either side."""
    table = result.table[::-1]
    shown = table[np.isfinite(table["difference"])]
    ax = labelled_axes(ax, "held-out log score, less the best (± 2 paired SE)", "")
    ax.axvline(0, color=COLOURS[-1], linewidth=1)
    ax.errorbar(shown["difference"], np.arange(len(shown)), xerr=2 * shown["se"], fmt="o", color=COLOURS[0])
    ax.set_yticks(np.arange(len(shown)), [plain(name) for name in shown["model"]])
    ax.set_ylim(-0.6, len(shown) - 0.4)
    return ax


def recovery(table: pd.DataFrame, name: str, ax: Axes | None = None) -> Axes:
    """From `recover`: the mean and the middle 90% of one number's estimates at each size, around its true value."""
    rows = _rows(table, "name", name)
    ax, places = labelled_axes(ax, "participants", name), np.arange(len(rows))
    truth = ax.axhline(rows["truth"].iloc[0], color=COLOURS[1], linewidth=1)
    ax.vlines(places, rows["low"], rows["high"], color=COLOURS[0])
    [means] = ax.plot(places, rows["mean"], "o", color=COLOURS[0])
    ax.set_xticks(places, [f"{size:,}" for size in rows["participants"]])
    ax.set_xlim(-0.5, len(rows) - 0.5)
    add_legend(ax, [truth, means], ["truth", "estimates"], "")
    return ax
