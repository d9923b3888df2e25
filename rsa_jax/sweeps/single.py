"""`predict`: a model at one configuration. xarray is imported only for a Dataset, as it is a fifth of a command."""

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rsa_jax.errors import ResultWarning, UndefinedError
from rsa_jax.model import Model
from rsa_jax.sweeps.chunks import Plan, check_memory
from rsa_jax.sweeps.description import Description, describe
from rsa_jax.sweeps.space import point

if TYPE_CHECKING:
    import xarray as xr


def predict(model: Model, values: Mapping[str, Any], outputs: str | Sequence[str] | None) -> "xr.Dataset":
    """Evaluate a model at one configuration, in float64. Models offer this as their `predict` method."""
    from rsa_jax.sweeps.labels import label

    return label(model, evaluate(model, values, outputs))


def evaluate(model: Model, values: Mapping[str, Any], outputs: str | Sequence[str] | None) -> Description:
    space, dtype = point(model, values), np.dtype(np.float64)
    chosen = model.check_outputs(model.usual_outputs if outputs is None else outputs)
    check_memory(model, space, chosen, dtype)
    arrays, causes = Plan(model, space, chosen, dtype, shortcut=False).run(space)
    for cause in causes:
        if cause.whole_output:
            raise UndefinedError(f"The model has no answer here, because {cause.reason}. {cause.remedy}")
    described = describe(model, space, arrays)
    if causes:
        where, reasons = _gaps(model, described), "; ".join(cause.reason for cause in causes)
        warnings.warn(f"Some values are undefined, and are NaN ({where}): {reasons}.", ResultWarning, stacklevel=4)
    return described


def _gaps(model: Model, described: Description) -> str:
    from rsa_jax.models.labelled import place
    from rsa_jax.sweeps.labels import label

    found = []
    for name, gaps in label(model, described).isnull().data_vars.items():
        if gaps.any():
            given = gaps.any(model.over.get(str(name), ()))
            found.append(f"{int(gaps.sum())} in {name}" + f", as at {place(given, given.values)}" * bool(given.ndim))
    return "; ".join(found)
