import subprocess
import sys

import mpmath
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import rsa_jax as rsa

MODEL = rsa.Generics()


def test_default_result_is_labelled():
    result = MODEL.predict()
    assert {name: variable.dims for name, variable in result.items()} == {
        "prior": ("prevalence",),
        "endorsement": ("prevalence",),
        "log_endorsement": ("prevalence",),
        "l1_prevalence": ("utterance", "prevalence"),
        "l1_threshold": ("utterance", "threshold"),
        "l1_sig": ("utterance", "sig"),
    }
    assert result["endorsement"].sel(prevalence=0.61) == pytest.approx(0.620122531195588)
    assert result["l1_sig"].sel(utterance="generic", sig="matters-if-any") == pytest.approx(0.41055223092171134)


def test_joint_listener_sums_to_the_marginals():
    result = MODEL.predict(cost=0.5, sig_weights=[3, 0, 1], outputs=["l1", "l1_prevalence", "l1_threshold", "l1_sig"])
    for kept in ("prevalence", "threshold", "sig"):
        marginal = result["l1"].sum([dim for dim in ("prevalence", "threshold", "sig") if dim != kept])
        np.testing.assert_allclose(marginal, result[f"l1_{kept}"], atol=1e-12)


def test_weights_one_zero_one_are_uniform_thresholds():
    uniform = rsa.Generics(sigs={"flat": [1] * 10}).predict()
    np.testing.assert_allclose(MODEL.predict(sig_weights=[1, 0, 1])["endorsement"], uniform["endorsement"])


def test_a_given_prior_acts_as_the_two_beta_prior_that_it_equals():
    usual = MODEL.predict(potential=0.3, alpha1=2)
    for name, variable in MODEL.predict(prior_weights=7 * usual["prior"], alpha1=2).items():
        np.testing.assert_allclose(variable, usual[name], atol=1e-12)


@pytest.mark.parametrize(
    "weights",
    [
        {"majority": 1, "matters-that-most": 2, "matters-if-any": 10},
        pd.Series([2, 1, 10], ["matters-that-most", "majority", "matters-if-any"]),
        xr.DataArray([2, 10, 1], {"sig": ["matters-that-most", "matters-if-any", "majority"]}),
        [1e308, 1e307, 2e307],
        [1e-305, 1e-306, 2e-306],
    ],
)
def test_weights_are_matched_by_label_and_only_ratios_matter(weights):
    expected = MODEL.predict(sig_weights=[10, 1, 2])["endorsement"]
    np.testing.assert_allclose(MODEL.predict({"sig_weights": weights})["endorsement"], expected)


def test_default_sigs_keep_their_shapes_on_another_grid():
    sigs = rsa.Generics(bins=5, thresholds=[0.5, 0.1, 0.9, 0.2, 0.7]).sigs
    assert [weights.tolist() for weights in sigs.values()] == [[3, 5, 1, 4, 2], [3, 1, 1, 2, 2], [3, 1, 5, 2, 4]]


def enumerate_exactly(model, potential, mean_when_present, concentration, sig_weights, alpha1, alpha2, cost):
    """log endorsement straight from the definitions, with an exponent range that cannot underflow."""
    number = np.vectorize(mpmath.mpf, otypes=[object])
    x, sigs = number(model.bins), number(np.array(list(model.sigs.values())))

    def beta(mean, size):
        density = x ** (mean * size - 1) * (1 - x) ** ((1 - mean) * size - 1)
        return density / density.sum()

    def choose(generic, silence, alpha):
        both = np.array([(generic * mpmath.exp(-cost)) ** mpmath.mpf(alpha), silence ** mpmath.mpf(alpha)])
        return both / both.sum(0)

    present = beta(mpmath.mpf(mean_when_present), mpmath.mpf(concentration))
    prior = present * potential + beta(mpmath.mpf(0.01), 100) * (1 - mpmath.mpf(potential))
    thresholds = number(sig_weights) @ (sigs / sigs.sum(1, keepdims=True))
    passing = prior * (model.bins >= model.thresholds[:, None])
    s1 = choose(passing / passing.sum(1, keepdims=True), np.tile(prior, (len(passing), 1)), alpha1)
    l1 = prior * (thresholds @ s1)
    return [float(mpmath.log(p)) for p in choose(*(l1 / l1.sum(1, keepdims=True)), alpha2)[0]]


