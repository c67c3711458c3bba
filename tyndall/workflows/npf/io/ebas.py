"""EBAS files in NASA-Ames format 1001.

A row has the start time, and then the variables that the header describes. The first of those is
the end time.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.table import MAX_COLUMNS, numbers_in
from tyndall.io.text import read_text
from tyndall.kernels.arrays import Array
from tyndall.workflows.npf.io.faults import raise_if_passing
from tyndall.workflows.npf.science.days import SECONDS_PER_DAY
from tyndall.workflows.npf.science.scans import Scans, Times, scans_of
from tyndall.workflows.npf.science.settings import ReadSettings

_MAX_MEGABYTES = 200
_MAX_DAYS = 40_000  # From the reference date.

# The lines of the header, counted from 0.
_REFERENCE_DATE_LINE = 6
_VARIABLE_COUNT_LINE = 9
_SCALES_LINE = 10
_FILLS_LINE = 11
_FIRST_DESCRIPTION_LINE = 12

_FIRST_LINE = re.compile(r"\s*\d{1,6}[\s,]+1001\s*")
_SIZE = re.compile(
    r"particle_number_size_distribution\s*,\s*1/cm3\s*,.*\bD\s*=\s*(?P<nm>\d+\.?\d*)\s*nm",
    re.IGNORECASE,
)
_OTHER_STATISTIC = re.compile(r"Statistics\s*=(?!\s*arithmetic mean)", re.IGNORECASE)
_LONGITUDE = re.compile(r"^Station longitude:\s*(-?\d+\.?\d*)", re.MULTILINE)

# The flags that EBAS classes as invalid, hidden or missing.
_INVALID_FLAGS = {
    *(251, 256, 259, 260, 277, 278, 389, 391, 393, 395, 451, 452, 456, 459, 460, 471, 477, 478),
    *(530, 533, 534, 540, 541, 549, 565, 566, 567, 568, 578, 591, 593, 599),
    *(620, 635, 641, 646, 658, 659, 663, 664, 666, 669, 670, 677, 681, 682, 683, 684, 685, 699),
    *(701, 750, 783, 784, 799, *range(890, 1000)),
}
_OVERRIDING_FLAG = 100  # The value is valid, whatever its other flags.
_MISSING_NUMFLAG = 0.999


@dataclass(frozen=True)
class _Header:
    """`scales`, `fills` and `descriptions` have an entry for each variable."""

    length: int
    reference_date: datetime
    scales: Array
    fills: Array
    descriptions: list[str]
    longitude: float


def recognises(head: str) -> bool:
    """Whether a file that starts with this text is in NASA-Ames format 1001."""
    first_line = head.partition("\n")[0]
    return bool(_FIRST_LINE.fullmatch(first_line))


def read(path: Path, _: ReadSettings) -> Iterator[Scans]:
    """The arithmetic means in UTC, without the values that are flagged as invalid."""
    lines = read_text(path, _MAX_MEGABYTES).lstrip().splitlines()
    try:
        header = _parse_header(lines)
        table = _parse_rows(lines, header)
    except (ValueError, IndexError, OverflowError) as error:
        raise_if_passing(error)
        cause = str(error).strip()[:100]
        raise UserError(f"{path} is not a whole NASA-Ames file: {cause}.") from None

    diameter_nm = _size_variables(header, path)
    numbers = _as_numbers(table, path)
    time = _middle_times(numbers, header, path)
    values = _valid_values(numbers.to_numpy()[:, 1:], header)
    scans = scans_of(path, time, list(diameter_nm.values()), values[:, list(diameter_nm)])
    yield replace(scans, utc=True, longitude=header.longitude)


def _parse_header(lines: list[str]) -> _Header:
    length = int(lines[0].replace(",", " ").split()[0])
    count = int(lines[_VARIABLE_COUNT_LINE])
    year_month_day = " ".join(lines[_REFERENCE_DATE_LINE].split()[:3])
    reference_date = datetime.strptime(year_month_day, "%Y %m %d")
    scales = np.array(lines[_SCALES_LINE].split(), float)
    fills = np.array(lines[_FILLS_LINE].split(), float)

    descriptions_end = _FIRST_DESCRIPTION_LINE + count
    counts_agree = len(scales) == len(fills) == count <= MAX_COLUMNS
    if not (counts_agree and descriptions_end < length < len(lines)):
        raise ValueError("its counts do not add up, or no rows follow it")
    longitude = _LONGITUDE.search("\n".join(lines[:length]))
    return _Header(
        length=length,
        reference_date=reference_date,
        scales=scales,
        fills=fills,
        descriptions=lines[_FIRST_DESCRIPTION_LINE:descriptions_end],
        longitude=float(longitude[1]) if longitude else np.nan,
    )


def _parse_rows(lines: list[str], header: _Header) -> pd.DataFrame:
    """The cells by line number, with a spare last column that shows up a row that is too long."""
    table = pd.read_csv(
        io.StringIO("\n".join(lines[header.length :])),
        sep=r"\s+",
        header=None,
        skip_blank_lines=False,
        names=range(len(header.descriptions) + 2),
        low_memory=False,
    )
    first_line = header.length + 1
    return table.set_axis(range(first_line, first_line + len(table))).dropna(how="all")


def _size_variables(header: _Header, path: Path) -> dict[int, float]:
    """The diameter in nm of each variable that is a mean dN/dlogDp, by its index."""
    diameter_nm = {}
    for index, description in enumerate(header.descriptions):
        match = _SIZE.match(description)
        if match and not _OTHER_STATISTIC.search(description):
            diameter_nm[index] = float(match["nm"])
    if not diameter_nm:
        first_measured = header.descriptions[min(1, len(header.descriptions) - 1)][:60]
        raise UserError(
            f"{path} holds no mean particle_number_size_distribution, but {first_measured}.",
        )
    return diameter_nm


def _as_numbers(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    cells = table.iloc[:, :-1]
    too_short = cells.iloc[:, -1].isna()
    too_long = table.iloc[:, -1].notna()
    wrong = too_short | too_long
    if wrong.any():
        raise UserError(f"{path}, line {wrong.idxmax()}: the row does not have the header's {cells.shape[1]} values.")
    return numbers_in(cells.add_prefix("column "), path)


def _middle_times(numbers: pd.DataFrame, header: _Header, path: Path) -> Times:
    days = numbers.to_numpy()[:, :2].mean(axis=1)
    plausible = abs(days) < _MAX_DAYS
    if not plausible.all() or not 1900 < header.reference_date.year < 2150:
        line = numbers.index[plausible.argmin()]
        raise UserError(f"{path}, line {line}: the time is not in days from the reference date.")
    seconds = np.round(days * SECONDS_PER_DAY).astype("m8[s]")
    return np.datetime64(header.reference_date, "s") + seconds


def _valid_values(stored: Array, header: _Header) -> Array:
    """The scaled (row, variable) values, with NaN for fills and for those flagged as invalid."""
    values = np.where(stored == header.fills, np.nan, stored * header.scales)
    first_covered = 0  # A flag covers the variables since the flag before it.
    for index, description in enumerate(header.descriptions):
        if not description.lower().startswith("numflag"):
            continue
        numflags = np.nan_to_num(stored[:, index], nan=_MISSING_NUMFLAG)
        invalid = [numflag for numflag in np.unique(numflags) if _is_invalid(numflag)]
        values[np.isin(numflags, invalid), first_covered:index] = np.nan
        first_covered = index + 1
    return values


def _is_invalid(numflag: float) -> bool:
    """A numflag packs flags of three digits after its decimal point: 0.640456 is 640 and 456."""
    decimals = f"{numflag % 1:.15f}"[2:]
    flags = {int(flag) for flag in re.findall(r"\d{3}", decimals)}
    return bool(flags & _INVALID_FLAGS) and _OVERRIDING_FLAG not in flags
