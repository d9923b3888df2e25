"""Cushman & Hii's model of generics in O(bins) operations a configuration.

With two utterances S1 has a closed form, and everything after it is a running sum over the bins. Writing T(t) for
the prior mass that passes threshold t:

    s(t) = sigmoid(−alpha1 (log T(t) + cost))     S1(generic | x, t) where x passes t
    g(x) = Σ P(t) s(t) over the t that x passes   S1(generic | x), with the threshold summed out
    h(x) = 1 − g(x), summed from its own terms    S1(silence | x)
    logit endorsement(x) = alpha2 (log g(x)/E[g] − log h(x)/E[h] − cost)

Every array has its own axes first, then batch axes that broadcast; all arguments have the same number of those.
The prior's kind of `Mass` sets the arithmetic. `generics_layers` is the same model step by step, and its oracle.
"""

import dataclasses
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from rsa_jax import logspace
from rsa_jax.logspace import Weights
from rsa_jax.masses import Mass


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Grid:
    """The fixed part of the model.

    Thresholds that the same bins pass act alike, so they are pooled in a *step*: the index of the lowest bin that
    passes them. One more step, at the end, holds those that no bin passes.
    """

    bins: Float[Array, " prevalence"]
    steps: Int[Array, " threshold"]
    log_thresholds: Float[Array, "threshold sig"]
    log_steps: Float[Array, "prevalence+1 sig"]
    interior: bool = dataclasses.field(metadata={"static": True})
    """Whether no bin is 0 or 1."""


class FirstSpeaker(NamedTuple):
    """T, s and 1 − s, each over (step, *batch)."""

    passing: Mass
    generic: Mass
    silence: Mass


class Usage(NamedTuple):
    """g and h over (prevalence, sig, *batch), and their means under the prior over (sig, *batch)."""

    generic: Mass
    silence: Mass
    mean_generic: Mass
    mean_silence: Mass


def _table(log_table: Float[Array, "row sig"], like: Mass) -> Mass:
    return like.from_log(log_table.astype(like.raw.dtype))[..., *(None,) * (like.raw.ndim - 1)]


def _mixed(sig_weights: Weights, by_sig: Mass, axis: int) -> Mass:
    """Sum out the sig axis, which is the first or the second. One of length 1 was mixed already."""
    components = [by_sig[*(slice(None),) * axis, sig] for sig in range(by_sig.raw.shape[axis])]
    if len(components) == 1:
        return components[0]
    return by_sig.mix(sig_weights.for_each() if axis else sig_weights, components)


def first_speaker(prior: Mass, alpha1: Float[Array, "*#batch"], cost: Float[Array, "*#batch"]) -> FirstSpeaker:
    """S1 at a bin that passes a step, which is the same at all such bins. Where T is 0, s is 1."""
    passing = prior.running_total(reverse=True)
    # T is 1 at the first step; what rounding left there would otherwise be multiplied by alpha1.
    log_odds = -logspace.power(passing.log_over(jax.lax.stop_gradient(passing[0])) + cost, alpha1)
    return FirstSpeaker(passing, *prior.sigmoid_pair(log_odds))


def usage(grid: Grid, prior: Mass, speaker: FirstSpeaker, sig_weights: Weights) -> Usage:
    """How often S1 uses each utterance, with the threshold summed out.

    g, h and their means are linear in the sig weights. When each speaker meets more weightings than there are sigs,
    they are worked out for each sig, and a weighting then costs one small product. Otherwise the sigs are mixed first.
    """
    steps = _table(grid.log_steps, prior)
    speakers = speaker.generic.raw.shape[1:]
    weightings_each = math.prod(jnp.broadcast_shapes(speakers, sig_weights.log.shape[1:])) // math.prod(speakers)
    # Mixing logs first would lose the derivative of a zero weight on the only sig that reaches some step.
    if weightings_each <= len(sig_weights.log) and sig_weights.at_zero is None:
        steps = _mixed(sig_weights, steps, axis=1)[:, None]

    said = steps[:-1] * speaker.generic[:, None]
    generic = said.running_total()
    # h(x) is h at the top bin plus what S1 says only above x, so nothing is subtracted.
    silence_at_top = steps[:-1].total(speaker.silence[:, None]) + steps[-1]
    silence = said.running_total(silence_at_top, reverse=True, inclusive=False)
    return Usage(generic, silence, generic.total(prior[:, None]), silence.total(prior[:, None]))


def generic_log_odds(used: Usage, sig_weights: Weights) -> Float[Array, "*batch"]:
    """log E[g]/E[h]: the log odds that S1 says the generic at all. They are -inf where it is never true."""
    # Not `log_over`: XLA takes its arithmetic for cheap, and would do it again for every bin.
    return (_mixed(sig_weights, used.mean_generic, axis=0) / _mixed(sig_weights, used.mean_silence, axis=0)).log()


def endorsement_log_odds(
    used: Usage, sig_weights: Weights, alpha2: Float[Array, "*#batch"], cost: Float[Array, "*#batch"]
) -> Float[Array, "prevalence *batch"]:
    """log S2(generic | x) / S2(silence | x), and -inf at a bin that passes no threshold with any weight.

    The prior cancels, so a bin whose prior is 0 gets the limit as that prior shrinks, with a finite gradient.
    """
    at_each_bin = _mixed(sig_weights, used.generic, axis=1).log_over(_mixed(sig_weights, used.silence, axis=1))
    return logspace.power(at_each_bin - (logspace.finite(generic_log_odds(used, sig_weights)) + cost), alpha2)


