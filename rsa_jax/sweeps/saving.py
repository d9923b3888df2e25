"""Writing a sweep as NetCDF, Zarr or CSV, whole or not at all."""

import importlib.metadata
import importlib.util
import math
import os
import warnings
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path

import numpy as np
import xarray as xr

from rsa_jax.errors import InputError
from rsa_jax.support import files

FORMAT_VERSION = 1
_CSV_BLOCK = 2**17


def check_format(path: Path, dims: Iterable[tuple[Hashable, ...]], overwrite: bool) -> None:
    """Refuse a destination that cannot hold variables with these dimensions."""
    suffix = path.suffix.lower()
    if suffix not in (".nc", ".csv", ".zarr"):
        raise InputError(f"Cannot tell the format of {path}. End its name in .nc, .csv or .zarr.")
    if suffix == ".csv" and len(set(dims)) > 1:
        raise InputError("These outputs have different dimensions, so they make no one table. Save as .nc instead.")
    if suffix == ".zarr" and not importlib.util.find_spec("zarr"):
        raise InputError(
            "Writing .zarr needs the scale extra: run pip install '.[scale]' in the clone, or save as .nc."
        )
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
    marked = result.assign_attrs(format_version=FORMAT_VERSION, rsa_jax_version=importlib.metadata.version("rsa-jax"))
    with files.staged(path.parent) as stage:
        match path.suffix.lower():
            case ".nc":
                marked.to_netcdf(stage / path.name, engine="h5netcdf")
            case ".zarr":
                # Zarr specifies strings of any length, but not NumPy's fixed-length ones.
                text = {name: label.astype(object) for name, label in marked.coords.items() if label.dtype.kind == "U"}
                with warnings.catch_warnings():
                    # xarray looks for consolidated metadata when it opens a store.
                    warnings.filterwarnings("ignore", "Consolidated metadata")
                    marked.assign_coords(text).to_zarr(stage / path.name)
            case _:
                _write_csv(result, stage / path.name, progress)


def _cell(text: str) -> str:
    text = files.as_text(text)
    return '"' + text.replace('"', '""') + '"' if set(text) & set(',"\r\n') else text


def _cells(values: np.ndarray) -> np.ndarray:
    return np.array([_cell(value) if isinstance(value, str) else str(value) for value in values.flat], dtype=object)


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
