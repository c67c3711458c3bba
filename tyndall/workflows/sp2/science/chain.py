"""The physical chain: from records to the kind, size and optics of each particle."""

from dataclasses import dataclass, field, replace
from enum import IntFlag, auto
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from tyndall.core.errors import UserError
from tyndall.io.config import Settings
from tyndall.kernels.soot_materials import COATING_INDEX, SOOT_INDEX
from tyndall.kernels.sp2 import leo, optics, pulses
from tyndall.workflows.sp2.io.ini import Acquisition
from tyndall.workflows.sp2.io.sp2b import Segment
from tyndall.workflows.sp2.science.calibration import NOMINAL, Calibration, load_calibration

KINDS = ("scattering", "external", "internal", "unclassified")
SCATTERING, EXTERNAL, INTERNAL, UNCLASSIFIED = range(4)
INTERNAL_LAG_US = 2.0
ENOUGH_SCATTERERS = 100
_FEWEST_SCATTERERS, _MOST_SCATTERERS = 5, 1000
_LAG_NOISES, _LAGS_US = 5.0, (-2.0, 8.0)
_NARROWEST_GLOW = 2.0  # Samples. An electrical spike is narrower.

COLUMNS = {
    "scattering_height": ("1", "peak of the scattering signal, in high-gain counts"),
    "incandescence_height": ("1", "peak of the broadband incandescence, in high-gain counts"),
    "colour_ratio": ("1", "broadband over narrowband incandescence"),
    "crossing_sample": ("1", "where the split detector crosses zero"),
    "lag_us": ("us", "incandescence peak after scattering peak"),
    "leo_height": ("1", "scattering height from the leading edge"),
    "leo_error": ("1", "standard error of leo_height from noise alone"),
    "core_mass_fg": ("fg", "refractory black carbon"),
    "core_diameter_nm": ("nm", "mass-equivalent diameter of the core"),
    "diameter_nm": ("nm", "optical diameter of the whole particle"),
    "coating_thickness_nm": ("nm", "half of diameter minus core diameter"),
    "c_sca_nm2": ("nm2", "scattering cross-section at 1064 nm"),
    "c_abs_nm2": ("nm2", "absorption cross-section at 1064 nm"),
    "core_c_sca_nm2": ("nm2", "scattering cross-section of the core alone"),
    "core_c_abs_nm2": ("nm2", "absorption cross-section of the core alone"),
}


class Reason(IntFlag):
    """Why a value is missing, or a coating negative. The names are what users read."""

    WEAK_SCATTERING = auto()
    SCATTERING_SATURATED = auto()
    SCATTERING_PEAK_OUTSIDE_THE_RECORD = auto()
    INCANDESCENCE_SATURATED = auto()
    INCANDESCENCE_PEAK_OUTSIDE_THE_RECORD = auto()
    UNKNOWN_SAMPLE_RATE = auto()
    NO_NARROWBAND_SIGNAL = auto()
    NO_SPLIT_DETECTOR = auto()
    TOO_FEW_SCATTERERS_FOR_A_BEAM_PROFILE = auto()
    NO_SPLIT_CROSSING = auto()
    LEADING_EDGE_OUTSIDE_THE_RECORD = auto()
    INCANDESCENT_IN_THE_LEADING_EDGE = auto()
    LEADING_EDGE_LOST_IN_NOISE = auto()
    SCATTERS_LESS_THAN_ITS_BARE_CORE = auto()
    BEYOND_THE_MIE_TABLE = auto()


Index = Annotated[list[Annotated[float, Field(ge=0, le=5)]], Field(min_length=2, max_length=2)]


class ChainSettings(Settings):
    """The options of every SP2 command, and keys of the job's `[database]`. An index is [n, k]."""

    calibration: Path | None = None
    ini: Path | None = None
    sample_rate_hz: float | None = Field(None, ge=1e4, le=1e9)
    profile: Literal["measured", "gaussian"] = "measured"
    leo_level: float = Field(0.05, ge=0.005, le=0.5)
    m_core: Index = [SOOT_INDEX.real, SOOT_INDEX.imag]
    m_shell: Index = [COATING_INDEX.real, COATING_INDEX.imag]


