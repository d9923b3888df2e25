"""A sweep as a grid of rectangular parts: the chunks of a Dask array or a Zarr store, and the tasks of a cluster."""

import dataclasses
import functools
import itertools
import math
import threading
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np

from rsa_jax import devices
from rsa_jax.errors import ParameterError, TooLargeError
from rsa_jax.model import Cause, Model
from rsa_jax.parameters import check_mapping, check_whole
from rsa_jax.support import machine
from rsa_jax.support.errors import listing
from rsa_jax.sweeps import layout
from rsa_jax.sweeps.chunks import Arrays, Plan
from rsa_jax.sweeps.space import Space

Index = tuple[int, ...]

# Just under the size past which the C library maps fresh pages for every allocation.
_USUAL_BYTES = 30 * 10**6
# Parts grow, up to this size, to keep their number near what Dask schedules at ease.
_MOST_BYTES, _MANY_PARTS = 250 * 10**6, 20_000
MOST_PARTS = 10**6
# This many priors beside all the weightings keep a chunk's rows busy.
_LEAST_EARLY = 16
_PLANNING = threading.Lock()


def _filling(sizes: dict[Hashable, int], room: int) -> dict[Hashable, int]:
    """Steps that take the last dimensions whole, and split the next evenly, within this many points."""
    steps = {}
    for dim, size in reversed(sizes.items()):
        steps[dim] = layout.even_step(size, max(room, 1))
        room //= steps[dim]
    return steps


def steps_for(
    model: Model, space: Space, outputs: tuple[str, ...], dtype: np.dtype, asked: Mapping[str, int] | None
) -> dict[Hashable, int]:
    """A part's length along each dimension. Late ones stay whole if they can, as they share the costly work."""
    steps: dict[Hashable, int] = {}
    for dim, step in check_mapping("chunks", asked).items():
        if dim not in space.sizes:
            raise ParameterError(f"chunks names {dim!r}, but the sweep is over {listing(space.sizes) or 'nothing'}.")
        steps[dim] = min(check_whole(f"chunks[{dim!r}]", step, 1), space.sizes[dim])
    each = sum(map(model.output_size, outputs)) * dtype.itemsize
    part_bytes = min(max(_USUAL_BYTES, space.size * each // _MANY_PARTS), _MOST_BYTES)
    # A model that sums much away would otherwise take minutes over one part.
    room = min(part_bytes // each, 16 * part_bytes // (model.work or 1))
    early, late = ({dim: side[dim] for dim in side if dim not in steps} for side in layout.early_and_late(space))
    steps |= _filling(late, room // math.prod(steps.values()) // min(math.prod(early.values()), _LEAST_EARLY))
    steps |= _filling(early, room // math.prod(steps.values()))
    return {dim: steps[dim] for dim in space.sizes}


@dataclasses.dataclass(frozen=True, eq=False)
class Job:
    """All that a worker needs to compute any part. It holds each parameter's values once, and never the grid."""

    model: Model
    space: Space
    outputs: tuple[str, ...]
    dtype: np.dtype
    steps: dict[Hashable, int]

    def __post_init__(self) -> None:
        if (count := math.prod(self.counts)) > MOST_PARTS:
            raise TooLargeError(
                f"This sweep has {self.space.size:,} configurations, and its {machine.in_units(self.bytes)} make "
                f"{count:,} chunks. The limit is {MOST_PARTS:,}. Use fewer values or outputs."
            )

    def __getstate__(self) -> dict[str, Any]:
        # Compiled code and devices stay with their process.
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @property
    def bytes(self) -> int:
        return self.space.size * sum(map(self.model.output_size, self.outputs)) * self.dtype.itemsize

    @property
    def counts(self) -> Index:
        """The parts along each dimension."""
        return tuple(math.ceil(self.space.sizes[dim] / step) for dim, step in self.steps.items())

    def indexes(self) -> Iterator[Index]:
        return itertools.product(*map(range, self.counts))

    def spans(self, index: Index) -> tuple[slice, ...]:
        return tuple(
            slice(at * step, min((at + 1) * step, self.space.sizes[dim]))
            for at, (dim, step) in zip(index, self.steps.items(), strict=True)
        )

    def size(self, index: Index) -> int:
        """The configurations in one part."""
        return math.prod(span.stop - span.start for span in self.spans(index))

    def _space(self, index: Index) -> Space:
        return self.space.within(dict(zip(self.steps, self.spans(index), strict=True)))

    @functools.cached_property
    def plan(self) -> Plan:
        first, snug = self._space((0,) * len(self.steps)), math.prod(self.counts) > 1
        return Plan(self.model, first, self.outputs, self.dtype, shortcut=True, snug=snug)

    def compute(self, index: Index) -> tuple[Arrays, Counter[Cause]]:
        """One part, on the caller's thread and the next device."""
        with _PLANNING:
            plan = self.plan
        with devices.on_the_next(devices.in_use()):
            return plan.run(self._space(index), alone=True)


def undefined_message(causes: Counter[Cause], total: int, count: int | None = None) -> str:
    """The one warning of a sweep. `count` is how many configurations have any cause, if that is known."""
    reasons = "; ".join(f"at {times:,} {cause.reason}" for cause, times in causes.items())
    count = causes.total() if len(causes) == 1 else count
    how_many = f"At least {max(causes.values()):,}" if count is None else f"{count:,}"
    return f"{how_many} of {total:,} configurations have undefined values, which are NaN: {reasons}."
