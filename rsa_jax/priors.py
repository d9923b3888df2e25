"""Priors over prevalence, with the bins first and any batch axes after."""

from typing import TypeVar

import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float

from rsa_jax import logspace
from rsa_jax.logspace import Weights
from rsa_jax.masses import Mass

M = TypeVar("M", bound=Mass)

# The component for kinds that lack the property.
ABSENT_MEAN = 0.01
ABSENT_CONCENTRATION = 100.0


def discrete_beta(
    kind: type[M],
    bins: Float[Array, " prevalence"],
    mean: Float[ArrayLike, "*#batch"],
    concentration: Float[ArrayLike, "*#batch"],
    dtype: DTypeLike | None = None,
    interior: bool = False,
) -> M:
    """B(x) ∝ x^(a−1) (1−x)^(b−1) over the bins, where a = mean × concentration and b = concentration − a.

    0^0 is 1. The result is NaN where the density is infinite at a bin of 0 or 1, or is 0 at every bin. `interior`
    promises that there is no such bin, which saves the checks. Large concentrations cancel most digits, so the cast
    to `dtype` waits until the largest term is subtracted.
    """
    a = jnp.asarray(mean) * concentration
    b = concentration - a
    x = jnp.expand_dims(bins, tuple(range(1, 1 + a.ndim)))

    def log_power(base: Array, exponent: Array) -> Array:
        if interior:
            return exponent * jnp.log(base)
        at_zero = jnp.where(exponent == 0, 0.0, jnp.where(exponent > 0, -jnp.inf, jnp.inf))
        return jnp.where(base == 0, at_zero, exponent * logspace.finite(logspace.log(base)))

    log_density = log_power(x, a - 1) + log_power(1 - x, b - 1)
    density = kind.from_log((log_density - logspace.largest(log_density)).astype(dtype or log_density.dtype))
    return density / density.total()


def two_beta(
    kind: type[M],
    bins: Float[Array, " prevalence"],
    potential: Weights,
    mean_when_present: Float[ArrayLike, "*#batch"],
    concentration: Float[ArrayLike, "*#batch"],
    interior: bool = False,
) -> M:
    """potential × B(mean_when_present, concentration) + (1 − potential) × B(0.01, 100).

    `potential` weighs the present and then the absent component, and sets the result's float type.
    """
    dtype = potential.log.dtype
    present = discrete_beta(kind, bins, mean_when_present, concentration, dtype, interior)
    absent = discrete_beta(kind, bins, ABSENT_MEAN, ABSENT_CONCENTRATION, dtype, interior)
    return kind.mix(potential.for_each(), [present, absent[:, *(None,) * (present.raw.ndim - 1)]])
