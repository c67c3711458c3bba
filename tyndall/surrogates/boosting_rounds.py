"""LightGBM's rounds of boosting, in one process or on each worker of a distributed fit.

They stop early, record a history, and go on from a checkpoint to the trees of an unbroken fit.
"""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import lightgbm
import numpy as np
from lightgbm.callback import CallbackEnv, EarlyStopException

from tyndall.surrogates.arrays import Array, Mask
from tyndall.surrogates.boosting_checkpoint import Growth, TreeCheckpoint
from tyndall.surrogates.history import History, Point

if TYPE_CHECKING:
    from tyndall.surrogates.boosting import BoostingSettings

log = logging.getLogger(__name__)

VALIDATE_ONE_IN = 5
"""Early stopping sets aside one row in this many."""

_MIN_ROWS_IN_BIN = 3  # LightGBM's default, which would stand in the way of smaller leaves.
_OPENMP_THREADS = 0  # Means OpenMP's own count, which follows the allocation, and not every core.
_MOST_POINTS = 200
_HISTORY_INTERVAL_S = 2.0


class Table(NamedTuple):
    """Rows in memory: (rows, inputs) and (rows, outputs)."""

    x: Array
    y: Array

    def where(self, chosen: Mask) -> Table:
        """The chosen rows."""
        return Table(self.x[chosen], self.y[chosen])


class Stopping(NamedTuple):
    """What early stopping scores on: a mask of the rows at hand that it leaves out, and the rows to score."""

    left_out: Mask
    validation: Table


@dataclass(frozen=True)
class Plan:
    """A fit, apart from its training rows.

    Attributes:
        settings: the learner's.
        classes: a classifier's labels, or None.
        rows: how many it learns from, on all workers together.
        checkpoint: holds the trees that an earlier run has grown.
        histories: a file for each output, or none at all.
        validation: rows whose error is recorded, and which steer nothing.
        workers: how many share the rows.
    """

    settings: BoostingSettings
    classes: list[int] | None
    rows: int
    checkpoint: TreeCheckpoint
    histories: Sequence[Path] = ()
    validation: Table | None = None
    workers: int = 1

    def parameters(self) -> dict[str, Any]:
        """Our settings under LightGBM's names, apart from the number of trees."""
        settings = self.settings
        parameters: dict[str, Any] = {
            "num_leaves": settings.leaves,
            "learning_rate": settings.learning_rate,
            "min_data_in_leaf": settings.min_leaf_rows,
            "lambda_l2": settings.l2,
            "feature_fraction": settings.feature_share,
            "max_bin": settings.bins,
            "min_data_in_bin": min(settings.min_leaf_rows, _MIN_ROWS_IN_BIN),
            "seed": settings.seed,
            "deterministic": True,
            "force_row_wise": True,
            "num_threads": _OPENMP_THREADS,
            "verbosity": -1,
        }
        if self.workers > 1:
            parameters |= {"tree_learner": "data", "num_machines": self.workers}
        return parameters | self._objective()

    def _objective(self) -> dict[str, Any]:
        """The first metric is the loss, and the second the error that the history gives."""
        if self.classes is None:
            return {"objective": "regression", "metric": ["l2", "l1"]}
        if len(self.classes) == 2:
            return {"objective": "binary", "metric": ["binary_logloss", "binary_error"]}
        return {"objective": "multiclass", "num_class": len(self.classes), "metric": ["multi_logloss", "multi_error"]}

    def dataset(self, table: Table, output: int, bins: lightgbm.Dataset | None = None) -> lightgbm.Dataset:
        """The rows with one target, in the `bins` of another dataset or in their own. Classes count from 0."""
        target = table.y[:, output]
        if self.classes is not None:
            target = np.searchsorted(self.classes, target).astype(float)
        return lightgbm.Dataset(table.x, target, reference=bins, params=self.parameters())

    def empty_history(self, trees: int, rows: int) -> History:
        """The history of a booster that has yet to start."""
        if self.classes is None:
            names = {"loss_name": "mean squared error", "error_name": "mean absolute error"}
        else:
            names = {"loss_name": "cross-entropy", "error_name": "share in the wrong class"}
        return History.model_validate({"steps": trees, "rows": rows, "step_name": "tree", **names})


def grow_boosters(
    plan: Plan,
    training: Table,
    stopping: Stopping | None,
    bins: lightgbm.Dataset | None = None,
) -> list[str]:
    """A booster for each output, as text.

    With `stopping`, a trial finds the best number of trees, and that many are then grown on all rows.
    The history is then the trial's, unless the plan has validation rows of its own.
    """
    texts = []
    for output in range(training.y.shape[1]):
        trees = plan.settings.trees
        records_trial = stopping is not None and plan.validation is None
        if stopping is not None:
            trial = _Rounds(plan, output, trees, is_trial=True, is_recorded=records_trial)
            trial.make(training.where(~stopping.left_out), stopping.validation, bins)
            trees = trial.best_round
        final = _Rounds(plan, output, trees, is_trial=False, is_recorded=not records_trial)
        final.make(training, plan.validation, bins)
        texts.append(final.growth.text)
    return texts


