"""When a mode passes each size of a range, and whether it grows through them or only jumps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tyndall.kernels.arrays import Array
from tyndall.workflows.npf.science.days import SLOT_H, SLOTS_PER_HOUR
from tyndall.workflows.npf.science.modes import Track

_PASSAGES = 15
_SLOWEST_NM_PER_H = 0.2
_FASTEST_NM_PER_H = 40.0
_LEAST_GROWTH = 1.3  # The mode's last diameter in the range over its first.
_SAME_SIZE = 1.15  # Diameters within this factor of each other are not told apart.
_UNTIMED_FRACTION = 0.1  # Of the way in log size, at an end where the mode lingers.
_STALL_SLOWING = 3.0
_EARLIEST_STALL = 0.55  # Of the way.
_LEAP_SLOTS = 3
_LEAST_LEAP = 1.2  # The diameter after a leap over that before it.
_LEAP_QUICKENING = 2.5


@dataclass(frozen=True)
class Passages:
    """Sizes, the hours at which a mode passes them, and a line through both."""

    diameter_nm: Array
    hours: Array
    hours_per_nm: float
    residuals_h: Array

    @classmethod
    def fit(cls, diameter_nm: Array, hours: Array) -> Self:
        """By the median of slopes (Theil-Sen), which the last sizes before a stall do not bend."""
        first, second = np.triu_indices(len(hours), 1)
        slopes = (hours[second] - hours[first]) / (diameter_nm[second] - diameter_nm[first])
        slope = float(np.median(slopes))
        offsets = hours - slope * diameter_nm
        return cls(diameter_nm, hours, slope, residuals_h=offsets - np.median(offsets))

    def hour_at(self, diameter_nm: float) -> float:
        """When the mode would pass any size, going on from the first passage at its own rate."""
        return self.hours[0] + (diameter_nm - self.diameter_nm[0]) * self.hours_per_nm

    @property
    def rate_nm_per_h(self) -> float:
        """The growth rate of the line."""
        return 1 / self.hours_per_nm

    @property
    def duration_h(self) -> float:
        """How long the line takes from the first size to the last."""
        return self.hours_per_nm * float(np.ptp(self.diameter_nm))

    @property
    def relative_scatter(self) -> float:
        """How far the points lie from the line, as a fraction of its duration."""
        return float(np.quantile(abs(self.residuals_h), 0.75)) / self.duration_h

    @property
    def evenness(self) -> float:
        """The mean time between sizes over the quickest two thirds of the way, against all of it.

        It is 1 for steady growth, and near 0 for a mode that passes most sizes in a moment and
        stands at the rest.
        """
        steps_h = np.sort(np.diff(self.hours))
        quickest_h = steps_h[: 2 * len(steps_h) // 3]
        return float(quickest_h.mean() / steps_h.mean())

    @property
    def is_growth(self) -> bool:
        """Whether the rate is one that particles could grow at."""
        return 1 / _FASTEST_NM_PER_H < self.hours_per_nm < 1 / _SLOWEST_NM_PER_H


def before_leap(track: Track, range_nm: Sequence[float]) -> Track:
    """The track up to where it has grown in the range and then leaps, or the whole if it never does.

    A leap is far quicker than the growth in the hour before it and in the hour after. It is another
    air mass's mode that takes over, at a size so near that the two were followed as one.
    """
    low_nm, high_nm = range_nm
    diameter_nm = track.median_nm()
    starts = np.arange(SLOTS_PER_HOUR, len(diameter_nm) - _LEAP_SLOTS)
    ends = starts + _LEAP_SLOTS
    from_nm = diameter_nm[starts]
    to_nm = diameter_nm[ends]
    before_nm_per_h = from_nm - diameter_nm[starts - SLOTS_PER_HOUR]
    after_nm_per_h = diameter_nm.take(ends + SLOTS_PER_HOUR, mode="clip") - to_nm
    nm_per_h = (to_nm - from_nm) / (_LEAP_SLOTS * SLOT_H)

    is_sudden = nm_per_h > _LEAP_QUICKENING * np.maximum(before_nm_per_h, after_nm_per_h)
    is_far = to_nm > _LEAST_LEAP * from_nm
    first_in_range_nm = np.minimum.accumulate(diameter_nm).clip(min=low_nm)
    has_grown = from_nm > _LEAST_GROWTH * first_in_range_nm[starts]
    leaps = starts[is_sudden & is_far & has_grown & (from_nm < high_nm)]
    if not len(leaps):
        return track
    kept = slice(leaps[0] + 1)
    return Track(track.slots[kept], track.diameter_nm[kept], track.height[kept])


def crossing(track: Track, range_nm: Sequence[float], smallest_nm: float) -> Passages | None:
    """When the mode's centre passes each size of its largest rise in the range, if it has one.

    A centre below `smallest_nm` is not timed: part of such a mode is out of the instrument's sight.
    """
    range_low_nm, range_high_nm = range_nm
    diameter_nm = track.median_nm().clip(range_low_nm, range_high_nm)
    last = int(np.argmax(diameter_nm / np.minimum.accumulate(diameter_nm)))
    first = last - int(diameter_nm[last::-1].argmin())
    low_nm = diameter_nm[first]
    high_nm = diameter_nm[last]
    if high_nm < _LEAST_GROWTH * low_nm:
        return None

    # A mode lingers at the size where it starts or stalls, so neither is timed.
    margin = (high_nm / low_nm) ** _UNTIMED_FRACTION
    if low_nm > range_low_nm:
        low_nm *= margin
    if high_nm < range_high_nm:
        high_nm /= margin
    low_nm = max(low_nm, smallest_nm)
    if high_nm < _SAME_SIZE * low_nm:
        return None

    # Once sorted, a size is passed after as much time as the mode spent below it, however the
    # centre wavers.
    rising_nm = np.sort(track.diameter_nm[first : last + 1])
    sizes_nm = np.linspace(low_nm, high_nm, _PASSAGES)
    hours = np.interp(sizes_nm, rising_nm, track.hours[first : last + 1])
    return Passages.fit(sizes_nm, hours)


def before_stall(passages: Passages) -> Passages:
    """Without the last sizes, if the mode only creeps through them after most of its way."""
    hours = passages.hours
    at_even_pace = np.linspace(hours[0], hours[-1], len(hours))
    knee = int(np.argmax(at_even_pace - hours))
    steps_h = np.diff(hours)
    knee_is_late = _EARLIEST_STALL * len(steps_h) < knee < len(steps_h)
    if knee_is_late and steps_h[knee:].mean() > _STALL_SLOWING * steps_h[:knee].mean():
        return Passages.fit(passages.diameter_nm[: knee + 1], hours[: knee + 1])
    return passages


def jumps(track: Track, passages: Passages, smallest_nm: float) -> bool:
    """Whether the mode stands at one size and then at another, as when the air mass changes.

    It may do so in one step or in several. The thresholds are empirical.
    """
    if _grows_on(track, passages):
        return False
    # Noise draws out the first and last passage.
    crossing_h = min(passages.hours[-1] - passages.hours[0], 1.3 * passages.duration_h)
    if crossing_h < 0.5:
        return True
    stood_nm = _standing_before(track, passages)
    stood_h = SLOT_H * len(stood_nm)
    # At the first size, a mode that is still out of sight only seems to stand: weaker evidence.
    in_sight_h = SLOT_H * np.count_nonzero(stood_nm > 1.01 * smallest_nm)

    is_fast = passages.hours_per_nm < 0.1
    hardly_stood = stood_h <= 0.5 or (stood_h < 0.7 and in_sight_h < 0.2)
    was_smaller = _SAME_SIZE * track.diameter_nm[0] < passages.diameter_nm[0]
    comes_growing = hardly_stood and was_smaller
    if crossing_h < 1.1 and is_fast and not comes_growing and _stands_afterwards(track, passages):
        return True

    one_step = crossing_h < min(in_sight_h / 1.3, 2.0) or crossing_h < min(stood_h / 1.3, 0.8)
    evenness = passages.evenness
    stairs = (in_sight_h > 1.5 and evenness < 0.55) or (stood_h > 1.5 and evenness < 0.42)
    return bool(one_step or stairs)


def _grows_on(track: Track, passages: Passages) -> bool:
    """Whether the mode is still growing two hours after its last passage."""
    end_h = passages.hours[-1]
    hours = [end_h, end_h + 0.75, end_h + 2]
    at_end_nm, soon_nm, later_nm = np.interp(hours, track.hours, track.diameter_nm)
    gain_nm = later_nm - max(at_end_nm, soon_nm)
    return bool(gain_nm > max(0.06 * soon_nm, 0.3 / passages.hours_per_nm))


def _stands_afterwards(track: Track, passages: Passages) -> bool:
    """Whether the mode is seen for an hour after its last passage, and gets no larger."""
    end_h = passages.hours[-1]
    next_hour_nm = track.diameter_nm[track.hours > end_h][:SLOTS_PER_HOUR]
    if len(next_hour_nm) < SLOTS_PER_HOUR:
        return False
    at_end_nm = np.interp(end_h, track.hours, track.diameter_nm)
    return bool(next_hour_nm.max() < _SAME_SIZE * at_end_nm)


def _standing_before(track: Track, passages: Passages) -> Array:
    """The mode's diameter in each slot that it spends at rest just before its first passage."""
    is_present = track.height > 0.2 * track.mean_height(passages.hours)
    before_nm = track.median_nm()[is_present & (track.hours < passages.hours[0])]
    at_other_size = abs(np.log(before_nm / passages.diameter_nm[0])) > 0.28
    arrival = np.flatnonzero(at_other_size).max(initial=-1) + 1
    stood_nm = before_nm[arrival:]
    if len(stood_nm) > SLOTS_PER_HOUR:
        drift_nm_per_h = np.median(stood_nm[SLOTS_PER_HOUR:] - stood_nm[:-SLOTS_PER_HOUR])
        was_growing = drift_nm_per_h * passages.hours_per_nm > 0.2
        if was_growing:
            return np.empty(0)
    return stood_nm
