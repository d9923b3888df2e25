"""Published models that are a function of the layers."""

import math
from typing import Any

import numpy as np

from rsa_jax.layers import Named, choose, expect, log, marginal, update
from rsa_jax.models.custom import Custom
from rsa_jax.models.labelled import table
from rsa_jax.parameters import Mixture, Parameter, Vector

Agents = dict[str, Named]


def _alpha(default: float) -> Parameter:
    return Parameter(default=default, low=0, fit_bounds=(0, 20))


def speaker_knowledge() -> Custom:
    """Goodman & Stuhlmüller (2013). Knowledge and implicature. Topics in Cognitive Science 5.

    The speaker has access to some of three apples, and has seen that some of those are red.
    """

    def agents(meaning: Named, seeing: Named, prior: Named, words: Named, alpha: Named) -> Agents:
        belief = update(prior, seeing, over="state")
        l0 = update(prior, meaning, over="state")
        s1 = choose(alpha * expect(log(l0), belief), over="utterance", prior=words)
        l1 = update(prior, seeing, s1, over=["state", "access", "seen"])
        return {"l1": l1, "l0": l0, "belief": belief, "s1": s1}

    def hypergeometric(red: int, access: int, seen: int) -> float:
        return (seen <= access) and math.comb(red, seen) * math.comb(3 - red, access - seen) / math.comb(3, access)

    true_of = {"all": [3], "some": [1, 2, 3], "none": [0], "null": [0, 1, 2, 3]}
    return Custom(
        agents,
        meaning=table(lambda word, red: red in true_of[word], utterance=true_of, state=range(4)),
        seeing=table(hypergeometric, state=range(4), access=range(4), seen=range(4)),
        prior=Mixture(default=table([0.008, 0.096, 0.384, 0.512], state=range(4)), free=False),
        words=table([1, 1, 1, 1e-7], utterance=true_of),
        alpha=_alpha(1),
    )


def _two_lexicons() -> dict[str, Any]:
    """Who came: Anne (A), Bob (B) or both (AB)? In the inclusive lexicon, a name is true of both as well."""
    worlds, names = ["A", "B", "AB"], {"Anne": "A", "Bob": "B", "both": "AB"}
    costs = {"Anne": 0, "Bob": 0, "both": 0.1, "Anne or Bob": 0.2, "Anne or both": 0.3, "Bob or both": 0.3}
    costs["Anne or Bob or both"] = 0.5
    beliefs = ["AB", "B", "B/AB", "A", "A/AB", "A/B", "A/B/AB"]

    def is_true(utterance: str, world: str, lexicon: str) -> bool:
        return world in [names[name] for name in utterance.split(" or ")] or (lexicon, world) == ("inclusive", "AB")

    return {
        "meaning": table(is_true, utterance=costs, world=worlds, lexicon=["exclusive", "inclusive"]),
        "possible": table(lambda belief, world: world in belief.split("/"), belief=beliefs, world=worlds),
        "knowledge": table(knowledge=range(4)),
        "cost": Vector(default=table(list(costs.values()), utterance=costs), relative=True, free=False),
        "alpha": _alpha(5),
    }


def _belief_prior(possible: Named, knowledge: Named) -> Named:
    return marginal(choose(-knowledge * marginal(possible, drop="world"), over="belief"), drop="knowledge")


def lexical_uncertainty() -> Custom:
    """Bergen, Levy & Goodman (2016). Pragmatic reasoning through semantic inference. Semantics and Pragmatics 9."""

    def agents(meaning: Named, possible: Named, knowledge: Named, cost: Named, alpha: Named) -> Agents:
        l0 = update(meaning, over="world")
        s1 = choose(alpha * (expect(log(l0), possible, over="world") - cost), over="utterance")
        return {"l1": update(_belief_prior(possible, knowledge), s1, over=["belief", "lexicon"]), "l0": l0, "s1": s1}

    return Custom(agents, **_two_lexicons())


