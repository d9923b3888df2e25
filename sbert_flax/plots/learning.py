"""Pictures of accuracy and mistakes over epochs."""

from typing import TYPE_CHECKING

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rsa_jax.support.drawing import add_legend
from rsa_jax.support.errors import InputError, listing
from sbert_flax.evaluate import commonest_types, described
from sbert_flax.plots.curves import band, line_style, over_epochs, over_trials, panels
from sbert_flax.plots.lettering import label, set_fonts
from sbert_flax.run import Run, mean_mistakes

if TYPE_CHECKING:
    from sbert_flax.reproduction import Reproduction

_MOST_ANSWERS = 5
_MOST_CURVES = 8
_MOST_PANELS = 4


def _types(history: pd.DataFrame, most: int) -> list[str]:
    return commonest_types(history.groupby("type")["questions"].sum().to_dict(), most)  # type: ignore[arg-type]


def _scored(history: pd.DataFrame, column: str, value: str) -> pd.DataFrame:
    if not (rows := history[column] == value).any():
        raise InputError(
            f"There are no scores with {column} {value!r}. Choose from {listing(history[column].unique())}."
        )
    return history[rows]


def learning_curves(result: "Run | Reproduction", chunks: str = "held_out", ax: Axes | None = None) -> Axes:
    """Accuracy by question type over epochs: the mean of the trials, in a band from the lowest to the highest."""
    history = _scored(result.history, "chunks", chunks)
    kinds, every = _types(history, _MOST_CURVES), history["type"].nunique()
    ax = over_epochs(ax, int(history["epoch"].max()), "right answers")
    lines = [band(ax, history[history["type"] == kind], "epoch", "accuracy", at) for at, kind in enumerate(kinds)]
    ax.set_ylim(-0.02, 1.02)
    title = "question type" if len(kinds) == every else f"{len(kinds)} commonest of {every} types"
    add_legend(ax, lines, [label(described(kind)) for kind in kinds], title)
    set_fonts(ax)
    return ax


def mistakes(result: "Run | Reproduction", kind: str, chunks: str = "held_out", ax: Axes | None = None) -> Axes:
    """The commonest wrong answers to one type of question over epochs, as mean shares of those questions."""
    history = _scored(_scored(result.history, "chunks", chunks), "type", kind)
    epochs = int(history["epoch"].max())
    ax = over_epochs(ax, epochs, "share of the questions")
    ax.set_title(label(described(kind)))
    every = result.mistakes
    shares = mean_mistakes(history, every)
    if shares.empty:
        ax.text(0.5, 0.5, "no wrong answers", ha="center", transform=ax.transAxes)
        set_fonts(ax)
        return ax
    table = shares.pivot_table("share", "epoch", "answer").reindex(range(1, epochs + 1)).fillna(0)
    shown = table.max().nlargest(_MOST_ANSWERS).index
    # A word keeps its style from one type's picture to the next.
    styles = every.groupby("answer")["count"].sum().sort_values(ascending=False).index.tolist()
    lines = [ax.plot(table[answer], **line_style(styles.index(answer), epochs))[0] for answer in shown]
    ax.set_ylim(bottom=0)
    add_legend(ax, lines, list(map(label, shown)), "wrong answer")
    set_fonts(ax)
    return ax


def paper_figure(result: "Reproduction") -> Figure:
    """The paper's figure on its test chunks, if the protocol has them, beside the same on all held-out chunks."""
    first = result.runs[0]
    sets = {"test": "Test chunks, as in the paper", "held_out": "All held-out chunks"}
    sets = {name: title for name, title in sets.items() if name in first.epochs[0]}
    figure, [axes] = panels(1, len(sets), (3 + 4 * len(sets), 4.2), f"Learning{over_trials(len(result.runs))}")
    for ax, (name, title) in zip(axes, sets.items(), strict=True):
        learning_curves(result, name, ax).set_title(title)
    return figure


def mistakes_figure(result: "Reproduction") -> Figure:
    """The wrong answers to each of the commonest types of question."""
    kinds = _types(result.history, _MOST_PANELS)
    title = "Wrong answers on held-out chunks" + f": mean of {len(result.runs)} trials" * (len(result.runs) > 1)
    figure, [axes] = panels(1, len(kinds), (max(3.7 * len(kinds), 7), 4.2), title)
    for kind, ax in zip(kinds, axes, strict=True):
        mistakes(result, kind, ax=ax)
    return figure
