"""Subjective BERT (Mandokoro et al. 2022): a transformer that learns *yo* and *ne* from words and senses."""

from typing import TYPE_CHECKING

from rsa_jax.support import lazy
from sbert_flax.config import PRESETS, Settings
from sbert_flax.errors import DataError, InputError, RunError, SettingsError

if TYPE_CHECKING:
    from sbert_flax import masking, model, objective, plots
    from sbert_flax.checkpoint import load, save
    from sbert_flax.prediction import predict
    from sbert_flax.reproduction import Reproduction, reproduce
    from sbert_flax.run import Run
    from sbert_flax.training import train
    from sbert_flax.worlds import world

__all__ = [
    "PRESETS",
    "DataError",
    "InputError",
    "Reproduction",
    "Run",
    "RunError",
    "Settings",
    "SettingsError",
    "load",
    "masking",
    "model",
    "objective",
    "plots",
    "predict",
    "reproduce",
    "save",
    "train",
    "world",
]

_HOMES = {
    "Reproduction": "reproduction",
    "Run": "run",
    "load": "checkpoint",
    "predict": "prediction",
    "reproduce": "reproduction",
    "save": "checkpoint",
    "train": "training",
    "world": "worlds",
}
__getattr__ = lazy.loader(__name__, __all__, _HOMES)


def __dir__() -> list[str]:
    return __all__
