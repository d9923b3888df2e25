"""Endorsement data: from counts or single trials to one checked row for each group and prevalence."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rsa_jax import cell_values
from rsa_jax.errors import DataError, ParameterError
from rsa_jax.support.errors import listing, suggestion
from rsa_jax.support.tables import Source, Table, read_table

ROLES = ("prevalence", "endorsed", "trials", "response")
OPTIONAL_ROLES = ("kind", "property", "participant", "pass")
RESULT_COLUMNS = ("observed", "predicted", "conditioned", "log_score", "endorsement")
_RESPONSE_ADVICE = (
    "Write responses as 1/0, true/false, yes/no or agree/disagree, or say what it means with "
    "labels={LABEL: 1} (--label LABEL=1)."
)


@dataclasses.dataclass(frozen=True)
class Columns:
    """A table's columns by their roles. `mapped` gives the user's own names for some."""

    table: Table
    mapped: Mapping[str, str]
    roles: Sequence[str]
    whose: str = ""

    def __post_init__(self) -> None:
        for role in self.mapped:
            if role not in self.roles:
                raise ParameterError(
                    f"columns maps {role!r}, which is not one of {listing(self.roles)}.{suggestion(role, self.roles)} "
                    "Put that name first and your column's second."
                )

    def has(self, role: str) -> bool:
        return role in self.mapped or self.table.has(role)

    def __getitem__(self, role: str) -> pd.Series:
        option, flag = (f"{self.whose} columns", "--ratings-column") if self.whose else ("columns", "--column")
        how = f" Name yours with {option}={{{role!r}: NAME}} ({flag} {role}=NAME)."
        return self.table.column(
            self.mapped.get(role, role), how if self.whose or role in (*ROLES, *OPTIONAL_ROLES, "rating") else ""
        )

    def only(self, rows: np.ndarray) -> "Columns":
        return dataclasses.replace(self, table=dataclasses.replace(self.table, cells=self.table.cells[rows]))

    def passing(self, catch: Source, encoding: str | None, notes: list[str], checksums: dict[str, str]) -> "Columns":
        """The rows of the participants who pass in every one of their rows of a catch table."""
        names = [self.mapped.get(role, role) for role in ("participant", "pass")]
        checks = dataclasses.replace(self, table=read_table(catch, names, encoding, "the catch table"))
        table, advice = checks.table, "Write whether each participant passed as 1/0, true/false or yes/no."
        passed = cell_values.responses(table, checks["pass"], {"pass": 1, "fail": 0}, advice)
        if np.isnan(passed).any():
            raise table.problem(np.isnan(passed), lambda _: f"no {names[1]}", advice)
        checked, people = (cell_values.groups(one.table, one["participant"]) for one in (checks, self))
        verdicts = pd.Series(passed).groupby(np.array([cell_values.gist(str(who)) for who in checked])).min()
        passes = verdicts.reindex([cell_values.gist(str(who)) for who in people.categories]).to_numpy()
        if (unchecked := np.isnan(passes)[people.codes]).any():
            advice = f"{table.name} has no row for them. Add one, or drop their rows."
            raise self.table.problem(unchecked, lambda row: f"the participant {str(people[row])!r}", advice)
        if not passes.any():
            raise DataError(
                f"No participant in {self.table.name} passes in {table.name}. Check its column {names[1]!r}."
            )
        notes.append(f"Kept the {passes.sum():,.0f} of {len(passes):,} participants in {self.table.name} who passed.")
        checksums[table.name] = table.checksum
        return self.only(passes[people.codes] == 1)


@dataclasses.dataclass(frozen=True)
class Endorsements:
    """Counts with columns for each grouping, then any `prevalence`, `endorsed` and `trials`, sorted.

    `first_rows` is each one's first position among the table's `row_names`. `notes` says what was assumed or left out.
    """

    counts: pd.DataFrame
    first_rows: np.ndarray
    row_names: pd.Index
    notes: tuple[str, ...]
    checksums: dict[str, str]


def open_table(source: Source, groupings: Sequence[str], columns: Mapping[str, str], encoding: str | None) -> Table:
    for name in groupings:
        if not isinstance(name, str) or name in (*ROLES, *RESULT_COLUMNS):
            raise ParameterError(f"Cannot group by {name!r}. Name one column of conditions, such as a context.")
    return read_table(source, [columns.get(role, role) for role in (*ROLES, *groupings)], encoding)


def read_endorsements(
    source: Source,
    groupings: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    scale: str | None = None,
    encoding: str | None = None,
    labels: Mapping[Any, Any] | None = None,
    catch: Source | None = None,
    *,
    stated: bool = True,
    answered: bool = True,
) -> Endorsements:
    """Read and check a table. The arguments are those of `fit`; `groupings` are the columns to keep apart.

    `stated` says whether rows have a prevalence. Rows that are not `answered` are items alone, read as one trial each.
    """
    columns = dict(columns or {})
    table = open_table(source, groupings, columns, encoding)
    found = Columns(table, columns, list(dict.fromkeys([*ROLES, *OPTIONAL_ROLES, *groupings])))
    notes: list[str] = []
    checksums = {table.name: table.checksum}
    if catch is not None:
        found = found.passing(catch, encoding, notes, checksums)
        table = found.table
    prevalences = {}
    if stated:
        prevalences["prevalence"], remarks = cell_values.prevalences(table, found["prevalence"], scale)
        notes += remarks
    endorsed: np.ndarray
    trials: np.ndarray
    if not answered:
        endorsed, trials = np.zeros(len(table.cells)), np.ones(len(table.cells))
    elif _holds_counts(found):
        endorsed, trials = cell_values.counts(table, found["endorsed"], found["trials"])
    else:
        responses = cell_values.responses(table, found["response"], labels or {}, _RESPONSE_ADVICE)
        endorsed, trials = responses == 1, ~np.isnan(responses)
        if missing := int((~trials).sum()):
            notes.append(f"Left out {missing:,} of {len(trials):,} rows, which have no response.")
    if not trials.any():
        raise DataError(f"{table.name} has no trials with a response. There is nothing to fit.")

    keys = {name: cell_values.groups(table, found[name]) for name in groupings} | prevalences
    rows = pd.DataFrame(keys | {"endorsed": endorsed.astype(np.int64), "trials": trials.astype(np.int64)})
    grouped = rows[rows["trials"] > 0].assign(response=lambda kept: kept.index).groupby(list(keys), observed=True)
    counts = grouped.agg({"endorsed": "sum", "trials": "sum", "response": "first"}).reset_index()
    for name in groupings:
        counts[name] = counts[name].astype(counts[name].cat.categories.dtype)
    first_rows = counts.pop("response").to_numpy()
    return Endorsements(counts, first_rows, table.cells.index, tuple(notes), checksums)


def _holds_counts(found: Columns) -> bool:
    table, mapped = found.table, found.mapped
    if "response" in mapped or "endorsed" in mapped or "trials" in mapped:
        return "response" not in mapped
    has = {role: found.has(role) for role in ROLES}
    if has["endorsed"] and has["trials"] and has["response"]:
        raise DataError(
            f"{table.name} has both counts and a response column. Say which to fit, with "
            "columns={'response': 'response'} or {'endorsed': 'endorsed'} (--column endorsed=endorsed)."
        )
    if not (has["endorsed"] or has["trials"] or has["response"]):
        raise DataError(
            f"{table.name} needs columns 'endorsed' and 'trials', or one 'response' a row; its columns are "
            f"{listing(table.cells.columns, 20)}. Name yours with columns={{'response': NAME}} "
            "(--column response=NAME)."
        )
    return not has["response"]
