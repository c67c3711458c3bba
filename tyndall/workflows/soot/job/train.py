"""Fitting the soot surrogate: a model of the mean aggregate, and one of the scatter about it."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tyndall.core.errors import UserError
from tyndall.kernels.arrays import Array
from tyndall.surrogates.base import LearnerSettings, Model
from tyndall.surrogates.krr import KRRSettings
from tyndall.surrogates.learners import fit
from tyndall.surrogates.search import search
from tyndall.workflows.jobs.kept import kept
from tyndall.workflows.jobs.networks import fit_network, record_learner_curve, record_network_curve, tuned
from tyndall.workflows.jobs.problems import Problem, Regression
from tyndall.workflows.jobs.search.network import Network
from tyndall.workflows.soot.job.blocks import spoiled_rows
from tyndall.workflows.soot.job.experiments.train import experiment_networks, run_experiments
from tyndall.workflows.soot.job.scatter import fit_scatter
from tyndall.workflows.soot.job.settings import SootStage
from tyndall.workflows.soot.job.solved import SolvedRows, solved_rows
from tyndall.workflows.soot.predictor import (
    CENTRE,
    CentreNotes,
    HoldoutScores,
    Surrogate,
)
from tyndall.workflows.soot.science.features import FEATURE_SET, Physics, from_logs, physics, to_logs
from tyndall.workflows.soot.science.particle import subset
from tyndall.workflows.soot.science.scores import best_model, mean_absolute_errors

log = logging.getLogger(__name__)

_KINDS = ("krr", "gp", "mlp")
_FEWEST_ROWS = 10
_KRR_GRID = {"gamma": [0.005, 0.015, 0.04, 0.1], "alpha": [1e-5, 1e-4, 1e-3, 1e-2]}
_KRR_LANDMARKS = 600


class _Candidate(NamedTuple):
    """A model of the mean aggregate. Only the one that is chosen needs its learning curve."""

    model: Model
    record_curve: Callable[[], None]


def train(stage: SootStage, folder: Path) -> None:
    """Store the surrogate of a simulated database, or the experiments' results on an archive."""
    if stage.job.database.samples:
        _train_surrogate(stage, folder)
    else:
        run_experiments(stage, folder)


def networks(stage: SootStage) -> Iterator[Network]:
    """The networks that a search tunes."""
    if not stage.job.database.samples:
        yield from experiment_networks(stage)
        return
    rows = solved_rows(stage)
    yield _network(stage, rows, physics(rows.particles, stage.job.database.box.prefactor))


def _train_surrogate(stage: SootStage, folder: Path) -> None:
    box = stage.job.database.box
    rows = solved_rows(stage)
    _warn_of_failed_rows(stage)
    known = physics(rows.particles, box.prefactor)
    network = _network(stage, rows, known)

    validation_optics = rows.optics[rows.validation]
    candidates = {}
    scores = {}
    for kind in _kinds_to_try(stage.job.train.model):
        candidates[kind] = _fit_centre(stage, kind, network)
        predicted = from_logs(known.baseline + candidates[kind].model.predict(known.features))
        scores[kind] = mean_absolute_errors(predicted[rows.validation], validation_optics)
    centre = candidates[best_model(scores)]
    centre.record_curve()

    residuals = to_logs(rows.optics) - known.baseline - centre.model.predict(known.features)
    scatter = kept(stage, "scatter", partial(fit_scatter, known.features, residuals, rows.training, rows.validation))
    _save(Surrogate(centre.model, scatter, box), scores, rows, folder)


def _network(stage: SootStage, rows: SolvedRows, known: Physics) -> Network:
    """The MLP, whose problem is that of the other kinds too: to correct the logarithms of the baseline's optics."""
    if min(rows.training.sum(), rows.validation.sum()) < _FEWEST_ROWS:
        shortage = f"{len(rows.optics)} solved aggregates are too few"
        raise UserError(f"{shortage} to fit and calibrate a model. Raise `samples`.")
    corrections = to_logs(rows.optics) - known.baseline
    problem = Regression(
        x=known.features[rows.training],
        y=corrections[rows.training],
        keys=rows.keys[rows.training],
        validation=(known.features[rows.validation], corrections[rows.validation]),
        unit="aggregates",
    )
    return Network("mlp", problem, stage.job.train.network)


def _warn_of_failed_rows(stage: SootStage) -> None:
    failed = int(stage.rows["q_abs"].isnull().sum())
    if failed:
        log.warning("%d rows failed, and are left out. The report lists the reasons.", failed)
    spoiled = len(spoiled_rows(stage.rows))
    if spoiled:
        remedy = f"`tyndall verify --repair {stage.job.path}` computes them."
        log.warning("%d of those lacked only memory or a GPU. %s", spoiled, remedy)


def _kinds_to_try(model: str) -> tuple[str, ...]:
    if model == "best":
        return _KINDS
    return (model,)


def _fit_centre(stage: SootStage, kind: str, network: Network) -> _Candidate:
    problem = network.problem
    if kind == "mlp":
        network = tuned(stage, network)
        model = fit_network(stage, problem, network.settings, network.name)
        return _Candidate(model, partial(record_network_curve, stage, network, model))

    settings: LearnerSettings = stage.job.train.gp
    if kind == "krr":
        settings = kept(stage, "settings of krr", partial(_tuned_krr, problem.x, problem.y, stage.job.train.krr))

    def learn(rows: Problem) -> Model:
        return fit(rows.x, rows.y, settings)

    model = kept(stage, kind, partial(learn, problem))
    return _Candidate(model, partial(record_learner_curve, stage, kind, problem, model, learn))


def _tuned_krr(features: Array, corrections: Array, given: KRRSettings) -> KRRSettings:
    """The user's settings, with a search for the width or regularisation that they left open."""
    settings = given
    if given.landmarks is None:
        settings = given.model_copy(update={"landmarks": _KRR_LANDMARKS})
    grid = {key: values for key, values in _KRR_GRID.items() if key not in given.model_fields_set}
    if not grid:
        return settings
    standardised = corrections / corrections.std(axis=0)  # So that each output counts alike.
    return search(features, standardised, settings, grid, folds=3).best


def _save(surrogate: Surrogate, scores: dict[str, Array], rows: SolvedRows, folder: Path) -> None:
    notes = CentreNotes(
        features=FEATURE_SET,
        box=surrogate.box,
        validation={kind: score.tolist() for kind, score in scores.items()},
    )
    if rows.test.any():
        notes = notes.model_copy(update={"test": _test(surrogate, rows)})
    surrogate.centre.save(folder / CENTRE, notes.stored())
    surrogate.scatter.save(folder)


def _test(surrogate: Surrogate, rows: SolvedRows) -> HoldoutScores:
    truth = rows.optics[rows.test]
    prediction = surrogate.predict(subset(rows.particles, rows.test))
    return HoldoutScores(
        rows=len(truth),
        error=mean_absolute_errors(prediction.mean, truth).tolist(),
        coverage=prediction.covers(truth).mean(axis=0).tolist(),
    )
