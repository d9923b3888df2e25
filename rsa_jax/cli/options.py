"""Options that several commands share, and the reading of their text."""

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from rsa_jax.errors import ParameterError
from rsa_jax.support.commands import pairs, with_options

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
Cost = Annotated[str | None, _option("What the generic costs; in a game, a=0,b=1 by utterance. [default: 0]", "X")]
Outputs = Annotated[
    str | None,
    _option(
        "The variables to give, from: endorsement, log_endorsement, log_odds, prior, log_prior, l1_prevalence, "
        "l1_threshold, l1_sig, l0, s1, l1. A game has l0, s1, l1, l1_state and so on.",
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
    bins: Bins = None,
    edges: Edges = None,
    thresholds: Thresholds = None,
    comparison: Comparison = None,
    sigs: Sigs = None,
    speaker: Speaker = None,
    meaning: Annotated[Path | None, _option("Use a game, with this table of truth values.", "FILE")] = None,
    state_prior: Annotated[Path | None, _option("The game's weight for each state. [default: equal]", "FILE")] = None,
    literal_prior: Annotated[Path | None, _option("L0's own prior, if it has another.", "FILE")] = None,
    latents: Annotated[
        list[str] | None,
        _option("A lifted variable, and perhaps its weights. Repeat for more.", "NAME[=FILE]", "--latent"),
    ] = None,
    qud: Annotated[Path | None, _option("Each state's answer to each question under discussion.", "FILE")] = None,
    costs: Annotated[Path | None, _option("Each utterance's cost. [default: 0]", "FILE")] = None,
    depth: Annotated[int | None, _option("The game's deepest level. [default: 1]", "N")] = None,
) -> dict[str, Any]:
    """The arguments of `Generics` or `Game` that were given."""

    def grid(option: str, text: str | None) -> Any:
        return text and (int(text) if text.isdecimal() else text if text == "ratings" else number_list(option, text))

    weights: Any = sigs and sigs[0]
    if sigs not in (["uniform"], ["fixed"]):
        weights = {name: number_list("--sig", text) for name, text in pairs("--sig", sigs, "low=3,2,1").items()}
    lifted = {name: file or None for name, _, file in (text.partition("=") for text in latents or [])}
    settings = {"bins": grid("--bins", bins), "edges": grid("--edges", edges), "sigs": weights or None}
    settings |= {"thresholds": thresholds and number_list("--thresholds", thresholds)}
    settings |= {"comparison": comparison, "speaker": speaker, "meaning": meaning, "prior": state_prior, "qud": qud}
    settings |= {"literal_prior": literal_prior, "latents": lifted or None, "cost": costs, "depth": depth}
    return {name: value for name, value in settings.items() if value is not None}


def _values(
    potential: Potential = None,
    mean_when_present: Mean = None,
    concentration: Concentration = None,
    prior_weights: PriorWeights = None,
    sig_weights: SigWeights = None,
    alpha: Annotated[str | None, _option("The speaker's rationality in a game. [default: 1]", "X")] = None,
    alpha1: Alpha1 = None,
    alpha2: Alpha2 = None,
    cost: Cost = None,
    others: Annotated[list[str] | None, _option("Any other parameter. Repeat for more.", "NAME=X", "--set")] = None,
) -> None:
    """The options that set parameters."""


MODEL_OPTIONS = inspect.signature(model_settings).parameters
_VALUE_OPTIONS = inspect.signature(_values).parameters
with_model_and_values = with_options([*_VALUE_OPTIONS.values(), *MODEL_OPTIONS.values()])


def model_and_values(given: Mapping[str, Any], encoding: str | None) -> tuple[Any, dict[str, Any]]:
    """The model that a command's options describe, and its parameters in the order typed."""
    from rsa_jax.models.building import from_settings
    from rsa_jax.parameters import in_use

    model = from_settings(model_settings(**{name: given[name] or None for name in MODEL_OPTIONS}), encoding)
    texts: dict[str, list[str]] = {}
    for name, text in given.items():
        if name == "others":
            texts |= {other.replace("-", "_"): [one] for other, one in pairs("--set", text, "alpha3=2").items()}
        elif name in _VALUE_OPTIONS and text:
            texts[name] = [text] if isinstance(text, str) else list(text)
    known, values = in_use(model.parameters, texts), {}
    for name, each in texts.items():
        option = f"--{name.replace('_', '-')}"
        if labels := getattr(known[name], "labels", None):
            rows = [_vector(option, row, labels) for text in each for row in text.split(";")]
            values[name] = rows if len(rows) > 1 else rows[0]
        else:
            values[name] = numbers(option, each[0])
    return model, values


def _vector(option: str, text: str, labels: Sequence[Any]) -> Any:
    """A list in the model's order, or `label=value` pairs."""
    if "=" not in text:
        return number_list(option, text)
    spelt = {str(label): label for label in labels}
    by_label = pairs(option, text.split(","), "first=0,second=1")
    return {spelt.get(label, label): numbers(option, value) for label, value in by_label.items()}
