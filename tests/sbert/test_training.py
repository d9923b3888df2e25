import dataclasses
import os
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import sbert_flax as sbert
from rsa_jax.support import machine
from sbert_flax import devices, objective, training
from sbert_flax.corpus import Corpus
from sbert_flax.model import Bert, variables
from sbert_flax.run import architecture_for

# 40 steps an epoch, which is more than one block of batches.
BRIEF = {"epochs": 2, "masks_per_chunk": 10, "learning_rate": 1e-3, "warmup_steps": 10}


@pytest.fixture(scope="module")
def by_a_plain_loop(corpus):
    """The weights and losses of seed 1, from the plain forward pass and `optax.adam`, one step at a time."""
    settings = dataclasses.replace(sbert.PRESETS["fast"], **BRIEF)
    size = architecture_for(settings, corpus.vocabulary)
    weights, stream = training.beginning(size, 1)
    chunks = jnp.asarray(corpus.split(1).training)
    rate = optax.join_schedules([lambda step: (step + 1) * 1e-4, optax.linear_schedule(1e-3, 0, 70)], [10])
    adam = optax.adam(rate, b2=0.98)

    @jax.jit
    def step(weights, state, number):
        batch, _ = objective.batch_at(training.recipe_for(size, settings), chunks, stream, number)

        def loss(weights):
            logits = jnp.take_along_axis(Bert(size).apply(variables(weights), batch.tokens), batch.at[..., None], 1)
            return optax.softmax_cross_entropy_with_integer_labels(logits, batch.answers).mean()

        value, gradient = jax.value_and_grad(loss)(weights)
        updates, state = adam.update(gradient, state)
        return optax.apply_updates(weights, updates), state, value

    state, losses = adam.init(weights), []
    for number in range(80):
        weights, state, loss = step(weights, state, number)
        losses.append(loss)
    return weights, np.reshape(losses, (2, 40)).mean(1)


@pytest.mark.parametrize(
    "way",
    ["batch shared between two cores", "trials in turn", pytest.param("trials under vmap", marks=pytest.mark.slow)],
)
def test_training_matches_a_plain_loop(way, by_a_plain_loop, monkeypatch):
    monkeypatch.setattr(machine, "cores", lambda: 2)
    monkeypatch.setattr(training, "_WORK_A_CALL", 1e9 if "turn" in way else 1e12)
    if "vmap" in way:
        monkeypatch.setattr(devices, "on_cpu", lambda: False)
    run = sbert.train(seed=1, **BRIEF) if "batch" in way else sbert.reproduce(preset="fast", trials=4, **BRIEF).runs[1]
    weights, losses = by_a_plain_loop
    np.testing.assert_allclose([record["loss"] for record in run.epochs], losses, rtol=1e-5)
    # The key bias has no effect, so in the plain pass Adam follows rounding noise.
    for name in set(weights) - {"layer_0.key.bias"}:
        np.testing.assert_allclose(run.weights[name], weights[name], atol=2e-5, err_msg=name)


@pytest.mark.parametrize(
    ("cores", "trials", "shape"), [(1, 6, (1, 1)), (2, 6, (2, 1)), (4, 6, (6, 1)), (2, 1, (1, 2)), (3, 1, (1, 2))]
)
def test_trials_and_batches_divide_evenly_among_cores(cores, trials, shape, monkeypatch):
    monkeypatch.setattr(devices, "on_cpu", lambda: True)
    before = dict(os.environ), jax.devices()
    assert devices.mesh_for(trials, 80, 200_000, cores).devices.shape == shape
    assert (dict(os.environ), jax.devices()) == before


def test_the_default_run_learns_both_particles_from_the_senses(trained):
    assert trained.accuracy == {"yo": 1, "ne": 1, "ne|yo": 1}
    assert trained.flipped_pairs["both_right"] == 1
    assert max(trained.log_loss.values()) < 0.1
    assert len(trained.history) == 2 * 3 * trained.settings.epochs


