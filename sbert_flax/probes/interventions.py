"""Asking for one part of a chunk, changing another, and measuring how far the original's probability falls."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr
from jaxtyping import Bool, Float, Int

from sbert_flax.corpus import Chunks, fingerprints
from sbert_flax.prediction import answers
from sbert_flax.probes.cases import Cases
from sbert_flax.run import Run
from sbert_flax.vocab import MASK, PAD, SILENCE, Vocabulary

# What is asked for, then what is changed.
INTERVENTIONS = (
    "particle: sense flipped",
    "particle: sense blanked",
    "content: sense flipped",
    "content: sense blanked",
    "sense: utterance silenced",
    "sense: particle swapped",
)
_MOST_ALTERNATIVES = 4


class _Change(NamedTuple):
    """Altered chunks, and the case that each comes from. A case may have several, or none."""

    case: Int[np.ndarray, " row"]
    chunks: Chunks


def _flipped(cases: Cases, positions: Int[np.ndarray, "case width"], values: Int[np.ndarray, "row width"]) -> _Change:
    """Each case with other `values` at its `positions`: all of them if they are few, or else a seeded few."""
    values, rows = np.unique(values, axis=0), np.arange(len(cases.at))[:, None]
    is_other = (values != cases.chunks[rows, positions][:, None]).any(2)
    lots = np.where(is_other, np.random.default_rng(0).random(is_other.shape), np.inf)
    case, value = np.nonzero(is_other & (lots.argsort(1).argsort(1) < _MOST_ALTERNATIVES))
    chunks = cases.chunks[case]
    np.put_along_axis(chunks, positions[case], values[value], axis=1)
    return _Change(case, chunks)


def _values(vocabulary: Vocabulary, unit: list[int], held_out: Chunks) -> Int[np.ndarray, "row width"]:
    """Every value of one sense. Twins take only values that are seen to go together."""
    if len(unit) > 1:
        return held_out[:, unit]
    sense = vocabulary.columns[unit[0]]
    return np.array([[vocabulary.token(value, sense)] for value in vocabulary.senses[sense]])


def _silenced(cases: Cases) -> Chunks:
    chunks = np.where(cases.utterance, PAD, cases.chunks)
    chunks[np.arange(len(chunks)), cases.utterance.argmax(1)] = SILENCE
    return chunks


def _experiments(cases: Cases, held_out: Chunks) -> Iterator[tuple[Bool[np.ndarray, "case position"], _Change]]:
    """The positions to mask and the change to make, for each unit and, within it, each of `INTERVENTIONS`."""
    every, positions = np.arange(len(cases.at)), np.arange(cases.chunks.shape[1])
    particle = positions == cases.at[:, None]
    silenced = _Change(every, _silenced(cases))
    swapped = _flipped(cases, cases.at[:, None], cases.chunks[particle][:, None])
    for unit in cases.units.values():
        sense = np.broadcast_to(np.isin(positions, unit), particle.shape)
        flipped = _flipped(cases, np.tile(unit, (len(every), 1)), _values(cases.vocabulary, unit, held_out))
        blanked = _Change(every, np.where(sense, MASK, cases.chunks))
        yield from ((asked, change) for asked in (particle, cases.content) for change in (flipped, blanked))
        yield from ((sense, change) for change in (silenced, swapped))


def _probabilities(
    run: Run, tokens: Chunks, at: Int[np.ndarray, " row"], targets: Int[np.ndarray, " row"]
) -> Iterator[Float[np.ndarray, " row"]]:
    """At each checkpoint, each target's probability. Rows that are alike are worked out once."""
    _, first, codes = np.unique(
        fingerprints(np.column_stack([tokens, at, targets])), return_index=True, return_inverse=True
    )
    for weights in run.checkpoints.values():
        logs, done = np.empty(len(first)), 0
        for batch in answers(run.architecture, weights, tokens[first], at[first]):
            logs[done : done + len(batch)] = batch[np.arange(len(batch)), targets[first[done : done + len(batch)]]]
            done += len(batch)
        yield np.exp(logs)[codes]


def intervene(run: Run, cases: Cases) -> xr.Dataset:
    """The probability of what was masked, `before` and `after`, over `checkpoint`, `sense`, `intervention` and `case`.

    Of several masked tokens, the first is scored. A case with no content or no alternative is NaN.
    """
    shape = len(cases.units), len(INTERVENTIONS), 2, len(cases.at)
    rows = []
    for index, (asked, change) in enumerate(_experiments(cases, run.held_out_tokens)):
        usable = asked[change.case].any(1)
        case, at = change.case[usable], asked[change.case[usable]].argmax(1)
        for is_after, chunks in enumerate((cases.chunks[case], change.chunks[usable])):
            cell = (2 * index + is_after) * len(cases.at) + case
            rows.append((cell, np.where(asked[case], MASK, chunks), at, cases.chunks[case, at]))
    cells, tokens, at, targets = map(np.concatenate, zip(*rows, strict=True))
    counts = np.bincount(cells, minlength=np.prod(shape))
    sums = [np.bincount(cells, found, len(counts)) for found in _probabilities(run, tokens, at, targets)]
    means = (np.array(sums) / np.where(counts, counts, np.nan)).reshape(-1, *shape)
    coords = {
        "checkpoint": list(run.checkpoints),
        "sense": list(cases.units),
        "intervention": list(INTERVENTIONS),
        "when": ["before", "after"],
    }
    return xr.DataArray(means, coords, (*coords, "case")).to_dataset("when")
