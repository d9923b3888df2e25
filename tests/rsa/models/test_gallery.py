"""The gallery's models against WebPPL's outputs for the book's programs."""

import json
from pathlib import Path

import numpy as np
import pytest

import rsa_jax as rsa
from rsa_jax import gallery

CASES = {c["name"]: c for c in json.loads((Path(__file__).parents[1] / "reference/classics.json").read_text())["cases"]}
AXES = {"states": "state", "utterances": "utterance", "prices": "state", "thresholds": "threshold", "phis": "phi"}
AXES |= {"quds": "qud", "scopes": "scope", "observed": "seen", "worlds": "world", "lexica": "lexicon", "goals": "goal"}
AXES |= {"belief_states": "belief"}


def priced(inputs):
    return gallery.adjectives(dict(zip(inputs["prices"], inputs["price_weights"], strict=True))).predict(alpha=2)


def deep(inputs):
    alphas = dict(zip(["alpha", "alpha2", "alpha3", "alpha4"], inputs["alphas"], strict=True))
    return gallery.reference_game(depth=4).predict(prior=inputs["state_prior"], cost=inputs["cost"], **alphas)


def partly_known(_):
    with pytest.warns(rsa.ResultWarning, match="24 in belief, as at access=0, seen=1"):
        return gallery.speaker_knowledge().predict()


RUNS = {
    "reference_game_depth_4": deep,
    "speaker_knowledge": partly_known,
    **dict.fromkeys(["adjectives_watch", "adjectives_sweater"], priced),
    "adjectives_book": lambda _: gallery.adjectives().predict(alpha=2),
    "politeness_white_lies": lambda _: gallery.white_lies().predict(),
    "politeness_self_presentation": lambda _: gallery.self_presentation().predict(),
}


@pytest.mark.parametrize("name", CASES)
def test_published_models_match_webppl(name):
    case = CASES[name]
    result = RUNS.get(name, lambda _: getattr(gallery, name)().predict())(case["inputs"])
    for output, expected in case["outputs"].items():
        axes = case["output_axes"][output]
        order = list(dict.fromkeys(AXES.get(a, a) for a in axes["given"] + axes["over"] if a != "valences"))
        found = result[output.lower().partition("_")[0]]
        found = found.sum([dim for dim in found.dims if dim not in order], skipna=False).transpose(*order)
        np.testing.assert_allclose(found.values.ravel(), np.array(expected, float).ravel(), atol=1e-9, rtol=0)


def test_generics_without_rivals_is_the_generics_model():
    game = gallery.quantifiers(rivals=(), potential=0.3).predict(alpha=2, alpha2=3, sig_weights=[5, 1, 0], cost=[1, 0])
    generics = rsa.Generics().predict(potential=0.3, alpha1=2, alpha2=3, sig_weights=[5, 1, 0], cost=1)
    np.testing.assert_allclose(game["s2"].sel(utterance="generic"), generics["endorsement"], atol=1e-12)
    np.testing.assert_allclose(game["l1_sig"], generics["l1_sig"], atol=1e-12)


@pytest.mark.parametrize("name", ["hyperbole", "quantifiers", "lexical_choice", "self_presentation"])
def test_a_float32_sweep_is_what_predict_gives(name):
    model = getattr(gallery, name)()
    [(output, swept)] = rsa.sweep(model, alpha=[0, 0.7, 4, 15]).items()
    for alpha in swept["alpha"].values:
        expected = model.predict(alpha=alpha, outputs=output)[output]
        np.testing.assert_allclose(swept.sel(alpha=alpha), expected, atol=2e-5)


@pytest.mark.slow
def test_every_model_has_a_picture(tmp_path):
    from rsa_jax.gallery import pictures

    pictures.draw_all(tmp_path)
    assert sorted(path.stem for path in tmp_path.iterdir()) == gallery.__all__
