"""The rows under a header: leaving out the lines that are not data, and splitting the rest into cells."""

import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.table.cells import is_meant_as_number, is_units_row, split_line
from tyndall.io.table.header import MAX_LINES_ABOVE, Header

Lines = dict[int, str]
"""Text by its line in the file."""

_TOTAL = re.compile(
    r"(grand |sub-?)?(totals?|sum(me)?|gesamt|mean|average|avg|median|min(imum)?|max(imum)?"
    r"|st(d|\.)? ?dev\w*|std|count)[ :.=]*(\(.*\))?",
    re.IGNORECASE,
)
_MOST_LINES_IN_A_CELL = 100


class Body:
    """The data lines of a table, in batches.

    Left out are empty lines, comments, a footer, and a header that repeats where files were joined, with its title.
    Any other line is data, so that a faulty row gets a message and is never dropped.

    Attributes:
        footer: the cells of the lines after the data, such as a row of totals. It is filled once the lines have ended.
    """

    def __init__(self, blocks: Iterable[list[str]], header: Header) -> None:
        self.footer: list[list[str]] = []
        self._blocks = blocks
        self._header = header
        self._blank = f' \t"{header.separator}'
        self._title = {line.strip(self._blank) for line in header.above.split("\n")}
        self._number_columns: list[int] | None = None

    def batches(self, rows: int) -> Iterator[Lines]:
        """Up to `rows` lines at a time."""
        waiting: list[tuple[int, str]] = []
        after_header = False
        headings = self._header.text.strip(self._blank)
        for number, line in self._filled_lines():
            if headings and headings in line and line.strip(self._blank) == headings:
                self._drop_ending(waiting)
                after_header = True
                continue
            if after_header:
                after_header = False
                if is_units_row(self._cells(line)):
                    continue
            waiting.append((number, line))
            if len(waiting) >= rows + MAX_LINES_ABOVE:  # The last lines wait, since they may prove to be a footer.
                yield dict(waiting[:rows])
                del waiting[:rows]
        self.footer = self._drop_ending(waiting)
        for start in range(0, len(waiting), rows):
            yield dict(waiting[start : start + rows])

    def _filled_lines(self) -> Iterator[tuple[int, str]]:
        """Lines that are neither empty nor comments. A quoted cell that spans lines makes them one."""
        lines = enumerate((line for block in self._blocks for line in block), start=1)
        for number, line in lines:
            if number < self._header.first_row or not line.strip(self._blank):
                continue
            if '"' in line and line.count('"') % 2:
                line = self._with_rest_of_cell(line, lines)
            if line[0] == "#" and not self._has_numbers(self._cells(line)):
                continue
            if self._number_columns is None:
                cells = self._cells(line)
                self._number_columns = [place for place, cell in enumerate(cells) if is_meant_as_number(cell)]
            yield number, line

    def _with_rest_of_cell(self, line: str, lines: Iterator[tuple[int, str]]) -> str:
        opens_a_cell = line[: line.replace('""', "  ").rfind('"')].rstrip(" ")[-1:] in ("", self._header.separator)
        if not opens_a_cell:
            return line
        for _ in range(_MOST_LINES_IN_A_CELL):
            _, more = next(lines, (0, None))
            if more is None:
                break
            line += "\n" + more
            if more.count('"') % 2:
                break
        return line

    def _cells(self, line: str) -> list[str]:
        return split_line(line, self._header.separator)

    def _has_numbers(self, cells: list[str]) -> bool:
        """Whether the row has a number in any column where the first row has one."""
        if self._number_columns is None:
            return len(cells) == len(self._header.cells) and any(map(is_meant_as_number, cells))
        return any(is_meant_as_number(cells[place]) for place in self._number_columns if place < len(cells))

    def _drop_ending(self, waiting: list[tuple[int, str]]) -> list[list[str]]:
        """Take off the last lines that are a footer or the next file's title, and return their cells."""
        start = len(waiting)
        for place in reversed(range(1, len(waiting))[-MAX_LINES_ABOVE:]):
            number, line = waiting[place]
            cells = self._cells(line)
            if self._starts_as_data(cells) and line.strip(self._blank) not in self._title:
                break
            is_set_apart = number > waiting[place - 1][0] + 1 and 0 in (self._number_columns or [])
            is_next_to_the_ending = start == place + 1
            if (is_set_apart and not self._fills_a_row(cells)) or (
                is_next_to_the_ending and self._is_no_data(line, cells)
            ):
                start = place
        ending = [self._cells(line) for _, line in waiting[start:]]
        del waiting[start:]
        return ending

    def _starts_as_data(self, cells: list[str]) -> bool:
        return 0 in (self._number_columns or []) and is_meant_as_number(cells[0])

    def _fills_a_row(self, cells: list[str]) -> bool:
        """Whether the other cells are as in a row of data, so that the first is more likely a typing error."""
        if _TOTAL.fullmatch(cells[0]) or cells[0].endswith((":", "=")):
            return False
        others = (self._number_columns or [])[1:]
        if not others:
            return self._has_digits_in_place(cells)
        return all(place < len(cells) and is_meant_as_number(cells[place]) for place in others)

    def _has_digits_in_place(self, cells: list[str]) -> bool:
        """Whether this has several cells, with a digit wherever the first row has a number."""
        columns = self._number_columns or []
        if sum(map(bool, cells)) < 2 or len(cells) <= max(columns, default=0):
            return False
        return all(re.search(r"\d", cells[place]) for place in columns)

    def _is_no_data(self, line: str, cells: list[str]) -> bool:
        if line.strip(self._blank) in self._title:
            return True
        columns = self._number_columns or []
        filled = [cell for cell in cells if cell]
        lacks_a_number = any(place >= len(cells) or not is_meant_as_number(cells[place]) for place in columns)
        if filled and _TOTAL.fullmatch(filled[0]) and lacks_a_number:
            return True
        if not columns or self._has_numbers(cells) or self._has_digits_in_place(cells):
            return False
        # Where rows start with words, one that only lacks its numbers is still a row.
        return 0 in columns or len(filled) <= max(len(self._header.cells) // 3, 1)


def split_rows(lines: Lines, separator: str, path: Path, **options: Any) -> pd.DataFrame:
    """Cells by pandas' parser, to which `options` go. The index is the line."""
    try:
        frame = pd.read_csv(
            io.BytesIO("\n".join(lines.values()).encode()),
            sep=r"\s+" if separator == " " else separator,
            header=None,
            keep_default_na=False,
            low_memory=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            **options,
        )
    except ValueError as error:
        raise _explained(error, lines, path) from None
    if len(frame) != len(lines):
        raise _open_quote(lines, path)
    if not isinstance(frame.index, pd.RangeIndex):  # pandas took the first row's surplus for an index.
        raise too_many_values(path, next(iter(lines)))
    return frame.set_axis(list(lines))


def too_many_values(path: Path, line: int) -> UserError:
    """The refusal of a row that is longer than its header."""
    return UserError(f"{path}, line {line}: there are more values than the header has names.")


def _explained(error: ValueError, lines: Lines, path: Path) -> Exception:
    message = str(error).strip()
    if "out of memory" in message:
        return MemoryError(message)
    surplus = re.search(r"Expected \d+ fields in line (\d+)", message)
    if surplus and int(surplus[1]) <= len(lines):
        return too_many_values(path, list(lines)[int(surplus[1]) - 1])
    if "EOF inside string" in message:
        return _open_quote(lines, path)
    return UserError(f"{path}, from line {next(iter(lines))}: this is not a whole table ({message[:200]}).")


def _open_quote(lines: Lines, path: Path) -> UserError:
    odd = [number for number, line in lines.items() if line.count('"') % 2]
    line = odd[0] if odd else next(iter(lines))
    return UserError(f"{path}, line {line}: a quote is opened, and not closed.")
