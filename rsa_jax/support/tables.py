"""Reading tables as people save them, and pointing at the row that is wrong."""

import csv
import dataclasses
import hashlib
import io
import itertools
import os
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import chardet
import numpy as np
import pandas as pd

from rsa_jax.support import machine
from rsa_jax.support.errors import DataError, listing, suggestion

Parsed = TypeVar("Parsed")

MOST_BYTES = 10**9
_SEPARATORS = (",", ";", "\t", "|", " ")
_MOST_TITLE_ROWS = 100
# The first byte of kana or of a common kanji. After a letter, the latter is more likely a Western apostrophe.
_SHIFT_JIS_LEAD = re.compile(rb"[\x81-\x83]|(?<![A-Za-z])[\x88-\x98]")


def _key(name: Any) -> str:
    """A column name without the case, character width and spacing that programs and people change."""
    return re.sub(r"[\s_.\-\ufeff]+", "", unicodedata.normalize("NFKC", str(name))).casefold()


@dataclasses.dataclass(frozen=True)
class Table:
    """Cells under a header. A file's cells are all text, and its index is the row number that a spreadsheet shows."""

    cells: pd.DataFrame
    name: str
    numbered: bool = True
    checksum: str = ""
    """The SHA-256 of the file, or of a DataFrame's row hashes."""

    def has(self, column: str) -> bool:
        return any(_key(column) == _key(header) for header in self.cells.columns)

    def column(self, column: str, advice: str = "") -> pd.Series:
        """The column of this name, whatever its case and spacing."""
        headers = list(self.cells.columns)
        matches = [index for index, header in enumerate(headers) if header == column]
        matches = matches or [index for index, header in enumerate(headers) if _key(header) == _key(column)]
        if len(matches) > 1:
            raise DataError(f"{self.name} has {len(matches)} columns named {column!r}. Rename all but one.")
        if not matches:
            raise DataError(
                f"{self.name} has no column {column!r}; its columns are {listing(filter(str, headers), 20)}."
                f"{suggestion(column, headers)}{advice}"
            )
        return self.cells.iloc[:, matches[0]]

    def problem(self, rows: np.ndarray, describe: Callable[[int], str], advice: str) -> DataError:
        """The error for the rows marked. `describe` says what the first of them has, given its position."""
        first, count = int(rows.argmax()), int(rows.sum())
        others = f" ({count:,} of {len(rows):,} rows are like this)" if count > 1 else ""
        where = f"Row {self.cells.index[first]} of {self.name}" if self.numbered else self.name.capitalize()
        return DataError(f"{where} has {describe(first)}{others}. {advice}")

    def parse(self, column: pd.Series, parse: Callable[[str], Parsed]) -> tuple[np.ndarray, list[Parsed]]:
        """Each row's index into the column's distinct cells, and what `parse` makes of each.

        `parse` gets stripped text, empty for a missing value. To refuse it, it raises a `ValueError` with advice.
        """
        codes, cells = pd.factorize(column, use_na_sentinel=False)
        parsed = []
        for code, cell in enumerate(cells):
            text = "" if pd.isna(cell) else unicodedata.normalize("NFC", str(cell)).strip()
            try:
                parsed.append(parse(text))
            except ValueError as advice:
                found = f"{text[:40]!r} for {column.name}" if text else f"no {column.name}"
                raise self.problem(codes == code, lambda _, found=found: found, str(advice)) from None  # type: ignore[misc]
        return codes, parsed


Source = str | os.PathLike[str] | pd.DataFrame | Table


def read_table(source: Source, expected: Iterable[str], encoding: str | None = None, name: str = "the table") -> Table:
    """Read a DataFrame, a delimited text file or an xlsx workbook.

    The header is the first row that holds the most of the `expected` names, which also settles the separator.
    `name` is what messages call a DataFrame.
    """
    if isinstance(source, Table):
        return source
    if isinstance(source, pd.DataFrame):
        in_index = [level for level in source.index.names if level is not None and level not in source.columns]
        table = _without_empty_rows(source.reset_index(in_index) if in_index else source, name)
        return dataclasses.replace(table, checksum=_frame_checksum(table.cells))
    if not isinstance(source, str | os.PathLike):
        raise DataError(f"The data must be a path or a pandas DataFrame; got {type(source).__name__}.")
    path, keys = Path(source).expanduser(), {_key(name) for name in expected}
    content = _read_bytes(path)
    if content.startswith(b"PK\x03\x04"):
        header, rows = _from_workbook(content, keys, path.name)
    else:
        header, rows = _from_text(_decode(content, encoding, path.name), keys, path.name)
    table = _under_header(header, _without_empty_rows(rows, path.name))
    return dataclasses.replace(table, checksum=hashlib.sha256(content).hexdigest())


def _read_bytes(path: Path) -> bytes:
    try:
        if (size := path.stat().st_size) > MOST_BYTES:
            raise DataError(
                f"{path} is {machine.in_units(size)}, and the limit is {machine.in_units(MOST_BYTES)}. "
                "Keep only the columns that are needed."
            )
        return path.read_bytes()
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_text(path: Path, encoding: str | None = None) -> str:
    """A text file in whatever encoding it was saved."""
    return _decode(_read_bytes(path), encoding, path.name)


def _frame_checksum(cells: pd.DataFrame) -> str:
    # Cells of Python objects, such as lists, are hashed as their text.
    as_text = cells.apply(lambda column: column.map(str) if column.dtype == object else column)
    return hashlib.sha256(pd.util.hash_pandas_object(as_text, index=False).to_numpy().tobytes()).hexdigest()


