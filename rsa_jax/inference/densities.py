"""The priors that users give: functions, distributions, or text such as `Normal(0, 1)`."""

import ast
import dataclasses
import functools
import re
from typing import Any

import jax
import numpy as np

from rsa_jax.errors import ParameterError
from rsa_jax.inference.problem import LogPrior
from rsa_jax.inference.unknowns import Unknown
from rsa_jax.support.errors import listing

_NAMED = (
    "Normal",
    "HalfNormal",
    "LogNormal",
    "Cauchy",
    "HalfCauchy",
    "StudentT",
    "Exponential",
    "Gamma",
    "Beta",
    "Uniform",
    "Dirichlet",
)


# Cached, so that the same text is the same function and compiles once.
@functools.lru_cache(maxsize=256)
def _from_text(text: str) -> Any:
    import numpyro.distributions

    match = re.fullmatch(r"\s*(\w+)\s*\((.+)\)\s*", text)
    names = [name for name in _NAMED if match and name.lower() == match[1].lower()]
    if not (match and names):
        raise ValueError(f"write one of {listing(_NAMED)} with its numbers, like Normal(0, 1)")
    numbers = np.array(ast.literal_eval(f"({match[2]},)"), dtype=float)
    arguments, family = (
        [numbers.ravel()] if names == ["Dirichlet"] else numbers,
        getattr(numpyro.distributions, names[0]),
    )
    with jax.enable_x64(True):
        family(*arguments, validate_args=True)
        return family(*arguments, validate_args=False)


def resolve(unknown: Unknown, prior: Any) -> tuple[Unknown, LogPrior]:
    """The unknown, kept within the prior's support, and the log density."""
    name = unknown.name
    if isinstance(prior, str):
        try:
            prior = _from_text(prior)
        except (ValueError, TypeError, SyntaxError) as error:
            raise ParameterError(f"Cannot read {prior!r} as the prior of {name}: {str(error).rstrip('.')}.") from None
    density, shape = getattr(prior, "log_prob", prior), unknown.parameter.shape
    if getattr(prior, "event_shape", ()) not in ((), shape):
        raise ParameterError(f"The prior of {name} is over {prior.event_shape[0]} numbers, but it has {unknown.width}.")
    try:
        jax.eval_shape(density, np.ones((1, 1, *shape)))
    except (TypeError, ValueError):
        raise ParameterError(
            f"The prior of {name} must be a log density written in JAX, have one as log_prob, or be text like "
            f"'Normal(0, 1)'; got {prior!r:.80}."
        ) from None
    if unknown.is_mixture:
        return unknown, density
    # NumPyro's log_prob does not itself rule out values beyond the support.
    support = getattr(prior, "support", None)
    low = max(unknown.low, float(getattr(support, "lower_bound", -np.inf)))
    high = min(unknown.high, float(getattr(support, "upper_bound", np.inf)))
    if not low < high:
        raise ParameterError(f"The prior of {name} has no mass within its bounds, {unknown.low:g} to {unknown.high:g}.")
    return dataclasses.replace(unknown, low=low, high=high), density
