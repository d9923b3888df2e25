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
    from rsa_jax import (
        agents,
        binning,
        datasets,
        generics,
        generics_layers,
        likelihoods,
        logspace,
        masses,
        plots,
        priors,
        studies,
    )
    from rsa_jax.analysis_files import read_analyses
    from rsa_jax.inference.analysis import Analysis
    from rsa_jax.inference.comparison import Comparison, compare
    from rsa_jax.inference.fitting import fit
    from rsa_jax.inference.likelihood import Likelihood
    from rsa_jax.inference.posterior import Posterior, sample
    from rsa_jax.inference.replicates import Bootstrap, bootstrap
    from rsa_jax.inference.result import Fit
    from rsa_jax.inference.simulation import recover, simulate
    from rsa_jax.inference.storage import load_fit
    from rsa_jax.model import Evaluation, Model
    from rsa_jax.models.generics import Generics
    from rsa_jax.parameters import Mixture, Parameter, Probability
    from rsa_jax.ratings import Ratings
    from rsa_jax.reporting import report
    from rsa_jax.reproduction import Reproduction, reproduce
    from rsa_jax.sweeps.running import sweep
    from rsa_jax.sweeps.saving import save

__all__ = [
    "Analysis",
    "Bootstrap",
    "Comparison",
    "DataError",
    "Evaluation",
    "Fit",
    "Generics",
    "InputError",
    "Likelihood",
    "Mixture",
    "Model",
    "ModelError",
    "Parameter",
    "ParameterError",
    "Posterior",
    "Probability",
    "Ratings",
    "Reproduction",
    "ResultWarning",
    "TooLargeError",
    "UndefinedError",
    "agents",
    "binning",
    "bootstrap",
    "compare",
    "datasets",
    "fit",
    "generics",
    "generics_layers",
    "likelihoods",
    "load_fit",
    "logspace",
    "masses",
    "plots",
    "priors",
    "read_analyses",
    "recover",
    "report",
    "reproduce",
    "sample",
    "save",
    "simulate",
    "studies",
    "sweep",
]

_HOMES = {
    "Analysis": "inference.analysis",
    "Bootstrap": "inference.replicates",
    "Comparison": "inference.comparison",
    "Evaluation": "model",
    "Fit": "inference.result",
    "Generics": "models.generics",
    "Likelihood": "inference.likelihood",
    "Mixture": "parameters",
    "Model": "model",
    "Parameter": "parameters",
    "Posterior": "inference.posterior",
    "Probability": "parameters",
    "Ratings": "ratings",
    "Reproduction": "reproduction",
    "bootstrap": "inference.replicates",
    "compare": "inference.comparison",
    "fit": "inference.fitting",
    "load_fit": "inference.storage",
    "read_analyses": "analysis_files",
    "recover": "inference.simulation",
    "report": "reporting",
    "reproduce": "reproduction",
    "sample": "inference.posterior",
    "save": "sweeps.saving",
    "simulate": "inference.simulation",
    "sweep": "sweeps.running",
}
__getattr__ = lazy.loader(__name__, __all__, _HOMES)


def __dir__() -> list[str]:
    return __all__
