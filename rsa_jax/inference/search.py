"""Looking for the best of several optima: where to start, and in which order to fit nested models."""

import enum
import itertools
import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from rsa_jax.inference.descent import Ends, Ties, block_size, descend
from rsa_jax.inference.problem import Problem
from rsa_jax.inference.unknowns import Unknown
from rsa_jax.parameters import check_whole

_MOST_NESTED = 16
_MOST_RESTARTS = 5
_WORTH_A_RESTART = 1e-3
# With this many conditions, fitting the ungrouped models on pooled counts repays a second compilation.
_WORTH_POOLING = 24


class Effort(NamedTuple):
    """How hard to search: `starts` in a batch, `steps` for each, and whether to fit `nested` models first."""

    starts: int = 128
    steps: int = 2_000
    seed: int = 0
    nested: bool = True

    def checked(self) -> "Effort":
        for name, least in (("starts", 1), ("steps", 1), ("seed", 0)):
            check_whole(name, getattr(self, name), least)
        return self


class Freedom(enum.IntEnum):
    """How much one parameter may vary in a nested model."""

    HELD = 0
    SHARED = 1
    GROUPED = 2


Nesting = tuple[Freedom, ...]


def _freedoms(unknown: Unknown) -> list[Freedom]:
    default = unknown.default()
    is_added = not unknown.parameter.free and (unknown.is_mixture or unknown.low <= default[0] <= unknown.high)
    return [Freedom.HELD] * bool(is_added) + [Freedom.SHARED] + [Freedom.GROUPED] * (unknown.column is not None)


def nestings(problem: Problem) -> list[Nesting]:
    """The models made by undoing `by=` and `free=`, each before those that contain it, ending with the full one."""
    options = [_freedoms(unknown) for unknown in problem.unknowns]
    every = sorted(itertools.product(*options), key=sum)
    if len(every) <= _MOST_NESTED:
        return every
    # Too many to fit: keep the ungrouped ones, and those one step from either end.
    near_an_end = (sum(every[0]) + 1, sum(every[-1]) - 1, sum(every[-1]))
    return [nesting for nesting in every if Freedom.GROUPED not in nesting or sum(nesting) in near_an_end]


def tie(problem: Problem, nesting: Nesting) -> Ties:
    """The nested model in which each unknown has this freedom."""
    leader, held, defaults = np.arange(problem.size), np.full(problem.size, np.nan), problem.angles({})[0]
    sharing = np.ones(problem.size)
    for (_, groups, place), freedom in zip(problem.blocks(), nesting, strict=True):
        if freedom == Freedom.GROUPED:
            sharing[place] = groups
        else:
            leader[place] = leader[place][::groups].repeat(groups)
        if freedom == Freedom.HELD:
            held[place] = defaults[place]
    # A value that sees all the data has more curvature than one group's. Scaling evens that out for L-BFGS.
    return Ties(leader, held, np.sqrt(sharing / sharing.max()))


class _Draws:
    """Random angles. Each parameter has its own stream, so a nested model starts where it would if fitted alone."""

    def __init__(self, problem: Problem, nesting: Nesting, seed: int, count: int) -> None:
        self.count, self.defaults = count, problem.angles({})[0]
        self.blocks = [
            (unknown, groups, groups if freedom == Freedom.GROUPED else 1, place, self._stream(seed, unknown.name))
            for (unknown, groups, place), freedom in zip(problem.blocks(), nesting, strict=True)
        ]

    @staticmethod
    def _stream(seed: int, name: str) -> np.random.Generator:
        return np.random.default_rng([seed, zlib.crc32(name.encode())])

    def around(self, centres: Float[np.ndarray, "#start angle"], keep: float) -> Float[np.ndarray, "start angle"]:
        """Starts in which each parameter stays near its centre with probability `keep`, or else is drawn afresh."""
        parts = []
        for unknown, groups, distinct, place, random in self.blocks:
            shape = (self.count, unknown.width, distinct)
            anywhere = random.uniform(0, np.pi / 2, shape)
            near_default = self.defaults[place][::groups, None] + random.normal(0, 0.15, shape)
            fresh = np.where(random.random((self.count, 1, 1)) < 0.5, anywhere, near_default)
            # Groups drawn apart rarely make sense together, so in most starts they begin alike.
            fresh = np.where(random.random((self.count, 1, 1)) < 0.7, fresh[:, :, :1], fresh)
            # An angle exactly on a bound has no gradient; the nudge lets it leave.
            nudge = random.normal(0, 1, shape) * 10 ** random.uniform(-2.5, -0.7, (self.count, 1, 1))
            near = centres[:, place].reshape(-1, unknown.width, groups) + nudge
            parts.append(np.where(random.random((self.count, 1, 1)) < keep, near, fresh).reshape(self.count, -1))
        return np.concatenate(parts, axis=1)


