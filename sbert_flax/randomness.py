"""Random numbers as pure functions of a counter.

Any step's batch can then be made on the device from the step's number alone, with nothing stored. The hash is also
several times cheaper than JAX's default generator, which would be most of the cost of dropout.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Int, UInt32

_FEISTEL_ROUNDS = 6


def _scrambled(bits: UInt32[Array, "*any"]) -> UInt32[Array, "*any"]:
    """MurmurHash3's finaliser: one-to-one, and every output bit depends on every input bit."""
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)


def draw(seed: UInt32[Array, "*#any"], counter: Int[ArrayLike, "*#any"]) -> UInt32[Array, "*any"]:
    """32 random bits for each counter. They also serve as the seed of a further stream."""
    # The seed enters twice, so that one seed's stream is not a shifted copy of another's.
    return _scrambled(_scrambled(jnp.asarray(counter).astype(jnp.uint32) * np.uint32(0x9E3779B9) + seed) ^ seed)


def happens(bits: UInt32[Array, "*any"], probability: float) -> Array:
    """True with this probability."""
    return bits < np.uint32(min(round(probability * 2**32), 2**32 - 1))


def shuffled(seed: UInt32[Array, ""], places: Int[Array, " place"], size: int) -> Int[Array, " place"]:
    """What stands at these places in a random permutation of `range(size)`, which is never built.

    A Feistel network permutes a rectangle of at least `size` cells, and is applied again to whatever lands outside
    (Black and Rogaway's cycle walking).
    """
    rows = math.isqrt(size - 1) + 1
    columns = -(-size // rows)
    seeds = draw(seed, jnp.arange(_FEISTEL_ROUNDS))

    def permute(cells: Array) -> Array:
        sides = rows, columns
        for index in range(_FEISTEL_ROUNDS):
            left, right = jnp.divmod(cells, np.uint32(sides[1]))
            cells = right * sides[0] + (left + draw(seeds[index], right) % sides[0]) % sides[0]
            sides = sides[::-1]
        return cells

    def walk(state: tuple[Array, Array]) -> tuple[Array, Array]:
        cells, outside = state
        cells = jnp.where(outside, permute(cells), cells)
        return cells, cells >= size

    start = places.astype(jnp.uint32), jnp.ones(places.shape, bool)
    return jax.lax.while_loop(lambda state: state[1].any(), walk, start)[0].astype(jnp.int32)
