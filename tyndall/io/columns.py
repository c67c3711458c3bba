"""The column of wavelengths or diameters that a user's table is sorted by."""

import re

import numpy as np
from numpy.typing import NDArray

from tyndall.core.errors import UserError
from tyndall.io.tables import Table

WAVELENGTH = r"wave|\bwl|lambda|λ"
_UNITS_UM = {r"nm|nanomet\w*": 1e-3, r"[uµμ]m|micro\w*": 1.0, r"mm": 1e3, r"å|angstroms?": 1e-4}
_OTHER_QUANTITIES = re.compile(r"energy|\bev\b|wave ?number|cm-1|cm\^-1|1/cm|frequency|hz\b")
_SURELY_NM = 100.0


def unit_um(heading: str) -> float | None:
    """The first unit of length in a heading, in um. One after a number, as in a title, is passed over."""
    found = [(re.search(rf"(?<![a-z\d])(?<!\d )({word})(?![a-z])", heading), size) for word, size in _UNITS_UM.items()]
    return min(((match.start(), size) for match, size in found if match), default=(0, None))[1]


def heading_of(table: Table, column: int) -> str:
    """That column's name, or the whole header if it does not part into the table's columns."""
    return table.names[column] if len(table.names) == table.width else " ".join(table.header)


def by_wavelength(table: Table, columns: list[int], published: bool = False) -> NDArray[np.float64]:
    """Those columns as rows. The first is the wavelength, which comes back in um, rising and without repeats.

    Wavelengths without a unit are in um, unless they start at 100 or more, which means nm. Two rows for one
    wavelength are a mistake, except in `published` tables, whose wavelengths are rounded. Their mean is used.
    """
    heading = heading_of(table, columns[0])
    if other := _OTHER_QUANTITIES.search(heading):
        raise UserError(
            f'{table.path} has "{other[0]}" above its numbers. Convert them to wavelength, and head them so.'
        )
    rows = table.numbers(columns)
    table.require(rows[:, 0] > 0, "the wavelength must be above 0")
    _, first, group = np.unique(rows[:, 0], return_index=True, return_inverse=True)
    table.require((rows == rows[first[group]]).all(axis=1) | published, "this wavelength has two different rows")
    rows[:, 0] = np.round(rows[:, 0] * (unit_um(heading) or (1e-3 if rows[:, 0].min() >= _SURELY_NM else 1.0)), 14)
    return np.array([rows[first, 0], *(np.bincount(group, values) / np.bincount(group) for values in rows.T[1:])])
