"""Tables of chunks: reading them as tokens, and splitting them for training."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Int

from rsa_jax.support.errors import listing, suggestion
from rsa_jax.support.tables import Source, Table, read_table
from sbert_flax.errors import DataError
from sbert_flax.vocab import MASK, SLOTS, SPECIALS, Vocabulary, folded

Chunks = Int[np.ndarray, "chunk position"]

MOST_WORDS = 64
MOST_SENSES = 64
MOST_TOKENS = 50_000
_HELD_OUT_SHARE = 0.1
_MOST_HELD_OUT = 2_000
# With fewer rows, a real sense could differ in every one of them.
_ROWS_THAT_SHOW_AN_ID = 20
_WORD = re.compile(r"\[mask\]|(?:(?!\[mask\])[^\s\-\u2010-\u2015\u2212])+", re.IGNORECASE)
_SENSE_IS_EMPTY = "Every sense needs a value in every row. Write a word such as none for an absent one."


class Sample(NamedTuple):
    """A protocol that uses a fixed sample of the chunks, and draws each trial's test set from it."""

    chunks: int
    test: int
    seed: int


class Split(NamedTuple):
    """Chunks to train on, and distinct others to score. The first `test` of those are the protocol's own test set."""

    training: Chunks
    held_out: Chunks
    test: int | None


class Corpus(NamedTuple):
    """Chunks as tokens. An answer is right if it gives one of them."""

    vocabulary: Vocabulary
    chunks: Chunks
    name: str
    sample: Sample | None = None

    def split(self, seed: int) -> Split:
        """A random split in which copies of a chunk stay on one side."""
        random = np.random.default_rng([seed, 1])
        if self.sample:
            order = np.random.default_rng(self.sample.seed).permutation(len(self.chunks))
            order[: self.sample.chunks] = random.permutation(order[: self.sample.chunks])
            test, training, unsampled = np.split(self.chunks[order], [self.sample.test, self.sample.chunks])
            return Split(training, np.concatenate([test, unsampled]), self.sample.test)
        # Sorted by content, so that the order of a file's rows changes nothing.
        _, first, kinds, copies = np.unique(
            fingerprints(self.chunks), return_index=True, return_inverse=True, return_counts=True
        )
        if len(first) < 2:
            raise DataError(f"{self.name} has only one distinct chunk, and one must be held out. Add more rows.")
        count = min(max(round(_HELD_OUT_SHARE * len(first)), 1), _MOST_HELD_OUT)
        held_out, training = np.split(first[random.permutation(len(first))], [count])
        return Split(self.chunks[training.repeat(copies[kinds[training]])], self.chunks[held_out], None)


def fingerprints(chunks: Chunks, ignoring: Iterable[int] = ()) -> np.ndarray:
    """A 64-bit hash of each chunk, whatever stands at the positions ignored."""
    hashes = np.zeros(len(chunks), np.uint64)
    for position in sorted(set(range(chunks.shape[1])).difference(ignoring)):
        column = chunks[:, position]
        hashes ^= np.random.default_rng(position).bit_generator.random_raw(int(column.max(initial=0)) + 1)[column]
    return hashes


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text))


def _spellings(texts: Iterable[str]) -> tuple[str, ...]:
    """One spelling of each distinct text, the most common, in alphabetical order."""
    commonest: dict[str, str] = {}
    for text, _ in sorted(Counter(texts).items(), key=lambda item: (-item[1], item[0])):
        commonest.setdefault(folded(text), text)
    return tuple(commonest[key] for key in sorted(commonest))


def _refuse_specials(words: Sequence[str]) -> None:
    if any(word.upper() in SPECIALS for word in words):
        raise ValueError(f"A corpus holds whole chunks, without {listing(SPECIALS)}. Training does its own masking.")


def _corpus_utterance(text: str) -> list[str]:
    _refuse_specials(words := _words(text))
    if len(words) > MOST_WORDS:
        raise ValueError(f"That is {len(words):,} words, and the limit is {MOST_WORDS}. Shorten or split it.")
    return words


def _corpus_value(text: str) -> str:
    if not text:
        raise ValueError(_SENSE_IS_EMPTY)
    _refuse_specials([text])
    return text


