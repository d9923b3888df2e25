import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import scipy.special

import rsa_jax as rsa
from rsa_jax.inference.binding import bind
from rsa_jax.inference.problem import score_exactly

MODEL = rsa.Generics()
COUNTS = rsa.datasets.context_counts()
FEMALE = {"potential": 0.9, "mean_when_present": 0.5, "concentration": 5}
# The best of 64 L-BFGS-B starts in a separate implementation, and the free values of each.
REFERENCE = {
    "shared sigs": ({}, -1317.34, 7),
    "sigs by context": ({"by": {"sig_weights": "context"}}, -1310.14, 11),
    "cost by context": ({"by": {"cost": "context"}, "fixed": {"sig_weights": [1, 0, 1]}}, -1309.21, 8),
}
reference_fits = pytest.mark.parametrize(("options", "best", "free_values"), REFERENCE.values(), ids=REFERENCE)


def bernoulli(table, rates):
    rejected = table["trials"] - table["endorsed"]
    return (scipy.special.xlogy(table["endorsed"], rates) + scipy.special.xlog1py(rejected, -rates)).sum()


def rates_by_predict(table, parameters, by=()):
    def rate(row):
        values = {name: value[row.context] if name in by else value for name, value in parameters.items()}
        return np.interp(row.prevalence, MODEL.bins, MODEL.predict(values)["endorsement"])

    return np.array([rate(row) for row in table.itertuples()])


@reference_fits
def test_reference_fits_are_matched(options, best, free_values):
    result = rsa.fit(MODEL, COUNTS, **options)
    assert result.log_likelihood > best - 0.01
    assert result.converged
    assert result.free_values == free_values
    assert result.parameters["concentration"] == 100
    assert "concentration" in result.on_bound
    assert "potential" in result.not_pinned
    predicted = rates_by_predict(result.predictions, result.parameters, result.by)
    np.testing.assert_allclose(result.predictions["predicted"], predicted, atol=1e-10)
    rates = rates_by_predict(COUNTS, result.parameters, result.by)
    assert result.log_likelihood == pytest.approx(bernoulli(COUNTS, rates), abs=1e-7)
    if "sig_weights" in result.by:
        weights = [weights["matters-if-any"] for weights in result.parameters["sig_weights"].values()]
        assert weights == pytest.approx([0, 0.52, 0.33], abs=0.01)
        assert "sig_weights[bare, matters-if-any]" in result.on_bound


@pytest.mark.slow
@reference_fits
def test_raw_trials_give_the_same_fits(options, best, free_values, research_data):
    path = research_data / "context-endorsement" / "cbg-exp15-trials.csv"
    columns = {"prevalence": "stim_prevalence"} | ({"context": "stim_type"} if options else {})
    result, from_counts = rsa.fit(MODEL, path, columns=columns, **options), rsa.fit(MODEL, COUNTS, **options)
    assert result.log_likelihood > best - 0.01
    assert result.parameters == from_counts.parameters
    assert "percentages" in result.notes[0]


@pytest.mark.slow
@reference_fits
def test_reference_fits_do_not_depend_on_the_seed(options, best, free_values):
    results = [rsa.fit(MODEL, COUNTS, seed=seed, **options) for seed in range(1, 21)]
    assert min(result.log_likelihood for result in results) > best - 0.01
    assert all("concentration" in result.on_bound for result in results)


def other_experiment(seed):
    random = np.random.default_rng(seed)
    log_odds = random.normal(0, 0.7, 3).repeat(5) + random.uniform(0, 8) * (COUNTS["prevalence"] - 0.4)
    return COUNTS.assign(endorsed=random.binomial(160, scipy.special.expit(log_odds + random.normal(0, 0.2, 15))))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_other_experiments_match_many_scipy_starts(seed, float64):
    table = other_experiment(seed)
    at, endorsed, rejected = table["prevalence"].values, table["endorsed"].values, 160 - table["endorsed"].values
    names, bounds = (
        [*FEMALE, "alpha1", "alpha2"],
        np.array([(0, 1), (0, 1), (0.01, 100), (0, 10), (0, 10), *[(0, 1)] * 3]),
    )

    @jax.jit
    @jax.value_and_grad
    def loss(point):
        rates = jnp.interp(at, MODEL.bins, MODEL.apply(sig_weights=point[5:], **dict(zip(names, point, strict=False))))
        return -(endorsed @ jnp.log(rates) + rejected @ jnp.log1p(-rates))

    starts = np.random.default_rng(0).uniform(*bounds.T, (64, 8))
    theirs = np.nanmin([scipy.optimize.minimize(loss, start, jac=True, bounds=bounds).fun for start in starts])
    assert rsa.fit(MODEL, table).log_likelihood > -theirs - 1e-3


