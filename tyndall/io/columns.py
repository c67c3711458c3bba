"""The column of wavelengths or diameters that a user's table is sorted by."""

import re

import numpy as np

from tyndall.core.errors import UserError
from tyndall.io.table import Table
from tyndall.kernels.arrays import Array

WAVELENGTH = r"wave|\bwl|lambda|λ"
_UNITS_UM = {r"nm|nanomet\w*": 1e-3, r"[uµμ]m|micro\w*": 1.0, r"mm": 1e3, r"å|angstroms?": 1e-4}
_OTHER_QUANTITIES = re.compile(r"energy|\bev\b|wave ?number|cm-1|cm\^-1|1/cm|frequency|hz\b")
_SURELY_NM = 100.0


def unit_um(heading: str) -> float | None:
    """The first unit of length in a heading, in um. One after a number, as in a title, is passed over."""
    by_position = {}
    for spelling, size_um in _UNITS_UM.items():
        match = re.search(rf"(?<![a-z\d])(?<!\d )({spelling})(?![a-z])", heading)
        if match:
            by_position[match.start()] = size_um
    if not by_position:
        return None
    return by_position[min(by_position)]


def heading_of(table: Table, column: int) -> str:
    """That column's name, or the whole header if it does not split into the table's columns."""
    if len(table.names) == table.width:
        return table.names[column]
    return " ".join(table.header)


def by_wavelength(table: Table, columns: list[int], published: bool = False) -> Array:
    """Those columns as rows. The first is the wavelength, which comes back in um, rising and without repeats.

    Wavelengths without a unit are in um, unless they start at 100 or more, which means nm. Two rows for one
    wavelength are a mistake, except in `published` tables, whose wavelengths are rounded. Their mean is used.
    """
    heading = heading_of(table, columns[0])
    other_quantity = _OTHER_QUANTITIES.search(heading)
    if other_quantity:
        raise UserError(
            f'{table.path} has "{other_quantity[0]}" above its numbers. Convert them to wavelength, and head them so.'
        )
    rows = table.numbers(columns)
    table.require(rows[:, 0] > 0, "the wavelength must be above 0")
    wavelength, first_row, group = np.unique(rows[:, 0], return_index=True, return_inverse=True)
    if not published:
        agrees_with_first = (rows == rows[first_row[group]]).all(axis=1)
        table.require(agrees_with_first, "this wavelength has two different rows")

    unit = unit_um(heading)
    if unit is None:
        unit = 1e-3 if wavelength[0] >= _SURELY_NM else 1.0
    wavelength_um = np.round(wavelength * unit, 14)
    means = [np.bincount(group, values) / np.bincount(group) for values in rows.T[1:]]
    return np.array([wavelength_um, *means])
