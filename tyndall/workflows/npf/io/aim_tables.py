"""Finding and parsing the tables in a text export of TSI's Aerosol Instrument Manager.

Lines of a key and a value come first. The table after them has a scan in each row, or in each
column. The whole header comes again wherever the instrument was restarted.
"""

import re
from dataclasses import dataclass
from itertools import pairwise, takewhile, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.table import MAX_COLUMNS, MAX_VALUES, numbers_in, split_line
from tyndall.io.table.body import Lines
from tyndall.io.table.rows import split_rows
from tyndall.kernels.arrays import Array, Mask
from tyndall.workflows.npf.io.clocks import with_time_of_day
from tyndall.workflows.npf.io.columns import lenient_numbers
from tyndall.workflows.npf.io.flags import reports_fault
from tyndall.workflows.npf.science.settings import SizeUnit

TABLE_START = re.compile(
    r'^[",;\t ]*(?:Sample #|Scan Number)"? *(?P<separator>[,;\t|])',
    re.IGNORECASE | re.MULTILINE,
)

_SIZE = re.compile(r"\d+([.,]\d*)?([eE][+-]?\d+)?")
_TIME = re.compile(r"date|(start )?time|date[ /]?time( sample start)?")
_STATUS = re.compile(r"status( flags?)?|(instrument |classifier )?errors|(detector|instrument) status")
_TOTAL = re.compile(r"total conc.*")
_DENSITY = re.compile(r"(aerosol |particle )?density.*")
_UNDER_RANGE = re.compile(r"< ?\d.*")
_AERODYNAMIC = re.compile(r"aerodynamic diameter.*")
_RAW_DATA = re.compile(r'"?raw data', re.IGNORECASE)
_UNIT_IN_BRACKETS = re.compile(r"[(\[] ?([^)\]]*)")
_GAPS = ["", "NaN", "nan", "NA", "N/A", "#N/A", "1.#INF", "1.#QNAN", "-1.#IND"]  # The last three are Windows's.
_MAX_TABLES = 10_000
_MAX_HEADER_LINES = 100
_MAX_HEADER_CHARACTERS = 200


@dataclass(frozen=True)
class Table:
    """One table as the file has it.

    Attributes:
        header: the keys and values above it, in lower case.
        sizes: the headings of its size channels.
        size_unit: theirs, if the kind of instrument tells.
        bounds: the edges of the channels in that unit, which an OPS gives. Otherwise empty.
        is_aerodynamic: whether the table is of an APS.
        values: by (scan, channel), in the header's units.
        time_text: each scan's date and time. Its index is the line in the file, or in an export
            by column the scan's number.
        flagged: the scans for which the instrument reported a fault.
        totals: the file's own, by scan. NaN where there is none.
        total_unit: theirs, in lower case. It may be empty.
        under_range: by scan, the value of an APS's channel below its sizes. Otherwise 0.
        density: by scan, in g/cm3. NaN where there is none.
    """

    header: dict[str, str]
    sizes: list[float]
    size_unit: SizeUnit | None
    bounds: list[float]
    is_aerodynamic: bool
    values: pd.DataFrame
    time_text: pd.Series
    flagged: Mask
    totals: Array
    total_unit: str
    under_range: Array
    density: Array


@dataclass(frozen=True)
class _Rows:
    """A table as text with a scan in each line, by the number that messages give that line."""

    headings: list[str]
    separator: str
    lines: dict[int, str]

    def columns(self, heading: re.Pattern[str]) -> list[int]:
        return [column for column, text in enumerate(self.headings) if heading.fullmatch(text)]


def find_tables(lines: list[str], path: Path) -> list[Table]:
    """The tables that have any scans."""
    separators = {}
    for index, line in enumerate(lines):
        match = TABLE_START.match(line)
        if match:
            separators[index] = match["separator"]
    if not 0 < len(separators) <= _MAX_TABLES:
        raise UserError(
            f'{path} must have from 1 to {_MAX_TABLES:,} tables that start with "Sample #" or "Scan Number".'
        )

    starts = list(separators)
    stops = [*starts[1:], len(lines)]
    previous_start = 0
    tables = []
    for start, stop in zip(starts, stops, strict=True):
        separator = separators[start]
        rows = _scan_rows(lines[start:stop], separator, start + 1, path)
        if rows.lines:
            above = lines[max(previous_start, start - _MAX_HEADER_LINES) : start]
            tables.append(_parse(rows, _header(above, separator), _bounds(above, separator), path))
        previous_start = start
    return tables


