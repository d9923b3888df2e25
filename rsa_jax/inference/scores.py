"""Predictions that do not lean on the responses being predicted, and the measures of how good they are."""

import math
from typing import Any

import numpy as np
import pandas as pd
import scipy
from jaxtyping import Float

from rsa_jax.inference.problem import Problem, Score, Values, score_exactly
from rsa_jax.inference.setup import Setup


def predictive(
    setup: Setup, problem: Problem, values: Values
) -> tuple[Float[np.ndarray, "cell batch"], Float[np.ndarray, "cell batch"]]:
    """Each cell's predicted rate and the log-likelihood of its counts, with latent values drawn from their ratings."""

    def wanted(score: Score) -> Any:
        return score.judgement.log_endorse, score.judgement.log_cells

    if not (setup.rated and setup.rated.has_latents(values)):
        log_rates, log_cells = score_exactly(problem, values, wanted)
        return np.exp(log_rates), log_cells
    means = []
    for at in range(values["share"].shape[-1]):
        point = {name: value[..., at : at + 1] for name, value in values.items()}
        logs = np.array(score_exactly(problem.taking(np.array([at])), point | setup.rated.latent_draws(point), wanted))
        means.append(scipy.special.logsumexp(logs, axis=-1) - math.log(logs.shape[-1]))
    log_rates, log_cells = np.stack(means, axis=-1)
    return np.exp(log_rates), log_cells


def closeness(observed: Any, predicted: Any) -> dict[str, float]:
    """`explained` is 1 − mse / the variance of the rates. `r2` is blind to bias and sign, so never stands alone."""
    observed, predicted = np.asarray(observed), np.asarray(predicted)
    mse, varies = float(np.mean((observed - predicted) ** 2)), np.ptp(observed) > 0
    return {
        "explained": 1 - mse / float(observed.var()) if varies else math.nan,
        "mse": mse,
        "r2": float(np.corrcoef(observed, predicted)[0, 1] ** 2) if varies and np.ptp(predicted) > 1e-12 else math.nan,
    }


def summarise(setup: Setup, predictions: pd.DataFrame) -> dict[str, float]:
    """The scores of a table with `endorsed`, `trials`, `predicted` and `log_score`."""
    return {
        "log_score": float(predictions["log_score"].to_numpy().sum()),
        **closeness(predictions["endorsed"] / predictions["trials"], predictions["predicted"]),
        "log_score_per_response": setup.per_response(predictions),
    }
