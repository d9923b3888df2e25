"""Sharing pieces of work among the cores, for work that releases the interpreter's lock."""

import functools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from rsa_jax.support import machine

Piece = TypeVar("Piece")
Result = TypeVar("Result")

# More threads than this would only queue for the interpreter, each holding a piece in memory.
_MOST_WORKERS = 8
# Threads that wait for accelerators may be more.
_MOST_LANES = 32


def workers() -> int:
    """How many pieces run at once."""
    return min(machine.cores(), _MOST_WORKERS)


@functools.cache
def _helpers() -> ThreadPoolExecutor:
    # Kept, because starting a thread takes as long as a small sweep.
    return ThreadPoolExecutor(_MOST_LANES - 1, thread_name_prefix="rsa-jax")


def share_out(work: Callable[[Piece], Result], pieces: Sequence[Piece], lanes: int | None = None) -> Iterator[Result]:
    """Do every piece, `lanes` at a time, and yield the results in any order. The caller's thread works too.

    An error or an interrupt stops the other threads after their current piece.
    """
    waiting = deque(pieces)
    finished: deque[Result] = deque()

    def do_one() -> bool:
        try:
            piece = waiting.popleft()
        except IndexError:
            return False
        finished.append(work(piece))
        return True

    def help_out() -> None:
        try:
            while do_one():
                pass
        finally:
            waiting.clear()

    helpers = [_helpers().submit(help_out) for _ in range(min(lanes or workers(), len(pieces)) - 1)]
    try:
        while do_one():
            while finished:
                yield finished.popleft()
    finally:
        waiting.clear()
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    yield from finished
