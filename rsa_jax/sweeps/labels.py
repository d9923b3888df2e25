"""Turning a sweep's raw tables into a labelled Dataset that records every parameter."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from rsa_jax.model import Model
from rsa_jax.parameters import Mixture
from rsa_jax.sweeps.space import Space


def label(
    model: Model,
    space: Space,
    tables: Mapping[str, np.ndarray],
    row_sizes: Mapping[Hashable, int],
    column_sizes: Mapping[Hashable, int],
) -> xr.Dataset:
    """Tables with axes (row, own..., column), as views with the swept dimensions first."""
    variables = {}
    for name, table in tables.items():
        axes = model.outputs[name]
        stored = [*row_sizes, *axes, *column_sizes]
        shown = [*space.sizes, *axes]
        unflattened = table.reshape((*row_sizes.values(), *model.output_shape(name), *column_sizes.values()))
        variables[name] = (shown, unflattened.transpose([stored.index(dim) for dim in shown]))

    coordinates: dict[Hashable, Any] = dict(space.labels)
    attributes: dict[str, Any] = {}
    used = [axis for name in tables for axis in model.outputs[name]]
    for setting in space.settings:
        parameter, dims = setting.parameter, setting.dims
        if isinstance(parameter, Mixture):
            if not dims:
                # As a coordinate it would add its axis to a Dataset that has no other use for it.
                attributes[parameter.name] = setting.values.tolist()
                continue
            used.append(parameter.axis)
            if parameter.rows in dims:
                coordinates.setdefault(parameter.rows, np.arange(space.sizes[parameter.rows]))
            dims = (*dims, parameter.axis)
        # A copy, so that the result does not change with the caller's array.
        values = xr.Variable(dims, setting.values.copy())
        taken = parameter.name in space.labels and not space.labels[parameter.name].equals(values)
        clashes = taken or (parameter.name in space.sizes and dims != (parameter.name,))
        coordinates[f"{parameter.name}_value" if clashes else parameter.name] = values
    coordinates.update({axis: model.axes[axis] for axis in used})
    return xr.Dataset(variables, coordinates, attributes)
