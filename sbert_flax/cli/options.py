"""Options that several commands share."""

import dataclasses
import inspect
import itertools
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
Preset = Annotated[str, typer.Option(help="The settings to start from: fast or paper.")]
Trials = Annotated[int, typer.Option(help="Seeds to run, each with its own split and weights.")]
FirstSeed = Annotated[int, typer.Option(help="The first trial's seed.")]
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
for_training = commands.with_options(
    inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
    for name, annotation in _OPTIONS.items()
)


def or_next_free(out: Path | None) -> Path:
    return out or next(path for number in itertools.count(1) if not (path := Path("runs", str(number))).exists())
