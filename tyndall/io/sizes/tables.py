"""Tables with a row for each size, and one or more columns of amounts."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from tyndall.core.errors import UserError
from tyndall.io.columns import heading_of, with_whole_headings
from tyndall.io.sizes.classes import CUMULATIVE, RADIUS, WEIGHTINGS, Readings, weighting_of
from tyndall.io.sizes.series import Series
from tyndall.io.table import Table, read_table
from tyndall.io.table.cells import is_number

_SIZE = rf"^(?!.*/ ?d).*(diam|\bdp\b|{RADIUS})|^(particle )?size|^(d[_ .]?)?[(\[]?[nuµμ]m[)\]]?$"
_AMOUNT = "|".join([r"amount|share|fraction|frequency|intensity|%|percent|/ ?d", CUMULATIVE, *WEIGHTINGS.values()])
_BESIDE_THE_POINT = r"\b(std|sd|error|deviation|uncertainty)\b|^(channel|class|bin) (number|no)"
_STATED_WEIGHTING = re.compile(r"(?:distribution by|weighting\W+) ?(intensity|number|volume)")
_TOTAL = re.compile(r"(grand )?(total|sum|summe|gesamt)\b", re.IGNORECASE)


def table_series(path: Path) -> list[Series]:
    """Each column of amounts, with the nearest column of sizes on its left."""
    table = with_whole_headings(read_table(path))
    found = []
    for size_column, amount_column in _column_pairs(table):
        heading = _amount_heading(table, amount_column)
        read = partial(_readings, table, size_column, amount_column, heading)
        found.append(Series(heading_of(table, amount_column), heading, read))
    return found


def _without_label(heading: str) -> str:
    """ZS Xplorer follows a heading with " - " and the sample's name, which may hold any word."""
    return re.sub(r"(?<=\)) - .*", "", heading)


def _column_pairs(table: Table) -> list[tuple[int, int]]:
    if table.width <= 2 or len(table.names) != table.width:
        size_column, amount_column = table.pick(diameter=_SIZE, amount=_AMOUNT)
        return [(size_column, amount_column)]

    headings = {place: _without_label(name) for place, name in enumerate(table.names)}
    headings = {place: name for place, name in headings.items() if not re.search(_BESIDE_THE_POINT, name)}
    sizes = [place for place, name in headings.items() if re.search(_SIZE, name)]
    amounts = [place for place, name in headings.items() if re.search(_AMOUNT, name) and place not in sizes]
    if not sizes or not amounts:
        raise UserError(f"{table.path} has {table.width} columns. It needs diameter, amount: head them so.")

    cumulative = [place for place in amounts if re.search(CUMULATIVE, _amount_heading(table, place))]
    weightings = {weighting_of(headings[place]) for place in amounts} - {None}
    is_one_in_two_forms = len(amounts) == 2 and len(cumulative) == len(sizes) == 1 and len(weightings) <= 1
    if is_one_in_two_forms:
        amounts = cumulative  # It leaves no doubt where the classes' edges are.
    return [(max((size for size in sizes if size < amount), default=sizes[0]), amount) for amount in amounts]


def _amount_heading(table: Table, column: int) -> str:
    """The heading, with what its capitals or the lines above it add."""
    heading = _without_label(heading_of(table, column))
    if re.search(r"\bQ[03]\b", table.above) and not re.search(r"\bq[03]\b", table.above):
        heading = re.sub(r"\bq[03]\b", r"cumulative \g<0>", heading)  # ISO 9276-1, where q is the density.
    stated = _STATED_WEIGHTING.search(table.above.lower())
    if stated and not weighting_of(heading):
        return f"{heading} by {stated[1]}"
    return heading


def _readings(table: Table, size_column: int, amount_column: int, amount_heading: str) -> Readings:
    table = _with_rows_of(table, [size_column, amount_column])
    size, amount = table.numbers([size_column, amount_column]).T
    table.require((size > 0) & (amount >= 0), "a diameter must be above 0, and an amount at least 0")
    size_heading = _without_label(heading_of(table, size_column))
    if re.search(r"(Volume|Number) In\b", table.above):  # A Mastersizer's class runs from its row's size to the next.
        size_heading += " lower"
    if not weighting_of(amount_heading) and re.search(CUMULATIVE, amount_heading):
        amount_heading += f" {weighting_of(' '.join(table.header)) or ''}"
    return Readings(size, amount, size_heading, amount_heading, _stated_total(table, amount_column))


def _with_rows_of(table: Table, columns: list[int]) -> Table:
    """Without the last rows, if those belong only to longer curves beside this one."""
    filled = [
        line for line, cells in table.rows.items() if any(cells[place] for place in columns if place < len(cells))
    ]
    if not filled:
        raise UserError(f"{table.path}: column {columns[-1] + 1} is empty.")
    return replace(table, rows={line: cells for line, cells in table.rows.items() if line <= filled[-1]})


def _stated_total(table: Table, column: int) -> float | None:
    """The number in that column of a footer's row of totals."""
    for cells in table.footer:
        labels = [cell for cell in cells if cell]
        has_a_total = bool(labels) and _TOTAL.match(labels[0])
        if has_a_total and column < len(cells) and is_number(cells[column]):
            rows = {line: [row[column]] for line, row in table.rows.items()}
            rows[max(rows) + 1] = [cells[column]]
            with_total = replace(table, header=[heading_of(table, column)], rows=rows)
            return float(with_total.numbers([0])[-1, 0])
    return None
