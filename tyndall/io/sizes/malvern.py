"""The exports of Malvern's Mastersizer and Zetasizer, which have a row for each record.

A Zetasizer's columns are `Sizes[1] (d.nm)`, `Volumes[1] (Percent)` and so on. A Mastersizer's classes are headed
by their sizes in um, in the header or in the row under it.
"""

import re
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby, takewhile
from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.columns import unit_um
from tyndall.io.sizes.classes import CUMULATIVE, Readings, class_centres, looks_cumulative, weighting_of
from tyndall.io.sizes.series import Series
from tyndall.io.table import MAX_COLUMNS, MAX_MEGABYTES, numbers_in, split_line
from tyndall.io.table.cells import is_number, separator_of
from tyndall.io.text import line_blocks
from tyndall.kernels.arrays import Array

_ARRAY_HEADING = re.compile(r"(sizes|intensities|volumes|numbers) ?\[\d+\](.*)")
_VOLUME_MEAN = r"d ?\[4[,;.] ?3\]"
_MEDIAN = r"d ?\(0[.,]5\)|d[xv] ?\(50\)"
_MASTERSIZER = re.compile(f"{_VOLUME_MEAN}|{_MEDIAN}|obscuration|user sizes")
_HEADER = re.compile(rf"sizes ?\[1\]|{_MASTERSIZER.pattern}|sample name|record number")
_DECIMAL = re.compile(r"0[.,]\d+")
_LINES_SEARCHED = 20
_FEWEST_CLASSES = 8
_ROUNDING_PERCENT = 2
_FIRST_EDGE_UM = 0.01  # Of the Mastersizer's own classes.
_SIZE_TOLERANCE = 0.03  # Half of one of those classes is 0.066.


