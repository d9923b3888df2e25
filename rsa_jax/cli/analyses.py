"""The options that describe an analysis, which `fit`, `compare`, `simulate` and `recover` share."""

import inspect
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rsa_jax.cli import options
from rsa_jax.errors import ParameterError
from rsa_jax.support import commands
from rsa_jax.support.errors import listing

if TYPE_CHECKING:
    from rsa_jax.inference.analysis import Analysis

File = Annotated[Path, typer.Argument(help="A CSV, TSV or xlsx table, or a TOML analysis.", metavar="FILE")]
Variant = Annotated[str | None, typer.Option(help="Use this variant of a TOML analysis.", metavar="NAME")]
Seed = Annotated[int | None, typer.Option(help="The same seed gives the same result. [default: 0]")]
Folds = Annotated[str | None, typer.Option(help="Hold out each 'item', or each value of a column.", metavar="COLUMN")]
Groups = Annotated[int | None, typer.Option(help="Deal what is held out into this many folds.")]
Report = Annotated[Path | None, typer.Option(help="Write an HTML report.", metavar="FILE.html")]
Table = Annotated[Path | None, typer.Option(help="Write the table as CSV.", metavar="FILE.csv")]
Method = Annotated[str | None, typer.Option(help="'map' for the mode, or 'nuts' for the posterior too. [default: map]")]
Chains = Annotated[int | None, typer.Option(help="NUTS chains. [default: 4]")]
Warmup = Annotated[int | None, typer.Option(help="Warm-up iterations in each chain. [default: 500]")]
Draws = Annotated[int | None, typer.Option(help="Draws in each chain. [default: 1000]")]
_VECTORS = ("sig_weights", "prior_weights")


def repeated(text: str, metavar: str, *names: str) -> Any:
    return typer.Option(*names, help=f"{text} Repeat for more.", metavar=metavar, show_default=False)


def given(**values: Any) -> dict[str, Any]:
    """The options that were not left out."""
    return {
        name: value
        for name, value in values.items()
        if value is not None and not (isinstance(value, dict | list) and not value)
    }


def _by_parameter(option: str, texts: list[str] | None, example: str) -> dict[str, str]:
    return {name.replace("-", "_"): value for name, value in commands.pairs(option, texts, example).items()}


def parameter_values(option: str, texts: list[str] | None) -> dict[str, Any]:
    return {
        name: (options.number_list if name in _VECTORS else options.numbers)(f"{option} {name}", text)
        for name, text in _by_parameter(option, texts, "cost=0").items()
    }


def _range(option: str, text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.replace(",", ":").split(":"))
    except ValueError:
        raise ParameterError(f"Cannot read {text!r} for {option.split()[0]}. Write it like {option}0:20.") from None
    return low, high


