"""Chunks as tokens, and the ways to split them for training."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int, UInt64

from sbert_flax.errors import DataError
from sbert_flax.vocab import Vocabulary

Chunks = Int[np.ndarray, "chunk position"]

_HELD_OUT_SHARE = 0.1
_HELD_OUT_STATES_SHARE = 1 / 6
_MOST_HELD_OUT = 2_000


class Sample(NamedTuple):
    """A protocol that uses a fixed sample of the chunks, and draws each trial's test set from it."""

    chunks: int
    test: int
    seed: int = 0


class Split(NamedTuple):
    """Chunks to train on, and distinct others to score. The first `test` of those are the protocol's own test set."""

    training: Chunks
    held_out: Chunks
    test: int | None


def fingerprints(chunks: Chunks, ignoring: Iterable[int] = ()) -> UInt64[np.ndarray, " chunk"]:
    """A 64-bit hash of each chunk, whatever stands at the positions ignored."""
    hashes = np.zeros(len(chunks), np.uint64)
    for position in sorted(set(range(chunks.shape[1])).difference(ignoring)):
        column = chunks[:, position]
        hashes ^= np.random.default_rng(position).bit_generator.random_raw(int(column.max(initial=0)) + 1)[column]
    return hashes


def found_in(chunks: Chunks, others: Chunks) -> Bool[np.ndarray, " chunk"]:
    """Whether each chunk is one of the others."""
    return np.isin(fingerprints(chunks), fingerprints(others))


@dataclasses.dataclass(frozen=True, eq=False)
class Corpus:
    """Chunks as tokens. An answer is right if it gives one of them.

    `test_tokens` are the words under test; with none, they are each utterance's last. A world also says which senses
    each content's words are `about`.
    """

    vocabulary: Vocabulary
    chunks: Chunks
    name: str
    test_tokens: tuple[str, ...] = ()
    about: Mapping[str, list[str]] = dataclasses.field(default_factory=dict)
    sample: Sample | None = None
    is_the_papers: bool = False

    @functools.cached_property
    def distinct(self) -> tuple[Chunks, Int[np.ndarray, " chunk"]]:
        """Each chunk once, and its number of copies. Sorted by content, so the order of a file's rows is nothing."""
        _, first, copies = np.unique(fingerprints(self.chunks), return_index=True, return_counts=True)
        return self.chunks[first], copies

    @functools.cached_property
    def twins(self) -> list[list[str]]:
        """Groups of senses that carry the same information, because their values go together one to one."""
        groups: dict[int, list[str]] = {}
        for sense, values in zip(self.vocabulary.senses, self.vocabulary.state(self.distinct[0]).T, strict=True):
            # Name each value for the chunk where it first stands. Twins then have equal columns.
            _, first, codes = np.unique(values, return_index=True, return_inverse=True)
            groups.setdefault(hash(first[codes].tobytes()), []).append(sense)
        return [group for group in groups.values() if len(group) > 1]

    def split(self, seed: int, hold_out: str = "chunks") -> Split:
        """A random split in which all copies of a chunk, or all chunks of a sense state, stay on one side."""
        random = np.random.default_rng([seed, 1])
        if self.sample and hold_out == "chunks":
            order = np.random.default_rng(self.sample.seed).permutation(len(self.chunks))
            order[: self.sample.chunks] = random.permutation(order[: self.sample.chunks])
            test, training, unsampled = np.split(self.chunks[order], [self.sample.test, self.sample.chunks])
            return Split(training, np.concatenate([test, unsampled[:_MOST_HELD_OUT]]), self.sample.test)
        chunks, copies = self.distinct
        if len(chunks) < 2:
            raise DataError(f"{self.name} has only one distinct chunk, and one must be held out. Add more rows.")
        order = random.permutation(len(chunks))
        if hold_out == "states":
            is_held_out = self._in_spare_states(random)[order]
        else:
            is_held_out = np.arange(len(chunks)) < np.clip(round(_HELD_OUT_SHARE * len(chunks)), 1, _MOST_HELD_OUT)
        training = order[~is_held_out]
        return Split(chunks[training.repeat(copies[training])], chunks[order[is_held_out][:_MOST_HELD_OUT]], None)

    @functools.cached_property
    def _states(self) -> tuple[Chunks, Int[np.ndarray, " chunk"]]:
        """The distinct sense states, and which of them each distinct chunk is in."""
        states = self.vocabulary.state(self.distinct[0])
        _, first, codes = np.unique(fingerprints(states), return_index=True, return_inverse=True)
        return states[first], codes

    @property
    def can_spare_a_state(self) -> bool:
        """Whether some sense state has only values that other states have too."""
        states, _ = self._states
        return len(states) > 1 and bool((np.bincount(states.ravel())[states] > 1).all(1).any())

    def _in_spare_states(self, random: np.random.Generator) -> Bool[np.ndarray, " chunk"]:
        """The distinct chunks of some random states. Every sense value stays in training, or nothing could learn it."""
        if not self.can_spare_a_state:
            raise DataError(
                f"No sense state of {self.name} can be held out: each has a value that no other has. "
                "Hold out chunks, or add states that combine the values in other ways."
            )
        states, codes = self._states
        wanted = np.clip(round(_HELD_OUT_STATES_SHARE * len(states)), 1, _MOST_HELD_OUT)
        uses, spare = np.bincount(states.ravel()), []
        for state in random.permutation(len(states)):
            if (uses[states[state]] > 1).all():
                uses[states[state]] -= 1
                spare.append(state)
                if len(spare) == wanted:
                    break
        return np.isin(codes, spare)
