import math
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import safetensors.numpy

from sbert_flax import model, objective
from sbert_flax.masking import Examples
from sbert_flax.model import Architecture, Bert, variables

# Written by `python -m benchmarks.bert store`.
STORED = safetensors.numpy.load_file(Path(__file__).parent / "reference/transformers.safetensors")
SIZE = Architecture(13, 7, 12, 2, 3, 20)
WEIGHTS = {name.removeprefix("weight/"): array for name, array in STORED.items() if name.startswith("weight/")}
EXAMPLES = Examples(STORED["tokens"], STORED["at"], STORED["answers"], np.ones((16, 2), bool))
SEEDS = np.arange(16, dtype=np.uint32)


def quickly(function):
    return jax.jit(function, compiler_options={"xla_backend_optimization_level": 0})


def test_logits_and_gradients_match_transformers():
    logits = quickly(Bert(SIZE).apply)(variables(WEIGHTS), STORED["tokens"])
    np.testing.assert_allclose(logits, STORED["logits"], atol=1e-5, rtol=0)
    gradients = quickly(jax.grad(lambda weights: objective.summed_loss(SIZE, weights, EXAMPLES, None) / 32))(WEIGHTS)
    for name, gradient in gradients.items():
        np.testing.assert_allclose(gradient, STORED[f"gradient/{name}"], atol=1e-6, rtol=0, err_msg=name)


@pytest.mark.parametrize(
    ("layers", "examples", "dropout"),
    [(2, 16, 0), (1, 16, 0), pytest.param(2, 5, 0, marks=pytest.mark.slow), (2, 16, 0.3)],
    ids=["table", "table in the last layer", "no table", "dropout"],
)
def test_shortcuts_match_the_plain_pass(layers, examples, dropout):
    size = SIZE._replace(layers=layers, dropout=dropout)
    weights = {name: WEIGHTS[name] for name in model.weight_shapes(size)}
    batch, seeds = jax.tree.map(lambda leaf: leaf[:examples], (EXAMPLES, SEEDS))
    batch = batch._replace(counts=np.arange(2 * examples).reshape(-1, 2) % 3 > 0)

    def plain(weights):
        logits = Bert(size).apply(variables(weights), batch.tokens, None, seeds)
        asked = jnp.take_along_axis(logits, batch.at[..., None], axis=1)
        return (optax.softmax_cross_entropy_with_integer_labels(asked, batch.answers) * batch.counts).sum()

    expected = quickly(jax.value_and_grad(plain))(weights)
    found = quickly(jax.value_and_grad(lambda weights: objective.summed_loss(size, weights, batch, seeds)))(weights)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5, rtol=1e-5), found, expected)


def test_dropout_acts_only_with_seeds():
    apply = quickly(Bert(SIZE._replace(dropout=0.3)).apply)
    np.testing.assert_allclose(apply(variables(WEIGHTS), STORED["tokens"]), STORED["logits"], atol=1e-5)
    assert np.abs(apply(variables(WEIGHTS), STORED["tokens"], None, SEEDS) - STORED["logits"]).mean() > 0.01


def test_dropout_is_unbiased_and_independent():
    dropout, ones = model.Dropout(0.25, np.arange(200, dtype=np.uint32)), jnp.ones((200, 11, 32))
    kept = np.asarray(dropout(ones, 0))
    assert np.unique(kept) == pytest.approx([0, 4 / 3])
    assert kept.mean() == pytest.approx(1, abs=0.01)
    for other in (dropout(ones, 1), dropout.part(0)(ones, 0), *(np.roll(kept, 1, axis) for axis in range(3))):
        assert abs(np.corrcoef(kept.ravel(), np.ravel(other))[0, 1]) < 0.015


def test_bfloat16_stays_near_float32():
    logits = quickly(Bert(SIZE._replace(precision="bfloat16")).apply)(variables(WEIGHTS), STORED["tokens"])
    assert logits.dtype == np.float32
    assert 1e-5 < np.abs(logits - STORED["logits"]).max() < 0.05


@pytest.mark.parametrize(("layers", "heads", "count"), [(2, 2, 19_581), (1, 4, 11_037)])
def test_parameter_counts(layers, heads, count):
    assert sum(map(math.prod, model.weight_shapes(Architecture(29, 11, 32, layers, heads, 64)).values())) == count


def test_host_weights_are_distributed_as_flax_makes_them():
    size = Architecture(40, 30, 32, 1, 2, 32, initial_sd=0.3)
    by_flax = {"params": quickly(Bert(size).init)(jax.random.key(0), np.zeros((1, 30), int))["params"]}
    ours = variables(model.initial_weights(size, np.random.default_rng(0)))
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose([a.mean(), a.std()], [b.mean(), b.std()], atol=0.05), ours, by_flax
    )
