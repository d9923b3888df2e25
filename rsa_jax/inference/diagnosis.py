"""Judging the end of a search: its exact score, and which values sit on a bound or are not pinned down."""

import itertools
from typing import NamedTuple

import jax
import numpy as np
import scipy.sparse
from jaxtyping import Bool, Float

from rsa_jax.compiling import compiled
from rsa_jax.inference.descent import Ends
from rsa_jax.inference.problem import Problem, Score, Values

# All four are shares of a parameter's range.
_ON_BOUND = 1e-6
_NEAR_BOUND = (1e-3, 1e-4, 1e-5, _ON_BOUND)
_NUDGE = 1e-6
_WIDEST_INTERVAL = 1 / 3
# Half the 95% point of chi-squared with one degree of freedom.
_ABOUT_AS_GOOD = 1.92


class Diagnosis(NamedTuple):
    """The best values, their score as a batch of one, and flags shaped like the values."""

    values: dict[str, Float[np.ndarray, "width group"]]
    score: Score
    on_bound: dict[str, Bool[np.ndarray, "width group"]]
    not_pinned: dict[str, Bool[np.ndarray, "width group"]]


def _exact(problem: Problem, values: Values) -> Score:
    return problem.score(values, shortcut=False)


def _probes(problem: Problem) -> int:
    return 1 + sum(unknown.width for unknown in problem.unknowns)


def _score(problem: Problem, values: Values) -> Score:
    return jax.tree.map(np.asarray, compiled(_exact, hurried=True)(problem, values))


def _repeated(problem: Problem, point: dict[str, np.ndarray]) -> Values:
    return {name: value[..., None].repeat(_probes(problem), -1) for name, value in point.items()}


def prepare(problem: Problem) -> None:
    """Compile what `diagnose` will need, which another thread can do while the search compiles."""
    with jax.enable_x64(True):
        _score(problem, problem.values(np.ones((problem.size, _probes(problem)))))


def _onto_bounds(problem: Problem, point: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Put values that all but touch a bound exactly on it, unless the gap matters, as a potential of 1e-9 can.

    Where the surface is nearly flat, the search stops short of a bound by a distance that depends on the seed.
    """
    for share, unknown in itertools.product(_NEAR_BOUND, problem.unknowns):
        value, margin = point[unknown.name], share * (unknown.high - unknown.low)
        moved = np.where(value < unknown.low + margin, unknown.low, value)
        moved = np.where(moved > unknown.high - margin, unknown.high, moved)
        if (moved != value).any():
            batch = _repeated(problem, point)
            batch[unknown.name][..., 1] = moved = moved / moved.sum(0) if unknown.is_mixture else moved
            before, after = _score(problem, batch).total[:2]
            if after >= before - 1e-9:
                point = point | {unknown.name: moved}
    return point


def _nudged(problem: Problem, point: dict[str, np.ndarray]) -> tuple[Values, list[np.ndarray]]:
    """The point, then one copy for each kind of value with that value nudged inwards, and each nudge's direction.

    A cell belongs to one group of each parameter, so all groups can be nudged in the same copy.
    """
    batch, directions = _repeated(problem, point), []
    for unknown in problem.unknowns:
        for entry, value in enumerate(point[unknown.name]):
            inwards = np.where(unknown.is_mixture | (value < (unknown.low + unknown.high) / 2), 1.0, -1.0)
            directions.append(inwards)
            batch[unknown.name][entry, :, len(directions)] += inwards * _NUDGE * (unknown.high - unknown.low)
    return batch, directions


def _covariance(problem: Problem, score: Score, directions: list[np.ndarray]) -> Float[np.ndarray, "angle angle"]:
    """The inverse Fisher information, with each value measured as a share of its range."""
    cells = problem.cells
    # For a Bernoulli rate, 2 asin(√rate) has an information of 1 a trial, and is finite at 0 and 1.
    stabilised = 2 * np.arctan2(np.exp(score.log_endorse / 2), np.exp(score.log_reject / 2))
    slopes = (stabilised[:, 1:] - stabilised[:, :1]) / _NUDGE * np.sqrt(cells.endorsed + cells.rejected)[:, None]
    columns = []
    for unknown, groups, place in problem.blocks():
        group = problem.group_of_condition[unknown.column][cells.condition] if unknown.column else 0 * cells.condition
        columns += [place.start + entry * groups + group for entry in range(unknown.width)]
    rows = np.tile(np.arange(len(slopes)), len(columns))
    entries = np.nan_to_num(slopes.T.ravel()) * np.concatenate(directions)[np.concatenate(columns)]
    jacobian = scipy.sparse.csr_array((entries, (rows, np.concatenate(columns))), (len(slopes), problem.size))
    # The ridge, a standard deviation of one whole range, keeps directions that the data ignore finite.
    return np.linalg.inv((jacobian.T @ jacobian).toarray() + np.eye(problem.size))


def diagnose(problem: Problem, ends: Ends) -> Diagnosis:
    """A value is not pinned down if its 95% interval, or its spread over equally good ends, is a third of its range."""
    good = problem.values(ends.angles[ends.loss <= ends.loss[0] + _ABOUT_AS_GOOD].T)
    point = _onto_bounds(problem, {u.name: np.clip(good[u.name][..., 0], u.low, u.high) for u in problem.unknowns})
    batch, directions = _nudged(problem, point)
    score = _score(problem, batch)
    on_bound, not_pinned = {}, {}
    covariance = _covariance(problem, score, directions) if problem.unknowns else np.empty((0, 0))
    for unknown, groups, place in problem.blocks():
        value, span = point[unknown.name], unknown.high - unknown.low
        on_bound[unknown.name] = np.minimum(value - unknown.low, unknown.high - value) <= _ON_BOUND * span
        block = np.einsum("igjg->gij", covariance[place, place].reshape(unknown.width, groups, unknown.width, groups))
        if unknown.is_mixture:
            # What is reported is each weight's share, which does not move when all weights grow together.
            to_shares = np.eye(unknown.width) - value.T[:, :, None]
            block = to_shares @ block @ to_shares.swapaxes(1, 2)
        interval = 2 * np.sqrt(2 * _ABOUT_AS_GOOD * np.abs(np.einsum("gii->ig", block)))
        not_pinned[unknown.name] = np.maximum(interval, np.ptp(good[unknown.name], axis=-1) / span) > _WIDEST_INTERVAL
    return Diagnosis(point, jax.tree.map(lambda leaf: leaf[..., :1], score), on_bound, not_pinned)
