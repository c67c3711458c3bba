"""Tables whose columns are chosen by their places, since their headings may be anything."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.table import Header, read_slices, split_line
from tyndall.io.table.header import MAX_LINES_ABOVE
from tyndall.io.table.rows import too_many_values
from tyndall.io.text import line_blocks

_BLOCKS_OF_A_HEAD = 4


def first_lines(path: Path) -> list[str]:
    """The lines among which a table's header and its first row lie."""
    with closing(line_blocks(path)) as blocks:
        return list(islice(chain.from_iterable(islice(blocks, _BLOCKS_OF_A_HEAD)), MAX_LINES_ABOVE + 10))


def first_row(header: Header, path: Path) -> list[str]:
    """The cells of the first row of data."""
    for line in first_lines(path)[header.first_row - 1 :]:
        cells = split_line(line, header.separator)
        if any(cells) and not line.startswith("#") and line != header.text:
            return cells
    raise UserError(f"{path} has no rows below its header.")


def under_headings(row: list[str], header: Header, path: Path) -> list[str]:
    """A cell for each heading. Values beyond the last show that a heading is lost, and the rest may have moved."""
    width = len(header.cells)
    if any(row[width:]):
        raise too_many_values(path, header.first_row)
    return (row + [""] * width)[:width]


def channel_names(places: list[int]) -> dict[int, str]:
    """A name for each of those columns, for messages about their cells."""
    return {place: f"column {place + 1}" for place in places}


def slices_by_place(
    path: Path, header: Header, numbers: Mapping[int, str], texts: Mapping[int, str]
) -> Iterator[pd.DataFrame]:
    """The columns of numbers and of text at those places, under those names, a slice of rows at a time."""
    if numbers.keys() & texts.keys():
        raise UserError(f"{path}, line {header.first_row}: the row does not fit the headings.")
    names = {**numbers, **texts}
    renamed = replace(header, cells=[names.get(place, "") for place in range(len(header.cells))], units=[])
    number_names = {name: name for name in numbers.values()}
    text_names = {name: name for name in texts.values()}
    return read_slices(path, number_names.get, words=text_names.get, gaps="marked", header=renamed)


def lenient_numbers(cells: pd.Series) -> pd.Series:
    """The number that each cell starts with, or NaN. It is for totals, to which instruments may add their unit."""
    number = cells.astype("str").str.extract(r"^\s*(\d+(?:[.,]\d*)?(?:[eE][+-]?\d+)?)(?![\d.,])", expand=False)
    return pd.to_numeric(number.str.replace(",", "."), errors="coerce").astype(float)
