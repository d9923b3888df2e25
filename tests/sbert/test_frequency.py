import dataclasses
import json

import jax
import matplotlib.image
import numpy as np
import pandas as pd
import pytest

import sbert_flax as sbert
from sbert_flax import frequencies
from sbert_flax.cli import main


@pytest.mark.parametrize("ratio", [0.25, 1, 8])
def test_reweighting_gives_the_ratio_and_keeps_the_epoch_and_every_chunk(corpus, ratio):
    trial = frequencies._trial(corpus, sbert.PRESETS["paper"], 3, ("ne", "yo"), ratio)
    text = " ".join(corpus.vocabulary.table(trial.split.training)[["previous", "current"]].stack()).split()
    usual = corpus.split(3)
    assert text.count("ne") / text.count("yo") == pytest.approx(ratio, rel=0.01)
    assert len(trial.split.training) * trial.settings.masks_per_chunk == 22_000
    assert set(map(tuple, trial.split.training)) == set(map(tuple, usual.training))
    np.testing.assert_array_equal(trial.split.held_out, usual.held_out)


def test_epochs_of_learning_are_read_from_the_curves(trained):
    def run(ne, yo):
        epochs = [{"held_out": {"accuracy": {"ne": a, "yo": b}}} for a, b in zip(ne, yo, strict=True)]
        return dataclasses.replace(trained, epochs=epochs)

    runs = {(2.0, 0): run([0.5, 1, 1, 0.8, 0.9], [0, 0.1, 0, 0.95, 0.7]), (1.0, 0): run([0.5] * 5, [0.5] * 5)}
    result = sbert.Frequency(("ne", "yo"), runs, trained.settings)
    expected = [[2, 5, 2], [4, np.nan, 0], [np.nan, np.nan, 0], [np.nan, np.nan, 0]]
    np.testing.assert_array_equal(result.learned[["first", "stays", "alone"]], expected)
    led = [[found["led_in"] for found in it["particles"].values()] for it in result.summary()["ratios"]]
    assert led == [[1, 0], [0, 0]]


def test_the_commoner_particle_is_answered_first(command_line):
    line = "frequency --ratios 8:1,1:8 --trials 1 --preset fast --epochs 2 --learning-rate 1e-4"
    status, out, _ = command_line(main)(f"{line} --out found --json")
    assert status == 0
    mostly_ne, mostly_yo = (
        {word: found["final"][0] for word, found in it["particles"].items()} for it in json.loads(out)["ratios"]
    )
    assert mostly_ne["ne"] > 0.9 > 0.1 > mostly_ne["yo"]
    assert mostly_yo["yo"] > mostly_yo["ne"]
    assert pd.read_csv("found/learned.csv")["ratio"].tolist() == [8, 8, 0.125, 0.125]
    assert "bayes_ceiling" in set(pd.read_csv("found/controls.csv")["control"])
    assert matplotlib.image.imread("found/frequency.png").std() > 0
    assert "not yet" in command_line(main)(line)[1]


@pytest.mark.slow
def test_at_the_corpuss_own_ratio_it_is_the_usual_run(corpus, trained):
    ne, yo = ((corpus.split(0).training == corpus.vocabulary.token(word)).sum() for word in ("ne", "yo"))
    [run] = sbert.frequency(ratios=[ne / yo], trials=1, preset="fast").runs.values()
    jax.tree.map(np.testing.assert_array_equal, run.weights, trained.weights)
