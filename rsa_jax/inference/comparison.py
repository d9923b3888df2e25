"""`compare`: cross-validation of several analyses of the same data, beside baselines."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Int

from rsa_jax.errors import DataError, ParameterError, TooLargeError
from rsa_jax.inference import baselines, scores
from rsa_jax.inference.analysis import Analysis
from rsa_jax.inference.binding import bind
from rsa_jax.inference.problem import score_exactly
from rsa_jax.inference.replicates import analysis_of, warn_unconverged
from rsa_jax.inference.result import Fit
from rsa_jax.inference.search import Effort
from rsa_jax.inference.setup import Setup
from rsa_jax.inference.solving import solve
from rsa_jax.likelihoods import Counts
from rsa_jax.parameters import check_whole
from rsa_jax.support.errors import listing

MOST_FOLDS = 1_000


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Scores on held-out data, best first.

    Attributes:
        table: For each `model`: its `log_score` (the log probability of the held-out counts), `explained`, `mse`,
            `r2` and `log_score_per_response`; its `difference` in log score from the best, with the paired `se`; and
            whether every fold `converged`.
        predictions: Each model's prediction and log score for each item in each `fold`.
        held_out: What a fold leaves out.
        notes: The baselines' predictors, and what was assumed in reading the data.
    """

    table: pd.DataFrame
    predictions: pd.DataFrame
    held_out: str
    notes: tuple[str, ...]

    @property
    def converged(self) -> bool:
        return bool(self.table["converged"].all())

    def brief(self) -> pd.DataFrame:
        """The columns of the table that a reader needs first."""
        return self.table[["model", "log_score", "difference", "se", "explained", "mse", "r2"]]

    def scores(self, model: str) -> dict[str, Any]:
        """One model's row of the table."""
        rows = self.table.set_index("model").to_dict("index")
        if model not in rows:
            raise ParameterError(f"There is no model {model!r} here. There are {listing(rows)}.")
        return rows[model]  # type: ignore[return-value]

    def difference(self, model: str, other: str) -> tuple[float, float]:
        """The first model's log score minus the other's, and the standard error of that over folds."""
        self.scores(model), self.scores(other)
        return _paired(self.predictions, model, other)

    def to_dict(self) -> dict[str, Any]:
        tables = {"models": self.table.to_dict("records"), "predictions": self.predictions.to_dict("records")}
        return {"held_out": self.held_out, "converged": self.converged, **tables, "notes": self.notes}

    def __repr__(self) -> str:
        rows = self.brief().to_string(index=False, float_format="{:.4g}".format)
        failed = [f"Some folds DID NOT CONVERGE for {name}." for name in self.table.query("not converged")["model"]]
        return "\n".join([f"Held out: {self.held_out}", rows, *self.notes, *failed])


def _paired(predictions: pd.DataFrame, model: str, other: str) -> tuple[float, float]:
    first, second = (
        predictions[predictions["model"] == name].groupby("fold")["log_score"].sum() for name in (model, other)
    )
    with np.errstate(invalid="ignore"):
        gaps = np.where(first == second, 0, first.to_numpy() - second.to_numpy())
        return float(gaps.sum()), float(gaps.std(ddof=1) * math.sqrt(len(gaps)))


def _setups(
    analyses: Mapping[str, Analysis], folds: str
) -> tuple[dict[str, Setup], Int[np.ndarray, " row"], list[Any]]:
    """Setups with the same cells and rows, each row's fold, and the folds' names."""
    first = next(iter(analyses.values()))
    keys = list(dict.fromkeys(key for analysis in analyses.values() for key in analysis.keys))
    by_cell = folds == "item" and first.data is not None and not first.has_column("item")
    keys += ["item"] * (folds == "item" and not by_cell and "item" not in keys)
    within = [folds] * (not by_cell and folds != "prevalence")
    within += ["participant"] * any(analysis.likelihood.participants for analysis in analyses.values())
    # One analysis may be the only one to say what a column is called.
    columns = {
        role: name for analysis in analyses.values() for role, name in analysis.columns.items() if role in keys + within
    }
    setups = {
        name: bind(dataclasses.replace(analysis, columns=columns | dict(analysis.columns)), keys, within)
        for name, analysis in analyses.items()
    }
    (name, setup), *others = setups.items()
    for other, theirs in others:
        if not (theirs.rows.equals(setup.rows) and theirs.cells.equals(setup.cells)):
            raise DataError(
                f"{name!r} and {other!r} are not analyses of the same trials and items, so their scores cannot be "
                "compared. Give them the same data and exclusions, and either both or neither a stated prevalence."
            )
    if not by_cell and folds not in setup.rows:
        raise ParameterError(f"The items have no {folds}. Hold out 'item', or a column of the data.")
    codes, names = pd.factorize(setup.item_of_row if by_cell else setup.rows[folds], sort=True)
    return setups, codes, names.tolist()


