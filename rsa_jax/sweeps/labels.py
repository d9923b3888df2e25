"""Turning a described result into a Dataset."""

import weakref
from typing import Any

import xarray as xr

from rsa_jax.model import Model
from rsa_jax.models.labelled import with_labels
from rsa_jax.sweeps.description import Description

# Indexing an axis takes longer than a prediction does.
_INDEXED: weakref.WeakKeyDictionary[Model, dict[str, xr.Coordinates]] = weakref.WeakKeyDictionary()


def label(model: Model, described: Description) -> xr.Dataset:
    coordinates: dict[Any, Any] = {}
    indexes: dict[Any, xr.Index] = {}
    for name, variable in described.coordinates.items():
        if variable.dims == (name,):
            part = _labels_of(model, name) if name in model.axes else xr.Coordinates({name: variable})
            coordinates |= part.variables
            indexes |= part.xindexes
        else:
            coordinates[name] = variable
    return xr.Dataset(described.variables, xr.Coordinates(coordinates, indexes), described.attributes)


def _labels_of(model: Model, axis: str) -> xr.Coordinates:
    if axis not in (known := _INDEXED.setdefault(model, {})):
        known[axis] = with_labels(xr.Dataset(), {axis: model.axes[axis]}).coords
    return known[axis]
