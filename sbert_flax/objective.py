"""The masked-LM loss, and many steps of Adam on it as one computation."""

import itertools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, UInt32

from sbert_flax import randomness
from sbert_flax.masking import Examples, Masking, mask
from sbert_flax.model import Architecture, Bert, Weights, variables, weight_shapes

BATCH_AXIS = "batch"
_ORDER, _MASKS, _DROPOUT = range(3)
# Batches are made this many at a time, since making one is dozens of tiny loops.
_STEPS_A_BLOCK = 32


class Recipe(NamedTuple):
    """What decides the compiled code. The batch is shared equally among `shards` devices."""

    architecture: Architecture
    masking: Masking
    batch: int
    masks_per_chunk: int
    fresh_masks: bool
    shards: int = 1


class Rates(NamedTuple):
    """Adam's settings, which change without compiling. The rate rises to `peak`, then moves linearly to `final`."""

    peak: Float[Any, ""]
    final: Float[Any, ""]
    warmup_steps: Float[Any, ""]
    steps: Float[Any, ""]
    beta2: Float[Any, ""]

    def at(self, step: Int[Array, ""]) -> Float[Array, ""]:
        along = (step - self.warmup_steps) / jnp.maximum(self.steps - self.warmup_steps, 1)
        rising = self.peak * (step + 1) / jnp.maximum(self.warmup_steps, 1)
        return jnp.where(step < self.warmup_steps, rising, self.peak + along * (self.final - self.peak))


class Learner(NamedTuple):
    """All that training changes. The weights are one vector, so that Adam is one loop and not one for each array."""

    weights: Float[Any, " weight"]
    adam: optax.ScaleByAdamState


def named(architecture: Architecture, vector: Any, xp: Any = jnp) -> Weights:
    """The weights in a learner's vector, by name."""
    shapes = weight_shapes(architecture)
    parts = xp.split(vector, list(itertools.accumulate(map(math.prod, shapes.values())))[:-1])
    return {name: part.reshape(shape) for (name, shape), part in zip(shapes.items(), parts, strict=True)}


def summed_loss(
    architecture: Architecture, weights: Weights, examples: Examples, dropout_seeds: UInt32[Array, " example"] | None
) -> Float[Array, ""]:
    """Cross-entropy, summed over the targets that count."""
    logits: Any = Bert(architecture).apply(variables(weights), examples.tokens, examples.at, dropout_seeds)
    is_answer = examples.counts[..., None] & (examples.answers[..., None] == jnp.arange(architecture.vocabulary))
    return -jnp.where(is_answer, jax.nn.log_softmax(logits), 0).sum()


def batch_at(
    recipe: Recipe, chunks: Int[Array, "chunk position"], seed: UInt32[Array, ""], step: Int[Array, ""], shard: Any = 0
) -> tuple[Examples, UInt32[Array, " example"]]:
    """One shard's examples in one step, and their dropout seeds.

    An epoch visits each chunk `masks_per_chunk` times in a new order. Its first examples fill up its last batch.
    """
    size = len(chunks) * recipe.masks_per_chunk
    epoch, batch = jnp.divmod(step, -(-size // recipe.batch))

    def stream(use: int, epoch: Any) -> Array:
        return randomness.draw(randomness.draw(seed, use), epoch)

    share = recipe.batch // recipe.shards
    places = batch * recipe.batch + shard * share + jnp.arange(share)
    example = randomness.shuffled(stream(_ORDER, epoch), places % size, size)
    mask_seeds = randomness.draw(stream(_MASKS, epoch if recipe.fresh_masks else 0), example)
    examples = mask(chunks[example // recipe.masks_per_chunk], mask_seeds, recipe.masking)
    return examples, randomness.draw(stream(_DROPOUT, epoch), places)


def learn(
    recipe: Recipe,
    learner: Learner,
    chunks: Int[Array, "chunk position"],
    seed: UInt32[Array, ""],
    rates: Rates,
    steps: Int[Array, ""],
) -> tuple[Learner, Float[Array, ""]]:
    """The learner after more steps, and the sum of those steps' mean losses."""
    adam = optax.scale_by_adam(b2=rates.beta2)
    shard = jax.lax.axis_index(BATCH_AXIS) if recipe.shards > 1 else 0

    def over_shards(part: Array) -> Array:
        return jax.lax.psum(part, BATCH_AXIS) if recipe.shards > 1 else part

    def mean_loss(vector: Array, batch: tuple[Examples, Array], targets: Array) -> Array:
        return summed_loss(recipe.architecture, named(recipe.architecture, vector), *batch) / targets

    def block(index: Array, carried: tuple[Learner, Array]) -> tuple[Learner, Array]:
        numbers = carried[0].adam.count + jnp.arange(_STEPS_A_BLOCK)
        batches = jax.vmap(lambda number: batch_at(recipe, chunks, seed, number, shard))(numbers)
        targets = over_shards(batches[0].counts.sum((1, 2), dtype=jnp.float32))

        def step(at: Array, carried: tuple[Learner, Array]) -> tuple[Learner, Array]:
            learner, losses = carried
            batch = jax.tree.map(lambda leaf: leaf[at], batches)
            loss, gradient = jax.value_and_grad(mean_loss)(learner.weights, batch, targets[at])
            direction, state = adam.update(over_shards(gradient), learner.adam)
            return Learner(learner.weights - rates.at(learner.adam.count) * direction, state), losses + loss

        return jax.lax.fori_loop(0, jnp.minimum(steps - index * _STEPS_A_BLOCK, _STEPS_A_BLOCK), step, carried)

    learner, losses = jax.lax.fori_loop(0, -(-steps // _STEPS_A_BLOCK), block, (learner, jnp.float32(0)))
    return learner, over_shards(losses)
