"""Tokens, and where they stand in a chunk."""

import dataclasses
import functools
import unicodedata
from collections.abc import Mapping

import numpy as np
import pandas as pd
from jaxtyping import Int

PAD, MASK, SILENCE = range(3)
SPECIALS = ("[PAD]", "[MASK]", "[SILENCE]")
SLOTS = ("previous", "current")


def folded(text: str) -> str:
    """Text without the differences of letter case, character width and spacing that do not make another token."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


@dataclasses.dataclass(frozen=True)
class Vocabulary:
    """The special tokens, then the words, then each sense's values. Two senses never share a token.

    A chunk is two utterances of `utterance_length` positions, left-aligned and padded, then one position a sense.
    """

    words: tuple[str, ...]
    senses: Mapping[str, tuple[str, ...]]
    utterance_length: int

    @functools.cached_property
    def _entries(self) -> list[tuple[str | None, str]]:
        """Each token's sense, if it has one, and its text."""
        values = [(sense, value) for sense, values in self.senses.items() for value in values]
        return [*((None, word) for word in (*SPECIALS, *self.words)), *values]

    @functools.cached_property
    def _tokens(self) -> dict[tuple[str | None, str], int]:
        return {(sense, folded(text)): token for token, (sense, text) in enumerate(self._entries)}

    def __len__(self) -> int:
        return len(self._entries)

    @functools.cached_property
    def columns(self) -> tuple[str, ...]:
        """The table column of each position."""
        return (*(slot for slot in SLOTS for _ in range(self.utterance_length)), *self.senses)

    @property
    def first_sense(self) -> int:
        """The position after both utterances."""
        return len(SLOTS) * self.utterance_length

    def state(self, chunks: Int[np.ndarray, "chunk position"]) -> Int[np.ndarray, "chunk sense"]:
        return chunks[:, self.first_sense :]

    def without_senses(
        self, chunks: Int[np.ndarray, "chunk position"], blank: int
    ) -> Int[np.ndarray, "chunk position"]:
        """The chunks with this token in place of every sense's value."""
        return np.where(np.arange(chunks.shape[1]) < self.first_sense, chunks, blank)

    def token(self, text: str, sense: str | None = None) -> int | None:
        """The token of a word, or of one sense's value, if there is one."""
        return self._tokens.get((sense, folded(text)))

    def text(self, token: int, column: str | None = None) -> str:
        """A token as it is written in this column. Outside its own, a sense's value is `sense=value`."""
        sense, text = self._entries[token]
        return text if sense in (None, column) else f"{sense}={text}"

    def utterance(self, tokens: list[int]) -> list[int]:
        """The positions of an utterance of these tokens."""
        return [*(tokens or [SILENCE]), *[PAD] * self.utterance_length][: self.utterance_length]

    def table(self, chunks: Int[np.ndarray, "chunk position"]) -> pd.DataFrame:
        """Chunks as the rows of a corpus."""
        cells = {}
        for column in (*SLOTS, *self.senses):
            distinct, codes = np.unique(chunks[:, np.equal(self.columns, column)], axis=0, return_inverse=True)
            texts = [" ".join(self.text(t, column) for t in row if t not in (PAD, SILENCE)) for row in distinct]
            cells[column] = np.array(texts, dtype=object)[codes.ravel()]
        return pd.DataFrame(cells)
