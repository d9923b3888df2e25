"""Sums and running sums along the first axis, in the form that each platform runs fastest.

On a CPU a scan over rows vectorises along the batch and fuses with the work on each term. On an accelerator each
step of a scan is a launch, so whole-array operations win.
"""

import functools
import math
from collections.abc import Callable, Sequence

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from rsa_jax.compiling import on_cpu

Operation = Callable[[Array, Array], Array]

# Up to this length, combining slices fuses with the work around it.
_SHORT_AXIS = 4
# The numbers in the widest vector. A loop over rows that are shorter would waste most of it.
_VECTOR = 16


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


def product(factors: Sequence[Float[Array, "*#shape"]]) -> Float[Array, "*shape"]:
    """Small factors meet first, so that the large one is multiplied once."""
    return functools.reduce(jnp.multiply, sorted(factors, key=jnp.size))


def along(
    plus: Operation, at_once: Callable[..., Array], factors: Sequence[Float[Array, "*#shape"]], axis: int
) -> Float[Array, "..."]:
    """As `fold`, along any axis, which every factor must have in full. It suits work that is not differentiated."""
    shape = jnp.broadcast_shapes(*(factor.shape for factor in factors))
    if not on_cpu() or math.prod(shape[axis + 1 :]) < _VECTOR:
        return at_once(product(factors), axis)

    def term(at: Array | int) -> Array:
        return product([lax.dynamic_index_in_dim(factor, at, axis) for factor in factors])

    if shape[axis] <= 2:
        return functools.reduce(plus, map(term, range(shape[axis]))).squeeze(axis)
    return lax.fori_loop(1, shape[axis], lambda at, so_far: plus(so_far, term(at)), term(0)).squeeze(axis)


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
