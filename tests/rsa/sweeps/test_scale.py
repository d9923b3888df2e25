"""Lazy sweeps, stores, clusters and several devices all give what the sweep in memory does."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc
import types
from pathlib import Path

import distributed
import numpy as np
import pytest
import xarray as xr
import zarr

import rsa_jax as rsa
from rsa_jax import cli

MODEL = rsa.Generics()
GRID = {
    "sig_weights": np.random.default_rng(0).dirichlet([1, 1, 1], 40),
    "potential": np.linspace(0.05, 0.95, 23),
    "concentration": [2, 5, 9],
}
SMALL = {"potential": 4, "concentration": 2}
OUTPUTS = ["endorsement", "l1_sig"]


@pytest.fixture(scope="module")
def expected():
    return rsa.sweep(MODEL, GRID, outputs=OUTPUTS)


def stored(path, **options):
    return rsa.sweep(MODEL, GRID, **{"outputs": OUTPUTS, "store": path, "chunks": SMALL} | options)


def assert_same(found, expected):
    xr.testing.assert_allclose(found.compute(), expected, atol=1e-6)


def chunk_times(path):
    return {file: file.stat().st_mtime_ns for file in path.glob("endorsement/c/**/0") if file.is_file()}


def stop_after(count):
    seen = []

    def progress(done, total):
        seen.append(done)
        if len(seen) > count:
            raise KeyboardInterrupt

    return progress


@pytest.mark.parametrize("chunks", [None, SMALL, {"weighting": 7}])
def test_a_lazy_sweep_is_the_same_for_any_chunks(chunks, expected):
    found = rsa.sweep(MODEL, GRID, outputs=OUTPUTS, lazy=True, chunks=chunks)
    assert found["endorsement"].chunks
    assert_same(found, expected)


def test_a_huge_lazy_sweep_builds_no_grid_and_keeps_the_weightings_together():
    line = np.linspace(0.01, 0.99, 1000)
    tracemalloc.start()
    found = rsa.sweep(
        MODEL, sig_weights=GRID["sig_weights"], potential=line, mean_when_present=line, cost=line[:25], lazy=True
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found["endorsement"].size == 10**10
    assert peak < 10**8
    assert found.chunks["weighting"] == (40,)
    point = MODEL.predict(sig_weights=GRID["sig_weights"][-1], potential=0.99, mean_when_present=0.99, cost=line[24])
    np.testing.assert_allclose(found["endorsement"][-1, -1, -1, -1], point["endorsement"], atol=1e-5)
    with pytest.raises(rsa.TooLargeError, match="The limit is"):
        rsa.sweep(MODEL, dict.fromkeys(["potential", "mean_when_present", "cost", "alpha1", "alpha2"], line), lazy=True)


def test_an_interrupted_store_is_marked_and_then_finished_without_redoing_chunks(tmp_path, expected):
    path = tmp_path / "x.zarr"
    with pytest.raises(KeyboardInterrupt):
        stored(path, progress=stop_after(3))
    partial, written = xr.open_zarr(path), chunk_times(path)
    assert partial.attrs["complete"] is False
    assert 3 <= len(written) < 12
    assert_same(partial.fillna(expected), expected)
    assert np.isnan(partial["endorsement"]).any()
    with pytest.raises(rsa.InputError, match="unfinished"):
        rsa.open_sweep(path)
    # As after a crash of the machine. The store's own chunks hold, though others are asked for.
    (cut_short := written.popitem()[0]).write_bytes(cut_short.read_bytes()[:100])
    finished = stored(path, chunks=None)
    assert_same(finished, expected)
    assert (finished.attrs["complete"], finished.attrs["format_version"]) == (True, 1)
    assert written.items() <= (complete := chunk_times(path)).items()
    assert_same(stored(path), expected)
    assert chunk_times(path) == complete


def test_a_full_disk_gives_a_message_and_loses_nothing(tmp_path, expected, monkeypatch):
    path, write, calls = tmp_path / "x.zarr", zarr.Array.__setitem__, []

    def filling(array, *arguments):
        calls.append(array.ndim)
        if calls.count(4) > 4:
            raise OSError(errno.ENOSPC, "full")
        write(array, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(zarr.Array, "__setitem__", filling)
        with pytest.raises(rsa.InputError, match=r"No space left on device\. Finished chunks are kept"):
            stored(path)
        patch.setattr(shutil, "disk_usage", lambda _: types.SimpleNamespace(free=1000))
        with pytest.raises(rsa.InputError, match="its disk has 1 kB free"):
            stored(path)
    assert chunk_times(path)
    assert_same(stored(path), expected)


def test_a_store_of_other_settings_is_left_alone(tmp_path):
    path = tmp_path / "x.zarr"
    stored(path)
    before = chunk_times(path)
    for change, name in (
        ({"cost": 1}, "values of cost"),
        ({"dtype": "float64"}, "dtype"),
        ({"outputs": "prior"}, "outputs"),
    ):
        with pytest.raises(rsa.InputError, match=f"other settings \\(the {name}"):
            stored(path, **change)
    with pytest.raises(rsa.InputError, match="the model"):
        rsa.sweep(rsa.Generics(comparison=">"), GRID, outputs=OUTPUTS, store=path)
    assert chunk_times(path) == before
    (tmp_path / "mine.zarr").mkdir()
    (tmp_path / "mine.zarr/notes.txt").touch()
    with pytest.raises(rsa.InputError, match="not a store"):
        stored(tmp_path / "mine.zarr")


def test_a_users_function_is_known_by_what_it_computes(tmp_path):
    def sweep(offset):
        return rsa.sweep(rsa.Custom(lambda x: {"y": x + offset}, x=0), x=[1, 2], store=tmp_path / "x.zarr")

    assert sweep(1)["y"].values.tolist() == sweep(1)["y"].values.tolist() == [2, 3]
    with pytest.raises(rsa.InputError, match="the model"):
        sweep(2)


def test_undefined_chunks_count_as_done(tmp_path):
    values = {"sig_weights": [[0, 0, 0], [1, 1, 1]], "chunks": {"weighting": 1}}
    with pytest.warns(rsa.ResultWarning, match="1 of 2 configurations"):
        assert rsa.sweep(MODEL, store=tmp_path / "x.zarr", **values).attrs["complete"]
    with pytest.warns(rsa.ResultWarning, match="sig weights are all zero"):
        rsa.sweep(MODEL, lazy=True, **values).compute()


def test_a_game_with_stacked_states_is_stored_and_saved(tmp_path):
    game = rsa.gallery.hyperbole()
    values = {"alpha": [1, 2, 3], "qud_weights": np.eye(5)[:2] + 1, "outputs": "l1_state"}
    expected = rsa.sweep(game, **values)["l1_state"]
    found = rsa.sweep(game, store=tmp_path / "x.zarr", **values)
    np.testing.assert_allclose(found["l1_state"], expected, atol=1e-6)
    assert found["price"].values.tolist() == expected["price"].values.tolist()
    for name in ("x.nc", "x.csv"):
        rsa.save(rsa.sweep(game, lazy=True, **values), tmp_path / name)
    np.testing.assert_allclose(xr.load_dataset(tmp_path / "x.nc")["l1_state"], expected, atol=1e-6)


@pytest.mark.parametrize("damage", [Path.unlink, lambda chunk: chunk.write_bytes(b"")], ids=["lost", "cut short"])
def test_a_finished_store_that_lost_a_chunk_is_refused_and_then_mended(damage, tmp_path):
    def run(**options):
        return rsa.sweep(rsa.Generics(), potential=[0.1, 0.5, 0.9], chunks={"potential": 1}, **options)

    run(store=tmp_path / "x.zarr")
    damage(tmp_path / "x.zarr" / "endorsement" / "c" / "1" / "0")
    with pytest.raises(rsa.InputError, match="unfinished"):
        rsa.open_sweep(tmp_path / "x.zarr")
    run(store=tmp_path / "x.zarr")
    xr.testing.assert_allclose(rsa.open_sweep(tmp_path / "x.zarr"), run())


def test_a_stores_size_is_told_only_when_there_is_writing_to_do(tmp_path, capsys):
    for _ in range(2):
        rsa.sweep(rsa.Generics(), potential=np.linspace(0, 1, 50), store=tmp_path / "x.zarr")
    assert capsys.readouterr().err.count("The store will hold 2 kB, for 50 configurations.") == 1


def test_a_store_of_the_first_format_opens():
    found = rsa.open_sweep(Path(__file__).parents[1] / "reference/sweep-format-1.zarr")
    assert_same(found, rsa.sweep(MODEL, potential=[0.1, 0.5, 0.9]))


# A shell makes a job in the background ignore Ctrl-C, and its children too.
MAIN = "import signal, rsa_jax.cli; signal.signal(signal.SIGINT, signal.default_int_handler); rsa_jax.cli.main()"
COMMAND = [sys.executable, "-c", MAIN, "sweep", "--potential", "0.01:1:400", "--mean-when-present", "0.1:0.9:500"]
COMMAND += ["--concentration", "1:9:50", "--out"]


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_command_is_finished_by_the_same_one(stop, tmp_path):
    path = tmp_path / "x.zarr"
    with subprocess.Popen([*COMMAND, path]) as process:
        while process.poll() is None and not chunk_times(path):
            time.sleep(0.005)
        process.send_signal(stop)
    assert process.returncode
    assert not xr.open_zarr(path).attrs["complete"]
    written = chunk_times(path)
    subprocess.run([*COMMAND, path], check=True)
    assert written.items() <= chunk_times(path).items()
    assert not list(path.rglob("*.partial"))
    found = rsa.open_sweep(path)
    expected = rsa.sweep(MODEL, {name: found[name].values for name in found["endorsement"].dims[:-1]})
    assert np.abs(found["endorsement"].values - expected["endorsement"].values).max() < 1e-6


@pytest.mark.slow
def test_a_cluster_gives_the_same_even_when_a_worker_is_killed(tmp_path, expected, command_line):
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster:
        line = f"sweep --potential 0.1,0.5 --json --scheduler {cluster.scheduler_address}"
        assert np.shape(json.loads(command_line(cli.main)(line)[1])["endorsement"]) == (2, 10)
        with distributed.Client(cluster) as client:
            assert any(client.run(lambda: "rsa_jax.sweeps.programs" in sys.modules).values())
            victims = [min(client.run(os.getpid).values())]

            def kill_one(done, total):
                if done and victims:
                    os.kill(victims.pop(), signal.SIGKILL)

            assert_same(stored(tmp_path / "x.zarr", progress=kill_one), expected)
            assert not victims
            assert_same(rsa.sweep(MODEL, GRID, outputs=OUTPUTS, chunks=SMALL), expected)
            own = rsa.Custom(lambda x: {"y": 2 * x}, x=0)
            assert rsa.sweep(own, x=range(10), lazy=True, chunks={"x": 3})["y"].sum().compute() == 90


ON_DEVICES = """
import json, jax, numpy as np, rsa_jax as rsa
from rsa_jax.inference import descent
from rsa_jax.sweeps import programs

