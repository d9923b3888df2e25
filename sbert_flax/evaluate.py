"""Fill-in questions about held-out chunks, and the marking of a model's answers."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from rsa_jax.support.errors import listing
from sbert_flax.corpus import Chunks, Corpus, fingerprints
from sbert_flax.errors import DataError
from sbert_flax.vocab import MASK, PAD, SILENCE, SLOTS, Vocabulary

_MOST_ANSWERS_NAMED = 5
_PAPER_TYPES = {"yo": "(i) only yo", "ne": "(ii) only ne", "ne|yo": "(iii) yo or ne"}


def described(kind: str) -> str:
    """A question type as the paper names it, if it does. A long one is cut short."""
    answers = kind.split("|")
    if len(answers) > _MOST_ANSWERS_NAMED:
        return f"{'|'.join(answers[:_MOST_ANSWERS_NAMED])} and {len(answers) - _MOST_ANSWERS_NAMED:,} more"
    return _PAPER_TYPES.get(kind, kind)


def commonest_types(questions: Mapping[str, float], most: int) -> list[str]:
    """The types with the most questions: in the paper's order, and then alphabetically."""
    return sorted(sorted(questions, key=lambda kind: -questions[kind])[:most], key=described)


class Score(NamedTuple):
    """Marks by question type. A type is named for its right answers, as `ne|yo`."""

    accuracy: dict[str, float]
    log_loss: dict[str, float]
    questions: dict[str, int]
    wrong: dict[str, dict[str, int]]


def under_test(
    vocabulary: Vocabulary, chunks: Chunks, test_tokens: Sequence[str]
) -> tuple[Int[np.ndarray, " question"], Int[np.ndarray, " question"]]:
    """The chunk and position of every word under test: each of `test_tokens`, or else each utterance's last."""
    words = chunks[:, : vocabulary.first_sense]
    if test_tokens:
        asked = np.isin(words, [vocabulary.token(word) or PAD for word in test_tokens])
    else:
        spoken = (words > SILENCE).reshape(len(chunks), len(SLOTS), -1)
        asked = (spoken & (spoken.cumsum(2) == spoken.sum(2, keepdims=True))).reshape(words.shape)
    chunk, at = np.nonzero(asked)
    return chunk, at.astype(np.int32)


class Exam:
    """One question for each word under test in these chunks, which masks it.

    An answer is right if it gives a chunk of the corpus.
    """

    def __init__(self, corpus: Corpus, chunks: Chunks) -> None:
        self.vocabulary = vocabulary = corpus.vocabulary
        self.chunk, self.at = under_test(vocabulary, chunks, corpus.test_tokens)
        if not len(self.at):
            raise DataError(
                f"None of the {len(chunks):,} held-out chunks of {corpus.name} has "
                f"{listing(corpus.test_tokens) or 'any speech'}, so there is nothing to score. "
                "Add rows that do, or try another seed."
            )
        self.tokens = chunks[self.chunk]
        self.tokens[np.arange(len(self.at)), self.at] = MASK
        self.answers = self._right_answers(corpus.distinct[0])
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

    @functools.cached_property
    def opposites(self) -> tuple[Int[np.ndarray, " question"], Int[np.ndarray, "pair 2"]]:
        """Each question's group, of one wording and type, and the pairs of groups that only the senses tell apart."""
        wordings = fingerprints(self.tokens[:, : self.vocabulary.first_sense]).tolist()
        groups: dict[tuple[int, frozenset[int]], int] = {}
        members = [groups.setdefault(key, len(groups)) for key in zip(wordings, self.answers, strict=True)]
        alike: dict[int, list[frozenset[int]]] = {}
        for wording, right in groups:
            alike.setdefault(wording, []).append(right)
        pairs = [
            (groups[wording, one], groups[wording, other])
            for wording, kinds in alike.items()
            for one, other in itertools.combinations(kinds, 2)
            if one.isdisjoint(other)
        ]
        return np.array(members), np.array(pairs, int).reshape(-1, 2)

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
        # A model that has diverged gives NaN, which training reports in its own words.
        with np.errstate(invalid="ignore"):
            return Marks(self, given, is_right, np.maximum(-np.logaddexp.reduceat(log_right, starts), 0))


class Marks(NamedTuple):
    """A model's most probable answer to each question, and minus the log of its probability for the right ones."""

    exam: Exam
    given: Int[np.ndarray, " question"]
    is_right: Bool[np.ndarray, " question"]
    loss: Float[np.ndarray, " question"]

    def score(self, chosen: Bool[np.ndarray, " question"] | None = None) -> Score:
        """The score on all of the exam's questions, or on those chosen."""
        chosen = np.ones(len(self.given), bool) if chosen is None else chosen
        codes, names = pd.factorize(self.exam.types[chosen], sort=True)
        questions = np.bincount(codes)

        def by_type(values: np.ndarray) -> dict[str, Any]:
            return dict(zip(names, values.tolist(), strict=True))

        wrong: dict[str, dict[str, int]] = {name: {} for name in names}
        missed = np.flatnonzero(chosen & ~self.is_right)
        for (name, token), count in Counter(
            zip(self.exam.types[missed], self.given[missed], strict=True)
        ).most_common():
            wrong[name][self.exam.vocabulary.text(token)] = count
        accuracy, log_loss = (np.bincount(codes, marks[chosen]) / questions for marks in (self.is_right, self.loss))
        return Score(by_type(accuracy), by_type(log_loss), by_type(questions), wrong)

    def flipped_pairs(self) -> dict[str, Any]:
        """Among pairs of questions with the same words and no right answer in common, the share with both right.

        Only the senses tell such a pair apart, so a model that ignores them scores 0.
        """
        members, opposed = self.exam.opposites
        pairs, both_right = (
            int(np.bincount(members, counted)[opposed].prod(1).sum()) for counted in (None, self.is_right)
        )
        return {"pairs": pairs, "both_right": both_right / pairs if pairs else None}
