"""The likelihood of endorsement counts, given a model's log odds at each bin."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from rsa_jax import logspace


class Cells(NamedTuple):
    """Counts, each at a prevalence `fraction` of the way from the bin `below` to the bin `above`."""

    condition: Int[Array, " cell"]
    below: Int[Array, " cell"]
    above: Int[Array, " cell"]
    fraction: Float[Array, " cell"]
    endorsed: Float[Array, " cell"]
    rejected: Float[Array, " cell"]


def log_rates(
    log_odds: Float[Array, "prevalence condition batch"], cells: Cells
) -> tuple[Float[Array, "cell batch"], Float[Array, "cell batch"]]:
    """The log probabilities of endorsing and of rejecting, each split linearly between a cell's two bins."""
    below = logspace.log_sigmoid_pair(log_odds[cells.below, cells.condition])
    above = logspace.log_sigmoid_pair(log_odds[cells.above, cells.condition])
    split = logspace.Weights(logspace.log(jnp.stack([1 - cells.fraction, cells.fraction]))[..., None])
    return logspace.mix(split, [below[0], above[0]]), logspace.mix(split, [below[1], above[1]])


def bernoulli(
    log_endorse: Float[Array, "cell batch"], log_reject: Float[Array, "cell batch"], cells: Cells
) -> Float[Array, "cell batch"]:
    """Each cell's log-likelihood, without the binomial coefficient. What never happened adds 0, even if impossible."""

    def term(count: Array, log_rate: Array) -> Array:
        return count[:, None] * jnp.where(count[:, None] > 0, log_rate, 0.0)

    return term(cells.endorsed, log_endorse) + term(cells.rejected, log_reject)
