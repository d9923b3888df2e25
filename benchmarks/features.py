"""Every feature as users call it, beside a peer or a floor: python -m benchmarks.features [PART ...]

*Cold* is a first call, with no compiled code kept. *Warm* is a later one. The ratio is warm time over the floor's.
"""

import functools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import psutil
import xarray as xr
from matplotlib.figure import Figure

import rsa_jax as rsa
import sbert_flax as sbert
from benchmarks.memo_fit import COUNTS
from benchmarks.timing import main, once, race, show
from rsa_jax.sweeps import programs

HERE, MODEL, RANDOM = Path(__file__).parent, rsa.Generics(), np.random.default_rng(7)
BY_CONTEXT = {"by": {"sig_weights": "context"}}


def row(feature, work, floor_name, floor, rounds):
    cold = once(work)[0]
    floor()
    seconds = race({"ours": work, "floor": floor}, min(rounds, 3) if cold < 10 else 1)
    return {
        "feature": feature,
        "cold, s": f"{cold:.2g}" if cold < 10 else f"{cold:.0f}",
        "warm, s": f"{seconds['ours']:.2g}",
        "peer or floor": floor_name,
        "its time, s": f"{seconds['floor']:.2g}",
        "ratio": f"{seconds['ours'] / seconds['floor']:.1f}",
    }


def table(title, cases, rounds):
    with tempfile.TemporaryDirectory() as folder:
        rows = []
        for case in cases(Path(folder)):
            jax.clear_caches()
            rows.append(row(*case, rounds))
            print(*rows[-1].values(), sep=" | ", file=sys.stderr, flush=True)
        show(title, rows)


def line(count):
    return np.linspace(0.03, 0.97, count)


