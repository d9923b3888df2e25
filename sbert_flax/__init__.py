"""Subjective BERT (Mandokoro et al. 2022): a transformer that learns *yo* and *ne* from words and senses."""

from typing import TYPE_CHECKING

from rsa_jax.support import lazy
from sbert_flax.config import PRESETS, Settings
from sbert_flax.errors import DataError, InputError, RunError, SettingsError

if TYPE_CHECKING:
    from sbert_flax import masking, model, objective, plots
    from sbert_flax.checkpoint import load, save
    from sbert_flax.control_runs import Controls, controls
    from sbert_flax.exporting import export
    from sbert_flax.frequencies import Frequency, frequency
    from sbert_flax.prediction import predict
    from sbert_flax.probes.study import Attention, attention
    from sbert_flax.reproduction import Reproduction, reproduce
    from sbert_flax.run import Run
    from sbert_flax.training import train
    from sbert_flax.worlds import world

__all__ = [
    "PRESETS",
    "Attention",
    "Controls",
    "DataError",
    "Frequency",
    "InputError",
    "Reproduction",
    "Run",
    "RunError",
    "Settings",
    "SettingsError",
    "attention",
    "controls",
    "export",
    "frequency",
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
    "Attention": "probes.study",
    "Controls": "control_runs",
    "Frequency": "frequencies",
    "Reproduction": "reproduction",
    "Run": "run",
    "attention": "probes.study",
    "controls": "control_runs",
    "export": "exporting",
    "frequency": "frequencies",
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
