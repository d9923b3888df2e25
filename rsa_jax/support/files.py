"""Writing files so that a failure leaves nothing half written."""

import contextlib
import fnmatch
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from rsa_jax.support.errors import InputError

Destination = str | os.PathLike[str]
# What file browsers leave in any folder that they show.
_LITTER = (".DS_Store", "Thumbs.db")


def check_destination(path: Path, overwrite: bool) -> None:
    """Refuse, before any work is done, a path that cannot or must not be written."""
    if path.is_dir():
        raise InputError(f"{path} is a folder that already exists. Choose another name.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists. Choose another name, or pass --overwrite.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}. Create it first.")


@contextlib.contextmanager
def _writing_in(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise InputError(f"Cannot write in {folder}: {reason}. Fix that, or choose another place.") from None


def _flush(paths: Iterable[Path]) -> None:
    """Without this, a crash could keep a file's new name and lose its contents."""
    for path in filter(Path.is_file, paths):
        with path.open("rb+") as file:
            os.fsync(file.fileno())


@contextlib.contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """An empty folder to write in. What it holds moves into `folder` only if the block succeeds."""
    with _writing_in(folder), tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as stage:
        yield Path(stage)
        _flush(written := sorted(Path(stage).iterdir()))
        for path in written:
            path.replace(folder / path.name)


def check_file(out: Destination, overwrite: bool, suffix: str) -> Path:
    """As `check_destination`, for a name that must have this ending."""
    path = Path(out).expanduser()
    if path.suffix.lower() != suffix:
        raise InputError(f"{path} is to be written as {suffix[1:].upper()}. End it with {suffix}.")
    check_destination(path, overwrite)
    return path


@contextlib.contextmanager
def one_file(out: Destination, overwrite: bool, suffix: str) -> Iterator[Path]:
    """A path to write, which becomes `out` only if the block succeeds."""
    path = check_file(out, overwrite, suffix)
    with staged(path.parent) as stage:
        yield stage / path.name


def _matches(name: str, patterns: Collection[str]) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


def check_folder(
    out: Destination, overwrite: bool, replaceable: Collection[str], scratch: Collection[str] = ()
) -> Path:
    """Refuse, before any work is done, a folder that `whole_folder` could not write. Return its full path."""
    folder = Path(out).expanduser().resolve()
    with _writing_in(folder.parent):
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{out} is a file, and a folder is to be written. Choose another name.")
        if folder == Path.cwd() or folder.is_mount():
            raise InputError(f"The result is written as one whole folder, which cannot be {out}. Name one inside it.")
        for path in folder.rglob("*"):
            name = path.relative_to(folder).as_posix()
            if path.name in _LITTER or _matches(name, scratch) or (path.is_dir() and not path.is_symlink()):
                continue
            if not _matches(name, replaceable):
                raise InputError(f"{out} already exists and holds other files, such as {name}. Choose another name.")
            if not overwrite:
                raise InputError(f"{out} already exists. Choose another name, or pass --overwrite.")
        Path(tempfile.mkdtemp(prefix=".partial-", dir=next(filter(Path.exists, folder.parents)))).rmdir()
    return folder


@contextlib.contextmanager
def whole_folder(
    out: Destination, overwrite: bool, replaceable: Collection[str], scratch: Collection[str] = ()
) -> Iterator[Path]:
    """An empty folder to write in, which becomes `out` only if the block succeeds.

    With `overwrite`, it takes the place of a folder whose files all match the `replaceable` patterns. Files that
    match `scratch` are the job's own work in progress, and are replaced even without it.
    """
    folder = Path(out).expanduser().resolve()
    with _writing_in(folder.parent):
        folder.parent.mkdir(parents=True, exist_ok=True)
        stage = Path(tempfile.mkdtemp(prefix=f".partial-{folder.name[:40]}-", dir=folder.parent))
        new, old = stage / "new", stage / "old"
        try:
            new.mkdir()
            yield new
            _flush(new.rglob("*"))
            try:
                check_folder(out, overwrite, replaceable, scratch)
            except InputError as error:
                kept = new.rename(stage.with_name(stage.name.removeprefix(".partial-")))
                raise InputError(f"{error} The new result is in {kept}.") from None
            if folder.exists():
                folder.rename(old)
            new.rename(folder)
        finally:
            if old.exists() and not folder.exists():
                old.rename(folder)
            shutil.rmtree(stage, ignore_errors=True)


def as_text(cell: str) -> str:
    """A cell that a spreadsheet will not take for a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def write_table(table: Any, out: Destination, overwrite: bool = False) -> None:
    """Write a DataFrame as CSV, in which text stays text in a spreadsheet."""
    safe = table.rename(columns=lambda name: as_text(str(name)))
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].map(lambda cell: as_text(cell) if isinstance(cell, str) else cell)
    with one_file(out, overwrite, ".csv") as path:
        safe.to_csv(path, index=False)
