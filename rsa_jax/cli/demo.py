"""`rsa-jax demo`."""

from pathlib import Path
from typing import Annotated

import typer

from rsa_jax.errors import InputError
from rsa_jax.support import commands, console, files

RESULTS = "demo-results.json"


def demo(
    out: Annotated[Path, typer.Option(help="The folder for the pictures.", metavar="DIR")] = Path("demo"),
    as_json: commands.Json = False,
) -> None:
    """Show the paper's results, a large sweep and a real fit.

    Writes five pictures and demo-results.json, replacing those of an earlier demo.
    """
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {out}: {error.strerror}. Choose another --out.") from None
    from rsa_jax.demo import EXHIBITS

    results = {}
    with files.staged(out) as stage:
        for number, make in enumerate(EXHIBITS, start=1):
            with console.progress(f"Part {number} of {len(EXHIBITS)}"):
                exhibit = make()
                picture = f"{number}-{make.__name__.replace('_', '-')}.png"
                exhibit.figure.savefig(stage / picture, dpi=150)
            results[make.__name__] = {"picture": picture, "rows": exhibit.table.to_dict("records"), **exhibit.details}
            if not as_json:
                table = exhibit.table
                console.show_table(f"{number}. {exhibit.title}", list(table.columns), table.itertuples(index=False))
                console.say(f"{exhibit.reading}\n")
        (stage / RESULTS).write_text(console.to_json(results, indent=1), encoding="utf-8")
    if as_json:
        print(console.to_json(results))
    else:
        console.say(f"The pictures and {RESULTS} are in {out}.")
