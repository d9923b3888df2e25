"""`sweep` and `predict`: run a plan's chunks into memory, and say what was undefined."""

import math
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike

from rsa_jax.errors import ParameterError, ResultWarning, TooLargeError, UndefinedError
from rsa_jax.model import Cause, Model, check_model
from rsa_jax.parameters import merged
from rsa_jax.support import machine, threads
from rsa_jax.sweeps.chunks import Plan
from rsa_jax.sweeps.labels import label
from rsa_jax.sweeps.layout import Chunk
from rsa_jax.sweeps.space import Space, grid, point

Progress = Callable[[int, int], None]


def sweep(
    model: Model,
    parameters: Mapping[str, Any] | None = None,
    *,
    outputs: str | Sequence[str] | None = None,
    dtype: DTypeLike = "float32",
    progress: Progress | None = None,
    **values: Any,
) -> xr.Dataset:
    """Evaluate a model at every combination of the values given.

    A list of values becomes a dimension named after its parameter; rows of sig weights become `weighting`. A
    `DataArray` brings its own dimensions, so parameters that share one vary together. Undefined points are NaN,
    with one warning that counts them.

    Args:
        model: The model, such as `Generics()`.
        parameters: Values by name, for names that clash with these options.
        outputs: The variables to return (default: the model's first, `endorsement`).
        dtype: `float32` or `float64`.
        progress: Called with the configurations done and their total, after each chunk.
        **values: Values by name. The rest take their defaults.
    """
    check_model(model)
    space = grid(model, merged(parameters, values))
    result, causes = _run(
        model, space, model.check_outputs(outputs), _float_type(dtype), shortcut=True, progress=progress
    )
    if causes:
        reasons = "; ".join(f"at {count:,} {cause.reason}" for cause, count in causes.items())
        count = causes.total() if len(causes) == 1 else _count_undefined(result, space)
        message = f"{count:,} of {space.size:,} configurations have undefined values, which are NaN: {reasons}."
        warnings.warn(message, ResultWarning, stacklevel=2)
    return result


def predict(model: Model, values: Mapping[str, Any], outputs: str | Sequence[str] | None) -> xr.Dataset:
    """Evaluate a model at one configuration, in float64. Models offer this as their `predict` method."""
    space = point(model, values)
    result, causes = _run(model, space, model.check_outputs(outputs), np.dtype(np.float64), shortcut=False)
    for cause in causes:
        if cause.whole_output:
            raise UndefinedError(f"The model has no answer here, because {cause.reason}. {cause.remedy}")
    if causes:
        counts = {name: int(np.isnan(variable.values).sum()) for name, variable in result.data_vars.items()}
        where = ", ".join(f"{count} in {name}" for name, count in counts.items() if count)
        reasons = "; ".join(cause.reason for cause in causes)
        warnings.warn(f"Some values are undefined, and are NaN ({where}): {reasons}.", ResultWarning, stacklevel=3)
    return result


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


def check_memory(model: Model, sizes: Mapping[Any, int], outputs: Sequence[str], dtype: np.dtype) -> None:
    """Refuse a sweep whose result would not fit in the memory that is free now."""
    count = math.prod(sizes.values())
    needed = count * sum(math.prod(model.output_shape(name)) for name in outputs) * dtype.itemsize
    if free := machine.too_little_memory(needed):
        shape = " × ".join(f"{size:,} {dim}" for dim, size in sizes.items()) or "one point"
        raise TooLargeError(
            f"This sweep has {count:,} configurations ({shape}), and its result needs {machine.in_units(needed)}, but "
            f"{free} of memory is free. Use fewer values or outputs, or sweep a part at a time."
        )


def _run(
    model: Model,
    space: Space,
    outputs: tuple[str, ...],
    dtype: np.dtype,
    shortcut: bool,
    progress: Progress | None = None,
) -> tuple[xr.Dataset, Counter[Cause]]:
    check_memory(model, space.sizes, outputs, dtype)
    plan = Plan(model, space, outputs, dtype, shortcut)
    rows, columns = plan.layout
    # Columns stay last, so that storing a chunk copies long runs. Users get a transposed view.
    tables = {name: np.empty((rows.size, *model.output_shape(name), columns.size), dtype) for name in outputs}
    causes: Counter[Cause] = Counter()
    done = 0

    def store(chunk: Chunk) -> tuple[int, Counter[Cause]]:
        found = plan.compute(chunk)
        unpadded = np.s_[..., : chunk.shape[0], : chunk.shape[1]]
        for name, table in tables.items():
            table[chunk.rows, ..., chunk.columns] = np.moveaxis(np.asarray(found.outputs[name])[unpadded], -2, 0)
        counts = {cause: int(np.count_nonzero(np.asarray(flag)[unpadded])) for cause, flag in found.undefined.items()}
        return math.prod(chunk.shape), Counter(counts)

    for count, undefined in threads.share_out(store, plan.layout.chunks(threads.workers())):
        causes += undefined
        done += count
        if progress:
            progress(done, space.size)
    return label(model, space, tables, rows.sizes, columns.sizes), causes
