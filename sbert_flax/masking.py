"""Turning chunks into masked-LM examples."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, UInt32

from sbert_flax import randomness


class Masking(NamedTuple):
    """How to mask. Ordinary tokens are those from `first_ordinary` up to `vocabulary`."""

    targets: int
    pad: int
    mask: int
    first_ordinary: int
    vocabulary: int
    masked_share: float = 0.8
    replaced_share: float = 0.1


class Examples(NamedTuple):
    """What the model sees, where it is asked, and the answers. Only targets that `count` enter the loss."""

    tokens: Int[Array, "example position"]
    at: Int[Array, "example target"]
    answers: Int[Array, "example target"]
    counts: Bool[Array, "example target"]


def mask(chunks: Int[Array, "example position"], seeds: UInt32[Array, " example"], masking: Masking) -> Examples:
    """Pick `targets` distinct positions that are not padding; mask each, replace it at random, or leave it.

    A chunk with fewer such positions has all of them picked, and its other targets do not count.
    """
    positions = jnp.arange(chunks.shape[1])
    free, tokens, targets = chunks != masking.pad, chunks, []
    for target in range(masking.targets):
        where, how, other = (randomness.draw(seeds, 3 * target + use) for use in range(3))
        # A sum over a triangle, because a running sum along a short last axis is slow on a CPU.
        rank = (free[:, None, :] & (positions < positions[:, None])).sum(-1)
        chosen = (where % jnp.maximum(free.sum(1), 1).astype(jnp.uint32)).astype(int)
        picked = free & (rank == chosen[:, None])
        answer = (chunks * picked).sum(1)
        ordinary = masking.first_ordinary + (other % (masking.vocabulary - masking.first_ordinary)).astype(int)
        shown = jnp.where(randomness.happens(how, masking.masked_share + masking.replaced_share), ordinary, answer)
        shown = jnp.where(randomness.happens(how, masking.masked_share), masking.mask, shown)
        tokens, free = jnp.where(picked, shown[:, None], tokens), free & ~picked
        targets.append(((positions * picked).sum(1), answer, picked.any(1)))
    return Examples(tokens, *(jnp.stack(field, axis=1) for field in zip(*targets, strict=True)))
