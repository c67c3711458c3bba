"""Fitting the model of aged soot: corrections to the baseline's optics and phase function, and their scatter."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr

from tyndall.core.errors import UserError
from tyndall.kernels.arrays import Array, Mask
from tyndall.workflows.jobs.kept import kept
from tyndall.workflows.jobs.models import Notes
from tyndall.workflows.jobs.networks import train_committee
from tyndall.workflows.jobs.problems import Regression
from tyndall.workflows.jobs.search.network import Network
from tyndall.workflows.soot.aged_predictor import ABSORPTION, SCATTERING, SHAPE, AgedModel, AgedNotes, mean_corrections
from tyndall.workflows.soot.committee import Committee
from tyndall.workflows.soot.job.ageing.blocks import particles_of
from tyndall.workflows.soot.job.ageing.settings import AgeingStage
from tyndall.workflows.soot.job.scatter import fit_scatter
from tyndall.workflows.soot.job.solved import split_of
from tyndall.workflows.soot.predictor import HoldoutScores
from tyndall.workflows.soot.science.aged import phase
from tyndall.workflows.soot.science.aged.baseline import Baseline, to_logs
from tyndall.workflows.soot.science.aged.features import FEATURE_SET, Features, features
from tyndall.workflows.soot.science.particle import OUTPUTS
from tyndall.workflows.soot.science.scores import mean_absolute_errors

log = logging.getLogger(__name__)

_FEWEST_ROWS = 10


@dataclass(frozen=True)
class SolvedRows:
    """The rows that have a result, and which of them train, calibrate the intervals, and only test."""

    rows: xr.Dataset
    training: Mask
    validation: Mask
    test: Mask


def solved_rows(stage: AgeingStage) -> SolvedRows:
    """The database in memory. A row takes about a second to make, so they are few."""
    rows = stage.rows.drop_vars("failure").compute()
    usable = rows["q_abs"].notnull().values
    return SolvedRows(rows.isel(row=usable), *split_of(stage, usable))


def optics_of(rows: xr.Dataset) -> Array:
    """Rows of Qabs, Qsca and g."""
    return np.column_stack([rows[name] for name in OUTPUTS])


def train_aged_model(stage: AgeingStage, folder: Path) -> None:
    """Store the model, with its range and its errors on the test rows."""
    solved = solved_rows(stage)
    rows = solved.rows
    failed = stage.rows.sizes["row"] - rows.sizes["row"]
    if failed:
        log.warning("%d rows failed, and are left out. The report lists the reasons.", failed)
    _check_enough(solved)

    model = _fit_model(stage, solved)
    notes = AgedNotes(features=FEATURE_SET, box=model.box, members=stage.job.train.members)
    if solved.test.any():
        notes = notes.model_copy(update={"test": _test(model, rows.isel(row=solved.test))})
    model.absorption.save(folder, ABSORPTION, notes)
    model.scattering.save(folder, SCATTERING, Notes())
    model.shape.save(folder, SHAPE, Notes())
    model.scatter.save(folder)


def networks(stage: AgeingStage) -> Iterator[Network]:
    """The networks that a search tunes: one for each of the model's committees."""
    solved = solved_rows(stage)
    _check_enough(solved)
    baseline = Baseline(particles_of(solved.rows))
    yield from _networks(stage, solved, baseline, features(baseline))


def _check_enough(solved: SolvedRows) -> None:
    if min(solved.training.sum(), solved.validation.sum()) < _FEWEST_ROWS:
        shortage = f"{solved.rows.sizes['row']} solved particles are too few"
        raise UserError(f"{shortage} to fit and calibrate a model. Raise `samples`.")


def _fit_model(stage: AgeingStage, solved: SolvedRows) -> AgedModel:
    baseline = Baseline(particles_of(solved.rows))
    inputs = features(baseline)
    committees = {}
    for network in _networks(stage, solved, baseline, inputs):
        committees[network.name] = Committee(train_committee(stage, network, stage.job.train.members))
    absorption = committees[ABSORPTION]
    scattering = committees[SCATTERING]

    residuals = _corrections(solved.rows, baseline) - mean_corrections(absorption, scattering, inputs)
    fit = partial(fit_scatter, inputs.scattering, residuals, solved.training, solved.validation)
    return AgedModel(absorption, scattering, committees[SHAPE], kept(stage, "scatter", fit), stage.job.database.box)


def _networks(stage: AgeingStage, solved: SolvedRows, baseline: Baseline, inputs: Features) -> Iterator[Network]:
    corrections = _corrections(solved.rows, baseline)
    inputs_and_targets = {
        ABSORPTION: (inputs.absorption, corrections[:, :1]),
        SCATTERING: (inputs.scattering, corrections[:, 1:]),
        SHAPE: (inputs.scattering, _shape_corrections(solved.rows, baseline)),
    }
    for part, (x, y) in inputs_and_targets.items():
        problem = Regression(
            x=x[solved.training],
            y=y[solved.training],
            keys=solved.rows["row_key"].values[solved.training],
            validation=(x[solved.validation], y[solved.validation]),
            unit="particles",
        )
        yield Network(part, problem, stage.job.train)


def _corrections(rows: xr.Dataset, baseline: Baseline) -> Array:
    """Of the logarithms of the baseline's optics."""
    return to_logs(optics_of(rows)) - to_logs(baseline.optics)


def _shape_corrections(rows: xr.Dataset, baseline: Baseline) -> Array:
    """Of the phase function's logarithm: at each knot, and then at 180 degrees."""
    at_knots = phase.log_ratios(rows["phase"].values, baseline.phase_function())
    backward_phase = (rows["q_back"] / rows["q_sca"]).values
    return np.column_stack([at_knots, np.log(backward_phase / baseline.backward_phase)])


def _test(model: AgedModel, rows: xr.Dataset) -> HoldoutScores:
    truth = optics_of(rows)
    prediction = model.predict(particles_of(rows), level=0.9)
    return HoldoutScores(
        rows=len(truth),
        error=mean_absolute_errors(prediction.mean, truth).tolist(),
        coverage=prediction.covers(truth).mean(axis=0).tolist(),
    )
