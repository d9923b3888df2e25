"""The compiled pass over one chunk of a sweep."""

import functools
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int

from rsa_jax.compiling import compiler_options
from rsa_jax.model import Evaluation, Model
from rsa_jax.traces import kept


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
def _compiled(request: Request, structure: Any, shapes: Any, hurried: bool, device: Any) -> list[jax.stages.Compiled]:
    """The passes to try in turn: the one asked for, then the exact one if that cuts corners.

    Both are compiled now, side by side, so that no later value, however extreme, has to wait for a compiler.
    """
    arguments = structure.unflatten(jax.ShapeDtypeStruct(*shape) for shape in shapes)

    def lower(request: Request) -> jax.stages.Lowered:
        return jax.jit(kept(_pass), static_argnums=0).lower(request, *arguments)

    first, options = lower(request), compiler_options(hurried)
    if first.out_info.trusted is None or not request.shortcut:
        return [first.compile(options)]
    with ThreadPoolExecutor(1) as pool:
        compiling = pool.submit(first.compile, options)
        exact = lower(request._replace(shortcut=False)).compile(options)
        return [compiling.result(), exact]


def _signature(arguments: Any) -> tuple[Any, tuple[Any, ...]]:
    leaves, structure = jax.tree.flatten(arguments)
    return structure, tuple((leaf.shape, leaf.dtype) for leaf in leaves)


class Programs:
    """A model's passes for one request, on whichever device is the default. Safe to share among threads.

    `fixed` holds the parameters that are not swept, in the kernel's form. `hurried` suits a single point.
    """

    def __init__(self, model: Model, request: Request, fixed: dict[str, Any], hurried: bool) -> None:
        self.request, self._model, self._fixed, self._hurried = request, model, fixed, hurried
        self._ready: dict[Any, Any] = {}

    def run(self, swept: dict[str, Any], tiles_used: int) -> Evaluation:
        """The padded chunk, left on the device, with axes (own..., row, column)."""
        for program, kernel, values in self._attempts(swept):
            found = program(kernel, values, np.int32(tiles_used))
            if found.trusted is None or np.asarray(found.trusted):
                break
        return found

    def _attempts(self, swept: dict[str, Any]) -> Iterator[tuple[Any, Any, dict[str, Any]]]:
        device, is_split = jax.config.jax_default_device, self._model.work is not None and bool(swept)
        values = swept if is_split else self._fixed | swept
        # Each half of a split kernel is made for one precision, and is not compiled until it is needed.
        for shortcut in dict.fromkeys([self.request.shortcut, self.request.shortcut and not is_split]):
            if (device, shortcut) not in self._ready:
                with _COMPILING:
                    if (device, shortcut) not in self._ready:
                        kernel = self._prepared(swept, shortcut) if is_split else self._model.kernel
                        request = self.request._replace(shortcut=shortcut and not is_split)
                        signature = _signature((kernel, values, np.int32(0)))
                        self._ready[device, shortcut] = kernel, _compiled(request, *signature, self._hurried, device)
            kernel, programs = self._ready[device, shortcut]
            yield from ((program, kernel, values) for program in programs)

    def _prepared(self, swept: dict[str, Any], shortcut: bool) -> jax.tree_util.Partial:
        """What is left of the kernel once its unswept part is done."""
        # Imported here, as jax.extend would slow every command that never splits a kernel.
        from rsa_jax.sweeps import hoisting

        request, unswept = self.request, (self._model.kernel, self._fixed)
        one_tile = jax.tree.map(lambda leaf: leaf[..., : request.tile], swept)
        halves = hoisting.split(*_signature((*unswept, one_tile)), request.outputs, request.dtype if shortcut else None)
        return jax.tree_util.Partial(halves.finish, halves.prepare(*jax.tree.leaves(unswept)))
