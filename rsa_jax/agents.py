"""The two steps of a Rational Speech Act model, in log space. Utterances are the first axis."""

from jaxtyping import Array, ArrayLike, Float

from rsa_jax import logspace


def marginal(log_joint: Float[Array, "..."], axes: tuple[int, ...]) -> Float[Array, "..."]:
    """Sum these axes out, keeping each with length 1."""
    for axis in axes:
        log_joint = logspace.total(log_joint.swapaxes(0, axis))[None].swapaxes(0, axis)
    return log_joint


def listener(
    log_prior: Float[Array, "*#shape"], log_likelihood: Float[Array, "*#shape"], axes: tuple[int, ...]
) -> Float[Array, "*shape"]:
    """log L(world | u), where L ∝ prior(world) × likelihood(u | world) and `axes` describe the world.

    With truth values as the likelihood this is the literal listener. An utterance that fits no world leaves every
    world impossible.
    """
    log_joint = log_prior + log_likelihood
    return log_joint - logspace.finite(marginal(log_joint, axes))


def speaker(
    log_listener: Float[Array, "utterance *#rest"],
    alpha: Float[ArrayLike, "*#rest"],
    cost: Float[Array, "utterance *#rest"],
) -> Float[Array, "utterance *rest"]:
    """log S(u | world), where S ∝ exp(alpha × (log L(world | u) − cost(u))).

    An utterance that rules the world out is never said, for every alpha, 0 included.
    """
    utility = logspace.power(log_listener - cost, alpha)
    # Shifting first keeps the digits of utilities that are all huge.
    return logspace.normalize(utility - logspace.finite(logspace.largest(utility)))