def test_the_same_seed_gives_the_same_run_and_nothing_compiles_again(trained, compilations):
    steps = []
    with ThreadPoolExecutor(2) as threads:
        other = threads.submit(sbert.train, seed=1, epochs=3, learning_rate=1e-3)
        again = sbert.train(progress=lambda *pair: steps.append(pair))
    assert again.epochs == trained.epochs
    jax.tree.map(np.testing.assert_array_equal, again.weights, trained.weights)
    assert not other.result().held_out.equals(trained.held_out)
    assert steps[-1] == (200 * trained.settings.epochs,) * 2
    assert not compilations


def test_held_out_chunks_have_no_effect_on_the_weights(trained, monkeypatch):
    split = Corpus.split
    monkeypatch.setattr(Corpus, "split", lambda *given: split(*given)._replace(held_out=split(*given).training[:40]))
    run = sbert.train()
    assert run.epochs != trained.epochs
    jax.tree.map(np.testing.assert_array_equal, run.weights, trained.weights)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "quick"}, "no preset 'quick'"),
        ({"epoch": 3}, "Did you mean 'epochs'"),
        ({"epochs": 0}, "epochs must be a whole number from 1"),
        ({"epochs": 2.5}, "epochs must be a whole number"),
        ({"seed": -1}, "seed must be"),
        ({"width": 30}, "width of 30 cannot be shared among 8 heads"),
        ({"dropout": 1}, "dropout must be a number at least 0 and below 1"),
        ({"learning_rate": float("nan")}, "learning_rate must be a number above 0"),
        ({"precision": "half"}, "float32, bfloat16"),
        ({"width": 10**6}, "needs about"),
        ({"masks_per_chunk": 10**8}, "Lower masks_per_chunk"),
        ({"learning_rate": 1e30}, "diverged in epoch 1"),
    ],
)
def test_bad_settings_are_named_and_nothing_is_written(options, message, tmp_path):
    with pytest.raises(sbert.SettingsError, match=message):
        sbert.train(out=tmp_path / "run", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_fast_preset_over_twenty_seeds():
    runs = [sbert.train(seed=seed) for seed in range(20)]
    assert sum(min(run.accuracy.values()) == 1 for run in runs) >= 17
    assert np.mean([list(run.accuracy.values()) for run in runs], axis=0).min() >= 0.995
    assert np.mean([run.flipped_pairs["both_right"] for run in runs]) >= 0.98


@pytest.mark.slow
def test_the_paper_preset_shows_both_phases():
    curves = [record["accuracy"] for record in sbert.reproduce().summary()["epochs"]]
    assert curves[7]["yo"] <= 0.05
    assert min(curves[7]["ne"], curves[7]["ne|yo"]) >= 0.99
    assert min(accuracy["ne"] for accuracy in curves[8:]) < 0.98
    assert min(curves[127].values()) >= 0.99


@pytest.mark.slow
@pytest.mark.parametrize("changes", [{"dropout": 0.05}, {"precision": "bfloat16"}], ids=str)
def test_training_learns_with_noise(changes):
    assert min(sbert.train(**changes).accuracy.values()) > 0.9


@pytest.mark.slow
def test_training_is_the_same_when_jax_defaults_to_float64(trained, float64):
    assert sbert.train().epochs[0]["loss"] == pytest.approx(trained.epochs[0]["loss"], rel=1e-3)


ON_DEVICES = """
import json, sbert_flax as sbert
from sbert_flax import devices

meshes, mesh_for = [], devices.mesh_for
devices.mesh_for = lambda *arguments: meshes.append(mesh_for(*arguments)) or meshes[-1]
runs = [sbert.train(preset="paper", epochs=1), *sbert.reproduce(trials=2, epochs=1).runs]
print(json.dumps([[mesh.devices.shape for mesh in meshes], [run.log_loss for run in runs]]))
"""


@pytest.mark.slow
def test_trials_and_batches_spread_over_devices_and_learn_the_same(on_devices):
    (_, expected), (shapes, found) = on_devices(ON_DEVICES, 1), on_devices(ON_DEVICES, 4)
    assert shapes == [[1, 4], [2, 2]]
    for one, other in zip(found, expected, strict=True):
        assert one == pytest.approx(other, abs=1e-4)
