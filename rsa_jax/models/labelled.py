"""The labelled tables that a model is built from: making them, and matching them up by label."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from rsa_jax.errors import ModelError
from rsa_jax.parameters import check_entries
from rsa_jax.support.errors import listing, suggestion

Labelled = TypeVar("Labelled", xr.DataArray, xr.Dataset)


def index_of(labels: Iterable[Any]) -> pd.Index:
    """Labels as an index, in which a tuple stays one label."""
    return labels if isinstance(labels, pd.Index) else pd.Index(list(labels), tupleize_cols=False)


def table(values: Callable[..., Any] | Any = None, /, **axes: Iterable[Any]) -> xr.DataArray:
    """A labelled table, with a keyword for each axis.

    `values` is nested lists in the order of the axes, one number for every entry, or a function that takes one label
    of each axis. Without it, the table holds the labels of its one axis.

        table(lambda word, thing: word in thing, utterance=["blue", "square"], state=["blue square", "blue circle"])
    """
    indexes = {axis: index_of(labels) for axis, labels in axes.items()}
    sizes = {axis: len(index) for axis, index in indexes.items()}
    check_entries("This table", sizes)
    if values is None and len(indexes) == 1:
        [values] = indexes.values()
    elif callable(values):
        values = np.reshape([values(*labels) for labels in itertools.product(*indexes.values())], [*sizes.values()])
    try:
        array = np.asarray(values)
    except ValueError:
        raise ModelError(f"The rows of this table over {listing(axes)} differ in length.") from None
    if values is None or array.shape not in ((), tuple(sizes.values())):
        expected = " × ".join(f"{size} {axis}" for axis, size in sizes.items())
        raise ModelError(f"A table of {expected} needs values of that shape, but they have {array.shape}.")
    return with_labels(xr.DataArray(np.broadcast_to(array, [*sizes.values()]).copy(), dims=list(indexes)), indexes)


def with_labels(result: Labelled, axes: Mapping[Any, Any]) -> Labelled:
    """A table or a Dataset with these labels. A `MultiIndex` brings its levels, so that the axis can be unstacked."""
    stacked = {axis: labels for axis, labels in axes.items() if isinstance(labels, pd.MultiIndex)}
    for axis, labels in stacked.items():
        result = result.assign_coords(xr.Coordinates.from_pandas_multiindex(labels, axis))
    flat = {axis: (axis, labels) for axis, labels in axes.items() if axis not in stacked}
    return result.assign_coords(flat) if flat else result


def place(array: xr.DataArray, marked: np.ndarray) -> str:
    """The first marked entry, in the table's own labels."""
    position = np.unravel_index(marked.argmax(), marked.shape)
    labels = (array.get_index(axis)[at : at + 1].tolist()[0] for axis, at in zip(array.dims, position, strict=True))
    return ", ".join(f"{axis}={label!r}" for axis, label in zip(array.dims, labels, strict=True))


def _check_alike(axis: str, name: str, labels: pd.Index, first: str, known: pd.Index) -> None:
    ours, theirs = set(labels), set(known)
    extra, lacking = [label for label in labels if label not in theirs], [label for label in known if label not in ours]
    if extra:
        raise ModelError(
            f"{name} has the {axis} {extra[0]!r}, which {first} lacks.{suggestion(extra[0], lacking)} "
            f"{first} has {listing(map(repr, known))}. Tables are matched by label."
        )
    if lacking:
        raise ModelError(f"{name} lacks the {axis} {lacking[0]!r}, which {first} has. Give it a value, even if 0.")


def aligned(tables: Mapping[str, xr.DataArray]) -> tuple[dict[str, pd.Index], dict[str, xr.DataArray]]:
    """Each axis's labels, in the order of the first table that gives them, and the tables in that order.

    A table without labels on an axis is matched by position there.
    """
    axes: dict[str, pd.Index] = {}
    source: dict[str, str] = {}
    uses = [(name, array, axis) for name, array in tables.items() for axis in array.dims]
    for name, array, axis in sorted(uses, key=lambda use: use[2] not in use[1].indexes):
        labels = array.get_index(axis)
        if not isinstance(axis, str) or array.dims.count(axis) > 1 or labels.empty:
            raise ModelError(f"{name} is over {listing(array.dims)}. Each axis needs its own name, and a label.")
        if labels.has_duplicates:
            raise ModelError(f"{name} has the {axis} {labels[labels.duplicated()].tolist()[0]!r} twice. List it once.")
        known, first = axes.setdefault(axis, labels), source.setdefault(axis, name)
        if axis in array.indexes and not labels.equals(known):
            _check_alike(axis, name, labels, first, known)
        elif len(labels) != len(known):
            raise ModelError(f"{name} has {len(labels)} entries along {axis!r}, where {first} has {len(known)}.")

    def in_order(array: xr.DataArray) -> xr.DataArray:
        moved = {a: index for a, index in array.indexes.items() if a in array.dims and not index.equals(axes[a])}
        array = array.isel({axis: index.get_indexer(axes[axis]) for axis, index in moved.items()})
        return with_labels(array, {axis: axes[str(axis)] for axis in array.dims if axis not in array.indexes})

    return axes, {name: in_order(array) for name, array in tables.items()}


def numbers(name: str, array: xr.DataArray) -> np.ndarray:
    """A table's own copy of its values. Text becomes codes, which say only which entries are alike."""
    if (missing := array.isnull().values).any():
        raise ModelError(f"{name} has no value at {place(array, missing)}. Fill it in.")
    values = array.values
    if values.dtype.kind == "O":
        values = pd.Series(values.ravel()).infer_objects().to_numpy()
    if values.dtype.kind not in "biuf":
        values = pd.factorize(values.ravel())[0]
    return values.astype(float).reshape(array.shape)
