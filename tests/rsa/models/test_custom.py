import jax
import numpy as np
import pytest
import scipy.special
import scipy.stats

import rsa_jax as rsa
from rsa_jax.layers import Named, apply, choose, exp, expect, log, marginal, project, update, where

HEIGHTS = np.array([0.1, 0.3, 0.5, 0.9])
HEIGHT = rsa.table(state=HEIGHTS)


@pytest.mark.parametrize("alpha", [0.0, 1.0, 200.0])
def test_a_speaker_never_says_what_is_false(alpha):
    l0 = Named.of([[0.0, 1.0], [0.5, 0.5]], {"utterance": ["generic", "silence"], "state": ["rare", "common"]})

    def says_generic(alpha):
        return choose(alpha * log(l0), over="utterance").sel(utterance="generic").array()

    np.testing.assert_allclose(says_generic(alpha), [0, 1 / (1 + 0.5**alpha)])
    assert np.isfinite(jax.jacrev(says_generic)(alpha)).all()


def test_an_impossible_state_adds_nothing_to_an_expectation_but_a_tiny_one_does():
    states = {"state": range(2)}
    values = Named.of([-np.inf, 3.0], states)
    assert expect(values, Named.of([0.0, 5.0], states), over="state").array() == 3
    assert expect(values, Named.of_logs(np.array([-900.0, 0.0]), states), over="state").array() == -np.inf
    assert (Named.of([0.0, 2.0], states) * values).array().tolist() == [0, 6]


def test_projection_pools_states_over_several_axes():
    axes = {"price": range(3), "mood": range(2)}
    belief = update(Named.of(np.arange(6.0).reshape(3, 2), axes), over=["price", "mood"])
    question = Named.of([[7, 7, -2], [0, 1, 2]], {"qud": range(2), "price": range(3)})
    found = project(belief, question).array("qud", "price", "mood")
    np.testing.assert_allclose(15 * found[..., 0], [[6, 6, 9], [1, 5, 9]], rtol=1e-6)


def test_arithmetic_is_numpys_with_axes_matched_by_name():
    def equations(height, x, share):
        smooth = scipy.special.expit(x * (height - 0.4)) + np.sqrt(height) / 2 - abs(-height) ** 2 + 2**height
        density = apply(jax.scipy.stats.norm.pdf, height, share, 0.3)
        return {
            "smooth": smooth,
            "mixed": share * update(density, over="state") + (1 - share) * update(exp(height * x), over="state"),
            "gaps": marginal((height - height.rename(state="other")) ** 2, drop="other"),
            "picked": where((height > 0.2) & ~(height >= 0.9), x, 0),
        }

    found = rsa.Custom(equations, height=HEIGHT, x=-2, share=rsa.Probability(default=0.25)).predict()
    density = scipy.stats.norm.pdf(HEIGHTS, 0.25, 0.3)
    smooth = scipy.special.expit(-2 * (HEIGHTS - 0.4)) + np.sqrt(HEIGHTS) / 2 - HEIGHTS**2 + 2**HEIGHTS
    np.testing.assert_allclose(found["smooth"], smooth)
    np.testing.assert_allclose(found["mixed"], density / density.sum() / 4 + 0.75 * scipy.special.softmax(-2 * HEIGHTS))
    np.testing.assert_allclose(found["gaps"], ((HEIGHTS[:, None] - HEIGHTS) ** 2).sum(1))
    assert found["picked"].values.tolist() == [0, -2, -2, 0]


def test_a_swept_threshold_is_compared_at_full_precision():
    model = rsa.Custom(lambda height, cut: {"tall": height >= cut}, height=HEIGHT, cut=0.5)
    found = rsa.sweep(model, cut=[0.3, 0.3 + 1e-12])["tall"]
    assert found.values.tolist() == [[0, 1, 1, 1], [0, 0, 1, 1]]


def test_work_that_nothing_swept_touches_is_done_once():
    calls = []

    def counted(array):
        return jax.pure_callback(lambda x: calls.append(1) or x, array, array)

    def equations(height, scale, alpha):
        return {"s1": choose(alpha * apply(counted, height * scale), over="state")}

    progress = []
    model, alphas = rsa.Custom(equations, height=HEIGHT, scale=1, alpha=1), np.linspace(0, 5, 10**6)
    found = rsa.sweep(model, alpha=alphas, scale=2, progress=lambda *done: progress.append(done))["s1"]
    assert len(progress) > len(calls) == 1
    np.testing.assert_allclose(found[-1], scipy.special.softmax(10 * HEIGHTS), atol=1e-6)


def test_a_new_model_sees_a_variable_that_has_changed():
    def equations(x):
        return {"y": x + offset}

    for offset in (1, 2):
        assert rsa.Custom(equations, x=0).predict()["y"] == offset


def test_a_negative_probability_is_nan_and_said_to_be():
    model = rsa.Custom(lambda height, x: {"p": update(height - x, over="state")}, height=HEIGHT, x=0)
    with pytest.warns(rsa.ResultWarning, match="1 of 2 .*negative probability"):
        assert np.isnan(rsa.sweep(model, x=[0, 0.2])["p"]).any("state").values.tolist() == [False, True]


@pytest.mark.parametrize(
    ("equations", "message"),
    [
        (lambda height, x: update(height, over="stat"), "no axis 'stat'.*Did you mean 'state'"),
        (lambda height, x: height.sel(state=0.2), "no state 0.2"),
        (lambda height, x: expect(x, height), "Say which axes"),
        (lambda height, x: height if x > 0 else x, "cannot branch"),
        (lambda height, x: x * HEIGHTS, "axes are unknown"),
        (lambda height, x: np.sum(height), "cannot be used like that"),
        (lambda height, x: jax.numpy.exp(height), "through layers.apply"),
        (lambda height, x: [height], "must return its tables by name"),
        (lambda height, x: {"state": height}, "name of an axis"),
        (lambda heights, x: heights, "takes heights, x, but was given height, x"),
    ],
)
def test_a_slip_is_named_when_the_model_is_made(equations, message):
    with pytest.raises(rsa.ModelError, match=message):
        rsa.Custom(equations, height=HEIGHT, x=1)
