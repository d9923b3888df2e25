"""NumPyro's No-U-Turn sampler on a problem's own density, with the chains shared among the cores or devices."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.special
from jaxtyping import Array, Float
from numpyro.infer.hmc import HMCState, hmc

from rsa_jax import devices
from rsa_jax.inference.problem import Problem, Values
from rsa_jax.traces import compiled

_ITERATIONS_A_CALL = 50
# Up to this many numbers, warm-up can learn their correlations, which a ridge needs.
_MOST_FOR_A_DENSE_MASS = 20


class Tuning(NamedTuple):
    warmup: int
    target_acceptance: float


def constrained(problem: Problem, free: Float[Array, "number batch"]) -> tuple[Values, Float[Array, " batch"]]:
    """Values from unbounded numbers, and the log density there of priors that are flat within the bounds."""
    sizes = [(unknown.width - unknown.is_mixture) * groups for unknown, groups, _ in problem.blocks()]
    values, log_density = {}, jnp.zeros(free.shape[1])
    for (unknown, groups, _), part in zip(problem.blocks(), jnp.split(free, np.cumsum(sizes)[:-1]), strict=True):
        part = part.reshape(-1, groups, free.shape[1])
        if unknown.is_mixture:
            shares = jnp.exp(logs := jax.nn.log_softmax(jnp.concatenate([part, jnp.zeros_like(part[:1])]), axis=0))
        else:
            shares, logs = jax.nn.sigmoid(part), jax.nn.log_sigmoid(part) + jax.nn.log_sigmoid(-part)
        values[unknown.name] = unknown.low + shares * (unknown.high - unknown.low)
        log_density += logs.sum((0, 1))
    return values, log_density


def scattered(
    problem: Problem, point: Values, chains: int, random: np.random.Generator
) -> Float[np.ndarray, "chain number"]:
    """Starts around a point: widely for the speaker, so that R-hat can see chains that settle apart."""
    parts = []
    for unknown in problem.unknowns:
        margin, spread = (1e-3, 0.1) if unknown.rated else (0.05, 1.0)
        shares = np.clip((point[unknown.name] - unknown.low) / (unknown.high - unknown.low), margin, 1 - margin)
        free = np.log(shares[:-1] / shares[-1]) if unknown.is_mixture else scipy.special.logit(shares)
        parts.append(free.ravel() + random.uniform(-spread, spread, (chains, free.size)))
    return np.concatenate(parts, axis=1)


def potential(problem: Problem, free: Float[Array, " number"]) -> Float[Array, ""]:
    values, log_density = constrained(problem, free[:, None])
    return -(log_density + problem.score(values, shortcut=False).log_density)[0]


def _sampler(problem: Problem, start: Array, key: Array, tuning: Tuning) -> tuple[HMCState, Callable[..., HMCState]]:
    begin, step = hmc(functools.partial(potential, problem), algo="NUTS")
    dense = len(start) <= _MOST_FOR_A_DENSE_MASS
    return begin(start, tuning.warmup, target_accept_prob=tuning.target_acceptance, dense_mass=dense, rng_key=key), step


def _begin(problem: Problem, start: Array, seed: Array, tuning: Tuning) -> HMCState:
    return _sampler(problem, start, jax.random.PRNGKey(seed), tuning)[0]


def _advance(problem: Problem, state: HMCState, tuning: Tuning) -> tuple[HMCState, dict[str, Any]]:
    # NumPyro's step keeps the warm-up schedule from the call that begins it. That call's own work is compiled away.
    step = _sampler(problem, state.z, state.rng_key, tuning)[1]

    def iterate(state: HMCState, _: None) -> tuple[HMCState, dict[str, Any]]:
        state = step(state)
        return state, {
            "free": state.z,
            "diverging": state.diverging,
            "n_steps": state.num_steps,
            "energy": state.energy,
            "lp": -state.potential_energy,
            "acceptance_rate": state.accept_prob,
            "step_size": state.adapt_state.step_size,
        }

    state, kept = jax.lax.scan(iterate, state, length=_ITERATIONS_A_CALL)
    return state, kept | {"values": constrained(problem, kept.pop("free").T)[0]}


def run_chains(
    problem: Problem,
    starts: Float[np.ndarray, "chain number"],
    seeds: np.ndarray,
    tuning: Tuning,
    draws: int,
    progress: Callable[[int, int], None] | None,
) -> dict[str, Any]:
    """The `values` and the sampler's statistics after warm-up, each with the chain first and the draw last."""
    begin, advance = compiled(_begin, "tuning", hurried=True), compiled(_advance, "tuning")
    with jax.enable_x64(True):
        states = [
            jax.device_get(begin(problem, start, seed, tuning)) for start, seed in zip(starts, seeds, strict=True)
        ]
    kept: list[list[Any]] = [[] for _ in states]

    def continue_chain(chain: int) -> None:
        states[chain], part = jax.device_get(advance(problem, states[chain], tuning))
        kept[chain].append(part)

    total = tuning.warmup + draws
    for done in range(0, total, _ITERATIONS_A_CALL):
        list(devices.share_out(continue_chain, range(len(states))))
        if progress:
            progress(min(done + _ITERATIONS_A_CALL, total), total)
    chains = [jax.tree.map(lambda *parts: np.concatenate(parts, -1)[..., tuning.warmup : total], *own) for own in kept]
    return jax.tree.map(lambda *leaves: np.stack(leaves), *chains)
