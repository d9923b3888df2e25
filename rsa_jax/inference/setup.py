"""An analysis bound to its data: the cells, the problem, and the labels that turn arrays back into results."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from rsa_jax.data import read_endorsements
from rsa_jax.errors import DataError, ModelError, ParameterError, TooLargeError
from rsa_jax.inference.analysis import Analysis
from rsa_jax.inference.likelihood import intercept_nodes
from rsa_jax.inference.problem import Problem, Values
from rsa_jax.inference.rated_items import RatedItems
from rsa_jax.inference.unknowns import Unknown
from rsa_jax.likelihoods import Cells, Counts
from rsa_jax.model import Model
from rsa_jax.parameters import in_use, log_shares
from rsa_jax.support import machine
from rsa_jax.support.errors import listing


def prevalences(model: Model) -> Float[np.ndarray, " prevalence"]:
    """The bins at which a model gives the odds of endorsing."""
    if model.outputs.get("log_odds") != ("prevalence",) or (np.diff(model.axes["prevalence"]) <= 0).any():
        raise ModelError("To be fitted, a model needs an output 'log_odds' over an increasing 'prevalence' axis.")
    return np.asarray(model.axes["prevalence"], dtype=float)


def _distinct(rows: pd.DataFrame, keys: Sequence[str]) -> tuple[Int[np.ndarray, " row"], Int[np.ndarray, " kind"]]:
    """Each row's place among the sorted distinct combinations of these columns, and the first row of each."""
    codes = rows.groupby(list(keys)).ngroup().to_numpy() if keys else np.zeros(len(rows), int)
    return codes, np.unique(codes, return_index=True)[1]


