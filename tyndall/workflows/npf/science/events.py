"""Measuring an event: when it starts and ends, how fast particles form, and how it ranks among days."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy.ndimage import gaussian_filter1d, grey_closing, median_filter

from tyndall.io.config import RANGE, Settings
from tyndall.kernels import aerosol
from tyndall.workflows.npf.science.days import HOURS, SLOT_H, Day, run_above
from tyndall.workflows.npf.science.growth import METHOD, Declined, Growth, growth_rate
from tyndall.workflows.npf.science.scans import DIAMETERS_NM, EDGES

_EDGE_SHARE = 0.15
_SIGNAL_TO_NOISE = 7.0
_SHORTEST_H = 1.0
_LONGEST_DIP_SLOTS = 5
_LARGEST_NEW_NM = 25.0
_BALANCED_BINS = 3
_OCTAVE_BINS = 7

Range = Annotated[list[Annotated[float, Field(ge=1, le=1000)]], RANGE]


class EventSettings(Settings):
    """Each is cut to the sizes that a day has. By default the ranking's is 2.5-5, or else 10-20."""

    growth_range_nm: Range = [7.0, 25.0]
    formation_nm: float = Field(3.0, ge=1, le=100)
    ranking_range_nm: Range | None = None


@dataclass(frozen=True)
class _Burst:
    """The first and last slot in which some sizes hold an event's particles, and their noise over its rise."""

    first: int
    last: int
    noise_share: float


def _burst(day: Day, sizes: NDArray, growth: Growth | None) -> _Burst | None:
    """Where the number in `sizes` stays above 15% of its rise, and above its noise. None if no rise stands out."""
    total = day.number(sizes).sum(axis=1)
    highest = median_filter(total, 5, mode="nearest").max()  # Only a spike goes higher.
    number = gaussian_filter1d(total.clip(max=1.2 * highest), 2, mode="nearest")
    # Over hours, an event outweighs a plume or a stray count. Taking a rise passes over yesterday's mode.
    lasting = gaussian_filter1d(number, 5, mode="nearest")
    lowest = np.minimum.accumulate(lasting)
    possible = _passing_slots(sizes, growth)
    rise = (lasting - lowest) * possible
    top = int(rise.argmax())
    base = lowest[top]
    start, end = run_above(lasting, top, base + rise[top] / 2)
    quiet, noise = _outside(number, start, end)
    if rise[top] <= _SIGNAL_TO_NOISE * noise:
        return None

    top = start + int((number * possible)[start : end + 1].argmax())
    height = number[top] - base
    if height <= 0:
        return None
    level = base + np.clip(quiet + 3 * noise - base, _EDGE_SHARE * height, height / 2)
    first, last = run_above(grey_closing(number, _LONGEST_DIP_SLOTS, mode="nearest"), top, level)
    # A dip is bridged only on the way to more of the event, and not to a bump of noise.
    certain = first + np.flatnonzero(number[first : last + 1] >= min(max(level, quiet + 6 * noise), number[top]))
    first = run_above(number, certain[0], level)[0]
    last = run_above(number, certain[-1], level)[1]
    if (last + 1 - first) * SLOT_H < _SHORTEST_H:
        return None
    return _Burst(first, last, noise / rise.max())


def _passing_slots(sizes: NDArray, growth: Growth | None) -> NDArray[np.bool_]:
    """When a peak in `sizes` could be the growing mode's. Particles are born for hours before its centre moves."""
    if growth is None:
        return np.ones(len(HOURS), bool)
    passages = growth.passages
    from_h, to_h = passages.hours[0] + (DIAMETERS_NM[sizes[[0, -1]]] - passages.diameter_nm[0]) * passages.hours_per_nm
    return (from_h - 4 < HOURS) & (min(to_h + 1, growth.stop_h) > HOURS)


def _outside(number: NDArray, start: int, end: int) -> tuple[float, float]:
    """A series' quiet level and its scatter about its course, from the hours before and after a peak."""
    hour = round(1 / SLOT_H)
    sides = [side for side in (number[: max(start - hour, 0)], number[end + 1 + hour :]) if len(side) >= hour]
    if sum(map(len, sides)) < 4 * hour:
        sides = [number]
    scatter = np.concatenate([side - gaussian_filter1d(side, hour, mode="nearest") for side in sides])
    return float(min(map(np.median, sides))), float(scatter.std())


def _last_slot(day: Day, octave: NDArray, burst: _Burst, growth: Growth) -> int:
    """A mode that stalls, shrinks or is replaced keeps the octave full, but formation is over by then.

    If the first bins had emptied before, the end is when their last particles would have left the octave.
    """
    end_h = growth.stop_h
    smallest = _burst(day, octave[:_BALANCED_BINS], growth)
    if smallest and HOURS[smallest.last] < growth.stop_h:
        way_nm = 10 ** EDGES[octave[-1] + 1] - DIAMETERS_NM[octave[:_BALANCED_BINS]].mean()
        end_h = max(end_h, HOURS[smallest.last] + way_nm / growth.rate_nm_per_h)
    end_h = max(end_h, HOURS[burst.first] + _SHORTEST_H)
    return min(burst.last, int(end_h / SLOT_H))


