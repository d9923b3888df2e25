import json
import subprocess
import sys

import matplotlib.image
import numpy as np
import pandas as pd
import pytest

import sbert_flax as sbert
from sbert_flax.cli import main

SENSES = "--sense vision=apple --sense inference=tasty_apple --sense taste=none --sense hunger=no --sense desire=none"


@pytest.fixture
def run(command_line):
    return command_line(main)


def test_help_does_not_import_jax():
    command = [sys.executable, "-X", "importtime", "-m", "sbert_flax", "train", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--learning-rate" in done.stdout
    assert not {"jax", "pandas"} & {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_world_writes_every_chunk_once(run):
    assert run("world --out chunks.csv")[0] == 0
    assert pd.read_csv("chunks.csv", keep_default_na=False).to_dict("records") == json.loads(run("world --json")[1])
    assert len(run("world")[1].splitlines()) == 609
    assert "already exists" in run("world --out chunks.csv")[2]


def test_train_reports_and_always_saves(run, trained):
    status, out, _ = run("train --preset fast --seed 0 --json")
    assert (status, json.loads(out)["accuracy"], json.loads(out)["log_loss"]) == (0, trained.accuracy, trained.log_loss)
    assert json.loads(out)["controls"] == trained.controls
    shown = run("train --epochs 1 --no-decay")[1]
    assert all(text in shown for text in ("(iii) yo or ne", "Bayes ceiling", "senses blanked", "flipped pairs"))
    assert [sbert.load(f"runs/{number}").settings.decay for number in (1, 2)] == [True, False]


def test_predict_a_file_and_one_chunk(run, folder):
    spoken = sbert.world().query("current == 'Oishii ne' or current == 'Oishii yo'")
    spoken.assign(current="Oishii [MASK]").to_csv("asked.csv", index=False)
    answers = json.loads(run(f"predict {folder} asked.csv --json")[1])
    assert [(answer["row"], answer["column"], answer["token"]) for answer in answers] == [
        (row, "current", said[-2:]) for row, said in enumerate(spoken["current"])
    ]
    [one] = json.loads(run(f"predict {folder} --current Ringo-da-[MASK] {SENSES} --json")[1])
    assert (one["token"], len(one["top"]), one["top"][0]["probability"]) == ("ne", 5, one["probability"])
    assert "probability" in run(f"predict {folder} --current Ringo-da-[MASK] {SENSES}")[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict run", "Give either"),
        (f"predict run --current Mikan-[MASK] {SENSES}", "'Mikan'"),
        (f"predict nowhere --current [MASK] {SENSES}", "nowhere does not exist"),
        ("train --out run", "already exists"),
        ("train absent.csv", "Cannot read absent.csv"),
        ("reproduce --trials 0", "trials must be"),
        ("world garden", "Name a .toml file, or one of paper, home"),
        ("train --test-tokens ka", "'ka', which is not a word"),
        ("train home --ignore gaze", "remove it from its file"),
        ("train --hold-out words", "chunks, states"),
        ("attention run --epoch 5", "Choose from 0, 1, 2, 3, 4, 6, 8"),
        ("attention run --head 8", "from 0 to 7"),
        ("attention run --about Ringo=sight", "no such sense"),
        ("attention run --current Ringo", "lacks desire"),
        ("attention run --out run", "holds other files"),
        ("export run --out run --overwrite", "holds other files"),
        ("frequency --ratios two", "Cannot read 'two'"),
        ("frequency --ratios 0", "numbers above 0"),
        ("frequency --ratios 1e9", "No weighting"),
        ("frequency --particles ne", "two different words"),
        ("frequency --particles ne,da", "'da' as its only right answer"),
        ("world --out chunks.xlsx", "End it with .csv"),
    ],
)
def test_bad_input_is_one_line(run, folder, line, message):
    status, out, errors = run(line)
    assert (status, out, errors.count("\n")) == (1, "", 1)
    assert message in errors
    assert list(folder.parent.iterdir()) == [folder]


def test_reproduce_averages_its_trials(run):
    line = "reproduce --out paper --preset fast --trials 4 --epochs 2 --masks-per-chunk 10"
    summary = json.loads(run(f"{line} --json")[1])
    epochs = summary["epochs"]
    result = sbert.Reproduction([sbert.load(f"paper/seed-{seed}") for seed in range(4)])
    scores = [trial.epochs[1]["held_out"] for trial in result.runs]
    accuracies = [score["accuracy"]["yo"] for score in scores]
    assert [record["epoch"] for record in epochs] == [1, 2]
    assert epochs[1]["accuracy"]["yo"] == pytest.approx(np.mean(accuracies))
    assert epochs[1]["lowest"]["yo"] == min(accuracies)
    said_ne = np.mean([score["wrong"]["yo"].get("ne", 0) / score["questions"]["yo"] for score in scores])
    assert epochs[1]["wrong"]["yo"]["ne"] == pytest.approx(said_ne)
    blanked = [trial.controls["senses_blanked"]["accuracy"]["yo"] for trial in result.runs]
    assert summary["controls"]["senses_blanked"]["accuracy"]["yo"] == pytest.approx(np.mean(blanked))
    assert len(pd.read_csv("paper/history.csv")) == 4 * 2 * 2 * 3
    assert matplotlib.image.imread("paper/curves.png").std() > 0

    assert sbert.plots.learning_curves(result).lines[0].get_ydata()[1] == pytest.approx(np.mean(accuracies))
    assert sbert.plots.mistakes(result, "yo").lines[0].get_ydata()[1] == pytest.approx(said_ne)
    with pytest.raises(sbert.InputError, match="Choose from"):
        sbert.plots.mistakes(result, "ka")
    assert run(line)[0] == 1
    assert "commonest wrong answers" in run(f"{line} --overwrite")[1]
