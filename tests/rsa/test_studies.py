"""Tessler and Goodman's studies, against a separate implementation's fits (`reference/fits.json`)."""

import functools
import hashlib
import http.server
import json
import threading
from pathlib import Path

import numpy as np
import pytest

import rsa_jax as rsa
from rsa_jax import studies

REFERENCE = json.loads((Path(__file__).parent / "reference/fits.json").read_text())
GENERICS = REFERENCE["generics"]
MIXTURE = {"potential": 0.5, "mean_when_present": 0.5, "concentration": 5}
REFERENT = {"referent_mean": 0.5, "referent_concentration": 5}
HABIT = {"share_mean": 0.5, "share_concentration": 2, "log_rate_mean": 2, "log_rate_sd": 2, "share": 0.5}
SIGS = {"alpha1": 1.5, "alpha2": 2, "lapse": 0.05, "sig_weights": [0.5, 0.2, 0.3]}


@pytest.fixture
def folder(research_data):
    return research_data / "tessler-goodman-2019"


def assert_matches(found, targets):
    pairs = {name: target for name, target in targets.items() if isinstance(target, dict)}
    assert pairs
    for name, target in pairs.items():
        assert found[name] == pytest.approx(target["value"], abs=target["tol"]), name


@pytest.mark.slow
@pytest.mark.parametrize(
    ("point", "study", "variant", "fixed"),
    [
        (0, "generics", "paper", {"alpha": 2} | MIXTURE | REFERENT),
        (1, "generics", "s2_sigs_shared_lapse", SIGS | MIXTURE | REFERENT),
        (2, "habituals", "paper", {"alpha": 2} | HABIT),
        (3, "causals", "paper", {"alpha": 2} | MIXTURE),
    ],
)
def test_exact_likelihoods(point, study, variant, fixed, folder):
    result = rsa.fit(studies.load(study, folder).analysis(variant, fixed=fixed))
    assert_matches(result.log_likelihood_parts, REFERENCE["exact_points"][point])


def check_generics(result):
    summary, names = result.posterior.summary.set_index("name"), list(MIXTURE)
    for name, expected in GENERICS["properties"]["values"].items():
        mode = [result.fit.parameters[parameter][name] for parameter in names]
        mean = summary["mean"][[f"{parameter}[{name}]" for parameter in names]]
        assert (
            np.abs(np.subtract([mode, mean], [expected["map"], expected["mean"]])) < 0.25 * np.array(expected["sd"])
        ).all()
    posterior = result.posterior.predictions.set_index(["kind", "property"])
    held_out = result.comparison.predictions.query("model == 'paper'").set_index(["kind", "property"])["predicted"]
    for item in GENERICS["items"]["values"]:
        key = item["category"], item["property"]
        assert [*posterior.loc[key, ["endorsed", "conditioned", "predicted"]], held_out[key]] == pytest.approx(
            [item[name] for name in ("agree", "posterior_conditioned", "posterior_unconditioned", "held_out")], abs=0.01
        )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("study", "held_out"),
    [("generics", None), ("habituals", "leave_one_action_out"), ("causals", "leave_one_condition_out")],
)
def test_modes_posteriors_and_held_out_scores(study, held_out, folder):
    result, targets = rsa.reproduce(study, folder, method="nuts"), REFERENCE[study]
    found = result.to_dict()
    assert found["converged"]
    assert_matches(found["map"], targets["map"])
    assert_matches(found["posterior"], targets["posterior"])
    if held_out:
        assert_matches(found["held_out"], targets[held_out])
    if study == "generics":
        check_generics(result)
    if study == "causals":
        expected = [item["map"] for item in targets["items"]["values"]]
        assert result.fit.predictions["predicted"].tolist() == pytest.approx(expected, abs=0.005)


@pytest.mark.slow
@pytest.mark.parametrize("variant", studies.VARIANTS)
def test_the_comparison_of_generics(variant, folder):
    result = rsa.fit(studies.load("generics", folder).analysis(variant))
    expected = GENERICS["models"][variant]["in_sample"]
    assert result.in_sample["log_score"] == pytest.approx(expected["log_score"], abs=1.5)
    assert result.in_sample["r2"] == pytest.approx(expected["r2_unconditioned"], abs=0.01)
    names = {variant: variant, "intercept only": "intercept_only"}
    names["logistic regression"] = "regression_referent_and_prior_mean"
    # With a fixed threshold, the reference's fit of one family's fold is not that fold's mode: see docs/studies.md.
    for folds in ("item",) if variant == "fixed_threshold_lapse" else ("item", "family"):
        comparison = rsa.compare({variant: result}, folds)
        for ours, theirs in names.items():
            for measure, value in GENERICS["models"][theirs][f"leave_one_{folds}_out"].items():
                tolerance = GENERICS["tolerance"][measure]
                assert comparison.scores(ours)[measure] == pytest.approx(value, abs=tolerance), (ours, folds, measure)


@pytest.mark.slow
def test_the_generics_study_barely_moves_the_sig_weights(folder):
    variant = studies.Variant("s2", sigs=None, lapse=True, joint=False)
    summary = rsa.sample(rsa.fit(studies.load("generics", folder).analysis(variant))).summary.head(3)
    assert_matches(summary.to_dict("list"), GENERICS["sig_posterior"])


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A local stand-in for the authors' repository, with a tiny study of causes."""
    trials = "workerid,distribution,frequency,response\n0,rare,20,1\n1,rare,20,0\n"
    checks = "workerid,pass_story,pass_numeric\n0,1,1\n1,1,0\n"
    contents = {name: checks if "catch" in name else trials for name in studies.CHECKSUMS if name.startswith("causals")}
    for name, text in contents.items():
        (path := tmp_path / "served" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(studies, "URL", f"http://127.0.0.1:{running.server_port}/")
        monkeypatch.setattr(
            studies, "CHECKSUMS", {k: hashlib.sha256(v.encode()).hexdigest() for k, v in contents.items()}
        )
        monkeypatch.setattr(studies.platformdirs, "user_cache_path", lambda _: tmp_path / "cache")
        yield tmp_path / "served"
        running.shutdown()


def test_a_download_is_checked_and_kept(server):
    first = studies.load("causals")
    assert first.trials.equals(studies.load("causals", server).trials)
    assert first.trials["participant"].tolist() == ["20-0", "20-0"]
    server.rename(server.with_name("gone"))
    assert studies.load("causals").ratings.equals(first.ratings)


def test_a_changed_or_missing_download_is_refused(server):
    path = next(server.rglob("causals-8-20-trials.csv"))
    path.write_text("tampered")
    with pytest.raises(rsa.DataError, match="does not match its checksum"):
        studies.load("causals")
    assert not list((server.parent / "cache").rglob(path.name))
    path.unlink()
    with pytest.raises(rsa.DataError, match=r"Cannot download .* --data"):
        studies.load("causals")
    with pytest.raises(rsa.DataError, match="has no causals/3b"):
        studies.load("causals", server)
