"""The predictors that finished databases hold, for a job with `from` that has no fields of its own."""

import pandas as pd

from tyndall.core.errors import UserError
from tyndall.workflows.jobs.sources import combined_database
from tyndall.workflows.regimes.job.settings import RegimesJob

NOT_STORED = "its database holds no fields for it"


def stored_predictors(retrievals: pd.DataFrame, job: RegimesJob) -> pd.DataFrame:
    """A column for each predictor, and the `gap` that says why a retrieval lacks them, if it does."""
    if "variables" in job.given_settings():
        raise UserError(f"{job.path}: database.variables is worked out from the model's files, so give `fields` too.")
    inputs = job.database.inputs
    tables = [pairs.to_dataframe() for pairs in combined_database(job).products("pairs")]
    for name in inputs:
        if not all(name in table for table in tables):
            raise UserError(f"{job.path}: database.predictors: not every database holds {name}, so give `fields`.")

    stored = pd.concat(tables, ignore_index=True)
    stored = stored.sort_values("gap", kind="stable")  # Of two copies of a retrieval, one with a pair wins.
    stored.index = _keys(stored)
    stored = stored[~stored.index.duplicated()]
    found = stored[[*inputs, "gap"]].reindex(_keys(retrievals))
    found.index = retrievals.index
    return found.fillna({"gap": NOT_STORED})


def _keys(table: pd.DataFrame) -> pd.MultiIndex:
    """A site's name varies in case between downloads."""
    return pd.MultiIndex.from_arrays([table["site"].astype(object).str.lower(), table["time"]])
