"""Named parameters: their ranges, the check of what users give, and the form in which kernels take them."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rsa_jax.errors import ParameterError, TooLargeError
from rsa_jax.logspace import Weights
from rsa_jax.support.errors import listing, suggestion
from rsa_jax.support.lazy import is_a

MOST_ENTRIES = 10**8


@dataclasses.dataclass(frozen=True, kw_only=True)
class Parameter:
    """A number in [low, high].

    Attributes:
        name: What users call it. `Custom` fills this in.
        default: The value when none is given. `None` makes the parameter optional.
        low_allowed: Whether `low` itself is a valid value.
        fit_bounds: Where `fit` looks unless told otherwise (default: `low` to `high`).
        free: Whether `fit` frees it unless told otherwise.
        log_scale: Whether `fit` should search its logarithm.
        late: Whether it enters only after the model's costly work, which a sweep can then share among its values.
        replaces: The parameters that are out of use when this one is given.
    """

    name: str = ""
    default: Any
    low: float = -math.inf
    high: float = math.inf
    low_allowed: bool = True
    fit_bounds: tuple[float, float] | None = None
    free: bool = True
    log_scale: bool = False
    late: bool = False
    replaces: tuple[str, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one value."""
        return ()

    @property
    def row_dimension(self) -> str:
        """The dimension that a list of values makes in a sweep."""
        return self.name

    def in_order(self, value: Any) -> Any:
        """The value with whatever carries labels put in the model's order, and those labels last."""
        return value

    def check(self, value: Any) -> Float[np.ndarray, "*rows_then_own"]:
        """One or many values as float64, with the parameter's own axis last."""
        try:
            array = np.asarray(value)
            if array.dtype.kind not in "biufO":
                raise TypeError
            array = array.astype(np.float64, copy=False)
        except (TypeError, ValueError):
            raise ParameterError(
                f"{self.name} must be {self._kind}, or equal-length lists of those; got {value!r:.80}."
            ) from None
        if array.size == 0:
            raise ParameterError(f"{self.name} is empty. Give at least one value.")
        # The extremes settle it without a temporary as large as the input; NaN shows in both.
        if not self._allows(np.array([array.min(), array.max()])).all():
            place = np.unravel_index(np.argmin(self._allows(array)), array.shape)
            where = f"[{', '.join(map(str, place))}]" if place else ""
            raise ParameterError(f"{self.name}{where} is {array[place]:.15g}, but it must be {self._range}.")
        return array

    def check_one(self, value: Any, advice: str = "") -> Float[np.ndarray, "*own"]:
        """As `check`, for a single value."""
        array = self.check(value)
        if array.shape != self.shape:
            raise ParameterError(f"{self.name} must be {self._kind} here, but has shape {array.shape}.{advice}")
        return array

    def _allows(self, values: np.ndarray) -> np.ndarray:
        above = values >= self.low if self.low_allowed else values > self.low
        return np.isfinite(values) & above & (values <= self.high)

    @property
    def _kind(self) -> str:
        return "a number"

    @property
    def _range(self) -> str:
        if math.isfinite(self.low) and math.isfinite(self.high):
            return f"between {self.low:g} and {self.high:g}"
        if math.isfinite(self.low):
            return f"finite and {'at least' if self.low_allowed else 'above'} {self.low:g}"
        return f"finite and at most {self.high:g}" if math.isfinite(self.high) else "a finite number"

    def from_host(self, values: Float[np.ndarray, "*own_then_batch"]) -> Any:
        """Checked values in the kernel's form, worked out in float64 on the host."""
        return values

    def from_traced(self, values: Float[Array, "*own_then_batch"], through_zero: bool = True) -> Any:
        """The same form from JAX values, differentiably. `through_zero` is as in `Weights.of`."""
        return values

    def labelled(self, value: Float[np.ndarray, "*own"]) -> Any:
        """One value as plain Python, in a form that `check` takes back."""
        return float(value)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Probability(Parameter):
    """The weight of the first of two components. Kernels get the `Weights` of both."""

    low: float = 0.0
    high: float = 1.0

    def from_host(self, values: Float[np.ndarray, "*batch"]) -> Weights:
        with np.errstate(divide="ignore"):
            return Weights(np.log([values, 1 - values]))

    def from_traced(self, values: Float[Array, "*batch"], through_zero: bool = True) -> Weights:
        return Weights.of(jnp.stack([values, 1 - values]), through_zero)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Vector(Parameter):
    """A number in [low, high] for each of the `labels` of an `axis`. `Custom` takes both from a table as `default`.

    In a sweep, rows of these make the dimension `rows` (default: the parameter's name). If it is `relative`, only
    differences matter, so `fit` holds the first at 0, and looks for the rest within 10 of it.
    """

    axis: str = ""
    labels: tuple[Any, ...] = ()
    rows: str = ""
    relative: bool = False

    _NOUN: ClassVar[str] = "value"

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.labels),)

    @property
    def row_dimension(self) -> str:
        return self.rows or self.name

    @property
    def _kind(self) -> str:
        return f"{len(self.labels)} {self._NOUN}s, one for each {self.axis} ({listing(self.labels, 6)})"

    def check(self, value: Any) -> Float[np.ndarray, "*rows label"]:
        array = super().check(self.in_order(value))
        if array.shape[-1:] != self.shape:
            found = array.shape[-1] if array.ndim else "a single number"
            raise ParameterError(f"{self.name} needs {self._kind}, but has {found}.")
        return array

    def in_order(self, value: Any) -> Any:
        if isinstance(value, int | float) and self._NOUN == "value":
            return [value] * len(self.labels)
        if is_a(value, "xarray", "DataArray"):
            if self.axis not in value.dims:
                raise ParameterError(
                    f"{self.name} needs a dimension named {self.axis!r}, but has {listing(value.dims) or 'none'}."
                )
            value = value.transpose(..., self.axis)
            labelled = self.axis in value.indexes
            return value.to_numpy()[..., self._positions(value.indexes[self.axis])] if labelled else value
        if is_a(value, "pandas", "Series", "DataFrame") and not is_a(value.axes[-1], "pandas", "RangeIndex"):
            return value.to_numpy()[..., self._positions(value.axes[-1])]
        if isinstance(value, Mapping):
            weights = list(value.values())
            return [weights[position] for position in self._positions(value)]
        if isinstance(value, list | tuple) and any(isinstance(row, Mapping) for row in value):
            return [self.in_order(row) for row in value]
        return value

    def _positions(self, given: Iterable[Any]) -> list[int]:
        given = list(given)
        position = {label: index for index, label in enumerate(given)}
        known = set(self.labels)
        if unknown := [label for label in given if label not in known]:
            raise ParameterError(
                f"{self.name} names the {self.axis} {unknown[0]!r}, but the model has {listing(self.labels)}."
                + suggestion(unknown[0], self.labels)
            )
        if missing := [label for label in self.labels if label not in position]:
            raise ParameterError(f"{self.name} gives no {self._NOUN} to {listing(missing)}. Write 0 to leave one out.")
        if len(given) > len(position):
            raise ParameterError(f"{self.name} names a {self.axis} twice. Give each one {self._NOUN}.")
        return [position[label] for label in self.labels]

    def labelled(self, value: Float[np.ndarray, " label"]) -> dict[Any, float]:
        return dict(zip(self.labels, value.tolist(), strict=True))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Mixture(Vector):
    """Non-negative weights over the `labels` of an `axis`; only their ratios matter. Kernels get `Weights`.

    If it is `shared`, `fit` takes one label to hold for the whole experiment, and sums over which, with these weights
    as its prior.
    """

    shared: bool = False
    low: float = 0.0

    _NOUN: ClassVar[str] = "weight"

    def from_host(self, values: Float[np.ndarray, "label *batch"]) -> Weights:
        return Weights(log_shares(values))  # type: ignore[arg-type]

    def from_traced(self, values: Float[Array, "label *batch"], through_zero: bool = True) -> Weights:
        return Weights.of(values, through_zero)


