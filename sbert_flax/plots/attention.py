"""Pictures of attention and of interventions."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from rsa_jax.support.drawing import labelled_axes
from sbert_flax.plots.curves import band, over_epochs, over_trials, panels
from sbert_flax.plots.learning import learning_curves
from sbert_flax.plots.lettering import label, set_fonts
from sbert_flax.probes.interventions import INTERVENTIONS
from sbert_flax.reproduction import Reproduction
from sbert_flax.vocab import SLOTS

if TYPE_CHECKING:
    from sbert_flax.probes.study import Attention

_MOST_PARTICLES = 4
_MOST_SENSES = 8
_MOST_UTTERANCES = 32
_MOST_LAYERS, _MOST_HEADS, _MAPS_A_ROW = 4, 8, 4
_INCHES_A_CELL = 0.22


def _cut(shown: int, total: int, what: str) -> str:
    return f"; {shown} of {total} {what}" * (shown < total)


def attention_map(weights: xr.DataArray, ax: Axes | None = None, top: float | None = None) -> Axes:
    """One checkpoint's, layer's and head's weights, as queries by keys. `top` is the weight of the darkest colour."""
    ax = labelled_axes(ax, "", "")
    ax.imshow(weights.transpose("query", "key"), cmap="Blues", vmin=0, vmax=top)
    for axis, name, rotation in ((ax.xaxis, "key", 90), (ax.yaxis, "query", 0)):
        texts = weights[f"{name}_token"].to_numpy()
        axis.set_ticks(range(len(texts)), list(map(label, texts)), rotation=rotation, fontsize=9)
    places = weights["key"].to_numpy().tolist()
    if (length := next((at for at, place in enumerate(places) if place == f"{SLOTS[1]}_0"), None)) is not None:
        for draw in (ax.axhline, ax.axvline):
            for edge in (length, 2 * length):
                draw(edge - 0.5, color="0.5", linewidth=0.6)
    set_fonts(ax)
    return ax


