"""What the pictures of change over epochs share."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator, PercentFormatter, StrMethodFormatter

from rsa_jax.support.drawing import labelled_axes, series_style

_DASHES = ("-", "--", ":", "-.")


def panels(rows: int, columns: int, size: tuple[float, float], title: str, **sharing: Any) -> tuple[Figure, np.ndarray]:
    """A figure that pyplot does not hold on to, and its grid of axes."""
    figure = Figure(size, layout="constrained")
    figure.suptitle(title)
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing)


def over_trials(count: int) -> str:
    """The end of a title, which says how trials are combined."""
    return f": mean of {count} trials, shaded from lowest to highest" * (count > 1)


def epoch_ticks(epochs: int) -> list[int]:
    return [2**power for power in range(0, max(epochs, 2).bit_length(), 1 if epochs < 512 else 2)]


def over_epochs(ax: Axes | None, epochs: int, y_label: str) -> Axes:
    ax = labelled_axes(ax, "epoch", y_label)
    ax.set_xscale("log", base=2)
    ax.set_xlim(0.9, max(epochs, 2) * 1.1)
    ax.set_xticks(epoch_ticks(epochs))
    ax.xaxis.set(major_formatter=StrMethodFormatter("{x:.0f}"), minor_locator=NullLocator())
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax


def line_style(index: int, epochs: int) -> dict[str, Any]:
    # Dashes keep curves visible where they lie on each other, as at 100%.
    return series_style(index) | {"linestyle": _DASHES[index % len(_DASHES)], "markersize": 4 * (epochs <= 16)}


def band(ax: Axes, rows: pd.DataFrame, x: str, y: str, index: int) -> Line2D:
    """The mean of `y` at each `x`, in a band from its lowest to its highest."""
    curve = rows.groupby(x)[y].agg(["mean", "min", "max"])
    [line] = ax.plot(curve.index, curve["mean"], **line_style(index, curve.index.max()))
    ax.fill_between(curve.index, curve["min"], curve["max"], color=line.get_color(), alpha=0.15, linewidth=0)
    return line
