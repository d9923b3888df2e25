"""The commands that use a trained model."""

from pathlib import Path
from typing import Annotated, Any

import typer

import sbert_flax as sbert
from rsa_jax.support import commands, console
from sbert_flax.cli import options
from sbert_flax.cli.showing import MOST_ROWS, first_rows, over, with_range
from sbert_flax.errors import InputError

_TOP_FOR_ONE_CHUNK = 5

Folder = Annotated[Path, typer.Argument(help="A folder written by train.", metavar="DIR")]
Previous = Annotated[str, typer.Option(help="One chunk's previous utterance; by default, silence.")]
Current = Annotated[str, typer.Option(help="Its current utterance; by default, silence.")]
Senses = Annotated[
    list[str] | None, typer.Option("--sense", help="One of its senses. Give them all.", metavar="SENSE=VALUE")
]
Epoch = Annotated[int | None, typer.Option(help="The checkpoint to use; by default, the last.")]


def _chunk(previous: str, current: str, senses: list[str] | None) -> dict[str, str] | None:
    given = commands.pairs("--sense", senses, "vision=apple")
    return {"previous": previous, "current": current, **given} if previous or current or given else None


def predict(
    run: Folder,
    questions: Annotated[
        Path | None, typer.Argument(help="A table of chunks with [MASK] in them.", metavar="[QUESTIONS]")
    ] = None,
    previous: Previous = "",
    current: Current = "",
    senses: Senses = None,
    top: Annotated[int | None, typer.Option(help="Answers for each mask: by default 1, or 5 for one chunk.")] = None,
    epoch: Epoch = None,
    encoding: commands.Encoding = None,
    as_json: commands.Json = False,
) -> None:
    """Fill in each [MASK] of a file of questions, or of one chunk.

    \b
    Example: sbert-flax predict run --current "Ringo da [MASK]" \\
        --sense vision=apple --sense inference=tasty_apple \\
        --sense taste=none --sense hunger=no --sense desire=none
    """
    chunk = _chunk(previous, current, senses)
    if (asked := questions or chunk) is None or (questions and chunk):
        raise InputError("Give either a file of questions, or one chunk with --previous, --current and --sense.")
    top = top if top is not None else 1 if questions else _TOP_FOR_ONE_CHUNK
    found = sbert.predict(run, asked, top=top, epoch=epoch, encoding=encoding)
    if as_json:
        masks = found[found["rank"] == 1].drop(columns="rank").to_dict("records")
        if top > 1:
            ranked, each = found[["token", "probability"]].to_dict("records"), len(found) // len(masks)
            masks = [mask | {"top": ranked[at * each : (at + 1) * each]} for at, mask in enumerate(masks)]
        print(console.to_json(masks))
        return
    shown = found.head(MOST_ROWS).drop(columns=["rank"] * (top == 1) + ["row"] * (not questions))
    console.show_table("Answers" + first_rows(len(found)), list(shown.columns), shown.itertuples(index=False))


def _show_ties(summary: dict[str, Any], where: str) -> None:
    rows = [
        (
            f"{it['slot']} {it['particle']}",
            it["measure"],
            with_range(it["own"], it["lowest"], it["highest"]),
            with_range(it["other"]),
        )
        for it in summary["ties"]
    ]
    title = f"Attention, and falls in probability, for the sense that the content is about and for the others, {where}"
    header = ["utterance", "attention, or what is masked: what is changed", "own sense", "other senses"]
    console.show_table(title + first_rows(len(rows)), header, rows[:MOST_ROWS])


def _show_strongest(summary: dict[str, Any], where: str) -> None:
    strongest = {
        (it["slot"], it["particle"], it["content"]): it
        for it in sorted(summary["interventions"], key=lambda it: it["fall"])
        if it["intervention"].endswith("sense flipped")
    }
    rows = [
        (f"{slot}: {content} {particle}", it["sense"], it["intervention"].split(":")[0], with_range(it["fall"]))
        for (slot, particle, content), it in sorted(strongest.items())
    ]
    title = f"For each utterance, the sense whose flipping matters most, {where}"
    header = ["utterance", "sense", "masked", "fall in probability"]
    console.show_table(title + first_rows(len(rows)), header, rows[:MOST_ROWS])
    console.say("To compare each content's own sense with the others, name it, as in --about Ringo=vision.")


def attention(
    run: Annotated[Path, typer.Argument(help="A folder written by train or reproduce.", metavar="DIR")],
    previous: Previous = "",
    current: Current = "",
    senses: Senses = None,
    about: Annotated[
        list[str] | None,
        typer.Option(help="The senses that words speak of. A world's file says so itself.", metavar="WORDS=SENSE,..."),
    ] = None,
    epoch: Epoch = None,
    layer: Annotated[int | None, typer.Option(help="Draw only this layer, counted from 0.")] = None,
    head: Annotated[int | None, typer.Option(help="Draw only this head, counted from 0.")] = None,
    out: options.Out = None,
    overwrite: commands.Overwrite = False,
    as_json: commands.Json = False,
) -> None:
    """Draw attention over training, and test what ties words to senses.

    Draws the weights for one chunk (by default a held-out one), attention from each particle to each sense beside the
    accuracy curves, and what flipping or blanking a sense does.

    \b
    Example: sbert-flax attention run --out attention
    """
    out, chunk = options.or_next_free(out), _chunk(previous, current, senses)
    named = {words: text.split(",") for words, text in commands.pairs("--about", about, "Ringo=vision").items()}
    with console.progress("Probing") as progress:
        result = sbert.attention(
            run,
            chunk,
            about=named,
            epoch=epoch,
            layer=layer,
            head=head,
            out=out,
            overwrite=overwrite,
            progress=progress,
        )
    summary = result.summary(epoch)
    if as_json:
        print(console.to_json(summary | {"out": str(out)}))
        return
    where = f"at epoch {summary['epoch']}" + over(len(result.runs), "mean and range")
    (_show_ties if summary["ties"] else _show_strongest)(summary, where)
    console.say(f"The pictures, the weights and the tables are in {out}.")


def export(
    run: Folder,
    out: Annotated[Path, typer.Option(help="The folder to write.", metavar="DIR")],
    epoch: Epoch = None,
    overwrite: commands.Overwrite = False,
    as_json: commands.Json = False,
) -> None:
    """Write a model as a folder that transformers loads.

    \b
    Example: sbert-flax export run --out bert
    """
    sbert.export(run, out, epoch=epoch, overwrite=overwrite)
    if as_json:
        print(console.to_json({"out": str(out)}))
    else:
        console.say(f"The model is in {out}. Load it with transformers.BertForMaskedLM.from_pretrained.")
