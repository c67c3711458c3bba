"""The size screening of Carne, Peoples, Feng and Ruan: 196 diameters of BaSO4 at 60% in 400 um of acrylic.

    python examples/baso4_screening.py BaSO4.txt Acr.txt

It takes n,k files that cover 0.25-2.5 um, such as those that come with FOS. Each solver is timed, and leaves
baso4_SOLVER.nc and baso4_SOLVER.png in the working folder. It keeps the paper's own packing factor.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from tyndall import UserError
from tyndall.workflows import coating

SOLVERS = ["surrogate", "adding-doubling", "monte-carlo"]


def screen(baso4: Path, acrylic: Path, solver: str, **options: Any) -> xr.Dataset:
    pigment = {"material": str(baso4), "volume_fraction": 0.6}
    recipe = {
        "layers": [{"thickness_um": 400, "host": str(acrylic), "particles": [pigment]}],
        "wavelengths": {"start_um": 0.25, "stop_um": 2.5, "step_um": 0.01},
        "sun": "direct",
        "packing": "paper",
    }
    return coating.sweep(recipe, {"diameter_um": np.arange(50, 2001, 10) / 1000}, solver, **options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("baso4", type=Path)
    parser.add_argument("acrylic", type=Path)
    parser.add_argument("--solvers", nargs="+", choices=SOLVERS, default=SOLVERS)
    parser.add_argument("--cluster", metavar="PROFILE")
    given = parser.parse_args()
    for solver in given.solvers:
        start, files = time.perf_counter(), {"output": f"baso4_{solver}.nc", "plot": f"baso4_{solver}.png"}
        try:
            found = screen(given.baso4, given.acrylic, solver, cluster=given.cluster, **files).solar_reflectance
        except UserError as error:
            parser.exit(2, f"{error}\n")
        took = time.perf_counter() - start
        print(f"{solver:16}{took:7.1f} s   highest solar reflectance {found.max():.4f}, at {found.idxmax():.2f} um")


if __name__ == "__main__":
    main()
