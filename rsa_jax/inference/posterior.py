"""`sample`: draws from a fit's posterior, with the checks that say whether to believe them."""

import dataclasses
import warnings
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import numpyro.diagnostics
import pandas as pd
import scipy.special
import xarray as xr

from rsa_jax import responses
from rsa_jax.errors import InputError, ResultWarning, TooLargeError
from rsa_jax.inference import nuts, scores
from rsa_jax.inference.binding import bind
from rsa_jax.inference.problem import Problem, Values, score_exactly
from rsa_jax.inference.replicates import check_fit, numbers_of
from rsa_jax.inference.result import Fit
from rsa_jax.inference.setup import Setup
from rsa_jax.inference.solving import holding_ratings
from rsa_jax.parameters import Parameter, check_whole
from rsa_jax.support import files, machine
from rsa_jax.support.errors import listing

FORMAT_VERSION = 1
HIGHEST_R_HAT = 1.05
LEAST_ESS = 100
_FEW_NUMBERS = 50
_CHECKED_DRAWS = 1_000
_PRIOR_DRAWS = 50_000


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """Draws, and how far to trust them.

    Attributes:
        summary: For each free number: `mean`, `sd`, the 95% highest-density interval (`low`, `high`), split `r_hat`
            and `ess`; `shift`, its mean's move from the prior's in prior standard deviations; and `contraction`, the
            share of the prior's variance that the data removed.
        draws: A variable for each parameter, over `chain`, `draw` and its groups and labels.
        numbers: The same with a column for each name in `summary`, and one chain after another.
        converged: Whether there are no `problems`.
        problems: Divergences, an R-hat above 1.05, or fewer than 100 effective draws, in words.
        divergences: How many draws followed a trajectory that diverged.
        predictions: Each item's mean `predicted` rate, and the central 95% (`low`, `high`) of replicated experiments.
        checks: The share of items `covered` by those, and the `p_value` of the squared error: near 0, the real data
            lie further from the predictions than the model's own do. Also `explained`, `mse` and `r2`, in sample.
        groups: All of it in the layout that ArviZ reads.
    """

    summary: pd.DataFrame
    numbers: pd.DataFrame
    problems: tuple[str, ...]
    divergences: int
    predictions: pd.DataFrame
    checks: dict[str, Any]
    groups: xr.DataTree

    @property
    def converged(self) -> bool:
        return not self.problems

    @property
    def draws(self) -> xr.Dataset:
        return self.groups["posterior"].to_dataset()

    def save(self, path: files.Destination, *, overwrite: bool = False) -> None:
        """Write `groups` as NetCDF, for `arviz.from_netcdf` or `xarray.open_datatree`."""
        with files.one_file(path, overwrite, ".nc") as staged:
            self.groups.to_netcdf(staged, engine="h5netcdf")

    def headline(self) -> str:
        sizes, state = self.draws.sizes, "They mixed" if self.converged else "They DID NOT MIX"
        return (
            f"{sizes['chain']} chains of {sizes['draw']:,} draws. {state}: the highest R-hat is "
            f"{self.summary['r_hat'].max():.3f}, the fewest effective draws {self.summary['ess'].min():,.0f}, and "
            f"{self.divergences:,} diverged."
        )

    def check_line(self) -> str:
        return (
            f"Posterior predictive check: {self.checks['covered']:.0%} of items lie in their 95% range, and "
            f"{self.checks['p_value']:.0%} of replicated experiments stray as far from the predictions as the data do."
        )

    def to_dict(self) -> dict[str, Any]:
        tables = {name: getattr(self, name).to_dict("records") for name in ("summary", "predictions")}
        plain = {name: getattr(self, name) for name in ("converged", "problems", "divergences", "checks")}
        return plain | tables

    def __repr__(self) -> str:
        rows = self.summary.to_string(index=False, float_format="{:.4g}".format, max_rows=30)
        return "\n".join([self.headline(), rows, *self.problems])


