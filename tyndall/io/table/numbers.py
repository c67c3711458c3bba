"""Cells as numbers: with a decimal point or comma, thousands separators, or a percent sign."""

from collections.abc import Container, Hashable
from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.kernels.arrays import Mask

_OTHER_MARK = {".": ",", ",": "."}
_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_SPACED_THOUSANDS = rf"[+-]?[1-9]\d{{0,2}}([{_SPACES}]\d{{3}})+([.,]\d*)?"
_HUNDREDS = r"[+-]?[1-9]\d\d"
_HUNDREDS_ABOVE_100 = r"[+-]?(10[1-9]|1[1-9]\d|[2-9]\d\d)"  # Percentages such as 98,125 may end in a whole 100.
_UNGROUPED_THOUSANDS = r"[+-]?\d{4,}"
_LONGEST_QUOTED_CELL = 60


def _decimal(mark: str) -> str:
    return rf"[+-]?(\d+[{mark}]\d*|[{mark}]\d+)([eE][+-]?\d+)?"


def _ambiguous(mark: str) -> str:
    """Such as 1,200."""
    return rf"[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}"


def _grouped(mark: str) -> str:
    """Such as 1,200, 1,200,000 or 1,200.5, where `mark` separates the thousands."""
    return rf"[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{_OTHER_MARK[mark]}]\d*)?"


class NumberReader:
    """Reads the slices of one table, which has one decimal mark throughout.

    1,200 is a thousand and more where another cell shows that commas separate thousands, or where its column
    otherwise holds whole hundreds. It is 1.2 where another cell has a decimal comma, or where semicolons separate the
    cells and its whole column has three decimals. Otherwise it is refused.

    Args:
        path: the file, for messages.
        lenient: a cell that is no number is NaN, and not an error.
        has_semicolons: the table was probably saved with decimal commas. So 1.200 is in doubt too, and hundreds
            alone do not settle 1,200.
    """

    def __init__(self, path: Path, lenient: bool = False, has_semicolons: bool = False) -> None:
        self._path = path
        self._lenient = lenient
        self._has_semicolons = has_semicolons
        self._decimal_lines: dict[str, int] = {}
        self._grouping_marks: set[str] = set()

    def read(self, frame: pd.DataFrame, in_percent: Container[Hashable] = ()) -> pd.DataFrame:
        """Floats, from a frame whose index is the line. 5% is 0.05, except in the columns `in_percent`."""
        parsed = frame.select_dtypes("number")
        self._note_fractions(parsed)
        values = frame
        if parsed.shape[1] < frame.shape[1]:
            text = frame.drop(columns=parsed.columns)
            values = pd.concat([parsed, self._from_text(text, in_percent)], axis=1)[frame.columns]
        array = values.to_numpy(float, copy=True)
        wrong = np.isinf(array)
        if wrong.any() and not self._lenient:
            row, column = np.argwhere(wrong)[0]
            cell = str(frame.iloc[row, column])[:_LONGEST_QUOTED_CELL]
            subject = _subject(frame.columns[column], cell)
            raise UserError(f"{self._path}, line {frame.index[row]}: {subject} is not a finite number.")
        array[wrong] = np.nan
        return pd.DataFrame(array, frame.index, frame.columns)

    def learn_from(self, text: pd.DataFrame) -> None:
        """Take the marks from further cells of the table, which are not themselves wanted."""
        cells, _ = _plain_cells(text)
        self._note_marks(cells)

    def _note_fractions(self, parsed: pd.DataFrame) -> None:
        """What pandas has read as a fraction had a decimal point."""
        if "." not in self._decimal_lines and parsed.size:
            with np.errstate(invalid="ignore"):
                has_fraction = (parsed.to_numpy(float) % 1 > 0).any(axis=1)
            if has_fraction.any():
                self._decimal_lines["."] = parsed.index[has_fraction.argmax()]

    def _from_text(self, text: pd.DataFrame, in_percent: Container[Hashable]) -> pd.DataFrame:
        """A cell that is no number comes back as infinity."""
        cells, has_percent_sign = _plain_cells(text)
        self._note_marks(cells)
        cells = self._without_grouping(cells, ",")
        cells = self._without_grouping(cells, ".")
        self._check_one_mark(cells)
        values = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").astype(float).fillna(np.inf)
        if has_percent_sign.any():
            as_fractions = [name for name in text.columns if name not in in_percent]
            values[has_percent_sign & cells.index.isin(as_fractions, level=1)] /= 100
        return values.unstack().reindex(text.index, columns=text.columns)

    def _note_marks(self, cells: pd.Series) -> None:
        for mark in ".,":
            marked = cells[cells.str.contains(mark, regex=False)]
            plain = marked[~marked.str.fullmatch(_ambiguous(mark))]
            decimals = plain[plain.str.fullmatch(_decimal(mark))]
            if len(decimals):
                self._decimal_lines.setdefault(mark, decimals.index[0][0])
            grouped = plain[plain.str.fullmatch(_grouped(mark))]
            if len(grouped):
                self._grouping_marks.add(mark)
            with_both = grouped[grouped.str.contains(_OTHER_MARK[mark], regex=False)]
            if len(with_both):
                self._decimal_lines.setdefault(_OTHER_MARK[mark], with_both.index[0][0])

    def _without_grouping(self, cells: pd.Series, mark: str) -> pd.Series:
        """The cells without `mark` where it separates thousands."""
        if mark in self._decimal_lines:
            return cells
        grouped = cells.str.fullmatch(_grouped(mark))
        if not grouped.any():
            return cells
        if mark not in self._grouping_marks:
            if mark == "." and "," not in self._decimal_lines:
                in_doubt = grouped & _is_among(_HUNDREDS, cells)
                if self._has_semicolons and in_doubt.any():
                    raise self._ambiguity(cells[in_doubt])
                return cells
            if mark == "," and self._has_three_decimals_throughout(grouped):
                return cells
            in_doubt = grouped & ~self._is_among_hundreds(cells, mark)
            if in_doubt.any():
                raise self._ambiguity(cells[in_doubt])
            self._grouping_marks.add(mark)
        return cells.where(~grouped, cells.str.replace(mark, "", regex=False))

    def _has_three_decimals_throughout(self, like_thousands: pd.Series) -> bool:
        """Whether cells such as 1,523 fill their columns, in a table whose semicolons speak for decimal commas."""
        if not self._has_semicolons or "." in self._decimal_lines:
            return False
        by_column = like_thousands.groupby(level=1)
        return by_column.all().equals(by_column.any())

    def _is_among_hundreds(self, cells: pd.Series, mark: str) -> Mask:
        """Which cells are in a column whose whole hundreds show that `mark` separates thousands."""
        if _OTHER_MARK[mark] in self._decimal_lines:
            return _is_among(_HUNDREDS, cells)
        if self._has_semicolons:
            return np.zeros(len(cells), bool)
        return _is_among(_HUNDREDS_ABOVE_100, cells)

    def _ambiguity(self, cells: pd.Series) -> UserError:
        (line, name), cell = next(iter(cells.items()))
        return UserError(
            f"{self._path}, line {line}: {_subject(name, cell)} could have a decimal mark or a thousands separator. "
            "Use one decimal mark, and no thousands separator."
        )

    def _check_one_mark(self, cells: pd.Series) -> None:
        lines = dict(self._decimal_lines)
        for mark in ".,":
            decimals = cells[cells.str.contains(mark, regex=False)]
            decimals = decimals[decimals.str.fullmatch(_decimal(mark))]
            if len(decimals):
                lines.setdefault(mark, decimals.index[0][0])
        if len(lines) > 1 and not self._lenient:
            raise UserError(
                f"{self._path} has numbers with a point (line {lines['.']}) and with a comma (line {lines[',']}). "
                "Use one decimal mark, and no thousands separator."
            )


