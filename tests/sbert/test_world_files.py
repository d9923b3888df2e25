import itertools
import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sbert_flax as sbert
from sbert_flax import worlds
from sbert_flax.reading import read_chunks, read_corpus
from sbert_flax.sources import prepare
from sbert_flax.worlds import enumeration, rules

SMALL = """
[senses]
sight = ["dog", "cat"]
mood = ["none", "glad"]
[states]
implications = [{ when = { sight = "cat" }, then = { mood = "glad" } }]
[contents]
dog = { words = "Inu da", holds = { sight = "dog" } }
cat = { words = "Neko da", particles = ["ne"], holds = { sight = "cat" } }
[particles]
ne = { previous = true, current = true }
yo = { previous = "never", current = false }
[chunks]
never_together = [["dog", "cat"]]
"""


@pytest.fixture
def write(tmp_path):
    def write(text, encoding="utf-8"):
        (path := tmp_path / "mine.toml").write_bytes(text.encode(encoding))
        return path

    return write


SENSES = {"a": ["p", "q", "r"], "b": ["p", "q"], "c": ["p", "q"]}
conditions = st.fixed_dictionaries(
    {}, optional={sense: st.lists(st.sampled_from(values), min_size=1) for sense, values in SENSES.items()}
)
uses = st.lists(
    st.fixed_dictionaries({"holds": st.sampled_from([True, False, "either"]), "when": conditions}), max_size=2
)


@given(
    st.lists(st.fixed_dictionaries({"when": conditions, "then": conditions}), max_size=2),
    st.fixed_dictionaries(dict.fromkeys("xyz", conditions)),
    st.fixed_dictionaries(dict.fromkeys(["ne", "yo"], st.fixed_dictionaries({"previous": uses, "current": uses}))),
    st.sampled_from([[], [["x", "y"]], [["x", "y", "z"]], [["x", "y"], ["z", "y"]]]),
    st.booleans(),
)
def test_any_world_is_what_trying_every_chunk_gives(implications, holds, particles, never_together, needs_speech):
    def meets(state, condition):
        return all(state[sense] in values for sense, values in condition.items())

    def fits(state, said, slot):
        return not said or any(
            meets(state, use["when"]) and use["holds"] in ("either", meets(state, holds[said[0]]))
            for use in particles[said[2:]][slot]
        )

    speech, expected = ["", *(f"{content} {particle}" for content in holds for particle in particles)], []
    for *values, previous, current in itertools.product(*SENSES.values(), speech, speech):
        state, spoken = dict(zip(SENSES, values, strict=True)), {previous[:1], current[:1]}
        if (
            all(meets(state, rule["then"]) for rule in implications if meets(state, rule["when"]))
            and fits(state, previous, "previous")
            and fits(state, current, "current")
            and not any(len(spoken.intersection(group)) > 1 for group in never_together)
            and (previous or current or not needs_speech)
        ):
            expected.append([previous, current, *values])
    document = {
        "senses": SENSES,
        "states": {"implications": implications},
        "contents": {name: {"words": name, "holds": condition} for name, condition in holds.items()},
        "particles": particles,
        "chunks": {"never_together": never_together, "needs_speech": needs_speech},
    }
    checked = rules.checked(document, "mine")
    if expected:
        assert enumeration.chunks_of(checked, "mine").to_numpy().tolist() == expected
    else:
        with pytest.raises(sbert.DataError, match=r"no sense state|no chunk"):
            enumeration.chunks_of(checked, "mine")


def test_the_home_world_keeps_its_rules():
    home = sbert.world("home")
    assert (len(home), len(home.drop_duplicates()), len(home.iloc[:, 2:].drop_duplicates())) == (15_759, 15_759, 171)
    dog = home[home["current"].str.startswith("Inu da")]
    said = set(zip(dog["vision"] == "dog", dog["gaze"], dog["current"].str.split().str[-1], strict=True))
    assert said == {
        *((True, "shared", "ne"), (True, "child", "yone"), (True, "away", "ka")),
        *((False, "shared", "yo"), (False, "child", "yo"), (False, "away", "ka")),
    }
    assert not home["previous"].str.endswith(" ka").any()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('holds = { sight = "dog"', 'holds = { site = "dog"', r"contents\.dog\.holds\.site .* unknown sense 'site'"),
        ("then = { mood", "then = { moods", r"states\.implications\[1\]\.then\.moods .* Did you mean 'mood'"),
        ('{ sight = "dog"', '{ sight = ["dog", "fox"]', r"holds\.sight\[2\] .* unknown value 'fox'"),
        ("current = false", 'current = { when = { gaze = "x" } }', r"particles\.yo\.current\.when\.gaze .* unknown"),
        ("current = false", 'current = "1 + 1"', r"particles\.yo\.current .* must be true, false"),
        (", current = false", "", r"particles\.yo in mine\.toml lacks current"),
        ('["ne"]', '["ka"]', "unknown particle 'ka'"),
        ("particles = [", "particle = [", "unknown key 'particle'. Did you mean 'particles'"),
        ('[["dog", "cat"]]', '[["dog", "cow"]]', "unknown content 'cow'"),
        ('[["dog", "cat"]]', '["dog", "cat"]', "list of lists"),
        ('["none", "glad"]', '["", "glad"]', r"senses\.mood\[1\] .* needs a value"),
        ('["none", "glad"]', '["Glad", "glad"]', r"senses\.mood .* 'glad' twice"),
        ('["none", "glad"]', "[]", r"senses\.mood .* 1 or more"),
        ("mood = [", "current = [", "sense named 'current'"),
        ("Neko da", "Inu-da", "'Inu da ne' twice"),
        ("Neko da", "x " * 64, r"contents\.cat\.words .* 64 words"),
        ("Neko da", "[MASK]", r"contents\.cat\.words .* own masking"),
        ("yo = ", "yo-ne = ", "one word"),
        ("yo = ", "よ = ", "not valid TOML.* line 12.* needs quotes"),
        ("[chunks]", "[sample]\nchunks = 99\ntest = 1\n[chunks]", "sample.chunks .* only"),
        ("[chunks]", "[sample]\nchunks = 3\ntest = 3\n[chunks]", "sample.chunks .* at least 4"),
    ],
    ids=lambda value: value[:16],
)
def test_a_fault_is_named_with_its_key(old, new, message, write):
    assert SMALL.count(old) == 1
    with pytest.raises(sbert.DataError, match=message):
        worlds.corpus_of(write(SMALL.replace(old, new)))


