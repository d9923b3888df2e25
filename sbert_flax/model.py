"""BERT's encoder and masked-LM head, for any vocabulary, length and size."""

import functools
import math
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util
from jaxtyping import Array, Float, Int, UInt32

from sbert_flax import randomness

States = Float[Array, "example position width"]
Weights = dict[str, Any]

_NORM_EPSILON = 1e-12


class Architecture(NamedTuple):
    """A model's sizes. `precision` is that of the matrix products' inputs; weights and sums are always float32."""

    vocabulary: int
    length: int
    width: int
    layers: int
    heads: int
    feedforward: int
    dropout: float = 0.0
    initial_sd: float = 0.02
    precision: str = "float32"

    def product(self, axes: str, left: Array, right: Array) -> Array:
        left, right = left.astype(self.precision), right.astype(self.precision)
        # A GPU would otherwise round float32 inputs to 10 bits.
        exactly = "highest" if self.precision == "float32" else None
        return jnp.einsum(axes, left, right, precision=exactly, preferred_element_type=jnp.float32)

    def matrix(self, key: Array, shape: tuple[int, int]) -> Array:
        return nn.initializers.normal(self.initial_sd)(key, shape, jnp.float32)


class Dropout(NamedTuple):
    """Dropout with a seed for each example, so that an example's noise does not depend on its batch."""

    rate: float
    seeds: UInt32[Array, " example"] | None

    def part(self, index: int) -> "Dropout":
        return self if self.seeds is None else self._replace(seeds=randomness.draw(self.seeds, index))

    def __call__(self, values: Array, site: int, rows: Int[Array, "example row"] | None = None) -> Array:
        """Drop from `values`, whose second axis holds these `rows` of the whole, or all of them."""
        if (seeds := self.part(site).seeds) is None:
            return values
        rows = jnp.arange(values.shape[1]) if rows is None else rows
        row_seeds = randomness.draw(seeds[:, None], rows).reshape(values.shape[:2] + (1,) * (values.ndim - 2))
        bits = randomness.draw(row_seeds, jnp.arange(math.prod(values.shape[2:])).reshape(values.shape[2:]))
        return jnp.where(randomness.happens(bits, self.rate), 0, values / (1 - self.rate))


def _gelu(x: Array) -> Array:
    # jax.nn.gelu reaches the same function through erfc, which is several times slower.
    return x * (0.5 + 0.5 * jax.lax.erf(x * math.sqrt(0.5)))


def _rows(table: Float[Array, "row width"], rows: Int[Array, "*any"]) -> Float[Array, "*any width"]:
    return table.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _norm(name: str) -> nn.Module:
    return nn.LayerNorm(_NORM_EPSILON, name=name)


class Dense(nn.Module):
    """An affine map that shows its kernel, which attention folds into its neighbours."""

    architecture: Architecture
    inputs: int
    outputs: int

    def setup(self) -> None:
        self.kernel = self.param("kernel", self.architecture.matrix, (self.inputs, self.outputs))
        self.bias = self.param("bias", nn.initializers.zeros, (self.outputs,), jnp.float32)

    def __call__(self, x: Float[Array, "*any input"]) -> Float[Array, "*any output"]:
        y = self.architecture.product("ri,io->ro", x.reshape(-1, self.inputs), self.kernel) + self.bias
        return y.reshape(*x.shape[:-1], self.outputs)


