"""Attention weights, at every checkpoint of a run."""

from typing import Any

import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import Array, Float, Int

from sbert_flax.corpus import Chunks
from sbert_flax.model import Architecture, Bert, Weights, variables
from sbert_flax.prediction import in_batches
from sbert_flax.probes.cases import Cases
from sbert_flax.run import Run
from sbert_flax.vocab import MASK, SLOTS

# What stands in the particle's place. The accuracy curves measure the first.
SHOWN = ("masked", "visible")


def _attention_from(
    architecture: Architecture, weights: Weights, tokens: Int[Array, "example position"], at: Int[Array, " example"]
) -> Float[Array, "example layer head key"]:
    sown: Any = Bert(architecture).apply(variables(weights), tokens, mutable="attention")[1]
    layers = (sown["attention"][f"layer_{index}"]["weights"][0] for index in range(architecture.layers))
    return jnp.stack([layer[jnp.arange(len(at)), :, at] for layer in layers], axis=1)


def _over_training(run: Run, tokens: Chunks, at: Int[np.ndarray, " query"]) -> xr.DataArray:
    size = run.architecture
    found = [
        np.concatenate(list(in_batches(_attention_from, size, weights, tokens, at)))
        for weights in run.checkpoints.values()
    ]
    coords = {"checkpoint": list(run.checkpoints), "layer": range(size.layers), "head": range(size.heads)}
    return xr.DataArray(np.moveaxis(np.array(found), 1, 3), coords, (*coords, "query", "key"), name="attention")


def of_chunk(run: Run, chunk: Int[np.ndarray, " position"]) -> xr.DataArray:
    """Every weight for one chunk. Positions are named `previous_0` and so on, and then for their senses."""
    vocabulary = run.vocabulary
    places = [*(f"{slot}_{at}" for slot in SLOTS for at in range(vocabulary.utterance_length)), *vocabulary.senses]
    texts = list(map(vocabulary.text, chunk))
    weights = _over_training(run, np.tile(chunk, (len(chunk), 1)), np.arange(len(chunk)))
    return weights.assign_coords(query=places, key=places, query_token=("query", texts), key_token=("key", texts))


def to_senses(run: Run, cases: Cases) -> xr.DataArray:
    """Attention from each case's particle to each unit, over `shown`, `checkpoint`, `layer`, `head`, `case`, `sense`.

    A group of twins gets the mean of its members, so that all units can be compared.
    """
    masked = cases.chunks.copy()
    masked[np.arange(len(masked)), cases.at] = MASK
    positions = np.arange(masked.shape[1])
    shares = [np.isin(positions, unit) / np.float32(len(unit)) for unit in cases.units.values()]
    pooling = xr.DataArray(shares, {"sense": list(cases.units)}, ("sense", "key"))
    found = [xr.dot(_over_training(run, tokens, cases.at), pooling, dim="key") for tokens in (masked, cases.chunks)]
    return xr.concat(found, "shown").assign_coords(shown=list(SHOWN)).rename(query="case")
