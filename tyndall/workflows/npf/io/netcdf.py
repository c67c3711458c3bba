"""NetCDF: the files of ARM, EBAS and the NAIS, or any other with a variable by time and diameter."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import xarray as xr

from tyndall.core.errors import UserError
from tyndall.io.containers import on_disk
from tyndall.io.text import opened
from tyndall.kernels.arrays import Array, Indices
from tyndall.workflows.npf.io import metadata, netcdf_attributes, netcdf_quality, netcdf_variables, stated_zones
from tyndall.workflows.npf.io.faults import raise_if_passing
from tyndall.workflows.npf.io.netcdf_variables import Distribution
from tyndall.workflows.npf.science.scans import Scans, Times, scans_of
from tyndall.workflows.npf.science.settings import ReadSettings

_SLICE_VALUES = 2**21
_MOST_UNPACKED_MEGABYTES = 2000
_TOTALS_AGREE_WITHIN = 1.25  # A factor. A wrong unit or kind of value is out by 2.3 or more.

_TIME_UNIT = re.compile(
    r"(?P<unit>.* since \d+-\d+-\d+([ T]\d\d?(:\d+(:\d+(\.\d*)?)?)?(?=$|[\s+Z-]))?)\s*(?P<zone>.*)", re.DOTALL
)
_ZONE_ATTRIBUTE = re.compile(r"(ebas_)?time_?zone|tz", re.IGNORECASE)


@dataclass(frozen=True)
class _Sizes:
    """The sizes of a distribution's channels.

    Attributes:
        nominal_nm: the diameters, or NaN where the file has only those of each scan.
        bounds_nm: by (channel, 2), if the file states them.
        own: each scan's sizes as they are stored, if the file has them.
        own_unit_nm: the diameter for a 1 in `own`.
    """

    nominal_nm: Array
    bounds_nm: Array | None
    own: xr.DataArray | None
    own_unit_nm: float

    def of_scans(self, scans: slice, count: int) -> Array:
        """The diameters in nm, by (scan, channel)."""
        if self.own is None:
            return np.broadcast_to(self.nominal_nm, (count, len(self.nominal_nm)))
        own_nm = self.own_unit_nm * self.own[scans].to_numpy().astype(float)
        return np.where(own_nm > 0, own_nm, self.nominal_nm)


def recognises(head: bytes) -> bool:
    """Whether a file that starts with these bytes is NetCDF, classic or HDF5."""
    return head.startswith((b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF"))


def read(path: Path, settings: ReadSettings) -> Iterator[Scans]:
    """The scans, a slice at a time, without the values that the file's quality variables reject."""
    try:
        with (
            _as_plain_file(path) as plain,
            xr.open_dataset(plain, engine="netcdf4", decode_times=False, decode_timedelta=False, cache=False) as stored,
        ):
            yield from _scans(netcdf_variables.find_distribution(stored, settings, path), settings, path)
    except UserError:
        raise
    except (OSError, ValueError, TypeError, AttributeError, RuntimeError, OverflowError) as error:
        raise_if_passing(error)
        raise UserError(f"{path} cannot be read as NetCDF: {str(error)[:200]}") from None


@contextmanager
def _as_plain_file(path: Path) -> Iterator[Path]:
    """The NetCDF library seeks in its file, so one that is packed is first unpacked to scratch."""
    if on_disk(path).suffix.lower() not in (".gz", ".zip"):
        yield path
        return
    with TemporaryDirectory() as scratch:
        plain = Path(scratch) / "unpacked.nc"
        with opened(path) as packed, plain.open("wb") as file:
            for megabytes, block in enumerate(iter(lambda: packed.read(10**6), b"")):
                if megabytes >= _MOST_UNPACKED_MEGABYTES:
                    raise UserError(f"{path} unpacks to over {_MOST_UNPACKED_MEGABYTES:,} MB. Unpack it first.")
                file.write(block)
        yield plain


