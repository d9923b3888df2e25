"""Arrays whose leading axes have names, combined by name. Any further axes are a batch, and broadcast."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Bool

from rsa_jax.errors import ModelError
from rsa_jax.support.errors import listing

Axes = Mapping[str, Sequence[Any]]


@dataclasses.dataclass(frozen=True, eq=False)
class Block:
    """`axes` gives the labels along each named axis.

    A block with a `trusted` flag is *hasty*: it is in float32 and may have cut corners, and the flag says whether that
    did no harm. Whatever is worked out from it is hasty too.
    """

    values: Array
    axes: Axes
    trusted: Bool[Array, ""] | None = None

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
    narrowed = (array if array.dtype == bool else array.astype(jnp.float32) for array in arrays)
    return Block(function(*narrowed), axes, functools.reduce(operator.and_, flags))
