"""Measured size distributions."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tyndall.core.errors import UserError
from tyndall.io.columns import heading_of, unit_um
from tyndall.io.table import read_table
from tyndall.kernels.arrays import Array

MAX_CLASSES = 2000
_WEIGHTINGS = {"number": r"number|count|\bdn\b|\bq0\b", "volume": r"volume|mass|\bdv\b|\bq3\b"}
_SIZE_HEADING = r"^(?!.*/ ?d).*(diam|radi|\bdp\b)|^(particle )?size"
_AMOUNT_HEADING = "|".join(["amount|share|cumul", *_WEIGHTINGS.values()])
_CUMULATIVE = re.compile(r"cumul|undersize|oversize|passing")
_DENSITY = re.compile(r"/ ?d ?(?P<logarithm>log|ln)?")
_LEAST_LIKELY_NM = 10
_MOST_LIKELY_UM = 30


@dataclass(frozen=True)
class Histogram:
    """A measured distribution. `weighting` is what its header says that the amounts are, if it says."""

    diameter_um: Array
    amount: Array
    weighting: str | None


def read_sizes(path: Path, usually_nm: bool = False) -> Histogram:
    """Diameters, and the amount in each class. The header tells a density or a cumulative curve from that."""
    table = read_table(path)
    if len(table.rows) > MAX_CLASSES:
        raise UserError(f"{path} has over {MAX_CLASSES:,} sizes. Bin them more coarsely.")
    size_column, amount_column = table.pick(diameter=_SIZE_HEADING, amount=_AMOUNT_HEADING)
    size, amount = table.numbers([size_column, amount_column]).T
    size_heading = heading_of(table, size_column)
    amount_heading = heading_of(table, amount_column)
    table.require((size > 0) & (amount >= 0), "a diameter must be above 0, and an amount at least 0")
    if "intensity" in amount_heading:
        raise UserError(f"{path} is weighted by scattered intensity. Export the distribution by number or by volume.")

    order = np.argsort(size, kind="stable")
    diameter_um = _diameters_um(size[order], size_heading, usually_nm, path)
    diameter_um, amount = _classes(diameter_um, amount[order], amount_heading, path)
    if not amount.any():
        raise UserError(f"{path} has no amount above 0.")
    filled = amount > 0
    return Histogram(diameter_um[filled], amount[filled], _weighting(amount_heading))


def _diameters_um(size: Array, heading: str, usually_nm: bool, path: Path) -> Array:
    unit = unit_um(heading)
    if unit is None:
        if usually_nm:
            unit = 1e-3
            is_likely = np.median(size) >= _LEAST_LIKELY_NM
        else:
            unit = 1.0
            is_likely = np.median(size) <= _MOST_LIKELY_UM
        if not is_likely:
            raise UserError(f'{path}: are the sizes in nm or um? Head the first column "diameter_nm" or "diameter_um".')
    if "radi" in heading:
        return size * unit * 2.0
    return size * unit


def _classes(diameter: Array, amount: Array, heading: str, path: Path) -> tuple[Array, Array]:
    """Each class's diameter and amount, from amounts that may be cumulative or a density."""
    if _CUMULATIVE.search(heading):
        undersize = amount[0] - amount if "oversize" in heading else amount
        if (np.diff(undersize) < 0).any():
            raise UserError(f"{path} is headed as cumulative, but its amounts turn back.")
        midpoints = np.sqrt(diameter[1:] * diameter[:-1])
        return np.r_[diameter[0], midpoints], np.diff(undersize, prepend=0.0)

    density = _DENSITY.search(heading)
    if density and len(diameter) > 1:
        in_classes = amount * np.gradient(np.log(diameter))
        if not density["logarithm"]:
            in_classes *= diameter  # dD = D dlnD
        return diameter, in_classes

    if _looks_cumulative(amount) and "share" not in heading:
        raise UserError(f'{path} looks cumulative. Head its second column "cumulative", or else "share".')
    return diameter, amount


def _looks_cumulative(amount: Array) -> bool:
    if len(amount) <= 3:
        return False
    rises = (np.diff(amount) >= 0).all() and amount[0] < amount[-1]
    ends_at_the_whole = np.isclose(amount[-1], [1, 100], rtol=0.01).any()
    return bool(rises and ends_at_the_whole)


def _weighting(heading: str) -> str | None:
    named = [name for name, pattern in _WEIGHTINGS.items() if re.search(pattern, heading)]
    return named[0] if len(named) == 1 else None