def _header(lines: list[str], separator: str) -> dict[str, str]:
    header = {}
    for line in lines:
        cells = split_line(line[:_MAX_HEADER_CHARACTERS], separator)
        filled = [cell.lower() for cell in cells if cell]
        if len(filled) > 1:
            header[filled[0]] = filled[1]
    return header


def _bounds(lines: list[str], separator: str) -> list[float]:
    """The edges in an OPS's rows of lower and upper bounds. Those corrected for the refractive index come last."""
    rows = {}
    for line in lines:
        key, *cells = [cell for cell in split_line(line, separator) if cell] or [""]
        if key[:2] in ("LB", "UB") and cells and all(map(_SIZE.fullmatch, cells)):
            rows[key[:2]] = [_size(cell) for cell in cells]
    if len(rows) < 2:
        return []
    return [*rows["LB"], rows["UB"][-1]]


def _size(heading: str) -> float:
    return float(heading.replace(",", "."))


def _scan_rows(lines: list[str], separator: str, line_number: int, path: Path) -> _Rows:
    """The scans of the table in `lines`, which starts at that line of the file."""
    headings = [cell.lower() for cell in split_line(lines[0], separator)]
    is_by_row = any(_TIME.fullmatch(heading) for heading in headings)
    if is_by_row:
        body = lines[1:]
        first_number = line_number + 1
    else:
        headings, body = _transposed(lines, separator, path)
        separator = "\t"
        first_number = 1

    escaped = re.escape(separator)
    scan_number = re.compile(rf'[" {escaped}]*\d+"? *{escaped}')
    numbered = enumerate(body, start=first_number)
    scans = {number: line for number, line in numbered if scan_number.match(line)}
    return _Rows(headings, separator, scans)


def _transposed(lines: list[str], separator: str, path: Path) -> tuple[list[str], list[str]]:
    """The headings of an export by column, and each of its scans as a line with tabs."""
    distribution = takewhile(lambda line: not _RAW_DATA.match(line), lines)
    rows = [split_line(line, separator) for line in distribution if line.strip(f" {separator}")]
    width = len(rows[0])
    if len(rows) * width > MAX_VALUES or len(rows) > MAX_COLUMNS:
        raise UserError(f"{path} is too large for an export by column. Export it by row.")
    filled_width = len([cell for cell in rows[0] if cell])
    for row in rows:
        if _SIZE.fullmatch(row[0]) and len(row) < filled_width:
            raise UserError(f"{path}: the row of {row[0]} nm is cut off.")

    first_column, *scans = zip_longest(*(row[:width] for row in rows), fillvalue="")
    headings = [cell.lower() for cell in first_column]
    if not any(heading.startswith("total") for heading in headings):
        raise UserError(f"{path} is cut off: it ends before its row of totals.")
    return headings, ["\t".join(scan) for scan in scans]


