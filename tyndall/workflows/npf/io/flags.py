"""The columns of a text table that say which scans are bad.

Words speak for themselves. Numbers do not, since 0 is good in some archives and 1 in others, so they count only where
the heading or a legend gives their meaning.
"""

import re
import warnings
from pathlib import Path

import pandas as pd

from tyndall.core.errors import ResultWarning
from tyndall.io.table import Header

_GOOD_WORDS = r"normal( scan)?|no (errors?|faults?)|none|ok|good|valid|pass(ed)?|filling reservoir"
_BAD_WORDS = r"\b(?:error|fault|fail|invalid|suspect|bad\b)"
_ZERO = r"0+(?:\.0*)?|false|no"
_ONE = r"1(?:\.0*)?|true|yes"

_HEADING = re.compile(
    r"((data|scan|instrument|[sd]mps|is)[ _.]?)?"
    r"((?P<good>valid|good)|(?P<bad>invalid|bad)|flags?|q[ac]|qa/?qc|quality|status|errors)"
    r"([ _.]?(flags?|code|data|scan))?( ?[(\[].*)?",
    re.IGNORECASE,
)
_GOOD_CODE = re.compile(r"(?<![\w.])(\d{1,3}) ?(?:=|:|is|means) ?(?:good|valid|ok|normal)\b", re.IGNORECASE)


def reports_fault(status: pd.Series) -> pd.Series:
    """Whether an instrument's status is anything but well. TSI's end each of their messages with a semicolon."""
    return ~status.fillna("").str.fullmatch(rf"(({_GOOD_WORDS})|[0; ])*", case=False)


class Flags:
    """The flags of one table, which is read a slice at a time.

    Attributes:
        columns: a name for each column of flags, by its place.
    """

    def __init__(self, header: Header) -> None:
        self._header = header
        self.columns = {place: f"flag {place}" for place, cell in enumerate(header.cells) if _HEADING.fullmatch(cell)}
        self._unexplained: dict[int, set[str]] = {place: set() for place in self.columns}

    def faults(self, table: pd.DataFrame) -> pd.Series:
        """The rows that any of the columns marks as bad."""
        is_bad = pd.Series(False, table.index)
        for place, name in self.columns.items():
            is_bad |= self._faults_in(table[name].fillna("").str.strip().str.lower(), place)
        return is_bad

    def warn_of_unexplained(self, path: Path) -> None:
        """Name the columns that tell some scans from others, by codes whose meaning is unknown."""
        for place, codes in self._unexplained.items():
            if len(codes) > 1:
                heading = self._header.cells[place][:40]
                message = (
                    f'{path}: the column "{heading}" was not applied, since the file does not say what its codes '
                    f'mean. Remove the bad scans, or put a line such as "{heading}: 0 = good" above the header.'
                )
                warnings.warn(message, ResultWarning, stacklevel=2)

    def _good_codes(self, heading: str) -> list[int]:
        """From a legend in the heading, or in the title from where it first names the column."""
        _, _, legend = self._header.above.lower().partition(heading.lower())
        for other in self.columns:
            if self._header.cells[other] != heading:
                legend, _, _ = legend.partition(f"{self._header.cells[other].lower()}:")
        return [int(code) for code in _GOOD_CODE.findall(heading) or _GOOD_CODE.findall(legend)]

    def _faults_in(self, cells: pd.Series, place: int) -> pd.Series:
        heading = self._header.cells[place]
        if "nanoscan" in self._header.above.lower():
            return reports_fault(cells)

        is_well = cells.str.fullmatch(rf"(({_GOOD_WORDS})|[; ])*")
        is_bad = ~is_well & cells.str.contains(_BAD_WORDS)
        good_codes = self._good_codes(heading)
        if good_codes:
            return ~is_well & ~pd.to_numeric(cells, errors="coerce").isin(good_codes)
        sense = _HEADING.fullmatch(heading)
        if sense and sense["good"]:
            return is_bad | cells.str.fullmatch(_ZERO)
        if sense and sense["bad"]:
            return is_bad | cells.str.fullmatch(_ONE)

        codes = cells[~is_bad].mask(is_well, "").unique()
        self._unexplained[place].update(codes[:2])
        return is_bad
