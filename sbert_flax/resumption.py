"""The folder of a job that trains. It holds the state of training until the result takes its place."""

import contextlib
import hashlib
import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from rsa_jax.support import files
from rsa_jax.support.errors import listing
from sbert_flax.checkpoint import FORMAT_VERSION, UNFINISHED, packed
from sbert_flax.errors import InputError, RunError

# The second is what a kill in the middle of a write leaves.
_SCRATCH = (UNFINISHED.format("*"), ".partial-*")


class Snapshot(NamedTuple):
    """All that training needs to go on: arrays, and `facts` that JSON can hold."""

    arrays: dict[str, np.ndarray]
    facts: dict[str, Any]


def digest(arrays: Mapping[str, np.ndarray]) -> str:
    """The SHA-256 of some arrays' names, shapes and contents."""
    checksum = hashlib.sha256()
    for name in sorted(arrays):
        checksum.update(f"{name}{arrays[name].shape}".encode())
        checksum.update(np.ascontiguousarray(arrays[name]).data)
    return checksum.hexdigest()


def _as_array(value: Any) -> np.ndarray:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


class JobFolder:
    """Where a result is to go, checked before any work is done. `patterns` match the files that it may replace."""

    def __init__(self, out: files.Destination, overwrite: bool, patterns: Collection[str]) -> None:
        self.out, self.overwrite, self.patterns = out, overwrite, patterns
        self.path = files.check_folder(out, overwrite, patterns, _SCRATCH)

    def result(self) -> contextlib.AbstractContextManager[Path]:
        """An empty folder for the result, which takes this one's place if the block succeeds."""
        return files.whole_folder(self.out, self.overwrite, self.patterns, _SCRATCH)

    def keep(self, part: int, job: Mapping[str, Any], snapshot: Snapshot) -> None:
        """Replace, in one step, the snapshot of one part of the job that `job` describes."""
        about = {"job": {"format_version": FORMAT_VERSION, **job}, "facts": snapshot.facts}
        arrays = {**snapshot.arrays, "about": _as_array(about)}
        # If the folder cannot be made, `staged` says why.
        with contextlib.suppress(OSError):
            self.path.mkdir(parents=True, exist_ok=True)
        with files.staged(self.path) as stage:
            (stage / UNFINISHED.format(part)).write_bytes(packed({**arrays, "sha256": _as_array(digest(arrays))}))

    def recall(self, part: int, job: Mapping[str, Any]) -> Snapshot | None:
        """The snapshot that this same job left, if any. Another job's is given up only with `overwrite`."""
        path = self.path / UNFINISHED.format(part)
        if not path.exists():
            return None
        try:
            return self._read(path, {"format_version": FORMAT_VERSION, **job})
        except InputError:
            if self.overwrite:
                return None
            raise

    def _read(self, path: Path, job: Mapping[str, Any]) -> Snapshot:
        try:
            arrays = safetensors.numpy.load(path.read_bytes())
        except OSError as error:
            raise RunError(f"Cannot read {path}: {error.strerror}.") from None
        except safetensors.SafetensorError:
            arrays = {}
        if not np.array_equal(arrays.pop("sha256", []), _as_array(digest(arrays))):
            raise RunError(f"The unfinished run in {self.out} is damaged. Pass --overwrite to start it again.")
        about = json.loads(arrays.pop("about").tobytes())
        if changed := [name for name in job if about["job"].get(name) != job[name]]:
            # Nearly any change alters the data's split too, so that is named only when nothing else explains it.
            told = [f"{name} {about['job'].get(name)}" for name in changed if name != "data"] or ["other data"]
            raise InputError(
                f"{self.out} holds an unfinished run with {listing(told, 4)}. "
                "Repeat its command to resume it, choose another name, or pass --overwrite."
            )
        return Snapshot(arrays, about["facts"])

    def forget(self, part: int) -> None:
        """Remove a snapshot that leads nowhere, and the folder if that leaves it empty."""
        with contextlib.suppress(OSError):
            (self.path / UNFINISHED.format(part)).unlink()
            self.path.rmdir()
