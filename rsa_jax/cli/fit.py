"""`rsa-jax fit`, and `rsa-jax apply`, which uses what it saves."""

from pathlib import Path
from typing import Annotated, Any

import typer

import rsa_jax as rsa
from rsa_jax.cli import analyses, results
from rsa_jax.cli.analyses import given, only
from rsa_jax.errors import ParameterError
from rsa_jax.support import commands, console, files


@analyses.with_analysis_options
def fit(
    file: analyses.File,
    variant: analyses.Variant = None,
    method: analyses.Method = None,
    chains: analyses.Chains = None,
    warmup: analyses.Warmup = None,
    draws: analyses.Draws = None,
    target_acceptance: Annotated[float | None, typer.Option(help="Raise it towards 1 if NUTS diverges.")] = None,
    bootstrap: Annotated[int | None, typer.Option(help="Refit this many resamples of the participants.")] = None,
    folds: analyses.Folds = None,
    groups: analyses.Groups = None,
    report: analyses.Report = None,
    table: analyses.Table = None,
    save: Annotated[Path | None, typer.Option(help="Save the fit, for apply.", metavar="FILE.json")] = None,
    save_draws: Annotated[Path | None, typer.Option(help="Save the posterior for ArviZ.", metavar="FILE.nc")] = None,
    overwrite: commands.Overwrite = False,
    starts: Annotated[int | None, typer.Option(help="The size of each batch of starts. [default: 128]")] = None,
    steps: Annotated[int | None, typer.Option(help="The most evaluations for one start. [default: 2000]")] = None,
    seed: analyses.Seed = None,
    as_json: commands.Json = False,
    **chosen: Any,
) -> None:
    """Fit the model to data by gradient.

    A table needs either endorsed and trials or one response a row, and a prevalence column or, with --ratings, kind
    and property. For a game (--meaning) it needs what people were given, such as utterance, and a response or a rating.
    The exit status is 3 if a fit did not converge or chains did not mix.

    \b
    Example: rsa-jax fit counts.csv --by sig_weights=context
    """
    from rsa_jax.parameters import check_choice

    results.check_outputs(overwrite, html=report, csv=table, json=save, nc=save_draws)
    named, run = analyses.load(file, chosen, variant)
    run |= given(method=method, chains=chains, warmup=warmup, draws=draws, target_acceptance=target_acceptance)
    run |= given(bootstrap=bootstrap, folds=folds, groups=groups, starts=starts, steps=steps, seed=seed)
    [(name, analysis)], sampling = named.items(), only(run, "chains", "warmup", "draws", "target_acceptance")
    is_sampled = check_choice("method", run.get("method", "map"), ("map", "nuts")) == "nuts"
    if (save_draws or given(chains=chains, warmup=warmup, draws=draws)) and not is_sampled:
        raise ParameterError("There are draws only with --method nuts. Add that.")
    comparison = resampled = posterior = None
    if report or only(run, "folds", "groups"):
        with console.progress("Cross-validating") as progress:
            comparison = rsa.compare(named, progress=progress, **only(run, "folds", "groups", "seed"))
    with console.progress("Fitting") as progress:
        result = rsa.fit(analysis, progress=progress, **only(run, "starts", "steps", "seed"))
    if "bootstrap" in run:
        with console.progress("Resampling") as progress:
            resampled = rsa.bootstrap(result, run["bootstrap"], progress=progress, **only(run, "seed"))
    if is_sampled:
        with console.progress("Sampling") as progress:
            posterior = rsa.sample(result, progress=progress, **sampling, **only(run, "seed"))

    if as_json:
        parts = given(comparison=comparison, bootstrap=resampled, posterior=posterior)
        print(console.to_json(result.to_dict() | {key: part.to_dict() for key, part in parts.items()}))
    else:
        _show(result, comparison, resampled, posterior)
    if table:
        files.write_table(result.predictions, table, overwrite)
    if save:
        result.save(save, overwrite=overwrite)
    if save_draws and posterior:
        posterior.save(save_draws, overwrite=overwrite)
    if report:
        rsa.report(
            report,
            result,
            comparison=comparison,
            posterior=posterior,
            bootstrap=resampled,
            name=name,
            overwrite=overwrite,
        )
    results.finish(result, comparison, resampled, posterior)


def _show(
    result: "rsa.Fit",
    comparison: "rsa.Comparison | None",
    resampled: "rsa.Bootstrap | None",
    posterior: "rsa.Posterior | None",
) -> None:
    if comparison:
        results.show_comparison(comparison)
    own = result.table(rated=False)
    results.show(
        "Predictions, in sample", result.predictions.drop(columns=["log_score", "conditioned"], errors="ignore")
    )
    results.show("Parameters" + " (--json has the ratings' too)" * bool(result.rated), own)
    if resampled:
        results.show(" ".join(resampled.notes), resampled.summary[resampled.summary["name"].isin(own["name"])])
    if posterior:
        results.show_posterior(posterior, result)
    for line in (*result.notes, result.headline()):
        console.say(line)


def apply(
    fit: Annotated[Path, typer.Argument(help="A fit written by fit --save.", metavar="FIT")],
    items: Annotated[Path, typer.Argument(help="A table of items, which needs no responses.", metavar="ITEMS")],
    ratings: Annotated[Path | None, typer.Option(help="Other ratings, with kind, property and prevalence.")] = None,
    table: analyses.Table = None,
    overwrite: commands.Overwrite = False,
    as_json: commands.Json = False,
) -> None:
    """Predict new items from a saved fit."""
    results.check_outputs(overwrite, csv=table)
    predictions = rsa.load_fit(fit).predict(items, ratings)
    if table:
        files.write_table(predictions, table, overwrite)
    if as_json:
        print(console.to_json(predictions.to_dict("records")))
    else:
        results.show("Predictions", predictions)
