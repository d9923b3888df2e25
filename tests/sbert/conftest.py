import pytest

import sbert_flax as sbert
from sbert_flax import worlds


@pytest.fixture(scope="session")
def corpus():
    return worlds.paper_corpus()


@pytest.fixture(scope="session")
def trained():
    """The default run, which answers every held-out question rightly."""
    return sbert.train()


@pytest.fixture
def folder(trained, tmp_path):
    sbert.save(trained, tmp_path / "run")
    return tmp_path / "run"
