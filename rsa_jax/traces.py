"""Keeping traced programs between commands.

JAX's cache finds machine code by its program, so every new process must trace that program first, which takes longer
than most commands' work. Here `jax.export` keeps the program too, under a digest of all that it was traced from.
"""

import contextlib
import dataclasses
import functools
import hashlib
import json
import os
import pickle
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from rsa_jax.compiling import compiler_options, on_cpu
from rsa_jax.errors import InputError
from rsa_jax.support import cache, files

Function = Callable[..., Any]

_TRACED_THROUGH = ("jax", "jaxlib", "numpy", "optax", "numpyro")


@functools.cache
def compiled(function: Function, *static: str, hurried: bool = False) -> Function:
    """`jax.jit(kept(function))` with our options. Call it at the time of use, as asking for the platform starts JAX."""
    return jax.jit(kept(function), static_argnames=static, compiler_options=compiler_options(hurried))


def kept(function: Function) -> Function:
    """The same function, for use under `jit` and not `grad`. In a command, it is traced only if no earlier one did."""

    @functools.wraps(function)
    def run(*arguments: Any) -> Any:
        if not ((folder := cache.traces()) and jax.config.jax_enable_compilation_cache):
            return function(*arguments)
        leaves, structure = jax.tree.flatten(arguments)
        traced = {at: leaf for at, leaf in enumerate(leaves) if isinstance(leaf, jax.core.Tracer)}
        kinds = {at: jax.ShapeDtypeStruct(x.shape, x.dtype, weak_type=x.weak_type) for at, x in traced.items()}

        described = [repr(kinds[at]) if at in kinds else leaf for at, leaf in enumerate(leaves)]
        if not (name := _digest(function, structure, described)):
            return function(*arguments)

        def flat(*given: Any) -> Any:
            every = dict(enumerate(leaves)) | dict(zip(traced, given, strict=True))
            return function(*jax.tree.unflatten(structure, every.values()))

        program, outline = _read(folder / name) or _write(folder / name, flat, list(kinds.values()))
        return _filled(outline, jax.export.deserialize(bytearray(program)).call(*traced.values()))

    return run


@functools.cache
def _sources() -> bytes:
    texts = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    return hashlib.sha256(b"\0".join(texts)).digest()


def _digest(*particulars: Any) -> str | None:
    """A file name for a program; or none, if it closes over something that has no description."""
    versions = [getattr(sys.modules.get(library), "__version__", None) for library in _TRACED_THROUGH]
    settings = sorted(item for item in os.environ.items() if item[0].startswith("JAX_"))
    platform = jax.default_backend(), on_cpu(), jax.config.jax_enable_x64
    try:
        # The pickle is only hashed, and never stored or loaded.
        return (
            hashlib.sha256(pickle.dumps((particulars, _sources(), versions, settings, platform))).hexdigest() + ".zip"
        )
    except (pickle.PicklingError, AttributeError, TypeError):
        return None


def _read(path: Path) -> tuple[bytes, Any] | None:
    try:
        # An archive has checksums, so a damaged one is traced again and never run.
        with zipfile.ZipFile(path) as archive:
            return archive.read("program"), json.loads(archive.read("outline"))
    except (OSError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile):
        return None


def _write(path: Path, function: Function, kinds: list[jax.ShapeDtypeStruct]) -> tuple[bytes, Any]:
    outline = None

    def with_flat_results(*given: Any) -> list[Any]:
        nonlocal outline
        leaves, structure = jax.tree.flatten(function(*given))
        outline = _outline(jax.tree.unflatten(structure, map(_Position, range(len(leaves)))))
        return leaves

    program = bytes(jax.export.export(jax.jit(with_flat_results))(*kinds).serialize())
    # A cache that cannot be written only costs time.
    with contextlib.suppress(OSError, InputError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with files.staged(path.parent) as stage, zipfile.ZipFile(stage / path.name, "w") as archive:
            archive.writestr("program", program)
            archive.writestr("outline", json.dumps(outline))
    return program, outline


class _Position(int):
    """An array's place among a program's results."""


def _outline(node: Any) -> Any:
    """A result as JSON, with each array's position in its place. `jax.export` takes only dicts keyed by text."""
    if isinstance(node, dict):
        parts = list(node.items())
    elif dataclasses.is_dataclass(node):
        parts = list(vars(node).items())
    elif isinstance(node, tuple | list):
        parts = list(node)
    else:
        return {"array": node} if isinstance(node, _Position) else node
    return [type(node).__module__, type(node).__name__, list(map(_outline, parts))]


def _filled(outline: Any, arrays: list[Any]) -> Any:
    """The result again. Records are filled in directly, so that a file can name no code to run."""
    if not isinstance(outline, list):
        return arrays[outline["array"]] if isinstance(outline, dict) else outline
    kind, parts = vars(sys.modules[outline[0]])[outline[1]], [_filled(part, arrays) for part in outline[2]]
    if kind in (dict, list):
        return kind(parts)
    if issubclass(kind, tuple):
        return tuple.__new__(kind, parts)
    record = object.__new__(kind)
    vars(record).update(parts)
    return record
