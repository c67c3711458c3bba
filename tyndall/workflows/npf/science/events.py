"""Measuring an event: when it starts and ends, and how fast its particles form and grow."""

from functools import cache
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

from tyndall.kernels import aerosol
from tyndall.kernels.arrays import Array, Indices
from tyndall.workflows.npf.science.bursts import SHORTEST_BURST_H, Burst, find_burst
from tyndall.workflows.npf.science.days import HOURS, SECONDS_PER_HOUR, SLOT_H, Day
from tyndall.workflows.npf.science.growth import METHOD, Declined, Growth, growth_rate
from tyndall.workflows.npf.science.scans import DIAMETERS_NM, EDGES
from tyndall.workflows.npf.science.settings import DaySettings

Columns = dict[str, Any]
"""Part of a day's row: numbers and text by column."""

_LARGEST_NEW_NM = 25.0
_OCTAVE_BINS = 7  # An event is timed over this many bins, which span a factor of two in size.
_BALANCE_BINS = 3  # The formation rate is of so few that little else happens to a particle there.


def measure(day: Day, settings: DaySettings) -> Columns:
    """The columns of a day's event. Those that cannot be measured are left out."""
    growth = growth_rate(day, settings.growth_range_nm)
    if isinstance(growth, Declined):
        return {"growth_declined": growth.reason, **_formation(day, None, settings)}
    return {
        "growth_rate_nm_per_h": growth.rate_nm_per_h,
        "growth_rate_error_nm_per_h": growth.error_nm_per_h,
        "growth_method": METHOD,
        "growth_from_nm": growth.passages.diameter_nm[0],
        "growth_to_nm": growth.passages.diameter_nm[-1],
        "growth_points": len(growth.passages.hours),
        **_formation(day, growth, settings),
    }


def _formation(day: Day, growth: Growth | None, settings: DaySettings) -> Columns:
    """The event's span, and the mean rate at which particles reach the first size that shows it."""
    found = _smallest_burst(day, settings.formation_nm, growth)
    if found is None:
        return {}
    octave, burst = found
    last = burst.last
    rate = np.nan
    if growth is not None:
        last = _last_slot_of_formation(day, octave, burst, growth)
        rates = _formation_rates(day, octave[:_BALANCE_BINS], burst.first, growth, settings.air)
        rate = rates[burst.first : last + 1].mean()
    return {
        "start_h": burst.first * SLOT_H,
        "end_h": (last + 1) * SLOT_H,
        "formation_rate_per_cm3_s": rate if rate > 0 else np.nan,
        "formation_at_nm": 10 ** EDGES[octave[0]],
    }


def _smallest_burst(
    day: Day,
    from_nm: float,
    growth: Growth | None,
) -> tuple[Indices, Burst] | None:
    """The octave that starts at `from_nm`, and the event in it.

    If noise hides the event there, it is the first octave where the event is plain. The first in
    which it merely shows would not do: there the start and the end are still in the noise.
    """
    bins = day.bins_within(from_nm, np.inf)
    faint: list[tuple[Indices, Burst]] = []
    for offset in range(len(bins) - _BALANCE_BINS + 1):
        octave = bins[offset : offset + _OCTAVE_BINS]
        if offset > 0 and DIAMETERS_NM[octave[0]] > _LARGEST_NEW_NM:
            break
        burst = find_burst(day, octave, growth)
        if burst is None:
            continue
        if offset == 0 or burst.is_plain:
            return octave, burst
        faint.append((octave, burst))
    return min(faint, key=lambda found: found[1].relative_noise, default=None)


def _last_slot_of_formation(day: Day, octave: Indices, burst: Burst, growth: Growth) -> int:
    """A mode that stalls, shrinks or is replaced keeps the octave full, but formation is over.

    If the first bins emptied before that, the end is when their last particles would have left
    the octave.
    """
    end_h = growth.stop_h
    first_bins = octave[:_BALANCE_BINS]
    first_burst = find_burst(day, first_bins, growth)
    if first_burst is not None and HOURS[first_burst.last] < growth.stop_h:
        way_nm = 10 ** EDGES[octave[-1] + 1] - DIAMETERS_NM[first_bins].mean()
        end_h = max(end_h, HOURS[first_burst.last] + way_nm / growth.rate_nm_per_h)
    end_h = max(end_h, HOURS[burst.first] + SHORTEST_BURST_H)
    return min(burst.last, int(end_h / SLOT_H))


def _formation_rates(
    day: Day,
    bins: Indices,
    start: int,
    growth: Growth,
    air: aerosol.Air,
) -> Array:
    """By slot, in 1/(cm3 s): J = dN/dt + CoagS N + GR N / width (Kulmala et al. 2012).

    N is the number in `bins`, less what was there before the slot `start`.
    """
    number = gaussian_filter1d(day.number(bins), 1, axis=0, mode="nearest")
    number -= np.quantile(number[: start + 1], 0.25, axis=0)
    accumulation = np.gradient(number.sum(axis=1), SECONDS_PER_HOUR * SLOT_H)

    coefficients = _coagulation_cm3_per_s(air)[np.ix_(day.bins, bins)]
    coagulation_sink = day.number(day.bins) @ coefficients
    coagulation_loss = (coagulation_sink * number).sum(axis=1)

    last_width_nm = np.diff(10**EDGES)[bins[-1]]
    growth_out = growth.rate_nm_per_h / SECONDS_PER_HOUR * number[:, -1] / last_width_nm
    still_growing = growth.stop_h > HOURS
    return accumulation + coagulation_loss + np.where(still_growing, growth_out, 0.0)


@cache
def _coagulation_cm3_per_s(air: aerosol.Air) -> Array:
    return aerosol.coagulation_cm3_per_s(DIAMETERS_NM, DIAMETERS_NM, air)
