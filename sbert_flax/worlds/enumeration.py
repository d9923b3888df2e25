"""Listing the chunks that a world's rules allow. They are counted first, so that too many are refused at once."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from sbert_flax.errors import DataError
from sbert_flax.vocab import SLOTS
from sbert_flax.worlds.rules import Condition, Rules

MOST_CHUNKS = 2_000_000
MOST_UTTERANCES = 2_000
# Sense states times utterances, or times senses.
_MOST_CELLS = 10**8
_STATES_A_BLOCK = 4096

# Each sense's value in each state, as an index into its values.
States = Mapping[str, Int[np.ndarray, " state"]]


def _count(states: States) -> int:
    return len(next(iter(states.values())))


def _meet(states: States, condition: Condition) -> Bool[np.ndarray, " state"]:
    met = np.ones(_count(states), bool)
    for sense, values in condition.items():
        met &= np.isin(states[sense], values)
    return met


def _too_large(name: str, size: str) -> DataError:
    return DataError(
        f"{name} is too large to enumerate: it has {size}. The limits are {MOST_CHUNKS:,} chunks and "
        f"{MOST_UTTERANCES:,} utterances. Remove senses, values or contents, or add implications."
    )


def _upper_size(states: int, utterances: int) -> str:
    chunks = states * (utterances + 1) ** 2
    return f"up to {states:,} sense states and {utterances:,} utterances, so up to {chunks:,} chunks"


def _states(rules: Rules, name: str, utterances: int) -> States:
    """The possible states. Senses join one at a time, and each implication prunes as soon as it can."""
    states: dict[str, np.ndarray] = {}
    count, waiting = 1, rules.implications
    for index, (sense, values) in enumerate(rules.senses.items()):
        if count * len(values) > min(2 * MOST_CHUNKS, _MOST_CELLS // (index + 1)):
            most = count * math.prod(map(len, list(rules.senses.values())[index:]))
            raise _too_large(name, _upper_size(most, utterances))
        states = {earlier: column.repeat(len(values)) for earlier, column in states.items()}
        states[sense] = np.tile(np.arange(len(values), dtype=np.min_scalar_type(len(values))), count)
        possible, later = np.ones(_count(states), bool), []
        for when, then in waiting:
            if states.keys() >= {*when, *then}:
                possible &= ~_meet(states, when) | _meet(states, then)
            else:
                later.append((when, then))
        states, count, waiting = {key: column[possible] for key, column in states.items()}, int(possible.sum()), later
    if not count:
        raise DataError(f"states.implications in {name} leave no sense state possible. Remove one that conflicts.")
    return states


def _sayable(rules: Rules, states: States, slot: str) -> Bool[np.ndarray, "state utterance"]:
    """What may be said in this slot. Silence comes first."""
    uses = {
        particle: [(use.holds, _meet(states, use.when)) for use in slots[slot]]
        for particle, slots in rules.particles.items()
    }
    rows = [np.ones(_count(states), bool)]
    for content in rules.contents.values():
        holds = _meet(states, content.holds)
        for particle in content.particles:
            rows.append(fits := np.zeros_like(holds))
            for must_hold, applies in uses[particle]:
                fits |= applies if must_hold is None else applies & (holds == must_hold)
    return np.array(rows).T


def _compatible(rules: Rules, contents: list[str]) -> Bool[np.ndarray, "previous current"]:
    """Which utterances may share a chunk, given the content of each but silence."""
    allowed, names = np.ones((len(contents) + 1,) * 2, bool), np.array(contents, dtype=object)
    for group in rules.never_together:
        members = np.flatnonzero(np.isin(names, group))
        allowed[np.ix_(members + 1, members + 1)] &= names[members, None] == names[members]
    allowed[0, 0] = not rules.needs_speech
    return allowed


def chunks_of(rules: Rules, name: str) -> pd.DataFrame:
    """Every chunk, as a corpus with categorical columns."""
    said = [(key, f"{it.words} {particle}") for key, it in rules.contents.items() for particle in it.particles]
    states = _states(rules, name, len(said))
    if len(said) > MOST_UTTERANCES or _count(states) * len(said) > _MOST_CELLS:
        raise _too_large(name, _upper_size(_count(states), len(said)))
    previous, current = (_sayable(rules, states, slot) for slot in SLOTS)
    compatible = _compatible(rules, [content for content, _ in said])
    weights = compatible.astype(np.float32)
    blocks = [slice(first, first + _STATES_A_BLOCK) for first in range(0, len(previous), _STATES_A_BLOCK)]
    size = int(sum(((previous[block] @ weights) * current[block]).sum(dtype=float) for block in blocks))
    if size > MOST_CHUNKS:
        raise _too_large(name, f"{size:,} chunks, in {len(previous):,} sense states")
    if not size:
        raise DataError(f"The rules of {name} allow no chunk: no particle fits any content in any sense state.")
    found = []
    for block in blocks:
        state, before = np.nonzero(previous[block])
        for rows in np.array_split(np.arange(len(state)), -(-len(state) * len(compatible) // _MOST_CELLS)):
            pair, now = np.nonzero(compatible[before[rows]] & current[block][state[rows]])
            found.append((block.start + state[rows][pair], before[rows][pair], now))
    state, *utterances = map(np.concatenate, zip(*found, strict=True))
    texts = pd.Index(["", *(text for _, text in said)])
    cells = {slot: pd.Categorical.from_codes(codes, texts) for slot, codes in zip(SLOTS, utterances, strict=True)}
    for sense, values in rules.senses.items():
        cells[sense] = pd.Categorical.from_codes(states[sense][state].astype(int), pd.Index(values))
    return pd.DataFrame(cells)
