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
        binning,
        datasets,
        gallery,
        generics,
        generics_layers,
        layers,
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
    from rsa_jax.inference.likelihood import Choice, Likelihood, Slider
    from rsa_jax.inference.posterior import Posterior, sample
    from rsa_jax.inference.replicates import Bootstrap, bootstrap
    from rsa_jax.inference.result import Fit
    from rsa_jax.inference.simulation import recover, simulate
    from rsa_jax.inference.storage import load_fit
    from rsa_jax.model import Evaluation, Model
    from rsa_jax.models.custom import Custom
    from rsa_jax.models.game import Game
    from rsa_jax.models.generics import Generics
    from rsa_jax.models.labelled import table
    from rsa_jax.parameters import Mixture, Parameter, Probability, Vector
    from rsa_jax.ratings import Ratings
    from rsa_jax.reporting import report
    from rsa_jax.reproduction import Reproduction, reproduce
    from rsa_jax.sweeps.running import sweep
    from rsa_jax.sweeps.saving import save
    from rsa_jax.sweeps.stores import open_sweep

__all__ = [
    "Analysis",
    "Bootstrap",
    "Choice",
    "Comparison",
    "Custom",
    "DataError",
    "Evaluation",
    "Fit",
    "Game",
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
    "Slider",
    "TooLargeError",
    "UndefinedError",
    "Vector",
    "binning",
    "bootstrap",
    "compare",
    "datasets",
    "fit",
    "gallery",
    "generics",
    "generics_layers",
    "layers",
    "likelihoods",
    "load_fit",
    "logspace",
    "masses",
    "open_sweep",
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
    "table",
]

_HOMES = {
    "Analysis": "inference.analysis",
    "Bootstrap": "inference.replicates",
    "Choice": "inference.likelihood",
    "Comparison": "inference.comparison",
    "Custom": "models.custom",
    "Evaluation": "model",
    "Fit": "inference.result",
    "Game": "models.game",
    "Generics": "models.generics",
    "Likelihood": "inference.likelihood",
    "Mixture": "parameters",
    "Model": "model",
    "Parameter": "parameters",
    "Posterior": "inference.posterior",
    "Probability": "parameters",
    "Ratings": "ratings",
    "Reproduction": "reproduction",
    "Slider": "inference.likelihood",
    "Vector": "parameters",
    "bootstrap": "inference.replicates",
    "compare": "inference.comparison",
    "fit": "inference.fitting",
    "load_fit": "inference.storage",
    "open_sweep": "sweeps.stores",
    "read_analyses": "analysis_files",
    "recover": "inference.simulation",
    "report": "reporting",
    "reproduce": "reproduction",
    "sample": "inference.posterior",
    "save": "sweeps.saving",
    "simulate": "inference.simulation",
    "sweep": "sweeps.running",
    "table": "models.labelled",
}
__getattr__ = lazy.loader(__name__, __all__, _HOMES)


def __dir__() -> list[str]:
    return __all__