def log_shares(weights: Float[np.ndarray, "label *batch"]) -> Float[np.ndarray, "label *batch"]:
    """The logs of weights scaled to sum to 1, without overflow or underflow. All zeros give all -inf."""
    largest = weights.max(0)
    scale = np.where(largest > 0, largest, 1.0)
    with np.errstate(divide="ignore"):
        return np.log(weights) - np.log(scale) - np.log(np.maximum((weights / scale).sum(0), 1.0))


def in_use(parameters: Sequence[Parameter], named: Iterable[str]) -> dict[str, Parameter]:
    """The parameters that apply when a user has named these, by name."""
    known = {parameter.name: parameter for parameter in parameters}
    named = list(named)
    for name in named:
        if name not in known:
            raise ParameterError(
                f"The model has no parameter {name!r}.{suggestion(name, known)} It has {listing(known)}."
            )
        if clashes := [other for other in known[name].replaces if other in named]:
            raise ParameterError(f"{name} replaces {listing(clashes)}. Give one or the other.")
    replaced = {other for name in named for other in known[name].replaces}
    return {
        name: parameter
        for name, parameter in known.items()
        if name not in replaced and (name in named or parameter.default is not None)
    }


def merged(mapping: Mapping[str, Any] | None, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Parameters given as a mapping and as keywords, together."""
    if mapping is not None and not isinstance(mapping, Mapping):
        raise ParameterError(f"Give parameters by name, as keywords or in one mapping; got {mapping!r:.80}.")
    if twice := [name for name in keywords if name in (mapping or {})]:
        raise ParameterError(f"{listing(twice)} is given both in the mapping and as a keyword. Give it once.")
    return {**(mapping or {}), **keywords}


def check_mapping(option: str, value: Any) -> dict[Any, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise ParameterError(f"{option} must be a dict by name, as {option}={{'name': ...}}; got {value!r:.80}.")
    return dict(value or {})


def check_choice(option: str, value: Any, choices: Sequence[Any]) -> Any:
    """One of the choices, in any letter case."""
    chosen = value.lower() if isinstance(value, str) else value
    if not isinstance(chosen, str | bool) or chosen not in choices:
        raise ParameterError(f"{option} must be one of {listing(choices)}; got {value!r:.80}.")
    return chosen


def check_whole(option: str, value: Any, least: int, most: float = math.inf) -> int:
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        limits = f"{least} or more" if math.isinf(most) else f"from {least} to {most:,}"
        raise ParameterError(f"{option} must be a whole number, {limits}; got {value!r}.")
    return int(value)


def check_entries(what: str, sizes: Mapping[Any, int]) -> None:
    if (entries := math.prod(sizes.values())) > MOST_ENTRIES:
        shape = " × ".join(f"{size:,} {axis}" for axis, size in sizes.items())
        raise TooLargeError(f"{what} has {entries:,} entries ({shape}). The limit is {MOST_ENTRIES:,}.")
