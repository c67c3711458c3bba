"""Files as a simulated instrument would leave them, with the truth beside them."""

from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.atomic import replacing
from tyndall.core.errors import UserError
from tyndall.kernels.backend.checks import whole_number
from tyndall.kernels.sp2.optics import core_mass_fg
from tyndall.workflows.sp2 import instrument
from tyndall.workflows.sp2.io import sp2b

START = pd.Timestamp("2024-06-01")
_FLOW_VCCM = 120.0
_LASER_V = 5.0
_BATCH = 5000


def simulate(folder: str | Path, *, files: int = 12, particles: int = 500, seed: int = 0) -> pd.DataFrame:
    """Write a new folder with a day's .sp2b, .ini and .hk files, calibration_points.csv and truth.csv.

    The files start at even steps through the day, and each records for half of its step. Soot is commonest in the
    morning. Returns the truth.
    """
    files, particles = whole_number("files", files, 1, 999), whole_number("particles", particles, 10, 10**6)
    folder = Path(folder)
    _require_new(folder)
    if files * particles > 10**7:
        raise UserError("A simulated day has up to ten million particles. The sp2 job can simulate more.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with replacing(folder) as draft:
        draft.mkdir()
        random, step_s = np.random.default_rng(whole_number("seed", seed, 0, 2**63)), 86_400 / files
        truths = []
        for number in range(files):
            seconds = step_s * (number + np.sort(random.random(particles)) / 2)
            soot_share = 0.45 + 0.3 * np.cos(2 * np.pi * (seconds / 86_400 - 1 / 3))
            core, diameter = instrument.draw_particles(random, particles, soot_share)
            name = f"{START:%Y%m%d}x{number + 1:03d}.sp2b"
            with (draft / name).open("wb") as file:
                for rows in np.array_split(np.arange(particles), -(-particles // _BATCH)):
                    counts, flags = instrument.record(core[rows], diameter[rows], instrument.Conditions(), random)
                    file.write(sp2b.encode(counts, START.timestamp() + seconds[rows], instrument.SAMPLE_RATE_HZ, flags))
            truth = {
                "seconds": seconds,
                "core_mass_fg": core_mass_fg(core),
                "core_diameter_nm": core,
                "diameter_nm": diameter,
            }
            truths.append(pd.DataFrame({"file": name, **truth}))
        table = pd.concat(truths, ignore_index=True)
        _housekeeping(table["seconds"].to_numpy()).to_csv(draft / f"{START:%Y%m%d%H%M%S}.hk", sep="\t", index=False)
        (draft / f"{START:%Y%m%d%H%M%S}.ini").write_text(instrument.INI)
        instrument.calibration_points().to_csv(draft / "calibration_points.csv", index=False)
        table.insert(0, "time", START + pd.to_timedelta(table.pop("seconds"), "s"))
        table.to_csv(draft / "truth.csv", index=False, float_format="%.6g")
        _require_new(folder)  # It may have been made meanwhile.
    return table


def _require_new(folder: Path) -> None:
    if folder.exists() or folder.is_symlink():
        raise UserError(f"{folder} already exists. Name a new folder.")


def write_inputs(folder: Path) -> None:
    """The example job's raw/."""
    simulate(folder / "raw", particles=300)


def _housekeeping(seconds: np.ndarray) -> pd.DataFrame:
    stamps = np.arange(0, 86_401, 10)
    counted = np.histogram(seconds, np.append(-np.inf, stamps))[0]
    return pd.DataFrame(
        {
            "Time (sec)": stamps,
            "Timestamp": stamps + int(START.timestamp()) + sp2b.EPOCH_S,
            "Sample Flow LFE (vccm)": _FLOW_VCCM,
            "YAG Power (V)": _LASER_V,
            "Duty Cycle (%)": 100,
            "Chamber Temp (C)": 20,
            "Chamber Pressure (mBar)": 1000,
            "Num of Particles": counted,
            "Num Written to File": counted,
        }
    )
