"""A kept trace gives what tracing again would, and is used only for the program that it was made from."""

import dataclasses
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import rsa_jax as rsa
from rsa_jax import traces
from rsa_jax.model import Cause, Evaluation
from rsa_jax.support import cache

TRACED = []


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Powers:
    base: object
    exponent: object = dataclasses.field(metadata={"static": True})


def raised(powers, shift):
    TRACED.append(powers.exponent)
    value = powers.base ** (powers.exponent() if callable(powers.exponent) else powers.exponent) + shift
    return Evaluation({"value": value}, {Cause("it is large", "Lower it.", True): value > 5}), [powers, (None, value)]


def afresh(powers, shift=0):
    """As a new process would call it, with nothing in memory."""
    return jax.jit(traces.kept(raised), static_argnums=1)(powers, shift)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path))
    TRACED.clear()
    with cache.in_use():
        yield cache.traces()


def test_new_values_of_one_shape_are_not_traced_again(folder):
    afresh(Powers(np.array([1.0, 2.0]), 2))
    found = afresh(Powers(np.array([2.0, 3.0]), 2))
    assert TRACED == [2]
    expected = raised(Powers(np.array([2.0, 3.0]), 2), 0)
    assert jax.tree.structure(found) == jax.tree.structure(expected)
    jax.tree.map(np.testing.assert_array_equal, found, expected)


@pytest.mark.parametrize(
    ("base", "exponent", "shift"), [([2.0], 3, 0), ([2.0], 2, 1), ([2.0, 3.0], 2, 0), ([2], 2, 0), ([2.0], 2.5, 0)]
)
def test_any_other_program_is_traced(base, exponent, shift, folder):
    afresh(Powers(np.array([2.0]), 2))
    found = afresh(Powers(np.array(base), exponent), shift)[0].outputs["value"]
    np.testing.assert_allclose(found, np.array(base) ** exponent + shift, rtol=1e-6)
    assert len(TRACED) == 2


def test_a_closure_is_never_kept(folder):
    values = [afresh(Powers(np.array(2.0), lambda n=n: n))[0].outputs["value"] for n in (2, 3)]
    assert (values, folder.exists()) == ([4, 8], False)


@pytest.mark.parametrize("damage", [lambda kept: kept[: len(kept) // 2], lambda kept: kept[:99] + b"??" + kept[101:]])
def test_a_damaged_trace_is_replaced(damage, folder):
    afresh(Powers(np.array(3.0), 2))
    [path] = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [afresh(Powers(np.array(3.0), 2))[0].outputs["value"] for _ in range(2)] == [9, 9]
    assert len(TRACED) == 2


def test_a_folder_that_cannot_be_written_only_costs_time(folder):
    folder.write_text("in the way")
    assert afresh(Powers(np.array(3.0), 2))[0].outputs["value"] == 9


def test_the_library_keeps_no_trace():
    TRACED.clear()
    for _ in range(2):
        afresh(Powers(np.array(3.0), 2))
    assert TRACED == [2, 2]


def command(folder, *arguments):
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(folder / "cache")}
    line = [sys.executable, "-m", "rsa_jax", *map(str, arguments), "--json"]
    return json.loads(subprocess.check_output(line, cwd=folder, env=environment))


def test_a_later_command_reads_the_trace_until_the_source_changes(tmp_path):
    def kept():
        return len(list((tmp_path / "cache" / "traces").iterdir()))

    shutil.copytree(Path(rsa.__file__).parent, tmp_path / "rsa_jax")
    command(tmp_path, "predict")
    expected = rsa.Generics().predict(potential=0.3)["prior"].values
    assert command(tmp_path, "predict", "--potential", 0.3)["prior"] == pytest.approx(expected, rel=1e-12)
    assert kept() == 1
    source = tmp_path / "rsa_jax" / "priors.py"
    source.write_text(source.read_text("utf-8").replace("ABSENT_MEAN = 0.01", "ABSENT_MEAN = 0.50"), "utf-8")
    assert command(tmp_path, "predict", "--potential", 0.3)["prior"][0] < 0.01 < expected[0]
    assert kept() == 2


def test_machine_code_that_a_kill_cut_short_is_replaced_without_a_word(tmp_path, capfd):
    first = command(tmp_path, "predict")
    [entry] = (tmp_path / "cache").glob("*pass*-cache")
    entry.write_bytes(entry.read_bytes()[:1000])
    assert command(tmp_path, "predict") == first
    assert entry.stat().st_size > 1000
    assert "Warning" not in capfd.readouterr().err


@pytest.mark.slow
def test_a_second_fit_and_its_draws_are_those_of_the_first(tmp_path):
    rsa.datasets.context_counts().to_csv(tmp_path / "counts.csv", index=False)
    held = ["potential=0.9", "mean_when_present=0.5", "concentration=5", "sig_weights=1,1,1", "alpha1=1"]
    line = ["fit", "counts.csv", *(f"--fixed={one}" for one in held), "--prior=alpha2=Gamma(2,1)", "--method=nuts"]
    first, kept = command(tmp_path, *line), sorted((tmp_path / "cache" / "traces").iterdir())
    assert command(tmp_path, *line) == first
    assert sorted((tmp_path / "cache" / "traces").iterdir()) == kept != []