class Layer(nn.Module):
    """Self-attention and a feed-forward block, each added to its input and then normalised."""

    architecture: Architecture

    @nn.compact
    def __call__(
        self,
        inputs: States | Float[Array, "row width"],
        rows: Int[Array, "example position"] | None,
        at: Int[Array, "example target"] | None,
        dropout: Dropout,
    ) -> States:
        """With `rows`, the inputs are those rows of a table. With `at`, only those positions are worked out."""
        size, product = self.architecture, self.architecture.product
        query, key, value, merge = (
            Dense(size, size.width, size.width, name=name) for name in ("query", "key", "value", "merge")
        )

        def spread(table: Array) -> States:
            return table if rows is None else _rows(table, rows)

        def by_head(x: Array) -> Array:
            return x.reshape(*x.shape[:-1], size.heads, -1)

        def attention(scores: Float[Array, "example head query key"]) -> Array:
            weights = jax.nn.softmax(scores / math.sqrt(size.width // size.heads))
            self.sow("attention", "weights", weights)
            return weights if dropout.seeds is None else dropout(weights.swapaxes(1, 2), 0, at).swapaxes(1, 2)

        states = spread(inputs)
        if at is None:
            queries, keys, values = (by_head(spread(dense(inputs))).swapaxes(1, 2) for dense in (query, key, value))
            weights = attention(product("bhqd,bhkd->bhqk", queries, keys))
            attended = product("bhqk,bhkd->bhqd", weights, values).swapaxes(1, 2)
        else:
            # With few queries, it is cheaper to pull them back through the key kernel, and to apply the value kernel
            # after pooling, than to project every position. The key bias is the same for all keys, and cancels.
            context, states = (
                states,
                _rows(states.reshape(-1, size.width), at + size.length * jnp.arange(len(at))[:, None]),
            )
            probes = product("bqhd,whd->bhqw", by_head(query(states)), by_head(key.kernel))
            weights = attention(product("bhqw,bkw->bhqk", probes, context))
            pooled = product("bhqk,bkw->bhqw", weights, context)
            kept = 1 if dropout.seeds is None else weights.sum(-1, keepdims=True).swapaxes(1, 2)
            attended = product("bhqw,whd->bqhd", pooled, by_head(value.kernel)) + kept * by_head(value.bias)
        states = _norm("attention_norm")(states + dropout(merge(attended.reshape(states.shape)), 1, at))
        hidden = _gelu(Dense(size, size.width, size.feedforward, name="expand")(states))
        hidden = Dense(size, size.feedforward, size.width, name="contract")(hidden)
        return _norm("output_norm")(states + dropout(hidden, 2, at))


class Bert(nn.Module):
    """Post-LN BERT with learned positions, exact GELU and a head tied to the embeddings. Padding is attended to."""

    architecture: Architecture

    @nn.compact
    def __call__(
        self,
        tokens: Int[Array, "example position"],
        at: Int[Array, "example target"] | None = None,
        dropout_seeds: UInt32[Array, " example"] | None = None,
    ) -> Float[Array, "example target token"]:
        """Logits at the positions `at`, or at all of them. Dropout acts only when it is given seeds.

        Giving `at` also turns on the shortcuts, which change the result only by rounding.
        """
        size = self.architecture
        dropout = Dropout(size.dropout, dropout_seeds if size.dropout else None)
        embeddings = self.param("tokens", size.matrix, (size.vocabulary, size.width))
        positions = self.param("positions", size.matrix, (size.length, size.width))
        embedding_norm, rows = _norm("embedding_norm"), None
        if at is not None and dropout.seeds is None and size.vocabulary < len(tokens):
            # Until attention mixes them, states depend on token and position alone, and there are fewer such pairs
            # than places in the batch.
            states = embedding_norm((positions[:, None] + embeddings).reshape(-1, size.width))
            rows = tokens + size.vocabulary * jnp.arange(size.length)
        else:
            states = dropout(embedding_norm(_rows(embeddings, tokens) + positions), size.layers)
        for index in range(size.layers):
            is_last = index == size.layers - 1
            states = Layer(size, name=f"layer_{index}")(states, rows, at if is_last else None, dropout.part(index))
            rows = None
        states = _norm("head_norm")(_gelu(Dense(size, size.width, size.width, name="head")(states)))
        bias = self.param("token_bias", nn.initializers.zeros, (size.vocabulary,), jnp.float32)
        return size.product("btw,vw->btv", states, embeddings) + bias


@functools.cache
def weight_shapes(architecture: Architecture) -> dict[str, tuple[int, ...]]:
    """Each weight's shape, under a name such as `layer_0.query.kernel`."""
    tokens = jax.ShapeDtypeStruct((1, architecture.length), jnp.int32)
    blank = jax.eval_shape(lambda tokens: Bert(architecture).init(jax.random.key(0), tokens), tokens)["params"]
    return {name: leaf.shape for name, leaf in sorted(traverse_util.flatten_dict(blank, sep=".").items())}


def initial_weights(architecture: Architecture, random: np.random.Generator) -> dict[str, np.ndarray]:
    """Weights distributed as `Bert.init` makes them, but drawn on the host, which saves a second of compiling."""
    return {
        name: (
            random.normal(0, architecture.initial_sd, shape) if len(shape) == 2 else np.full(shape, "scale" in name)
        ).astype(np.float32)
        for name, shape in weight_shapes(architecture).items()
    }


def variables(weights: Weights) -> dict[str, Any]:
    """Weights by name, in the nested form that `Bert.apply` takes."""
    return {"params": traverse_util.unflatten_dict(weights, sep=".")}
