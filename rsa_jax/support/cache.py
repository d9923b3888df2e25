"""Where the command lines keep compiled code between runs."""

import contextlib
import os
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
