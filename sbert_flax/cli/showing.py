"""Scores as tables for people."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from rsa_jax.support import console

MOST_ROWS = 100
MOST_TYPES_ACROSS = 6
_CONTROLS = {
    "bayes_ceiling": "Bayes ceiling",
    "bayes_without_senses": "Bayes without senses",
    "nearest_chunk": "nearest training chunk",
    "senses_blanked": "model, senses blanked",
    "states_held_out": "model, on states never trained on",
}


def first_rows(count: int) -> str:
    """The end of a title, for a table that is cut short."""
    return f" (the first {MOST_ROWS} of {count:,} rows; --json has all)" * (count > MOST_ROWS)


def over(trials: int, how: str) -> str:
    """The end of a title, which says how trials are combined."""
    return f": {how} of {trials} trials" * (trials > 1)


def commonest_of(shown: int, count: int) -> str:
    return f" (the {shown} commonest of {count:,} types; --json has all)" * (shown < count)


def with_range(share: float | None, lowest: float = 0, highest: float = 0) -> str:
    """A share as a percentage, with its range over seeds if they differ."""
    if share is None or math.isnan(share):
        return ""
    return f"{share:z.1%}" + f" ({100 * lowest:z.0f} to {100 * highest:z.0f})" * (highest - lowest > 0.005)


def commonest_wrong(wrong: Mapping[str, float], shown: Callable[[Any], str]) -> str:
    return ", ".join(f"{answer} {shown(wrong[answer])}" for answer in sorted(wrong, key=lambda a: -wrong[a])[:3])


def _accuracy(score: Mapping[str, Any], kind: str) -> str:
    return with_range(score["accuracy"].get(kind), *(score.get(end, {}).get(kind, 0) for end in ("lowest", "highest")))


def show_controls(title: str, scores: Mapping[str, Mapping[str, Any]]) -> None:
    """A row for the `model` and for each control, from `results.over_seeds`. Log-loss is over all questions."""
    from sbert_flax.evaluate import commonest_types, described

    questions = scores["model"]["questions"]
    kinds, rows = commonest_types(questions, MOST_TYPES_ACROSS), []
    for name, score in scores.items():
        if name != "flipped_pairs":
            counts = score["questions"]
            log_loss = sum(score["log_loss"][kind] * counts[kind] for kind in counts) / sum(counts.values())
            rows.append((_CONTROLS.get(name, name), *(_accuracy(score, kind) for kind in kinds), round(log_loss, 4)))
    header = ["answered by", *map(described, kinds), "log-loss"]
    console.show_table(title + commonest_of(len(kinds), len(questions)), header, rows)
    if flipped := scores.get("flipped_pairs"):
        [(kind, pairs)] = flipped["questions"].items()
        share = _accuracy(flipped, kind)
        console.say(f"Of {pairs:,.0f} flipped pairs, which only the senses tell apart, {share} are both right.\n")
    else:
        console.say("There are no flipped pairs: no two held-out questions have the same words and opposite answers.\n")
