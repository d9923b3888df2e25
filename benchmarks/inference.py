"""Inference on the generics study, beside memo with NumPyro: python -m benchmarks.inference DATA [PART ...]"""

import argparse
import dataclasses
import functools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pandas as pd
from numpyro.infer import MCMC, NUTS
from numpyro.infer.util import potential_energy

import rsa_jax as rsa
from benchmarks.bert import peak_megabytes
from benchmarks.timing import once, race, show
from rsa_jax.compiling import compiler_options
from rsa_jax.inference import nuts
from rsa_jax.inference.binding import bind

CHAINS, WARMUP, DRAWS, STEPS = 4, 500, 1_000, 500
PEERS = {"memo + NumPyro, usual": False, "memo + NumPyro, tuned": True}


def gradients(study, rounds):
    from benchmarks.memo_study import model_of

    problem = bind(study.analysis()).problem
    point = jnp.asarray(np.random.default_rng(0).uniform(-1, 1, problem.size))

    def theirs(model, free):
        # Our concentrations start at 0.001 and theirs at 0, which is most of the gap.
        named = {unknown.name: free[place] for unknown, _, place in problem.blocks()}
        return potential_energy(model, (), {}, named | {"alpha": named["alpha"][0]})

    def in_a_loop(potential, options=None):
        def step(free, _):
            slope = jax.grad(potential)(free)
            return free - 1e-12 * slope, None

        return functools.partial(
            jax.jit(lambda free: jax.lax.scan(step, free, length=STEPS)[0], compiler_options=options), point
        )

    potentials = {"rsa_jax": functools.partial(nuts.potential, jax.device_put(problem))}
    potentials |= {name: functools.partial(theirs, model_of(study, tuned)) for name, tuned in PEERS.items()}
    slopes = {name: jax.jit(jax.grad(potential))(point) for name, potential in potentials.items()}
    gaps = {
        name: float(np.abs(slope - slopes["rsa_jax"]).max() / np.abs(slope).max()) for name, slope in slopes.items()
    }
    if not max(gaps.values()) < 1e-4:
        raise SystemExit(f"The gradients differ: {gaps}")
    rivals = {
        name: in_a_loop(one, compiler_options() if name == "rsa_jax" else None) for name, one in potentials.items()
    }
    first = {name: once(work)[0] for name, work in rivals.items()}
    seconds = race(rivals, rounds)
    return [
        {
            "contender": name,
            "gradients/s": f"{STEPS / seconds[name]:,.0f}",
            "ours ×": f"{seconds[name] / seconds['rsa_jax']:.1f}",
            "compiling, s": f"{first[name] - seconds[name]:.1f}",
            "relative gap": f"{gaps[name]:.0e}",
        }
        for name in rivals
    ]


def sampling(study, _):
    """Against the tuned peer alone, with its chains in parallel. Ours is the whole public `sample`, checks included."""
    from benchmarks.memo_study import model_of

    best, model = rsa.fit(study.analysis()), model_of(study, tuned=True)

    @jax.pmap
    def chains(key):
        run = MCMC(NUTS(model), num_warmup=WARMUP, num_samples=DRAWS, progress_bar=False)
        run.run(key)
        return run.get_samples()

    def theirs(seed):
        draws = jax.device_get(chains(jax.random.split(jax.random.PRNGKey(seed), CHAINS)))
        return min(numpyro.diagnostics.effective_sample_size(one).min() for one in draws.values()), draws[
            "alpha"
        ].mean()

    def ours(seed):
        summary = rsa.sample(best, chains=CHAINS, warmup=WARMUP, draws=DRAWS, seed=seed).summary
        return summary["ess"].min(), summary["mean"][0]

    rivals = {"rsa_jax": ours, "memo + NumPyro, tuned": theirs}
    first, later = ({name: once(functools.partial(work, seed)) for name, work in rivals.items()} for seed in (0, 1))
    if np.ptp([alpha for _, (_, alpha) in later.values()]) > 0.02:
        raise SystemExit(f"The posteriors differ: {later}")
    rates = {name: ess / seconds for name, (seconds, (ess, _)) in later.items()}
    return [
        {
            "contender": name,
            "first call, s": f"{first[name][0]:.0f}",
            "later, s": f"{seconds:.1f}",
            "fewest effective draws": f"{ess:,.0f}",
            "a second": f"{rates[name]:.0f}",
            "ours ×": f"{rates['rsa_jax'] / rates[name]:.1f}",
            "mean alpha": f"{alpha:.3f}",
        }
        for name, (seconds, (ess, alpha)) in later.items()
    ]


def _timed_at(study, items, trials):
    def copied(table, column, count):
        return pd.concat([table.assign(**{column: table[column].astype(str) + f" {copy}"}) for copy in range(count)])

    more = copied(copied(study.trials, "property", items), "participant", trials)
    analysis = dataclasses.replace(study, trials=more, ratings=copied(study.ratings, "property", items)).analysis()
    row = {"items": 30 * items, "trials": f"{len(more):,}"}
    for name, work in {"fit": lambda: rsa.fit(analysis), "30 folds": lambda: rsa.compare(analysis, groups=30)}.items():
        row[f"{name}: first / later, s"] = f"{once(work)[0]:.1f} / {once(work)[0]:.1f}"
    return row | {"peak, MB": peak_megabytes()}


def growth(study, _):
    rows = []
    for sizes in [(1, 1), (10, 1), (1, 10)]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            rows.append(process.submit(_timed_at, study, *sizes).result())
    return rows


def main():
    parts = {part.__name__: part for part in (gradients, sampling, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder of Tessler and Goodman's data")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default, all")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    numpyro.set_host_device_count(CHAINS)
    numpyro.enable_x64()
    study = rsa.studies.load("generics", options.data)
    for name in options.parts or parts:
        show(name, parts[name](study, options.rounds))


if __name__ == "__main__":
    main()
