"""`attention`: both probes on one run or several, as labelled results."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from rsa_jax.support import files
from sbert_flax import checkpoint, config, results
from sbert_flax.errors import InputError
from sbert_flax.probes import weights
from sbert_flax.probes.cases import About, Cases, cases_of
from sbert_flax.probes.interventions import intervene
from sbert_flax.reproduction import Reproduction
from sbert_flax.run import Run, joined
from sbert_flax.training import Progress

FILES = (
    "chunk.png",
    "training.png",
    "interventions.png",
    "weights.nc",
    "to_senses.csv",
    "interventions.csv",
    "ties.csv",
    "summary.json",
)
_TIES = ["checkpoint", "slot", "particle", "measure", "own", "other", "cases"]


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Attention:
    """The result of `attention`. Its tables have a `seed`, a `checkpoint` (an epoch), a `slot` and a `particle`.

    - `weights`: one chunk's attention in the first run, over `checkpoint`, `layer`, `head`, `query` and `key`.
    - `to_senses`: mean attention from the particle's place to each `sense`, with the particle `masked` and `visible`.
    - `interventions`: by `content` and `sense`, the probability of what was masked `before` and `after`, and the fall.
    - `ties`: each of those measures for the content's `own` sense and, as a mean, for the `other` senses. It is empty
      if nothing says what any content is about.
    """

    runs: list[Run]
    weights: xr.DataArray
    to_senses: pd.DataFrame
    interventions: pd.DataFrame
    ties: pd.DataFrame

    def summary(self, epoch: int | None = None) -> dict[str, Any]:
        """The tables at a checkpoint, by default the last, as means over seeds. `lowest` and `highest` are of `own`."""
        epoch = self.runs[0].checkpoint(epoch)
        ties, attended, effects = (
            table[table["checkpoint"] == epoch] for table in (self.ties, self.to_senses, self.interventions)
        )
        keys = ["slot", "particle"]
        tables = {
            "ties": ties.groupby([*keys, "measure"], sort=False).agg(
                own=("own", "mean"), lowest=("own", "min"), highest=("own", "max"), other=("other", "mean")
            ),
            "to_senses": attended.groupby([*keys, "sense"], sort=False)[list(weights.SHOWN)].mean(),
            "interventions": effects.groupby([*keys, "content", "sense", "intervention"], sort=False)[
                ["before", "after", "fall"]
            ].mean(),
        }
        return {
            "epoch": epoch,
            "seeds": [run.seed for run in self.runs],
            "checkpoints": list(self.runs[0].checkpoints),
            "chunk": self.weights["key_token"].to_numpy().tolist(),
            **{name: table.reset_index().to_dict("records") for name, table in tables.items()},
        }

    def __repr__(self) -> str:
        return f"<Attention of {len(self.runs)} runs; weights over {dict(self.weights.sizes)}>"


def _means(values: xr.Dataset, cases: Cases, by: list[str]) -> pd.DataFrame:
    """Means over the cases that share these labels, and how many had a value."""
    tables = {}
    for key, rows in cases.labels.groupby(by).indices.items():
        chosen = values.isel(case=rows)
        table = chosen.mean("case").assign(cases=next(iter(chosen.values())).count("case")).to_dataframe()
        tables[key] = table[table["cases"] > 0].reset_index()
    return joined(tables, *by)


def _ties(measures: xr.DataArray, cases: Cases) -> pd.DataFrame:
    own = xr.DataArray(cases.own & cases.compared, dims=("case", "sense"))
    other = ~own & own.any("sense") & xr.DataArray(cases.compared, dims="sense")
    sides = xr.Dataset({"own": measures.where(own).mean("sense"), "other": measures.where(other).mean("sense")})
    return _means(sides, cases, ["slot", "particle"])[_TIES]


def _tables(run: Run, cases: Cases) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    attended, effects = weights.to_senses(run, cases), intervene(run, cases)
    effects["fall"] = effects["before"] - effects["after"]
    effects["own"] = xr.DataArray(cases.own, dims=("case", "sense"))
    pooled = attended.mean(["layer", "head"]).rename(shown="measure")
    pooled["measure"] = [f"attention: particle {shown}" for shown in weights.SHOWN]
    measures = xr.concat([pooled, effects["fall"].rename(intervention="measure")], "measure")
    return (
        _means(attended.to_dataset("shown"), cases, ["slot", "particle"]),
        _means(effects, cases, ["slot", "particle", "content"]).astype({"own": bool}),
        _ties(measures, cases),
    )


def _runs(source: Run | Reproduction | files.Destination) -> Sequence[Run]:
    if isinstance(source, Reproduction):
        return source.runs
    if not isinstance(source, Run) and (trials := list(Path(source).expanduser().glob("seed-*/"))):
        runs = sorted(map(checkpoint.load, trials), key=lambda run: run.seed)
        kinds = [(run.settings, run.vocabulary) for run in runs]
        if kinds.count(kinds[0]) < len(runs) or len({run.seed for run in runs}) < len(runs):
            raise InputError(f"The runs in {source} are not different seeds of one experiment. Name one of them.")
        return runs
    return [checkpoint.opened(source)]


def attention(
    run: Run | Reproduction | files.Destination,
    chunk: Mapping[str, str] | None = None,
    *,
    about: About | None = None,
    epoch: int | None = None,
    layer: int | None = None,
    head: int | None = None,
    out: files.Destination | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Attention:
    """Attention and interventions at every checkpoint of a run, of all trials of `reproduce`, or of their folder.

    `chunk` is a dict like a corpus's row, which may have masks; by default it is the wordiest held-out chunk. `about`
    names the senses that words speak of, as in `{"Ringo": "vision"}`; a world's file says so itself. `out` names a
    folder for the pictures and tables. In the pictures, `epoch` picks a checkpoint in place of the last, and `layer`
    and `head`, counted from 0, pick one in place of all.
    """
    if out is not None:
        files.check_folder(out, overwrite, FILES)
    runs = list(_runs(run))
    first = runs[0]
    epoch = first.checkpoint(epoch)
    for name, index, count in (("layer", layer, first.settings.layers), ("head", head, first.settings.heads)):
        if index is not None:
            config.whole_number(name, index, 0, count - 1)
    if not first.vocabulary.senses:
        raise InputError(f"{first.corpus['name']} has no senses to attend to. Train on a corpus with sense columns.")
    held_out = first.held_out_tokens
    tokens = held_out[np.count_nonzero(held_out, axis=1).argmax()] if chunk is None else first.encode(chunk)[0]
    found = {}
    for each in runs:
        found[each.seed] = _tables(each, cases_of(each, about))
        if progress:
            progress(len(found), len(runs))
    tables = [joined(dict(zip(found, kind, strict=True)), "seed") for kind in zip(*found.values(), strict=True)]
    result = Attention(runs, weights.of_chunk(first, tokens), *tables)
    if out is not None:
        from sbert_flax import plots

        figures = (
            plots.chunk_figure(result, epoch, layer, head),
            plots.training_figure(result, layer, head),
            plots.interventions_figure(result, epoch),
        )
        with files.whole_folder(out, overwrite, FILES) as folder:
            results.write(folder, FILES, *figures, result.weights, *tables, result.summary(epoch))
    return result
