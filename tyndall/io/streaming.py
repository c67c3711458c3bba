"""Tables of any number of rows, written a slice at a time."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import xarray as xr

from tyndall.core.atomic import replacing
from tyndall.io.write import FORMULA, check_output

_ZARR_ROWS = 2**17
_CHUNK_LETTERS = 32


def write_slices(
    slices: Iterable[pd.DataFrame], path: Path, units: Mapping[str, str], attributes: Mapping[str, Any]
) -> None:
    """Write .csv, .nc or .zarr, whole or not at all. In the last two, a / in a name becomes _per_.

    `attributes` are stored as they stand once the slices have ended.
    """
    check_output(path)
    if path.suffix.lower() == ".zarr":
        from tyndall.hpc import store

        parts = (_labelled(frame, units, attributes) for frame in _joined(slices))
        store.write_dataset(next(parts), path, parts)
        return
    with replacing(path) as draft:
        if path.suffix.lower() == ".nc":
            _write_netcdf(iter(slices), draft, units, attributes)
        else:
            with draft.open("wb") as file:
                for frame in slices:
                    append_csv(frame, file)


def write_parts(parts: Iterator[xr.Dataset], path: Path, along: str) -> None:
    """Write .nc or .zarr from datasets of numbers that follow each other `along` their variables' first dimension."""
    if path.suffix.lower() == ".zarr":
        from tyndall.hpc import store

        store.write_dataset(next(parts), path, parts, along)
        return
    import netCDF4

    first = next(parts)
    encoding: dict[Any, Any] = {name: {"_FillValue": None} for name in first.coords}
    encoding |= {name: {"zlib": True, "complevel": 1, "chunksizes": values.shape} for name, values in first.items()}
    with replacing(path) as draft:
        first.to_netcdf(draft, engine="netcdf4", unlimited_dims=[along], encoding=encoding)
        with netCDF4.Dataset(draft, "a") as file:
            for part in parts:
                start = len(file.dimensions[along])
                for name in (name for name, values in part.variables.items() if along in values.dims):
                    file[str(name)][start : start + part.sizes[along]] = part[name].to_numpy()


def _joined(slices: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Fewer and larger slices, since each costs Zarr a tenth of a second. The last comes once all are read."""
    waiting: list[pd.DataFrame] = []
    for frame in slices:
        if sum(map(len, waiting)) >= _ZARR_ROWS:
            yield pd.concat(waiting)
            waiting = []
        waiting.append(frame)
    yield pd.concat(waiting)


def _variable_name(column: Any) -> str:
    return re.sub(r"[^\w.+-]", "_", str(column).replace("/", "_per_"))


def _stored(values: pd.Series) -> np.ndarray:
    if values.dtype.kind == "M":
        return values.to_numpy("datetime64[ns]").view(np.int64)
    return values.to_numpy() if values.dtype.kind in "fbi" else values.to_numpy(object, na_value="")


def _labelled(frame: pd.DataFrame, units: Mapping[str, str], attributes: Mapping[str, Any]) -> xr.Dataset:
    columns = {}
    for name, values in frame.items():
        unit = "nanoseconds since 1970-01-01" if values.dtype.kind == "M" else units.get(str(name))
        columns[_variable_name(name)] = "row", _stored(values), {"units": unit} if unit else {}
    return xr.Dataset(columns, attrs=dict(attributes))


def _write_netcdf(
    slices: Iterator[pd.DataFrame], path: Path, units: Mapping[str, str], attributes: Mapping[str, Any]
) -> None:
    """Categories are stored as packed arrays of letters, which is several times as fast as NetCDF's strings."""
    import netCDF4

    first = next(slices)
    rows, worded = min(max(len(first), 2**12), 2**16), [*first.select_dtypes("category")]
    plain = _labelled(first.drop(columns=worded)[:1], units, {})
    plain.to_netcdf(
        path, engine="netcdf4", unlimited_dims=["row"], encoding={name: {"chunksizes": (rows,)} for name in plain}
    )
    with netCDF4.Dataset(path, "a") as file:
        for name in map(_variable_name, worded):
            dimensions = "row", file.createDimension(f"{name}_letter", None).name
            packing: dict[str, Any] = {"compression": "zlib", "complevel": 1, "shuffle": False}
            file.createVariable(
                name, "S1", dimensions, chunksizes=(2**12, _CHUNK_LETTERS), **packing
            )._Encoding = "utf-8"
        file.set_auto_chartostring(False)
        for variable in file.variables.values():
            variable.set_var_chunk_cache(size=2**21)  # By default each column would keep 16 MB.
        start = 0
        for frame in chain([first], (frame for frame in slices if len(frame))):
            place, start = slice(start, start + len(frame)), start + len(frame)
            for column, values in frame.items():
                if column in worded:
                    words = np.array([word.encode(errors="replace") for word in values.cat.categories])
                    letters = words.view("S1").reshape(len(words), -1)[values.cat.codes]
                    file[_variable_name(column)][place, : letters.shape[1]] = letters
                else:
                    stored = _stored(values)
                    file[_variable_name(column)][place] = stored.view(np.int8) if stored.dtype == bool else stored
        file.setncatts(dict(attributes))


def append_csv(frame: pd.DataFrame, file: IO[bytes]) -> None:
    """Add rows, under a header if the file is empty. Arrow formats numbers twenty times as fast as pandas."""
    import pyarrow as pa
    import pyarrow.csv

    def column(values: pd.Series) -> pa.Array:
        if values.dtype == np.float64:
            with np.errstate(all="ignore"):  # Ten significant digits.
                power = 10.0 ** np.clip(9 - np.floor(np.log10(abs(values.to_numpy()))), 0, 40)
                return pa.array(np.round(values.to_numpy() * power) / power, from_pandas=True)
        if isinstance(values.dtype, pd.CategoricalDtype):
            return column(values.cat.categories.to_series()).take(pa.array(values.cat.codes.to_numpy()))
        if values.dtype.kind not in "fbiM":
            values = values.astype("str").replace(FORMULA, "'", regex=True)
        return pa.array(values, from_pandas=True)

    if not file.tell():
        header = pd.DataFrame([frame.columns]).replace(FORMULA, "'", regex=True)
        file.write(header.to_csv(header=False, index=False).encode())
    table = pa.table([column(values) for _, values in frame.items()], names=list(frame.columns))
    pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False))
