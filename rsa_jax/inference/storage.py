"""Saved fits: one JSON file, with a format version."""

import dataclasses
import json
import math
from pathlib import Path
from typing import Any

import pandas as pd

from rsa_jax.errors import DataError, InputError
from rsa_jax.inference.analysis import Analysis
from rsa_jax.inference.likelihood import from_settings
from rsa_jax.inference.result import Fit
from rsa_jax.model import Model
from rsa_jax.models.game import Game
from rsa_jax.models.generics import Generics
from rsa_jax.ratings import Ratings
from rsa_jax.support import files

FORMAT_VERSION = 1
_FORMAT = "rsa-jax fit"


def _packed(value: Any) -> Any:
    """JSON has no tables, tuples, infinities or keys that are numbers, so each becomes a tagged list."""
    if isinstance(value, pd.DataFrame):
        return {"$table": [[name, _packed(column.tolist())] for name, column in value.items()]}
    if isinstance(value, dict):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: _packed(inner) for key, inner in value.items()}
        return {"$pairs": [[_packed(key), _packed(inner)] for key, inner in value.items()]}
    if isinstance(value, list | tuple):
        return list(map(_packed, value)) if isinstance(value, list) else {"$tuple": list(map(_packed, value))}
    return {"$number": str(value)} if isinstance(value, float) and not math.isfinite(value) else value


def _unpacked(value: dict[str, Any]) -> Any:
    readers: dict[str, Any] = {
        "$table": lambda pairs: pd.DataFrame(dict(pairs)),
        "$pairs": dict,
        "$tuple": tuple,
        "$number": float,
    }
    return next((read(value[tag]) for tag, read in readers.items() if tag in value), value)


def save_fit(fit: Fit, path: files.Destination, overwrite: bool) -> None:
    record: dict[str, Any] = {"format": _FORMAT, "format_version": FORMAT_VERSION} | vars(fit)
    ratings, model = record.pop("analysis").ratings, fit.analysis.model
    record["game"] = model.to_dict() if isinstance(model, Game) else None
    record["rating_rows"] = ratings.rows.drop(columns="participant", errors="ignore") if ratings else None
    with files.one_file(path, overwrite, ".json") as staged:
        staged.write_text(json.dumps(_packed(record), ensure_ascii=False, allow_nan=False), "utf-8")


def _analysis(settings: dict[str, Any], rating_rows: pd.DataFrame | None, model: Model | None) -> Analysis:
    """As much of the analysis as predicting needs. Priors only free their parameters there."""
    if model is None and settings["model"] is None:
        raise InputError("This fit is of a model written in Python, which a file cannot hold. Pass it as model=.")
    return Analysis(
        model or Generics(**settings["model"]),
        None,
        free=[*settings["free"], *settings["priors"]],
        ratings=None if rating_rows is None else Ratings(rating_rows, scale="proportion", **settings["ratings"]),
        likelihood=from_settings(settings["likelihood"]),
        **{name: settings[name] for name in ("by", "fixed", "bounds", "items", "columns", "scale")},
    )


def load_fit(path: files.Destination, model: Model | None = None) -> Fit:
    """Read a fit that `Fit.save` wrote. Nothing in the file is executed. `model` is needed only if it is your own."""
    path = Path(path).expanduser()
    try:
        record = json.loads(path.read_bytes(), object_hook=_unpacked)
        if record["format"] != _FORMAT:
            raise ValueError
        if record["format_version"] != FORMAT_VERSION:
            raise DataError(
                f"{path} has format version {record['format_version']!r}, and this release reads {FORMAT_VERSION}. "
                "Upgrade rsa-jax."
            )
        model = model or (record["game"] and Game.from_dict(record["game"]))
        record["analysis"] = _analysis(record["settings"], record["rating_rows"], model)
        return Fit(**{field.name: record[field.name] for field in dataclasses.fields(Fit)})
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, RecursionError):
        raise DataError(f"{path} is not a saved fit, or is damaged. Save the fit again.") from None
