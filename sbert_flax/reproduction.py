"""The paper's protocol: several trials with fresh splits, and their learning curves."""

import dataclasses
from pathlib import Path
from typing import Any

import pandas as pd

from rsa_jax.support import console, files
from sbert_flax import checkpoint, config
from sbert_flax.run import Run, mean_mistakes
from sbert_flax.training import Progress, train_trials
from sbert_flax.worlds import paper_corpus

MOST_TRIALS = 200
FILES = ("curves.png", "mistakes.png", "history.csv", "mistakes.csv", "summary.json")
_REPLACEABLE = (*FILES, *(f"seed-*/{name}" for name in checkpoint.FILES))


@dataclasses.dataclass(frozen=True, repr=False)
class Reproduction:
    """The result of `reproduce`: one run for each trial."""

    runs: list[Run]

    def _joined(self, table: str) -> pd.DataFrame:
        tables = {run.seed: getattr(run, table) for run in self.runs}
        return pd.concat(tables, names=["seed"]).reset_index("seed").reset_index(drop=True)

    @property
    def history(self) -> pd.DataFrame:
        """Every run's `history`, with its `seed`."""
        return self._joined("history")

    @property
    def mistakes(self) -> pd.DataFrame:
        """Every run's `mistakes`, with its `seed`."""
        return self._joined("mistakes")

    def summary(self) -> dict[str, Any]:
        """For each epoch, means over trials on all held-out chunks and, under `test`, on the paper's 30."""
        history = self.history
        scores = history.groupby(["epoch", "chunks", "type"], as_index=False).agg(
            accuracy=("accuracy", "mean"),
            lowest=("accuracy", "min"),
            highest=("accuracy", "max"),
            log_loss=("log_loss", "mean"),
        )
        epochs: dict[int, dict[str, Any]] = {}
        for row in scores.to_dict("records"):
            record, kind = epochs.setdefault(row.pop("epoch"), {}).setdefault(row.pop("chunks"), {}), row.pop("type")
            for name in row:
                record.setdefault(name, {})[kind] = row[name]
            record.setdefault("wrong", {})[kind] = {}
        for epoch, chunks, kind, answer, share in mean_mistakes(history, self.mistakes).itertuples(index=False):
            epochs[epoch][chunks]["wrong"][kind][answer] = share
        return {
            "epochs": [{"epoch": epoch, **sets["held_out"], "test": sets["test"]} for epoch, sets in epochs.items()],
            "flipped_pairs": [run.flipped_pairs for run in self.runs],
            "seeds": [run.seed for run in self.runs],
            "settings": dataclasses.asdict(self.runs[0].settings),
        }

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.runs))


def _write(result: Reproduction, folder: Path) -> None:
    from sbert_flax import plots

    curves, mistakes, history, wrong_words, summary = (folder / name for name in FILES)
    plots.paper_figure(result).savefig(curves, dpi=150)
    plots.mistakes_figure(result).savefig(mistakes, dpi=150)
    result.history.to_csv(history, index=False)
    result.mistakes.to_csv(wrong_words, index=False)
    summary.write_text(console.to_json({"format_version": checkpoint.FORMAT_VERSION, **result.summary()}), "utf-8")
    for run in result.runs:
        (inner := folder / f"seed-{run.seed}").mkdir()
        checkpoint.write(run, inner)


def reproduce(
    out: files.Destination | None = None,
    *,
    trials: int = 6,
    preset: str = "paper",
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress | None = None,
    **changes: Any,
) -> Reproduction:
    """Run the paper's protocol with seeds from `seed` up, on all cores. The other options are those of `train`.

    `out` names a folder for the figures, the tables and each trial's run folder.
    """
    trials = config.whole_number("trials", trials, 1, MOST_TRIALS)
    seed, settings = config.whole_number("seed", seed, 0, config.MOST_SEED), config.resolve(preset, changes)
    if out is not None:
        files.check_folder(out, overwrite, _REPLACEABLE)
    result = Reproduction(train_trials(paper_corpus(), settings, range(seed, seed + trials), progress))
    if out is not None:
        with files.whole_folder(out, overwrite, _REPLACEABLE) as folder:
            _write(result, folder)
    return result
