"""Subjective BERT beside transformers and plain Flax: `python -m benchmarks.bert [parity paper wide dropout trials]`.

Every contender has a process of its own, so that its threads and peak memory are its own. They take turns.
This module imports JAX and torch only inside functions, as every such process imports it.
"""

import argparse
import contextlib
import multiprocessing
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import sbert_flax as sbert
from rsa_jax.support import machine

STORED = Path(__file__).parents[1] / "tests/sbert/reference/transformers.safetensors"
OURS = "sbert_flax.train"
PEERS = {
    "transformers, eager": {},
    "transformers, head at masks only": {"masked_head": True},
    "transformers, torch.compile": {"compiled": True},
    "plain Flax": None,
}
# Changes to the paper preset, and the epochs in one of our turns.
SIZES = {"paper": ({}, 8), "wide": ({"width": 128, "feedforward": 512}, 1), "dropout": ({"dropout": 0.1}, 4)}
# A peer's turn is one epoch with this many masks a chunk.
SHORT = {"preset": "paper", "epochs": 1, "masks_per_chunk": 10}

_turn = None


def _job(changes):
    """The weights and batches of a short run of ours, for the peers to repeat, and that run's mean loss."""
    import jax

    from sbert_flax import objective, training, worlds

    run = sbert.train(**SHORT, **changes)
    weights, stream = training.beginning(run.architecture, run.seed)
    chunks = jax.numpy.asarray(worlds.corpus_of().split(run.seed).training)
    recipe, steps = training.recipe_for(run.architecture, run.settings), run.settings.steps_an_epoch(len(chunks))
    examples = jax.jit(jax.vmap(lambda step: objective.batch_at(recipe, chunks, stream, step)[0]))(np.arange(steps))
    return {
        "size": run.architecture._asdict(),
        "weights": weights,
        "batches": jax.device_get(examples[:3]),
        "learning_rate": run.settings.learning_rate,
        "loss": run.epochs[0]["loss"],
        "on_gpu": jax.default_backend() != "cpu",
    }


def _enter(name, threads, job, changes, epochs):
    """Set this process up as one contender, and return the examples in its turn."""
    global _turn
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    if name == OURS:
        train = sbert.train
        _turn = lambda: train(preset="paper", epochs=epochs, **changes).epochs[0]["loss"]  # noqa: E731
        return epochs * 22_000
    if PEERS[name] is None:
        os.environ["PJRT_NPROC"] = str(threads)
        from benchmarks import flax_bert

        _turn = flax_bert.trainer(job)
    else:
        from benchmarks import torch_bert

        _turn = torch_bert.trainer(job, threads, **PEERS[name])
    return job["batches"][0][..., 0].size


def _take_turn():
    began = time.perf_counter()
    loss = _turn()
    return time.perf_counter() - began, loss


def peak_megabytes():
    # getrusage would include the parent's peak, which a new process inherits.
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return round(int(status["VmHWM"].split()[0]) / 1000)


def speed(size, rounds, precision):
    changes, epochs = SIZES[size]
    changes = changes | {"precision": precision}
    job, cores = _job(changes), machine.cores()
    counts = [cores] if job["on_gpu"] else sorted({1, min(cores, 4), cores})
    contenders = [(OURS, cores), *((name, threads) for name in PEERS for threads in counts)]
    with contextlib.ExitStack() as stack:
        processes, examples, first, gaps = {}, {}, {}, {}
        for who in contenders:
            # An empty cache, so that compiling is really timed.
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = stack.enter_context(tempfile.TemporaryDirectory())
            processes[who] = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
            examples[who] = processes[who].submit(_enter, *who, job, changes, epochs).result()
            first[who], loss = processes[who].submit(_take_turn).result()
            gaps[who] = abs(loss - job["loss"])
            is_exact = precision == "float32" and not job["size"]["dropout"]
            if who[0] != OURS and not gaps[who] < (1e-4 if is_exact else 0.02):
                raise SystemExit(f"{who[0]} has a mean loss of {loss}, and we have {job['loss']}.")
        turns = [{who: processes[who].submit(_take_turn).result()[0] for who in contenders} for _ in range(rounds)]
        peaks = {who: processes[who].submit(peak_megabytes).result() for who in contenders}
    seconds = {who: statistics.median(turn[who] for turn in turns) for who in contenders}
    rates = {who: examples[who] / seconds[who] for who in contenders}
    best = [max((who for who in contenders if who[0] == name), key=rates.get) for name in (OURS, *PEERS)]
    return [
        {
            "contender": who[0],
            "threads": who[1],
            "examples/s": f"{float(f'{rates[who]:.3g}'):,.0f}",
            "ours ×": f"{rates[best[0]] / rates[who]:.1f}",
            "compiling, s": f"{max(first[who] - seconds[who], 0):.1f}",
            "peak, MB": peaks[who],
            "loss gap": "" if who[0] == OURS else f"{gaps[who]:.0e}",
        }
        for who in best
    ]


