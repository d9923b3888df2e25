"""The command that lists a world."""

from pathlib import Path
from typing import Annotated

import typer

import sbert_flax as sbert
from rsa_jax.support import commands, console, files


def world(
    source: Annotated[
        str, typer.Argument(help="A TOML file, or the built-in paper or home.", metavar="[WORLD]")
    ] = "paper",
    out: Annotated[
        Path | None,
        typer.Option(help="A .csv file for the chunks, or a .toml file for a copy of the rules.", metavar="FILE"),
    ] = None,
    overwrite: commands.Overwrite = False,
    encoding: commands.Encoding = None,
    as_json: commands.Json = False,
) -> None:
    """List every chunk that a world allows, as a corpus.

    \b
    To start your own: sbert-flax world home --out mine.toml
    """
    chunks = sbert.world(source, out=out, overwrite=overwrite, encoding=encoding)
    if as_json:
        print(console.to_json(chunks.to_dict("records")))
    elif out:
        console.say(f"{'The rules for ' * (out.suffix.lower() == '.toml')}{len(chunks):,} chunks are in {out}.")
    else:
        print(chunks.map(files.as_text).rename(columns=files.as_text).to_csv(index=False, lineterminator="\n"), end="")
