"""Each model's main picture. `python -m rsa_jax.gallery.pictures DIR` draws them all."""

import sys
from collections.abc import Iterator
from pathlib import Path

import xarray as xr
from matplotlib.figure import Figure

from rsa_jax import gallery, plots
from rsa_jax.support import files


def main_results() -> Iterator[tuple[str, str, xr.DataArray]]:
    """Each model's name, what its picture shows, and that table: a series for each label of its first axis."""
    listeners = gallery.reference_game(depth=4).predict().sel(utterance="blue")
    levels = listeners[["l0", "l1", "l2", "l4"]].to_dataarray("listener")
    yield "reference_game", "P(state | “blue”)", levels
    some = gallery.scalar_implicature().predict().sel(utterance="some")
    yield "scalar_implicature", "P(state | “some”)", some[["l0", "l1"]].to_dataarray("listener")
    heard = gallery.speaker_knowledge().predict(outputs="l1")["l1"].sel(utterance="some", access=[1, 2, 3]).sum("seen")
    yield "speaker_knowledge", "L1(state | “some”, access)", (heard / heard.sum("state")).transpose("access", "state")
    heard = gallery.hyperbole().predict(outputs="l1_state")["l1_state"].sel(utterance=10000).unstack()
    yield "hyperbole", "L1(price, valence | “10,000”)", heard.assign_coords(price=heard["price"].astype(str)).T
    yield "scope_ambiguity", "S2(utterance | state)", gallery.scope_ambiguity().predict(outputs="s2")["s2"]
    heard = gallery.adjectives().predict(alpha=2, outputs="l1_state")["l1_state"]
    yield "adjectives", "L1(price | utterance)", heard.rename(state="price")
    for name in ("lexical_uncertainty", "lexical_choice"):
        heard = getattr(gallery, name)().predict(outputs="l1")["l1"].sum("lexicon").transpose("utterance", "belief")
        yield name, "L1(belief | utterance)", heard.sel(utterance=["Anne or Bob", "Anne or Bob or both"])
    said = gallery.white_lies().predict(outputs="s1")["s1"].sel(state=1, phi=[0.1, 0.5, 0.9])
    yield "white_lies", "S1(utterance | worst state)", said.transpose("phi", "utterance")
    said = gallery.self_presentation().predict(outputs="s2")["s2"].sel(state=0)
    yield "self_presentation", "S2(utterance | worst state)", said.transpose("goal", "utterance")
    yield (
        "quantifiers",
        "S2(utterance | prevalence)",
        gallery.quantifiers().predict(outputs="s2")["s2"].rename(state="prevalence"),
    )


def draw_all(folder: Path) -> None:
    """Write a PNG file for each model."""
    folder.mkdir(parents=True, exist_ok=True)
    with files.staged(folder) as stage:
        for name, shown, values in main_results():
            figure = Figure((7.5, 2.7), layout="constrained")
            plots.table(values.rename(shown), figure.add_subplot())
            figure.savefig(stage / f"{name}.png", dpi=90)


if __name__ == "__main__":
    draw_all(Path(*sys.argv[1:]))
