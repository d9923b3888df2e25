"""How the command lines talk: results on standard output; progress, warnings and errors on standard error."""

import contextlib
import datetime
import json
import math
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from rsa_jax.support import cache
from rsa_jax.support.errors import InputError

_SECONDS_BETWEEN_LINES = 5.0
_WIDTH_IN_A_FILE = 200


def _console(stderr: bool = False) -> Console:
    # Users' labels must never be read as markup.
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def _printable(text: object) -> str:
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], str(text))


def say(text: str = "", stderr: bool = False) -> None:
    """Print a line of text, left for the terminal to wrap."""
    _console(stderr).print(_printable(text), soft_wrap=True)


def cell_text(cell: object) -> str:
    """A table's cell for people: a number to four significant digits, and nothing for NaN."""
    if isinstance(cell, float):
        return "" if math.isnan(cell) else f"{cell:,.0f}" if 9999.5 <= abs(cell) < 1e9 else f"{cell:.4g}"
    return ("no", "yes")[cell] if isinstance(cell, bool) else _printable(cell)


def show_table(title: str, header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Print a table."""
    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(header):
        is_numeric = all(isinstance(row[index], int | float) for row in rows)
        table.add_column(_printable(name), justify="right" if is_numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(cell_text, row))
    say(title)
    out = _console()
    if not out.is_terminal:
        out.width = _WIDTH_IN_A_FILE
    out.print(table)
    say()


def _strict(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _strict(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(inner) for inner in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def to_json(value: Any, indent: int | None = None) -> str:
    """JSON that every parser accepts: NaN is `null`, and the infinities are `"-inf"` and `"inf"`."""
    return json.dumps(_strict(value), allow_nan=False, indent=indent)


@contextlib.contextmanager
def progress(task: str) -> Iterator[Callable[[int, int], None]]:
    """A callback that takes work done and its total: a bar on a terminal, and otherwise a line now and then."""
    console = _console(stderr=True)
    if console.is_terminal:
        from rich import progress as bars

        columns = bars.TextColumn(task, markup=False), bars.BarColumn(), bars.TaskProgressColumn()
        with bars.Progress(
            *columns, bars.TimeRemainingColumn(), bars.TextColumn("left"), console=console, transient=True
        ) as bar:
            handle = bar.add_task("", total=None)
            yield lambda done, total: bar.update(handle, completed=done, total=total)
        return
    last, first = time.monotonic(), None

    def line(done: int, total: int) -> None:
        nonlocal last, first
        # The pace is taken from the first report, as work may have been done before, or have waited for a compiler.
        began, before = first = first or (time.monotonic(), done)
        if (now := time.monotonic()) - last > _SECONDS_BETWEEN_LINES:
            last, left = now, round((now - began) * (total - done) / max(done - before, 1))
            estimate = f", about {datetime.timedelta(seconds=left)} left" * (before < done < total)
            say(f"{task}: {done / total:.0%}{estimate}", stderr=True)

    yield line


def _show_warning(message: object, *_: Any, **__: Any) -> None:
    if not cache.discard_damaged(str(message)):
        say(f"Warning: {message}", stderr=True)


def run(app: Callable[[], object]) -> None:
    """Run a command line. What is the user's to fix is one message and exit status 1."""
    with cache.in_use(), warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            app()
        except InputError as error:
            say(f"Error: {error}", stderr=True)
            sys.exit(1)
