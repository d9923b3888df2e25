"""The `sbert-flax` command. It imports JAX only once a command needs it, so that help is instant."""

import dataclasses
import inspect
import itertools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import sbert_flax as sbert
from rsa_jax.support import commands, console
from sbert_flax.errors import InputError

Preset = Annotated[str, typer.Option(help="The settings to start from: fast or paper.")]
Out = Annotated[
    Path | None, typer.Option(help="The folder to write. By default, the next free of runs/1, runs/2...", metavar="DIR")
]
_MOST_ROWS_SHOWN = 100
_TOP_FOR_ONE_CHUNK = 5
_with_settings = commands.with_options(
    inspect.Parameter(
        field.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[field.type | None, typer.Option(help=field.metadata["meaning"])],  # type: ignore[operator]
    )
    for field in dataclasses.fields(sbert.Settings)
)


def _or_next_free(out: Path | None) -> Path:
    return out or next(path for number in itertools.count(1) if not (path := Path("runs", str(number))).exists())


def _percent(share: float) -> str:
    return f"{share:.1%}"


def _commonest(wrong: Mapping[str, float], shown: Callable[[Any], str]) -> str:
    return ", ".join(f"{answer} {shown(wrong[answer])}" for answer in sorted(wrong, key=lambda a: -wrong[a])[:3])


def world(
    out: Annotated[
        Path | None, typer.Option(help="The CSV file to write, in place of printing.", metavar="FILE")
    ] = None,
    overwrite: commands.Overwrite = False,
    as_json: commands.Json = False,
) -> None:
    """List every chunk of the paper's world, as a corpus."""
    chunks = sbert.world(out, overwrite=overwrite)
    if as_json:
        print(console.to_json(chunks.to_dict("records")))
    elif out:
        console.say(f"{len(chunks):,} chunks are in {out}.")
    else:
        print(chunks.to_csv(index=False, lineterminator="\n"), end="")


@_with_settings
def train(
    corpus: Annotated[
        Path | None, typer.Argument(help="A CSV, TSV or xlsx file. By default, the paper's world.", metavar="[CORPUS]")
    ] = None,
    preset: Preset = "fast",
    seed: Annotated[int, typer.Option(help="The same seed gives the same run.")] = 0,
    out: Out = None,
    overwrite: commands.Overwrite = False,
    ignore: Annotated[
        list[str] | None, typer.Option(help="A column that is not a sense. Repeat for more.", metavar="COLUMN")
    ] = None,
    encoding: commands.Encoding = None,
    as_json: commands.Json = False,
    **changes: Any,
) -> None:
    """Train a model, and score it on held-out chunks.

    CORPUS has the columns previous and current, and one for each sense. Settings left out come from the preset.

    \b
    Example: sbert-flax train --preset fast --out run
    """
    from sbert_flax.evaluate import described, in_order

    out = _or_next_free(out)
    with console.progress("Training") as progress:
        options = {"preset": preset, "seed": seed, "out": out, "overwrite": overwrite, "progress": progress}
        run = sbert.train(corpus, ignore=ignore or [], encoding=encoding, **options, **changes)  # type: ignore[arg-type]
    summary = run.summary()
    if as_json:
        print(console.to_json(summary | {"out": str(out)}))
        return
    questions = summary["questions"]
    kinds = in_order(sorted(questions, key=lambda kind: -questions[kind])[:_MOST_ROWS_SHOWN])
    rows = [
        (
            described(k),
            questions[k],
            _percent(run.accuracy[k]),
            run.log_loss[k],
            _commonest(summary["wrong"][k], "×{}".format),
        )
        for k in kinds
    ]
    title = f"{run.corpus['held_out_chunks']:,} held-out chunks of {run.corpus['name']}, at epoch {len(run.epochs):,}"
    cut = f" (the {len(kinds)} commonest of {len(questions):,} types; --json has all)" * (len(kinds) < len(questions))
    console.show_table(title + cut, ["right answers", "questions", "accuracy", "log-loss", "wrong answers"], rows)
    if pairs := run.flipped_pairs["pairs"]:
        share = _percent(run.flipped_pairs["both_right"])
        console.say(f"Of {pairs:,} pairs of questions that only the senses tell apart, {share} are both right.")
    console.say(f"The run is in {out}.")


