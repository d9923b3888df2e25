"""`rsa-jax fit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import rsa_jax as rsa
from rsa_jax.cli import options
from rsa_jax.errors import ParameterError
from rsa_jax.support import commands, console

NOT_CONVERGED = 3
_MOST_PREDICTIONS_SHOWN = 60


def _repeated(text: str, metavar: str, *names: str) -> Any:
    return typer.Option(*names, help=f"{text} Repeat for more.", metavar=metavar, show_default=False)


def fit(
    file: Annotated[Path, typer.Argument(help="A CSV, TSV or xlsx file.", metavar="FILE", show_default=False)],
    by: Annotated[list[str] | None, _repeated("Fit a value for each group of a column.", "PARAMETER=COLUMN")] = None,
    fixed: Annotated[list[str] | None, _repeated("Hold a parameter.", "PARAMETER=VALUE", "--fixed", "--fix")] = None,
    free: Annotated[list[str] | None, _repeated("Free another parameter, such as cost.", "PARAMETER")] = None,
    bounds: Annotated[list[str] | None, _repeated("Set a parameter's range.", "PARAMETER=LOW:HIGH")] = None,
    columns: Annotated[list[str] | None, _repeated("Use a column of another name.", "ROLE=NAME", "--column")] = None,
    scale: Annotated[str | None, typer.Option(help="Prevalences are 'proportion' or 'percent'.")] = None,
    encoding: commands.Encoding = None,
    bins: options.Bins = None,
    thresholds: options.Thresholds = None,
    comparison: options.Comparison = ">=",
    sigs: options.Sigs = None,
    starts: Annotated[int, typer.Option(help="The size of each batch of starts.")] = 128,
    steps: Annotated[int, typer.Option(help="The most evaluations for one start.")] = 2000,
    seed: Annotated[int, typer.Option(help="The same seed gives the same fit.")] = 0,
    as_json: commands.Json = False,
) -> None:
    """Fit the model to endorsement data by gradient.

    FILE needs a prevalence column, and either endorsed and trials or one response a row. The prior, both alphas and
    the sig weights are free unless fixed. The exit status is 3 if the fit did not converge.

    \b
    Example: rsa-jax fit counts.csv --by sig_weights=context
    """
    held = _by_parameter("--fixed", fixed, "cost=0")
    model = options.model(bins, thresholds, comparison, sigs)
    vectors = {parameter.name for parameter in model.parameters if parameter.shape}
    with console.progress("Fitting") as progress:
        result = rsa.fit(
            model,
            file,
            by=_by_parameter("--by", by, "sig_weights=context"),
            fixed={
                name: (options.number_list if name in vectors else options.numbers)(f"--fixed {name}", text)
                for name, text in held.items()
            },
            free=[name for text in free or [] for name in options.names(text) or []],
            bounds={name: _range(text) for name, text in _by_parameter("--bounds", bounds, "alpha1=0:20").items()},
            columns=commands.pairs("--column", columns, "prevalence=stim_prevalence"),
            scale=scale,
            encoding=encoding,
            starts=starts,
            steps=steps,
            seed=seed,
            progress=progress,
        )
    if as_json:
        print(console.to_json(result.to_dict()))
    else:
        _show(result)
    if not result.converged:
        raise typer.Exit(NOT_CONVERGED)


def _by_parameter(option: str, texts: list[str] | None, example: str) -> dict[str, str]:
    return {name.replace("-", "_"): value for name, value in commands.pairs(option, texts, example).items()}


def _range(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.replace(",", ":").split(":"))
    except ValueError:
        raise ParameterError(f"Cannot read {text!r} for --bounds. Write it like --bounds alpha1=0:20.") from None
    return low, high


def _show(result: "rsa.Fit") -> None:
    shown = result.predictions.head(_MOST_PREDICTIONS_SHOWN)
    cut = f" (the first {len(shown)} of {len(result.predictions):,}; --json has all)"
    for title, table in (
        ("Predictions" + cut * (len(shown) < len(result.predictions)), shown),
        ("Parameters", result.table()),
    ):
        console.show_table(title, list(table.columns), table.itertuples(index=False))
    for line in (*result.notes, result.headline()):
        console.say(line)
