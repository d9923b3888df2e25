"""Arithmetic on log probabilities, with finite gradients around impossible events.

An impossible event is exactly -inf. The usual `log`, `logaddexp` and `logsumexp` give it the right value and a NaN
gradient, so all masking happens here, before the operation. Summed axes come first and batch axes last.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from rsa_jax import elementary, scans


def log(probability: Float[ArrayLike, "*shape"]) -> Float[Array, "*shape"]:
    """The logarithm, where 0 gives -inf and passes on no gradient."""
    zero = jnp.asarray(probability) == 0
    return jnp.where(zero, -jnp.inf, jnp.log(jnp.where(zero, 1.0, probability)))


def finite(log_value: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Replace -inf by 0, where the caller masks or discards the result."""
    return jnp.where(log_value == -jnp.inf, 0.0, log_value)


def power(log_value: Float[Array, "*#shape"], exponent: Float[ArrayLike, "*#shape"]) -> Float[Array, "*shape"]:
    """log(value ** exponent). The impossible stays impossible for every exponent, 0 included."""
    return jnp.where(log_value == -jnp.inf, -jnp.inf, exponent * finite(log_value))


def scaled(first: Float[Array, "*#shape"], second: Float[Array, "*#shape"]) -> Float[Array, "*shape"]:
    """The product, where 0 × -inf is -inf, its limit from above. An infinite product passes on no gradient."""
    first_finite, second_finite = (jnp.where(jnp.isinf(x), 0.0, x) for x in (first, second))
    first_sign, second_sign = (lax.stop_gradient(jnp.where(x == 0, jnp.copysign(1, x), x)) for x in (first, second))
    return jnp.where(jnp.isinf(first) | jnp.isinf(second), first_sign * second_sign, first_finite * second_finite)


def weighted(first: Float[Array, "*#shape"], second: Float[Array, "*#shape"]) -> Float[Array, "*shape"]:
    """The product, where 0 × -inf is 0: a term that has no weight."""
    product = scaled(first, second)
    return jnp.where(jnp.isinf(product) & ((first == 0) | (second == 0)), 0.0, product)


def _lesser_over_greater(first: Float[Array, "*#shape"], second: Float[Array, "*#shape"]) -> Float[Array, "*shape"]:
    gap = jnp.where(first >= second, second - first, first - second)
    return jnp.exp(jnp.where(jnp.isnan(gap), -jnp.inf, gap))


@jax.custom_jvp
@jax.jit
def add(first: Float[Array, "*#shape"], second: Float[Array, "*#shape"]) -> Float[Array, "*shape"]:
    """log(exp(first) + exp(second))."""
    return jnp.maximum(first, second) + elementary.log1p_of_fraction(_lesser_over_greater(first, second))


@add.defjvp
def _add_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    first, second = primals
    fraction = _lesser_over_greater(first, second)
    greater_share = 1 / (1 + fraction)
    first_share = jnp.where(first >= second, 1.0, fraction) * greater_share
    second_share = jnp.where(first >= second, fraction, 1.0) * greater_share
    return add(first, second), first_share * tangents[0] + second_share * tangents[1]


def log_sigmoid_pair(log_odds: Float[Array, "*shape"]) -> tuple[Float[Array, "*shape"], Float[Array, "*shape"]]:
    """log p and log (1 − p) for the p that has these log odds."""
    likely = log_odds >= 0
    lesser = jnp.where(likely, -log_odds, log_odds)
    log_likelier = -add(jnp.zeros_like(lesser), lesser)
    return log_likelier + jnp.where(likely, 0.0, lesser), log_likelier + jnp.where(likely, lesser, 0.0)


def largest(log_values: Float[Array, "term *batch"]) -> Float[Array, "*batch"]:
    """The maximum along the first axis, for use as a shift: it carries no gradient."""
    return scans.fold(jnp.maximum, -jnp.inf, lambda terms: terms.max(0), lax.stop_gradient(log_values))


def total_along(log_values: Float[Array, "..."], axes: tuple[int, ...]) -> Float[Array, "..."]:
    """The log of the sum along any axes; -inf where every term is."""
    shift = finite(lax.stop_gradient(log_values).max(axes))
    return log(jnp.exp(log_values - jnp.expand_dims(shift, axes)).sum(axes)) + shift


def total(*log_factors: Float[Array, "term *#batch"]) -> Float[Array, "*batch"]:
    """The log of the sum, along the first axis, of the product of the factors; -inf where every term is."""
    return scans.fold(add, -jnp.inf, lambda terms: total_along(terms, (0,)), *log_factors, times=jnp.add)


def normalize(log_values: Float[Array, "term *batch"]) -> Float[Array, "term *batch"]:
    """Scale to sum to 1 along the first axis. Where every term is impossible, they stay so."""
    return log_values - finite(total(log_values))


class Weights(NamedTuple):
    """Mixture weights that sum to 1, held as logs so that none is lost to underflow.

    A log cannot carry the derivative at a weight of exactly 0. `at_zero` does: it is 0 everywhere, and its tangent
    is that of the weights which are 0. Leave it out when nothing differentiates there.
    """

    log: Float[Array, "component *batch"]
    at_zero: Float[Array, "component *batch"] | None = None

    @classmethod
    def of(cls, weights: Float[ArrayLike, "component *batch"], through_zero: bool = True) -> "Weights":
        """Normalise plain weights. `through_zero` keeps the one-sided derivative of those that are 0, at a cost."""
        weights = 1.0 * jnp.asarray(weights)
        mass = scans.total(weights)
        shares = weights / jnp.where(mass == 0, 1.0, mass)
        return cls(log(shares), jnp.where(shares == 0, shares, 0.0) if through_zero else None)

    def for_each(self) -> "Weights":
        """The same weights with a new axis after the components, to mix whole vectors."""
        return jax.tree.map(lambda leaf: leaf[:, None], self)

    def times(self, log_values: Float[Array, "component *#batch"] | float = 0.0) -> Float[Array, "component *batch"]:
        """weights × exp(log_values), as plain numbers."""
        products = jnp.exp(self.log + log_values)
        return products if self.at_zero is None else products + _times_zero(self.at_zero, log_values)


def _times_zero(zero: Float[Array, "*#shape"], log_values: Float[Array, "*#shape"] | float) -> Float[Array, "*shape"]:
    # A derivative past the float range must not turn the value into 0 × inf.
    return zero * jnp.exp(jnp.minimum(log_values, 0.9 * math.log(jnp.finfo(zero.dtype).max)))


def mix(weights: Weights, log_values: Sequence[Float[Array, "*#batch"]]) -> Float[Array, "*batch"]:
    """log Σ weight × value, with one value for each component."""
    log_mixture = functools.reduce(add, map(jnp.add, weights.log, log_values))
    if weights.at_zero is None:
        return log_mixture
    relative = (log_value - finite(log_mixture) for log_value in log_values)
    return sum(map(_times_zero, weights.at_zero, relative), log_mixture)
