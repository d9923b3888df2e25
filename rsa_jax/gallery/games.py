"""Published models that are a `Game`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rsa_jax.models.game import Game
from rsa_jax.models.generics import Generics
from rsa_jax.models.labelled import table


def reference_game(depth: int = 1) -> Game:
    """Frank & Goodman (2012). Predicting pragmatic reasoning in language games. Science 336."""
    words, things = ["blue", "green", "square", "circle"], ["blue square", "blue circle", "green square"]
    return Game(table(lambda word, thing: word in thing, utterance=words, state=things), depth=depth)


def scalar_implicature() -> Game:
    """Goodman & Stuhlmüller (2013). Knowledge and implicature. Topics in Cognitive Science 5."""
    true_of = {"all": [3], "some": [1, 2, 3], "none": [0]}
    return Game(table(lambda word, apples: apples in true_of[word], utterance=true_of, state=range(4)))


def hyperbole() -> Game:
    """Kao, Wu, Bergen & Goodman (2014). Nonliteral understanding of number words. PNAS 111."""
    prices = [50, 51, 500, 501, 1000, 1001, 5000, 5001, 10000, 10001]
    usual = np.array([0.4205, 0.3865, 0.0533, 0.0538, 0.0223, 0.0211, 0.0112, 0.0111, 0.0083, 0.012])
    annoyed = np.repeat([0.3173, 0.792, 0.8933, 0.9524, 0.9864], 2)
    states = pd.MultiIndex.from_product([prices, [False, True]], names=["price", "valence"])
    valence_given_price = np.stack([1 - annoyed, annoyed], axis=1).ravel()
    answers: dict[str, Any] = {
        "price": lambda price, valence: price,
        "valence": lambda price, valence: valence,
        "both": lambda price, valence: (price, valence),
        "rough price": lambda price, valence: round(price, -1),
        "roughly both": lambda price, valence: (round(price, -1), valence),
    }
    return Game(
        meaning=table(lambda said, state: said == state[0], utterance=prices, state=states),
        prior=table(usual.repeat(2) * valence_given_price, state=states),
        literal_prior=table(valence_given_price, state=states),
        qud=table(lambda qud, state: str(answers[qud](*state)), qud=answers, state=states),
        cost={price: price % 10 for price in prices},
    )


def scope_ambiguity() -> Game:
    """Scontras & Pearl (2021). When pragmatics matters more for truth-value judgments. Glossa 6."""

    def is_true(utterance: str, red: int, scope: str) -> bool:
        return utterance == "null" or (red == 0 if scope == "surface" else red < 3)

    meaning = table(is_true, utterance=["null", "every-not"], state=range(4), scope=["surface", "inverse"])
    qud = table([[0, 1, 2, 3], [0, 0, 0, 1], [0, 1, 1, 1]], qud=["how many?", "all red?", "none red?"], state=range(4))
    return Game(meaning, latents={"scope": None}, qud=qud, depth=2)


def adjectives(prior: Mapping[float, float] | None = None) -> Game:
    """Lassiter & Goodman (2013). Context, scale structure, and statistics in the interpretation of positive-form
    adjectives. SALT 23. `prior` weights each price (default: those of books). The book uses `alpha=2`.
    """
    prior = prior or dict(zip(range(2, 31, 4), [1, 2, 3, 4, 4, 3, 2, 1], strict=True))

    def is_true(utterance: str, price: float, threshold: float) -> bool:
        return utterance == "silence" or price >= threshold

    meaning = table(is_true, utterance=["expensive", "silence"], state=prior, threshold=prior)
    return Game(meaning, prior, latents={"threshold": None}, cost={"expensive": 1, "silence": 0})


def quantifiers(rivals: Sequence[str] = ("some", "most", "all"), **prior: float) -> Game:
    """Cushman & Hii's generics model, with quantifiers as rivals to the generic. This extension is ours.

    The top bin counts as *all*, and the bottom one as none. `prior` takes the prior's parameters from `Generics`.
    """
    generics = Generics()
    bins, sigs = generics.bins, generics.sigs
    true_from = {"some": bins[1], "most": 0.5, "all": bins[-1], "silence": 0}

    def is_true(utterance: str, prevalence: float, threshold: float) -> bool:
        return prevalence >= true_from.get(utterance, threshold)

    return Game(
        meaning=table(is_true, utterance=["generic", *rivals, "silence"], state=bins, threshold=bins),
        prior=generics.predict(prior, outputs="prior")["prior"].rename(prevalence="state"),
        latents={"threshold": table(list(sigs.values()), sig=sigs, threshold=bins), "sig": None},
        depth=2,
    )
