"""Rows that still wait in parts, as a dataset like that of the store."""

from collections.abc import Sequence

import dask
import dask.array as da
import numpy as np
import xarray as xr

from tyndall.hpc.layout import Arrays, Layout
from tyndall.hpc.parts import PartSlice, gather


def filled(blank: xr.Dataset, slices: Sequence[PartSlice], layout: Layout) -> xr.Dataset:
    """`blank`, which is those rows of the store, with the values of the parts. It reads lazily."""
    dtypes = {name: blank[name].dtype for name in layout.variables}
    arrays = dask.delayed(_decoded)(slices, layout, dtypes)
    variables = {}
    for name, dtype in dtypes.items():
        values = da.from_delayed(arrays[name], blank[name].shape, dtype)
        variables[name] = blank[name].copy(data=values)
    return blank.assign(variables)


def _decoded(slices: Sequence[PartSlice], layout: Layout, dtypes: dict[str, np.dtype]) -> Arrays:
    """The values as xarray gives those of a store, which turns times into dates."""
    stored = {}
    for name, values in gather(slices, layout.variables).items():
        variable = layout.variables[name]
        stored[name] = (("row", *variable.dims), values, {"units": variable.units})
    dataset = xr.decode_cf(xr.Dataset(stored))
    return {name: dataset[name].values.astype(dtype) for name, dtype in dtypes.items()}
