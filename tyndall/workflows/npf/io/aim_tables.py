"""Finding and parsing the tables in a text export of TSI's Aerosol Instrument Manager.

Lines of a key and a value come first. The table after them has a scan in each row, or in each
column. The whole header comes again wherever the instrument was restarted.
"""

import io
import re
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.table import MAX_COLUMNS, MAX_VALUES, numbers_in, split_line
from tyndall.kernels.arrays import Mask
from tyndall.workflows.npf.io.faults import raise_if_passing

TABLE_START = re.compile(
    r'^[",;\t ]*(?:Sample #|Scan Number)"? *(?P<separator>[,;\t|])',
    re.IGNORECASE | re.MULTILINE,
)

_SIZE = re.compile(r"\d+([.,]\d*)?([eE][+-]?\d+)?")
_TIME = re.compile(r"date|start time|datetime sample start")
_STATUS = re.compile(r"status flag|instrument errors|detector status|classifier errors")
_GOOD_STATUS = ["", "normal scan"]
_MAX_TABLES = 10_000
_MAX_HEADER_LINES = 100
_MAX_HEADER_CHARACTERS = 200


@dataclass(frozen=True)
class Table:
    """One table as the file has it.

    Attributes:
        header: the keys and values above it, in lower case.
        diameter_nm: the headings of its size channels.
        values: by (scan, channel), in the header's units.
        time_text: each scan's date and time. Its index is the line in the file, or in an export
            by column the scan's number.
        flagged: the scans for which the instrument reported a fault.
    """

    header: dict[str, str]
    diameter_nm: list[float]
    values: pd.DataFrame
    time_text: pd.Series
    flagged: Mask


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
            tables.append(_parse(rows, _header(above, separator), path))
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
    rows = [split_line(line, separator) for line in lines if line.strip(f" {separator}")]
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


def _parse(rows: _Rows, header: dict[str, str], path: Path) -> Table:
    sizes = rows.columns(_SIZE)
    times = rows.columns(_TIME)
    statuses = rows.columns(_STATUS)
    _check_columns(rows, sizes, times, path)
    cells = _read_cells(rows, sizes, times + statuses, path)

    texts = cells[times + statuses].fillna("").astype("str")
    texts = texts.apply(lambda column: column.str.strip())
    is_good = texts[statuses].map(str.lower).isin(_GOOD_STATUS).all(axis=1)
    channel_names = [f"channel {number + 1}" for number in range(len(sizes))]
    return Table(
        header=header,
        diameter_nm=[float(rows.headings[column].replace(",", ".")) for column in sizes],
        values=numbers_in(cells[sizes].set_axis(channel_names, axis=1), path),
        time_text=texts[times].agg(" ".join, axis=1),
        flagged=~is_good.to_numpy(),
    )


def _check_columns(rows: _Rows, sizes: list[int], times: list[int], path: Path) -> None:
    if not sizes or not times or len(rows.headings) > MAX_COLUMNS:
        raise UserError(
            f"{path}: a table has no dates or no size channels. Export the distribution, not the statistics alone."
        )
    strays = set(range(sizes[0], sizes[-1])) - set(sizes)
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
    try:
        cells = pd.read_csv(
            io.StringIO("\n".join([blank_row, *rows.lines.values()])),
            sep=rows.separator,
            names=range(width),
            header=None,
            usecols=numeric + textual,
            dtype=dict.fromkeys(textual, str),
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
        return cells[1:].set_axis(list(rows.lines))
    except ValueError as error:
        raise_if_passing(error)
        raise UserError(f"{path}: its table is garbled ({str(error)[:100]}).") from None