@dataclass(frozen=True)
class _Row:
    line: int
    cells: list[str]

    def at(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def malvern_series(path: Path) -> list[Series]:
    """The distributions of each record. There are none if the file is no such export."""
    lines = list(chain.from_iterable(line_blocks(path, MAX_MEGABYTES)))
    for start, line in enumerate(lines):
        is_zetasizer = "sizes[1]" in line.lower()
        if not is_zetasizer and not (start < _LINES_SEARCHED and _HEADER.search(line.lower())):
            continue
        separator = "\t" if "\t" in line else separator_of(re.sub(r"\[.*?\]", "", line))
        header = _Row(start + 1, split_line(line.lower(), separator))
        if len(header.cells) > MAX_COLUMNS:
            raise UserError(f"{path} is over the limit of {MAX_COLUMNS:,} columns.")
        below = enumerate(lines[start + 1 :], start=start + 2)
        rows = [_Row(number, split_line(text, separator)) for number, text in below if text != line]
        rows = [row for row in rows if any(row.cells)]
        found = _zetasizer_series(header, rows, path) if is_zetasizer else _mastersizer_series(header, rows, path)
        if found:
            return found
    return []


def _numbers(rows: list[_Row], columns: list[int], path: Path) -> Array:
    """Those cells, as (rows, columns). An empty one is NaN."""
    cells = [[row.at(column) for column in columns] for row in rows]
    frame = pd.DataFrame(cells, index=[row.line for row in rows], dtype=object)
    return numbers_in(frame, path).to_numpy(float)


def _record_name(header: _Row, row: _Row) -> str:
    if "sample name" in header.cells:
        return row.at(header.cells.index("sample name"))
    return f"line {row.line}"


def _check_classes(size: Array, amount: Array, row: _Row, path: Path) -> None:
    if not (size[0] > 0 and (np.diff(size) > 0).all() and (amount >= 0).all()):
        raise UserError(f"{path}, line {row.line}: the sizes must rise from above 0, each with an amount of 0 or more.")


def _zetasizer_series(header: _Row, rows: list[_Row], path: Path) -> list[Series]:
    arrays: dict[str, list[int]] = {}
    for column, heading in enumerate(header.cells):
        match = _ARRAY_HEADING.match(heading)
        if match:
            arrays.setdefault(match[1], []).append(column)
    size_columns = arrays.pop("sizes", [])
    if not size_columns:
        return []

    found = []
    for row in rows:
        for kind, columns in arrays.items():
            if row.at(size_columns[0]) and row.at(columns[0]):  # A record of zeta potential has neither.
                read = partial(_zetasizer_readings, header, row, size_columns, columns, path)
                found.append(Series(_record_name(header, row), kind, read))
    if not found:
        raise UserError(f"{path} has no record with both sizes and amounts. Export Sizes with Volumes or Numbers.")
    return found


def _zetasizer_readings(header: _Row, row: _Row, size_columns: list[int], columns: list[int], path: Path) -> Readings:
    if len(columns) != len(size_columns):
        raise UserError(f"{path} has {len(size_columns)} columns of sizes, but {len(columns)} of amounts.")
    size, amount = _numbers([row], size_columns + columns, path).reshape(2, -1)
    _check_classes(size, amount, row, path)
    size_heading = header.cells[size_columns[0]]
    if not re.search(r"[dr]\.[nuµμ]m", size_heading):
        raise UserError(f'{path}: are the sizes diameters or radii? Head the first "Sizes[1] (d.nm)" or "(r.nm)".')
    if abs(amount.sum() - 100) > _ROUNDING_PERCENT:
        raise UserError(f"{path}, line {row.line}: the classes add up to {amount.sum():g}%. Export all of them.")
    return Readings(size, amount, size_heading, header.cells[columns[0]])


def _longest_run_of_numbers(row: _Row) -> list[int]:
    """Up to where its first number comes again, as when results between and below the same sizes are exported."""
    runs = groupby(range(len(row.cells)), key=lambda column: is_number(row.cells[column]))
    run = max((list(columns) for are_numbers, columns in runs if are_numbers), key=len, default=[])
    return run[:1] + list(takewhile(lambda column: row.cells[column] != row.cells[run[0]], run[1:]))


def _mastersizer_series(header: _Row, rows: list[_Row], path: Path) -> list[Series]:
    sizes = header
    if len(_longest_run_of_numbers(header)) < _FEWEST_CLASSES and rows and not rows[0].at(0):
        sizes, *rows = rows
    columns = _longest_run_of_numbers(sizes)
    if len(columns) < _FEWEST_CLASSES:
        return []
    if not rows:
        raise UserError(f"{path} has sizes, but no record under them.")

    found = []
    for row in rows:
        heading = _result_heading(header, row, columns[0])
        read = partial(_mastersizer_readings, header, sizes, row, columns, path)
        found.append(Series(_record_name(header, row), heading, read))
    return found


def _result_heading(header: _Row, row: _Row, first_column: int) -> str:
    """What the export says of its amounts, over their columns and in the record's own type of result."""
    words = [cell for cell in (header.at(first_column - 1), header.at(first_column)) if re.search("result|%", cell)]
    for column, heading in enumerate(header.cells):
        if re.search("(transform|distribution|result) type", heading):
            words.append(row.at(column).lower())
    return " ".join(words)


def _mastersizer_readings(header: _Row, sizes: _Row, row: _Row, columns: list[int], path: Path) -> Readings:
    size, amount = _numbers([sizes, row], columns, path)
    heading = _result_heading(header, row, columns[0])
    is_mastersizer = any(map(_MASTERSIZER.search, header.cells))
    size_heading = "um" if is_mastersizer else ""
    if unit_um(heading):
        size_heading = heading

    lies_between_sizes = np.isnan(amount[0]) != np.isnan(amount[-1])
    if lies_between_sizes:
        amount = amount[1:] if np.isnan(amount[0]) else amount[:-1]
    _check_classes(size, amount, row, path)
    if re.search(CUMULATIVE, heading) or looks_cumulative(amount):
        if lies_between_sizes:
            raise UserError(f"{path}, line {row.line}: a cumulative curve needs an amount at every size.")
        return Readings(size, amount, size_heading, heading)

    if lies_between_sizes:
        centres = [np.sqrt(size[1:] * size[:-1])]
    elif size[0] == _FIRST_EDGE_UM:
        centres = [class_centres(size, "lower"), class_centres(size, "upper"), size]
    else:
        centres = [size, class_centres(size, "lower"), class_centres(size, "upper")]
    readings = [Readings(centre, amount, size_heading, heading) for centre in centres]
    return _agreeing_with_statistics(readings, header, row, path)


def _agreeing_with_statistics(readings: list[Readings], header: _Row, row: _Row, path: Path) -> Readings:
    """The first way to read a record that gives its own D[4,3] or median. If it has neither, the first of all."""
    if not readings[0].amount.any():
        return readings[0]
    for pattern, statistic in ((_VOLUME_MEAN, _volume_mean), (_MEDIAN, _median)):
        columns = [column for column, heading in enumerate(header.cells) if re.match(pattern, heading)]
        if not columns or not is_number(row.at(columns[0])):
            continue
        fractions = [column for column, cell in enumerate(row.cells) if _DECIMAL.fullmatch(cell)]
        stated = _numbers([row], columns[:1] + fractions, path)[0, 0]  # The others show the decimal mark.
        for reading in readings:
            if np.isclose(statistic(reading), stated, rtol=_SIZE_TOLERANCE):
                is_by_volume = pattern == _VOLUME_MEAN and not weighting_of(reading.amount_heading)
                return replace(reading, amount_heading="volume") if is_by_volume else reading
        raise UserError(
            f'{path}, line {row.line}: "{header.cells[columns[0]]}" is {stated:g}, but the classes give '
            f"{statistic(readings[0]):.4g}. Export all of the result's classes, by volume."
        )
    return readings[0]


def _volume_mean(readings: Readings) -> float:
    """De Brouckere's mean diameter, D[4,3]."""
    volume = readings.amount
    if weighting_of(readings.amount_heading) == "number":
        volume = volume * readings.size**3
    return float(np.average(readings.size, weights=volume))


def _median(readings: Readings) -> float:
    """Interpolated in the logarithm of the size, between the classes' upper edges."""
    upper_edges = class_centres(readings.size, "lower")
    undersize = np.cumsum(readings.amount) / readings.amount.sum()
    return float(np.exp(np.interp(0.5, undersize, np.log(upper_edges))))
