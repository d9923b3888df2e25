"""What a memo user writes around the generics model. It imports nothing of ours, so it can be timed as a process."""

import functools
import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import scipy.optimize

COUNTS = Path(__file__).parents[1] / "rsa_jax" / "datasets" / "context-counts.csv"


@functools.cache
def memo_forms(bins, names=("nested", "tuned")):
    module = runpy.run_path(str(Path(__file__).with_name("memo_generics.py")), init_globals={"BINS": bins})
    return {name: module[name] for name in names}


def plain_prior(bins, potential, mean, concentration):
    """The two-Beta prior as a memo user would write it, with the bins last."""

    def beta(a, b):
        return jax.nn.softmax((a - 1) * jnp.log(bins) + (b - 1) * jnp.log1p(-bins))

    present = beta((mean * concentration)[..., None], ((1 - mean) * concentration)[..., None])
    return potential[..., None] * present + (1 - potential[..., None]) * beta(1.0, 99.0)


def scipy_fit(starts):
    """Sig weights by context as a memo user would fit them: L-BFGS-B from each start in turn."""
    counts, bins, rising = pd.read_csv(COUNTS), 0.01 + np.arange(10) / 10, np.arange(1.0, 11)
    sigs = np.array([sig / sig.sum() for sig in (rising[::-1], np.minimum(rising, rising[::-1]), rising)])
    at = counts["prevalence"].unique()
    endorsed, trials = (counts[name].to_numpy().reshape(3, -1) for name in ("endorsed", "trials"))
    bounds = np.array([(1e-6, 1), (0, 1), (0.01, 100), (0, 10), (0, 10), *[(1e-9, 1)] * 9])

    @jax.jit
    @jax.value_and_grad
    def loss(point):
        prior, weights = plain_prior(bins, *point[:3]), point[5:].reshape(3, 3)

        def rates(weights):
            curve = memo_forms(10)["tuned"](prior, weights / weights.sum() @ sigs, *point[3:5], 0.0)
            return jnp.interp(at, bins, curve)

        rate = jax.vmap(rates)(weights)
        return -(endorsed * jnp.log(rate) + (trials - endorsed) * jnp.log1p(-rate)).sum()

    points = np.random.default_rng(0).uniform(*bounds.T, (starts, len(bounds)))
    return lambda: -np.nanmin([scipy.optimize.minimize(loss, x, jac=True, bounds=bounds).fun for x in points])
