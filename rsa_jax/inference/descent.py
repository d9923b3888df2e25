"""L-BFGS for a batch of starts, each at its own pace.

optax supplies the directions. Its line searches are loops, which under `vmap` hold every start until the slowest
has found its step. Here a *tick* is one evaluation of the whole batch, after which each start either accepts its
trial point or bisects its step (the weak Wolfe search of Lewis and Overton), so no evaluation is spent waiting.
"""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, Int

from rsa_jax import devices
from rsa_jax.compiling import on_cpu
from rsa_jax.inference.problem import Problem
from rsa_jax.traces import compiled

_DIRECTIONS = optax.scale_by_lbfgs(memory_size=12)
_ENOUGH_DECREASE = 1e-4
_ENOUGH_FLATTENING = 0.9
_MOST_TRIALS = 25
_TICKS_A_ROUND = 40
_ROUNDS_AHEAD = 10
_MOST_POINTS = 256


class Ties(NamedTuple):
    """A nested model, as data: each angle is `scale` times its `leader`, or stays at `held` where that is not NaN."""

    leader: Int[Any, " angle"]
    held: Float[Any, " angle"]
    scale: Float[Any, " angle"]

    @classmethod
    def none(cls, size: int) -> "Ties":
        return cls(np.arange(size), np.full(size, np.nan), np.ones(size))

    def apply(self, position: Float[Any, "start angle"], xp: Any = np) -> Float[Any, "start angle"]:
        return xp.where(xp.isnan(self.held), position[:, self.leader] * self.scale, self.held)


class Walker(NamedTuple):
    """One start's best point so far, and its search along `direction` for the next."""

    position: Float[Array, " angle"]
    loss: Float[Array, ""]
    gradient: Float[Array, " angle"]
    direction: Float[Array, " angle"]
    step: Float[Array, ""]
    too_short: Float[Array, ""]
    too_long: Float[Array, ""]
    trials: Int[Array, ""]
    done: Bool[Array, ""]
    memory: Any


def _choose(first: Bool[Array, ""], one: Walker, other: Walker) -> Walker:
    return jax.tree.map(functools.partial(jnp.where, first), one, other)


def _tick(walker: Walker, loss: Array, gradient: Array, flat: Array) -> Walker:
    """Take in the loss and gradient at the trial point."""
    slope = walker.gradient @ walker.direction
    is_first = jnp.isinf(walker.loss)
    usable = jnp.isfinite(loss) & jnp.isfinite(gradient).all()
    decreases = usable & (loss < walker.loss + _ENOUGH_DECREASE * walker.step * slope)
    flattens = gradient @ walker.direction >= _ENOUGH_FLATTENING * slope

    position = walker.position + walker.step * walker.direction
    uphill, memory = _DIRECTIONS.update(gradient, walker.memory, position)
    zero, never = jnp.zeros(()), jnp.full((), jnp.inf)
    arrived = jnp.abs(gradient).max() <= flat
    moved = Walker(position, loss, gradient, -uphill, zero + 1, zero, never, 0 * walker.trials, arrived, memory)

    too_short = jnp.where(decreases, walker.step, walker.too_short)
    too_long = jnp.where(decreases, walker.too_long, walker.step)
    # Overshooting is usually by far, so until some step has worked it shrinks faster than by halves.
    shorter = jnp.where(too_short == 0, too_long / 4, (too_short + too_long) / 2)
    searching = walker._replace(
        step=jnp.where(jnp.isinf(too_long), 3 * too_short, shorter),
        too_short=too_short,
        too_long=too_long,
        trials=walker.trials + 1,
        done=walker.done | is_first | (walker.trials >= _MOST_TRIALS),
    )
    return _choose(decreases & flattens & ~walker.done, moved, searching)


def loss_and_gradient(
    problem: Problem, ties: Ties, position: Float[Array, "start angle"], shortcut: bool
) -> tuple[Float[Array, " start"], Float[Array, "start angle"], Bool[Array, ""]]:
    """Each start's loss and gradient, and whether the kernel's shortcut held."""

    def summed(position: Array) -> tuple[Array, tuple[Array, Array]]:
        score = problem.score(problem.values(ties.apply(position, jnp).T, jnp), shortcut)
        loss = -jnp.broadcast_to(score.total, len(position))
        return loss.sum(), (loss, jnp.asarray(True if score.trusted is None else score.trusted))

    gradient, (loss, trusted) = jax.grad(summed, has_aux=True)(position)
    return loss, gradient, trusted


def _round(
    problem: Problem, ties: Ties, walkers: Walker, ticks: Array, flat: Array, shortcut: bool
) -> tuple[Walker, Bool[Array, ""]]:
    def unfinished(state: tuple[Array, Walker, Array]) -> Array:
        tick, walkers, trusted = state
        return (tick < ticks) & trusted & ~walkers.done.all()

    def advance(state: tuple[Array, Walker, Array]) -> tuple[Array, Walker, Array]:
        tick, walkers, _ = state
        step = jnp.where(walkers.done, 0.0, walkers.step)[:, None]
        loss, gradient, trusted = loss_and_gradient(
            problem, ties, walkers.position + step * walkers.direction, shortcut
        )
        return tick + 1, jax.vmap(_tick, (0, 0, 0, None))(walkers, loss, gradient, flat), trusted

    return jax.lax.while_loop(unfinished, advance, (jnp.zeros_like(ticks), walkers, jnp.array(True)))[1:]