def _settings(
    by: Annotated[list[str] | None, repeated("Fit a value for each group of a column.", "PARAMETER=COLUMN")] = None,
    fixed: Annotated[list[str] | None, repeated("Hold a parameter.", "PARAMETER=VALUE", "--fixed", "--fix")] = None,
    free: Annotated[list[str] | None, repeated("Free another parameter, such as cost.", "PARAMETER")] = None,
    bounds: Annotated[list[str] | None, repeated("Set a parameter's range.", "PARAMETER=LOW:HIGH")] = None,
    priors: Annotated[
        list[str] | None, repeated("Set a prior, like 'cost=Normal(0,1)'.", "PARAMETER=PRIOR", "--prior")
    ] = None,
    columns: Annotated[list[str] | None, repeated("Use a column of another name.", "ROLE=NAME", "--column")] = None,
    labels: Annotated[
        list[str] | None, repeated("Say what a response means: 1, 0 or NA.", "LABEL=1", "--label")
    ] = None,
    items: Annotated[list[str] | None, repeated("A column whose values are not pooled.", "COLUMN")] = None,
    catch: Annotated[Path | None, typer.Option(help="Keep the participants who pass in this table.")] = None,
    scale: Annotated[str | None, typer.Option(help="Prevalences are 'proportion' or 'percent'.")] = None,
    encoding: commands.Encoding = None,
    ratings: Annotated[Path | None, typer.Option(help="A table of prevalence ratings, for each item's prior.")] = None,
    ratings_columns: Annotated[
        list[str] | None, repeated("As --column, for the ratings.", "ROLE=NAME", "--ratings-column")
    ] = None,
    ratings_scale: Annotated[str | None, typer.Option(help="As --scale, for the ratings.")] = None,
    form: Annotated[str | None, typer.Option(help="Ratings as 'histogram' (default), 'beta' or 'frequency'.")] = None,
    referent: Annotated[str | None, typer.Option(help="'averaged' (default), 'point', 'latent' or 'stated'.")] = None,
    joint: Annotated[bool | None, typer.Option(help="Fit the ratings with the endorsements, not before.")] = None,
    lapse: Annotated[bool | None, typer.Option(help="Fit a share of random responses.")] = None,
    overdispersion: Annotated[bool | None, typer.Option(help="Let items vary more than binomially.")] = None,
    intercepts: Annotated[bool | None, typer.Option(help="Give each participant an intercept.")] = None,
    choice: Annotated[str | None, typer.Option(help="Fit choices made by this output.", metavar="OUTPUT")] = None,
    slider: Annotated[str | None, typer.Option(help="Fit slider ratings of this output.", metavar="OUTPUT")] = None,
    among: Annotated[str | None, typer.Option(help="The axis that is chosen among or rated.", metavar="AXIS")] = None,
    ends: Annotated[str | None, typer.Option(help="The slider's ends, such as 1:7.", metavar="LOW:HIGH")] = None,
    **model: Any,
) -> dict[str, Any]:
    """The options in the layout of a TOML analysis."""
    return given(
        by=_by_parameter("--by", by, "sig_weights=context"),
        fixed=parameter_values("--fixed", fixed),
        free=[name for text in free or [] for name in options.names(text) or []],
        bounds={
            name: _range("--bounds alpha1=", text)
            for name, text in _by_parameter("--bounds", bounds, "alpha1=0:20").items()
        },
        priors=_by_parameter("--prior", priors, "'cost=Normal(0,1)'"),
        columns=commands.pairs("--column", columns, "prevalence=stim_prevalence"),
        labels=commands.pairs("--label", labels, "agree-key=1"),
        items=items,
        catch=catch,
        scale=scale,
        encoding=encoding,
        ratings=given(
            data=ratings,
            columns=commands.pairs("--ratings-column", ratings_columns, "kind=Category"),
            scale=ratings_scale,
            form=form,
            referent=referent,
            joint=joint,
        ),
        likelihood=given(lapse=lapse, overdispersion=overdispersion, participants=intercepts)
        | given(choice=choice, slider=slider, among=among and among.split(","), ends=ends and _range("--ends ", ends)),
        model=options.model_settings(**model),
    )


with_analysis_options = commands.with_options(
    [*list(inspect.signature(_settings).parameters.values())[:-1], *options.MODEL_OPTIONS.values()]
)


def load(
    file: Path, chosen: dict[str, Any], variant: str | None = None, every: bool = False
) -> tuple[dict[str, "Analysis"], dict[str, Any]]:
    """A file's analyses with the command's options laid over them, and its `[run]` table.

    Only `variant`, or else the file's own analysis, is made, unless `every` one is wanted.
    """
    from rsa_jax import analysis_files

    changes = _settings(**chosen)
    is_toml = file.suffix.lower() == ".toml"
    named, run = analysis_files.read_settings(file) if is_toml else ({file.stem: {"data": file}}, {})
    if variant is not None and variant not in named:
        raise ParameterError(f"{file.name} has no variant {variant!r}. It has {listing(list(named)[1:]) or 'none'}.")
    wanted = named if every else [variant or file.stem]
    return {name: analysis_files.build(analysis_files.overlaid(named[name], changes)) for name in wanted}, run


def only(settings: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: settings[name] for name in names if name in settings}
