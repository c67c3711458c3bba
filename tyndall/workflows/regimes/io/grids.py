"""Gridded fields in NetCDF files: MERRA-2's hourly means, whole or subset, or another model's."""

import re
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from tyndall.core.errors import RunError, UserError, passing_fault

NAMES = r"\.(nc4?|cdf)$"
LONGEST_STEP = pd.Timedelta(hours=6)
_AXES = {"time": ("time", "valid_time"), "lat": ("lat", "latitude"), "lon": ("lon", "longitude")}
_NETCDF_OUT_OF_MEMORY = "Memory allocation (malloc) failure"


def raise_if_the_machine_failed(error: Exception, path: str | Path) -> None:
    """A file is left out for a `UserError`, and a sound one must not be lost to a failing disk or to low memory."""
    if passing_fault(error) or _NETCDF_OUT_OF_MEMORY in str(error):
        raise RunError(f"{path} could not be read just now ({error}). Run the command again.") from error


def open_fields(path: str | Path) -> xr.Dataset:
    """A file's (time, lat, lon) variables, lazily and in upper case. Only coordinates are trusted, not attributes."""
    try:
        with warnings.catch_warnings(action="ignore"):  # MERRA-2's time has a valid_range of the wrong type.
            stored = xr.open_dataset(path, engine="netcdf4", cache=False)
    except (OSError, ValueError, OverflowError) as error:
        raise_if_the_machine_failed(error, path)
        raise UserError(
            f"{path} cannot be read as NetCDF ({error}). A failed download is often a login page."
        ) from None
    try:
        if re.search(
            r"tavg[MU]|M2T[MU]NX",
            " ".join(map(str, [Path(path).name, *map(stored.attrs.get, ("ShortName", "Filename"))])),
        ):
            raise UserError(
                f"{path} holds monthly means, though it is stamped like an hour. Download the hourly M2T1NXAER."
            )
        axes = {
            str(name): axis for name in stored.indexes for axis, known in _AXES.items() if str(name).lower() in known
        }
        if sorted(axes.values()) != sorted(_AXES) or not all(stored.sizes[name] for name in axes):
            raise UserError(f"{path} needs the coordinates time, lat and lon, each along its own dimension.")
        fields = stored[[name for name, values in stored.items() if set(values.dims) == set(axes)] or []]
        fields = fields.assign_coords({name: stored[name] for name in axes}).reset_coords(drop=True)
        fields = fields.rename(axes | {name: str(name).upper() for name in fields}).transpose(*_AXES)
        if fields["time"].dtype.kind != "M" or fields["time"].isnull().any():
            raise UserError(f"{path}: its times are not on the real calendar, so they cannot be matched with days.")
    except UserError:
        stored.close()
        raise
    fields = fields.assign_coords(time=fields.indexes["time"].round("min").as_unit("ns"))
    fields.set_close(stored.close)
    return fields


def load(values: xr.Variable, path: Path) -> NDArray[np.float32]:
    try:
        loaded = values.to_numpy().astype(np.float32)
    except (OSError, RuntimeError) as error:
        raise_if_the_machine_failed(error, path)
        raise UserError(f"{path} is damaged ({error}). Download it again.") from None
    return np.where(abs(loaded) < 1e14, loaded, np.nan)  # Some subsets lose the attribute that names the fill, 1e15.


def by_stream(paths: Iterable[Path]) -> list[Path]:
    """Later files win where two hold one hour, so MERRA-2's reprocessed stream 401 comes after 400."""
    return sorted(paths, key=lambda path: (re.findall(r"MERRA2_(\d{3})", path.name)[-1:], path.name))


def time_step(times: pd.DatetimeIndex) -> pd.Timedelta:
    """The least gap between stamps. A lone stamp is taken as an hour."""
    return times.unique().sort_values().diff().min() if times.nunique() > 1 else pd.Timedelta(hours=1)


def cell_of(axis: NDArray, places: NDArray, period: float | None, lone_width: float) -> NDArray[np.intp]:
    """The cell that holds each place, or -1 outside the grid. The axis holds centres, in any order."""

    def apart(first: NDArray, second: NDArray) -> NDArray:
        return abs((first - second + period / 2) % period - period / 2) if period else abs(first - second)

    distances = apart(places[:, None], axis)
    width = apart(axis[1:], axis[:-1]).max() if len(axis) > 1 else lone_width
    return np.where(distances.min(axis=1) <= width / 2 + 1e-6, distances.argmin(axis=1), -1)
