"""`sp2 simulate`: files as a simulated instrument would leave them, with the truth beside them."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.atomic import replacing
from tyndall.core.errors import UserError
from tyndall.kernels.arrays import Array
from tyndall.kernels.backend.checks import whole_number
from tyndall.kernels.sp2.optics import core_mass_fg
from tyndall.workflows.sp2 import instrument
from tyndall.workflows.sp2.io import sp2b
from tyndall.workflows.sp2.io.records import DAY_S, EPOCH_S

_START = pd.Timestamp("2024-06-01")
_MAX_PARTICLES = 10**7
_BATCH_PARTICLES = 5000

_HOUSEKEEPING_STEP_S = 10
_FLOW_VCCM = 120.0
_LASER_V = 5.0


def simulate(folder: str | Path, *, files: int = 12, particles: int = 500, seed: int = 0) -> pd.DataFrame:
    """Write a simulated day of an SP2's files, with the truth beside them.

    Each particle's heat balance is followed through the beam, after Moteki and Kondo (2007). The
    files start at even steps through the day, and each records for half of its step. Soot is
    commonest in the morning.

    Args:
        folder: a new folder. It gets .sp2b, .ini and .hk files, calibration_points.csv and
            truth.csv.
        files: how many particle files to write.
        particles: how many particles each of them holds.
        seed: the same seed gives the same files.

    Returns:
        The truth, a row a particle: `time` (UTC), `file`, `core_mass_fg`, `core_diameter_nm` and
        `diameter_nm`. A pure scatterer's core is 0.

    Example:
        >>> from tyndall.workflows import sp2
        >>> truth = sp2.simulate("simulated", files=2, particles=50)
        >>> truth.groupby("file").size().to_dict()
        {'20240601x001.sp2b': 50, '20240601x002.sp2b': 50}
    """
    files = whole_number("files", files, 1, 999)
    particles = whole_number("particles", particles, 10, 10**6)
    folder = Path(folder)
    _require_new(folder)
    if files * particles > _MAX_PARTICLES:
        raise UserError("A simulated day has up to ten million particles. The sp2 job can simulate more.")
    random = np.random.default_rng(whole_number("seed", seed, 0, 2**63))

    folder.parent.mkdir(parents=True, exist_ok=True)
    with replacing(folder) as draft:
        draft.mkdir()
        step_s = DAY_S / files
        truths = []
        for number in range(files):
            seconds = step_s * (number + np.sort(random.random(particles)) / 2)
            path = draft / f"{_START:%Y%m%d}x{number + 1:03d}.sp2b"
            truths.append(_write_particles(path, seconds, random))
        truth = pd.concat(truths, ignore_index=True)
        all_seconds = truth.pop("seconds")
        truth.insert(0, "time", _START + pd.to_timedelta(all_seconds, "s"))

        stem = f"{_START:%Y%m%d%H%M%S}"
        (draft / f"{stem}.ini").write_text(instrument.INI)
        _housekeeping(all_seconds.to_numpy()).to_csv(draft / f"{stem}.hk", sep="\t", index=False)
        instrument.calibration_points().to_csv(draft / "calibration_points.csv", index=False)
        truth.to_csv(draft / "truth.csv", index=False, float_format="%.6g")
        _require_new(folder)  # It may have been made meanwhile.
    return truth


def _require_new(folder: Path) -> None:
    if folder.exists() or folder.is_symlink():
        raise UserError(f"{folder} already exists. Name a new folder.")


def _soot_fraction(seconds: Array) -> Array:
    """It peaks a third of the way through the day, at 08:00."""
    return 0.45 + 0.3 * np.cos(2 * np.pi * (seconds / DAY_S - 1 / 3))


def _write_particles(path: Path, seconds: Array, random: np.random.Generator) -> pd.DataFrame:
    """Write a particle at each of these seconds since midnight, and return their truth."""
    core_nm, diameter_nm = instrument.draw_particles(random, len(seconds), _soot_fraction(seconds))
    unix_s = _START.timestamp() + seconds
    batches = math.ceil(len(seconds) / _BATCH_PARTICLES)
    with path.open("wb") as file:
        for rows in np.array_split(np.arange(len(seconds)), batches):
            counts, flags = instrument.record(core_nm[rows], diameter_nm[rows], instrument.Conditions(), random)
            file.write(sp2b.encode(counts, unix_s[rows], instrument.SAMPLE_RATE_HZ, flags))
    return pd.DataFrame(
        {
            "file": path.name,
            "seconds": seconds,
            "core_mass_fg": core_mass_fg(core_nm),
            "core_diameter_nm": core_nm,
            "diameter_nm": diameter_nm,
        }
    )


def _housekeeping(particle_seconds: Array) -> pd.DataFrame:
    """A day of steady rows, each of which counts the particles since the row before."""
    row_seconds = np.arange(0, DAY_S + 1, _HOUSEKEEPING_STEP_S)
    counted, _ = np.histogram(particle_seconds, np.append(-np.inf, row_seconds))
    return pd.DataFrame(
        {
            "Time (sec)": row_seconds,
            "Timestamp": row_seconds + int(_START.timestamp()) + EPOCH_S,
            "Sample Flow LFE (vccm)": _FLOW_VCCM,
            "YAG Power (V)": _LASER_V,
            "Duty Cycle (%)": 100,
            "Chamber Temp (C)": 20,
            "Chamber Pressure (mBar)": 1000,
            "Num of Particles": counted,
            "Num Written to File": counted,
        }
    )
