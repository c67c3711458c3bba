"""Running each model on each split, and storing its predictions."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from tyndall.core.errors import UserError
from tyndall.io import write
from tyndall.kernels.arrays import Array
from tyndall.surrogates.krr import KRRSettings
from tyndall.surrogates.search import Search
from tyndall.workflows.jobs.curves import wants_curve
from tyndall.workflows.jobs.kept import kept
from tyndall.workflows.jobs.networks import fit_network, record_network_curve, tuned
from tyndall.workflows.jobs.problems import Regression
from tyndall.workflows.jobs.search.network import Network
from tyndall.workflows.jobs.search.record import record_table
from tyndall.workflows.soot.job.experiments import learners
from tyndall.workflows.soot.job.experiments.splits import Split, archive_rows, split_rows
from tyndall.workflows.soot.job.experiments.validation import record_split_curve, validated_network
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
    split_names: list[str] = list(dict.fromkeys(settings.splits))
    shape = (len(split_names), len(models))
    predicted = np.full((*shape, len(rows), len(OUTPUTS)), np.nan, np.float32)
    krr_settings = np.full(shape, "", object)

    splits = _usable_splits(rows, settings)
    for done, split in enumerate(splits):
        stage.progress("Splits", done, len(splits))
        split_number = split_names.index(split.name)
        for model_number, model in enumerate(models):
            experiment = _Experiment(stage, rows, split, model, is_shown=done == 0)
            optics, description = kept(stage, experiment.name, experiment.run)
            predicted[split_number, model_number, split.test] = optics
            krr_settings[split_number, model_number] = description
    stage.progress("Splits", len(splits), len(splits))

    dataset = xr.Dataset(
        {
            "predicted": (("split", "model", "row", "output"), predicted),
            "krr_settings": (("split", "model"), krr_settings),
        },
        coords={"split": split_names, "model": models, "output": list(OUTPUTS)},
    )
    write.write_dataset(dataset, folder / PREDICTIONS)


def experiment_networks(stage: SootStage) -> Iterator[Network]:
    """The networks that a search tunes: one for each split, validated on some of its training rows."""
    rows = archive_rows(stage)
    for split in _usable_splits(rows, stage.job.train):
        yield validated_network(stage, rows, split)


def _usable_splits(rows: pd.DataFrame, settings: TrainSettings) -> list[Split]:
    splits = [split_rows(rows, name) for name in dict.fromkeys(settings.splits)]
    usable = [split for split in splits if split.has_enough_rows]
    if not usable:
        raise UserError("The archive has too few rows or series for any of the splits.")
    return usable


def _models(settings: TrainSettings) -> list[str]:
    if settings.model not in _MODELS_BY_SETTING:
        choices = "the experiments on an archive take best, krr or mlp"
        raise UserError(f'train.model is "{settings.model}", but {choices}.')
    models = _MODELS_BY_SETTING[settings.model]
    if settings.grid_search:
        return models
    return [model for model in models if model != "krr"]


@dataclass(frozen=True)
class _Experiment:
    """One of `MODELS` on one split. If it `is_shown`, it records its search and its learning curve."""

    stage: SootStage
    rows: pd.DataFrame
    split: Split
    model: str
    is_shown: bool

    @property
    def name(self) -> str:
        return f"{MODELS[self.model]}, {self.split.name} split"

    def run(self) -> tuple[Array, str]:
        """The optics of the test rows, and the model's settings if it is the paper's KRR."""
        if self.model == "mlp":
            return self._predict_by_network(), ""
        description = ""
        if self.model == "physics":
            predict = partial(learners.predict_on_physics, self.rows, self._physics_settings())
        else:
            ridge = self._ridge_settings()
            predict = partial(learners.predict_as_the_paper, self.rows, ridge)
            description = f"gamma {ridge.gamma:g}, alpha {ridge.alpha:g}"
        if self.is_shown:
            record_split_curve(self.stage, self.name, self.rows, self.split, predict)
        return predict(self.split), description

    def _ridge_settings(self) -> KRRSettings:
        if self.model == "published":
            return learners.published_settings(self.split)
        found = learners.search_papers_grid(self.rows, self.split, self.stage.spread)
        self._record_search(self.name, found, "the optics")
        return found.best

    def _physics_settings(self) -> list[KRRSettings]:
        searches = learners.search_on_physics(self.rows, self.split, self.stage.spread)
        for output, found in zip(OUTPUTS, searches, strict=True):
            self._record_search(f"{self.name}, {output}", found, "the correction")
        return [found.best for found in searches]

    def _record_search(self, name: str, found: Search[KRRSettings], target: str) -> None:
        if self.is_shown:
            record_table(self.stage, name, found.trials, metric=f"minus the mean absolute error of {target}")

    def _predict_by_network(self) -> Array:
        """As in the paper, all training rows train it. So it is a twin that is validated."""
        stage = self.stage
        network = tuned(stage, validated_network(stage, self.rows, self.split))
        if self.is_shown and wants_curve(stage):
            twin = fit_network(stage, network.problem, network.settings, network.name)
            record_network_curve(stage, network, twin)

        inputs = learners.papers_inputs(self.rows, self.split)
        optics = self.rows[list(OUTPUTS)].to_numpy()
        problem = Regression(x=inputs[self.split.training], y=optics[self.split.training])
        model = fit_network(stage, problem, network.settings, "MLP on all training rows", f"{self.split.name} split")
        return model.predict(inputs[self.split.test])
