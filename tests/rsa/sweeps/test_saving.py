import errno

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import rsa_jax as rsa
from rsa_jax.sweeps import saving


@pytest.fixture(scope="module")
def result():
    model = rsa.Generics(sigs={"=1+1": [1] * 10, 'a, "b"': range(10)})
    return rsa.sweep(model, potential=[0.1, 0.5, 0.9], sig_weights=[[1, 1], [3, 1]], outputs=["endorsement", "l1_sig"])


@pytest.mark.parametrize("name", ["sweep.nc", "sweep.zarr"])
def test_arrays_come_back_whole_with_a_format_version(result, tmp_path, name):
    rsa.save(result, tmp_path / name)
    loaded = xr.load_dataset(tmp_path / name)
    xr.testing.assert_equal(loaded, result)
    assert loaded.attrs["format_version"] == 1


@pytest.mark.parametrize("block", [1, 7, 59])
def test_netcdf_written_in_blocks_is_the_same(result, block, tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "_NETCDF_BLOCK", block)
    gappy = result.drop_vars("prevalence").assign(odd=result["l1_sig"] > 0.5, l1_sig=result["l1_sig"].shift(sig=1))
    steps = []
    rsa.save(gappy, tmp_path / "sweep.nc", progress=lambda *step: steps.append(step))
    loaded = xr.load_dataset(tmp_path / "sweep.nc")
    xr.testing.assert_equal(loaded, gappy)
    assert (loaded["endorsement"].dtype, loaded.attrs["format_version"]) == ("float32", 1)
    assert len(steps) > 1
    assert steps[-1][0] == steps[-1][1]


def test_csv_has_a_row_for_each_value(result, tmp_path):
    rsa.save(result[["endorsement", "sig_weights"]], tmp_path / "sweep.csv")
    table = pd.read_csv(tmp_path / "sweep.csv")
    expected = result["endorsement"].to_series()
    found = table.set_index(["potential", "weighting", "prevalence"])["endorsement"]
    assert found.index.equals(expected.index)
    np.testing.assert_array_equal(found.astype("float32"), expected)
    assert table.groupby("weighting")["sig_weights[=1+1]"].mean().tolist() == [1, 3]


def test_labels_stay_text_in_a_spreadsheet(result, tmp_path):
    rsa.save(result[["l1_sig"]], tmp_path / "sweep.csv")
    assert set(pd.read_csv(tmp_path / "sweep.csv")["sig"]) == {"'=1+1", 'a, "b"'}


def test_an_existing_file_survives_a_refusal_and_a_full_disk(result, tmp_path):
    path = tmp_path / "sweep.csv"
    path.write_text("earlier")
    with pytest.raises(rsa.InputError, match="already exists"):
        rsa.save(result[["endorsement"]], path)

    def fill_the_disk(*_):
        raise OSError(errno.ENOSPC, "full")

    with pytest.raises(rsa.InputError, match="No space left"):
        rsa.save(result[["endorsement"]], path, overwrite=True, progress=fill_the_disk)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "earlier"


@pytest.mark.parametrize(
    ("name", "message"), [("a.txt", "End its name"), ("a.csv", "different dimensions"), ("no/a.nc", "no folder")]
)
def test_bad_destinations_are_named(result, tmp_path, name, message):
    with pytest.raises(rsa.InputError, match=message):
        rsa.save(result, tmp_path / name)
