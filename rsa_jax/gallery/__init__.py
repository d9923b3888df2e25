"""Published models, each a short example to copy and change.

They follow the versions, and take the numbers, in Scontras, Tessler & Franke's *Probabilistic language understanding*
(problang.org). The papers cited may differ in detail.
"""

from rsa_jax.gallery.games import (
    adjectives,
    hyperbole,
    quantifiers,
    reference_game,
    scalar_implicature,
    scope_ambiguity,
)
from rsa_jax.gallery.layered import (
    lexical_choice,
    lexical_uncertainty,
    self_presentation,
    speaker_knowledge,
    white_lies,
)

__all__ = [
    "adjectives",
    "hyperbole",
    "lexical_choice",
    "lexical_uncertainty",
    "quantifiers",
    "reference_game",
    "scalar_implicature",
    "scope_ambiguity",
    "self_presentation",
    "speaker_knowledge",
    "white_lies",
]
