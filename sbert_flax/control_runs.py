"""Every control over several seeds, including the two that need training of their own."""

import dataclasses
from typing import Any

import pandas as pd

from rsa_jax.support import files
from rsa_jax.support.tables import Source
from sbert_flax import results
from sbert_flax.config import Settings
from sbert_flax.errors import SettingsError
from sbert_flax.resumption import JobFolder
from sbert_flax.run import joined
from sbert_flax.sources import prepare, seeds_from
from sbert_flax.training import Progress, train_trials
from sbert_flax.trial import Trial

FILES = ("controls.csv", "summary.json")
USUAL, WITHOUT_SENSES, STATES_HELD_OUT = ("usual", "without_senses", "states_held_out")


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Controls:
    """The result of `controls`. `table` is each run's `control_table`, with its kind of `training` and its `seed`."""

    table: pd.DataFrame
    settings: Settings

    def summary(self) -> dict[str, Any]:
        """Under each kind of training and control: means over seeds by question type, and the range of accuracy."""
        trainings = results.over_seeds(self.table, "training", "control")
        seeds = self.table["seed"].unique().tolist()
        return {"trainings": trainings, "seeds": seeds, "settings": dataclasses.asdict(self.settings)}

    def __repr__(self) -> str:
        return repr(self.table.pivot_table("accuracy", ["training", "control"], "type", sort=False))


def controls(
    corpus: Source | None = None,
    *,
    trials: int = 6,
    preset: str = "fast",
    seed: int = 0,
    out: files.Destination | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Controls:
    """Train each seed as usual, without senses, and with whole sense states held out. Options are those of `train`.

    A kind of training that the corpus cannot have, for want of senses or of a state to spare, is left out.
    """
    seeds = seeds_from(seed, trials)
    folder = None if out is None else JobFolder(out, overwrite, FILES)
    data, settings = prepare(corpus, preset, **options)
    if settings.hold_out != "chunks":
        raise SettingsError("controls holds out chunks and states in turn. Leave out hold_out.")
    kinds = {USUAL: settings}
    if data.vocabulary.senses:
        kinds[WITHOUT_SENSES] = settings
    if data.can_spare_a_state:
        kinds[STATES_HELD_OUT] = dataclasses.replace(settings, hold_out="states")
    planned = {
        (kind, seed): Trial(data, kinds[kind], seed, blind=kind == WITHOUT_SENSES) for kind in kinds for seed in seeds
    }
    runs = train_trials(list(planned.values()), progress, folder)
    table = joined({key: run.control_table for key, run in zip(planned, runs, strict=True)}, "training", "seed")
    # These would only repeat other rows.
    repeats = (table["training"] == WITHOUT_SENSES) & ~table["control"].isin(["model", "flipped_pairs"])
    repeats |= (table["training"] == STATES_HELD_OUT) & (table["control"] == STATES_HELD_OUT)
    result = Controls(table[~repeats].reset_index(drop=True), settings)
    if folder:
        with folder.result() as written:
            results.write(written, FILES, result.table, result.summary())
    return result
