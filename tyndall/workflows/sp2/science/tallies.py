"""One particle file, reduced to sums that can be added to those of other files."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.kernels.arrays import Array, Mask
from tyndall.workflows.sp2.io.dataset import loss_message
from tyndall.workflows.sp2.io.hk import housekeeping_of
from tyndall.workflows.sp2.io.ini import Acquisition, table_acquisition
from tyndall.workflows.sp2.io.names import stamp
from tyndall.workflows.sp2.io.pbp import ParticleTable, is_table
from tyndall.workflows.sp2.io.records import Segment
from tyndall.workflows.sp2.science import coatings
from tyndall.workflows.sp2.science.air import Air, Sampling
from tyndall.workflows.sp2.science.chain import Chain
from tyndall.workflows.sp2.science.closure import Closure
from tyndall.workflows.sp2.science.firmware import size_rows
from tyndall.workflows.sp2.science.particles import EXTERNAL, INTERNAL, SCATTERING, Columns, Results

CORE_EDGES_NM = np.arange(20.0, 601, 10)
DIAMETER_EDGES_NM = np.arange(20.0, 1001, 10)
LAG_EDGES_US = np.arange(-4.0, 14.01, 0.4)

_MAX_BINS = 10**7
_THINNED_RATIO = 1.5  # Halfway from saving every particle to saving every second one.
_XR_SIGNALS_NOTE = "An SP2-XR keeps traces of only some particles, so they give no concentrations. Its PbP tables do."

# A wait for a particle is a pause in recording if it is this long, and the housekeeping counted
# more than a few particles in it. Its ends are left out, since the two clocks may differ.
_LONG_WAIT_S = 10.0
_FEW_PARTICLES = 10
_CLOCK_MARGIN_S = 2


class Histograms:
    """Counts of saved particles: by core and outer diameter, by core, by lag, and by closure."""

    def __init__(self) -> None:
        self.sizes = np.zeros((len(CORE_EDGES_NM) - 1, len(DIAMETER_EDGES_NM) - 1))
        self.cores = np.zeros(len(CORE_EDGES_NM) - 1)
        self.lags = np.zeros(len(LAG_EDGES_US) - 1)
        self.closure = Closure()

    def count(self, columns: Columns) -> None:
        """Add particles."""
        core = columns["core_diameter_nm"]
        diameter = columns["diameter_nm"]
        lag = columns["lag_us"]
        has_both = np.isfinite(core) & np.isfinite(diameter)
        self.sizes += np.histogram2d(core[has_both], diameter[has_both], (CORE_EDGES_NM, DIAMETER_EDGES_NM))[0]
        self.cores += np.histogram(core[np.isfinite(core)], CORE_EDGES_NM)[0]
        self.lags += np.histogram(lag[np.isfinite(lag)], LAG_EDGES_US)[0]
        self.closure.add(columns)

    def merge(self, other: "Histograms") -> None:
        """Add the counts of another file."""
        self.sizes += other.sizes
        self.cores += other.cores
        self.lags += other.lags
        self.closure.counts += other.closure.counts


@dataclass
class Tally:
    """The sums of one file, over the particles that were saved. `one_of_every` is not applied.

    Attributes:
        path: the file.
        setup: the settings under which it was written.
        calibration: the calibration's label.
        first_s: the first particle's time, since 1970.
        last_s: the last particle's time.
        bins: sums by the number of their time bin since 1970. An SP2-XR's signals have none.
        histograms: of all its particles.
        notes: what users should be warned of.
    """

    path: Path
    setup: Acquisition
    calibration: str = ""
    first_s: float = np.inf
    last_s: float = -np.inf
    bins: pd.DataFrame = field(default_factory=pd.DataFrame)
    histograms: Histograms = field(default_factory=Histograms)
    notes: list[str] = field(default_factory=list)

    def count(self, results: Results) -> None:
        """Take particles into the histograms and the span of time."""
        seconds = _seconds(results)
        self.calibration = results.calibration
        self.first_s = min(self.first_s, seconds.min())
        self.last_s = max(self.last_s, seconds.max())
        self.histograms.count(results.columns)


def _seconds(results: Results) -> Array:
    return results.columns["time"].view(np.int64) / 1e9


def tally_file(chain: Chain, sampling: Sampling, windows: list[coatings.Window], bin_s: float, path: Path) -> Tally:
    """Run the chain on a file, and sum its particles and its air in bins of `bin_s` seconds."""
    if is_table(path):
        return _tally_table(chain, sampling, windows, bin_s, path)
    return _tally_signals(chain, sampling, windows, bin_s, path)


def _tally_table(chain: Chain, sampling: Sampling, windows: list[coatings.Window], bin_s: float, path: Path) -> Tally:
    setup = table_acquisition(path, chain.settings.ini, chain.settings.sample_rate_hz)
    air = Air(housekeeping_of(path, None, sampling.hk), sampling)
    tally = Tally(path, setup)
    time_bins = _TimeBins(path, setup, air, windows, bin_s)
    table = ParticleTable(path, sampling.hk)
    for rows in table:
        if not table.has_times:
            raise UserError(f"{path} needs the housekeeping of its own session, to tell the time by. Give --hk.")
        results = size_rows(rows, path, chain, setup)
        tally.count(results)
        time_bins.add(results, after_damage=np.zeros(len(rows), bool), weight=rows["weight"].to_numpy())
    tally.bins = time_bins.sums()
    _require_air(tally, table.kept)
    tally.notes += table.notes(setup.one_of_every)
    if setup.ini is None:
        _check_that_all_were_saved(tally)
    return tally


def _check_that_all_were_saved(tally: Tally) -> None:
    """Without the settings, only the housekeeping's count can show that a table was thinned."""
    counted = tally.bins["particles"].sum()
    found = tally.bins["soot"].sum() + tally.bins["others"].sum()
    if not counted:
        tally.notes.append(f"No .ini file is in {tally.path.parent}, so every particle is taken to have been saved.")
    elif counted > _THINNED_RATIO * found + _FEW_PARTICLES:
        raise UserError(
            f"{tally.path} has {found:,.0f} particles, and the housekeeping counts {counted:,.0f}. "
            "Give --ini, which says how many were saved."
        )


