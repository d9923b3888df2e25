"""A world's file, checked and turned into rules. It is data: nothing in it is evaluated."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from rsa_jax.support.errors import listing, suggestion
from sbert_flax.corpus import Sample
from sbert_flax.errors import DataError
from sbert_flax.reading import MOST_SENSES, MOST_WORDS, corpus_utterance, corpus_value
from sbert_flax.vocab import SLOTS, folded

Parsed = TypeVar("Parsed")
# For each sense named, the indices of the values that meet it.
Condition = dict[str, list[int]]

_HOLDS = 'true, false or "either"'


class Use(NamedTuple):
    """One way for a particle to fit: whether its content must hold, None for either, and what else must be so."""

    holds: bool | None
    when: Condition


class Content(NamedTuple):
    words: str
    particles: list[str]
    holds: Condition


class Rules(NamedTuple):
    """A world. `particles` gives each particle's uses in each slot; `implications` are pairs of when and then."""

    senses: dict[str, list[str]]
    implications: list[tuple[Condition, Condition]]
    contents: dict[str, Content]
    particles: dict[str, dict[str, list[Use]]]
    needs_speech: bool
    never_together: list[list[str]]
    sample: Sample | None


class _Entry(NamedTuple):
    """A value in the file, with the key that a message about it names."""

    value: Any
    key: str
    file: str

    def fault(self, what: str) -> DataError:
        return DataError(f"{self.key or 'The top level'} in {self.file} {what}")

    def _must_be(self, is_so: bool, what: str) -> None:
        if not is_so:
            raise self.fault(f"must be {what}; got {repr(self.value)[:60]}.")

    def entries(self) -> dict[str, "_Entry"]:
        self._must_be(isinstance(self.value, dict), "a table")
        return {
            name: self._replace(value=value, key=f"{self.key}.{name}".removeprefix("."))
            for name, value in self.value.items()
        }

    def fields(self, *required: str, **defaults: Any) -> dict[str, "_Entry"]:
        """The entries of a table whose keys are fixed."""
        known = [*required, *defaults]
        for name in self.entries():
            if name not in known:
                raise self.fault(f"has the unknown key {name!r}.{suggestion(name, known) or f' Use {listing(known)}.'}")
        if missing := [name for name in required if name not in self.value]:
            raise self.fault(f"lacks {listing(missing)}.")
        return self._replace(value=defaults | self.value).entries()

    def items(self, at_least: int = 0) -> list["_Entry"]:
        """A list's items, numbered from 1. A lone value is a list of one."""
        if not isinstance(self.value, list):
            return [self]
        self._must_be(len(self.value) >= at_least, f"a list of {at_least} or more")
        return [self._replace(value=value, key=f"{self.key}[{at}]") for at, value in enumerate(self.value, 1)]

    def text(self) -> str:
        self._must_be(isinstance(self.value, str | int | float), "text in quotes")
        return str(self.value).lower() if isinstance(self.value, bool) else str(self.value).strip()

    def parsed(self, parse: Callable[[str], Parsed]) -> Parsed:
        text = self.text()
        try:
            return parse(text)
        except ValueError as advice:
            raise self.fault(f"is {text[:40]!r}. {advice}") from None

    def flag(self) -> bool:
        self._must_be(isinstance(self.value, bool), "true or false")
        return self.value

    def count(self, low: int) -> int:
        self._must_be(type(self.value) is int and self.value >= low, f"a whole number, at least {low}")
        return self.value

    def one_of(self, known: Collection[str], what: str) -> str:
        """The known name that this one spells, whatever its letter case and width."""
        if (text := self.text()) in known:
            return text
        for name in known:
            if folded(name) == folded(text):
                return name
        raise self.fault(f"names the unknown {what} {text!r}.{suggestion(text, known)} There are {listing(known)}.")

    def distinct(self, names: Iterable[str]) -> list[str]:
        found: dict[str, str] = {}
        for name in names:
            if folded(name) in found:
                raise self.fault(f"has {name!r} twice. Letter case and character width do not make a difference.")
            found[folded(name)] = name
        return list(found.values())


