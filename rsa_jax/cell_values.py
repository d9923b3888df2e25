"""What the cells of a column mean: counts, responses, prevalences and groups, as people write them."""

import functools
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rsa_jax.errors import ParameterError
from rsa_jax.support.tables import Table

_YES = ("1", "true", "yes", "agree", "t", "y")
_NO = ("0", "false", "no", "disagree", "f", "n")
_MISSING = ("", "na", "n/a", "nan", "null", "#n/a")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


def _parsed(table: Table, column: pd.Series, parse: Any) -> np.ndarray:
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


def tallies(table: Table, column: pd.Series) -> np.ndarray:
    return _parsed(table, column, _count)


def counts(table: Table, endorsed_column: pd.Series, trials_column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    endorsed, trials = tallies(table, endorsed_column), tallies(table, trials_column)
    if (excess := endorsed > trials).any():
        advice = "Are the two columns swapped?" if (endorsed >= trials).all() else "Correct one of the two counts."
        raise table.problem(
            excess, lambda row: f"{endorsed[row]:.0f} endorsements out of {trials[row]:.0f} trials", advice
        )
    return endorsed, trials


def numbers(table: Table, column: pd.Series) -> np.ndarray:
    def number(text: str) -> float:
        if not math.isfinite(value := _number(text, "It must be a number.")):
            raise ValueError("It must be finite.")
        return value

    return _parsed(table, column, number)


def degrees(table: Table, column: pd.Series) -> np.ndarray:
    """Numbers, percentages, or truth values as 1 and 0."""
    words = dict.fromkeys(_YES, 1.0) | dict.fromkeys(_NO, 0.0)

    def degree(text: str) -> float:
        if text.casefold() in words:
            return words[text.casefold()]
        number = _number(text.removesuffix("%").strip(), "It must be a number, true or false. Write 0 for none.")
        return number / 100 if text.endswith("%") else number

    return _parsed(table, column, degree)


def is_missing(text: str) -> bool:
    return text.casefold() in _MISSING


def missing(table: Table, column: pd.Series) -> np.ndarray:
    return _parsed(table, column, is_missing) == 1


def word(label: Any) -> str:
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", str(label).strip().casefold())


def responses(table: Table, column: pd.Series, labels: Mapping[Any, Any], advice: str) -> np.ndarray:
    """1, 0, or NaN for no response. `labels` say what other words mean, and come before the usual ones."""
    meanings = dict.fromkeys(_YES, 1.0) | dict.fromkeys(_NO, 0.0) | dict.fromkeys(_MISSING, math.nan)
    given = {}
    for label, meaning in labels.items():
        if (meant := "" if meaning is None else word(meaning)) not in meanings:
            raise ParameterError(f"labels gives {label!r} the meaning {meaning!r}. Use 1, 0, or 'NA' for no response.")
        given[word(label)] = meanings[meant]
    meanings |= given

    def response(text: str) -> float:
        if word(text) not in meanings:
            raise ValueError(advice)
        return meanings[word(text)]

    return _parsed(table, column, response)


def _share(noun: str, text: str) -> tuple[float, bool]:
    advice = f"A {noun} must be a number from 0 to 1, or a percentage from 0 to 100."
    value = _number(text.removesuffix("%").strip(), advice)
    if not 0 <= value <= 100:
        raise ValueError(advice)
    return value, text.endswith("%")


def prevalences(
    table: Table, column: pd.Series, scale: str | None, flag: str = "--scale", noun: str = "prevalence"
) -> tuple[np.ndarray, list[str]]:
    """Proportions, and a note if the column was read as percentages."""
    if scale not in (None, "proportion", "percent"):
        raise ParameterError(f"scale must be 'proportion' (0 to 1) or 'percent' (0 to 100); got {scale!r}.")
    codes, parsed = table.parse(column, functools.partial(_share, noun))
    values, marked = (np.array(part)[codes] for part in zip(*parsed, strict=True))
    above_one, fractions = ~marked & (values > 1), ~marked & (values > 0) & (values < 1)

    def describe(row: int) -> str:
        return f"a {noun} of {values[row]:g}"

    if scale == "proportion" and above_one.any():
        raise table.problem(above_one, describe, "Proportions end at 1. Correct it, or use the scale 'percent'.")
    percents = marked | above_one
    # Beside "30%", a bare 1 could be either end of the scale.
    doubtful = fractions | (~marked & (values == 1) & marked.any())
    if scale is None and percents.any() and doubtful.any():
        rare, other = (percents, "proportions") if percents.sum() <= doubtful.sum() else (doubtful, "percentages")
        advice = (
            f"Other rows look like {other}, so the column mixes scales. Correct it, or pass "
            f"scale='percent' ({flag} percent) if every value is a percentage."
        )
        raise table.problem(rare, describe, advice)
    in_percent = marked | (scale == "percent" or (scale is None and percents.any()))
    notes = [f"Read {column.name} as percentages, from 0 to 100."] if in_percent.any() else []
    return np.where(in_percent, values / 100, values), notes


def as_labels(names: Sequence[Any]) -> list[Any]:
    """An axis's labels: numbers if they all are, and otherwise text."""
    texts = [unicodedata.normalize("NFC", str(name)).strip() for name in names]
    if not all(_NUMBER.fullmatch(text) and not re.fullmatch(r"0\d+|[1-9]\d{0,2},\d{3}", text) for text in texts):
        return texts
    values = [_number(text, "") for text in texts]
    return [int(value) for value in values] if all(value.is_integer() for value in values) else values


def labels(table: Table, column: pd.Series) -> pd.Categorical:
    """A column of an axis's labels, whose categories are in the order of their first rows."""
    codes, names = pd.factorize(groups(table, column))
    merged, distinct = pd.factorize(pd.Index(as_labels(list(names))))
    return pd.Categorical.from_codes(merged[codes], distinct)


def _group(text: str) -> str:
    if not text:
        raise ValueError("Every row needs a group. Fill it in, or drop the row.")
    return text


def gist(name: str) -> str:
    """What is left of a group's name without the slips that would split one group in two."""
    return re.sub(r"[\s\x00\u200b]+|[.,;]+$", "", unicodedata.normalize("NFKC", name)).casefold()


def groups(table: Table, column: pd.Series) -> pd.Categorical:
    codes, names = table.parse(column, _group)
    spellings: dict[str, str] = {}
    for code, name in enumerate(names):
        if (first := spellings.setdefault(gist(name), name)) != name:
            found = f"{name!r} for {column.name}"
            advice = f"An earlier row has {first!r}. Spell them alike, or give them clearly different names."
            raise table.problem(codes == code, lambda _, found=found: found, advice)  # type: ignore[misc]
    labels: Any = names
    if pd.api.types.is_numeric_dtype(column):
        labels = column.unique()
    elif all(re.fullmatch(r"0|-?[1-9]\d{0,17}", name) for name in names):
        labels = [int(name) for name in names]
    return pd.Categorical(labels)[codes]
