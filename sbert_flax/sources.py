"""From what a user names to a corpus, and the settings that suit it."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from rsa_jax.support.tables import Source
from sbert_flax import config, worlds
from sbert_flax.corpus import Corpus
from sbert_flax.errors import InputError
from sbert_flax.reading import named_words, read_corpus

MOST_TRIALS = 200


def seeds_from(seed: int, trials: int = 1) -> range:
    first = config.whole_number("seed", seed, 0, config.MOST_SEED)
    return range(first, first + config.whole_number("trials", trials, 1, MOST_TRIALS))


def prepare(
    source: Source | None,
    preset: str,
    *,
    test_tokens: str | Iterable[str] | None = None,
    ignore: Iterable[str] | None = None,
    encoding: str | None = None,
    **changes: Any,
) -> tuple[Corpus, config.Settings]:
    """A table's or a world's corpus, by default the paper's, and the preset scaled to it with these `changes`."""
    # Before the data are read, which can take a while.
    settings = config.resolve(preset, changes)
    if source is not None and not worlds.is_world(source):
        corpus = read_corpus(source, ignore or (), encoding)
    elif ignore:
        raise InputError("ignore names columns of a table. To leave a sense out of a world, remove it from its file.")
    else:
        corpus = worlds.corpus_of(source or worlds.PAPER, encoding)  # type: ignore[arg-type]
    if test_tokens is not None:
        corpus = dataclasses.replace(corpus, test_tokens=named_words(test_tokens, corpus, "test_tokens"))
    return corpus, settings if corpus.is_the_papers else config.resolve(preset, changes, len(corpus.chunks))