@cache
def _coagulation(air: aerosol.Air) -> NDArray:
    return aerosol.coagulation_cm3_per_s(DIAMETERS_NM, DIAMETERS_NM, air)


def _formation_per_cm3_s(day: Day, sizes: NDArray, first: int, growth: Growth, air: aerosol.Air) -> NDArray:
    """By slot, J = dN/dt + CoagS N + GR N / width (Kulmala et al. 2012), without what was there before `first`."""
    new = gaussian_filter1d(day.number(sizes), 1, axis=0, mode="nearest")
    new -= np.quantile(new[: first + 1], 0.25, axis=0)
    change = np.gradient(new.sum(axis=1), 3600 * SLOT_H)
    sink = day.number(day.sizes) @ _coagulation(air)[np.ix_(day.sizes, sizes)]
    leaving = growth.rate_nm_per_h / 3600 * new[:, -1] / np.diff(10**EDGES)[sizes[-1]]
    return change + (sink * new).sum(axis=1) + leaving * (growth.stop_h > HOURS)


def _smallest_burst(day: Day, diameter_nm: float, growth: Growth | None) -> tuple[NDArray, _Burst] | None:
    """The octave from `diameter_nm`, and the event in it. If noise hides that, the first octave where it is plain.

    The first in which it merely shows would not do: there the start and the end are still in the noise.
    """
    sizes = day.sizes_within(diameter_nm, np.inf)
    faint = []
    for place in range(len(sizes) - _BALANCED_BINS + 1):
        octave = sizes[place : place + _OCTAVE_BINS]
        if place and DIAMETERS_NM[octave[0]] > _LARGEST_NEW_NM:
            break
        burst = _burst(day, octave, growth)
        if burst is None:
            continue
        if place == 0 or 3 * burst.noise_share < _EDGE_SHARE:
            return octave, burst
        faint.append((octave, burst))
    return min(faint, key=lambda each: each[1].noise_share, default=None)


def formation(day: Day, diameter_nm: float, growth: Growth | None, air: aerosol.Air) -> dict[str, Any]:
    """The event's span, and the mean rate at which particles reach the smallest size that shows it.

    The rate is the balance of three bins: in so narrow a range, little else happens to a particle.
    """
    found = _smallest_burst(day, diameter_nm, growth)
    if found is None:
        return {}
    octave, burst = found
    last = burst.last
    rate = np.nan
    if growth:
        last = _last_slot(day, octave, burst, growth)
        rates = _formation_per_cm3_s(day, octave[:_BALANCED_BINS], burst.first, growth, air)
        rate = rates[burst.first : last + 1].mean()
    return {
        "start_h": burst.first * SLOT_H,
        "end_h": (last + 1) * SLOT_H,
        "formation_rate_per_cm3_s": rate if rate > 0 else np.nan,
        "formation_at_nm": 10 ** EDGES[octave[0]],
    }


def measure(day: Day, settings: EventSettings, air: aerosol.Air) -> dict[str, Any]:
    """The columns of a day's event. Those that cannot be measured are left out."""
    growth = growth_rate(day, settings.growth_range_nm)
    if isinstance(growth, Declined):
        return formation(day, settings.formation_nm, None, air) | {"growth_declined": growth.reason}
    return formation(day, settings.formation_nm, growth, air) | {
        "growth_rate_nm_per_h": growth.rate_nm_per_h,
        "growth_rate_error_nm_per_h": growth.error_nm_per_h,
        "growth_method": METHOD,
        "growth_from_nm": growth.passages.diameter_nm[0],
        "growth_to_nm": growth.passages.diameter_nm[-1],
        "growth_points": len(growth.passages.hours),
    }


def nanoparticle_rise(day: Day, limits: Any) -> dict[str, Any]:
    """Aliaga et al. (2023): the daytime maximum of a 2 h running median of the number, minus the night's median."""
    if not len(day.sizes):
        return {}
    limits = limits or ([2.5, 5.0] if DIAMETERS_NM[day.sizes[0]] < 3.7 else [10.0, 20.0])
    sizes = day.sizes_within(*limits)
    if not len(sizes):
        return {}
    number = median_filter(day.number(sizes).sum(axis=1), 13, mode="nearest")
    rise = number[(HOURS > 6) & (HOURS < 18)].max() - np.median(number[(HOURS < 6) | (HOURS > 21)])
    return {"nanoparticle_rise_per_cm3": rise, "ranking_range": f"{limits[0]:g} to {limits[1]:g} nm"}
