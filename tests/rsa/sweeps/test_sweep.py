import math
import tracemalloc

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import rsa_jax as rsa
from rsa_jax.sweeps import layout

MODEL = rsa.Generics()
NAMES = [parameter.name for parameter in MODEL.parameters]


def line(count):
    return np.linspace(0.05, 0.95, count)


def rows(count):
    return np.random.default_rng(count).dirichlet([1, 1, 1], count)


def assert_points_match_predict(result, tolerance=1e-5):
    swept = {dim: size for dim, size in result.sizes.items() if dim not in MODEL.axes}
    picks = np.random.default_rng(0).integers(math.prod(swept.values()), size=20)
    for flat in [0, math.prod(swept.values()) - 1, *picks]:
        point = result.isel(dict(zip(swept, np.unravel_index(flat, list(swept.values())), strict=True)))
        values = {name: point[name].values for name in NAMES if name in point.coords} | point.attrs
        expected = MODEL.predict(values, outputs=list(result))
        for name, variable in point.items():
            np.testing.assert_allclose(variable, expected[name], atol=tolerance, rtol=tolerance)


SHAPES = {
    "priors alone, in several chunks": {"potential": line(301), "concentration": 20 * line(7), "alpha1": 3 * line(41)},
    "priors by many weightings": {"sig_weights": rows(601), "potential": line(23), "mean_when_present": line(19)},
    "priors by few weightings": {"potential": line(5000), "sig_weights": rows(3), "alpha2": [0.5, 2]},
    "weightings alone": {"sig_weights": rows(5000), "cost": 0.5},
    "given priors": {"prior_weights": np.random.default_rng(0).random((7, 10)), "cost": [-1, 0, 2]},
    "a late parameter tied to an early one": {
        "alpha2": xr.DataArray(3 * np.outer(line(3), line(4)), dims=["b", "item"]),
        "potential": xr.DataArray(line(4), dims="item"),
    },
    "more values than are converted at once": {"potential": line(2**20 + 5)},
}


@pytest.mark.parametrize("values", SHAPES.values(), ids=SHAPES)
def test_every_point_is_what_predict_gives(values):
    assert_points_match_predict(rsa.sweep(MODEL, values))


def test_other_outputs_in_float64():
    outputs = ["prior", "l1_prevalence", "l1_threshold", "l1_sig", "log_endorsement"]
    result = rsa.sweep(MODEL, potential=line(9), sig_weights=rows(40), outputs=outputs, dtype="float64")
    assert result["prior"].dims == ("potential", "weighting", "prevalence")
    assert_points_match_predict(result, tolerance=1e-11)


def test_whole_tables_in_float32():
    result = rsa.sweep(MODEL, potential=line(90), sig_weights=rows(2), cost=[0, 1], outputs=["l0", "s1", "l1"])
    assert_points_match_predict(result)


def test_dimensions_and_labels():
    result = rsa.sweep(MODEL, concentration=[2, 5], sig_weights=[[1, 1, 1], [10, 1, 1]], potential=[0.1, 0.5, 0.9])
    assert list(result) == ["endorsement"]
    assert result["endorsement"].dims == ("concentration", "weighting", "potential", "prevalence")
    assert result["endorsement"].dtype == np.float32
    point = result.sel(potential=0.9, concentration=5, weighting=1, prevalence=0.61)
    assert point["endorsement"] == pytest.approx(0.6103, abs=1e-4)
    assert point["sig_weights"].values.tolist() == [10, 1, 1]


def test_parameters_that_share_a_dimension_vary_together():
    kinds = {"property": ["female", "malaria"]}
    result = rsa.sweep(
        MODEL,
        potential=xr.DataArray([0.9, 0.01], kinds),
        mean_when_present=xr.DataArray([0.5, 0.01], kinds),
        outputs="l1_sig",
    )
    found = result["l1_sig"].sel(utterance="generic", sig="matters-if-any")
    assert found.to_series().to_dict() == pytest.approx({"female": 0.4106, "malaria": 0.7783}, abs=1e-4)


