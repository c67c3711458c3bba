"""Running each model on each split, and storing its predictions."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from tyndall.core.errors import UserError
from tyndall.core.spread import Spread
from tyndall.io import write
from tyndall.kernels.arrays import Array
from tyndall.surrogates.krr import fit_krr
from tyndall.workflows.soot.job.archive import INPUTS
from tyndall.workflows.soot.job.experiments import learners
from tyndall.workflows.soot.job.experiments.splits import Split, archive_rows, split_rows
from tyndall.workflows.soot.job.settings import SootStage, TrainSettings
from tyndall.workflows.soot.science.particle import OUTPUTS

PREDICTIONS = "predictions.nc"
MODELS = {
    "published": "KRR, the authors' settings",
    "krr": "KRR, grid search",
    "mlp": "MLP",
    "physics": "KRR on physics",
}
_MODELS_BY_SETTING = {"best": list(MODELS), "krr": ["published", "krr"], "mlp": ["mlp"]}


def run_experiments(stage: SootStage, folder: Path) -> None:
    """Store each model's predictions on each split's test rows. Other rows are NaN."""
    rows = archive_rows(stage)
    settings = stage.job.train
    models = _models(settings)
    split_names = list(dict.fromkeys(settings.splits))
    shape = (len(split_names), len(models))
    predicted = np.full((*shape, len(rows), len(OUTPUTS)), np.nan, np.float32)
    krr_settings = np.full(shape, "", object)

    for split_number, name in enumerate(split_names):
        stage.progress("Splits", split_number, len(split_names))
        split = split_rows(rows, name)
        if not split.has_enough_rows:
            continue
        for model_number, model in enumerate(models):
            optics, description = _fit_and_predict(model, rows, split, settings, stage.spread)
            predicted[split_number, model_number, split.test] = optics
            krr_settings[split_number, model_number] = description
    stage.progress("Splits", len(split_names), len(split_names))
    if np.isnan(predicted).all():
        raise UserError("The archive has too few rows or series for any of the splits.")

    dataset = xr.Dataset(
        {
            "predicted": (("split", "model", "row", "output"), predicted),
            "krr_settings": (("split", "model"), krr_settings),
        },
        coords={"split": split_names, "model": models, "output": list(OUTPUTS)},
    )
    write.write_dataset(dataset, folder / PREDICTIONS)


def _models(settings: TrainSettings) -> list[str]:
    if settings.model not in _MODELS_BY_SETTING:
        choices = "the experiments on an archive take best, krr or mlp"
        raise UserError(f'train.model is "{settings.model}", but {choices}.')
    models = _MODELS_BY_SETTING[settings.model]
    if settings.grid_search:
        return models
    return [model for model in models if model != "krr"]


def _fit_and_predict(
    model: str,
    rows: pd.DataFrame,
    split: Split,
    settings: TrainSettings,
    spread: Spread,
) -> tuple[Array, str]:
    """One of `MODELS`' optics for the test rows, and its settings if it is the paper's KRR."""
    if model == "physics":
        return learners.predict_on_physics(rows, split, spread), ""

    inputs = learners.box_cox(rows[list(INPUTS)].to_numpy(), split.training)
    optics = rows[list(OUTPUTS)].to_numpy()
    if model == "mlp":
        from tyndall.surrogates.training.mlp import fit_mlp  # Only this model needs JAX.

        network = fit_mlp(inputs[split.training], optics[split.training], settings.network)
        return network.predict(inputs[split.test]), ""

    if model == "published":
        ridge = learners.published_settings(split)
    else:
        ridge = learners.searched_settings(inputs, optics, split, spread)
    fitted = fit_krr(inputs[split.training], optics[split.training], ridge)
    return fitted.predict(inputs[split.test]), f"gamma {ridge.gamma:g}, alpha {ridge.alpha:g}"
