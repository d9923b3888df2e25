"""Pictures of the frequency experiment."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from rsa_jax.support.drawing import add_legend, labelled_axes, series_style
from sbert_flax.evaluate import described
from sbert_flax.plots.curves import band, epoch_ticks, over_epochs, over_trials, panels
from sbert_flax.plots.lettering import label, set_fonts

if TYPE_CHECKING:
    from sbert_flax.frequencies import Frequency

_MEASURES = {"first": "First epoch at 90%", "stays": "Epoch from which it stays at 90%"}
_PANELS_A_ROW = 4


def _ratio(ratio: float) -> str:
    return f"{ratio:.3g} : 1" if ratio >= 1 else f"1 : {1 / ratio:.3g}"


def _styles(result: "Frequency") -> dict[str, int]:
    """Each particle's place among the colours, which is the one that it has in the learning curves."""
    return {particle: sorted(result.particles, key=described).index(particle) for particle in result.particles}


def frequency_figure(result: "Frequency") -> Figure:
    """When each particle is learned, against the ratio: a point for each seed, and a line through their medians."""
    learned, epochs = result.learned, result.settings.epochs
    ratios, never = sorted(learned["ratio"].unique()), 2 * max(epochs, 2)
    title = "When each particle is learned, on the questions that only it fits: each seed, and their median"
    figure, [axes] = panels(1, len(_MEASURES), (10, 4.4), title, sharey=True)
    for ax, (measure, heading) in zip(axes, _MEASURES.items(), strict=True):
        labelled_axes(ax, "", "epoch").set(title=heading, yscale="log", ylim=(0.8, 1.25 * never))
        ax.set_xlabel(f"{' : '.join(map(label, result.particles))} in the training examples")
        lines = []
        for index, (particle, style) in enumerate(_styles(result).items()):
            table = learned[learned["particle"] == particle].pivot(index="ratio", columns="seed", values=measure)
            values = table.sort_index().fillna(np.inf).to_numpy()
            places = np.arange(len(ratios)) + 0.2 * (index - 0.5)
            spread = places[:, None] + np.linspace(-0.07, 0.07, values.shape[1] + 2)[1:-1]
            ax.scatter(spread, np.minimum(values, never), s=16, alpha=0.6, linewidths=0, **series_style(style))
            lines += ax.plot(places, np.minimum(np.median(values, axis=1), never), **series_style(style), markersize=0)
        ax.axhline(epochs * 1.4, color="0.7", linewidth=0.8, linestyle=":")
        ax.set_xticks(range(len(ratios)), list(map(_ratio, ratios)))
        ax.set_yticks([*epoch_ticks(epochs), never], [*map(str, epoch_ticks(epochs)), "not yet"])
        ax.yaxis.set_minor_locator(NullLocator())
    add_legend(axes[-1], lines, list(map(label, result.particles)), "particle")
    set_fonts(figure)
    return figure


def frequency_curves(result: "Frequency") -> Figure:
    """Accuracy over epochs on the questions that only one particle fits, with a panel for each ratio."""
    history = result.history.query("chunks == 'held_out'")
    count, trials = history["ratio"].nunique(), history["seed"].nunique()
    columns = min(count, _PANELS_A_ROW)
    rows, names = -(-count // columns), list(map(label, result.particles))
    title = f"Learning at each ratio{over_trials(trials)}"
    figure, grid = panels(rows, columns, (max(3.2 * columns, 7), 3.2 * rows + 0.4), title, sharey=True)
    for ax, ratio in zip(grid.flat, sorted(history["ratio"].unique()), strict=False):
        over_epochs(ax, result.settings.epochs, "right answers" * (ax in grid[:, 0]))
        ax.set(title=f"{' : '.join(names)} = {_ratio(ratio)}", ylim=(-0.02, 1.02))
        lines = [
            band(ax, history[(history["ratio"] == ratio) & (history["type"] == particle)], "epoch", "accuracy", style)
            for particle, style in _styles(result).items()
        ]
    for ax in grid.flat[count:]:
        ax.set_visible(False)
    add_legend(grid[0, 0], lines, [f"only {name}" for name in names], "question type")
    set_fonts(figure)
    return figure
