"""The cores and memory that this process may use, and the software that it runs."""

import functools
import os
import platform
from importlib import metadata
from pathlib import Path

# Jobs below this size skip the look-up, which would cost more than they do.
_SURELY_FREE = 2**26


def cores() -> int:
    """The cores that this process is allowed on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def free_memory() -> int:
    """Bytes that can be taken without swapping, within a container's limit if there is one."""
    import psutil

    free = psutil.virtual_memory().available
    limit = Path("/sys/fs/cgroup/memory.max")
    if limit.exists() and (text := limit.read_text().strip()).isdigit():
        return min(free, int(text) - psutil.Process().memory_info().rss)
    return free


def too_little_memory(needed: int) -> str | None:
    """How much memory is free, in words, if that is less than these bytes."""
    return in_units(free) if needed > _SURELY_FREE and needed > (free := free_memory()) else None


def in_units(size: float) -> str:
    """A number of bytes as people say it."""
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if size < 1000:
            return f"{size:.3g} {unit}" if size < 999 else f"{size:.0f} {unit}"
        size /= 1000
    return f"{size:,.0f} PB"


@functools.cache
def _version(package: str) -> str:
    return metadata.version(package)


def versions(*also: str) -> dict[str, str]:
    """The versions that a result should record."""
    packages = ("rsa-jax", "jax", "jaxlib", "optax", "numpy", *also)
    return {"python": platform.python_version(), **{package: _version(package) for package in packages}}