def chunk_figure(
    result: "Attention", epoch: int | None = None, layer: int | None = None, head: int | None = None
) -> Figure:
    """The chunk's attention at one checkpoint, with a map for each layer and head."""
    epoch = result.runs[0].checkpoint(epoch)
    every = result.weights.sel(checkpoint=epoch)
    shown = every.isel(
        layer=slice(_MOST_LAYERS) if layer is None else [layer], head=slice(_MOST_HEADS) if head is None else [head]
    )
    maps = [of_head for of_layer in shown for of_head in of_layer]
    columns = min(shown.sizes["head"], _MAPS_A_ROW)
    rows, side = -(-len(maps) // columns), min(_INCHES_A_CELL * every.sizes["key"], 8)
    total = every.sizes["layer"] * every.sizes["head"]
    title = f"Attention from each row to each column: seed {result.runs[0].seed}, epoch {epoch}"
    cut = _cut(len(maps), total, "heads")
    size = max(columns * (side + 0.3) + 3, 7), rows * (side + 0.5) + 2.4
    figure, grid = panels(rows, columns, size, f"{title}\nThe blocks are previous, current and senses{cut}")
    for ax, weights in zip(grid.flat, maps, strict=False):
        attention_map(weights, ax, float(shown.max()))
        ax.set_title(f"layer {weights['layer'].item()}, head {weights['head'].item()}", fontsize=10)
    for index, ax in enumerate(grid.flat):
        ax.tick_params(labelleft=index % columns == 0, labelbottom=index + columns >= len(maps))
        ax.set_visible(index < len(maps))
    figure.colorbar(grid[0, 0].images[0], ax=grid, label="attention weight", shrink=min(0.7, 2 / rows))
    return figure


def _flipped_pairs(result: "Attention", ax: Axes) -> None:
    epochs = len(result.runs[0].epochs)
    over_epochs(ax, epochs, "pairs with both right").set(title="Flipped pairs", ylim=(-0.02, 1.02))
    rows = [(it["epoch"], it["flipped_pairs"]["both_right"]) for run in result.runs for it in run.epochs]
    table = pd.DataFrame(rows, columns=["epoch", "both_right"]).dropna()
    if table.empty:
        ax.text(0.5, 0.5, "none held out", ha="center", transform=ax.transAxes)
    else:
        band(ax, table, "epoch", "both_right", 6).set_linestyle("-")


def training_figure(
    result: "Attention", layer: int | None = None, head: int | None = None, shown: str = "masked"
) -> Figure:
    """Accuracy over epochs, beside attention from each particle's place to each sense. `shown` may be `visible`."""
    run, rows = result.runs[0], result.to_senses
    rows = rows[(rows["checkpoint"] > 0) & rows["sense"].isin(run.vocabulary.senses)]
    for name, index in (("layer", layer), ("head", head)):
        rows = rows if index is None else rows[rows[name] == index]
    particles = sorted(rows.groupby("particle")["cases"].sum().nlargest(_MOST_PARTICLES).index)
    senses = sorted(rows.groupby("sense")[shown].mean().nlargest(_MOST_SENSES).index)
    means = rows.groupby(["slot", "particle", "sense", "seed", "checkpoint"], as_index=False)[[shown]].mean()
    means = means[means["particle"].isin(particles) & means["sense"].isin(senses)]
    where = (f"all {name}s" if at is None else f"{name} {at}" for name, at in (("layer", layer), ("head", head)))
    title = (
        f"Accuracy, and attention from the {shown} particle to each sense{over_trials(len(result.runs))}\n"
        f"{', '.join(where)}; the grey line is even attention"
        + _cut(len(particles), rows["particle"].nunique(), "particles")
        + _cut(len(senses), len(run.vocabulary.senses), "senses")
    )
    figure, grid = panels(len(SLOTS), 1 + len(particles), (max(3.7 * len(particles) + 6.5, 11), 7), title)
    learning_curves(Reproduction(result.runs), ax=grid[0, 0]).set_title("Held-out questions")
    if types := grid[0, 0].get_legend():
        # The panel is too narrow to hold it clear of the curves.
        types.set_loc("center right")
        types.set_bbox_to_anchor((-0.22, 0.5))
    _flipped_pairs(result, grid[1, 0])
    lines, even = {}, 1 / len(run.vocabulary.columns)
    for (row, column), ax in np.ndenumerate(grid[:, 1:]):
        over_epochs(ax, len(run.epochs), "attention").set_title(f"{SLOTS[row]} {label(particles[column])}")
        ax.axhline(even, color="0.7", linewidth=0.8, zorder=0)
        ax.set_ylim(0, 1.05 * max(means[shown].max(), even))
        here = means[(means["slot"] == SLOTS[row]) & (means["particle"] == particles[column])]
        for sense, curve in here.groupby("sense"):
            lines[str(sense)] = band(ax, curve, "checkpoint", shown, senses.index(sense))
        if here.empty:
            ax.text(0.5, 0.9, "none held out", ha="center", transform=ax.transAxes)
    legend = figure.legend(
        [*lines.values()], ["sense"] * len(lines), title="sense", loc="outside right center", frameon=False
    )
    for text, sense in zip(legend.get_texts(), lines, strict=True):
        text.set_text(label(sense))
    set_fonts(figure)
    return figure


def interventions_figure(result: "Attention", epoch: int | None = None) -> Figure:
    """For each intervention, utterance and sense, the fall in probability. A content's own senses are outlined."""
    epoch, keys = result.runs[0].checkpoint(epoch), ["slot", "particle", "content"]
    rows = result.interventions[result.interventions["checkpoint"] == epoch]
    counts = rows.groupby(keys)["cases"].sum()
    utterances = counts.nlargest(_MOST_UTTERANCES).index.sort_values()
    strengths = rows.groupby("sense", sort=False)["fall"].max()
    senses = strengths.index[strengths.index.isin(strengths.nlargest(2 * _MOST_SENSES).index)]
    title = (
        f"How far the probability of the masked part falls, at epoch {epoch}"
        + f": mean of {len(result.runs)} trials" * (len(result.runs) > 1)
        + "\nGrey: nothing to mask or change"
        + "; outlined: the sense that the content is about" * bool(rows["own"].any())
        + _cut(len(utterances), len(counts), "utterances")
        + _cut(len(senses), len(strengths), "senses")
    )
    size = 3.4 + len(INTERVENTIONS) * max(_INCHES_A_CELL * len(senses), 1.6), 2.9 + _INCHES_A_CELL * len(utterances)
    figure, [axes] = panels(1, len(INTERVENTIONS), size, title, sharey=True)
    for ax, intervention in zip(axes, INTERVENTIONS, strict=True):
        means = rows[rows["intervention"] == intervention].groupby([*keys, "sense"])[["fall", "own"]].mean()
        fall, own = (means[name].unstack().reindex(index=utterances, columns=senses) for name in ("fall", "own"))
        image = ax.imshow(fall.to_numpy(float), cmap="RdBu", vmin=-1, vmax=1, aspect="auto")
        for row, column in np.argwhere(own.to_numpy(float) > 0):
            ax.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, linewidth=0.8))
        ax.set_facecolor("0.75")
        ax.set_title(intervention.replace(": ", " masked,\n"), fontsize=10)
        ax.set_xticks(range(len(senses)), list(map(label, senses)), rotation=90, fontsize=9)
    texts = [label(f"{slot}: {content} {particle}") for slot, particle, content in utterances]
    axes[0].set_yticks(range(len(texts)), texts, fontsize=9)
    figure.colorbar(image, ax=axes, label="fall in probability", shrink=0.7)
    set_fonts(figure)
    return figure
