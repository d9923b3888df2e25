"""The same model in plain Flax, as its tutorials write it: stock layers, and one jitted step an iteration."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import traverse_util


class PlainBert(nn.Module):
    vocabulary: int
    length: int
    width: int
    layers: int
    heads: int
    feedforward: int
    dropout: float
    precision: str

    @nn.compact
    def __call__(self, tokens):
        dense = functools.partial(nn.Dense, dtype=self.precision)
        norm = functools.partial(nn.LayerNorm, 1e-12)
        drop = nn.Dropout(self.dropout, deterministic=False)
        embed = nn.Embed(self.vocabulary, self.width, name="tokens")
        x = embed(tokens) + nn.Embed(self.length, self.width, name="positions")(jnp.arange(self.length))
        x = drop(norm(name="embedding_norm")(x))
        for index in range(self.layers):
            name = f"layer_{index}_"
            attended = nn.MultiHeadDotProductAttention(
                self.heads, self.precision, dropout_rate=self.dropout, broadcast_dropout=False, name=name + "attention"
            )(x, deterministic=False)
            x = norm(name=name + "attention_norm")(x + drop(attended))
            hidden = nn.gelu(dense(self.feedforward, name=name + "expand")(x), approximate=False)
            x = norm(name=name + "output_norm")(x + drop(dense(self.width, name=name + "contract")(hidden)))
        x = norm(name="head_norm")(nn.gelu(dense(self.width, name="head")(x), approximate=False))
        return embed.attend(x) + self.param("token_bias", nn.initializers.zeros, (self.vocabulary,))


def _with_weights(model, weights):
    blank = jax.eval_shape(model.init, jax.random.key(0), jnp.zeros((1, model.length), int))["params"]

    def ours(path, leaf):
        name = ".".join(path).removesuffix(".embedding").replace("attention.out", "merge").replace("attention.", "")
        if name.startswith("layer_"):
            name = "{}_{}.{}".format(*name.split("_", 2))
        return jnp.asarray(weights[name].reshape(leaf.shape))

    return traverse_util.path_aware_map(ours, blank)


def trainer(job):
    """A function that takes one step on each of the job's batches, and returns their mean loss."""
    model = PlainBert(**{name: value for name, value in job["size"].items() if name != "initial_sd"})
    optimiser = optax.adam(job["learning_rate"])
    params = _with_weights(model, job["weights"])
    state = params, optimiser.init(params), jax.random.key(0)
    batches = [jax.device_put(batch) for batch in zip(*job["batches"], strict=True)]

    @functools.partial(jax.jit, donate_argnums=0)
    def step(state, tokens, at, answers):
        params, moments, key = state
        key, noise = jax.random.split(key) if model.dropout else (key, key)

        def loss(params):
            with jax.default_matmul_precision(model.precision):
                logits = model.apply({"params": params}, tokens, rngs={"dropout": noise})
            logits = jnp.take_along_axis(logits, at[..., None], axis=1)
            return optax.softmax_cross_entropy_with_integer_labels(logits, answers).mean()

        value, gradient = jax.value_and_grad(loss)(params)
        updates, moments = optimiser.update(gradient, moments)
        return (optax.apply_updates(params, updates), moments, key), value

    def train():
        nonlocal state
        losses = []
        for batch in batches:
            state, value = step(state, *batch)
            losses.append(value)
        return float(np.mean(jax.device_get(losses)))

    return train
