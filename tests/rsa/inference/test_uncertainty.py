"""Comparisons, posteriors, the bootstrap, simulation and the report, on a model small enough to check by hand."""

import html.parser

import jax
import numpy as np
import numpyro.diagnostics
import pandas as pd
import pytest
import scipy.signal
import xarray as xr
from scipy import optimize, special, stats

import rsa_jax as rsa
from rsa_jax.inference import posterior as posterior_module

MODEL = rsa.Generics(edges="ratings", speaker="s1", sigs="uniform")


@pytest.fixture(scope="module")
def analysis(study):
    return rsa.Analysis(MODEL, study[0], ratings=rsa.Ratings(study[1].drop(columns="participant")))


@pytest.fixture(scope="module")
def fitted(analysis):
    return rsa.fit(analysis)


@pytest.fixture(scope="module")
def comparison(analysis):
    return rsa.compare({"<i>ours</i>": analysis})


def test_each_fold_is_a_separate_fit_without_its_item(study, analysis, comparison):
    for row in comparison.predictions.query("model == '<i>ours</i>'").iloc[[0, 4, 8]].itertuples():
        rest = study[0][(study[0]["kind"] != row.kind) | (study[0]["property"] != row.property)]
        item = pd.DataFrame({"kind": [row.kind], "property": row.property})
        rate = rsa.fit(MODEL, rest, ratings=analysis.ratings).predict(item)["predicted"].item()
        assert (row.predicted, row.log_score) == pytest.approx(
            (rate, stats.binom.logpmf(row.endorsed, 40, rate)), abs=1e-4
        )


def test_baselines_and_paired_errors(comparison):
    scores = comparison.predictions.pivot_table("log_score", "fold", "model")
    assert set(scores) == {"<i>ours</i>", "intercept only", "logistic regression"}
    gaps = scores["intercept only"] - scores[comparison.table["model"][0]]
    assert [comparison.scores("intercept only")[k] for k in ("difference", "se")] == pytest.approx(
        [gaps.sum(), 9 * gaps.sem()]
    )
    held, *rest = comparison.predictions.query("model == 'intercept only'")["endorsed"]
    best = optimize.minimize(lambda logs: -stats.betabinom.logpmf(rest, 40, *np.exp(logs)).sum(), [0, 0])
    assert scores["intercept only"][0] == pytest.approx(stats.betabinom.logpmf(held, 40, *np.exp(best.x)), abs=1e-3)


@pytest.mark.slow
def test_folds_can_cut_across_items_and_new_responses_compile_nothing(study, analysis, compilations):
    found = rsa.compare(analysis, "participant", groups=4).predictions.query("model == 'model'")
    assert (len(found), found["endorsed"].sum(), set(found["trials"])) == (36, study[0]["response"].sum(), {10})
    compilations.clear()
    rsa.compare(analysis, "participant", groups=4, seed=1)
    assert not compilations


def test_comparisons_that_would_mislead_are_refused(study, analysis):
    with pytest.raises(rsa.DataError, match="not analyses of the same trials"):
        rsa.compare({"all": analysis, "some": rsa.Analysis(MODEL, study[0][9:], ratings=analysis.ratings)})
    with pytest.raises(rsa.DataError, match="holds every trial that informs alpha for the kind"):
        rsa.compare(rsa.Analysis(MODEL, study[0], ratings=analysis.ratings, by={"alpha": "kind"}), "kind")


def test_the_report_keeps_names_as_text_and_loads_nothing(fitted, comparison, tmp_path):
    class Page(html.parser.HTMLParser):
        tags, texts, sources = [], [], []

        def handle_starttag(self, tag, attributes):
            self.tags.append(tag)
            self.sources += [value[:10] for name, value in attributes if name in ("src", "href")]

        def handle_data(self, data):
            self.texts.append(data)

    rsa.report(tmp_path / "page.html", fitted, comparison=comparison, name="<i>ours</i>")
    (page := Page()).feed((tmp_path / "page.html").read_text("utf-8"))
    assert not {"b", "i", "script"} & set(page.tags)
    assert {"<b>hum</b>", "<i>ours</i>", *fitted.checksums.values()} <= set(page.texts)
    assert page.sources == ["data:image"] * 3
    assert page.texts.index("Held-out results") < page.texts.index("Parameters")


def logistic(values, outputs, shortcut):
    return rsa.Evaluation({"log_odds": values["bias"] * np.ones((2, 1, 1))})


def coin(data, **options):
    """A model whose one parameter is the log odds of endorsing anything."""
    parameters = (rsa.Parameter(name="bias", default=0, fit_bounds=(-5, 5)),)
    model = rsa.Model(
        parameters, {"prevalence": np.array([0, 1.0])}, {"log_odds": ("prevalence",)}, jax.tree_util.Partial(logistic)
    )
    return rsa.Analysis(model, data, **options)


