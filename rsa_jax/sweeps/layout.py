"""Flattening a space into a table, and cutting that into chunks of a few fixed shapes.

One side of the table holds the dimensions that only *late* parameters vary along, and the other the rest. The
kernel sees the sides as two broadcasting batch axes, so it does its costly work once for many late values, and the
shape that it is compiled for says little about the sweep's own sizes.
"""

import dataclasses
import itertools
import math
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from rsa_jax.sweeps.space import Space


class Budget(NamedTuple):
    """The most output numbers in one piece of work."""

    tile: int
    """For the costly work, whose intermediate results should stay in the cache."""
    chunk: int
    """For one call, which should be long beside the time that it takes to make."""


CPU = Budget(tile=2**16, chunk=2**21)
ACCELERATOR = Budget(tile=2**22, chunk=2**26)

# The last axis is the one that vectorises, so late values go there once they fill it.
_FEW_LATE = 32
_LATE_STEPS = (64, 128, 256, 512, 2**12, 2**15, 2**18)
_MOST_TILES = 16
_LEAST_BATCH = 16
_LEAST_TILE = 32


class Chunk(NamedTuple):
    """A block of the table, before padding."""

    rows: slice
    columns: slice

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.stop - self.rows.start, self.columns.stop - self.columns.start


@dataclasses.dataclass(frozen=True)
class Side:
    """Dimensions flattened into one axis. A chunk holds up to `tiles` tiles of it, each `tile` long."""

    sizes: dict[Hashable, int]
    tile: int
    tiles: int = 1

    @property
    def size(self) -> int:
        return math.prod(self.sizes.values())

    def spans(self, workers: int) -> list[slice]:
        """Whole tiles, shared out so that the workers finish together."""
        tiles = math.ceil(self.size / self.tile)
        rounds = math.ceil(tiles / (self.tiles * workers))
        step = self.tile * math.ceil(tiles / (rounds * workers))
        return [slice(start, min(start + step, self.size)) for start in range(0, self.size, step)]

    def spread(self, values: np.ndarray, dims: tuple[Hashable, ...]) -> np.ndarray:
        """Values with axes (own..., dims...), as a view with axes (own..., every dimension of this side...)."""
        own = values.ndim - len(dims)
        values = values.transpose([*range(own), *(own + dims.index(dim) for dim in self.sizes if dim in dims)])
        values = np.expand_dims(values, [own + axis for axis, dim in enumerate(self.sizes) if dim not in dims])
        return np.broadcast_to(values, (*values.shape[:own], *self.sizes.values()))

    def take(self, spread: np.ndarray, span: slice) -> np.ndarray:
        """A span of the flattened values, as long as a chunk. The last fills its tile; later tiles are not set."""
        own = spread.shape[: spread.ndim - len(self.sizes)]
        taken = np.empty((*own, self.tile * self.tiles))
        filled = 0
        for box in boxes(tuple(self.sizes.values()), span.start, span.stop):
            block = spread[(slice(None),) * len(own) + box]
            count = math.prod(block.shape[len(own) :])
            taken[..., filled : filled + count].reshape(block.shape)[...] = block
            filled += count
        taken[..., filled : filled + -filled % self.tile] = taken[..., filled - 1, None]
        return taken


def boxes(shape: tuple[int, ...], start: int, stop: int) -> Iterator[tuple[slice, ...]]:
    """Cover a range of flat indices, in order, with a few boxes. Copying those is far faster than indexing."""
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    while start < stop:
        corner = [start // stride % size for stride, size in zip(strides, shape, strict=True)]
        axis = next(axis for axis, stride in enumerate(strides) if start % stride == 0 and stride <= stop - start)
        count = min(shape[axis] - corner[axis], (stop - start) // strides[axis])
        lengths = (1,) * axis + (count, *shape[axis + 1 :])
        yield tuple(slice(first, first + length) for first, length in zip(corner, lengths, strict=True))
        start += count * strides[axis]


class Layout(NamedTuple):
    rows: Side
    columns: Side

    def resized(self, sizes: Mapping[Hashable, int]) -> "Layout":
        return Layout(*(Side({dim: sizes[dim] for dim in side.sizes}, side.tile, side.tiles) for side in self))

    def chunks(self, workers: int) -> list[Chunk]:
        return list(itertools.starmap(Chunk, itertools.product(self.rows.spans(1), self.columns.spans(workers))))


def early_and_late(space: Space) -> tuple[dict[Hashable, int], dict[Hashable, int]]:
    """Late dimensions are those that no early parameter varies along, nor any that shares a dimension with one."""
    early = {dim for setting in space.settings if not setting.parameter.late for dim in setting.dims}
    for _ in space.settings:
        early.update(*[setting.dims for setting in space.settings if early.intersection(setting.dims)])
    sizes = space.sizes.items()
    return {dim: size for dim, size in sizes if dim in early}, {dim: size for dim, size in sizes if dim not in early}


def _power_of_two(most: int) -> int:
    return 2 ** (max(most, 1).bit_length() - 1)


def _rung(size: int, most: int, ratio: int) -> int:
    """A length from a short ladder: the power of two within `most`, divided by `ratio` while `size` still fits."""
    step = _power_of_two(most)
    while step // ratio >= size:
        step //= ratio
    return step


def lay_out(space: Space, output_size: int, work: int | None, budget: Budget, snug: bool = False) -> Layout:
    """The table for a space whose configurations have `output_size` numbers each, and `work` on the way to them."""
    early, late = early_and_late(space)
    early_size, late_size = math.prod(early.values()), math.prod(late.values())
    work = max(work or 0, output_size)
    most_points, most_at_once = max(budget.chunk // output_size, 1), max(budget.chunk // work, 1)
    if most_at_once < _LEAST_BATCH:
        # Too few to fill a vector, so one point's own axes must.
        return Layout(Side(dict(space.sizes), 1), Side({}, 1))
    tile = _power_of_two(min(max(budget.tile // work, _LEAST_TILE), most_at_once))

    if not early or late_size <= _FEW_LATE:
        rows, columns = (late, early) if early else ({}, late)
        height = _rung(math.prod(rows.values()), min(_FEW_LATE, most_at_once // tile), 2)
        tiles = min(_MOST_TILES, most_points // (tile * height))
        return Layout(Side(rows, height), Side(columns, tile, tiles))

    def crossed(width: int) -> Layout:
        height = _rung(max(early_size, 4), min(most_at_once // width, tile), 8)
        return Layout(Side(early, even_step(early_size, height) if snug else height), Side(late, width))

    def cost(layout: Layout) -> float:
        # A row's costly part is worth about a dozen late values, and a call about a fifth of a full chunk.
        height, width = layout.rows.tile, layout.columns.tile
        calls = math.ceil(early_size / height) * math.ceil(late_size / width)
        return calls * (height * (width + 12) + most_at_once / 5)

    return min((crossed(min(width, _power_of_two(most_at_once))) for width in _LATE_STEPS), key=cost)


def even_step(size: int, most: int) -> int:
    """The shortest step that covers a size in as few as `most` does."""
    return math.ceil(size / math.ceil(size / most))


ONE_POINT = Layout(Side({}, 1), Side({}, 1))
