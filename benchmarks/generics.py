"""The generics model against memo and WebPPL, in one run: python -m benchmarks.generics [PART ...]

It stops with an error if any peer's numbers differ from ours. It runs on whatever device JAX has, and both sides
bring their results to the host.
"""

import functools
import json
import math
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import rsa_jax as rsa
from benchmarks.memo_fit import memo_forms, plain_prior, scipy_fit
from benchmarks.timing import agree, fastest, main, once, race, show
from rsa_jax.compiling import compiler_options
from rsa_jax.inference import binding, descent, search
from rsa_jax.sweeps import programs

HERE = Path(__file__).parent
SPEAKERS = {"alpha1": 1.7, "alpha2": 2.3, "cost": 0.1}
PRIOR = ("potential", "mean_when_present", "concentration")
# Bins, the values of each of the prior's three parameters, and weightings.
SWEEPS = [
    (10, (20, 10, 10), 500),
    (10, (100, 100, 20), 1),
    (100, (20, 10, 1), 200),
    (100, (10, 10, 10), 1000),
    (100, (20, 20, 10), 1),
    (100, (50, 40, 20), 1),
]
# memo's tables outgrow the cache, so it runs fastest on a few priors at a time. The best of these is used.
MEMO_BATCHES = (4, 32, 256, 2048)
# The nested form at 100 bins would take minutes, so it is timed on the first priors only.
MOST_NESTED_WORK = 4 * 10**8
# Gradients are timed as an optimiser uses them, this many in one compiled loop.
STEPS = 10


def model_with(bins):
    return rsa.Generics() if bins == 10 else rsa.Generics(bins=bins)


def grid_of(counts, weightings):
    ranges = [(0.02, 0.98), (0.1, 0.9), (2, 30)]
    grid = {name: np.linspace(*ends, count) for name, ends, count in zip(PRIOR, ranges, counts, strict=True)}
    weights = np.random.default_rng(0).dirichlet(np.ones(3), weightings)
    return grid | {"sig_weights": weights if weightings > 1 else weights[0]}


def sig_table(model):
    sigs = np.array(list(model.sigs.values()))
    return sigs / sigs.sum(1, keepdims=True)


def memo_sweep(form, batch, priors, thresholds):
    """memo is spared the priors and the mixing of sigs: they are ready on the device."""

    @jax.jit
    def run(priors, thresholds, speakers):
        def one_prior(prior):
            return jax.vmap(lambda mixed: form(prior, mixed, *speakers))(thresholds)

        return jax.lax.map(one_prior, priors, batch_size=batch)

    arguments = jax.device_put((priors, thresholds, tuple(SPEAKERS.values())))
    return lambda: np.asarray(run(*arguments))