def literal_log_odds(
    grid: Grid, prior: Mass, sig_weights: Weights, alpha: Float[Array, "*#batch"], cost: Float[Array, "*#batch"]
) -> tuple[Float[Array, "prevalence *batch"], Float[Array, "*batch"]]:
    """The log odds of Tessler & Goodman's S1, whose literal listener is unsure of the threshold, and log Z.

    With F(x) the weight of the thresholds that x passes and Z its prior mean, they are alpha (log F(x)/Z − cost).
    """
    passed = _mixed(sig_weights, _table(grid.log_steps[:-1], prior).running_total(), axis=1)
    log_mean = passed.total(prior).log()
    return logspace.power(passed.log() - (logspace.finite(log_mean) + cost), alpha), log_mean


def _posterior(sig_weights: Weights, joint: Mass, evidence: Mass) -> Float[Array, "value *batch"]:
    """Bayes' rule with the sigs summed out, from P(value, u | sig) and P(u | sig)."""
    evidence = _mixed(sig_weights, evidence, axis=0)
    if sig_weights.at_zero is None:
        return (_mixed(sig_weights, joint, axis=1) / evidence).plain()
    # A value that only an unweighted sig allows has no log, but it does have a derivative.
    return sig_weights.for_each().times((joint / evidence).log().swapaxes(0, 1)).sum(0)


def prevalence_listener(prior: Mass, used: Usage, sig_weights: Weights) -> list[Float[Array, "prevalence *batch"]]:
    """L1(x | u), for the generic and then silence."""
    uses = (used.generic, used.mean_generic), (used.silence, used.mean_silence)
    return [_posterior(sig_weights, prior[:, None] * use, mean_use) for use, mean_use in uses]


def _use_at_each_step(prior: Mass, speaker: FirstSpeaker) -> list[Mass]:
    """P(u | step) with the prevalence summed out, for the generic and then silence."""

    def with_last_step(use: Mass, log_last: float) -> Mass:
        return type(use)(jnp.concatenate([use.raw, use.from_log(jnp.full_like(use.raw[:1], log_last)).raw]))

    silence = speaker.passing * speaker.silence + prior.running_total(inclusive=False)
    return [with_last_step(speaker.passing * speaker.generic, -jnp.inf), with_last_step(silence, 0.0)]


def threshold_listener(
    grid: Grid, prior: Mass, speaker: FirstSpeaker, sig_weights: Weights
) -> list[Float[Array, "threshold *batch"]]:
    """L1(t | u), for the generic and then silence."""
    joints = [_table(grid.log_thresholds, prior) * use[grid.steps, None] for use in _use_at_each_step(prior, speaker)]
    return [_posterior(sig_weights, joint, joint.total()) for joint in joints]


def sig_listener(
    grid: Grid, prior: Mass, speaker: FirstSpeaker, sig_weights: Weights
) -> list[Float[Array, "sig *batch"]]:
    """L1(sig | u), for the generic and then silence."""
    by_sig = [_table(grid.log_steps, prior).total(use[:, None]) for use in _use_at_each_step(prior, speaker)]
    return [sig_weights.times((use / _mixed(sig_weights, use, axis=0)).log()) for use in by_sig]


def plain_numbers_suffice(
    grid: Grid,
    speaker: FirstSpeaker,
    used: Usage,
    sig_weights: Weights,
    alphas: tuple[Float[Array, "*#batch"], Float[Array, "*#batch"]],
    cost: Float[Array, "*#batch"],
) -> Bool[Array, ""]:
    """Whether results worked out as `PlainMass` can be trusted throughout the batch. NaN anywhere says no."""
    alpha1, alpha2 = alphas
    limits = jnp.finfo(cost.dtype)
    log_eps = math.log(limits.eps)
    # A sum above the floor has all its digits, whatever terms underflowed.
    log_floor = math.log(limits.tiny) + math.log(len(grid.bins)) - log_eps
    log_rarest = jnp.minimum(used.mean_generic.log(), used.silence[-1].log()).min(0)

    # g is 0 only where it should be: its least possible term is a step, times a weight, times s where T is 1.
    log_least_term = logspace.finite(grid.log_steps).min() + logspace.finite(sig_weights.log).min()
    keeps_terms = jnp.minimum(log_least_term - alpha1 * jnp.maximum(cost, 0), log_rarest) > log_floor
    # Where T underflows, 1 − s is lost. It must be negligible beside h, which a small alpha1 can prevent.
    keeps_tail = (speaker.passing[-1].log() > log_floor) | (alpha1 * (log_floor + cost) < log_rarest + log_eps)
    # Rounding grows with the sums' length and the logs' size, and S2 multiplies it. The weights are measured.
    log_sizes = alpha1 * (1 + jnp.abs(cost)) / 4 + jnp.abs(cost) - used.mean_generic.log().min(0) / 2
    gain = jnp.maximum(alpha2.max(), 1) * (math.sqrt(len(grid.bins)) / 3 + log_sizes)
    return jnp.all(keeps_terms & keeps_tail & (gain < _MOST_GAIN[limits.bits]))


# The gains at which float32 could be off by about 1e-5, and float64 by 1e-10.
_MOST_GAIN = {32: 200.0, 64: 1e6}