def _compared(architecture, examples):
    """Random weights, with no bias 0 and no scale 1, a batch, and what transformers makes of them."""
    from benchmarks import torch_bert
    from sbert_flax import model

    random = np.random.default_rng(0)
    weights = model.initial_weights(architecture, random)
    weights = {name: (weight + random.normal(0, 0.1, weight.shape)).astype("f") for name, weight in weights.items()}
    tokens, answers = (random.integers(architecture.vocabulary, size=(examples, n)) for n in (architecture.length, 2))
    batch = tokens, random.random(tokens.shape).argsort(1)[:, :2].copy(), answers
    return weights, batch, *torch_bert.logits_and_gradients(architecture._asdict(), weights, batch)


def parity():
    import jax

    from sbert_flax import masking, model, objective

    rows = []
    for sizes in [(29, 11, 32, 2, 2, 64), (29, 11, 32, 1, 4, 64), (29, 11, 128, 2, 2, 512), (300, 20, 48, 3, 3, 40)]:
        architecture = model.Architecture(*sizes)
        weights, (tokens, at, answers), logits, gradients = _compared(architecture, 80)
        examples = masking.Examples(tokens, at, answers, np.ones(at.shape, bool))
        our_logits = jax.jit(model.Bert(architecture).apply)(model.variables(weights), tokens)
        ours = jax.jit(jax.grad(objective.summed_loss, 1), static_argnums=0)(architecture, weights, examples, None)
        gaps = np.abs(our_logits - logits).max(), max(np.abs(ours[n] / at.size - gradients[n]).max() for n in weights)
        if not max(gaps) < 1e-5:
            raise SystemExit(f"{architecture} differs from transformers by {gaps}.")
        described = dict(zip(model.Architecture._fields, sizes, strict=False))
        rows.append(described | {"logit gap": f"{gaps[0]:.0e}", "gradient gap": f"{gaps[1]:.0e}"})
    return rows


def store():
    """Write the small output of transformers that the tests compare with."""
    import safetensors.numpy
    import transformers

    from sbert_flax import model

    weights, batch, logits, gradients = _compared(model.Architecture(13, 7, 12, 2, 3, 20), 16)
    arrays = dict(zip(("tokens", "at", "answers", "logits"), (*batch, logits), strict=True))
    for kind, named in (("weight", weights), ("gradient", gradients)):
        arrays |= {f"{kind}/{name}": np.ascontiguousarray(array) for name, array in named.items()}
    safetensors.numpy.save_file(arrays, STORED, {"transformers": transformers.__version__})


def trials(rounds, precision):
    """Six trials through `reproduce`, beside six calls of `train`."""
    from benchmarks.timing import race

    options = {"preset": "paper", "epochs": 4, "precision": precision}
    rivals = {
        "reproduce": lambda: sbert.reproduce(**options),
        "train, six times": lambda: [sbert.train(seed=seed, **options) for seed in range(6)],
    }
    for work in rivals.values():
        work()
    return [{"call": name, "examples/s": f"{6 * 4 * 22_000 / s:,.0f}"} for name, s in race(rivals, rounds).items()]


def main():
    from benchmarks.timing import show

    parts = ["parity", *SIZES, "trials"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)} (the default), or store")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--precision", default="float32", choices=["float32", "bfloat16"])
    options = parser.parse_args()
    if unknown := set(options.parts) - {*parts, "store"}:
        parser.error(f"there is no part {unknown.pop()}")
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    for part in options.parts or parts:
        if part == "store":
            store()
        elif part in SIZES:
            show(part, speed(part, options.rounds, options.precision))
        else:
            show(part, parity() if part == "parity" else trials(options.rounds, options.precision))


if __name__ == "__main__":
    main()
