import functools
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import matplotlib as mpl
import pytest
from hypothesis import settings

mpl.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_configure(config):
    # Commands under test must not write to the user's own compilation cache.
    folder = tempfile.TemporaryDirectory()
    config.add_cleanup(folder.cleanup)
    os.environ["JAX_COMPILATION_CACHE_DIR"] = folder.name


@pytest.fixture
def float64():
    with jax.enable_x64(True):
        yield


@pytest.fixture
def compilations():
    """A list that grows by one each time XLA compiles."""
    seen = []

    def listen(event, duration, **_):
        if event == "/jax/core/compile/backend_compile_duration":
            seen.append(duration)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture
def command_line(monkeypatch, capsys, tmp_path):
    """Turns a `main` into a function that runs a line in an empty folder, and returns its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(main, line):
        monkeypatch.setattr(sys, "argv", ["command", *shlex.split(line)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return lambda main: functools.partial(run, main)


@pytest.fixture
def on_devices():
    """Runs code in a new process with this many virtual CPU devices, and returns the JSON that it prints."""

    def run(code, count):
        environment = os.environ | {"JAX_NUM_CPU_DEVICES": str(count), "JAX_PLATFORMS": "cpu"}
        return json.loads(subprocess.check_output([sys.executable, "-c", code], env=environment))

    return run


@pytest.fixture
def research_data():
    """The folder of other people's raw trials, which have no licence and so are not in the repository."""
    if "RSA_JAX_DATA" not in os.environ:
        pytest.skip("the raw trials are not distributed; set RSA_JAX_DATA to their folder (see docs/development.md)")
    return Path(os.environ["RSA_JAX_DATA"])
