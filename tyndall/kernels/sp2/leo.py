"""The leading-edge-only (LEO) fit of Gao et al. (2007).

The laser boils off a particle's coating, so only the start of its scattering pulse shows its true
size. There the signal is fitted as

    signal(t) = height * g(t - crossing) + baseline

where g is the beam's profile, which pure scatterers show, and the crossing is the split detector's.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tyndall.kernels.arrays import Array, Indices
from tyndall.kernels.backend.jit import kernel
from tyndall.kernels.sp2.pulses import Peaks
from tyndall.kernels.sp2.traces import Signal, Trace, resampled, robust_deviation

FWHM_PER_SIGMA = 2.3548200450309493  # 2 sqrt(2 ln 2)

# The profile is kept from three widths before the beam's centre to two widths after it.
_STEPS_PER_WIDTH = 40
_PROFILE_STEPS = np.arange(-3 * _STEPS_PER_WIDTH, 2 * _STEPS_PER_WIDTH)

_FEWEST_FITTED_SAMPLES = 4
_NOISE_SAMPLES = 5
_LEAST_NOISE_COUNTS = 0.5
_MAX_AUTOCORRELATION = 0.99

_LATE_GLOW = 0.7
"""Soot that glows before the intensity reaches this fraction of its peak gets a shorter fit.

The level falls in proportion, so a 5% fit ends at a fourteenth of the intensity at which the
particle glows. In the heat balance of `heating`, that is about where a thin coat starts to boil.
"""


@dataclass(frozen=True)
class Beam:
    """The laser as pure scatterers show it. Databases and watches store these fields by name.

    The scattering channel's baseline wanders, so its noise is taken as a first-order autoregression.

    Attributes:
        profile: the relative intensity at `offsets`.
        centre: the beam's centre, in samples after the split crossing.
        width: its full width at half maximum, in samples.
        polarity: the sign of the split detector's main lobe.
        memory: the autocorrelation of the noise, from one sample to the next.
        noise: the standard deviation of what each sample adds to the noise, in counts.
        particles: how many scatterers were measured.
        droop: the split detector's AC coupling.
        split_baseline: the split detector's baseline, in counts.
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
    def offsets(self) -> Array:
        """Where the profile is known, in samples after the split crossing."""
        return _profile_offsets(self.centre, self.width)

    def intensity(self, gaussian: bool) -> Array:
        """At `offsets`: the measured profile, or the Gaussian of the same centre and width."""
        if gaussian:
            sigmas = (self.offsets - self.centre) * FWHM_PER_SIGMA / self.width
            return np.exp(-0.5 * sigmas**2)
        return np.array(self.profile)


class Fit(NamedTuple):
    """All are NaN for a record that holds too little of its leading edge."""

    height: Array
    standard_error: Array
    last_sample: Array


def _profile_offsets(centre: float, width: float) -> Array:
    return centre + width * _PROFILE_STEPS / _STEPS_PER_WIDTH


def measure_beam(scattering: Trace, peaks: Peaks, crossing: Array, rows: Indices, polarity: float) -> Beam:
    """The median shape of the unsaturated pure scatterers in `rows`."""
    signal = scattering.signal[rows]
    middle = 0.5 * (peaks.rise + peaks.fall)[rows]
    centre = float(np.median(middle - crossing[rows]))
    width = float(np.median(peaks.width[rows]))
    aligned = resampled(signal, crossing[rows], _profile_offsets(centre, width), np.nan)
    profile = _median_profile(aligned / peaks.height[rows, None])
    memory, noise = _autoregression(signal[:, :_NOISE_SAMPLES] + scattering.baseline[rows, None])
    return Beam(profile.tolist(), centre, width, polarity, memory, noise, particles=len(rows))


