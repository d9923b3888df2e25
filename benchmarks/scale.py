"""Sweeps beyond memory and one process: python -m benchmarks.scale [PART ...]

It stops with an error if a lazy, stored or distributed result differs from the one in memory.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil

import rsa_jax as rsa
from benchmarks.timing import agree, main, once, race, show
from rsa_jax.support import machine

MODEL = rsa.Generics()


def grid(priors, weightings):
    weights = np.random.default_rng(0).dirichlet(np.ones(3), weightings)
    return {
        "potential": np.linspace(0.02, 0.98, priors // 1000),
        "mean_when_present": np.linspace(0.1, 0.9, 50),
        "concentration": np.linspace(2, 30, 20),
        "sig_weights": weights if weightings > 1 else weights[0],
    }


def reduced(values, how, **options):
    result = rsa.sweep(MODEL, values, **options)["endorsement"]
    return getattr(result, how)([dim for dim in result.dims if dim not in ("potential", "prevalence")]).values


def lazy(rounds):
    rows = []
    for priors, weightings in ((100_000, 500), (20_000_000, 1)):
        values = grid(priors, weightings)
        for how in ("mean", "max"):
            rivals = {
                "alone": lambda values=values: rsa.sweep(MODEL, values),
                "memory": lambda values=values, how=how: reduced(values, how),
                "lazy": lambda values=values, how=how: reduced(values, how, lazy=True),
            }
            gap = agree("The lazy reduction", rivals["memory"](), rivals["lazy"](), 1e-3)
            seconds = race(rivals, min(rounds, 3))
            rows.append(
                {
                    "priors × weightings": f"{priors:,} × {weightings:,}",
                    "reduction": how,
                    "lazy, M/s": f"{priors * weightings / seconds['lazy'] / 1e6:.3g}",
                    "of the same in memory": f"{seconds['memory'] / seconds['lazy']:.0%}",
                    "of the sweep alone": f"{seconds['alone'] / seconds['lazy']:.0%}",
                    "largest gap": f"{gap:.0e}",
                }
            )
    show("Lazy reductions", rows)


def stores(rounds):
    rows = []
    for priors, weightings in ((100_000, 500), (50_000_000, 1)):
        values, block = grid(priors, weightings), os.urandom(25 * 10**6)
        times = {"compute": [], "disk": [], "store": []}
        for _ in range(min(rounds, 3) + 1):
            with tempfile.TemporaryDirectory(dir=".") as folder:
                seconds, whole = once(lambda values=values: rsa.sweep(MODEL, values))
                times["compute"].append(seconds)
                count, expected = whole.nbytes // len(block), whole["endorsement"][-1].values.copy()
                del whole
                (raw := Path(folder, "raw")).mkdir()
                times["disk"].append(once(lambda: [(raw / str(at)).write_bytes(block) for at in range(count)])[0])  # noqa: B023
                shutil.rmtree(raw)
                seconds, found = once(lambda: rsa.sweep(MODEL, values, store=Path(folder, "x.zarr"), progress=max))  # noqa: B023
                times["store"].append(seconds)
                agree("The store", expected, found["endorsement"][-1].values, 1e-6)
        rate = {name: priors * weightings * 40 / np.median(seconds[1:]) / 1e9 for name, seconds in times.items()}
        rows.append(
            {"priors × weightings": f"{priors:,} × {weightings:,}"}
            | {f"{name}, GB/s": f"{value:.2f}" for name, value in rate.items()}
            | {"store, of the slower": f"{rate['store'] / min(rate['compute'], rate['disk']):.0%}"}
        )
    show("Writing 2 GB", rows)


def peak(code):
    """The seconds and the peak memory of a new process."""
    prelude = "import time; from benchmarks.scale import *; from benchmarks.bert import peak_megabytes;"
    prelude += "began = time.perf_counter()"
    ending = "print(time.perf_counter() - began, peak_megabytes())"
    seconds, megabytes = subprocess.check_output([sys.executable, "-c", f"{prelude}; {code}; {ending}"]).split()
    return {"seconds": f"{float(seconds):.0f}", "peak, MB": f"{float(megabytes):,.0f}"}


def memory(_):
    with tempfile.TemporaryDirectory(dir=".") as folder:
        jobs = {
            "the mean of a billion configurations": "reduced(grid(10**6, 1000), 'mean', lazy=True)",
            "a store of 4 GB": f"rsa.sweep(MODEL, grid(10**5, 1000), store={folder + '/x.zarr'!r}, progress=max)",
        }
        show("Memory of the whole process", [{"job": name} | peak(code) for name, code in jobs.items()])


def workers(rounds):
    import distributed

    values, cores, rows = grid(400_000, 500), psutil.Process().cpu_affinity(), []
    expected = reduced(values, "max", lazy=True)
    for count in (1, 2)[: machine.cores()]:
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with distributed.LocalCluster(n_workers=count, **options) as cluster, distributed.Client(cluster) as client:
            for core, pid in zip(cores, client.run(os.getpid).values(), strict=False):
                for thread in psutil.Process(pid).threads():
                    os.sched_setaffinity(thread.id, {core})
            agree("The cluster", expected, reduced(values, "max", lazy=True), 1e-6)
            seconds = race({"": lambda: reduced(values, "max", lazy=True)}, min(rounds, 3))[""]
        rows.append({"one-core workers": count, "M/s": round(200 / seconds, 1)})
    show(
        "A lazy maximum of 200 million configurations",
        [row | {"× one": f"{row['M/s'] / rows[0]['M/s']:.2f}"} for row in rows],
    )


if __name__ == "__main__":
    main(__doc__, lazy, stores, memory, workers)
