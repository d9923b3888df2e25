"""The frequency experiment: the same chunks, reweighted so that one particle is more or less common than another."""

import dataclasses
import math
import numbers
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Int
from scipy import optimize, special

from rsa_jax.support import files, machine
from rsa_jax.support.errors import listing
from rsa_jax.support.tables import Source
from sbert_flax import results
from sbert_flax.config import Settings
from sbert_flax.corpus import Corpus
from sbert_flax.errors import DataError, SettingsError
from sbert_flax.reading import named_words
from sbert_flax.resumption import JobFolder
from sbert_flax.run import Run, joined
from sbert_flax.sources import prepare, seeds_from
from sbert_flax.training import Progress, train_trials
from sbert_flax.trial import Trial

# A particle counts as learned when this share of the questions that only it fits are answered rightly.
LEARNED = 0.9
RATIOS = (4, 2, 1, 0.5)
MOST_RATIOS = 12
FILES = ("frequency.png", "curves.png", "learned.csv", "history.csv", "controls.csv", "summary.json")
_RATIO_TOLERANCE = 0.02
_STEEPEST_TILT = 30.0


def copies_for(counts: Int[np.ndarray, "chunk 2"], ratio: float, total: int) -> Int[np.ndarray, " chunk"] | None:
    """Copies of each chunk, `total` in all, in which the two words counted stand in this ratio; None if none do.

    A chunk's share is proportional to exp(tilt · (first count − second count)), so that swapping one of the words for
    the other changes the share of any chunk by the same factor.
    """

    def shares(tilt: float) -> np.ndarray:
        return special.softmax(tilt * (counts[:, 0] - counts[:, 1]))

    def excess(tilt: float) -> float:
        return float(shares(tilt) @ counts @ [1, -ratio])

    if not excess(-_STEEPEST_TILT) < 0 < excess(_STEEPEST_TILT):
        return None
    wanted = total * shares(optimize.brentq(excess, -_STEEPEST_TILT, _STEEPEST_TILT))
    copies = np.diff(np.round(wanted.cumsum()), prepend=0).astype(int)
    first, second = copies @ counts
    return copies if abs(first - ratio * second) < _RATIO_TOLERANCE * first else None


def _trial(corpus: Corpus, settings: Settings, seed: int, particles: Sequence[str], ratio: float) -> Trial:
    """A trial whose epoch has as many examples as usual, but shares them unequally among the chunks."""
    split = corpus.split(seed, settings.hold_out)
    counts = np.stack([(split.training == corpus.vocabulary.token(word)).sum(1) for word in particles], axis=1)
    total = len(split.training) * settings.masks_per_chunk
    if (copies := copies_for(counts, ratio, total)) is None:
        raise SettingsError(
            f"No weighting of an epoch's {total:,} examples gives {':'.join(particles)} a ratio of {ratio:g}. "
            f"Choose one nearer to the corpus's own, {':'.join(map(str, counts.sum(0)))}."
        )
    split = split._replace(training=split.training.repeat(copies, axis=0))
    trial = Trial(corpus, dataclasses.replace(settings, masks_per_chunk=1), seed, split)
    for word in set(particles).difference(trial.exam.types):
        raise DataError(
            f"With seed {seed}, no held-out question has {word!r} as its only right answer, so its learning cannot be "
            f"timed. The question types are {listing(sorted(set(trial.exam.types)))}."
        )
    return trial


def _epochs_learned(accuracy: np.ndarray) -> tuple[float, float]:
    """The first epoch at the mark, and the one from which it stays there; NaN if there is none."""
    reached = accuracy >= LEARNED
    stays = np.logical_and.accumulate(reached[::-1])[::-1]
    first, last = (float(marks.argmax() + 1) if marks.any() else math.nan for marks in (reached, stays))
    return first, last


