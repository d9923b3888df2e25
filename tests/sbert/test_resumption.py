import dataclasses
import subprocess
import sys

import jax
import numpy as np
import pytest

import sbert_flax as sbert
from rsa_jax.support import machine
from sbert_flax import training
from sbert_flax.cli import main


def stop_after(share):
    def progress(done, total):
        if done > share * total:
            raise KeyboardInterrupt

    return progress


def stopped(job, out, share=0.55, **options):
    with pytest.raises(KeyboardInterrupt):
        job(out=out, progress=stop_after(share), **options)
    return out


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_checkpoints_are_log_spaced_and_hold_their_epochs_weights():
    assert sbert.Settings(epochs=100).checkpoints == [0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 100]
    longer, shorter = (sbert.train(epochs=epochs, decay=False) for epochs in (3, 2))
    jax.tree.map(np.testing.assert_array_equal, longer.checkpoints[2], shorter.weights)
    jax.tree.map(np.testing.assert_array_equal, longer.checkpoints[0], training.beginning(longer.architecture, 0)[0])
    question = longer.held_out.iloc[0].to_dict() | {"vision": "[MASK]"}
    assert sbert.predict(longer, question, epoch=2).equals(sbert.predict(shorter, question))


def test_a_stopped_run_resumes_to_the_same_files_even_with_other_cores(folder, tmp_path, monkeypatch):
    out, steps = stopped(sbert.train, tmp_path / "again"), []
    with pytest.raises(sbert.RunError, match="unfinished"):
        sbert.load(out)
    (out / ".partial-x").mkdir()
    (out / ".partial-x/unfinished-0.safetensors").write_bytes(b"half")
    other = 1 if machine.cores() > 1 else 2
    monkeypatch.setattr(machine, "cores", lambda: other)
    run = sbert.train(out=out, progress=lambda done, _: steps.append(done))
    assert run.resumed_from == 4
    assert steps[0] > 800
    assert contents(out) == contents(folder)


@pytest.mark.slow
def test_a_long_gap_between_checkpoints_has_snapshots_too(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_SECONDS_BETWEEN_SNAPSHOTS", -1)
    assert sbert.train(out=stopped(sbert.train, tmp_path / "run", 0.99)).resumed_from == 7


def test_another_jobs_unfinished_run_is_given_up_only_when_asked(tmp_path):
    out = stopped(sbert.train, tmp_path / "run", 0.6, epochs=2)
    before = contents(out)
    for options, told in [({"epochs": 3}, "epochs 2"), ({"epochs": 2, "seed": 1}, "seed 0")]:
        with pytest.raises(sbert.InputError, match=f"unfinished run with {told}\\. "):
            sbert.train(out=out, **options)
    assert contents(out) == before
    assert sbert.train(out=out, epochs=1, overwrite=True).resumed_from == 0


def test_changed_data_do_not_resume(tmp_path, animals, japanese):
    table, settings = sbert.world(animals), dataclasses.asdict(japanese.settings) | {"epochs": 2}
    out = stopped(sbert.train, tmp_path / "run", 0.6, corpus=table, **settings)
    with pytest.raises(sbert.InputError, match="unfinished run with other data"):
        sbert.train(table.replace("犬", "狐"), out=out, **settings)


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:9999] + b"bad!" + data[10003:]])
def test_a_damaged_snapshot_is_named(tmp_path, damage):
    [path] = stopped(sbert.train, tmp_path / "run", 0.6, epochs=2).iterdir()
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(sbert.RunError, match=r"damaged\. Pass --overwrite"):
        sbert.train(out=path.parent, epochs=2)


def test_an_earlier_run_lasts_until_the_one_that_replaces_it_ends(folder):
    stopped(sbert.train, folder, 0.6, seed=1, epochs=2, overwrite=True)
    assert sbert.load(folder).seed == 0
    assert sbert.train(seed=1, epochs=2, out=folder, overwrite=True).resumed_from == 1
    assert sbert.load(folder).seed == 1


def test_the_command_says_how_to_resume(command_line, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(training.Trial, "result", lambda _: stop_after(0)(1, 1))
        status, _, errors = command_line(main)("train --epochs 1")
    assert status
    assert "repeat the command with --out runs/1" in errors
    assert "resumed from epoch 1" in command_line(main)("train --epochs 1 --out runs/1")[1]


@pytest.mark.slow
def test_an_experiment_of_several_parts_resumes(tmp_path):
    options = {"trials": 2, "epochs": 2, "dropout": 0.1}
    resumed = sbert.controls(out=stopped(sbert.controls, tmp_path / "found", 0.55, **options), **options)
    assert resumed.table.equals(sbert.controls(**options).table)


@pytest.mark.slow
def test_a_killed_process_resumes_to_the_same_files(tmp_path):
    kill = "lambda done, total: done > total / 2 and os.kill(os.getpid(), signal.SIGKILL)"
    script = f"import os, signal, sbert_flax; sbert_flax.train(preset='paper', epochs=6, out='again', progress={kill})"
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode < 0
    assert sbert.train(preset="paper", epochs=6, out=tmp_path / "again").resumed_from == 3
    sbert.train(preset="paper", epochs=6, out=tmp_path / "whole")
    assert contents(tmp_path / "again") == contents(tmp_path / "whole")