def _tally_signals(chain: Chain, sampling: Sampling, windows: list[coatings.Window], bin_s: float, path: Path) -> Tally:
    # A chain of its own, so that the order of the files does not matter.
    chain = Chain(chain.settings, chain.calibration, dict(chain.beams))
    tally = None
    time_bins = None
    kept = 0
    lost = 0
    for segment, setup in chain.segments(path):
        kept += segment.records
        lost += segment.lost_records
        if not segment.records:
            continue
        if tally is None:
            tally = Tally(path, setup)
            if segment.geometry.is_xr:
                tally.notes.append(_XR_SIGNALS_NOTE)
            else:
                time_bins = _TimeBins(path, setup, _sampled_air(path, segment, setup, sampling), windows, bin_s)

        particles = chain(segment, setup)
        tally.count(particles)
        if time_bins:
            time_bins.add(particles, after_damage=segment.lost_before > 0)

    assert tally is not None
    if time_bins:
        tally.bins = time_bins.sums()
        _require_air(tally, kept)
    if lost:
        tally.notes.append(loss_message(path, lost, kept))
    return tally


def _require_air(tally: Tally, particles: int) -> None:
    if particles > 1 and not tally.bins["seconds"].sum():
        raise UserError(
            f"{tally.path}: no housekeeping file has a valid flow, with the laser on, for the time of its particles. "
            "Give --hk, or --least-laser-v if the laser's monitor reads too low."
        )


def _sampled_air(path: Path, first: Segment, setup: Acquisition, sampling: Sampling) -> Air:
    if setup.ini is None:
        raise UserError(f"{path} has no .ini file beside it to say how many particles were saved. Give --ini.")
    return Air(housekeeping_of(path, first.utc_offset_h(stamp(path)), sampling.hk), sampling)


