"""What the experiments share in reporting: summaries over seeds, and writing their files."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rsa_jax.support import console, files
from sbert_flax.checkpoint import FORMAT_VERSION


def write(folder: Path, names: Sequence[str], *contents: Any) -> None:
    """Write each figure, DataFrame, DataArray or dict under its name, in a folder that is not yet in its place."""
    for name, content in zip(names, contents, strict=True):
        path = folder / name
        match path.suffix:
            case ".png":
                content.savefig(path, dpi=150)
            case ".csv":
                files.write_table(content, path)
            case ".nc":
                content.assign_attrs(format_version=FORMAT_VERSION).to_netcdf(path, engine="h5netcdf")
            case _:
                path.write_text(console.to_json({"format_version": FORMAT_VERSION, **content}), "utf-8")


def over_seeds(table: pd.DataFrame, *keys: str) -> dict[Any, Any]:
    """Scores nested under these keys. Each has its mean, `lowest` and `highest` accuracy and mean log-loss by type."""
    scores = table.groupby([*keys, "type"], sort=False).agg(
        accuracy=("accuracy", "mean"),
        lowest=("accuracy", "min"),
        highest=("accuracy", "max"),
        log_loss=("log_loss", "mean"),
        questions=("questions", "mean"),
    )
    nested: dict[Any, Any] = {}
    for row in scores.reset_index().to_dict("records"):
        score = functools.reduce(lambda outer, key: outer.setdefault(key, {}), map(row.get, keys), nested)
        for name in scores:
            score.setdefault(name, {})[row["type"]] = row[name]
    return nested
