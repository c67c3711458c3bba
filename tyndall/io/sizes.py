"""Measured size distributions."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tyndall.core.errors import UserError
from tyndall.io.columns import heading_of, unit_um
from tyndall.io.tables import read_table

MAX_CLASSES = 2000
_WEIGHTINGS = {"number": r"number|count|\bdn\b|\bq0\b", "volume": r"volume|mass|\bdv\b|\bq3\b"}


@dataclass(frozen=True)
class Histogram:
    """A measured distribution. `weighting` is what its header says that the amounts are, if it says."""

    diameter_um: NDArray[np.float64]
    amount: NDArray[np.float64]
    weighting: str | None


def read_sizes(path: Path, usually_nm: bool = False) -> Histogram:
    """Diameters, and the amount in each class. The header tells a density or a cumulative curve from that."""
    table = read_table(path)
    if len(table.rows) > MAX_CLASSES:
        raise UserError(f"{path} has over {MAX_CLASSES:,} sizes. Bin them more coarsely.")
    columns = table.pick(
        diameter=r"^(?!.*/ ?d).*(diam|radi|\bdp\b)|^(particle )?size",
        amount="|".join(["amount|share|cumul", *_WEIGHTINGS.values()]),
    )
    size, amount = table.numbers(columns).T
    sizes_are, amounts_are = (heading_of(table, column) for column in columns)
    table.require((size > 0) & (amount >= 0), "a diameter must be above 0, and an amount at least 0")
    if re.search(r"intensity", amounts_are):
        raise UserError(f"{path} is weighted by scattered intensity. Export the distribution by number or by volume.")
    if not (unit := unit_um(sizes_are)) and (np.median(size) < 10 if usually_nm else np.median(size) > 30):
        raise UserError(f'{path}: are the sizes in nm or um? Head the first column "diameter_nm" or "diameter_um".')
    order = np.argsort(size, kind="stable")
    diameter = size[order] * (unit or (1e-3 if usually_nm else 1.0)) * (2.0 if "radi" in sizes_are else 1.0)
    amount = amount[order]

    rising = len(amount) > 3 and (np.diff(amount) >= 0).all() and np.isclose(amount[-1], [1, 100], rtol=0.01).any()
    if re.search(r"cumul|undersize|oversize|passing", amounts_are):
        amount = amount[0] - amount if "oversize" in amounts_are else amount
        if (np.diff(amount) < 0).any():
            raise UserError(f"{path} is headed as cumulative, but its amounts turn back.")
        diameter, amount = np.r_[diameter[0], np.sqrt(diameter[1:] * diameter[:-1])], np.diff(amount, prepend=0.0)
    elif (density := re.search(r"/ ?d ?(log|ln)?", amounts_are)) and len(diameter) > 1:
        amount = amount * np.gradient(np.log(diameter)) * (1.0 if density[1] else diameter)
    elif rising and amount[0] < amount[-1] and "share" not in amounts_are:
        raise UserError(f'{path} looks cumulative. Head its second column "cumulative", or else "share".')
    if not amount.any():
        raise UserError(f"{path} has no amount above 0.")
    said = [name for name, pattern in _WEIGHTINGS.items() if re.search(pattern, amounts_are)]
    return Histogram(diameter[amount > 0], amount[amount > 0], said[0] if len(said) == 1 else None)
