"""What a fit solves for, and the unconstrained angles that the optimiser moves in its place.

A bounded number is low + range × sin²(angle), and weights are the squares of a vector scaled to length 1. Unlike a
sigmoid or a softmax, these reach a bound at a finite angle, so a fit that belongs on one converges there quickly.
"""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from types import ModuleType
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rsa_jax.errors import ParameterError
from rsa_jax.parameters import Mixture, Parameter, Vector, in_use
from rsa_jax.support.errors import listing

_USUAL_DIFFERENCES = (-10.0, 10.0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Differences(Vector):
    """What a fit can tell of a relative vector: each later entry less that of the `anchor`."""

    anchor: Any

    def in_order(self, value: Any) -> Any:
        whole = Vector(name=self.name, default=None, axis=self.axis, labels=(self.anchor, *self.labels)).check(value)
        return whole[..., 1:] - whole[..., :1]

    def from_traced(self, values: Float[Array, "label *batch"], through_zero: bool = True) -> Array:
        return jnp.concatenate([jnp.zeros_like(values[:1]), values])

    def labelled(self, value: Float[np.ndarray, " label"]) -> dict[Any, float]:
        return {self.anchor: 0.0} | super().labelled(value)


def _as_fitted(parameter: Parameter) -> Parameter:
    if not (isinstance(parameter, Vector) and parameter.relative):
        return parameter
    default = parameter.default and tuple(value - parameter.default[0] for value in parameter.default[1:])
    changes: dict[str, Any] = {"labels": parameter.labels[1:], "default": default, "low": -math.inf, "high": math.inf}
    return _Differences(**vars(parameter) | changes, anchor=parameter.labels[0])


@dataclasses.dataclass(frozen=True)
class Unknown:
    """A free parameter, shared or with one value for each group of `column`."""

    parameter: Parameter
    low: float
    high: float
    column: str | None
    rated: bool = False
    """Whether it belongs to the ratings. `column` then names a family of their groups."""

    @property
    def name(self) -> str:
        return self.parameter.name

    @property
    def width(self) -> int:
        """The angles that make one value."""
        return math.prod(self.parameter.shape)

    @property
    def is_mixture(self) -> bool:
        return isinstance(self.parameter, Mixture)

    def is_one_value(self, given: Mapping[Any, Any]) -> bool:
        """Whether a mapping is a vector by label, and not a value for each group."""
        own = self.parameter.labelled(np.zeros(self.parameter.shape))
        return isinstance(own, dict) and set(given) == set(own) and all(np.isscalar(one) for one in given.values())

    def values(self, angles: Any, xp: ModuleType = np) -> Any:
        """The values at these angles. Both have axes (width, ...); `xp` is NumPy or its JAX twin."""
        if self.is_mixture:
            return angles**2 / (angles**2).sum(0)
        # The divisor is 1. XLA would work a bare sine out again at every bin, but it keeps a quotient.
        along = xp.sin(angles) ** 2 / (xp.sin(angles) ** 2 + xp.cos(angles) ** 2)
        span = self.high - self.low
        return self.low + (xp.expm1(along * math.log1p(span)) if self.parameter.log_scale else along * span)

    def angles(self, values: Float[np.ndarray, "width *rest"]) -> Float[np.ndarray, "width *rest"]:
        """Angles that give these values, or the nearest ones within bounds."""
        if self.is_mixture:
            return np.sqrt(values / values.sum(0))
        above, span = np.clip(values, self.low, self.high) - self.low, self.high - self.low
        along = np.log1p(above) / math.log1p(span) if self.parameter.log_scale else above / span
        return np.arcsin(np.sqrt(np.minimum(along, 1)))

    def default(self) -> Float[np.ndarray, " width"]:
        """The parameter's default; for weights that have none, equal ones."""
        return np.ones(self.width) if self.parameter.default is None else np.atleast_1d(self.parameter.default) * 1.0


def resolve(
    every: Sequence[Parameter],
    by: Mapping[str, str],
    fixed: Mapping[str, Any],
    free: Iterable[str],
    bounds: Mapping[str, Any],
    priors: Mapping[str, Any],
) -> tuple[tuple[Unknown, ...], dict[str, np.ndarray]]:
    """The unknowns and the fixed values that `fit`'s options ask for."""
    freed = {"by": by, "free": list(free), "bounds": bounds, "priors": priors}
    named = [name for names in freed.values() for name in names]
    parameters = in_use(every, [*fixed, *named])
    for option, names in freed.items():
        if both := [name for name in names if name in fixed]:
            raise ParameterError(f"{listing(both)} is both in fixed and in {option}, which frees it. Drop one.")
    unknowns, held = [], {}
    for name, parameter in parameters.items():
        if name in fixed or not (parameter.free or name in named):
            held[name] = parameter.check_one(fixed.get(name, parameter.default))
        elif parameter.shape == (1,) and (isinstance(parameter, Mixture) or getattr(parameter, "relative", False)):
            held[name] = np.ones(1)
        else:
            fitted = _as_fitted(parameter)
            unknowns.append(Unknown(fitted, *_bounds(fitted, bounds.get(name)), by.get(name)))
    return tuple(unknowns), held


def _bounds(parameter: Parameter, given: Any) -> tuple[float, float]:
    name = parameter.name
    if isinstance(parameter, Mixture):
        if given is not None:
            raise ParameterError(f"{name} takes no bounds: its weights are from 0 to 1 and sum to 1. Drop them.")
        return 0.0, 1.0
    if given is None and not parameter.fit_bounds and getattr(parameter, "relative", False):
        given = _USUAL_DIFFERENCES
    try:
        low, high = map(float, given if given is not None else parameter.fit_bounds or (parameter.low, parameter.high))
    except (TypeError, ValueError):
        raise ParameterError(f"The bounds of {name} must be two numbers, low and high; got {given!r}.") from None
    if low == parameter.low and not parameter.low_allowed and parameter.fit_bounds:
        low = min(parameter.fit_bounds[0], high / 2)
    if not (math.isfinite(high - low) and low < high):
        raise ParameterError(f"{name} has bounds {low:g} to {high:g}. Give finite bounds, the lower first, or fix it.")
    for end in (low, high):
        limits = {"low": parameter.low, "high": parameter.high, "low_allowed": parameter.low_allowed}
        Parameter(name=f"A bound of {name}", default=None, **limits).check(end)  # type: ignore[arg-type]
    return low, high
