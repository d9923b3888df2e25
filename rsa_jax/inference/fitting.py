"""`fit`: check the options, search, and report."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

from rsa_jax.errors import ParameterError, ResultWarning, UndefinedError
from rsa_jax.inference import diagnosis, scores
from rsa_jax.inference.analysis import Analysis
from rsa_jax.inference.binding import bind
from rsa_jax.inference.likelihood import AnyLikelihood
from rsa_jax.inference.problem import Score, Values, score_exactly
from rsa_jax.inference.result import Fit, flattened
from rsa_jax.inference.search import Effort
from rsa_jax.inference.setup import Setup
from rsa_jax.inference.solving import Solution, solve
from rsa_jax.model import Model
from rsa_jax.parameters import check_mapping
from rsa_jax.ratings import Ratings
from rsa_jax.support.errors import listing
from rsa_jax.support.machine import versions
from rsa_jax.support.tables import Source


def fit(
    model: Model | Analysis,
    data: Source | None = None,
    *,
    by: Mapping[str, str] | None = None,
    fixed: Mapping[str, Any] | None = None,
    free: str | Iterable[str] | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    priors: Mapping[str, Any] | None = None,
    ratings: Ratings | None = None,
    likelihood: AnyLikelihood | None = None,
    items: str | Iterable[str] | None = None,
    columns: Mapping[str, str] | None = None,
    labels: Mapping[Any, Any] | None = None,
    catch: Source | None = None,
    scale: str | None = None,
    encoding: str | None = None,
    start: Fit | Mapping[str, Any] | Sequence[Fit | Mapping[str, Any]] = (),
    starts: int = 128,
    steps: int = 2_000,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Fit:
    """Fit a model to endorsements, choices or ratings by gradient, from many starts at once, in float64.

    For `Generics` the prior's three parameters, both alphas and the sig weights are free by default, and the cost is
    0. For a `Game` only `alpha` is free. Naming a parameter in `by`, `free`, `bounds` or `priors` frees it.

    Args:
        model: The model, such as `Generics()`; or a whole `Analysis`, with no other argument up to `encoding`.
        data: A path or DataFrame with `prevalence` and either `endorsed` and `trials`, or one `response` a row.
            For other models, see `Choice` and `Slider`.
        by: Parameters that take a separate value in each group of a column, as `{"sig_weights": "context"}`.
        fixed: Values to hold.
        free: Parameters to free besides the default ones.
        bounds: `(low, high)` for a parameter, in place of its usual range.
        priors: A log density for a parameter: text like `"Normal(0, 1)"`, a JAX function, or an object with
            `log_prob`. The fit is then the mode.
        ratings: A `Ratings`, from which each item takes its prior. The data then name `property`, and perhaps `kind`.
        likelihood: A `Likelihood`, for lapses, overdispersion or participant intercepts; or a `Choice` or `Slider`.
        items: Columns whose values are different items, and so are not pooled.
        columns: Other names for the columns, as `{"prevalence": "stim_prevalence"}`.
        labels: What other responses mean, as `{"agree-key": 1, "disagree-key": 0}`.
        catch: A table with `participant` and `pass`. Only those who pass are kept.
        scale: `"proportion"` or `"percent"`, where the prevalences leave doubt.
        encoding: The file's text encoding, if the guess is wrong.
        start: Earlier fits or parameter values to start from as well. The result scores no lower than they do.
        starts: The size of each batch of starts.
        steps: The most evaluations that one start may take.
        seed: Seeds the starts. The same seed gives the same fit.
        progress: Called with the nested models fitted so far, and their number.
    """
    options: dict[str, Any] = dict(by=by, fixed=fixed, free=free, bounds=bounds, priors=priors, ratings=ratings)  # noqa: C408
    options |= dict(likelihood=likelihood, items=items, columns=columns, labels=labels, catch=catch)  # noqa: C408
    options = {
        name: value for name, value in (options | {"scale": scale, "encoding": encoding}).items() if value is not None
    }
    effort = Effort(starts, steps, seed).checked()
    if isinstance(model, Analysis) and (options or data is not None):
        raise ParameterError(f"An Analysis has its own {listing(options) or 'data'}. Give that when you make it.")
    if not isinstance(model, Analysis) and data is None:
        raise ParameterError("fit needs data: a path or a pandas DataFrame.")
    setup = bind(model if isinstance(model, Analysis) else Analysis(model, data, **options))
    problem, known = setup.problem, {parameter.name for parameter in setup.analysis.parameters}
    given = [
        setup.values_of(
            {name: value for name, value in one.parameters.items() if name in known}
            if isinstance(one, Fit)
            else check_mapping("start", one)
        )
        for one in ([start] if isinstance(start, Fit | Mapping) else start)
    ]
    with ThreadPoolExecutor(1) as pool:
        # The exact score compiles on another core while the search does.
        pool.submit(score_exactly, problem, problem.values(problem.angles({}).T))
        solution = solve(setup, problem, effort, given, progress)
    point = diagnosis.onto_bounds(problem, solution.values)
    score = score_exactly(problem, point)
    _check_possible(score, setup)
    if not solution.converged[0]:
        message = "The fit did not converge. Raise steps, fix a parameter or narrow its bounds."
        warnings.warn(message, ResultWarning, stacklevel=2)
    return _report(setup, effort, solution, point, score)


def _check_possible(score: Score, setup: Setup) -> None:
    log_likelihood = np.asarray(score.judgement.log_cells)[:, 0]
    impossible = ~np.isfinite(log_likelihood)
    if math.isfinite(score.total[0]):
        return
    causes = sorted(
        (cause for cause, where in score.undefined.items() if where.any()), key=lambda c: not c.whole_output
    )
    if not impossible.any():
        raise UndefinedError("The priors rule out every value tried. Set bounds that match where they have mass.")
    where, usual_cause = setup.explain(int(impossible.argmax()))
    if causes and np.isnan(log_likelihood[impossible.argmax()]):
        raise UndefinedError(f"The model has no answer {where}, because {causes[0].reason}. {causes[0].remedy}")
    raise UndefinedError(
        f"The responses {where} are impossible under this model for every value tried, as when {usual_cause}"
    )


def _predictions(setup: Setup, point: Values, score: Score) -> pd.DataFrame:
    cells, (rates, log_cells) = setup.cells, scores.predictive(setup, setup.problem, point)
    table = cells.assign(observed=cells["endorsed"] / cells["trials"], predicted=rates[:, 0])
    if setup.problem.latent or (setup.rated and setup.rated.has_latents(point)):
        table["conditioned"] = np.exp(score.judgement.log_conditioned[:, 0])
    return table.assign(log_score=setup.log_scores(log_cells[:, 0], cells["endorsed"], cells["trials"]))


def _report(setup: Setup, effort: Effort, solution: Solution, point: Values, score: Score) -> Fit:
    analysis, problem, cells, [ends] = setup.analysis, setup.problem, setup.cells, solution.ends

    def flagged(flags: diagnosis.Flags) -> tuple[str, ...]:
        unknowns = (unknown for unknown in problem.unknowns if unknown.name in flags)
        return tuple(name for u in unknowns for name, flag in flattened(u.name, setup.nested(u, flags[u.name])) if flag)

    fitted = {unknown.name: setup.nested(unknown, point[unknown.name][..., 0]) for unknown in problem.unknowns}
    notes = setup.notes
    parts = {setup.RESPONSES: float(score.judgement.log_likelihood.sum())}
    for family, terms in (score.rated.log_likelihood if score.rated else {}).items():
        parts["referent_ratings" if family == "referent" else "prior_ratings"] = float(terms.sum())
    predictions = _predictions(setup, point, score)
    in_sample: dict[str, Any] = scores.summarise(setup, predictions)
    held = dict(analysis.held)
    if problem.shared:
        held[problem.shared] = np.exp(score.log_shared[:, 0])
        coefficients = setup.log_scores(0, cells["endorsed"], cells["trials"]).sum()
        in_sample["log_score"] = parts[setup.RESPONSES] + float(coefficients)
        notes += (
            f"One {analysis.shared.axis} holds throughout and was summed out; {problem.shared} is its posterior.",
        )
    if "conditioned" in predictions:
        in_sample["conditioned"] = scores.closeness(predictions["observed"], predictions["conditioned"])
    return Fit(
        parameters={
            p.name: fitted[p.name] if p.name in fitted else p.labelled(held[p.name])
            for p in analysis.parameters
            if p.name in fitted or p.name in analysis.held
        },
        log_likelihood=sum(parts.values()),
        log_likelihood_parts=parts,
        log_prior=float(score.log_prior[0]),
        converged=bool(solution.converged[0]),
        in_sample=in_sample,
        predictions=setup.presented(predictions),
        curves=setup.curves(score),
        responses=setup.responses,
        free=tuple(fitted),
        rated=tuple(unknown.name for unknown in problem.unknowns if unknown.rated),
        by=dict(analysis.by),
        free_values=sum((unknown.width - unknown.is_mixture) * count for unknown, count, _ in problem.blocks()),
        on_bound=flagged(diagnosis.on_bound(problem, point)),
        not_pinned=flagged(diagnosis.not_pinned(solution.speaker, ends, effort.starts)),
        starts=len(ends.loss),
        starts_at_best=int((ends.loss <= ends.loss[0] + 0.01).sum()),
        notes=notes,
        settings=analysis.settings()
        | {"starts": int(effort.starts), "steps": int(effort.steps), "seed": int(effort.seed)},
        checksums=setup.checksums,
        versions=versions("numpyro"),
        analysis=analysis,
    )
