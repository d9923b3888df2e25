"""A model, data and unknowns bound together as one differentiable score of a batch of angles."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Bool, Float, Int

from rsa_jax import likelihoods
from rsa_jax.errors import ModelError
from rsa_jax.inference.unknowns import Unknown
from rsa_jax.likelihoods import Cells
from rsa_jax.model import Cause, Model

LogPrior = Callable[[Array], Array]
Values = dict[str, Float[Any, "width group batch"]]


class Score(NamedTuple):
    """A batch of parameter values, judged against the data."""

    log_likelihood: Float[Array, "cell batch"]
    log_prior: Float[Array, " batch"]
    log_endorse: Float[Array, "cell batch"]
    log_reject: Float[Array, "cell batch"]
    log_odds: Float[Array, "prevalence condition batch"]
    undefined: dict[Cause, Bool[Array, "..."]]
    trusted: Bool[Array, ""] | None

    @property
    def total(self) -> Float[Array, " batch"]:
        """What the fit maximises."""
        return self.log_likelihood.sum(0) + self.log_prior


def _static() -> Any:
    return dataclasses.field(metadata={"static": True})


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Problem:
    """Everything that the score depends on. Data are leaves, so new data of the same shape compile nothing.

    A *condition* is one combination of groups. The kernel's two batch axes are the conditions and the starts.
    """

    kernel: jax.tree_util.Partial
    fixed: dict[str, Any]
    cells: Cells
    group_of_condition: dict[str, Int[Array, " condition"]]
    unknowns: tuple[Unknown, ...] = _static()
    groups: tuple[int, ...] = _static()
    conditions: int = _static()
    priors: tuple[tuple[str, LogPrior], ...] = _static()

    def blocks(self) -> Iterator[tuple[Unknown, int, slice]]:
        """Each unknown, its number of groups, and where its angles lie."""
        start = 0
        for unknown, groups in zip(self.unknowns, self.groups, strict=True):
            yield unknown, groups, slice(start, start := start + unknown.width * groups)

    @property
    def size(self) -> int:
        """The number of angles."""
        return sum(unknown.width * groups for unknown, groups, _ in self.blocks())

    def values(self, angles: Float[Any, "angle batch"], xp: Any = np) -> Values:
        # A split's gradient is one concatenation, where each slice's would be a slow padding.
        parts = xp.split(angles, [place.stop for _, _, place in self.blocks()])
        return {
            unknown.name: unknown.values(part.reshape(unknown.width, groups, -1), xp)
            for (unknown, groups, _), part in zip(self.blocks(), parts, strict=False)
        }

    def angles(self, values: Mapping[str, Float[np.ndarray, "width #group"]]) -> Float[np.ndarray, " angle"]:
        """One point's angles. An unknown without a value takes its default."""
        parts = [
            np.broadcast_to(
                unknown.angles(values.get(unknown.name, unknown.default()[:, None])), (unknown.width, groups)
            ).ravel()
            for unknown, groups, _ in self.blocks()
        ]
        return np.concatenate([np.empty(0), *parts])

    def score(self, values: Values, shortcut: bool) -> Score:
        given = dict(self.fixed)
        own = {u.name: values[u.name] if u.is_mixture else values[u.name][0] for u in self.unknowns}
        for unknown in self.unknowns:
            value = own[unknown.name]
            if unknown.column is not None:
                value = value[..., self.group_of_condition[unknown.column], :]
            given[unknown.name] = unknown.parameter.from_traced(value, through_zero=False)
        found = self.kernel(given, ("log_odds",), jnp.float64 if shortcut else None)
        log_odds = found.outputs["log_odds"]
        log_odds = jnp.broadcast_to(log_odds, (len(log_odds), self.conditions, log_odds.shape[-1]))
        rates = likelihoods.log_rates(log_odds, self.cells)
        log_prior = jnp.zeros(log_odds.shape[-1])
        for name, density in self.priors:
            # Densities expect a vector's own axis last.
            value = jnp.moveaxis(own[name], 0, -1) if own[name].ndim == 3 else own[name]
            log_prior += density(value).reshape(*own[name].shape[-2:], -1).sum((0, 2))
        log_likelihood = likelihoods.bernoulli(*rates, self.cells)
        return Score(log_likelihood, log_prior, *rates, log_odds, found.undefined, found.trusted)


def prevalences(model: Model) -> Float[np.ndarray, " prevalence"]:
    """The bins at which a model gives the odds of endorsing."""
    if model.outputs.get("log_odds") != ("prevalence",) or (np.diff(model.axes["prevalence"]) <= 0).any():
        raise ModelError("To be fitted, a model needs an output 'log_odds' over an increasing 'prevalence' axis.")
    return np.asarray(model.axes["prevalence"], dtype=float)


def conditions_of(counts: pd.DataFrame) -> tuple[pd.DataFrame, Int[np.ndarray, " cell"]]:
    """The distinct combinations of groups in sorted counts, and each row's place among them."""
    groups = counts.drop(columns=["prevalence", "endorsed", "trials"])
    is_new = ~groups.duplicated().to_numpy() if groups.shape[1] else np.arange(len(counts)) == 0
    return groups[is_new].reset_index(drop=True), is_new.cumsum() - 1


def build(
    model: Model,
    counts: pd.DataFrame,
    unknowns: tuple[Unknown, ...],
    fixed: Mapping[str, np.ndarray],
    priors: Mapping[str, LogPrior],
) -> tuple[Problem, dict[str, list[Any]]]:
    """The problem, and the groups of each column in the order that it holds them."""
    conditions, condition = conditions_of(counts)
    groupings = {str(name): pd.factorize(column, sort=True) for name, column in conditions.items()}
    bins = prevalences(model)
    position = np.interp(counts["prevalence"], bins, np.arange(len(bins)))
    # A prevalence that is on a bin but for rounding must not depend on its neighbour, which may be undefined.
    position = np.where(np.abs(position - position.round()) < 1e-12, position.round(), position)
    below, above = np.floor(position).astype(int), np.ceil(position).astype(int)
    endorsed, trials = counts["endorsed"].to_numpy(float), counts["trials"].to_numpy(float)
    cells: Any = (condition, below, above, position - below, endorsed, trials - endorsed)
    parameters = {parameter.name: parameter for parameter in model.parameters}
    problem = Problem(
        kernel=model.kernel,
        fixed={name: parameters[name].from_host(value[..., None, None]) for name, value in fixed.items()},
        cells=Cells(*cells),
        group_of_condition={name: codes for name, (codes, _) in groupings.items()},  # type: ignore[misc]
        unknowns=unknowns,
        groups=tuple(1 if unknown.column is None else len(groupings[unknown.column][1]) for unknown in unknowns),
        conditions=len(conditions),
        priors=tuple(priors.items()),
    )
    return problem, {name: labels.tolist() for name, (_, labels) in groupings.items()}
