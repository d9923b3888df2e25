"""The errors that are the user's to fix, and help in wording them."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Something that the user can fix. The message says what, where, and what to do."""


class DataError(InputError):
    """A table that cannot be read, or whose values make no sense."""


def listing(items: Iterable[object], most: int = 12) -> str:
    """Items joined by commas, cut short when there are many."""
    words = [str(item) for item in items]
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" if len(words) > most else "")


def suggestion(name: object, choices: Iterable[object]) -> str:
    """A sentence that offers the nearest choice, with a leading space, or nothing if none is near."""
    words = [str(choice) for choice in choices]
    text = str(name).casefold()
    near = [word for word in words if text and text in word.casefold()] or difflib.get_close_matches(text, words, 1)
    return f" Did you mean {near[0]!r}?" if near else ""
