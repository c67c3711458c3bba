"""Rows of the soot database: a random aggregate for each point of the design, solved by the T-matrix method."""

import re
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tyndall.core.choices import Device
from tyndall.core.errors import ResultWarning, RunError
from tyndall.hpc.layout import Variable
from tyndall.kernels.aggregates import default_method, fractal
from tyndall.kernels.tmatrix import Aggregate, random_orientation
from tyndall.kernels.tmatrix.average import TOLERANCE_RANGE
from tyndall.kernels.tmatrix.system import SizeOutOfRangeError
from tyndall.workflows.soot.box import INPUTS, Box
from tyndall.workflows.soot.science.particle import outer_radius_nm
from tyndall.workflows.workflow import DatabaseSettings, Prepared

if TYPE_CHECKING:
    import xarray as xr

OUTPUTS = {
    "q_abs": Variable("1", "absorption over the cross-section of a sphere of the whole volume"),
    "q_sca": Variable("1", "scattering over the same"),
    "g": Variable("1", "asymmetry parameter"),
}
VARIABLES = (
    {name: Variable("1", meaning) for name, meaning in INPUTS.items()}
    | OUTPUTS
    | {
        "seed": Variable("1", "the seed that makes this aggregate", "int64"),
        "generator": Variable("1", "how the aggregate grew", "str"),
        "gyration_radius": Variable("1", "its radius of gyration, in outer radii", "float32"),
        "order": Variable("1", "the electric order of the full solution, before its correction to the limit", "int8"),
        "error": Variable("1", "estimate of the relative error in q_abs", "float32"),
        "failure": Variable("1", "why the row has no result, or empty", "str"),
    }
)

# How the solver, NumPy, CuPy and the device check word a lack of memory or of a GPU.
_MACHINE_FAULT = re.compile(r'memory|unable to allocate|bad_alloc|allocation failed|device is "cuda"', re.IGNORECASE)


class SootSettings(DatabaseSettings):
    block_size: int = Field(128, ge=1, le=10**5)
    tolerance: float = Field(0.01, ge=TOLERANCE_RANGE[0], le=TOLERANCE_RANGE[1])
    box: Box = Box()
    device: Device = "cpu"


def solve_row(point: Mapping[str, Any], seed: int, settings: SootSettings) -> dict[str, Any]:
    """One aggregate at a point of `INPUTS`. At a wavelength of 2 pi, a length is its own size parameter.

    A row records only a failure that the particle would meet on any machine. Anything else, such as a lack of memory
    or of a GPU, is raised: it fails the block, which is then computed again.
    """
    row: dict[str, Any] = dict.fromkeys([*OUTPUTS, "gyration_radius", "error"], np.nan) | {"order": 0, "seed": seed}
    row |= {"generator": default_method(point["fractal_dimension"]), "failure": ""}
    size = float(outer_radius_nm(point["core_size"], point["coating_fraction"]))
    soot, shell = (complex(point[f"{part}_n"], point[f"{part}_k"]) for part in ("soot", "shell"))
    try:
        with warnings.catch_warnings(action="ignore", category=ResultWarning):  # The row records its true radius.
            made = fractal(int(point["monomers"]), point["fractal_dimension"], settings.box.prefactor, seed=seed)
        particle = Aggregate(size * made.centres, size, shell, point["core_size"], soot)
        found = random_orientation(particle, 2.0 * np.pi, tolerance=settings.tolerance, device=settings.device)
    except MemoryError:  # One of the solver's own is also a RunError.
        raise
    except (SizeOutOfRangeError, RunError, np.linalg.LinAlgError) as error:
        return row | {"failure": str(error) or type(error).__name__}
    return (
        row
        | {name: getattr(found, name) for name in (*OUTPUTS, "order", "error")}
        | {"gyration_radius": made.gyration_radius}
    )


def simulate(settings: SootSettings, _: Prepared, rows: range, __: np.random.SeedSequence) -> dict[str, Any]:
    points, particles = settings.box.block(rows, settings.block_size, settings.seed)
    solved = []
    for i, point in enumerate(points.tolist()):
        seed = int(np.random.SeedSequence(settings.seed, spawn_key=(point,)).generate_state(1, np.uint64)[0] >> 1)
        solved.append(solve_row({name: values[i] for name, values in particles.items()}, seed, settings))
    return particles | {name: [row[name] for row in solved] for name in solved[0]}


def spoiled_rows(rows: "xr.Dataset") -> NDArray[np.intp]:
    """Where a fault of the machine stands in the place of a result, as tyndall 0.1.0 could store it."""
    if "failure" not in rows:
        return np.empty(0, np.intp)
    failed = np.flatnonzero(rows["q_abs"].isnull())
    reasons = rows["failure"].isel(row=failed).values.tolist()
    return failed[[_MACHINE_FAULT.search(reason) is not None for reason in reasons]]
