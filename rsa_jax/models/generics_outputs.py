"""The generics kernels under the model protocol: each named output, and where it is undefined."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from rsa_jax import elementary, generics, generics_layers, logspace, priors
from rsa_jax.generics import Grid
from rsa_jax.generics_layers import by_utterance
from rsa_jax.masses import LogMass, Mass, PlainMass
from rsa_jax.model import Cause, Evaluation

OUTPUTS = {
    "endorsement": ("prevalence",),
    "log_endorsement": ("prevalence",),
    "log_odds": ("prevalence",),
    "prior": ("prevalence",),
    "log_prior": ("prevalence",),
    "l1_prevalence": ("utterance", "prevalence"),
    "l1_threshold": ("utterance", "threshold"),
    "l1_sig": ("utterance", "sig"),
    "l0": ("utterance", "threshold", "prevalence"),
    "s1": ("utterance", "threshold", "prevalence"),
    "l1": ("utterance", "prevalence", "threshold", "sig"),
}
OVER: dict[str, tuple[str, ...]] = {"prior": ("prevalence",), "l0": ("prevalence",), "s1": ("utterance",)}
OVER |= {name: axes[1:] for name, axes in OUTPUTS.items() if name.startswith("l1")}
S1_OUTPUTS = {name: axes for name, axes in OUTPUTS.items() if axes == ("prevalence",)}

_BETA_UNDEFINED = Cause(
    "the prior is undefined, as its Beta density is infinite at a bin of 0 or 1, or is 0 at every bin",
    "Move the bins inside (0, 1), or keep mean_when_present × concentration and "
    "(1 − mean_when_present) × concentration at 1 or more.",
    whole_output=True,
)
_NO_PRIOR_WEIGHT = Cause("the prior weights are all zero", "Give at least one bin a positive weight.", True)
_NO_SIG_WEIGHT = Cause("the sig weights are all zero", "Give at least one sig a positive weight.", True)
_NEVER_TRUE = Cause(
    "the generic is never true, as no possible bin passes a threshold that has any weight",
    "Lower the thresholds, or give weight to a lower one.",
    whole_output=True,
)
_IMPOSSIBLE_BIN = Cause(
    "a bin has a prior of exactly 0, so a speaker there is undefined", "Drop that bin or give it weight.", False
)
_UNPASSED_THRESHOLD = Cause(
    "no possible bin passes a threshold, so L0 for the generic is undefined there", "Drop that threshold.", False
)


def evaluate(grid: Grid, values: Mapping[str, Any], outputs: tuple[str, ...], shortcut: DTypeLike | None) -> Evaluation:
    """The kernel of `Generics`. Its shortcut is to work on plain numbers. Only what the outputs need is traced."""
    configuration = _Configuration(grid, values, shortcut)
    found = {name: getattr(configuration, name)() for name in outputs}
    return Evaluation(found, configuration.undefined, configuration.trusted())


def evaluate_s1(grid: Grid, values: Mapping[str, Any], outputs: tuple[str, ...], _: DTypeLike | None) -> Evaluation:
    """The kernel of `Generics(speaker="s1")`, which has so little to sum that it takes no shortcut."""
    configuration = _LiteralConfiguration(grid, values, None)
    return Evaluation({name: getattr(configuration, name)() for name in outputs}, configuration.undefined)


class _Configuration:
    """One method for each output, over shared intermediate results."""

    def __init__(self, grid: Grid, values: Mapping[str, Any], shortcut: DTypeLike | None) -> None:
        self.grid, self.values = grid, values
        self.kind: type[Mass] = LogMass if shortcut is None else PlainMass
        self.working = values if shortcut is None else jax.tree.map(lambda leaf: leaf.astype(shortcut), values)
        self.sig_weights = self.working["sig_weights"]
        self.cost = self.working["cost"]
        # Otherwise the prior is defined and positive everywhere, and needs no checks.
        self.prior_may_fail = "prior_weights" in values or not grid.interior
        self.is_hasty = shortcut is not None and jnp.dtype(shortcut) == jnp.float32
        self.agents_trusted: Bool[Array, ""] | bool = True
        self.undefined: dict[Cause, Bool[Array, "*#batch"]] = {}

    def _two_beta(self, kind: type[Mass], potential: logspace.Weights) -> Mass:
        beta = self.values["mean_when_present"], self.values["concentration"]
        return priors.two_beta(kind, self.grid.bins, potential, *beta, self.grid.interior)

    @functools.cached_property
    def exact_log_prior(self) -> Float[Array, "prevalence *batch"]:
        if "prior_weights" in self.values:
            return self.values["prior_weights"].log
        return self._two_beta(LogMass, self.values["potential"]).raw

    @functools.cached_property
    def prior_mass(self) -> Mass:
        if self.kind is LogMass or self.prior_may_fail:
            return self.kind.from_log(self.exact_log_prior.astype(self.cost.dtype))
        return self._two_beta(self.kind, self.working["potential"])

    @functools.cached_property
    def speaker(self) -> generics.FirstSpeaker:
        return generics.first_speaker(self.prior_mass, self.working["alpha1"], self.cost)

    @functools.cached_property
    def usage(self) -> generics.Usage:
        return generics.usage(self.grid, self.prior_mass, self.speaker, self.sig_weights)

    @functools.cached_property
    def endorsement_odds(self) -> Float[Array, "prevalence *batch"]:
        return generics.endorsement_log_odds(self.usage, self.sig_weights, self.working["alpha2"], self.cost)

    @functools.cached_property
    def agents(self) -> generics_layers.Agents:
        sig_weights, alpha1, alpha2, cost = (self.values[name] for name in ("sig_weights", "alpha1", "alpha2", "cost"))
        log_prior = self.exact_log_prior
        if self.is_hasty:
            # A loop keeps its result. XLA would otherwise work the prior out again for every entry of these tables.
            log_prior = jax.lax.map(lambda row: row.astype(jnp.float32), log_prior)
        return generics_layers.agents(self.grid, log_prior, sig_weights, alpha1, alpha2, cost, self.is_hasty)

    def _agent(self, name: str) -> Array:
        agent = getattr(self.agents, name)
        self.agents_trusted &= True if agent.plain.trusted is None else agent.plain.trusted
        return agent.array(*OUTPUTS[name])

    def trusted(self) -> Bool[Array, ""] | None:
        if self.kind is LogMass:
            return None
        alphas = self.working["alpha1"], self.working["alpha2"]
        suffice = generics.plain_numbers_suffice(
            self.grid, self.speaker, self.usage, self.sig_weights, alphas, self.cost
        )
        return suffice & self.agents_trusted & ~self._lacks_sigs().any()

    def _lacks_sigs(self) -> Bool[Array, "*#batch"]:
        return logspace.largest(self.sig_weights.log) == -jnp.inf

    def _note(self, cause: Cause, where: Bool[Array, "*#batch"]) -> Bool[Array, "*#batch"]:
        self.undefined[cause] = where
        return where

    def _no_prior(self) -> Bool[Array, "*#batch"] | bool:
        if not self.prior_may_fail:
            return False
        if "prior_weights" in self.values:
            return self._note(_NO_PRIOR_WEIGHT, logspace.largest(self.exact_log_prior) == -jnp.inf)
        # Normalising spreads a NaN to every bin.
        return self._note(_BETA_UNDEFINED, jnp.isnan(self.exact_log_prior[0]))

    def _gaps(self, cause: Cause, log_values: Float[Array, "entry *batch"]) -> Bool[Array, "entry *batch"]:
        gaps = log_values == -jnp.inf
        self._note(cause, gaps.any(0) & jnp.logical_not(self._no_prior()))
        return gaps

    def _impossible_bins(self) -> Bool[Array, "prevalence *batch"] | bool:
        return self.prior_may_fail and self._gaps(_IMPOSSIBLE_BIN, self.exact_log_prior)

    def _no_listener(self) -> tuple[Bool[Array, "*#batch"] | bool, Bool[Array, "*#batch"] | bool]:
        """Where L1 is undefined for the generic, and for silence."""
        if self.kind is PlainMass:
            # The shortcut is not trusted in any such batch.
            return False, False
        no_input = self._no_prior() | self._note(_NO_SIG_WEIGHT, self._lacks_sigs())
        return no_input | self._note(_NEVER_TRUE, self._never_true() & ~no_input), no_input

    def _never_true(self) -> Bool[Array, "*#batch"]:
        return generics.generic_log_odds(self.usage, self.sig_weights) == -jnp.inf

    def _listener(self, posteriors: Iterable[Float[Array, "*rest"]]) -> Float[Array, "utterance *rest"]:
        return by_utterance(*map(_blank, posteriors, self._no_listener()))

    def _second_speaker(self, values: Float[Array, "prevalence *batch"]) -> Float[Array, "prevalence *batch"]:
        return _blank(values, self._no_listener()[0] | self._impossible_bins())

    def endorsement(self) -> Array:
        return self._second_speaker(elementary.sigmoid_pair(self.endorsement_odds)[0])

    def log_endorsement(self) -> Array:
        return self._second_speaker(logspace.log_sigmoid_pair(self.endorsement_odds)[0])

    def log_odds(self) -> Array:
        return self._second_speaker(self.endorsement_odds)

    def prior(self) -> Array:
        return _blank(self.prior_mass.plain(), self._no_prior())

    def log_prior(self) -> Array:
        return _blank(self.exact_log_prior, self._no_prior())

    def l1_prevalence(self) -> Array:
        return self._listener(generics.prevalence_listener(self.prior_mass, self.usage, self.sig_weights))

    def l1_threshold(self) -> Array:
        return self._listener(generics.threshold_listener(self.grid, self.prior_mass, self.speaker, self.sig_weights))

    def l1_sig(self) -> Array:
        return self._listener(generics.sig_listener(self.grid, self.prior_mass, self.speaker, self.sig_weights))

    def l0(self) -> Array:
        unpassed = self._gaps(_UNPASSED_THRESHOLD, self.agents.l0.array(*OUTPUTS["l0"], log=True)[0].max(1))
        return _blank(self._agent("l0"), by_utterance(unpassed[:, None], False) | self._no_prior())

    def s1(self) -> Array:
        return _blank(self._agent("s1"), self._impossible_bins() | self._no_prior())

    def l1(self) -> Array:
        joint, (generic, silence) = self._agent("l1"), self._no_listener()
        return joint if generic is False else _blank(joint, by_utterance(generic, silence)[:, None, None, None])


class _LiteralConfiguration(_Configuration):
    """The same outputs, with S1 as the speaker who endorses."""

    @functools.cached_property
    def _literal(self) -> tuple[Array, Array]:
        return generics.literal_log_odds(self.grid, self.prior_mass, self.sig_weights, self.values["alpha"], self.cost)

    @functools.cached_property
    def endorsement_odds(self) -> Float[Array, "prevalence *batch"]:
        return self._literal[0]

    def _never_true(self) -> Bool[Array, "*#batch"]:
        return self._literal[1] == -jnp.inf


def _blank(values: Float[Array, "*#shape"], undefined: Bool[Array, "*#shape"] | bool) -> Float[Array, "*shape"]:
    return values if undefined is False else jnp.where(undefined, jnp.nan, values)
