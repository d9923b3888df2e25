import json
import subprocess
import sys

import matplotlib.image
import pytest
import xarray as xr

import rsa_jax as rsa
from rsa_jax.cli import main


@pytest.fixture
def run(command_line):
    return command_line(main)


@pytest.fixture
def counts(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "counts.csv"
    rsa.datasets.context_counts().rename(columns={"prevalence": "shown"}).to_csv(path, index=False)
    return f"{path} --column prevalence=shown"


def test_help_does_not_import_jax():
    command = [sys.executable, "-X", "importtime", "-m", "rsa_jax", "sweep", "--help"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--sig-weights" in finished.stdout
    assert not {"jax", "pandas"} & {line.split("|")[-1].strip() for line in finished.stderr.splitlines()}


def test_predict_prints_json_or_tables(run):
    status, output, _ = run("predict --potential .9 --mean-when-present .5 --sig-weights 10,1,1 --json")
    assert status == 0
    assert json.loads(output)["endorsement"][6] == pytest.approx(0.6103, abs=1e-4)
    assert "0.6103" in run("predict --sig-weights 10,1,1")[1]


@pytest.mark.filterwarnings("default::rsa_jax.errors.ResultWarning")
def test_json_is_strict_and_warnings_stay_off_it(run):
    _, output, errors = run("predict --bins 0:1:11 --comparison > --json")
    logs = json.loads(output, parse_constant=pytest.fail)["log_endorsement"]
    assert (logs[0], logs[-1]) == ("-inf", None)
    assert errors.startswith("Warning: Some values are undefined")


def test_labels_are_not_read_as_markup(run):
    assert "[/red]" in run("predict --bins 2 --sig [/red]=1,2 --outputs l1_sig")[1]


def test_sweep_saves_dimensions_in_the_order_typed(run):
    status, output, _ = run(
        "sweep --concentration 2,5 --potential 0.1:1:10 --sig-weights 1,1,1 --sig-weights 10,1,1 --out a.nc --json"
    )
    assert (status, json.loads(output)["configurations"]) == (0, 40)
    saved = xr.load_dataset("a.nc")["endorsement"]
    assert saved.dims == ("concentration", "potential", "weighting", "prevalence")
    assert saved.sel(concentration=5, potential=0.9, weighting=1, prevalence=0.61) == pytest.approx(0.6103, abs=1e-4)


def test_fit_prints_json_or_tables(run, counts):
    status, output, _ = run(f"fit {counts} --by sig-weights=context --json")
    result = json.loads(output)
    assert (status, result["converged"]) == (0, True)
    assert result["log_likelihood"] == pytest.approx(-1310.14, abs=0.01)
    assert list(result["parameters"]["sig_weights"]) == ["bare", "danger", "distinct"]
    assert "on a bound" in run(f"fit {counts} --by sig_weights=context")[1]


@pytest.mark.filterwarnings("default::rsa_jax.errors.ResultWarning")
def test_a_fit_that_did_not_converge_says_so_in_its_status(run, counts):
    status, output, errors = run(f"fit {counts} --by sig_weights=context --steps 1 --json")
    assert (status, json.loads(output)["converged"]) == (3, False)
    assert "did not converge" in errors


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict --potential 1.2", "potential is 1.2"),
        ("predict --sig mine=1,2", "needs 10 weights"),
        ("sweep --potential 0:1 --out a.nc", "Cannot read '0:1' for --potential"),
        ("sweep --potential 0:1:1e12 --out a.nc", "count of 1 to"),
        ("sweep --potential 0:1:10000 --cost 0:1:10000 --alpha1 0:1:10000 --out a.nc", "40 TB"),
        ("sweep --potential 0,1 --out a.pdf", "End its name"),
        ("fit missing.csv", "Cannot read missing.csv"),
        ("fit missing.csv --by context", "Write it like --by sig_weights=context"),
    ],
)
def test_bad_input_is_one_message_and_writes_nothing(run, tmp_path, line, message):
    status, output, errors = run(line)
    assert (status, output, errors.count("\n")) == (1, "", 1)
    assert message in errors
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_demo_shows_both_claims_the_sweep_and_the_fit(run, tmp_path):
    assert run("demo --out shown")[0] == 0
    results = json.loads((tmp_path / "shown" / "demo-results.json").read_text())
    for part in results.values():
        assert matplotlib.image.imread(tmp_path / "shown" / part["picture"]).std() > 0.05
    weights, utterance, rates, sweep, real = (part["rows"] for part in results.values())
    assert [row["at prevalence 0.11"] for row in weights[:2]] == pytest.approx([0.164, 0.230], abs=1e-3)
    assert [row["matters-if-any"] for row in utterance] == pytest.approx([0.4106, 0.7783], abs=1e-4)
    assert all(abs(row["fitted"] - row["simulated from"]) < 0.1 for row in rates)
    assert sweep[0]["configurations"] >= 10**6
    assert [row["log-likelihood"] for row in real] == ["-1317.34", "-1310.14", "-1309.21"]