@pytest.mark.slow
def test_the_posterior_matches_a_grid(tmp_path):
    counts = pd.DataFrame({"prevalence": [0.5], "endorsed": 7, "trials": 9})
    result = rsa.fit(coin(counts, priors={"bias": "Normal(0, 1)"}, likelihood=rsa.Likelihood(lapse=True)))
    posterior = rsa.sample(result, draws=4_000)
    bias, lapse = np.meshgrid(np.linspace(-5, 5, 801), np.linspace(0, 1, 401))
    weights = stats.norm.pdf(bias) * stats.binom.pmf(7, 9, (1 - lapse) * special.expit(bias) + lapse / 2)
    for row, values, (prior_mean, prior_sd) in zip(
        posterior.summary.itertuples(), (bias, lapse), [(0, 1), (0.5, 12**-0.5)], strict=True
    ):
        mean = np.average(values, weights=weights)
        sd = np.average((values - mean) ** 2, weights=weights) ** 0.5
        assert (row.mean, row.sd) == pytest.approx((mean, sd), abs=0.04 * sd)
        assert (row.shift, row.contraction) == pytest.approx(
            ((mean - prior_mean) / prior_sd, 1 - (sd / prior_sd) ** 2), abs=0.06
        )
    assert posterior.converged
    assert posterior.numbers.equals(rsa.sample(result, draws=4_000).numbers)
    posterior.save(tmp_path / "draws.nc")
    with xr.open_datatree(tmp_path / "draws.nc") as tree:
        assert tree["posterior"]["bias"].sizes == tree["sample_stats"]["diverging"].sizes == {"chain": 4, "draw": 4_000}


@pytest.mark.slow
def test_weights_that_the_data_ignore_keep_a_flat_dirichlet():
    model = rsa.Generics(speaker="s1", sigs={name: np.ones(10) for name in "abc"})
    fixed = {"potential": 0.9, "mean_when_present": 0.5, "concentration": 5, "alpha": 1}
    posterior = rsa.sample(rsa.fit(model, rsa.datasets.context_counts(), fixed=fixed, by={"sig_weights": "context"}))
    assert posterior.draws["sig_weights"].dims == ("chain", "draw", "context", "sig")
    np.testing.assert_allclose(posterior.summary[["mean", "sd"]], [[1 / 3, 18**-0.5]] * 9, atol=0.02)
    np.testing.assert_allclose(posterior.summary["contraction"], 0, atol=0.12)
    assert posterior.checks["p_value"] < 0.01


@pytest.mark.slow
def test_the_bootstrap_allows_for_people_who_always_agree_with_themselves():
    said = np.arange(60) < 24
    trials = pd.DataFrame({"participant": np.arange(60).repeat(10), "prevalence": 0.5, "response": said.repeat(10)})
    summary = rsa.bootstrap(rsa.fit(coin(trials)), 400).summary
    assert summary["se"].item() == pytest.approx((60 * 0.4 * 0.6) ** -0.5, rel=0.12)


@pytest.mark.slow
def test_simulated_intercepts_come_back():
    design = coin(pd.DataFrame({"prevalence": np.linspace(0, 1, 20)}), likelihood=rsa.Likelihood(participants=True))
    trials = rsa.simulate(design, {"bias": 1, "participant_sd": 1.5}, participants=600)
    result = rsa.fit(coin(trials, likelihood=design.likelihood))
    assert result.parameters == pytest.approx({"bias": 1, "participant_sd": 1.5}, abs=0.2)
    assert rsa.bootstrap(result, 20).summary["se"].between(0.03, 0.12).all()
    assert rsa.compare(result, "participant", groups=3).converged


def test_simulated_rates_are_the_predicted_ones(fitted):
    rates = rsa.simulate(fitted, participants=4_000).groupby(["kind", "property"])["response"].mean()
    np.testing.assert_allclose(rates, fitted.predictions["predicted"], atol=0.03)


@pytest.mark.slow
def test_recovery_has_the_fisher_spread():
    table = rsa.recover(coin(pd.DataFrame({"prevalence": [0.5]})), {"bias": 0}, participants=[3, 400], experiments=300)
    assert table["identified"].tolist() == [False, True]
    assert table["rmse"][1] == pytest.approx(0.1, rel=0.12)
    assert rsa.plots.recovery(table, "bias").lines[1].get_ydata().tolist() == table["mean"].tolist()


def test_draws_that_oppose_each_other_count_as_many_and_not_as_too_few():
    noise = np.random.default_rng(0).normal(size=(4, 1000, 30))
    chains = scipy.signal.lfilter([1], [1, 0.85], noise, axis=1)
    assert (numpyro.diagnostics.effective_sample_size(chains) < 0).any()
    summary = posterior_module._summary(pd.DataFrame(chains.reshape(4000, 30)), 4, np.ones((2, 30)))
    assert summary["ess"].to_numpy() == pytest.approx(4000 * np.log10(4000))
