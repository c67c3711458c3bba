"""A simulated eight-channel SP2, whose levels, noise and split detector are like those of a real one."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.signal import lfilter

from tyndall.kernels.soot_materials import COATING_INDEX, SOOT_INDEX
from tyndall.kernels.sp2 import heating, optics
from tyndall.workflows.sp2.commands.calibrate import PSL_INDEX, fit_points
from tyndall.workflows.sp2.science.calibration import Calibration

SAMPLE_RATE_HZ, SAMPLES, PRE_TRIGGER = 2.5e6, 100, 25
INI = (
    f"[Acquisition]\nSamples/Sec={SAMPLE_RATE_HZ:.0f}\nPoints per Event={SAMPLES}\nPre-Trig Points={PRE_TRIGGER}\n"
    "Saturation=32500\nWrite Data=1\nOut Of=1\n1 of Every=1\n"
)

RANGES = {
    "intensity_w_per_m2": (2.0e9, 4.5e9),
    "sigma_us": (4.0, 5.2),
    "skew": (-0.15, 0.15),
    "flatness": (1.85, 2.4),
    "shell_boils_k": (480.0, 720.0),
    "shell_index": (1.45, 1.55),
}
_BAND = 0.1
_COUNTS_PER_NM2, _COUNTS_PER_FG = 128.0, 11_000.0
_TRIGGERS = (2100.0, 100.0)
_BASELINES = np.array([-29_680, -29_880, -30_150, 0, -29_900, -29_950, -30_000, 0])
_WHITE_NOISE = np.array([10, 8, 12, 250, 4, 3, 3, 25])
_LOW_GAINS = np.array([0.1, 0.1, 0.1, -0.1])
_WANDER, _WANDER_MEMORY = 180.0, 0.99
_GAP_SIGMAS = 0.12  # A real split signal swings through zero in about three samples.
_SPAN_US = (-20.0, 22.0)


@dataclass(frozen=True)
class Conditions:
    """What stays the same through a file. The beam falls as exp(-|t / sigma|^flatness), and is wider on one side."""

    intensity_w_per_m2: float = 3e9
    sigma_us: float = 4.6
    skew: float = 0.0
    flatness: float = 2.0
    shell_boils_k: float = 600.0
    shell_index: float = COATING_INDEX.real

    @classmethod
    def draw(cls, random: np.random.Generator, unseen: bool) -> "Conditions":
        """Each range's lowest, middle and highest tenth are for `unseen` conditions alone."""
        starts, width = (
            ([0, 0.5 - _BAND / 2, 1 - _BAND], _BAND) if unseen else ([_BAND, 0.5 + _BAND / 2], 0.5 - 1.5 * _BAND)
        )
        shares = random.choice(starts, len(RANGES)) + width * random.random(len(RANGES))
        return cls(*(low + share * (high - low) for (low, high), share in zip(RANGES.values(), shares, strict=True)))


def draw_particles(
    random: np.random.Generator, count: int, soot_share: float | NDArray = 0.7
) -> tuple[NDArray, NDArray]:
    """Core and outer diameters. A pure scatterer's core is 0, and a quarter of the cores have a thin coat."""
    core = np.exp(np.log(150) + np.log(1.4) * random.standard_normal(count)).clip(70, 380)
    growth = np.where(random.random(count) < 0.25, random.uniform(1, 1.15, count), random.uniform(1.15, 3, count))
    outer = np.minimum(core * growth, random.uniform(450, 600, count))
    soot = random.random(count) < soot_share
    return np.where(soot, core, 0.0), np.where(soot, outer, np.exp(random.uniform(np.log(170), np.log(430), count)))


