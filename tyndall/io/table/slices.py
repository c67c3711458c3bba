"""Tables with named columns and any number of rows, read a slice at a time."""

import re
from collections.abc import Callable, Container, Iterator
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.table.body import Body, Lines
from tyndall.io.table.header import Header, Naming, find_header
from tyndall.io.table.numbers import NumberReader
from tyndall.io.table.rows import split_rows, too_many_values
from tyndall.io.text import line_blocks

ROWS = 2**16
MAX_VALUES = 10**8
_SLICE_VALUES = 2**21
_UNWANTED = "\0unwanted"
_SURPLUS = "\0surplus"
_MARKED_GAPS = ["nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A"]

Gaps = Literal["empty", "marked", "any"]
UnitCheck = Callable[[str, str], bool]
"""Whether the column of that name may have that unit."""


def named_in(name: str, unit: str) -> bool:
    """Whether a column's name ends in its unit, as `wavelength_nm` does."""
    plain = unit.casefold().replace("\N{GREEK SMALL LETTER MU}", "u").replace("%", "percent")
    return name.casefold().endswith("_" + re.sub(r"\W+", "_", plain))


def read_slices(
    path: Path,
    naming: Naming,
    *,
    words: Naming | None = None,
    gaps: Gaps = "empty",
    header: Header | None = None,
    unit_fits: UnitCheck = named_in,
) -> Iterator[pd.DataFrame]:
    """Slices of a table, whose index is the line in the file.

    Args:
        path: the file.
        naming: names the numeric columns.
        words: names the text columns to read. Without it, all other columns are kept as text.
        gaps: which numeric cells are NaN: empty ones, also those marked as "NaN" or "N/A", or any that is no number.
        header: the table's header, if it has been found already.
        unit_fits: whether a numeric column may have the unit that a units row gives it. It is asked only if
            `naming` does not know the heading with that unit in brackets. If "%" fits, 5% in a cell is 5, not 0.05.
    """
    header = header or find_header(path, naming)
    names, numeric = _column_names(header, naming, words, unit_fits, path)
    wanted = [name for name in names if not name.startswith(_UNWANTED)]
    in_percent = {name for name in numeric if unit_fits(name, "%")}
    reader = NumberReader(path, lenient=gaps == "any", has_semicolons=header.separator == ";")
    is_empty = True
    for lines in Body(line_blocks(path), header).batches(min(ROWS, _SLICE_VALUES // len(names))):
        split = partial(_cells, lines, header, names, gaps, path, is_strict=words is None)
        frame = split(parsed=[] if header.separator == ";" else numeric)
        if header.separator != "," and _may_mix_marks(frame[numeric]):
            frame = split(parsed=list(frame[numeric].select_dtypes("integer")))
        frame = frame[wanted].dropna(how="all")
        if len(frame):
            is_empty = False
            numbers = reader.read(frame[numeric], in_percent)
            yield pd.concat([numbers, frame.drop(columns=numeric)], axis=1)[wanted]
    if is_empty:
        raise UserError(f"{path} has no rows below its header.")


def read_whole(
    path: Path,
    naming: Naming,
    *,
    words: Naming | None = None,
    gaps: Gaps = "empty",
    header: Header | None = None,
    unit_fits: UnitCheck = named_in,
) -> pd.DataFrame:
    """All of `read_slices`, for a table that is needed at once."""
    slices = []
    values = 0
    for frame in read_slices(path, naming, words=words, gaps=gaps, header=header, unit_fits=unit_fits):
        values += frame.size
        if values > MAX_VALUES:
            raise UserError(f"{path} is over the limit of {MAX_VALUES:,} values for such a table. Split it.")
        slices.append(frame)
    return pd.concat(slices)


def _column_names(
    header: Header, naming: Naming, words: Naming | None, unit_fits: UnitCheck, path: Path
) -> tuple[list[str], list[str]]:
    """A name for every column, and the names of the numeric ones."""
    names: list[str] = []
    numeric = []
    units = header.units[: len(header.cells)]
    for place, (heading, unit) in enumerate(zip_longest(header.cells, units, fillvalue="")):
        name = _numeric_name(heading, unit, naming, unit_fits, path)
        if name:
            numeric.append(name)
        else:
            name = words(heading) if words else heading
        names.append(name or f"{_UNWANTED}{place}")
    repeated = pd.Index(names).duplicated()
    if repeated.any():
        raise UserError(f"{path} has two columns of {names[repeated.argmax()]}. Keep one.")
    return names, numeric


def _numeric_name(heading: str, unit: str, naming: Naming, unit_fits: UnitCheck, path: Path) -> str | None:
    name = naming(heading)
    if not unit:
        return name
    with_unit = naming(f"{heading} ({unit})")
    if with_unit:
        return with_unit
    if name and not unit_fits(name, unit):
        raise UserError(f'{path}: the column "{heading}" is in "{unit}", which is not its unit here. Convert it.')
    return name


def _may_mix_marks(cells: pd.DataFrame) -> bool:
    """Whether pandas has read points as decimal marks, although other columns have commas."""
    if cells.select_dtypes("floating").empty:
        return False
    text = cells.select_dtypes(exclude="number").astype("str")
    return any(column.str.contains(",", regex=False).any() for _, column in text.items())


def _cells(
    lines: Lines, header: Header, names: list[str], gaps: Gaps, path: Path, *, is_strict: bool, parsed: Container[str]
) -> pd.DataFrame:
    """pandas reads plain numbers in the columns `parsed`. With `is_strict`, a row may not be longer than the header.

    Among semicolons or decimal commas, 1.200 may be over a thousand. Such cells stay text, which keeps their spelling.
    """
    as_text = [name for name in names if name not in parsed]
    options: dict[str, Any] = {"dtype": dict.fromkeys(as_text, str), "na_values": [""]}
    if gaps != "empty":
        options["na_values"] += _MARKED_GAPS
    if not is_strict:
        wanted = [name for name in names if not name.startswith(_UNWANTED)]
        # pandas refuses names that outnumber every row's cells, so a row of full width goes first.
        full_row = header.separator.join(['""'] * len(names))
        padded = Lines([0, *lines.numbers], [full_row, *lines.texts])
        frame = split_rows(padded, header.separator, path, names=names, usecols=wanted, index_col=False, **options)
        return frame.iloc[1:]
    frame = split_rows(lines, header.separator, path, names=[*names, _SURPLUS], **options)
    surplus_line = frame[_SURPLUS].first_valid_index()
    if surplus_line is not None:
        raise too_many_values(path, surplus_line)
    return frame
