import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import rsa_jax as rsa

WORDS, THINGS = ["blue", "green", "square", "circle"], ["blue square", "blue circle", "green square"]
MEANING = rsa.table(lambda word, thing: word in thing, utterance=WORDS, state=THINGS)


def random_tables(seed):
    random, sizes = np.random.default_rng(seed), {"utterance": 4, "state": 5, "world": 2, "lexicon": 3, "qud": 2}

    def table(*axes, draw=random.random):
        return rsa.table(draw([sizes[a] for a in axes]), **{a: [f"{a}{i}" for i in range(sizes[a])] for a in axes})

    meaning = table("lexicon", "state", "utterance")
    return {
        "meaning": meaning.where(
            (meaning > 0.4) | (meaning["state"] == "state0") | (meaning["utterance"] == "utterance0"), 0
        ),
        "prior": table("state", "world"),
        "literal_prior": table("world", "state"),
        "qud": table("qud", "state", draw=lambda shape: random.integers(3, size=shape)),
        "latents": {"world": table("world"), "lexicon": table("lexicon"), "qud": table("qud")},
    }


def by_enumeration(meaning, prior, literal_prior, qud, latents, alphas, cost):
    """The definition, in loops over plain numbers."""
    prior = (prior / prior.sum("state")).values
    l1 = np.zeros((4, 5, 2, 3, 2))
    for s, w, x, q in itertools.product(*map(range, l1.shape[1:])):
        l0 = meaning.values[x].T * literal_prior.values[w]
        answer = (l0 / l0.sum(1, keepdims=True))[:, qud.values[q] == qud.values[q, s]].sum(1)
        appeal = (answer * np.exp(-cost)) ** alphas[0]
        weight = prior[s, w] * latents["world"].values[w] * latents["lexicon"].values[x] * latents["qud"].values[q]
        l1[:, s, w, x, q] = weight * appeal / appeal.sum()
    l1 /= l1.sum((1, 2, 3, 4), keepdims=True)
    s2 = (l1.sum((2, 3, 4)) * np.exp(-cost)[:, None]) ** alphas[1]
    l2 = s2 / s2.sum(0) * (prior @ latents["world"].values)
    return l1, l2 / l2.sum(1, keepdims=True)


def test_a_game_with_everything_matches_enumeration_whatever_the_order_of_labels():
    tables, cost = random_tables(0), np.array([0.0, 0.3, -0.2, 1.0])
    l1, l2 = by_enumeration(**tables, alphas=(1.7, 0.6), cost=cost)
    shuffled = {name: tables[name].isel(state=[3, 1, 4, 0, 2]) for name in ("prior", "literal_prior", "qud")}
    game = rsa.Game(**tables | shuffled, depth=2)
    found = game.predict(alpha=1.7, alpha2=0.6, cost=cost)
    assert found["l1"].dims == ("utterance", "state", "world", "lexicon", "qud")
    np.testing.assert_allclose(found["l1"], l1, atol=1e-13)
    np.testing.assert_allclose(found["l2"], l2, atol=1e-13)
    swept = rsa.sweep(game, alpha=[1, 1.7], cost=[2 * cost, cost / 2], cost_scale=2, alpha2=0.6)
    np.testing.assert_allclose(swept["l2"].sel(alpha=1.7, cost=1), l2, atol=1e-6)
    again = rsa.Game.from_dict(game.to_dict()).predict(alpha=1.7, alpha2=0.6, cost=cost)
    xr.testing.assert_allclose(again, found)


def test_later_alphas_follow_the_first_unless_given():
    game = rsa.Game(MEANING, depth=3)
    tied, spelt_out = game.predict(alpha=2.5), game.predict(alpha=2.5, alpha2=2.5, alpha3=2.5)
    np.testing.assert_allclose(tied["l3"], spelt_out["l3"])


@pytest.mark.parametrize("alphas", [[0.5, 3], np.linspace(0, 9, 70)], ids=["few", "many"])
def test_priors_and_alphas_sweep_together(alphas):
    priors = np.random.default_rng(0).dirichlet(np.ones(3), 90)
    found = rsa.sweep(rsa.Game(MEANING), prior=priors, alpha=alphas)["l1"]
    l0 = MEANING.values * priors[:, None, None]
    s1 = MEANING.values * (l0 / l0.sum(-1, keepdims=True)) ** np.reshape(alphas, (-1, 1, 1))
    l1 = s1 / s1.sum(-2, keepdims=True) * priors[:, None, None]
    np.testing.assert_allclose(found, l1 / l1.sum(-1, keepdims=True), atol=2e-6)