def _standing_at(position: Float[np.ndarray, "start angle"]) -> Any:
    """Walkers whose first trial point is their start. Built on the host, where it compiles nothing."""
    with jax.enable_x64(True):
        blank = jax.eval_shape(_DIRECTIONS.init, position[0])
    memory = jax.tree.map(lambda leaf: np.zeros((len(position), *leaf.shape), leaf.dtype), blank)
    zero, still, never = np.zeros(len(position)), np.zeros_like(position), np.full(len(position), np.inf)
    fields: Any = (position, never, still, still, zero, zero, never, zero.astype(int), zero.astype(bool), memory)
    return jax.tree.map(np.copy, Walker(*fields))


class Ends(NamedTuple):
    """Where starts ended, best first."""

    angles: Float[np.ndarray, "start angle"]
    loss: Float[np.ndarray, " start"]
    steepness: Float[np.ndarray, " start"]

    def converged(self, level: float) -> bool:
        """Whether the best score was reached where no gradient exceeds `level`."""
        return bool(np.isfinite(self.loss[0]) and self.steepness[self.loss <= self.loss[0] + 1e-5].min() <= level)

    @classmethod
    def ranked(cls, *parts: "Ends") -> "Ends":
        joined = [np.concatenate(field) for field in zip(*parts, strict=True)]
        order = np.argsort(joined[1], kind="stable")
        return cls(*(field[order] for field in joined))


def block_size(problem: Problem, starts: int) -> int:
    """How many starts one core takes at a time: fewer in a larger problem, so that its arrays stay in the cache."""
    if not on_cpu():
        return starts
    work = problem.work + problem.size
    return min(starts, 64 if work <= 100 else 32 if work <= 400 else 16)


def _advance(
    problem: Problem,
    ties: Ties,
    walkers: Any,
    replicate: np.ndarray,
    running: np.ndarray,
    block: int,
    ticks: int,
    flat: float,
) -> None:
    """Move the `running` walkers on in place, a block at a time on each core or device."""
    run = compiled(_round, "shortcut")
    # On accelerators one block holds every start, so each device takes a share of it.
    block = block if on_cpu() else math.ceil(block / len(devices.in_use()))

    def advance(members: Int[np.ndarray, " start"]) -> None:
        padded = np.resize(members, block)
        some, theirs = jax.tree.map(lambda leaf: leaf[padded], walkers), problem.taking(replicate[padded])
        for shortcut in (True, False):
            advanced, trusted = run(theirs, ties, some, np.int64(ticks), np.float64(flat), shortcut)
            if np.asarray(trusted):
                break
        for whole, part in zip(jax.tree.leaves(walkers), jax.tree.leaves(advanced), strict=True):
            whole[members] = np.asarray(part)[: len(members)]

    list(devices.share_out(advance, [running[first : first + block] for first in range(0, len(running), block)]))


def gradients(
    problem: Problem, angles: Float[np.ndarray, "point angle"], block: int
) -> Float[np.ndarray, "point angle"]:
    """The loss's gradient in the first replicate. It is one tick of a descent, so that nothing more compiles."""
    found = []
    for first in range(0, len(angles), _MOST_POINTS):
        walkers = _standing_at(angles[first : first + _MOST_POINTS])
        everyone = np.arange(len(walkers.loss))
        _advance(problem, Ties.none(problem.size), walkers, 0 * everyone, everyone, block, 1, 0.0)
        found.append(walkers.gradient)
    return np.concatenate(found)


def descend(
    problem: Problem,
    ties: Ties,
    starts: Float[np.ndarray, "replicate start angle"],
    flat: float,
    steps: int,
    block: int,
    replicates: Int[np.ndarray, " replicate"] | None = None,
) -> list[Ends]:
    """Run every start until its gradient is within `flat`, it can no longer matter, or `steps` ticks have passed.

    Starts race within their replicate. `replicates` says which of the problem's they are, if not all.
    """
    count, each = starts.shape[:2]
    walkers = _standing_at(starts.reshape(count * each, -1) / ties.scale)
    replicate = (np.arange(count) if replicates is None else replicates).repeat(each)
    running = np.arange(count * each)
    for taken in range(0, steps, _TICKS_A_ROUND):
        before = walkers.loss.copy()
        _advance(problem, ties, walkers, replicate, running, block, min(_TICKS_A_ROUND, steps - taken), flat)
        loss, best = walkers.loss, walkers.loss.reshape(count, each).min(1).repeat(each)
        with np.errstate(invalid="ignore"):
            # A start still matters if it leads, or could soon take the lead at its present pace.
            matters = ~walkers.done & ((loss == best) | (loss - _ROUNDS_AHEAD * (before - loss) < best - 1e-4))
            behind = (loss - best)[matters]
        # Once all have had time to settle, only the better half go on after each round, down to one block.
        room = max(block, 4 * count, len(loss) >> max(taken // _TICKS_A_ROUND - 1, 0))
        running = np.flatnonzero(matters)[np.argsort(behind, kind="stable")][:room]
        if not len(running):
            break
    fields = ties.apply(walkers.position), walkers.loss, np.abs(walkers.gradient).max(1)
    return [Ends.ranked(Ends(*part)) for part in zip(*(np.split(field, count) for field in fields), strict=True)]
