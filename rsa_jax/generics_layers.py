"""Cushman & Hii's model one agent at a time, over the full bins × thresholds × sigs table.

It supplies `l0`, `s1` and the joint `l1`, and is the oracle for the O(bins) form in `generics`. The arguments are
the same as there.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Shaped

from rsa_jax.generics import Grid
from rsa_jax.layers import Named, choose, log, marginal, update
from rsa_jax.logspace import Weights


class Agents(NamedTuple):
    """Each agent, over `utterance` (the generic, then silence), `prevalence`, `threshold` and `sig`."""

    l0: Named
    s1: Named
    l1: Named
    s2: Named


def by_utterance(generic: ArrayLike, silence: ArrayLike) -> Shaped[Array, "utterance *rest"]:
    """The two, stacked. It is written as a choice, because a loop that XLA fuses with a stack does not vectorise."""
    rank = max(jnp.ndim(generic), jnp.ndim(silence))
    return jnp.where(jnp.arange(2).reshape(2, *(1,) * rank) == 0, generic, silence)


def agents(
    grid: Grid,
    log_prior: Float[Array, "prevalence *#batch"],
    sig_weights: Weights,
    alpha1: Float[Array, "*#batch"],
    alpha2: Float[Array, "*#batch"],
    cost: Float[Array, "*#batch"],
    hasty: bool = False,
) -> Agents:
    """L0, S1, L1 and S2. `hasty` works in float32, and each agent then says whether it can be trusted."""
    sizes = {"utterance": 2, "threshold": len(grid.steps), "prevalence": len(grid.bins), "sig": len(sig_weights.log)}

    def axes(*names: str) -> dict[str, range]:
        return {name: range(sizes[name]) for name in names}

    passes = jnp.arange(len(grid.bins)) >= grid.steps[:, None]
    meaning = Named.of(by_utterance(passes, True).astype(log_prior.dtype), axes("utterance", "threshold", "prevalence"))
    prior, sigs = Named.of_logs(log_prior, axes("prevalence")), Named.of_logs(sig_weights.log, axes("sig"))
    thresholds = Named.of_logs(grid.log_thresholds.astype(log_prior.dtype), axes("threshold", "sig"))
    costs = Named.of(by_utterance(cost, 0), axes("utterance"))

    if hasty:
        prior, sigs = prior.hasty(), sigs.hasty()

    l0 = update(prior, meaning, over="prevalence")
    s1 = choose(Named.of(alpha1, {}) * (log(l0) - costs), over="utterance")
    l1 = update(prior, sigs, thresholds, s1, over=["prevalence", "threshold", "sig"])
    s2 = choose(Named.of(alpha2, {}) * (log(marginal(l1, keep="prevalence")) - costs), over="utterance")
    return Agents(l0, s1, l1, s2)
