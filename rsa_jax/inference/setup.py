"""An analysis bound to its data: the cells, the problem, and the labels that turn arrays back into results."""

import abc
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from rsa_jax.errors import DataError, ParameterError, TooLargeError
from rsa_jax.inference.analysis import Analysis
from rsa_jax.inference.problem import Problem, Score, Values
from rsa_jax.inference.rated_items import RatedItems
from rsa_jax.inference.unknowns import Unknown
from rsa_jax.likelihoods import Counts
from rsa_jax.parameters import in_use, log_shares
from rsa_jax.support import machine
from rsa_jax.support.errors import listing

# Each fold's predicted rates, and the log-likelihood of its test counts.
HeldOut = tuple[Float[np.ndarray, "cell fold"], Float[np.ndarray, "cell fold"]]


def distinct(rows: pd.DataFrame, keys: Sequence[str]) -> tuple[Int[np.ndarray, " row"], Int[np.ndarray, " kind"]]:
    """Each row's place among the sorted distinct combinations of these columns, and the first row of each."""
    codes = rows.groupby(list(keys)).ngroup().to_numpy() if keys else np.zeros(len(rows), int)
    return codes, np.unique(codes, return_index=True)[1]


class Setup(abc.ABC):
    """A *cell* pools the trials that the analysis cannot tell apart, or that `keys` do not.

    `rows` are finer: they also keep apart the columns in `within`, such as the participant. There is a subclass for
    each kind of response. In all of them, a cell's `endorsed` over its `trials` is what was observed.
    """

    RESPONSES: ClassVar[str]
    """What the responses are called in a result."""

    rows: pd.DataFrame
    cells: pd.DataFrame
    keys: list[str]
    cell_of_row: Int[np.ndarray, " row"]
    first_rows: Int[np.ndarray, " cell"]
    notes: tuple[str, ...]
    checksums: dict[str, str]
    rated: RatedItems | None = None

    def __init__(
        self, analysis: Analysis, keys: Sequence[str] | None = None, within: Sequence[str] = (), answered: bool = True
    ) -> None:
        if analysis.data is None:
            raise DataError("A saved fit does not hold its trials. Fit the data again for this.")
        self.analysis, people = analysis, ["participant"] * (analysis.likelihood.participants and answered)
        self._read(list(analysis.keys if keys is None else keys), [*within, *people], answered)
        self.person_of_row = distinct(self.rows, people)[0]
        self.people = int(self.person_of_row.max()) + 1
        self.problem = self._problem(answered)

    @abc.abstractmethod
    def _read(self, keys: list[str], within: list[str], answered: bool) -> None:
        """Set the attributes that the class declares."""

    @abc.abstractmethod
    def _located(self, condition: Int[np.ndarray, " cell"], counts: Counts) -> dict[str, Any]:
        """The problem's fields that say where in the model's output each cell lies."""

    @abc.abstractmethod
    def _counts(self, summed: Callable[[str], Float[np.ndarray, "person cell replicate"]]) -> Counts:
        """The counts, given the sums of a column of the rows."""

    @property
    @abc.abstractmethod
    def width(self) -> int:
        """Roughly the numbers in the model's largest table."""

    @abc.abstractmethod
    def log_scores(self, log_likelihood: Any, endorsed: Any, trials: Any) -> Any:
        """The log probability of each cell's counts, in whatever order the responses came."""

    @abc.abstractmethod
    def per_response(self, predictions: pd.DataFrame) -> float:
        """The mean log probability of one response."""

    @abc.abstractmethod
    def baselines(self, every: Sequence["Setup"], training: Counts, test: Counts) -> tuple[dict[str, HeldOut], str]:
        """The rivals that know no pragmatics, and a note on them. `every` setup compared has the same cells."""

    @abc.abstractmethod
    def respond(
        self, problem: Problem, values: Values, trials: Int[np.ndarray, "person cell"], random: np.random.Generator
    ) -> Counts:
        """Simulated responses to these trials, with a replicate for each value."""

    @abc.abstractmethod
    def as_trials(self, counts: Counts) -> pd.DataFrame:
        """A table that `fit` reads, from the counts of people who each had one trial of every item."""

    @abc.abstractmethod
    def explain(self, cell: int) -> tuple[str, str]:
        """Where a cell is, in the model's words, and what to do if its responses are impossible."""

    def curves(self, score: Score) -> pd.DataFrame:
        """What the fitted model predicts beyond the cells."""
        return pd.DataFrame()

    def presented(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table of cells, with the column names that suit these responses."""
        return table

    @property
    def item_of_row(self) -> Int[np.ndarray, " row"]:
        """What is held out together when the data name no items."""
        return self.cell_of_row

    @property
    def responses(self) -> int:
        """How many there are."""
        return int(self.rows["trials"].sum())

    def noise(self, name: str, values: Values) -> Float[np.ndarray, " #batch"]:
        """One of the likelihood's parameters, whether fitted, held or absent."""
        return values[name][0, 0] if name in values else self.analysis.held.get(name, np.zeros(1))

    def tally(self, replicate_of_row: Int[np.ndarray, " row"] | int = 0, pooled: bool = False) -> Counts:
        """The counts, with each row's in one replicate. `pooled` takes everyone as one person."""
        shape = 1 if pooled else self.people, len(self.cells), int(np.max(replicate_of_row)) + 1
        if free := machine.too_little_memory(needed := 64 * int(np.prod(shape, dtype=float))):
            raise TooLargeError(
                f"{shape[0]:,} participants × {shape[1]:,} items × {shape[2]:,} parts need about "
                f"{machine.in_units(needed)}, but {free} of memory is free. Use fewer folds, or fewer distinct items."
            )
        places = np.ravel_multi_index((self.person_of_row * (not pooled), self.cell_of_row, replicate_of_row), shape)
        return self._counts(lambda column: np.bincount(places, self.rows[column], np.prod(shape)).reshape(shape))

    def _for_everyone(self, counts: Counts) -> pd.DataFrame:
        """Every cell's keys, for each participant in turn."""
        people, cells = counts.endorsed.shape[:2]
        table = self.cells[self.keys].iloc[np.tile(np.arange(cells), people)].reset_index(drop=True)
        return table.assign(participant=np.arange(people).repeat(cells))

    def _problem(self, answered: bool) -> Problem:
        analysis, rated, shared = self.analysis, self.rated, self.analysis.shared
        columns = list(dict.fromkeys([*analysis.by.values(), *["property"] * bool(rated)]))
        condition, first = distinct(self.cells, columns)
        self.conditions = self.cells[columns].iloc[first].reset_index(drop=True)
        groupings = {name: pd.factorize(self.conditions[name], sort=True) for name in analysis.by.values()}
        self._groups = {name: labels.tolist() for name, (_, labels) in groupings.items()}
        parameters = {parameter.name: parameter for parameter in analysis.parameters}
        return Problem(
            kernel=analysis.model.kernel,
            fixed={name: parameters[name].from_host(value[..., None, None]) for name, value in analysis.held.items()},
            counts=(counts := self.tally()),
            group_of_condition={name: codes for name, (codes, _) in groupings.items()},
            form=rated.form if rated else None,
            rating_data=rated.data() if rated else {},
            property_of_condition=rated.of_cell["property"][first] if rated else None,
            referent_of_cell=rated.of_cell.get("referent") if rated else None,
            log_shared=log_shares(analysis.held[shared.name][:, None]) if shared else None,
            shared=shared.name if shared else "",
            updates_shared=bool(shared) and answered,
            unknowns=analysis.unknowns,
            groups=tuple(len(self.labels(unknown)) or 1 for unknown in analysis.unknowns),
            conditions=len(first),
            priors=tuple(analysis.densities.items()),
            latent=bool(rated and rated.ratings.referent == "latent"),
            noise=tuple(parameter.name for parameter in analysis.likelihood.parameters),
            **self._located(condition, counts),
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
            is_one = not isinstance(given, Mapping) or unknown.is_one_value(given)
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
