"""Cushman & Hii's model of generics, as users hold it."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from rsa_jax.errors import ModelError
from rsa_jax.model import Model
from rsa_jax.models import generics_grid, generics_outputs
from rsa_jax.parameters import Mixture, Parameter, Probability, check_choice, merged
from rsa_jax.sweeps.single import predict

if TYPE_CHECKING:
    import xarray as xr

_PREDICTED = ("prior", "endorsement", "log_endorsement", "l1_prevalence", "l1_threshold", "l1_sig")


def _parameters(
    bins: np.ndarray, sigs: tuple[str, ...], speaker: str, shared: np.ndarray | None
) -> tuple[Parameter, ...]:
    two_beta = (
        Probability(name="potential", default=0.9),
        Parameter(name="mean_when_present", default=0.5, low=0, high=1),
        Parameter(name="concentration", default=5, low=0, low_allowed=False, fit_bounds=(1e-3, 100), log_scale=True),
    )
    alphas = {"alpha": True} if speaker == "s1" else {"alpha1": False, "alpha2": True}
    return (
        *two_beta,
        Mixture(
            name="prior_weights",
            default=None,
            axis="prevalence",
            labels=tuple(bins.tolist()),
            rows="prior_row",
            replaces=tuple(parameter.name for parameter in two_beta),
        ),
        Mixture(
            name="sig_weights",
            default=(1,) * len(sigs) if shared is None else tuple(shared.tolist()),
            axis="sig",
            labels=sigs,
            rows="weighting",
            late=True,
            free=shared is None,
            shared=shared is not None,
        ),
        *(Parameter(name=name, default=1, low=0, fit_bounds=(0, 10), late=late) for name, late in alphas.items()),
        Parameter(name="cost", default=0, fit_bounds=(-10, 10), free=False),
    )


class Generics(Model):
    """The generics model with variable threshold priors, or *sigs*.

    Args:
        bins: Increasing prevalences in [0, 1], or a count of equal bins (default: 0.01, 0.11, ..., 0.91).
        thresholds: The thresholds (default: the bins).
        comparison: The generic is true where `prevalence >= threshold`, or `>`.
        sigs: Named weights over the thresholds (default: the paper's three shapes, on this grid), or `"uniform"`.
            `"fixed"` makes each threshold a sig. `fit` then takes one to hold throughout, and sums over which.
        edges: In place of `bins`, their edges from 0 to 1, a count of equal bins, or `"ratings"` for Tessler &
            Goodman's 22. The bins are then the midpoints, and a threshold lies between each two of them.
        speaker: Who endorses: `"s2"`, above a pragmatic listener, or Tessler & Goodman's `"s1"`, with one `alpha`.
    """

    def __init__(
        self,
        bins: ArrayLike | int | None = None,
        thresholds: ArrayLike | None = None,
        comparison: str = ">=",
        sigs: Mapping[str, ArrayLike] | str | None = None,
        *,
        edges: ArrayLike | int | str | None = None,
        speaker: str = "s2",
    ) -> None:
        self.speaker, self.comparison = check_choice("speaker", speaker, ("s1", "s2")), comparison
        if edges is None:
            self.bins = generics_grid.check_bins(generics_grid.PAPER_BINS if bins is None else bins)
            self.edges = np.concatenate([[0], (self.bins[1:] + self.bins[:-1]) / 2, [1]])
        elif bins is None:
            self.edges = generics_grid.check_edges(edges)
            self.bins = generics_grid.check_bins((self.edges[1:] + self.edges[:-1]) / 2)
        else:
            raise ModelError("Give either bins or their edges, not both.")
        self._given_edges, between = edges is not None, edges is not None and thresholds is None
        usual = self.edges[1:-1] if between else self.bins
        self.thresholds = usual if thresholds is None else generics_grid.check_thresholds(thresholds)
        shared = None
        self._fixed: dict[str, Any] = {}
        if sigs is None:
            sigs = generics_grid.sigs_between(self.bins) if between else generics_grid.default_sigs(self.thresholds)
        elif isinstance(sigs, str):
            evenly = np.diff(self.bins) if between else np.ones(len(self.thresholds))
            if check_choice("sigs", sigs, ("uniform", "fixed")) == "uniform":
                sigs = {"uniform": evenly}
            else:
                sigs, shared = generics_grid.one_sig_each(self.thresholds), evenly
                self._fixed = {"sigs": "fixed"} | ({"thresholds": None} if between else {})
        self.sigs = generics_grid.check_sigs(sigs, self.thresholds)
        self.grid = generics_grid.tabulate(self.bins, self.thresholds, comparison, self.sigs)
        is_s1 = self.speaker == "s1"
        super().__init__(
            parameters=_parameters(self.bins, tuple(self.sigs), self.speaker, shared),
            axes={
                "utterance": np.array(["generic", "silence"]),
                "prevalence": self.bins,
                "threshold": self.thresholds,
                "sig": np.array(list(self.sigs)),
            },
            outputs=generics_outputs.S1_OUTPUTS if is_s1 else generics_outputs.OUTPUTS,
            kernel=jax.tree_util.Partial(
                generics_outputs.evaluate_s1 if is_s1 else generics_outputs.evaluate, self.grid
            ),
            over=generics_outputs.OVER,
        )

    def __setattr__(self, name: str, value: Any) -> None:
        # The kernel holds its own tables, so a change here would be silently ignored.
        if "kernel" in vars(self):
            raise AttributeError(f"A model cannot be changed. Make a new one, as in Generics({name}=...).")
        object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        return (
            f"<Generics: {len(self.bins)} bins from {self.bins[0]:g} to {self.bins[-1]:g}, "
            f"{self.comparison} {len(self.thresholds)} thresholds, sigs {', '.join(self.sigs)}, speaker {self.speaker}>"
        )

    @property
    def usual_outputs(self) -> tuple[str, ...]:
        return tuple(name for name in _PREDICTED if name in self.outputs)

    def settings(self) -> dict[str, Any]:
        """The arguments that make this model again, as plain values."""
        return {
            **({"edges": self.edges.tolist()} if self._given_edges else {"bins": self.bins.tolist()}),
            "thresholds": self.thresholds.tolist(),
            "comparison": self.comparison,
            "sigs": {name: weights.tolist() for name, weights in self.sigs.items()},
            "speaker": self.speaker,
        } | self._fixed

    def predict(
        self, parameters: Mapping[str, Any] | None = None, *, outputs: str | Sequence[str] | None = None, **values: Any
    ) -> "xr.Dataset":
        """The model at one configuration, in float64.

        Args:
            parameters: Values by name, as one mapping.
            outputs: The variables to return (default: the prior, the endorsement and its log, and L1's marginals).
            **values: `potential=0.9`, `mean_when_present=0.5` and `concentration=5`, or `prior_weights` over the
                bins in their place; `sig_weights=[1, 1, 1]`, `alpha1=1`, `alpha2=1` and `cost=0`.

        Raises:
            UndefinedError: If the model has no answer. Single undefined bins are NaN, with a warning.
        """
        return predict(self, merged(parameters, values), outputs)
