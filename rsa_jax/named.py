"""`Named`: the numbers that a model's equations are written in, with named axes and ordinary arithmetic.

Whatever cannot be negative is carried twice, as plain numbers and as logs, and the compiler drops the form that
nothing uses. So a product of probabilities never underflows on its way to a log, and a sum of them needs no `exp`.
"""

import dataclasses
import functools
import numbers
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from rsa_jax import logspace
from rsa_jax.blocks import Axes, Block, combine, product
from rsa_jax.errors import ModelError
from rsa_jax.support.errors import listing, suggestion


def _comparison(test: Callable[[Array, Array], Array]) -> Callable[["Named", Any], "Named"]:
    def compare(first: "Named", second: Any) -> "Named":
        truth = _truth(test, first, second := named(second))
        # Numbers that tie in float32 may not be equal.
        flag = combine(jnp.not_equal, first.plain, second.plain).provided(lambda differ: differ).trusted
        return truth._each(lambda block: dataclasses.replace(block, trusted=flag), ())

    return compare


def _truth(test: Callable[..., Array], *tables: "Named") -> "Named":
    truth = apply(lambda *arrays: test(*arrays).astype(arrays[0].dtype), *tables)
    return dataclasses.replace(truth, logs=combine(logspace.log, truth.plain))


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Named:
    """Numbers over named axes. Arithmetic, comparisons and NumPy's elementwise functions match axes by name.

    Attributes:
        plain: The numbers.
        logs: Their logs, if they cannot be negative.
        over: The axes across which they sum to 1, if they are a distribution.
        undefined: Where a distribution had nothing possible. Inside a model it is 0 there, and as an output NaN.
        scaling: If the table is one non-negative number times another table, those two.
    """

    plain: Block
    logs: Block | None = None
    over: tuple[str, ...] = ()
    undefined: Block | None = None
    scaling: tuple[Block, Block] | None = None

    @classmethod
    def of(cls, values: ArrayLike, axes: Axes, *, can_be_negative: bool = True) -> "Named":
        """Numbers whose leading axes have these names and labels. Any further axes are a batch."""
        plain = Block(1.0 * jnp.asarray(values), axes)
        return cls(plain, None if can_be_negative else combine(logspace.log, plain))

    @classmethod
    def of_logs(cls, log_values: ArrayLike | Block, axes: Axes | None = None) -> "Named":
        """As `of`, for the numbers that have these logs."""
        logs = log_values if isinstance(log_values, Block) else Block(jnp.asarray(log_values), axes or {})
        return cls(combine(jnp.exp, logs), logs)

    @property
    def axes(self) -> Axes:
        """The labels along each axis."""
        return self.plain.axes

    @property
    def log_block(self) -> Block:
        return self.logs or combine(logspace.log, self.plain)

    def array(self, *axes: str, log: bool = False) -> Array:
        """The numbers or their logs, with the axes in this order (default: their own), and then any batch."""
        if axes and sorted(self.check_axes(axes)) != sorted(self.axes):
            raise ModelError(f"Name each of {listing(self.axes)} once; got {listing(axes)}.")
        block = self.log_block if log else self.plain
        return block.spread(axes or self.axes, block.batch_rank)

    def check_axes(self, axes: str | Sequence[str]) -> tuple[str, ...]:
        """These names, which must be among the table's."""
        axes = (axes,) if isinstance(axes, str) else tuple(axes)
        for axis in axes:
            if axis not in self.axes:
                raise ModelError(
                    f"There is no axis {axis!r} in a table over {listing(self.axes) or 'no axis'}."
                    + (suggestion(axis, self.axes) or " Use a table that has it, such as its prior.")
                )
        return axes

    def _each(self, change: Callable[[Block], Block], over: tuple[str, ...]) -> "Named":
        logs, undefined = (block and change(block) for block in (self.logs, self.undefined))
        return Named(change(self.plain), logs, over, undefined)

    def hasty(self) -> "Named":
        """The same numbers in float32, so that whatever follows from them takes shortcuts."""
        return self._each(lambda block: Block(block.values.astype(jnp.float32), block.axes, jnp.array(True)), self.over)

    def transpose(self, *first: str) -> "Named":
        """The table with these axes first, where it has them."""

        def ordered(block: Block) -> Block:
            axes = {axis: block.axes[axis] for axis in (*first, *block.axes) if axis in block.axes}
            return Block(block.spread(axes, block.batch_rank), axes, block.trusted)

        return self._each(ordered, self.over)

    def sel(self, **labels: Any) -> "Named":
        """The table at one label of each of these axes, as `s2.sel(utterance="generic")`."""
        places = {}
        for axis in self.check_axes(list(labels)):
            if (label := labels[axis]) not in (known := self.axes[axis]):
                raise ModelError(f"There is no {axis} {label!r}.{suggestion(label, known)} There are {listing(known)}.")
            places[axis] = known.index(label)

        def select(block: Block) -> Block:
            left = {axis: known for axis, known in block.axes.items() if axis not in places}
            return Block(block.values[tuple(places.get(axis, slice(None)) for axis in block.axes)], left, block.trusted)

        return self._each(select, () if set(places) & set(self.over) else self.over)

    def rename(self, **names: str) -> "Named":
        """The table with other names for some axes, as `prior.rename(state="guess")`."""
        self.check_axes(list(names))
        if len({names.get(axis, axis) for axis in self.axes}) < len(self.axes):
            raise ModelError(f"That would give one name to two of the axes {listing(self.axes)}.")

        def renamed(block: Block) -> Block:
            return Block(block.values, {names.get(a, a): labels for a, labels in block.axes.items()}, block.trusted)

        return self._each(renamed, tuple(names.get(axis, axis) for axis in self.over))

    def _both_ways(self, other: "Named", plain: Callable[..., Array], logs: Callable[..., Array]) -> "Named":
        log_form = self.logs and other.logs and combine(logs, self.logs, other.logs)
        return dataclasses.replace(apply(plain, self, other), logs=log_form)

    def __add__(self, other: Any) -> "Named":
        return self._both_ways(named(other), jnp.add, logspace.add)

    def __mul__(self, other: Any) -> "Named":
        if (other := named(other)).logs and self.logs:
            both = self._both_ways(other, jnp.multiply, jnp.add)
            return dataclasses.replace(both, plain=product(self.plain, other.plain))
        if self.axes and other.axes:
            return apply(logspace.weighted, self, other)
        # A lone number is a strength, whose 0 is the limit of small values, and not a term's weight.
        number, table = (other, self) if self.axes else (self, other)
        return dataclasses.replace(
            apply(logspace.scaled, self, other), scaling=(number.plain, table.plain) if number.logs else None
        )

    def __truediv__(self, other: Any) -> "Named":
        if self.logs and (other := named(other)).logs:
            return self._both_ways(other, jnp.divide, jnp.subtract)
        return apply(lambda above, below: logspace.scaled(above, 1 / below), self, other)

    def __pow__(self, exponent: Any) -> "Named":
        if not self.logs:
            return apply(lambda x: x**exponent, self) if isinstance(exponent, int) else apply(jnp.power, self, exponent)
        power = exp(named(exponent) * log(self))
        if isinstance(exponent, int) and exponent > 0:
            return dataclasses.replace(power, plain=combine(lambda base: base**exponent, self.plain))
        return power

    def __sub__(self, other: Any) -> "Named":
        return apply(jnp.subtract, self, other)

    def __rsub__(self, other: Any) -> "Named":
        return named(other) - self

    def __rtruediv__(self, other: Any) -> "Named":
        return named(other) / self

    def __rpow__(self, other: Any) -> "Named":
        return named(other) ** self

    def __neg__(self) -> "Named":
        return apply(jnp.negative, self)

    def __abs__(self) -> "Named":
        return apply(jnp.abs, self)

    def __and__(self, other: Any) -> "Named":
        return _truth(jnp.logical_and, self, named(other))

    def __or__(self, other: Any) -> "Named":
        return _truth(jnp.logical_or, self, named(other))

    def __invert__(self) -> "Named":
        return _truth(jnp.logical_not, self)

    __radd__, __rmul__ = __add__, __mul__
    __lt__, __le__, __gt__, __ge__ = map(_comparison, (jnp.less, jnp.less_equal, jnp.greater, jnp.greater_equal))
    __eq__, __ne__ = map(_comparison, (jnp.equal, jnp.not_equal))  # type: ignore[assignment]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> "Named":
        own: dict[str, Any] = {"exp": exp, "log": log, "add": Named.__add__, "multiply": Named.__mul__}
        own |= {
            "less": Named.__lt__,
            "less_equal": Named.__le__,
            "greater": Named.__gt__,
            "greater_equal": Named.__ge__,
        }
        own |= {"divide": Named.__truediv__, "power": Named.__pow__, "expit": functools.partial(apply, jax.nn.sigmoid)}
        if method != "__call__" or options or not (ufunc.__name__ in own or hasattr(jnp, ufunc.__name__)):
            raise ModelError(f"{ufunc.__name__} cannot be used like that in a model. Use rsa_jax.layers.")
        function = own.get(ufunc.__name__) or functools.partial(apply, getattr(jnp, ufunc.__name__))
        return function(*map(named, inputs))

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise ModelError("A model's tables are not NumPy arrays. Give them to rsa_jax.layers, such as where or apply.")

    def __bool__(self) -> bool:
        raise ModelError("A model cannot branch on its tables or parameters. Use layers.where, and & or | for logic.")

    def __repr__(self) -> str:
        sizes = ", ".join(f"{axis}: {len(labels)}" for axis, labels in self.axes.items())
        return f"<Named ({sizes}){f', a distribution over {listing(self.over)}' * bool(self.over)}>"