def lexical_choice() -> Custom:
    """The book's variant of Bergen, Levy & Goodman (2016), in which the speaker chooses the lexicon too."""

    def agents(meaning: Named, possible: Named, knowledge: Named, cost: Named, alpha: Named) -> Agents:
        l0 = update(meaning, over="world")
        s1 = choose(alpha * (expect(log(l0), possible, over="world") - cost), over=["utterance", "lexicon"])
        return {"l1": update(_belief_prior(possible, knowledge), s1, over=["belief", "lexicon"]), "s1": s1}

    return Custom(agents, **_two_lexicons())


def _polite(meaning: Named, value: Named, phi: Named, cost: Named, alpha: Named) -> Agents:
    l0 = update(meaning, over="state")
    s1 = choose(alpha * (phi * log(l0) + (1 - phi) * expect(value, l0) - cost), over="utterance")
    return {"l1": update(s1, over=["state", "phi"]), "l0": l0, "s1": s1}


def white_lies() -> Custom:
    """Yoon, Tessler, Goodman & Frank (2016). Talking with tact. Proceedings of CogSci 38."""
    degrees = {
        "terrible": [0.95, 0.85, 0.02, 0.02, 0.02],
        "bad": [0.85, 0.95, 0.02, 0.02, 0.02],
        "okay": [0.02, 0.25, 0.95, 0.65, 0.35],
        "good": [0.02, 0.05, 0.55, 0.95, 0.93],
        "amazing": [0.02, 0.02, 0.02, 0.65, 0.95],
    }
    return Custom(
        _polite,
        meaning=table(list(degrees.values()), utterance=degrees, state=range(1, 6)),
        value=1.25 * table(state=range(1, 6)),
        phi=table(phi=np.arange(1, 19) / 20),
        cost=Vector(default=table(0, utterance=degrees), relative=True, free=False),
        alpha=_alpha(10),
    )


def self_presentation() -> Custom:
    """Yoon, Tessler, Goodman & Frank (2020). Polite speech emerges from competing social goals. Open Mind 4."""

    def agents(weights: Named, shown_phi: Named, alpha2: Named, **polite: Named) -> Agents:
        first = _polite(**polite)
        state, phi = (marginal(first["l1"], keep=axis) for axis in ("state", "phi"))
        utility = (
            weights.sel(aim="informative") * log(state)
            + weights.sel(aim="social") * expect(polite["value"], state)
            + weights.sel(aim="presentational") * expect(log(phi), polite["phi"] == shown_phi, over="phi")
        )
        return {"s2": choose(alpha2 * (utility - polite["cost"]), over="utterance"), **first}

    degrees = {
        "terrible": [0.9999, 0.3142, 0.0708, 0.0198],
        "bad": [0.9999, 0.8777, 0.1759, 0.005],
        "good": [0.0145, 0.1126, 0.9893, 0.9999],
        "amazing": [0.0004, 0.0002, 0.1048, 0.9788],
        "not terrible": [0.2749, 0.5285, 0.728, 0.9203],
        "not bad": [0.0967, 0.365, 0.7597, 0.9174],
        "not good": [0.9909, 0.736, 0.2552, 0.2228],
        "not amazing": [0.9652, 0.9857, 0.7873, 0.0018],
    }
    goals = {"informative": [0.35, 0.05, 0.6], "kind": [0.25, 0.3, 0.45], "both": [0.35, 0.1, 0.55]}
    return Custom(
        agents,
        meaning=table(list(degrees.values()), utterance=degrees, state=range(4)),
        value=table(state=range(4)),
        phi=table(phi=np.arange(20) / 20),
        weights=table(list(goals.values()), goal=goals, aim=["informative", "social", "presentational"]),
        shown_phi=table([0.5, 0.35, 0.35], goal=goals),
        cost=Vector(default=table([0] * 4 + [0.35] * 4, utterance=degrees), relative=True, free=False),
        alpha=_alpha(4),
        alpha2=_alpha(4),
    )
