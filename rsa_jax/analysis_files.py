"""Analyses written as TOML, whose keys are the arguments of `Analysis` and of the objects that it takes."""

import inspect
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from rsa_jax.errors import DataError, ParameterError
from rsa_jax.inference import likelihood
from rsa_jax.inference.analysis import Analysis
from rsa_jax.models import building
from rsa_jax.ratings import Ratings
from rsa_jax.support.errors import listing, suggestion
from rsa_jax.support.files import Destination

Settings = dict[str, Any]

RUN_KEYS = (
    "seed",
    "starts",
    "steps",
    "method",
    "chains",
    "warmup",
    "draws",
    "target_acceptance",
    "bootstrap",
    "folds",
    "groups",
)


def _checked(table: Any, known: Collection[str] | None, where: str) -> Settings:
    if not isinstance(table, Mapping):
        raise ParameterError(f"{where} must be a table of keys and values; got {table!r:.80}.")
    for key in table:
        if known is not None and key not in known:
            raise ParameterError(
                f"{where} has no key {key!r}.{suggestion(key, known) or f' Use {listing(known, 20)}.'}"
            )
    return dict(table)


def _keys(maker: Any) -> list[str]:
    return ["data" if name == "source" else name for name in inspect.signature(maker).parameters]


def overlaid(base: Settings, changes: Settings) -> Settings:
    """Settings with some replaced. Tables merge key by key, so a variant names only what differs."""
    merging = [key for key in changes if isinstance(base.get(key), dict) and isinstance(changes[key], dict)]
    return base | changes | {key: base[key] | changes[key] for key in merging}


def _from_file(table: Any, path: Path, where: str, also: Collection[str] = ()) -> Settings:
    """One analysis's settings, checked, with paths taken from the file's own folder."""
    settings = _checked(table, [*_keys(Analysis), *also], where)
    for name, keys in {
        "model": building.SETTINGS,
        "ratings": _keys(Ratings),
        "likelihood": likelihood.SETTINGS,
    }.items():
        if name in settings:
            settings[name] = _checked(settings[name], keys, f"[{name}] in {where}")
    if "model" in settings:
        settings["model"] = building.with_files_in(path.parent, settings["model"])
    for holder in (settings, settings.get("ratings", {})):
        for key in {"data", "catch"} & set(holder):
            if not isinstance(holder[key], str):
                raise ParameterError(f"{key} in {where} must be a path in quotes; got {holder[key]!r:.80}.")
            holder[key] = path.parent / Path(holder[key]).expanduser()
    return settings


def read_settings(path: Destination) -> tuple[dict[str, Settings], Settings]:
    """The file's analysis under the file's name, then its variants under theirs; and its `[run]` table."""
    path = Path(path).expanduser()
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except ValueError as error:
        raise DataError(f"{path.name} is not valid TOML in UTF-8: {error}.") from None
    base = _from_file(table, path, path.name, also=("variants", "run"))
    run = _checked(base.pop("run", {}), RUN_KEYS, f"[run] in {path.name}")
    variants = _checked(base.pop("variants", {}), None, f"[variants] in {path.name}")
    if path.stem in variants:
        raise ParameterError(f"{path.name} has a variant with the file's own name. Rename it.")
    changes = {name: _from_file(own, path, f"the variant {name!r} of {path.name}") for name, own in variants.items()}
    return {path.stem: base} | {name: overlaid(base, own) for name, own in changes.items()}, run


def build(settings: Settings) -> Analysis:
    options = dict(settings)
    if "data" not in options:
        raise ParameterError('The analysis names no data. Add data = "FILE" above its first table.')
    if "ratings" in options:
        rating_options = dict(options["ratings"])
        if "data" not in rating_options:
            raise ParameterError('The ratings have options but no file. Add data = "FILE" to them (--ratings FILE).')
        options["ratings"] = Ratings(rating_options.pop("data"), **rating_options)
    model = dict(options.pop("model", {}))
    if "ratings" in options and not {"bins", "edges", "meaning"} & set(model):
        model["edges"] = "ratings"
    options["likelihood"] = likelihood.from_settings(options.get("likelihood", {}))
    return Analysis(building.from_settings(model, options.get("encoding")), **options)


def read_analyses(path: Destination) -> dict[str, Analysis]:
    """The analyses in a TOML file, for `fit` or `compare`: its own under the file's name, then its variants."""
    return {name: build(settings) for name, settings in read_settings(path)[0].items()}
