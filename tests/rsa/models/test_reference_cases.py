"""The model against WebPPL on ordinary cases, and against 60-digit arithmetic on extreme ones."""

import contextlib
import json
from pathlib import Path

import numpy as np
import pytest

import rsa_jax as rsa

GRID = ("bins", "thresholds", "comparison", "sigs")


def cases(name, predict_tolerance, sweep_tolerance):
    found = json.loads((Path(__file__).parents[1] / "reference" / f"{name}.json").read_text())["cases"]
    return [pytest.param(case, predict_tolerance, sweep_tolerance, id=case["name"]) for case in found]


NAMES = ("case", "predict_tolerance", "sweep_tolerance")
CASES = cases("generics", 1e-9, 1e-5) + cases("generics-extremes", 1e-8, 1e-4)
# A sweep compiles for seconds on each new grid, so most of them wait for the slow tier.
SWEPT = [pytest.param(*c.values, id=c.id, marks=[pytest.mark.slow] * bool(at % 8)) for at, c in enumerate(CASES)]


def unpack(case):
    model = rsa.Generics(**{name: case["inputs"][name] for name in GRID})
    return model, {name: value for name, value in case["inputs"].items() if name not in GRID}


def warns_if_undefined(case):
    return pytest.warns(rsa.ResultWarning) if "null" in json.dumps(case["outputs"]) else contextlib.nullcontext()


def assert_matches(result, case, tolerance):
    for name, expected in case["outputs"].items():
        found = result[name].sel(utterance="generic") if name in ("l0", "s1") else result[name]
        parts = expected.items() if isinstance(expected, dict) else [(None, expected)]
        for utterance, values in parts:
            part = (found.sel(utterance=utterance) if utterance else found).to_numpy()
            wanted = np.broadcast_to(np.array(values, dtype=object).astype(float), part.shape)
            scale = np.where(np.isfinite(wanted), np.maximum(1, np.abs(wanted)), 1)
            np.testing.assert_allclose(part / scale, wanted / scale, rtol=0, atol=tolerance, err_msg=name)


@pytest.mark.parametrize(NAMES, CASES)
def test_predict(case, predict_tolerance, sweep_tolerance):
    model, parameters = unpack(case)
    if case["outputs"]["endorsement"] is None:
        with pytest.raises(rsa.UndefinedError, match=r"all zero|never true|infinite"):
            model.predict(parameters)
        return
    with warns_if_undefined(case):
        result = model.predict(parameters, outputs=list(case["outputs"]))
    assert result["endorsement"].dtype == np.float64
    assert_matches(result, case, predict_tolerance)


@pytest.mark.parametrize(NAMES, SWEPT)
def test_float32_sweep(case, predict_tolerance, sweep_tolerance):
    model, parameters = unpack(case)
    with warns_if_undefined(case):
        result = rsa.sweep(model, parameters | {"potential": [parameters["potential"]]}, outputs=list(case["outputs"]))
    assert result["endorsement"].dtype == np.float32
    assert_matches(result.isel(potential=0), case, sweep_tolerance)
