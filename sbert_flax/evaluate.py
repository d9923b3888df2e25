"""Fill-in questions about held-out chunks, and the marking of a model's answers."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from sbert_flax.corpus import Chunks, Corpus, fingerprints
from sbert_flax.vocab import MASK, PAD, SILENCE, SLOTS

_PAPER_TYPES = {"yo": "(i) only yo", "ne": "(ii) only ne", "ne|yo": "(iii) yo or ne"}


def described(kind: str) -> str:
    """A question type as the paper names it, if it does."""
    return _PAPER_TYPES.get(kind, kind)


def in_order(kinds: Iterable[str]) -> list[str]:
    """Question types in the paper's order, and then alphabetically."""
    return sorted(kinds, key=described)


class Score(NamedTuple):
    """Marks by question type. A type is named for its right answers, as `ne|yo`."""

    accuracy: dict[str, float]
    log_loss: dict[str, float]
    questions: dict[str, int]
    wrong: dict[str, dict[str, int]]


class Exam:
    """One question for each utterance of these chunks, which masks its last word.

    An answer is right if it gives a chunk of the corpus.
    """

    def __init__(self, corpus: Corpus, chunks: Chunks) -> None:
        self.vocabulary = vocabulary = corpus.vocabulary
        length = vocabulary.utterance_length
        utterances = chunks[:, : len(SLOTS) * length].reshape(len(chunks), len(SLOTS), length)
        self.chunk, slot = np.nonzero(utterances[:, :, 0] != SILENCE)
        self.at = (slot * length + (utterances[self.chunk, slot] != PAD).sum(1) - 1).astype(np.int32)
        self.tokens = chunks[self.chunk]
        self.tokens[np.arange(len(self.at)), self.at] = MASK
        self.answers = self._right_answers(corpus.chunks)
        self.types = np.array(["|".join(sorted(map(vocabulary.text, right))) for right in self.answers], dtype=object)
        self._asked = np.arange(len(self.at)).repeat([len(right) for right in self.answers])
        self._right = np.array([token for right in self.answers for token in right], dtype=int)

    def _right_answers(self, valid: Chunks) -> list[frozenset[int]]:
        answers = [frozenset[int]()] * len(self.at)
        for position in np.unique(self.at).tolist():
            questions = np.flatnonzero(self.at == position)
            asked, known = (fingerprints(chunks, ignoring=[position]) for chunks in (self.tokens[questions], valid))
            fits = pd.Series(known).isin(asked).to_numpy() & (valid[:, position] != PAD)
            fillers: dict[int, set[int]] = {}
            for context, token in zip(known[fits].tolist(), valid[fits, position].tolist(), strict=True):
                fillers.setdefault(context, set()).add(token)
            for question, context in zip(questions, asked.tolist(), strict=True):
                answers[question] = frozenset(fillers[context])
        return answers

    def mark(self, batches: Iterable[Float[np.ndarray, "question token"]]) -> "Marks":
        """Mark log-probabilities for the questions, which come in order, a batch at a time."""
        given, log_right, first = np.empty(len(self.at), int), np.empty(len(self._right)), 0
        for batch in batches:
            given[first : first + len(batch)] = batch.argmax(1)
            pairs = slice(*np.searchsorted(self._asked, [first, first + len(batch)]))
            log_right[pairs] = batch[self._asked[pairs] - first, self._right[pairs]]
            first += len(batch)
        starts = np.searchsorted(self._asked, np.arange(len(given)))
        is_right = np.logical_or.reduceat(given[self._asked] == self._right, starts)
        return Marks(self, given, is_right, np.maximum(-np.logaddexp.reduceat(log_right, starts), 0))


class Marks(NamedTuple):
    """A model's most probable answer to each question, and minus the log of its probability for the right ones."""

    exam: Exam
    given: Int[np.ndarray, " question"]
    is_right: np.ndarray
    loss: Float[np.ndarray, " question"]

    def score(self, chunks: int | None = None) -> Score:
        """The score on all of the exam's chunks, or on the first few."""
        end = len(self.given) if chunks is None else np.searchsorted(self.exam.chunk, chunks)
        codes, names = pd.factorize(self.exam.types[:end], sort=True)
        questions = np.bincount(codes)

        def by_type(values: np.ndarray) -> dict[str, Any]:
            return dict(zip(names, values.tolist(), strict=True))

        wrong: dict[str, dict[str, int]] = {name: {} for name in names}
        missed = np.flatnonzero(~self.is_right[:end])
        for (name, token), count in Counter(
            zip(self.exam.types[missed], self.given[missed], strict=True)
        ).most_common():
            wrong[name][self.exam.vocabulary.text(token)] = count
        accuracy, log_loss = (np.bincount(codes, marks[:end]) / questions for marks in (self.is_right, self.loss))
        return Score(by_type(accuracy), by_type(log_loss), by_type(questions), wrong)

    def flipped_pairs(self) -> dict[str, Any]:
        """Among pairs of questions with the same words and no right answer in common, the share with both right.

        Only the senses tell such a pair apart, so a model that ignores them scores 0.
        """
        exam = self.exam
        words = fingerprints(exam.tokens[:, : len(SLOTS) * exam.vocabulary.utterance_length])
        tallies: dict[int, dict[frozenset[int], np.ndarray]] = {}
        for wording, right, is_right in zip(words.tolist(), exam.answers, self.is_right, strict=True):
            kinds = tallies.setdefault(wording, {})
            kinds[right] = kinds.get(right, 0) + np.array([1, is_right])
        total = np.zeros(2, int)
        for kinds in tallies.values():
            total += sum(kinds[one] * kinds[other] for one in kinds for other in kinds if one.isdisjoint(other))
        pairs, both_right = (total // 2).tolist()
        return {"pairs": pairs, "both_right": both_right / pairs if pairs else None}
