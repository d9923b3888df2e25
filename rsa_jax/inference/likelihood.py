"""The `likelihood=` of a fit: how responses stray from the speaker's endorsement."""

import dataclasses
import math

import numpy as np
from jaxtyping import Float

from rsa_jax.errors import ParameterError
from rsa_jax.parameters import Parameter, Probability

_WIDEST_INTERCEPT = 5.5
_MOST_NODES = 401


@dataclasses.dataclass(frozen=True, kw_only=True)
class Likelihood:
    """Each option adds one parameter to a fit. With none, responses are independent Bernoulli trials.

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
            if not isinstance(value, bool):
                raise ParameterError(
                    f"The likelihood's {name} must be true or false; got {value!r}. "
                    "To hold its parameter at a value, use fixed; to name a column, use columns."
                )
        if self.participants and self.overdispersion:
            raise ParameterError(
                "Participant intercepts and overdispersion are crossed effects, which cannot both be summed out. "
                "Choose one; bootstrap allows for participants under either."
            )

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        every = (
            Probability(name="lapse", default=0.0, free=False),
            Parameter(name="overdispersion", default=1e-6, low=1e-6, high=0.99, free=False),
            Parameter(name="participant_sd", default=0.0, low=0, high=5, free=False),
        )
        return tuple(parameter for parameter, used in zip(every, vars(self).values(), strict=True) if used)


def intercept_nodes(most_trials: float) -> Float[np.ndarray, " node"]:
    """Standard Normal values, close enough to resolve the likelihood of a person with this many trials."""
    spacing = min(0.25, 0.6 / math.sqrt(max(most_trials, 1)))
    count = min(20 * math.ceil(_WIDEST_INTERCEPT / spacing / 10) + 1, _MOST_NODES)
    return np.linspace(-_WIDEST_INTERCEPT, _WIDEST_INTERCEPT, count)
