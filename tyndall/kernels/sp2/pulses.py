"""Measuring recorded pulses. `counts` is (particle, sample, channel), and a trace is (particle, sample)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from tyndall.kernels.backend.jit import inline, kernel

NOMINAL_GAIN = 10.0
_GAIN_SIGNAL = 3000.0  # Counts of high gain, far above its noise.
_QUIET_WIDTHS = 0.7  # This far before its half height, a Gaussian is at 2%.
_NEIGHBOURS = 201


class Trace(NamedTuple):
    """`signal` is above the baseline, in high-gain counts. Where the high gain `clipped`, it is from the low gain.

    `saturated` marks particles that clipped every gain. `start` is the level of the first samples, in raw counts.
    """

    signal: NDArray[np.float32]
    clipped: NDArray[np.bool_]
    saturated: NDArray[np.bool_]
    start: NDArray[np.float32]
    gain: float


class Peaks(NamedTuple):
    """Positions are in samples. `rise` and `fall` are at half height, and NaN if that lies outside the record."""

    height: NDArray[np.float64]
    position: NDArray[np.float64]
    rise: NDArray[np.float64]
    fall: NDArray[np.float64]

    @property
    def width(self) -> NDArray[np.float64]:
        return self.fall - self.rise


def trace(counts: NDArray, high: int, low: int | None, lead: int, ceiling: int, signal: NDArray) -> Trace:
    """One detector's signal, from its channels, into `signal`. The first `lead` samples give the baseline.

    The gain ratio is fitted to the records themselves, with its sign: the split detector's is negative.
    """
    clipped, start = _above_baseline(counts, high, lead, ceiling, signal)
    if low is None or not clipped.any():
        return Trace(signal, clipped, clipped, start, np.nan)
    gain = _gain(counts, signal, high, low, lead, ceiling)
    return Trace(signal, clipped, _stitch(counts, signal, clipped, high, low, lead, ceiling, gain), start, gain)


@inline
def _baseline(record: NDArray, channel: int, lead: int) -> np.float32:
    total = 0.0
    for j in range(lead):
        total += record[j, channel]
    return np.float32(total / lead)


@inline
def _clips(count: int, ceiling: int) -> bool:
    return (count >= ceiling) | (count <= -ceiling)


@kernel
def _above_baseline(counts: NDArray, channel: int, lead: int, ceiling: int, signal: NDArray) -> tuple[NDArray, NDArray]:
    particles, samples, _ = counts.shape
    clipped, start = np.empty(particles, np.bool_), np.empty(particles, np.float32)
    for i in range(particles):
        start[i] = level = _baseline(counts[i], channel, lead)
        record, out, clips = counts[i], signal[i], 0
        for j in range(samples):
            out[j] = record[j, channel]
        for j in range(samples):  # Apart from the strided copy, so that it is vectorised.
            clips += abs(out[j]) >= np.float32(ceiling)
            out[j] -= level
        clipped[i] = clips > 0
    return clipped, start


@kernel
def _gain(counts: NDArray, signal: NDArray, high: int, low: int, lead: int, ceiling: int) -> float:
    """The median over particles of the ratio of their summed signals, where the high gain is strong and whole."""
    ratios, found = np.empty(201), 0
    for i in range(len(counts)):
        level, strong, weak = _baseline(counts[i], low, lead), 0.0, 0.0
        for j in range(signal.shape[1]):
            if abs(signal[i, j]) > _GAIN_SIGNAL and not _clips(counts[i, j, high], ceiling):
                strong += signal[i, j] * signal[i, j]
                weak += signal[i, j] * (counts[i, j, low] - level)
        if weak:
            ratios[found] = strong / weak
            found += 1
            if found == len(ratios):
                break
    return np.sort(ratios[:found])[found // 2] if found else NOMINAL_GAIN


@kernel
def _stitch(
    counts: NDArray, signal: NDArray, clipped: NDArray, high: int, low: int, lead: int, ceiling: int, gain: float
) -> NDArray:
    saturated = np.zeros(len(counts), np.bool_)
    for i in range(len(counts)):
        if clipped[i]:
            level = _baseline(counts[i], low, lead)
            for j in range(signal.shape[1]):
                if _clips(counts[i, j, high], ceiling):
                    signal[i, j] = gain * (counts[i, j, low] - level)
                    saturated[i] |= _clips(counts[i, j, low], ceiling)
    return saturated


def peaks(signal: NDArray[np.float32]) -> Peaks:
    return Peaks(*_peaks(signal, np.arange(len(signal)), signal.argmax(axis=1)))


@kernel
def _peaks(signal: NDArray, rows: NDArray, tops: NDArray) -> NDArray:
    particles, samples = len(rows), signal.shape[1]
    out = np.full((4, particles), np.nan)
    for i in range(particles):
        s, top, height = signal[rows[i]], tops[i], signal[rows[i], tops[i]]
        while top > 0 and s[top - 1] >= height:
            top, height = top - 1, s[top - 1]
        last = top
        while last + 1 < samples and s[last + 1] == height:  # A clipped peak is flat.
            last += 1
        out[0, i], out[1, i] = height, 0.5 * (top + last)
        if top == last and 0 < top < samples - 1:
            out[1, i] += 0.5 * (s[top - 1] - s[top + 1]) / (s[top - 1] - 2.0 * height + s[top + 1])
        half = 0.5 * height
        for j in range(top - 1, -1, -1):
            if s[j] < half:
                out[2, i] = j + (half - s[j]) / (s[j + 1] - s[j])
                break
        for j in range(last + 1, samples):
            if s[j] < half:
                out[3, i] = j - (half - s[j]) / (s[j - 1] - s[j])
                break
    return out


def starts_quietly(found: Peaks, lead: int) -> NDArray[np.bool_]:
    """Whether a pulse is whole, and its first samples are free of it."""
    return found.rise - lead >= _QUIET_WIDTHS * found.width


def mend_baselines(scattering: Trace, found: Peaks, lead: int, late: NDArray[np.bool_]) -> None:
    """Give `late` particles the baseline of their neighbours in time, in place.

    A small scatterer triggers late, so its first samples already hold signal, and would make its height too low.
    """
    quiet = np.flatnonzero(starts_quietly(found, lead))
    if len(quiet) and late.any():
        typical = median_filter(scattering.start[quiet], min(_NEIGHBOURS, len(quiet)), mode="reflect")
        rows = np.flatnonzero(late)
        _lift(scattering.signal, rows, scattering.start[rows] - np.interp(rows, quiet, typical))
        tops = np.rint(found.position[rows]).astype(np.intp)
        for whole, mended in zip(found, _peaks(scattering.signal, rows, tops), strict=True):
            whole[rows] = mended


@kernel
def _lift(signal: NDArray, rows: NDArray, amounts: NDArray) -> None:
    for i in range(len(rows)):
        signal[rows[i]] += np.float32(amounts[i])


def spread(values: NDArray) -> float:
    """The standard deviation of normal noise, unmoved by outliers."""
    return float(1.4826 * np.median(abs(values - np.median(values)))) if len(values) else np.nan


@kernel
def crossings(
    split: NDArray, offset: NDArray, polarity: float, noise: float, until: NDArray, droop: float = 0.0
) -> NDArray:
    """Where the split detector's signal, plus `offset`, passes through zero into its main lobe. NaN if it does not.

    The main lobe has the sign `polarity`, and starts before the sample `until`. After it the amplifier overshoots
    and crosses zero again, so the search walks back from the lobe's first flank.

    The amplifier is AC-coupled: its output is the light, less `droop` times the sum of its earlier outputs. That is
    undone first. Otherwise a particle whose coat boils off just before the gap would seem to cross it at that moment.
    """
    particles, samples = split.shape
    out = np.full(particles, np.nan)
    light = np.empty(samples)
    for i in range(particles):
        stop = int(min(until[i] + 1, samples)) if until[i] >= 0 else samples
        lobe = earlier = 0.0
        for j in range(stop):
            output = polarity * (split[i, j] + offset[i])
            light[j] = output + droop * earlier
            earlier += output
            lobe = max(lobe, light[j])
        flank = max(0.25 * lobe, 4.0 * noise)
        if lobe <= flank:
            continue
        j = 0
        while light[j] <= flank:
            j += 1
        while j >= 0 and light[j] > 0:
            j -= 1
        if j >= 0:
            out[i] = j + light[j] / (light[j] - light[j + 1])
    return out


@kernel
def resampled(signal: NDArray, centres: NDArray, offsets: NDArray, outside: float) -> NDArray:
    """Each trace at its centre plus `offsets`, by linear interpolation."""
    particles, samples = signal.shape
    out = np.full((particles, len(offsets)), outside, np.float32)
    for i in range(particles):
        for k in range(len(offsets)):
            place = centres[i] + offsets[k]
            if 0 <= place <= samples - 1:
                j = min(int(place), samples - 2)
                out[i, k] = signal[i, j] + (place - j) * (signal[i, j + 1] - signal[i, j])
    return out
