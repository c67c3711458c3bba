"""Joining the scans of a site's database into days, whichever files they came from."""

import numpy as np
import pandas as pd
import xarray as xr

from tyndall.workflows.npf.job.blocks import SCAN_VARIABLES
from tyndall.workflows.npf.job.settings import NpfStage
from tyndall.workflows.npf.science.describe import describe_days, join_months


def finalize(stage: NpfStage) -> dict[str, xr.Dataset]:
    """The product `days`, made a month at a time. Simulated rows are days already."""
    if stage.job.database.simulated:
        return {}
    if "ion_charge" in stage.rows:
        return {"days": _days(stage, stage.rows)}
    # A database of tyndall 0.1 does not say what its spectra are of, and then neither do its days.
    as_particles = stage.rows.assign(ion_charge=xr.zeros_like(stage.rows["flagged"], np.int8))
    return {"days": _days(stage, as_particles).drop_vars("spectrum")}


def _days(stage: NpfStage, database: xr.Dataset) -> xr.Dataset:
    scans = database[list(SCAN_VARIABLES)]
    month_of_row = scans["time"].to_numpy().astype("M8[M]")
    rows_by_month = pd.Series(np.arange(len(month_of_row))).groupby(month_of_row).indices
    file_ends = database["file_rows"].to_numpy().cumsum()

    described = []
    for rows in rows_by_month.values():
        loaded = scans.isel(row=rows).load()
        month = {name: loaded[name].to_numpy() for name in SCAN_VARIABLES}
        month["file"] = file_ends.searchsorted(rows, side="right")
        described.append(describe_days(stage.job.database, month))
        stage.progress("Months", len(described), len(rows_by_month))
    return join_months(described)
