"""The likelihoods of choices among several options and of slider ratings, given any output of a model."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax.scipy.special import log_ndtr
from jaxtyping import Array, Float, Int

from rsa_jax import logspace
from rsa_jax.likelihoods import Counts, Judgement, term


class Reading(NamedTuple):
    """How an output bears on the data. Its axes, in this `order`, are those given, those asked about, and the rest.

    A `distribution` is summed over the rest, and scaled to 1 across the `options` that are asked about.
    """

    output: str
    is_log: bool
    order: tuple[int, ...]
    givens: int
    options: int
    distribution: bool
    rated: bool


class Picks(NamedTuple):
    """Each cell's condition and its place among all questions' options; each question's condition and given labels."""

    condition: Int[Any, " cell"]
    place: Int[Any, " cell"]
    question_condition: Int[Any, " question"]
    given: Int[Any, " question"]


def _asked(output: Float[Array, "*own #condition batch"], reading: Reading, picks: Picks) -> Float[Array, "cell batch"]:
    """Each cell's log probability, or its value if the output is no distribution."""
    conditions, batch = output.shape[-2:]
    by_given = output.transpose([*reading.order, -2, -1]).reshape(
        reading.givens, reading.options, -1, conditions, batch
    )
    values = by_given[picks.given, :, :, jnp.minimum(picks.question_condition, conditions - 1)]
    if not reading.distribution:
        return values.reshape(-1, batch)[picks.place]
    logs = logspace.total_along(values if reading.is_log else logspace.log(values), (2,))
    total = logspace.total_along(logs, (1,))[:, None]
    return jnp.where(total == -jnp.inf, jnp.nan, logs - logspace.finite(total)).reshape(-1, batch)[picks.place]


def censored_normal(centre: Array, spread: Array, counts: Counts) -> Float[Array, "cell batch"]:
    """The log-likelihood of ratings from 0 to 1 that are Normal, but for stopping at the slider's ends."""
    assert counts.moments is not None
    squares, lows, highs = counts.moments[:, 0]
    inside, inside_sum = counts.trials[0] - lows - highs, counts.endorsed[0] - highs
    error = squares - highs - 2 * centre * inside_sum + inside * centre**2
    density = -inside * (jnp.log(spread) + math.log(2 * math.pi) / 2) - error / (2 * spread**2)
    return density + term(lows, log_ndtr(-centre / spread)) + term(highs, log_ndtr((centre - 1) / spread))


def judge(output: Array, reading: Reading, picks: Picks, counts: Counts, noise: Mapping[str, Any]) -> Judgement:
    """As `likelihoods.judge`. A choice's cell is one option of a question. For ratings, `log_odds` is their centre."""
    asked = _asked(output, reading, picks)
    if reading.rated:
        centre = jnp.exp(asked) if reading.distribution else asked
        log_cells, log_median = censored_normal(centre, noise["slider_sd"], counts), logspace.log(centre.clip(0, 1))
        return Judgement(log_cells, log_cells, log_median, log_median, centre)
    if "lapse" in noise:
        asked = logspace.mix(noise["lapse"], [jnp.asarray(-math.log(reading.options)), asked])
    log_cells = term(counts.endorsed[0], asked)
    return Judgement(log_cells, log_cells, asked, asked, asked)
