"""CSV with a column for each size: a plain table by diameter, or SmartSMEAR's."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.dates import parse_times
from tyndall.io.table import Header, NoHeaderError, find_header, read_slices
from tyndall.workflows.npf.science.scans import Scans, scans_of
from tyndall.workflows.npf.science.settings import DATE_REMEDY, ReadSettings

_DATE_PARTS = {"year": 2200, "month": 12, "day": 31, "hour": 24, "minute": 60, "second": 61}
"""Each with its largest value."""
_TIME_HEADING = re.compile(r"(?P<word>date[ _/]?time|date|time(stamp)?|samptime)([ _(\[].*)?")
_SMARTSMEAR_SIZE = re.compile(r"(\w+\.)?d(?P<picometres>\d{3}e\d)")
_PLAIN_SIZE = re.compile(r"(?P<size>\d+([.,]\d*)?(e[+-]?\d+)?) ?(nm)?")
_WORD = re.compile(r"[A-Za-z_.]+")


def read(path: Path, settings: ReadSettings) -> Iterator[Scans]:
    """The scans, a slice of rows at a time."""
    header = _find_header(path)
    sizes = _size_names(header, path)
    heading_says_utc = any(_time_name(cell) and "utc" in cell.lower() for cell in header.cells)
    for table in read_slices(path, _numeric_name, words=_time_name, gaps="marked", header=header):
        if "date" in table or "time" in table:
            time = parse_times(_time_text(table), path, settings.date_order, DATE_REMEDY)
        else:
            time = _time_from_parts(table, path)
        scans = scans_of(path, time.dt.tz_localize(None), np.array(sizes, float), table[sizes])
        yield replace(scans, utc=time.dt.tz is not None or heading_says_utc)


@lru_cache(maxsize=2**12)
def _size_name(heading: str) -> str | None:
    """The diameter in nm that a heading stands for, as the name of its column."""
    smartsmear = _SMARTSMEAR_SIZE.fullmatch(heading.lower())
    if smartsmear:
        return repr(float(smartsmear["picometres"]) / 1000)
    plain = _PLAIN_SIZE.fullmatch(heading.lower())
    if not plain:
        return None
    size = float(plain["size"].replace(",", "."))
    if size < 1e-3:  # It is in metres.
        size *= 1e9
    return repr(size)


def _numeric_name(heading: str) -> str | None:
    """The name of a column of numbers: a part of the date, or a size."""
    if heading.lower() in _DATE_PARTS:
        return heading.lower()
    return _size_name(heading)


def _time_name(heading: str) -> str | None:
    """The name of a column that has times as text: "date" or "time"."""
    match = _TIME_HEADING.fullmatch(heading.lower())
    if not match:
        return None
    return "date" if match["word"] == "date" else "time"


def _any_time_name(heading: str) -> str | None:
    if heading.lower() in _DATE_PARTS:
        return heading.lower()
    return _time_name(heading)


def _find_header(path: Path) -> Header:
    """The line that names the time, or else a line of sizes whose first cell is empty."""
    try:
        return find_header(path, _any_time_name)
    except NoHeaderError:
        pass
    header = find_header(path, _numeric_name)
    if header.cells[0]:
        raise UserError(
            f"{path} is in no format that tyndall knows. A table needs a column time, and one for each diameter."
        )
    return replace(header, cells=["time", *header.cells[1:]])  # pandas leaves an index unnamed.


def _size_names(header: Header, path: Path) -> list[str]:
    """The names of the size columns. A damaged heading among them would drop a size unnoticed."""
    names = {}
    for column, cell in enumerate(header.cells):
        name = _size_name(cell)
        if name:
            names[column] = name
    if not names:
        raise UserError(f"{path} holds no size distribution: no heading is a diameter in nm, or like HYY_DMPS.d316e1.")
    for cell in header.cells[min(names) : max(names)]:
        if not (_numeric_name(cell) or _time_name(cell) or _WORD.fullmatch(cell)):
            shown = cell[:40]
            raise UserError(f'{path}: the heading "{shown}" lies among the sizes, and is not one.')
    return list(names.values())


def _time_text(table: pd.DataFrame) -> pd.Series:
    if "date" not in table:
        return table["time"]
    if "time" not in table:
        return table["date"]
    return table["date"].str.cat(table["time"], sep=" ")


def _time_from_parts(table: pd.DataFrame, path: Path) -> pd.Series:
    parts = table.reindex(columns=list(_DATE_PARTS), fill_value=0)
    in_range = (parts >= 0) & (parts <= list(_DATE_PARTS.values()))
    valid = in_range.all(axis=1) & (parts["year"] > 1900)
    time = pd.to_datetime(parts[valid], errors="coerce").reindex(table.index)
    if time.isna().any():
        line = time.isna().idxmax()
        raise UserError(f"{path}, line {line}: the year, month, day and time are not a date.")
    return time
