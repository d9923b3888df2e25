"""Probability masses that add and multiply, held either as logs or as plain numbers.

A kernel written against `Mass` stands once and runs both ways. `LogMass` is exact at any magnitude. `PlainMass`
is several times faster, but underflows, so whoever uses it must check that nothing which matters did.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from rsa_jax import elementary, logspace, scans
from rsa_jax.logspace import Weights


@dataclasses.dataclass(frozen=True)
class Mass:
    """An array of non-negative numbers. Sums run along the first axis."""

    raw: Float[Array, "..."]

    ZERO: ClassVar[float]
    plus: ClassVar[Any]
    times: ClassVar[Any]
    sum_of_products: ClassVar[Any]

    @classmethod
    def from_log(cls, log_values: Float[Array, "..."]) -> Self:
        raise NotImplementedError

    @classmethod
    def sigmoid_pair(cls, log_odds: Float[Array, "..."]) -> tuple[Self, Self]:
        """p and 1 − p for the p that has these log odds, neither taken by subtraction."""
        raise NotImplementedError

    @classmethod
    def mix(cls, weights: Weights, components: Sequence[Self]) -> Self:
        """Σ weight × component."""
        raise NotImplementedError

    def log(self) -> Float[Array, "..."]:
        raise NotImplementedError

    def log_over(self, other: Self) -> Float[Array, "..."]:
        """The log of the ratio to a mass that is not 0."""
        raise NotImplementedError

    def plain(self) -> Float[Array, "..."]:
        raise NotImplementedError

    def __truediv__(self, other: Self) -> Self:
        """The ratio. Dividing by 0 changes nothing: the caller masks the result there."""
        raise NotImplementedError

    def __add__(self, other: Self) -> Self:
        return type(self)(self.plus(self.raw, other.raw))

    def __mul__(self, other: Self) -> Self:
        return type(self)(self.times(self.raw, other.raw))

    def __getitem__(self, index: Any) -> Self:
        return type(self)(self.raw[index])

    def total(self, *factors: Self) -> Self:
        """The sum, after multiplying by any factors."""
        return type(self)(self.sum_of_products(self.raw, *(factor.raw for factor in factors)))

    def running_total(self, start: Self | None = None, *, reverse: bool = False, inclusive: bool = True) -> Self:
        """The running sum, as `scans.running`."""
        first = jnp.full_like(self.raw[0], self.ZERO) if start is None else start.raw
        return type(self)(scans.running(self.plus, first, self.raw, reverse=reverse, inclusive=inclusive))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class LogMass(Mass):
    """Masses as their logs: `LogMass(log_values)`."""

    ZERO = -jnp.inf
    plus = staticmethod(logspace.add)
    times = staticmethod(jnp.add)
    sum_of_products = staticmethod(logspace.total)

    @classmethod
    def from_log(cls, log_values: Array) -> Self:
        return cls(log_values)

    @classmethod
    def sigmoid_pair(cls, log_odds: Array) -> tuple[Self, Self]:
        log_p, log_not_p = logspace.log_sigmoid_pair(log_odds)
        return cls(log_p), cls(log_not_p)

    @classmethod
    def mix(cls, weights: Weights, components: Sequence[Self]) -> Self:
        return cls(logspace.mix(weights, [component.raw for component in components]))

    def log(self) -> Array:
        return self.raw

    def log_over(self, other: Self) -> Array:
        return (self / other).raw

    def plain(self) -> Array:
        return jnp.exp(self.raw)

    def __truediv__(self, other: Self) -> Self:
        return type(self)(self.raw - logspace.finite(other.raw))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class PlainMass(Mass):
    """Masses as themselves."""

    ZERO = 0.0
    plus = staticmethod(jnp.add)
    times = staticmethod(jnp.multiply)
    sum_of_products = staticmethod(scans.total)

    @classmethod
    def from_log(cls, log_values: Array) -> Self:
        return cls(jnp.exp(log_values))

    @classmethod
    def sigmoid_pair(cls, log_odds: Array) -> tuple[Self, Self]:
        p, not_p = elementary.sigmoid_pair(log_odds)
        return cls(p), cls(not_p)

    @classmethod
    def mix(cls, weights: Weights, components: Sequence[Self]) -> Self:
        first, *rest = (share * component.raw for share, component in zip(weights.times(), components, strict=True))
        return cls(sum(rest, first))

    def log(self) -> Array:
        return logspace.log(self.raw)

    def log_over(self, other: Self) -> Array:
        return elementary.log_ratio(self.raw, other.raw)

    def plain(self) -> Array:
        return self.raw

    def __truediv__(self, other: Self) -> Self:
        return type(self)(self.raw / jnp.where(other.raw == 0, 1.0, other.raw))
