"""The mean coating, and the window of core sizes that it is for.

A small core scatters enough to be sized only when it is thickly coated, so a mean over all sized
cores is far too high. The mean is taken over a window in which nearly every core is sized,
whatever its coat.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tyndall.core.errors import UserError
from tyndall.workflows.sp2.science.particles import Columns

Window = tuple[float, float]
"""The least core diameter, and the one above the greatest, in nanometres."""

WINDOWS_NM: list[Window] = [(150.0, 220.0), (160.0, 240.0), (180.0, 260.0), (220.0, 320.0)]
"""The first suits a healthy SP2, which just sees a bare 150 nm core. The rest are for noisier ones."""

_GOOD_SIZED_FRACTION = 0.95
_LEAST_SIZED_FRACTION = 0.9
_AMOUNTS = ("cores", "sized", "thickness_nm")


def candidates(given: Sequence[float] | None) -> list[Window]:
    """The windows to choose from: the user's, or else ours."""
    if given is None:
        return WINDOWS_NM
    if len(given) != 2 or not 0 <= given[0] < given[1] < np.inf:
        raise UserError("--coating-cores-nm must be a lower and a higher core diameter, such as 150:220.")
    return [(float(given[0]), float(given[1]))]


def _column(amount: str, window: Window) -> str:
    return f"{amount} {window}"


def columns(windows: list[Window]) -> list[str]:
    """The names of what `amounts` gives."""
    return [_column(amount, window) for window in windows for amount in _AMOUNTS]


def amounts(core_nm: NDArray[np.floating], thickness_nm: NDArray[np.floating], windows: list[Window]) -> Columns:
    """What each particle adds to the sums of each window."""
    added: Columns = {}
    for window in windows:
        lowest, above_highest = window
        inside = (core_nm >= lowest) & (core_nm < above_highest)
        sized = inside & np.isfinite(thickness_nm)
        added[_column("cores", window)] = inside
        added[_column("sized", window)] = sized
        added[_column("thickness_nm", window)] = np.where(sized, thickness_nm.astype(float), 0.0)
    return added


def choose(sums: pd.DataFrame, windows: list[Window]) -> Window:
    """The first window with 95% of its cores sized. Else the best, or the first if all are poor."""

    def sized_fraction(window: Window) -> float:
        cores = sums[_column("cores", window)].sum()
        return sums[_column("sized", window)].sum() / max(cores, 1)

    for window in windows:
        if sized_fraction(window) >= _GOOD_SIZED_FRACTION:
            return window
    best = max(windows, key=sized_fraction)
    if sized_fraction(best) >= _LEAST_SIZED_FRACTION:
        return best
    return windows[0]


def series(sums: pd.DataFrame, window: Window) -> dict[str, pd.Series]:
    """The mean coating of each row of `sums`. It is missing where under 90% of the cores are sized.

    One stray core does not cost a sparse bin its mean.
    """
    cores = sums[_column("cores", window)]
    sized = sums[_column("sized", window)]
    mean_nm = sums[_column("thickness_nm", window)] / sized
    sized_fraction = sized / cores
    lacks_at_most_one = (cores - sized <= 1) & (sized > 1)
    is_unbiased = (sized_fraction >= _LEAST_SIZED_FRACTION) | lacks_at_most_one
    return {
        "coating_thickness_nm": mean_nm.where(is_unbiased),
        "coating_sized_fraction": sized_fraction,
        "coating_cores": cores,
    }


def overall(sums: pd.DataFrame, window: Window, notes: list[str]) -> dict[str, Any]:
    """The coating of all bins together, as attributes. `notes` is told if it has no mean."""
    as_one_row = sums.sum().to_frame().T
    attributes: dict[str, Any] = {"coating_window_nm": list(window)}
    for name, values in series(as_one_row, window).items():
        attributes[f"overall_{name}"] = values.item()
    if attributes["overall_coating_cores"] and np.isnan(attributes["overall_coating_thickness_nm"]):
        notes.append(
            f"Only {attributes['overall_coating_sized_fraction']:.0%} of the cores of {window[0]:g} to "
            f"{window[1]:g} nm could be sized, which is too few for a mean coating. "
            "The column reason of `tyndall sp2 process` says why."
        )
    return attributes
