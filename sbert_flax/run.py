"""A trained model, with what it was trained on and how it learned."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from sbert_flax.config import Settings
from sbert_flax.model import Architecture
from sbert_flax.vocab import Vocabulary

SCORED = ("held_out", "test")


def architecture_for(settings: Settings, vocabulary: Vocabulary) -> Architecture:
    sizes = {name: getattr(settings, name) for name in Architecture._fields[2:]}
    return Architecture(len(vocabulary), len(vocabulary.columns), **sizes)


def mean_mistakes(history: pd.DataFrame, mistakes: pd.DataFrame) -> pd.DataFrame:
    """Each wrong answer's share of its epoch, chunks and type, averaged over the trials that had such questions."""
    keys = ["epoch", "chunks", "type"]
    rows = mistakes.merge(history.groupby(keys).size().rename("trials").reset_index(), on=keys)
    return rows.assign(share=rows["share"] / rows["trials"]).groupby([*keys, "answer"])[["share"]].sum().reset_index()


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Run:
    """The result of `train`.

    `epochs` holds a record for each epoch: its training `loss`, and an `evaluate.Score` as a dict for `held_out` and,
    in the paper's world, for its 30 `test` chunks. `history` and `mistakes` are the same as tables.
    """

    settings: Settings
    seed: int
    corpus: dict[str, Any]
    vocabulary: Vocabulary
    weights: dict[str, np.ndarray]
    held_out_tokens: np.ndarray
    epochs: list[dict[str, Any]]
    flipped_pairs: dict[str, Any]
    versions: dict[str, str]

    @property
    def architecture(self) -> Architecture:
        return architecture_for(self.settings, self.vocabulary)

    @property
    def accuracy(self) -> dict[str, float]:
        """The final share of held-out questions answered rightly, by their set of right answers."""
        return self.epochs[-1]["held_out"]["accuracy"]

    @property
    def log_loss(self) -> dict[str, float]:
        """The final mean of minus the log of the probability given to all right answers together."""
        return self.epochs[-1]["held_out"]["log_loss"]

    @property
    def held_out(self) -> pd.DataFrame:
        """The chunks that training never saw."""
        return self.vocabulary.table(self.held_out_tokens)

    def _scores(self) -> list[tuple[int, str, dict[str, Any]]]:
        return [(record["epoch"], name, record[name]) for record in self.epochs for name in SCORED if name in record]

    @property
    def history(self) -> pd.DataFrame:
        """Accuracy and log-loss for each epoch, set of chunks and question type."""
        rows = [
            (epoch, chunks, kind, count, score["accuracy"][kind], score["log_loss"][kind])
            for epoch, chunks, score in self._scores()
            for kind, count in score["questions"].items()
        ]
        return pd.DataFrame(rows, columns=["epoch", "chunks", "type", "questions", "accuracy", "log_loss"])

    @property
    def mistakes(self) -> pd.DataFrame:
        """How often each wrong answer was given, for each epoch, set of chunks and question type."""
        rows = [
            (epoch, chunks, kind, answer, count, count / score["questions"][kind])
            for epoch, chunks, score in self._scores()
            for kind, wrong in score["wrong"].items()
            for answer, count in wrong.items()
        ]
        return pd.DataFrame(rows, columns=["epoch", "chunks", "type", "answer", "count", "share"])

    def summary(self) -> dict[str, Any]:
        """The final scores and the settings, as plain values."""
        return {
            **self.epochs[-1]["held_out"],
            "flipped_pairs": self.flipped_pairs,
            "training_loss": self.epochs[-1]["loss"],
            "parameters": sum(weight.size for weight in self.weights.values()),
            "seed": self.seed,
            "corpus": self.corpus,
            "settings": dataclasses.asdict(self.settings),
        }

    def __repr__(self) -> str:
        scores = ", ".join(f"{kind} {share:.1%}" for kind, share in self.accuracy.items())
        return f"<Run on {self.corpus['name']}, seed {self.seed}, {len(self.epochs)} epochs; held out: {scores}>"
