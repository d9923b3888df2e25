import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure

import rsa_jax as rsa
from rsa_jax import plots

MODEL = rsa.Generics()


@pytest.fixture
def ax():
    return Figure().subplots()


def legend(ax):
    ax.figure.draw_without_rendering()
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_endorsement_has_a_line_for_each_weighting(ax):
    result = rsa.sweep(MODEL, sig_weights=[[1, 1, 1], [10, 1, 1]])
    assert plots.endorsement(result, ax) is ax
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], result["endorsement"])
    assert legend(ax) == ["1 : 1 : 1", "10 : 1 : 1"]


def test_sig_posterior_draws_the_listener(ax):
    heights = [bar.get_height() for bar in plots.sig_posterior(MODEL.predict(), ax).patches]
    assert heights == pytest.approx([0.4106, 0.3459, 0.2435], abs=1e-4)


def test_labels_stay_text(ax):
    priors = xr.concat([MODEL.predict()] * 2, xr.DataArray([r"$\nonsense$", "_hidden"], dims="kind"))
    assert legend(plots.prior(priors, ax)) == [r"\$\nonsense\$", "_hidden"]


def test_heat_map_sorts_its_axes(ax):
    values = xr.DataArray([[3.0, 4], [1, 2]], {"y": [0.9, 0.1], "x": [0.0, 1.0]}, name="height")
    assert plots.heat_map(values, ax).collections[0].get_array().tolist() == [[1, 2], [3, 4]]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x", "y")


def test_fit_shows_each_groups_data_and_curve(ax):
    result = rsa.fit(MODEL, rsa.datasets.context_counts(), by={"sig_weights": "context"})
    assert legend(plots.fit(result, ax)) == ["bare", "danger", "distinct"]
    points, curve = ax.lines[:2]
    np.testing.assert_allclose(points.get_ydata(), np.array([42, 67, 110, 127, 141]) / 160)
    bare = MODEL.predict(result.parameters | {"sig_weights": result.parameters["sig_weights"]["bare"]})
    np.testing.assert_allclose(curve.get_ydata(), bare["endorsement"])
    bars = plots.fitted(result, "alpha2", Figure().subplots()).patches
    assert [bar.get_height() for bar in bars] == [result.parameters["alpha2"]]


def test_results_of_the_wrong_shape_are_named(ax):
    with pytest.raises(rsa.InputError, match="two dimensions"):
        plots.heat_map(MODEL.predict()["endorsement"], ax)
    with pytest.raises(rsa.InputError, match="needs 'prior'"):
        plots.prior(MODEL.predict()[["endorsement"]], ax)
