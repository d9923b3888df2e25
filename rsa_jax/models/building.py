"""The model that a command's options or a TOML table describe: a `Game` if they give a meaning, or else `Generics`."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rsa_jax.errors import ParameterError
from rsa_jax.model import Model
from rsa_jax.models.generics import Generics

# Spelt out, as importing Game would bring xarray into every command.
_OF_A_GAME = ("meaning", "prior", "latents", "literal_prior", "qud", "depth", "cost")
SETTINGS = (*inspect.signature(Generics).parameters, *_OF_A_GAME)


def from_settings(settings: Mapping[str, Any], encoding: str | None) -> Model:
    is_game = "meaning" in settings
    if other := [name for name in settings if (name in _OF_A_GAME) != is_game]:
        advice = (
            "the generics model, and not a game. Drop it" if is_game else "a game. Give its meaning (--meaning FILE)"
        )
        raise ParameterError(f"{other[0]} is a setting of {advice}.")
    if not is_game:
        return Generics(**settings)
    from rsa_jax.models.game import Game

    return Game(**settings, encoding=encoding)


def with_files_in(folder: Path, settings: Mapping[str, Any]) -> dict[str, Any]:
    """TOML settings with a game's files taken from this folder. A latent that is `true` has equal weights."""

    def located(value: Any) -> Any:
        return folder / Path(value).expanduser() if isinstance(value, str) else None if value is True else value

    found = {name: located(value) if name in _OF_A_GAME else value for name, value in settings.items()}
    if isinstance(latents := found.get("latents"), Mapping):
        found["latents"] = {name: located(value) for name, value in latents.items()}
    return found
