"""The finalize stage: join the products, and find each retrieval's regime and predictors."""

import logging

import numpy as np
import pandas as pd
import xarray as xr

from tyndall.core.errors import UserError
from tyndall.workflows.jobs.spread import spread_over
from tyndall.workflows.regimes.io.aeronet import KEYS, join_products
from tyndall.workflows.regimes.io.saved_regimes import load_regimes
from tyndall.workflows.regimes.job.blocks import VARIABLES
from tyndall.workflows.regimes.job.pairing import collocate
from tyndall.workflows.regimes.job.settings import RegimesSettings, RegimesStage, field_files
from tyndall.workflows.regimes.science.catalogue import nearest_regime
from tyndall.workflows.regimes.science.clustering import find_regimes
from tyndall.workflows.regimes.science.quantities import channel_columns
from tyndall.workflows.regimes.science.variables import parse_sums

log = logging.getLogger(__name__)

_KEPT_COLUMNS = [*KEYS, "latitude", "longitude", "regime", *channel_columns("ssa")]


def finalize(stage: RegimesStage) -> dict[str, xr.Dataset]:
    """`regimes`, and `pairs`: each retrieval with a regime, and its predictors or its `gap`."""
    retrievals = _retrievals(stage.rows)
    regimes, labelled = _label(retrievals, stage.job.database)
    if labelled.empty:
        raise UserError(f"{stage.job.path}: no retrieval passes the screening of these regimes.")

    pairs = pd.concat([labelled[_KEPT_COLUMNS], _predictors(labelled, stage)], axis=1)
    pairs = pairs.reset_index(drop=True).rename_axis("row")
    for gap, unpaired in pairs[pairs["gap"] != ""].groupby("gap"):
        log.warning("%d of %d retrievals have no pair: %s.", len(unpaired), len(pairs), gap)

    stored_pairs = pairs.astype({"site": object, "gap": object}).to_xarray()
    return {
        "pairs": stored_pairs.assign_attrs(retrievals_read=len(retrievals)),
        "regimes": regimes.astype({"name": object}).to_xarray(),
    }


def _retrievals(rows: xr.Dataset) -> pd.DataFrame:
    loaded = rows[list(VARIABLES)].load()
    products = pd.DataFrame({name: loaded[name].to_numpy() for name in VARIABLES})
    return join_products([products.astype({"site": object})])


def _label(
    retrievals: pd.DataFrame,
    settings: RegimesSettings,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The regimes, saved or new, and the retrievals that have one, with its number in `regime`."""
    if settings.regimes:
        regimes = load_regimes(settings.regimes)
        regime = nearest_regime(retrievals, regimes)["regime"]
        return regimes, retrievals.assign(regime=regime)[regime > 0]

    clustering = find_regimes(
        retrievals,
        settings.k,
        settings.features,
        keep_level15=settings.keep_level15,
        max_imaginary_index=settings.max_imaginary_index,
        seed=settings.seed,
    )
    return clustering.regimes, clustering.retrievals


def _predictors(retrievals: pd.DataFrame, stage: RegimesStage) -> pd.DataFrame:
    """A column for each predictor, and the `gap` that says why a retrieval lacks them, or ""."""
    settings = stage.job.database
    if settings.direct_sun:
        aods = retrievals[settings.inputs]
        measured = (aods > 0).all(axis=1)
        return aods.assign(gap=np.where(measured, "", "no direct-sun AOD"))

    sums = parse_sums(settings.inputs, settings.variables)
    paths = field_files(stage.job)
    with stage.cluster() as client:
        spread = spread_over(client)
        return collocate(retrievals, paths, sums, spread, stage.progress, stage.checkpoints)