def test_a_large_game_is_swept_a_point_at_a_time():
    truth = np.random.default_rng(0).random((400, 500)) < 0.3
    found = rsa.sweep(rsa.Game(xr.DataArray(truth, dims=["utterance", "state"])), alpha=[1, 2, 3])["l1"]
    s1 = (truth / truth.sum(1, keepdims=True)) ** 2
    s1 /= s1.sum(0)
    np.testing.assert_allclose(found.sel(alpha=2), s1 / s1.sum(1, keepdims=True), rtol=1e-5)


def test_extremes_that_float32_cannot_hold_are_still_right():
    game = rsa.Game(MEANING, depth=2)
    values = {"prior": [1e-200, 1, 1], "cost": [500, 0, 0, 0]}
    swept = rsa.sweep(game, alpha=[0.01, 1, 900], **values)["l2"]
    for alpha in swept["alpha"].values:
        np.testing.assert_allclose(swept.sel(alpha=alpha), game.predict(alpha=alpha, **values)["l2"], atol=1e-6)


@pytest.mark.parametrize("alpha", [0.0, 1.3, 200.0])
def test_gradients_are_finite_with_false_utterances_and_zero_priors(alpha, float64):
    qud = rsa.table([[0, 0, 1], [0, 1, 2]], qud=["colour", "thing"], state=THINGS)
    game = rsa.Game(MEANING, qud=qud, depth=2)

    @jax.jit
    def heard(alpha, prior, cost, weights):
        return game.apply("l2", alpha=alpha, prior=prior, cost=cost, qud_weights=weights)[2, 0]

    point = alpha, jnp.array([0.3, 0.0, 0.7]), jnp.array([0.1, 0.2, 0.0, 0.0]), jnp.array([0.0, 1.0])
    slopes = jax.jit(jax.grad(heard, (0, 1, 2, 3)))(*point)
    assert all(np.isfinite(slope).all() for slope in slopes)
    np.testing.assert_allclose(slopes[0], (heard(alpha + 1e-7, *point[1:]) - heard(*point)) / 1e-7, atol=1e-5)


def test_what_a_zero_prior_leaves_undefined_is_named():
    with pytest.warns(rsa.ResultWarning, match="in s1, as at state='blue circle'"):
        found = rsa.Game(MEANING).predict(prior=[1, 0, 1])
    assert found["l1"].sel(utterance="blue").values.tolist() == [1, 0, 0]
    with pytest.raises(rsa.UndefinedError, match="no state possible anywhere"):
        rsa.Game(MEANING).predict(prior=[0, 0, 0])


def test_a_state_that_only_a_question_reaches_is_allowed():
    meaning = rsa.table([[1, 0, 0], [0, 1, 0]], utterance=["a", "b"], state=[0, 1, 2])
    qud = rsa.table([[0, 1, 1]], qud=["any?"], state=[0, 1, 2])
    assert rsa.Game(meaning, qud=qud).predict()["l1_state"].sel(utterance="b").values == pytest.approx([0, 0.5, 0.5])


SLIPS = {
    "No utterance describes the state 'blue circle'": {"meaning": MEANING.sel(utterance=["green", "square"])},
    "utterance 'circle' is true of no state": {"meaning": MEANING.sel(state=THINGS[::2])},
    "axis 'utterence'.*Did you mean 'utterance'": {"meaning": MEANING.rename(utterance="utterence")},
    "axis 'states'.*Did you mean 'state'": {"prior": rsa.table(1, states=THINGS)},
    "axis 'treshold'.*Did you mean 'threshold'": {
        "meaning": MEANING.expand_dims(treshold=2),
        "latents": {"threshold": [1, 1]},
    },
    "declare it": {"meaning": MEANING.expand_dims(lexicon=2)},
    "nothing depends on it": {"latents": {"lexicon": [1, 1]}},
    "prior has the state 'blue cirle', which meaning lacks. Did you mean 'blue circle'": {
        "prior": {"blue square": 1, "blue cirle": 1, "green square": 1}
    },
    "prior lacks the state 'blue circle'": {"prior": {"blue square": 1, "green square": 1}},
    "prior has 2 entries along 'state', where meaning has 3": {"prior": [1, 1]},
    "the utterance 'blue' twice": {"meaning": MEANING.isel(utterance=[0, 0, 1, 2])},
    "prior is -1 at state='blue circle'": {"prior": [1, -1, 1]},
    "meaning has no value at utterance='blue', state='green square'": {"meaning": MEANING.where(MEANING)},
    "meaning must be a DataArray": {"meaning": [[1, 0], [0, 1]]},
    "depth must be a whole number": {"depth": 0},
}


