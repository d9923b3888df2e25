"""The look that both packages' pictures share. Users' labels stay text."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from rsa_jax.support.errors import InputError

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_MARKERS = "os^Dv"
_MOST_SERIES = 24


def plain(label: object) -> str:
    """A label that matplotlib will not read as maths."""
    return (f"{label:g}" if isinstance(label, float) else str(label)).replace("$", r"\$")


def labelled_axes(ax: Axes | None, x: object, y: object) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    ax.set(xlabel=plain(x), ylabel=plain(y))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def series_style(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def add_legend(ax: Axes, handles: Sequence[Any], labels: Sequence[str], title: object) -> None:
    if any(labels):
        legend = ax.legend(handles, ["label"] * len(labels), title=plain(title), frameon=False)
        # Set afterwards, because a legend drops labels that start with an underscore.
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)


def check_count(count: int, what: object) -> None:
    if count > _MOST_SERIES:
        raise InputError(f"{count:,} values of {what} are too many to tell apart. Select at most {_MOST_SERIES}.")
