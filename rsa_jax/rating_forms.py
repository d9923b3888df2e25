"""How ratings become priors and referents over the bins, and how likely the ratings themselves are.

Every array of data ends in an axis of replicates, which is 1 long outside a bootstrap.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import gammaln
from jaxtyping import Array, Float, Int

from rsa_jax import binning, logspace

# Tessler and Goodman take ratings of kinds that lack the property to be Beta(1, this).
ABSENT_B = 100.0


class Rated(NamedTuple):
    """What ratings say at a batch of parameter values.

    `log_likelihood` is by the name of a family of groups, whose fits are independent. `log_latent` is the density of
    any latent values, and `log_jacobian` moves their mode to the logit scale, where it is finite.
    """

    log_prior: Float[Array, "bin property batch"]
    log_referent: Float[Array, "bin referent batch"] | None
    log_likelihood: dict[str, Float[Array, "group batch"]]
    log_latent: Float[Array, "group batch"] | None = None
    log_jacobian: Float[Array, "group batch"] | None = None


def _shapes(values: Mapping[str, Any], mean: str, concentration: str, like: Array) -> tuple[Array, Array]:
    mean_, concentration_, _ = jnp.broadcast_arrays(values[mean], values[concentration], like)
    return mean_ * concentration_, (1 - mean_) * concentration_


def _log_beta(a: Array, b: Array) -> Array:
    # One call, because XLA writes out the whole approximation at each.
    first, second, both = jnp.split(gammaln(jnp.stack([a, b, a + b])), 3)
    return (first + second - both)[0]


def _beta_log_likelihood(a: Array, b: Array, sums: Float[Array, "3 group batch"]) -> Float[Array, "group batch"]:
    """From the count of ratings, and their sums of log x and of log (1 − x)."""
    return (a - 1) * sums[1] + (b - 1) * sums[2] - sums[0] * _log_beta(a, b)


class Tables(NamedTuple):
    """Ratings with no parameters: histograms, or fitted distributions that are now held."""

    def evaluate(self, data: Mapping[str, Array], _: Mapping[str, Any]) -> Rated:
        return Rated(data["log_prior"], data.get("log_referent"), {})


class BetaMixtures(NamedTuple):
    """A property's ratings follow potential × Beta + (1 − potential) × Beta(1, 100), and a referent's follow a Beta."""

    rule: binning.Quadrature
    absent_masses: Float[Any, " bin"]
    logs: Float[Any, "2 distinct_rating property"]

    def evaluate(self, data: Mapping[str, Array], values: Mapping[str, Any]) -> Rated:
        a, b = _shapes(values, "mean_when_present", "concentration", data["counts"][0])
        log_x, log_rest = self.logs[..., None]
        present = (a - 1) * log_x + (b - 1) * log_rest - _log_beta(a, b)
        absent = math.log(ABSENT_B) + (ABSENT_B - 1) * log_rest
        potential = values["potential"].for_each()
        scores = {"property": (data["counts"] * logspace.mix(potential, [present, absent])).sum(0)}
        log_referent = data.get("log_referent")
        if "referent_sums" in data:
            own = _shapes(values, "referent_mean", "referent_concentration", data["referent_sums"][0])
            scores["referent"] = _beta_log_likelihood(*own, data["referent_sums"])
            log_referent = jnp.log(binning.beta_masses(self.rule, *own))
        shares = potential.times()
        prior = shares[0] * binning.beta_masses(self.rule, a, b) + shares[1] * self.absent_masses[:, None, None]
        return Rated(jnp.log(prior), log_referent, scores)


class Frequencies(NamedTuple):
    """In each stratum, rated shares of people who do a thing follow a Beta, and rated log rates a Normal.

    A latent share drawn from that Beta has the Normal's rates, and the rest are in the first bin. A property's prior
    is the mean of its strata's.
    """

    edges: Float[Any, " bin+1"]
    property_of_stratum: Int[Any, " stratum"]
    strata: Float[Any, " property"]

    def evaluate(self, data: Mapping[str, Array], values: Mapping[str, Any]) -> Rated:
        count, total, squares = data["rate_sums"]
        a, b = _shapes(values, "share_mean", "share_concentration", count)
        mean, sd, share, _ = jnp.broadcast_arrays(
            values["log_rate_mean"], values["log_rate_sd"], values["share"], count
        )
        spread = squares - 2 * mean * total + count * mean**2
        rates = -spread / (2 * sd**2) - count * jnp.log(sd * math.sqrt(math.tau))
        in_first_bin = jnp.arange(len(self.edges) - 1)[:, None, None] == 0
        priors = share * binning.normal_masses(self.edges, mean, sd) + (1 - share) * in_first_bin
        prior = jax.ops.segment_sum(priors.swapaxes(0, 1), self.property_of_stratum, len(self.strata)).swapaxes(0, 1)
        one_rating = jnp.stack([jnp.ones_like(share), jnp.log(share), jnp.log1p(-share)])
        return Rated(
            jnp.log(prior / self.strata[:, None]),
            None,
            {"stratum": _beta_log_likelihood(a, b, data["share_sums"]) + rates},
            _beta_log_likelihood(a, b, one_rating),
            one_rating[1] + one_rating[2],
        )


Form = Tables | BetaMixtures | Frequencies
