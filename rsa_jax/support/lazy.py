"""A package's public names, imported when first used so that `--help` does not wait for JAX."""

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
