"""The one way in which a job trains a network: searched for, on its nodes, watched, and resumed after a kill."""

import logging
import math
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from tyndall.core.progress import Progress, silent
from tyndall.surrogates.base import LearnerSettings, Model
from tyndall.surrogates.history import History
from tyndall.surrogates.training.monitor import DivergedError, Monitor
from tyndall.workflows.jobs.curves import Scored, record_curve, wants_curve
from tyndall.workflows.jobs.kept import kept
from tyndall.workflows.jobs.nodes import fit_on_nodes
from tyndall.workflows.jobs.problems import Problem
from tyndall.workflows.jobs.records import history_file
from tyndall.workflows.jobs.search.network import Network
from tyndall.workflows.jobs.search.run import best_settings
from tyndall.workflows.workflow import Stage

log = logging.getLogger(__name__)

ProblemT = TypeVar("ProblemT", bound=Problem)

_SEEDS = 2**32
_NETWORK_SHARES = (1 / 4, 1 / 2, 1.0)  # Each takes as many steps as the others, so there are few.
_SHORT_STEPS_SHARE = 1 / 8
_FEWEST_SUBSET_ROWS = 8


def train_network(stage: Stage, network: Network) -> Model:
    """Train a network with the settings that `[train.search]` finds, if any, and record its learning curve."""
    network = tuned(stage, network)
    model = fit_network(stage, network.problem, network.settings, network.name)
    record_network_curve(stage, network, model)
    return model


def train_committee(stage: Stage, network: Network, members: int) -> list[Model]:
    """As `train_network`, for networks that differ only in their seeds. The learning curve is that of the first."""
    network = tuned(stage, network)
    first_seed = network.settings.model_dump()["seed"]
    models = []
    for number in range(members):
        seeded = network.settings.model_copy(update={"seed": (first_seed + number) % _SEEDS})
        models.append(fit_network(stage, network.problem, seeded, network.name, f"member {number + 1}"))
    record_network_curve(stage, network, models[0], "member 1")
    return models


def tuned(stage: Stage, network: Network) -> Network:
    """The network with the settings that win its search. Without `[train.search]`, it is unchanged."""
    return network._replace(settings=best_settings(stage, network.name, network.settings))


def fit_network(
    stage: Stage,
    problem: Problem,
    settings: LearnerSettings,
    group: str,
    fit: str = "",
    progress: Progress | None = None,
    steps: int | None = None,
) -> Model:
    """Train one network on the job's nodes, and record its history. A finished one is not trained again.

    Args:
        stage: the train stage.
        problem: the rows. Without validation rows, only the loss is recorded.
        settings: `MLPSettings` for a `Regression`, and a `Schedule` for a `Classification`.
        group: what the network is of.
        fit: tells it from the others of its group, as "fold 2" does.
        progress: told the steps done. By default, the stage's.
        steps: how many to take, in place of what the epochs would.
    """
    history = history_file(stage, group, fit)
    checkpoints = stage.checkpoints / "networks" / history.stem

    def train() -> Model:
        monitor = Monitor(problem.scored_validation, history, steps=steps)
        return fit_on_nodes(stage, problem.fitting(settings, checkpoints, monitor), progress)

    return kept(stage, history.name, train)


def record_network_curve(stage: Stage, network: Network, model: Model, fit: str = "") -> None:
    """Record the learning curve of the `model` that `fit_network` gave for this network and this `fit`.

    Every subset takes the same number of steps. With equal epochs, a smaller one would also be trained less, and
    more rows would always seem to help.
    """
    problem: Problem = network.problem
    if not _has_curve(stage, problem):
        return
    model_steps = History.read(history_file(stage, network.name, fit)).steps
    steps = _subset_steps(stage, network, model_steps)
    scored = problem.score(model, learnt_from=problem)
    record = partial(
        record_curve,
        stage,
        network.name,
        partial(_score_network_subset, stage, network, steps),
        metric=problem.metric,
        unit=problem.unit,
        shares=_NETWORK_SHARES,
        steps=steps,
    )
    if steps == model_steps:
        record(whole=scored)
    else:
        record(model=scored)


def record_learner_curve(
    stage: Stage,
    name: str,
    problem: ProblemT,
    model: Model,
    learn: Callable[[ProblemT], Model],
) -> None:
    """Record the learning curve of a `model` that is no network. `learn` made it from `problem`, in one go."""
    if not _has_curve(stage, problem):
        return

    def score(share: float) -> Scored | None:
        subset = problem.subset(share)
        if subset.rows < _FEWEST_SUBSET_ROWS:
            return None
        return problem.score(learn(subset), learnt_from=subset)

    whole = problem.score(model, learnt_from=problem)
    record_curve(stage, name, score, metric=problem.metric, unit=problem.unit, whole=whole)


def _has_curve(stage: Stage, problem: Problem) -> bool:
    return wants_curve(stage) and problem.keys is not None and problem.scored_validation is not None


def _subset_steps(stage: Stage, network: Network, model_steps: int) -> int:
    """The model's own steps, unless they are so many that shorter fits cost less, with one more on all rows."""
    if stage.job.train.learning_curve == "full":
        return model_steps
    quick_steps = network.problem.quick_steps(network.settings)
    short_steps = max(math.ceil(_SHORT_STEPS_SHARE * model_steps), quick_steps)
    fits = len(_NETWORK_SHARES)
    if fits * short_steps < (fits - 1) * model_steps:
        return short_steps
    return model_steps


def _score_network_subset(stage: Stage, network: Network, steps: int, share: float) -> Scored | None:
    subset = network.problem.subset(share)
    if subset.rows < _FEWEST_SUBSET_ROWS:
        return None
    # Its batches are as large as the model's, even if it has fewer rows than one. So it needs no compiling either.
    batch_size = min(network.settings.model_dump()["batch_size"], network.problem.rows)
    settings = network.settings.model_copy(update={"batch_size": batch_size})
    whole_batches = subset.repeated(math.ceil(batch_size / subset.rows))
    fit = f"learning curve at {subset.rows:,} {subset.unit}"
    try:
        model = fit_network(stage, whole_batches, settings, network.name, fit, silent, steps)
    except DivergedError:  # The job's own model is sound, and is not to be lost for this.
        log.warning("%s, %s: training diverged, so that point is left out.", network.name, fit)
        return None
    finally:
        history_file(stage, network.name, fit).unlink(missing_ok=True)  # It was only for `status` to show.
    return network.problem.score(model, learnt_from=subset)
