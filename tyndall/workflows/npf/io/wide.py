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
from tyndall.io.table import Header, find_header, read_slices
from tyndall.workflows.npf.science.scans import DATE_REMEDY, ReadSettings, Scans, scans_of

_PARTS = ("year", "month", "day", "hour", "minute", "second")
_WHEN = re.compile(r"(date[ _/]?time|date|time(stamp)?|samptime)([ _(\[].*)?")


@lru_cache(maxsize=2**12)
def _numeric(heading: str) -> str | None:
    """A part of the date, or a diameter in nm. SmartSMEAR's d316e1 is 316e1 picometres."""
    if (heading := heading.lower()) in _PARTS:
        return heading
    if match := re.fullmatch(r"(\w+\.)?d(\d{3}e\d)", heading):
        return repr(float(match[2]) / 1000)
    if match := re.fullmatch(r"(\d+([.,]\d*)?(e[+-]?\d+)?) ?(nm)?", heading):
        size = float(match[1].replace(",", "."))
        return repr(size * 1e9 if size < 1e-3 else size)
    return None


def _when(heading: str) -> str | None:
    match = _WHEN.fullmatch(heading.lower())
    return ("date" if match[1] == "date" else "time") if match else None


def _header(path: Path) -> Header:
    try:
        header = find_header(path, lambda cell: _when(cell) or (cell if cell.lower() in _PARTS else None))
    except UserError as error:
        if "no header" not in str(error):
            raise
        header = find_header(path, _numeric)
        if header.cells[0]:
            raise UserError(
                f"{path} is in no format that tyndall knows. A table needs a column time, and one for each diameter."
            ) from None
        header = replace(header, cells=["time", *header.cells[1:]])  # pandas leaves an index unnamed.
    return header


def read(path: Path, settings: ReadSettings) -> Iterator[Scans]:
    header = _header(path)
    sizes = [name for name in map(_numeric, header.cells) if name and name not in _PARTS]
    if not sizes:
        raise UserError(f"{path} holds no size distribution: no heading is a diameter in nm, or like HYY_DMPS.d316e1.")
    places = np.flatnonzero([name in sizes for name in map(_numeric, header.cells)])
    for cell in header.cells[places[0] : places[-1]]:
        if not (_numeric(cell) or _when(cell) or re.fullmatch(r"[A-Za-z_.]+", cell)):
            raise UserError(f'{path}: the heading "{cell[:40]}" lies among the sizes, and is not one.')
    for table in read_slices(path, _numeric, words=_when, gaps="marked", header=header):
        if words := [name for name in ("date", "time") if name in table]:
            text = table[words[0]].str.cat(table[words[1:]], sep=" ") if len(words) > 1 else table[words[0]]
            time = parse_times(text, path, settings.date_order, DATE_REMEDY)
        else:
            parts = table.reindex(columns=list(_PARTS), fill_value=0)
            valid = ((parts >= 0) & (parts <= [2200, 12, 31, 24, 60, 61])).all(axis=1) & (parts["year"] > 1900)
            time = pd.to_datetime(parts[valid], errors="coerce").reindex(table.index)
            if time.isna().any():
                raise UserError(f"{path}, line {time.isna().idxmax()}: the year, month, day and time are not a date.")
        scans = scans_of(path, time.dt.tz_localize(None), np.array(sizes, float), table[sizes])
        yield replace(
            scans, utc=time.dt.tz is not None or any(_when(cell) and "utc" in cell.lower() for cell in header.cells)
        )