class Setup:
    """A *cell* pools the trials that the analysis cannot tell apart, or that `keys` do not.

    `rows` are finer: they also keep apart the columns in `within`, such as the participant.
    """

    def __init__(
        self, analysis: Analysis, keys: Sequence[str] | None = None, within: Sequence[str] = (), answered: bool = True
    ) -> None:
        if analysis.data is None:
            raise DataError("A saved fit does not hold its trials. Fit the data again for this.")
        self.analysis, self.bins = analysis, prevalences(analysis.model)
        keys = list(analysis.keys if keys is None else keys)
        by_person = analysis.likelihood.participants and answered
        read = read_endorsements(
            analysis.data,
            list(dict.fromkeys([*keys, *within, *["participant"] * by_person])),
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
        self.cell_of_row, first = _distinct(self.rows, self.keys)
        self.person_of_row = _distinct(self.rows, ["participant"] * by_person)[0]
        self.people = int(self.person_of_row.max()) + 1
        self.first_rows = pd.Series(read.first_rows).groupby(self.cell_of_row).min().to_numpy()
        totals = self.rows[["endorsed", "trials"]].groupby(self.cell_of_row).sum()
        self.cells = self.rows[self.keys].iloc[first].reset_index(drop=True).join(totals)
        self.rated = None
        if ratings := analysis.ratings:
            places = [f"Row {row} of {next(iter(self.checksums))}" for row in read.row_names[self.first_rows]]
            self.rated = RatedItems(ratings, analysis.model, self.cells, places)
            self.notes, self.checksums = (*self.notes, *ratings.notes), self.checksums | ratings.checksums
        self.problem = self._problem(answered)

    def tally(self, replicate_of_row: Int[np.ndarray, " row"] | int = 0, pooled: bool = False) -> Counts:
        """The counts, with each row's in one replicate. `pooled` takes everyone as one person."""
        shape = 1 if pooled else self.people, len(self.cells), int(np.max(replicate_of_row)) + 1
        if free := machine.too_little_memory(needed := 64 * int(np.prod(shape, dtype=float))):
            raise TooLargeError(
                f"{shape[0]:,} participants × {shape[1]:,} items × {shape[2]:,} parts need about "
                f"{machine.in_units(needed)}, but {free} of memory is free. Use fewer folds, or round the prevalences."
            )
        places = np.ravel_multi_index((self.person_of_row * (not pooled), self.cell_of_row, replicate_of_row), shape)
        endorsed, trials = (
            np.bincount(places, self.rows[c], np.prod(shape)).reshape(shape) for c in ("endorsed", "trials")
        )
        return Counts(endorsed, trials - endorsed, np.ones((shape[0], 1)))

    def _problem(self, answered: bool) -> Problem:
        analysis, rated, bins, shared = self.analysis, self.rated, self.bins, self.analysis.shared
        columns = list(dict.fromkeys([*analysis.by.values(), *["property"] * bool(rated)]))
        condition, first = _distinct(self.cells, columns)
        self.conditions = self.cells[columns].iloc[first].reset_index(drop=True)
        groupings = {name: pd.factorize(self.conditions[name], sort=True) for name in analysis.by.values()}
        self._groups = {name: labels.tolist() for name, (_, labels) in groupings.items()}
        stated = self.cells["prevalence"] if analysis.is_stated else np.zeros(len(self.cells))
        position = np.interp(stated, bins, np.arange(len(bins)))
        # A prevalence that is on a bin but for rounding must not depend on its neighbour, which may be undefined.
        position = np.where(np.abs(position - position.round()) < 1e-12, position.round(), position)
        below, above = np.floor(position).astype(int), np.ceil(position).astype(int)
        parameters, counts = {parameter.name: parameter for parameter in analysis.parameters}, self.tally()
        most_trials = (counts.endorsed + counts.rejected).sum(1).max()
        return Problem(
            kernel=analysis.model.kernel,
            fixed={name: parameters[name].from_host(value[..., None, None]) for name, value in analysis.held.items()},
            cells=Cells(condition, below, above, position - below),
            counts=counts,
            group_of_condition={name: codes for name, (codes, _) in groupings.items()},
            form=rated.form if rated else None,
            rating_data=rated.data() if rated else {},
            property_of_condition=rated.of_cell["property"][first] if rated else None,
            referent_of_cell=rated.of_cell.get("referent") if rated else None,
            intercepts=intercept_nodes(most_trials) if analysis.likelihood.participants else None,
            log_shared=log_shares(analysis.held[shared.name][:, None]) if shared else None,
            shared=shared.name if shared else "",
            updates_shared=bool(shared) and answered,
            unknowns=analysis.unknowns,
            groups=tuple(len(self.labels(unknown)) or 1 for unknown in analysis.unknowns),
            conditions=len(first),
            priors=tuple(analysis.densities.items()),
            latent=bool(rated and rated.ratings.referent == "latent"),
            noise=tuple(parameter.name for parameter in analysis.likelihood.parameters),
        )

    def with_counts(self, counts: Counts, **changes: Any) -> Problem:
        return dataclasses.replace(self.problem, counts=counts, **changes)

    def labels(self, unknown: Unknown) -> list[Any]:
        """An unknown's groups, in the order that the problem holds them."""
        if unknown.column is None:
            return []
        return self.rated.labels[unknown.column] if self.rated and unknown.rated else self._groups[unknown.column]

    def nested(self, unknown: Unknown, numbers: Float[np.ndarray, "width group"]) -> Any:
        """An unknown's numbers as plain Python, by group and by label."""
        each = [unknown.parameter.labelled(one.reshape(unknown.parameter.shape)) for one in numbers.T]
        return dict(zip(self.labels(unknown), each, strict=True)) if unknown.column else each[0]

    def values_of(self, parameters: Mapping[str, Any], rated: Values | None = None) -> Values:
        """The reverse of `nested`, for the unknowns named. Groups of ratings that are not named come from `rated`."""
        in_use(self.analysis.parameters, parameters)
        values = dict(rated or {})
        for unknown in self.problem.unknowns:
            name, labels = unknown.name, self.labels(unknown)
            if name not in parameters or (unknown.rated and rated is None):
                continue
            given = parameters[name]
            is_one = not isinstance(given, Mapping) or set(given) == set(getattr(unknown.parameter, "labels", ()))
            if unknown.rated and not is_one:
                given = (self.nested(unknown, values[name][..., 0]) if name in values else {}) | dict(given)
            if labels and not is_one and (lacking := [label for label in labels if label not in given]):
                raise ParameterError(
                    f"{name} has no value for the {unknown.column} {lacking[0]!r}; it has them for {listing(given)}."
                )
            each = [given[label] for label in labels] if labels and not is_one else [given] * (len(labels) or 1)
            numbers = np.array([unknown.parameter.check_one(one) for one in each]).reshape(len(each), -1).T
            if unknown.is_mixture and not numbers.any(0).all():
                raise ParameterError(f"{name} are all zero. Give at least one a positive weight.")
            values[name] = (numbers / numbers.sum(0) if unknown.is_mixture else numbers)[..., None]
        return values
