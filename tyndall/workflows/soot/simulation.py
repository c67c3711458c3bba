"""Rows of the soot database: a random aggregate for each point of the design, solved by the T-matrix method."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import Field

from tyndall.core.errors import ResultWarning, RunError, UserError
from tyndall.hpc.layout import Variable
from tyndall.kernels.aggregates import default_method, fractal
from tyndall.kernels.devices import Device, check_device
from tyndall.kernels.tmatrix import Aggregate, random_orientation
from tyndall.kernels.tmatrix.average import TOLERANCE_RANGE
from tyndall.workflows.soot.box import INPUTS, Box
from tyndall.workflows.soot.particle import outer_radius_nm
from tyndall.workflows.workflow import DatabaseSettings, Prepared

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


class SootSettings(DatabaseSettings):
    block_size: int = Field(128, ge=1, le=10**5)
    tolerance: float = Field(0.01, ge=TOLERANCE_RANGE[0], le=TOLERANCE_RANGE[1])
    box: Box = Box()
    device: Device = "cpu"


def solve_row(point: Mapping[str, Any], seed: int, settings: SootSettings) -> dict[str, Any]:
    """One aggregate at a point of `INPUTS`. At a wavelength of 2 pi, a length is its own size parameter."""
    row: dict[str, Any] = dict.fromkeys([*OUTPUTS, "gyration_radius", "error"], np.nan) | {"order": 0, "seed": seed}
    row |= {"generator": default_method(point["fractal_dimension"]), "failure": ""}
    size = float(outer_radius_nm(point["core_size"], point["coating_fraction"]))
    soot, shell = (complex(point[f"{part}_n"], point[f"{part}_k"]) for part in ("soot", "shell"))
    try:
        with warnings.catch_warnings(action="ignore", category=ResultWarning):  # The row records its true radius.
            made = fractal(int(point["monomers"]), point["fractal_dimension"], settings.box.prefactor, seed=seed)
        particle = Aggregate(size * made.centres, size, shell, point["core_size"], soot)
        found = random_orientation(particle, 2.0 * np.pi, tolerance=settings.tolerance, device=settings.device)
    except (UserError, RunError, MemoryError, np.linalg.LinAlgError) as error:
        return row | {"failure": str(error) or type(error).__name__}
    return (
        row
        | {name: getattr(found, name) for name in (*OUTPUTS, "order", "error")}
        | {"gyration_radius": made.gyration_radius}
    )


def simulate(settings: SootSettings, _: Prepared, rows: range, __: np.random.SeedSequence) -> dict[str, Any]:
    check_device(settings.device)  # A missing GPU fails the block, which can be run again, and not its rows.
    points, particles = settings.box.block(rows, settings.block_size, settings.seed)
    solved = []
    for i, point in enumerate(points.tolist()):
        seed = int(np.random.SeedSequence(settings.seed, spawn_key=(point,)).generate_state(1, np.uint64)[0] >> 1)
        solved.append(solve_row({name: values[i] for name, values in particles.items()}, seed, settings))
    return particles | {name: [row[name] for row in solved] for name in solved[0]}