@pytest.mark.parametrize(("message", "changes"), SLIPS.items(), ids=SLIPS)
def test_a_slip_is_named_in_the_models_words(message, changes):
    with pytest.raises(rsa.InputError, match=message):
        rsa.Game(**{"meaning": MEANING} | changes)


FILES = {
    "wide": "utterance,blue square,blue circle,green square\nblue,1,1,0\ngreen,0,0,1\nsquare,1,0,1\ncircle,0,1,0\n",
    "as R writes a matrix": '"","blue square","blue circle","green square"\n"blue",TRUE,TRUE,FALSE\n'
    '"green",FALSE,FALSE,TRUE\n"square",TRUE,FALSE,TRUE\n"circle",FALSE,TRUE,FALSE\n',
    "long, with a title": "My words\n\n"
    + MEANING.to_series().rename("True?").to_csv(sep=";").replace("state", "State"),
    "true pairs": MEANING.to_series().loc[lambda true: true].index.to_frame().to_csv(index=False),
}


@pytest.mark.parametrize("text", FILES.values(), ids=FILES)
def test_files_give_the_same_game(text, tmp_path):
    (tmp_path / "meaning.csv").write_text(text)
    (tmp_path / "prior.csv").write_text("state,weight\nGreen  Square,50%\nblue square,20%\nblue circle,30%\n")
    found = rsa.Game(tmp_path / "meaning.csv", tmp_path / "prior.csv").predict()
    xr.testing.assert_allclose(found, rsa.Game(MEANING, [2, 3, 5]).predict())


def test_dataframes_give_the_same_game():
    expected = rsa.Game(MEANING).predict()
    for frame in (pd.DataFrame(MEANING.values, WORDS, THINGS), MEANING.to_pandas(), MEANING.to_dataframe("truth")):
        xr.testing.assert_allclose(rsa.Game(frame).predict(), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("utterance,a,b\nx,1,\ny,0,1\n", "Row 2 of m.csv has no b"),
        ("utterance,state,truth\nx,a,1\nx,a,0\n", "Row 3 of m.csv has the same utterance, state"),
        ("utterance,state,truth\nx,a,1\ny,b,1\n", "no row for utterance='x', state='b'"),
        ("utterance,state,threshold,truth\nx,a,1,1\n", "must be declared"),
        ("utterance,a,b\nx,1,0\ny,1,1\nTotal,2,1\n", "'Total' is the sum"),
        ("word,a,b\nx,1,0\n", "no column 'utterance'"),
    ],
)
def test_bad_files_are_named(text, message, tmp_path):
    (tmp_path / "m.csv").write_text(text)
    with pytest.raises(rsa.DataError, match=message):
        rsa.Game(tmp_path / "m.csv")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::rsa_jax.errors.ResultWarning")
@pytest.mark.parametrize("swept", [["alpha"], ["prior"], ["alpha", "alpha2", "cost", "prior", "qud_weights"]], ids=str)
def test_the_float32_shortcut_is_never_wrong_on_wild_values(swept):
    random, tables = np.random.default_rng(1), random_tables(1)
    latents = {name: tables["latents"][name] for name in ("lexicon", "qud")}
    game = rsa.Game(tables["meaning"], latents=latents, qud=tables["qud"], depth=2)
    outputs = ["s1", "l1_state", "s2", "l2"]

    def weights(count):
        return 10 ** -random.choice([0, 0, 0, 1, 6, 12, 30, 60, np.inf], count) * random.random(count)

    for _ in range(300):
        alphas = random.choice([0, 1e-3, 1, 5, 30, 300], 2) * random.random(2)
        values = {"alpha": alphas[0], "alpha2": alphas[1], "prior": weights(5), "qud_weights": weights(2)}
        values["cost"] = random.normal(size=4) * random.choice([0, 1, 10, 100])
        values |= {name: [values[name]] for name in swept}
        found, exact = (rsa.sweep(game, values, outputs=outputs, dtype=dtype) for dtype in ("float32", "float64"))
        for name in outputs:
            np.testing.assert_allclose(found[name], exact[name], atol=1e-4, err_msg=f"{name} at {values}")