def test_a_world_says_what_its_spoken_contents_are_about(write):
    unsayable = SMALL.replace('holds = { sight = "cat" }', 'holds = { sight = "cat", mood = "none" }')
    assert worlds.corpus_of(write(unsayable)).about == {"Inu da": ["sight"]}


def test_the_manuals_world_has_the_size_it_says(write):
    page = (Path(__file__).parents[2] / "docs/worlds.md").read_text("utf-8")
    assert f"allows {len(sbert.world(write(page.split('```toml')[1].split('```')[0])))} chunks" in page


def free_world(senses, values, contents):
    return "\n".join(
        [
            "[senses]",
            *(f"s{sense} = {list(range(values))}" for sense in range(senses)),
            "[contents]",
            *(f'c{at} = {{ words = "w{at}", holds = {{ s0 = 0 }} }}' for at in range(contents)),
            '[particles]\nka = { previous = "either", current = "either" }\n',
        ]
    )


@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ((4, 10, 30), f"{10**4 * (31**2 - 1):,} chunks"),
        ((30, 10, 1), f"up to {10**30:,} sense states"),
        ((1, 2, 2001), "2,001 utterances"),
    ],
)
def test_a_world_too_large_is_refused_with_its_size(shape, size, write):
    with pytest.raises(sbert.DataError, match=f"too large to enumerate: .*{size}"):
        sbert.world(write(free_world(*shape)))


def test_many_senses_are_fine_if_implications_leave_few_states(write):
    ties = ",".join(f"{{ when = {{ s0 = {v} }}, then = {{ s{s} = {v} }} }}" for s in range(1, 30) for v in range(10))
    assert len(sbert.world(write(free_world(30, 10, 1) + f"[states]\nimplications = [{ties}]"))) == 10 * 3


@pytest.mark.parametrize("encoding", ["utf-8-sig", "shift_jis", "utf-16"])
def test_a_world_as_windows_saves_it(animals, encoding, write):
    assert sbert.world(write(animals.read_text("utf-8").replace("\n", "\r\n"), encoding)).equals(sbert.world(animals))


def test_values_stay_text_in_a_spreadsheet_and_read_back_the_same(write, tmp_path):
    world = write(SMALL.replace('"glad"', json.dumps("=1+1")).replace("Inu", "@Inu").replace("mood", '"+mood"'))
    sbert.world(world, out=tmp_path / "chunks.csv")
    cells = pd.read_csv(tmp_path / "chunks.csv", header=None, keep_default_na=False).stack()
    assert not cells.str.startswith(("=", "@", "+")).any()
    corpus = read_corpus(tmp_path / "chunks.csv")
    assert corpus.vocabulary == worlds.corpus_of(world).vocabulary
    assert (read_chunks(tmp_path / "chunks.csv", corpus.vocabulary) == corpus.chunks).all()


def test_a_copy_of_the_papers_world_keeps_its_preset_until_it_is_edited(tmp_path):
    sbert.world(out=(path := tmp_path / "copy.toml"))
    assert prepare(path, "fast")[1] == sbert.PRESETS["fast"]
    path.write_text(path.read_text("utf-8").replace("needs_speech = true", "needs_speech = false"), "utf-8")
    corpus, settings = prepare(path, "fast")
    assert (len(corpus.chunks), settings.layers) == (608 + 18, 2)


@pytest.mark.slow
def test_the_fast_preset_learns_the_home_world():
    accuracy = sbert.train("home").accuracy
    assert {"yo", "ne", "yone", "ka"} <= set(accuracy)
    assert min(accuracy.values()) >= 0.95
