import dataclasses
import json
import warnings

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sbert_flax as sbert
from sbert_flax.cli import main
from sbert_flax.plots import lettering
from sbert_flax.probes import weights

SIGHTS = {
    "apple": "tasty_apple",
    "banana": "tasty_banana",
    "green_apple": "sour_apple",
    "spotted_banana": "overripe_banana",
}


@pytest.fixture(scope="module")
def probed(trained):
    return sbert.attention(trained)


def test_attention_to_a_sense_is_the_mean_over_the_particles_chunks(trained, probed):
    chunks = trained.held_out.query("previous.str.endswith('yo')")
    chunks = chunks.assign(previous=chunks["previous"].str[:-2] + "[MASK]")
    rows = [
        weights.of_chunk(trained, tokens).sel(query=f"previous_{text.count(' ')}", drop=True).drop_vars("key_token")
        for text, tokens in zip(chunks["previous"], trained.encode(chunks), strict=True)
    ]
    expected = xr.concat(rows, "chunk").mean("chunk").sel(checkpoint=3, layer=0, head=5)
    found = probed.to_senses.query("slot == 'previous' and particle == 'yo' and checkpoint == 3 and head == 5")
    found = found.set_index("sense")
    assert set(found["cases"]) == {len(chunks)}
    assert found.loc["taste", "masked"] == pytest.approx(expected.sel(key="taste").item(), abs=1e-6)
    twins = expected.sel(key=["vision", "inference"]).mean().item()
    assert found.loc["inference+vision", "masked"] == pytest.approx(twins, abs=1e-6)


def other_sights(chunk):
    return [{"vision": seen, "inference": taste} for seen, taste in SIGHTS.items() if seen != chunk["vision"]]


@pytest.mark.parametrize(
    ("intervention", "sense", "masked", "changes"),
    [
        ("particle: sense flipped", "inference+vision", {"current": "Ringo da [MASK]"}, other_sights),
        ("particle: sense blanked", "taste", {"current": "Ringo da [MASK]"}, lambda _: [{"taste": "[MASK]"}]),
        ("content: sense flipped", "inference+vision", {"current": "[MASK] [MASK] ne"}, other_sights),
        ("content: sense blanked", "vision", {"current": "[MASK] [MASK] ne"}, lambda _: [{"vision": "[MASK]"}]),
        ("sense: utterance silenced", "hunger", {"hunger": "[MASK]"}, lambda _: [{"current": ""}]),
        ("sense: particle swapped", "vision", {"vision": "[MASK]"}, lambda _: [{"current": "Ringo da yo"}]),
    ],
)
def test_an_intervention_is_what_predict_gives_for_the_edited_chunks(
    trained, probed, intervention, sense, masked, changes
):
    [(column, text)] = masked.items()
    position = text.split().index("[MASK]")

    def probability(chunk, change):
        found = sbert.predict(trained, chunk | masked | change, top=29, epoch=1)
        asked = (found["column"] == column) & (found["position"] == position)
        return found["probability"][asked & (found["token"] == chunk[column].split()[position])].item()

    chunks = trained.held_out.query("current == 'Ringo da ne'").to_dict("records")
    before = np.mean([probability(chunk, {}) for chunk in chunks])
    after = np.mean([probability(chunk, change) for chunk in chunks for change in changes(chunk)])
    rows = probed.interventions.query("checkpoint == 1 and slot == 'current' and content == 'Ringo da'")
    row = rows.set_index(["particle", "sense", "intervention"]).loc["ne", sense, intervention]
    assert row[["before", "after", "fall"]].tolist() == pytest.approx([before, after, before - after], abs=1e-5)
    assert (row["cases"], row["own"]) == (len(chunks), "vision" in sense)


def test_training_ties_content_to_its_own_sense_and_no_other(probed):
    ties = probed.ties.set_index(["checkpoint", "slot", "particle", "measure"])
    for tie in [("current", "ne", "particle: sense flipped"), ("previous", "yo", "content: sense flipped")]:
        assert ties.loc[(8, *tie), "own"] > 0.2
        assert abs(ties.loc[(8, *tie), "other"]) < 0.05
        assert abs(ties.loc[(0, *tie), "own"]) < 0.02
    rows = probed.interventions.query("checkpoint == 8 and slot == 'current' and particle == 'ne' and own")
    rows = rows.query("intervention == 'particle: sense flipped' and sense != 'vision'")
    expected = np.average(rows["fall"], weights=rows["cases"])
    assert ties.loc[(8, "current", "ne", "particle: sense flipped"), "own"] == pytest.approx(expected)


def test_the_command_draws_a_japanese_corpus_legibly(japanese, command_line):
    run, font = command_line(main), mpl.rcParams["font.family"]
    sbert.save(japanese, "run")
    senses = "--sense 視覚=犬 --sense 視線=共有 --sense 気温=NA"
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")
        status, out, _ = run(
            f"attention run --current 犬-だ-[MASK] {senses} --about 犬=視覚 --head 1 --out seen --json"
        )
    summary = json.loads(out)
    tie = next(
        it
        for it in summary["ties"]
        if it["particle"] == "ね" and it["slot"] == "current" and "sense f" in it["measure"]
    )
    assert status == 0
    assert tie["own"] > 0.9
    assert summary["chunk"][4:7] == ["犬", "だ", "[MASK]"]
    with xr.open_dataarray("seen/weights.nc") as saved:
        np.testing.assert_allclose(saved.sum("key"), 1, atol=1e-5)
        assert saved.sel(key="視覚")["key_token"].item() == "視覚=犬"
    assert set(pd.read_csv("seen/interventions.csv").query("own")["content"]) == {"犬 だ"}
    assert mpl.rcParams["font.family"] == font == ["sans-serif"]


def test_the_picture_shows_the_table(probed):
    ax = next(ax for ax in sbert.plots.training_figure(probed, head=2).axes if ax.get_title() == "current yo")
    rows = probed.to_senses.query("slot == 'current' and particle == 'yo' and head == 2 and checkpoint > 0")
    np.testing.assert_allclose(ax.lines[-1].get_ydata(), rows.query("sense == 'vision'")["masked"])


def test_a_folder_of_trials_gives_means_and_ranges(trained, probed, tmp_path):
    untrained = dataclasses.replace(
        trained, seed=1, checkpoints=dict.fromkeys(trained.checkpoints, trained.checkpoints[0])
    )
    for run in (trained, untrained):
        sbert.save(run, tmp_path / f"seed-{run.seed}")
    found = sbert.attention(tmp_path).summary()["ties"][2]
    owns = [probed.summary(epoch)["ties"][2]["own"] for epoch in (0, 8)]
    assert [found[name] for name in ("lowest", "highest", "own")] == pytest.approx([*owns, np.mean(owns)])


def test_labels_are_text_in_any_script():
    assert lettering.label("$a$ ね") == r"\$a\$ ね"
    assert lettering.label("\U0010fffd") == "<U+10FFFD>"