@dataclass(frozen=True)
class Particles:
    """The chain's `columns`, with what it measured on the way. `reason` holds `Reason` bits.

    `least_mass_fg` is `core_mass_fg`, and for a core whose peak is saturated or cut off, the mass of the height seen.
    """

    columns: dict[str, NDArray]
    scattering: pulses.Trace
    incandescence: pulses.Trace
    glow_position: NDArray[np.float64]
    least_mass_fg: NDArray[np.float64]
    calibration: str
    sample_rate_hz: float | None

    def table(self, more: dict[str, Any]) -> pd.DataFrame:
        codes, bits = pd.factorize(self.columns["reason"])
        words = {
            "kind": pd.Categorical.from_codes(self.columns["kind"], dtype=_categories(*KINDS)),
            "reason": pd.Categorical.from_codes(codes, dtype=_categories(*map(_in_words, bits.tolist()))),
            "calibration": same_text(self.calibration, len(codes)),
        }
        return pd.DataFrame(self.columns | words | more, copy=False)


def same_text(text: str, rows: int) -> Any:
    return pd.Categorical.from_codes(np.zeros(rows, np.int8), dtype=_categories(text))


@lru_cache(maxsize=64)
def _categories(*texts: str) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(pd.Index(texts, dtype="str"))


@cache
def _in_words(bits: int) -> str:
    return "; ".join(str(reason.name).lower().replace("_", " ") for reason in Reason(bits))


