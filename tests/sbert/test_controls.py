import itertools
import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import sbert_flax as sbert
from sbert_flax.baselines import baselines
from sbert_flax.cli import main
from sbert_flax.evaluate import Exam
from sbert_flax.masking import Masking
from sbert_flax.reading import read_corpus
from sbert_flax.trial import Trial
from sbert_flax.vocab import MASK, PAD, SILENCE


def chance_of_seeing(tokens, chunk, masking):
    """The probability that masking `chunk` gives `tokens`, summed over every choice of targets."""
    filled = np.flatnonzero(chunk != PAD)
    choices = list(itertools.combinations(filled, min(masking.targets, len(filled))))
    as_target = np.where(
        tokens == MASK, 0.8, 0.1 * (tokens != PAD) / (masking.vocabulary - 2) + 0.1 * (tokens == chunk)
    )
    return np.mean([np.where(np.isin(range(len(chunk)), at), as_target, tokens == chunk).prod() for at in choices])


@pytest.mark.parametrize("targets", [1, 2, 3, 9])
def test_baselines_are_those_found_by_brute_force(targets):
    random = np.random.default_rng(targets)
    speech = ["", "a", "a x", "a y", "b x", "b z"]
    columns = {"previous": speech[:3], "current": speech, "one": [*"pq"], "two": [*"pqr"]}
    corpus = read_corpus(pd.DataFrame({name: random.choice(values, 70) for name, values in columns.items()}))
    held_out = corpus.distinct[0][::2]
    training = np.array([chunk for chunk in corpus.chunks.tolist() if chunk not in held_out.tolist()])
    exam, masking = Exam(corpus, held_out), Masking(targets, PAD, MASK, SILENCE, len(corpus.vocabulary))
    commonness, rows = Counter(training.ravel()), []
    for tokens, at, right, kind in zip(exam.tokens, exam.at, exam.answers, exam.types, strict=True):
        fitting = training[training[:, at] != PAD]
        distances = (fitting != tokens).sum(1)
        same_words = ((corpus.chunks == tokens) | (tokens == MASK))[:, :4].all(1) & (corpus.chunks[:, at] != PAD)
        for name, chunks, weights in [
            ("bayes_ceiling", corpus.chunks, [chance_of_seeing(tokens, chunk, masking) for chunk in corpus.chunks]),
            ("bayes_without_senses", corpus.chunks, same_words),
            ("nearest_chunk", fitting, distances == distances.min()),
        ]:
            mass = np.bincount(chunks[:, at], weights, masking.vocabulary) / np.sum(weights)
            best = max(range(len(mass)), key=lambda token: (mass[token].round(12), commonness[token]))
            rows.append((name, kind, best in right, -np.log(mass[list(right)].sum() or np.nan)))
    expected = pd.DataFrame(rows, columns=["name", "type", "accuracy", "log_loss"]).groupby(["name", "type"]).mean()
    found = baselines(corpus, training, exam, masking)
    assert expected["accuracy"].min() < 1
    for name, score in found.items():
        for measure in {"accuracy", "log_loss"}.intersection(score):
            assert score[measure] == pytest.approx(expected.loc[name, measure].to_dict(), abs=1e-9)


def test_the_papers_world_has_a_perfect_ceiling_that_needs_the_senses(trained):
    assert trained.controls["bayes_ceiling"]["accuracy"] == {"yo": 1, "ne": 1, "ne|yo": 1}
    assert max(trained.controls["bayes_ceiling"]["log_loss"].values()) < 0.02
    assert trained.controls["bayes_without_senses"]["accuracy"]["yo"] < 0.9
    assert "states_held_out" not in trained.controls


def test_blanked_senses_score_as_questions_with_masked_senses_do(trained, corpus):
    exam = Exam(corpus, trained.held_out_tokens)
    questions = corpus.vocabulary.table(exam.tokens).assign(**dict.fromkeys(corpus.vocabulary.senses, "[MASK]"))
    given = sbert.predict(trained, questions).query("column in ('previous', 'current')")["token"]
    is_right = pd.Series([answer in kind.split("|") for answer, kind in zip(given, exam.types, strict=True)])
    expected = is_right.groupby(exam.types).mean().to_dict()
    assert trained.controls["senses_blanked"]["accuracy"] == pytest.approx(expected)
    assert expected["yo"] < 0.9


def test_a_blind_trial_is_shown_nothing_of_the_senses(corpus):
    trial = Trial(corpus, sbert.PRESETS["fast"], 0, blind=True)
    shown = trial.shown(trial.split.training)
    assert (shown[:, 6:] == PAD).all()
    assert (shown[:, :6] == trial.split.training[:, :6]).all()


@pytest.mark.slow
def test_controls_trains_three_ways(command_line, trained):
    status, out, _ = command_line(main)("controls --trials 1 --out found --json")
    trainings = json.loads(out)["trainings"]
    assert status == 0
    assert trainings["usual"]["model"]["log_loss"] == pytest.approx(trained.log_loss, rel=0.01)
    assert trainings["without_senses"]["flipped_pairs"]["accuracy"] == {"both right": 0}
    assert min(trainings["states_held_out"]["model"]["accuracy"].values()) > 0.9
    assert trainings["states_held_out"]["model"]["questions"] != trainings["usual"]["model"]["questions"]
    assert set(pd.read_csv("found/controls.csv")["training"]) == set(trainings)
    assert "Trained and tested without senses" in command_line(main)("controls --trials 1 --epochs 1")[1]
