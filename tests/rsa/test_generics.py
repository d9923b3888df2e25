"""The O(bins) form against the layers, its shortcut against itself, and its gradients against differences."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rsa_jax as rsa
from rsa_jax import elementary, generics_layers, layers, scans

pytestmark = pytest.mark.usefixtures("float64")
FAST = ("log_endorsement", "l1_prevalence", "l1_threshold", "l1_sig")
SPARSE = {"low": [1] + [0] * 9, "middle": [0, 0, 0, 0, 1, 1, 0, 0, 0, 0], "high": [0] * 8 + [1e-9, 1]}


def weights(count):
    weight = st.one_of(st.just(0.0), st.floats(0.01, 10), st.just(1e-200))
    return st.lists(weight, min_size=count, max_size=count).filter(any)


def hundredths(count):
    return st.lists(st.integers(0, 20).map(lambda step: step / 20), min_size=count, max_size=count, unique=True)


def both_forms(kernel, values):
    fast = kernel(values, FAST, None).outputs
    speakers = (values[name] for name in ("sig_weights", "alpha1", "alpha2", "cost"))
    agents = generics_layers.agents(kernel.args[0], values["prior_weights"].log, *speakers)
    marginals = [
        layers.marginal(agents.l1, keep=axis).array("utterance", axis) for axis in ("prevalence", "threshold", "sig")
    ]
    return fast, dict(zip(FAST, [agents.s2.sel(utterance=0).array(log=True), *marginals], strict=True))


def kernel_form(model, values):
    parameters = {parameter.name: parameter for parameter in model.parameters}
    return {name: parameters[name].from_host(np.asarray(value, dtype=float)) for name, value in values.items()}


@pytest.mark.parametrize("weightings", [1, 4], ids=["sigs mixed first", "sigs mixed last"])
@given(
    data=st.data(),
    bins=hundredths(6).map(sorted),
    thresholds=hundredths(5),
    comparison=st.sampled_from([">", ">="]),
    alphas=st.lists(st.one_of(st.just(0.0), st.floats(0, 5), st.floats(5, 300)), min_size=2, max_size=2),
    cost=st.floats(-5, 5),
)
def test_fast_form_agrees_with_the_layers(weightings, data, bins, thresholds, comparison, alphas, cost):
    model = rsa.Generics(bins, thresholds, comparison, {name: data.draw(weights(5)) for name in "abc"})
    prior = np.array(data.draw(weights(6)))
    values = {
        "prior_weights": prior[:, None],
        "sig_weights": np.transpose([data.draw(weights(3)) for _ in range(weightings)]),
        "alpha1": alphas[:1],
        "alpha2": alphas[1:],
        "cost": [cost],
    }
    fast, slow = jax.tree.map(np.array, jax.jit(both_forms)(model.kernel, kernel_form(model, values)))

    # The layers leave an undefined distribution without mass, where the fast form must say NaN.
    never_true = slow["l1_sig"][0].sum(0) == 0
    slow["log_endorsement"][(prior == 0)[:, None] | never_true] = np.nan
    for name in FAST[1:]:
        slow[name][0, :, never_true] = np.nan
    for name in FAST:
        np.testing.assert_allclose(fast[name], slow[name], rtol=1e-8, atol=1e-8, err_msg=name)


def wild_settings(count):
    random = np.random.default_rng(0)

    def spread(low, high, specials, shape=count):
        values = np.exp(random.uniform(np.log(low), np.log(high), shape))
        return np.where(random.random(shape) < 0.25, random.choice(specials, shape), values)

    return {
        "potential": np.where(random.random(count) < 0.5, random.random(count), spread(1e-45, 1, [0, 1, 1e-300])),
        "mean_when_present": spread(0.02, 1, [0, 1]),
        "concentration": spread(1e-3, 1e6, [5]),
        "sig_weights": spread(1e-3, 1, [0, 1e-30, 1e-300, 1, 1], (3, count)),
        "alpha1": spread(1e-3, 1e3, [0, 1, 2, 1e50]),
        "alpha2": spread(1e-3, 1e3, [0, 1, 2]),
        "cost": spread(0.01, 200, [0]) * random.choice([-1, 1], count),
    }


@functools.partial(jax.jit, static_argnums=(2, 3))
def each_alone(kernel, values, shortcut, outputs=("endorsement", *FAST)):
    return jax.vmap(lambda one: kernel(one, outputs, shortcut), in_axes=-1)(values)


@pytest.mark.parametrize(
    "model",
    [rsa.Generics(), rsa.Generics(sigs=SPARSE), rsa.Generics(comparison=">"), rsa.Generics(bins=100)],
    ids=["paper", "sparse sigs", "strict", "100 bins"],
)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 3e-5), (np.float64, 1e-10)])
def test_shortcut_is_right_wherever_it_claims_to_be(model, dtype, tolerance):
    values = kernel_form(model, wild_settings(20_000))
    exact, quick = each_alone(model.kernel, values, None), each_alone(model.kernel, values, dtype)
    trusted = np.asarray(quick.trusted)
    assert 0.1 < trusted.mean() < 0.9
    for name, found in quick.outputs.items():
        wanted = np.asarray(exact.outputs[name])[trusted]
        np.testing.assert_allclose(np.asarray(found)[trusted], wanted, rtol=tolerance, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("model", [rsa.Generics(), rsa.Generics(sigs=SPARSE)], ids=["paper", "sparse sigs"])
def test_whole_tables_in_float32_are_right_wherever_they_claim_to_be(model):
    values, tables = kernel_form(model, wild_settings(5_000)), ("l0", "s1", "l1")
    exact, quick = (each_alone(model.kernel, values, shortcut, tables) for shortcut in (None, np.float32))
    trusted = np.asarray(quick.trusted)
    assert 0.05 < trusted.mean() < 0.9
    for name in tables:
        found, wanted = (np.asarray(one.outputs[name])[trusted] for one in (quick, exact))
        np.testing.assert_allclose(found, wanted, atol=2e-5, err_msg=name)


def test_accelerator_forms_give_the_same_answers(monkeypatch):
    model, setting = rsa.Generics(), {"alpha1": 1.7, "alpha2": 2.3, "cost": 0.4, "sig_weights": [3, 0, 1]}
    expected = model.predict(setting)
    values = kernel_form(model, setting | {"potential": 0.9, "mean_when_present": 0.5, "concentration": 5})
    for module in (scans, elementary):
        monkeypatch.setattr(module, "on_cpu", lambda: False)
    # Without jit, so that no trace of either form is reused for the other.
    with jax.disable_jit():
        for shortcut in (None, np.float64):
            for name, found in model.kernel(jax.tree.map(jnp.asarray, values), FAST, shortcut).outputs.items():
                np.testing.assert_allclose(found, expected[name], atol=1e-12)


ORDINARY = {"sig_weights": [0.5, 0.2, 0.3], "alpha1": 1.7, "alpha2": 2.3, "cost": 0.2}
TWO_BETA = ORDINARY | {"potential": 0.6, "mean_when_present": 0.4, "concentration": 6.0}
GRADIENT_CASES = {
    "ordinary": ({}, TWO_BETA),
    "zero sig weights": ({}, TWO_BETA | {"sig_weights": [0, 1, 0]}),
    "potential of 1": ({}, TWO_BETA | {"potential": 1}),
    "alphas of 0": ({}, TWO_BETA | {"alpha1": 0, "alpha2": 0}),
    "zero weight on a sparse sig": ({"sigs": SPARSE}, TWO_BETA | {"sig_weights": [1, 0, 1]}),
    "a bin that passes nothing": ({"comparison": ">"}, TWO_BETA),
    "impossible bin at 1": ({"bins": np.arange(1, 11) / 10}, TWO_BETA),
    "impossible bins in a given prior": ({}, ORDINARY | {"prior_weights": [0, 1, 2, 0, 3, 1, 1, 2, 0, 0]}),
}


def defined_sum(kernel, values, parameters):
    given = {name: parameters[name].from_traced(value) for name, value in values.items()}
    outputs = kernel(given, ("endorsement", *FAST), None).outputs.values()
    flat = jnp.concatenate([output.ravel() for output in outputs])
    return jnp.where(jnp.isfinite(flat), flat, 0.0) @ jnp.cos(jnp.arange(len(flat)))


PARAMETERS = {parameter.name: parameter for parameter in rsa.Generics().parameters}
value_and_gradient = jax.jit(jax.value_and_grad(functools.partial(defined_sum, parameters=PARAMETERS), argnums=1))


@pytest.mark.parametrize(("grid", "setting"), GRADIENT_CASES.values(), ids=GRADIENT_CASES)
def test_gradients_are_finite_and_match_differences(grid, setting):
    kernel = rsa.Generics(**grid).kernel
    values = {name: np.array(value, dtype=float) for name, value in setting.items()}
    at_start, gradients = value_and_gradient(kernel, values)
    for name, value in values.items():
        assert np.isfinite(gradients[name]).all()
        for index in np.ndindex(value.shape):
            if name == "prior_weights" and value[index] == 0:
                continue  # Raising it makes an undefined output defined, which is no derivative.

            def moved(step, name=name, value=value, index=index):
                changed = value.copy()
                changed[index] += step
                return value_and_gradient(kernel, values | {name: changed})[0]

            # Second order and one-sided, so that it works on a bound.
            step = -1e-6 if name == "potential" else 1e-6
            difference = (4 * moved(step) - moved(2 * step) - 3 * at_start) / (2 * step)
            assert gradients[name][index] == pytest.approx(float(difference), rel=1e-5, abs=1e-6), (name, index)


def test_apply_works_under_jit_vmap_and_grad_in_float32():
    model, potentials = rsa.Generics(), [0.01, 0.5, 1.0]

    def at_the_fourth_bin(potential):
        return model.apply(potential=potential, sig_weights=[10, 0, 1], alpha1=2)[3]

    with jax.enable_x64(False):
        found, slopes = jax.jit(jax.vmap(jax.value_and_grad(at_the_fourth_bin)))(jnp.array(potentials))
    assert found.dtype == np.float32
    for potential, value, slope in zip(potentials, found, slopes, strict=True):
        here, before = (
            float(model.predict(potential=at, sig_weights=[10, 0, 1], alpha1=2)["endorsement"][3])
            for at in (potential, potential - 1e-7)
        )
        assert value == pytest.approx(here, abs=1e-6)
        assert slope == pytest.approx((here - before) / 1e-7, rel=1e-3)
