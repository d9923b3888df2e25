"""`rsa-jax simulate` and `rsa-jax recover`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import rsa_jax as rsa
from rsa_jax.cli import analyses, results
from rsa_jax.cli.analyses import given
from rsa_jax.support import commands, console, files

Truth = Annotated[list[str] | None, analyses.repeated("A true value, in place of the default.", "PARAMETER=VALUE")]


@analyses.with_analysis_options
def simulate(
    file: analyses.File,
    out: Annotated[Path, typer.Option(help="The trials to write.", metavar="FILE.csv")],
    truth: Truth = None,
    participants: Annotated[int, typer.Option(help="Each answers every item once.")] = 100,
    variant: analyses.Variant = None,
    overwrite: commands.Overwrite = False,
    seed: analyses.Seed = None,
    **chosen: Any,
) -> None:
    """Simulate an experiment on the items of FILE, from known parameters."""
    results.check_outputs(overwrite, csv=out)
    [analysis] = analyses.load(file, chosen, variant)[0].values()
    trials = rsa.simulate(
        analysis, analyses.parameter_values("--truth", truth), participants=participants, seed=seed or 0
    )
    files.write_table(trials, out, overwrite)
    console.say(f"{len(trials):,} simulated trials are in {out}.")


@analyses.with_analysis_options
def recover(
    file: analyses.File,
    truth: Truth = None,
    participants: Annotated[
        list[int] | None, analyses.repeated("A number of participants; by default 100.", "N")
    ] = None,
    experiments: Annotated[int, typer.Option(help="How many to simulate at each size.")] = 40,
    variant: analyses.Variant = None,
    table: analyses.Table = None,
    overwrite: commands.Overwrite = False,
    seed: analyses.Seed = None,
    as_json: commands.Json = False,
    **chosen: Any,
) -> None:
    """See which parameters an experiment on the items of FILE could identify.

    \b
    Example: rsa-jax recover design.toml --truth sig_weights=.8,.1,.1 \\
        --participants 50 --participants 500
    """
    results.check_outputs(overwrite, csv=table)
    [analysis], values = analyses.load(file, chosen, variant)[0].values(), analyses.parameter_values("--truth", truth)
    with console.progress("Refitting") as progress:
        found = rsa.recover(
            analysis, values, experiments=experiments, progress=progress, **given(participants=participants, seed=seed)
        )
    if as_json:
        print(console.to_json(found.to_dict("records")))
    else:
        for size, rows in found.groupby("participants", sort=False):
            results.show(f"{size:,} participants", rows.drop(columns=["participants", "converged"]).round(3))
        console.say(
            "Low and high bound 90% of the estimates. Identified: 90% were within a sixth of the range of the truth."
        )
    if table:
        files.write_table(found, table, overwrite)
    if (found["converged"] < 1).any():
        raise typer.Exit(results.NOT_CONVERGED)
