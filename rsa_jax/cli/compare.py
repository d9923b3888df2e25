"""`rsa-jax compare` and `rsa-jax reproduce`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import rsa_jax as rsa
from rsa_jax.cli import analyses, results
from rsa_jax.cli.analyses import given, only
from rsa_jax.errors import ParameterError
from rsa_jax.support import commands, console, files


@analyses.with_analysis_options
def compare(
    paths: Annotated[list[Path], typer.Argument(help="TOML analyses, or one table of data.", metavar="FILE...")],
    folds: analyses.Folds = None,
    groups: analyses.Groups = None,
    table: analyses.Table = None,
    overwrite: commands.Overwrite = False,
    starts: Annotated[int | None, typer.Option(help="The size of each fold's batches of starts. [default: 32]")] = None,
    seed: analyses.Seed = None,
    as_json: commands.Json = False,
    **chosen: Any,
) -> None:
    """Cross-validate analyses of the same data, beside baselines.

    Every analysis and variant in the files is compared, by item unless --folds says otherwise. The exit status is 3 if
    a fold did not converge.

    \b
    Example: rsa-jax compare sigs.toml cost.toml --folds participant --groups 10
    """
    results.check_outputs(overwrite, csv=table)
    named: dict[str, rsa.Analysis] = {}
    run: dict[str, Any] = {}
    for path in paths:
        more, own = analyses.load(path, chosen, every=True)
        if twice := set(more) & set(named):
            raise ParameterError(f"Two analyses are named {min(twice)!r}. Rename a file or a variant.")
        named, run = named | more, only(own, "folds", "groups", "seed") | run
    with console.progress("Cross-validating") as progress:
        result = rsa.compare(
            named, progress=progress, **run | given(folds=folds, groups=groups, starts=starts, seed=seed)
        )
    if as_json:
        print(console.to_json(result.to_dict()))
    else:
        results.show_comparison(result)
        for note in result.notes[:-1]:
            console.say(note)
    if table:
        files.write_table(result.predictions, table, overwrite)
    results.finish(result)


def reproduce(
    study: Annotated[str, typer.Argument(help="generics, habituals or causals.", metavar="STUDY")],
    data: Annotated[
        Path | None, typer.Option(help="The authors' data; by default, download it.", metavar="DIR")
    ] = None,
    method: analyses.Method = None,
    variants: Annotated[
        list[str] | None, analyses.repeated("Compare another model, or 'all'.", "NAME", "--variant")
    ] = None,
    chains: analyses.Chains = None,
    warmup: analyses.Warmup = None,
    draws: analyses.Draws = None,
    report: analyses.Report = None,
    overwrite: commands.Overwrite = False,
    seed: analyses.Seed = None,
    as_json: commands.Json = False,
) -> None:
    """Reproduce a study of Tessler & Goodman (2019), and score it on held-out items.

    \b
    Example: rsa-jax reproduce generics --method nuts --report generics.html
    """
    results.check_outputs(overwrite, html=report)
    chosen = given(method=method, variants=variants, chains=chains, warmup=warmup, draws=draws, seed=seed)
    with console.progress("Reproducing") as progress:
        result = rsa.reproduce(study, data, progress=progress, **chosen)
    if as_json:
        print(console.to_json(result.to_dict()))
    else:
        results.show(f"The paper's model of {result.study.name}", result.table().reset_index())
        if "conditioned" in result.fit.in_sample:
            console.say("The last two rows let latent values adapt to the responses being scored.\n")
        results.show_comparison(result.comparison)
        if result.posterior:
            results.show_posterior(result.posterior, result.fit)
        console.say(result.fit.headline())
    if report:
        rsa.report(
            report,
            result.fit,
            comparison=result.comparison,
            posterior=result.posterior,
            name="paper",
            overwrite=overwrite,
        )
    results.finish(result)
