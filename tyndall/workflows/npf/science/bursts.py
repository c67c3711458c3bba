"""Finding the hours in which a few size bins hold the particles of an event."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d, grey_closing, median_filter

from tyndall.kernels.arrays import Array, Indices, Mask
from tyndall.workflows.npf.science.days import HOURS, SLOT_H, SLOTS, SLOTS_PER_HOUR, Day, run_above
from tyndall.workflows.npf.science.growth import Growth
from tyndall.workflows.npf.science.scans import DIAMETERS_NM

SHORTEST_BURST_H = 1.0

_EDGE_FRACTION = 0.15  # Of the rise. A burst starts and ends at this level.
_EDGE_SIGMAS = 3
_CERTAIN_SIGMAS = 6
_SIGNAL_TO_NOISE = 7.0
_LONGEST_DIP_SLOTS = 5
_LONGEST_LEAD_H = 4  # Particles are born for hours before the centre of their mode moves.
_LONGEST_LAG_H = 1
_LEAST_QUIET_H = 4


@dataclass(frozen=True)
class Burst:
    """The first and last slot of a burst, and the noise of its series over its rise."""

    first: int
    last: int
    relative_noise: float

    @property
    def is_plain(self) -> bool:
        """Whether its start and end stand clear of the noise."""
        return _EDGE_SIGMAS * self.relative_noise < _EDGE_FRACTION


def find_burst(day: Day, bins: Indices, growth: Growth | None) -> Burst | None:
    """Where the number in `bins` stays above 15% of its rise, and above its noise.

    None if no rise stands out. Given the `growth` of a mode, only a rise that fits it counts.
    """
    number = _without_spikes(day.number(bins).sum(axis=1))
    possible = _slots_of_passage(bins, growth)

    # Over hours, an event outweighs a plume. And a rise, unlike a peak, is not yesterday's mode.
    lasting = gaussian_filter1d(number, 5, mode="nearest")
    lowest_so_far = np.minimum.accumulate(lasting)
    rise = (lasting - lowest_so_far) * possible
    crest = int(rise.argmax())
    base = lowest_so_far[crest]
    start, end = run_above(lasting, crest, base + rise[crest] / 2)
    quiet, noise = _quiet_level_and_noise(number, start, end)
    if rise[crest] <= _SIGNAL_TO_NOISE * noise:
        return None

    peak = start + int((number * possible)[start : end + 1].argmax())
    height = number[peak] - base
    if height <= 0:
        return None
    above_noise = quiet + _EDGE_SIGMAS * noise - base
    edge_level = base + np.clip(above_noise, _EDGE_FRACTION * height, height / 2)
    certain_level = min(max(edge_level, quiet + _CERTAIN_SIGMAS * noise), number[peak])
    first, last = _run_across_dips(number, peak, edge_level, certain_level)
    if (last + 1 - first) * SLOT_H < SHORTEST_BURST_H:
        return None
    return Burst(first, last, relative_noise=noise / rise.max())


def _without_spikes(number: Array) -> Array:
    highest = median_filter(number, 5, mode="nearest").max()
    return gaussian_filter1d(number.clip(max=1.2 * highest), 2, mode="nearest")


def _slots_of_passage(bins: Indices, growth: Growth | None) -> Mask:
    """When a peak in `bins` could be the growing mode's."""
    if growth is None:
        return np.ones(SLOTS, bool)
    from_h = growth.passages.hour_at(DIAMETERS_NM[bins[0]]) - _LONGEST_LEAD_H
    to_h = growth.passages.hour_at(DIAMETERS_NM[bins[-1]]) + _LONGEST_LAG_H
    return (from_h < HOURS) & (min(to_h, growth.stop_h) > HOURS)


def _quiet_level_and_noise(number: Array, start: int, end: int) -> tuple[float, float]:
    """From the hours before and after a peak, or from the whole day if those are too few."""
    before = number[: max(start - SLOTS_PER_HOUR, 0)]
    after = number[end + 1 + SLOTS_PER_HOUR :]
    sides = [side for side in (before, after) if len(side) >= SLOTS_PER_HOUR]
    if sum(len(side) for side in sides) < _LEAST_QUIET_H * SLOTS_PER_HOUR:
        sides = [number]
    quiet = min(float(np.median(side)) for side in sides)
    scatter = [side - gaussian_filter1d(side, SLOTS_PER_HOUR, mode="nearest") for side in sides]
    return quiet, float(np.concatenate(scatter).std())


def _run_across_dips(number: Array, peak: int, level: float, certain: float) -> tuple[int, int]:
    """The first and last slot of the run about `peak` that stays above `level`.

    A short dip is bridged on the way to a value above `certain`, but not to a bump of noise.
    """
    bridged = grey_closing(number, _LONGEST_DIP_SLOTS, mode="nearest")
    start, end = run_above(bridged, peak, level)
    certain_slots = start + np.flatnonzero(number[start : end + 1] >= certain)
    first, _ = run_above(number, certain_slots[0], level)
    _, last = run_above(number, certain_slots[-1], level)
    return first, last
