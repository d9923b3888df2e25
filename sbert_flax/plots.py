"""Pictures of learning. Each function that takes axes draws on them, or on new ones, and returns them."""

from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter, StrMethodFormatter

from rsa_jax.support.drawing import add_legend, check_count, labelled_axes, plain, series_style
from rsa_jax.support.errors import InputError, listing
from sbert_flax.evaluate import described, in_order
from sbert_flax.run import Run, mean_mistakes

if TYPE_CHECKING:
    from sbert_flax.reproduction import Reproduction

_MOST_ANSWERS = 5
_DASHES = ("-", "--", ":", "-.")


def _scored(history: pd.DataFrame, column: str, value: str) -> pd.DataFrame:
    if not (rows := history[column] == value).any():
        raise InputError(
            f"There are no scores with {column} {value!r}. Choose from {listing(history[column].unique())}."
        )
    return history[rows]


def _over_epochs(ax: Axes | None, epochs: int, y_label: str) -> Axes:
    ax = labelled_axes(ax, "epoch", y_label)
    ax.set_xscale("log", base=2)
    ax.set_xlim(0.9, max(epochs, 2) * 1.1)
    ax.set_xticks([2**power for power in range(0, max(epochs, 2).bit_length(), 1 if epochs < 512 else 2)])
    ax.xaxis.set(major_formatter=StrMethodFormatter("{x:.0f}"), minor_locator=NullLocator())
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax


def _line(index: int, epochs: int) -> dict[str, Any]:
    # Dashes keep curves visible where they lie on each other, as at 100%.
    return series_style(index) | {"linestyle": _DASHES[index % len(_DASHES)], "markersize": 4 * (epochs <= 16)}


def learning_curves(result: "Run | Reproduction", chunks: str = "held_out", ax: Axes | None = None) -> Axes:
    """Accuracy by question type over epochs: the mean of the trials, in a band from the lowest to the highest."""
    history = _scored(result.history, "chunks", chunks)
    epochs, kinds = int(history["epoch"].max()), in_order(history["type"].unique())
    check_count(len(kinds), "question type")
    ax, lines = _over_epochs(ax, epochs, "right answers"), []
    for index, kind in enumerate(kinds):
        curve = history[history["type"] == kind].groupby("epoch")["accuracy"].agg(["mean", "min", "max"])
        lines += ax.plot(curve.index, curve["mean"], **_line(index, epochs))
        ax.fill_between(curve.index, curve["min"], curve["max"], color=lines[-1].get_color(), alpha=0.18, linewidth=0)
    ax.set_ylim(-0.02, 1.02)
    add_legend(ax, lines, [plain(described(kind)) for kind in kinds], "question type")
    return ax


def mistakes(result: "Run | Reproduction", kind: str, chunks: str = "held_out", ax: Axes | None = None) -> Axes:
    """The commonest wrong answers to one type of question over epochs, as mean shares of those questions."""
    history = _scored(_scored(result.history, "chunks", chunks), "type", kind)
    epochs = int(history["epoch"].max())
    ax = _over_epochs(ax, epochs, "share of the questions")
    ax.set_title(plain(described(kind)))
    every = result.mistakes
    shares = mean_mistakes(history, every)
    if shares.empty:
        ax.text(0.5, 0.5, "no wrong answers", ha="center", transform=ax.transAxes)
        return ax
    table = shares.pivot_table("share", "epoch", "answer").reindex(range(1, epochs + 1)).fillna(0)
    shown = table.max().nlargest(_MOST_ANSWERS).index
    # A word keeps its style from one type's picture to the next.
    styles = every.groupby("answer")["count"].sum().sort_values(ascending=False).index.tolist()
    lines = [ax.plot(table[answer], **_line(styles.index(answer), epochs))[0] for answer in shown]
    ax.set_ylim(bottom=0)
    add_legend(ax, lines, list(map(plain, shown)), "wrong answer")
    return ax


def _figure(panels: int, title: str) -> tuple[Figure, list[Axes]]:
    figure = Figure((11, 4.2), layout="constrained")
    figure.suptitle(title)
    return figure, list(figure.subplots(1, panels, squeeze=False)[0])


def paper_figure(result: "Reproduction") -> Figure:
    """The paper's figure on its 30 test chunks, beside the same on all chunks that training never saw."""
    figure, axes = _figure(2, f"Learning yo and ne: mean of {len(result.runs)} trials, shaded from lowest to highest")
    everything = result.runs[0].corpus["held_out_chunks"]
    learning_curves(result, "test", axes[0]).set_title("Test chunks, as in the paper")
    learning_curves(result, "held_out", axes[1]).set_title(f"All {everything} held-out chunks")
    return figure


def mistakes_figure(result: "Reproduction") -> Figure:
    """The wrong answers to each type of question."""
    kinds = in_order(result.runs[0].accuracy)
    figure, axes = _figure(len(kinds), f"Wrong answers on held-out chunks: mean of {len(result.runs)} trials")
    for kind, ax in zip(kinds, axes, strict=True):
        mistakes(result, kind, ax=ax)
    return figure
