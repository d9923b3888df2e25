"""Choosing the setup that suits an analysis's responses."""

from collections.abc import Sequence

from rsa_jax.inference.analysis import Analysis
from rsa_jax.inference.endorsements import Endorsements
from rsa_jax.inference.likelihood import Choice, Slider
from rsa_jax.inference.questions import Choices, Sliders
from rsa_jax.inference.setup import Setup


def bind(
    analysis: Analysis, keys: Sequence[str] | None = None, within: Sequence[str] = (), answered: bool = True
) -> Setup:
    likelihood = analysis.likelihood
    kind = Choices if isinstance(likelihood, Choice) else Sliders if isinstance(likelihood, Slider) else Endorsements
    return kind(analysis, keys, within, answered)
