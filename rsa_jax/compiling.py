"""Compiler settings, applied to single functions so that JAX's global state stays as the user left it."""

from typing import Any

import jax


def on_cpu() -> bool:
    """Whether JAX computes on a CPU, which wants other forms of some loops than an accelerator does."""
    return jax.default_backend() == "cpu"


def compiler_options(hurried: bool = False) -> dict[str, Any] | None:
    """XLA's options for these kernels on the platform in use. `hurried` suits work too small to repay optimising."""
    if not on_cpu():
        return None
    if hurried:
        return {"xla_backend_optimization_level": 0}
    return {
        # Higher levels run these loops no faster, and take a quarter longer to compile.
        "xla_backend_optimization_level": 1,
        # XLA stops at 256-bit vectors unless asked. Processors without wider ones ignore this.
        "xla_cpu_prefer_vector_width": 512,
        # The kernels are many short loops, and splitting each across threads costs more than it saves.
        "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    }
