"""An operator's calibration sheet: finding its table, and what its columns and its title say."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain, pairwise, zip_longest
from pathlib import Path

import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io import containers
from tyndall.io.table import MAX_COLUMNS, MAX_MEGABYTES, Header, find_header, read_slices, split_line
from tyndall.io.table.cells import bare_unit, is_meant_as_number, is_number, is_units_row
from tyndall.io.table.header import MAX_LINES_ABOVE
from tyndall.io.table.numbers import NumberReader
from tyndall.io.text import line_blocks
from tyndall.workflows.sp2.io.headings import STANDARD_COLUMNS, Meaning, gain_in, meaning_of, names_a_detector, words_of

MAX_POINTS = 500

_LONGEST_HEADING = 200
_GAP = "(?i)|-+|\N{EN DASH}|\N{EM DASH}|x|nan|n/?a|#n/a|sat[.]?|saturated|saturation"
_SUMMARY = r"(?i)(total|sum|mean|average|median)s?:?"
_STANDARD_NAMES = {
    "diameter": "diameter_nm",
    "equivalent diameter": "diameter_nm",
    "mass": "mass_fg",
    "height": "height_high_gain",
}

Declared = Mapping[str, str]
"""The headings that a user has chosen, by their names in `STANDARD_COLUMNS`."""


@dataclass(frozen=True)
class Sheet:
    """A table of calibration points, whose columns go by their places.

    Attributes:
        path: its file.
        header: where the table starts.
        headings: with the units of a units row.
        meanings: those of the columns that hold sizes, masses or heights.
        cells: as text, by their line in the file.
        has_more_titles: whether the header comes again under another title.
    """

    path: Path
    header: Header
    headings: list[str]
    meanings: dict[int, Meaning]
    cells: pd.DataFrame
    has_more_titles: bool

    def text(self, pattern: str) -> pd.Series | None:
        """The first column whose heading, in plain words, fits the pattern."""
        for place, heading in enumerate(self.headings):
            if re.fullmatch(pattern, words_of(heading)):
                return self.cells[place]
        return None

    def numbers(self, places: list[int], lines: pd.Index) -> pd.Series:
        """One quantity in nm, fg or counts. Where several columns hold it, they must agree."""
        values = pd.Series(float("nan"), lines)
        for place in places:
            column = self._column(place)[lines]
            if ((column - values).abs() > 1e-3 * values.abs()).any():
                names = " and ".join(f'"{self.headings[each]}"' for each in places)
                quantity = self.meanings[place].quantity
                raise UserError(
                    f"{self.path}: {names} could each be the {quantity}, and they differ. "
                    f'Keep one, or choose with --column "{self._standard_name(place)}=HEADING".'
                )
            values = values.fillna(column)
        return values

    def _standard_name(self, place: int) -> str:
        meaning = self.meanings[place]
        if meaning.gain == "low":
            return "height_low_gain"
        return _STANDARD_NAMES[meaning.quantity]

    def _column(self, place: int) -> pd.Series:
        meaning = self.meanings[place]
        heading = self.headings[place]
        if meaning.factor is None:
            name = self._standard_name(place)
            raise UserError(
                f'{self.path}: "{heading}" has no unit that tyndall knows. State it in the heading. '
                f'If it is in nm, fg or counts, you may give --column "{name}={heading}".'
            )
        reader = NumberReader(self.path, has_semicolons=self.header.separator == ";")
        reader.learn_from(self.cells.where(self.cells.map(is_number)))
        cells = self.cells[place]
        cells = cells.mask(cells.str.fullmatch(_GAP))
        if cells.isna().all():
            return cells.astype(float)
        return reader.read(cells.to_frame(heading))[heading] * meaning.factor


def read_sheet(path: Path, declared: Declared) -> Sheet | None:
    """None if no line heads both a pulse height and a diameter or mass."""
    lines = list(chain.from_iterable(line_blocks(path, MAX_MEGABYTES)))
    found = _headings_in(lines[:MAX_LINES_ABOVE], declared)
    if not found:
        return None
    header = find_header(path, lambda heading: heading if heading and heading in found else None)
    header = _with_second_line(header, lines)
    _check_no_points_above(header, declared, path)
    headings = []
    meanings = {}
    chosen = {}
    for place, (cell, unit) in enumerate(zip(header.cells, header.units, strict=True)):
        heading = f"{cell} ({unit})".strip() if unit else cell
        headings.append(heading)
        meaning = _meaning_in_context(heading[:_LONGEST_HEADING], place, header, path)
        if meaning:
            meanings[place] = meaning
        choice = _declared_meaning(heading, declared) or _declared_meaning(cell, declared)
        if choice:
            chosen[place] = _with_stated_unit(choice, meaning)

    for wanted in declared.values():
        if words_of(wanted) not in map(words_of, [*headings, *header.cells]):
            raise UserError(f'{path} has no column "{wanted}". It has {", ".join(filter(None, headings))}.')
    settled = {meaning.quantity for meaning in chosen.values()}
    meanings = {place: meaning for place, meaning in meanings.items() if meaning.quantity not in settled} | chosen
    return Sheet(path, header, headings, meanings, _cells(path, header), _has_more_titles(lines, header))


def _headings_in(lines: list[str], declared: Declared) -> list[str]:
    """The first of the fullest headers. Headings have spaces in them, so those separate only as a last resort."""
    rows = [split_line(line, separator) for line in lines for separator in ",;\t|" if separator in line]
    best = max(rows, key=lambda row: _known_headings(row, declared), default=[])
    if _known_headings(best, declared):
        return best
    spaced = [split_line(line, " ") for line in lines if line.strip()]
    for row, next_row in pairwise(spaced):
        if len(row) == len(next_row) and _known_headings(row, declared):
            return row
    return []


def _check_no_points_above(header: Header, declared: Declared, path: Path) -> None:
    """A table with fewer columns, above the one that was found, would be taken for its title."""
    rows = [split_line(line, header.separator) for line in header.above.split("\n")]
    rows = [row for row in rows if any(row) and not is_units_row(row)]
    for row, next_row in pairwise(rows):
        if sum(map(is_number, next_row)) > 1 and _known_headings(row, declared):
            raise UserError(f"{path} has several tables, with different columns. Put each in a sheet of its own.")


def _known_headings(cells: list[str], declared: Declared) -> int:
    """How many are known, or 0 unless they give both a height and what it is the height of."""
    texts = [cell[:_LONGEST_HEADING] for cell in cells[:MAX_COLUMNS] if cell and not is_number(cell)]
    meanings = [_declared_meaning(text, declared) or meaning_of(text) for text in texts]
    quantities = [meaning.quantity for meaning in meanings if meaning]
    if "height" in quantities and len(set(quantities)) > 1:
        return len(quantities)
    return 0


def _declared_meaning(heading: str, declared: Declared) -> Meaning | None:
    for name, wanted in declared.items():
        if words_of(wanted) == words_of(heading):
            return STANDARD_COLUMNS[name]
    return None


def _with_stated_unit(choice: Meaning, own: Meaning | None) -> Meaning:
    """Choosing a column does not overrule a unit that its heading states."""
    if own and own.factor and _STANDARD_NAMES[own.quantity] == _STANDARD_NAMES[choice.quantity]:
        return replace(choice, factor=own.factor)
    return choice


def _with_second_line(header: Header, lines: list[str]) -> Header:
    """The header with a unit for each column. A line of text under it, as of "HG" and "LG", counts as units."""
    units = header.units
    first_row = header.first_row
    if not units and header.line < len(lines):
        below = split_line(lines[header.line], header.separator)
        filled = [cell for cell in below if cell]
        if len(filled) > 1 and not any(map(is_meant_as_number, filled)):
            units = [bare_unit(cell) for cell in below]
            first_row += 1
    columns = list(zip_longest(header.cells, units[:MAX_COLUMNS], fillvalue=""))
    cells = [cell for cell, _ in columns]
    return replace(header, cells=cells, units=[unit for _, unit in columns], first_row=first_row)


def _meaning_in_context(heading: str, place: int, header: Header, path: Path) -> Meaning | None:
    """A height may have its detector in a cell that spans it. Its gain may be there, in the title or in the name."""
    meaning = meaning_of(heading)
    if not meaning or meaning.quantity != "height":
        return meaning
    line_above = header.above.rpartition("\n")[2]
    cells_above = split_line(line_above, header.separator)[1 : place + 1]  # The first cell is a title.
    spanning_cell = next((cell for cell in reversed(cells_above) if cell), "")
    if meaning.detector is None and names_a_detector(spanning_cell):
        spanning = meaning_of(spanning_cell)
        if spanning is None:
            return None
        meaning = replace(meaning, detector=spanning.detector)
    gain = meaning.gain or gain_in(spanning_cell) or gain_in(header.above) or gain_in(path.name)
    return replace(meaning, gain=gain)


def _cells(path: Path, header: Header) -> pd.DataFrame:
    """Headings may repeat, so the columns are numbered. A workbook may have notes to the right of them."""
    numbered = replace(header, cells=[str(place) for place in range(len(header.cells))], units=[])
    is_workbook = containers.on_disk(path).suffix.lower() in containers.WORKBOOKS
    slices = []
    for cells in read_slices(path, lambda _: None, words=str if is_workbook else None, header=numbered):
        slices.append(cells)
        if sum(map(len, slices)) > MAX_POINTS:
            raise UserError(f"{path} is over the limit of {MAX_POINTS:,} rows of calibration points.")
    cells = pd.concat(slices).rename(columns=int).fillna("").map(str.strip)
    ends_in_a_summary = len(cells) > 1 and cells.iloc[-1].str.fullmatch(_SUMMARY).any()
    if ends_in_a_summary and not cells.iloc[-2].str.fullmatch(_SUMMARY).any():
        return cells.iloc[:-1]  # Its label stands in a column of text, where a footer is not looked for.
    return cells


def _has_more_titles(lines: list[str], header: Header) -> bool:
    blank = f' \t"{header.separator}'
    above = {line.strip(blank) for line in lines[: header.first_row - 1]}
    below = [line.strip(blank) for line in lines[header.first_row - 1 :]]
    repeats = [place for place, line in enumerate(below) if line == header.text.strip(blank)]
    for line in below[: max(repeats, default=0)]:
        cells = split_line(line, header.separator)
        if line and line not in above and not any(map(is_number, cells)) and not is_units_row(cells):
            return True
    return False
