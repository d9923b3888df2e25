"""The generics model in memo, twice, for one prior and one threshold distribution.

`nested` follows memo's own RSA examples: the listener thinks about a speaker who is given a threshold. `tuned` is
the fastest memo we could write. It sums the threshold out before the listener, which memo compiles to a matrix
product shared among weightings. Utterance 0 is the generic, and thresholds equal bins.
"""

import jax
import jax.numpy as jnp
from memo import memo

U = jnp.arange(2)


@jax.jit
def at(array, index):
    return array[index]


@jax.jit
def is_true(u, x, t):
    return (u == 1) | (x >= t)


@jax.jit
def appeal(probability, u, alpha, cost):
    # The mask keeps the gradient finite where the utterance is false.
    possible = probability > 0
    return possible * jnp.exp(alpha * (jnp.log(jnp.where(possible, probability, 1.0)) - cost * (u == 0)))


# memo reads its domains from the module, so this file is run once for each size, with BINS set beforehand.
X = T = jnp.arange(globals().get("BINS", 10))


@memo
def literal[u: U, t: T, x: X](prior: ...):
    listener: knows(u, t)
    listener: chooses(x in X, wpp=at(prior, x) * is_true(u, x, t))
    return Pr[listener.x == x]


@memo
def first_speaker[x: X, t: T, u: U](prior: ..., alpha1, cost):
    speaker: knows(x, t)
    speaker: chooses(u in U, wpp=appeal(literal[u, t, x](prior), u, alpha1, cost))
    return Pr[speaker.u == u]


@memo
def nested_listener[u: U, x: X](prior: ..., thresholds: ..., alpha1, cost):
    listener: thinks[
        speaker : given(x in X, wpp=at(prior, x)),
        speaker : given(t in T, wpp=at(thresholds, t)),
        speaker : chooses(u in U, wpp=first_speaker[x, t, u](prior, alpha1, cost)),
    ]
    listener: observes[speaker.u] is u
    listener: knows(x)
    return listener[Pr[speaker.x == x]]


@memo
def nested[x: X](prior: ..., thresholds: ..., alpha1, alpha2, cost):
    speaker: knows(x)
    speaker: chooses(u in U, wpp=appeal(nested_listener[u, x](prior, thresholds, alpha1, cost), u, alpha2, cost))
    return Pr[speaker.u == 0]


@memo
def joint[u: U, x: X](prior: ..., thresholds: ..., alpha1, cost):
    speaker: knows(x)
    speaker: given(t in T, wpp=at(thresholds, t))
    return at(prior, x) * E[first_speaker[x, speaker.t, u](prior, alpha1, cost)]


@memo
def tuned_listener[u: U, x: X](prior: ..., thresholds: ..., alpha1, cost):
    listener: knows(u)
    listener: chooses(x in X, wpp=joint[u, x](prior, thresholds, alpha1, cost))
    return Pr[listener.x == x]


@memo
def tuned[x: X](prior: ..., thresholds: ..., alpha1, alpha2, cost):
    speaker: knows(x)
    speaker: chooses(u in U, wpp=appeal(tuned_listener[u, x](prior, thresholds, alpha1, cost), u, alpha2, cost))
    return Pr[speaker.u == 0]
