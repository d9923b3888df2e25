"""Imports point inward."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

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


@pytest.mark.parametrize("package", ["rsa_jax", "sbert_flax"])
def test_help_imports_no_jax(package):
    run = subprocess.run([sys.executable, "-X", "importtime", "-m", package, "--help"], capture_output=True, text=True)
    assert "Usage" in run.stdout
    assert not {"jax", "pandas", "numpy"} & {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