def _parse(rows: _Rows, header: dict[str, str], bounds: list[float], path: Path) -> Table:
    size_columns = _size_columns(rows)
    times = rows.columns(_TIME)[:2]
    _check_columns(rows, size_columns, times, path)
    sizes = [_size(rows.headings[column]) for column in size_columns]
    if bounds and not _lie_between(sizes, bounds):
        raise UserError(f"{path}: its rows LB and UB are not the edges of its size channels.")
    others = [_STATUS, _TOTAL, _DENSITY, _UNDER_RANGE, _AERODYNAMIC]
    textual = times + [column for heading in others for column in rows.columns(heading)]
    cells = _read_cells(rows, size_columns, textual, path)
    texts = cells[textual].fillna("").astype("str").apply(lambda column: column.str.strip())

    def numbers(heading: re.Pattern[str], default: str) -> Array:
        found = rows.columns(heading)
        return lenient_numbers(texts[found[0]] if found else pd.Series(default, texts.index)).to_numpy()

    aerodynamic = rows.columns(_AERODYNAMIC)
    if aerodynamic:  # An APS names its quantity in each row.
        header = header | {"units": " and ".join(texts[aerodynamic[0]].str.lower().unique()[:3])}
    is_in_um = aerodynamic or bounds or header.get("instrument model") == "3330"
    flagged = np.zeros(len(texts), bool)
    for column in rows.columns(_STATUS):
        flagged |= reports_fault(texts[column]).to_numpy()
    time_text = texts[times[0]]
    if len(times) > 1:
        time_text = with_time_of_day(time_text, texts[times[1]])
    channel_names = [f"channel {number + 1}" for number in range(len(sizes))]
    return Table(
        header=header,
        sizes=sizes,
        size_unit="um" if is_in_um else None,
        bounds=bounds,
        is_aerodynamic=bool(aerodynamic),
        values=numbers_in(cells[size_columns].set_axis(channel_names, axis=1), path),
        time_text=time_text,
        flagged=flagged,
        totals=numbers(_TOTAL, ""),
        total_unit=_total_unit(rows, texts),
        under_range=numbers(_UNDER_RANGE, "0"),
        density=numbers(_DENSITY, header.get("density", "")),
    )


def _size_columns(rows: _Rows) -> list[int]:
    """Those of the distribution. Raw counts may follow it, under the same sizes again or under "Raw Data"."""
    headings = takewhile(lambda heading: not _RAW_DATA.match(heading), rows.headings)
    columns = [column for column, heading in enumerate(headings) if _SIZE.fullmatch(heading)]
    for count, column in enumerate(columns[1:], start=1):
        if rows.headings[column] == rows.headings[columns[0]]:
            return columns[:count]
    return columns


def _lie_between(sizes: list[float], bounds: list[float]) -> bool:
    if len(bounds) != len(sizes) + 1:
        return False
    return all(0 < low < size < high for size, (low, high) in zip(sizes, pairwise(bounds), strict=True))


def _total_unit(rows: _Rows, texts: pd.DataFrame) -> str:
    """It is in the heading, or for an APS behind each total."""
    for column in rows.columns(_TOTAL):
        unit = _UNIT_IN_BRACKETS.search(f"{rows.headings[column]} {texts[column].iloc[0].lower()}")
        if unit:
            return unit[1][:20]
    return ""


def _check_columns(rows: _Rows, sizes: list[int], times: list[int], path: Path) -> None:
    if not sizes or not times or len(rows.headings) > MAX_COLUMNS:
        raise UserError(
            f"{path}: a table has no dates or no size channels. Export the distribution, not the statistics alone."
        )
    strays = set(range(sizes[0], sizes[-1])) - set(sizes)
    for column in (sizes[0] - 1, sizes[-1] + 1):
        is_garbled = column < len(rows.headings) and re.match(r"[^a-z<>_]*\d", rows.headings[column])
        if is_garbled and rows.headings[column] != rows.headings[sizes[0]]:
            strays.add(column)
    if strays:
        heading = rows.headings[min(strays)][:40]
        raise UserError(f'{path}: the heading "{heading}" lies among the sizes, and is not one.')
    fewest_separators = min(sizes[-1] + 1, len(rows.headings) - 1)
    for number, line in rows.lines.items():
        if line.count(rows.separator) < fewest_separators:
            raise UserError(f"{path}, line {number}: the row is cut off.")


def _read_cells(rows: _Rows, numeric: list[int], textual: list[int], path: Path) -> pd.DataFrame:
    """Those columns, by line number."""
    width = len(rows.headings)
    # Scans may leave out their last cells, so a blank row in front tells pandas the full width.
    blank_row = rows.separator * (width - 1) + " "
    cells = split_rows(
        Lines([0, *rows.lines], [blank_row, *rows.lines.values()]),
        rows.separator,
        path,
        names=range(width),
        usecols=numeric + textual,
        index_col=False,
        dtype=dict.fromkeys(textual, str),
        na_values=dict.fromkeys(numeric + textual, _GAPS),
    )
    return cells.iloc[1:]
