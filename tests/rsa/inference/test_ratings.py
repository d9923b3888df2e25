"""Fits to ratings, against the same models written out with NumPy and SciPy."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, special, stats

import rsa_jax as rsa
from rsa_jax.inference.binding import bind

MODEL = rsa.Generics(edges="ratings", speaker="s1", sigs="uniform")
BINS, EDGES = MODEL.bins, MODEL.edges
BETAS = {
    "potential": 0.7,
    "mean_when_present": 0.4,
    "concentration": 3,
    "referent_mean": 0.6,
    "referent_concentration": 4,
}


def s1(prior, alpha):
    passed = (BINS - BINS[0]) / (BINS[-1] - BINS[0])
    return passed**alpha / (passed**alpha + (prior @ passed) ** alpha)


def nearness(values):
    return np.array([np.interp(values, BINS, one).sum() for one in np.eye(len(BINS))])


def by_hand(study, form, referent, alpha=2, lapse=0, overdispersion=None, participant_sd=None):
    """The log-likelihood of the trials."""
    trials, ratings = study
    total, rates = 0, {}
    for (kind, name), rows in trials.groupby(["kind", "property"]):
        every = ratings[ratings["property"] == name]
        rated, own = every["prevalence"] / 100, every["prevalence"][every["kind"] == kind] / 100
        if form == "beta":
            prior = np.diff(0.7 * stats.beta.cdf(EDGES, 1.2, 1.8) + 0.3 * stats.beta.cdf(EDGES, 1, 100))
            weights = np.diff(stats.beta.cdf(EDGES, 2.4, 1.6))
        else:
            prior, weights = ((nearness(x) + 1 / 22) / (len(x) + 1) for x in (rated, own))
        weights = nearness([own.mean()]) if referent == "point" else weights
        rate = s1(prior, alpha) if referent == "latent" else weights @ s1(prior, alpha)
        rates[kind, name], rate = rate, (1 - lapse) * rate + lapse / 2
        k, n = rows["response"].sum(), len(rows)
        if overdispersion:
            chance = stats.betabinom.pmf(k, n, rate * (1 / overdispersion - 1), (1 - rate) * (1 / overdispersion - 1))
        else:
            chance = stats.binom.pmf(k, n, rate)
        total += np.log((weights @ chance if referent == "latent" else chance) / special.comb(n, k))
    if participant_sd is None:
        return total

    def chance_of(rows):
        log_odds, said = (
            special.logit([rates[item] for item in zip(rows["kind"], rows["property"], strict=True)]),
            rows["response"].to_numpy(),
        )

        def at(z):
            rate = (1 - lapse) * special.expit(log_odds + participant_sd * z) + lapse / 2
            return np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) * np.where(said, rate, 1 - rate).prod()

        return integrate.quad(at, -9, 9, epsabs=0)[0]

    return sum(np.log(chance_of(rows)) for _, rows in trials.groupby("participant"))


@pytest.mark.parametrize(
    ("form", "referent", "noise"),
    [
        ("histogram", "averaged", {"overdispersion": 0.1}),
        ("histogram", "point", {"participant_sd": 2.0, "lapse": 0.1}),
        ("beta", "latent", {"lapse": 0.1, "overdispersion": 0.05}),
    ],
)
def test_likelihoods_match_those_worked_by_hand(study, form, referent, noise):
    likelihood = rsa.Likelihood(**{name.replace("participant_sd", "participants"): True for name in noise})
    ratings, fixed = (
        rsa.Ratings(study[1], form=form, referent=referent),
        {"alpha": 2} | noise | (BETAS if form == "beta" else {}),
    )
    parts = rsa.fit(MODEL, study[0], ratings=ratings, likelihood=likelihood, fixed=fixed).log_likelihood_parts
    assert parts["endorsements"] == pytest.approx(by_hand(study, form, referent, **noise), abs=1e-5)
    if form == "beta":
        rated = (study[1]["prevalence"] / 100).clip(0.01, 0.99)
        mixture = 0.7 * stats.beta.pdf(rated, 1.2, 1.8) + 0.3 * stats.beta.pdf(rated, 1, 100)
        assert parts["prior_ratings"] == pytest.approx(np.log(mixture).sum())
        assert parts["referent_ratings"] == pytest.approx(
            stats.beta.logpdf(rated[study[1]["kind"] != "Daxes"], 2.4, 1.6).sum()
        )


def test_the_s1_speaker_is_the_papers():
    prior = np.random.default_rng(1).dirichlet(np.ones(22))
    np.testing.assert_allclose(MODEL.predict(prior_weights=prior, alpha=2.5)["endorsement"], s1(prior, 2.5), atol=1e-12)


@pytest.mark.slow
def test_a_fixed_threshold_is_summed_out_over_the_whole_experiment(study, tmp_path):
    def fitted_at(thresholds, sigs, trials=study[0]):
        model = rsa.Generics(edges="ratings", speaker="s1", thresholds=thresholds, sigs=sigs)
        options = {"likelihood": rsa.Likelihood(lapse=True), "fixed": {"alpha": 2, "lapse": 0.6}}
        return rsa.fit(model, trials, ratings=rsa.Ratings(study[1]), **options)

    summed, each = fitted_at([0.3, 0.35], "fixed"), [fitted_at([one], "uniform") for one in (0.3, 0.35)]
    logs = [one.log_likelihood for one in each]
    assert summed.log_likelihood == pytest.approx(special.logsumexp(logs) - np.log(2))
    summed.save(tmp_path / "fit.json")
    rates = special.softmax(logs) @ [one.predictions["predicted"] for one in each]
    np.testing.assert_allclose(rsa.load_fit(tmp_path / "fit.json").predict(summed.predictions)["predicted"], rates)
    held_out = rsa.compare(summed, "kind").predictions.query("model == 'model' and kind == 'Feps'")
    rest = fitted_at([0.3, 0.35], "fixed", study[0].query("kind != 'Feps'"))
    np.testing.assert_allclose(held_out["predicted"], rest.predict(held_out)["predicted"])
    assert len(rsa.simulate(summed, participants=3)) == 27


@pytest.fixture(scope="module")
def fitted(study):
    return rsa.fit(MODEL, study[0], ratings=rsa.Ratings(study[1]))


def test_the_mode_is_scipys(study, fitted):
    best = optimize.minimize_scalar(lambda alpha: -by_hand(study, "histogram", "averaged", alpha), bounds=(0.1, 10))
    assert (fitted.parameters["alpha"], fitted.log_likelihood) == pytest.approx((best.x, -best.fun), abs=1e-3)


@pytest.mark.slow
def test_two_stages_fit_the_ratings_alone_and_a_joint_fit_scores_higher(study):
    staged, joint = (
        rsa.fit(MODEL, study[0], ratings=rsa.Ratings(study[1], form="beta", joint=j)) for j in (False, True)
    )
    own = study[1].query("kind == 'Feps' and property == 'glow'")["prevalence"] / 100
    a, b, *_ = stats.beta.fit(own.clip(0.01, 0.99), floc=0, fscale=1)
    found = [staged.parameters[name]["Feps / glow"] for name in ("referent_mean", "referent_concentration")]
    assert found == pytest.approx([a / (a + b), a + b], rel=1e-3)
    assert joint.log_likelihood > staged.log_likelihood
    assert joint.log_likelihood_parts["referent_ratings"] < staged.log_likelihood_parts["referent_ratings"]
    np.testing.assert_allclose(joint.predict(joint.predictions)["predicted"], joint.predictions["predicted"])
    spread = rsa.bootstrap(staged, 30).summary.set_index("name")["se"]["referent_mean[Feps / glow]"]
    assert spread == pytest.approx(own.sem(), rel=0.5)


def test_a_saved_fit_loads_whole_and_predicts_new_items(study, fitted, tmp_path):
    fitted.save(tmp_path / "fit.json")
    loaded = rsa.load_fit(tmp_path / "fit.json")
    assert loaded.to_dict() == fitted.to_dict()
    assert "worker" not in (tmp_path / "fit.json").read_text()
    items = fitted.predictions[::-1]
    np.testing.assert_allclose(loaded.predict(items)["predicted"], items["predicted"])
    new = pd.DataFrame({"kind": ["Wugs", "Wugs", "Tufas"], "property": "sing", "prevalence": [0.7, 0.8, 0.1]})
    prior, own = ((nearness(x) + 1 / 22) / (len(x) + 1) for x in (new["prevalence"], new["prevalence"][:2]))
    expected = own @ s1(prior, fitted.parameters["alpha"])
    assert loaded.predict(new.head(1), new)["predicted"].item() == pytest.approx(expected)
    with pytest.raises(rsa.DataError, match="does not hold its trials"):
        rsa.compare(loaded)
    with pytest.raises(rsa.InputError, match="already exists"):
        fitted.save(tmp_path / "fit.json")


def test_a_fit_of_format_1_still_opens_and_others_are_named(tmp_path):
    path = Path(__file__).parents[1] / "reference/fit-format-1.json"
    old = rsa.load_fit(path)
    np.testing.assert_allclose(old.predict(old.predictions)["predicted"], old.predictions["predicted"])
    for text, message in [
        (path.read_text()[:-20], "damaged"),
        ("[]", "not a saved fit"),
        (json.dumps(json.loads(path.read_text()) | {"format_version": 2}), "format version 2"),
    ]:
        (tmp_path / "fit.json").write_text(text)
        with pytest.raises(rsa.DataError, match=message):
            rsa.load_fit(tmp_path / "fit.json")


def arrays(analysis):
    problem = bind(analysis).problem
    return np.concatenate([np.ravel(array) for array in (*problem.counts[:3], *problem.rating_data.values())])


def test_files_as_people_save_them_give_the_clean_problem(study, tmp_path):
    trials, ratings = study
    failed = pd.DataFrame({"participant": "idler", "kind": ["Feps"], "property": "glow", "response": 1})
    saved = pd.concat([trials, failed]).rename(columns={"kind": " Category", "participant": "workerid"})
    saved["response"] = saved["response"].map({1: "P-key", 0: "q-key"})
    (tmp_path / "trials.csv").write_text("Study 1\n\n" + saved.to_csv(sep=";"), "utf-16")
    checks = pd.DataFrame(
        {"WorkerID": [*trials["participant"].unique(), "idler", "idler"], "Pass": ["TRUE"] * 41 + ["FALSE"]}
    )
    checks.to_excel(tmp_path / "catch.xlsx", index=False)
    typed = ratings.assign(prevalence=ratings["prevalence"].astype(str) + "%", kind=ratings["kind"].str.lower())
    pd.concat([typed, typed.head(2).assign(prevalence="NA")]).to_csv(
        tmp_path / "ratings.tsv", sep="\t", encoding="utf-8-sig"
    )
    analysis = rsa.Analysis(
        MODEL,
        tmp_path / "trials.csv",
        ratings=rsa.Ratings(tmp_path / "ratings.tsv"),
        columns={"kind": "category", "participant": "workerid"},
        labels={"p-key": 1, "Q-key": "no"},
        catch=tmp_path / "catch.xlsx",
    )
    np.testing.assert_allclose(arrays(analysis), arrays(rsa.Analysis(MODEL, trials, ratings=rsa.Ratings(ratings))))
    notes = " ".join(bind(analysis).notes)
    assert "Kept the 40 of 41" in notes
    assert "Left out 2 of 146 rows of ratings.tsv" in notes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t, r: (t, r[r["kind"] != "Lorches"], {}), "Row [345] of the table has the kind 'Lorches'.* no ratings"),
        (lambda t, r: (t.replace("glow", "glows"), r, {}), "Row [036] .* property 'glows'.* Did you mean 'glow'"),
        (lambda t, r: (t, r.assign(prevalence=[0.5, *r["prevalence"][1:]]), {}), "Row 0 .* mixes scales"),
        (lambda t, r: (t.assign(response="maybe"), r, {}), "Row 0 .* 'maybe'.* labels="),
        (lambda t, r: (t, r.drop(columns="property"), {}), "no column 'property'.* the ratings' columns="),
        (lambda t, r: (t, r, {"catch": pd.DataFrame({"participant": ["worker0"], "pass": 1})}), "Row 9 .* 'worker1'"),
        (lambda t, r: (t, r, {"labels": {"x": 2}}), "labels gives 'x' the meaning 2"),
        (lambda t, r: (t, r, {"fixed": {"potential": 0.5}}), "no parameter 'potential'"),
        (lambda t, r: (t, r, {"priors": {"alpha": "__import__('os')"}}), "Cannot read .* write one of Normal"),
        (lambda t, r: (t, r, {"priors": {"alpha": "Normal(0, -1)"}}), "Cannot read 'Normal"),
        (lambda t, r: (t, r, {"priors": {"alpha": "Uniform(11, 12)"}}), "no mass within its bounds"),
        (lambda t, r: (t, r, {"likelihood": "lapse"}), "rsa_jax.Likelihood"),
    ],
)
def test_faults_are_named(study, change, message):
    trials, ratings, options = change(*study)
    with pytest.raises(rsa.InputError, match=message):
        rsa.fit(MODEL, trials, ratings=rsa.Ratings(ratings), **options)


def test_choices_that_make_no_model_are_refused(study):
    with pytest.raises(rsa.ParameterError, match="no parameters to fit jointly"):
        rsa.Ratings(study[1], joint=True)
    with pytest.raises(rsa.ParameterError, match="crossed effects"):
        rsa.Likelihood(participants=True, overdispersion=True)
    with pytest.raises(rsa.ModelError, match="edges must increase from 0 to 1"):
        rsa.Generics(edges=[0.1, 0.5, 1])
