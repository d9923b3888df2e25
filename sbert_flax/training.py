"""Training models from a corpus and settings, and scoring them after each epoch."""

import dataclasses
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
import optax

from rsa_jax.support import files, machine
from rsa_jax.support.tables import Source
from sbert_flax import checkpoint, config, devices
from sbert_flax.config import Settings
from sbert_flax.errors import SettingsError
from sbert_flax.model import Architecture, initial_weights, weight_shapes
from sbert_flax.objective import BATCH_AXIS, Learner, Rates, Recipe
from sbert_flax.resumption import JobFolder, Snapshot, digest
from sbert_flax.run import Run
from sbert_flax.sources import prepare, seeds_from
from sbert_flax.trial import Trial, masking_for

Progress = Callable[[int, int], None]

# Tokens times weights in one compiled call: well under a second on a CPU, so that progress shows and Ctrl-C is heard.
# Memory also grows with every step until a call ends, and at six times this it passed a gigabyte.
_WORK_A_CALL = 5e9
_SECONDS_BETWEEN_SNAPSHOTS = 10.0


def _check_size(size: Architecture, settings: Settings, chunks: int, trials: int) -> None:
    if max(chunks * settings.masks_per_chunk + settings.batch, settings.epochs * settings.steps_an_epoch(chunks)) > (
        config.MOST_COUNTED
    ):
        raise SettingsError(
            f"An epoch's examples and a run's steps are each limited to {config.MOST_COUNTED:,}. "
            "Lower masks_per_chunk or epochs."
        )
    weights = size.width * (size.vocabulary + size.layers * (4 * size.width + 2 * size.feedforward))
    a_position = size.layers * (10 * size.width + 2 * size.feedforward + 2 * size.heads * size.length)
    an_example = size.length * a_position + 3 * settings.masked_tokens * size.vocabulary
    needed = 4 * trials * ((10 + 3 * len(settings.checkpoints)) * weights + settings.batch * an_example)
    if devices.on_cpu() and (free := machine.too_little_memory(needed)):
        raise SettingsError(
            f"Training this model needs about {machine.in_units(needed)}, and {free} is free. "
            "Lower width, feedforward, layers or batch."
        )


def beginning(architecture: Architecture, seed: int) -> tuple[dict[str, np.ndarray], np.uint32]:
    """The initial weights that a seed gives, and its seed for shuffling, masking and dropout."""
    random = np.random.default_rng([seed, 2])
    stream = random.integers(2**32, dtype=np.uint32)
    return initial_weights(architecture, random), stream


def recipe_for(architecture: Architecture, settings: Settings, shards: int = 1) -> Recipe:
    masking = masking_for(settings, architecture.vocabulary)
    return Recipe(architecture, masking, settings.batch, settings.masks_per_chunk, settings.fresh_masks, shards)


def _untrained(drawn: Sequence[dict[str, np.ndarray]]) -> Learner:
    vectors = np.stack([np.concatenate([weight.ravel() for weight in weights.values()]) for weights in drawn])
    return Learner(vectors, optax.ScaleByAdamState(np.zeros(len(drawn), np.int32), *np.zeros((2, *vectors.shape), "f")))


def _rates(settings: Settings, steps: int) -> Rates:
    final = 0 if settings.decay else settings.learning_rate
    return Rates(*np.array([settings.learning_rate, final, settings.warmup_steps, steps, settings.beta2], np.float32))


