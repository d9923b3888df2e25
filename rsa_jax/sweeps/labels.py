"""Turning a sweep's raw arrays into a labelled Dataset that records every parameter."""

import weakref
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from rsa_jax.model import Model
from rsa_jax.models.labelled import with_labels
from rsa_jax.parameters import Vector
from rsa_jax.sweeps.space import Space

# Indexing an axis takes longer than a prediction does.
_INDEXED: weakref.WeakKeyDictionary[Model, dict[str, xr.Coordinates]] = weakref.WeakKeyDictionary()


def label(model: Model, space: Space, arrays: Mapping[str, Any]) -> xr.Dataset:
    """Arrays with the swept dimensions first, and then their own."""
    variables = {name: ([*space.sizes, *model.outputs[name]], array) for name, array in arrays.items()}
    coordinates: dict[Hashable, Any] = dict(space.labels)
    attributes: dict[str, Any] = {}
    used = [axis for name in arrays for axis in model.outputs[name]]
    for setting in space.settings:
        parameter, dims = setting.parameter, setting.dims
        if isinstance(parameter, Vector):
            if not dims:
                # As a coordinate it would add its axis to a Dataset that has no other use for it.
                attributes[parameter.name] = setting.values.tolist()
                continue
            used.append(parameter.axis)
            if (rows := parameter.row_dimension) in dims:
                coordinates.setdefault(rows, np.arange(space.sizes[rows]))
            dims = (*dims, parameter.axis)
        # A copy, so that the result does not change with the caller's array.
        values = xr.Variable(dims, setting.values.copy())
        taken = parameter.name in space.labels and not space.labels[parameter.name].equals(values)
        clashes = taken or (parameter.name in space.sizes and dims != (parameter.name,))
        coordinates[f"{parameter.name}_value" if clashes else parameter.name] = values
    swept = xr.Coordinates({dim: coordinates.pop(dim) for dim in space.sizes if dim in coordinates})
    parts = [swept, *(_labels_of(model, axis) for axis in dict.fromkeys(used))]
    indexed = {name: variable for part in parts for name, variable in part.variables.items()}
    indexes = {name: index for part in parts for name, index in part.xindexes.items()}
    return xr.Dataset(variables, xr.Coordinates(indexed | coordinates, indexes), attributes)


def _labels_of(model: Model, axis: str) -> xr.Coordinates:
    if axis not in (known := _INDEXED.setdefault(model, {})):
        known[axis] = with_labels(xr.Dataset(), {axis: model.axes[axis]}).coords
    return known[axis]
