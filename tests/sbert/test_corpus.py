import dataclasses
import itertools

import numpy as np
import pandas as pd
import pytest

import sbert_flax as sbert
from sbert_flax import config
from sbert_flax.evaluate import Exam
from sbert_flax.reading import read_corpus
from sbert_flax.sources import prepare

CLEAN = "previous,current,見る,mood\n,犬 だ よ,NA,none\n猫 だ ね,,null,none\n犬 だ よ,see it ne,NA,glad\n"


def read(tmp_path, text, encoding="utf-8", **options):
    (path := tmp_path / "corpus.csv").write_bytes(text.encode(encoding))
    return read_corpus(path, **options)


def test_a_corpus_becomes_tokens_and_back(tmp_path):
    corpus = read(tmp_path, CLEAN)
    assert corpus.vocabulary.senses == {"mood": ("glad", "none"), "見る": ("NA", "null")}
    table = corpus.vocabulary.table(corpus.chunks)
    assert table[["previous", "current", "見る", "mood"]].to_csv(index=False, lineterminator="\n") == CLEAN


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN.replace(" ", "-"), "utf-8-sig"),
        (CLEAN.replace(" ", "\u3000").replace("\n", "\r\n"), "shift_jis"),
        ("My corpus\n\n" + CLEAN.replace(",", ";").replace("previous", " Previous"), "utf-16"),
        (CLEAN.replace("null,none", "null,none ").replace("\n", ",\n") + ",,,,\n", "utf-8"),
        ("".join(f"{row or ''},{line}\n" for row, line in enumerate(CLEAN.splitlines())), "utf-8"),
    ],
    ids=["hyphens", "wide spaces", "title", "empty column", "row numbers"],
)
def test_files_as_people_save_them(text, encoding, tmp_path):
    found, clean = read(tmp_path, text, encoding), read(tmp_path, CLEAN)
    assert found.vocabulary == clean.vocabulary
    np.testing.assert_array_equal(found.chunks, clean.chunks)


@pytest.mark.parametrize(
    ("old", "new", "encoding"),
    [
        (" ", "\u3000", "cp932"),
        (" yo", " よ", "cp932"),
        ("apple", "林檎", "cp932"),
        ("vision", "視覚", "cp932"),
        ("Ringo", "髙橋①の", "cp932"),
        ("Ringo", "りんご", "utf-8"),
        ("Ringo", "délicieux", "cp1252"),
        ("Ringo", "it\u2019s", "cp1252"),
        ("Ringo", "größe", "cp1252"),
        ("Ringo", "ação", "cp1252"),
    ],
)
def test_a_few_repeated_characters_are_read_in_their_encoding(old, new, encoding, tmp_path):
    text = sbert.world().to_csv(index=False).replace(old, new)
    assert read(tmp_path, text, encoding).vocabulary == read(tmp_path, text, "utf-8-sig").vocabulary


def test_a_workbook_gives_what_its_csv_does(tmp_path):
    clean = read(tmp_path, CLEAN)
    pd.read_csv(tmp_path / "corpus.csv", keep_default_na=False).to_excel(tmp_path / "corpus.xlsx", index=False)
    found = read_corpus(tmp_path / "corpus.xlsx")
    assert found.vocabulary == clean.vocabulary
    np.testing.assert_array_equal(found.chunks, clean.chunks)


def test_a_word_takes_its_commonest_spelling():
    corpus = read_corpus(pd.DataFrame({"previous": ["a yo", "b YO", None], "current": ["c yo", "", "A"]}))
    assert corpus.vocabulary.words == ("A", "b", "c", "yo")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("null", ""), "Row 3 of corpus.csv has no 見る"),
        (CLEAN.replace("猫", "[MASK]"), "Row 3 .* Training does its own masking"),
        (CLEAN.replace("猫", "x " * 70), "Row 3 .* 72 words, and the limit is 64"),
        (CLEAN.replace("current", "now"), "no column 'current'"),
        (CLEAN.replace("見る", "Mood"), "two columns named 'mood'"),
        (CLEAN.replace("mood", ""), "Column 4 .* has values but no name"),
        ("previous,current,mood\n,,glad\n", "has no words"),
        ("previous,current,id\n" + "".join(f"a,b,{row}\n" for row in range(30)), "'id' .* identifier"),
    ],
    ids=lambda value: value[-24:],
)
def test_faults_in_a_corpus_are_named(text, message, tmp_path):
    with pytest.raises(sbert.DataError, match=message):
        read(tmp_path, text)


