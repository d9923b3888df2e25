"""Choices and sliders, against the same likelihoods written with NumPy and SciPy."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import scipy.stats

import rsa_jax as rsa
from rsa_jax import cli
from rsa_jax.inference import baselines
from rsa_jax.inference.binding import bind
from rsa_jax.layers import choose

WORDS, THINGS = ["blue", "green", "square", "circle"], ["blue square", "blue circle", "green square"]
TRUTH = np.array([[word in thing for thing in THINGS] for word in WORDS])
GAME = rsa.Game(rsa.table(TRUTH, utterance=WORDS, state=THINGS))
HEARD = pd.DataFrame([[52, 27, 1], [2, 1, 57], [44, 0, 16], [1, 49, 0]], pd.Index(WORDS, name="utterance"), THINGS)
SAID = pd.DataFrame([[25, 0, 35, 0], [20, 0, 0, 40], [0, 38, 22, 0]], pd.Index(THINGS, name="state"), WORDS)
QUICK = {"starts": 16}


def speaker(alpha, cost=0):
    appeal = TRUTH * (np.exp(-np.reshape(cost, (-1, 1))) / TRUTH.sum(1, keepdims=True)) ** alpha
    return appeal / appeal.sum(0)


def listener(alpha):
    return speaker(alpha) / speaker(alpha).sum(1, keepdims=True)


def best(loss, start):
    return scipy.optimize.minimize(loss, start, method="Nelder-Mead", options={"xatol": 1e-8, "fatol": 1e-11})


def one_a_row(counts):
    rows = counts.rename_axis(columns="response").stack().rename("count").reset_index()
    trials = rows.loc[rows.index.repeat(rows.pop("count"))]
    return trials.assign(participant=np.random.default_rng(0).integers(12, size=len(trials)))


@pytest.fixture(scope="module")
def heard():
    return rsa.fit(GAME, one_a_row(HEARD), likelihood=rsa.Choice(lapse=True), **QUICK)


@pytest.fixture(scope="module")
def ratings():
    items = pd.MultiIndex.from_product([WORDS, THINGS, range(15)], names=["utterance", "state", "participant"])
    values = np.random.default_rng(0).normal(listener(2.5).repeat(15), 0.2).clip(0, 1)
    return items.to_frame(index=False).assign(rating=values)


def test_choices_match_a_multinomial_fit(heard):
    def rates(point):
        return (1 - point[1]) * listener(point[0]) + point[1] / 3

    expected = best(lambda point: -(HEARD.values * np.log(rates(point))).sum(), [1, 0.05])
    assert heard.log_likelihood == pytest.approx(-expected.fun, abs=1e-6)
    assert [heard.parameters[name] for name in ("alpha", "lapse")] == pytest.approx(expected.x, abs=1e-3)
    score = scipy.stats.multinomial.logpmf(HEARD.values, HEARD.sum(axis=1), rates(expected.x)).sum()
    assert heard.in_sample["log_score"] == pytest.approx(score, abs=1e-5)
    assert heard.predictions.set_index(["utterance", "state"])["chosen"]["square", "green square"] == 16
    assert "250 trials" in heard.headline()


def test_every_layout_of_the_choices_gives_the_same_cells(heard):
    long = HEARD.rename_axis(columns="state").stack().rename("count").reset_index()
    typed = one_a_row(HEARD).assign(response=lambda rows: rows["response"].str.upper().replace("BLUE SQUARE", "left"))
    for table, options in ((HEARD, {}), (long, {}), (typed, {"labels": {"left": "blue square"}})):
        cells = bind(rsa.Analysis(GAME, table, likelihood=rsa.Choice("l1"), **options)).cells
        assert cells["endorsed"].tolist() == heard.predictions["chosen"].tolist()


def test_costs_are_fitted_relative_to_the_first_and_by_group():
    data = pd.concat([SAID.assign(group="a"), SAID.assign(green=[0, 0, 9], group="b")])
    found = rsa.fit(GAME, data, likelihood=rsa.Choice("s1"), fixed={"alpha": 1}, by={"cost": "group"}, **QUICK)
    for group, rows in data.groupby("group"):
        cost = found.parameters["cost"][group]
        assert cost["blue"] == 0
        shares = rows[WORDS].values / rows[WORDS].values.sum(1, keepdims=True)
        np.testing.assert_allclose(speaker(1, list(cost.values())).T, shares, atol=1e-4)
    assert (found.free_values, found.not_pinned) == (6, ())


def test_a_latent_is_summed_out_unless_the_data_give_it():
    game, items = rsa.gallery.scope_ambiguity(), pd.DataFrame({"utterance": ["every-not"], "response": [1]})
    l1 = game.predict()["l1"].sel(utterance="every-not").sum("qud")
    known = l1.sel(scope="inverse")
    for table, expected in ((items, l1.sum("scope")), (items.assign(scope="inverse"), known / known.sum())):
        found = rsa.fit(game, table, likelihood=rsa.Choice("l1"), fixed={"alpha": 1})
        np.testing.assert_allclose(found.predictions["predicted"], expected)


def censored(values, centre, spread):
    normal = scipy.stats.norm(centre, spread)
    return np.select([values == 0, values == 1], [normal.logcdf(0), normal.logsf(1)], normal.logpdf(values)).sum()


def test_sliders_match_a_censored_normal_fit_on_any_scale(ratings):
    expected = best(lambda point: -censored(ratings["rating"], listener(point[0]).repeat(15), point[1]), [1, 0.3])
    likert = ratings.assign(rating=1 + 6 * ratings["rating"]), rsa.Slider(ends=(1, 7))
    for table, likelihood in (
        (ratings, None),
        (ratings.assign(rating=(100 * ratings["rating"]).map("{}%".format)), None),
        likert,
    ):
        found = rsa.fit(GAME, table, likelihood=likelihood, **QUICK)
        assert found.log_likelihood == pytest.approx(-expected.fun, abs=1e-6)
        assert [found.parameters[name] for name in ("alpha", "slider_sd")] == pytest.approx(expected.x, abs=2e-3)


def test_the_sliders_baseline_is_the_best_single_normal(ratings):
    expected = best(lambda point: -censored(ratings["rating"], *point), [0.3, 0.5])
    assert np.ravel(baselines.one_normal(bind(rsa.Analysis(GAME, ratings)).tally())) == pytest.approx(expected.x, 1e-5)


def test_held_out_choices_match_refitting_by_hand():
    found = rsa.compare(rsa.Analysis(GAME, SAID, likelihood=rsa.Choice("s1")), starts=8)
    total = 0
    for state in range(3):
        rest = TRUTH.T & (np.arange(3) != state)[:, None]
        alpha = best(lambda x, rest=rest: -SAID.values[rest] @ np.log(speaker(x[0]).T[rest]), [1]).x[0]
        total += scipy.stats.multinomial.logpmf(SAID.values[state], 60, speaker(alpha)[:, state])
    assert found.scores("model")["log_score"] == pytest.approx(total, abs=1e-3)
    assert found.scores("chance")["log_score"] == pytest.approx(
        scipy.stats.multinomial.logpmf(SAID.values, 60, [0.25] * 4).sum()
    )


def test_a_saved_game_predicts_as_it_did(heard, tmp_path):
    heard.save(tmp_path / "fit.json")
    found = rsa.load_fit(tmp_path / "fit.json").predict(pd.DataFrame({"utterance": ["square", "blue"]}))
    expected = heard.predictions.set_index(["utterance", "state"])["predicted"]
    assert found["utterance"].tolist() == ["square"] * 3 + ["blue"] * 3
    np.testing.assert_allclose(found["predicted"], expected[["square", "blue"]])


@pytest.mark.slow
def test_a_users_own_function_has_the_posterior_of_a_grid(tmp_path):
    liking = rsa.Vector(default=rsa.table(0, state=["a", "b", "c"]), relative=True, fit_bounds=(-4, 4))
    model = rsa.Custom(lambda liking: {"picks": choose(liking, over="state")}, liking=liking)
    found = rsa.fit(model, pd.DataFrame({"response": list("abc"), "count": [10, 25, 4]}), **QUICK)
    posterior = rsa.sample(found, draws=2000)
    b, c = np.meshgrid(*[np.linspace(-4, 4, 401)] * 2)
    density = np.exp(25 * b + 4 * c - 39 * np.log(1 + np.exp(b) + np.exp(c)))
    assert posterior.summary["name"].tolist() == ["liking[b]", "liking[c]"]
    assert posterior.summary["mean"].values == pytest.approx([np.average(x, weights=density) for x in (b, c)], abs=0.04)
    assert posterior.checks["covered"] == 1
    posterior.save(tmp_path / "draws.nc")


@pytest.mark.slow
@pytest.mark.parametrize("likelihood", [rsa.Choice(lapse=True), rsa.Slider(ends=(0, 10))], ids=["choice", "slider"])
def test_simulated_responses_come_back_through_every_tool(likelihood, tmp_path):
    items = pd.MultiIndex.from_product([WORDS, THINGS], names=["utterance", "state"]).to_frame(index=False)
    design = rsa.Analysis(GAME, items, likelihood=likelihood)
    truth = {"alpha": 2, likelihood.parameters[0].name: 0.15}
    found = rsa.fit(GAME, rsa.simulate(design, truth, participants=1500), likelihood=likelihood, **QUICK)
    posterior, resampled = rsa.sample(found), rsa.bootstrap(found, 100)
    assert (np.abs(posterior.summary["mean"] - list(truth.values())) < 4 * posterior.summary["sd"]).all()
    np.testing.assert_allclose(resampled.summary["se"], posterior.summary["sd"], rtol=0.3)
    assert rsa.recover(design, truth, participants=1500, experiments=8)["identified"].all()
    comparison = rsa.compare(found, "participant", groups=3)
    assert comparison.table["model"][0] == "model"
    rsa.report(tmp_path / "r.html", found, comparison=comparison, posterior=posterior, bootstrap=resampled)
    assert "intercept only" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"utterance": "blue", "response": "blue sqare"}, {}, "Row 0 .*Did you mean 'blue square'"),
        ({"utterance": "blue", "state": "blue square"}, {}, "whether people were given the state or chose it"),
        ({"state": "blue square", "response": "blue"}, {}, "l1 depends on the utterance.*s1"),
        ({"utterance": "blue", "response": "green square"}, {"fixed": {"alpha": 1}}, "state='green square'.*lapse"),
        ({"utterance": "blue", "state": "blue square", "rating": 7}, {}, "may not be percentages"),
        ({"utterance": "blue", "answer": "blue square"}, {}, "needs a column 'response'"),
        ({"utterance": "blue"}, {"likelihood": rsa.Choice(among="utterance")}, "distribution over state, and not"),
    ],
)
def test_bad_data_are_named(table, options, message):
    with pytest.raises(rsa.InputError, match=message):
        rsa.fit(GAME, pd.DataFrame([table]), **options)


def test_a_game_from_files_on_the_command_line(command_line, tmp_path, heard):
    run = command_line(cli.main)
    pd.DataFrame(TRUTH, WORDS, THINGS).to_csv("words.csv")
    one_a_row(HEARD).to_csv("heard.csv")
    status, out, _ = run("predict --meaning words.csv --alpha 2 --cost square=1,blue=0,green=0,circle=0 --json")
    assert status == 0
    np.testing.assert_allclose(json.loads(out)["s1"], speaker(2, [0, 0, 1, 0]))
    assert "l1 | circle" in run("predict --meaning words.csv")[1]
    np.testing.assert_allclose(
        json.loads(run("sweep --meaning words.csv --alpha 1,2 --json")[1])["l1"][1], listener(2), 1e-6
    )
    (tmp_path / "game.toml").write_text(
        'data = "heard.csv"\n[model]\nmeaning = "words.csv"\n[likelihood]\nchoice = "l1"'
    )
    for line in ("fit game.toml", "fit heard.csv --meaning words.csv"):
        found = json.loads(run(f"{line} --lapse --starts 16 --json")[1])
        assert found["log_likelihood"] == pytest.approx(heard.log_likelihood)
    assert "bins is a setting of the generics model" in run("predict --meaning words.csv --bins 3")[2]
    assert "no parameter 'potential'" in run("predict --meaning words.csv --potential 1")[2]
