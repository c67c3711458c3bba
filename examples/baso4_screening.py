"""The size screening of Carne, Peoples, Feng and Ruan: 196 diameters of BaSO4 at 60% in 400 um of acrylic.

    python examples/baso4_screening.py BaSO4.txt Acr.txt

It takes n,k files that cover 0.25-2.5 um, such as those that come with FOS. Each solver is timed, and leaves
baso4_SOLVER.nc and baso4_SOLVER.png in the working folder. It keeps the paper's own packing factor.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import xarray as xr

from tyndall import UserError
from tyndall.workflows import coating

SOLVERS = ["surrogate", "adding-doubling", "monte-carlo"]
DIAMETERS_UM = np.arange(50, 2001, 10) / 1000


def screen(baso4: Path, acrylic: Path, solver: str, cluster: Path | None = None) -> xr.Dataset:
    """Sweep the diameter with one solver, and write its data file and its picture."""
    pigment = {"material": str(baso4), "volume_fraction": 0.6}
    recipe = {
        "layers": [{"thickness_um": 400, "host": str(acrylic), "particles": [pigment]}],
        "wavelengths": {"start_um": 0.25, "stop_um": 2.5, "step_um": 0.01},
        "sun": "direct",
        "packing": "paper",
    }
    return coating.sweep(
        recipe,
        {"diameter_um": DIAMETERS_UM},
        solver,
        cluster=cluster,
        output=f"baso4_{solver}.nc",
        plot=f"baso4_{solver}.png",
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("baso4", type=Path)
    parser.add_argument("acrylic", type=Path)
    parser.add_argument("--solvers", nargs="+", choices=SOLVERS, default=SOLVERS)
    parser.add_argument("--cluster", metavar="PROFILE", type=Path)
    arguments = parser.parse_args()
    for solver in arguments.solvers:
        start = time.perf_counter()
        try:
            sweep = screen(arguments.baso4, arguments.acrylic, solver, arguments.cluster)
        except UserError as error:
            parser.exit(2, f"{error}\n")
        seconds = time.perf_counter() - start
        reflectance = sweep["solar_reflectance"]
        best = f"{reflectance.max():.4f}, at {reflectance.idxmax():.2f} um"
        print(f"{solver:16}{seconds:7.1f} s   highest solar reflectance {best}")


if __name__ == "__main__":
    main()
