"""Imports point inward, and a command makes no more of them than it needs."""

import ast
import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest

import rsa_jax as rsa
from rsa_jax.models import building

ROOT = Path(__file__).parents[1]
KERNELS = {
    *(f"rsa_jax.{name}" for name in ("logspace", "masses", "priors", "layers", "named", "blocks", "binning", "scans")),
    *(f"rsa_jax.{name}" for name in ("generics", "generics_layers", "likelihoods", "response_likelihoods")),
    *(f"rsa_jax.{name}" for name in ("rating_forms", "elementary", "compiling", "errors", "support.errors")),
    *(f"sbert_flax.{name}" for name in ("model", "masking", "objective", "randomness")),
}
EDGE = {"cli", "__main__", "plots", "inference_plots", "reporting", "demo", "pictures"}
# The experiments, which write their own pictures.
EDGE |= {"sbert_flax.reproduction", "sbert_flax.frequencies", "sbert_flax.probes.study"}
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in ("rsa_jax", "sbert_flax")
    for path in (ROOT / package).rglob("*.py")
}


def imports(module):
    for node in ast.walk(ast.parse(FILES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (
                f"{node.module}.{a.name}" if f"{node.module}.{a.name}" in FILES else node.module for a in node.names
            )


def is_allowed(module, imported):
    package, *rest = imported.split(".")
    if module in KERNELS:
        return imported in KERNELS or package not in ("rsa_jax", "sbert_flax", "pandas", "xarray", "matplotlib")
    if module.startswith("rsa_jax.support"):
        return package != "jax" and (imported not in FILES or rest[:1] == ["support"])
    if imported not in FILES:
        return True
    if package != module.split(".")[0]:
        return imported.startswith("rsa_jax.support")
    return not EDGE.intersection(rest) or bool(EDGE.intersection([module, *module.split(".")])) or module == package


def test_imports_point_inward():
    assert [(module, one) for module in FILES for one in imports(module) if not is_allowed(module, one)] == []


@pytest.mark.parametrize(
    ("line", "shown", "unused"),
    [
        ("rsa_jax --help", "Usage", {"jax", "pandas", "numpy"}),
        ("sbert_flax --help", "Usage", {"jax", "pandas", "numpy"}),
        ("rsa_jax predict", "endorsement", {"pandas", "xarray", "scipy.special"}),
        ("rsa_jax fit rsa_jax/datasets/context-counts.csv", "Converged", {"xarray", "scipy.special", "numpyro"}),
    ],
)
def test_a_command_imports_only_what_it_uses(line, shown, unused):
    command = [sys.executable, "-X", "importtime", "-m", *line.split()]
    run = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=True)
    imported = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert shown in run.stdout
    assert "typer" in imported
    assert not unused & imported


@pytest.mark.parametrize(("line", "status"), [("predict --potential 2", 1), ("predict --nothing", 2)])
def test_a_process_ends_with_its_commands_status(line, status):
    run = subprocess.run([sys.executable, "-m", "rsa_jax", *line.split()], capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (status, "")
    assert line.split()[1].lstrip("-") in run.stderr


def test_a_label_that_the_terminal_lacks_is_escaped():
    command = [sys.executable, "-m", "rsa_jax", "predict", "--bins", "2", "--sig", "危険=1,2"]
    shown = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert rb"\u5371\u967a" in shown


def test_files_and_options_can_give_every_setting_of_a_game():
    assert set(inspect.signature(rsa.Game).parameters) - set(building.SETTINGS) == {"encoding"}
