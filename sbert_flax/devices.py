"""Spreading training over the cores, or over this host's devices."""

import functools
import os
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxlib import xla_client

from sbert_flax.objective import BATCH_AXIS, Learner, Rates, Recipe, learn

TRIAL_AXIS = "trial"
# Tokens times weights. With less than this to do in a step, a core would mostly wait for the others.
_LEAST_WORK_A_SHARD = 4e6
_LEAST_EXAMPLES_A_SHARD = 10
# A guess at how many cores one accelerator is worth.
ACCELERATOR_SPEEDUP = 180


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def compiler_options() -> dict[str, Any]:
    """XLA's options for one function, which leave JAX's global state as it was."""
    if not on_cpu():
        # Otherwise the embeddings' gradients are summed in any order, and a seed does not fix the run.
        return {"xla_gpu_deterministic_ops": True}
    return {
        "xla_backend_optimization_level": 1,
        "xla_cpu_prefer_vector_width": 512,
        # A step is hundreds of short loops, and handing any of them to another thread costs more than it saves.
        "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
        "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    }


@functools.cache
def _cpu_devices(count: int) -> list[jax.Device]:
    """CPU devices with one thread each.

    JAX's own CPU device splits every small product among all cores, which can be slower than using one. Its settings
    are global and fixed at start-up, so this makes a separate client. XLA reads its thread count from `PJRT_NPROC`.
    """
    before = os.environ.get("PJRT_NPROC")
    os.environ["PJRT_NPROC"] = str(count)
    try:
        client: Any = xla_client.make_cpu_client(asynchronous=False, num_devices=count)
        return client.devices()
    finally:
        del os.environ["PJRT_NPROC"]
        os.environ.update({} if before is None else {"PJRT_NPROC": before})


def mesh_for(trials: int, batch: int, work_an_example: int, cores: int) -> Mesh:
    """Devices for trials and for shares of each batch. Trials come first, as they never wait for each other."""
    own = jax.local_devices()
    # One CPU device stands for all the cores. Several are the user's own choice, and are used as they are.
    by_core = on_cpu() and len(own) == 1
    if by_core:
        places = cores
        lanes = next(count for count in range(min(cores, trials), trials + 1) if trials % count == 0)
    else:
        places = len(own)
        lanes = _largest_divisor(trials, places)
    least_work = _LEAST_WORK_A_SHARD * (1 if on_cpu() else ACCELERATOR_SPEEDUP)
    most = min(places // lanes, batch // _LEAST_EXAMPLES_A_SHARD, int(batch * work_an_example / least_work))
    count = lanes * _largest_divisor(batch, most)
    chosen = _cpu_devices(count) if by_core else own[:count]
    return Mesh(np.array(chosen).reshape(lanes, -1), (TRIAL_AXIS, BATCH_AXIS))


def _largest_divisor(number: int, most: int) -> int:
    return next(count for count in range(max(most, 1), 0, -1) if number % count == 0)


def by_trial(mesh: Mesh, arrays: Any) -> Any:
    """Place arrays whose first axis is the trial."""
    return jax.device_put(arrays, NamedSharding(mesh, PartitionSpec(TRIAL_AXIS)))


@functools.lru_cache(maxsize=16)
def compiled_learning(recipe: Recipe, mesh: Mesh, in_turn: bool) -> Callable[..., tuple[Learner, jax.Array]]:
    """`objective.learn` for a batch of trials. A device takes its own `in_turn`, as suits a CPU, or all at once."""

    def every_trial(learners: Learner, chunks: Any, seeds: Any, rates: Rates, steps: Any) -> tuple[Learner, jax.Array]:
        def one(trial: tuple[Learner, Any, Any]) -> tuple[Learner, jax.Array]:
            return learn(recipe, *trial, rates, steps)

        trials = learners, chunks, seeds
        return jax.lax.map(one, trials) if in_turn else jax.vmap(one)(trials)

    each, same = PartitionSpec(TRIAL_AXIS), PartitionSpec()
    spread = jax.shard_map(
        every_trial, mesh=mesh, in_specs=(each, each, each, same, same), out_specs=each, check_vma=False
    )
    return jax.jit(spread, compiler_options=compiler_options())
