import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special

from rsa_jax import elementary, logspace, scans

pytestmark = pytest.mark.usefixtures("float64")
both_floats = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@both_floats
def test_add_is_logaddexp_to_the_last_digits(dtype):
    gaps = np.concatenate([[0, np.inf], np.geomspace(1e-6, 80, 2000)]).astype(dtype)
    found = logspace.add(jnp.zeros_like(gaps), -gaps)
    np.testing.assert_allclose(found, np.logaddexp(0, -gaps.astype(float)), rtol=8 * np.finfo(dtype).eps)


@both_floats
def test_log_ratio_is_accurate_near_one_and_across_the_range(dtype):
    random = np.random.default_rng(0)
    below = np.exp(random.uniform(-40, 40, 4000)).astype(dtype)
    above = (below * np.exp(random.normal(size=4000) * np.geomspace(1e-4, 10, 4000))).astype(dtype)
    expected = np.log1p(
        (above.astype(np.longdouble) - below) / below,
        where=above > below / 2,
        out=np.log(above.astype(np.longdouble) / below),
    )
    np.testing.assert_allclose(elementary.log_ratio(above, below), expected.astype(float), rtol=8 * np.finfo(dtype).eps)
    assert elementary.log_ratio(dtype(0), dtype(0.3)) == -np.inf


def test_sigmoid_keeps_small_probabilities_and_the_limits():
    log_odds = np.linspace(-80, 80, 5001, dtype=np.float32)
    p, not_p = elementary.sigmoid_pair(log_odds)
    allowed = (4 + np.abs(log_odds)) * np.finfo(np.float32).eps
    assert (np.abs(p / scipy.special.expit(log_odds.astype(float)) - 1) < allowed).all()
    assert (np.abs(not_p / scipy.special.expit(-log_odds.astype(float)) - 1) < allowed).all()
    ends = elementary.sigmoid_pair(np.float32([-np.inf, -1e30, 1e30, np.inf, np.nan]))[0]
    np.testing.assert_array_equal(ends, [0, 0, 1, 1, np.nan])


@pytest.mark.parametrize("cpu_form", [True, False])
@pytest.mark.parametrize("terms", [[-np.inf] * 7, [-np.inf, -900, -np.inf, -901, -np.inf, -np.inf, -2000]])
def test_total_has_the_posterior_as_its_gradient_beside_impossible_terms(terms, cpu_form, monkeypatch):
    monkeypatch.setattr(scans, "on_cpu", lambda: cpu_form)
    value, gradient = jax.value_and_grad(logspace.total)(jnp.array(terms))
    assert value == pytest.approx(np.logaddexp.reduce(terms))
    assert np.isfinite(gradient).all()
    if np.isfinite(value):
        np.testing.assert_allclose(gradient, scipy.special.softmax(terms), atol=1e-14)


@pytest.mark.parametrize("cpu_form", [True, False])
def test_running_sums_in_both_forms(cpu_form, monkeypatch):
    monkeypatch.setattr(scans, "on_cpu", lambda: cpu_form)
    terms, start = jnp.array([1.0, 2, 4, 8, 16]), jnp.array(100.0)
    assert scans.running(jnp.add, start, terms).tolist() == [101, 103, 107, 115, 131]
    assert scans.running(jnp.add, start, terms, inclusive=False).tolist() == [100, 101, 103, 107, 115]
    assert scans.running(jnp.add, start, terms, reverse=True, inclusive=False).tolist() == [130, 128, 124, 116, 100]


def test_second_derivatives_hold_where_terms_tie():
    assert jax.grad(jax.grad(lambda x: logspace.add(x, 0.0)))(0.0) == pytest.approx(0.25)
    assert jax.grad(jax.grad(lambda x: logspace.log_sigmoid_pair(x)[0]))(0.0) == pytest.approx(-0.25)
