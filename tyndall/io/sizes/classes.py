"""From a file's sizes and amounts to classes of diameter, by what its headings say that they are."""

import re
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tyndall.core.errors import ResultWarning, UserError
from tyndall.io.columns import unit_um
from tyndall.kernels.arrays import Array

MAX_CLASSES = 2000
WEIGHTINGS = {
    "number": r"number|count|\bdn\b|\bq0\b|# of|#/|\(#\)",
    "volume": r"\bvol\b|volume|mass|weight\b|\bd[vm]\b|\bq3\b",
}
RADIUS = r"(?<![a-z])radi|(?<![a-z])r\.[nuµμ]m|^r_?[hp]?(?![a-z])"
OVERSIZE = r"(?<![a-z])(over(.?size)?|above|coarser)(?![a-z])|cum.*retained|(?<!<\w)>"
CUMULATIVE = rf"cumul|(?<![a-z])(cum|cdf|under(.?size)?|below|finer|passing)(?![a-z])|<|{OVERSIZE}"

_PER_SIZE = re.compile(r"/ ?\(?d ?(?P<logarithm>log|ln|lg)?|/ ?[nuµμm]m(?![a-z\d²³^])")
_PERCENT = re.compile(r"%|percent")
_LEAST_LIKELY_NM = 10
_MOST_LIKELY_UM = 30
_LEAST_COVERED_PERCENT = 95
_TOTAL_TOLERANCE = 0.01  # Amounts are rounded.
_INTEGRAL_TOLERANCE = 0.05  # The widths of a density's classes are inferred too.
_EVEN_STEP_TOLERANCE = 0.1


@dataclass(frozen=True)
class Histogram:
    """A measured distribution. `weighting` is what its header says that the amounts are, if it says."""

    diameter_um: Array
    amount: Array
    weighting: str | None


@dataclass(frozen=True)
class Readings:
    """A distribution as its file has it, with headings in lower case, and the `total` that it states, if any."""

    size: Array
    amount: Array
    size_heading: str
    amount_heading: str
    total: float | None = None


def weighting_of(heading: str) -> str | None:
    """The weighting that a heading names, if it names just one."""
    named = [name for name, pattern in WEIGHTINGS.items() if re.search(pattern, heading)]
    return named[0] if len(named) == 1 else None


def histogram(readings: Readings, usually_nm: bool, path: Path) -> Histogram:
    """The classes that hold anything, by rising diameter."""
    if len(readings.size) > MAX_CLASSES:
        raise UserError(f"{path} has over {MAX_CLASSES:,} sizes. Bin them more coarsely.")
    order = np.argsort(readings.size, kind="stable")
    diameter_um = _diameters_um(readings.size[order], readings.size_heading, usually_nm, path)
    amount = readings.amount[order]
    heading = readings.amount_heading

    if re.search(CUMULATIVE, heading):
        diameter_um, amount = _from_cumulative(diameter_um, amount, heading, path)
    else:
        _check_not_cumulative(amount, heading, path)
        diameter_um = class_centres(diameter_um, readings.size_heading)
        amount = amount * _class_widths(diameter_um, heading, path)
        _check_total(readings, amount, path)
    if not amount.any():
        raise UserError(f"{path} has no amount above 0.")
    filled = amount > 0
    return Histogram(diameter_um[filled], amount[filled], weighting_of(heading))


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
    if re.search(RADIUS, heading):
        return size * unit * 2.0
    return size * unit


def class_centres(size: Array, heading: str) -> Array:
    """Rising sizes as they are, or the geometric centres where they are headed as lower or upper edges.

    The class that lacks its other edge is as wide as its neighbour.
    """
    if len(size) < 2:
        return size
    half_steps = np.sqrt(size[1:] / size[:-1])
    if re.search(r"lower|(?<![a-z])(min|from)(?![a-z])", heading):
        return size * np.r_[half_steps, half_steps[-1]]
    if re.search(r"upper|(?<![a-z])(max|to)(?![a-z])", heading):
        return size / np.r_[half_steps[0], half_steps]
    return size


def _from_cumulative(diameter: Array, amount: Array, heading: str, path: Path) -> tuple[Array, Array]:
    """The classes between the sizes. What lies below the first size is put at it, and what lies above is lost."""
    in_percent = _PERCENT.search(heading) and 1 < amount.max() <= 100
    undersize = amount
    if re.search(OVERSIZE, heading):
        whole = 100.0 if in_percent else amount[0]
        undersize = whole - amount
    if (np.diff(undersize) < 0).any():
        raise UserError(f"{path} is headed as cumulative, but its amounts turn back. Say undersize or oversize.")
    if in_percent and undersize[-1] < _LEAST_COVERED_PERCENT:
        message = f"{path}: {100 - undersize[-1]:.3g}% lies above the largest size, and is left out."
        warnings.warn(message, ResultWarning, stacklevel=2)
    midpoints = np.sqrt(diameter[1:] * diameter[:-1])
    return np.r_[diameter[0], midpoints], np.diff(undersize, prepend=0.0)


def looks_cumulative(amount: Array) -> bool:
    """Whether amounts only rise to the whole, or only fall from it, where that is 1 or 100."""
    if len(amount) <= 3:
        return False
    if amount[0] > amount[-1]:
        amount = amount[::-1]
    rises = (np.diff(amount) >= 0).all() and amount[0] < amount[-1]
    ends_at_the_whole = np.isclose(amount[-1], [1, 100], rtol=0.05).any()
    return bool(rises and ends_at_the_whole and amount.sum() > 1.1 * amount[-1])


def _check_not_cumulative(amount: Array, heading: str, path: Path) -> None:
    is_settled = re.search("share|count", heading) or _PER_SIZE.search(heading)
    if looks_cumulative(amount) and not is_settled:
        raise UserError(f'{path} looks cumulative. Head its amounts "undersize" or "oversize", or else "share".')


def _class_widths(diameter: Array, heading: str, path: Path) -> Array:
    """What turns a density into the amount in each class, to within a factor. 1 if the amounts are no density."""
    if len(diameter) == 1:
        return np.ones(1)
    log_widths = np.gradient(np.log(diameter))
    per_size = _PER_SIZE.search(heading)
    if per_size and per_size["logarithm"]:
        return log_widths
    if per_size:
        return log_widths * diameter  # dD = D dlnD
    is_even = any(np.ptp(steps) <= _EVEN_STEP_TOLERANCE * steps.mean() for steps in (log_widths, np.diff(diameter)))
    if re.search("density|pdf", heading) and not is_even:
        raise UserError(
            f'{path} has a density in uneven classes. Say which, with a heading like "dV/dlogD" or "dV/dD".'
        )
    return np.ones_like(diameter)


def _check_total(readings: Readings, in_classes: Array, path: Path) -> None:
    """A stated total is the column's sum. Under a density it may be the integral instead."""
    if readings.total is None or np.isclose(readings.amount.sum(), readings.total, rtol=_TOTAL_TOLERANCE):
        return
    ours = readings.amount.sum()
    per_size = _PER_SIZE.search(readings.amount_heading)
    if per_size and len(in_classes) > 1:
        if per_size["logarithm"] == "ln":
            ours = in_classes.sum()
        elif per_size["logarithm"]:
            ours = in_classes.sum() / np.log(10)
        else:
            ours = abs(readings.amount @ np.gradient(readings.size))
        if np.isclose(ours, readings.total, rtol=_INTEGRAL_TOLERANCE):
            return
    raise UserError(
        f"{path} states a total of {readings.total:g}, but its classes add up to {ours:g}. "
        "Restore any missing rows, or delete the total."
    )
