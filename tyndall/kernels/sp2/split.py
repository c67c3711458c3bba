"""The split detector, whose zero crossing tells where in the beam a particle is (Gao et al. 2007).

The detector has two elements with a gap between them, and one is inverted. So its signal passes
through zero as the particle's image crosses the gap. Its amplifier is AC-coupled:

    output[j] = light[j] - droop * (sum of the outputs before j)
"""

import numpy as np
from numpy.typing import NDArray

from tyndall.kernels.arrays import Array, Indices
from tyndall.kernels.backend.jit import inline, kernel
from tyndall.kernels.sp2.pulses import Peaks
from tyndall.kernels.sp2.traces import Signal, Trace, resampled

_MAX_DROOP = 0.1
_DROOP_PARTICLES = 100
_POLARITY_DELAY_WIDTHS = 0.1

# The main lobe begins where the signal exceeds both of these.
_FLANK_FRACTION_OF_LOBE = 0.25
_FLANK_NOISE_DEVIATIONS = 4.0


def measure_polarity(split: Signal, scattering_peaks: Peaks, rows: Indices) -> float:
    """The sign of the main lobe, by a vote of the pure scatterers in `rows`."""
    after_peak = scattering_peaks.position[rows] + _POLARITY_DELAY_WIDTHS * scattering_peaks.width[rows]
    lobes = resampled(split[rows], after_peak, np.zeros(1), 0.0)
    return 1.0 if np.sign(lobes).sum() > 0 else -1.0


def measure_droop(split: Trace, baseline: float, scattering: Trace, scattering_peaks: Peaks, rows: Indices) -> float:
    """The fraction of its output that the AC coupling takes away in one sample.

    Once a pure scatterer is past the gap, the light is in proportion to its scattering signal. So
    the coupling's equation is fitted by least squares to the tails of the pulses in `rows`.
    """
    rows = rows[~split.saturated[rows]][:_DROOP_PARTICLES]
    height = scattering_peaks.height[rows, None]
    light = scattering.signal[rows] / height
    output = (split.signal[rows] + split.baseline[rows, None] - baseline) / height
    earlier_output = np.cumsum(output, axis=1) - output

    tail = np.arange(split.signal.shape[1]) > scattering_peaks.fall[rows, None]
    design = np.column_stack([light[tail], -earlier_output[tail]])
    _gain, droop = np.linalg.lstsq(design, output[tail])[0]
    return float(np.clip(droop, 0.0, _MAX_DROOP))


@inline
def _zero_before_flank(light: Array, flank: float) -> float:
    """The last zero before `light` first exceeds `flank`, by linear interpolation."""
    j = 0
    while light[j] <= flank:
        j += 1
    while j >= 0 and light[j] > 0:
        j -= 1
    if j < 0:
        return np.nan
    return j + light[j] / (light[j] - light[j + 1])


@kernel
def crossings(
    split: Signal, offset: NDArray[np.floating], polarity: float, noise: float, until: Array, droop: float
) -> Array:
    """The sample at which each signal passes through zero into its main lobe. NaN if it does not.

    After the main lobe the amplifier overshoots and crosses zero again, so the search walks back
    from the lobe's first flank.

    Args:
        split: the detector's signal.
        offset: what to add to each particle's signal, in counts.
        polarity: the sign of the main lobe.
        noise: the standard deviation of the signal, in counts.
        until: the sample before which each main lobe starts. With NaN, it may start anywhere.
        droop: the AC coupling, which is undone first. With 0, a particle whose coat boils off just
            before the gap seems to cross it at that moment.
    """
    particles, samples = split.shape
    found = np.full(particles, np.nan)
    light = np.empty(samples)
    for i in range(particles):
        stop = samples
        if until[i] >= 0:
            stop = int(min(until[i] + 1, samples))
        lobe = 0.0
        earlier_output = 0.0
        for j in range(stop):
            output = polarity * (split[i, j] + offset[i])
            light[j] = output + droop * earlier_output
            earlier_output += output
            lobe = max(lobe, light[j])
        flank = max(_FLANK_FRACTION_OF_LOBE * lobe, _FLANK_NOISE_DEVIATIONS * noise)
        if lobe <= flank:
            continue
        found[i] = _zero_before_flank(light, flank)
    return found