@dataclasses.dataclass(frozen=True, repr=False)
class Frequency:
    """The result of `frequency`: a run for each ratio and seed. A ratio is the first particle to the second."""

    particles: tuple[str, ...]
    runs: dict[tuple[float, int], Run]
    settings: Settings

    @property
    def history(self) -> pd.DataFrame:
        """Every run's `history`, with its `ratio` and `seed`."""
        return joined({key: run.history for key, run in self.runs.items()}, "ratio", "seed")

    @property
    def controls(self) -> pd.DataFrame:
        """Every run's `control_table`, with its `ratio` and `seed`."""
        return joined({key: run.control_table for key, run in self.runs.items()}, "ratio", "seed")

    @property
    def learned(self) -> pd.DataFrame:
        """For each ratio, seed and particle: when it is learned, on the questions that only it fits.

        `first` is the first epoch at 90% and `stays` the one from which it never falls below; NaN if there is none.
        `alone` counts epochs of the paper's phase I for this particle: it is at 90% and the other at 10% or less.
        """
        rows = []
        for (ratio, seed), run in self.runs.items():
            curves = np.array([[it["held_out"]["accuracy"][word] for it in run.epochs] for word in self.particles])
            for word, own, other in zip(self.particles, curves, curves[::-1], strict=True):
                alone = int(((own >= LEARNED) & (1 - other >= LEARNED)).sum())
                rows.append((ratio, seed, word, *_epochs_learned(own), alone, own[-1]))
        return pd.DataFrame(rows, columns=["ratio", "seed", "particle", "first", "stays", "alone", "final"])

    def summary(self) -> dict[str, Any]:
        """For each ratio and particle, each measure of `learned` seed by seed, and the seeds in which it led."""
        learned, ratios = self.learned, []
        for ratio, rows in learned.groupby("ratio", sort=False):
            firsts = rows.pivot_table("first", "seed", "particle", dropna=False).fillna(math.inf)
            measures = {
                word: rows[rows["particle"] == word].iloc[:, 3:].to_dict("list")
                | {"led_in": int((firsts[word] < firsts[other]).sum())}
                for word, other in zip(self.particles, self.particles[::-1], strict=True)
            }
            ratios.append({"ratio": ratio, "particles": measures})
        return {
            "ratios": ratios,
            "seeds": learned["seed"].unique().tolist(),
            "settings": dataclasses.asdict(self.settings),
            "versions": machine.versions("flax"),
        }

    def __repr__(self) -> str:
        return f"<Frequency of {':'.join(self.particles)}, {len(self.runs)} runs>\n{self.learned}"


def _write(result: Frequency, folder: Path) -> None:
    from sbert_flax import plots

    contents = plots.frequency_figure(result), plots.frequency_curves(result), result.learned, result.history
    results.write(folder, FILES, *contents, result.controls, result.summary())


def _checked(ratios: Iterable[float]) -> list[float]:
    given = list(ratios) if isinstance(ratios, Iterable) else [ratios]
    if not (0 < len(given) <= MOST_RATIOS and all(isinstance(it, numbers.Real) and 0 < it < math.inf for it in given)):
        raise SettingsError(f"ratios must be 1 to {MOST_RATIOS} numbers above 0, such as 2, 1 and 0.5; got {ratios!r}.")
    return list(dict.fromkeys(map(float, given)))


def frequency(
    corpus: Source | None = None,
    *,
    ratios: Iterable[float] = RATIOS,
    particles: str | Iterable[str] = ("ne", "yo"),
    trials: int = 6,
    preset: str = "paper",
    seed: int = 0,
    out: files.Destination | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Frequency:
    """Train `trials` seeds at each ratio of the two `particles` in the training examples, and time their learning.

    A seed has the same split and initial weights at every ratio. The other options are those of `train`.
    """
    seeds, ratios = seeds_from(seed, trials), _checked(ratios)
    folder = None if out is None else JobFolder(out, overwrite, FILES)
    data, settings = prepare(corpus, preset, **options)
    if len(pair := named_words(particles, data, "particles")) != 2:
        raise SettingsError(f"particles must be two different words, such as ne,yo; got {listing(pair) or 'none'}.")
    planned = {(ratio, seed): _trial(data, settings, seed, pair, ratio) for ratio in ratios for seed in seeds}
    runs = train_trials(list(planned.values()), progress, folder)
    result = Frequency(pair, dict(zip(planned, runs, strict=True)), settings)
    if folder:
        with folder.result() as written:
            _write(result, written)
    return result
