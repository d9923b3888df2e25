"""Running a job's parts on the workers of a Dask client if there is one, and otherwise on this host."""

import contextlib
import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from rsa_jax import devices
from rsa_jax.errors import InputError
from rsa_jax.support import extras
from rsa_jax.sweeps.parts import Index, Job

Result = TypeVar("Result")

_SECONDS_TO_CONNECT = 20
# Tasks in hand for each thread of the cluster. More would only hold results in memory.
_AHEAD = 3


def client() -> Any:
    """The Dask client in use, if any. A sweep inside one of its tasks stays on that worker."""
    if distributed := sys.modules.get("distributed"):
        with contextlib.suppress(ValueError):
            distributed.get_worker()
            return None
        with contextlib.suppress(ValueError):
            return distributed.Client.current()
    return None


@contextlib.contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Sweep on the cluster whose scheduler has this address, if one is given."""
    if address is None:
        yield
        return
    extras.require("distributed", "A cluster", "scale")
    import distributed

    try:
        connection = distributed.Client(address, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}. Check that it is running.") from None
    with connection:
        yield


def _itself(job: Job) -> Job:
    return job


def each_part(
    job: Job, work: Callable[[Job, Index], Result], indexes: Sequence[Index]
) -> Iterator[tuple[Index, Result]]:
    """Do these parts, and yield each with its result, in any order."""
    if (cluster := client()) is None:
        yield from devices.share_out(lambda index: (index, work(job, index)), indexes)
        return
    import distributed

    # A task, not scattered data, so that the scheduler can make it again when a worker dies.
    shared, waiting, running = cluster.submit(_itself, job, pure=False), iter(indexes), dict[Any, Index]()
    finished, room = distributed.as_completed(), 0
    try:
        for count in range(len(indexes)):
            # Workers may join as the sweep goes on.
            if count % max(room, 1) == 0:
                room = _AHEAD * max(sum(cluster.nthreads().values()), 2)
            for index in itertools.islice(waiting, max(room - len(running), 0)):
                running[future := cluster.submit(work, shared, index, pure=False)] = index
                finished.add(future)
            future = next(finished)
            yield running.pop(future), future.result()
    except distributed.KilledWorker:
        raise InputError("Workers keep dying on the same chunk. Give each more memory, and run this again.") from None
    finally:
        cluster.cancel([shared, *running])
