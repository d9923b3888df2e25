"""Importing only what a job uses, so that `--help` does not wait for JAX, nor `predict` for xarray."""

import importlib
import sys
from collections.abc import Callable, Collection, Mapping
from typing import Any


def loader(package: str, public: Collection[str], homes: Mapping[str, str]) -> Callable[[str], Any]:
    """The package's `__getattr__`. `homes` gives each name's module; the other `public` names are modules."""

    def load(name: str) -> Any:
        if name not in public:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = importlib.import_module(f"{package}.{homes.get(name, name)}")
        setattr(sys.modules[package], name, found := getattr(module, name) if name in homes else module)
        return found

    return load


def is_a(value: object, library: str, *classes: str) -> bool:
    """`isinstance`, without importing the library: if no one has, nothing can be one of its objects."""
    return any(isinstance(value, getattr(sys.modules.get(library), name, ())) for name in classes)
