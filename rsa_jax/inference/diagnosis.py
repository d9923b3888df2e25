"""Judging the end of a search: which values sit on a bound, and which are not pinned down."""

import itertools

import numpy as np
from jaxtyping import Bool

from rsa_jax.inference.descent import Ends, block_size, gradients
from rsa_jax.inference.problem import Problem, Values, score_exactly

Flags = dict[str, Bool[np.ndarray, "width group"]]

# All three are shares of a parameter's range.
_ON_BOUND = 1e-6
_NEAR_BOUND = (1e-3, 1e-4, 1e-5, _ON_BOUND)
WIDEST_INTERVAL = 1 / 3
# Half the 95% point of chi-squared with one degree of freedom.
_ABOUT_AS_GOOD = 1.92
_NUDGE = 1e-5
_DRAWS = 2_000


def onto_bounds(problem: Problem, point: Values) -> Values:
    """Put values that all but touch a bound exactly on it, unless the gap matters, as a potential of 1e-9 can.

    Where the surface is nearly flat, the search stops short of a bound by a distance that depends on the seed.
    """
    point = {unknown.name: np.clip(point[unknown.name], unknown.low, unknown.high) for unknown in problem.unknowns}
    for share, unknown in itertools.product(_NEAR_BOUND, problem.unknowns):
        value, margin = point[unknown.name], share * (unknown.high - unknown.low)
        moved = np.where(value < unknown.low + margin, unknown.low, value)
        moved = np.where(moved > unknown.high - margin, unknown.high, moved)
        if (moved != value).any():
            moved = moved / moved.sum(0) if unknown.is_mixture else moved
            pair = point | {unknown.name: np.concatenate([value, moved], -1)}
            before, after = score_exactly(problem, pair, lambda score: score.total)
            if after >= before - 1e-9:
                point = point | {unknown.name: moved}
    return point


def on_bound(problem: Problem, point: Values) -> Flags:
    return {
        u.name: np.minimum(point[u.name] - u.low, u.high - point[u.name])[..., 0] <= _ON_BOUND * (u.high - u.low)
        for u in problem.unknowns
    }


def _plausible(problem: Problem, best: np.ndarray, starts: int) -> Values:
    """Draws from the Normal approximation at these angles, whose curvature comes from differences of the gradient."""
    nudged = best + _NUDGE * np.eye(problem.size + 1, problem.size, -1)
    slopes = np.nan_to_num(gradients(problem, nudged, block_size(problem, starts)))
    hessian = (slopes[1:] - slopes[0]) / _NUDGE
    for unknown, groups, place in problem.blocks():
        if unknown.is_mixture:
            # Weights that all grow together are the same weights, so that direction is held.
            along = best[place, None] * np.tile(np.eye(groups), (unknown.width, 1))
            hessian[place, place] += 1e6 * along @ along.T
    curvatures, directions = np.linalg.eigh((hessian + hessian.T) / 2)
    # The ridge, a standard deviation of about one whole range, keeps directions that the data ignore finite.
    spread = directions / np.sqrt(np.maximum(curvatures, 0) + 0.5)
    return problem.values(best[:, None] + spread @ np.random.default_rng(0).normal(size=(problem.size, _DRAWS)))


def not_pinned(problem: Problem, ends: Ends, starts: int) -> Flags:
    """A value is not pinned down if its 95% interval, or its spread over equally good ends, is a third of its range."""
    if not problem.unknowns:
        return {}
    good = problem.values(ends.angles[ends.loss <= ends.loss[0] + _ABOUT_AS_GOOD].T)
    drawn = _plausible(problem, problem.angles({name: value[..., :1] for name, value in good.items()})[0], starts)
    flags = {}
    for unknown in problem.unknowns:
        interval = np.ptp(np.quantile(drawn[unknown.name], [0.025, 0.975], axis=-1), axis=0)
        widest = np.maximum(interval, np.ptp(good[unknown.name], axis=-1))
        flags[unknown.name] = widest > WIDEST_INTERVAL * (unknown.high - unknown.low)
    return flags