def _prior_moments(problem: Problem, random: np.random.Generator) -> np.ndarray:
    """Each free number's prior mean and standard deviation, by weighting flat draws."""
    moments, densities = [], dict(problem.priors)
    for unknown, groups, _ in problem.blocks():
        evenly = unknown.low + (unknown.high - unknown.low) * (np.arange(_PRIOR_DRAWS) + 0.5) / _PRIOR_DRAWS
        flat = random.permuted(np.tile(evenly, (unknown.width, 1)), axis=1).T if unknown.parameter.shape else evenly
        flat = random.dirichlet(np.ones(unknown.width), _PRIOR_DRAWS) if unknown.is_mixture else flat
        logs = np.zeros(_PRIOR_DRAWS)
        if unknown.name in densities:
            with jax.enable_x64(True):
                logs = (
                    np.asarray(densities[unknown.name](jax.numpy.asarray(flat[None]))).reshape(_PRIOR_DRAWS, -1).sum(1)
                )
        weights, flat = scipy.special.softmax(logs), flat.reshape(_PRIOR_DRAWS, -1)
        mean = weights @ flat
        moments.append(np.tile([mean, np.sqrt(weights @ (flat - mean) ** 2)], groups))
    return np.concatenate(moments, axis=1)


def _summary(numbers: pd.DataFrame, chains: int, prior_moments: np.ndarray) -> pd.DataFrame:
    by_chain, (prior_mean, prior_sd) = numbers.to_numpy().reshape(chains, -1, numbers.shape[1]), prior_moments
    low, high = numpyro.diagnostics.hpdi(numbers.to_numpy(), 0.95)
    with np.errstate(all="ignore"):
        r_hat, ess = (
            numpyro.diagnostics.split_gelman_rubin(by_chain),
            numpyro.diagnostics.effective_sample_size(by_chain),
        )
    # Where successive draws oppose each other, NumPyro's estimate passes a pole and turns negative. This is Stan's cap.
    most = len(numbers) * np.log10(len(numbers))
    ess = np.where(ess < 0, most, np.minimum(ess, most))
    mean, sd = numbers.mean().to_numpy(), numbers.std().to_numpy()
    columns = {"name": numbers.columns, "mean": mean, "sd": sd, "low": low, "high": high, "r_hat": r_hat, "ess": ess}
    return pd.DataFrame(columns | {"shift": (mean - prior_mean) / prior_sd, "contraction": 1 - (sd / prior_sd) ** 2})


def _problems(summary: pd.DataFrame, divergences: int) -> tuple[str, ...]:
    # A chain that never moved gives NaN, which must count as a failure.
    apart, few = (
        summary["name"][~is_fine] for is_fine in (summary["r_hat"] <= HIGHEST_R_HAT, summary["ess"] >= LEAST_ESS)
    )
    return (
        *[f"R-hat is above {HIGHEST_R_HAT} for {listing(apart, 4)}. Raise warmup, or add priors."] * bool(len(apart)),
        *[f"There are under {LEAST_ESS} effective draws of {listing(few, 4)}. Raise draws."] * bool(len(few)),
        *[f"{divergences:,} draws diverged. Raise target_acceptance towards 1, or add priors."] * bool(divergences),
    )


def _checked(
    setup: Setup, problem: Problem, values: Values, random: np.random.Generator
) -> tuple[pd.DataFrame, dict[str, Any], np.ndarray]:
    """Predictions, their checks, and the replicated counts, over (cell, draw)."""
    cells, fresh = setup.cells, values
    conditioned = np.exp(score_exactly(problem, values, lambda score: score.judgement.log_conditioned)).mean(1)
    if has_latents := bool(setup.rated and setup.rated.has_latents(values)):
        mean, concentration = values["share_mean"], values["share_concentration"]
        fresh = values | {"share": random.beta(mean * concentration, (1 - mean) * concentration).clip(1e-12, 1 - 1e-12)}
    rates = np.exp(score_exactly(problem, fresh, lambda score: score.judgement.log_endorse))
    trials = problem.counts.trials[..., 0].round().astype(int)
    replicated = setup.respond(problem, fresh, trials, random).endorsed.sum(0).astype(cells["endorsed"].dtype)
    observed, shares = (cells["endorsed"] / cells["trials"]).to_numpy(), replicated / cells[["trials"]].to_numpy()
    low, high = np.quantile(shares, [0.025, 0.975], axis=1, method="inverted_cdf")
    table = cells.assign(observed=observed, predicted=rates.mean(1), low=low, high=high)
    centre = rates.mean(1, keepdims=True) if has_latents else rates
    checks: dict[str, Any] = {
        "covered": float(np.mean((low <= observed) & (observed <= high))),
        "p_value": float(np.mean(((shares - centre) ** 2).sum(0) >= ((observed[:, None] - centre) ** 2).sum(0))),
        **scores.closeness(observed, table["predicted"]),
    }
    if problem.latent or has_latents:
        table["conditioned"], checks["conditioned"] = conditioned, scores.closeness(observed, conditioned)
    return setup.presented(table), checks, replicated