def distinct(ends: Ends, most: int) -> Float[np.ndarray, "start angle"]:
    """The best few ends that are not the same optimum."""
    with np.errstate(invalid="ignore"):
        return (
            ends.angles[np.diff(ends.loss, prepend=-np.inf) > 0.02][:most]
            if np.isfinite(ends.loss[0])
            else ends.angles[:1]
        )


def _onto_near_bounds(angles: Float[np.ndarray, " angle"]) -> Float[np.ndarray, " angle"]:
    """An optimum on a bound can be a cusp, as at a potential of 0, which a gradient only ever creeps towards."""
    bounds = np.round(angles / (np.pi / 2)) * (np.pi / 2)
    return np.where(np.abs(angles - bounds) < 1e-3, bounds, angles)


def _fit_nested(
    problem: Problem, nesting: Nesting, known: Float[np.ndarray, "replicate known angle"], effort: Effort, level: float
) -> list[Ends]:
    """One model's ends: from a batch of random starts, and one around the `known` optima.

    It then restarts around its best ends, with some parameters drawn afresh, until that stops helping and the
    gradient is `level`.
    """
    starts, count = effort.starts, problem.replicates
    ties, draws = tie(problem, nesting), _Draws(problem, nesting, effort.seed, starts)
    block = block_size(problem, starts * count)

    def run(batch: list[np.ndarray], replicates: np.ndarray | None = None) -> list[Ends]:
        return descend(problem, ties, np.array(batch), level / 100, effort.steps, block, replicates)

    def around(exact: np.ndarray) -> np.ndarray:
        return np.concatenate([exact, draws.around(np.resize(exact, (starts, problem.size)), keep=0.9)])[:starts]

    def afresh(ends: Ends) -> np.ndarray:
        batch = draws.around(np.resize(distinct(ends, 4), (starts, problem.size)), keep=0.65)
        batch[:2] = [ends.angles[0], _onto_near_bounds(ends.angles[0])][:starts]
        return batch

    batches = [[draws.around(draws.defaults[None], keep=0)] * count]
    batches += [[around(own) for own in known[:, at : at + starts]] for at in range(0, known.shape[1], starts)]
    ends = [Ends.ranked(*parts) for parts in zip(*map(run, batches), strict=True)]
    unsettled = list(range(count))
    for _ in range(_MOST_RESTARTS):
        again = run([afresh(ends[at]) for at in unsettled], np.array(unsettled))
        for at, more in zip(unsettled.copy(), again, strict=True):
            best, ends[at] = ends[at].loss[0], Ends.ranked(more, ends[at])
            if not ends[at].loss[0] < best - _WORTH_A_RESTART and (ends[at].converged(level) or np.isinf(best)):
                unsettled.remove(at)
        if not unsettled:
            break
    return ends


def search(
    problem: Problem,
    given: Float[np.ndarray, "given angle"],
    effort: Effort,
    level: float,
    progress: Callable[[int, int], None] | None,
) -> list[Ends]:
    """For each replicate, every end of the full model's starts. Those include each nested optimum and `given`."""
    order = nestings(problem)[0 if effort.nested else -1 :]
    pooled = problem.ungrouped() if problem.conditions >= _WORTH_POOLING and effort.nested else None
    leaders, spread = np.unique(tie(problem, (Freedom.SHARED,) * len(problem.unknowns)).leader, return_inverse=True)
    optima: dict[Nesting, Float[np.ndarray, "replicate 1 angle"]] = {}
    for nesting in order:
        inherited = [optimum for simpler, optimum in optima.items() if all(np.less_equal(simpler, nesting))]
        offered = np.tile(given if nesting == order[-1] else given[:0], (problem.replicates, 1, 1))
        known = np.concatenate([*inherited, offered], 1)
        if pooled and Freedom.GROUPED not in nesting:
            found = _fit_nested(pooled, nesting, known[..., leaders], effort, level)
            ends = [one._replace(angles=one.angles[:, spread]) for one in found]
        else:
            ends = _fit_nested(problem, nesting, known, effort, level)
        optima[nesting] = np.array([one.angles[:1] for one in ends])
        if progress:
            progress(len(optima), len(order))
    return ends
