"""A result's variables and coordinates as plain arrays, which a command can print without importing xarray."""

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rsa_jax.model import Model
from rsa_jax.parameters import Vector
from rsa_jax.sweeps.space import Space

if TYPE_CHECKING:
    import xarray as xr


class Variable(NamedTuple):
    dims: tuple[Hashable, ...]
    values: Any


class Description(NamedTuple):
    """The parts of a Dataset. Its coordinates record every parameter."""

    variables: dict[Any, Variable]
    coordinates: "dict[Any, Variable | xr.Variable]"
    attributes: dict[str, Any]

    @classmethod
    def of(cls, result: "xr.Dataset") -> "Description":
        variables = {name: Variable(one.dims, one.values) for name, one in result.data_vars.items()}
        return cls(variables, dict(result.coords.variables), result.attrs)


def describe(model: Model, space: Space, arrays: Mapping[str, Any]) -> Description:
    """Arrays with the swept dimensions first, and then their own."""
    variables = {name: Variable((*space.sizes, *model.outputs[name]), array) for name, array in arrays.items()}
    coordinates: dict[Any, Any] = dict(space.labels)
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
                coordinates.setdefault(rows, Variable((rows,), np.arange(space.sizes[rows])))
            dims = (*dims, parameter.axis)
        given = space.labels.get(parameter.name)
        taken = given is not None and not (given.dims == dims and np.array_equal(given.values, setting.values))
        clashes = taken or (parameter.name in space.sizes and dims != (parameter.name,))
        # A copy, so that the result does not change with the caller's array.
        coordinates[parameter.name + "_value" * clashes] = Variable(dims, setting.values.copy())
    swept = {dim: coordinates[dim] for dim in space.sizes if dim in coordinates}
    return Description(
        variables, swept | {axis: Variable((axis,), model.axes[axis]) for axis in used} | coordinates, attributes
    )
