"""What a regimes database keeps, so that another job can train on it without the files that made it."""

import pandas as pd

from tyndall.workflows.regimes.io.saved_regimes import load_regimes
from tyndall.workflows.regimes.job.settings import CLUSTERING_KEYS, RegimesJob, RegimesStage
from tyndall.workflows.source_rules import SourceRules
from tyndall.workflows.workflow import Prepared

# No `row_identity`: test days are drawn by their dates, and a retrieval that two files have counts once.
SOURCE_RULES = SourceRules(
    may_differ=("fields",),
    may_set=("fields", "predictors", "variables", "regimes", *CLUSTERING_KEYS),
)


def prepare(job: RegimesJob) -> Prepared:
    """Keep the table that `database.regimes` names. A faulty one then also shows before any work."""
    if job.database.regimes is None:
        return {}
    return {"regimes": load_regimes(job.database.regimes).to_dict("tight")}


def saved_regimes(stage: RegimesStage) -> pd.DataFrame | None:
    """The regimes that the job or its databases name, or None if the job is to find its own."""
    settings = stage.job.database
    if settings.regimes:
        return load_regimes(settings.regimes)
    if "regimes" in stage.prepared and settings.model_fields_set.isdisjoint(CLUSTERING_KEYS):
        return pd.DataFrame.from_dict(stage.prepared["regimes"], orient="tight")
    return None
