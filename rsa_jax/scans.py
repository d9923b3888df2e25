"""Sums and running sums along the first axis, in the form that each platform runs fastest.

On a CPU a scan over rows vectorises along the batch and fuses with the work on each term. On an accelerator each
step of a scan is a launch, so whole-array operations win.
"""

import functools
from collections.abc import Callable

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from rsa_jax.compiling import on_cpu

Operation = Callable[[Array, Array], Array]

# Up to this length, combining slices fuses with the work around it.
_SHORT_AXIS = 4


def fold(
    plus: Operation,
    zero: float,
    at_once: Callable[[Array], Array],
    *factors: Float[Array, "term *#batch"],
    times: Operation = jnp.multiply,
) -> Float[Array, "*batch"]:
    """The sum by `plus` of the factors' product. `at_once` is the same sum as a whole-array reduction."""
    product = functools.partial(functools.reduce, times)
    if len(factors[0]) <= _SHORT_AXIS:
        return functools.reduce(plus, product(factors))
    if not on_cpu():
        return at_once(product(factors))
    start = jnp.full(jnp.broadcast_shapes(*(factor.shape[1:] for factor in factors)), zero, jnp.result_type(*factors))
    return lax.scan(lambda so_far, row: (plus(so_far, product(row)), None), start, factors)[0]


def total(*factors: Float[Array, "term *#batch"]) -> Float[Array, "*batch"]:
    """The plain sum of the factors' product."""
    return fold(jnp.add, 0.0, lambda terms: terms.sum(0), *factors)


def sum_along(values: Float[Array, "..."], axes: tuple[int, ...]) -> Float[Array, "..."]:
    """The sum along any axes."""
    return values.sum(axes)


def max_along(values: Float[Array, "..."], axes: tuple[int, ...]) -> Float[Array, "..."]:
    """The maximum along any axes."""
    return values.max(axes)


def running(
    plus: Operation,
    start: Float[Array, "*batch"],
    terms: Float[Array, "term *batch"],
    *,
    reverse: bool = False,
    inclusive: bool = True,
) -> Float[Array, "term *batch"]:
    """`start` plus the terms up to each one, or from the end down to it. `inclusive` counts that term too."""
    if on_cpu():

        def step(before: Array, term: Array) -> tuple[Array, Array]:
            after = plus(before, term)
            return after, after if inclusive else before

        return lax.scan(step, start, terms, reverse=reverse)[1]
    terms = terms[::-1] if reverse else terms
    sums = lax.associative_scan(plus, jnp.concatenate([start[None], terms]))
    sums = sums[1:] if inclusive else sums[:-1]
    return sums[::-1] if reverse else sums
