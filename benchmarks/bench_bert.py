"""What a user's data and the bookkeeping cost: `python -m benchmarks.bench_bert [corpus overhead million]`.

`corpus` sets a user's file beside the built-in world at equal size. `overhead` is the share of a whole `paper` run that
is not training steps. `million` loads and trains on a million distinct rows, in a process of its own.
"""

import argparse
import functools
import multiprocessing
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import sbert_flax as sbert
from benchmarks.bert import peak_megabytes

_JAPANESE = {"Ringo": "林檎", "Banana": "バナナ", "Oishii": "美味しい", " da ": " だ ", " yo$": " よ", " ne$": " ね"}


def corpus(folder, rounds=3):
    """The paper's chunks as a Shift-JIS file. Whole calls of `train` are timed, with reading, scoring and controls."""
    from benchmarks.timing import race

    path = folder / "mine.csv"
    sbert.world().replace(_JAPANESE, regex=True).to_csv(path, index=False, encoding="shift_jis")
    calls = {
        name: functools.partial(sbert.train, source, preset="paper", epochs=8)
        for name, source in (("built-in world", None), ("user's corpus", path))
    }
    runs = {name: call() for name, call in calls.items()}
    if len({run.architecture for run in runs.values()}) > 1:
        raise SystemExit("The two models differ in size.")
    rates = {}
    for name, seconds in race(calls, rounds).items():
        settings = runs[name].settings
        steps = settings.epochs * settings.steps_an_epoch(runs[name].corpus["training_chunks"])
        rates[name] = steps * settings.batch / seconds
    return [
        {"data": name, "examples/s": f"{rate:,.0f}", "of the built-in": f"{rate / rates['built-in world']:.0%}"}
        for name, rate in rates.items()
    ]


def overhead(folder):
    """All that is not a compiled call of training counts: reading, scoring, controls, snapshots and the folder."""
    from benchmarks.timing import once
    from sbert_flax import devices

    compiled_learning, steps = devices.compiled_learning, []

    def timed(*recipe, **options):
        def advance(*arguments):
            seconds, result = once(lambda: compiled_learning(*recipe, **options)(*arguments))
            steps.append(seconds)
            return result

        return advance

    sbert.train(preset="paper", epochs=1)
    with mock.patch.object(devices, "compiled_learning", timed):
        whole, _ = once(lambda: sbert.train(preset="paper", out=folder / "run"))
    rest = whole - sum(steps)
    return [{"whole run, s": f"{whole:.1f}", "evaluating and saving, s": f"{rest:.2f}", "share": f"{rest / whole:.1%}"}]


def _write_million(path, rows=10**6, things=40):
    random = np.random.default_rng(0)
    names = np.array([chr(ord("亜") + 2 * index) for index in range(things)], dtype=object)
    seen, heard, before, now = random.integers(things, size=(4, 2 * rows))

    def said(thing):
        return names[thing] + np.where(thing == seen, " だ ね", np.where(thing == heard, " だ か", " だ よ")).astype(
            object
        )

    now = np.choose(random.integers(3, size=len(now)), [now, seen, heard])
    moods = {name: random.choice(["なし", "少し", "とても"], len(now)) for name in ("空腹", "眠気", "暑さ")}
    table = pd.DataFrame(
        {"previous": said(before), "current": said(now), "視覚": names[seen], "聴覚": names[heard], **moods}
    )
    table.drop_duplicates().iloc[:rows].to_csv(path, index=False)


def _train_on(path, out):
    began = time.perf_counter()
    run = sbert.train(path, epochs=1, out=out)
    return {
        "rows": f"{run.corpus['training_chunks'] + run.corpus['held_out_chunks']:,}",
        "file, MB": round(path.stat().st_size / 1e6),
        "one epoch with reading and controls, s": f"{time.perf_counter() - began:.0f}",
        "peak, MB": peak_megabytes(),
        "mean accuracy": f"{statistics.mean(run.accuracy.values()):.1%}",
    }


def million(folder):
    """One epoch of the `fast` preset. Later epochs use the same arrays again."""
    _write_million(path := folder / "million.csv")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return [process.submit(_train_on, path, folder / "million").result()]


def main():
    from benchmarks.timing import show

    parts = {part.__name__: part for part in (corpus, overhead, million)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    chosen = parser.parse_args().parts or list(parts)
    if unknown := set(chosen) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    for name in chosen:
        with tempfile.TemporaryDirectory() as folder:
            show(name, parts[name](Path(folder)))


if __name__ == "__main__":
    main()
