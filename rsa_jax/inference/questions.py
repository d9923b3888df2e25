"""The setups for choices and for slider ratings, whose columns are named after the axes of a model's output.

A *question* is one set of given labels and groups, such as an utterance in a context. Its options lie along the axes
that it asks about.
"""

import abc
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
import pandas as pd
import scipy
from jaxtyping import Float, Int

from rsa_jax import responses
from rsa_jax.data import OPTIONAL_ROLES, Columns
from rsa_jax.errors import DataError, UndefinedError
from rsa_jax.inference import baselines
from rsa_jax.inference.problem import Problem, Values, score_exactly
from rsa_jax.inference.setup import HeldOut, Setup, distinct
from rsa_jax.likelihoods import Counts
from rsa_jax.parameters import check_entries
from rsa_jax.response_likelihoods import Picks, Reading, censored_normal
from rsa_jax.support.errors import listing


class _Questions(Setup):
    @abc.abstractmethod
    def _trials(self, found: Columns, keys: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        """The rows that have a response: their keys, and columns to be summed. The index is their position."""

    def _read(self, keys: list[str], within: list[str], answered: bool) -> None:
        analysis: Any = self.analysis
        self._asking, table, notes = analysis.asking, analysis.data, list[str]()
        self._axes = {axis: responses.shown(analysis.model.axes[axis]) for axis in self._asking.axes}
        apart = list(dict.fromkeys([*keys, *within]))
        found = Columns(table, analysis.columns, [*responses.ROLES, *OPTIONAL_ROLES[2:], *self._axes, *apart])
        self.checksums = {table.name: table.checksum}
        if analysis.catch is not None:
            found = found.passing(analysis.catch, analysis.encoding, notes, self.checksums)
        trials = responses.keys_of(found, apart, self._axes)
        trials = self._trials(found, trials, notes) if answered else self._blank(trials)
        if not len(trials := trials[trials["trials"] > 0]):
            raise DataError(f"{table.name} has no trials with a response. There is nothing to fit.")
        if known := self._asking.known:
            notes.append(f"{self._asking.output} is conditioned on the {listing(known)} that each row gives.")
        self.keys, self.notes = list(dict.fromkeys([*keys, *self._asking.among])), tuple(notes)
        self._question_keys = [key for key in keys if key not in self._asking.among]
        apart = list(dict.fromkeys([*apart, *self._asking.among]))
        row_of_trial, first = distinct(trials, apart)
        self.rows = trials[apart].iloc[first].reset_index(drop=True)
        self.rows = self.rows.join(trials.drop(columns=apart).groupby(row_of_trial).sum())
        self._question_of_row = distinct(self.rows, self._question_keys)[0]
        self._make_cells(trials.index.to_numpy()[first])

    @abc.abstractmethod
    def _blank(self, keys: pd.DataFrame) -> pd.DataFrame:
        """As `_trials`, for items that have no responses."""

    @abc.abstractmethod
    def _make_cells(self, first_trials: Int[np.ndarray, " row"]) -> None: ...

    def _flat(self, table: pd.DataFrame, axes: Sequence[str]) -> tuple[Int[np.ndarray, " row"], int]:
        """Each row's place among all combinations of these axes' labels, and their number."""
        place, count = np.zeros(len(table), int), 1
        for axis in axes:
            labels = self._axes[axis]
            place, count = place * len(labels) + labels.get_indexer(pd.Index(table[axis])), count * len(labels)
        return place, count

    def _located(self, condition: Int[np.ndarray, " cell"], counts: Counts) -> dict[str, Any]:
        asking, model = self._asking, self.analysis.model
        (given, givens), (option, options) = (self._flat(self.cells, axes) for axes in (asking.given, asking.among))
        pairs, question = np.unique(np.stack([condition, given]), axis=1, return_inverse=True)
        is_log = bool(asking.among) and f"log_{asking.output}" in model.outputs
        order = map(model.outputs[asking.output].index, dict.fromkeys([*asking.given, *asking.among, *asking.axes]))
        output, is_rated = "log_" * is_log + asking.output, counts.moments is not None
        return {
            "cells": Picks(condition, question.ravel() * options + option, *pairs),
            "reading": Reading(output, is_log, tuple(order), givens, options, bool(asking.among), is_rated),
            "intercepts": None,
        }

    @property
    def width(self) -> int:
        return self.analysis.model.work or self.analysis.model.output_size(self._asking.output)

    @property
    def item_of_row(self) -> Int[np.ndarray, " row"]:
        return self._question_of_row

    def _expected(self, problem: Problem, values: Values) -> Float[np.ndarray, "cell batch"]:
        expected = score_exactly(problem, values, lambda score: score.judgement.log_odds)
        if np.isnan(expected).any():
            where = self.explain(int(np.isnan(expected).any(1).argmax()))[0]
            raise UndefinedError(f"The model has no answer {where} at these parameters. Use predict to see why.")
        return expected

    def explain(self, cell: int) -> tuple[str, str]:
        where = listing(f"{key}={self.cells[key].tolist()[cell]!r}" for key in self.keys)
        return (
            f"at {where}",
            "a false utterance is chosen. Allow for slips with lapse=True (--lapse), or drop those rows.",
        )


class Choices(_Questions):
    """A cell is one option of one question, chosen or not."""

    RESPONSES = "choices"

    @property
    def _options(self) -> pd.Index:
        return self._axes[self._asking.among[0]]

    def _trials(self, found: Columns, keys: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        [axis] = self._asking.among
        rows, chosen, counts = responses.choices(found, axis, self._options, self.analysis.labels, notes)
        return keys.iloc[rows].assign(**{axis: self._options[chosen]}, trials=counts.astype(np.int64))

    def _blank(self, keys: pd.DataFrame) -> pd.DataFrame:
        return keys.assign(**{self._asking.among[0]: self._options[0]}, trials=1)

    def _make_cells(self, first_trials: Int[np.ndarray, " row"]) -> None:
        question, options, [axis] = self._question_of_row, self._options, self._asking.among
        first = np.unique(question, return_index=True)[1]
        check_entries("The table of choices", {"questions": len(first), axis: len(options)})
        self.cell_of_row = question * len(options) + options.get_indexer(pd.Index(self.rows[axis]))
        self.first_rows = pd.Series(first_trials).groupby(question).min().to_numpy().repeat(len(options))
        cells = self.rows[self._question_keys].iloc[first.repeat(len(options))].reset_index(drop=True)
        chosen = np.bincount(self.cell_of_row, self.rows["trials"], len(cells)).astype(np.int64)
        trials = self._in_question(chosen[:, None])[:, 0]
        self.cells = cells.assign(**{axis: np.tile(options, len(first))}, endorsed=chosen, trials=trials)

    def _by_question(self, values: Float[np.ndarray, "*rest cell batch"]) -> np.ndarray:
        return values.reshape(*values.shape[:-2], -1, len(self._options), values.shape[-1])

    def _in_question(self, values: Float[np.ndarray, "*rest cell batch"]) -> Float[np.ndarray, "*rest cell batch"]:
        return self._by_question(values).sum(-2).repeat(len(self._options), -2)

    def _counts(self, summed: Callable[[str], np.ndarray]) -> Counts:
        return Counts.out_of(chosen := summed("trials"), self._in_question(chosen))

    def log_scores(self, log_likelihood: Any, endorsed: Any, trials: Any) -> Any:
        # A question's options share its multinomial coefficient.
        orders = scipy.special.gammaln(trials + 1) / len(self._options) - scipy.special.gammaln(endorsed + 1)
        return log_likelihood + orders

    def per_response(self, predictions: pd.DataFrame) -> float:
        chosen = predictions["endorsed"].to_numpy()
        return float(scipy.special.xlogy(chosen, predictions["predicted"].to_numpy()).sum() / chosen.sum())

    def baselines(self, every: Sequence[Setup], training: Counts, test: Counts) -> tuple[dict[str, HeldOut], str]:
        # Half a choice for each option keeps one that training lacks possible.
        overall = self._by_question(training.endorsed[0]).sum(0) + 0.5
        shares = np.tile(overall / overall.sum(0), (len(self.cells) // len(self._options), 1))
        rates = {baselines.INTERCEPT: shares, baselines.CHANCE: np.full_like(shares, 1 / len(self._options))}
        note = "The intercept is each option's share of all choices. Chance gives every option the same."
        return {name: (rate, test.endorsed[0] * np.log(rate)) for name, rate in rates.items()}, note

    def respond(self, problem: Problem, values: Values, trials: np.ndarray, random: np.random.Generator) -> Counts:
        rates = scipy.special.softmax(self._by_question(self._expected(problem, values)), axis=1).swapaxes(1, 2)
        chosen = random.multinomial(trials[:, :: len(self._options), None], rates).swapaxes(2, 3)
        return Counts.out_of(chosen.reshape(*trials.shape, -1), trials[..., None])

    def as_trials(self, counts: Counts) -> pd.DataFrame:
        table = self._for_everyone(counts)[counts.endorsed.ravel() > 0].reset_index(drop=True)
        return table.assign(response=table.pop(self._asking.among[0]))

    def presented(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.rename(columns={"endorsed": "chosen"})


class Sliders(_Questions):
    """A cell is one slider. Its `endorsed` is the sum of its ratings, each from 0 to 1."""

    RESPONSES = "ratings"
    _MOMENTS = ("rating²", "rating=0", "rating=1")

    def _with_ratings(self, keys: pd.DataFrame, ratings: np.ndarray) -> pd.DataFrame:
        return keys.assign(endorsed=ratings, trials=1, **dict(zip(self._MOMENTS, _moments(ratings), strict=True)))

    def _trials(self, found: Columns, keys: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        rows, ratings = responses.ratings(found, self.analysis.likelihood.ends, self.analysis.scale, notes)  # type: ignore[union-attr]
        return self._with_ratings(keys.iloc[rows], ratings)

    def _blank(self, keys: pd.DataFrame) -> pd.DataFrame:
        return self._with_ratings(keys, np.full(len(keys), 0.5))

    def _make_cells(self, first_trials: Int[np.ndarray, " row"]) -> None:
        self.cell_of_row, first = distinct(self.rows, self.keys)
        self.first_rows = pd.Series(first_trials).groupby(self.cell_of_row).min().to_numpy()
        totals = self.rows[["endorsed", "trials"]].groupby(self.cell_of_row).sum()
        self.cells = self.rows[self.keys].iloc[first].reset_index(drop=True).join(totals)

    def _counts(self, summed: Callable[[str], np.ndarray]) -> Counts:
        return Counts.out_of(summed("endorsed"), summed("trials"), np.stack([summed(name) for name in self._MOMENTS]))

    def log_scores(self, log_likelihood: Any, endorsed: Any, trials: Any) -> Any:
        return log_likelihood

    def per_response(self, predictions: pd.DataFrame) -> float:
        return float(predictions["log_score"].to_numpy().sum() / predictions["trials"].sum())

    def baselines(self, every: Sequence[Setup], training: Counts, test: Counts) -> tuple[dict[str, HeldOut], str]:
        centre, spread = baselines.one_normal(training)
        with jax.enable_x64(True):
            logs = np.asarray(censored_normal(centre, spread, test))  # type: ignore[arg-type]
        rates = np.broadcast_to(centre.clip(0, 1), logs.shape)
        return {baselines.INTERCEPT: (rates, logs)}, "The intercept is one centre and one spread for every slider."

    def respond(self, problem: Problem, values: Values, trials: np.ndarray, random: np.random.Generator) -> Counts:
        centres, slot = self._expected(problem, values), np.arange(trials.size).repeat(trials.ravel())
        sums = np.empty((1 + len(self._MOMENTS), *trials.shape, centres.shape[1]))
        for at, spread in enumerate(np.broadcast_to(self.noise("slider_sd", values), centres.shape[1])):
            ratings = random.normal(centres[slot % len(centres), at], spread).clip(0, 1)
            each = [np.bincount(slot, part, trials.size) for part in (ratings, *_moments(ratings))]
            sums[..., at] = np.reshape(each, sums.shape[:-1])
        return Counts.out_of(sums[0], trials[..., None], sums[1:])

    def as_trials(self, counts: Counts) -> pd.DataFrame:
        usual = (0, 100 if self.analysis.scale == "percent" else 1)
        low, high = self.analysis.likelihood.ends or usual  # type: ignore[union-attr]
        return self._for_everyone(counts).assign(rating=np.interp(counts.endorsed.ravel(), (0, 1), (low, high)))

    def presented(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.drop(columns="endorsed")


def _moments(ratings: np.ndarray) -> tuple[np.ndarray, ...]:
    return ratings**2, 1.0 * (ratings == 0), 1.0 * (ratings == 1)
