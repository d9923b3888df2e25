"""The likelihood of endorsement counts, given a model's log odds at each bin."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln, logsumexp
from jaxtyping import Array, Float, Int

from rsa_jax import logspace

# The log probabilities of endorsing and of rejecting. Neither is ever taken as 1 minus the other.
LogRates = tuple[Float[Array, "*rest cell batch"], Float[Array, "*rest cell batch"]]
# Stands for -inf inside a matrix product, where a count of 0 must cancel it.
_IMPOSSIBLE = -1e200


class Cells(NamedTuple):
    """Each cell's condition, and its stated prevalence: `fraction` of the way from the bin `below` to `above`."""

    condition: Int[Any, " cell"]
    below: Int[Any, " cell"]
    above: Int[Any, " cell"]
    fraction: Float[Any, " cell"]


class Counts(NamedTuple):
    """Responses, and how many times each person counts. Without intercepts, everyone is pooled as one person.

    A rating counts as that share of an endorsement. Its `moments` are its square, and whether it is at either end.
    """

    endorsed: Float[Any, "person cell #batch"]
    rejected: Float[Any, "person cell #batch"]
    copies: Float[Any, "person #batch"]
    moments: Float[Any, "3 person cell #batch"] | None = None

    @classmethod
    def out_of(cls, endorsed: Any, trials: Any, moments: Any = None) -> "Counts":
        """Counts in which each person counts once."""
        return cls(1.0 * endorsed, 1.0 * (trials - endorsed), np.ones((len(endorsed), 1)), moments)

    @property
    def trials(self) -> Float[Any, "person cell #batch"]:
        return self.endorsed + self.rejected

    def each(self, change: Callable[[Any], Any]) -> "Counts":
        """The counts with a change to every sum over trials."""
        moments = None if self.moments is None else change(self.moments)
        return Counts(change(self.endorsed), change(self.rejected), self.copies, moments)


class Judgement(NamedTuple):
    """Counts, judged. Log-likelihoods have no binomial coefficients.

    `log_likelihood` has a term for each cell or, with intercepts, each person. `log_cells` takes each cell alone.
    `log_endorse` is the rate predicted without seeing the cell's counts, and `log_conditioned` lets a latent referent
    adapt to them. `log_odds` is the speaker's, before intercepts and lapses.
    """

    log_likelihood: Float[Array, "term batch"]
    log_cells: Float[Array, "cell batch"]
    log_endorse: Float[Array, "cell batch"]
    log_conditioned: Float[Array, "cell batch"]
    log_odds: Float[Array, "*bin cell batch"]


def over_alternatives(
    each: Judgement, log_weights: Float[Array, "alternative #batch"], update: bool
) -> tuple[Judgement, Float[Array, "alternative batch"]]:
    """Sum out one choice that all cells share, which is every array's first axis; and the weights used for rates.

    Those are the posterior if `update` is set. `log_odds` keeps its first axis.
    """
    joint = each.log_likelihood.sum(1) + log_weights
    marginal = logspace.total(joint)
    weights = joint - logspace.finite(marginal) if update else log_weights
    cells, endorse, conditioned = (logspace.total(part, weights[:, None]) for part in each[1:4])
    return Judgement(marginal[None], cells, endorse, conditioned, each.log_odds), weights


def stated_rates(log_odds: Float[Array, "bin condition batch"], cells: Cells) -> LogRates:
    """Rates split linearly between a cell's two bins."""
    below = logspace.log_sigmoid_pair(log_odds[cells.below, cells.condition])
    above = logspace.log_sigmoid_pair(log_odds[cells.above, cells.condition])
    split = logspace.Weights(logspace.log(jnp.stack([1 - cells.fraction, cells.fraction]))[..., None])
    return logspace.mix(split, [below[0], above[0]]), logspace.mix(split, [below[1], above[1]])


def term(count: Array, log_rate: Array) -> Array:
    """What never happened adds 0, even if it is impossible."""
    return count * jnp.where(count > 0, log_rate, 0.0)


def bernoulli(rates: LogRates, endorsed: Array, rejected: Array) -> Array:
    """The log-likelihood of independent responses."""
    return term(endorsed, rates[0]) + term(rejected, rates[1])