def _scans(distribution: Distribution, settings: ReadSettings, path: Path) -> Iterator[Scans]:
    time = netcdf_variables.find_time(distribution, settings, path)
    zone = _zone(distribution, time)
    sizes = _sizes(distribution, settings, path)
    quantity = netcdf_attributes.quantity(distribution, settings, path)
    reference = netcdf_attributes.reference(distribution, path)
    longitude = netcdf_attributes.longitude(distribution)
    ions = netcdf_attributes.ions(distribution, path)

    scan_count, channel_count = distribution.values.shape
    step = max(1, _SLICE_VALUES // max(1, channel_count))
    for start in range(0, scan_count, step):
        part = slice(start, start + step)
        times = _middle_times(distribution.stored, time, part)
        values = distribution.values[part].to_numpy().astype(float)
        is_rejected = netcdf_quality.rejected(distribution, part, values)
        values[is_rejected] = np.nan
        totals = _stated_totals(distribution, part, len(values))
        totals[is_rejected.any(axis=1)] = np.nan
        diameter_nm = sizes.of_scans(part, len(values))

        for run in _runs_of_equal_rows(diameter_nm):
            dated = run[~np.isnat(times[run])]
            has_size = ~np.isnan(diameter_nm[run[0]])
            if len(dated) == 0 or not has_size.any():
                continue
            scans = scans_of(path, times[dated], diameter_nm[run[0], has_size], values[np.ix_(dated, has_size)])
            scans = metadata.as_dndlogdp(metadata.with_bounds(scans, sizes.bounds_nm), quantity, settings, path)
            _check_totals(scans, totals[dated], path)
            scans = stated_zones.in_zone(scans, zone)
            yield replace(metadata.with_reference(scans, reference), longitude=longitude, ions=ions)


def _sizes(distribution: Distribution, settings: ReadSettings, path: Path) -> _Sizes:
    nominal, own = netcdf_variables.find_sizes(distribution, path)
    nominal_nm = np.full(distribution.values.shape[1], np.nan)
    bounds_nm = None
    unit_nm = 1.0 if distribution.is_ebas else None  # EBAS gives D in nm, and does not always say so.
    if nominal is not None:
        unit_nm = netcdf_variables.nm_per_unit(nominal, unit_nm, settings, path)
        nominal_nm = unit_nm * nominal.to_numpy().astype(float)
        bounds = _bounds(distribution.stored, nominal)
        if bounds is not None and own is None:
            bounds_nm = unit_nm * bounds.to_numpy().astype(float)
    own_unit_nm = np.nan
    if own is not None:
        own_unit_nm = netcdf_variables.nm_per_unit(own, unit_nm, settings, path)
    return _Sizes(nominal_nm, bounds_nm, own, own_unit_nm)


def _bounds(stored: xr.Dataset, coordinate: xr.DataArray) -> xr.DataArray | None:
    """The two ends of each cell of a coordinate, in its own unit (CF, section 7.1)."""
    bounds = stored.get(str(coordinate.attrs.get("bounds", "")))
    if bounds is None or bounds.shape != (len(coordinate), 2):
        return None
    return bounds


def _split_time_unit(time: xr.DataArray) -> tuple[str, str]:
    """Such as "days since 1900-01-01 00:00:00" and "+08:00"."""
    unit = str(time.attrs["units"]).strip()
    match = _TIME_UNIT.fullmatch(unit)
    if match is None:
        return unit, ""
    return match["unit"], match["zone"]


def _zone(distribution: Distribution, time: xr.DataArray) -> tzinfo | None:
    """The zone that the time's unit, its attributes or the file's state. ARM and EBAS keep all their files in UTC."""
    statements = [_split_time_unit(time)[1]]
    statements += [str(value) for key, value in time.attrs.items() if _ZONE_ATTRIBUTE.fullmatch(str(key))]
    statements.append(f"{time.name} {netcdf_variables.described(time)}")
    statements += [str(value) for key, value in distribution.stored.attrs.items() if _ZONE_ATTRIBUTE.fullmatch(key)]
    for statement in statements:
        zone = stated_zones.zone_in(statement)
        if zone is not None or "local" in statement.lower():
            return zone
    if netcdf_attributes.is_arm(distribution) or distribution.is_ebas:
        return UTC
    return None


def _middle_times(stored: xr.Dataset, time: xr.DataArray, part: slice) -> Times:
    """On the file's own clock, to the millisecond. A scan with bounds is timed halfway between them."""
    numbers = time[part].to_numpy()
    bounds = _bounds(stored, time)
    if bounds is not None and bounds.attrs.get("units", time.attrs["units"]) == time.attrs["units"]:
        middles = bounds[part].to_numpy().astype(float).mean(axis=1)
        numbers = np.where(np.isnan(middles), numbers, middles)
    attributes = {"units": _split_time_unit(time)[0], "calendar": time.attrs.get("calendar", "standard")}
    decoded = xr.coders.CFDatetimeCoder(use_cftime=False).decode(xr.Variable("scan", numbers, attributes))
    return pd.DatetimeIndex(decoded.to_numpy()).round("ms").to_numpy()


def _stated_totals(distribution: Distribution, part: slice, count: int) -> Array:
    """ARM's sum over the channels in 1/cm3, as merged_total_N_conc is that of merged_dN_dlogDp. Else NaN."""
    total = distribution.stored.get(distribution.name.replace("dN_dlogDp", "total_N_conc"))
    if total is None or total.dims != distribution.values.dims[:1]:
        return np.full(count, np.nan)
    return total[part].to_numpy().astype(float)


def _check_totals(scans: Scans, stated: Array, path: Path) -> None:
    summed = np.nan_to_num(scans.dndlogdp) @ np.diff(scans.edges)
    comparable = (stated > 0) & (summed > 0)
    if comparable.any():
        ratio = np.median(summed[comparable] / stated[comparable])
        if not 1 / _TOTALS_AGREE_WITHIN < ratio < _TOTALS_AGREE_WITHIN:
            raise UserError(f"{path}: its distributions sum to {ratio:.3g} times its own totals. Check their units.")


def _runs_of_equal_rows(rows: Array) -> list[Indices]:
    comparable = np.nan_to_num(rows)
    changes = np.flatnonzero((comparable[1:] != comparable[:-1]).any(axis=1)) + 1
    return np.split(np.arange(len(rows)), changes)
