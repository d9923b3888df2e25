"""Worlds: senses, utterances and rules in a TOML file, and the chunks that they allow."""

import dataclasses
import os
import tomllib
from importlib import resources
from pathlib import Path

import pandas as pd

from rsa_jax.support import files, tables
from rsa_jax.support.errors import listing
from sbert_flax.corpus import Corpus
from sbert_flax.errors import DataError
from sbert_flax.reading import read_corpus
from sbert_flax.worlds.enumeration import chunks_of
from sbert_flax.worlds.rules import Rules, checked

PAPER = "paper"
BUILT_IN = {PAPER: "the paper's world", "home": "the home world"}


def _is_toml(path: files.Destination) -> bool:
    return Path(path).suffix.lower() == ".toml"


def _is_built_in(source: files.Destination) -> bool:
    return os.fspath(source) in BUILT_IN


def is_world(source: object) -> bool:
    """Whether this is a TOML file or a built-in world's name, and not a table."""
    return isinstance(source, str | os.PathLike) and (_is_toml(source) or _is_built_in(source))


def _text(source: files.Destination, encoding: str | None) -> tuple[str, str]:
    """A world's file, and what messages call it."""
    if not is_world(source):
        raise DataError(f"{source} is not a world. Name a .toml file, or one of {listing(BUILT_IN)}.")
    if _is_built_in(source):
        return resources.files(__name__).joinpath(f"{source}.toml").read_text("utf-8"), BUILT_IN[os.fspath(source)]
    path = Path(source).expanduser()
    return tables.read_text(path, encoding), path.name


def _rules(text: str, name: str) -> Rules:
    try:
        return checked(tomllib.loads(text), name)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        advice = "" if text.isascii() else ' A name outside ASCII needs quotes, as in "視覚", and spaces must be plain.'
        raise DataError(f"{name} is not valid TOML: {error}.{advice}") from None


def corpus_of(source: files.Destination = PAPER, encoding: str | None = None) -> Corpus:
    """Every chunk of a world, with what its file says beyond them."""
    text, name = _text(source, encoding)
    rules = _rules(text, name)
    corpus = read_corpus(tables.Table(chunks_of(rules, name), name), may_have_ids=False)
    if rules.sample and rules.sample.chunks > len(corpus.chunks):
        raise DataError(
            f"sample.chunks in {name} is {rules.sample.chunks:,}, and the world has only {len(corpus.chunks):,}. "
            "Lower it, or remove [sample]."
        )
    about: dict[str, list[str]] = {}
    for content in rules.contents.values():
        # The rules may never let a content be said, and then the model does not know its words.
        if all(map(corpus.vocabulary.token, content.words.split())):
            about.setdefault(content.words, []).extend(content.holds)
    is_the_papers = rules == _rules(*_text(PAPER, None))
    return dataclasses.replace(corpus, about=about, sample=rules.sample, is_the_papers=is_the_papers)


def world(
    source: files.Destination = PAPER,
    *,
    out: files.Destination | None = None,
    overwrite: bool = False,
    encoding: str | None = None,
) -> pd.DataFrame:
    """All chunks that a world's rules allow, as a corpus. `source` is a TOML file, `paper` or `home`.

    `out` names a CSV file for the chunks, or a TOML file for a copy of the rules to edit.
    """
    text, name = _text(source, encoding)
    chunks = chunks_of(_rules(text, name), name)
    if out is not None and _is_toml(out):
        with files.one_file(out, overwrite, ".toml") as path:
            path.write_bytes(text.encode())
    elif out is not None:
        files.write_table(chunks, out, overwrite)
    return chunks.astype(str)
