"""The mass that a Beta or a Normal puts in each bin, with gradients in its parameters.

JAX's incomplete Beta function has no gradient in its shapes, so the Beta is integrated: by Gauss-Legendre quadrature
over logits, where its density is smooth and bounded, and by a power series in the two tails.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jaxtyping import Array, Float

# The quadrature is sized for concentrations up to this, where a mass is within 1e-9.
MOST_CONCENTRATION = 100.0
# Tessler and Goodman add this to every bin, so that none is impossible.
FLOOR = 2.0**-52
_TAIL = 0.01
_TAIL_TERMS = 14
_WIDEST_PANEL = 0.45
_NODES_A_PANEL = 6


class Quadrature(NamedTuple):
    """Nodes as log x and log (1 − x), each bin's weights on them, and the widths of the two tails."""

    logs: Float[Any, "2 node"]
    weights: Float[Any, "bin node"]
    tails: Float[Any, " 2"]

    @classmethod
    def over(cls, edges: Float[np.ndarray, " bin+1"]) -> "Quadrature":
        """The rule for bins whose edges run from 0 to 1."""
        low, high = min(_TAIL, edges[1]), max(1 - _TAIL, edges[-2])
        logits = scipy.special.logit(np.clip(edges, low, high))
        panels = np.ceil(np.diff(logits) / _WIDEST_PANEL).astype(int)
        owner = np.arange(len(panels)).repeat(panels)
        widths = np.diff(logits)[owner] / panels[owner]
        along, weights = np.polynomial.legendre.leggauss(_NODES_A_PANEL)
        nodes = ((logits[0] + widths.cumsum())[:, None] + widths[:, None] * (along - 1) / 2).ravel()
        by_bin = (owner == np.arange(len(panels))[:, None])[..., None] * widths[:, None] * weights / 2
        return cls(scipy.special.log_expit([nodes, -nodes]), by_bin.reshape(len(panels), -1), np.array([low, 1 - high]))


def _integrals(weights: Array, logs: Array, a: Array, b: Array, shift: Array) -> Array:
    density = jnp.exp(logs[0][:, None] * a + logs[1][:, None] * b - shift)
    return jnp.matmul(weights, density, precision="highest")


@jax.custom_jvp
def _between_tails(weights: Array, logs: Array, a: Array, b: Array, shift: Array) -> Float[Array, "bin beta"]:
    return _integrals(weights, logs, a, b, shift)


@_between_tails.defjvp
def _between_tails_jvp(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    # Both derivatives are integrals over the same nodes, so one product gives them with the masses.
    weights, logs, *rest = primals
    stacked = jnp.concatenate([weights, weights * logs[0], weights * logs[1]])
    masses, by_a, by_b = jnp.split(_integrals(stacked, logs, *rest), 3)
    return masses, by_a * tangents[2] + by_b * tangents[3] - masses * tangents[4]


def _tails(x: Float[Array, "2 1"], a: Array, b: Array, shift: Array) -> Float[Array, "2 beta"]:
    """∫ t^(a−1) (1−t)^(b−1) from 0 to x, as a hypergeometric series whose terms are all positive."""
    numerator = denominator = jnp.ones_like(a)
    for n in reversed(range(_TAIL_TERMS)):
        denominator = denominator * (a + 1 + n)
        numerator = denominator + numerator * (a + b + n) * x
    return jnp.exp(a * jnp.log(x) + b * jnp.log1p(-x) - shift) * numerator / (denominator * a)


def beta_masses(rule: Quadrature, a: Float[Array, "*batch"], b: Float[Array, "*batch"]) -> Float[Array, "bin *batch"]:
    """The masses of Beta(a, b), each raised by `FLOOR`."""
    shape, a, b = a.shape, a.ravel(), b.ravel()
    shift = jax.lax.stop_gradient(a * jnp.log(a / (a + b)) + b * jnp.log(b / (a + b)))
    low, high = jnp.split(_tails(rule.tails[:, None], jnp.stack([a, b]), jnp.stack([b, a]), shift), 2)
    place = jnp.arange(len(rule.weights))[:, None]
    masses = _between_tails(rule.weights, rule.logs, a, b, shift) + (place == 0) * low + (place == place[-1]) * high
    return (masses / masses.sum(0) + FLOOR).reshape(-1, *shape)


def normal_masses(
    edges: Float[Array, " bin+1"], mean: Float[Array, "*batch"], sd: Float[Array, "*batch"]
) -> Float[Array, "bin *batch"]:
    """The masses of a Normal, each raised by `FLOOR`, and scaled to sum to 1 between the outer edges."""
    edges = jnp.expand_dims(edges, tuple(range(1, 1 + mean.ndim)))
    below, above = (jax.lax.erf((side - mean) / (sd * math.sqrt(2))) for side in (edges[:-1], edges[1:]))
    masses = jnp.maximum(above - below, 0) / 2 + FLOOR
    return masses / masses.sum(0)
