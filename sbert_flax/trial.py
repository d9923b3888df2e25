"""One model in the making: its data, and the record of its learning."""

import math
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from rsa_jax.support import machine
from sbert_flax.baselines import baselines
from sbert_flax.config import Settings
from sbert_flax.corpus import Chunks, Corpus, Split, found_in
from sbert_flax.errors import SettingsError
from sbert_flax.evaluate import Exam, Marks
from sbert_flax.masking import Masking
from sbert_flax.objective import named
from sbert_flax.prediction import answers
from sbert_flax.run import Run, architecture_for
from sbert_flax.vocab import MASK, PAD, SILENCE

Vector = Float[np.ndarray, " weight"]


def masking_for(settings: Settings, tokens: int) -> Masking:
    return Masking(settings.masked_tokens, PAD, MASK, SILENCE, tokens)


class Trial:
    """One seed's split, scores and checkpoints. A `blind` trial has padding for senses, in training and after."""

    def __init__(
        self, corpus: Corpus, settings: Settings, seed: int, split: Split | None = None, blind: bool = False
    ) -> None:
        self.corpus, self.settings, self.seed, self.blind = corpus, settings, seed, blind
        self.architecture = architecture_for(settings, corpus.vocabulary)
        self.split = split or corpus.split(seed, settings.hold_out)
        self.exam = Exam(corpus, self.split.held_out)
        self.epochs: list[dict[str, Any]] = []
        self.checkpoints: dict[int, Vector] = {}
        self.resumed_from = 0

    def shown(self, chunks: Chunks) -> Chunks:
        return self.corpus.vocabulary.without_senses(chunks, PAD) if self.blind else chunks

    def examine(self, vector: Vector, tokens: Chunks | None = None) -> Marks:
        """Mark the answers to the held-out questions, or to these altered ones."""
        tokens = self.shown(self.exam.tokens if tokens is None else tokens)
        return self.exam.mark(answers(self.architecture, named(self.architecture, vector, np), tokens, self.exam.at))

    def record(self, vector: Vector, loss: float) -> None:
        """Score the weights at the end of the next epoch, and keep them if it has a checkpoint."""
        epoch, marks = len(self.epochs) + 1, self.examine(vector)
        if not (math.isfinite(loss) and np.isfinite(marks.loss).all()):
            raise SettingsError(
                f"Training diverged in epoch {epoch}: the loss is not finite. Lower learning_rate from "
                f"{self.settings.learning_rate:g}, or initial_sd from {self.settings.initial_sd:g}."
            )
        record = {"epoch": epoch, "loss": loss, "flipped_pairs": marks.flipped_pairs()}
        record["held_out"] = marks.score()._asdict()
        if self.split.test:
            record["test"] = marks.score(self.exam.chunk < self.split.test)._asdict()
        self.epochs.append(record)
        if epoch in self.settings.checkpoints:
            self.checkpoints[epoch] = vector.copy()

    def _controls(self) -> dict[str, dict[str, Any]]:
        """Every control that needs no more training."""
        vocabulary, vector, (training, _, _) = self.corpus.vocabulary, self.checkpoints[len(self.epochs)], self.split
        controls = baselines(self.corpus, training, self.exam, masking_for(self.settings, len(vocabulary)))
        if vocabulary.senses:
            blanked = self.examine(vector, vocabulary.without_senses(self.exam.tokens, MASK))
            controls["senses_blanked"] = blanked.score()._asdict()
        if (is_new := ~found_in(vocabulary.state(self.exam.tokens), vocabulary.state(training))).any():
            controls["states_held_out"] = self.examine(vector).score(is_new)._asdict()
        return controls

    def result(self) -> Run:
        corpus = self.corpus
        return Run(
            settings=self.settings,
            seed=self.seed,
            corpus={
                "name": corpus.name,
                "training_chunks": len(self.split.training),
                "held_out_chunks": len(self.split.held_out),
                "test_tokens": list(corpus.test_tokens),
                "about": dict(corpus.about),
                "twins": corpus.twins,
            },
            vocabulary=corpus.vocabulary,
            checkpoints={epoch: named(self.architecture, vector, np) for epoch, vector in self.checkpoints.items()},
            held_out_tokens=self.split.held_out,
            epochs=self.epochs,
            controls=self._controls(),
            versions=machine.versions("flax") | {"backend": jax.default_backend()},
            resumed_from=self.resumed_from,
        )