def named(value: Any) -> Named:
    """A table, or a single number as one."""
    if isinstance(value, Named):
        return value
    if isinstance(value, numbers.Real):
        return Named.of(float(value), {}, can_be_negative=float(value) < 0)
    if isinstance(value, jax.Array | np.ndarray) and value.ndim == 0:
        return Named.of(value, {})
    raise ModelError(
        f"A model cannot use this {type(value).__name__}, as its axes are unknown. Make it a DataArray, and pass that "
        "to rsa_jax.Custom by the name of one of the function's arguments."
    )


def apply(function: Callable[..., Array], *tables: Any) -> Named:
    """Any elementwise JAX function of tables or numbers, as `apply(jax.scipy.stats.norm.pdf, height, mean, sd)`."""
    inputs = [named(table) for table in tables]
    gaps = [table.undefined for table in inputs if table.undefined]
    result = combine(lambda *arrays: 1.0 * function(*arrays), *(table.plain for table in inputs))
    return Named(result, undefined=functools.reduce(functools.partial(combine, jnp.logical_or), gaps) if gaps else None)


def log(table: Any) -> Named:
    """The natural log. That of 0 is -inf, and passes on no gradient."""
    return Named((table := named(table)).log_block, undefined=table.undefined)


def exp(table: Any) -> Named:
    """The exponential, which neither overflows nor underflows on its way into a layer."""
    return dataclasses.replace(Named.of_logs((table := named(table)).plain), undefined=table.undefined)


def where(condition: Any, if_true: Any, if_false: Any) -> Named:
    """One table where the condition holds, and the other elsewhere."""
    condition, first, second = map(named, (condition, if_true, if_false))
    logs = first.logs and second.logs and combine(jnp.where, condition.plain, first.logs, second.logs)
    plain, undefined = combine(jnp.where, condition.plain, first.plain, second.plain), None
    if first.undefined or second.undefined:
        gaps = (table.undefined or Block(jnp.array(False), {}) for table in (first, second))
        undefined = combine(jnp.where, condition.plain, *gaps)
    return Named(plain, logs, undefined=undefined)
