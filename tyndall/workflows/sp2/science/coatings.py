"""The mean coating, and the window of core sizes that it is for.

A small core scatters enough to be sized only when it is thickly coated, so a mean over all sized cores is far too high.
The mean is taken over a window in which nearly every core is sized, whatever its coat.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tyndall.core.errors import UserError

Window = tuple[float, float]
"""The least core diameter, and the one above the greatest, in nanometres."""

WINDOWS_NM: list[Window] = [(150.0, 220.0), (160.0, 240.0), (180.0, 260.0), (220.0, 320.0)]
"""The first suits a healthy SP2, whose LEO fit just sees a bare 150 nm core. The others are for noisier ones."""

_GOOD_SHARE = 0.95
_LEAST_SHARE = 0.9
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


def amounts(core_nm: NDArray, thickness_nm: NDArray, windows: list[Window]) -> dict[str, NDArray]:
    """What each particle adds to the sums of each window."""
    found = {}
    for window in windows:
        inside = (core_nm >= window[0]) & (core_nm < window[1])
        sized = inside & np.isfinite(thickness_nm)
        found[_column("cores", window)] = inside
        found[_column("sized", window)] = sized
        found[_column("thickness_nm", window)] = np.where(sized, thickness_nm.astype(float), 0.0)
    return found


def choose(sums: pd.DataFrame, windows: list[Window]) -> Window:
    """The first window in which 95% of all cores are sized. Failing that the best, or the first if all are poor."""
    shares = {}
    for window in windows:
        cores = sums[_column("cores", window)].sum()
        shares[window] = sums[_column("sized", window)].sum() / max(cores, 1)
        if shares[window] >= _GOOD_SHARE:
            return window
    best = max(windows, key=lambda window: shares[window])
    if shares[best] >= _LEAST_SHARE:
        return best
    return windows[0]


def series(sums: pd.DataFrame, window: Window) -> dict[str, pd.Series]:
    """The mean coating of each row of `sums`. It is missing where under 90% of the cores are sized.

    One stray core does not cost a sparse bin its mean.
    """
    cores, sized, thickness_nm = (sums[_column(amount, window)] for amount in _AMOUNTS)
    share = sized / cores
    unbiased = (share >= _LEAST_SHARE) | ((cores - sized <= 1) & (sized > 1))
    return {
        "coating_thickness_nm": (thickness_nm / sized).where(unbiased),
        "coating_sized_fraction": share,
        "coating_cores": cores,
    }
