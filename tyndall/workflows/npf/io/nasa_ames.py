"""NASA-Ames format 1001 (Gaines and Hipskind 1998), on which both EBAS and ICARTT build.

A row has a time, and then the variables that the header describes.
"""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io import table
from tyndall.io.text import line_blocks
from tyndall.kernels.arrays import Array
from tyndall.workflows.npf.science.scans import Times

_MAX_HEADER_MEGABYTES = 8
_MAX_SECONDS = 40_000 * 86_400  # From the reference date.
_YEARS = range(1900, 2150)

# The lines of the header, counted from 0.
_TITLE_LINE = 3
_REFERENCE_DATE_LINE = 6
_TIME_LINE = 8
_VARIABLE_COUNT_LINE = 9
_SCALES_LINE = 10
_FILLS_LINE = 11
_FIRST_DESCRIPTION_LINE = 12

_PADDING = ' \t,;"'  # What a spreadsheet adds around a line.


@dataclass(frozen=True)
class Header:
    """The header of a file. `scales`, `fills` and `descriptions` have an entry for each variable but the time.

    Attributes:
        first_row: the line after the header, counted from 1.
        separator: of the cells of a row.
        title: the description of the source of the data.
        comments: the lines after the descriptions, without the last, which names the columns.
    """

    first_row: int
    separator: str
    title: str
    reference_date: datetime
    time_description: str
    scales: Array
    fills: Array
    descriptions: list[str]
    comments: list[str]


@dataclass(frozen=True)
class Rows:
    """Some rows as they are stored: their lines, their times, and the (row, variable) values."""

    lines: pd.Index
    time: Array
    stored: Array


def read_header(path: Path) -> Header:
    """The header, whose first line says how long it is."""
    try:
        with closing(line_blocks(path, _MAX_HEADER_MEGABYTES)) as blocks:
            return _parse_header(chain.from_iterable(blocks))
    except UserError:
        raise
    except (ValueError, IndexError, OverflowError) as error:
        raise UserError(f"{path} cannot be read as a NASA-Ames or ICARTT file: {str(error)[:100]}.") from None


def read_rows(path: Path, header: Header) -> Iterator[Rows]:
    """The rows, a slice at a time. Each must have a value for every variable."""
    names = [f"column {place + 1}" for place in range(len(header.descriptions) + 1)]
    start = table.Header(header.separator, line=0, cells=names, above="", first_row=header.first_row)
    with closing(line_blocks(path)) as blocks:
        lines = enumerate(chain.from_iterable(blocks), start=1)
        for frame in table.read_slices(path, lambda name: name, gaps="marked", header=start):
            # A last value that is missing is either written as NaN, or the row is too short.
            for doubtful in frame.index[frame[names[-1]].isna()]:
                line = next((text for number, text in lines if number == doubtful), "")
                if len(_words(line)) != len(names):
                    raise UserError(f"{path}, line {doubtful}: the row does not have the header's {len(names)} values.")
            numbers = frame.to_numpy()
            yield Rows(frame.index, numbers[:, 0], numbers[:, 1:])


def scaled(rows: Rows, header: Header) -> Array:
    """The (row, variable) values times their scale factors, with NaN for fills."""
    with np.errstate(over="ignore"):
        return np.where(rows.stored == header.fills, np.nan, rows.stored * header.scales)


def times_after(reference_date: datetime, seconds: Array, rows: Rows, path: Path) -> Times:
    """The times of the rows, to the millisecond."""
    plausible = abs(seconds) < _MAX_SECONDS
    if not plausible.all():
        line = rows.lines[plausible.argmin()]
        raise UserError(f"{path}, line {line}: the time is not counted from the header's reference date.")
    return np.datetime64(reference_date, "ms") + np.round(1000 * seconds).astype("m8[ms]")


def _words(line: str) -> list[str]:
    return re.findall(r'[^\s,;"]+', line)


def _parse_header(text: Iterator[str]) -> Header:
    lines: list[str] = []
    length = 0
    for number, line in enumerate(text, start=1):
        if not lines and not _words(line):
            continue
        if not lines:
            length = int(_words(line)[0])
        if len(lines) < length:
            lines.append(line.strip(_PADDING))
            first_row = number + 1
        elif _words(line):
            separator = next((mark for mark in ";," if mark in line), " ")
            return _header_of(lines, first_row, separator)
    raise ValueError("no rows follow its header")


def _header_of(lines: list[str], first_row: int, separator: str) -> Header:
    file_format = _words(lines[0])[1]
    if file_format != "1001":
        raise ValueError(f"it has format {file_format}, and only 1001, with a column for each size, is read")
    count = int(_words(lines[_VARIABLE_COUNT_LINE])[0])
    reference_date = datetime.strptime(" ".join(_words(lines[_REFERENCE_DATE_LINE])[:3]), "%Y %m %d")
    if reference_date.year not in _YEARS:
        raise ValueError(f"its reference date is in the year {reference_date.year}")
    scales = np.array(_words(lines[_SCALES_LINE]), float)
    fills = np.array(_words(lines[_FILLS_LINE]), float)
    descriptions_end = _FIRST_DESCRIPTION_LINE + count
    counts_agree = 0 < count == len(scales) == len(fills) <= table.MAX_COLUMNS
    if not (counts_agree and descriptions_end < len(lines) and np.isfinite(scales).all()):
        raise ValueError("its counts do not add up")
    return Header(
        first_row=first_row,
        separator=separator,
        title=lines[_TITLE_LINE],
        reference_date=reference_date,
        time_description=lines[_TIME_LINE],
        scales=scales,
        fills=fills,
        descriptions=lines[_FIRST_DESCRIPTION_LINE:descriptions_end],
        comments=lines[descriptions_end:-1],
    )