def _groups(setup: Setup, problem: Problem, found: dict[str, Any], replicated: np.ndarray) -> xr.DataTree:
    chains, draws = found["diverging"].shape
    variables, coords = {}, {"chain": np.arange(chains), "draw": np.arange(draws)}
    for unknown in problem.unknowns:
        parameter: Any = unknown.parameter
        # NetCDF names cannot hold a slash.
        axes: dict[str, Any] = {unknown.column.replace("/", "_"): setup.labels(unknown)} if unknown.column else {}
        axes |= {parameter.axis: responses.shown(parameter.labels)} if parameter.shape else {}
        array = found["values"][unknown.name].transpose(0, 3, 2, 1).reshape(chains, draws, *map(len, axes.values()))
        variables[unknown.name] = xr.DataArray(array, coords | axes)
    items = {"item": np.arange(len(setup.cells))}
    each = replicated.shape[1] // chains
    kept = {"chain": coords["chain"], "draw": np.arange(each) * (draws // each)}
    keys = {f"item_{key.replace('/', '_')}": ("item", setup.cells[key].to_numpy()) for key in setup.keys}
    groups = {
        "posterior": xr.Dataset(variables),
        "sample_stats": xr.Dataset({k: (("chain", "draw"), v) for k, v in found.items() if k != "values"}, coords),
        "posterior_predictive": xr.DataArray(replicated.T.reshape(chains, each, -1), kept | items).to_dataset(
            name="endorsed"
        ),
        "observed_data": xr.Dataset({"endorsed": ("item", setup.cells["endorsed"].to_numpy())}, items),
        "constant_data": xr.Dataset({"trials": ("item", setup.cells["trials"].to_numpy()), **keys}, items),
    }
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs={"format_version": FORMAT_VERSION}), **groups})


def sample(
    fit: Fit,
    *,
    chains: int = 4,
    warmup: int = 500,
    draws: int = 1_000,
    target_acceptance: float | None = None,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Posterior:
    """Draw from the posterior of a fit's free parameters with NUTS, on the likelihood that was fitted.

    Priors are flat within each parameter's bounds, times any given to `fit`. Ratings that were fitted first stay held.
    `target_acceptance` defaults to a careful 0.95 for up to 50 free numbers, where that is cheap, and to 0.8 beyond.
    """
    check_fit(fit, "sample")
    chains, draws = check_whole("chains", chains, 1, 1_000), check_whole("draws", draws, 4, 10**7)
    setup, random = bind(fit.analysis), np.random.default_rng(check_whole("seed", seed, 0))
    point = setup.values_of(fit.parameters, {})
    is_joint = bool(setup.rated and setup.rated.ratings.joint)
    problem = setup.problem if is_joint else holding_ratings(setup.problem, point)
    if not problem.unknowns:
        raise InputError("Only the ratings' parameters are free, and two-stage fits hold those. Use joint=True.")
    target = (0.95 if problem.size <= _FEW_NUMBERS else 0.8) if target_acceptance is None else target_acceptance
    target = float(Parameter(name="target_acceptance", default=None, low=0.1, high=0.9999).check_one(target))
    tuning = nuts.Tuning(check_whole("warmup", warmup, 0, 10**7), target)
    if free := machine.too_little_memory(needed := 100 * chains * (draws + warmup) * (problem.size + 8)):
        raise TooLargeError(f"These draws need about {machine.in_units(needed)}, but {free} is free. Take fewer.")

    starts, seeds = nuts.scattered(problem, point, chains, random), random.integers(2**32, size=chains)
    found = nuts.run_chains(problem, starts, seeds, tuning, draws, progress)

    def pooled(kept: Any) -> Values:
        return {name: np.concatenate(list(value[..., kept]), -1) for name, value in found["values"].items()}

    numbers = numbers_of(setup, problem, pooled(slice(None)))
    summary = _summary(numbers, chains, _prior_moments(problem, random))
    each = min(draws, max(_CHECKED_DRAWS // chains, 1))
    predictions, checks, replicated = _checked(setup, problem, pooled(np.arange(each) * (draws // each)), random)
    divergences = int(found["diverging"].sum())
    if problems := _problems(summary, divergences):
        warnings.warn(f"The chains did not mix. {' '.join(problems)}", ResultWarning, stacklevel=2)
    return Posterior(
        summary, numbers, problems, divergences, predictions, checks, _groups(setup, problem, found, replicated)
    )