def sweep_row(bins, counts, weightings, rounds):
    model, grid = model_with(bins), grid_of(counts, weightings)
    count = math.prod(counts)
    with jax.enable_x64(True):
        mesh = (jnp.asarray(axis.ravel()) for axis in np.meshgrid(*(grid[name] for name in PRIOR), indexing="ij"))
        priors = np.asarray(plain_prior(model.bins, *mesh))
    thresholds = np.atleast_2d(grid["sig_weights"]) @ sig_table(model)

    rivals = {"ours": functools.partial(rsa.sweep, model, grid | SPEAKERS)}
    programs._compiled.cache_clear()
    jax.clear_caches()
    first, share = {"ours": once(rivals["ours"])[0]}, {"ours": 1, "tuned": 1}
    ours = rsa.sweep(model, grid | SPEAKERS)["endorsement"].values.reshape(count, weightings, bins)
    share["nested"] = min(count, max(MOST_NESTED_WORK // (weightings * bins**2), 32)) / count
    gaps = []
    for name, form in memo_forms(bins).items():
        some = priors[: round(count * share[name])]
        # Past 2^28 entries a batch's tables take gigabytes, and it is never the fastest.
        batches = [batch for batch in MEMO_BATCHES if batch <= len(some) and batch * weightings * bins**2 <= 2**28]
        rivals[name], first[name] = fastest(memo_sweep(form, batch, some, thresholds) for batch in batches)
        # In float32 memo answers 0 where prior ** alpha2 underflows, so those bins are checked in float64, on a sample.
        sample = np.random.default_rng(0).choice(count, 64, replace=False)
        with jax.enable_x64(True):
            exact = np.asarray(memo_sweep(form, 4, priors[sample], thresholds)())
        gaps.append(agree(f"memo ({name})", ours[sample], exact, 1e-5))
        held = np.broadcast_to(some[:, None] > 1e-12, (len(some), weightings, bins))
        agree(f"memo ({name}) in float32", ours[: len(some)][held], np.asarray(rivals[name]())[held], 1e-4)
    del ours, held

    seconds = {name: time / share[name] for name, time in race(rivals, rounds).items()}
    return {
        "bins": bins,
        "priors × weightings": f"{count:,} × {weightings:,}",
        "ours, M/s": f"{count * weightings / seconds['ours'] / 1e6:.3g}",
        "× nested memo": f"{seconds['nested'] / seconds['ours']:.0f}",
        "× tuned memo": f"{seconds['tuned'] / seconds['ours']:.0f}",
        "first call, s: ours / tuned memo": f"{first['ours']:.1f} / {first['tuned']:.1f}",
        "largest gap": f"{max(gaps):.0e}",
    }


def sweeps(rounds):
    show("Sweeps, float32", [sweep_row(*case, rounds) for case in SWEEPS])


def gradient_row(bins, starts, rounds):
    """What each step of `fit` evaluates: the loss on the context counts and its gradient, for every start."""
    model = model_with(bins)
    counts = rsa.datasets.context_counts().drop(columns="context").groupby("prevalence", as_index=False).sum()
    task = jax.device_put(binding.bind(rsa.Analysis(model, counts)).problem)
    untied = jax.device_put(search.tie(task, search.nestings(task)[-1]))
    angles = jnp.asarray(np.random.default_rng(0).uniform(0.2, 0.5, (starts, task.size)))
    endorsed, rejected = counts["endorsed"].to_numpy(), (counts["trials"] - counts["endorsed"]).to_numpy()

    def memo_gradient(form, batch):
        def loss(angles):
            values = {name: value.squeeze() for name, value in task.values(angles[:, None], jnp).items()}
            prior = plain_prior(model.bins, *(values[name] for name in PRIOR))
            curve = form(prior, values["sig_weights"] @ sig_table(model), values["alpha1"], values["alpha2"], 0.0)
            rate = jnp.interp(counts["prevalence"].to_numpy(), model.bins, curve)
            return -(endorsed @ jnp.log(rate) + rejected @ jnp.log1p(-rate))

        return lambda angles: jax.lax.map(jax.value_and_grad(loss), angles, batch_size=batch)

    def ours(angles):
        loss, gradient, trusted = descent.loss_and_gradient(task, untied, angles, shortcut=True)
        return jnp.where(trusted, loss, jnp.nan), gradient

    def in_a_loop(evaluate, options=None):
        def step(angles, _):
            loss, gradient = evaluate(angles)
            return angles - 1e-8 * gradient, (loss, gradient)

        run = jax.jit(lambda angles: jax.lax.scan(step, angles, length=STEPS)[1], compiler_options=options)
        return functools.partial(run, angles)

    rivals, first, gaps = {"ours": in_a_loop(ours, compiler_options())}, {}, []
    first["ours"], found = once(rivals["ours"])
    for name, form in memo_forms(bins).items():
        rivals[name], first[name] = fastest(in_a_loop(memo_gradient(form, batch)) for batch in (8, 64, starts))
        gaps += map(functools.partial(agree, f"memo ({name})", tolerance=1e-7), found, rivals[name]())
    seconds = {name: time / STEPS for name, time in race(rivals, rounds).items()}
    return {
        "bins": bins,
        "starts": f"{starts:,}",
        "ours, ms": f"{seconds['ours'] * 1e3:.2f}",
        "× nested memo": f"{seconds['nested'] / seconds['ours']:.0f}",
        "× tuned memo": f"{seconds['tuned'] / seconds['ours']:.0f}",
        "first call, s: ours / tuned memo": f"{first['ours']:.1f} / {first['tuned']:.1f}",
        "largest gap": f"{max(gaps):.0e}",
    }


def gradients(rounds):
    with jax.enable_x64(True):
        show("Value and gradient, float64", [gradient_row(bins, 192, rounds) for bins in (10, 100)])


def fits(rounds):
    model, counts = rsa.Generics(), rsa.datasets.context_counts()
    with jax.enable_x64(True):
        rivals = {
            "rsa_jax": lambda: rsa.fit(model, counts, by={"sig_weights": "context"}).log_likelihood,
            "tuned memo and SciPy, 128 starts": scipy_fit(128),
        }
        first = {name: once(work) for name, work in rivals.items()}
        agree("The fit by memo and SciPy", *(score for _, score in first.values()), 1e-5)
        seconds = race(rivals, min(rounds, 3))
    rows = [
        {
            "fit": name,
            "log-likelihood": f"{score:.2f}",
            "first call, s": f"{cold:.1f}",
            "later, s": f"{seconds[name]:.2f}",
        }
        for name, (cold, score) in first.items()
    ]
    show("Fitting sig weights by context", rows)


def webppl(rounds):
    program = HERE / "node_modules" / ".bin" / "webppl"
    if not program.exists():
        sys.exit("WebPPL is not installed. Run: npm install --prefix benchmarks")
    rows = []
    for bins, counts in ((10, (10, 10, 5)), (100, (2, 2, 2))):
        model, grid = model_with(bins), grid_of(counts, 1)
        ours = rsa.sweep(model, grid | SPEAKERS, dtype="float64")["endorsement"].stack(setting=PRIOR).T
        job = SPEAKERS | {
            "bins": model.bins.tolist(),
            "thresholds": (grid["sig_weights"] @ sig_table(model)).tolist(),
            "settings": [dict(zip(PRIOR, setting, strict=True)) for setting in ours["setting"].values],
        }
        command = [program, HERE / "generics.wppl", "--", "--job", json.dumps(job)]
        theirs = json.loads(subprocess.run(command, capture_output=True, check=True, text=True).stdout.splitlines()[0])
        gap = agree("WebPPL", ours.values, np.array(theirs["endorsement"]), 1e-9)
        same = race({"ours": functools.partial(rsa.sweep, model, grid | SPEAKERS, dtype="float64")}, rounds)["ours"]
        rows.append(
            {
                "bins": bins,
                "priors": len(ours),
                "WebPPL, configurations/s": f"{len(ours) / theirs['seconds']:.3g}",
                "ours on the same small job, × WebPPL": f"{theirs['seconds'] / same:,.0f}",
                "largest gap": f"{gap:.0e}",
            }
        )
    show("WebPPL, float64, without its start-up", rows)


def memory(_):
    rows = []
    for bins, counts, weightings in [*SWEEPS[:2], (10, (200, 10, 10), 2500), (100, (200, 100, 100), 1)]:
        command = [sys.executable, "-m", "benchmarks.sweep_memory", json.dumps([bins, counts, weightings])]
        output, peak = json.loads(subprocess.run(command, capture_output=True, check=True, text=True).stdout)
        rows.append(
            {
                "bins": bins,
                "priors × weightings": f"{math.prod(counts):,} × {weightings:,}",
                "output, MB": f"{output / 1e6:,.0f}",
                "peak beyond idle, MB": f"{peak / 1e6:,.0f}",
                "1.5 × output + 300 MB": f"{1.5 * output / 1e6 + 300:,.0f}",
            }
        )
    show("Memory of a first sweep, compiling included", rows)


if __name__ == "__main__":
    main(__doc__, sweeps, gradients, fits, webppl, memory)