def _sense_columns(table: Table, ignore: Iterable[str]) -> dict[str, pd.Series]:
    taken = [table.column(name).name for name in (*SLOTS, *ignore)]
    senses = {}
    for index, (header, column) in enumerate(table.cells.items()):
        name = folded(str(header))
        if header in taken:
            continue
        is_id = column.is_unique
        if not re.fullmatch(r"(unnamed: \d+)?", name):
            if is_id and len(column) >= _ROWS_THAT_SHOW_AN_ID:
                raise DataError(
                    f"Column {header!r} of {table.name} differs in every row, so it is an identifier and not a sense. "
                    "Remove it, or name it in --ignore."
                )
            if name in senses:
                raise DataError(f"{table.name} has two columns named {name!r}. Rename one.")
            senses[name] = column
        # pandas and R write row numbers under no heading, and spreadsheets leave empty columns.
        elif not (is_id and index == 0) and any(table.parse(column, bool)[1]):
            raise DataError(f"Column {index + 1} of {table.name} has values but no name. Name it or remove it.")
    if len(senses) > MOST_SENSES:
        raise DataError(f"{table.name} has {len(senses):,} senses, and the limit is {MOST_SENSES}. Remove some.")
    return senses


def _encode(table: Table, vocabulary: Vocabulary, senses: Iterable[pd.Series]) -> Chunks:
    def utterance(text: str) -> list[int]:
        tokens = []
        for word in _words(text):
            token = vocabulary.token(word)
            if token is None or (word.upper() in SPECIALS and token != MASK):
                advice = suggestion(word, vocabulary.words) or f" It knows {listing(vocabulary.words)}."
                raise ValueError(f"The model does not know the word {word!r}.{advice}")
            tokens.append(token)
        if len(tokens) > vocabulary.utterance_length:
            raise ValueError(f"That is {len(tokens)} words, and the model takes at most {vocabulary.utterance_length}.")
        return vocabulary.utterance(tokens)

    def value_of(sense: str) -> Callable[[str], list[int]]:
        def value(text: str) -> list[int]:
            token = MASK if vocabulary.token(text) == MASK else vocabulary.token(text, sense)
            if token is None:
                raise ValueError(f"Give [MASK] or one of its values: {listing(vocabulary.senses[sense])}.")
            return [token]

        return value

    columns = [*(table.column(slot) for slot in SLOTS), *senses]
    parsers = [*(utterance for _ in SLOTS), *map(value_of, vocabulary.senses)]
    parsed = (table.parse(column, parse) for column, parse in zip(columns, parsers, strict=True))
    return np.concatenate([np.array(tokens, np.int32)[codes] for codes, tokens in parsed], axis=1)


def read_corpus(source: Source, ignore: Iterable[str] = (), encoding: str | None = None) -> Corpus:
    """Read a table of chunks, and make its vocabulary. Every column but the utterances and `ignore` is a sense."""
    table = read_table(source, SLOTS, encoding)
    utterances = [words for slot in SLOTS for words in table.parse(table.column(slot), _corpus_utterance)[1]]
    columns = dict(sorted(_sense_columns(table, [ignore] if isinstance(ignore, str) else ignore).items()))
    vocabulary = Vocabulary(
        words=_spellings(word for words in utterances for word in words),
        senses={name: _spellings(table.parse(column, _corpus_value)[1]) for name, column in columns.items()},
        utterance_length=max(map(len, utterances)),
    )
    if not vocabulary.words:
        raise DataError(f"{table.name} has no words: previous and current are empty in every row.")
    if len(vocabulary) > MOST_TOKENS:
        raise DataError(
            f"{table.name} has {len(vocabulary):,} distinct tokens, and the limit is {MOST_TOKENS:,}. "
            "Check that words are separated by spaces or hyphens."
        )
    return Corpus(vocabulary, _encode(table, vocabulary, columns.values()), table.name)


def _one_question(cells: Mapping[str, str], vocabulary: Vocabulary) -> Table:
    columns, given = [*SLOTS, *vocabulary.senses], {folded(str(name)): cell for name, cell in cells.items()}
    for name in given:
        if name not in columns:
            raise DataError(f"The model has no sense {name!r}; it has {listing(vocabulary.senses)}.")
    if missing := [sense for sense in vocabulary.senses if sense not in given]:
        values = "; ".join(f"{sense} is one of {listing(vocabulary.senses[sense])}" for sense in missing)
        raise DataError(f"The question lacks {listing(missing)}. Give every sense: {values}.")
    return Table(pd.DataFrame([{column: given.get(column) for column in columns}]), "the question", numbered=False)


def read_questions(source: Source | Mapping[str, str], vocabulary: Vocabulary, encoding: str | None = None) -> Chunks:
    """Read chunks that each have a mask. A table's columns that the model does not know are passed over."""
    if isinstance(source, Mapping):
        table = _one_question(source, vocabulary)
    else:
        table = read_table(source, [*SLOTS, *vocabulary.senses], encoding)
    advice = f" The model needs the senses {listing(vocabulary.senses)}."
    chunks = _encode(table, vocabulary, [table.column(sense, advice) for sense in vocabulary.senses])
    if (unmasked := (chunks != MASK).all(1)).any():
        raise table.problem(unmasked, lambda _: "no [MASK]", "Put [MASK] in place of the word or value to predict.")
    return chunks
