"""`fit`: check the options, search, and report."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
import pandas as pd
import scipy.special

from rsa_jax.data import read_endorsements
from rsa_jax.errors import ParameterError, ResultWarning, TooLargeError, UndefinedError
from rsa_jax.inference.descent import Ends, block_size
from rsa_jax.inference.diagnosis import Diagnosis, diagnose, prepare
from rsa_jax.inference.problem import LogPrior, Problem, Score, build, conditions_of, prevalences
from rsa_jax.inference.result import Fit, flattened
from rsa_jax.inference.search import search
from rsa_jax.inference.unknowns import Unknown, resolve
from rsa_jax.model import Model, check_model
from rsa_jax.parameters import Parameter, in_use
from rsa_jax.support import machine, threads
from rsa_jax.support.tables import Source

MOST_FREE_NUMBERS = 5_000
# Generous bytes of working memory, for each start: a cell or a bin of a condition, and a free number.
_BYTES_A_CELL = 400
_BYTES_AN_ANGLE = 1_500


def fit(
    model: Model,
    data: Source,
    *,
    by: Mapping[str, str] | None = None,
    fixed: Mapping[str, Any] | None = None,
    free: str | Iterable[str] = (),
    bounds: Mapping[str, tuple[float, float]] | None = None,
    priors: Mapping[str, Any] | None = None,
    columns: Mapping[str, str] | None = None,
    scale: str | None = None,
    encoding: str | None = None,
    start: Fit | Mapping[str, Any] | Sequence[Fit | Mapping[str, Any]] = (),
    starts: int = 128,
    steps: int = 2_000,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Fit:
    """Fit a model to endorsements by gradient, from many starts at once, in float64.

    For `Generics` the prior's three parameters, both alphas and the sig weights are free by default, and the cost is
    0. Naming a parameter in `by`, `free`, `bounds` or `priors` frees it.

    Args:
        model: The model, such as `Generics()`.
        data: A path or DataFrame with `prevalence` and either `endorsed` and `trials`, or one `response` a row.
        by: Parameters that take a separate value in each group of a column, as `{"sig_weights": "context"}`.
        fixed: Values to hold.
        free: Parameters to free besides the default ones.
        bounds: `(low, high)` for a parameter, in place of its usual range.
        priors: A log density for a parameter: a JAX function, or an object with `log_prob`. The fit is then the mode.
        columns: Other names for the columns, as `{"prevalence": "stim_prevalence"}`.
        scale: `"proportion"` or `"percent"`, where the prevalences leave doubt.
        encoding: The file's text encoding, if the guess is wrong.
        start: Earlier fits or parameter values to start from as well. The result scores no lower than they do.
        starts: The size of each batch of starts.
        steps: The most evaluations that one start may take.
        seed: Seeds the starts. The same seed gives the same fit.
        progress: Called with the nested models fitted so far, and their number.
    """
    check_model(model)
    options = {"by": by, "fixed": fixed, "bounds": bounds, "priors": priors, "columns": columns}
    by, fixed, bounds, priors, columns = (_mapping(name, value) for name, value in options.items())
    for name, value, least in (("starts", starts, 1), ("steps", steps, 1), ("seed", seed, 0)):
        if not isinstance(value, int | np.integer) or value < least:
            raise ParameterError(f"{name} must be a whole number, {least} or more; got {value!r}.")
    unknowns, held = resolve(model, by, fixed, [free] if isinstance(free, str) else free, bounds, priors)
    groupings = [column for index, column in enumerate(by.values()) if column not in list(by.values())[:index]]
    endorsements = read_endorsements(data, groupings, columns, scale, encoding)
    counts = endorsements.counts
    densities = {u.name: _log_prior(u.parameter, priors[u.name]) for u in unknowns if u.name in priors}
    problem, groups = build(model, counts, unknowns, held, densities)
    _check_size(problem, len(prevalences(model)), starts)
    given = _given_starts(model, problem, groups, [start] if isinstance(start, Fit | Mapping) else start)

    # Gradients grow with the root of the trials, and what rounding leaves of them with the trials themselves.
    trials = float(counts["trials"].sum())
    level = max(1e-4 * math.sqrt(trials), 1e-6 * trials)
    with jax.enable_x64(True), ThreadPoolExecutor(1) as pool:
        preparing = pool.submit(prepare, problem)
        if unknowns:
            ends = search(jax.device_put(problem), given, starts, steps, level, seed, progress)
        else:
            ends = Ends(np.empty((1, 0)), np.zeros(1), np.zeros(1))
        preparing.result()
        diagnosis = diagnose(problem, ends)
    _check_possible(diagnosis.score, counts)
    converged = ends.converged(level)
    if not converged:
        message = "The fit did not converge. Raise steps, fix a parameter or narrow its bounds."
        warnings.warn(message, ResultWarning, stacklevel=2)
    return _report(model, counts, endorsements.notes, problem, groups, held, ends, diagnosis, converged)


def _mapping(option: str, value: Any) -> dict[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise ParameterError(f"{option} must be a dict by name, as {option}={{'name': ...}}; got {value!r:.80}.")
    return dict(value or {})


def _log_prior(parameter: Parameter, prior: Any) -> LogPrior:
    density = getattr(prior, "log_prob", prior)
    try:
        jax.eval_shape(density, np.ones((1, 1, *parameter.shape)))
    except TypeError:
        raise ParameterError(
            f"The prior of {parameter.name} must be a log density written in JAX, or have one as log_prob; "
            f"got {prior!r:.80}."
        ) from None
    return density


def _check_size(problem: Problem, bins: int, starts: int) -> None:
    if problem.size > MOST_FREE_NUMBERS:
        raise TooLargeError(
            f"This fit has {problem.size:,} free numbers, and the limit is {MOST_FREE_NUMBERS:,}. "
            "Group by a column with fewer values."
        )
    cells = len(problem.cells.below)
    at_once = min(starts, block_size(problem, starts) * threads.workers())
    needed = at_once * _BYTES_A_CELL * (cells + bins * problem.conditions) + starts * _BYTES_AN_ANGLE * problem.size
    if free := machine.too_little_memory(needed):
        raise TooLargeError(
            f"This fit of {cells:,} distinct rows from {starts:,} starts needs about {machine.in_units(needed)}, but "
            f"{free} of memory is free. Round the prevalences, or use fewer starts."
        )


def _given_starts(
    model: Model, problem: Problem, groups: Mapping[str, list[Any]], starts: Sequence[Fit | Mapping[str, Any]]
) -> np.ndarray:
    def by_group(unknown: Unknown, value: Any) -> np.ndarray:
        labels = groups[unknown.column] if unknown.column else []
        is_grouped = labels and isinstance(value, Mapping) and set(labels) <= set(value)
        advice = " A start's groups must be this fit's."
        each = [
            unknown.parameter.check_one(one, advice) for one in ([value[g] for g in labels] if is_grouped else [value])
        ]
        if unknown.is_mixture and not np.any(each, axis=1).all():
            raise ParameterError(f"A start's {unknown.name} are all zero. Give at least one a positive weight.")
        return np.array(each).reshape(len(each), unknown.width).T

    points = []
    for start in starts:
        values = start.parameters if isinstance(start, Fit) else _mapping("start", start)
        in_use(model.parameters, values)
        points.append(
            problem.angles({u.name: by_group(u, values[u.name]) for u in problem.unknowns if u.name in values})
        )
    return np.array(points).reshape(len(points), problem.size)


def _check_possible(score: Score, counts: pd.DataFrame) -> None:
    log_likelihood = np.asarray(score.log_likelihood)[:, 0]
    impossible = ~np.isfinite(log_likelihood)
    if math.isfinite(score.total[0]):
        return
    causes = sorted(
        (cause for cause, where in score.undefined.items() if where.any()), key=lambda c: not c.whole_output
    )
    if not impossible.any():
        raise UndefinedError("The priors rule out every value tried. Set bounds that match where they have mass.")
    prevalence = counts["prevalence"].iloc[int(impossible.argmax())]
    if causes and np.isnan(log_likelihood[impossible.argmax()]):
        raise UndefinedError(
            f"The model has no answer at prevalence {prevalence:g}, because {causes[0].reason}. {causes[0].remedy}"
        )
    raise UndefinedError(
        f"The responses at prevalence {prevalence:g} are impossible under this model for every value tried, as when "
        "the generic is endorsed where it passes no threshold. Add a lower threshold, or drop those rows."
    )


def _report(
    model: Model,
    counts: pd.DataFrame,
    notes: tuple[str, ...],
    problem: Problem,
    groups: Mapping[str, list[Any]],
    held: Mapping[str, np.ndarray],
    ends: Ends,
    diagnosis: Diagnosis,
    converged: bool,
) -> Fit:
    def nested(unknown: Unknown, numbers: np.ndarray) -> Any:
        each = [unknown.parameter.labelled(one.reshape(unknown.parameter.shape)) for one in numbers.T]
        return dict(zip(groups[unknown.column], each, strict=True)) if unknown.column else each[0]

    def flagged(flags: Mapping[str, np.ndarray]) -> tuple[str, ...]:
        entries = (entry for u in problem.unknowns for entry in flattened(u.name, nested(u, flags[u.name])))
        return tuple(name for name, flag in entries if flag)

    fitted = {unknown.name: nested(unknown, diagnosis.values[unknown.name]) for unknown in problem.unknowns}
    score, bins = diagnosis.score, prevalences(model)
    if beyond := int(counts["trials"][~counts["prevalence"].between(bins[0], bins[-1])].sum()):
        notes += (f"{beyond:,} trials lie beyond the bins ({bins[0]:g} to {bins[-1]:g}) and took the end bin.",)
    conditions = conditions_of(counts)[0]
    curves = conditions.loc[conditions.index.repeat(len(bins))].reset_index(drop=True)
    return Fit(
        parameters={
            p.name: fitted[p.name] if p.name in fitted else p.labelled(held[p.name])
            for p in model.parameters
            if p.name in fitted or p.name in held
        },
        log_likelihood=float(score.log_likelihood.sum()),
        log_prior=float(score.log_prior[0]),
        converged=converged,
        predictions=counts.assign(
            observed=counts["endorsed"] / counts["trials"], predicted=np.exp(score.log_endorse[:, 0])
        ),
        curves=curves.assign(
            prevalence=np.tile(bins, len(conditions)), endorsement=scipy.special.expit(score.log_odds[..., 0].T.ravel())
        ),
        free=tuple(fitted),
        by={unknown.name: unknown.column for unknown in problem.unknowns if unknown.column},
        free_values=sum((unknown.width - unknown.is_mixture) * count for unknown, count, _ in problem.blocks()),
        on_bound=flagged(diagnosis.on_bound),
        not_pinned=flagged(diagnosis.not_pinned),
        starts=len(ends.loss),
        starts_at_best=int((ends.loss <= ends.loss[0] + 0.01).sum()),
        notes=notes,
    )
