import jax
import numpy as np
import pandas as pd
import pytest

import sbert_flax as sbert
from sbert_flax.model import Bert, variables

SENSES = {"vision": "apple", "inference": "tasty_apple", "taste": "none", "hunger": "no", "desire": "none"}
QUESTION = {"previous": "", "current": "Ringo da [MASK]", **SENSES}


def test_the_senses_decide_the_particle(trained):
    unseen = QUESTION | {"vision": "Banana", "inference": "tasty_banana", "current": "ringo-da-[mask]"}
    assert [sbert.predict(trained, chunk)["token"].item() for chunk in (QUESTION, unseen)] == ["ne", "yo"]


def test_probabilities_are_those_of_the_plain_pass(trained):
    vocabulary, chunk = trained.vocabulary, QUESTION | {"vision": "[MASK]"}
    words = [vocabulary.token(word) for word in ("[SILENCE]", "[PAD]", "[PAD]", "Ringo", "da", "[MASK]")]
    tokens = words + [vocabulary.token(chunk[sense], sense) or words[-1] for sense in vocabulary.senses]
    logits = jax.jit(Bert(trained.architecture).apply)(variables(trained.weights), np.array([tokens]))[0]
    found = sbert.predict(trained, chunk, top=100)
    for (column, position), rows in found.groupby(["column", "position"]):
        expected = jax.nn.softmax(logits[vocabulary.columns.index(column) + position])
        np.testing.assert_allclose(rows["probability"], np.sort(expected)[::-1], atol=1e-5)
    assert found.query("rank == 1")[["column", "token"]].to_numpy().tolist() == [["current", "ne"], ["vision", "apple"]]
    assert "vision=apple" in found.query("column == 'current'")["token"].tolist()


def test_many_questions_keep_their_order(trained):
    spoken = sbert.world().query("current != ''")
    found = sbert.predict(trained, spoken.assign(current=spoken["current"].str[:-2] + "[MASK]", note="passed over"))
    assert found["row"].tolist() == list(range(len(spoken)))
    assert found["token"].tolist() == spoken["current"].str[-2:].tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"current": "Rinog da [MASK]"}, "does not know the word 'Rinog'. Did you mean 'Ringo'"),
        ({"current": "Ringo [PAD] [MASK]"}, r"does not know the word '\[PAD\]'"),
        ({"current": "Ringo da da [MASK]"}, "4 words, and the model takes at most 3"),
        ({"current": "Ringo da ne"}, r"has no \[MASK\]"),
        ({"hunger": ""}, "has no hunger.* no, yes"),
        ({"taste": "green_apple"}, "'green_apple' for taste.* apple, banana, none"),
    ],
)
def test_bad_questions_are_named_with_their_row(trained, change, message, tmp_path):
    pd.DataFrame([QUESTION, QUESTION | change]).to_csv(tmp_path / "asked.csv", index=False)
    with pytest.raises(sbert.DataError, match=f"^Row 3 of asked.csv .*{message}"):
        sbert.predict(trained, tmp_path / "asked.csv")
    with pytest.raises(sbert.DataError, match=f"^The question .*{message}"):
        sbert.predict(trained, QUESTION | change)


def test_missing_and_unknown_senses_are_named(trained):
    partial = {name: cell for name, cell in QUESTION.items() if name != "taste"}
    for questions, message in [
        (partial, "lacks taste"),
        (pd.DataFrame([partial]), "no column 'taste'"),
        (QUESTION | {"smell": "sweet"}, "no sense 'smell'"),
    ]:
        with pytest.raises(sbert.DataError, match=message):
            sbert.predict(trained, questions)