def _subject(column: Hashable, cell: str) -> str:
    """How a message starts to speak of a cell. A column that is only numbered goes unnamed."""
    if isinstance(column, str):
        return f'{column} is "{cell}", which'
    return f'"{cell}"'


def _plain_cells(text: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The filled cells by (line, column), without spaces or percent signs, and which of them had such a sign."""
    cells = text.astype("str").stack().dropna().astype("str").str.strip()
    cells = cells[cells != ""].str.replace("\N{MINUS SIGN}", "-")
    has_percent_sign = cells.str.endswith("%")
    cells = cells.str.removesuffix("%").str.rstrip()
    spaced = cells.str.fullmatch(_SPACED_THOUSANDS)
    if spaced.any():
        cells = cells.where(~spaced, cells.str.replace(r"[^\d.,+-]", "", regex=True))
    return cells, has_percent_sign


def _is_among(hundreds: str, cells: pd.Series) -> Mask:
    """Which cells are in a column that has such a whole number, and none of four digits that lacks a separator."""
    names = cells.index.get_level_values(1)
    with_hundreds = set(names[cells.str.fullmatch(hundreds)])
    ungrouped = set(names[cells.str.fullmatch(_UNGROUPED_THOUSANDS)])
    return names.isin(with_hundreds - ungrouped)


def numbers_in(frame: pd.DataFrame, path: Path, lenient: bool = False) -> pd.DataFrame:
    """The cells of a whole table as floats. The index is the line. One that is no number is an error, or NaN."""
    return NumberReader(path, lenient).read(frame)
