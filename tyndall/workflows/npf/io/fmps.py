"""Text exports of TSI's FMPS and EEPS: a row of channel sizes, under which the scans count seconds from a start."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.dates import parse_times
from tyndall.io.table import Header, find_header, split_line
from tyndall.io.table.cells import is_meant_as_number
from tyndall.workflows.npf.io import clocks, columns, headings, quantities
from tyndall.workflows.npf.science.days import SECONDS_PER_DAY
from tyndall.workflows.npf.science.scans import Scans, Times, scans_of
from tyndall.workflows.npf.science.settings import DATE_REMEDY, ReadSettings, ValueKind

_SIZES = re.compile(r"channel size \[nm\]:?", re.IGNORECASE)
_START = re.compile(r'date/time start:[\s",;]*(?P<time>[^\n"]*?\d:\d\d(:\d\d)?( ?[ap]m)?)', re.IGNORECASE)
_TOTAL_AFTER_SIZES = 3  # An empty column and the time lie between.


def recognises(head: str) -> bool:
    """Whether a file that starts with this text is such an export."""
    return bool(_SIZES.search(head)) and "date/time start" in head.lower()


def read(path: Path, settings: ReadSettings) -> Iterator[Scans]:
    """The scans of the export's first table."""
    header = find_header(path, lambda heading: heading if _SIZES.fullmatch(heading) else None)
    diameter_nm = _diameters_nm(header, path)
    titles = split_line(header.above.rstrip().rpartition("\n")[2], header.separator) or [""]
    kind = _kind(titles[0], path)
    start = _start(header, settings, path)

    names = columns.channel_names(list(range(1, len(diameter_nm) + 1)))
    texts = {0: "time"}
    total_place = len(diameter_nm) + _TOTAL_AFTER_SIZES
    next_title = next((title for title in titles[1:] if title), "")
    if next_title.lower().startswith("total conc"):
        texts[total_place] = "total"
    header = replace(header, cells=[""] * (total_place + 1), first_row=_first_data_line(header, path))

    previous = start
    for table in columns.slices_by_place(path, header, names, texts):
        time = _times(table["time"].fillna("").str.strip(), start, previous, path)
        previous = time[-1]
        scans = quantities.as_dndlogdp(scans_of(path, time, diameter_nm, table[list(names.values())]), kind)
        if "total" in table:
            totals = columns.lenient_numbers(table["total"]).to_numpy()
            quantities.check_total(scans, totals, path, "Export it again, by number.")
        yield scans


def _diameters_nm(header: Header, path: Path) -> list[float]:
    diameter_nm = []
    for cell in takewhile(bool, header.cells[1:]):
        heading = headings.size_heading(cell)
        if heading is None or heading.words:
            raise UserError(f'{path}: the heading "{cell[:40]}" lies among the sizes, and is not one.')
        diameter_nm.append(heading.size)
    return diameter_nm


def _kind(title: str, path: Path) -> ValueKind:
    if title.lower().startswith("dn/dlog"):
        return "dndlogdp"
    if title.lower().startswith("concentration [#"):
        return "per-channel"
    raise UserError(f'{path}: its first table is of "{title[:40]}". Export the concentration by number.')


def _start(header: Header, settings: ReadSettings, path: Path) -> np.datetime64:
    start = _START.search(header.above)
    if not start:
        raise UserError(f'{path} has no time after "Date/Time Start:".')
    line = header.above.count("\n", 0, start.start()) + 1
    return parse_times(pd.Series({line: start["time"]}), path, settings.date_order, DATE_REMEDY).to_numpy()[0]


def _first_data_line(header: Header, path: Path) -> int:
    """Between the sizes and the scans is a line that names the time."""
    below = "".join(columns.first_lines(path)[header.line : header.line + 1])
    return header.line + 1 if is_meant_as_number(below.lstrip('" ')) else header.line + 2


def _times(text: pd.Series, start: np.datetime64, previous: np.datetime64, path: Path) -> Times:
    """From elapsed seconds, or from times of day, which pass midnight wherever they fall back by half a day."""
    if not clocks.is_time_of_day(text.iloc[0]):
        return clocks.after(start, pd.to_numeric(text.str.replace(",", "."), errors="coerce"), path)
    time = parse_times(f"{previous.astype('M8[D]')} " + text, path).dt.tz_localize(None).to_numpy()
    falls_back = np.diff(time, prepend=previous) < -np.timedelta64(SECONDS_PER_DAY // 2, "s")
    return time + falls_back.cumsum().astype("m8[D]")
