"""Classic models against the same ones in memo, in one run: python -m benchmarks.games [PART ...]

It stops with an error if memo's numbers differ from ours.
"""

import functools
import math
import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr

import rsa_jax as rsa
from benchmarks.timing import agree, fastest, main, once, race, show

# memo runs fastest on a few points at a time. The batch with about the best of these many entries is used.
MEMO_ENTRIES = (2**14, 2**16, 2**18, 2**20, 2**22)


def reference(size):
    random = np.random.default_rng(0)
    truth = (random.random((size, size)) < 0.3) | np.eye(size, dtype=bool)
    return rsa.Game(
        xr.DataArray(truth, dims=["utterance", "state"]), 0.2 + random.random(size), cost=random.random(size)
    )


def adjectives(count):
    prices = 1.5 + 3 * np.arange(count)
    return rsa.gallery.adjectives(dict(zip(prices, prices * np.exp(-prices / (0.4 * count)), strict=True)))


# memo's name for the model, ours, the output, the latent, and the tables that memo takes before alpha.
CASES = {
    "reference game, 50 × 50": ("reference", lambda: reference(50), "l1", None, "meaning prior cost"),
    "reference game, 1,000 × 1,000": ("reference", lambda: reference(1000), "l1", None, "meaning prior cost"),
    "hyperbole": ("hyperbole", rsa.gallery.hyperbole, "l1_state", "qud", "meaning prior literal_prior qud cost"),
    "adjectives, 80 prices": ("adjectives", lambda: adjectives(80), "l1_state", "threshold", "prior cost"),
    "politeness": ("politeness", rsa.gallery.white_lies, "l1", "phi", "meaning prior value phi cost"),
}


def memo_sweep(form, tables, name, values, batch):
    @jax.jit
    def run(tables, values):
        return jax.lax.map(lambda value: form(**tables | {name: value}), values, batch_size=batch)

    arguments = jax.device_put((tables, values))
    return lambda: np.asarray(run(*arguments))


def row(title, swept, entries, rounds):
    family, make, output, latent, names = CASES[title]
    model = make()
    sizes = [len(model.axes[axis]) if axis else 1 for axis in ("utterance", "state", latent)]
    count, each = max(entries // math.prod(sizes), 8), math.prod(sizes)
    # memo needs alpha × utility to stay within float32's exponent.
    values = {"alpha": np.linspace(0.5, 8, count), "prior": np.random.default_rng(1).random((count, sizes[1])) + 0.2}
    known = {"prior": np.ones(sizes[1])} | {p.name: p.default for p in model.parameters} | model.kernel.args[0]
    tables = {name: jnp.asarray(known[name], float) for name in names.split()} | {"alpha": 2.0}

    ours = functools.partial(rsa.sweep, model, {"alpha": 2, swept: values[swept]}, outputs=output)
    first, result = once(ours)
    module = runpy.run_path(str(Path(__file__).parent / "memo_games.py"), init_globals={"SIZES": sizes})
    batches = sorted({min(max(most // each, 1), count) for most in MEMO_ENTRIES})
    forms = [module[f"{family}_{style}"] for style in ("nested", "flat")]
    theirs, their_first = fastest(memo_sweep(form, tables, swept, values[swept], b) for form in forms for b in batches)
    gap = agree(f"memo ({title})", result[output].values, theirs(), 2e-5)
    del result
    seconds = race({"ours": ours, "memo": theirs}, rounds)
    return {
        "model": title,
        "points": f"{count:,}",
        "ours, points/s": f"{count / seconds['ours']:,.0f}",
        "× memo": round(seconds["memo"] / seconds["ours"], 1),
        "first call, s: ours / memo": f"{first:.1f} / {their_first:.1f}",
        "largest gap": f"{gap:.0e}",
    }


def table(title, rows):
    show(title, rows)
    print(f"\nGeometric mean: {math.prod(row['× memo'] for row in rows) ** (1 / len(rows)):.1f} × memo")


def alphas(rounds):
    table("Sweeps of alpha, float32", [row(title, "alpha", 5 * 10**7, rounds) for title in CASES])


def priors(rounds):
    table("Sweeps of the prior, float32", [row(title, "prior", 2 * 10**7, rounds) for title in list(CASES)[:4]])


def small(rounds):
    table("Small sweeps of alpha, float32", [row(title, "alpha", 10**6, rounds) for title in CASES])


if __name__ == "__main__":
    main(__doc__, alphas, priors, small)
