"""Training models from a corpus and settings, and scoring them after each epoch."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
import optax

from rsa_jax.support import files, machine
from rsa_jax.support.tables import Source
from sbert_flax import checkpoint, config, devices
from sbert_flax.config import Settings
from sbert_flax.corpus import Corpus, read_corpus
from sbert_flax.errors import SettingsError
from sbert_flax.evaluate import Exam, Marks
from sbert_flax.masking import Masking
from sbert_flax.model import Architecture, initial_weights, weight_shapes
from sbert_flax.objective import BATCH_AXIS, Learner, Rates, Recipe, named
from sbert_flax.prediction import answers
from sbert_flax.run import Run, architecture_for
from sbert_flax.vocab import MASK, PAD, SILENCE
from sbert_flax.worlds import paper_corpus

Progress = Callable[[int, int], None]

# Tokens times weights in one compiled call: about a second on a CPU, so that progress shows and Ctrl-C is heard.
_WORK_A_CALL = 3e10
_ACCELERATOR_SPEEDUP = 30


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
    needed = 4 * trials * (10 * weights + settings.batch * an_example)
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
    masking = Masking(settings.masked_tokens, PAD, MASK, SILENCE, architecture.vocabulary)
    return Recipe(architecture, masking, settings.batch, settings.masks_per_chunk, settings.fresh_masks, shards)


def _untrained(drawn: Sequence[dict[str, np.ndarray]]) -> Learner:
    vectors = np.stack([np.concatenate([weight.ravel() for weight in weights.values()]) for weights in drawn])
    return Learner(vectors, optax.ScaleByAdamState(np.zeros(len(drawn), np.int32), *np.zeros((2, *vectors.shape), "f")))


def _rates(settings: Settings, steps: int) -> Rates:
    final = 0 if settings.decay else settings.learning_rate
    return Rates(*np.array([settings.learning_rate, final, settings.warmup_steps, steps, settings.beta2], np.float32))


class _Trial:
    """One seed's split, and the record of its learning."""

    def __init__(self, corpus: Corpus, settings: Settings, seed: int) -> None:
        self.corpus, self.settings, self.seed = corpus, settings, seed
        self.architecture = architecture_for(settings, corpus.vocabulary)
        self.split = corpus.split(seed)
        self.exam = Exam(corpus, self.split.held_out)
        self.epochs: list[dict[str, Any]] = []

    def examine(self, vector: np.ndarray) -> Marks:
        weights = named(self.architecture, vector, np)
        return self.exam.mark(answers(self.architecture, weights, self.exam.tokens, self.exam.at))

    def record(self, vector: np.ndarray, loss: float) -> None:
        self.vector, self.marks = vector, self.examine(vector)
        if not (math.isfinite(loss) and np.isfinite(self.marks.loss).all()):
            raise SettingsError(
                f"Training diverged in epoch {len(self.epochs) + 1}: the loss is not finite. Lower learning_rate from "
                f"{self.settings.learning_rate:g}, or initial_sd from {self.settings.initial_sd:g}."
            )
        record = {"epoch": len(self.epochs) + 1, "loss": loss, "held_out": self.marks.score()._asdict()}
        self.epochs.append(record | ({"test": self.marks.score(self.split.test)._asdict()} if self.split.test else {}))

    def result(self, versions: dict[str, str]) -> Run:
        sizes = {"training_chunks": len(self.split.training), "held_out_chunks": len(self.split.held_out)}
        return Run(
            settings=self.settings,
            seed=self.seed,
            corpus={"name": self.corpus.name, **sizes},
            vocabulary=self.corpus.vocabulary,
            weights=named(self.architecture, self.vector.copy(), np),
            held_out_tokens=self.split.held_out,
            epochs=self.epochs,
            flipped_pairs=self.marks.flipped_pairs(),
            versions=versions,
        )


def train_trials(corpus: Corpus, settings: Settings, seeds: Sequence[int], progress: Progress | None) -> list[Run]:
    """A run for each seed, all advancing together. Their splits must be of one size."""
    trials = [_Trial(corpus, settings, seed) for seed in seeds]
    architecture, chunks = trials[0].architecture, np.stack([trial.split.training for trial in trials])
    _check_size(architecture, settings, chunks.shape[1], len(seeds))
    work = architecture.length * sum(map(math.prod, weight_shapes(architecture).values()))
    mesh = devices.mesh_for(len(seeds), settings.batch, work)
    recipe = recipe_for(architecture, settings, mesh.shape[BATCH_AXIS])
    advance = devices.compiled_learning(recipe, mesh, in_turn=devices.on_cpu())
    steps_an_epoch = settings.steps_an_epoch(chunks.shape[1])
    steps = settings.epochs * steps_an_epoch
    speed = mesh.size if devices.on_cpu() else _ACCELERATOR_SPEEDUP
    steps_a_call = math.ceil(_WORK_A_CALL * speed / (work * settings.batch * len(seeds)))

    drawn, streams = zip(*(beginning(architecture, seed) for seed in seeds), strict=True)
    untrained, rates = _untrained(drawn), _rates(settings, steps)
    learners, chunks, streams = devices.by_trial(mesh, (untrained, chunks, np.array(streams)))
    with ThreadPoolExecutor(1) as helper:
        # Scoring compiles on another core while training does.
        helper.submit(trials[0].examine, untrained.weights[0])
        for epoch in range(settings.epochs):
            losses = np.zeros(len(seeds))
            for first in range(0, steps_an_epoch, steps_a_call):
                count = min(steps_a_call, steps_an_epoch - first)
                learners, summed = advance(learners, chunks, streams, rates, np.int32(count))
                losses += np.asarray(summed)
                if progress:
                    progress(epoch * steps_an_epoch + first + count, steps)
            for trial, vector, loss in zip(trials, np.asarray(learners.weights), losses / steps_an_epoch, strict=True):
                trial.record(vector, float(loss))
    versions = machine.versions("flax") | {"backend": jax.default_backend()}
    return [trial.result(versions) for trial in trials]


def train(
    corpus: Source | None = None,
    *,
    preset: str = "fast",
    seed: int = 0,
    out: files.Destination | None = None,
    overwrite: bool = False,
    ignore: Iterable[str] = (),
    encoding: str | None = None,
    progress: Progress | None = None,
    **changes: Any,
) -> Run:
    """Train on the paper's world, or on a corpus in a file or DataFrame, and score held-out chunks after each epoch.

    `changes` replace settings of the `preset`, as in `epochs=16` or `width=64`. `out` names a run folder to write.
    `ignore` names columns of the corpus that are not senses. `progress` is called with the steps done and their total.
    """
    seed = config.whole_number("seed", seed, 0, config.MOST_SEED)
    settings = config.resolve(preset, changes)
    if out is not None:
        files.check_folder(out, overwrite, checkpoint.FILES)
    data = paper_corpus() if corpus is None else read_corpus(corpus, ignore, encoding)
    if corpus is not None:
        settings = config.resolve(preset, changes, own_chunks=len(data.split(seed).training))
    [run] = train_trials(data, settings, [seed], progress)
    if out is not None:
        checkpoint.save(run, out, overwrite=overwrite)
    return run
