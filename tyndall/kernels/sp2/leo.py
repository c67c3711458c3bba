"""The leading-edge-only fit of Gao et al. (2007): a particle's scattering height before the laser has changed it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tyndall.kernels.backend.jit import kernel
from tyndall.kernels.sp2.pulses import Peaks, Trace, resampled, spread

FWHM_PER_SIGMA = 2.3548200450309493
_STEPS_PER_WIDTH = 40
_FEWEST_SAMPLES = 4
_MOST_DROOP = 0.1
_DROOP_PARTICLES = 100
_LATE_GLOW = 0.7
"""Soot that glows before the intensity reaches this share of its peak gets a shorter fit, in proportion.

A 5% fit then ends at a fourteenth of the intensity at which the particle glows. In the heat balance of `heating`, that
is about where a thin coat starts to boil off.
"""


@dataclass(frozen=True)
class Beam:
    """The laser as pure scatterers show it. Lengths are in samples, and positions are from the split crossing.

    The scattering channel's noise is taken as a first-order autoregression, because its baseline wanders:
    `memory` is the correlation of neighbouring samples, and `noise` is the deviation of what each sample adds.
    `polarity` and `droop` describe the split detector, as `pulses.crossings` takes them. `split_baseline` is in counts.
    """

    profile: list[float]
    centre: float
    width: float
    polarity: float
    memory: float
    noise: float
    particles: int
    droop: float = 0.0
    split_baseline: float = 0.0

    @property
    def offsets(self) -> NDArray[np.float64]:
        return _offsets(self.centre, self.width)

    def intensity(self, gaussian: bool) -> NDArray[np.float64]:
        """At `offsets`: the measured profile, or the Gaussian of the same centre and width."""
        if gaussian:
            return np.exp(-0.5 * ((self.offsets - self.centre) * FWHM_PER_SIGMA / self.width) ** 2)
        return np.array(self.profile)


def _offsets(centre: float, width: float) -> NDArray[np.float64]:
    return centre + width * np.arange(-3 * _STEPS_PER_WIDTH, 2 * _STEPS_PER_WIDTH) / _STEPS_PER_WIDTH


def polarity(split: NDArray, found: Peaks, rows: NDArray[np.intp]) -> float:
    """The sign of the split detector's main lobe, from the pure scatterers in `rows`."""
    after_peak = found.position[rows] + 0.1 * found.width[rows]
    return 1.0 if np.sign(resampled(split[rows], after_peak, np.zeros(1), 0.0)).sum() > 0 else -1.0


def measure_droop(split: Trace, baseline: float, scattering: Trace, found: Peaks, rows: NDArray[np.intp]) -> float:
    """The share of its output that the split detector's AC coupling takes away in one sample.

    Once a pure scatterer is past the gap, output = gain * scattering - droop * (sum of earlier outputs). This is fitted
    to the tails of the pulses in `rows`, by least squares.
    """
    rows = rows[~split.saturated[rows]][:_DROOP_PARTICLES]
    height = found.height[rows, None]
    output = (split.signal[rows] + split.start[rows, None] - baseline) / height
    earlier = np.cumsum(output, axis=1) - output
    tail = np.arange(split.signal.shape[1]) > found.fall[rows, None]
    design = np.column_stack([(scattering.signal[rows] / height)[tail], -earlier[tail]])
    _, droop = np.linalg.lstsq(design, output[tail])[0]
    return float(np.clip(droop, 0.0, _MOST_DROOP))


def measure_beam(scattering: Trace, found: Peaks, crossing: NDArray, rows: NDArray[np.intp], sign: float) -> Beam:
    """The median shape of the unsaturated pure scatterers in `rows`."""
    signal = scattering.signal[rows]
    centre = float(np.median(0.5 * (found.rise + found.fall)[rows] - crossing[rows]))
    width = float(np.median(found.width[rows]))
    aligned = resampled(signal, crossing[rows], _offsets(centre, width), np.nan) / found.height[rows, None]
    ordered, count = np.sort(aligned.T.astype(np.float32, order="C")), np.isfinite(aligned).sum(axis=0)
    medians = 0.5 * sum(ordered[np.arange(len(count)), np.maximum(middle, 0) // 2] for middle in (count - 1, count))
    profile = np.where(count > len(rows) // 10, np.nan_to_num(medians), 0.0)

    first = signal[:, :5] + scattering.start[rows, None]
    step = max(float(np.sqrt(np.median(np.mean(np.diff(first) ** 2, axis=1)))), 0.5)
    memory = float(np.clip(1 - 0.5 * (step / max(spread(first[:, 0]), 0.5)) ** 2, 0, 0.99))
    return Beam(profile.tolist(), centre, width, sign, memory, step * (0.5 + 0.5 * memory) ** 0.5, len(rows))


def fit(
    signal: NDArray, crossing: NDArray, beam: Beam, level: float, gaussian: bool, glow_rise: NDArray | None = None
) -> tuple[NDArray, ...]:
    """Fit height times intensity, plus a baseline, up to where the intensity reaches `level` of its peak.

    `glow_rise` is the sample at which each particle's incandescence reaches half its height, or NaN if it has none.
    The earlier a particle glows, the earlier it has begun to lose its coat, and so the earlier its fit ends.

    Returns the height, its standard error and the fit's last sample. They are NaN if the record has too little edge.
    """
    intensity, offsets = beam.intensity(gaussian), beam.offsets
    top = int(intensity.argmax())
    flank_offsets = offsets[: top + 1]
    flank = np.minimum.accumulate(intensity[top::-1])[::-1] / intensity[top]  # Noise taken out, so that it only rises.
    levels = np.full(len(signal), level)
    if glow_rise is not None:
        glow_intensity = np.interp(glow_rise - crossing, flank_offsets, flank)
        levels *= np.fmin(glow_intensity / _LATE_GLOW, 1.0)
    end = crossing + np.interp(levels, flank, flank_offsets)
    height, error = _fit(signal, crossing, end, intensity, offsets[0], offsets[1] - offsets[0], beam.memory)
    return height, beam.noise * error, np.where(np.isnan(height), np.nan, np.floor(end))


@kernel
def _fit(
    signal: NDArray, crossing: NDArray, end: NDArray, intensity: NDArray, first: float, step: float, memory: float
) -> NDArray:
    """Generalised least squares in closed form: from each sample, `memory` times the one before is taken."""
    out = np.full((2, len(signal)), np.nan)
    for i in range(len(signal)):
        if not _FEWEST_SAMPLES - 1 <= end[i] < signal.shape[1]:
            continue
        gg = gb = bb = gs = bs = last_g = last_s = 0.0
        for j in range(int(end[i]) + 1):
            place = max((j - crossing[i] - first) / step, 0.0)
            k = int(place)
            this_g, this_s = intensity[k] + (place - k) * (intensity[k + 1] - intensity[k]), signal[i, j]
            if j:
                g, s, b = this_g - memory * last_g, this_s - memory * last_s, 1.0 - memory
            else:
                b = np.sqrt(1.0 - memory**2)
                g, s = b * this_g, b * this_s
            gg, gb, bb, gs, bs = gg + g * g, gb + g * b, bb + b * b, gs + g * s, bs + b * s
            last_g, last_s = this_g, this_s
        determinant = gg * bb - gb * gb
        if determinant > 0:
            out[0, i], out[1, i] = (gs * bb - bs * gb) / determinant, np.sqrt(bb / determinant)
    return out