@pytest.mark.parametrize("seed", range(12))
def test_random_extremes_against_sixty_digits(seed):
    random = np.random.default_rng(seed)
    setting = {
        "potential": random.choice([1e-300, 1e-40, 1e-8, 0.3, 1 - 1e-12, 1]),
        "mean_when_present": random.choice([0, 0.46, random.random(), 1]),
        "concentration": 10 ** random.uniform(-3, 5),
        "sig_weights": random.permutation([1, random.choice([0, 1e-300]), random.random()]),
        "alpha1": 10 ** random.uniform(-3, 3),
        "alpha2": 10 ** random.uniform(-3, 3),
        "cost": random.choice([0, -20, 3, 50]).item(),
    }
    with mpmath.workdps(60):
        expected = enumerate_exactly(MODEL, **setting)
    np.testing.assert_allclose(MODEL.predict(setting)["log_endorsement"], expected, rtol=1e-8, atol=1e-8)
    swept = rsa.sweep(MODEL, setting | {"cost": [setting["cost"]]}, outputs="log_endorsement")
    np.testing.assert_allclose(swept["log_endorsement"][0], expected, rtol=1e-4, atol=1e-4)


def test_an_impossible_bin_is_nan_there_only_with_one_warning():
    with pytest.warns(rsa.ResultWarning, match="2 in endorsement.*prior of exactly 0") as caught:
        result = MODEL.predict(prior_weights=[1, 1, 0, 1, 1, 1, 1, 1, 1, 0])
    assert len(caught) == 1
    assert np.flatnonzero(np.isnan(result["endorsement"].values)).tolist() == [2, 9]
    assert np.isfinite(result["l1_prevalence"]).all()


def test_only_the_outputs_asked_for_need_be_defined():
    assert MODEL.predict(sig_weights=[0, 0, 0], outputs="prior")["prior"].sum() == pytest.approx(1)
    with pytest.warns(rsa.ResultWarning, match="10 in l0.*no possible bin passes"):
        literal = rsa.Generics(comparison=">").predict(outputs="l0")["l0"]
    assert np.isnan(literal.sel(utterance="generic", threshold=0.91)).all()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"potential": 1.2}, "potential is 1.2, but it must be between 0 and 1"),
        ({"potential": float("nan")}, "potential is nan"),
        ({"potential": "high"}, "potential must be a number"),
        ({"potential": [0.1, 0.2]}, "Use sweep"),
        ({"concentration": 0}, "above 0"),
        ({"alpha1": -1}, "at least 0"),
        ({"cost": np.inf}, "finite"),
        ({"mean": 0.5}, "Did you mean 'mean_when_present'"),
        ({"sig_weights": [1, 1]}, "needs 3 weights.*but has 2"),
        ({"sig_weights": [1, -1, 1]}, r"sig_weights\[1\] is -1"),
        ({"sig_weights": {"majorty": 1}}, "Did you mean 'majority'"),
        ({"sig_weights": {"majority": 1}}, "no weight to matters-if-any"),
        ({"prior_weights": [1] * 10, "potential": 0.5}, "prior_weights replaces potential"),
        ({"prior_weights": [0] * 10}, "prior weights are all zero"),
        ({"outputs": "l2"}, "no output 'l2'"),
    ],
)
def test_bad_parameters_are_named(values, message):
    with pytest.raises(rsa.InputError, match=message):
        MODEL.predict(**values)


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"bins": [0.1, 0.5, 0.3]}, r"bins\[2\] is 0.3 after 0.5"),
        ({"bins": [10, 50]}, r"bins\[0\] is 10"),
        ({"bins": []}, "empty"),
        ({"bins": 10**9}, "1 to 100,000"),
        ({"thresholds": [0.2, 0.2]}, "0.2 twice"),
        ({"comparison": "<"}, "'>=' or '>'"),
        ({"sigs": {"mine": [1, 2, 3]}}, "sig 'mine' needs 10 weights.*has 3"),
        ({"sigs": {"mine": [0] * 10}}, "0 at every threshold"),
        ({"sigs": [[1] * 10]}, "map each name"),
    ],
)
def test_bad_models_are_named(grid, message):
    with pytest.raises(rsa.ModelError, match=message):
        rsa.Generics(**grid)


def test_a_model_refuses_a_change_that_it_would_ignore():
    with pytest.raises(AttributeError, match="Make a new one"):
        rsa.Generics().comparison = ">"


def test_using_the_library_changes_no_jax_setting():
    program = (
        "import jax; before = dict(jax.config.values); import rsa_jax as rsa;"
        "[getattr(rsa, name) for name in rsa.__all__]; rsa.Generics().predict(outputs='prior');"
        "assert dict(jax.config.values) == before; assert callable(rsa.sweep) and callable(rsa.fit)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
