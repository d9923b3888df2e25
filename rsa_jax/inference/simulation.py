"""Running an analysis forwards: predicting new items, simulating an experiment, and recovering its parameters."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rsa_jax.errors import ParameterError
from rsa_jax.inference import scores
from rsa_jax.inference.analysis import Analysis
from rsa_jax.inference.binding import bind
from rsa_jax.inference.diagnosis import WIDEST_INTERVAL
from rsa_jax.inference.problem import Values
from rsa_jax.inference.replicates import MOST_REPLICATES, analysis_of, numbers_of, warn_unconverged
from rsa_jax.inference.result import Fit
from rsa_jax.inference.search import Effort
from rsa_jax.inference.setup import Setup
from rsa_jax.inference.solving import fit_ratings, solve
from rsa_jax.parameters import check_mapping, check_whole
from rsa_jax.ratings import Ratings
from rsa_jax.support.errors import listing
from rsa_jax.support.tables import Source

MOST_PARTICIPANTS = 100_000


def predict_items(fit: Fit, items: Source, ratings: Ratings | Source | None) -> pd.DataFrame:
    old, parameters = fit.analysis.ratings, fit.parameters
    if ratings is not None:
        if old is None:
            raise ParameterError("This fit took no ratings, so its predictions cannot either. Drop them.")
        ratings = ratings if isinstance(ratings, Ratings) else Ratings(ratings, **old.settings())
        if ratings.settings() != old.settings():
            raise ParameterError(f"New ratings must be used as the fit's were: {old.settings()}.")
        parameters = {name: value for name, value in parameters.items() if name not in fit.rated}
    learned = {shared.name: parameters[shared.name]} if (shared := fit.analysis.shared) else {}
    setup = bind(
        fit.analysis.on(items, ratings=ratings or old, fixed={**fit.analysis.fixed, **learned}), answered=False
    )
    rates = scores.predictive(setup, setup.problem, setup.values_of(parameters, fit_ratings(setup)[0]))[0]
    return (
        setup.cells[setup.keys]
        .assign(predicted=rates[:, 0])
        .iloc[np.argsort(setup.first_rows, kind="stable")]
        .reset_index(drop=True)
    )


def _truth(source: Analysis | Fit, parameters: Mapping[str, Any] | None) -> tuple[Setup, Values]:
    """The design, and its values: those given, then the fit's, then the ratings' own or the defaults."""
    setup, given = bind(analysis_of(source), answered=False), check_mapping("parameters", parameters)
    if held := [name for name in given if name in setup.analysis.held]:
        raise ParameterError(f"The analysis holds {listing(held)} fixed. Change its fixed values, or free that.")
    fitted = source.parameters if isinstance(source, Fit) else {}
    problem = setup.problem
    return setup, problem.values(problem.angles({}).T) | setup.values_of(fitted | given, fit_ratings(setup)[0])


def _repeated(setup: Setup, values: Values, count: int, random: np.random.Generator) -> Values:
    copies = {name: value.repeat(count, -1) for name, value in values.items()}
    if setup.rated and setup.rated.has_latents(values):
        shares = setup.rated.latent_draws(values)["share"]
        copies["share"] = np.take_along_axis(shares, random.integers(shares.shape[-1], size=copies["share"].shape), -1)
    return copies


def simulate(
    design: Analysis | Fit, parameters: Mapping[str, Any] | None = None, *, participants: int = 100, seed: int = 0
) -> pd.DataFrame:
    """An experiment in which every participant answers every item once: one `response` a row.

    `design` is an `Analysis`, whose table needs no responses, or a `Fit`. `parameters` replace its defaults or values.
    """
    people = check_whole("participants", participants, 1, MOST_PARTICIPANTS)
    setup, values = _truth(design, parameters)
    random, trials = np.random.default_rng(check_whole("seed", seed, 0)), np.ones((people, len(setup.cells)), int)
    return setup.as_trials(setup.respond(setup.problem, _repeated(setup, values, 1, random), trials, random))


def recover(
    design: Analysis | Fit,
    parameters: Mapping[str, Any] | None = None,
    *,
    participants: int | Sequence[int] = 100,
    experiments: int = 40,
    starts: int = 32,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> pd.DataFrame:
    """Simulate experiments as `simulate` does, refit them as one batch, and see which parameters come back.

    The result has a row for each number of participants and each free number: its `truth`, the `mean`, `low` (5%) and
    `high` (95%) of its estimates, their `rmse`, and whether it is `identified`, which means that nine in ten came
    within a sixth of its range of the truth. Ratings are the real ones throughout. `converged` is a share.
    """
    sizes = [check_whole("participants", size, 1, MOST_PARTICIPANTS) for size in np.atleast_1d(participants).tolist()]
    count, effort = check_whole("experiments", experiments, 2, MOST_REPLICATES), Effort(starts, seed=seed).checked()
    setup, truth = _truth(design, parameters)
    random, problem, tables = np.random.default_rng(seed), setup.problem, []
    shown = problem.keeping(rated=False)
    if not (shown.unknowns and sizes):
        raise ParameterError("There is nothing to recover. Free a parameter, and give a number of participants.")
    spans = np.concatenate([np.full(u.width * groups, u.high - u.low) for u, groups, _ in shown.blocks()])
    for done, size in enumerate(sizes, start=1):
        people = size if problem.intercepts is not None else 1
        trials = np.full((people, len(setup.cells)), size // people)
        counts = setup.respond(problem, _repeated(setup, truth, count, random), trials, random)
        solution = solve(setup, dataclasses.replace(problem, counts=counts), effort, [])
        warn_unconverged(solution.converged, f"simulated experiments with {size:,} participants")
        estimates, true = numbers_of(setup, shown, solution.values), numbers_of(setup, shown, truth).iloc[0]
        errors = (estimates - true).abs()
        columns = {
            "truth": true,
            "mean": estimates.mean(),
            "low": estimates.quantile(0.05),
            "high": estimates.quantile(0.95),
        }
        columns |= {"rmse": (errors**2).mean() ** 0.5, "identified": errors.quantile(0.9) < spans * WIDEST_INTERVAL / 2}
        table = pd.DataFrame(columns).rename_axis("name").reset_index().assign(converged=solution.converged.mean())
        table.insert(0, "participants", size)
        tables.append(table)
        if progress:
            progress(done, len(sizes))
    return pd.concat(tables, ignore_index=True)
