"""The seed that decides whether a simulated row is held out: that of the database that it was made in."""

import xarray as xr

from tyndall.surrogates.base import Rows
from tyndall.workflows.workflow import Stage


def row_seeds(stage: Stage, rows: xr.Dataset) -> int | Rows:
    """The `seed` to give `held_out` with the `row_key` of these rows, which are some or all of `stage.rows`.

    A row is then on the same side in any combination of databases as it is in its own.
    """
    if "row_seed" in rows.coords:
        return rows["row_seed"].data
    return stage.job.database.seed
