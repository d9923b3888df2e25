"""Refitting many versions of the data as one batch, and the participant bootstrap that does so."""

import dataclasses
import functools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool

from rsa_jax.errors import DataError, ParameterError, ResultWarning
from rsa_jax.inference.analysis import Analysis
from rsa_jax.inference.binding import bind
from rsa_jax.inference.problem import Problem, Values
from rsa_jax.inference.result import Fit, flattened
from rsa_jax.inference.search import Effort
from rsa_jax.inference.setup import Setup
from rsa_jax.inference.solving import solve
from rsa_jax.parameters import check_whole

MOST_REPLICATES = 10_000
# Resamples fitted at once, which bounds the memory and paces the progress.
_A_BATCH = 100


def analysis_of(source: Analysis | Fit) -> Analysis:
    if not isinstance(source, Analysis | Fit):
        raise ParameterError(f"Give a result of fit, or an rsa_jax.Analysis(model, data); got {source!r:.80}.")
    return source.analysis if isinstance(source, Fit) else source


def check_fit(fit: object, caller: str) -> None:
    if not isinstance(fit, Fit):
        raise ParameterError(f"{caller} takes the result of rsa_jax.fit; got {fit!r:.80}.")
    if not fit.free:
        raise ParameterError(f"This fit has no free parameter, so {caller} has nothing to do. Free one.")


def numbers_of(setup: Setup, problem: Problem, values: Values) -> pd.DataFrame:
    """A column for each free number, named as in `Fit.table`, and a row for each member of the batch."""
    columns: dict[str, np.ndarray] = {}
    for unknown in problem.unknowns:
        value = values[unknown.name]
        labels = getattr(unknown.parameter, "labels", None)
        one = 0 if labels is None else dict.fromkeys(labels)
        names = dict(flattened(unknown.name, dict.fromkeys(setup.labels(unknown), one) if unknown.column else one))
        columns |= dict(zip(names, value.swapaxes(0, 1).reshape(-1, value.shape[-1]), strict=True))
    return pd.DataFrame(columns)


def warn_unconverged(converged: Bool[np.ndarray, " replicate"], what: str) -> None:
    if not converged.all():
        message = f"The fit did not converge in {(~converged).sum():,} of {len(converged):,} {what}."
        warnings.warn(f"{message} Fix a parameter or narrow its bounds.", ResultWarning, stacklevel=3)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Bootstrap:
    """`summary` has each free number's `estimate`, `se` and 95% percentile interval; `estimates` has every refit."""

    summary: pd.DataFrame
    estimates: pd.DataFrame
    converged: bool
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return {"summary": self.summary.to_dict("records"), "converged": self.converged, "notes": self.notes}

    def __repr__(self) -> str:
        return "\n".join([self.summary.to_string(index=False, float_format="{:.4g}".format, max_rows=60), *self.notes])


def bootstrap(
    fit: Fit,
    resamples: int = 200,
    *,
    starts: int = 16,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Bootstrap:
    """Resample whole participants and refit, for intervals that allow for one person's trials being alike.

    Ratings with a `participant` column are reweighted by rater too, with weights that leave no item unrated.
    """
    check_fit(fit, "bootstrap")
    count, effort = check_whole("resamples", resamples, 2, MOST_REPLICATES), Effort(starts, seed=seed, nested=False)
    setup, random = bind(fit.analysis, within=["participant"]), np.random.default_rng(effort.checked().seed)
    person, people = pd.factorize(setup.rows["participant"], sort=True)
    if len(people) < 2:
        raise DataError("There is only one participant, so there is no one to resample.")
    notes = [f"{count:,} resamples of {len(people):,} participants."]
    rater = setup.rated.ratings.rows.get("participant") if setup.rated else None
    if setup.rated:
        notes.append("The ratings name no participants, and were held." if rater is None else "Raters were reweighted.")
    own, by_person, parts, converged = setup.values_of(fit.parameters), setup.tally(person, pooled=True), [], []
    for first in range(0, count, _A_BATCH):
        size = min(_A_BATCH, count - first)
        copies = random.multinomial(len(people), np.full(len(people), 1 / len(people)), size).T.astype(float)
        if setup.problem.intercepts is None:
            counts = by_person.each(functools.partial(np.tensordot, b=copies, axes=1))
        else:
            counts = setup.problem.counts._replace(copies=copies)
        problem = setup.with_counts(counts)
        if setup.rated and rater is not None:
            weights = random.exponential(size=(int(rater.max()) + 1, size))
            problem = setup.with_counts(counts, rating_data=setup.rated.data((weights / weights.mean(0))[rater]))
        solution = solve(setup, problem, effort, [own])
        parts.append(numbers_of(setup, problem, solution.values))
        converged += solution.converged.tolist()
        if progress:
            progress(first + size, count)
    warn_unconverged(np.array(converged), "resamples")
    notes += [f"{converged.count(False):,} refits DID NOT CONVERGE."] * (not all(converged))
    estimates = pd.concat(parts, ignore_index=True)
    summary = {"estimate": fit.table().set_index("name")["value"][estimates.columns], "se": estimates.std()}
    summary |= {"low": estimates.quantile(0.025), "high": estimates.quantile(0.975)}
    return Bootstrap(pd.DataFrame(summary).rename_axis("name").reset_index(), estimates, all(converged), tuple(notes))
