"""Tables of numbers, as people type them and as spreadsheets save them."""

import csv
import math
import re
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tyndall.core.errors import UserError
from tyndall.io.text import read_text

MAX_MEGABYTES = 20
_MAX_LINE = 10_000
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A)")  # A spreadsheet's #DIV/0! is a faulty cell.
_MEANT_AS_NUMBER = re.compile(r"^[+-]?\.?\d|^(nan|n/a|-?inf|#.*)$", re.IGNORECASE)
_UNIT = re.compile(r"[(\[].*[)\]]|[nuµμmc]?m|%|-?|s|kg|\S+/\S+")
_DECIMAL_COMMAS = re.compile(r"[^\s,.]+(,\d[^\s,.]*)?(\s+[^\s,.]+(,\d[^\s,.]*)?)+")


@dataclass(frozen=True)
class Table:
    """`header` is the last row of text above the numbers, in lower case. `rows` are by their line in the file."""

    path: Path
    header: list[str]
    rows: dict[int, list[str]]

    @cached_property
    def width(self) -> int:
        """The commonest length of a row, so that a faulty first row is the one blamed."""
        return statistics.mode(map(len, self.rows.values()))

    @property
    def names(self) -> list[str]:
        """The header by column. Where spaces part it, a unit such as "(nm)" belongs to the word before."""
        return re.split(r"\0(?![(\[])", "\0".join(self.header))

    def named(self, pattern: str) -> list[int]:
        """The columns whose names hold that pattern."""
        return [i for i, name in enumerate(self.names) if re.search(pattern, name)]

    def pick(self, **patterns: str) -> list[int]:
        """A column for each pattern: by name if the header tells them all, and otherwise in the order given."""
        found = [self.named(pattern) if len(self.names) >= self.width else [] for pattern in patterns.values()]
        named = [places[0] if len(places) == 1 else None for places in found]
        if len(self.names) == self.width == len(named):
            spare = [place for place in range(self.width) if place not in named]
            in_order = all(place in (None, i) for i, place in enumerate(named))
            named = [
                spare.pop(0) if place is None and (in_order or named.count(None) == 1) else place for place in named
            ]
        elif self.width == len(named) and None in named:
            return [*range(self.width)]
        columns = [place for place in named if place is not None]
        if len(set(columns)) < len(named):
            raise UserError(f"{self.path} has {self.width} columns. It needs {', '.join(patterns)}: head them so.")
        return columns

    def require(self, valid: NDArray[np.bool_], rule: str) -> None:
        """Blame the first row that is not `valid`."""
        if not valid.all():
            raise UserError(f"{self.path}, line {list(self.rows)[np.argmin(valid)]}: {rule}.")

    def numbers(self, columns: Sequence[int]) -> NDArray[np.float64]:
        """Those columns. The others may hold text, and may be left empty at a row's end."""
        width = max(self.width, len(self.names)) if len(columns) <= len(self.names) else self.width
        marks: dict[str, int] = {}
        values = []
        for line, cells in self.rows.items():
            for cell in (cells[i] for i in columns if i < len(cells)):
                if not _NUMBER.fullmatch(cell) or not math.isfinite(float(cell.replace(",", "."))):
                    raise UserError(f'{self.path}, line {line}: "{cell}" is not a finite number. Mend or delete it.')
                marks |= {mark: line for mark in ".," if mark in cell and mark not in marks}
            if not max(columns) < len(cells) <= width:
                raise UserError(f"{self.path}, line {line}: {len(cells)} values, where {width} are expected.")
            values.append([float(cells[i].replace(",", ".")) for i in columns])
        if len(marks) > 1:
            raise UserError(
                f"{self.path} has numbers with a point (line {marks['.']}) and with a comma (line {marks[',']}). "
                "Use one decimal mark, and no thousands separator."
            )
        return np.array(values)


def read_table(path: Path, rewrite: Callable[[str], str] = str) -> Table:
    """Columns parted by spaces, tabs, commas or semicolons. Titles, empty rows and # comments are passed over.

    `rewrite` turns a line of a format with its own way of writing numbers into such a row.
    """
    header: list[str] = []
    rows: dict[int, list[str]] = {}
    indents: dict[int, int] = {}
    for number, line in enumerate(read_text(path, MAX_MEGABYTES).splitlines(), start=1):
        if len(line) > _MAX_LINE:
            raise UserError(f"{path}, line {number}: over {_MAX_LINE:,} characters long. Is this the right file?")
        data, *comment = _COMMENT.split(rewrite(line), maxsplit=1)
        indent, cells = _cells(data)
        if cells and (rows or _starts_numbers(cells, header, parted=bool(re.search(r"[,;|]|^\t|\t$", data)))):
            rows[number], indents[number] = cells, indent
        elif not rows and (words := [cell.lower() for cell in cells or _cells("".join(comment))[1]]):
            is_units = len(words) == len(header) and all(map(_UNIT.fullmatch, words))
            header = [" ".join(pair) for pair in zip(header, words, strict=True)] if is_units else words
    if not rows:
        raise UserError(f"{path} has no rows of numbers, in two columns or more.")
    # A table may start in any column, but a row whose first cells are empty must not slide left.
    usual, width = statistics.mode(indents.values()), Table(path, header, rows).width
    return Table(
        path,
        header,
        {line: [""] * min(indents[line] - usual, width - len(cells)) + cells for line, cells in rows.items()},
    )


def _starts_numbers(cells: list[str], header: list[str], parted: bool) -> bool:
    """Whether this is the first row of numbers, perhaps a faulty one, and not a title or header."""
    numeric = [bool(_NUMBER.fullmatch(cell)) for cell in cells]
    if 2 * sum(numeric) > max(len(cells), 2) or sum(numeric[:3]) == 3:
        return True
    faulty = len(cells) == len(header) or all(map(_MEANT_AS_NUMBER.search, cells))
    return any(numeric[:2]) and (faulty if len(cells) > 1 else parted and len(header) > 1)


def _cells(line: str) -> tuple[int, list[str]]:
    """How many empty cells a line starts with, and the rest up to its last that is filled."""
    tabs = len(line) - len(line.lstrip("\t"))
    line = line.replace("\N{MINUS SIGN}", "-").replace("\0", "").strip()
    delimiter = next((mark for mark in ";|" if mark in line), None)
    if delimiter is None and "," in line and "\t" not in line and not _DECIMAL_COMMAS.fullmatch(line):
        delimiter = ","
    if delimiter is None and "\t" in line and not re.search(r"\d +[\d.+-]", line):
        delimiter = "\t"
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) if delimiter else line.split()
    cells = [cell.strip().strip('"') for cell in cells]
    filled = [i for i, cell in enumerate(cells) if cell]
    return (tabs + filled[0], cells[filled[0] : filled[-1] + 1]) if filled else (0, [])