class _Rounds:
    """The rounds of one booster."""

    def __init__(self, plan: Plan, output: int, trees: int, is_trial: bool, is_recorded: bool) -> None:
        self.plan = plan
        self.output = output
        self.trees = trees
        self.is_trial = is_trial
        name = f"booster {output}"
        if is_trial:
            name = f"trial of {name}"
        self.growth = plan.checkpoint.growths.setdefault(name, Growth())
        self.history_file = None
        if is_recorded and plan.histories:
            self.history_file = plan.histories[output]
        self._history_due = 0.0

    @property
    def best_round(self) -> int:
        """The first round, counted from 1, with the lowest validation loss so far."""
        return int(np.argmin(self.growth.validation_losses)) + 1

    def make(self, training: Table, validation: Table | None, bins: lightgbm.Dataset | None) -> None:
        """Make the rounds that are still to be made."""
        rows = self.plan.rows
        if self.is_trial and validation is not None:
            rows -= len(validation.x)
        self.history = self.plan.empty_history(self.trees, rows)
        if not self.growth.is_finished:
            self._train(training, validation, bins)
        self._write_history()

    def _train(self, training: Table, validation: Table | None, bins: lightgbm.Dataset | None) -> None:
        dataset = self.plan.dataset(training, self.output, bins)
        scored = []
        if validation is not None:
            scored.append(self.plan.dataset(validation, self.output, dataset))
        earlier_trees = None
        callbacks: list[Any] = [self._after_round]
        if self.growth.rounds:
            log.info("Resuming LightGBM at tree %d of %d.", self.growth.rounds, self.trees)
            earlier_trees = lightgbm.Booster(model_str=self.growth.text)
            callbacks.append(_SkipDraws(self.growth.rounds, self.trees))
        lightgbm.train(
            self.plan.parameters(),
            dataset,
            num_boost_round=self.trees - self.growth.rounds,
            valid_sets=scored,
            init_model=earlier_trees,
            keep_training_booster=True,  # It is dropped at once, so there is no need to convert it.
            callbacks=callbacks,
        )

    def _after_round(self, state: CallbackEnv) -> None:
        booster = state.model
        assert isinstance(booster, lightgbm.Booster)
        growth = self.growth
        growth.rounds += 1
        validation_error = None
        if state.evaluation_result_list:
            loss, error = state.evaluation_result_list
            growth.validation_losses.append(loss[2])
            validation_error = error[2]
        growth.is_finished = growth.rounds == self.trees or self._is_out_of_patience()

        self._record(booster, validation_error)
        is_due = self.plan.checkpoint.is_due
        if is_due or growth.is_finished:
            growth.text = booster.model_to_string()
        if is_due:
            self.plan.checkpoint.save()
        if growth.is_finished:
            raise EarlyStopException(state.iteration, [])

    def _is_out_of_patience(self) -> bool:
        patience = self.plan.settings.patience
        return self.is_trial and patience is not None and self.growth.rounds >= self.best_round + patience

    def _record(self, booster: lightgbm.Booster, validation_error: float | None) -> None:
        growth = self.growth
        is_a_point = growth.rounds % math.ceil(self.trees / _MOST_POINTS) == 0 or growth.is_finished
        if self.history_file is None or not is_a_point:
            return
        loss, _ = booster.eval_train()
        growth.points.append(Point(growth.rounds, loss[2], validation_error))
        if time.monotonic() >= self._history_due:
            self._write_history()

    def _write_history(self) -> None:
        if self.history_file is None:
            return
        history = self.history.with_points(self.growth.points)
        if self.growth.is_finished:  # Perhaps early.
            history = history.model_copy(update={"steps": self.growth.rounds})
        history.write(self.history_file)
        self._history_due = time.monotonic() + _HISTORY_INTERVAL_S


@dataclass(frozen=True)
class _SkipDraws:
    """Before the first round of a resumed booster, takes its random numbers to where they were.

    LightGBM draws the inputs that a tree may use once for each tree, and once for each change of its
    parameters. It does not store that generator, so we make as many changes as there are trees.
    """

    rounds_made: int
    all_rounds: int
    before_iteration: bool = True

    def __call__(self, state: CallbackEnv) -> None:
        booster = state.model
        assert isinstance(booster, lightgbm.Booster)
        if state.iteration == state.begin_iteration:
            for _ in range(self.rounds_made * booster.num_model_per_iteration()):
                booster.reset_parameter({"num_iterations": self.all_rounds})
