"""Worlds: senses, utterances and rules, written as data, and the chunks that they allow."""

import itertools
import tomllib
from collections.abc import Mapping
from importlib import resources
from typing import Any

import numpy as np
import pandas as pd

from rsa_jax.support.files import Destination, one_file
from sbert_flax.corpus import Corpus, Sample, read_corpus
from sbert_flax.vocab import SLOTS

State = Mapping[str, str]
# A content's name and a particle, or None for silence.
Utterance = tuple[str, str] | None


def _meets(state: State, condition: Mapping[str, str | list[str]]) -> bool:
    return all(state[sense] in np.atleast_1d(values) for sense, values in condition.items())


def _states(rules: Mapping[str, Any]) -> list[State]:
    senses = rules["senses"]
    every = (dict(zip(senses, values, strict=True)) for values in itertools.product(*senses.values()))
    implications = rules["states"]["implications"]
    return [s for s in every if all(_meets(s, rule["then"]) for rule in implications if _meets(s, rule["when"]))]


def _sayable(rules: Mapping[str, Any], state: State, slot: str) -> list[Utterance]:
    fitting = [
        (name, particle)
        for name, content in rules["contents"].items()
        for particle in content["particles"]
        if rules["particles"][particle][slot] == _meets(state, content["holds"])
    ]
    return [None, *fitting]


def _chunks(rules: Mapping[str, Any]) -> pd.DataFrame:
    rows = []
    for state in _states(rules):
        for utterances in itertools.product(*(_sayable(rules, state, slot) for slot in SLOTS)):
            contents = {said[0] for said in utterances if said}
            clash = any(contents.issuperset(group) for group in rules["chunks"]["never_together"])
            if not clash and (contents or not rules["chunks"]["needs_speech"]):
                texts = [f"{rules['contents'][said[0]]['words']} {said[1]}" if said else "" for said in utterances]
                rows.append({**dict(zip(SLOTS, texts, strict=True)), **state})
    return pd.DataFrame(rows)


def _paper_rules() -> dict[str, Any]:
    return tomllib.loads(resources.files(__name__).joinpath("paper.toml").read_text("utf-8"))


def paper_corpus() -> Corpus:
    """Every chunk of the paper's world, and the sample of them that its protocol uses."""
    rules = _paper_rules()
    return read_corpus(_chunks(rules))._replace(name="the paper's world", sample=Sample(**rules["sample"]))


def world(out: Destination | None = None, *, overwrite: bool = False) -> pd.DataFrame:
    """All 608 chunks that the rules of the paper's world allow, as a corpus. `out` names a CSV file to write."""
    chunks = _chunks(_paper_rules())
    if out is not None:
        with one_file(out, overwrite, ".csv") as path:
            chunks.to_csv(path, index=False)
    return chunks
