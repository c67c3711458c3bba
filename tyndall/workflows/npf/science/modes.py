"""Following modes of new particles through a day: the diameter of each, slot by slot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from tyndall.workflows.npf.science.days import HOURS, SLOTS, Day
from tyndall.workflows.npf.science.scans import DIAMETERS_NM, PER_DECADE

_MOST_TRACKS = 8
_FEWEST_SLOTS = 8
_WEAKEST_MODE = 0.25  # Of the strongest in the range.
_FADED = 0.05  # Of a mode's own greatest height.
_SIGNAL_TO_NOISE = 3.0
_SPIKE_SLOTS = 4  # The roughest slots are left out of the noise, so that one spike hides no mode.
_FOOT = 0.3  # Of a mode's height. What lies below does not count towards its centre.
_LARGEST_STEP_BINS = 2.5
_MOST_MISSES = 4


@dataclass(frozen=True)
class Excess:
    """The particles that are new in a day: (slot, size) `number` per cm3, above each size's lowest level so far.

    `smooth` is the same without the scatter of single scans, and `noise` is that scatter by size. `clear` marks
    where there are enough new particles to start following a mode.
    """

    diameter_nm: NDArray[np.float64]
    number: NDArray[np.float64]
    smooth: NDArray[np.float64]
    noise: NDArray[np.float64]
    clear: NDArray[np.bool_]
    measured: NDArray[np.bool_]

    @classmethod
    def of(cls, day: Day, limits_nm: Sequence[float]) -> "Excess":
        """With enough sizes on either side of the limits to see the whole of a mode that lies at one."""
        sizes = day.sizes_within(limits_nm[0] / 2.5, limits_nm[1] * 3)
        total = day.number(sizes)
        background = np.minimum.accumulate(gaussian_filter1d(total, 6, axis=0, mode="nearest"))
        number = total - background
        steady = gaussian_filter1d(number, 1, axis=0, mode="nearest")
        smooth = gaussian_filter1d(steady, 1.1, axis=1, mode="nearest")
        # A mode is smooth in size and noise is not, however often the instrument scans.
        roughness = np.sort((steady - smooth) ** 2, axis=0)[:-_SPIKE_SLOTS]
        noise = gaussian_filter1d(np.sqrt(roughness.mean(axis=0)), 1, mode="nearest")
        measured = np.isfinite(day.dndlogdp[:, sizes]).sum(axis=1) > 0
        clear = (smooth > _SIGNAL_TO_NOISE * noise) & (smooth > background / 2) & measured[:, None]
        return cls(DIAMETERS_NM[sizes], number, smooth.clip(min=0), noise, clear, measured)


@dataclass(frozen=True)
class Track:
    """A mode's centre and its height, in each slot from the first in which it is seen to the last."""

    slots: NDArray[np.intp]
    diameter_nm: NDArray[np.float64]
    height: NDArray[np.float64]

    @property
    def hours(self) -> NDArray[np.float64]:
        return HOURS[self.slots]


def tracks(excess: Excess, limits_nm: Sequence[float]) -> Iterator[Track]:
    """The modes that lie between the limits at some time, the strongest first."""
    inside = (excess.diameter_nm >= 0.99 * limits_nm[0]) & (excess.diameter_nm <= 1.01 * limits_nm[1])
    is_top = excess.smooth == maximum_filter1d(excess.smooth, 3, axis=1)
    tops = np.where(is_top & inside & excess.clear, excess.smooth, 0.0)
    weakest = 0.0
    for _ in range(_MOST_TRACKS):
        if tops.max() <= weakest:
            return
        slot, size = divmod(int(tops.argmax()), tops.shape[1])
        earlier = _follow(excess, size, range(slot, -1, -1))
        later = _follow(excess, size, range(slot, SLOTS))
        slots, sizes, centres = map(np.array, zip(*reversed(earlier), *later[1:], strict=True))
        tops[slots, sizes] = 0.0
        every = np.arange(slots[0], slots[-1] + 1)
        if len(every) < _FEWEST_SLOTS:
            continue  # A plume, or a spike in one scan.
        weakest = max(weakest, _WEAKEST_MODE * excess.smooth[slot, size])
        diameter_nm = excess.diameter_nm[0] * 10 ** (np.interp(every, slots, centres) / PER_DECADE)
        yield Track(every, diameter_nm, np.interp(every, slots, excess.smooth[slots, sizes]))


def _follow(excess: Excess, size: int, slots: range) -> list[tuple[int, int, float]]:
    """The slot, top bin and centre of the mode at `size` in the first slot, until it fades or its size leaps."""
    first = excess.smooth[slots[0]]
    lowest = np.maximum(_FADED * first[size], _SIGNAL_TO_NOISE * excess.noise)
    centre = _centre(first, size)
    found = [(slots[0], size, centre)]
    misses = 0
    reach = _LARGEST_STEP_BINS
    for slot in slots[1:]:
        if not excess.measured[slot]:
            reach += 0.5  # The mode grows on through a gap.
            continue
        spectrum = excess.smooth[slot]
        top = climb(spectrum, size)
        candidate = _centre(spectrum, top)
        if spectrum[top] > lowest[top] and abs(candidate - centre) < reach:
            size = top
            centre = candidate
            found.append((slot, size, centre))
            misses = 0
            reach = _LARGEST_STEP_BINS
        else:
            misses += 1
            if misses > _MOST_MISSES:
                break
    return found


def climb(values: NDArray, place: int) -> int:
    """The local maximum that lies uphill from `place`."""
    while True:
        left = max(place - 1, 0)
        higher = left + int(values[left : place + 2].argmax())
        if values[higher] <= values[place]:
            return place
        place = higher


def _centre(spectrum: NDArray, top: int) -> float:
    """The centroid of the mode about the bin `top`, in bins.

    Both flanks are cut at one height, so neither a neighbouring mode nor the instrument's first size pulls it aside.
    """
    if top in (0, len(spectrum) - 1):
        return float(top)
    foot = _FOOT * spectrum[top]
    left = right = top
    while left > 0 and foot < spectrum[left] >= spectrum[left - 1]:
        left -= 1
    while right < len(spectrum) - 1 and foot < spectrum[right] >= spectrum[right + 1]:
        right += 1
    weights = (spectrum[left : right + 1] - max(foot, spectrum[left], spectrum[right])).clip(min=0)
    if np.count_nonzero(weights) >= 3:
        return float(weights @ np.arange(left, right + 1) / weights.sum())
    below, middle, above = spectrum[top - 1 : top + 2]
    curvature = min(below - 2 * middle + above, -1e-30)
    return float(top + (below - above) / (2 * curvature))  # The vertex of a parabola.
