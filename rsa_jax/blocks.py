"""Arrays whose leading axes have names, combined by name. Any further axes are a batch, and broadcast."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool

from rsa_jax import scans
from rsa_jax.errors import ModelError
from rsa_jax.support.errors import listing

Axes = Mapping[str, Sequence[Any]]


@dataclasses.dataclass(frozen=True, eq=False)
class Block:
    """`axes` gives the labels along each named axis.

    A block with a `trusted` flag is *hasty*: it is in float32 and may have cut corners, and the flag says whether that
    did no harm. Whatever is worked out from it is hasty too. A hasty product remembers its `factors`, so that a
    sum of it need not build it.
    """

    values: Array
    axes: Axes
    trusted: Bool[Array, ""] | None = None
    factors: tuple["Block", ...] = ()
    # A listener's normaliser and its marginal begin with the same sum, and XLA does not merge loops.
    sums: dict[Any, "Block"] = dataclasses.field(default_factory=dict, init=False)

    @property
    def batch_rank(self) -> int:
        return self.values.ndim - len(self.axes)

    def spread(self, axes: Iterable[str], batch_rank: int) -> Array:
        """The values with these axes in this order, at length 1 where the block lacks one, and then the batch."""
        own, axes = list(self.axes), list(axes)
        order = [own.index(axis) for axis in axes if axis in own]
        ordered = self.values.transpose([*order, *range(len(own), self.values.ndim)])
        lacking = [at for at, axis in enumerate(axes) if axis not in own]
        return jnp.expand_dims(ordered, [*lacking, *range(len(axes), len(axes) + batch_rank - self.batch_rank)])

    def reduced(self, reduction: Callable[[Array, tuple[int, ...]], Array], over: Sequence[str]) -> "Block":
        """The block without these axes."""
        places = tuple(at for at, axis in enumerate(self.axes) if axis in over)
        left = {axis: labels for axis, labels in self.axes.items() if axis not in over}
        return Block(reduction(self.values, places), left, self.trusted) if places else self

    def provided(self, holds: Callable[[Array], Array]) -> "Block":
        """The same block, trusted only if this holds throughout."""
        return self if self.trusted is None else Block(self.values, self.axes, self.trusted & holds(self.values).all())


def joint_axes(every: Iterable[Axes]) -> dict[str, Sequence[Any]]:
    """All these axes. The table with the most keeps its order, so that it need not be transposed."""
    joint: dict[str, Sequence[Any]] = {}
    for axes in sorted(every, key=len, reverse=True):
        for axis, labels in axes.items():
            if (known := joint.setdefault(axis, labels)) is not labels and tuple(known) != tuple(labels):
                raise ModelError(
                    f"Two tables disagree about {axis!r}: one has {listing(known, 6)}, and the other "
                    f"{listing(labels, 6)}. Give one of the axes another name."
                )
    return joint


def combine(function: Callable[..., Array], *blocks: Block) -> Block:
    """An elementwise function of blocks, over all their axes."""
    axes, batch_rank = joint_axes(block.axes for block in blocks), max(block.batch_rank for block in blocks)
    arrays = [block.spread(axes, batch_rank) for block in blocks]
    if not (flags := [block.trusted for block in blocks if block.trusted is not None]):
        return Block(function(*arrays), axes)
    return Block(function(*map(_narrowed, arrays)), axes, functools.reduce(operator.and_, flags))


def _narrowed(array: Array) -> Array:
    return array if array.dtype == bool else array.astype(jnp.float32)


def product(*blocks: Block) -> Block:
    """The elementwise product of finite numbers."""
    factors = tuple(factor for block in blocks for factor in block.factors or (block,))
    whole = combine(lambda *arrays: scans.product(arrays), *blocks)
    if whole.trusted is None:
        return whole
    arrays = [factor.spread(whole.axes, whole.batch_rank) for factor in factors]
    return Block(scans.product(list(map(_narrowed, arrays))), whole.axes, whole.trusted, factors)


def _folded(plus: Any, at_once: Any, factors: Sequence[Block], axis: str) -> Block:
    """The fold of a hasty product along an axis that all its factors have."""
    whole, main = product(*factors), max(factors, key=lambda factor: len(factor.axes))
    rest = [factor for factor in factors if factor is not main]
    rest_is_smaller = rest and len(joint_axes(factor.axes for factor in rest)) < len(whole.axes)
    operands = [main, product(*rest)] if rest_is_smaller else factors
    arrays = [_narrowed(operand.spread(whole.axes, whole.batch_rank)) for operand in operands]
    return whole.reduced(lambda _, places: scans.along(plus, at_once, arrays, places[0]), [axis])


def summed(block: Block, over: Sequence[str]) -> Block:
    """The sum over these axes. In a hasty product, the factors that lack an axis wait until it is summed."""
    if block.trusted is None:
        return block.reduced(jnp.sum, over)
    factors = block.factors or (block,)
    for axis in [axis for axis in reversed(list(block.axes)) if axis in over]:
        inside = tuple(factor for factor in factors if axis in factor.axes)
        if not (hasty := [factor for factor in inside if factor.trusted is not None]):
            total = product(*inside).reduced(jnp.sum, [axis])
        else:
            total = hasty[0].sums.get((inside, axis)) or _folded(jnp.add, jnp.sum, inside, axis)
            hasty[0].sums[inside, axis] = total
        factors = (total, *(factor for factor in factors if axis not in factor.axes))
    total, axes = product(*factors), {axis: labels for axis, labels in block.axes.items() if axis not in over}
    return Block(total.spread(axes, total.batch_rank), axes, block.trusted, factors)


def largest(block: Block, over: Sequence[str]) -> Block:
    """The maximum over these axes, for use as a shift: it carries no gradient."""
    if block.trusted is None:
        return block.reduced(lambda values, places: lax.stop_gradient(values).max(places), over)
    for axis in over:
        block = _folded(jnp.maximum, jnp.max, [Block(block.values, block.axes, block.trusted)], axis)
    return block
