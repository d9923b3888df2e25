"""Writing files so that a failure leaves nothing half written."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from rsa_jax.support.errors import InputError


def check_destination(path: Path, overwrite: bool) -> None:
    """Refuse, before any work is done, a path that cannot or must not be written."""
    if path.is_dir():
        raise InputError(f"{path} is a folder that already exists. Choose another name.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists. Choose another name, or pass --overwrite.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}. Create it first.")


@contextlib.contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """An empty folder to write in. What it holds moves into `folder` only if the block succeeds."""
    try:
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as stage:
            yield Path(stage)
            written = sorted(Path(stage).iterdir())
            for path in filter(Path.is_file, written):
                # Otherwise a crash could keep the new name and lose its contents.
                with path.open("rb+") as file:
                    os.fsync(file.fileno())
            for path in written:
                path.replace(folder / path.name)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise InputError(f"Cannot write in {folder}: {reason}. Fix that, or choose another place.") from None


def as_text(cell: str) -> str:
    """A cell that a spreadsheet will not take for a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