def beta_binomial(rates: LogRates, endorsed: Array, rejected: Array, correlation: Array) -> Array:
    """The log-likelihood of responses that share a rate, drawn from a Beta so that any two have this correlation."""
    log_concentration = jnp.log1p(-correlation) - jnp.log(correlation)

    def log_rising(log_rate: Array | float, count: Array) -> Array:
        # The first factor stays a log, so that a rate of 0 is no pole.
        log_start = log_rate + log_concentration
        start, first = jnp.exp(log_start), jnp.minimum(count, 1)
        return term(first, log_start) + gammaln(start + jnp.maximum(count, 1)) - gammaln(start + 1)

    return log_rising(rates[0], endorsed) + log_rising(rates[1], rejected) - log_rising(0.0, endorsed + rejected)


def with_lapses(rates: LogRates, lapse: logspace.Weights | None) -> LogRates:
    """Rates when a share of responses are coin flips."""
    if lapse is None:
        return rates
    endorse, reject = (logspace.mix(lapse, [jnp.asarray(-math.log(2)), rate]) for rate in rates)
    return endorse, reject


def _by_person(rates: LogRates, counts: Counts, log_weights: Array) -> Float[Array, "person batch"]:
    """Each person's log-likelihood, summed over intercepts, which are the rates' first axis."""

    def summed(count: Array, rate: Array) -> Array:
        rate, axes = jnp.maximum(rate, _IMPOSSIBLE), "pcb" if count.shape[-1] > 1 else "pcz"
        return jnp.einsum(f"{axes},ncb->npb", count, rate, precision="highest")

    people = logsumexp(summed(counts.endorsed, rates[0]) + summed(counts.rejected, rates[1]) + log_weights, axis=0)
    return term(counts.copies, jnp.where(people < _IMPOSSIBLE / 2, -jnp.inf, people))


def judge(
    log_odds: Float[Array, "bin condition batch"],
    cells: Cells,
    counts: Counts,
    noise: Mapping[str, Any],
    log_referent: Float[Array, "bin cell #batch"] | None = None,
    latent: bool = False,
    intercepts: Float[Array, " node"] | None = None,
) -> Judgement:
    """Judge counts at stated prevalences, or at a referent's distribution over the bins.

    A `latent` referent is one bin for all of a cell's responses; otherwise the rate is averaged over it. `noise` may
    hold `lapse`, `overdispersion` and `participant_sd`. `intercepts` are evenly spaced standard Normal values, over
    which each person's shift in log odds is summed out.
    """
    endorsed, rejected = ((count * counts.copies[:, None]).sum(0) for count in counts[:2])

    def of_counts(rates: LogRates) -> Array:
        if "overdispersion" in noise:
            return beta_binomial(rates, endorsed, rejected, noise["overdispersion"])
        return bernoulli(rates, endorsed, rejected)

    def averaged(rates: LogRates, log_weights: Array) -> LogRates:
        return logspace.total(rates[0], log_weights), logspace.total(rates[1], log_weights)

    if log_referent is None:
        rates = stated_rates(log_odds, cells)
    else:
        rates = logspace.log_sigmoid_pair(log_odds[:, cells.condition])
        if latent:
            rates = with_lapses(rates, noise.get("lapse"))
            joint = log_referent + of_counts(rates)
            log_cells = logspace.total(joint)
            log_endorse, conditioned = (
                averaged(rates, log_referent)[0],
                averaged(rates, joint)[0] - logspace.finite(log_cells),
            )
            return Judgement(log_cells, log_cells, log_endorse, conditioned, log_odds[:, cells.condition])
        rates = averaged(rates, log_referent)
    cell_odds = rates[0] - rates[1]
    if intercepts is None:
        rates = with_lapses(rates, noise.get("lapse"))
        log_cells = of_counts(rates)
        return Judgement(log_cells, log_cells, rates[0], rates[0], cell_odds)
    nodes = intercepts[:, None, None]
    shifted = with_lapses(logspace.log_sigmoid_pair(cell_odds + nodes * noise["participant_sd"]), noise.get("lapse"))
    log_weights = logspace.normalize(-(nodes**2) / 2)
    rates = averaged(shifted, log_weights)
    return Judgement(_by_person(shifted, counts, log_weights), of_counts(rates), rates[0], rates[0], cell_odds)
