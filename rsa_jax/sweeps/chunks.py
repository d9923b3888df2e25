"""Cutting a sweep into chunks, feeding each to its compiled pass, and gathering the results in memory."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from rsa_jax import devices
from rsa_jax.compiling import on_cpu
from rsa_jax.errors import TooLargeError
from rsa_jax.model import Cause, Model
from rsa_jax.support import machine
from rsa_jax.sweeps import layout
from rsa_jax.sweeps.layout import Chunk, Layout
from rsa_jax.sweeps.programs import Programs, Request
from rsa_jax.sweeps.space import Setting, Space

Progress = Callable[[int, int], None]
Arrays = dict[str, np.ndarray]

# Converting values before they are repeated across the grid saves time; past this many it would cost memory.
_CONVERT_WHOLE = 2**20


def _own_first(setting: Setting) -> np.ndarray:
    return np.moveaxis(setting.values, -1, 0) if setting.parameter.shape else setting.values


def _feed(setting: Setting, table: Layout) -> Callable[[Chunk], Any]:
    """A function from a chunk to one swept parameter's values there, in the kernel's form."""
    convert, dims, values = setting.parameter.from_host, setting.dims, _own_first(setting)
    axis = int(dims[0] in table.columns.sizes)
    side, batch_axes = table[axis], (np.s_[..., None], np.s_[..., None, :])[axis]
    if values.size > _CONVERT_WHOLE:
        spread = side.spread(values, dims)

        def take_and_convert(chunk: Chunk) -> Any:
            taken = side.take(spread, chunk[axis])
            taken[..., chunk.shape[axis] :] = taken[..., :1]
            return convert(taken[batch_axes])

        return take_and_convert
    spreads, form = jax.tree.flatten(jax.tree.map(lambda leaf: side.spread(leaf, dims), convert(values)))
    return lambda chunk: jax.tree.unflatten(form, [side.take(spread, chunk[axis])[batch_axes] for spread in spreads])


class Plan:
    """How a space is cut up and run. It serves any part of a larger sweep that is no larger than that space.

    `snug` fits the chunks to this very size, which repays its own compilation when there are many such parts.
    """

    def __init__(
        self, model: Model, space: Space, outputs: tuple[str, ...], dtype: np.dtype, shortcut: bool, snug: bool = False
    ) -> None:
        self._model, size = model, sum(map(model.output_size, outputs))
        budget = layout.CPU if on_cpu() else layout.ACCELERATOR
        self._layout = layout.lay_out(space, size, model.work, budget, snug) if space.sizes else layout.ONE_POINT
        rows, columns = self._layout
        fixed = {
            setting.parameter.name: setting.parameter.from_host(_own_first(setting)[..., None, None])
            for setting in space.settings
            if not setting.dims
        }
        request = Request(outputs, dtype, shortcut, rows.tile, columns.tile, columns.tiles)
        self._programs = Programs(model, request, fixed, hurried=not space.sizes and (model.work or 0) < 2**16)

    def stored_dims(self, output: str) -> list[Any]:
        """An output's dimensions as they lie in memory. Columns stay last, so that a chunk is copied in long runs."""
        return [*self._layout.rows.sizes, *self._model.outputs[output], *self._layout.columns.sizes]

    def run(self, space: Space, progress: Progress | None = None, alone: bool = False) -> tuple[Arrays, Counter[Cause]]:
        """Each output as a view with the swept dimensions first, and how often each cause left a value undefined.

        `alone` keeps to the caller's thread and device.
        """
        model, request, table = self._model, self._programs.request, self._layout.resized(space.sizes)
        rows, columns = table
        feeds = {setting.parameter.name: _feed(setting, table) for setting in space.settings if setting.dims}
        tables = {
            name: np.empty((rows.size, *model.output_shape(name), columns.size), request.dtype)
            for name in request.outputs
        }

        def store(chunk: Chunk) -> tuple[int, Counter[Cause]]:
            swept = {name: feed(chunk) for name, feed in feeds.items()}
            found = self._programs.run(swept, math.ceil(chunk.shape[1] / columns.tile))
            unpadded = np.s_[..., : chunk.shape[0], : chunk.shape[1]]
            for name, whole in tables.items():
                whole[chunk.rows, ..., chunk.columns] = np.moveaxis(np.asarray(found.outputs[name])[unpadded], -2, 0)
            flags = found.undefined.items()
            return math.prod(chunk.shape), Counter(
                {c: int(np.count_nonzero(np.asarray(f)[unpadded])) for c, f in flags}
            )

        causes: Counter[Cause] = Counter()
        done = 0
        stored = map(store, table.chunks(1)) if alone else devices.share_out(store, table.chunks(devices.lanes()))
        for count, undefined in stored:
            causes += undefined
            done += count
            if progress:
                progress(done, space.size)
        arrays = {}
        for name, whole in tables.items():
            unflattened = whole.reshape((*rows.sizes.values(), *model.output_shape(name), *columns.sizes.values()))
            dims = self.stored_dims(name)
            arrays[name] = unflattened.transpose([dims.index(dim) for dim in (*space.sizes, *model.outputs[name])])
        return arrays, causes


def check_memory(model: Model, space: Space, outputs: tuple[str, ...], dtype: np.dtype) -> None:
    """Refuse a sweep whose result would not fit in the memory that is free now."""
    needed = space.size * sum(map(model.output_size, outputs)) * dtype.itemsize
    if free := machine.too_little_memory(needed):
        shape = " × ".join(f"{size:,} {dim}" for dim, size in space.sizes.items()) or "one point"
        raise TooLargeError(
            f"This sweep has {space.size:,} configurations ({shape}), and its result needs {machine.in_units(needed)}, "
            f"but {free} of memory is free. Reduce it with lazy=True, or write it with store='x.zarr' (--out x.zarr)."
        )
