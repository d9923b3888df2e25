"""The commands as whole processes, each with its peer or floor, for `benchmarks.features`."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import rsa_jax as rsa
import sbert_flax as sbert
from benchmarks.made_up import questions, trials
from benchmarks.memo_fit import COUNTS
from benchmarks.timing import agree

HERE = Path(__file__).parent
MEMO_FIT = (
    "import jax; jax.config.update('jax_enable_x64', True); from benchmarks.memo_fit import scipy_fit;"
    "print(scipy_fit(128)())"
)
# As many panels as the pictures of attention have.
EMPTY_PICTURES = """
import jax, pandas
from matplotlib.figure import Figure
for panels in (8, 6, 5):
    (figure := Figure((12, 7), layout="constrained")).subplots(1, panels)
    figure.savefig("empty.png", dpi=150)
"""


def process(folder, *arguments):
    """A whole process, with its own cache of compiled code. It returns what was printed."""
    cache = tempfile.mkdtemp(dir=folder)
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": cache, "PYTHONPATH": str(HERE.parent)}
    environment["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    # An installed package has its bytecode, so a checkout may keep its own.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = list(map(str, arguments))
    return lambda: subprocess.run(command, env=environment, cwd=folder, check=True, capture_output=True).stdout


def command_cases(folder):
    def python(code):
        return process(folder, sys.executable, "-c", code)

    def command(text):
        name, *arguments = text.split()
        return process(folder, sys.executable, "-m", name.replace("-", "_"), *arguments)

    def case(text, title, peer):
        return f"`{' '.join(text.split()[:2])}`" + f", {title}" * bool(title), command(text), *peer

    def reading(name):
        return "importing JAX, pandas reading them", python(f"import jax, pandas; pandas.read_csv({name!r})")

    loaded = "importing JAX", python("import jax")
    for package in ("rsa_jax", "sbert_flax"):
        yield f"`import {package}`", python(f"import {package}"), "Python starting", python("")
        yield case(f"{package.replace('_', '-')} --help", "", ("importing typer", python("import typer")))

    peer, model = loaded, rsa.Generics()
    if (webppl := HERE / "node_modules/.bin/webppl").exists():
        thresholds = sum(sig / sig.sum() for sig in model.sigs.values())
        job = {"bins": model.bins.tolist(), "thresholds": thresholds.tolist(), "alpha1": 1, "alpha2": 1, "cost": 0}
        job["settings"] = [{"potential": 0.9, "mean_when_present": 0.5, "concentration": 5}]
        peer = "WebPPL", process(folder, webppl, HERE / "generics.wppl", "--", "--job", json.dumps(job))
        ours, theirs = json.loads(command("rsa-jax predict --json")()), json.loads(peer[1]().splitlines()[0])
        agree("WebPPL", ours["endorsement"], np.array(theirs["endorsement"][0]), 1e-9)
    yield case("rsa-jax predict --potential .9", "", peer)
    rsa.gallery.reference_game().predict()["l0"].to_pandas().to_csv(folder / "words.csv")
    yield case("rsa-jax predict --meaning words.csv", "a game", loaded)

    for count, name in ((100, "x.nc"), (10_000, "x.nc"), (10, "x.csv"), (100, "x.csv")):
        text = f"rsa-jax sweep --potential 0.01:1:{count} --cost 0:1:1000 --out {name} --overwrite"
        yield case(text, f"{count * 1000:,} points to {Path(name).suffix}", loaded)

    by_context, peer = f"{COUNTS} --by sig_weights=context", ("memo and SciPy", python(MEMO_FIT))
    ours = json.loads(command(f"rsa-jax fit {by_context} --json --save fit.json")())
    agree("memo and SciPy", ours["log_likelihood"], float(peer[1]()), 1e-5)
    yield case(f"rsa-jax fit {by_context}", "", peer)
    trials(10**6, 3).to_csv(folder / "trials.csv", index=False)
    yield case("rsa-jax fit trials.csv --by sig_weights=context", "a million trials", reading("trials.csv"))
    yield case(f"rsa-jax fit {by_context} --report x.html --overwrite", "with folds and a report", loaded)
    yield case(f"rsa-jax apply fit.json {COUNTS}", "", loaded)
    yield case(f"rsa-jax compare {by_context}", "", loaded)

    yield case("sbert-flax train --out run --overwrite", "", loaded)
    sbert.world("home").to_csv(folder / "home.csv", index=False)
    text = "sbert-flax train home.csv --epochs 1 --masks-per-chunk 1 --out home --overwrite"
    yield case(text, "one short epoch of 15,759 chunks", reading("home.csv"))
    for count in (100, 100_000):
        questions(count).to_csv(folder / "asked.csv", index=False)
        yield case("sbert-flax predict run asked.csv --json", f"{count:,} questions", reading("asked.csv"))
    empty = "saving as many empty panels", python(EMPTY_PICTURES)
    yield case("sbert-flax attention run --out looks --overwrite", "", empty)
