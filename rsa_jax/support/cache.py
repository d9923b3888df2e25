"""Where the command lines keep compiled code between runs."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

import platformdirs

_traces: Path | None = None


def traces() -> Path | None:
    """The folder for traced programs. There is one only while a command runs, when all the code is our own."""
    return _traces


@contextlib.contextmanager
def in_use() -> Iterator[None]:
    """Turn on JAX's persistent cache through its environment variables, so that JAX is not imported for `--help`."""
    global _traces
    with contextlib.suppress(OSError):
        if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
            own = platformdirs.user_cache_path("rsa-jax")
            # JAX runs what it finds there, so no one else may write to it.
            own.mkdir(mode=0o700, parents=True, exist_ok=True)
            os.environ["JAX_COMPILATION_CACHE_DIR"] = str(own)
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
        if (folder := os.environ["JAX_COMPILATION_CACHE_DIR"]) and "://" not in folder:
            _traces = Path(folder, "traces")
    try:
        yield
    finally:
        _traces = None


def discard_damaged(warning: str) -> bool:
    """Act on JAX's warning of an entry that it cannot read, and say whether this was one.

    JAX writes entries in place and never replaces one, so a killed command would slow and trouble every later one.
    """
    if not (_traces and (unread := re.match(r"Error reading persistent compilation cache entry for '(\w+)'", warning))):
        return False
    try:
        for entry in _traces.parent.glob(f"{unread[1]}-*-cache"):
            entry.unlink(missing_ok=True)
    except OSError:
        return False
    return True
