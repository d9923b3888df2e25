"""Options that several commands share, and the reading of their text."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

import typer

import rsa_jax as rsa
from rsa_jax.errors import ParameterError
from rsa_jax.support.commands import pairs

if TYPE_CHECKING:
    import xarray as xr

MOST_IN_A_RANGE = 10**8


def _option(text: str, metavar: str, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


Bins = Annotated[str | None, _option("A count of equal bins, or their prevalences. [default: 0.01:0.91:10]", "N|LIST")]
Thresholds = Annotated[str | None, _option("The thresholds. [default: the bins]", "LIST")]
Edges = Annotated[str | None, _option("In place of bins: their edges, a count, or 'ratings' for 22 bins.", "N|LIST")]
Speaker = Annotated[str | None, _option("Who endorses: 's2', or Tessler & Goodman's 's1'. [default: s2]", "LEVEL")]
Comparison = Annotated[str | None, _option("How a prevalence passes a threshold: '>=' or '>'. [default: >=]", "OP")]
Sigs = Annotated[
    list[str] | None,
    _option(
        "A sig and its weight at each threshold; repeat for more. Or 'uniform' or 'fixed'. [default: the paper's]",
        "NAME=LIST",
        "--sig",
    ),
]
Potential = Annotated[str | None, _option("The chance that a kind can have the property. [default: 0.9]", "X")]
Mean = Annotated[str | None, _option("The mean prevalence in kinds that can. [default: 0.5]", "X")]
Concentration = Annotated[str | None, _option("How closely they keep to that mean. [default: 5]", "X")]
PriorWeights = Annotated[list[str] | None, _option("A weight for each bin, in place of the three above.", "LIST")]
SigWeights = Annotated[list[str] | None, _option("A weight for each sig, in order. [default: 1,1,1]", "LIST")]
Alpha1 = Annotated[str | None, _option("S1's rationality. [default: 1]", "X")]
Alpha2 = Annotated[str | None, _option("S2's rationality. [default: 1]", "X")]
Cost = Annotated[str | None, _option("What the generic costs beside silence. [default: 0]", "X")]
Outputs = Annotated[
    str | None,
    _option(
        "The variables to give, from: endorsement, log_endorsement, log_odds, prior, log_prior, l1_prevalence, "
        "l1_threshold, l1_sig, l0, s1, l1.",
        "NAMES",
    ),
]


def numbers(option: str, text: str) -> Any:
    """A number, a list `a,b,c`, or a range `start:stop:count` with both ends included."""
    import numpy as np

    try:
        if ":" not in text:
            return [float(part) for part in text.split(",")] if "," in text else float(text)
        start, stop, count = text.split(":")
        ends, length = (float(start), float(stop)), float(count)
    except ValueError:
        raise ParameterError(
            f"Cannot read {text!r} for {option}. Write a number, a list like 1,2,5 or a range like 0:1:11."
        ) from None
    if not (1 <= length <= MOST_IN_A_RANGE and length.is_integer() and np.isfinite(ends).all()):
        raise ParameterError(
            f"{option} has the range {text}. Write start:stop:count, with a count of 1 to {MOST_IN_A_RANGE:,} values."
        )
    values = np.linspace(*ends, int(length))
    # Points that are short decimals but for rounding become those decimals, as if they had been typed.
    rounded = values.round(12)
    return np.where(np.abs(rounded - values) <= 1e-15 * np.abs(values), rounded, values)


def number_list(option: str, text: str) -> list[float]:
    """As `numbers`, where a single number is a list of one."""
    values = numbers(option, text)
    return [values] if isinstance(values, float) else list(values)


def names(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip().replace("-", "_") for name in text.split(",")]


def model_settings(
    bins: str | None,
    thresholds: str | None,
    comparison: str | None,
    sigs: list[str] | None,
    edges: str | None = None,
    speaker: str | None = None,
) -> dict[str, Any]:
    """The arguments of `Generics` that were given."""

    def grid(option: str, text: str | None) -> Any:
        return text and (int(text) if text.isdecimal() else text if text == "ratings" else number_list(option, text))

    weights: Any = sigs and sigs[0]
    if sigs not in (["uniform"], ["fixed"]):
        weights = {name: number_list("--sig", text) for name, text in pairs("--sig", sigs, "low=3,2,1").items()}
    settings = {"bins": grid("--bins", bins), "edges": grid("--edges", edges), "sigs": weights or None}
    settings |= {"thresholds": thresholds and number_list("--thresholds", thresholds)}
    return {
        name: value
        for name, value in (settings | {"comparison": comparison, "speaker": speaker}).items()
        if value is not None
    }


def model(bins: str | None, thresholds: str | None, comparison: str | None, sigs: list[str] | None) -> "rsa.Generics":
    return rsa.Generics(**model_settings(bins, thresholds, comparison, sigs))


def parameter_values(generics: "rsa.Generics", given: Mapping[str, Any]) -> dict[str, Any]:
    """The model's parameters among a command's options, in the order typed. Repeated weights become rows."""
    known = {parameter.name: parameter for parameter in generics.parameters}
    values = {}
    for name, text in given.items():
        option = f"--{name.replace('_', '-')}"
        if name not in known or text in (None, (), []):
            continue
        if known[name].shape:
            rows = [number_list(option, row) for each in text for row in each.split(";")]
            values[name] = rows if len(rows) > 1 else rows[0]
        else:
            values[name] = numbers(option, text)
    return values


def by_name(result: "xr.Dataset") -> dict[str, Any]:
    """A result's variables and coordinates as nested lists, with the `dims` of each variable."""
    values = {str(name): variable.values.tolist() for name, variable in result.variables.items()}
    return values | result.attrs | {"dims": {name: variable.dims for name, variable in result.data_vars.items()}}
