"""Four classic models in memo. Each has two listeners, and the benchmark takes the faster.

`nested` thinks about a speaker, as memo's own RSA examples do. `flat` multiplies the speaker's table by the prior.
memo reads its domains from the module, so this file is run once for each model, with SIZES set beforehand.
"""

import jax
import jax.numpy as jnp
from memo import memo

# Utterances, states, and the values of one latent: a question, a threshold or a weight on honesty.
U, S, Z = map(jnp.arange, globals().get("SIZES", (2, 2, 2)))


@jax.jit
def at(array, *indexes):
    return array[indexes]


@memo
def literal[u: U, s: S](meaning: ..., prior: ...):
    listener: knows(u)
    listener: chooses(s in S, wpp=at(prior, s) * at(meaning, u, s))
    return Pr[listener.s == s]


@memo
def reference_speaker[s: S, u: U](meaning: ..., prior: ..., cost: ..., alpha):
    speaker: knows(s)
    speaker: chooses(u in U, wpp=exp(alpha * (log(literal[u, s](meaning, prior)) - at(cost, u))))
    return Pr[speaker.u == u]


@memo
def reference_nested[u: U, s: S](meaning: ..., prior: ..., cost: ..., alpha):
    listener: thinks[
        speaker : given(s in S, wpp=at(prior, s)),
        speaker : chooses(u in U, wpp=reference_speaker[s, u](meaning, prior, cost, alpha)),
    ]
    listener: observes[speaker.u] is u
    listener: knows(s)
    return listener[Pr[speaker.s == s]]


@memo
def reference_flat[u: U, s: S](meaning: ..., prior: ..., cost: ..., alpha):
    listener: knows(u)
    listener: chooses(s in S, wpp=at(prior, s) * reference_speaker[s, u](meaning, prior, cost, alpha))
    return Pr[listener.s == s]


@memo
def answer[u: U, s: S, z: Z](meaning: ..., literal_prior: ..., qud: ...):
    listener: knows(u)
    listener: chooses(s in S, wpp=at(literal_prior, s) * at(meaning, u, s))
    return Pr[at(qud, listener.s, z) == at(qud, s, z)]


@memo
def hyperbole_speaker[s: S, z: Z, u: U](meaning: ..., literal_prior: ..., qud: ..., cost: ..., alpha):
    speaker: knows(s, z)
    speaker: chooses(u in U, wpp=exp(alpha * (log(answer[u, s, z](meaning, literal_prior, qud)) - at(cost, u))))
    return Pr[speaker.u == u]


@memo
def hyperbole_nested[u: U, s: S](meaning: ..., prior: ..., literal_prior: ..., qud: ..., cost: ..., alpha):
    listener: thinks[
        speaker : given(s in S, wpp=at(prior, s)),
        speaker : given(z in Z, wpp=1),
        speaker : chooses(u in U, wpp=hyperbole_speaker[s, z, u](meaning, literal_prior, qud, cost, alpha)),
    ]
    listener: observes[speaker.u] is u
    listener: knows(s)
    return listener[Pr[speaker.s == s]]


@memo
def hyperbole_flat[u: U, s: S](meaning: ..., prior: ..., literal_prior: ..., qud: ..., cost: ..., alpha):
    listener: knows(u)
    listener: chooses(
        s in S, z in Z, wpp=at(prior, s) * hyperbole_speaker[s, z, u](meaning, literal_prior, qud, cost, alpha)
    )
    return Pr[listener.s == s]


@memo
def passing[u: U, s: S, z: Z](prior: ...):
    listener: knows(u, z)
    listener: chooses(s in S, wpp=at(prior, s) * (u == 1 or s >= z))
    return Pr[listener.s == s]


@memo
def adjectives_speaker[s: S, z: Z, u: U](prior: ..., cost: ..., alpha):
    speaker: knows(s, z)
    speaker: chooses(u in U, wpp=exp(alpha * (log(passing[u, s, z](prior)) - at(cost, u))))
    return Pr[speaker.u == u]


@memo
def adjectives_nested[u: U, s: S](prior: ..., cost: ..., alpha):
    listener: thinks[
        speaker : given(s in S, wpp=at(prior, s)),
        speaker : given(z in Z, wpp=1),
        speaker : chooses(u in U, wpp=adjectives_speaker[s, z, u](prior, cost, alpha)),
    ]
    listener: observes[speaker.u] is u
    listener: knows(s)
    return listener[Pr[speaker.s == s]]


@memo
def adjectives_flat[u: U, s: S](prior: ..., cost: ..., alpha):
    listener: knows(u)
    listener: chooses(s in S, z in Z, wpp=at(prior, s) * adjectives_speaker[s, z, u](prior, cost, alpha))
    return Pr[listener.s == s]


@memo
def kindness[u: U](meaning: ..., value: ...):
    listener: knows(u)
    listener: chooses(s in S, wpp=at(meaning, u, s))
    return E[at(value, listener.s)]


@memo
def politeness_speaker[s: S, z: Z, u: U](meaning: ..., prior: ..., value: ..., phi: ..., cost: ..., alpha):
    speaker: knows(s, z)
    speaker: chooses(
        u in U,
        wpp=exp(
            alpha
            * (
                at(phi, z) * log(literal[u, s](meaning, prior))
                + (1 - at(phi, z)) * kindness[u](meaning, value)
                - at(cost, u)
            )
        ),
    )
    return Pr[speaker.u == u]


@memo
def politeness_nested[u: U, s: S, z: Z](meaning: ..., prior: ..., value: ..., phi: ..., cost: ..., alpha):
    listener: thinks[
        speaker : given(s in S, wpp=1),
        speaker : given(z in Z, wpp=1),
        speaker : chooses(u in U, wpp=politeness_speaker[s, z, u](meaning, prior, value, phi, cost, alpha)),
    ]
    listener: observes[speaker.u] is u
    listener: knows(s, z)
    return listener[Pr[speaker.s == s and speaker.z == z]]


@memo
def politeness_flat[u: U, s: S, z: Z](meaning: ..., prior: ..., value: ..., phi: ..., cost: ..., alpha):
    listener: knows(u)
    listener: chooses(s in S, z in Z, wpp=politeness_speaker[s, z, u](meaning, prior, value, phi, cost, alpha))
    return Pr[listener.s == s and listener.z == z]