def _check_informed(name: str, setup: Setup, training: Counts, folds: list[Any]) -> None:
    """Refuse a fold that takes away all the trials of a group with its own value, as nothing could then set it."""
    trials, problem = training.trials.sum(0), setup.problem
    for unknown in problem.keeping(rated=False).unknowns:
        if unknown.column is not None:
            left = (
                pd.DataFrame(trials).groupby(problem.group_of_condition[unknown.column][problem.cells.condition]).sum()
            )
            if len(empty := np.argwhere(left.to_numpy() == 0)):
                group, fold = setup.labels(unknown)[empty[0, 0]], folds[empty[0, 1]]
                raise DataError(
                    f"In {name!r}, the fold {fold!r} holds every trial that informs {unknown.name} for the "
                    f"{unknown.column} {group!r}. Hold out something that cuts across that, such as participant."
                )


def _rest(test: Counts) -> Counts:
    return test.each(lambda sums: sums.sum(-1, keepdims=True) - sums)


def compare(
    models: Fit | Analysis | Mapping[str, Fit | Analysis],
    folds: str = "item",
    *,
    groups: int | None = None,
    starts: int = 32,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Comparison:
    """Refit each model without each fold, all folds as one batch, and score what was left out.

    Ratings always stay in. A fit's own values are not used, as they have seen every fold.

    Args:
        models: Fits or analyses of the same data, by name.
        folds: `"item"`, or a column whose values are held out in turn.
        groups: Deal those values at random into this many folds.
        starts: The size of each fold's batches of starts.
        seed: Seeds the starts and the dealing.
        progress: Called with the models done and their number.
    """
    named = models if isinstance(models, Mapping) else {"model": models}
    if not named or set(baselines.NAMES) & set(named):
        raise ParameterError("Give at least one model, under a name that is not a baseline's.")
    effort = Effort(starts, seed=seed).checked()
    setups, fold_of_row, names = _setups({str(name): analysis_of(one) for name, one in named.items()}, folds)
    held_out = f"each of {len(names):,} values of {folds} in turn".replace("values of item", "items")
    if len(names) < 2:
        raise DataError(f"There is only one {folds}, so nothing would be left to fit. Hold out another column.")
    if groups is not None:
        dealt = np.random.default_rng(seed).permutation(len(names)) % check_whole("groups", groups, 2, len(names))
        fold_of_row, names, held_out = dealt[fold_of_row], list(range(groups)), f"{groups:,} random groups by {folds}"
    if len(names) > MOST_FOLDS:
        raise TooLargeError(
            f"That is {len(names):,} folds, and the limit is {MOST_FOLDS:,}. Use groups=10 (--groups 10)."
        )
    first = next(iter(setups.values()))
    pooled = first.tally(fold_of_row, pooled=True)
    for name, setup in setups.items():
        _check_informed(name, setup, _rest(pooled), names)

    found, converged = {}, {}
    for name, setup in setups.items():
        training, test = setup.with_counts(_rest(setup.tally(fold_of_row))), setup.with_counts(pooled)
        solution = solve(setup, training, effort, [])
        warn_unconverged(solution.converged, f"folds of {name!r}")
        if training.shared:
            learned = score_exactly(training, solution.values, lambda score: score.log_shared)
            test = dataclasses.replace(test, log_shared=learned, updates_shared=False)
        found[name] = scores.predictive(setup, test, solution.values)
        converged[name] = bool(solution.converged.all())
        if progress:
            progress(len(found), len(setups))
    rivals, note = first.baselines(list(setups.values()), _rest(pooled), pooled)
    found |= rivals

    cell, fold = np.nonzero(trials := pooled.trials[0].round().astype(int))
    endorsed, trials = pooled.endorsed[0, cell, fold].astype(first.cells["endorsed"].dtype), trials[cell, fold]
    items = first.cells[first.keys].take(cell).reset_index(drop=True)
    items = items.rename(columns={"model": "model (data)", "fold": "fold (data)"})
    items = items.assign(fold=np.array(names)[fold], endorsed=endorsed, trials=trials, observed=endorsed / trials)
    tables = {
        name: items.assign(predicted=rates[cell, fold], log_score=first.log_scores(logs[cell, fold], endorsed, trials))
        for name, (rates, logs) in found.items()
    }
    predictions = pd.concat(tables, names=["model"]).reset_index("model").reset_index(drop=True)
    table = pd.DataFrame([{"model": name, **scores.summarise(first, rows)} for name, rows in tables.items()])
    table = table.sort_values("log_score", ascending=False, ignore_index=True)
    table[["difference", "se"]] = [_paired(predictions, name, table["model"][0]) for name in table["model"]]
    table["converged"] = [converged.get(name, True) for name in table["model"]]
    return Comparison(table, first.presented(predictions), held_out, (*first.notes, note))
