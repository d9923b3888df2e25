"""A sweep as Dask arrays, whose chunks are computed only when something needs them."""

import dataclasses
import uuid
import warnings
from typing import Any

import numpy as np

from rsa_jax.errors import ResultWarning
from rsa_jax.support import extras
from rsa_jax.sweeps.parts import Job


def _chunk(job: Job, block_id: tuple[int, ...]) -> np.ndarray:
    arrays, causes = job.compute(block_id[: len(job.steps)])
    for cause in causes:
        # Without a count the text is the same for every chunk, so Python shows it once.
        warnings.warn(f"Some values of this sweep are undefined, and are NaN: {cause.reason}.", ResultWarning, 1)
    return arrays[job.outputs[0]]


def arrays(job: Job) -> dict[str, Any]:
    """An array for each output. They are computed apart, so that reducing one does not pay for the others."""
    extras.require("dask", "A lazy or stored sweep", "scale")
    import dask
    import dask.array

    found = {}
    for name in job.outputs:
        own, key = job.model.output_shape(name), f"{name}-{uuid.uuid4().hex}"
        chunks = dask.array.core.normalize_chunks((*job.steps.values(), *own), (*job.space.sizes.values(), *own))
        # As a task of its own, the job travels to each worker once.
        alone = dask.delayed(dataclasses.replace(job, outputs=(name,)), name=f"job-{key}", traverse=False)
        meta = np.empty((0,) * len(chunks), job.dtype)
        found[name] = dask.array.map_blocks(_chunk, alone, name=key, chunks=chunks, meta=meta, dtype=job.dtype)
    return found
