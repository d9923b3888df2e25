"""Choices and slider ratings: from a table of trials to checked rows in a model's own labels."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rsa_jax import cell_values
from rsa_jax.data import Columns
from rsa_jax.errors import DataError, ParameterError
from rsa_jax.support.errors import listing, suggestion
from rsa_jax.support.tables import Table

ROLES = ("response", "count", "rating")
_NO_RESPONSE = -1


def shown(labels: Any) -> pd.Index:
    """An axis's labels as a table shows them: as they are, or as text if they are tuples or of mixed types."""
    index = pd.Index(labels, tupleize_cols=False)
    if index.dtype != object:
        return index
    return pd.Index([listing(label, 100) if isinstance(label, tuple) else str(label) for label in index])


def positions(
    table: Table, column: pd.Series, axis: str, labels: pd.Index, synonyms: Mapping[Any, Any] | None = None
) -> np.ndarray:
    """Each row's place among the labels. With `synonyms`, the column holds responses, and one that is missing is -1."""
    exact = {str(label): at for at, label in enumerate(labels)}
    gists = pd.Series(range(len(labels)), [cell_values.gist(str(label)) for label in labels])
    loose = gists[~gists.index.duplicated(keep=False)].to_dict()
    meant = {cell_values.word(label): str(meaning) for label, meaning in (synonyms or {}).items()}

    def position(text: str) -> int:
        text = meant.get(cell_values.word(text), text)
        if (found := exact.get(text, loose.get(cell_values.gist(text.strip("()"))))) is not None:
            return found
        if labels.dtype.kind in "iuf" and not isinstance(number := cell_values.as_labels([text])[0], str):
            nearest = int(np.abs(labels.to_numpy() - number).argmin())
            if math.isclose(labels[nearest], number, rel_tol=1e-9, abs_tol=1e-12):
                return nearest
        if synonyms is not None and cell_values.is_missing(text):
            return _NO_RESPONSE
        advice = " Or say what it means, with labels={LABEL: ...} (--label LABEL=...)." * (synonyms is not None)
        raise ValueError(f"The model's {axis} is one of {listing(labels)}.{suggestion(text, labels)}{advice}")

    codes, found = table.parse(column, position)
    return np.array(found)[codes]


def choices(
    found: Columns, axis: str, labels: pd.Index, synonyms: Mapping[Any, Any], notes: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows, the option chosen in each, and how many times. A row of counts by option appears once for each."""
    table, rows = found.table, np.arange(len(found.table.cells))
    if not (found.has("response") or found.has(axis)):
        if not all(table.has(str(label)) for label in labels):
            raise DataError(
                f"{table.name} needs a column 'response' with the {axis} chosen, or a column of counts for each; "
                f"its columns are {listing(table.cells.columns, 20)}. Name yours with columns={{'response': NAME}} "
                "(--column response=NAME)."
            )
        counts = np.stack([cell_values.tallies(table, table.column(str(label))) for label in labels], axis=1)
        return rows.repeat(len(labels)), np.tile(np.arange(len(labels)), len(rows)), counts.ravel()
    chosen = positions(table, found["response" if found.has("response") else axis], axis, labels, synonyms)
    counts = cell_values.tallies(table, found["count"]) if found.has("count") else np.ones(len(rows))
    answered = _noting_gaps(chosen != _NO_RESPONSE, notes)
    return rows[answered], chosen[answered], counts[answered]


def ratings(
    found: Columns, ends: tuple[float, float] | None, scale: str | None, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have a rating, and each as a share of the slider's length."""
    role = "response" if found.has("response") and not found.has("rating") else "rating"
    answered = _noting_gaps(~cell_values.missing(found.table, found[role]), notes)
    if not answered.any():
        return np.empty(0, int), np.empty(0)
    table, column = (kept := found.only(answered)).table, kept[role]
    if ends is None:
        shares, remarks = cell_values.prevalences(table, column, scale, noun="rating")
        if remarks and scale is None and shares.max() <= 0.1 and "%" not in "".join(map(str, column.unique())):
            raise DataError(
                f"The ratings in {table.name} run up to {100 * shares.max():g}, so they may not be percentages. Give "
                "the slider's ends, as ends=(1, 7) (--ends 1:7)."
            )
        notes += remarks
        return np.flatnonzero(answered), shares
    if scale is not None:
        raise ParameterError("The slider's ends already say what its scale is. Drop scale.")
    values, (low, high) = cell_values.numbers(table, column), ends
    if (beyond := (values < low) | (values > high)).any():
        raise table.problem(beyond, lambda row: f"a rating of {values[row]:g}", f"The slider is {low:g} to {high:g}.")
    return np.flatnonzero(answered), (values - low) / (high - low)


def _noting_gaps(answered: np.ndarray, notes: list[str]) -> np.ndarray:
    if missing := int((~answered).sum()):
        notes.append(f"Left out {missing:,} of {len(answered):,} rows, which have no response.")
    return answered


def keys_of(found: Columns, names: Sequence[str], axes: Mapping[str, pd.Index]) -> pd.DataFrame:
    """These columns: in the model's labels where they are its axes, and otherwise as groups."""

    def column(name: str) -> Any:
        if name in axes:
            return axes[name][positions(found.table, found[name], name, axes[name])]
        groups = cell_values.groups(found.table, found[name])
        return groups.astype(groups.categories.dtype)

    return pd.DataFrame({name: column(name) for name in names}, pd.RangeIndex(len(found.table.cells)))
