"""Run folders: weights as safetensors, and all else as JSON."""

import dataclasses
import hashlib
import json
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


def _checksum(content: Any) -> str:
    # JSON is summed as parsed, so that an editor's or git's line endings do not count as damage.
    return hashlib.sha256(content if isinstance(content, bytes) else json.dumps(content).encode()).hexdigest()


def write(run: Run, folder: Path) -> None:
    """Write a run's files in a folder that exists."""
    contents: dict[str, Any] = {
        # safetensors writes an array's buffer as it lies, whatever its strides.
        WEIGHTS: safetensors.numpy.save({name: np.ascontiguousarray(weight) for name, weight in run.weights.items()}),
        VOCABULARY: dataclasses.asdict(run.vocabulary),
        HISTORY: {"epochs": run.epochs, "flipped_pairs": run.flipped_pairs, "held_out": run.held_out_tokens.tolist()},
    }
    about = {"settings": dataclasses.asdict(run.settings), "seed": run.seed, "corpus": run.corpus}
    checksums = {name: _checksum(content) for name, content in {**contents, MANIFEST: about}.items()}
    contents[MANIFEST] = {"format_version": FORMAT_VERSION, **about, "versions": run.versions, "sha256": checksums}
    for name, content in contents.items():
        if name != WEIGHTS:
            content = json.dumps(content, ensure_ascii=False, indent=None if name == HISTORY else 1).encode()
        (folder / name).write_bytes(content)


def save(run: Run, out: files.Destination, *, overwrite: bool = False) -> None:
    """Write a run folder, whole or not at all. Only an earlier run is ever replaced, and only with `overwrite`."""
    with files.whole_folder(out, overwrite, FILES) as folder:
        write(run, folder)


def _damaged(path: Path, what: str) -> RunError:
    return RunError(f"The run in {path.parent} is damaged: {path.name} {what}. Restore it, or train again.")


def _read(path: Path) -> Any:
    try:
        content = path.read_bytes()
        return content if path.name == WEIGHTS else json.loads(content)
    except FileNotFoundError:
        raise _damaged(path, "is missing") from None
    except OSError as error:
        raise RunError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError):
        raise _damaged(path, "is not valid JSON") from None


def load(folder: files.Destination) -> Run:
    """Read a run folder. Nothing in it is executed."""
    folder = Path(folder).expanduser()
    if not any((folder / name).exists() for name in FILES):
        inner = sorted(folder.glob(f"*/{MANIFEST}"))
        advice = f"Name one inside it, such as {inner[0].parent}." if inner else "Name a folder written by train."
        raise RunError(f"{folder} {'is not a run folder' if folder.exists() else 'does not exist'}. {advice}")
    manifest = _read(folder / MANIFEST)
    try:
        version = manifest["format_version"]
        if version != FORMAT_VERSION:
            raise RunError(
                f"The run in {folder} has format version {version!r}, and this release reads {FORMAT_VERSION}. "
                "Upgrade rsa-jax."
            )
        about = {name: manifest[name] for name in ("settings", "seed", "corpus")}
        contents: dict[str, Any] = {name: about if name == MANIFEST else _read(folder / name) for name in FILES}
        for name, content in contents.items():
            if _checksum(content) != manifest["sha256"][name]:
                raise _damaged(folder / name, f"does not match its checksum in {MANIFEST}")
        versions = manifest["versions"]
    except KeyError as error:
        raise _damaged(folder / MANIFEST, f"lacks {error}") from None
    except TypeError:
        raise _damaged(folder / MANIFEST, "does not describe a run") from None
    words, history = contents[VOCABULARY], contents[HISTORY]
    senses = {sense: tuple(values) for sense, values in words["senses"].items()}
    run = Run(
        settings=Settings(**about["settings"]),
        seed=about["seed"],
        corpus=about["corpus"],
        vocabulary=Vocabulary(tuple(words["words"]), senses, words["utterance_length"]),
        weights=dict(sorted(safetensors.numpy.load(contents[WEIGHTS]).items())),
        held_out_tokens=np.array(history["held_out"], np.int32),
        epochs=history["epochs"],
        flipped_pairs=history["flipped_pairs"],
        versions=versions,
    )
    if {name: weight.shape for name, weight in run.weights.items()} != weight_shapes(run.architecture):
        raise _damaged(folder / WEIGHTS, "does not fit the settings and vocabulary")
    return run
