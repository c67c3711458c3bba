"""Size distributions from a file of any known format, in local time."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from tyndall.core.errors import UserError
from tyndall.io.config import from_keywords
from tyndall.io.find import Files, find_files, read_each
from tyndall.io.text import opened
from tyndall.kernels import aerosol
from tyndall.workflows.npf.io import aim, ebas, helsinki, netcdf, wide
from tyndall.workflows.npf.science.scans import ReadSettings, Scans, gridded

NAMES = r"\.(sum|csv|tsv|txt|dat|nas|nc4?|cdf)(\.gz|\.zip)?$"
_SNIFFED_BYTES = 2**17


def _format(path: Path) -> Any:
    """By content. Its marks are plain ASCII, in any encoding."""
    if re.fullmatch(r"\.[sp]\d\d", path.suffix.lower()):
        raise UserError(f"{path} is one of AIM's binary files. In AIM, export it as text.")
    with opened(path) as file:
        head = file.read(_SNIFFED_BYTES)
    if head.startswith((b"CDF", b"\x89HDF")):
        return netcdf
    text = head.replace(b"\0", b"").replace(b"\r", b"\n").decode("ascii", "ignore").lstrip()
    if ebas.FIRST_LINE.fullmatch(first := text.partition("\n")[0]):
        return ebas
    if aim.TABLE.search(text):
        return aim
    return helsinki if ".sum" in path.name.lower() or re.fullmatch(r"[\d\s.eE+-]+", first) else wide


def local_scans(path: Path, settings: ReadSettings) -> Iterator[Scans]:
    for scans in _format(path).read(path, settings):
        offset = settings.utc_offset_h
        if offset is None and scans.utc:
            if not abs(scans.longitude) <= 360:
                raise UserError(f"{path} is in UTC, but days are local. Give --utc-offset-h (utc_offset_h in a job).")
            offset = round(((scans.longitude + 180) % 360 - 180) / 15)
        values = scans.dndlogdp / np.diff(scans.edges) if settings.values == "per-channel" else scans.dndlogdp
        yield replace(scans, time=scans.time + np.timedelta64(round(3600 * (offset or 0)), "s"), dndlogdp=values)


def local_rows(path: Path, settings: ReadSettings) -> Iterator[dict[str, NDArray]]:
    found = False
    for scans in local_scans(path, settings):
        found = True
        yield gridded(scans, settings.air)
    if not found:
        raise UserError(f"{path} has no scans.")


def read(files: Files, **options: Any) -> xr.Dataset:
    """`dndlogdp(time, diameter_nm)` in 1/cm3 and local time, from files of any known formats.

    Files with the same channels keep them. Otherwise all go onto even bins that span them all. `dlogdp` is the
    measured width of each bin, so that its product with `dndlogdp` sums to the number. Gaps are NaN.
    `options` are `date_order`, `utc_offset_h` and `values`.
    """
    settings = from_keywords(ReadSettings, options, "npf")
    pieces = [
        scans
        for each in read_each(lambda path: list(local_scans(path, settings)), find_files(files, NAMES))
        for scans in each
    ]
    if not pieces:
        raise UserError("The files hold no scans.")
    diameter, edges = pieces[0].diameter_nm, pieces[0].edges
    if any(len(scans.edges) != len(edges) or not np.allclose(scans.edges, edges) for scans in pieces):
        step = min(np.median(np.diff(scans.edges)) for scans in pieces)
        low, high = min(scans.edges[0] for scans in pieces), max(scans.edges[-1] for scans in pieces)
        edges = np.linspace(low, high, round((high - low) / step) + 1)
        diameter = 10 ** ((edges[1:] + edges[:-1]) / 2)
    values, widths = (
        np.concatenate(parts)
        for parts in zip(*(aerosol.regrid(s.dndlogdp, s.edges, edges) for s in pieces), strict=True)
    )
    grid = ("time", "diameter_nm")
    return xr.Dataset(
        {
            "dndlogdp": (
                grid,
                values,
                {"units": "cm-3", "long_name": "dN/dlog10(Dp)" if all(s.scaled for s in pieces) else "as in the file"},
            ),
            "dlogdp": (grid, widths, {"units": "1"}),
            "flagged": ("time", np.concatenate([scans.flagged for scans in pieces])),
        },
        {
            "time": np.concatenate([scans.time for scans in pieces]),
            "diameter_nm": ("diameter_nm", diameter, {"units": "nm"}),
        },
    ).sortby("time")