@pytest.mark.parametrize("seed", range(4))
def test_a_richer_model_never_scores_lower_even_with_a_poor_search(seed):
    table, poor = other_experiment(seed), {"starts": 2, "seed": seed}
    shared = rsa.fit(MODEL, table, **poor)
    grouped = rsa.fit(MODEL, table, by={"cost": "context"}, **poor)
    assert grouped.log_likelihood >= shared.log_likelihood - 1e-6
    resumed = rsa.fit(MODEL, table, by={"cost": "context"}, start=grouped, starts=2, seed=99)
    assert resumed.log_likelihood >= grouped.log_likelihood - 1e-6


def test_many_groups_reach_each_groups_own_best_and_pool_to_the_ungrouped_fit(float64):
    random, costs = np.random.default_rng(0), np.linspace(-1, 1, 30)
    table = pd.DataFrame({"context": np.arange(30).repeat(4), "prevalence": random.choice([0.1, 0.31, 0.7, 0.75], 120)})
    curves = rsa.sweep(MODEL, cost=costs)["endorsement"].values
    rates = [np.interp(row.prevalence, MODEL.bins, curves[row.context]) for row in table.itertuples()]
    table = table.assign(trials=50, endorsed=random.binomial(50, rates))
    fixed = FEMALE | {"sig_weights": [1, 1, 1], "alpha1": 1, "alpha2": 1}

    def best_alone(rows):
        def loss(cost):
            return -bernoulli(rows, rates_by_predict(rows, fixed | {"cost": cost}))

        return -scipy.optimize.minimize_scalar(loss, bounds=(-3, 3)).fun

    result = rsa.fit(MODEL, table, by={"cost": "context"}, fixed=fixed, starts=16)
    assert result.log_likelihood == pytest.approx(
        sum(best_alone(rows) for _, rows in table.groupby("context")), abs=1e-4
    )
    pooled = bind(result.analysis).problem.ungrouped()
    assert len(pooled.cells.condition) == 4
    score = score_exactly(pooled, {"cost": np.full((1, 1, 1), 0.3)}).total
    assert score == pytest.approx(bernoulli(table, rates_by_predict(table, fixed | {"cost": 0.3})))


def test_a_search_cut_short_does_not_claim_to_have_converged():
    with pytest.warns(rsa.ResultWarning, match="did not converge"):
        result = rsa.fit(MODEL, COUNTS, steps=2)
    assert not result.converged
    assert "DID NOT CONVERGE" in repr(result)


def test_new_data_compiles_nothing_and_a_seed_repeats(compilations):
    first = rsa.fit(MODEL, other_experiment(0))
    compilations.clear()
    assert rsa.fit(rsa.Generics(), other_experiment(1)).parameters != first.parameters
    assert rsa.fit(MODEL, other_experiment(0).sample(frac=1, random_state=0)).parameters == first.parameters
    assert not compilations


def test_known_values_are_recovered_and_pinned_only_by_enough_data():
    truth = {"sig_weights": {"a": [0.7, 0.2, 0.1], "b": [0.1, 0.3, 0.6]}, "alpha2": 2.5}
    table = pd.DataFrame([(group, x) for group in "ab" for x in MODEL.bins], columns=["context", "prevalence"])
    rates = rates_by_predict(table, truth, by=["sig_weights"])

    def fit_with(trials):
        data = table.assign(trials=trials, endorsed=(trials * rates).round())
        return rsa.fit(MODEL, data, by={"sig_weights": "context"}, fixed=FEMALE | {"alpha1": 1})

    plenty, few = fit_with(10**7), fit_with(10)
    assert plenty.converged
    assert plenty.parameters["alpha2"] == pytest.approx(2.5, abs=1e-3)
    for group, weights in truth["sig_weights"].items():
        assert list(plenty.parameters["sig_weights"][group].values()) == pytest.approx(weights, abs=1e-3)
    assert plenty.not_pinned == plenty.on_bound == ()
    assert "sig_weights[a, majority]" in few.not_pinned


