"""The job's finalize stage: join the products, give each retrieval its regime, and pair it with the fields."""

import logging

import pandas as pd
import xarray as xr

from tyndall.core.errors import UserError
from tyndall.workflows.jobs.spread import spread_over
from tyndall.workflows.regimes.commands.cluster import find_regimes
from tyndall.workflows.regimes.io import aeronet
from tyndall.workflows.regimes.job import field_files
from tyndall.workflows.regimes.science import catalogue, variables
from tyndall.workflows.regimes.science.collocation import collocate
from tyndall.workflows.regimes.science.screening import GROUPS
from tyndall.workflows.workflow import Stage

log = logging.getLogger(__name__)


def finalize(stage: Stage) -> dict[str, xr.Dataset]:
    """`regimes`, and `pairs`: each retrieval that has a regime, with its predictors or its `gap`."""
    settings = stage.job.database
    rows = stage.rows[["site", "time", "daily", *aeronet.QUANTITIES]].load()
    table = aeronet.joined(
        [pd.DataFrame({name: values.to_numpy() for name, values in rows.items()}).astype({"site": object})]
    )
    if settings.regimes:
        regimes = catalogue.load_regimes(settings.regimes)
        table["regime"] = catalogue.assigned(table, regimes)["regime"]
        kept = table[table["regime"] > 0]
    else:
        options = settings.model_dump(include={"keep_level15", "max_imaginary_index", "seed"})
        found = find_regimes(table, settings.k, settings.features, **options)
        regimes, kept = found.regimes, found.retrievals
    if kept.empty:
        raise UserError(f"{stage.job.path}: no retrieval passes the screening of these regimes.")
    pairs = kept[["site", "time", "daily", "latitude", "longitude", "regime", *GROUPS["ssa"]]]
    if settings.direct_sun:
        inputs = kept[settings.inputs]
        inputs = inputs.assign(gap=(inputs > 0).all(axis=1).map({True: "", False: "no direct-sun AOD"}))
    else:
        with stage.cluster() as client:
            recipe = variables.sums(settings.inputs, settings.variables)
            inputs = collocate(
                kept, field_files(stage.job), recipe, spread_over(client), stage.progress, stage.checkpoints
            )
    pairs = pd.concat([pairs, inputs], axis=1).reset_index(drop=True).rename_axis("row")
    for gap, missed in pairs[pairs["gap"] != ""].groupby("gap"):
        log.warning("%d of %d retrievals have no pair: %s.", len(missed), len(pairs), gap)
    return {
        "pairs": pairs.astype({"site": object, "gap": object}).to_xarray().assign_attrs(retrievals_read=len(table)),
        "regimes": regimes.astype({"name": object}).to_xarray(),
    }
