"""Reading tables of chunks as tokens."""

import dataclasses
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from rsa_jax.support.errors import listing, suggestion
from rsa_jax.support.files import as_text
from rsa_jax.support.tables import Source, Table, read_table
from sbert_flax.corpus import Chunks, Corpus
from sbert_flax.errors import DataError
from sbert_flax.vocab import MASK, SLOTS, SPECIALS, Vocabulary, folded

MOST_WORDS = 64
MOST_SENSES = 64
MOST_TOKENS = 50_000
# With fewer rows, a real sense could differ in every one of them.
_ROWS_THAT_SHOW_AN_ID = 20
_WORD = re.compile(r"\[mask\]|(?:(?!\[mask\])[^\s\0\u200b\-\u2010-\u2015\u2212])+", re.IGNORECASE)
_SENSE_IS_EMPTY = "Every sense needs a value in every row. Write a word such as none for an absent one."


def _unquoted(text: str) -> str:
    """A cell without the apostrophe that keeps a spreadsheet from taking it for a formula."""
    return text[1:] if as_text(text[1:]) == text and text else text


def _sense_name(header: object) -> str:
    return folded(_unquoted(str(header)))


def words_in(text: str) -> list[str]:
    """The words of an utterance, which spaces or hyphens separate."""
    return _WORD.findall(unicodedata.normalize("NFKC", _unquoted(text)))


def word_token(word: str, vocabulary: Vocabulary) -> int:
    """The token of a word or of the mask."""
    token = vocabulary.token(word)
    if token is None or (word.upper() in SPECIALS and token != MASK):
        advice = suggestion(word, vocabulary.words) or f" It knows {listing(vocabulary.words)}."
        raise DataError(f"The model does not know the word {word!r}.{advice}")
    return token


def named_words(names: str | Iterable[str], corpus: Corpus, option: str) -> tuple[str, ...]:
    """Words of the corpus that the user names, as it spells them. One string may hold several, as in `yo,ne`."""
    vocabulary, found = corpus.vocabulary, []
    for name in [names] if isinstance(names, str) else map(str, names):
        for word in [name] if vocabulary.token(name) else re.findall(r"[^\s,、]+", folded(name)):
            if (vocabulary.token(word) or 0) < len(SPECIALS):
                advice = suggestion(word, vocabulary.words) or f" Its words are {listing(vocabulary.words)}."
                raise DataError(f"{option} names {word!r}, which is not a word of {corpus.name}.{advice}")
            found.append(vocabulary.text(word_token(word, vocabulary)))
    return tuple(dict.fromkeys(found))


def _spellings(texts: Iterable[str]) -> tuple[str, ...]:
    """One spelling of each distinct text, the most common, in alphabetical order."""
    commonest: dict[str, str] = {}
    for text, _ in sorted(Counter(texts).items(), key=lambda item: (-item[1], item[0])):
        commonest.setdefault(folded(text), text)
    return tuple(commonest[key] for key in sorted(commonest))


def _refuse_specials(words: Sequence[str]) -> None:
    if any(word.upper() in SPECIALS for word in words):
        raise ValueError(f"A corpus holds whole chunks, without {listing(SPECIALS)}. Training does its own masking.")


def corpus_utterance(text: str) -> list[str]:
    """The words of a whole utterance. It raises a `ValueError` with advice if they cannot be a corpus's."""
    _refuse_specials(words := words_in(text))
    if len(words) > MOST_WORDS:
        raise ValueError(f"That is {len(words):,} words, and the limit is {MOST_WORDS}. Shorten or split it.")
    return words


def corpus_value(text: str) -> str:
    """As `corpus_utterance`, for a sense's value."""
    if not text:
        raise ValueError(_SENSE_IS_EMPTY)
    _refuse_specials([text])
    return _unquoted(text)


def _sense_columns(table: Table, ignore: Iterable[str], may_have_ids: bool) -> dict[str, pd.Series]:
    taken = [table.column(name).name for name in (*SLOTS, *ignore)]
    senses = {}
    for index, (header, column) in enumerate(table.cells.items()):
        name = _sense_name(header)
        if header in taken:
            continue
        is_id = may_have_ids and column.is_unique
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
        tokens = [word_token(word, vocabulary) for word in words_in(text)]
        if len(tokens) > vocabulary.utterance_length:
            raise ValueError(f"That is {len(tokens)} words, and the model takes at most {vocabulary.utterance_length}.")
        return vocabulary.utterance(tokens)

    def value_of(sense: str) -> Callable[[str], list[int]]:
        def value(text: str) -> list[int]:
            token = MASK if vocabulary.token(text) == MASK else vocabulary.token(_unquoted(text), sense)
            if token is None:
                raise ValueError(f"Give [MASK] or one of its values: {listing(vocabulary.senses[sense])}.")
            return [token]

        return value

    columns = [*(table.column(slot) for slot in SLOTS), *senses]
    parsers = [*(utterance for _ in SLOTS), *map(value_of, vocabulary.senses)]
    parsed = (table.parse(column, parse) for column, parse in zip(columns, parsers, strict=True))
    return np.concatenate([np.array(tokens, np.int32)[codes] for codes, tokens in parsed], axis=1)


def read_corpus(
    source: Source, ignore: Iterable[str] = (), encoding: str | None = None, *, may_have_ids: bool = True
) -> Corpus:
    """Read a table of chunks, and make its vocabulary. Every column but the utterances and `ignore` is a sense."""
    table = read_table(source, SLOTS, encoding)
    utterances = [words for slot in SLOTS for words in table.parse(table.column(slot), corpus_utterance)[1]]
    ignore = [ignore] if isinstance(ignore, str) else ignore
    columns = dict(sorted(_sense_columns(table, ignore, may_have_ids).items()))
    vocabulary = Vocabulary(
        words=_spellings(word for words in utterances for word in words),
        senses={name: _spellings(table.parse(column, corpus_value)[1]) for name, column in columns.items()},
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


def read_chunks(
    source: Source | Mapping[str, str], vocabulary: Vocabulary, encoding: str | None = None, *, masked: bool = False
) -> Chunks:
    """Read chunks for a trained model, each with a mask if `masked`. A table's other columns are passed over."""
    if isinstance(source, Mapping):
        table = _one_question(source, vocabulary)
    else:
        table = read_table(source, [*SLOTS, *vocabulary.senses], encoding)
        table = dataclasses.replace(table, cells=table.cells.rename(columns=_sense_name))
    advice = f" The model needs the senses {listing(vocabulary.senses)}."
    chunks = _encode(table, vocabulary, [table.column(sense, advice) for sense in vocabulary.senses])
    if masked and (unmasked := (chunks != MASK).all(1)).any():
        raise table.problem(unmasked, lambda _: "no [MASK]", "Put [MASK] in place of the word or value to predict.")
    return chunks