def test_with_everything_fixed_it_scores_and_reports_the_end_bins():
    table = pd.DataFrame({"prevalence": [0, 0.16, 0.91, 1], "endorsed": [1, 2, 7, 9], "trials": 10})
    fixed = FEMALE | {"sig_weights": [1, 1, 1], "alpha1": 1, "alpha2": 1}
    result = rsa.fit(MODEL, table, fixed=fixed)
    assert result.log_likelihood == pytest.approx(bernoulli(table, rates_by_predict(table, {})))
    assert result.notes == ("20 trials lie beyond the bins (0.01 to 0.91) and took the end bin.",)
    with pytest.raises(rsa.UndefinedError, match="prevalence 0 are impossible"):
        rsa.fit(rsa.Generics(comparison=">"), table, fixed=fixed)
    with pytest.raises(rsa.UndefinedError, match="sig weights are all zero"):
        rsa.fit(MODEL, table, fixed=fixed | {"sig_weights": [0, 0, 0]})


def test_a_fit_beyond_the_shortcut_is_still_exact():
    """Here S1 says the generic with a probability of e^-5000, which only logs can hold."""
    fixed = FEMALE | {"sig_weights": [1, 1, 1], "alpha1": 1000, "cost": 5}
    table = COUNTS[COUNTS["context"] == "bare"]
    result = rsa.fit(MODEL, table, fixed=fixed, bounds={"alpha2": (0, 0.01)})
    alphas = np.linspace(0, 0.01, 2001)
    curves = rsa.sweep(MODEL, fixed, alpha2=alphas, dtype="float64")["endorsement"].values
    scores = [bernoulli(table, np.interp(table["prevalence"], MODEL.bins, curve)) for curve in curves]
    assert result.log_likelihood == pytest.approx(max(scores), abs=0.01)


def logistic_kernel(prevalences, values, outputs, shortcut):
    return rsa.Evaluation({"log_odds": values["intercept"] + values["slope"] * prevalences[:, None, None]})


LOGISTIC = rsa.Model(
    parameters=tuple(rsa.Parameter(name=name, default=0, fit_bounds=(-10, 10)) for name in ("intercept", "slope")),
    axes={"prevalence": np.array([0.1, 0.3, 0.5, 0.7, 0.9])},
    outputs={"log_odds": ("prevalence",)},
    kernel=jax.tree_util.Partial(logistic_kernel, np.array([0.1, 0.3, 0.5, 0.7, 0.9])),
)


def test_any_model_that_meets_the_protocol_sweeps_and_fits():
    swept = rsa.sweep(LOGISTIC, slope=[1, 2], intercept=[0, 10, 20])["log_odds"]
    assert swept.sel(slope=2, intercept=10, prevalence=0.3) == pytest.approx(10.6)
    result = rsa.fit(LOGISTIC, COUNTS, by={"intercept": "context"})
    assert result.log_likelihood == pytest.approx(-1309.99, abs=0.005)
    assert result.not_pinned == ()


def test_bounds_and_priors_act_as_stated():
    table = pd.DataFrame({"prevalence": [0.5], "endorsed": [30], "trials": [40]})
    confounded = rsa.fit(LOGISTIC, table, bounds={"slope": (-5, 5)})
    assert "slope" in confounded.not_pinned
    bounded = rsa.fit(LOGISTIC, table, fixed={"slope": 0}, bounds={"intercept": (-1, 0.5)})
    assert (bounded.parameters["intercept"], bounded.on_bound) == (0.5, ("intercept",))
    shrunk = rsa.fit(LOGISTIC, table, fixed={"slope": 0}, priors={"intercept": lambda x: -5 * x**2})
    mode = scipy.optimize.brentq(lambda x: 30 - 40 * scipy.special.expit(x) - 10 * x, -5, 5)
    assert shrunk.parameters["intercept"] == pytest.approx(mode, abs=1e-5)
    assert shrunk.log_prior == pytest.approx(-5 * mode**2, abs=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": {"sig_weight": "context"}}, "Did you mean 'sig_weights'"),
        ({"by": {"cost": "contxt"}}, "no column 'contxt'"),
        ({"by": {"cost": "prevalence"}}, "Cannot group by"),
        ({"by": "context"}, "by must be a dict"),
        ({"by": {"cost": "context"}, "fixed": {"cost": 0}}, "both in fixed and in by"),
        ({"fixed": {"potential": 1.2}}, "potential is 1.2"),
        ({"bounds": {"alpha1": (5, 1)}}, "the lower first"),
        ({"bounds": {"potential": (0, 2)}}, "A bound of potential is 2"),
        ({"bounds": {"sig_weights": (0, 1)}}, "takes no bounds"),
        ({"priors": {"alpha1": np.log}}, "written in JAX"),
        ({"columns": {"stim": "prevalence"}}, "Put that name first"),
        ({"starts": 0}, "starts must be a whole number"),
        ({"starts": 10**12}, "fewer starts"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(rsa.InputError, match=message):
        rsa.fit(MODEL, COUNTS, **options)
