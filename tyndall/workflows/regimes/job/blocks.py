"""The rows of the database. A block is one AERONET file, whose products are not yet joined."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tyndall.hpc.layout import Layout, Variable
from tyndall.workflows.regimes.io import aeronet
from tyndall.workflows.regimes.job.settings import RegimesSettings
from tyndall.workflows.regimes.science.quantities import QUANTITIES
from tyndall.workflows.workflow import Prepared

VARIABLES = {
    "site": Variable("1", "AERONET site", "str"),
    "time": Variable("nanoseconds since 1970-01-01", "UTC", "int64"),
    "daily": Variable("1", "a mean over the day", "bool"),
    **{name: Variable(unit, name.replace("_", " ")) for name, unit in QUANTITIES.items()},
}


def layout(_settings: RegimesSettings, _prepared: Prepared) -> Layout:
    """Every job stores every quantity, whichever it clusters by."""
    return Layout(VARIABLES)


def read(
    _settings: RegimesSettings,
    _prepared: Prepared,
    path: Path,
) -> dict[str, NDArray[np.generic]]:
    """The rows of one file, with NaN for the quantities that it lacks."""
    table = aeronet.read_file(path).reindex(columns=list(VARIABLES))
    return {name: table[name].to_numpy() for name in VARIABLES}
