"""NetCDF: ARM's SMPS and merged products, or any file with one variable by time and diameter."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr

from tyndall.core.errors import UserError
from tyndall.io.table import ROWS
from tyndall.kernels.arrays import Array, Indices, Mask
from tyndall.workflows.npf.io.faults import raise_if_passing
from tyndall.workflows.npf.science.scans import Scans, scans_of
from tyndall.workflows.npf.science.settings import ReadSettings

_PREFERRED_NAMES = ("merged_dn_dlogdp", "smps_dn_dlogdp", "dn_dlogdp", "dndlogdp")
_SIZE_DIMENSION = re.compile(r"diam|^dp?(_|$)|size|bin", re.IGNORECASE)
_NOT_A_DISTRIBUTION = re.compile(r"qc_|diam", re.IGNORECASE)
_PER_CUBIC_METRE = re.compile(r"(1/|#/)m\^?3|m\^?-3")
_UTC = re.compile(r"(UTC|GMT|Z)\b(?! ?[+-])")
_QUALITY_BITS = 31
_NM_PER_UNIT = {
    "nm": 1.0,
    "nanometer": 1.0,
    "um": 1e3,
    "µm": 1e3,
    "micron": 1e3,
    "micrometer": 1e3,
    "m": 1e9,
    "meter": 1e9,
}


def recognises(head: bytes) -> bool:
    """Whether a file that starts with these bytes is NetCDF, classic or HDF5."""
    return head.startswith((b"CDF", b"\x89HDF"))


def read(path: Path, settings: ReadSettings) -> Iterator[Scans]:
    """The scans, a slice at a time, without values that fail a quality test assessed as "Bad"."""
    try:
        with xr.open_dataset(path, engine="netcdf4", decode_timedelta=False, cache=False) as stored:
            yield from _scans(stored, path, settings)
    except UserError:
        raise
    except (OSError, ValueError, RuntimeError, OverflowError) as error:
        raise_if_passing(error)
        raise UserError(f"{path} cannot be read as NetCDF: {str(error)[:200]}") from None


def _scans(stored: xr.Dataset, path: Path, settings: ReadSettings) -> Iterator[Scans]:
    distribution = _find_distribution(stored, path)
    time, size = distribution.dims
    nm_per_unit = _nm_per_unit(stored[size], path)
    midpoints = _midpoints_by_scan(stored, distribution)
    edges = _stated_edges(stored, stored[size]) if midpoints is None else None
    utc = _is_utc(stored, stored[time])
    longitude = _longitude(stored)
    scaled = settings.values is not None or _says_dndlogdp(distribution)

    for start in range(0, distribution.sizes[time], ROWS):
        part = {time: slice(start, start + ROWS)}
        times = stored[time][part].to_numpy()
        values = _per_cm3(distribution[part])
        values[_fails_quality_test(stored.isel(part), distribution[part])] = np.nan
        diameters = np.broadcast_to(stored[size].to_numpy(), values.shape)
        if midpoints is not None:
            own = midpoints[part].to_numpy()
            diameters = np.where(np.isnan(own), diameters, own)

        for run in _runs_of_equal_rows(diameters):
            dated = run[~np.isnat(times[run])]
            scans = scans_of(path, times[dated], nm_per_unit * diameters[run[0]], values[dated])
            if edges is not None:
                scans = replace(scans, edges=np.log10(nm_per_unit * edges))
            yield replace(scans, utc=utc, scaled=scaled, longitude=longitude)


def _find_distribution(stored: xr.Dataset, path: Path) -> xr.DataArray:
    """The variable by (time, size) that has a known name, or else the only one."""
    candidates = {}
    for name, variable in stored.items():
        if variable.ndim != 2 or _NOT_A_DISTRIBUTION.match(str(name)):
            continue
        times = [dim for dim in variable.dims if stored[dim].dtype.kind == "M"]
        sizes = [dim for dim in variable.dims if _SIZE_DIMENSION.search(str(dim))]
        if len(times) == 1 and any(dim in stored.coords for dim in sizes):
            candidates[str(name).lower()] = variable.transpose(times[0], ...)

    for name in _PREFERRED_NAMES:
        if name in candidates:
            return candidates[name]
    if len(candidates) != 1:
        raise UserError(
            f"{path} needs one variable by time and diameter, or one named dndlogdp. It has {len(candidates)}."
        )
    [only] = candidates.values()
    return only


def _nm_per_unit(sizes: xr.DataArray, path: Path) -> float:
    unstated_unit = "m" if sizes.max() < 1e-3 else "nm"
    unit = str(sizes.attrs.get("units", unstated_unit))
    unit = unit.lower().removesuffix("s").replace("tre", "ter")
    if unit not in _NM_PER_UNIT:
        raise UserError(f'{path}: {sizes.name} is in "{unit}". It must be in nm, um or m.')
    return _NM_PER_UNIT[unit]


def _midpoints_by_scan(stored: xr.Dataset, distribution: xr.DataArray) -> xr.DataArray | None:
    """Each scan's own diameters, where a file has them beside the nominal ones."""
    for name, variable in stored.items():
        if str(name).startswith("diam") and set(variable.dims) == set(distribution.dims):
            return variable.transpose(*distribution.dims)
    return None


def _stated_edges(stored: xr.Dataset, sizes: xr.DataArray) -> Array | None:
    """The edges of the channels in the file's own unit, if it has their bounds."""
    bounds = stored.get(sizes.attrs.get("bounds", ""))
    if bounds is None or bounds.shape != (len(sizes), 2):
        return None
    lower_edges = np.sort(bounds.min(axis=1))
    return np.append(lower_edges, bounds.max())


def _is_utc(stored: xr.Dataset, time: xr.DataArray) -> bool:
    if "base_time" in stored:  # ARM's files have this, and are all in UTC.
        return True
    zones = [time.encoding.get("units"), time.attrs.get("time_zone"), stored.attrs.get("time_zone")]
    return any(_UTC.search(str(zone)) for zone in zones)


def _longitude(stored: xr.Dataset) -> float:
    for name in ("lon", "longitude"):
        if name in stored:
            return float(stored[name].mean())
    return np.nan


def _says_dndlogdp(distribution: xr.DataArray) -> bool:
    texts = [distribution.name, *distribution.attrs.values()]
    return any(re.search(r"d_?log", str(text).lower()) for text in texts)


def _per_cm3(distribution: xr.DataArray) -> Array:
    values = distribution.to_numpy().astype(float)
    if _PER_CUBIC_METRE.fullmatch(str(distribution.attrs.get("units", ""))):
        values *= 1e-6
    return values


def _fails_quality_test(stored: xr.Dataset, distribution: xr.DataArray) -> Mask:
    """ARM's qc_ variable has a bit for each test, and attributes say which tests are "Bad"."""
    quality = stored.get(f"qc_{distribution.name}")
    if quality is None:
        return np.zeros(distribution.shape, bool)
    attributes = {**stored.attrs, **quality.attrs}
    bad_bits = 0
    for bit in range(_QUALITY_BITS):
        key = f"bit_{bit + 1}_assessment"
        if "Bad" in (attributes.get(key), attributes.get(f"qc_{key}")):
            bad_bits |= 1 << bit
    quality = quality.broadcast_like(distribution).transpose(*distribution.dims)
    failed_bits = quality.fillna(0).to_numpy().astype(np.int64)
    return (failed_bits & bad_bits) > 0


def _runs_of_equal_rows(rows: Array) -> list[Indices]:
    changes = np.flatnonzero((rows[1:] != rows[:-1]).any(axis=1)) + 1
    return np.split(np.arange(len(rows)), changes)