def _guessed_encoding(content: bytes) -> str | None:
    guess = chardet.detect(content, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(content) + 1)["encoding"]
    # chardet rules out Japanese unless its characters are many and varied, and a table repeats a few words.
    may_be_japanese = not (content.isascii() or str(guess).lower().startswith("utf")) and _SHIFT_JIS_LEAD.search(
        content
    )
    return "cp932" if may_be_japanese and "\ufffd" not in content.decode("cp932", "replace") else guess


def _decode(content: bytes, encoding: str | None, name: str) -> str:
    encoding = encoding or _guessed_encoding(content)
    if encoding is None:
        raise DataError(f"{name} is not text or xlsx. Save it as CSV or xlsx, or name its encoding.")
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise DataError(f"{name} cannot be read as {encoding}: {error}. Name its encoding.") from None


def _find_header(rows: Iterable[Sequence[Any]], keys: set[str]) -> tuple[tuple[int, int], int, list[str]]:
    """How well the best of the first rows serves as a header, its position, and its names."""
    named = ([str(cell).strip() for cell in row] for row in itertools.islice(rows, _MOST_TITLE_ROWS))
    scored = (
        ((found := len(keys.intersection(map(_key, names))), 0 if found else min(sum(map(bool, names)), 2)), at, names)
        for at, names in enumerate(named)
    )
    return max(scored, key=lambda candidate: candidate[0], default=((0, 0), 0, []))


def _from_text(text: str, keys: set[str], name: str) -> tuple[list[str], pd.DataFrame]:
    lines = list(itertools.islice(io.StringIO(text[: 2**20], newline=None), _MOST_TITLE_ROWS))
    try:
        candidates = {
            separator: _find_header(
                (next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines), keys
            )
            for separator in _SEPARATORS
        }
        separator = max(candidates, key=lambda separator: candidates[separator][0])
        _, at, header = candidates[separator]
        if not any(header):
            raise DataError(f"{name} is empty. It needs a header row and at least one row of data.")
        body = io.StringIO(text, newline=None).getvalue().split("\n", at + 1)[at + 1 :]
        # The columns sought repeat a few values, so categories are quick. For an identifier they would be slow.
        kinds = {place: "category" if _key(title) in keys else object for place, title in enumerate(header)}
        # One spare column shows rows that are too long. The first line fixes that width for the parser.
        rows = pd.read_csv(
            io.BytesIO((f'""{separator}' * len(header) + '""\n' * (at + 1) + "".join(body)).encode()),
            sep=separator,
            header=None,
            dtype=kinds | {len(header): "category"},
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (csv.Error, pd.errors.ParserError) as error:
        reason = str(error).strip().removeprefix("Error tokenizing data. C error: ")
        raise DataError(f"{name} is not a well-formed table: {reason}. Look for a stray separator or quote.") from None
    return header, rows.set_axis(pd.RangeIndex(1, len(rows) + 1))


def _from_workbook(content: bytes, keys: set[str], name: str) -> tuple[list[str], pd.DataFrame]:
    try:
        sheets = pd.read_excel(
            io.BytesIO(content), sheet_name=None, header=None, dtype=str, na_filter=False, engine="openpyxl"
        )
    except (zipfile.BadZipFile, OSError, KeyError, ValueError, SyntaxError):
        raise DataError(f"{name} is not a readable xlsx workbook. Save it again as xlsx or CSV.") from None
    found = {title: _find_header(sheet.itertuples(index=False), keys) for title, sheet in sheets.items()}
    best = max(score for score, _, _ in found.values())
    title, *rivals = [title for title in found if found[title][0] == best]
    if rivals and best[0]:
        raise DataError(f"{name} has the data's columns on the sheets {listing([title, *rivals])}. Save one alone.")
    _, at, header = found[title]
    return header, sheets[title].set_axis(pd.RangeIndex(1, len(sheets[title]) + 1)).iloc[at + 1 :]


def _is_blank(column: pd.Series) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(column):
        return column.isna().to_numpy()
    try:
        codes, cells = pd.factorize(column)
    except TypeError:
        codes, cells = pd.factorize(column.map(str, na_action="ignore"))
    # A missing cell has the code -1.
    return np.array([*(not str(cell).strip() for cell in cells), True])[codes]


def _without_empty_rows(cells: pd.DataFrame, name: str) -> Table:
    empty = np.ones(len(cells), dtype=bool)
    for _, column in sorted(cells.items(), key=lambda item: item[1].dtype != "category"):
        empty[empty] = _is_blank(column[empty])
    if empty.all():
        raise DataError(f"{name} has no rows of data. Add some under its header.")
    return Table(cells[~empty], name)


def _under_header(header: list[str], table: Table) -> Table:
    cells = table.cells
    if cells.shape[1] > len(header):
        too_long = ~_is_blank(cells.iloc[:, -1])
        # R writes row names with no heading above them.
        has_row_names = too_long.any() and cells.iloc[:, 0].is_unique and too_long.mean() > 0.5
        if too_long.any() and not has_row_names:
            advice = "Look for a stray separator, or a decimal comma in a comma-separated file."
            raise table.problem(too_long, lambda _: f"more cells than the header's {len(header)}", advice)
        cells = cells.iloc[:, 1:] if has_row_names else cells.iloc[:, :-1]
    return Table(cells.set_axis(header, axis="columns"), table.name)
