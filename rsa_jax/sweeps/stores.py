"""Zarr stores that are written a chunk at a time, and that the same call finishes after an interruption.

Zarr renames each chunk into place whole, so the chunks that exist are the record of what is done.
"""

import dataclasses
import functools
import hashlib
import json
import math
import os
import shutil
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import jax
import numpy as np
import xarray as xr

from rsa_jax.errors import InputError, ResultWarning
from rsa_jax.model import Cause, Model
from rsa_jax.support import extras, files, machine
from rsa_jax.sweeps import cluster, lazy, saving
from rsa_jax.sweeps.chunks import Progress
from rsa_jax.sweeps.description import describe
from rsa_jax.sweeps.labels import label
from rsa_jax.sweeps.parts import Index, Job, undefined_message

_RESUME = "Finished chunks are kept, and the same call goes on from them."


def _digest(*things: Any) -> str:
    digest = hashlib.sha256()
    for thing in things:
        is_numeric = isinstance(thing, np.ndarray) and thing.dtype.kind in "biuf"
        plain = thing.tolist() if isinstance(thing, np.ndarray) and not is_numeric else thing
        digest.update(json.dumps(thing.shape if is_numeric else plain, default=str).encode())
        digest.update(np.ascontiguousarray(thing, "<f8").tobytes() if is_numeric else b"")
    return digest.hexdigest()[:32]


def _model_digest(job: Job) -> str:
    model: Model = job.model
    if describe := getattr(model, "to_dict", getattr(model, "settings", None)):
        return _digest(describe())
    # A user's function is known by the program that it traces to.
    first = {
        setting.parameter.name: setting.parameter.from_host(setting.values[(0,) * len(setting.dims)][..., None, None])
        for setting in job.space.settings
    }
    with jax.enable_x64(True):
        program = jax.jit(lambda kernel, values: kernel(values, job.outputs, None).outputs).lower(model.kernel, first)
    labels = {axis: list(labels) for axis, labels in model.axes.items()}
    return _digest(program.as_text(), labels, *map(np.asarray, jax.tree.leaves(model.kernel)))


def _settings(job: Job) -> dict[str, str]:
    """A digest of each thing that decides the numbers, under the name that a message should give it."""
    space = job.space
    return {
        "outputs": _digest(sorted(job.outputs)),
        "dtype": _digest(job.dtype.name),
        **{f"values of {s.parameter.name}": _digest(s.dims, s.values) for s in space.settings},
        "order of dimensions": _digest(list(space.sizes)),
        "labels": _digest(*(part for name, one in space.labels.items() for part in (name, one.values))),
        "model": _model_digest(job),
    }


def _create(path: Path, job: Job, settings: dict[str, str]) -> None:
    """An unfinished store with every label and no chunk. It appears whole or not at all."""
    import zarr.codecs

    template = label(job.model, describe(job.model, job.space, lazy.arrays(job)))
    encoding = {}
    for name in job.outputs:
        # A chunk goes to disk in the order that it has in memory. Compression would double the time.
        order = [template[name].dims.index(dim) for dim in job.plan.stored_dims(name)]
        filters = [zarr.codecs.TransposeCodec(order=order)] * (order != sorted(order))
        encoding[name] = {"compressors": None, "filters": filters, "fill_value": np.nan}
    attributes = {"complete": False, "settings": json.dumps(settings)}
    with files.staged(path.parent) as stage:
        saving.to_zarr(template.assign_attrs(attributes), stage / path.name, encoding=encoding, compute=False)


def _group(path: Path, mode: Any = "r") -> Any:
    import zarr

    return zarr.open_group(path, mode=mode)


def _attributes(path: Path) -> dict[str, Any]:
    try:
        attributes = dict(_group(path).attrs)
    except (OSError, ValueError):
        attributes = {}
    if "format_version" not in attributes:
        raise InputError(f"{path} is not a store that a sweep wrote. Choose another name.")
    if attributes["format_version"] != saving.FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {attributes['format_version']!r}, and this release reads "
            f"{saving.FORMAT_VERSION}. Upgrade rsa-jax."
        )
    return attributes


def _check_same(path: Path, settings: dict[str, str]) -> None:
    if (written := _attributes(path).get("settings")) is None:
        raise InputError(f"{path} holds a result that was saved whole. Choose another name.")
    theirs = json.loads(written)
    if other := [name for name in settings | theirs if settings.get(name) != theirs.get(name)]:
        raise InputError(
            f"{path} was made with other settings (the {other[0]}), and is left as it is. Choose another name, or "
            "repeat the call that made it."
        )


