"""The database of Romshoo et al. (2024) as a job's archive."""

from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.hpc.layout import Variable
from tyndall.io.containers import members
from tyndall.io.table import read_whole
from tyndall.kernels.arrays import Array
from tyndall.workflows.soot.io.particles import UNITS, normalised, unit_fits
from tyndall.workflows.soot.job.settings import SootSettings
from tyndall.workflows.soot.science.particle import OUTPUTS
from tyndall.workflows.source_rules import SourceRules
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
_REQUIRED = (*INPUTS, *OUTPUTS)

_MARKS = {
    "flag": "not 0 where the row is faulty",
    "test_random": "1 in the random split's test set, or -1 if the file does not say",
    "test_series": "1 in the test set of whole series, or -1 if the file does not say",
}
_MARKS_IF_ABSENT = {"flag": 0, "test_random": -1, "test_series": -1}

VARIABLES = {
    **{name: Variable(UNITS[name], name.replace("_", " ")) for name in INPUTS},
    **{name: Variable("1", meaning) for name, meaning in OUTPUTS.items()},
    **{name: Variable("1", meaning, "int8") for name, meaning in _MARKS.items()},
}
_NAMES = {normalised(name): name for name in VARIABLES}

SOURCE_RULES = SourceRules(row_identity=_REQUIRED)


def read(_settings: SootSettings, _prepared: Prepared, path: Path) -> dict[str, Array]:
    """The `VARIABLES` of a table, or of each table in a zip file. A missing or impossible value is refused."""
    tables = [_read_table(member) for member in members(path)]
    return {name: np.concatenate([table[name] for table in tables]) for name in VARIABLES}


def _read_table(path: Path) -> dict[str, Array]:
    rows = read_whole(path, lambda heading: _NAMES.get(normalised(heading)), unit_fits=unit_fits)
    for name in _REQUIRED:
        if name not in rows:
            raise UserError(f"{path} has no column {name}.")

    columns = {}
    for name in _REQUIRED:
        valid = _is_possible(name, rows[name])
        if not valid.all():
            raise UserError(f"{path}, line {valid.idxmin()}: {name} is empty or out of its range.")
        columns[name] = rows[name].to_numpy()
    for name, if_absent in _MARKS_IF_ABSENT.items():
        if name in rows:
            columns[name] = rows[name].fillna(0).clip(0, np.iinfo(np.int8).max).to_numpy()
        else:
            columns[name] = np.full(len(rows), if_absent)
    return columns


def _is_possible(name: str, values: pd.Series) -> pd.Series:
    if name == "g":
        return values.between(-1, 1)
    if name == "fraction_of_coating":
        return values >= 0
    return values > 0
