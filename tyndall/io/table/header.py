"""Where a table starts in its file, and how its cells are separated."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise, zip_longest
from pathlib import Path

from tyndall.core.errors import UserError
from tyndall.io.table import cells as cell_rules
from tyndall.io.table.cells import SEPARATORS, separator_of, split_line, trimmed
from tyndall.io.text import line_blocks

MAX_COLUMNS = 5000
MAX_LINES_ABOVE = 300
_LINES_BELOW_A_HEADER = 50
_COMMENT = re.compile(
    r"""(?<![(\[])                  # not a unit, as in (#/cm3)
    (?! (?<=[A-Za-z]\ )\#\d )       # not a name, as in Sample #2
    \#
    (?! [A-Z/0]+[!?] | N/A )        # not a spreadsheet's faulty cell, as #DIV/0! is""",
    re.VERBOSE,
)

Naming = Callable[[str], str | None]
"""The proper name of a column, from its heading, or None for a column of another kind."""


class NoHeaderError(UserError):
    """No line of a file has any of the headings that were looked for."""


@dataclass(frozen=True)
class Header:
    """The start of a table. Lines count from 1.

    Attributes:
        separator: one of `SEPARATORS`.
        line: the line of the headings, or 0 if there are none.
        cells: the headings.
        above: the text before them.
        first_row: the first line that may hold data.
        units: the cells of the units row under the headings, without brackets. Empty if there is no such row.
        text: the headings' line as it stands, by which a repeat of it is known.
    """

    separator: str
    line: int
    cells: list[str]
    above: str
    first_row: int
    units: list[str] = field(default_factory=list)
    text: str = ""


def find_header(path: Path, naming: Naming) -> Header:
    """The first line with the most headings that `naming` knows."""
    with closing(line_blocks(path)) as blocks:
        lines = list(islice(chain.from_iterable(islice(blocks, 4)), MAX_LINES_ABOVE))
    most_known = 0
    best_place = 0
    best_separator = ","
    for place, line in enumerate(lines):
        if most_known and place > best_place + _LINES_BELOW_A_HEADER:
            break
        for separator in _separators_in(line):
            headings = split_line(line, separator)[: MAX_COLUMNS + 1]
            known = sum(naming(heading) is not None for heading in headings)
            if known > most_known:
                most_known = known
                best_place = place
                best_separator = separator
    if not most_known:
        raise NoHeaderError(f"{path} has no header with the names of its columns.")

    headings = split_line(lines[best_place], best_separator)
    if len(headings) > MAX_COLUMNS:
        raise UserError(f"{path} is over the limit of {MAX_COLUMNS:,} columns.")
    _check_no_table_above([split_line(line, best_separator) for line in lines[:best_place]], headings, naming, path)
    first_row = best_place + 2
    units = []
    for number, line in enumerate(lines[best_place + 1 :], start=best_place + 2):
        row = split_line(line, best_separator)
        if cell_rules.is_units_row(row):
            units = [cell_rules.bare_unit(cell) for cell in row]
            first_row = number + 1
        if any(row):
            break
    above = "\n".join(lines[:best_place])
    return Header(best_separator, best_place + 1, headings, above, first_row, units, lines[best_place])


def _check_no_table_above(above: list[list[str]], headings: list[str], naming: Naming, path: Path) -> None:
    """Where tables were joined and a later one has more columns, the first must not be taken for a title."""
    known = {heading for heading in headings if naming(heading) and not cell_rules.is_meant_as_number(heading)}
    rows = [(number, row) for number, row in enumerate(above, start=1) if any(row)]
    rows = [(number, row) for number, row in rows if not cell_rules.is_units_row(row)]
    for (number, row), (_, next_row) in pairwise(rows):
        under_known = [cell for heading, cell in zip(row, next_row, strict=False) if heading in known]
        if sum(map(cell_rules.is_meant_as_number, under_known)) > 1:
            raise UserError(
                f"{path} has two tables with different columns, at lines {number} and {len(above) + 1}. "
                "Give them the same header, or a file each."
            )


def _separators_in(line: str) -> Iterator[str]:
    """A line with one heading has no separator, and counts as CSV."""
    return (separator for separator in SEPARATORS if separator == "," or separator in line)


def without_comment(line: str) -> str:
    """A line up to the # that starts a comment."""
    return _COMMENT.split(line, maxsplit=1)[0]


def find_numbers(lines: Iterable[str], path: Path) -> Header:
    """The start of a table that may have no header: its first row of numbers, under the last row of text."""
    above: list[str] = []
    headings: list[str] = []
    units: list[str] = []
    header_line = 0
    for number, line in enumerate(lines, start=1):
        data = without_comment(line)
        is_under_commas = header_line and separator_of(above[header_line - 1]) == ","
        separator = separator_of(data.strip() if is_under_commas else data)  # A tab after 200,350 separates nothing.
        row = trimmed(split_line(data, separator))
        if row and _starts_numbers(row, headings, is_separated=separator != " "):
            text = above[header_line - 1] if header_line else ""
            if separator != " " and _has_number_signs(text, separator, len(row)):
                headings = trimmed(split_line(text, separator))
            return Header(separator, header_line, headings, "\n".join(above), number, units, text)
        if not row:
            comment = line[len(data) + 1 :]
            row = trimmed(split_line(comment, separator_of(comment)))
        units_row = _units_under(above[header_line - 1], line) if header_line and row else []
        if len(units_row) == len(headings) > 0:
            units = units_row
        elif row:
            headings = row
            units = []
            header_line = number
        above.append(line)
    raise UserError(f"{path} has no rows of numbers, in two columns or more.")


def _has_number_signs(header_line: str, separator: str, width: int) -> bool:
    """Whether a # is no comment, as in "Bin #,Size,Count", since only the whole line heads every column."""
    before_sign = trimmed(split_line(without_comment(header_line), separator))
    whole = trimmed(split_line(header_line, separator))
    return 0 < len(before_sign) < width == len(whole)


def _units_under(header_line: str, line: str) -> list[str]:
    """The unit that `line` puts under each heading, which may be none. Empty if it is no row of units."""
    header_line, line = (text.lstrip(" ").removeprefix("#") for text in (header_line, line))
    separator = separator_of(header_line)
    units = split_line(line, separator)
    if not cell_rules.is_units_row(units):
        return []
    if separator == " ":
        return units
    pairs = zip_longest(split_line(header_line, separator), units, fillvalue="")
    return [unit for heading, unit in pairs if heading or unit]


def _starts_numbers(row: list[str], headings: list[str], is_separated: bool) -> bool:
    """Whether this is the first row of numbers, perhaps a faulty one, and not a title or a header."""
    numeric = [cell_rules.is_number(cell) for cell in row]
    mostly_numbers = 2 * sum(numeric) > max(len(row), 2)
    leading_numbers = 2 if is_separated else 3  # Notes may follow them.
    if mostly_numbers or sum(numeric[:leading_numbers]) == leading_numbers:
        return True
    if not any(numeric[:2]):
        return False
    if len(row) == 1:
        return is_separated and len(headings) > 1
    return len(row) == len(headings) or all(map(cell_rules.is_meant_as_number, row))
