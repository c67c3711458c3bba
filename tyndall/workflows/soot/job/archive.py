"""The database of Romshoo et al. (2024) as a job's archive."""

from pathlib import Path
from typing import Any

import numpy as np

from tyndall.core.errors import UserError
from tyndall.hpc.layout import Variable
from tyndall.io.table import read_whole
from tyndall.workflows.soot.io.particles import UNITS, squeezed
from tyndall.workflows.soot.job.blocks import OUTPUTS, SootSettings
from tyndall.workflows.workflow import Prepared

INPUTS = (
    "wavelength",
    "fractal_dimension",
    "fraction_of_coating",
    "primary_particle_size",
    "number_of_primary_particles",
    "vol_equi_radius_outer",
    "vol_equi_radius_inner",
    "equi_mobility_dia",
)
_MARKS = {
    "flag": "not 0 where the row is faulty",
    "test_random": "1 in the random split's test set, or -1 if the file does not say",
    "test_series": "1 in the test set of whole series, or -1 if the file does not say",
}
VARIABLES = (
    {name: Variable(UNITS[name], name.replace("_", " ")) for name in INPUTS}
    | OUTPUTS
    | {name: Variable("1", meaning, "int8") for name, meaning in _MARKS.items()}
)


def read(_: SootSettings, __: Prepared, path: Path) -> dict[str, Any]:
    names = {squeezed(name): name for name in VARIABLES}
    rows = read_whole(path, lambda heading: names.get(squeezed(heading)))
    if missing := [name for name in (*INPUTS, *OUTPUTS) if name not in rows]:
        raise UserError(f"{path} has no column {missing[0]}.")
    for name in (*INPUTS, *OUTPUTS):
        valid = (
            rows[name].between(-1, 1)
            if name == "g"
            else rows[name] >= 0
            if name == "fraction_of_coating"
            else rows[name] > 0
        )
        if not valid.all():
            raise UserError(f"{path}, line {valid.idxmin()}: {name} is empty or out of its range.")
    marks = {
        name: rows[name].fillna(0).clip(0, 127) if name in rows else np.full(len(rows), -(name != "flag"))
        for name in _MARKS
    }
    return {name: rows[name].to_numpy() for name in (*INPUTS, *OUTPUTS)} | marks