def filling(result):
    """What no sweep can beat: NumPy writing one exponential for each number of its result, into fresh memory."""
    return "np.exp of as many numbers", functools.partial(np.exp, np.zeros(result.nbytes // 4, np.float32))


def trials(count, groups):
    prevalence, group = RANDOM.choice(MODEL.bins[1:], count), RANDOM.integers(groups, size=count)
    rate = 1 / (1 + np.exp(1 + np.sin(group) - 4 * prevalence))
    return pd.DataFrame({"context": group, "prevalence": prevalence, "response": 1 * (RANDOM.random(count) < rate)})


def sweep_cases(folder):
    one = MODEL.predict()
    programs._compiled.cache_clear()
    rebuilt = "making its Dataset", lambda: xr.Dataset({k: (v.dims, v.values) for k, v in one.items()}, one.coords)
    yield "`predict`, one or in a loop", lambda: MODEL.predict(potential=RANDOM.random(), alpha1=1.3), *rebuilt
    game = rsa.gallery.hyperbole()
    yield "`predict`, hyperbole", lambda: game.predict(alpha=RANDOM.random()), *rebuilt
    yield "making that game", rsa.gallery.hyperbole, *rebuilt
    sweeps = {
        f"{count:,} priors": (MODEL, {"potential": line(count // 70), "concentration": 1 + 20 * line(70)})
        for count in (7_000, 7_000_000)
    }
    grid = {"potential": line(310), "mean_when_present": line(290)}
    for output in ("log_endorsement", "prior", "l1_prevalence", "l1_threshold", "l1_sig", "l0", "s1", "l1"):
        sweeps[f"`{output}` of 89,900 priors"] = MODEL, grid | {"outputs": output}
    sweeps |= {
        f"3 million of `{name}` alone": (MODEL, {name: 5 * line(3 * 10**6)}) for name in ("alpha1", "alpha2", "cost")
    }
    sweeps["1,000 bins, 9,000 priors"] = (
        rsa.Generics(bins=1000),
        {"potential": line(90), "mean_when_present": line(100)},
    )
    sweeps["a game of depth 5, 300,000 alphas"] = rsa.gallery.reference_game(5), {"alpha": 3 * line(300_000)}
    for name, (model, values) in sweeps.items():
        work = functools.partial(rsa.sweep, model, **values)
        size = rsa.sweep(model, **values, lazy=True).reset_coords(drop=True)
        yield f"`sweep`, {name}", work, *filling(size)
    for count in (1_300, 130_000):
        result = rsa.sweep(MODEL, potential=line(count // 13), cost=line(13))
        frame, path = result["endorsement"].reset_coords(drop=True).to_dataframe(), folder / "x.csv"
        saving = functools.partial(rsa.save, result, path, overwrite=True)
        yield f"`save`, {len(frame):,} rows of CSV", saving, "pandas", functools.partial(frame.to_csv, path)

    def drawn(draw):
        figure = Figure(layout="constrained")
        draw(figure.add_subplot())
        figure.savefig(folder / "x.png")

    values = rsa.sweep(MODEL, potential=line(700), cost=line(700))["endorsement"][..., 3]
    ours, theirs = (lambda ax: rsa.plots.heat_map(values, ax)), (lambda ax: values.plot(ax=ax))
    yield "`plots.heat_map`, 700 × 700", lambda: drawn(ours), "xarray's plot", lambda: drawn(theirs)


def fit_cases(folder):
    usual = "`fit` of the context counts", functools.partial(rsa.fit, MODEL, COUNTS, **BY_CONTEXT)
    for count in (10**4, 10**6):
        trials(count, 3).to_csv(path := folder / f"{count}.csv", index=False)
        fixed = {"potential": 0.9, "mean_when_present": 0.5, "concentration": 5, "sig_weights": [1, 1, 1]}
        work = functools.partial(rsa.fit, MODEL, path, fixed=fixed | {"alpha1": 1, "alpha2": 1})
        yield f"reading and scoring {count:,} trials", work, "pandas reading them", functools.partial(pd.read_csv, path)
    for groups in (30, 300):
        work = functools.partial(rsa.fit, MODEL, trials(200 * groups, groups), by={"cost": "context"})
        yield f"`fit`, a cost for each of {groups} groups", work, *usual
    fitted = usual[1]()
    yield "`compare`, 15 folds", lambda: rsa.compare(fitted), *usual
    comparison = rsa.compare(fitted)
    yield "`report`", lambda: rsa.report(folder / "x.html", fitted, comparison=comparison, overwrite=True), *usual
    for size in (7, 70):
        truth = (RANDOM.random((size, size)) < 0.3) | np.eye(size, dtype=bool)
        game = rsa.Game(xr.DataArray(truth, dims=["utterance", "state"]))
        design = rsa.Analysis(game, pd.DataFrame({"utterance": range(size)}), likelihood=rsa.Choice(lapse=True))
        work = functools.partial(
            rsa.fit, game, rsa.simulate(design, {"alpha": 2, "lapse": 0.1}), likelihood=design.likelihood
        )
        yield f"`fit`, choices in a game of {size} × {size}", work, *usual


def bert_cases(folder):
    run, chunks = sbert.train(preset="fast"), sbert.world()
    asked = chunks[chunks["current"] != ""].assign(
        current=lambda rows: rows["current"].str.replace(r"\w+$", "[MASK]", regex=True)
    )
    for count in (100, 100_000):
        asked.sample(count, replace=True, random_state=0).to_csv(path := folder / f"{count}.csv", index=False)
        work = functools.partial(sbert.predict, run, path)
        yield f"`predict`, {count:,} questions", work, "pandas reading them", functools.partial(pd.read_csv, path)
    usual = "`train`, fast preset", functools.partial(sbert.train, preset="fast")
    yield "`attention` of a run", lambda: sbert.attention(run), *usual
    sbert.world("home").to_csv(path := folder / "home.csv", index=False)
    work = functools.partial(sbert.train, path, epochs=1, masks_per_chunk=1)
    yield "loading 15,759 chunks, one short epoch, scores", work, *usual


def process(folder, *arguments):
    """A whole process, with its own cache of compiled code."""
    cache = tempfile.mkdtemp(dir=folder)
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": cache, "PYTHONPATH": str(HERE.parent)}
    environment["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    command = list(map(str, arguments))
    return lambda: subprocess.run(command, env=environment, cwd=folder, check=True, capture_output=True) and None


def command_cases(folder):
    def python(code):
        return process(folder, sys.executable, "-c", code)

    def command(package, text):
        return process(folder, sys.executable, "-m", package, *text.split())

    bare, loaded = ("Python starting", python("")), ("importing JAX", python("import jax"))
    for package in ("rsa_jax", "sbert_flax"):
        yield f"`import {package}`", python(f"import {package}"), *bare
        yield (
            f"`{package.replace('_', '-')} --help`",
            command(package, "--help"),
            "importing typer",
            python("import typer"),
        )
    peer = loaded
    if (webppl := HERE / "node_modules/.bin/webppl").exists():
        job = {"bins": MODEL.bins.tolist(), "thresholds": [1] * 10, "alpha1": 1, "alpha2": 1, "cost": 0}
        job["settings"] = [{"potential": 0.9, "mean_when_present": 0.5, "concentration": 5}]
        peer = "WebPPL", process(folder, webppl, HERE / "generics.wppl", "--", "--job", json.dumps(job))
    yield "`rsa-jax predict`", command("rsa_jax", "predict --potential .9"), *peer
    rsa.gallery.reference_game().predict()["l0"].to_pandas().to_csv(folder / "words.csv")
    yield "`rsa-jax predict`, a game", command("rsa_jax", "predict --meaning words.csv"), *loaded
    for count in (100, 10_000):
        text = f"sweep --potential 0.01:1:{count} --cost 0:1:1000 --out x.nc --overwrite"
        yield f"`rsa-jax sweep`, {count * 1000:,} points to .nc", command("rsa_jax", text), *loaded
    theirs = (
        "import jax; jax.config.update('jax_enable_x64', True); from benchmarks.memo_fit import scipy_fit;"
        "scipy_fit(128)()"
    )
    yield (
        "`rsa-jax fit`",
        command("rsa_jax", f"fit {COUNTS} --by sig_weights=context"),
        "memo and SciPy",
        python(theirs),
    )
    yield "`rsa-jax compare`", command("rsa_jax", f"compare {COUNTS} --by sig_weights=context"), *loaded
    yield "`sbert-flax train`", command("sbert_flax", "train --out run --overwrite"), *loaded
    sbert.world().head(50).assign(vision="[MASK]").to_csv(folder / "questions.csv", index=False)
    yield "`sbert-flax predict`", command("sbert_flax", "predict run questions.csv"), *loaded
    yield "`sbert-flax attention`", command("sbert_flax", "attention run --out looks --overwrite"), *loaded


def refits(_):
    compilations, sizes = [], []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, *_, **__: compilations.append(event) if "backend_compile" in event else None
    )
    for _ in range(201):
        rsa.fit(MODEL, trials(2400, 3), **BY_CONTEXT)
        sizes.append((len(compilations), psutil.Process().memory_info().rss / 1e6))
    rows = [{"fits": at + 1, "compilations": sizes[at][0], "MB": f"{sizes[at][1]:.0f}"} for at in (0, 20, 100, 200)]
    show("Refitting new data of one shape", rows)


def sweeps(rounds):
    table("Predictions, sweeps and files", sweep_cases, rounds)


def fits(rounds):
    table("Fits", fit_cases, rounds)


def bert(rounds):
    table("Subjective BERT", bert_cases, rounds)


def commands(rounds):
    table("Whole processes", command_cases, rounds)


if __name__ == "__main__":
    main(__doc__, sweeps, fits, bert, commands, refits)
