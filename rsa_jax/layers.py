"""The steps that Rational Speech Act models are made of, on tables with named axes.

    l0 = update(prior, meaning, over="state")
    s1 = choose(alpha * (log(l0) - cost), over="utterance")
    l1 = update(prior, s1, over="state")

Every step is exact in log space, and has finite gradients around impossible events.
"""

import dataclasses
import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from rsa_jax import elementary, logspace
from rsa_jax.blocks import Block, combine, joint_axes, largest, product, summed
from rsa_jax.errors import ModelError
from rsa_jax.named import Named, apply, exp, log, named, where

__all__ = ["Named", "apply", "choose", "exp", "expect", "log", "marginal", "project", "update", "where"]

Over = str | Sequence[str]

# In float32, terms that underflowed cannot show in a sum within these, nor rounding in a utility below that.
_SAFE_SUMS = (1e-13, 1e13)
_SAFE_UTILITY = 256.0


def _is_impossible(log_values: Array) -> Array:
    return log_values == -jnp.inf


def _share(log_values: Array, log_total: Array) -> Array:
    return log_values - logspace.finite(log_total)


def _weights(table: Any) -> Named:
    """A table for use as probabilities, in which a negative number is NaN in both forms."""
    if (table := named(table)).logs:
        return table
    plain = combine(lambda values: jnp.where(values < 0, jnp.nan, values), table.plain)
    return dataclasses.replace(table, plain=plain, logs=table.log_block)


def update(*factors: Any, over: Over) -> Named:
    """Bayes' rule: the product of the factors, scaled to sum to 1 over these axes.

    Where the product is 0 throughout, the distribution is undefined, and adds nothing to later steps.
    """
    weights = [_weights(factor) for factor in factors]
    joint = functools.reduce(operator.mul, weights)
    over = joint.check_axes(over)
    if joint.plain.trusted is None:
        log_total = joint.log_block.reduced(logspace.total_along, over)
        logs = combine(_share, joint.log_block, log_total)
        return Named(combine(jnp.exp, logs), logs, over, combine(_is_impossible, log_total))
    # A sum of 0 may have underflowed, unless the factors that are exact rule everything out.
    exact = functools.reduce(operator.mul, [one for one in weights if one.plain.trusted is None], named(1))
    undefined = combine(_is_impossible, largest(exact.log_block, over))
    total = combine(lambda sums, is_empty: jnp.where(is_empty, 1.0, sums), summed(joint.plain, over), undefined)
    total = total.provided(lambda sums: (sums > _SAFE_SUMS[0]) & (sums < _SAFE_SUMS[1]))
    logs = combine(jnp.subtract, joint.log_block, combine(jnp.log, total))
    return Named(product(joint.plain, combine(jnp.reciprocal, total)), logs, over, undefined)


def _hastily_scaled(strength: Array, gaps: Array) -> Array:
    """As `logspace.scaled`, in one step. No finite gap in float32 can tell so small a strength from 0."""
    return jnp.maximum(strength, 1e-37) * gaps


def _zero(values: Array, axes: tuple[int, ...]) -> Array:
    """0 if all are finite, and otherwise NaN."""
    return (0 * values).sum(axes)


def _below_the_best(utility: Named, over: Sequence[str]) -> tuple[Block, Block]:
    """Each utility less the best, and where there is no best. A lone factor is applied last, to share the rest."""
    strength, table = utility.scaling or (None, utility.plain)
    best = largest(table, over)
    gaps, size = combine(_share, table, best), combine(lambda best: jnp.abs(logspace.finite(best)), best)
    if strength is not None:
        is_hasty = strength.trusted is not None or best.trusted is not None
        # Where the gaps are exact, the size of the utilities does not matter, so long as they are numbers.
        size = combine(jnp.multiply, strength, size.reduced(_zero, list(size.axes)) if best.trusted is None else size)
        gaps = combine(_hastily_scaled if is_hasty else logspace.scaled, strength, gaps)
    gaps = Block(gaps.values, gaps.axes, size.provided(lambda sizes: sizes < _SAFE_UTILITY).trusted)
    return gaps, combine(_is_impossible, best)


def choose(utility: Any, over: Over, prior: Any = None) -> Named:
    """Softmax choice: P(option) ∝ prior × exp(utility), over these axes.

    An option whose utility is -inf is never chosen. Where every option's is, the choice is undefined.
    """
    utility = named(utility) if prior is None else named(utility) + log(prior)
    gaps, undefined = _below_the_best(utility, over := utility.check_axes(over))
    weights = combine(jnp.exp if gaps.trusted is None else elementary.exp, gaps)
    # The best option adds exactly 1, unless there is none.
    total = combine(lambda sums: jnp.where(sums == 0, 1.0, sums), summed(weights, over))
    logs = combine(jnp.subtract, gaps, combine(jnp.log, total))
    return Named(product(weights, combine(jnp.reciprocal, total)), logs, over, undefined)


