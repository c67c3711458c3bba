"""A file in which several downloads were joined end to end.

Each has its own title and header, and they may differ in their columns, site or variable. So each
is handed to the table reader as a file of its own.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from tyndall.core.errors import UserError
from tyndall.io.table import Header, split_line
from tyndall.io.table.cells import SEPARATORS, is_meant_as_number
from tyndall.io.table.header import MAX_LINES_ABOVE
from tyndall.io.text import line_blocks

_CLOCK = re.compile(r"\d:\d\d")

Result = TypeVar("Result")

TimeColumn = Callable[[list[str]], int | None]
"""The place of the times, if these cells are a header, and otherwise None."""


@dataclass
class _Download:
    """Where a download starts, and how it is laid out. Lines count from 1."""

    first_line: int
    title: list[str]
    headings: list[str]
    separator: str
    time_column: int | None
    has_rows: bool = False

    def is_row(self, line: str) -> bool:
        """Whether a line is one of its rows, perhaps a faulty one, and not the next one's title."""
        cells = split_line(line, self.separator)
        if sum(map(is_meant_as_number, cells)) >= 2:
            return True
        return is_meant_as_number(self._time(cells)) or self._has_clock(cells)

    def is_surely_row(self, line: str) -> bool:
        """Whether a line has both numbers and a time of day in its place, as no title has."""
        cells = split_line(line, self.separator)
        return sum(map(is_meant_as_number, cells)) >= 2 and self._has_clock(cells)

    def _has_clock(self, cells: list[str]) -> bool:
        return _CLOCK.search(self._time(cells)) is not None

    def _time(self, cells: list[str]) -> str:
        if self.time_column is None or self.time_column >= len(cells):
            return ""
        return cells[self.time_column]


def read_downloads(
    path: Path,
    header: Header,
    time_column: TimeColumn,
    read: Callable[[Path], Result],
) -> list[Result]:
    """What `read` gives for each download in a file, whose first header is `header`.

    A download without rows is passed over. Messages name the joined file and its lines.
    """
    downloads = _find_downloads(path, header, time_column)
    if len(downloads) == 1 or not any(download.has_rows for download in downloads):
        return [read(path)]

    results = []
    with TemporaryDirectory() as folder, closing(line_blocks(path)) as blocks:
        lines = chain.from_iterable(blocks)
        part = Path(folder) / "download.csv"
        for download, length in zip(downloads, _lengths(downloads), strict=True):
            with part.open("w", encoding="utf-8") as file:
                file.writelines(line + "\n" for line in islice(lines, length))
            if not download.has_rows:
                continue
            try:
                results.append(read(part))
            except UserError as error:
                raise UserError(_relocated(str(error), part, path, download.first_line)) from error
    return results


def _lengths(downloads: list[_Download]) -> Iterator[int | None]:
    """The number of lines in each. The last runs to the end of the file."""
    for download, following in pairwise(downloads):
        yield following.first_line - download.first_line
    yield None


def _find_downloads(path: Path, header: Header, time_column: TimeColumn) -> list[_Download]:
    """Downloads with the same title and header count as one, which the table reader can join."""
    title = header.above.splitlines()
    downloads = [_Download(1, title, header.cells, header.separator, time_column(header.cells))]
    _check_title_has_no_rows(downloads[0], path)
    # Spaces would split a title into words, of which one may be "time".
    separators = [mark for mark in SEPARATORS if mark != " " or header.separator == " "]
    recent: deque[str] = deque(maxlen=MAX_LINES_ABOVE)
    for number, line in enumerate(chain.from_iterable(line_blocks(path)), start=1):
        if number <= header.line:
            continue
        current = downloads[-1]
        separator = _header_separator(line, separators, time_column)
        if separator is None:
            recent.append(line)
            if not current.has_rows:
                current.has_rows = current.is_row(line)
            continue

        title = _title(recent, current)
        headings = split_line(line, separator)
        if (title, headings, separator) != (current.title, current.headings, current.separator):
            first_line = number - len(title)
            downloads.append(_Download(first_line, title, headings, separator, time_column(headings)))
        recent.clear()
    return downloads


def _check_title_has_no_rows(first: _Download, path: Path) -> None:
    """If the first download has lost its header, all of it would pass for the second's title."""
    for number, line in enumerate(first.title, start=1):
        if first.is_surely_row(line):
            raise UserError(f"{path}, line {number}: this row has no header above it. Restore that.")


def _header_separator(line: str, separators: list[str], time_column: TimeColumn) -> str | None:
    """The separator with which a line is a header, or None if it is no header."""
    lower_case = line.lower()
    if "time" not in lower_case and "date" not in lower_case:  # This spares splitting every row.
        return None
    for separator in separators:
        if separator in line and time_column(split_line(line, separator)) is not None:
            return separator
    return None


def _title(lines: deque[str], earlier: _Download) -> list[str]:
    """Those of the lines before a header that come after the last row of the earlier download."""
    title: list[str] = []
    for line in reversed(lines):
        if earlier.is_row(line):
            break
        title.insert(0, line)
    return title


def _relocated(message: str, part: Path, path: Path, first_line: int) -> str:
    """A message about `part`, as one about the file in which that starts at `first_line`."""

    def in_joined_file(match: re.Match[str]) -> str:
        return f"line {int(match[1]) + first_line - 1}"

    message = re.sub(r"\bline (\d+)", in_joined_file, message)
    message = message.replace(f"{part}, line", f"{path}, line")
    return message.replace(str(part), f"{path} (from line {first_line})")