def _lacking(path: Path) -> set[Index]:
    """The chunks that some output lacks. A file of the wrong size was cut short by a crash or an unfinished copy."""
    lacking = set()
    for name, array in _group(path).arrays():
        # Only the outputs are written without compression.
        if not array.compressors:
            size = math.prod(array.chunks) * array.dtype.itemsize
            files_of = {
                index: path / name / array.metadata.encode_chunk_key(index) for index in np.ndindex(array.cdata_shape)
            }
            lacking |= {index for index, file in files_of.items() if not file.exists() or file.stat().st_size != size}
    return lacking


def _missing(path: Path, job: Job) -> list[Index]:
    return sorted({index[: len(job.steps)] for index in _lacking(path)})


def _write_part(path: Path, job: Job, index: Index) -> Counter[Cause]:
    import zarr

    if not path.is_dir():
        raise InputError(f"A worker cannot see {path}. Put the store on a file system that all machines share.")
    arrays, causes = job.compute(index)
    for name, values in arrays.items():
        # Otherwise a chunk that is all NaN would leave no file, and never count as done.
        array = zarr.open_array(path / name, mode="r+").with_config({"write_empty_chunks": True})
        array[job.spans(index) or ...] = values
    return causes


def _mark(path: Path, complete: bool) -> None:
    if _attributes(path)["complete"] != complete:
        with saving.quietly_consolidated():
            _group(path, "r+").attrs["complete"] = complete


def write(job: Job, store: files.Destination, progress: Progress | None) -> xr.Dataset:
    """Create or finish a store, and open it."""
    extras.require("zarr", "A store", "scale")
    if not isinstance(store, str | os.PathLike) or Path(store).suffix.lower() != ".zarr":
        raise InputError(f"store must be a path that ends in .zarr; got {store!r:.80}.")
    path, settings = Path(store).expanduser().absolute(), _settings(job)
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        _check_same(path, settings)
        # The store's own chunks hold, whatever this release or this machine would choose.
        chunks = _group(path)[job.outputs[0]].chunks
        job = dataclasses.replace(job, steps=dict(zip(job.steps, chunks, strict=False)))
        _check_room(path, job, missing := _missing(path, job))
    else:
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {path.parent}. Create it first.")
        _check_room(path, job, missing := list(job.indexes()))
        _create(path, job, settings)
    causes: Counter[Cause] = Counter()
    todo = sum(map(job.size, missing))
    done = job.space.size - todo
    try:
        _mark(path, complete=not missing and _attributes(path)["complete"])
        if progress:
            progress(done, job.space.size)
        for index, undefined in cluster.each_part(job, functools.partial(_write_part, path), missing):
            causes, done = causes + undefined, done + job.size(index)
            if progress:
                progress(done, job.space.size)
        if missing and _missing(path, job):
            raise InputError(f"Chunks that were written are not in {path}. Do all machines share it? {_RESUME}")
        for litter in path.rglob("*.partial") if missing else ():
            litter.unlink(missing_ok=True)
        _mark(path, complete=True)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise InputError(f"Cannot write in {path}: {reason}. {_RESUME}") from None
    if causes:
        warnings.warn(undefined_message(causes, todo), ResultWarning, stacklevel=3)
    return xr.open_zarr(path)


def _check_room(path: Path, job: Job, missing: list[Index]) -> None:
    needed = job.bytes * len(missing) * math.prod(job.steps.values()) // job.space.size
    if needed > (free := shutil.disk_usage(path if path.exists() else path.parent).free):
        raise InputError(
            f"{path} needs {machine.in_units(needed)} more, but its disk has {machine.in_units(free)} free. Make room, "
            f"or reduce the sweep without storing it (lazy=True). {_RESUME * path.exists()}".rstrip()
        )


def open_sweep(store: files.Destination) -> xr.Dataset:
    """Open a sweep's Zarr store lazily, and refuse one that is unfinished."""
    extras.require("zarr", "A store", "scale")
    path = Path(store).expanduser()
    attributes = _attributes(path)
    # Zarr would read a chunk that has gone missing as NaN.
    if "complete" in attributes and (not attributes["complete"] or _lacking(path)):
        raise InputError(f"{path} is unfinished. Repeat the call that made it, which goes on from where it stopped.")
    return xr.open_zarr(path)
