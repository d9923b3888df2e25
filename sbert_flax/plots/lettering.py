"""Users' words in pictures: in a font that has their script, and never as empty boxes."""

import functools
import unicodedata

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.text import Text

from rsa_jax.support.drawing import plain

# Importing it adds a Japanese font to matplotlib's list, and would also make that the default of every other plot.
with mpl.rc_context():
    import matplotlib_fontja  # type: ignore[import-untyped]  # noqa: F401

_FIRST_CHOICES = ("DejaVu Sans", "IPAexGothic")
_LONGEST_LABEL = 40


@functools.cache
def _characters(family: str) -> frozenset[int]:
    try:
        path = font_manager.findfont(font_manager.FontProperties(family=[family]), fallback_to_default=False)
        font = font_manager.get_font(path)
    except (OSError, RuntimeError, ValueError):
        return frozenset()
    return frozenset(font.get_charmap() if font.scalable else ())


@functools.cache
def _family_with(character: str) -> str | None:
    # The "Last Resort" fonts claim every character, and draw a box for it.
    installed = {font.name for font in font_manager.fontManager.ttflist if "lastresort" not in _squashed(font.name)}
    families = (*_FIRST_CHOICES, *sorted(installed))
    return next((family for family in families if ord(character) in _characters(family)), None)


def _squashed(name: str) -> str:
    return "".join(filter(str.isalpha, name)).casefold()


def label(text: object) -> str:
    """Text to draw, cut short if it is very long. A character that no font has is written as its code point."""
    words = " ".join(unicodedata.normalize("NFC", str(text)).split())
    words = words if len(words) <= _LONGEST_LABEL else words[: _LONGEST_LABEL - 1] + "…"
    return plain("".join(it if it.isascii() or _family_with(it) else f"<U+{ord(it):04X}>" for it in words))


def set_fonts(artist: Artist) -> None:
    """Give each text in a finished picture the fonts that its characters need."""
    for text in artist.findobj(Text):
        needed = (_family_with(character) for character in text.get_text() if not character.isascii())
        text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *filter(None, needed)])))
