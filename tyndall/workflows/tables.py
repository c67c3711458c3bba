"""Tables of numbers, as people type them and as spreadsheets save them."""

import csv
import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tyndall.core.errors import UserError
from tyndall.workflows.text import read_text

MAX_MEGABYTES = 20
_MAX_LINE = 10_000
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_DECIMAL_COMMAS = re.compile(r"[^\s,.]+(,\d[^\s,.]*)?(\s+[^\s,.]+(,\d[^\s,.]*)?)+")


@dataclass(frozen=True)
class Table:
    """`header` is the last row of text above the numbers, in lower case. `lines` gives each row's line in the file."""

    header: list[str]
    values: NDArray[np.float64]
    lines: NDArray[np.int64]


def read_numbers(path: Path) -> Table:
    """Columns parted by spaces, tabs, commas or semicolons. Titles, empty rows and # comments are passed over."""
    header: list[str] = []
    rows: dict[int, list[str]] = {}
    for number, line in enumerate(read_text(path, MAX_MEGABYTES).splitlines(), start=1):
        if len(line) > _MAX_LINE:
            raise UserError(f"{path}, line {number}: over {_MAX_LINE:,} characters long. Is this the right file?")
        data, _, comment = line.partition("#")
        cells = _cells(data)
        if cells and (rows or 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > max(len(cells), 2)):
            rows[number] = cells
        elif not rows:
            header = [cell.lower() for cell in cells or _cells(comment)] or header
    if not rows:
        raise UserError(f"{path} has no rows of numbers.")

    width = len(next(iter(rows.values())))
    marks: dict[str, int] = {}
    for number, cells in rows.items():
        for cell in cells:
            if not _NUMBER.fullmatch(cell) or not math.isfinite(float(cell.replace(",", "."))):
                raise UserError(f'{path}, line {number}: "{cell}" is not a finite number. Mend or delete that line.')
            marks |= {mark: number for mark in ".," if mark in cell and mark not in marks}
        if len(cells) != width:
            raise UserError(f"{path}, line {number}: {len(cells)} values, where the first row has {width}.")
    if len(marks) > 1:
        raise UserError(
            f"{path} has numbers with a point (line {marks['.']}) and with a comma (line {marks[',']}). "
            "Use one decimal mark, and no thousands separator."
        )
    values = [[float(cell.replace(",", ".")) for cell in cells] for cells in rows.values()]
    return Table(header, np.array(values), np.array(list(rows)))


def _cells(line: str) -> list[str]:
    line = line.replace("\N{MINUS SIGN}", "-").replace("\0", "").strip()
    delimiter = next((mark for mark in ";|" if mark in line), None)
    if delimiter is None and "," in line and "\t" not in line and not _DECIMAL_COMMAS.fullmatch(line):
        delimiter = ","
    if delimiter is None and "\t" in line and not re.search(r"\d +[\d.+-]", line):
        delimiter = "\t"
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) if delimiter else line.split()
    cells = [cell.strip().strip('"') for cell in cells]
    filled = [i for i, cell in enumerate(cells) if cell]
    return cells[filled[0] : filled[-1] + 1] if filled else []
