"""The packing model's validation error, round by round and against the number of training rows."""

from functools import partial

import numpy as np
import xarray as xr

from tyndall.kernels.arrays import Array
from tyndall.surrogates.history import History, Point
from tyndall.workflows.coating.job.packing.fit import FEWEST_ROWS, ROUNDS, improved_model
from tyndall.workflows.coating.job.packing.settings import CellStage
from tyndall.workflows.coating.job.packing.slabs import Slabs, slabs_of
from tyndall.workflows.coating.science.full_wave import PackingModel
from tyndall.workflows.jobs.curves import Scored, record_curve
from tyndall.workflows.jobs.records import history_file
from tyndall.workflows.jobs.seeds import row_seeds
from tyndall.workflows.jobs.splits import in_subset, validation_rows

_NAME = "packing factor"
_VALIDATION_SHARE = 0.2
_LOSS = "mean squared error of the diffuse reflectance"
_ERROR = "mean absolute error of the diffuse reflectance"


def record_curves(stage: CellStage, training: xr.Dataset) -> None:
    """Set aside some of the training rows, and score on them fits to the others. The stored model is none of these."""
    validates = validation_rows(training["row_key"].values, _VALIDATION_SHARE, row_seeds(stage, training))
    if validates.any():
        score = partial(_score, stage, training.isel(row=~validates), training.isel(row=validates))
        record_curve(stage, _NAME, score, metric=_ERROR, unit="slabs")


def _score(stage: CellStage, training: xr.Dataset, validation: xr.Dataset, share: float) -> Scored | None:
    """The fit to all of the training rows also keeps its history."""
    rows = training.isel(row=in_subset(training["row_key"].values, share))
    count = rows.sizes["row"]
    if count < FEWEST_ROWS:
        return None
    slabs = slabs_of(rows)
    validation_slabs = slabs_of(validation)
    history = History(steps=ROUNDS, rows=count, loss_name=_LOSS, error_name=_ERROR, step_name="round")

    model = None
    for number in range(1, ROUNDS + 1):
        model = improved_model(stage, rows, slabs, model)
        training_errors = _errors(model, rows, slabs)
        errors = _errors(model, validation, validation_slabs)
        point = Point(number, float(np.mean(training_errors**2)), float(errors.mean()))
        history = history.with_points([*history.points, point])
        if share == 1:
            history.write(history_file(stage, _NAME, "without the validation rows"))
    return Scored(count, errors, float(training_errors.mean()))


def _errors(model: PackingModel, rows: xr.Dataset, slabs: Slabs) -> Array:
    return abs(slabs.with_factor(model.factor(slabs.crowd)).reflectance - rows["diffuse_reflectance"].values)
