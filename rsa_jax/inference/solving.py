"""The stages of a fit, for one data set or many: the ratings alone, then the speaker, then perhaps all together."""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float

from rsa_jax.errors import TooLargeError
from rsa_jax.inference.descent import Ends, Ties, block_size, descend, gradients
from rsa_jax.inference.problem import Problem, Values, score_exactly
from rsa_jax.inference.search import Effort, distinct, search
from rsa_jax.inference.setup import Setup
from rsa_jax.likelihoods import Counts
from rsa_jax.rating_forms import Tables
from rsa_jax.support import machine, threads

MOST_FREE_NUMBERS = 5_000
# Generous bytes of working memory, for each start: a cell or a bin of a condition, and a free number.
_BYTES_A_CELL = 400
_BYTES_AN_ANGLE = 1_500
# Problems with the ratings' unknowns run from a few good starts, in blocks of this many.
_POLISHED = 4
# There each angle is measured in standard errors, so this is a distance from the optimum.
_POLISHED_LEVEL = 3e-3
_NUDGE = 1e-5


class Solution(NamedTuple):
    """The best values for each replicate. `speaker` is the problem with the ratings held; `ends` are its own."""

    values: Values
    converged: Bool[np.ndarray, " replicate"]
    speaker: Problem
    ends: list[Ends]


def _check_size(problem: Problem, width: int, starts: int) -> None:
    if problem.size > MOST_FREE_NUMBERS:
        raise TooLargeError(
            f"This fit has {problem.size:,} free numbers, and the limit is {MOST_FREE_NUMBERS:,}. "
            "Group by a column with fewer values."
        )
    cells, every = len(problem.cells.condition), starts * problem.replicates
    at_once = min(every, block_size(problem, every) * threads.workers())
    needed = (
        at_once * _BYTES_A_CELL * (problem.work + width * problem.conditions) + every * _BYTES_AN_ANGLE * problem.size
    )
    if free := machine.too_little_memory(needed):
        raise TooLargeError(
            f"This fit of {cells:,} distinct rows from {every:,} starts needs about {machine.in_units(needed)}, but "
            f"{free} of memory is free. Use fewer starts, groups or distinct items."
        )


def _polish(problem: Problem, starts: Float[np.ndarray, "replicate start angle"], steps: int) -> list[Ends]:
    """Descend with each angle scaled by its curvature, which differs a thousandfold with the number of ratings."""
    # Groups barely interact, so one probe of all an unknown's groups gives the curvature of each.
    kind = np.concatenate([place.start + np.arange(u.width).repeat(groups) for u, groups, place in problem.blocks()])
    probes = kind == np.unique(kind)[:, None]
    slopes = gradients(problem, starts[0, 0] + _NUDGE * np.vstack([0 * kind, probes]), _POLISHED)
    curvature = np.nan_to_num(np.abs((slopes[1:] - slopes[0]) * probes).sum(0) / _NUDGE, posinf=0)
    ties = Ties.none(problem.size)._replace(scale=1 / np.sqrt(curvature + 10))
    return descend(problem, ties, starts, _POLISHED_LEVEL / 100, steps, _POLISHED)


def _best(problem: Problem, ends: list[Ends]) -> Values:
    return problem.values(np.array([one.angles[0] for one in ends]).T)


def _ratings_only(problem: Problem) -> Problem:
    return problem.keeping(rated=True, kernel=None, counts=Counts(*np.zeros((3, 1))))


def fit_ratings(setup: Setup, problem: Problem | None = None, steps: int = 2_000) -> tuple[Values, np.ndarray]:
    """The values that suit the ratings alone, in each replicate of them, and whether each converged."""
    alone = _ratings_only(setup.problem)
    if not (setup.rated and alone.unknowns):
        return {}, np.ones(1, bool)
    guesses = setup.rated.guesses()
    starts = alone.angles({name: np.array([guess[name] for guess in guesses]).T[None] for name in guesses[0]})
    # One at a time, because a start that is behind overall may be the best for some group.
    ends = [_polish(alone, start[None, None], steps)[0] for start in starts]
    if len(ends) > 1:
        found = setup.problem.values(setup.problem.angles(_best(alone, ends)).T)
        scores = score_exactly(setup.problem, found, lambda score: score.rated.log_likelihood)
        mixed = {
            u.name: np.take_along_axis(
                found[u.name], np.nan_to_num(scores[u.column], nan=-np.inf).argmax(1)[None, :, None], 2
            )
            for u in alone.unknowns
        }
        ends = _polish(alone, alone.angles(mixed)[None], steps)
    if problem is not None and (resampled := _ratings_only(problem)).replicates > 1:
        # Set off the bounds, where an angle has no gradient.
        start = ends[0].angles[0] + 0.01 * (np.abs(np.sin(2 * ends[0].angles[0])) < 1e-3)
        ends = _polish(resampled, np.tile(start, (resampled.replicates, 1, 1)), steps)
    return _best(alone, ends), np.array([one.converged(_POLISHED_LEVEL) for one in ends])


def holding_ratings(problem: Problem, values: Values) -> Problem:
    """The problem of the speaker's unknowns, with the ratings' held at these values."""
    if problem.form is None or isinstance(problem.form, Tables):
        return problem
    whole = problem.values(problem.angles({}).T) | values
    # The counts play no part, and their replicates would only repeat the work.
    counts = jax.tree.map(lambda leaf: leaf[..., :1], problem.counts)
    rated = score_exactly(dataclasses.replace(problem, counts=counts), whole, lambda score: score.rated)
    tables = {"log_prior": rated.log_prior, "log_referent": rated.log_referent}
    return problem.keeping(rated=False, form=Tables(), rating_data={k: v for k, v in tables.items() if v is not None})


def solve(
    setup: Setup,
    problem: Problem,
    effort: Effort,
    given: list[Values],
    progress: Callable[[int, int], None] | None = None,
) -> Solution:
    """Fit every replicate of `problem`, which is the setup's with other counts or ratings. `given` are extra starts."""
    _check_size(problem.keeping(rated=False), setup.width, effort.starts)
    rated, converged = fit_ratings(setup, problem, effort.steps)
    speaker = holding_ratings(problem, rated)
    # Gradients grow with the root of the trials, and what rounding leaves of them with the trials themselves.
    trials = float(problem.counts.trials.sum((0, 1)).max())
    level = max(1e-4 * math.sqrt(trials), 1e-6 * trials)
    if speaker.unknowns:
        known = np.concatenate([np.empty((0, speaker.size)), *map(speaker.angles, given)])
        ends = search(speaker, known, effort, level, progress)
    else:
        ends = [Ends(np.empty((1, 0)), np.zeros(1), np.zeros(1))] * problem.replicates
    if not (rated and setup.rated and setup.rated.ratings.joint):
        values = problem.values(problem.angles(_best(speaker, ends) | rated).T)
        return Solution(values, converged & [one.converged(level) for one in ends], speaker, ends)
    count = _POLISHED if problem.replicates == 1 else 2
    optima = np.array([distinct(one, count)[np.arange(count) % len(distinct(one, count))] for one in ends])
    starts = np.stack([problem.angles(speaker.values(optima[:, at].T) | rated) for at in range(count)], axis=1)
    starts += 0.003 * (np.abs(np.sin(2 * starts)) < 1e-3)
    joint = _polish(problem, starts, effort.steps)
    return Solution(_best(problem, joint), np.array([one.converged(_POLISHED_LEVEL) for one in joint]), speaker, ends)