def _signals(core_nm: NDArray, diameter_nm: NDArray, conditions: Conditions, random: np.random.Generator) -> NDArray:
    """(particle, sample, detector) in high-gain counts, through the whole beam. Each particle has its own speed."""
    count, interval_us = len(core_nm), 1e6 / SAMPLE_RATE_HZ
    sigma = conditions.sigma_us * (1 + 0.09 * random.standard_normal((count, 1)).clip(-2.5, 2.5))
    place = (np.arange(*_SPAN_US, interval_us) + interval_us * random.random((count, 1))) / sigma
    half_width = np.sqrt(2 * np.log(2)) * (1 + conditions.skew * np.sign(place))
    beam = 0.5 ** (abs(place / half_width) ** conditions.flatness)

    soot, tables = core_nm > 0, optics.tables(SOOT_INDEX, complex(conditions.shell_index))
    power = conditions.intensity_w_per_m2 * random.normal(1, 0.03, (soot.sum(), 1))
    boils = random.normal(conditions.shell_boils_k, 8, soot.sum())
    history = heating.cross_beam(
        tables, core_nm[soot], diameter_nm[soot], boils, power * beam[soot], 1 / SAMPLE_RATE_HZ
    )
    signals = np.zeros((*beam.shape, 4))
    signals[..., 0] = np.exp(np.interp(np.log(diameter_nm), tables.plain_log_nm, tables.plain[0]))[:, None]
    signals[soot, :, 0] = history.detected_nm2
    signals[..., 0] *= _COUNTS_PER_NM2 * beam
    signals[soot, :, 1], signals[soot, :, 2] = (_COUNTS_PER_FG * history.glow(band) for band in (550.0, 630.0))
    gap = -np.sqrt(2 * np.log(2)) * (1 - conditions.skew) * 2 ** (1 / conditions.flatness)  # At a quarter of the peak.
    signals[..., 3] = -1.8 * signals[..., 0] * np.tanh((place - gap) / _GAP_SIGMAS)
    return signals


def record(
    core_nm: NDArray, diameter_nm: NDArray, conditions: Conditions, random: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """The counts and flags that the instrument would store."""
    signals = _signals(core_nm, diameter_nm, conditions, random)
    over = signals[..., :2] > np.minimum(_TRIGGERS, [0.9, np.inf] * signals[..., :1].max(axis=1, keepdims=True))
    trigger = over.any(axis=2).argmax(axis=1)
    padded = np.pad(signals, ((0, 0), (PRE_TRIGGER, SAMPLES), (0, 0)))
    high = np.take_along_axis(padded, (trigger[:, None] + np.arange(SAMPLES))[..., None], axis=1)
    high[..., 3] = lfilter([1, -1], [1, -0.97], high[..., 3])  # AC coupling, which gives the false second crossing.
    kicks = random.standard_normal((len(high), SAMPLES)) * _WANDER
    kicks[:, 1:] *= np.sqrt(1 - _WANDER_MEMORY**2)
    high[..., 0] += lfilter([1], [1, -_WANDER_MEMORY], kicks)
    volts = np.concatenate([high, high * _LOW_GAINS], axis=2)
    volts += _BASELINES + _WHITE_NOISE * random.standard_normal(volts.shape)
    counts = (4 * np.round(volts / 4)).clip(-32768, 32764).astype(np.int16)
    flags = (counts.max(axis=1) >= 32500) @ (1 << np.array([0, 1, 2, 3, 8, 9, 10, 11]))
    return counts, flags + np.where(over[np.arange(len(over)), trigger, 0], 16, 32)


def calibration_points() -> pd.DataFrame:
    """The median heights of latex spheres and of bare soot, as an operator would measure them."""
    random, repeats = np.random.default_rng(0), 15
    soot, latex = np.arange(70.0, 391, 40), np.arange(170.0, 411, 40)
    heights = [
        np.median(
            _signals(core.repeat(repeats), size.repeat(repeats), conditions, random)[..., channel]
            .max(axis=1)
            .reshape(-1, repeats),
            axis=1,
        )
        for core, size, conditions, channel in (
            (soot, soot, Conditions(), 1),
            (0 * latex, latex, Conditions(shell_index=PSL_INDEX), 0),
        )
    ]
    return pd.DataFrame(
        {
            "material": ["fullerene"] * len(soot) + ["PSL"] * len(latex),
            "diameter_nm": [*soot * np.nan, *latex],
            "mass_fg": [*optics.core_mass_fg(soot).round(4), *latex * np.nan],
            "height_high_gain": np.concatenate(heights).round(),
        }
    )


@cache
def calibration() -> Calibration:
    points = calibration_points().rename(columns={"height_high_gain": "height"})
    return fit_points(points.assign(material=points["material"].str.lower(), run=""), "simulated instrument")[0]
