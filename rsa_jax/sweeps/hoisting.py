"""Splitting a kernel in two, so that the work which no swept parameter touches is done once.

XLA would repeat that work in every call, which for a large table is as much as all the rest.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.extend.core import JaxprEqn, Var

from rsa_jax.compiling import compiler_options
from rsa_jax.model import Evaluation

# Keeping what these make would cost more than making it again.
_FREE = ("broadcast_in_dim", "iota")
# Tables up to this size are prepared sooner than an optimised program for them compiles.
_SMALL = 2**14


def _variables(atoms: Sequence[Any]) -> list[Var]:
    return [atom for atom in atoms if isinstance(atom, Var)]


def _needed(
    steps: Sequence[JaxprEqn], results: Sequence[Any], takes: Callable[[JaxprEqn], bool]
) -> tuple[list[JaxprEqn], list[Var]]:
    """Those of the steps taken that lead to the results, and what they need from elsewhere."""
    wanted, kept = dict.fromkeys(_variables(results)), []
    for step in reversed(steps):
        if takes(step) and any(variable in wanted for variable in step.outvars):
            kept.append(step)
            for variable in step.outvars:
                wanted.pop(variable, None)
            wanted |= dict.fromkeys(_variables(step.invars))
    return kept[::-1], list(wanted)


@dataclasses.dataclass(frozen=True, eq=False)
class Halves:
    """`prepare` takes the leaves of the fixed arguments. `finish` is a kernel whose tables are what that returns."""

    prepare: Callable[..., Any]
    finish: Callable[..., Evaluation]


@functools.lru_cache(maxsize=64)
def split(structure: Any, shapes: tuple[Any, ...], outputs: tuple[str, ...], shortcut: Any) -> Halves:
    """The halves for arguments `(kernel, fixed values, swept values)` of this structure and these shapes."""

    def whole(kernel: Any, fixed: dict[str, Any], swept: dict[str, Any]) -> Evaluation:
        return kernel(fixed | swept, outputs, shortcut, swept=tuple(swept))

    arguments = structure.unflatten(jax.ShapeDtypeStruct(*shape) for shape in shapes)
    traced, result = jax.make_jaxpr(whole, return_shape=True)(*arguments)
    program, fixed_count = traced.jaxpr, len(jax.tree.leaves(arguments[:2]))
    fixed, swept = list(program.invars[:fixed_count]), list(program.invars[fixed_count:])
    varying = set(swept)
    for step in program.eqns:
        if varying.intersection(_variables(step.invars)):
            varying.update(step.outvars)

    def is_late(step: JaxprEqn) -> bool:
        return step.primitive.name in _FREE or bool(varying.intersection(step.outvars))

    late_steps, needs = _needed(program.eqns, program.outvars, is_late)
    handed_over = [variable for variable in needs if variable not in varying and variable not in program.constvars]
    early_steps = _needed(program.eqns, handed_over, lambda step: True)[0]
    early = program.replace(invars=fixed, outvars=handed_over, eqns=early_steps)
    late = program.replace(invars=[*handed_over, *swept], eqns=late_steps)

    def finish(prepared: list[Any], values: dict[str, Any], *_: Any) -> Evaluation:
        leaves = jax.core.eval_jaxpr(late, traced.consts, *prepared, *jax.tree.leaves(values))
        return jax.tree.unflatten(jax.tree.structure(result), leaves)

    is_small = all(variable.aval.size <= _SMALL for variable in handed_over)  # type: ignore[attr-defined]
    prepare = functools.partial(jax.core.eval_jaxpr, early, traced.consts)
    return Halves(jax.jit(prepare, compiler_options=compiler_options(hurried=is_small)), finish)
