"""The rivals that every comparison shows, which know no pragmatics."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy
from jaxtyping import Float

from rsa_jax.inference.setup import HeldOut, Setup
from rsa_jax.likelihoods import Counts

INTERCEPT, REGRESSION, CHANCE = NAMES = "intercept only", "logistic regression", "chance"
_LOG_CONCENTRATIONS = (-5.0, 14.0)
# Enough to settle a coefficient that the training data do not touch at 0, and too little to move any other.
_RIDGE = 1e-6
_ROUNDS_OF_EM = 300


def predictors(setups: Sequence[Setup]) -> pd.DataFrame:
    """What the models know of each cell: its prevalence, its property's mean rating, and its groups."""
    setup = next((one for one in setups if one.rated), setups[0])
    cells, rated = setup.cells, setup.rated
    columns: dict[str, Any] = {"intercept": np.ones(len(cells))}
    if rated and not setup.analysis.is_stated:
        columns["mean rating of the kind"] = rated.means("referent")[rated.of_cell["referent"], 0]
    else:
        columns["prevalence"] = cells["prevalence"]
    if rated:
        columns["mean rating of the property"] = rated.means("property")[rated.of_cell["property"], 0]
    for column in dict.fromkeys(column for one in setups for column in one.analysis.by.values()):
        if cells[column].nunique() <= len(cells) / 3:
            columns |= {f"{column} {group}": cells[column] == group for group in sorted(cells[column].unique())[1:]}
    return pd.DataFrame(columns).astype(float)


def _log_likelihood(a: np.ndarray, b: np.ndarray, endorsed: np.ndarray, rejected: np.ndarray) -> np.ndarray:
    return scipy.special.betaln(a + endorsed, b + rejected) - scipy.special.betaln(a, b)


def _shapes(point: np.ndarray, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    log_odds = np.clip(design @ point[:-1], -30, 30)
    return scipy.special.expit(log_odds) * np.exp(point[-1]), scipy.special.expit(-log_odds) * np.exp(point[-1])


def _loss(point: np.ndarray, design: np.ndarray, endorsed: np.ndarray, rejected: np.ndarray) -> tuple[float, Any]:
    a, b = _shapes(point, design)
    digamma = scipy.special.digamma
    shared = digamma(a + b) - digamma(a + b + endorsed + rejected)
    by_a, by_b = digamma(a + endorsed) - digamma(a) + shared, digamma(b + rejected) - digamma(b) + shared
    slopes = np.append(design.T @ ((by_a - by_b) * a * b / (a + b)) - _RIDGE * point[:-1], by_a @ a + by_b @ b)
    return _RIDGE / 2 * point[:-1] @ point[:-1] - _log_likelihood(a, b, endorsed, rejected).sum(), -slopes


def regression(design: Float[np.ndarray, "cell predictor"], training: Counts, test: Counts) -> HeldOut:
    """A Beta-binomial logistic regression in each fold. The counts are pooled."""
    start, bounds = np.append(np.zeros(design.shape[1]), 2.0), [(None, None)] * design.shape[1] + [_LOG_CONCENTRATIONS]
    shapes = []
    for endorsed, rejected in zip(training.endorsed[0].T, training.rejected[0].T, strict=True):
        best = scipy.optimize.minimize(
            _loss, start, (design, endorsed, rejected), "L-BFGS-B", jac=True, bounds=bounds, options={"ftol": 1e-13}
        )
        shapes.append(_shapes(best.x, design))
    a, b = np.moveaxis(np.array(shapes), 0, -1)
    return a / (a + b), _log_likelihood(a, b, test.endorsed[0], test.rejected[0])


def one_normal(ratings: Counts) -> tuple[Float[np.ndarray, " fold"], Float[np.ndarray, " fold"]]:
    """The centre and spread that best suit all of a fold's ratings, allowing for those that stopped at an end."""
    totals = ratings.each(lambda sums: sums.sum((-3, -2)))
    assert totals.moments is not None
    count, (squares, lows, highs) = totals.trials, totals.moments
    centre, spread = totals.endorsed / count, np.ones(len(count))
    for _ in range(_ROUNDS_OF_EM):
        first, second = totals.endorsed - highs, squares - highs
        for stopped, end, outwards in ((lows, 0, -1), (highs, 1, 1)):
            gap = outwards * (end - centre) / spread
            beyond = outwards * spread * np.exp(-(gap**2) / 2 - scipy.special.log_ndtr(-gap)) / np.sqrt(2 * np.pi)
            first = first + stopped * (centre + beyond)
            second = second + stopped * (centre**2 + spread**2 + beyond * (end + centre))
        centre = first / count
        spread = np.sqrt(np.maximum(second / count - centre**2, 1e-6))
    return centre, spread
