"""Rational Speech Act models as batched log-space array operations: predict, sweep and fit."""

from typing import TYPE_CHECKING

from rsa_jax.errors import (
    DataError,
    InputError,
    ModelError,
    ParameterError,
    ResultWarning,
    TooLargeError,
    UndefinedError,
)
from rsa_jax.support import lazy

if TYPE_CHECKING:
    from rsa_jax import agents, datasets, generics, generics_layers, likelihoods, logspace, masses, plots, priors
    from rsa_jax.inference.fitting import fit
    from rsa_jax.inference.result import Fit
    from rsa_jax.model import Evaluation, Model
    from rsa_jax.models.generics import Generics
    from rsa_jax.parameters import Mixture, Parameter, Probability
    from rsa_jax.sweeps.running import sweep
    from rsa_jax.sweeps.saving import save

__all__ = [
    "DataError",
    "Evaluation",
    "Fit",
    "Generics",
    "InputError",
    "Mixture",
    "Model",
    "ModelError",
    "Parameter",
    "ParameterError",
    "Probability",
    "ResultWarning",
    "TooLargeError",
    "UndefinedError",
    "agents",
    "datasets",
    "fit",
    "generics",
    "generics_layers",
    "likelihoods",
    "logspace",
    "masses",
    "plots",
    "priors",
    "save",
    "sweep",
]

_HOMES = {
    "Evaluation": "model",
    "Fit": "inference.result",
    "Generics": "models.generics",
    "Mixture": "parameters",
    "Model": "model",
    "Parameter": "parameters",
    "Probability": "parameters",
    "fit": "inference.fitting",
    "save": "sweeps.saving",
    "sweep": "sweeps.running",
}
__getattr__ = lazy.loader(__name__, __all__, _HOMES)


def __dir__() -> list[str]:
    return __all__
