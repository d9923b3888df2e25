"""Endorsement data: from counts or single trials to one checked row for each group and prevalence."""

import dataclasses
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rsa_jax.errors import DataError, ParameterError
from rsa_jax.support.errors import listing, suggestion
from rsa_jax.support.tables import Source, Table, read_table

ROLES = ("prevalence", "endorsed", "trials", "response")
_RESULT_COLUMNS = ("observed", "predicted", "endorsement")
_YES = ("1", "true", "yes", "agree", "t", "y")
_NO = ("0", "false", "no", "disagree", "f", "n")
_MISSING = ("", "na", "n/a", "nan", "null", "#n/a")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


@dataclasses.dataclass(frozen=True)
class Endorsements:
    """Counts with columns for each grouping, then `prevalence`, `endorsed` and `trials`, sorted.

    `notes` says what was assumed or left out in reading them.
    """

    counts: pd.DataFrame
    notes: tuple[str, ...]


def read_endorsements(
    source: Source,
    groupings: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    scale: str | None = None,
    encoding: str | None = None,
) -> Endorsements:
    """Read and check a table. The arguments are those of `fit`; `groupings` are the columns to keep apart."""
    columns = dict(columns or {})
    _check_options(groupings, columns, scale)
    named = {role: columns.get(role, role) for role in (*ROLES, *groupings)}
    table = read_table(source, named.values(), encoding)

    def column(role: str) -> pd.Series:
        how = f" Name yours with columns={{{role!r}: NAME}} (--column {role}=NAME)." if role in ROLES else ""
        return table.column(named[role], how)

    prevalence, notes = _prevalences(table, column("prevalence"), scale)
    if _holds_counts(table, named, columns):
        endorsed, trials = _counts(table, column("endorsed"), column("trials"))
    else:
        responses = _values(table, column("response"), _response)
        endorsed, trials = responses == 1, ~np.isnan(responses)
        if missing := int((~trials).sum()):
            notes.append(f"Left out {missing:,} of {len(trials):,} rows, which have no response.")
    if not trials.any():
        raise DataError(f"{table.name} has no trials with a response. There is nothing to fit.")

    keys = {name: _groups(table, column(name)) for name in groupings} | {"prevalence": prevalence}
    rows = pd.DataFrame(keys | {"endorsed": endorsed.astype(np.int64), "trials": trials.astype(np.int64)})
    counts = rows[rows["trials"] > 0].groupby(list(keys), observed=True).sum().reset_index()
    for name in groupings:
        counts[name] = counts[name].astype(counts[name].cat.categories.dtype)
    return Endorsements(counts, tuple(notes))


def _check_options(groupings: Sequence[str], columns: Mapping[str, str], scale: str | None) -> None:
    if scale not in (None, "proportion", "percent"):
        raise ParameterError(f"scale must be 'proportion' (0 to 1) or 'percent' (0 to 100); got {scale!r}.")
    for name in groupings:
        if not isinstance(name, str) or name in (*ROLES, *_RESULT_COLUMNS):
            raise ParameterError(f"Cannot group by {name!r}. Name one column of conditions, such as a context.")
    for role in columns:
        if role not in (*ROLES, *groupings):
            raise ParameterError(
                f"columns maps {role!r}, which is not one of {listing((*ROLES, *groupings))}.{suggestion(role, ROLES)} "
                "Put that name first and your column's second."
            )


def _holds_counts(table: Table, named: Mapping[str, str], mapped: Mapping[str, str]) -> bool:
    if "response" in mapped or "endorsed" in mapped or "trials" in mapped:
        return "response" not in mapped
    has = {role: table.has(named[role]) for role in ROLES}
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


def _values(table: Table, column: pd.Series, parse: Any) -> np.ndarray:
    codes, parsed = table.parse(column, parse)
    return np.array(parsed, dtype=float)[codes]


def _number(text: str, advice: str) -> float:
    text = unicodedata.normalize("NFKC", text)
    if not _NUMBER.fullmatch(text):
        raise ValueError(advice)
    return float(text.replace(",", "."))


