"""A simulated particle sizer: its channels, its counting noise, and its faults."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from tyndall.kernels import aerosol
from tyndall.kernels.arrays import Array
from tyndall.workflows.npf.science.days import SLOT_MINUTES
from tyndall.workflows.npf.simulator.sampler import Sampler
from tyndall.workflows.npf.simulator.sections import SECTION_EDGES, SECTIONS

_SMALLEST_RANGES_NM = ((2.2, 4), (5.5, 8), (9, 12), (12, 16))
_SMALLEST_PROBABILITIES = (0.38, 0.17, 0.38, 0.07)
_CHANNELS_PER_DECADE = (12, 14, 20, 32, 64)
_SCAN_MINUTES = (10, 20, 30, 60)
_SCAN_PROBABILITIES = (0.5, 0.1, 0.1, 0.3)
_USUAL_CHANNELS_PER_DECADE = 14


@dataclass(frozen=True)
class Instrument:
    """The midpoints of its channels, and the minutes that a scan takes."""

    diameter_nm: Array
    minutes: int

    @classmethod
    def draw(cls, draw: Sampler) -> Self:
        """A random instrument. About a third of them end near 100 nm or before."""
        smallest_range_nm = _SMALLEST_RANGES_NM[draw.index(_SMALLEST_PROBABILITIES)]
        smallest_nm = draw.uniform(*smallest_range_nm)
        ends_early = draw.happens(0.35)
        largest_nm = draw.log_uniform(40, 110) if ends_early else draw.uniform(300, 950)
        channel_width = 1 / draw.random.choice(_CHANNELS_PER_DECADE)
        log_nm = np.arange(np.log10(smallest_nm), np.log10(largest_nm), channel_width)
        return cls(10**log_nm, minutes=_SCAN_MINUTES[draw.index(_SCAN_PROBABILITIES)])

    def scan(self, draw: Sampler, air: Array, one_count: float) -> tuple[Array, bool]:
        """Noisy (scan, channel) dN/dlogDp of a day's air, and whether the inlet lost particles.

        `one_count` is the dN/dlogDp that one large particle stands for, in a ten-minute scan.
        """
        size_nm = self.diameter_nm
        slots_per_scan = self.minutes // SLOT_MINUTES
        by_scan = air.reshape(-1, slots_per_scan, SECTIONS).mean(axis=1)
        values, _ = aerosol.regrid(by_scan, SECTION_EDGES, aerosol.log_edges(size_nm))

        # A count stands for more if the particle is small, the scan short or the channel narrow.
        inefficiency = 1 + (20 / size_nm) ** draw.uniform(1, 2.4)
        relative_width = _USUAL_CHANNELS_PER_DECADE * np.log10(size_nm[1] / size_nm[0])
        per_count = one_count * inefficiency / slots_per_scan / relative_width

        lossy_inlet = bool(draw.happens(0.3) and size_nm[0] > 5)
        if lossy_inlet:
            half_lost_nm = size_nm[0] * draw.uniform(0.6, 1.4)
            values /= 1 + (half_lost_nm / size_nm) ** draw.uniform(1.5, 4)

        values = np.nan_to_num(values)
        false_counts = per_count * draw.log_uniform(0.01, 0.5)
        if draw.happens(0.4):
            values += false_counts
        expected_counts = values * _speckle(draw, values.shape) / per_count
        return per_count * draw.random.poisson(expected_counts), lossy_inlet


def _speckle(draw: Sampler, shape: tuple[int, ...]) -> Array:
    """A factor by (scan, channel): real scans scatter more than counting alone would."""
    white_noise = draw.random.standard_normal(shape)
    noise = gaussian_filter1d(white_noise, draw.log_uniform(0.5, 4), axis=1)
    return np.exp(draw.log_uniform(0.02, 0.5) * noise / noise.std())


class _Fault(IntEnum):
    GAP = 0
    ZEROS = 1
    FROZEN = 2
    DEAD_DMA = 3
    MISSCALED_DMA = 4
    WRONG_GAIN = 5
    SPIKES = 6


def add_fault(draw: Sampler, values: Array, diameter_nm: Array) -> float:
    """Give a run of scans a fault, in place. Returns the fraction of the day that it ruins."""
    lasts_long = draw.happens(0.45)
    fraction = draw.uniform(0.35, 1) if lasts_long else draw.uniform(0.02, 0.15)
    fault = _Fault(int(draw.random.integers(len(_Fault))))
    length = max(round(fraction * len(values)), 1)
    start = draw.random.integers(len(values) - length + 1)
    faulty = values[start : start + length]
    # The channels of the first of two differential mobility analysers.
    first_dma = diameter_nm < max(draw.uniform(15, 35), 1.5 * diameter_nm[0])

    match fault:
        case _Fault.GAP:
            faulty[:] = np.nan
        case _Fault.ZEROS:
            faulty[:] = 0.0
        case _Fault.FROZEN:
            faulty[:] = faulty[0]
        case _Fault.DEAD_DMA:
            last_channel = faulty[:, first_dma][:, -1]
            had_particles = last_channel.mean() > 0.1 * faulty.mean(axis=0).max()
            faulty[:, first_dma] = 0.0
            if not had_particles:
                return 0.0
        case _Fault.MISSCALED_DMA:
            channels = first_dma if draw.happens(0.5) else ~first_dma
            faulty[:, channels] *= _gain_error(draw, 15, 100)
        case _Fault.WRONG_GAIN:
            faulty *= _gain_error(draw, 50, 1000)
            if fraction >= 0.8:  # A whole day's gain cannot be seen.
                return 0.0
        case _Fault.SPIKES:
            # For half a day at most: spikes all day would look like sparse counts.
            faulty = faulty[: len(values) // 2]
            height = values.mean() * draw.log_uniform(50, 1000)
            is_spike = draw.random.random(faulty.shape) < draw.log_uniform(0.03, 0.4)
            faulty += height * is_spike
            return min(fraction, 0.5)
    return fraction


def _gain_error(draw: Sampler, low: float, high: float) -> float:
    """A factor between the bounds, or its reciprocal."""
    return draw.log_uniform(low, high) ** draw.random.choice([-1, 1])
