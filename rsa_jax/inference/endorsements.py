"""The setup for endorsements of a generic at a prevalence."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy
from jaxtyping import Int

from rsa_jax.data import read_endorsements
from rsa_jax.errors import ModelError, UndefinedError
from rsa_jax.inference import baselines
from rsa_jax.inference.likelihood import intercept_nodes
from rsa_jax.inference.problem import Problem, Score, Values, score_exactly
from rsa_jax.inference.rated_items import RatedItems
from rsa_jax.inference.setup import HeldOut, Setup, distinct
from rsa_jax.likelihoods import Cells, Counts
from rsa_jax.support.errors import listing

# An ordinary fit does without scipy.special, whose import would be a tenth of the command.
_log_factorial = np.vectorize(lambda count: math.lgamma(count + 1), otypes=[float])


class Endorsements(Setup):
    RESPONSES = "endorsements"

    def _read(self, keys: list[str], within: list[str], answered: bool) -> None:
        analysis, model = self.analysis, self.analysis.model
        if model.outputs.get("log_odds") != ("prevalence",) or (np.diff(model.axes["prevalence"]) <= 0).any():
            raise ModelError(
                "To fit endorsements, a model needs an output 'log_odds' over an increasing 'prevalence' axis. For "
                "other data, use likelihood=Choice(OUTPUT) or Slider(OUTPUT)."
            )
        self.bins = bins = np.asarray(model.axes["prevalence"], dtype=float)
        read = read_endorsements(
            analysis.data,  # type: ignore[arg-type]
            list(dict.fromkeys([*keys, *within])),
            analysis.columns,
            analysis.scale,
            analysis.encoding,
            analysis.labels,
            analysis.catch,
            stated=analysis.is_stated,
            answered=answered,
        )
        self.rows, self.notes, self.checksums = read.counts, read.notes, read.checksums
        self.keys = keys + ["prevalence"] * analysis.is_stated
        self.cell_of_row, first = distinct(self.rows, self.keys)
        self.first_rows = pd.Series(read.first_rows).groupby(self.cell_of_row).min().to_numpy()
        totals = self.rows[["endorsed", "trials"]].groupby(self.cell_of_row).sum()
        self.cells = cells = self.rows[self.keys].iloc[first].reset_index(drop=True).join(totals)
        if ratings := analysis.ratings:
            places = [f"Row {row} of {next(iter(self.checksums))}" for row in read.row_names[self.first_rows]]
            self.rated = RatedItems(ratings, model, cells, places)
            self.notes, self.checksums = (*self.notes, *ratings.notes), self.checksums | ratings.checksums
        if analysis.is_stated and (beyond := cells["trials"][~cells["prevalence"].between(bins[0], bins[-1])].sum()):
            self.notes += (
                f"{beyond:,} trials lie beyond the bins ({bins[0]:g} to {bins[-1]:g}) and took the end bin.",
            )

    def _located(self, condition: Int[np.ndarray, " cell"], counts: Counts) -> dict[str, Any]:
        stated = self.cells["prevalence"] if self.analysis.is_stated else np.zeros(len(self.cells))
        position = np.interp(stated, self.bins, np.arange(len(self.bins)))
        # A prevalence that is on a bin but for rounding must not depend on its neighbour, which may be undefined.
        position = np.where(np.abs(position - position.round()) < 1e-12, position.round(), position)
        below, above = np.floor(position).astype(int), np.ceil(position).astype(int)
        intercepts = intercept_nodes(counts.trials.sum(1).max()) if self.analysis.likelihood.participants else None
        return {"cells": Cells(condition, below, above, position - below), "intercepts": intercepts}

    def _counts(self, summed: Callable[[str], np.ndarray]) -> Counts:
        return Counts.out_of(summed("endorsed"), summed("trials"))

    @property
    def width(self) -> int:
        return self.analysis.model.work or len(self.bins)

    def log_scores(self, log_likelihood: Any, endorsed: Any, trials: Any) -> Any:
        return log_likelihood + _log_factorial(trials) - _log_factorial(endorsed) - _log_factorial(trials - endorsed)

    def per_response(self, predictions: pd.DataFrame) -> float:
        endorsed, trials, rate = (predictions[name].to_numpy() for name in ("endorsed", "trials", "predicted"))
        counts, rates = np.array([endorsed, trials - endorsed]), np.array([rate, np.maximum(1 - rate, 0)])
        with np.errstate(divide="ignore"):
            return float(counts[counts > 0] @ np.log(rates[counts > 0]) / trials.sum())

    def baselines(self, every: Sequence[Setup], training: Counts, test: Counts) -> tuple[dict[str, HeldOut], str]:
        design = baselines.predictors(every)
        designs = {baselines.REGRESSION: design, baselines.INTERCEPT: design[["intercept"]]}
        note = f"Both baselines allow for overdispersion. The regression is on {listing(design.columns[1:])}."
        return {name: baselines.regression(used.to_numpy(), training, test) for name, used in designs.items()}, note

    def respond(self, problem: Problem, values: Values, trials: np.ndarray, random: np.random.Generator) -> Counts:
        """Latent bins, item rates and intercepts are drawn afresh."""

        def wanted(score: Score) -> Any:
            return score.judgement.log_odds, score.rated.log_referent if problem.latent else None, score.log_shared

        log_odds, log_referent, log_shared = score_exactly(problem, values, wanted)
        if problem.shared:
            chosen = (log_shared + random.gumbel(size=log_shared.shape)).argmax(0)
            log_odds = np.moveaxis(log_odds[chosen, ..., np.arange(len(chosen))], 0, -1)
        if np.isnan(log_odds).any():
            raise UndefinedError("The model has no answer at these parameters. Use predict to see why.")
        if problem.latent:
            bins = (log_referent[:, problem.referent_of_cell] + random.gumbel(size=log_odds.shape)).argmax(0)
            log_odds = np.take_along_axis(log_odds, bins[None], 0)[0]
        shifts = random.normal(size=(len(trials), 1, log_odds.shape[-1])) * self.noise("participant_sd", values)
        people, lapse = len(trials) if problem.intercepts is not None else 1, self.noise("lapse", values)
        rates = (1 - lapse) * scipy.special.expit(log_odds + shifts[:people]) + lapse / 2
        if "overdispersion" in problem.noise:
            concentration, is_open = 1 / self.noise("overdispersion", values) - 1, (rates > 0) & (rates < 1)
            mean = np.where(is_open, rates, 0.5)
            rates = np.where(is_open, random.beta(mean * concentration, (1 - mean) * concentration), rates)
        return Counts.out_of(random.binomial(trials[..., None], rates), trials[..., None])

    def as_trials(self, counts: Counts) -> pd.DataFrame:
        return self._for_everyone(counts).assign(response=counts.endorsed.ravel().astype(int))

    def explain(self, cell: int) -> tuple[str, str]:
        row = self.cells.iloc[cell]
        where = (
            f"at prevalence {row['prevalence']:g}" if "prevalence" in row else f"for {row['kind']} {row['property']}"
        )
        return where, "the generic is endorsed where it passes no threshold. Add a lower threshold, or drop those rows."

    def curves(self, score: Score) -> pd.DataFrame:
        curves = self.conditions.loc[self.conditions.index.repeat(len(self.bins))].reset_index(drop=True)
        curves["prevalence"] = np.tile(self.bins, len(self.conditions))
        with np.errstate(over="ignore"):
            curves["endorsement"] = 1 / (1 + np.exp(-score.log_odds[..., 0].T.ravel()))
        if self.rated:
            curves["prior"] = np.exp(score.rated.log_prior[:, self.problem.property_of_condition, 0].T.ravel())
            curves["rated"] = self.rated.histogram("property")[:, self.problem.property_of_condition, 0].T.ravel()
        return curves
