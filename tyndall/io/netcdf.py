"""NetCDF files that grow a slice at a time. xarray starts each, but cannot append to it."""

from collections.abc import Hashable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import pandas as pd
import xarray as xr

from tyndall.io.variables import as_dataset, stored_values, variable_names

_FEWEST_CHUNK_ROWS = 2**12
_MOST_CHUNK_ROWS = 2**16
_CHUNK_LETTERS = 32
_CACHE_BYTES = 2**21  # By default each column would keep 16 MB.


def write_datasets(parts: Iterator[xr.Dataset], path: Path, along: str) -> None:
    """Join datasets of numbers `along` their variables' first dimension. Each is one compressed chunk."""
    first = next(parts)
    encoding: dict[Hashable, Any] = {name: {"_FillValue": None} for name in first.coords}
    for name, values in first.items():
        encoding[name] = {"zlib": True, "complevel": 1, "chunksizes": values.shape}
    first.to_netcdf(path, engine="netcdf4", unlimited_dims=[along], encoding=encoding)
    with netCDF4.Dataset(path, "a") as file:
        for part in parts:
            growing = {str(name): values.to_numpy() for name, values in part.variables.items() if along in values.dims}
            _append(file, growing, start=len(file.dimensions[along]))


def write_frames(
    frames: Iterator[pd.DataFrame], path: Path, units: Mapping[str, str], attributes: Mapping[str, Any]
) -> None:
    """Join slices of a table along `row`.

    Categories are stored as packed arrays of letters, which is several times as fast as NetCDF's strings.
    """
    first = next(frames)
    names = variable_names(first.columns)
    categorical = [names[column] for column in first.select_dtypes("category")]
    chunk_rows = int(np.clip(len(first), _FEWEST_CHUNK_ROWS, _MOST_CHUNK_ROWS))
    outline = as_dataset(first[:1], units, {}).drop_vars(categorical)
    encoding = {name: {"chunksizes": (chunk_rows,)} for name in outline}
    outline.to_netcdf(path, engine="netcdf4", unlimited_dims=["row"], encoding=encoding)

    with netCDF4.Dataset(path, "a") as file:
        for name in categorical:
            _add_text_variable(file, name)
        file.set_auto_chartostring(False)
        for variable in file.variables.values():
            variable.set_var_chunk_cache(size=_CACHE_BYTES)
        start = 0
        for frame in chain([first], filter(len, frames)):
            arrays = {}
            for column, values in frame.items():
                encode = _letters if names[column] in categorical else stored_values
                arrays[names[column]] = encode(values)
            _append(file, arrays, start)
            start += len(frame)
        file.setncatts(dict(attributes))


def _append(file: netCDF4.Dataset, arrays: Mapping[str, np.ndarray], start: int) -> None:
    for name, values in arrays.items():
        if values.dtype == bool:
            values = values.view(np.int8)
        rows = slice(start, start + len(values))
        other_axes = [slice(size) for size in values.shape[1:]]
        file[name][rows, *other_axes] = values


def _add_text_variable(file: netCDF4.Dataset, name: str) -> None:
    letters = file.createDimension(f"{name}_letter", None)
    variable = file.createVariable(
        name,
        "S1",
        ("row", letters.name),
        chunksizes=(_FEWEST_CHUNK_ROWS, _CHUNK_LETTERS),
        compression="zlib",
        complevel=1,
        shuffle=False,
    )
    variable._Encoding = "utf-8"


def _letters(column: pd.Series) -> np.ndarray:
    """A categorical column as (rows, bytes of its longest word)."""
    words = np.array([word.encode(errors="replace") for word in column.cat.categories])
    letters = words.view("S1").reshape(len(words), -1)
    return letters[column.cat.codes]
