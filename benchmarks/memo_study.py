"""Tessler and Goodman's model of their generics study, in memo and NumPyro.

`usual` observes each rating, as NumPyro's examples do. `tuned` observes each distinct rating once, with its count.
Neither library can differentiate a Beta's bin masses, so both are handed ours.
"""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from memo import memo

import rsa_jax as rsa

GRID = rsa.Generics(edges="ratings")
U, X, T = jnp.arange(2), jnp.arange(22), jnp.arange(21)
RULE = rsa.binning.Quadrature.over(GRID.edges)
ABSENT = -np.diff((1 - GRID.edges) ** 100) + rsa.binning.FLOOR


@jax.jit
def at(array, index):
    return array[index]


@jax.jit
def is_true(u, x, t):
    return (u == 1) | (x > t)


@jax.jit
def appeal(probability, alpha):
    possible = probability > 0
    return possible * jnp.exp(alpha * jnp.log(jnp.where(possible, probability, 1.0)))


@memo
def literal[u: U, x: X](prior: ..., thresholds: ...):
    listener: knows(u)
    listener: thinks[
        world : knows(u),
        world : chooses(x in X, wpp=at(prior, x)),
        world : chooses(t in T, wpp=at(thresholds, t)),
    ]
    listener: observes_that[is_true(u, world.x, world.t)]
    listener: knows(x)
    return listener[Pr[world.x == x]]


@memo
def speaker[x: X](prior: ..., thresholds: ..., alpha):
    speaker: knows(x)
    speaker: chooses(u in U, wpp=appeal(literal[u, x](prior, thresholds), alpha))
    return Pr[speaker.u == 0]


def model_of(study, tuned):
    items = study.trials.groupby(["kind", "property"])["response"].agg(["sum", "size"]).reset_index()
    of_item, properties = pd.factorize(items["property"], sort=True)
    ratings = study.ratings.assign(x=study.ratings["prevalence"].clip(0.01, 0.99), count=1)
    ratings["group"] = properties.get_indexer(ratings["property"])
    own = ratings.drop(columns="group").merge(items.assign(group=items.index), on=["kind", "property"])
    tables = (rows.groupby(["group", "x"], as_index=False)["count"].sum() if tuned else rows for rows in (ratings, own))
    (group, x, count), (own_group, own_x, own_count) = (
        [rows[c].to_numpy() for c in ("group", "x", "count")] for rows in tables
    )
    endorsed, rejected = items["sum"].to_numpy()[:, None], (items["size"] - items["sum"]).to_numpy()[:, None]
    log_absent = np.log(100) + 99 * np.log1p(-x)

    def beta(mean_name, concentration_name):
        mean = numpyro.sample(mean_name, dist.Uniform(0, 1))
        concentration = numpyro.sample(concentration_name, dist.Uniform(0, 100))
        return mean * concentration, (1 - mean) * concentration

    def log_beta(a, b, group, x):
        if not tuned:
            return dist.Beta(a[group], b[group]).log_prob(x)
        return (a - 1)[group] * np.log(x) + (b - 1)[group] * np.log1p(-x) - jax.scipy.special.betaln(a, b)[group]

    def model():
        alpha = numpyro.sample("alpha", dist.Uniform(0, 10))
        with numpyro.plate("properties", len(properties)):
            potential = numpyro.sample("potential", dist.Uniform(0, 1))
            present = beta("mean_when_present", "concentration")
        with numpyro.plate("items", len(items)):
            referent = beta("referent_mean", "referent_concentration")
        mixture = jnp.logaddexp(
            jnp.log(potential)[group] + log_beta(*present, group, x), jnp.log1p(-potential)[group] + log_absent
        )
        numpyro.factor("ratings", count @ mixture + own_count @ log_beta(*referent, own_group, own_x))
        priors = potential * rsa.binning.beta_masses(RULE, *present) + (1 - potential) * ABSENT[:, None]
        # The first bin passes no threshold, and every item has some agreement, so that bin adds nothing.
        rates = jax.vmap(lambda prior: speaker(prior, jnp.diff(GRID.bins), alpha))(priors.T)[of_item, 1:]
        log_referent = jnp.log(rsa.binning.beta_masses(RULE, *referent)).T[:, 1:]
        joint = log_referent + endorsed * jnp.log(rates) + rejected * jnp.log1p(-rates)
        numpyro.factor("endorsements", jax.nn.logsumexp(joint, axis=1).sum())

    return model
