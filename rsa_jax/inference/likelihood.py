"""The `likelihood=` of a fit: what the responses are, and how they stray from the model."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from jaxtyping import Float

from rsa_jax.errors import ParameterError
from rsa_jax.parameters import Parameter, Probability

_WIDEST_INTERCEPT = 5.5
_MOST_NODES = 401
_LAPSE = Probability(name="lapse", default=0.0, free=False)


def _check_switch(name: str, value: Any) -> None:
    if not isinstance(value, bool):
        raise ParameterError(
            f"The likelihood's {name} must be true or false; got {value!r}. "
            "To hold its parameter at a value, use fixed; to name a column, use columns."
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Likelihood:
    """For endorsements. Each option adds one parameter to a fit. With none, responses are independent Bernoulli trials.

    Attributes:
        lapse: Adds `lapse`, the share of responses that are coin flips.
        overdispersion: Adds `overdispersion`, the correlation between two responses to one item. Counts are then
            Beta-binomial, with a concentration of 1 / overdispersion − 1.
        participants: Adds `participant_sd`, the spread of Normal intercepts in log odds, which are summed out.
            The data need a `participant` column.
    """

    lapse: bool = False
    overdispersion: bool = False
    participants: bool = False

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            _check_switch(name, value)
        if self.participants and self.overdispersion:
            raise ParameterError(
                "Participant intercepts and overdispersion are crossed effects, which cannot both be summed out. "
                "Choose one; bootstrap allows for participants under either."
            )

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        every = (
            _LAPSE,
            Parameter(name="overdispersion", default=1e-6, low=1e-6, high=0.99, free=False),
            Parameter(name="participant_sd", default=0.0, low=0, high=5, free=False),
        )
        return tuple(parameter for parameter, used in zip(every, vars(self).values(), strict=True) if used)


@dataclasses.dataclass(frozen=True)
class _OfAnOutput:
    output: str | None = None
    among: str | Sequence[str] | None = None

    overdispersion: ClassVar[bool] = False
    participants: ClassVar[bool] = False


@dataclasses.dataclass(frozen=True)
class Choice(_OfAnOutput):
    """For a choice among several utterances or states, each made with the probability that an output gives it.

    The data have a column for each axis that the output is given, and the option chosen as `response`, perhaps with a
    `count`; or a column of counts for each option.

    Attributes:
        output: Who chooses, such as `"l1"` or `"s1"` (default: the model's first output).
        among: The axis of the options (default: the first that the output is a distribution over). The others that it
            is over are summed out, or conditioned on if the data have a column for them.
        lapse: Adds `lapse`, the share of choices that are made at random.
    """

    lapse: bool = dataclasses.field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        _check_switch("lapse", self.lapse)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (_LAPSE,) * self.lapse


@dataclasses.dataclass(frozen=True)
class Slider(_OfAnOutput):
    """For ratings that are Normal around an output, with the spread `slider_sd`, but stop at the slider's ends.

    The data have a `rating`, and a column for each axis that the output is given or asked about.

    Attributes:
        output: What is rated, on a scale of 0 to 1 (default: the model's first output).
        among: As for `Choice`, but perhaps several axes, for a joint probability.
        ends: The slider's lowest and highest rating (default: 0 and 1, or 0 and 100 if the ratings pass 1).
    """

    ends: tuple[float, float] | None = dataclasses.field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.ends is not None:
            ends = Parameter(name="ends", default=None).check(self.ends)
            if ends.shape != (2,) or ends[0] >= ends[1]:
                raise ParameterError(f"ends must be the lowest rating and then the highest; got {self.ends!r}.")
            object.__setattr__(self, "ends", tuple(ends.tolist()))

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (Parameter(name="slider_sd", default=0.2, low=0, low_allowed=False, fit_bounds=(1e-3, 2)),)


AnyLikelihood = Likelihood | Choice | Slider
_KINDS: dict[str, Any] = {"choice": Choice, "slider": Slider}
SETTINGS = (*_KINDS, "among", "ends", "lapse", "overdispersion", "participants")


def settings_of(likelihood: AnyLikelihood) -> dict[str, Any]:
    """Plain values, in which the key `choice` or `slider` names the output."""
    kind = type(likelihood).__name__.lower()
    return {kind if name == "output" else name: value for name, value in vars(likelihood).items()}


def from_settings(settings: Mapping[str, Any]) -> AnyLikelihood:
    """The reverse of `settings_of`."""
    kind = next((name for name in _KINDS if name in settings), "")
    maker = _KINDS.get(kind, Likelihood)
    options = {"output" if name == kind else name: value for name, value in settings.items()}
    fields = [field.name for field in dataclasses.fields(maker)]
    if other := [name for name, value in options.items() if name not in fields and value is not False]:
        raise ParameterError(f"{other[0]} does not go with a {kind or 'likelihood that names no choice or slider'}.")
    return maker(**{name: options[name] for name in fields if name in options})


def intercept_nodes(most_trials: float) -> Float[np.ndarray, " node"]:
    """Standard Normal values, close enough to resolve the likelihood of a person with this many trials."""
    spacing = min(0.25, 0.6 / math.sqrt(max(most_trials, 1)))
    count = min(20 * math.ceil(_WIDEST_INTERCEPT / spacing / 10) + 1, _MOST_NODES)
    return np.linspace(-_WIDEST_INTERCEPT, _WIDEST_INTERCEPT, count)
