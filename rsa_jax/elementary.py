"""exp and log for the innermost loops, accurate to a few units in the last place.

A sweep spends most of its time in these two functions. XLA's CPU versions guard against cases that cannot arise
here, and each is one long chain of dependent steps; these take about half as long. Other platforms keep their own.
"""

import math

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from rsa_jax.compiling import on_cpu


def _polynomial(coefficients: list[float], x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Estrin's scheme, lowest power first: its steps can overlap, where Horner's must wait for each other."""
    terms: list[Array | float] = list(coefficients)
    while len(terms) > 1:
        pairs = [low + high * x for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = [*pairs, *terms[2 * len(pairs) :]], x * x
    return jnp.asarray(terms[0])


def _twice_atanh(z: Float[Array, "*shape"], most: float) -> Float[Array, "*shape"]:
    """log((1 + z) / (1 − z)) for |z| ≤ most."""
    terms = math.ceil(math.log(8 * jnp.finfo(z.dtype).eps, most**2))
    return z * _polynomial([2 / (2 * power + 1) for power in range(terms)], z * z)


def log1p_of_fraction(fraction: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """log(1 + fraction) on [0, 1]. In float64 the series is so long that it doubles the time to compile and load."""
    if fraction.dtype != jnp.float32 or not on_cpu():
        return jnp.log1p(fraction)
    return _twice_atanh(fraction / (2 + fraction), 1 / 3)


@jax.custom_jvp
@jax.jit
def log_ratio(above: Float[Array, "*#shape"], below: Float[Array, "*#shape"]) -> Float[Array, "*shape"]:
    """log(above / below), for a finite `below` above 0. An `above` of 0 gives -inf and passes on no gradient."""
    if not on_cpu():
        return jnp.log(above / below)
    limits = jnp.finfo(above.dtype)
    above_bits, below_bits = (lax.bitcast_convert_type(x, f"int{limits.bits}") for x in (above, below))
    # A float's bits are roughly its log, so their difference gives the power of two nearest the ratio.
    octaves = (above_bits - below_bits + (1 << limits.nmant - 1)) & -(1 << limits.nmant)
    scaled = lax.bitcast_convert_type(above_bits - octaves, above.dtype)
    rest = _twice_atanh((scaled - below) / (scaled + below), 1 / 5)
    return jnp.where(above == 0, -jnp.inf, octaves.astype(above.dtype) * (math.log(2) / 2**limits.nmant) + rest)


@log_ratio.defjvp
def _log_ratio_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    above, below = primals
    return log_ratio(above, below), tangents[0] * jnp.where(above == 0, 0.0, 1 / above) - tangents[1] * (1 / below)


@jax.jit
def exp(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """e to the x. In float32 the relative error grows to |x| roundings, as that of x itself does."""
    if x.dtype != jnp.float32 or not on_cpu():
        return jnp.exp(x)
    octaves = jnp.clip(x * math.log2(math.e), -127, 128)
    whole = jnp.round(octaves)
    # Adding 2^23 leaves the biased exponent in the lowest bits; -127 and 128 then spell 0 and inf.
    scale = lax.bitcast_convert_type(lax.bitcast_convert_type(whole + (2**23 + 127), jnp.int32) << 23, jnp.float32)
    return scale * _polynomial([math.log(2) ** power / math.factorial(power) for power in range(8)], octaves - whole)


@jax.custom_jvp
def sigmoid_pair(log_odds: Float[Array, "*shape"]) -> tuple[Float[Array, "*shape"], Float[Array, "*shape"]]:
    """p and 1 − p for the p that has these log odds. Where p underflows, 1 − p may be NaN."""
    odds_against = exp(-log_odds)
    p = 1 / (1 + odds_against)
    return p, odds_against * p


@sigmoid_pair.defjvp
def _sigmoid_pair_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    p, not_p = sigmoid_pair(*primals)
    slope = jnp.where(p == 0, 0.0, p * not_p) * tangents[0]
    return (p, not_p), (slope, -slope)
