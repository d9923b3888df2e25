"""Every feature as users call it, beside a peer or a floor: python -m benchmarks.features [PART ...]

*Cold* is a first call, with no compiled code kept. *Warm* is a later one. The ratio is warm time over the floor's.
"""

import functools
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
from benchmarks.made_up import RANDOM, questions, trials
from benchmarks.memo_fit import COUNTS, memo_forms
from benchmarks.processes import command_cases
from benchmarks.timing import agree, fastest, main, once, race, show
from rsa_jax.sweeps import programs

MODEL = rsa.Generics()
BY_CONTEXT = {"by": {"sig_weights": "context"}}


def row(feature, work, floor_name, floor, rounds):
    cold = once(work)[0]
    floor()
    seconds = race({"ours": work, "floor": floor}, rounds if cold < 8 else 2)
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


def fetched(work, *arguments):
    return np.asarray(work(*arguments))


def against_memo():
    """Jobs that memo does as they stand. It is handed its priors ready on the device, and labels nothing."""
    forms = memo_forms(10, ("tuned", "literal", "first_speaker"))
    even = jax.device_put((MODEL.predict()["prior"].values, np.full(10, 0.1)))
    ours = jax.jit(lambda alpha: MODEL.apply(alpha1=alpha, sig_weights=[1, 0, 1]))
    theirs = jax.jit(lambda alpha, *tables: forms["tuned"](*tables, alpha, 1.0, 0.0))
    agree("memo", ours(1.3), np.asarray(theirs(1.3, *even)), 1e-5)
    yield "`apply` under `jit`, in a loop", lambda: ours(1.3), "memo", lambda: theirs(1.3, *even)
    for output, count, form in (
        ("endorsement", 70, lambda prior: forms["tuned"](prior, even[1], 1.0, 1.0, 0.0)),
        ("l0", 900, forms["literal"]),
        ("s1", 900, lambda prior: forms["first_speaker"](prior, 1.0, 0.0).T),
    ):
        grid = {"potential": line(100), "mean_when_present": line(count), "sig_weights": [1, 0, 1]}
        priors = jax.device_put(rsa.sweep(MODEL, grid, outputs="prior")["prior"].values.reshape(-1, 10))
        ways = (jax.jit(functools.partial(jax.lax.map, form, batch_size=size)) for size in (256, 4096, len(priors)))
        peer = fastest(functools.partial(fetched, way, priors) for way in ways)[0]
        work = functools.partial(rsa.sweep, MODEL, grid, outputs=output)
        agree("memo", work()[output].values.ravel(), peer().ravel(), 1e-5)
        programs._compiled.cache_clear()
        yield f"`sweep`, `{output}` of {len(priors):,} priors", work, "memo", peer


def sweep_cases(folder):
    one = MODEL.predict()
    programs._compiled.cache_clear()
    rebuilt = "making its Dataset", lambda: xr.Dataset({k: (v.dims, v.values) for k, v in one.items()}, one.coords)
    yield "`predict`, one or in a loop", lambda: MODEL.predict(potential=RANDOM.random(), alpha1=1.3), *rebuilt
    game = rsa.gallery.hyperbole()
    yield "`predict`, hyperbole", lambda: game.predict(alpha=RANDOM.random()), *rebuilt
    yield "making that game", rsa.gallery.hyperbole, *rebuilt
    yield "making that game", rsa.gallery.hyperbole, "tracing its kernel", lambda: jax.eval_shape(lambda: game.apply())
    yield from against_memo()
    sweeps = {
        f"{count:,} priors": (MODEL, {"potential": line(count // 70), "concentration": 1 + 20 * line(70)})
        for count in (7_000, 7_000_000)
    }
    grid = {"potential": line(310), "mean_when_present": line(290)}
    for output in ("log_endorsement", "prior", "l1_prevalence", "l1_threshold", "l1_sig", "l1"):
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

    def drawn(draw, values):
        figure = Figure(layout="constrained")
        draw(values, ax=figure.add_subplot())
        figure.savefig(folder / "x.png")

    for side in (70, 700):
        values = rsa.sweep(MODEL, potential=line(side), cost=line(side))["endorsement"][..., 3]
        ours, theirs = (functools.partial(drawn, draw, values) for draw in (rsa.plots.heat_map, xr.plot.pcolormesh))
        yield f"`plots.heat_map`, {side} × {side}", ours, "xarray's plot", theirs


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
    for data, folds in ((COUNTS, 15), (trials(40_000, 17), 153)):
        refit = functools.partial(rsa.fit, MODEL, data, **BY_CONTEXT)
        fitted = refit()
        yield f"`compare`, {folds} folds", functools.partial(rsa.compare, fitted), "one `fit` of those data", refit
        parts = {"comparison": rsa.compare(fitted), "overwrite": True}
        work = functools.partial(rsa.report, folder / "x.html", fitted, **parts)
        yield f"`report`, {folds} items", work, "one `fit` of those data", refit
    for size in (7, 70):
        truth = (RANDOM.random((size, size)) < 0.3) | np.eye(size, dtype=bool)
        game = rsa.Game(xr.DataArray(truth, dims=["utterance", "state"]))
        design = rsa.Analysis(game, pd.DataFrame({"utterance": range(size)}), likelihood=rsa.Choice(lapse=True))
        work = functools.partial(
            rsa.fit, game, rsa.simulate(design, {"alpha": 2, "lapse": 0.1}), likelihood=design.likelihood
        )
        yield f"`fit`, choices in a game of {size} × {size}", work, *usual


def bert_cases(folder):
    run = sbert.train(preset="fast")
    for count in (100, 100_000):
        questions(count).to_csv(path := folder / f"{count}.csv", index=False)
        work = functools.partial(sbert.predict, run, path)
        yield f"`predict`, {count:,} questions", work, "pandas reading them", functools.partial(pd.read_csv, path)
    usual = "`train`, fast preset", functools.partial(sbert.train, preset="fast")
    yield "`attention` of a run", lambda: sbert.attention(run), *usual
    sbert.world("home").to_csv(path := folder / "home.csv", index=False)
    work = functools.partial(sbert.train, path, epochs=1, masks_per_chunk=1)
    yield "loading 15,759 chunks, one short epoch, scores", work, *usual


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
