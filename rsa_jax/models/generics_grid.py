"""The fixed part of the generics model: checking bins, thresholds and sigs, and tabulating them for the kernel."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Float

from rsa_jax.errors import ModelError, ParameterError
from rsa_jax.generics import Grid
from rsa_jax.parameters import Mixture, Parameter, Probability, log_shares
from rsa_jax.support.errors import listing

PAPER_BINS = (0.01, 0.11, 0.21, 0.31, 0.41, 0.51, 0.61, 0.71, 0.81, 0.91)
MOST_BINS = 100_000
MOST_FIXED = 100
# Tessler and Goodman's 22 bins, which are finer at both ends.
RATING_EDGES = (0.0, 0.01, *(step / 20 for step in range(1, 20)), 0.99, 1.0)


def _flat(parameter: Parameter, value: Any) -> Float[np.ndarray, " entry"]:
    try:
        values = parameter.check(value).copy()
    except ParameterError as error:
        raise ModelError(str(error)) from None
    if values.ndim != 1:
        raise ModelError(f"{parameter.name} must be a flat list of numbers, but has shape {values.shape}.")
    if len(values) > MOST_BINS:
        raise ModelError(f"{parameter.name} has {len(values):,} entries. The limit is {MOST_BINS:,}.")
    values.flags.writeable = False
    return values


def check_bins(bins: Any) -> Float[np.ndarray, " prevalence"]:
    """Increasing prevalences; a count gives the midpoints of that many equal bins."""
    if isinstance(bins, int | np.integer):
        if not 1 <= bins <= MOST_BINS:
            raise ModelError(f"bins is {bins:,}. Give a count from 1 to {MOST_BINS:,}, or a list of prevalences.")
        bins = (np.arange(bins) + 0.5) / bins
    values = _flat(Probability(name="bins", default=None), bins)
    if (steps := np.diff(values) <= 0).any():
        at = int(steps.argmax())
        raise ModelError(
            f"bins must increase, but bins[{at + 1}] is {values[at + 1]:g} after {values[at]:g}. "
            "Sort them and drop repeats."
        )
    return values


def check_edges(edges: Any) -> Float[np.ndarray, " prevalence+1"]:
    """Increasing edges from 0 to 1; a count gives that many equal bins."""
    if isinstance(edges, str):
        if edges.lower() != "ratings":
            raise ModelError(f"edges must be numbers from 0 to 1, a count of bins, or 'ratings'; got {edges!r}.")
        edges = RATING_EDGES
    if isinstance(edges, int | np.integer):
        edges = np.linspace(0, 1, len(check_bins(edges)) + 1)
    values = _flat(Probability(name="edges", default=None), edges)
    if len(values) < 3 or values[0] != 0 or values[-1] != 1 or (np.diff(values) <= 0).any():
        raise ModelError(f"edges must increase from 0 to 1, around two bins or more; got {listing(values)}.")
    return values


def sigs_between(bins: Float[np.ndarray, " prevalence"]) -> dict[str, Float[np.ndarray, " prevalence-1"]]:
    """The paper's sigs as step densities on tenths of the scale, integrated between neighbouring bins."""
    tenths = np.linspace(0, 1, 11)
    return {
        name: np.diff(np.interp(bins, tenths, np.cumsum([0, *steps])))
        for name, steps in default_sigs(tenths[1:]).items()
    }


def one_sig_each(thresholds: Float[np.ndarray, " threshold"]) -> dict[str, Float[np.ndarray, " threshold"]]:
    if len(thresholds) > MOST_FIXED:
        raise ModelError(f"sigs='fixed' takes at most {MOST_FIXED} thresholds; got {len(thresholds):,}. Give fewer.")
    return {f"{threshold:.15g}": row for threshold, row in zip(thresholds, np.eye(len(thresholds)), strict=True)}


def check_thresholds(thresholds: Any) -> Float[np.ndarray, " threshold"]:
    """Distinct thresholds, in any order."""
    values = _flat(Probability(name="thresholds", default=None), thresholds)
    distinct, counts = np.unique(values, return_counts=True)
    if counts.max() > 1:
        raise ModelError(
            f"thresholds has {distinct[counts.argmax()]:g} twice. List it once, and weight it in the sigs."
        )
    return values


def default_sigs(thresholds: Float[np.ndarray, " threshold"]) -> dict[str, Float[np.ndarray, " threshold"]]:
    """The paper's falling, peaked and rising sigs, by each threshold's rank."""
    rising = thresholds.argsort().argsort() + 1.0
    falling = len(thresholds) + 1 - rising
    return {"matters-if-any": falling, "majority": np.minimum(rising, falling), "matters-that-most": rising}


def check_sigs(sigs: Any, thresholds: Float[np.ndarray, " threshold"]) -> dict[str, Float[np.ndarray, " threshold"]]:
    """Named weights over the thresholds, each with some mass."""
    if not isinstance(sigs, Mapping) or not sigs or not all(isinstance(name, str) for name in sigs):
        raise ModelError(f"sigs must map each name to a list of weights over the thresholds; got {sigs!r:.80}.")
    labels = tuple(thresholds.tolist())
    checked = {}
    for name, weights in sigs.items():
        checked[name] = _flat(
            Mixture(name=f"The sig {name!r}", default=None, axis="threshold", labels=labels, rows=""), weights
        )
        if not checked[name].any():
            raise ModelError(f"The sig {name!r} is 0 at every threshold. Give at least one a positive weight.")
    return checked


def tabulate(
    bins: Float[np.ndarray, " prevalence"],
    thresholds: Float[np.ndarray, " threshold"],
    comparison: str,
    sigs: Mapping[str, Float[np.ndarray, " threshold"]],
) -> Grid:
    """The kernel's tables, in float64 on the host."""
    if comparison not in (">=", ">"):
        raise ModelError(f"comparison must be '>=' or '>'; got {comparison!r}.")
    steps = np.searchsorted(bins, thresholds, side="left" if comparison == ">=" else "right")
    log_thresholds = log_shares(np.stack(list(sigs.values()), axis=1))
    log_steps = np.full((len(bins) + 1, len(sigs)), -np.inf)
    np.logaddexp.at(log_steps, steps, log_thresholds)
    tables: dict[str, Any] = {"bins": bins, "steps": steps, "log_thresholds": log_thresholds, "log_steps": log_steps}
    return Grid(**tables, interior=bool(bins[0] > 0 and bins[-1] < 1))
