"""The error of the SP2's mean coating on simulated soot, by the coats' thickness and boiling point."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tyndall.workflows import sp2
from tyndall.workflows.sp2 import instrument
from tyndall.workflows.sp2.io import sp2b
from tyndall.workflows.sp2.science import coatings

CORES = 2000
SCATTERERS = 500


def error_and_share_sized(mean_coat_nm: float, boils_k: float, folder: Path) -> tuple[float, float]:
    """For exponentially distributed coats on cores in the first window."""
    random = np.random.default_rng(2)
    cores = np.exp(random.uniform(np.log(130), np.log(240), CORES))
    coats = random.exponential(mean_coat_nm, CORES).clip(0, 200)
    diameters = np.append(cores + 2 * coats, random.uniform(200, 330, SCATTERERS))
    conditions = instrument.Conditions(shell_boils_k=boils_k)
    counts, flags = instrument.record(np.append(cores, np.zeros(SCATTERERS)), diameters, conditions, random)
    seconds = 1.7e9 + np.arange(len(counts), dtype=np.float64)
    (folder / "soot.sp2b").write_bytes(sp2b.encode(counts, seconds, instrument.SAMPLE_RATE_HZ, flags))
    instrument.calibration().save(folder / "calibration.json")

    table = sp2.process(folder, calibration=folder / "calibration.json")[:CORES]
    inside = table["core_diameter_nm"].between(*coatings.WINDOWS_NM[0])
    measured = table["coating_thickness_nm"][inside]
    return measured.mean() - coats[inside].mean(), measured.notna().mean()


def main() -> None:
    warnings.simplefilter("ignore")
    with TemporaryDirectory() as folder:
        for mean_coat_nm, boils_k in [(0, 600), (10, 600), (35, 600), (10, 500), (35, 500), (10, 700), (35, 700)]:
            error_nm, share = error_and_share_sized(mean_coat_nm, boils_k, Path(folder))
            print(f"Coats of {mean_coat_nm} nm that boil at {boils_k} K: {error_nm:+.1f} nm, {share:.0%} sized")


if __name__ == "__main__":
    main()
