"""Telling the lines that end a table, such as totals and remarks, from rows of data.

Where a line could be either, it is a row. A faulty row gets a message, but a footer is passed over.
"""

import re
from dataclasses import dataclass

from tyndall.io.table.cells import is_meant_as_number

_END_OF_LABEL = r"[ :.=]*(\(.*\))?"
_TOTAL = re.compile(rf"(grand |sub-?)?(totals?|sum(me)?|gesamt){_END_OF_LABEL}", re.IGNORECASE)
_STATISTIC = re.compile(
    rf"(grand )?(mean|average|avg|median|min(imum)?|max(imum)?|st(d|\.)? ?dev\w*|std|count){_END_OF_LABEL}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class RowPattern:
    """What a row of data looks like, going by the table's first.

    Attributes:
        number_columns: the places where the first row has a number.
        width: the number of headings.
    """

    number_columns: list[int]
    width: int

    @classmethod
    def of(cls, first_row: list[str], width: int) -> "RowPattern":
        """The pattern of a table whose first row has those cells."""
        return cls([place for place, cell in enumerate(first_row) if is_meant_as_number(cell)], width)

    def has_a_number(self, cells: list[str]) -> bool:
        """Whether a line has a number in any column where the first row has one."""
        return any(map(is_meant_as_number, self._in_number_columns(cells)))

    def is_surely_data(self, cells: list[str]) -> bool:
        """Whether a line is a row, so that no footer can start above it. It may lack its first number."""
        if not self.starts_with_a_number:
            return False
        if is_meant_as_number(cells[0]):
            return True
        first, *others = self._in_number_columns(cells)
        has_words_for_numbers = any(cell and not is_meant_as_number(cell) for cell in others)
        if _is_label(_first_filled(cells)) or has_words_for_numbers:
            return False
        numbers = sum(map(is_meant_as_number, cells))
        return numbers >= 2 and (not first or 2 * numbers >= len(self.number_columns))

    def opens_a_footer(self, cells: list[str]) -> bool:
        """Whether a line that follows an empty one is unlike a row, and not just a row with a mistyped first cell."""
        if not self.starts_with_a_number:
            return False
        if _is_label(cells[0]):
            return True
        others = self._in_number_columns(cells)[1:]
        if not others:
            return not self._has_digits_in_place(cells)
        return not all(map(is_meant_as_number, others))

    def is_total(self, cells: list[str]) -> bool:
        """Whether a line is labelled as a total or another statistic, and lacks a number that a row would have."""
        label = _first_filled(cells)
        expected = self._in_number_columns(cells)
        numbers = sum(map(is_meant_as_number, expected))
        if _TOTAL.fullmatch(label):
            return numbers < len(expected)
        if not _STATISTIC.fullmatch(label):
            return False
        if self.starts_with_a_number or label in expected:
            return numbers < len(expected)
        # In a column of names, "max" may be that of a row that leaves a cell empty.
        return bool(expected) and 2 * numbers <= len(expected)

    def is_remark(self, cells: list[str]) -> bool:
        """Whether a line has only words, in a table of numbers."""
        if not self.number_columns or self.has_a_number(cells) or self._has_digits_in_place(cells):
            return False
        if self.starts_with_a_number:
            return True
        # Where rows start with words, one that only lacks its numbers is still a row.
        return sum(map(bool, cells)) <= max(self.width // 3, 1)

    @property
    def starts_with_a_number(self) -> bool:
        """Whether the first cell of a row is a number or a date."""
        return 0 in self.number_columns

    def _in_number_columns(self, cells: list[str]) -> list[str]:
        return [cells[place] if place < len(cells) else "" for place in self.number_columns]

    def _has_digits_in_place(self, cells: list[str]) -> bool:
        """Whether a line has several cells, with a digit wherever the first row has a number."""
        has_several_cells = sum(map(bool, cells)) > 1
        return has_several_cells and all(re.search(r"\d", cell) for cell in self._in_number_columns(cells))


def _first_filled(cells: list[str]) -> str:
    return next(filter(None, cells), "")


def _is_label(cell: str) -> bool:
    """Such as "Total" or "Points:"."""
    return bool(_TOTAL.fullmatch(cell) or _STATISTIC.fullmatch(cell)) or cell.endswith((":", "="))
