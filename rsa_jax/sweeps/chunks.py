"""Computing the chunks of a sweep, each in one compiled pass."""

import functools
import math
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int

from rsa_jax.compiling import compiler_options, on_cpu
from rsa_jax.model import Evaluation, Model
from rsa_jax.sweeps import layout
from rsa_jax.sweeps.layout import Chunk, Layout
from rsa_jax.sweeps.space import Setting, Space

# Converting values before they are repeated across the grid saves time; past this many it would cost memory.
_CONVERT_WHOLE = 2**20


class Request(NamedTuple):
    """What a compiled pass is made for, beyond the shapes of its arguments."""

    outputs: tuple[str, ...]
    dtype: np.dtype
    shortcut: bool
    height: int
    tile: int
    tiles: int


def _pass(
    request: Request, kernel: jax.tree_util.Partial, values: dict[str, Any], tiles_used: Int[Array, ""]
) -> Evaluation:
    """One chunk, a tile of columns at a time. Arrays come back with axes (own..., row, column)."""

    def evaluate(values: dict[str, Any]) -> Evaluation:
        found = kernel(values, request.outputs, request.dtype if request.shortcut else None)
        outputs = {name: block.astype(request.dtype) for name, block in found.outputs.items()}
        blocks, flags = jax.tree.map(
            lambda block: jnp.broadcast_to(block, (*block.shape[:-2], request.height, request.tile)),
            (outputs, found.undefined),
        )
        return Evaluation(blocks, flags, found.trusted)

    if request.tiles == 1:
        return evaluate(values)

    def tile_of(index: Array | int, leaf: Array) -> Array:
        return leaf if leaf.shape[-1] == 1 else lax.dynamic_slice_in_dim(leaf, index * request.tile, request.tile, -1)

    # Jitted so that finding the shapes and filling the loop share one trace.
    evaluate_tile = jax.jit(evaluate)

    def add_tile(index: Array, so_far: Evaluation) -> Evaluation:
        def join(whole: Array, part: Array) -> Array:
            return lax.dynamic_update_slice_in_dim(whole, part, index * request.tile, -1) if part.ndim else whole & part

        return jax.tree.map(join, so_far, evaluate_tile(jax.tree.map(functools.partial(tile_of, index), values)))

    def blank(part: jax.ShapeDtypeStruct) -> Array:
        return jnp.empty((*part.shape[:-1], request.tiles * request.tile), part.dtype) if part.ndim else jnp.array(True)

    shapes = evaluate_tile.eval_shape(jax.tree.map(functools.partial(tile_of, 0), values))
    return lax.fori_loop(0, tiles_used, add_tile, jax.tree.map(blank, shapes))


_COMPILING = threading.Lock()


@functools.lru_cache(maxsize=128)
def _programs(request: Request, structure: Any, shapes: tuple[Any, ...], device: Any) -> list[jax.stages.Compiled]:
    """The passes to try in turn: the one asked for, then the exact one if that cuts corners.

    Both are compiled now, side by side, so that no later value, however extreme, has to wait for a compiler.
    """
    arguments = structure.unflatten(jax.ShapeDtypeStruct(*shape) for shape in shapes)

    def lower(request: Request) -> jax.stages.Lowered:
        return jax.jit(_pass, static_argnums=0).lower(request, *arguments)

    first, options = lower(request), compiler_options(hurried=request.height * request.tile == 1)
    if first.out_info.trusted is None:
        return [first.compile(options)]
    with ThreadPoolExecutor(1) as pool:
        compiling = pool.submit(first.compile, options)
        exact = lower(request._replace(shortcut=False)).compile(options)
        return [compiling.result(), exact]


def _feed(setting: Setting, table: Layout) -> Callable[[Chunk], Any]:
    """A function from a chunk to one parameter's values there, in the kernel's form."""
    convert, dims = setting.parameter.from_host, setting.dims
    values = np.moveaxis(setting.values, -1, 0) if setting.parameter.shape else setting.values
    if not dims:
        constant = convert(values[..., None, None])
        return lambda chunk: constant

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
    """How one sweep is cut up and run. `compute` is safe to call from several threads."""

    def __init__(self, model: Model, space: Space, outputs: tuple[str, ...], dtype: np.dtype, shortcut: bool) -> None:
        budget = layout.CPU if on_cpu() else layout.ACCELERATOR
        output_size = sum(math.prod(model.output_shape(name)) for name in outputs)
        self.layout = layout.lay_out(space, output_size, budget) if space.sizes else layout.ONE_POINT
        rows, columns = self.layout
        self._request = Request(outputs, dtype, shortcut, rows.tile, columns.tile, columns.tiles)
        self._kernel = model.kernel
        self._feeds = {setting.parameter.name: _feed(setting, self.layout) for setting in space.settings}
        # Read here, because JAX's scoped settings do not follow work into other threads.
        self._device = jax.config.jax_default_device
        self._programs: list[jax.stages.Compiled] = []

    def compute(self, chunk: Chunk) -> Evaluation:
        """The padded chunk, left on the device, with axes (own..., row, column)."""
        values = {name: feed(chunk) for name, feed in self._feeds.items()}
        arguments = self._kernel, values, np.int32(math.ceil(chunk.shape[1] / self._request.tile))

        with jax.enable_x64(True), jax.default_device(self._device):
            for program in self._programs or self._compile(arguments):
                found = program(*arguments)
                if found.trusted is None or np.asarray(found.trusted):
                    break
        return found

    def _compile(self, arguments: Any) -> list[jax.stages.Compiled]:
        leaves, structure = jax.tree.flatten(arguments)
        shapes = tuple((leaf.shape, leaf.dtype) for leaf in leaves)
        with _COMPILING:
            self._programs = _programs(self._request, structure, shapes, self._device)
        return self._programs
