"""The paper's protocol: several trials with fresh splits, and their learning curves."""

import dataclasses
from pathlib import Path
from typing import Any

import pandas as pd

from rsa_jax.support import files
from rsa_jax.support.tables import Source
from sbert_flax import checkpoint, results
from sbert_flax.resumption import JobFolder
from sbert_flax.run import Run, joined, mean_mistakes
from sbert_flax.sources import prepare, seeds_from
from sbert_flax.training import Progress, train_trials
from sbert_flax.trial import Trial

FILES = ("curves.png", "mistakes.png", "history.csv", "mistakes.csv", "controls.csv", "summary.json")
_REPLACEABLE = (*FILES, *(f"seed-*/{name}" for name in checkpoint.PATTERNS))


@dataclasses.dataclass(frozen=True, repr=False)
class Reproduction:
    """The result of `reproduce`: one run for each trial."""

    runs: list[Run]

    def _joined(self, table: str) -> pd.DataFrame:
        return joined({run.seed: getattr(run, table) for run in self.runs}, "seed")

    @property
    def history(self) -> pd.DataFrame:
        """Every run's `history`, with its `seed`."""
        return self._joined("history")

    @property
    def mistakes(self) -> pd.DataFrame:
        """Every run's `mistakes`, with its `seed`."""
        return self._joined("mistakes")

    @property
    def controls(self) -> pd.DataFrame:
        """Every run's `control_table`, with its `seed`."""
        return self._joined("control_table")

    def summary(self) -> dict[str, Any]:
        """For each epoch, means over trials on all held-out chunks and, under `test`, on the paper's 30."""
        history = self.history
        epochs = results.over_seeds(history, "epoch", "chunks")
        for sets in epochs.values():
            for score in sets.values():
                score["wrong"] = {kind: {} for kind in score["accuracy"]}
        for epoch, chunks, kind, answer, share in mean_mistakes(history, self.mistakes).itertuples(index=False):
            epochs[epoch][chunks]["wrong"][kind][answer] = share
        return {
            "epochs": [{"epoch": epoch, **sets.pop("held_out"), **sets} for epoch, sets in epochs.items()],
            "controls": results.over_seeds(self.controls, "control"),
            "flipped_pairs": [run.flipped_pairs for run in self.runs],
            "seeds": [run.seed for run in self.runs],
            "settings": dataclasses.asdict(self.runs[0].settings),
        }

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.runs))


def _write(result: Reproduction, folder: Path) -> None:
    from sbert_flax import plots

    figures = plots.paper_figure(result), plots.mistakes_figure(result)
    results.write(folder, FILES, *figures, result.history, result.mistakes, result.controls, result.summary())
    for run in result.runs:
        (inner := folder / f"seed-{run.seed}").mkdir()
        checkpoint.write(run, inner)


def reproduce(
    corpus: Source | None = None,
    *,
    trials: int = 6,
    preset: str = "paper",
    seed: int = 0,
    out: files.Destination | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Reproduction:
    """Run the paper's protocol with seeds from `seed` up, on all cores. The other options are those of `train`.

    `out` names a folder for the figures, the tables and each trial's run folder.
    """
    seeds = seeds_from(seed, trials)
    folder = None if out is None else JobFolder(out, overwrite, _REPLACEABLE)
    data, settings = prepare(corpus, preset, **options)
    result = Reproduction(train_trials([Trial(data, settings, seed) for seed in seeds], progress, folder))
    if folder:
        with folder.result() as written:
            _write(result, written)
    return result