def test_ignored_columns_are_not_senses(tmp_path):
    assert list(read(tmp_path, CLEAN, ignore=["Mood"]).vocabulary.senses) == ["見る"]


def test_copies_stay_on_one_side_of_the_split_and_row_order_is_nothing():
    table = pd.concat([sbert.world()] * 3)
    split, shuffled = (read_corpus(rows).split(4) for rows in (table, table.sample(frac=1, random_state=0)))
    assert (len(split.training), len(split.held_out)) == (3 * 547, 61)
    assert not set(map(tuple, split.training)) & set(map(tuple, split.held_out))
    np.testing.assert_array_equal(split.training, shuffled.training)


def test_right_answers_are_those_found_anywhere_in_the_corpus():
    table = pd.DataFrame({"previous": "", "current": ["a x", "a y", "a", "a x z", "a z"], "sense": [*"ppppq"]})
    corpus = read_corpus(table)
    assert Exam(corpus, corpus.chunks).types.tolist() == ["x|y", "x|y", "a", "z", "z"]


def test_named_tokens_are_asked_wherever_they_stand():
    table = pd.DataFrame({"previous": ["ne a", "", "b"], "current": ["a Ne b yo", "yo", "a"]})
    corpus, _ = prepare(table, "fast", test_tokens="NE、yo")
    exam = Exam(corpus, corpus.chunks)
    assert list(zip(exam.chunk.tolist(), exam.at.tolist(), strict=True)) == [(0, 0), (0, 5), (0, 7), (1, 4)]
    with pytest.raises(sbert.DataError, match="test_tokens names 'ka', which is not a word"):
        prepare(table, "fast", test_tokens=["ne", "ka"])
    with pytest.raises(sbert.DataError, match="nothing to score"):
        Exam(corpus, corpus.chunks[2:])


@pytest.mark.parametrize("seed", range(5))
def test_held_out_states_are_whole_and_their_values_are_all_trained_on(corpus, seed):
    split = corpus.split(seed, "states")
    trained_on, held_out = ({tuple(chunk[6:]) for chunk in chunks} for chunks in split[:2])
    assert (len(trained_on), len(held_out), len(trained_on | held_out)) == (15, 3, 18)
    assert len(split.training) + len(split.held_out) == 608
    assert len(set().union(*trained_on)) == 16


def test_a_corpus_with_no_state_to_spare_says_so():
    corpus = read_corpus(pd.DataFrame({"previous": "", "current": ["a", "b", "a"], "sense": [*"ppq"]}))
    with pytest.raises(sbert.DataError, match="No sense state"):
        corpus.split(0, "states")


def test_a_corpus_in_japanese_script_is_learned(japanese):
    assert set(japanese.accuracy) == {"よ", "ね", "か", "ね|よ"}
    assert min(japanese.accuracy.values()) >= 0.95
    assert japanese.vocabulary.senses["気温"] == ("NA", "寒", "暑")


def test_presets_scale_to_the_corpus_unless_told_otherwise():
    small, large, huge = (config.resolve("fast", {}, rows) for rows in (400, 4000, 10**6))
    assert [(it.masks_per_chunk, it.dropout) for it in (small, large, huge)] == [(250, 0.05), (25, 0), (1, 0)]
    assert config.resolve("fast", {"dropout": 0.1, "layers": 3}, 4000) == dataclasses.replace(
        large, dropout=0.1, layers=3
    )


def weighing_two_senses():
    things = "犬猫鳥魚"
    for seen, heard, heat in itertools.product(things, things, "暑寒"):
        speech = [f"{it} だ {'ね' if it == seen else 'か' if it == heard else 'よ'}" for it in things]
        speech += ["", f"とても 暑い です {'ね' if heat == '暑' else 'か'}"]
        yield from ((*said, seen, heard, heat) for said in itertools.product(speech, speech))


def matching_one_of_many():
    things = "犬猫鳥魚馬牛豚羊"
    for named, seen, gaze, mood in itertools.product(things, things, "有無", "喜怒"):
        current = f"{named} だ {'か' if gaze == '無' else 'ね' if named == seen else 'よ'}"
        yield from ((previous, current, seen, gaze, mood) for previous in ("", f"{seen} だ よ"))


@pytest.mark.slow
@pytest.mark.parametrize("rows", [weighing_two_senses, matching_one_of_many])
def test_the_fast_preset_learns_other_worlds(rows):
    run = sbert.train(pd.DataFrame(rows(), columns=["previous", "current", "一", "二", "三"]))
    assert {"よ", "ね", "か"} <= set(run.accuracy)
    assert min(run.accuracy.values()) >= 0.95
