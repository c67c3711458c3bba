"""The columns of a table as the variables of a NetCDF file or a Zarr store."""

import re
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

_TIME_UNITS = "nanoseconds since 1970-01-01"


def variable_names(columns: Iterable[Hashable]) -> dict[Hashable, str]:
    """A legal name for each column, where / becomes _per_. Names that would then be alike get _2, _3 and so on."""
    legal = {column: re.sub(r"[^\w.+-]", "_", str(column).replace("/", "_per_")) for column in columns}
    taken = {name for column, name in legal.items() if name == column}
    names = {}
    for column, plain in legal.items():
        name = plain
        copy = 1
        while name != column and name in taken:
            copy += 1
            name = f"{plain}_{copy}"
        taken.add(name)
        names[column] = name
    return names


def stored_values(column: pd.Series) -> np.ndarray:
    """Numbers as they are, times as whole nanoseconds, and the rest as text."""
    if column.dtype.kind == "M":
        return column.to_numpy("datetime64[ns]").view(np.int64)
    if column.dtype.kind in "fbi":
        return column.to_numpy()
    return column.to_numpy(object, na_value="")


def as_dataset(frame: pd.DataFrame, units: Mapping[str, str], attributes: Mapping[str, Any]) -> xr.Dataset:
    """A table as variables along `row`. `units` are by column."""
    names = variable_names(frame.columns)
    variables = {}
    for column, values in frame.items():
        labels = {}
        if values.dtype.kind == "M":
            labels["units"] = _TIME_UNITS
        elif units.get(str(column)):
            labels["units"] = units[str(column)]
        variables[names[column]] = xr.Variable("row", stored_values(values), labels)
    return xr.Dataset(variables, attrs=dict(attributes))
