"""Fitting the learners of an npf job: fold by fold, and once more with validation days that watch.

Simulated days are many, so there the network that is watched is the job's model. A site's labels are few, so its
folds and its model learn from every day that they may. There, validation days are left out only of a further fit,
and of a search's trials.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from tyndall.core.errors import UserError
from tyndall.core.progress import silent
from tyndall.kernels.arrays import Array, Mask
from tyndall.surrogates.base import Model
from tyndall.workflows.jobs.curves import wants_curve
from tyndall.workflows.jobs.kept import kept
from tyndall.workflows.jobs.networks import (
    fit_network,
    record_learner_curve,
    record_network_curve,
    train_network,
    tuned,
)
from tyndall.workflows.jobs.problems import Classification
from tyndall.workflows.jobs.search.network import Network
from tyndall.workflows.jobs.splits import validation_rows
from tyndall.workflows.npf.job.labelled import LabelledDays, held_out_folds, labelled_days, periods_of
from tyndall.workflows.npf.job.learners import Learner, cnn_learner
from tyndall.workflows.npf.job.settings import NpfStage

_MODEL = "classifier"
_WATCHED = "with validation days"
_SIMULATED_VALIDATION = 0.05
_SITE_VALIDATION = 0.2


def networks(stage: NpfStage) -> Iterator[Network]:
    """The networks that a search tunes. Each fold has its own, so that its test days choose nothing."""
    days = labelled_days(stage)
    folds = held_out_folds(stage, periods_of(stage, days))
    learner = cnn_learner(stage, days)
    if stage.job.database.simulated:
        days_by_name = {_MODEL: ~folds[0]}
    else:
        days_by_name = {_fold_name(number): ~held_out for number, held_out in enumerate(folds, start=1)}
        days_by_name[_MODEL] = np.any(folds, axis=0)

    for name, allowed in days_by_name.items():
        network = _network(stage, learner, name, allowed)
        if network.problem.scored_validation is None:
            shortage = f'no validation day was drawn for "{name}", so nothing can judge a search'
            raise UserError(f"{stage.job.path}: {shortage}. Add days, or raise train.validation.")
        yield network


def fit_on_simulated_days(
    stage: NpfStage,
    days: LabelledDays,
    learners: dict[str, Learner],
    held_out: Mask,
) -> tuple[dict[str, Array], Model]:
    """Each learner's probabilities of the held-out days, and the job's model, which has not seen those."""
    probabilities = _no_probabilities(days, learners)
    models = {}
    for kind, learner in learners.items():
        if learner.schedule:
            models[kind] = train_network(stage, _network(stage, learner, _MODEL, ~held_out))
        else:
            models[kind] = _fit(stage, kind, learner, _MODEL, ~held_out)
        probabilities[kind][held_out] = learner.predict(models[kind], held_out)

    own = stage.job.train.model
    if not learners[own].schedule:
        _watch(stage, learners[own], ~held_out)
    return probabilities, models[own]


def fit_at_a_site(
    stage: NpfStage,
    days: LabelledDays,
    learners: dict[str, Learner],
    folds: list[Mask],
) -> tuple[dict[str, Array], Model]:
    """Each learner's probabilities of each day while it was held out, and the job's model of all days."""
    own = stage.job.train.model
    every_day = np.any(folds, axis=0)
    _watch(stage, learners[own], every_day)

    probabilities = _no_probabilities(days, learners)
    for number, held_out in enumerate(folds, start=1):
        for kind, learner in learners.items():
            model = _fit(stage, kind, learner, _fold_name(number), ~held_out)
            probabilities[kind][held_out] = learner.predict(model, held_out)
        stage.progress("Folds", number, len(folds))
    return probabilities, _fit(stage, own, learners[own], _MODEL, every_day)


def _fold_name(number: int) -> str:
    return f"fold {number}"


def _no_probabilities(days: LabelledDays, learners: dict[str, Learner]) -> dict[str, Array]:
    return {kind: np.zeros((len(days.targets), len(days.classes))) for kind in learners}


def _fit(stage: NpfStage, kind: str, learner: Learner, name: str, allowed: Mask) -> Model:
    """A model of all the `allowed` days."""
    problem = learner.problem(allowed)
    if learner.schedule is None:
        return kept(stage, f"{kind}, {name}", partial(_learn, problem))
    schedule = tuned(stage, Network(name, problem, learner.schedule)).settings
    fit = name
    if name == _MODEL:
        fit = "all days"
    return fit_network(stage, problem, schedule, _MODEL, fit, silent)  # Progress is counted in folds.


def _watch(stage: NpfStage, learner: Learner, allowed: Mask) -> None:
    """Record the validation error and the learning curve of a further fit, which the job does not keep."""
    problem = _problem_with_validation(stage, learner, allowed)
    if problem.scored_validation is None or problem.rows == 0:
        return
    if learner.schedule:
        network = tuned(stage, Network(_MODEL, problem, learner.schedule))
        model = fit_network(stage, problem, network.settings, _MODEL, _WATCHED)
        record_network_curve(stage, network, model, _WATCHED)
    elif wants_curve(stage):
        model = kept(stage, _WATCHED, partial(_learn, problem))
        record_learner_curve(stage, _MODEL, problem, model, _learn)


def _learn(problem: Classification) -> Model:
    return problem.learn(problem.x, problem.y)


def _network(stage: NpfStage, learner: Learner, name: str, allowed: Mask) -> Network:
    assert learner.schedule is not None
    return Network(name, _problem_with_validation(stage, learner, allowed), learner.schedule)


def _problem_with_validation(stage: NpfStage, learner: Learner, allowed: Mask) -> Classification:
    """Some of the `allowed` days validate. They are drawn by date, so they stay put as days are added."""
    validates = validation_rows(learner.every_day.keys, _validation_share(stage), seed=0)
    return learner.problem(training=allowed & ~validates, validation=allowed & validates)


def _validation_share(stage: NpfStage) -> float:
    if stage.job.train.validation is not None:
        return stage.job.train.validation
    if stage.job.database.simulated:
        return _SIMULATED_VALIDATION
    return _SITE_VALIDATION
