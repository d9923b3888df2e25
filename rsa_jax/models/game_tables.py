"""A game's tables from files, DataFrames, dicts and lists.

A file is *long*, with a column for each axis and one for the values; or *wide*, with a column for each state.
"""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from rsa_jax import cell_values
from rsa_jax.errors import DataError, ModelError
from rsa_jax.models import labelled
from rsa_jax.parameters import check_entries
from rsa_jax.support.errors import listing, suggestion
from rsa_jax.support.tables import Table, read_table

# The axis down the side of a matrix whose corner is empty.
_DOWN = {"meaning": "utterance", "qud": "qud"}


def read_all(
    given: Mapping[str, tuple[Any, str]], latents: Sequence[str], encoding: str | None
) -> dict[str, xr.DataArray]:
    """Each table from its source and its axis: its only one, or the one that runs across a wide file.

    Where files are involved, labels take the first table's case and spacing.
    """
    tables = {name: _read(name, source, axis, latents, encoding) for name, (source, axis) in given.items()}
    if not any(isinstance(source, str | os.PathLike) for source, _ in given.values()):
        return tables
    spelt: dict[Any, dict[str, str]] = {}
    for name, table in tables.items():
        for axis in table.dims:
            labels = table.get_index(axis)
            if all(isinstance(label, str) for label in labels):
                gists = labels.map(cell_values.gist)
                known = spelt.setdefault(axis, dict(zip(gists, labels, strict=True)))
                if gists.is_unique:
                    tables[name] = tables[name].assign_coords({axis: list(map(known.get, gists, labels))})
    return tables


def _read(name: str, source: Any, axis: str, latents: Sequence[str], encoding: str | None) -> xr.DataArray:
    if isinstance(source, xr.DataArray):
        return source.copy()
    if isinstance(source, pd.DataFrame) and not any(source.index.names) and not isinstance(source.index, pd.RangeIndex):
        is_long = axis in source.columns
        source = source.reset_index(drop=True) if is_long else source.rename_axis(index=_DOWN.get(name, axis))
    if isinstance(source, pd.DataFrame | str | os.PathLike):
        known = list(dict.fromkeys([_DOWN.get(name, axis), axis, *(["state", *latents] if name != "cost" else [])]))
        table = read_table(source, known, encoding, f"the {name} table")
        return _without_totals(_from_table(table, name, axis, known), table)
    if name not in _DOWN:
        if isinstance(source, pd.Series) and not isinstance(source.index, pd.RangeIndex):
            return xr.DataArray(source.to_numpy(), {axis: source.index}, [axis])
        if isinstance(source, Mapping):
            return labelled.table(list(source.values()), **{axis: source})
        if np.ndim(source) == 1:
            return xr.DataArray(np.array(source), dims=axis)
    raise ModelError(
        f"{name} must be a DataArray, a DataFrame or the path of a file; got {source!r:.60}. "
        f"rsa_jax.table gives axes to lists, as rsa_jax.table(values, {axis}=[...])."
    )


def _from_table(table: Table, name: str, axis: str, known: Sequence[str]) -> xr.DataArray:
    headers = [str(header).strip() for header in table.cells.columns]
    down = _DOWN.get(name, axis)
    if not headers[0] and not table.has(down):
        table = Table(table.cells.set_axis([down, *headers[1:]], axis="columns"), table.name)
    keys = {role: table.column(role) for role in known if table.has(role)}
    taken = [column.name for column in keys.values()]
    # Columns without a heading are row numbers, or empty.
    rest = [column for header, column in table.cells.items() if str(header).strip() and header not in taken]
    found = listing(filter(None, headers), 20)
    if name in _DOWN and down not in keys:
        raise DataError(f"{table.name} has no column {down!r}; its columns are {found}.{suggestion(down, headers)}")
    rows = {role: cell_values.labels(table, column) for role, column in keys.items()}
    if axis not in keys:
        if not rest or not (keys or len(table.cells) == 1):
            raise DataError(f"{table.name} has no column {axis!r}; its columns are {found}.{suggestion(axis, headers)}")
        across = cell_values.as_labels([column.name for column in rest])
        values = np.stack([_values(table, column, name) for column in rest], axis=1)
        return _filled(table, rows, values, {axis: across})
    if len(rest) > 1 or not (rest or name == "meaning"):
        raise DataError(
            f"{table.name} needs one column of values beside {listing(keys)}, but has "
            f"{listing(column.name for column in rest) or 'none'}. A lifted variable must be declared in latents "
            "(--latent NAME)."
        )
    # With no values, the rows list what is true.
    return _filled(table, rows, _values(table, rest[0], name) if rest else None, {})


def _without_totals(array: xr.DataArray, table: Table) -> xr.DataArray:
    for axis in array.dims:
        if cell_values.gist(str(last := array.get_index(axis)[-1])) in ("total", "totals", "sum", "grandtotal"):
            others, own = array.isel({axis: slice(-1)}), array.isel({axis: -1})
            if array.dtype.kind == "f" and others.sizes[axis] > 1 and np.allclose(others.sum([axis]), own, rtol=0.01):
                raise DataError(f"In {table.name}, the {axis} {last!r} is the sum of the others. Delete it.")
    return array


def _values(table: Table, column: pd.Series, name: str) -> np.ndarray:
    if name == "qud":
        return np.array([cell_values.gist(str(cell)) for cell in cell_values.labels(table, column)], dtype=object)
    return cell_values.degrees(table, column)


def _filled(
    table: Table, rows: Mapping[str, pd.Categorical], values: np.ndarray | None, across: dict[str, list[Any]]
) -> xr.DataArray:
    """The table that has these values at these labels."""
    sizes = {axis: len(labels.categories) for axis, labels in rows.items()}
    check_entries(table.name, sizes | {axis: len(labels) for axis, labels in across.items()})
    codes = [labels.codes for labels in rows.values()]
    places = np.ravel_multi_index(codes, [*sizes.values()]) if rows else np.zeros(1, int)
    if (repeats := pd.Index(places).duplicated()).any():
        raise table.problem(repeats, lambda _: f"the same {listing(rows)} as an earlier row", "Keep one of them.")
    axes = {axis: labels.categories for axis, labels in rows.items()}
    listed = np.bincount(places, minlength=int(np.prod([*sizes.values()]))).reshape([*sizes.values()]) > 0
    if values is None:
        return labelled.table(listed, **axes)
    if not listed.all():
        gap = labelled.place(labelled.table(listed, **axes), ~listed)
        raise DataError(f"{table.name} has no row for {gap}. Add one, even if its value is 0.")
    return labelled.table(values[places.argsort()].reshape(*sizes.values(), *values.shape[1:]), **axes, **across)
