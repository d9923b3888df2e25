"""A trained model, with what it was trained on and how it learned."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rsa_jax.support.errors import InputError, listing
from rsa_jax.support.tables import Source
from sbert_flax.config import Settings
from sbert_flax.model import Architecture
from sbert_flax.reading import read_chunks
from sbert_flax.vocab import Vocabulary

SCORED = ("held_out", "test")


def architecture_for(settings: Settings, vocabulary: Vocabulary) -> Architecture:
    sizes = {name: getattr(settings, name) for name in Architecture._fields[2:]}
    return Architecture(len(vocabulary), len(vocabulary.columns), **sizes)


def joined(tables: Mapping[Any, pd.DataFrame], *keys: str) -> pd.DataFrame:
    """Tables one under another, with their keys in new first columns."""
    return pd.concat(tables, names=list(keys)).reset_index(list(keys)).reset_index(drop=True)


def mean_mistakes(history: pd.DataFrame, mistakes: pd.DataFrame) -> pd.DataFrame:
    """Each wrong answer's share of its epoch, chunks and type, averaged over the trials that had such questions."""
    keys = ["epoch", "chunks", "type"]
    rows = mistakes.merge(history.groupby(keys).size().rename("trials").reset_index(), on=keys)
    return rows.assign(share=rows["share"] / rows["trials"]).groupby([*keys, "answer"])[["share"]].sum().reset_index()


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Run:
    """The result of `train`.

    `epochs` holds a record for each epoch: its training `loss`, its `flipped_pairs`, and an `evaluate.Score` as a dict
    for `held_out` and, in the paper's world, for its 30 `test` chunks. `history` and `mistakes` are the same as tables.
    `checkpoints` holds the weights after some epochs, from 0 to the last. `controls` holds the scores that the final
    one is to be read against. `resumed_from` is the epoch at which a stopped run was taken up, or 0.
    """

    settings: Settings
    seed: int
    corpus: dict[str, Any]
    vocabulary: Vocabulary
    checkpoints: dict[int, dict[str, np.ndarray]]
    held_out_tokens: np.ndarray
    epochs: list[dict[str, Any]]
    controls: dict[str, dict[str, Any]]
    versions: dict[str, str]
    resumed_from: int = 0

    @property
    def weights(self) -> dict[str, np.ndarray]:
        """The final weights, by name."""
        return self.checkpoints[len(self.epochs)]

    def checkpoint(self, epoch: int | None) -> int:
        """This epoch, if it has a checkpoint, or for None the last."""
        if epoch is not None and epoch not in self.checkpoints:
            raise InputError(f"There is no checkpoint at epoch {epoch!r}. Choose from {listing(self.checkpoints, 40)}.")
        return len(self.epochs) if epoch is None else int(epoch)

    def weights_at(self, epoch: int | None) -> dict[str, np.ndarray]:
        return self.checkpoints[self.checkpoint(epoch)]

    def encode(self, chunks: Source | Mapping[str, str], encoding: str | None = None) -> np.ndarray:
        """The tokens of a table of chunks, or of one chunk as a dict, as the model takes them."""
        return read_chunks(chunks, self.vocabulary, encoding)

    @property
    def flipped_pairs(self) -> dict[str, Any]:
        """The held-out `pairs` of questions that only the senses tell apart, and the final share with `both_right`."""
        return self.epochs[-1]["flipped_pairs"]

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

    @property
    def control_table(self) -> pd.DataFrame:
        """The final score, as the `control` named `model`, above its controls. Flipped pairs count as one type."""
        scores = {"model": self.epochs[-1]["held_out"], **self.controls}
        rows = [
            (control, kind, count, score["accuracy"][kind], score.get("log_loss", {}).get(kind))
            for control, score in scores.items()
            for kind, count in score["questions"].items()
        ]
        if pairs := self.flipped_pairs["pairs"]:
            rows.append(("flipped_pairs", "both right", pairs, self.flipped_pairs["both_right"], None))
        return pd.DataFrame(rows, columns=["control", "type", "questions", "accuracy", "log_loss"])

    def summary(self) -> dict[str, Any]:
        """The final scores and the settings, as plain values."""
        return {
            **self.epochs[-1]["held_out"],
            "flipped_pairs": self.flipped_pairs,
            "controls": self.controls,
            "checkpoints": list(self.checkpoints),
            "resumed_from": self.resumed_from,
            "training_loss": self.epochs[-1]["loss"],
            "parameters": sum(weight.size for weight in self.weights.values()),
            "seed": self.seed,
            "corpus": self.corpus,
            "settings": dataclasses.asdict(self.settings),
        }

    def __repr__(self) -> str:
        scores = ", ".join(f"{kind} {share:.1%}" for kind, share in self.accuracy.items())
        return f"<Run on {self.corpus['name']}, seed {self.seed}, {len(self.epochs)} epochs; held out: {scores}>"