def marginal(table: Any, *, keep: Over | None = None, drop: Over | None = None) -> Named:
    """Sum axes out: those to `drop`, or all that a distribution is over except those to `keep`."""
    table = named(table)
    if (keep is None) == (drop is None):
        raise ModelError("marginal takes either keep= or drop=, with the names of axes.")
    if keep is not None and not set(table.check_axes(keep)) <= set(table.over):
        raise ModelError(f"{table!r} is not a distribution over {keep!r}. Name the axes to sum out, with drop=.")
    named_axes = table.check_axes(drop if keep is None else keep)  # type: ignore[arg-type]
    gone = named_axes if keep is None else [axis for axis in table.over if axis not in named_axes]
    over = tuple(axis for axis in table.over if axis not in gone) if set(gone) <= set(table.over) else ()
    return Named(
        summed(table.plain, gone),
        table.logs and table.logs.reduced(logspace.total_along, gone),
        over,
        table.undefined and table.undefined.reduced(jnp.all, gone),
    )


def _pooled(log_values: Array, cells: Array) -> Array:
    """For each state, the log of the sum over its cell. Both have axes (question, state, ...)."""
    questions, states = cells.shape
    # A cell is known by the place of its first member in sorted order, so the cost is not quadratic in the states.
    first = jax.vmap(jnp.searchsorted)(jnp.sort(cells, axis=1), cells)
    cell = (first + states * jnp.arange(questions)[:, None]).ravel()
    terms = log_values.reshape(len(cell), *log_values.shape[2:])
    shift = logspace.finite(jax.ops.segment_max(jax.lax.stop_gradient(terms), cell, len(cell)))
    sums = jax.ops.segment_sum(jnp.exp(terms - shift[cell]), cell, len(cell))
    return (logspace.log(sums) + shift)[cell]


def project(belief: Any, question: Any, over: Over | None = None) -> Named:
    """The probability that a belief gives to each state's answer to a question under discussion.

    `question` has equal values for states that answer it alike, and may have an axis of several questions. `over` names
    the axes of a state (default: those that the belief is over).
    """
    belief, question = _weights(belief), named(question)
    over, logs, cells = _axes_of(belief, over), belief.log_block, question.plain
    if not set(over) & set(cells.axes):
        question.check_axes(over)
    if cells.batch_rank:
        raise ModelError("A question's cells cannot depend on a parameter. Give several questions, and weight them.")
    axes = joint_axes([logs.axes, cells.axes])
    leading = [*(axis for axis in cells.axes if axis not in over), *over]
    order = [*leading, *(axis for axis in axes if axis not in leading)]
    sizes, states = [len(axes[axis]) for axis in leading], math.prod(len(axes[axis]) for axis in over)
    values = logs.spread(order, logs.batch_rank)
    rest = values.shape[len(leading) :]
    pooled = _pooled(
        jnp.broadcast_to(values, (*sizes, *rest)).reshape(-1, states, *rest),
        jnp.broadcast_to(cells.spread(leading, 0), sizes).reshape(-1, states),
    )
    block = Block(pooled.reshape(*sizes, *rest), {axis: axes[axis] for axis in order})
    answers = Named.of_logs(Block(block.spread(axes, block.batch_rank), axes, logs.trusted))
    return dataclasses.replace(answers, undefined=belief.undefined)


def _axes_of(belief: Named, over: Over | None) -> tuple[str, ...]:
    if over is None and not belief.over:
        raise ModelError(f"{belief!r} is not known to be a distribution. Say which axes it is over, with over=.")
    return belief.over if over is None else belief.check_axes(over)


def _term(value: Array, weight: Array, log_weight: Array) -> Array:
    # A weight that has underflowed is still possible, and an infinite value still counts there.
    is_infinite = jnp.isinf(value)
    infinite = jnp.where(_is_impossible(log_weight), 0.0, jax.lax.stop_gradient(value))
    return jnp.where(is_infinite, infinite, weight * jnp.where(is_infinite, 0.0, value))


def expect(values: Any, belief: Any, over: Over | None = None) -> Named:
    """The mean of `values` under a belief, across the axes that it is `over`. An impossible state adds 0.

    Under an undefined belief it is -inf, so that nothing is chosen for it.
    """
    over = _axes_of(belief := named(belief), over)
    belief = belief if set(over) == set(belief.over) else update(belief, over=over)
    mean = summed(combine(_term, named(values).plain, belief.plain, belief.log_block), over)
    if belief.undefined:
        mean = combine(lambda mean, is_undefined: jnp.where(is_undefined, -jnp.inf, mean), mean, belief.undefined)
    return Named(mean, undefined=belief.undefined)
