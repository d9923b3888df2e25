import json
from pathlib import Path

import pandas as pd
import pytest

import rsa_jax as rsa
from rsa_jax.cli import main

ANALYSIS = """
data = "trials.csv"
[model]
speaker = "s1"
sigs = "uniform"
[ratings]
data = "ratings.csv"
[variants.lapses]
likelihood = { lapse = true }
ratings = { referent = "point" }
"""


@pytest.fixture
def run(command_line, study):
    Path("study").mkdir()
    for name, table in zip(("trials", "ratings"), study, strict=True):
        table.to_csv(f"study/{name}.csv", index=False)
    Path("study/plain.toml").write_text(ANALYSIS)
    return command_line(main)


def test_a_toml_analysis_is_the_same_as_options_and_its_fit_applies(run):
    status, out, _ = run("fit study/plain.toml --json --save fit.json --table items.csv")
    assert status == 0
    assert json.loads(
        run("fit study/trials.csv --ratings study/ratings.csv --speaker s1 --sig uniform --json")[1]
    ) == json.loads(out)
    assert "'=1+1" in pd.read_csv("items.csv")["kind"].tolist()
    applied = pd.DataFrame(json.loads(run("apply fit.json study/trials.csv --json")[1])).sort_values(
        ["kind", "property"]
    )
    assert applied["predicted"].tolist() == pytest.approx([row["predicted"] for row in json.loads(out)["predictions"]])
    variant = rsa.read_analyses("study/plain.toml")["lapses"]
    assert (variant.ratings.referent, variant.likelihood.lapse, variant.model.speaker) == ("point", True, "s1")


@pytest.mark.parametrize(
    ("edit", "line", "message"),
    [
        (("speaker", "speakers"), "", "[model] in plain.toml has no key 'speakers'. Did you mean 'speaker'?"),
        (("lapse = true", "lapse = 0.1"), "--variant lapses", "lapse must be true or false"),
        (('"s1"', "s1"), "", "not valid TOML"),
        (('data = "trials.csv"', ""), "", "names no data"),
        (("", ""), "--variant other", "no variant 'other'. It has lapses"),
        (("", ""), "--report study/trials.csv", "End it with .html"),
        (("", ""), "--save-draws draws.nc", "only with --method nuts"),
    ],
)
def test_faults_are_one_line(run, edit, line, message):
    Path("study/plain.toml").write_text(ANALYSIS.replace(*edit))
    status, out, errors = run(f"fit study/plain.toml {line}")
    assert (status, out, errors.count("\n")) == (1, "", 1)
    assert message in errors


@pytest.mark.slow
def test_compare_simulate_and_recover(run):
    models = json.loads(run("compare study/plain.toml --folds kind --json")[1])["models"]
    assert {row["model"] for row in models} == {"plain", "lapses", "intercept only", "logistic regression"}
    assert "explained" in run("compare study/plain.toml --folds kind")[1]
    assert run("simulate study/plain.toml --truth alpha=3 --participants 7 --out made.csv")[0] == 0
    assert len(pd.read_csv("made.csv")) == 63
    [row] = json.loads(run("recover study/plain.toml --truth alpha=2 --participants 500 --json")[1])
    assert (row["name"], row["identified"], row["mean"]) == ("alpha", True, pytest.approx(2, abs=0.1))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::rsa_jax.errors.ResultWarning")
def test_failure_shows_in_the_result_the_report_and_the_status(run):
    status, out, _ = run(
        "fit study/plain.toml --method nuts --warmup 5 --draws 10 --bootstrap 10 --report a.html --save-draws a.nc"
    )
    assert status == 3
    assert "DID NOT MIX" in out
    assert "did not mix" in Path("a.html").read_text("utf-8")
    status, out, _ = run("fit study/plain.toml --steps 1 --starts 1 --report b.html --json")
    assert (status, json.loads(out)["converged"]) == (3, False)
    assert "The fit did not converge." in Path("b.html").read_text("utf-8")


@pytest.mark.slow
def test_reproduce_from_the_command_line(run, research_data):
    line = f"reproduce causals --data {research_data / 'tessler-goodman-2019'}"
    found = json.loads(run(f"{line} --json")[1])
    assert (found["map"]["alpha"], found["held_out"]["explained"]) == pytest.approx((1.25, 0.73), abs=0.01)
    assert "published" in run(f"{line} --report causals.html")[1]
