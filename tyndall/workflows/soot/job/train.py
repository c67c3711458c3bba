"""Fitting the soot surrogate. One part of the rows fits, a second chooses and calibrates, and a third only tests."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from tyndall.core.errors import UserError
from tyndall.kernels.arrays import Array
from tyndall.surrogates.base import Model
from tyndall.surrogates.krr import KRRSettings, fit_krr
from tyndall.surrogates.learners import fit
from tyndall.surrogates.search import search
from tyndall.surrogates.splits import held_out
from tyndall.workflows.soot.box import INPUTS, Particles
from tyndall.workflows.soot.job.blocks import OUTPUTS, spoiled_rows
from tyndall.workflows.soot.predictor import CHANCES, Surrogate
from tyndall.workflows.soot.science.features import FEATURE_SET, from_logs, physics, to_logs
from tyndall.workflows.workflow import Stage

log = logging.getLogger(__name__)

FITTED, VALIDATION, TEST = range(3)
_VALIDATION_SHARE = 0.15
_FEWEST = 10
_GRID = {"gamma": [0.005, 0.015, 0.04, 0.1], "alpha": [1e-5, 1e-4, 1e-3, 1e-2]}
_GOALS = np.array([0.01, 0.04, 0.015])  # Errors in Qabs, Qsca and g that count alike.
_SPREAD = KRRSettings(gamma=0.04, alpha=1.0, landmarks=150)


def table(stage: Stage) -> tuple[Particles, Array, np.ndarray]:
    """The solved aggregates of two spheres or more: inputs, rows of `OUTPUTS`, and the part that each belongs to."""
    rows = stage.rows[[*INPUTS, *OUTPUTS, "row_key"]].compute()
    rows = rows.isel(row=(rows["q_abs"].notnull() & (rows["monomers"] > 1)).values)
    keys, seed = rows["row_key"].values, stage.job.database.seed
    parts = np.select(
        [held_out(keys, stage.job.train.holdout, seed), held_out(keys, _VALIDATION_SHARE, seed + 1)], [TEST, VALIDATION]
    )
    return {name: rows[name].values for name in INPUTS}, np.column_stack([rows[name] for name in OUTPUTS]), parts


def errors(predicted: Array, truth: Array) -> Array:
    """Relative in Qabs and Qsca, and absolute in g."""
    return (predicted - truth) / np.column_stack([truth[:, :2], np.ones(len(truth))])


def _learn(kind: str, x: Array, y: Array, stage: Stage) -> Model:
    settings = stage.job.train
    if kind == "mlp":
        from tyndall.surrogates.training.mlp import fit_mlp

        return fit_mlp(x, y, settings.network, checkpoints=stage.checkpoints, progress=stage.progress)
    if kind == "krr":
        grid = {key: values for key, values in _GRID.items() if key not in settings.krr.model_fields_set}
        ridge = settings.krr.model_copy(update={"landmarks": settings.krr.landmarks or 600})
        return fit(x, y, search(x, y / y.std(axis=0), ridge, grid, folds=3).best if grid else ridge)
    return fit(x, y, settings.gp)


def _fit_spread(x: Array, residuals: Array) -> Model:
    """The logarithm of the mean absolute residual, by Fisher scoring of a gamma model."""
    sizes = abs(residuals) + 1e-7
    targets = np.log(sizes) + 0.4
    for _ in range(6):
        model = fit_krr(x, targets, _SPREAD)
        logs = model.predict(x)
        targets = logs + np.minimum(sizes * np.exp(-logs), 8.0) - 1.0
    return model


def train_surrogate(stage: Stage, folder: Path) -> None:
    box, chosen = stage.job.database.box, stage.job.train.model
    particles, truth, parts = table(stage)
    if failed := int(stage.rows["q_abs"].isnull().sum()):
        log.warning("%d rows failed, and are left out. The report lists the reasons.", failed)
    if spoiled := len(spoiled_rows(stage.rows)):
        message = "%d of those lacked only memory or a GPU. `tyndall verify --repair %s` computes them."
        log.warning(message, spoiled, stage.job.path)
    fitted, validation, test = (parts == part for part in (FITTED, VALIDATION, TEST))
    if min(fitted.sum(), validation.sum()) < _FEWEST:
        raise UserError(f"{len(parts)} solved aggregates are too few to fit and calibrate a model. Raise `samples`.")
    known = physics(particles, box.prefactor)
    x, y = known.features, to_logs(truth) - known.baseline

    models, scores = {}, {}
    for kind in ("krr", "gp", "mlp") if chosen == "best" else (chosen,):
        models[kind] = _learn(kind, x[fitted], y[fitted], stage)
        predicted = from_logs(known.baseline + models[kind].predict(x))
        scores[kind] = abs(errors(predicted, truth)[validation]).mean(axis=0)
    centre = models[min(scores, key=lambda kind: (scores[kind] / _GOALS).sum())]

    residuals = y - centre.predict(x)
    spread = _fit_spread(x[fitted], residuals[fitted])
    quantiles = np.quantile(
        residuals[validation] / np.exp(spread.predict(x[validation])), CHANCES, axis=0, method="weibull"
    )
    notes: dict[str, Any] = {
        "features": FEATURE_SET,
        "box": box.model_dump(),
        "validation": {kind: score.tolist() for kind, score in scores.items()},
    }
    if test.any():
        found = Surrogate(centre, spread, quantiles, box).predict(
            {name: values[test] for name, values in particles.items()}
        )
        held = (found.lower <= truth[test]) & (truth[test] <= found.upper)
        notes["test"] = {
            "rows": int(test.sum()),
            "error": abs(errors(found.mean, truth[test])).mean(axis=0).tolist(),
            "coverage": held.mean(axis=0).tolist(),
        }
    centre.save(folder / "centre", notes)
    spread.save(folder / "spread", {"quantiles": quantiles.round(4).tolist()})