used = {"sweep": set(), "fit": set()}
run, compiled = programs.Programs.run, descent.compiled

def noting(name, function):
    def noted(*arguments):
        result = function(*arguments)
        used[name] |= {device.id for device in jax.tree.leaves(result)[0].devices()}
        return result
    return noted

programs.Programs.run, descent.compiled = noting("sweep", run), lambda *a: noting("fit", compiled(*a))
swept = rsa.sweep(rsa.gallery.reference_game(), alpha=np.linspace(0, 5, 10**6))["l1"]
analysis = rsa.Analysis(rsa.gallery.reference_game(), rsa.simulate(rsa.Analysis(
    rsa.gallery.reference_game(), swept["utterance"].to_dataframe()[[]].reset_index(), likelihood=rsa.Choice())))
numbers = [*swept[::9973].values.ravel().tolist(), rsa.fit(analysis, starts=256).log_likelihood]
numbers.append(rsa.compare(analysis, "participant", groups=8).scores("model")["log_score"])
print(json.dumps([numbers, {name: len(ids) for name, ids in used.items()}]))
"""


@pytest.mark.slow
def test_sweeps_starts_and_folds_use_every_device_and_give_the_same(on_devices):
    (one, _), (three, used) = on_devices(ON_DEVICES, 1), on_devices(ON_DEVICES, 3)
    assert used == {"sweep": 3, "fit": 3}
    np.testing.assert_allclose(three, one, atol=1e-6)