def test_new_values_and_sizes_compile_nothing(compilations):
    rsa.sweep(MODEL, mean_when_present=line(3), alpha1=[1, 2])
    assert compilations
    compilations.clear()
    other_model = rsa.Generics(bins=line(10), sigs={"a": line(10), "b": [1] * 10, "c": [0] * 9 + [1]})
    for count in (1, 17, 1000, 50_003):
        rsa.sweep(other_model, mean_when_present=line(count), alpha1=[0.3, 4, 5], cost=0.5)
    rsa.sweep(MODEL, mean_when_present=[0, 1], alpha1=[0, 1000], concentration=1e5, potential=1e-300)
    assert not compilations


def test_an_extreme_neighbour_changes_nothing_beyond_rounding():
    alone, beside = (rsa.sweep(MODEL, cost=costs)["endorsement"].sel(cost=0.3) for costs in ([0.3], [0.3, 900]))
    np.testing.assert_allclose(alone, beside, atol=1e-6)


def test_undefined_points_are_nan_with_one_warning_that_counts_them():
    with pytest.warns(rsa.ResultWarning, match="5,000 of 15,000 configurations.*sig weights are all zero") as caught:
        result = rsa.sweep(MODEL, potential=line(5000), sig_weights=[[1, 1, 1], [0, 0, 0], [0, 0, 1]])
    assert len(caught) == 1
    assert np.isnan(result["endorsement"]).mean(["potential", "prevalence"]).values.tolist() == [0, 1, 0]


def test_points_with_two_causes_are_counted_once():
    with pytest.warns(rsa.ResultWarning, match="3 of 4 configurations.*at 2 the .*at 2 the "):
        rsa.sweep(MODEL, prior_weights=[[1] * 10, [0] * 10], sig_weights=[[1, 1, 1], [0, 0, 0]])


def test_too_large_a_sweep_is_refused_before_any_work(compilations):
    with pytest.raises(rsa.TooLargeError, match=r"1,000,000,000,000 configurations.*40 TB"):
        rsa.sweep(MODEL, potential=line(10**4), mean_when_present=line(10**4), cost=line(10**4))
    assert not compilations


def test_the_grid_is_never_built_and_progress_reaches_the_total():
    grid, seen = {"potential": line(200), "concentration": line(100), "alpha1": 1 + line(100)}, []
    rsa.sweep(MODEL, {name: values[:2] for name, values in grid.items()})
    tracemalloc.start()
    output = rsa.sweep(MODEL, grid, progress=lambda done, total: seen.append((done, total)))["endorsement"].nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.25 * output
    assert len(seen) > 1
    assert seen == sorted(seen)
    assert seen[-1] == (2_000_000, 2_000_000)


@given(data=st.data(), shape=st.lists(st.integers(1, 5), min_size=1, max_size=4))
def test_a_span_is_the_flattened_grid_padded_with_its_last_value(data, shape):
    grid = np.arange(math.prod(shape)).reshape(shape)
    start = data.draw(st.integers(0, grid.size - 1))
    stop = data.draw(st.integers(start + 1, grid.size))
    taken = layout.Side(dict(enumerate(shape)), tile=625).take(grid, slice(start, stop))
    assert taken.tolist() == [*range(start, stop), *[stop - 1] * (625 - stop + start)]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"potential": [0.5, 1.2]}, r"potential\[1\] is 1.2"),
        ({"potential": []}, "empty"),
        ({"potential": [[0.1], [0.2]]}, "DataArray"),
        ({"sig_weights": [[1, 1, 1], [1, 1]]}, "3 weights.*equal-length"),
        ({"sig_weights": xr.DataArray(np.ones((2, 3)))}, "dimension named 'sig'"),
        ({"cost": xr.DataArray([1, 2], dims="prevalence")}, "a name that the model uses"),
        ({"cost": xr.DataArray([1, 2], dims="a"), "alpha1": xr.DataArray([1], dims="a")}, "1 values along 'a'"),
        ({"cost": xr.DataArray([1, 2], {"a": [0, 1]}), "alpha1": xr.DataArray([1, 2], {"a": [1, 0]})}, "Align"),
        ({"dtype": "int8"}, "'float32' or 'float64'"),
    ],
)
def test_bad_sweeps_are_named(values, message):
    with pytest.raises(rsa.ParameterError, match=message):
        rsa.sweep(MODEL, **values)
