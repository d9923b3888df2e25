"""Options that several commands share."""

import dataclasses
import inspect
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from rsa_jax.support import commands
from sbert_flax.config import Settings

Corpus = Annotated[
    Path | None,
    typer.Argument(
        help="A CSV, TSV or xlsx table, a TOML world, or the built-in home. By default, the paper's world.",
        metavar="[CORPUS]",
    ),
]
_Preset = Annotated[str, typer.Option(help="The settings to start from: fast or paper.")]
_Seed = Annotated[int, typer.Option(help="The same seed gives the same run.")]
_Trials = Annotated[int, typer.Option(help="Seeds to run, each with its own split and weights.")]
_FirstSeed = Annotated[int, typer.Option(help="The first trial's seed.")]
Out = Annotated[
    Path | None, typer.Option(help="The folder to write. By default, the next free of runs/1, runs/2...", metavar="DIR")
]
_TestTokens = Annotated[
    list[str] | None,
    typer.Option(help="The words to ask about, as in yo,ne. By default, each utterance's last.", metavar="WORDS"),
]
_Ignore = Annotated[
    list[str] | None, typer.Option(help="A column that is not a sense. Repeat for more.", metavar="COLUMN")
]
_OPTIONS: dict[str, Any] = {"test_tokens": _TestTokens, "ignore": _Ignore, "encoding": commands.Encoding} | {
    field.name: Annotated[field.type | None, typer.Option(help=field.metadata["meaning"])]  # type: ignore[operator]
    for field in dataclasses.fields(Settings)
}


def for_training(preset: str, trials: int | None = None) -> Callable[[commands.Command], commands.Command]:
    """The options of a command that trains from this preset, once or by default for this many trials."""
    seeds = {"trials": (_Trials, trials), "seed": (_FirstSeed, 0)} if trials else {"seed": (_Seed, 0)}
    usual = {"out": (Out, None), "preset": (_Preset, preset), **seeds}
    usual |= {"overwrite": (commands.Overwrite, False), "as_json": (commands.Json, False)}
    return commands.with_options(
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
        for name, (kind, default) in (usual | {name: (kind, None) for name, kind in _OPTIONS.items()}).items()
    )


def or_next_free(out: Path | None) -> Path:
    return out or next(path for number in itertools.count(1) if not (path := Path("runs", str(number))).exists())
