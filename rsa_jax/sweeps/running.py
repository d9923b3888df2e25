"""`sweep`: run a model into memory, lazily or into a store, and say what was undefined."""

import contextlib
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike

from rsa_jax.errors import ParameterError, ResultWarning
from rsa_jax.model import Cause, Model, check_model
from rsa_jax.parameters import merged
from rsa_jax.support import files, machine
from rsa_jax.sweeps import cluster, stores
from rsa_jax.sweeps import lazy as lazy_sweeps
from rsa_jax.sweeps.chunks import Arrays, Plan, Progress, check_memory
from rsa_jax.sweeps.description import describe
from rsa_jax.sweeps.labels import label
from rsa_jax.sweeps.parts import Job, steps_for, undefined_message
from rsa_jax.sweeps.space import Space, grid


def sweep(
    model: Model,
    parameters: Mapping[str, Any] | None = None,
    *,
    outputs: str | Sequence[str] | None = None,
    dtype: DTypeLike = "float32",
    lazy: bool = False,
    store: files.Destination | None = None,
    chunks: Mapping[str, int] | None = None,
    progress: Progress | None = None,
    **values: Any,
) -> xr.Dataset:
    """Evaluate a model at every combination of the values given.

    A list of values becomes a dimension named after its parameter; rows of sig weights become `weighting`. A
    `DataArray` brings its own dimensions, so parameters that share one vary together. Undefined points are NaN,
    with one warning that counts them. While a `dask.distributed` client is open, its workers do the work.

    Args:
        model: The model, such as `Generics()`.
        parameters: Values by name, for names that clash with these options.
        outputs: The variables to return (default: the model's first, such as `endorsement`).
        dtype: `float32` or `float64`.
        lazy: Return Dask arrays, so that a reduction runs a chunk at a time.
        store: Write this `.zarr` a chunk at a time, and return it opened. The same call finishes an interrupted one.
        chunks: The length of those chunks along some swept dimensions, in place of the ones chosen.
        progress: Called with the configurations done and their total, after each chunk. Without it, a store shows its
            size, its progress and the time left on standard error.
        **values: Values by name. The rest take their defaults.
    """
    check_model(model)
    space, chosen, dtype = grid(model, merged(parameters, values)), model.check_outputs(outputs), _float_type(dtype)

    def job() -> Job:
        return Job(model, space, chosen, dtype, steps_for(model, space, chosen, dtype, chunks))

    if store is not None:
        whole = job()
        with contextlib.nullcontext(progress) if progress else _shown(whole) as shown:
            return stores.write(whole, store, shown)
    if lazy:
        return label(model, describe(model, space, lazy_sweeps.arrays(job())))
    check_memory(model, space, chosen, dtype)
    if chunks or cluster.client():
        arrays, causes = _gathered(job(), progress)
    else:
        arrays, causes = Plan(model, space, chosen, dtype, shortcut=True).run(space, progress)
    result = label(model, describe(model, space, arrays))
    if causes:
        count = _count_undefined(result, space) if len(causes) > 1 else None
        warnings.warn(undefined_message(causes, space.size, count), ResultWarning, stacklevel=2)
    return result


@contextlib.contextmanager
def _shown(job: Job) -> Iterator[Progress]:
    from rsa_jax.support import console

    untold = [f"The store will hold {machine.in_units(job.bytes)}, for {job.space.size:,} configurations."]
    with console.progress("Writing") as bar:

        def report(done: int, total: int) -> None:
            # Not before, as a store may be refused or be finished already.
            if untold and done < total:
                console.say(untold.pop(), stderr=True)
            bar(done, total)

        yield report


def _gathered(job: Job, progress: Progress | None) -> tuple[Arrays, Counter[Cause]]:
    sizes, causes, done = job.space.sizes.values(), Counter[Cause](), 0
    arrays = {name: np.empty((*sizes, *job.model.output_shape(name)), job.dtype) for name in job.outputs}
    for index, (part, undefined) in cluster.each_part(job, Job.compute, list(job.indexes())):
        for name, whole in arrays.items():
            whole[job.spans(index)] = part[name]
        causes, done = causes + undefined, done + job.size(index)
        if progress:
            progress(done, job.space.size)
    return arrays, causes


def _float_type(dtype: DTypeLike) -> np.dtype:
    try:
        if (chosen := np.dtype(dtype)) in (np.float32, np.float64):
            return chosen
    except TypeError:
        pass
    raise ParameterError(f"dtype must be 'float32' or 'float64'; got {dtype!r}.")


def _count_undefined(result: xr.Dataset, space: Space) -> int:
    # A sum is NaN if any term is, and unlike a mask it is no larger than the space.
    sums = (
        variable.sum([dim for dim in variable.dims if dim not in space.sizes], skipna=False)
        for variable in result.data_vars.values()
    )
    return int(np.isnan(sum(sums)).sum())
