import dataclasses
import errno
import json
from pathlib import Path

import jax
import numpy as np
import pytest

import sbert_flax as sbert
from sbert_flax import checkpoint, training


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_loads_as_it_was_saved(trained, tmp_path):
    strided = {name: np.asfortranarray(weight) for name, weight in trained.weights.items()}
    sbert.save(dataclasses.replace(trained, checkpoints=trained.checkpoints | {8: strided}), tmp_path / "new" / "run")
    loaded = sbert.load(tmp_path / "new" / "run")
    jax.tree.map(np.testing.assert_array_equal, loaded.checkpoints, trained.checkpoints)
    for name in ("settings", "seed", "corpus", "vocabulary", "epochs", "controls", "versions"):
        assert getattr(loaded, name) == getattr(trained, name)
    assert loaded.held_out.equals(trained.held_out)
    assert loaded.versions["jax"] == jax.__version__


def test_a_folder_of_format_1_still_opens_and_answers():
    run = sbert.load(Path(__file__).parent / "reference/format-1")
    answer = sbert.predict(run, {"current": "dog [MASK]", "sight": "dog"}).iloc[0]
    assert (answer["token"], len(run.epochs)) == ("ne", 2)
    assert answer["probability"] == pytest.approx(0.868375, abs=1e-4)
    assert list(run.checkpoints) == [0, 1, 2]


def test_other_line_endings_are_not_damage(folder, trained):
    for path in folder.glob("*.json"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert sbert.load(folder).vocabulary == trained.vocabulary


@pytest.mark.parametrize("name", [*checkpoint.FILES, "checkpoints/epoch-3.safetensors"])
@pytest.mark.parametrize("damage", ["missing", "cut short", "changed", "other JSON"])
def test_damage_names_the_file(folder, name, damage):
    path = folder / name
    content = path.read_bytes()
    path.unlink()
    if damage != "missing":
        changed = content.replace(b"4", b"2").replace(b"Ringo", b"Mikan")
        path.write_bytes({"cut short": content[:-9], "changed": changed, "other JSON": b"[]"}[damage])
    with pytest.raises(sbert.RunError, match=f"damaged: .*{name}"):
        sbert.load(folder)


def test_other_folders_and_later_formats_are_named(folder):
    with pytest.raises(sbert.RunError, match="does not exist"):
        sbert.load(folder / "absent")
    with pytest.raises(sbert.RunError, match=r"not a run folder\. Name one inside it"):
        sbert.load(folder.parent)
    (folder / "run.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(sbert.RunError, match="format version 2"):
        sbert.load(folder)


def test_a_run_is_replaced_only_when_asked(folder, trained, monkeypatch):
    monkeypatch.setattr(training, "train_trials", lambda *_: pytest.fail("It must refuse before training."))
    with pytest.raises(sbert.InputError, match="already exists"):
        sbert.train(out=folder)
    sbert.save(dataclasses.replace(trained, seed=7), folder, overwrite=True)
    assert sbert.load(folder).seed == 7
    assert list(folder.parent.iterdir()) == [folder]
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(sbert.InputError, match=r"other files, such as notes\.txt"):
        sbert.train(out=folder, overwrite=True)
    with pytest.raises(sbert.InputError, match="Cannot write"):
        sbert.train(out=folder / "notes.txt" / "run")


def test_a_full_disk_leaves_the_old_run_whole(folder, trained, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "")

    before = contents(folder.parent)
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(sbert.InputError, match="No space left"):
        sbert.save(dataclasses.replace(trained, seed=7), folder, overwrite=True)
    assert contents(folder.parent) == before


def test_a_folder_taken_during_training_loses_neither_run(trained, tmp_path):
    out = tmp_path / "run"
    with pytest.raises(sbert.InputError, match="The new result is in") as error:
        sbert.train(seed=5, epochs=1, out=out, progress=lambda *_: out.exists() or sbert.save(trained, out))
    assert sbert.load(out).seed == 0
    assert sbert.load(str(error.value).split(" is in ")[1].removesuffix(".")).seed == 5
