import jax
import numpy as np
import pytest
from scipy import special, stats

import rsa_jax as rsa
from rsa_jax import binning

RANDOM = np.random.default_rng(0)
MEAN = np.concatenate([RANDOM.uniform(0, 1, 200), [1e-6, 0.01, 0.5, 0.999]])
CONCENTRATION = np.concatenate([10 ** RANDOM.uniform(-3, 2, 100), np.full(104, 100.0)])
A, B = MEAN * CONCENTRATION, (1 - MEAN) * CONCENTRATION


@pytest.mark.parametrize(
    "edges", [rsa.Generics(edges="ratings").edges, rsa.Generics().edges, np.linspace(0, 1, 201)], ids=len
)
def test_beta_masses_and_their_gradients_match_the_incomplete_beta(edges, float64):
    def exact(a, b):
        return np.diff(special.betainc(a, b, edges[:, None]), axis=0)

    def found(a, b):
        return jax.jvp(
            lambda *shapes: binning.beta_masses(binning.Quadrature.over(edges), *shapes), (a, b), (a, -2 * b)
        )

    masses, slopes = jax.jit(found)(A, B)
    np.testing.assert_allclose(masses, exact(A, B), atol=1e-7, rtol=0)
    differences = (exact(A * (1 + 1e-6), B * (1 - 2e-6)) - exact(A * (1 - 1e-6), B * (1 + 2e-6))) / 2e-6
    np.testing.assert_allclose(slopes, differences, atol=1e-5, rtol=0)


def test_normal_masses(float64):
    edges = np.linspace(-5, 9, 29)
    exact = np.diff(stats.truncnorm.cdf(edges, -3, 4, 1, 2))
    np.testing.assert_allclose(jax.jit(binning.normal_masses)(edges, 1.0, 2.0), exact, atol=1e-12)