def _median_profile(shapes: Array) -> Array:
    """The median of (particle, offset) shapes. It is 0 where a tenth or fewer have a value.

    One sort, which puts NaN last, does the work of the slower `np.nanmedian`.
    """
    ordered = np.sort(shapes.T.astype(np.float32, order="C"))
    count = np.isfinite(shapes).sum(axis=0)
    offsets = np.arange(len(count))
    lower_middle = ordered[offsets, np.maximum(count - 1, 0) // 2]
    upper_middle = ordered[offsets, count // 2]
    median = 0.5 * (lower_middle + upper_middle)
    return np.where(count > len(shapes) // 10, np.nan_to_num(median), 0.0)


def _autoregression(first_counts: Signal) -> tuple[float, float]:
    """The noise's autocorrelation r and the deviation of its innovations, from raw first samples.

    With the noise's variance v, a step between samples has the variance 2 v (1 - r). An innovation
    has (1 + r) / 2 of that.
    """
    step_variance = np.median(np.mean(np.diff(first_counts) ** 2, axis=1))
    step = max(float(np.sqrt(step_variance)), _LEAST_NOISE_COUNTS)
    deviation = max(robust_deviation(first_counts[:, 0]), _LEAST_NOISE_COUNTS)
    autocorrelation = float(np.clip(1 - 0.5 * (step / deviation) ** 2, 0, _MAX_AUTOCORRELATION))
    return autocorrelation, step * (0.5 + 0.5 * autocorrelation) ** 0.5


def fit(
    signal: Signal, crossing: Array, beam: Beam, level: float, gaussian: bool, glow_rise: Array | None = None
) -> Fit:
    """Fit each particle's scattering height, from its record's start to a level of intensity.

    Args:
        signal: the scattering signal.
        crossing: the sample at which each particle crosses the split detector's gap.
        beam: the laser's profile, and the noise.
        level: the fit ends where the intensity reaches this fraction of its peak.
        gaussian: take the profile as a Gaussian, and not as measured.
        glow_rise: the sample at which each particle's incandescence reaches half its height, or
            NaN. The earlier a particle glows, the earlier it has begun to lose its coat, and so
            the earlier its fit ends.
    """
    intensity = beam.intensity(gaussian)
    offsets = beam.offsets
    top = int(intensity.argmax())
    flank_offsets = offsets[: top + 1]
    # A running minimum from the top takes out the noise, so that the flank only rises.
    flank = np.minimum.accumulate(intensity[top::-1])[::-1] / intensity[top]

    levels = np.full(len(signal), level)
    if glow_rise is not None:
        glow_intensity = np.interp(glow_rise - crossing, flank_offsets, flank)
        levels *= np.fmin(glow_intensity / _LATE_GLOW, 1.0)
    end = crossing + np.interp(levels, flank, flank_offsets)

    offset_step = offsets[1] - offsets[0]
    height, error_per_noise = _least_squares(signal, crossing, end, intensity, offsets[0], offset_step, beam.memory)
    last_sample = np.where(np.isnan(height), np.nan, np.floor(end))
    return Fit(height, beam.noise * error_per_noise, last_sample)


@kernel
def _least_squares(
    signal: Signal,
    crossing: Array,
    end: Array,
    intensity: Array,
    first_offset: float,
    offset_step: float,
    autocorrelation: float,
) -> tuple[Array, Array]:
    """The height, and its standard error for unit noise, by generalised least squares.

    The Prais-Winsten transform whitens the noise: each sample loses `autocorrelation` times the
    one before. It turns the profile into g, the baseline's column of ones into b, and the signal
    into s. The two normal equations are then solved in closed form.
    """
    height = np.full(len(signal), np.nan)
    error = np.full(len(signal), np.nan)
    for i in range(len(signal)):
        if not _FEWEST_FITTED_SAMPLES - 1 <= end[i] < signal.shape[1]:
            continue
        gg = gb = bb = gs = bs = 0.0
        previous_profile = previous_signal = 0.0
        for j in range(int(end[i]) + 1):
            position = max((j - crossing[i] - first_offset) / offset_step, 0.0)
            k = int(position)
            profile = intensity[k] + (position - k) * (intensity[k + 1] - intensity[k])
            if j == 0:
                b = np.sqrt(1.0 - autocorrelation**2)
                g = b * profile
                s = b * signal[i, j]
            else:
                b = 1.0 - autocorrelation
                g = profile - autocorrelation * previous_profile
                s = signal[i, j] - autocorrelation * previous_signal
            gg += g * g
            gb += g * b
            bb += b * b
            gs += g * s
            bs += b * s
            previous_profile = profile
            previous_signal = signal[i, j]
        determinant = gg * bb - gb * gb
        if determinant > 0:
            height[i] = (gs * bb - bs * gb) / determinant
            error[i] = np.sqrt(bb / determinant)
    return height, error
