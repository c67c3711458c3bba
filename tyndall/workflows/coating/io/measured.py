"""A measured spectrum, for a recipe to be fitted to."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tyndall.core.errors import UserError, suggestion
from tyndall.io.columns import WAVELENGTH, by_wavelength
from tyndall.io.table import Table, read_table
from tyndall.kernels.arrays import Array

_HEADINGS = {
    "reflectance": r"^(?!.*(error|std))(.*refl|[%m]?[ _]?r(?![a-z]))",
    "transmittance": r"^(?!.*(error|std))(.*transm|[%m]?[ _]?t(?![a-z]))",
}
_GAPS = ("", "nan", "na", "n/a", "#n/a", "-")
_NOISE = 0.1  # How far a measured share may stray outside 0 to 1.


@dataclass(frozen=True)
class Measured:
    """`shares` holds reflectance, transmittance or both. A gap is NaN."""

    wavelength_um: Array
    shares: dict[str, Array]


def read_measured(path: Path, column: str | None = None) -> Measured:
    """The columns that are headed as reflectance and transmittance, or the reflectance in `column` alone."""
    table = read_table(path)
    first = (table.named(WAVELENGTH) or [0])[0] if len(table.names) >= table.width else 0
    curves = {name: _curve(table, first, place) for name, place in _columns(table, first, column).items()}
    grid = np.unique(np.concatenate([wavelength for wavelength, _ in curves.values()]))
    shares = {
        name: np.where(np.isin(grid, at), np.interp(grid, at, values), np.nan) for name, (at, values) in curves.items()
    }
    return Measured(grid, shares)


def _columns(table: Table, first: int, column: str | None) -> dict[str, int]:
    if column is not None:
        name = column.strip().lower()
        if table.names.count(name) == 1:
            return {"reflectance": table.names.index(name)}
        if name.isdecimal() and 1 <= int(name) <= table.width and int(name) != first + 1:
            return {"reflectance": int(name) - 1}
        raise UserError(
            f'{table.path} has no single column "{column}". {suggestion(name, table.names)} Or give its number.'
        )
    found = {name: table.named(pattern) for name, pattern in _HEADINGS.items()}
    if len(table.names) >= table.width and any(found.values()) and max(map(len, found.values())) == 1:
        return {name: places[0] for name, places in found.items() if places}
    heading = " ".join(table.header)
    if table.width == 2 and not re.search(r"\babs|emi[st]", heading):
        return {"transmittance" if "transm" in heading else "reflectance": 1 - first}
    raise UserError(
        f"{table.path}: which column is the reflectance? Head it so, or give its name or number with --column. "
        f"It has {table.width}{': ' + ', '.join(table.names[:30]) if table.header else ''}."
    )


def _curve(table: Table, first: int, place: int) -> tuple[Array, Array]:
    rows = {line: cells for line, cells in table.rows.items() if "".join(cells[place : place + 1]).lower() not in _GAPS}
    if not rows:
        raise UserError(f"{table.path}: column {place + 1} is empty.")
    # Other samples' gaps can shorten a row, so keep only the two columns.
    names = [table.names[i] for i in (first, place)] if len(table.names) >= table.width else table.header
    table = replace(table, header=names, rows={line: [cells[first], cells[place]] for line, cells in rows.items()})
    values = table.numbers([1])[:, 0]
    scale = 0.01 if re.search("%|percent", " ".join(names)) or np.median(values) > 1 + _NOISE else 1.0
    table.require(
        abs(scale * values - 0.5) <= 0.5 + _NOISE, 'a share lies between 0 and 1. If these are percent, head them "%"'
    )
    wavelength, values = by_wavelength(table, [0, 1])
    return wavelength, scale * values