def _senses(table: _Entry) -> dict[str, list[str]]:
    entries = table.entries()
    if not 0 < len(entries) <= MOST_SENSES:
        raise table.fault(f"has {len(entries):,} senses, and needs from 1 to {MOST_SENSES}.")
    for name in table.distinct(entries):
        if folded(name) in ("", *SLOTS):
            raise table.fault(f"cannot have a sense named {name!r}. Rename it.")
    return {name: row.distinct(item.parsed(corpus_value) for item in row.items(1)) for name, row in entries.items()}


def _condition(table: _Entry, senses: Mapping[str, list[str]]) -> Condition:
    entries, condition = table.entries(), {}
    for name in table.distinct(entries):
        sense = entries[name]._replace(value=name).one_of(senses, "sense")
        condition[sense] = [senses[sense].index(item.one_of(senses[sense], "value")) for item in entries[name].items(1)]
    return condition


def _use(entry: _Entry, senses: Mapping[str, list[str]]) -> Use:
    holds, when = entry, {}
    if isinstance(entry.value, dict):
        fields = entry.fields(holds="either", when={})
        holds, when = fields["holds"], _condition(fields["when"], senses)
    if not (isinstance(holds.value, bool) or holds.value == "either"):
        more = ', a table of holds and when, or "never"' * (holds is entry)
        raise holds.fault(f"must be {_HOLDS}{more}; got {holds.value!r}.")
    return Use(None if holds.value == "either" else holds.value, when)


def _particles(table: _Entry, senses: Mapping[str, list[str]]) -> dict[str, dict[str, list[Use]]]:
    entries, particles = table.entries(), {}
    for name in table.distinct(entries):
        if len(entries[name]._replace(value=name).parsed(corpus_utterance)) != 1:
            raise entries[name].fault("must be named with one word, without spaces or hyphens.")
        particles[name] = {
            slot: [_use(item, senses) for item in uses.items() if item.value != "never"]
            for slot, uses in entries[name].fields(*SLOTS).items()
        }
    return particles


def _contents(table: _Entry, senses: Mapping[str, list[str]], particles: Collection[str]) -> dict[str, Content]:
    contents = {}
    for name, entry in table.entries().items():
        fields = entry.fields("words", "holds", particles=list(particles))
        if not 0 < len(words := fields["words"].parsed(corpus_utterance)) < MOST_WORDS:
            raise fields["words"].fault(f"has {len(words)} words, and needs from 1 to {MOST_WORDS - 1}.")
        own = fields["particles"].distinct(item.one_of(particles, "particle") for item in fields["particles"].items(1))
        contents[name] = Content(" ".join(words), own, _condition(fields["holds"], senses))
    table.distinct(f"{content.words} {particle}" for content in contents.values() for particle in content.particles)
    return contents


def _sample(table: _Entry) -> Sample | None:
    if table.value is None:
        return None
    fields = table.fields("chunks", "test", seed=0)
    test = fields["test"].count(1)
    return Sample(fields["chunks"].count(test + 1), test, fields["seed"].count(0))


def checked(document: dict[str, Any], file: str) -> Rules:
    """The rules in a parsed TOML file. Any fault is named with its key."""
    top = _Entry(document, "", file).fields("senses", "contents", "particles", states={}, chunks={}, sample=None)
    senses = _senses(top["senses"])
    particles = _particles(top["particles"], senses)
    contents = _contents(top["contents"], senses, particles)
    implications = (
        item.fields("when", "then") for item in top["states"].fields(implications=[])["implications"].items()
    )
    chunks = top["chunks"].fields(needs_speech=True, never_together=[])
    groups = chunks["never_together"].items()
    for group in groups:
        if not isinstance(group.value, list):
            raise chunks["never_together"].fault('must be a list of lists, such as [["apple", "banana"]].')
    return Rules(
        senses,
        [(_condition(rule["when"], senses), _condition(rule["then"], senses)) for rule in implications],
        contents,
        particles,
        chunks["needs_speech"].flag(),
        [[item.one_of(contents, "content") for item in group.items(2)] for group in groups],
        _sample(top["sample"]),
    )
