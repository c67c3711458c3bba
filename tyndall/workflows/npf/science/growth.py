"""The growth rate of a new mode, from the times at which it passes each size of a range.

The two ways to time a passage are those of Kulmala et al. (2012): by the mode's diameter, and by each size's maximum
concentration. Only the crossing counts, so what the mode does afterwards leaves the rate alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, median_filter

from tyndall.workflows.npf.science.days import HOURS, SLOT_H, SLOTS, Day, run_above
from tyndall.workflows.npf.science.modes import Excess, Track, climb, tracks

METHOD = "mode tracking"
TOO_FEW_SIZES = "too few sizes in the range"
NOTHING_GROWS = "nothing grows"
ONLY_JUMPS = "the mode only jumps"

_FEWEST_POINTS = 4
_PASSAGES = 15
_LEAST_GROWTH = 1.3  # The mode's last diameter in the range over its first.
_STALL_SLOWING = 3.0
_LEAST_EVENNESS = 0.28
_RATES_NM_PER_H = (0.2, 40.0)
_HOUR = round(1 / SLOT_H)


@dataclass(frozen=True)
class Passages:
    """Sizes, the hours at which a mode passes them, and a line through both."""

    diameter_nm: NDArray[np.float64]
    hours: NDArray[np.float64]
    hours_per_nm: float
    residuals_h: NDArray[np.float64]

    @classmethod
    def fit(cls, diameter_nm: NDArray, hours: NDArray) -> "Passages":
        """By Theil and Sen's median of slopes, which the last sizes before a stall do not bend."""
        first, second = np.triu_indices(len(hours), 1)
        slope = float(np.median((hours[second] - hours[first]) / (diameter_nm[second] - diameter_nm[first])))
        offsets = hours - slope * diameter_nm
        return cls(diameter_nm, hours, slope, offsets - np.median(offsets))

    @property
    def duration_h(self) -> float:
        return self.hours_per_nm * float(np.ptp(self.diameter_nm))

    @property
    def crookedness(self) -> float:
        """How far the points lie from the line, as a share of its duration."""
        return float(np.quantile(abs(self.residuals_h), 0.75)) / self.duration_h

    @property
    def evenness(self) -> float:
        """The mean time from size to size over the quickest two thirds of the way, against that over all of it.

        It is 1 for steady growth, and near 0 for a mode that passes most sizes in a moment and stands at the rest.
        """
        steps_h = np.sort(np.diff(self.hours))
        return float(steps_h[: 2 * len(steps_h) // 3].mean() / steps_h.mean())

    @property
    def is_growth(self) -> bool:
        return 1 / _RATES_NM_PER_H[1] < self.hours_per_nm < 1 / _RATES_NM_PER_H[0]


@dataclass(frozen=True)
class Growth:
    """A mode's way through the range. It is largest, and so grows no more, at `stop_h`."""

    rate_nm_per_h: float
    error_nm_per_h: float
    passages: Passages
    stop_h: float


@dataclass(frozen=True)
class Declined:
    reason: str


def growth_rate(day: Day, limits_nm: Sequence[float]) -> Growth | Declined:
    """The rate of the new mode between the limits. Of several strong modes, that is the one seen smallest."""
    if len(day.sizes_within(*limits_nm)) < _FEWEST_POINTS:
        return Declined(TOO_FEW_SIZES)
    excess = Excess.of(day, limits_nm)
    reason = NOTHING_GROWS
    growing = []
    for track in tracks(excess, limits_nm):
        passages = _crossing(track, limits_nm, excess.diameter_nm[2])
        if passages is None:
            continue
        brisk = _before_stall(passages)
        if brisk.evenness < _LEAST_EVENNESS or any(
            _jumps(track, each, excess.diameter_nm[0]) for each in (passages, brisk)
        ):
            reason = ONLY_JUMPS
        elif brisk.is_growth:
            growing.append((track, brisk))
    if not growing:
        return Declined(reason)
    heaviest = max(_weight(*each) for each in growing)
    strong = [each for each in growing if _weight(*each) >= heaviest / 3]
    track, passages = min(strong, key=lambda each: each[1].diameter_nm[0])
    return _growth(excess, track, passages)


def _crossing(track: Track, limits_nm: Sequence[float], smallest_nm: float) -> Passages | None:
    """When the mode's centre passes each size of its largest rise between the limits, if it has one."""
    steady = median_filter(track.diameter_nm, 5, mode="nearest")
    inside = steady.clip(*limits_nm)
    last = int(np.argmax(inside / np.minimum.accumulate(inside)))
    first = last - int(inside[last::-1].argmin())
    low, high = inside[[first, last]]
    if high < _LEAST_GROWTH * low:
        return None
    # A mode lingers at the size where it starts or stalls, so neither is timed. Nor is a centre at the first sizes.
    margin = (high / low) ** 0.1
    if low > limits_nm[0]:
        low *= margin
    if high < limits_nm[1]:
        high /= margin
    low = max(low, smallest_nm)
    if high < 1.15 * low:
        return None
    sizes = np.linspace(low, high, _PASSAGES)
    # Sorted, a passage comes after as much time as the mode spent below that size, however its centre wavers.
    rising = np.sort(track.diameter_nm[first : last + 1])
    return Passages.fit(sizes, np.interp(sizes, rising, track.hours[first : last + 1]))


def _before_stall(passages: Passages) -> Passages:
    """Without the last sizes, if the mode only creeps through them after it has made most of its way."""
    hours = passages.hours
    knee = int(np.argmax(np.linspace(hours[0], hours[-1], len(hours)) - hours))
    steps_h = np.diff(hours)
    if 0.55 * len(steps_h) < knee < len(steps_h) and steps_h[knee:].mean() > _STALL_SLOWING * steps_h[:knee].mean():
        return Passages.fit(passages.diameter_nm[: knee + 1], hours[: knee + 1])
    return passages


def _jumps(track: Track, passages: Passages, smallest_nm: float) -> bool:
    """Whether the mode stands at one size and then at another, as when the air changes, in one step or in several."""
    start_h, end_h = passages.hours[[0, -1]]
    crossing_h = min(end_h - start_h, 1.3 * passages.duration_h)  # Noise draws out the first and last passage.
    at_end, soon, later = np.interp([end_h, end_h + 0.75, end_h + 2], track.hours, track.diameter_nm)
    if later - max(at_end, soon) > max(0.06 * soon, 0.3 / passages.hours_per_nm):
        return False  # It grows on.
    after_nm = track.diameter_nm[track.hours > end_h][:_HOUR]
    stands_after = len(after_nm) == _HOUR and after_nm.max() < 1.15 * at_end
    if crossing_h < 0.5 or (crossing_h < 1.1 and stands_after and passages.hours_per_nm < 0.1):
        return True

    stood_nm = _standing(track, passages)
    stood_h = SLOT_H * len(stood_nm)
    # At the first size, a mode that is still out of sight only seems to stand. That is weaker evidence.
    in_sight_h = SLOT_H * np.count_nonzero(stood_nm > 1.01 * smallest_nm)
    one_step = crossing_h < min(in_sight_h / 1.3, 2.0) or crossing_h < min(stood_h / 1.3, 0.8)
    evenness = passages.evenness
    stairs = (in_sight_h > 1.5 and evenness < 0.55) or (stood_h > 1.5 and evenness < 0.42)
    return bool(one_step or stairs)


def _standing(track: Track, passages: Passages) -> NDArray:
    """The mode's diameter in the slots that it spends at rest before its first passage, if it is at rest there."""
    height = np.interp(passages.hours, track.hours, track.height).mean()
    before = (track.hours < passages.hours[0]) & (track.height > 0.2 * height)
    before_nm = median_filter(track.diameter_nm, 5, mode="nearest")[before]
    elsewhere = np.flatnonzero(abs(np.log(before_nm / passages.diameter_nm[0])) > 0.28)
    before_nm = before_nm[elsewhere.max(initial=-1) + 1 :]
    if len(before_nm) > _HOUR:
        nm_per_h = np.median(before_nm[_HOUR:] - before_nm[:-_HOUR])
        if nm_per_h * passages.hours_per_nm > 0.2:
            return np.empty(0)
    return before_nm


def _weight(track: Track, passages: Passages) -> float:
    """How many particles a mode carries how far, and for how long it is seen to."""
    height = np.interp(passages.hours, track.hours, track.height).mean()
    return float(height * np.log(passages.diameter_nm[-1] / passages.diameter_nm[0]) * np.sqrt(passages.duration_h))


def _peak_times(excess: Excess, centres: Passages) -> Passages | None:
    """When each size of the crossing has the maximum that the mode brings. A size that stays full is left out."""
    number = gaussian_filter1d(excess.number, 4, axis=0, mode="nearest")
    low, high = centres.diameter_nm[[0, -1]]
    found = {}
    for diameter_nm, series in zip(excess.diameter_nm, number.T, strict=True):
        if not 0.95 * low <= diameter_nm <= 1.05 * high:
            continue
        top = climb(series, int(np.interp(diameter_nm, centres.diameter_nm, centres.hours) / SLOT_H))
        half = series[top] / 2
        first, last = run_above(series, top, half)
        if half > 0 and first > 0 and last < SLOTS - 1 and last - top <= 2 * (top - first + 1):
            # The centre of a peak is steadier than its top.
            found[diameter_nm] = np.average(HOURS[first : last + 1], weights=series[first : last + 1] - half)
    if len(found) < _FEWEST_POINTS:
        return None
    peaks = Passages.fit(np.array(list(found)), np.array(list(found.values())))
    return peaks if peaks.is_growth else None


def _fed_share(excess: Excess, centres: Passages) -> float:
    """The share of the passages during which particles still come in at the smallest sizes."""
    smallest = gaussian_filter1d(excess.number[:, :3].sum(axis=1), 4, mode="nearest")
    return float(np.mean(np.interp(centres.hours, HOURS, smallest) > 0.3 * smallest.max()))


def _growth(excess: Excess, track: Track, centres: Passages) -> Growth:
    """The centre of a mode that is still fed lags behind its particles, and peak times do not.

    Once it is no longer fed they are the poorer guide, since they follow the mode's number as much as its size. So
    the rate moves from the centre's towards theirs by the share of the crossing in which the mode is fed.
    """
    rate = 1 / centres.hours_per_nm
    disagreement = 0.0
    peaks = _peak_times(excess, centres)
    if peaks:
        disagreement = 1 / peaks.hours_per_nm - rate
        # A centre moves at about half the speed at worst. Peaks that are faster still, or crooked, are not growth.
        if 0 < disagreement < 1.5 * rate and peaks.crookedness < 2 * centres.crookedness:
            rate += _fed_share(excess, centres) * disagreement
    # Neighbouring passages share their noise, so the scatter is not divided by the root of their number.
    scatter = 2 * centres.crookedness * rate
    return Growth(rate, float(np.hypot(scatter, min(abs(disagreement), rate) / 2)), centres, _stop_h(track, centres))


def _stop_h(track: Track, centres: Passages) -> float:
    """When the mode reaches its largest size. The last twentieth is extrapolated, since noise would time it."""
    since = track.hours >= centres.hours[0]
    steady = median_filter(track.diameter_nm, _HOUR + 1, mode="nearest")[since]
    nearly_h = track.hours[since][np.argmax(steady >= 0.95 * steady.max())]
    return float(nearly_h + 0.05 * steady.max() * centres.hours_per_nm)
