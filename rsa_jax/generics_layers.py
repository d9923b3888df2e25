"""Cushman & Hii's model one agent at a time, over the full bins × thresholds × sigs table.

It supplies `l0`, `s1` and the joint `l1`, and is the oracle for the O(bins) form in `generics`. The arguments are
the same as there.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from rsa_jax import agents, logspace
from rsa_jax.generics import Grid
from rsa_jax.logspace import Weights


class Layers(NamedTuple):
    """Each agent's log probabilities. A distribution that is undefined is -inf throughout."""

    l0: Float[Array, "utterance threshold prevalence *batch"]
    s1: Float[Array, "utterance threshold prevalence *batch"]
    l1: Float[Array, "utterance prevalence threshold sig *batch"]
    s2: Float[Array, "utterance prevalence *batch"]


def layers(
    grid: Grid,
    log_prior: Float[Array, "prevalence *#batch"],
    sig_weights: Weights,
    alpha1: Float[Array, "*#batch"],
    alpha2: Float[Array, "*#batch"],
    cost: Float[Array, "*#batch"],
) -> Layers:
    """L0, S1, L1 and S2, with the generic first and silence second along `utterance`."""
    batch = (None,) * (log_prior.ndim - 1)
    passes = jnp.arange(len(grid.bins)) >= grid.steps[:, None]
    log_meaning = logspace.log(jnp.stack([passes, jnp.ones_like(passes)]).astype(log_prior.dtype))[..., *batch]
    costs = jnp.stack([cost, jnp.zeros_like(cost)])

    l0 = agents.listener(log_prior[None, None], log_meaning, axes=(2,))
    s1 = agents.speaker(l0, alpha1, costs[:, None, None])
    log_threshold_and_sig = grid.log_thresholds.astype(log_prior.dtype)[..., *batch] + sig_weights.log
    log_world = log_prior[:, None, None] + log_threshold_and_sig
    l1 = agents.listener(log_world[None], s1.swapaxes(1, 2)[:, :, :, None], axes=(1, 2, 3))
    s2 = agents.speaker(agents.marginal(l1, axes=(2, 3))[:, :, 0, 0], alpha2, costs[:, None])
    return Layers(l0, s1, l1, s2)
