"""Sharing pieces of compiled work among this host's devices."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import jax

from rsa_jax.compiling import on_cpu
from rsa_jax.support import threads

Piece = TypeVar("Piece")
Result = TypeVar("Result")

_TURNS = itertools.count()


def in_use() -> list[Any]:
    """The device that `jax.default_device` names, or else every local one."""
    chosen = jax.config.jax_default_device
    return jax.local_devices(backend=chosen) if isinstance(chosen, str) or chosen is None else [chosen]


def lanes() -> int:
    """How many pieces are under way at once. An accelerator has two: it computes one while the other is copied."""
    return threads.workers() if on_cpu() else 2 * len(in_use())


@contextlib.contextmanager
def on_the_next(available: Sequence[Any]) -> Iterator[None]:
    """Compute in float64 mode, on the device whose turn it is."""
    # Work that is already placed takes no second turn, which would skip a device.
    turn = next(_TURNS) % len(available) if len(available) > 1 else 0
    with jax.enable_x64(True), jax.default_device(available[turn]):
        yield


def share_out(work: Callable[[Piece], Result], pieces: Sequence[Piece]) -> Iterator[Result]:
    """Do every piece, on each device in turn, and yield the results in any order.

    Pieces never wait for each other, so a device that draws cheap ones is not held up as it would be by a shard.
    """
    # Read here, because JAX's scoped settings do not follow work into other threads.
    available = in_use()[: len(pieces)]

    def placed(piece: Piece) -> Result:
        with on_the_next(available):
            return work(piece)

    return threads.share_out(placed, pieces, lanes())
