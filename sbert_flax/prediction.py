"""Asking a model to fill in masks."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int

from rsa_jax.support.files import Destination
from rsa_jax.support.tables import Source
from sbert_flax import devices
from sbert_flax.checkpoint import opened
from sbert_flax.config import whole_number
from sbert_flax.corpus import Chunks
from sbert_flax.model import Architecture, Bert, Weights, variables
from sbert_flax.reading import read_chunks
from sbert_flax.run import Run
from sbert_flax.vocab import MASK

Kernel = Callable[[Architecture, Weights, Any, Any], Array]

# Questions are padded to one of these, so that a new number of them rarely compiles.
_BATCHES = (8, 320)


def _log_probabilities(architecture: Architecture, weights: Weights, tokens: Array, at: Array) -> Array:
    logits: Any = Bert(architecture).apply(variables(weights), tokens, at[:, None])
    return jax.nn.log_softmax(logits[:, 0])


@functools.cache
def _compiled(kernel: Kernel) -> Kernel:
    return jax.jit(kernel, static_argnums=0, compiler_options=devices.compiler_options())


def in_batches(
    kernel: Kernel, architecture: Architecture, weights: Weights, tokens: Chunks, at: Int[np.ndarray, " question"]
) -> Iterator[Float[np.ndarray, "question ..."]]:
    """What a kernel finds at one position of each chunk, a batch at a time."""
    batch = _BATCHES[len(at) > _BATCHES[0]]
    weights = jax.device_put(weights) if len(at) > batch else weights
    for first in range(0, len(at), batch):
        rows = np.minimum(np.arange(first, first + batch), len(at) - 1)
        found = _compiled(kernel)(architecture, weights, tokens[rows].astype(np.int32), at[rows].astype(np.int32))
        yield np.asarray(found)[: len(at) - first]


def answers(
    architecture: Architecture, weights: Weights, tokens: Chunks, at: Int[np.ndarray, " question"]
) -> Iterator[Float[np.ndarray, "question token"]]:
    """Log-probabilities at one position of each chunk, a batch at a time."""
    return in_batches(_log_probabilities, architecture, weights, tokens, at)


def predict(
    run: Run | Destination,
    questions: Source | dict[str, str],
    *,
    top: int = 1,
    epoch: int | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """The `top` answers for each `[MASK]`, in the order of the questions.

    `run` is a result of `train` or its folder. `questions` is a file, a DataFrame, or one chunk as a dict. The
    result's `row` counts questions from 0, `position` counts words within an utterance from 0, and `rank` from 1.
    `epoch` names a checkpoint to ask, in place of the final model.
    """
    run = opened(run)
    vocabulary = run.vocabulary
    top = min(whole_number("top", top, 1), len(vocabulary))
    chunks = read_chunks(questions, vocabulary, encoding, masked=True)
    row, at = np.nonzero(chunks == MASK)
    tokens, logs = [], []
    for batch in answers(run.architecture, run.weights_at(epoch), chunks[row], at):
        best = batch.argmax(1)[:, None] if top == 1 else np.argsort(-batch, axis=1, kind="stable")[:, :top].copy()
        tokens.append(best.ravel())
        logs.append(np.take_along_axis(batch, best, axis=1).ravel())
    at, columns = at.repeat(top), vocabulary.columns
    codes, pairs = pd.factorize(np.concatenate(tokens) * len(columns) + at)
    texts = [vocabulary.text(pair // len(columns), columns[pair % len(columns)]) for pair in pairs]
    return pd.DataFrame(
        {
            "row": row.repeat(top),
            "column": np.array(columns, dtype=object)[at],
            "position": at - np.array([columns.index(column) for column in columns])[at],
            "rank": np.tile(np.arange(1, top + 1), len(row)),
            "token": np.array(texts, dtype=object)[codes],
            "probability": np.exp(np.concatenate(logs), dtype=float),
        }
    )
