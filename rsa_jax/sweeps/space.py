"""What a sweep varies: checked parameter values, the dimensions that they span, and their labels."""

import dataclasses
import math
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from rsa_jax.errors import ParameterError
from rsa_jax.model import Model
from rsa_jax.parameters import Parameter, Vector, in_use
from rsa_jax.support.errors import listing
from rsa_jax.support.lazy import is_a

if TYPE_CHECKING:
    import xarray as xr


@dataclasses.dataclass(frozen=True)
class Setting:
    """The values of one parameter: an axis for each of `dims`, then its own."""

    parameter: Parameter
    dims: tuple[Hashable, ...]
    values: np.ndarray


@dataclasses.dataclass(frozen=True)
class Space:
    """Every configuration of a sweep, held as one array for each parameter. The grid itself is never built."""

    settings: tuple[Setting, ...]
    sizes: dict[Hashable, int]
    labels: "dict[Hashable, xr.Variable]"
    """The coordinates that `DataArray`s brought with them."""

    @property
    def size(self) -> int:
        """The number of configurations."""
        return math.prod(self.sizes.values())

    def within(self, spans: Mapping[Hashable, slice]) -> "Space":
        """The part of the space with these spans of its dimensions, without labels."""
        settings = (Setting(s.parameter, s.dims, s.values[tuple(spans[dim] for dim in s.dims)]) for s in self.settings)
        return Space(tuple(settings), {dim: spans[dim].stop - spans[dim].start for dim in self.sizes}, {})


def point(model: Model, given: Mapping[str, Any]) -> Space:
    """The space of a single configuration."""
    advice = " Use sweep to try several values."
    settings = [
        Setting(parameter, (), parameter.check_one(given.get(name, parameter.default), advice))
        for name, parameter in in_use(model.parameters, given).items()
    ]
    return Space(tuple(settings), {}, {})


def grid(model: Model, given: Mapping[str, Any]) -> Space:
    """The space that these values span, with dimensions in the order given."""
    parameters = in_use(model.parameters, given)
    settings = [
        _setting(parameters[name], given.get(name, parameters[name].default)) for name in {**given, **parameters}
    ]
    sizes: dict[Hashable, int] = {}
    labels: dict[Hashable, xr.Variable] = {}
    for setting in settings:
        name = setting.parameter.name
        for dim, size in zip(setting.dims, setting.values.shape, strict=False):
            if dim in model.axes or dim in model.outputs:
                raise ParameterError(f"{name} varies along {dim!r}, a name that the model uses. Rename that dimension.")
            if sizes.setdefault(dim, size) != size:
                raise ParameterError(
                    f"{name} has {size} values along {dim!r}, where another parameter has {sizes[dim]}. "
                    "Parameters that share a dimension vary together: match their lengths, or rename one."
                )
        if is_a(given.get(name), "xarray", "DataArray"):
            _take_labels(labels, given[name], setting, model)
    return Space(tuple(settings), sizes, labels)


def _setting(parameter: Parameter, value: Any) -> Setting:
    values = parameter.check(value)
    if is_a(value, "xarray", "DataArray"):
        own = parameter.axis if isinstance(parameter, Vector) else None
        return Setting(parameter, tuple(dim for dim in value.dims if dim != own), values)
    extra = values.ndim - len(parameter.shape)
    if extra > 1:
        raise ParameterError(
            f"{parameter.name} has shape {values.shape}, but only one axis can be swept without a name. "
            "Give a flat list of values, or an xarray.DataArray with named dimensions."
        )
    return Setting(parameter, (parameter.row_dimension,) * extra, values)


def _take_labels(labels: "dict[Hashable, xr.Variable]", array: "xr.DataArray", setting: Setting, model: Model) -> None:
    for key, coordinate in array.coords.variables.items():
        is_ours = key in model.axes or key in model.outputs
        if is_ours or not coordinate.dims or not set(coordinate.dims) <= set(setting.dims):
            continue
        coordinate = coordinate.to_base_variable()
        if key in labels and not labels[key].equals(coordinate):
            raise ParameterError(
                f"{setting.parameter.name} labels {key!r} as {listing(coordinate.values.flat, 4)}, where another "
                f"parameter has {listing(labels[key].values.flat, 4)}. Align them first, with xarray.align."
            )
        labels[key] = coordinate
