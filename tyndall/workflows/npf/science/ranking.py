"""Nanoparticle ranking (Aliaga et al. 2023): days ordered by the rise of their smallest sizes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter

from tyndall.workflows.npf.science.days import HOURS, SLOTS_PER_HOUR, Day
from tyndall.workflows.npf.science.events import Columns
from tyndall.workflows.npf.science.scans import DIAMETERS_NM

_USUAL_RANGE_NM = (2.5, 5.0)
_FALLBACK_RANGE_NM = (10.0, 20.0)
_USUAL_RANGE_NEEDS_NM = 3.7  # An instrument must start below this.
_TWO_HOURS = 2 * SLOTS_PER_HOUR + 1
_DAYTIME = (HOURS > 6) & (HOURS < 18)
_NIGHT = (HOURS < 6) | (HOURS > 21)


def nanoparticle_rise(day: Day, range_nm: Sequence[float] | None) -> Columns:
    """The daytime maximum of a 2 h running median of the number, minus its median at night.

    A day with no size in the range gets no columns.
    """
    if len(day.bins) == 0:
        return {}
    if range_nm is None:
        starts_small = DIAMETERS_NM[day.bins[0]] < _USUAL_RANGE_NEEDS_NM
        range_nm = _USUAL_RANGE_NM if starts_small else _FALLBACK_RANGE_NM
    low_nm, high_nm = range_nm
    bins = day.bins_within(low_nm, high_nm)
    if len(bins) == 0:
        return {}
    number = median_filter(day.number(bins).sum(axis=1), _TWO_HOURS, mode="nearest")
    return {
        "nanoparticle_rise_per_cm3": number[_DAYTIME].max() - np.median(number[_NIGHT]),
        "ranking_range": f"{low_nm:g} to {high_nm:g} nm",
    }


def ranking_percentile(rises: pd.Series, ranges: pd.Series) -> pd.Series:
    """Each day's rank, from 0 to 100, among the days whose rise is of the same size range."""
    return 100 * rises.groupby(ranges).rank(pct=True)
