"""Answering an exam by counting chunks, with no model: the Bayes predictors and the nearest training chunk."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from sbert_flax.corpus import Chunks, Corpus, fingerprints, found_in
from sbert_flax.evaluate import Exam, Marks
from sbert_flax.masking import Masking
from sbert_flax.vocab import PAD

NAMES = ("bayes_ceiling", "bayes_without_senses", "nearest_chunk")


def _noise_likelihoods(masking: Masking, filled: int) -> Float[np.ndarray, " differences"]:
    """Up to a constant, the chance that masking a chunk leaves one given mask and 0, 1, ... other given changes.

    `filled` counts the positions that are not padding. The other targets were each replaced, or look untouched.
    """
    others = min(masking.targets, filled) - 1
    replaced = masking.replaced_share / (masking.vocabulary - masking.first_ordinary)
    untouched = 1 - masking.masked_share - masking.replaced_share + replaced
    return np.array(
        [math.comb(filled - 1 - d, others - d) * (replaced / untouched) ** d for d in range(others + 1)], dtype=float
    )


def _votes(
    corpus: Corpus, training: Chunks, exam: Exam, masking: Masking
) -> Iterator[list[Float[np.ndarray, " token"]]]:
    """For each question, the weight that each baseline gives to each answer."""
    chunks, copies = corpus.distinct
    vocabulary, paddings = corpus.vocabulary, fingerprints((chunks == PAD).view(np.uint8))
    columns = np.ascontiguousarray(chunks.T, np.min_scalar_type(len(vocabulary)))
    # A distance beyond any real one.
    far = np.uint8(np.iinfo(np.uint8).max)
    unseen = far * ~found_in(chunks, training)
    barred = {at: unseen | far * (columns[at] == PAD) for at in set(exam.at.tolist())}

    def tally(rows: Int[np.ndarray, " row"], at: int, weights: Any = 1) -> Float[np.ndarray, " token"]:
        return np.bincount(columns[at, rows], copies[rows] * weights, len(vocabulary))

    own_paddings = fingerprints((exam.tokens == PAD).view(np.uint8))
    for tokens, at, padding in zip(exam.tokens.astype(columns.dtype), exam.at.tolist(), own_paddings, strict=True):
        differs = (columns != tokens[:, None]).view(np.uint8)
        differs[at] = 0
        in_words = differs[: vocabulary.first_sense].sum(0, dtype=np.uint8)
        distances = in_words + differs[vocabulary.first_sense :].sum(0, dtype=np.uint8)
        likelihoods = _noise_likelihoods(masking, int((tokens != PAD).sum()))
        near, same_words = (
            rows[paddings[rows] == padding]
            for rows in map(np.flatnonzero, (distances < len(likelihoods), in_words == 0))
        )
        to_training = distances | barred[at]
        nearest = np.flatnonzero(to_training == min(to_training.min(), far - 1))
        yield [tally(near, at, likelihoods[distances[near]]), tally(same_words, at), tally(nearest, at)]


def baselines(corpus: Corpus, training: Chunks, exam: Exam, masking: Masking) -> dict[str, dict[str, Any]]:
    """The score of each baseline. A tie goes to the word that is commoner in training.

    The ceiling knows the whole corpus and the masking noise, so it is where perfect training would end. The second
    knows the corpus and sees only words. The third takes a vote among the training chunks that differ least.
    """
    commonest_first = np.argsort(-np.bincount(training.ravel(), minlength=len(corpus.vocabulary)), kind="stable")
    given, loss = np.zeros((len(NAMES), len(exam.at)), int), np.zeros((len(NAMES), len(exam.at)))
    for question, votes in enumerate(map(np.array, _votes(corpus, training, exam, masking))):
        given[:, question] = commonest_first[votes[:, commonest_first].argmax(1)]
        loss[:-1, question] = np.log(votes[:-1].sum(1) / votes[:-1, list(exam.answers[question])].sum(1))
    scores = {}
    for name, answers, losses in zip(NAMES, given, loss, strict=True):
        is_right = np.array([answer in right for answer, right in zip(answers.tolist(), exam.answers, strict=True)])
        scores[name] = Marks(exam, answers, is_right, np.maximum(losses, 0)).score()._asdict()
    # A vote is not a probability.
    del scores["nearest_chunk"]["log_loss"]
    return scores
