"""Writing a sweep as NetCDF, Zarr or CSV, whole or not at all."""

import contextlib
import importlib.metadata
import math
import os
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from rsa_jax.errors import InputError, TooLargeError
from rsa_jax.support import extras, files, machine
from rsa_jax.sweeps.layout import boxes

FORMAT_VERSION = 1
_CSV_BLOCK = 2**17
_NETCDF_BLOCK = 7 * 10**6


def check_format(path: Path, dims: Iterable[tuple[Hashable, ...]], overwrite: bool) -> None:
    """Refuse a destination that cannot hold variables with these dimensions."""
    suffix = path.suffix.lower()
    if suffix not in (".nc", ".csv", ".zarr"):
        raise InputError(f"Cannot tell the format of {path}. End its name in .nc, .csv or .zarr.")
    if suffix == ".csv" and len(set(dims)) > 1:
        raise InputError("These outputs have different dimensions, so they make no one table. Save as .nc instead.")
    if suffix == ".zarr":
        extras.require("zarr", "Writing .zarr", "scale")
    files.check_destination(path, overwrite)


def save(
    result: xr.Dataset,
    path: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> None:
    """Write a result in the format that its name ends in: `.nc`, `.zarr`, or `.csv` with one row for each value."""
    path = Path(path)
    check_format(path, [variable.dims for variable in result.data_vars.values()], overwrite)
    # What marks a store as one that a sweep can go on with is not true of a copy.
    result = result.drop_encoding()
    result.attrs = {name: value for name, value in result.attrs.items() if name not in ("complete", "settings")}
    with files.staged(path.parent) as stage:
        match path.suffix.lower():
            case ".nc":
                _write_netcdf(_storable(result), stage / path.name, progress)
            case ".zarr":
                to_zarr(result, stage / path.name)
            case _:
                if result.chunks and (free := machine.too_little_memory(result.nbytes)):
                    raise TooLargeError(f"A CSV file is written from memory, of which {free} is free. Save as .nc.")
                _write_csv(result.compute(), stage / path.name, progress)


def _storable(result: xr.Dataset) -> xr.Dataset:
    """The result with its format version, and with labels that a file can hold."""
    stacked = [dim for dim in result.dims if isinstance(result.indexes.get(dim), pd.MultiIndex)]
    result = result.reset_index(stacked) if stacked else result
    # Zarr specifies strings of any length, but not NumPy's fixed-length ones. Tuples become text too.
    text = {
        name: (label.dims, np.array(list(map(str, label.values.flat)), object).reshape(label.shape))
        for name, label in result.coords.items()
        if label.dtype.kind in "UO"
    }
    version = importlib.metadata.version("rsa-jax")
    return result.assign_coords(text).assign_attrs(format_version=FORMAT_VERSION, rsa_jax_version=version)


def _write_netcdf(result: xr.Dataset, path: Path, progress: Callable[[int, int], None] | None) -> None:
    """Large outputs go a block at a time. They lie transposed in memory, so xarray would first copy each one whole."""
    import h5netcdf

    large = {
        name: variable
        for name, variable in result.data_vars.items()
        if variable.size > _NETCDF_BLOCK and variable.dtype in ("f4", "f8") and not (variable.chunks or variable.attrs)
    }
    result.drop_vars(large).to_netcdf(path, engine="h5netcdf")
    done, total = 0, sum(variable.size for variable in large.values())
    with h5netcdf.File(path, "a") as file:
        for name, variable in large.items():
            file.dimensions.update({dim: size for dim, size in variable.sizes.items() if dim not in file.dimensions})
            stored = file.create_variable(name, variable.dims, variable.dtype, fillvalue=np.nan)
            for start in range(0, variable.size, _NETCDF_BLOCK):
                for box in boxes(variable.shape, start, min(start + _NETCDF_BLOCK, variable.size)):
                    stored[box] = block = variable.variable[box].values
                    done += block.size
                if progress:
                    progress(done, total)


@contextlib.contextmanager
def quietly_consolidated() -> Iterator[None]:
    """Zarr warns that consolidated metadata is not in its specification, but xarray looks for it."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata")
        yield


def to_zarr(result: xr.Dataset, path: Path, **options: Any) -> None:
    with quietly_consolidated():
        _storable(result).to_zarr(path, zarr_format=3, **options)


def _cell(text: str) -> str:
    text = files.as_text(text)
    return '"' + text.replace('"', '""') + '"' if set(text) & set(',"\r\n') else text


def _cells(values: np.ndarray) -> np.ndarray:
    return np.array(
        [_cell(str(value)) if isinstance(value, str | tuple) else str(value) for value in values.flat], dtype=object
    )


def _label_columns(result: xr.Dataset, dims: tuple[Hashable, ...]) -> dict[str, xr.Variable]:
    """The coordinates that vary along the table, with one column for each entry of a vector of weights."""
    columns = {}
    for name in dict.fromkeys([*dims, *result.coords]):
        variable = result[name].variable.to_base_variable()
        extra = [dim for dim in variable.dims if dim not in dims]
        if variable.dims and not extra:
            columns[str(name)] = variable
        elif len(extra) == 1 and variable.ndim > 1:
            labels = result[extra[0]].values.tolist()
            columns |= {f"{name}[{label}]": variable.isel({extra[0]: at}) for at, label in enumerate(labels)}
    return columns


def _write_csv(result: xr.Dataset, path: Path, progress: Callable[[int, int], None] | None) -> None:
    """A block at a time, formatting each label once: several times faster than a DataFrame, in constant memory."""
    first = next(iter(result.data_vars.values()))
    labels = _label_columns(result, first.dims)
    texts = [(_cells(label.values).reshape(label.shape), first.get_axis_num(label.dims)) for label in labels.values()]
    total = math.prod(first.shape)
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(_cell(str(name)) for name in (*labels, *result.data_vars)) + "\n")
        for start in range(0, total, _CSV_BLOCK):
            stop = min(start + _CSV_BLOCK, total)
            index = np.unravel_index(np.arange(start, stop), first.shape)
            columns = [text[tuple(index[axis] for axis in axes)].tolist() for text, axes in texts]
            columns += [variable.values[index].astype(str).tolist() for variable in result.data_vars.values()]
            file.write("\n".join(map(",".join, zip(*columns, strict=True))) + "\n")
            if progress:
                progress(stop, total)