@dataclass
class _TimeBins:
    """Gathers a file's particles by time bin, and the stretches of time in which it was recording."""

    path: Path
    setup: Acquisition
    air: Air
    windows: list[coatings.Window]
    bin_s: float
    particle_sums: list[pd.DataFrame] = field(default_factory=list)
    stretches: list[Array] = field(default_factory=list)
    previous_s: float = -np.inf

    def add(self, particles: Results, after_damage: Mask, weight: Array | float = 1.0) -> None:
        """Take in the next particles, each of which stands for `weight`."""
        seconds = _seconds(particles)
        self.stretches.append(self._recording_stretches(seconds, after_damage))
        self.previous_s = seconds.max()

        amounts = _amounts(particles, weight, self.windows)
        counted = self.air.covers(seconds)
        bin_numbers = (seconds // self.bin_s).astype(np.int64)
        self.particle_sums.append(amounts[counted].groupby(bin_numbers[counted]).sum())

    def sums(self) -> pd.DataFrame:
        """The sums of the particles and of the air, by the bin's number."""
        return pd.concat([*self.particle_sums, self._air_sums()]).groupby(level=0).sum()

    def _recording_stretches(self, seconds: Array, after_damage: Mask) -> Array:
        """The (start, end) of each stretch in which particles were being recorded."""
        order = np.argsort(seconds, kind="stable")
        wait_ends = np.maximum(seconds[order], self.previous_s)
        wait_starts = np.append(self.previous_s, wait_ends[:-1])
        is_break = after_damage[order] | np.isinf(wait_starts) | self._is_pause(wait_starts, wait_ends)

        # A stretch runs from a break to the particle before the next break. If the segment does not
        # start with a break, its first stretch goes on from the segment before.
        firsts = np.union1d(0, np.flatnonzero(is_break))
        lasts = np.append(firsts[1:], len(seconds)) - 1
        starts = np.where(is_break, wait_ends, wait_starts)
        return np.column_stack([starts[firsts], wait_ends[lasts]])

    def _is_pause(self, wait_starts: Array, wait_ends: Array) -> Mask:
        """A long wait is clean air, unless the instrument was set to pause or counted particles."""
        wait_s = wait_ends - wait_starts
        is_pause = np.zeros(len(wait_s), bool)
        minutes_off = self.setup.minutes_of - self.setup.minutes_on
        if minutes_off > 0:
            is_pause = wait_s > 0.98 * 60 * minutes_off  # With 2% to spare for the instrument's timer.

        long = np.flatnonzero(wait_s > _LONG_WAIT_S)
        starts = wait_starts[long] + _CLOCK_MARGIN_S
        ends = wait_ends[long] - _CLOCK_MARGIN_S
        missed = self.air.between("particles", starts, ends)
        is_pause[long] |= missed > _FEW_PARTICLES + 2 * self.setup.one_of_every
        return is_pause

    def _air_sums(self) -> pd.DataFrame:
        """The time, the volume and the instrument's own count, in each bin that a stretch touches."""
        stretches = np.concatenate(self.stretches)
        first_bins, last_bins = (stretches // self.bin_s).astype(np.int64).T
        bins_touched = last_bins - first_bins + 1
        if bins_touched.sum() > _MAX_BINS:
            raise UserError(f"{self.path} spans over {_MAX_BINS:,} bins. Choose a longer --bin-minutes.")
        ranges = [np.arange(first, last + 1) for first, last in zip(first_bins, last_bins, strict=True)]
        bins = np.concatenate(ranges)

        stretch_of_each_bin = stretches.repeat(bins_touched, axis=0)
        starts, ends = np.clip(stretch_of_each_bin.T, bins * self.bin_s, (bins + 1) * self.bin_s)
        sums = {
            "seconds": self.air.between("seconds", starts, ends),
            "cm3": self.air.between("cm3", starts, ends),
            "particles": self.air.between("particles", starts, ends),
        }
        return pd.DataFrame(sums, index=bins)


def _amounts(particles: Results, weight: Array | float, windows: list[coatings.Window]) -> pd.DataFrame:
    """What each particle adds to the sums of its bin."""
    columns = particles.columns
    is_soot = columns["incandescent"]
    return pd.DataFrame(
        {
            "saved": 1,
            "soot": weight * is_soot,
            "others": weight * ~is_soot,
            "scatterers": weight * (columns["kind"] == SCATTERING),
            "internal": weight * (columns["kind"] == INTERNAL),
            "external": weight * (columns["kind"] == EXTERNAL),
            "mass_fg": weight * particles.least_mass_fg,
            "unweighed": is_soot & np.isnan(columns["core_mass_fg"]),
            **coatings.amounts(columns["core_diameter_nm"], columns["coating_thickness_nm"], windows),
        }
    )
