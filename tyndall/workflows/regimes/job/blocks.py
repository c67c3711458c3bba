"""The rows of the database. A block is one AERONET file or zip file, whose products are not yet joined."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tyndall.hpc.layout import Layout, Variable
from tyndall.io.find import find_files
from tyndall.workflows.regimes.io import aeronet
from tyndall.workflows.regimes.job.settings import RegimesSettings
from tyndall.workflows.regimes.science.quantities import COUNTS, QUANTITIES
from tyndall.workflows.workflow import Prepared

VARIABLES = {
    "site": Variable("1", "AERONET site", "str"),
    "time": Variable("nanoseconds since 1970-01-01", "UTC", "int64"),
    "daily": Variable("1", "a mean over the day", "bool"),
    **{name: Variable(unit, name.replace("_", " ")) for name, unit in QUANTITIES.items()},
    **{name: Variable("1", "retrievals in a daily mean", "float32") for name in COUNTS},
}


def layout(_settings: RegimesSettings, _prepared: Prepared) -> Layout:
    """Every job stores every quantity, whichever it clusters by."""
    return Layout(VARIABLES)


def read(
    _settings: RegimesSettings,
    _prepared: Prepared,
    path: Path,
) -> dict[str, NDArray[np.generic]]:
    """The rows of one file, or of all in a zip file, with NaN for the quantities that they lack."""
    members = find_files(path, aeronet.FILE_NAMES)
    table = pd.concat(map(aeronet.read_file, members)).reindex(columns=list(VARIABLES))
    return {name: table[name].to_numpy() for name in VARIABLES}