def predict(
    run: Annotated[Path, typer.Argument(help="A folder written by train.", metavar="DIR")],
    questions: Annotated[
        Path | None, typer.Argument(help="A table of chunks with [MASK] in them.", metavar="[QUESTIONS]")
    ] = None,
    previous: Annotated[str, typer.Option(help="One chunk's previous utterance; by default, silence.")] = "",
    current: Annotated[str, typer.Option(help="Its current utterance; by default, silence.")] = "",
    senses: Annotated[
        list[str] | None, typer.Option("--sense", help="One of its senses. Give them all.", metavar="SENSE=VALUE")
    ] = None,
    top: Annotated[int | None, typer.Option(help="Answers for each mask: by default 1, or 5 for one chunk.")] = None,
    encoding: commands.Encoding = None,
    as_json: commands.Json = False,
) -> None:
    """Fill in each [MASK] of a file of questions, or of one chunk.

    \b
    Example: sbert-flax predict run --current "Ringo da [MASK]" \\
        --sense vision=apple --sense inference=tasty_apple \\
        --sense taste=none --sense hunger=no --sense desire=none
    """
    if bool(questions) == bool(previous or current or senses):
        raise InputError("Give either a file of questions, or one chunk with --previous, --current and --sense.")
    chunk = {"previous": previous, "current": current, **commands.pairs("--sense", senses, "vision=apple")}
    top = top if top is not None else 1 if questions else _TOP_FOR_ONE_CHUNK
    found = sbert.predict(run, questions or chunk, top=top, encoding=encoding)
    if as_json:
        masks = found[found["rank"] == 1].drop(columns="rank").to_dict("records")
        if top > 1:
            ranked, each = found[["token", "probability"]].to_dict("records"), len(found) // len(masks)
            masks = [mask | {"top": ranked[at * each : (at + 1) * each]} for at, mask in enumerate(masks)]
        print(console.to_json(masks))
        return
    shown = found.head(_MOST_ROWS_SHOWN).drop(columns=["rank"] * (top == 1) + ["row"] * (not questions))
    cut = f" (the first {len(shown)} of {len(found):,}; --json has all)" * (len(shown) < len(found))
    console.show_table("Answers" + cut, list(shown.columns), shown.itertuples(index=False))


@_with_settings
def reproduce(
    out: Out = None,
    trials: Annotated[int, typer.Option(help="Runs, each with its own split and weights.")] = 6,
    preset: Preset = "paper",
    seed: Annotated[int, typer.Option(help="The first trial's seed.")] = 0,
    overwrite: commands.Overwrite = False,
    as_json: commands.Json = False,
    **changes: Any,
) -> None:
    """Run the paper's protocol, and draw its learning curves.

    Writes two pictures, the scores and wrong answers at every epoch, and each trial's run folder.
    """
    from sbert_flax.evaluate import described, in_order

    out = _or_next_free(out)
    with console.progress("Training") as progress:
        result = sbert.reproduce(
            out, trials=trials, preset=preset, seed=seed, overwrite=overwrite, progress=progress, **changes
        )
    summary = result.summary()
    if as_json:
        print(console.to_json(summary | {"out": str(out)}))
        return
    epochs = summary["epochs"]
    shown = [record for record in epochs if record["epoch"].bit_count() == 1 or record is epochs[-1]]
    kinds = in_order(epochs[-1]["accuracy"])
    header = ["epoch", *map(described, kinds)]
    over = f"on {result.runs[0].corpus['held_out_chunks']} held-out chunks, mean of {trials} trials"
    accuracy = [(record["epoch"], *(_percent(record["accuracy"][kind]) for kind in kinds)) for record in shown]
    wrong = [(record["epoch"], *(_commonest(record["wrong"][kind], _percent) for kind in kinds)) for record in shown]
    console.show_table(f"Right answers {over}", header, accuracy)
    console.show_table("The commonest wrong answers", header, wrong)
    console.say(f"The pictures, the tables and each trial's run are in {out}.")


app = commands.application(
    "Subjective BERT (Mandokoro et al. 2022): a transformer that learns yo and ne from words and senses.",
    world,
    train,
    predict,
    reproduce,
)


def main() -> None:
    console.run(lambda: app(prog_name="sbert-flax"))