@dataclass
class Chain:
    """Records measure their own beam. Where they have too few scatterers, the last good `beam` serves."""

    settings: ChainSettings
    calibration: Calibration | None = None
    beams: dict[str, leo.Beam] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if min(self.settings.m_core[0], self.settings.m_shell[0]) <= 1:
            raise UserError("The real parts of m_core and m_shell must be above 1.")
        if self.settings.calibration:
            self.calibration = load_calibration(self.settings.calibration)

    def __call__(self, segment: Segment, setup: Acquisition) -> Particles:
        counts, channels = segment.counts, segment.geometry.channels
        lead = max(setup.pre_trigger // 5, 1)

        signals = np.empty((4, *counts.shape[:2]), np.float32)  # As one array, it gets large pages.

        def trace(channel: int, samples: int, rows: Any = slice(None)) -> pulses.Trace:
            low, chosen = channel + 4 if channel + 4 < channels else None, counts[rows]
            return pulses.trace(chosen, channel, low, samples, setup.ceiling, signals[channel, : len(chosen)])

        scattering, incandescence = trace(0, lead), trace(1, 4 * lead)
        scatter, glow = pulses.peaks(scattering.signal), pulses.peaks(incandescence.signal)
        soot = (glow.height >= setup.least_incandescence) & ~(glow.width < _NARROWEST_GLOW)
        quiet = pulses.starts_quietly(scatter, lead)
        pulses.mend_baselines(scattering, scatter, lead, ~soot & ~quiet)

        reason = np.zeros(len(counts), np.int32)

        def unless(wrong: NDArray[np.bool_] | bool, why: Reason, among: NDArray[np.bool_]) -> NDArray[np.bool_]:
            reason[among & wrong] |= why.value
            return among & np.logical_not(wrong)

        def cut_off(found: pulses.Peaks) -> NDArray[np.bool_]:
            return (found.position < 1) | (found.position > setup.samples - 3)

        everything = np.ones(len(counts), bool)
        scatters = unless(scatter.height < setup.least_scattering, Reason.WEAK_SCATTERING, everything)
        peaked = unless(cut_off(scatter), Reason.SCATTERING_PEAK_OUTSIDE_THE_RECORD, scatters)
        whole = unless(scattering.saturated, Reason.SCATTERING_SATURATED, peaked)
        weighed = unless(cut_off(glow), Reason.INCANDESCENCE_PEAK_OUTSIDE_THE_RECORD, soot)
        weighed = unless(incandescence.saturated, Reason.INCANDESCENCE_SATURATED, weighed)

        # A faint peak far from the incandescence is the baseline's wander. Such a particle has no thick coat.
        lag = (glow.position - scatter.position) * 1e6 / (setup.sample_rate_hz or np.nan)
        faint = scatter.height < _LAG_NOISES * pulses.spread(scattering.start[quiet])
        timed = unless(not setup.sample_rate_hz, Reason.UNKNOWN_SAMPLE_RATE, soot) & scatters
        lag[~unless(faint & ((lag < _LAGS_US[0]) | (lag > _LAGS_US[1])), Reason.WEAK_SCATTERING, timed)] = np.nan
        kind = np.where(soot, np.where(lag >= INTERNAL_LAG_US, INTERNAL, EXTERNAL), SCATTERING).astype(np.int8)
        kind[np.where(soot, not setup.sample_rate_hz, ~scatters)] = UNCLASSIFIED

        narrow = np.full(len(counts), np.nan)
        if channels > 2:
            band = trace(2, 4 * lead, soot)
            narrow[soot] = np.where(band.saturated, np.nan, band.signal.max(axis=1))
        coloured = unless(~(narrow > 0), Reason.NO_NARROWBAND_SIGNAL, weighed)

        crossing = gap = height = error = end = np.full(len(counts), np.nan)
        fitted = unless(channels < 4, Reason.NO_SPLIT_DETECTOR, scatters)
        if fitted.any():
            reference = quiet & whole & ~soot & ~scattering.clipped
            # A coat may boil off before the gap, so that scattering falls before the core has crossed it.
            pulse_end = np.where(soot, np.fmax(scatter.fall, glow.fall), scatter.fall)
            key = f"{segment.geometry} {setup.sample_rate_hz or 0:.0f}"
            crossing, gap, beam = self._beam(trace(3, lead), scattering, scatter, pulse_end, reference, key)
            crossing[~scatters] = np.nan
            fitted = unless(beam is None, Reason.TOO_FEW_SCATTERERS_FOR_A_BEAM_PROFILE, fitted)
            if beam:
                gaussian = self.settings.profile == "gaussian"
                level = self.settings.leo_level
                glow_rise = np.where(soot, glow.rise, np.nan)
                height, error, end = leo.fit(scattering.signal, gap, beam, level, gaussian, glow_rise)
        fitted = unless(np.isnan(gap), Reason.NO_SPLIT_CROSSING, fitted)
        fitted = unless(np.isnan(height), Reason.LEADING_EDGE_OUTSIDE_THE_RECORD, fitted)
        fitted = unless(soot & (glow.rise <= end), Reason.INCANDESCENT_IN_THE_LEADING_EDGE, fitted)
        edged = unless(height < 2 * error, Reason.LEADING_EDGE_LOST_IN_NOISE, fitted & weighed)

        calibration = self._calibration(segment)
        to_mass, to_detected = calibration.curves()
        tables = optics.tables(complex(*self.settings.m_core), complex(*self.settings.m_shell))
        least_mass = to_mass(np.where(soot, glow.height, np.nan))
        mass = np.where(weighed, least_mass, np.nan)
        core, plain = optics.core_diameter_nm(mass), whole & ~soot
        sizing = np.where(plain, scatter.height, np.where(edged, height, np.nan))
        diameter = tables.size_coated(core, detected := to_detected(sizing))
        diameter[~unless(~np.isfinite(diameter), Reason.BEYOND_THE_MIE_TABLE, edged)] = np.nan
        reason[diameter < core] |= Reason.SCATTERS_LESS_THAN_ITS_BARE_CORE.value
        _, c_sca, c_abs = tables.optics(core, diameter)
        _, core_c_sca, core_c_abs = tables.optics(core, core)
        diameter[plain], c_sca[plain] = tables.size_plain(detected[plain])
        c_abs[unless(np.isnan(diameter), Reason.BEYOND_THE_MIE_TABLE, plain)] = 0.0
        unless(np.isnan(core_c_abs), Reason.BEYOND_THE_MIE_TABLE, weighed)

        values = {
            "scattering_height": np.where(whole | ~scatters, scatter.height, np.nan),
            "incandescence_height": np.where(weighed | ~soot, glow.height, np.nan),
            "colour_ratio": glow.height / np.where(coloured, narrow, np.nan),
            "crossing_sample": crossing,
            "lag_us": lag,
            "leo_height": np.where(fitted, height, np.nan),
            "leo_error": np.where(fitted, error, np.nan),
            "core_mass_fg": mass,
            "core_diameter_nm": core,
            "diameter_nm": diameter,
            "coating_thickness_nm": (diameter - core) / 2,
            "c_sca_nm2": c_sca,
            "c_abs_nm2": c_abs,
            "core_c_sca_nm2": core_c_sca,
            "core_c_abs_nm2": core_c_abs,
        }
        columns = {
            "time": segment.times(setup.sample_rate_hz),
            "kind": kind,
            **{name: column.astype(np.float32) for name, column in values.items()},
            "incandescent": soot,
            "low_gain": scattering.clipped,
            "in_range": (~weighed | to_mass.covers(glow.height)) & (np.isnan(diameter) | to_detected.covers(sizing)),
            "reason": reason,
        }
        return Particles(
            columns, scattering, incandescence, glow.position, least_mass, calibration.label, setup.sample_rate_hz
        )

    def _calibration(self, segment: Segment) -> Calibration:
        instrument: Any = "sp2-xr" if segment.geometry.is_xr else "sp2"
        if self.calibration and self.calibration.instrument != instrument:
            raise UserError(
                f"The records are an {instrument.upper()}'s, and the calibration {self.calibration.name} is for an "
                f"{self.calibration.instrument.upper()}."
            )
        return self.calibration or Calibration(name=NOMINAL, instrument=instrument)

    def _beam(
        self,
        split: pulses.Trace,
        scattering: pulses.Trace,
        scatter: pulses.Peaks,
        pulse_end: NDArray,
        reference: NDArray,
        key: str,
    ) -> tuple[NDArray, NDArray, leo.Beam | None]:
        """The crossings, the gaps, and the beam from the brighter half of the `reference` particles.

        A crossing is the zero of the recorded split signal, about which the models' windows lie. A gap is that zero
        with the AC coupling undone: the particle's true place in the beam, which LEO needs.
        """
        rows, known = np.flatnonzero(reference), self.beams.get(key)
        if len(rows) > 2 * _FEWEST_SCATTERERS:
            rows = rows[scatter.height[rows] >= np.median(scatter.height[rows])]
            rows = rows[:: -(-len(rows) // _MOST_SCATTERERS)]
        own = len(rows) >= (min(ENOUGH_SCATTERERS, known.particles) if known else _FEWEST_SCATTERERS)
        if not (own or known):
            unknown = np.full(len(reference), np.nan)
            return unknown, unknown, None
        noise = pulses.spread(split.signal[:, 0] + split.start)
        if known and not own:
            sign = known.polarity
            baseline = known.split_baseline
            droop = known.droop
        else:
            sign = leo.polarity(split.signal, scatter, rows)
            # With AC coupling all records have one baseline, while a record's first samples may hold signal.
            baseline = float(np.median(split.start[reference]))
            droop = leo.measure_droop(split, baseline, scattering, scatter, rows)
        search = (split.signal, split.start - baseline, sign, noise, pulse_end + 2)
        crossing = pulses.crossings(*search, 0.0)
        gap = pulses.crossings(*search, droop)
        rows = rows[np.isfinite(gap[rows])]
        if own and len(rows) >= _FEWEST_SCATTERERS:
            measured = leo.measure_beam(scattering, scatter, gap, rows, sign)
            known = self.beams[key] = replace(measured, droop=droop, split_baseline=baseline)
        return np.where(np.isnan(crossing), gap, crossing), gap, known
