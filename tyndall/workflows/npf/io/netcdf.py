"""NetCDF: ARM's SMPS and merged products, or any file with one variable by time and diameter."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr

from tyndall.core.errors import UserError
from tyndall.io.table import ROWS
from tyndall.workflows.npf.io.faults import raise_if_passing
from tyndall.workflows.npf.science.scans import ReadSettings, Scans, scans_of

_PREFERRED = ("merged_dn_dlogdp", "smps_dn_dlogdp", "dn_dlogdp", "dndlogdp")
_SIZE = re.compile(r"diam|^dp?(_|$)|size|bin", re.IGNORECASE)
_NM = {"nm": 1.0, "nanometer": 1.0, "um": 1e3, "µm": 1e3, "micron": 1e3, "micrometer": 1e3, "m": 1e9, "meter": 1e9}


def _distribution(stored: xr.Dataset, path: Path) -> xr.DataArray:
    found = {
        str(name).lower(): values.transpose(times[0], ...)
        for name, values in stored.items()
        if values.ndim == 2
        and len(times := [dim for dim in values.dims if stored[dim].dtype.kind == "M"]) == 1
        and any(dim in stored.coords and _SIZE.search(str(dim)) for dim in values.dims)
        and not re.match(r"qc_|diam", str(name), re.IGNORECASE)
    }
    if name := next((name for name in _PREFERRED if name in found), next(iter(found)) if len(found) == 1 else None):
        return found[name]
    raise UserError(f"{path} needs one variable by time and diameter, or one named dndlogdp. It has {len(found)}.")


def _in_nm(sizes: xr.DataArray, path: Path) -> float:
    unit = str(sizes.attrs.get("units", "m" if sizes.max() < 1e-3 else "nm"))
    unit = unit.lower().removesuffix("s").replace("tre", "ter")
    if unit not in _NM:
        raise UserError(f'{path}: {sizes.name} is in "{unit}". It must be in nm, um or m.')
    return _NM[unit]


def read(path: Path, settings: ReadSettings) -> Iterator[Scans]:
    try:
        with xr.open_dataset(path, engine="netcdf4", decode_timedelta=False, cache=False) as stored:
            yield from _scans(stored, path, settings)
    except UserError:
        raise
    except (OSError, ValueError, RuntimeError, OverflowError) as error:
        raise_if_passing(error)
        raise UserError(f"{path} cannot be read as NetCDF: {str(error)[:200]}") from None


def _scans(stored: xr.Dataset, path: Path, settings: ReadSettings) -> Iterator[Scans]:
    data = _distribution(stored, path)
    time, size = data.dims
    nm, quality = _in_nm(stored[size], path), stored.get(f"qc_{data.name}")
    assessed = {**stored.attrs, **(quality.attrs if quality is not None else {})}
    bad_bits = sum(
        1 << bit
        for bit in range(31)
        if "Bad" in (assessed.get(f"bit_{bit + 1}_assessment"), assessed.get(f"qc_bit_{bit + 1}_assessment"))
    )
    diameters = (values for name, values in stored.items() if str(name).startswith("diam"))
    exact = next((values for values in diameters if set(values.dims) == {time, size}), None)
    bounds = stored.get(stored[size].attrs.get("bounds", ""))
    said = " ".join(map(str, [data.name, *data.attrs.values()])).lower()
    scaled = bool(settings.values or re.search(r"d_?log", said))
    per_volume = 1e-6 if re.fullmatch(r"(1/|#/)m\^?3|m\^?-3", str(data.attrs.get("units", ""))) else 1.0
    zones = stored[time].encoding.get("units"), stored[time].attrs.get("time_zone"), stored.attrs.get("time_zone")
    place = stored.get("lon", stored.get("longitude"))
    utc = "base_time" in stored or any(re.search(r"(UTC|GMT|Z)\b(?! ?[+-])", str(zone)) for zone in zones)

    for start in range(0, data.sizes[time], ROWS):
        part = {time: slice(start, start + ROWS)}
        values, times = per_volume * data[part].to_numpy().astype(float), stored[time][part].to_numpy()
        if quality is not None:
            failed = quality[part].broadcast_like(data[part]).transpose(time, size).fillna(0).to_numpy()
            values[(failed.astype(np.int64) & bad_bits) > 0] = np.nan
        sizes = np.broadcast_to(stored[size].to_numpy(), values.shape)
        if exact is not None:  # Each scan's own midpoints.
            sizes = np.where(np.isnan(own := exact[part].transpose(time, size).to_numpy()), sizes, own)
        changes = np.flatnonzero((sizes[1:] != sizes[:-1]).any(axis=1)) + 1
        for rows in np.split(np.arange(len(times)), changes):
            dated = rows[~np.isnat(times[rows])]
            scans = scans_of(path, times[dated], nm * sizes[rows[0]], values[dated])
            if bounds is not None and exact is None and bounds.shape == (len(sizes[0]), 2):
                scans = replace(scans, edges=np.log10(nm * np.append(np.sort(bounds.min(axis=1)), bounds.max())))
            yield replace(scans, utc=utc, scaled=scaled, longitude=np.nan if place is None else float(place.mean()))
