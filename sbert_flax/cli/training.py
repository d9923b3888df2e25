"""The commands that train."""

import math
import shlex
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

import sbert_flax as sbert
from rsa_jax.support import console
from rsa_jax.support.errors import listing
from sbert_flax.cli import options, showing
from sbert_flax.errors import SettingsError

Result = TypeVar("Result")

_TRAININGS = {
    "usual": "Trained as usual",
    "without_senses": "Trained and tested without senses",
    "states_held_out": "Trained with whole sense states held out, and tested on them",
}


def _run(
    job: Callable[..., Result], corpus: Path | None, out: Path | None, as_json: bool, **given: Any
) -> tuple[Result, Path]:
    """A job's result and its folder. With --json, printing it ends the command."""
    out = options.or_next_free(out)
    try:
        with console.progress("Training") as progress:
            result: Any = job(corpus, out=out, progress=progress, **given)
    except KeyboardInterrupt:
        console.say(f"Stopped. To resume, repeat the command with --out {shlex.quote(str(out))}", stderr=True)
        raise
    if as_json:
        print(console.to_json(result.summary() | {"out": str(out)}))
        raise typer.Exit
    return result, out


@options.for_training("fast")
def train(corpus: options.Corpus = None, **given: Any) -> None:
    """Train a model, and score it on held-out chunks.

    A table has the columns previous and current, and one for each sense. Settings left out come from the preset.
    To resume a run that was stopped or killed, repeat its command with the same --out.

    \b
    Example: sbert-flax train --preset fast --out run
    """
    from sbert_flax.evaluate import commonest_types, described
    from sbert_flax.results import over_seeds

    run, out = _run(sbert.train, corpus, **given)
    score = run.summary()
    questions = score["questions"]
    rows = [
        (
            described(kind),
            questions[kind],
            showing.with_range(run.accuracy[kind]),
            run.log_loss[kind],
            showing.commonest_wrong(score["wrong"][kind], "×{}".format),
        )
        for kind in commonest_types(questions, showing.MOST_ROWS)
    ]
    title = f"{run.corpus['held_out_chunks']:,} held-out chunks of {run.corpus['name']}, at epoch {len(run.epochs):,}"
    header = ["right answers", "questions", "accuracy", "log-loss", "wrong answers"]
    console.say(f"Senses: {', '.join(run.vocabulary.senses) or 'none'}. Words: {listing(run.vocabulary.words)}.\n")
    console.show_table(title + showing.commonest_of(len(rows), len(questions)), header, rows)
    showing.show_controls("Controls", over_seeds(run.control_table, "control"))
    if run.vocabulary.senses and run.settings.hold_out != "states":
        console.say("Holding out whole sense states takes its own training: use --hold-out states, or controls.")
    console.say(f"The run is in {out}." + f" It was resumed from epoch {run.resumed_from:,}." * bool(run.resumed_from))


@options.for_training("paper", trials=6)
def reproduce(corpus: options.Corpus = None, **given: Any) -> None:
    """Run the paper's protocol, and draw its learning curves.

    Writes two pictures, the scores and wrong answers at every epoch, the controls, and each trial's run folder.
    The same command resumes if it was stopped.
    """
    from sbert_flax.evaluate import commonest_types, described

    (result, out), trials = _run(sbert.reproduce, corpus, **given), given["trials"]
    summary = result.summary()
    epochs = summary["epochs"]
    shown = [record for record in epochs if record["epoch"].bit_count() == 1 or record is epochs[-1]]
    kinds = commonest_types(epochs[-1]["questions"], showing.MOST_TYPES_ACROSS)
    header, cut = ["epoch", *map(described, kinds)], showing.commonest_of(len(kinds), len(epochs[-1]["questions"]))
    accuracy = [(it["epoch"], *(showing.with_range(it["accuracy"][kind]) for kind in kinds)) for it in shown]
    wrong = [
        (it["epoch"], *(showing.commonest_wrong(it["wrong"][k], showing.with_range) for k in kinds)) for it in shown
    ]
    console.show_table(f"Right answers on held-out chunks{showing.over(trials, 'mean')}{cut}", header, accuracy)
    console.show_table("The commonest wrong answers", header, wrong)
    showing.show_controls("Controls at the last epoch" + showing.over(trials, "mean and range"), summary["controls"])
    console.say(f"The pictures, the tables and each trial's run are in {out}.")


@options.for_training("fast", trials=6)
def controls(corpus: options.Corpus = None, **given: Any) -> None:
    """Run every control, over several seeds.

    Trains each seed as usual, without senses, and with whole sense states held out. Sets each beside the Bayes
    ceiling, the nearest training chunk, blanked senses and flipped pairs.
    """
    (result, out), trials = _run(sbert.controls, corpus, **given), given["trials"]
    trainings = result.summary()["trainings"]
    for name, title in _TRAININGS.items():
        if name in trainings:
            showing.show_controls(title + showing.over(trials, "mean and range"), trainings[name])
        else:
            console.say(f"{title}: not possible, as this corpus has too few senses or states.")
    console.say(f"The table is in {out}.")


def _ratios(text: str) -> list[float]:
    try:
        return [float(first) / float(second or 1) for first, _, second in (it.partition(":") for it in text.split(","))]
    except (ValueError, ZeroDivisionError):
        raise SettingsError(f"Cannot read {text!r} for --ratios. Write it like 2,1,0.5 or 2:1,1:1,1:2.") from None


def _median_and_range(epochs: Sequence[float]) -> str:
    values = sorted(math.inf if math.isnan(epoch) else epoch for epoch in epochs)
    median, lowest, highest = (
        f"{value:g}" if value < math.inf else "not yet" for value in (statistics.median(values), values[0], values[-1])
    )
    return median + f" ({lowest} to {highest})" * (lowest != highest)


@options.for_training("paper", trials=6)
def frequency(
    corpus: options.Corpus = None,
    ratios: Annotated[str, typer.Option(help="Ratios of the first particle to the second.")] = "4,2,1,0.5",
    particles: Annotated[str, typer.Option(help="The two words whose ratio varies.")] = "ne,yo",
    **given: Any,
) -> None:
    """Vary the ratio of ne to yo, and plot when each is learned.

    By default this is 24 full runs. The same command resumes if it was stopped.

    \b
    A quick look at phase I: sbert-flax frequency --ratios 2,1,0.5 --trials 2 --epochs 8
    """
    given |= {"ratios": _ratios(ratios), "particles": particles}
    (result, out), trials = _run(sbert.frequency, corpus, **given), given["trials"]
    rows = [
        (it["ratio"], word, *(_median_and_range(found[name]) for name in ("first", "stays", "alone")), found["led_in"])
        for it in result.summary()["ratios"]
        for word, found in it["particles"].items()
    ]
    header = [":".join(result.particles), "particle", "first at 90%", "stays from", "epochs alone", "seeds first"]
    console.show_table("When each particle is learned" + showing.over(trials, "median and range"), header, rows)
    console.say("A particle is alone while it is at 90% and the other at 10% or less, as in the paper's phase I.")
    console.say(f"The pictures and the tables are in {out}.")
