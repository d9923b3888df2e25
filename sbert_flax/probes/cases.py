"""The held-out utterances that the probes use, each as a particle and its content."""

import dataclasses
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from rsa_jax.support.errors import listing, suggestion
from sbert_flax.corpus import Chunks
from sbert_flax.errors import DataError
from sbert_flax.evaluate import under_test
from sbert_flax.reading import word_token, words_in
from sbert_flax.run import Run
from sbert_flax.vocab import SILENCE, SLOTS, Vocabulary, folded

MOST_CASES = 600
About = Mapping[str, str | Iterable[str]]


@dataclasses.dataclass(frozen=True, eq=False)
class Cases:
    """Held-out chunks, each with one word under test: the particle. Its content is the rest of its utterance.

    `units` are the positions of each sense, and of each group of twins under a name such as `inference+vision`.
    Changing one twin alone leaves the other to say the same, so only the whole group is `compared` with other senses.
    """

    vocabulary: Vocabulary
    chunks: Chunks
    at: Int[np.ndarray, " case"]
    utterance: Bool[np.ndarray, "case position"]
    content: Bool[np.ndarray, "case position"]
    labels: pd.DataFrame
    units: dict[str, list[int]]
    compared: Bool[np.ndarray, " unit"]
    own: Bool[np.ndarray, "case unit"]


def _senses_by_words(about: About, vocabulary: Vocabulary) -> dict[tuple[int, ...], set[int]]:
    found = {}
    for words, senses in about.items():
        names = [senses] if isinstance(senses, str) else list(senses)
        for name in names:
            if folded(name) not in vocabulary.senses:
                advice = suggestion(name, vocabulary.senses) or f" It has {listing(vocabulary.senses)}."
                raise DataError(f"about names {name!r} for {words!r}, and the model has no such sense.{advice}")
        key = tuple(word_token(word, vocabulary) for word in words_in(words))
        found[key] = {vocabulary.columns.index(folded(name)) for name in names}
    return found


def cases_of(run: Run, about: About | None = None) -> Cases:
    """`about` gives the senses that a content, or any content with these words, speaks of. A world has its own."""
    vocabulary, positions = run.vocabulary, np.arange(len(run.vocabulary.columns))
    # Held-out chunks are in random order, so the first are a fair sample.
    chunk, at = (found[:MOST_CASES] for found in under_test(vocabulary, run.held_out_tokens, run.corpus["test_tokens"]))
    chunks, slot = run.held_out_tokens[chunk], at // vocabulary.utterance_length
    utterance = positions // vocabulary.utterance_length == slot[:, None]
    content = utterance & (chunks > SILENCE) & (positions != at[:, None])
    words = [tuple(tokens[within].tolist()) for tokens, within in zip(chunks, content, strict=True)]
    labels = {
        "slot": np.array(SLOTS)[slot],
        "particle": list(map(vocabulary.text, chunks[np.arange(len(at)), at])),
        "content": [" ".join(map(vocabulary.text, tokens)) for tokens in words],
    }
    twins = run.corpus["twins"]
    groups = [*([sense] for sense in vocabulary.senses), *twins]
    units = {"+".join(group): list(map(vocabulary.columns.index, group)) for group in groups}
    compared = np.array([group in twins or not any(group[0] in twin for twin in twins) for group in groups], bool)
    known = _senses_by_words({**run.corpus["about"], **(about or {})}, vocabulary)

    def own(tokens: tuple[int, ...]) -> list[bool]:
        named = [tokens] if tokens in known else [key for key in known if set(key) <= set(tokens)]
        return [any(known[key].intersection(unit) for key in named) for unit in units.values()]

    is_own = np.array(list(map(own, words)), bool)
    return Cases(vocabulary, chunks, at, utterance, content, pd.DataFrame(labels), units, compared, is_own)
