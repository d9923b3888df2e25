import itertools
from collections import Counter

import numpy as np
import pytest

import sbert_flax as sbert
from sbert_flax.evaluate import Exam


def allowed(previous, current, vision, taste, hunger, desire):
    """Rules 2 to 9, written out without the world's file."""
    holds = {
        "Ringo da": "apple" in vision,
        "Banana da": "banana" in vision,
        "Oishi souda": vision in ("apple", "banana"),
        "Oishii": taste != "none",
        "Onakasuita": hunger == "yes",
        "Tabetai": desire != "none",
    }
    return (
        (taste == "none" or taste == vision == desire)
        and (desire == "none" or hunger == "yes")
        and (not previous or holds[previous[:-3]])
        and (not current or holds[current[:-3]] == current.endswith("ne"))
        and bool(previous or current)
        and {previous[:-3], current[:-3]} != {"Ringo da", "Banana da"}
    )


def test_the_world_is_what_the_rules_allow():
    both = itertools.product(["Ringo da", "Banana da", "Oishi souda", "Oishii"], ["yo", "ne"])
    speech = ["", "Onakasuita ne", "Tabetai ne", *map(" ".join, both)]
    sights, fruit = ["apple", "banana", "green_apple", "spotted_banana"], ["none", "apple", "banana"]
    every = itertools.product(speech, speech, sights, fruit, ["no", "yes"], fruit)
    world = sbert.world()
    assert list(world) == ["previous", "current", "vision", "inference", "taste", "hunger", "desire"]
    assert len(world) == 608
    assert set(world.drop(columns="inference").itertuples(index=False)) == {row for row in every if allowed(*row)}
    assert len(world.iloc[:, 2:].drop_duplicates()) == 18
    assert len(world[["vision", "inference"]].drop_duplicates()) == world["inference"].nunique() == 4


def test_counts_of_tokens_and_questions(corpus):
    exam = Exam(corpus, corpus.chunks)
    assert (len(corpus.vocabulary), corpus.chunks.shape[1]) == (29, 11)
    assert Counter(exam.types) == {"yo": 184, "ne": 504, "ne|yo": 348}
    assert Counter(exam.types[exam.at < 3]) == {"ne": 164, "ne|yo": 348}
    assert Counter(map(corpus.vocabulary.text, corpus.chunks[exam.chunk, exam.at])) == {"ne": 678, "yo": 358}


def test_trials_redraw_the_test_set_within_one_sample(corpus):
    def rows(chunks):
        return set(map(tuple, chunks))

    first, second = corpus.split(0), corpus.split(1)
    assert (len(first.training), first.test, len(first.held_out)) == (440, 30, 168)
    assert len(rows(first.training) | rows(first.held_out)) == 608
    assert rows(first.held_out[30:]) == rows(second.held_out[30:])
    assert rows(first.held_out[:30]) != rows(second.held_out[:30])


def test_marks_of_a_model_that_always_says_ne(corpus):
    exam = Exam(corpus, corpus.chunks)
    probabilities = np.full((1036, 29), 0.1 / 27)
    probabilities[:, [corpus.vocabulary.token("ne"), corpus.vocabulary.token("yo")]] = 0.6, 0.3
    marks = exam.mark(np.array_split(np.log(probabilities), 7))
    score = marks.score()
    assert score.accuracy == {"yo": 0, "ne": 1, "ne|yo": 1}
    assert score.wrong == {"yo": {"ne": 184}, "ne": {}, "ne|yo": {}}
    assert score.log_loss == pytest.approx({"yo": -np.log(0.3), "ne": -np.log(0.6), "ne|yo": -np.log(0.9)})
    assert sum(marks.score(exam.chunk < 30).questions.values()) == (sbert.world().iloc[:30, :2] != "").sum().sum()
    assert marks.flipped_pairs()["both_right"] == 0


def test_flipped_pairs_are_counted_as_by_brute_force(corpus):
    exam = Exam(corpus, corpus.split(0).held_out)
    log_probabilities = np.full((len(exam.at), 29), -9.0)
    particles = [corpus.vocabulary.token("ne"), corpus.vocabulary.token("yo")]
    log_probabilities[np.arange(len(exam.at)), np.random.default_rng(0).choice(particles, len(exam.at))] = 0
    marks = exam.mark([log_probabilities])
    outcomes = [
        marks.is_right[one] and marks.is_right[other]
        for one in np.flatnonzero(exam.types == "yo")
        for other in np.flatnonzero(exam.types == "ne")
        if (exam.tokens[one, :6] == exam.tokens[other, :6]).all()
    ]
    assert 0 < np.mean(outcomes) < 1
    assert marks.flipped_pairs() == {"pairs": len(outcomes), "both_right": pytest.approx(np.mean(outcomes))}
