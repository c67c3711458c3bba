"""Helsinki .sum files: a row of diameters in metres, then rows of time, total and dN/dlogDp."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.containers import inner_name
from tyndall.io.table import Header, find_header, read_whole
from tyndall.kernels.arrays import Array
from tyndall.workflows.npf.io import quantities
from tyndall.workflows.npf.io.clocks import MATLAB_DAY_OF_1970
from tyndall.workflows.npf.science.days import SECONDS_PER_DAY
from tyndall.workflows.npf.science.scans import Scans, Times, scans_of
from tyndall.workflows.npf.science.settings import ReadSettings

_MINUTES_PER_DAY = 1440
_NUMBER = re.compile(r"[+-]?\d+([.,]\d*)?(e[+-]?\d+)?|nan", re.IGNORECASE)
_ONLY_NUMBERS = re.compile(r"[\d\s.eE+-]+")
_ISO_ROW = re.compile(r'^"?\d{4}-\d\d-\d\d', re.MULTILINE)
_FIRST_MATLAB_DAY = 700_000
_LARGEST_ZONE_H = 14
_DATE_IN_NAME = re.compile(r"(?<!\d)(?P<century>\d\d)?\d{6}(?!\d)")


def recognises(path: Path, head: str) -> bool:
    """Whether the file has the name of a .sum file, or starts with a line of numbers alone.

    A newer NAIS .sum file has dates that are spelt out, and is a wide table.
    """
    first_line = head.partition("\n")[0]
    is_named_sum = re.search(r"\.sum\b", inner_name(path), re.IGNORECASE)
    return bool(is_named_sum or _ONLY_NUMBERS.fullmatch(first_line)) and not _ISO_ROW.search(head)


def read(path: Path, settings: ReadSettings) -> Iterator[Scans]:
    """The scans of a DMPS or a NAIS."""
    header = find_header(path, _if_number)
    diameter_m = _diameters_m(header, path)
    table = read_whole(path, _if_filled, gaps="marked", header=_with_names(header, len(diameter_m)))
    values = table.to_numpy()[:, 2:]

    # A gap takes a whole scan or a whole channel. A last row with no end is a broken copy.
    last_scan_ends_early = np.isnan(values[-1, -1]) and np.isfinite(values[-1]).any()
    if last_scan_ends_early and np.isfinite(values[:-1, -1]).all():
        raise UserError(f"{path}, line {table.index[-1]}: the row is cut off.")
    scans = scans_of(path, _times(table["time"], path), 1e9 * diameter_m, values)
    totals = table["total"].to_numpy()
    scans = quantities.as_dndlogdp(scans, settings.values or quantities.kind_by_total(scans, totals) or "dndlogdp")
    quantities.check_total(scans, totals, path)
    if table["time"].iloc[0] >= _FIRST_MATLAB_DAY:
        scans = _with_zone(scans, header)
    yield scans


def _with_zone(scans: Scans, header: Header) -> Scans:
    """A NAIS file's first cell is the offset of its clock from UTC. A zero there may be a mere placeholder."""
    first_cell = next(cell for cell in header.cells if cell)
    zone_h = float(first_cell.replace(",", ".")) if _NUMBER.fullmatch(first_cell) else 0.0
    if not 0 < abs(zone_h) <= _LARGEST_ZONE_H:
        return scans
    return replace(scans, time=scans.time - np.timedelta64(round(60 * zone_h), "m"), utc=True, zone_h=zone_h)


def _if_number(cell: str) -> str | None:
    return cell if _NUMBER.fullmatch(cell) else None


def _if_filled(cell: str) -> str | None:
    return cell or None


def _diameters_m(header: Header, path: Path) -> Array:
    cells = [cell for cell in header.cells if cell]
    texts = pd.Series(cells[2:]).str.replace(",", ".")
    metres = pd.to_numeric(texts, errors="coerce").to_numpy(float)
    if len(metres) == 0 or not ((metres > 0) & (metres < 1e-3)).all():
        raise UserError(
            f"{path}, line {header.line}: the first row of a .sum file has two numbers, then diameters in metres."
        )
    return metres


def _with_names(header: Header, channels: int) -> Header:
    """The header with a name in each filled cell, for messages about its column."""
    channel_names = [f"channel {number + 1}" for number in range(channels)]
    names = iter(["time", "total", *channel_names])
    return replace(header, cells=[next(names) if cell else "" for cell in header.cells])


def _times(days: pd.Series, path: Path) -> Times:
    """From MATLAB day numbers, as a NAIS writes, or from days of the year that start at 1.0."""
    is_matlab_day = days.between(_FIRST_MATLAB_DAY, 800_000)
    uses_matlab_days = is_matlab_day.iloc[0]
    valid = is_matlab_day if uses_matlab_days else days.between(0, 367)
    if not valid.all():
        raise UserError(
            f"{path}, line {valid.idxmin()}: the time is not a day of the year, or a MATLAB day.",
        )
    if uses_matlab_days:
        seconds = (days.to_numpy() - MATLAB_DAY_OF_1970) * SECONDS_PER_DAY
        return np.round(seconds).astype("M8[s]")

    date = _date_in_name(path)
    if not np.floor(days.quantile(0.02)) <= date.day_of_year <= days.quantile(0.98):
        raise UserError(
            f"{path}: its name says day {date.day_of_year} of the year, but its scans are of day {int(days.median())}."
        )
    # Days of the year have eight digits, which are too few for seconds.
    minutes = np.round((days.to_numpy() - 1) * _MINUTES_PER_DAY).astype("m8[m]")
    return np.datetime64(str(date.year), "m") + minutes


def _date_in_name(path: Path) -> pd.Timestamp:
    digits = _DATE_IN_NAME.search(inner_name(path)) or _DATE_IN_NAME.search(path.name)
    if digits:
        date_format = "%Y%m%d" if digits["century"] else "%y%m%d"
        date = pd.to_datetime(digits[0], format=date_format, errors="coerce")
        if pd.notna(date):
            return date
    raise UserError(f"{path}: its times are days of the year, so its name must hold the date, as in dm180410.sum.")