def _count(text: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
        raise ValueError("That could be thousands or a decimal. Write counts as bare digits.")
    advice = "A count must be a whole number, 0 or more."
    count = _number(re.sub(r"(?<=\d)[\s'](?=\d{3})", "", text), advice)
    if not 0 <= count <= 2**53 or count % 1:
        raise ValueError(advice)
    return count


def _counts(table: Table, endorsed_column: pd.Series, trials_column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    endorsed, trials = _values(table, endorsed_column, _count), _values(table, trials_column, _count)
    if (excess := endorsed > trials).any():
        advice = "Are the two columns swapped?" if (endorsed >= trials).all() else "Correct one of the two counts."
        raise table.problem(
            excess, lambda row: f"{endorsed[row]:.0f} endorsements out of {trials[row]:.0f} trials", advice
        )
    return endorsed, trials


def _response(text: str) -> float:
    word = re.sub(r"^([01])[.,]0+$", r"\1", text.casefold())
    if word in _MISSING:
        return math.nan
    if word not in _YES + _NO:
        raise ValueError("Write responses as 1/0, true/false, yes/no or agree/disagree.")
    return word in _YES


def _prevalence(text: str) -> tuple[float, bool]:
    advice = "A prevalence must be a number from 0 to 1, or a percentage from 0 to 100."
    value = _number(text.removesuffix("%").strip(), advice)
    if not 0 <= value <= 100:
        raise ValueError(advice)
    return value, text.endswith("%")


def _prevalences(table: Table, column: pd.Series, scale: str | None) -> tuple[np.ndarray, list[str]]:
    codes, parsed = table.parse(column, _prevalence)
    values, marked = (np.array(part)[codes] for part in zip(*parsed, strict=True))
    above_one, fractions = ~marked & (values > 1), ~marked & (values > 0) & (values < 1)

    def describe(row: int) -> str:
        return f"a prevalence of {values[row]:g}"

    if scale == "proportion" and above_one.any():
        raise table.problem(above_one, describe, "Proportions end at 1. Correct it, or use the scale 'percent'.")
    percents = marked | above_one
    # Beside "30%", a bare 1 could be either end of the scale.
    doubtful = fractions | (~marked & (values == 1) & marked.any())
    if scale is None and percents.any() and doubtful.any():
        rare, other = (percents, "proportions") if percents.sum() <= doubtful.sum() else (doubtful, "percentages")
        advice = (
            f"Other rows look like {other}, so the column mixes scales. Correct it, or pass "
            "scale='percent' (--scale percent) if every value is a percentage."
        )
        raise table.problem(rare, describe, advice)
    in_percent = marked | (scale == "percent" or (scale is None and percents.any()))
    notes = [f"Read {column.name} as percentages, from 0 to 100."] if in_percent.any() else []
    return np.where(in_percent, values / 100, values), notes


def _group(text: str) -> str:
    if not text:
        raise ValueError("Every row needs a group. Fill it in, or drop the row.")
    return text


def _gist(name: str) -> str:
    """What is left of a group's name without the slips that would split one group in two."""
    return re.sub(r"[\s\x00\u200b]+|[.,;]+$", "", unicodedata.normalize("NFKC", name)).casefold()


def _groups(table: Table, column: pd.Series) -> pd.Categorical:
    codes, names = table.parse(column, _group)
    spellings: dict[str, str] = {}
    for code, name in enumerate(names):
        if (first := spellings.setdefault(_gist(name), name)) != name:
            found = f"{name!r} for {column.name}"
            advice = f"An earlier row has {first!r}. Spell them alike, or give them clearly different names."
            raise table.problem(codes == code, lambda _, found=found: found, advice)  # type: ignore[misc]
    labels: Any = names
    if pd.api.types.is_numeric_dtype(column):
        labels = column.unique()
    elif all(re.fullmatch(r"0|-?[1-9]\d{0,17}", name) for name in names):
        labels = [int(name) for name in names]
    return pd.Categorical(labels)[codes]
