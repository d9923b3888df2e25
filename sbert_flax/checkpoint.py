"""Run folders: weights as safetensors, and all else as JSON."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from rsa_jax.support import files
from sbert_flax.config import Settings
from sbert_flax.errors import RunError
from sbert_flax.model import weight_shapes
from sbert_flax.run import Run
from sbert_flax.vocab import Vocabulary

FORMAT_VERSION = 1
MANIFEST, WEIGHTS, VOCABULARY, HISTORY = FILES = ("run.json", "weights.safetensors", "vocabulary.json", "history.json")
_CHECKPOINT = "checkpoints/epoch-{}.safetensors"
UNFINISHED = "unfinished-{}.safetensors"
PATTERNS = (*FILES, _CHECKPOINT.format("*"))


def weight_files(settings: Settings) -> dict[int, str]:
    """The file that holds each checkpoint."""
    return {epoch: _CHECKPOINT.format(epoch) for epoch in settings.checkpoints} | {settings.epochs: WEIGHTS}


def packed(arrays: Mapping[str, np.ndarray], metadata: dict[str, str] | None = None) -> bytes:
    """The contents of a safetensors file."""
    # safetensors writes an array's buffer as it lies, whatever its strides.
    return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()}, metadata)


def _checksum(content: Any) -> str:
    # JSON is summed as parsed, so that an editor's or git's line endings do not count as damage.
    return hashlib.sha256(content if isinstance(content, bytes) else json.dumps(content).encode()).hexdigest()


def write(run: Run, folder: Path) -> None:
    """Write a run's files in a folder that exists."""
    contents: dict[str, Any] = {
        **{name: packed(run.checkpoints[epoch]) for epoch, name in weight_files(run.settings).items()},
        VOCABULARY: dataclasses.asdict(run.vocabulary),
        HISTORY: {"epochs": run.epochs, "controls": run.controls, "held_out": run.held_out_tokens.tolist()},
    }
    about = {"settings": dataclasses.asdict(run.settings), "seed": run.seed, "corpus": run.corpus}
    checksums = {name: _checksum(content) for name, content in {**contents, MANIFEST: about}.items()}
    contents[MANIFEST] = {"format_version": FORMAT_VERSION, **about, "versions": run.versions, "sha256": checksums}
    for name, content in contents.items():
        if not isinstance(content, bytes):
            content = json.dumps(content, ensure_ascii=False, indent=None if name == HISTORY else 1).encode()
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)


def save(run: Run, out: files.Destination, *, overwrite: bool = False) -> None:
    """Write a run folder, whole or not at all. Only an earlier run is ever replaced, and only with `overwrite`."""
    with files.whole_folder(out, overwrite, PATTERNS) as folder:
        write(run, folder)


def _damaged(folder: Path, name: str, what: str) -> RunError:
    return RunError(f"The run in {folder} is damaged: {name} {what}. Restore it, or train again.")


def _read(folder: Path, name: str) -> Any:
    path = folder / name
    try:
        content = path.read_bytes()
        return content if path.suffix == ".safetensors" else json.loads(content)
    except FileNotFoundError:
        raise _damaged(folder, name, "is missing") from None
    except OSError as error:
        raise RunError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError):
        raise _damaged(folder, name, "is not valid JSON") from None


def load(folder: files.Destination) -> Run:
    """Read a run folder. Nothing in it is executed."""
    folder = Path(folder).expanduser()
    if not any((folder / name).exists() for name in FILES):
        if any(folder.glob(UNFINISHED.format("*"))):
            raise RunError(f"The run in {folder} is unfinished. Repeat the command that began it, and it will resume.")
        inner = sorted(folder.glob(f"*/{MANIFEST}"))
        advice = f"Name one inside it, such as {inner[0].parent}." if inner else "Name a folder written by train."
        raise RunError(f"{folder} {'is not a run folder' if folder.exists() else 'does not exist'}. {advice}")
    manifest = _read(folder, MANIFEST)
    try:
        version = manifest["format_version"]
        if version != FORMAT_VERSION:
            raise RunError(
                f"The run in {folder} has format version {version!r}, and this release reads {FORMAT_VERSION}. "
                "Upgrade rsa-jax."
            )
        about = {name: manifest[name] for name in ("settings", "seed", "corpus")}

        def checked(name: str) -> Any:
            content = about if name == MANIFEST else _read(folder, name)
            if _checksum(content) != manifest["sha256"][name]:
                raise _damaged(folder, name, f"does not match its checksum in {MANIFEST}")
            return content

        settings = Settings(**checked(MANIFEST)["settings"])
        words, history = checked(VOCABULARY), checked(HISTORY)
        weights = {epoch: checked(name) for epoch, name in weight_files(settings).items()}
        versions = manifest["versions"]
    except KeyError as error:
        raise _damaged(folder, MANIFEST, f"lacks {error}") from None
    except TypeError:
        raise _damaged(folder, MANIFEST, "does not describe a run") from None
    senses = {sense: tuple(values) for sense, values in words["senses"].items()}
    run = Run(
        settings=settings,
        seed=about["seed"],
        corpus=about["corpus"],
        vocabulary=Vocabulary(tuple(words["words"]), senses, words["utterance_length"]),
        checkpoints={epoch: dict(sorted(safetensors.numpy.load(kept).items())) for epoch, kept in weights.items()},
        held_out_tokens=np.array(history["held_out"], np.int32),
        epochs=history["epochs"],
        controls=history["controls"],
        versions=versions,
    )
    if {name: weight.shape for name, weight in run.weights.items()} != weight_shapes(run.architecture):
        raise _damaged(folder, WEIGHTS, "does not fit the settings and vocabulary")
    return run


def opened(run: Run | files.Destination) -> Run:
    """A run, whether it is given itself or by its folder."""
    return run if isinstance(run, Run) else load(run)
