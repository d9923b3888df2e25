"""Showing the results of inference, and the exit status that goes with them."""

import math
from pathlib import Path
from typing import Any

import typer

import rsa_jax as rsa
from rsa_jax.support import console, files

NOT_CONVERGED = 3
_MOST_ROWS_SHOWN = 60


def check_outputs(overwrite: bool, **by_suffix: Path | None) -> None:
    for suffix, path in by_suffix.items():
        if path:
            files.check_file(path, overwrite, f".{suffix}")


def show(title: str, table: Any, most: float = _MOST_ROWS_SHOWN) -> None:
    shown = table.head(min(most, len(table)))
    cut = f" (the first {len(shown)} of {len(table):,}; --json has all)" * (len(shown) < len(table))
    console.show_table(title + cut, list(shown.columns), shown.itertuples(index=False))


def show_comparison(result: "rsa.Comparison") -> None:
    show(f"Held out: {result.held_out}", result.brief(), math.inf)
    console.say(result.notes[-1])
    if not result.converged:
        console.say(f"Some folds DID NOT CONVERGE for {', '.join(result.table.query('not converged')['model'])}.")
    console.say()


def show_posterior(result: "rsa.Posterior", fit: "rsa.Fit") -> None:
    show("Posterior", result.summary[result.summary["name"].isin(fit.table(rated=False)["name"])].round(3))
    for line in (result.headline(), *result.problems, result.check_line(), ""):
        console.say(line)


def finish(*results: Any) -> None:
    if not all(result.converged for result in results if result is not None):
        raise typer.Exit(NOT_CONVERGED)