class _Group:
    """Trials with the same settings and as many training chunks, which advance together."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        self.trials, self.settings, self.architecture = trials, trials[0].settings, trials[0].architecture
        chunks = len(trials[0].split.training)
        _check_size(self.architecture, self.settings, chunks, len(trials))
        self.steps_an_epoch = self.settings.steps_an_epoch(chunks)
        self.steps = self.settings.epochs * self.steps_an_epoch
        self.cores = machine.cores()
        drawn, self.streams = zip(*(beginning(self.architecture, trial.seed) for trial in trials), strict=True)
        self.learners = _untrained(drawn)
        for trial, vector in zip(trials, self.learners.weights, strict=True):
            trial.checkpoints[0] = vector

    def snapshot(self) -> Snapshot:
        weights, adam = jax.device_get(self.learners)
        kept = np.array([list(trial.checkpoints.values()) for trial in self.trials])
        facts = {"epochs": [trial.epochs for trial in self.trials], "cores": self.cores}
        return Snapshot({"weights": weights, "checkpoints": kept, **adam._asdict()}, facts)

    def restore(self, snapshot: Snapshot) -> None:
        arrays, facts = snapshot
        self.learners = Learner(arrays["weights"], optax.ScaleByAdamState(arrays["count"], arrays["mu"], arrays["nu"]))
        # How a batch is shared decides how its sums round, so it stays as it was even if fewer cores are free now.
        self.cores = facts["cores"]
        for trial, epochs, kept in zip(self.trials, facts["epochs"], arrays["checkpoints"], strict=True):
            trial.epochs, trial.resumed_from = epochs, len(epochs)
            trial.checkpoints = dict(zip(self.settings.checkpoints, kept, strict=False))

    def epochs(self, progress: Callable[[int], None]) -> Iterator[int]:
        """Train to the end, pausing after each epoch. `progress` is told the steps done."""
        trials, settings = self.trials, self.settings
        work = self.architecture.length * sum(map(math.prod, weight_shapes(self.architecture).values()))
        mesh = devices.mesh_for(len(trials), settings.batch, work, self.cores)
        recipe = recipe_for(self.architecture, settings, mesh.shape[BATCH_AXIS])
        advance = devices.compiled_learning(recipe, mesh, in_turn=devices.on_cpu())
        speed = mesh.size * (1 if devices.on_cpu() else devices.ACCELERATOR_SPEEDUP)
        steps_a_call = math.ceil(_WORK_A_CALL * speed / (work * settings.batch * len(trials)))
        rates = _rates(settings, self.steps)
        self.learners, chunks, streams = devices.by_trial(
            mesh,
            (self.learners, np.stack([trial.shown(trial.split.training) for trial in trials]), np.array(self.streams)),
        )
        with ThreadPoolExecutor(1) as helper:
            # Scoring compiles on another core while training does.
            helper.submit(trials[0].examine, trials[0].checkpoints[0])
            for epoch in range(len(trials[0].epochs), settings.epochs):
                losses = np.zeros(len(trials))
                for first in range(0, self.steps_an_epoch, steps_a_call):
                    count = min(steps_a_call, self.steps_an_epoch - first)
                    self.learners, summed = advance(self.learners, chunks, streams, rates, np.int32(count))
                    losses += np.asarray(summed)
                    progress(epoch * self.steps_an_epoch + first + count)
                for trial, vector, loss in zip(trials, np.asarray(self.learners.weights), losses, strict=True):
                    trial.record(vector, float(loss / self.steps_an_epoch))
                yield epoch + 1


def _job(trials: Sequence[Trial]) -> dict[str, Any]:
    """What must be the same for a snapshot to belong to these trials."""
    corpus = trials[0].corpus
    arrays = {"words": np.frombuffer(repr(corpus.vocabulary).encode(), np.uint8)}
    for index, trial in enumerate(trials):
        arrays |= {f"{index} training": trial.shown(trial.split.training), f"{index} held out": trial.split.held_out}
    job = {"seed": trials[0].seed, "trials": len(trials), "test_tokens": list(corpus.test_tokens)}
    return job | dataclasses.asdict(trials[0].settings) | {"data": digest(arrays)}


def train_trials(trials: Sequence[Trial], progress: Progress | None, folder: JobFolder | None) -> list[Run]:
    """A run for each trial. With a folder, training takes up from its snapshots and leaves new ones as it goes."""
    alike: dict[tuple[Settings, int], list[Trial]] = {}
    for trial in trials:
        alike.setdefault((trial.settings, len(trial.split.training)), []).append(trial)
    groups, job = [_Group(members) for members in alike.values()], _job(trials) if folder else {}
    for part, group in enumerate(groups):
        if folder and (snapshot := folder.recall(part, job)):
            group.restore(snapshot)
    before, total = 0, sum(group.steps * len(group.trials) for group in groups)

    def report(steps: int) -> None:
        if progress:
            progress(before + steps * len(group.trials), total)

    for part, group in enumerate(groups):
        kept_at = time.monotonic()
        try:
            for epoch in group.epochs(report):
                is_due = epoch in group.settings.checkpoints or time.monotonic() - kept_at > _SECONDS_BETWEEN_SNAPSHOTS
                if folder and is_due:
                    folder.keep(part, job, group.snapshot())
                    kept_at = time.monotonic()
        except SettingsError:
            # It diverged, and would again.
            if folder:
                folder.forget(part)
            raise
        before += group.steps * len(group.trials)
    return [trial.result() for trial in trials]


def train(
    corpus: Source | None = None,
    *,
    preset: str = "fast",
    seed: int = 0,
    out: files.Destination | None = None,
    overwrite: bool = False,
    test_tokens: str | Iterable[str] | None = None,
    ignore: Iterable[str] = (),
    encoding: str | None = None,
    progress: Progress | None = None,
    **changes: Any,
) -> Run:
    """Train a model, and score held-out chunks after each epoch.

    `corpus` is a table, as a file or DataFrame; a world, as a TOML file or a built-in name; or by default the paper's
    world. `changes` replace settings of the `preset`, as in `epochs=16` or `width=64`. `out` names a run folder to
    write, and if the run is stopped, the same call resumes it. `test_tokens` names the words to ask about, in place of
    each utterance's last. `ignore` names columns that are not senses. `progress` is called with the steps done and
    their total.
    """
    [seed] = seeds_from(seed)
    folder = None if out is None else JobFolder(out, overwrite, checkpoint.PATTERNS)
    data, settings = prepare(corpus, preset, test_tokens=test_tokens, ignore=ignore, encoding=encoding, **changes)
    [run] = train_trials([Trial(data, settings, seed)], progress, folder)
    if folder:
        with folder.result() as written:
            checkpoint.write(run, written)
    return run
