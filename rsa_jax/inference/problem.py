"""A model, data and unknowns bound together as one differentiable score of a batch of angles."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from rsa_jax import likelihoods, logspace, response_likelihoods, scans
from rsa_jax.inference.unknowns import Unknown
from rsa_jax.likelihoods import Cells, Counts, Judgement
from rsa_jax.logspace import Weights
from rsa_jax.model import Cause, Evaluation
from rsa_jax.rating_forms import Form, Rated
from rsa_jax.response_likelihoods import Picks, Reading
from rsa_jax.traces import compiled

LogPrior = Callable[[Array], Array]
Values = dict[str, Float[Any, "width group batch"]]

# Batches are padded to one of these, so that scoring compiles at most twice.
_FEW, _MANY = 2, 128


class Score(NamedTuple):
    """A batch of parameter values, judged against the data.

    `log_density` is the posterior's, up to a constant. `total`, which a fit maximises, differs from it only in taking
    latent shares on the logit scale. Without a kernel there is no `judgement`. Only endorsements have `log_odds`.
    """

    total: Float[Array, " batch"]
    log_density: Float[Array, " batch"]
    log_prior: Float[Array, " batch"]
    rated: Rated | Any
    judgement: Judgement | Any
    log_odds: Float[Array, "prevalence condition batch"] | Any
    undefined: dict[Cause, Bool[Array, "..."]]
    trusted: Bool[Array, ""] | None
    log_shared: Float[Array, "label batch"] | Any = None


def _static() -> Any:
    return dataclasses.field(metadata={"static": True})


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Problem:
    """Everything that the score depends on. Data are leaves, so new data of the same shape compile nothing.

    A *condition* is one combination of groups and prior. The kernel's two batch axes are the conditions and the
    starts. `counts` and `rating_data` end in an axis of *replicates*: folds, resamples or simulations of the data.
    `log_shared` weighs the labels of the `shared` mixture, if any; rates use its posterior if `updates_shared`.
    """

    kernel: jax.tree_util.Partial | None
    fixed: dict[str, Any]
    cells: Cells | Picks
    counts: Counts
    group_of_condition: dict[str, Int[Any, " condition"]]
    form: Form | None
    rating_data: dict[str, Any]
    property_of_condition: Int[Any, " condition"] | None
    referent_of_cell: Int[Any, " cell"] | None
    intercepts: Float[Any, " node"] | None
    log_shared: Float[Any, "label #replicate"] | None
    shared: str = _static()
    updates_shared: bool = _static()
    unknowns: tuple[Unknown, ...] = _static()
    groups: tuple[int, ...] = _static()
    conditions: int = _static()
    priors: tuple[tuple[str, LogPrior], ...] = _static()
    latent: bool = _static()
    noise: tuple[str, ...] = _static()
    reading: Reading | None = dataclasses.field(default=None, metadata={"static": True})

    def blocks(self) -> Iterator[tuple[Unknown, int, slice]]:
        """Each unknown, its number of groups, and where its angles lie."""
        start = 0
        for unknown, groups in zip(self.unknowns, self.groups, strict=True):
            yield unknown, groups, slice(start, start := start + unknown.width * groups)

    @property
    def size(self) -> int:
        """The number of angles."""
        return sum(unknown.width * groups for unknown, groups, _ in self.blocks())

    @property
    def replicates(self) -> int:
        return max(leaf.shape[-1] for leaf in jax.tree.leaves((self.counts, self.rating_data)))

    @property
    def work(self) -> int:
        """Roughly the numbers that the likelihood works out for one start."""
        cells, nodes = len(self.cells.condition), 0 if self.intercepts is None else len(self.intercepts)
        bins = 1 if self.referent_of_cell is None else 20
        alternatives = 1 if self.log_shared is None else len(self.log_shared)
        return alternatives * (cells * bins + nodes * (cells + len(self.counts.copies)))

    def taking(self, replicates: Int[np.ndarray, " batch"]) -> "Problem":
        """The problem whose batch meets these replicates."""
        counts, rating_data, log_shared = jax.tree.map(
            lambda leaf: leaf if leaf.shape[-1] == 1 else leaf[..., replicates],
            (self.counts, self.rating_data, self.log_shared),
        )
        return dataclasses.replace(self, counts=counts, rating_data=rating_data, log_shared=log_shared)

    def keeping(self, rated: bool, **changes: Any) -> "Problem":
        """The problem with only the ratings' unknowns, or only the others."""
        kept = {unknown: groups for unknown, groups, _ in self.blocks() if unknown.rated == rated}
        priors = tuple(prior for prior in self.priors if any(unknown.name == prior[0] for unknown in kept))
        return dataclasses.replace(self, unknowns=tuple(kept), groups=tuple(kept.values()), priors=priors, **changes)

    def ungrouped(self) -> "Problem | None":
        """The problem with one value for all groups and their cells pooled, unless that would change the likelihood."""
        if self.form is not None or isinstance(self.cells, Picks) or "overdispersion" in self.noise:
            return None
        _, first, pool = np.unique(self.cells.below + self.cells.fraction, return_index=True, return_inverse=True)

        def pooled(sums: Float[np.ndarray, "person cell replicate"]) -> np.ndarray:
            np.add.at(totals := np.zeros((len(sums), len(first), sums.shape[-1])), np.s_[:, pool], sums)
            return totals

        return dataclasses.replace(
            self,
            cells=Cells(*(field[first] for field in self.cells))._replace(condition=0 * first),
            counts=self.counts.each(pooled),
            group_of_condition={},
            unknowns=tuple(dataclasses.replace(unknown, column=None) for unknown in self.unknowns),
            groups=(1,) * len(self.groups),
            conditions=1,
        )

    def values(self, angles: Float[Any, "angle batch"], xp: Any = np) -> Values:
        # A split's gradient is one concatenation, where each slice's would be a slow padding.
        parts = xp.split(angles, [place.stop for _, _, place in self.blocks()])
        return {
            unknown.name: unknown.values(part.reshape(unknown.width, groups, -1), xp)
            for (unknown, groups, _), part in zip(self.blocks(), parts, strict=False)
        }

    def angles(
        self, values: Mapping[str, Float[np.ndarray, "width #group #batch"]]
    ) -> Float[np.ndarray, "batch angle"]:
        """The angles that give these values. An unknown without one takes its default."""
        batch = max((value.shape[-1] for value in values.values()), default=1)
        parts = [
            np.broadcast_to(
                unknown.angles(values.get(unknown.name, unknown.default()[:, None, None])),
                (unknown.width, groups, batch),
            ).reshape(-1, batch)
            for unknown, groups, _ in self.blocks()
        ]
        return np.concatenate([np.empty((0, batch)), *parts]).T

    def score(self, values: Values, shortcut: bool) -> Score:
        given = dict(self.fixed)
        own = {u.name: values[u.name] if u.parameter.shape else values[u.name][0] for u in self.unknowns}
        for unknown in self.unknowns:
            value = own[unknown.name]
            if unknown.column is not None and not unknown.rated:
                value = value[..., self.group_of_condition[unknown.column], :]
            given[unknown.name] = unknown.parameter.from_traced(value, through_zero=False)
        log_prior = jnp.zeros(1)
        for name, density in self.priors:
            # Densities expect a vector's own axis last.
            value = jnp.moveaxis(own[name], 0, -1) if own[name].ndim == 3 else own[name]
            log_prior += density(value).reshape(*own[name].shape[-2:], -1).sum((0, 2))
        log_density, rated, log_referent, jacobian = log_prior, None, None, jnp.zeros(1)
        if self.form is not None:
            rated = self.form.evaluate(self.rating_data, given)
            log_density += sum(terms.sum(0) for terms in rated.log_likelihood.values())
            if rated.log_latent is not None and rated.log_jacobian is not None:
                log_density, jacobian = log_density + rated.log_latent.sum(0), rated.log_jacobian.sum(0)
            given["prior_weights"] = Weights(rated.log_prior[:, self.property_of_condition])
            log_referent = None if rated.log_referent is None else rated.log_referent[:, self.referent_of_cell]
        if (kernel := self.kernel) is None:
            return Score(log_density + jacobian, log_density, log_prior, rated, None, None, {}, None)
        noise = {name: given.pop(name) for name in self.noise}

        def judge(chosen: dict[str, Any]) -> tuple[Judgement, Any, Evaluation]:
            if isinstance(self.cells, Picks):
                assert self.reading
                found = kernel(given, (self.reading.output,), None)
                [output] = found.outputs.values()
                return response_likelihoods.judge(output, self.reading, self.cells, self.counts, noise), None, found
            found = kernel(given | chosen, ("log_odds",), jnp.float64 if shortcut else None)
            odds = found.outputs["log_odds"]
            odds = jnp.broadcast_to(odds, (len(odds), self.conditions, odds.shape[-1]))
            return (
                likelihoods.judge(odds, self.cells, self.counts, noise, log_referent, self.latent, self.intercepts),
                odds,
                found,
            )

        if self.log_shared is None:
            judged, log_odds, found = judge({})
            undefined, trusted, log_shared = found.undefined, found.trusted, None
        else:
            one_each = Weights(logspace.log(jnp.eye(len(self.log_shared)))[..., None, None])
            judged, log_odds, found = jax.vmap(judge)({self.shared: one_each})
            judged, log_shared = likelihoods.over_alternatives(judged, self.log_shared, self.updates_shared)
            log_odds = jnp.subtract(
                *(logspace.total(r, log_shared[:, None, None]) for r in logspace.log_sigmoid_pair(log_odds))
            )
            undefined = {cause: where.any(0) for cause, where in found.undefined.items()}
            trusted = None if found.trusted is None else found.trusted.all()
        log_density += scans.total(judged.log_likelihood)
        return Score(
            log_density + jacobian, log_density, log_prior, rated, judged, log_odds, undefined, trusted, log_shared
        )


def _exact(problem: Problem, values: Values, batch: int) -> Score:
    return jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (*leaf.shape[:-1], batch)), problem.score(values, False))


def score_exactly(problem: Problem, values: Values, keep: Callable[[Score], Any] = lambda score: score) -> Any:
    """The score as NumPy arrays, for a batch of any size: one value for each replicate, or any number for one.

    `keep` picks the arrays wanted, so that a large batch need not hold the rest.
    """
    count = max([problem.replicates, *(value.shape[-1] for value in values.values())])
    batch, parts = _FEW if count <= 4 * _FEW else _MANY, []
    for first in range(0, count, batch):
        members = np.minimum(np.arange(first, first + batch), count - 1)
        some = {u.name: values[u.name][..., members % values[u.name].shape[-1]] for u in problem.unknowns}
        with jax.enable_x64(True):
            score = compiled(_exact, "batch", hurried=batch == _FEW)(problem.taking(members), some, batch)
        parts.append(jax.device_get(keep(score)))
    return jax.tree.map(lambda *leaves: np.concatenate(leaves, -1)[..., :count], *parts)
