from pathlib import Path

import pytest

import sbert_flax as sbert
from sbert_flax import worlds


@pytest.fixture(scope="session")
def corpus():
    return worlds.corpus_of()


@pytest.fixture(scope="session")
def trained():
    """The default run, which answers every held-out question rightly."""
    return sbert.train()


@pytest.fixture(scope="session")
def animals():
    """The file of a small world in Japanese script."""
    return Path(__file__).parent / "reference/animals.toml"


@pytest.fixture(scope="session")
def japanese(animals, tmp_path_factory):
    """A narrow, short run on that world's chunks, given as a plain corpus in Shift-JIS with wide spaces."""
    path = tmp_path_factory.mktemp("corpus") / "animals.csv"
    path.write_bytes(sbert.world(animals).to_csv(index=False).replace(" ", "\u3000").encode("shift_jis"))
    return sbert.train(path, width=32, dropout=0, masks_per_chunk=30, learning_rate=6e-3)


@pytest.fixture
def folder(trained, tmp_path):
    sbert.save(trained, tmp_path / "run")
    return tmp_path / "run"
