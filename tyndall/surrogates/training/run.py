"""What both training loops do around their steps: resume, keep the history, and report progress."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import jax
import numpy as np
import optax

from tyndall.core.progress import Progress
from tyndall.surrogates.training.checkpoint import Checkpoint
from tyndall.surrogates.training.curve import Curve
from tyndall.surrogates.training.monitor import DivergedError, Monitor
from tyndall.surrogates.training.team import Team, own_copy

log = logging.getLogger(__name__)

Parameters: TypeAlias = Any
"""A network's weights, as Flax keeps them: dictionaries of arrays, nested to any depth."""

Validate: TypeAlias = Callable[[Parameters], float | None]
"""Gives the validation error of some weights, or None if there are no validation rows."""


class TrainState(NamedTuple):
    """All that changes from one step to the next."""

    parameters: Parameters
    optimizer: optax.OptState


def fingerprint(parameters: Parameters) -> list[float]:
    """The sum of each array of weights, which tells one starting point from another."""
    return [float(weights.sum()) for weights in jax.tree.leaves(parameters)]


def not_validated(parameters: Parameters) -> None:
    """The `Validate` of a run with no validation rows."""


class TrainingRun:
    """The bookkeeping of one run.

    Args:
        curve: gathers the losses, and knows how many steps the whole run takes.
        checkpoint: where the state is kept.
        monitor: where to keep the history, and where to stop.
        validation_error: scores the weights at each point of the history.
        progress: told the steps done.
        team: only its leader validates, and reads or writes the checkpoint and the history.

    Attributes:
        step: how many steps have been taken.
        last_step: the step after which this call stops.
    """

    def __init__(
        self,
        curve: Curve,
        checkpoint: Checkpoint,
        monitor: Monitor,
        validation_error: Validate,
        progress: Progress,
        team: Team,
    ) -> None:
        self.step = 0
        self.last_step = curve.first_point_from(monitor.stop_at * curve.steps)
        self._curve = curve
        self._checkpoint = checkpoint
        self._history_file = monitor.history
        self._validation_error = validation_error
        self._progress = progress
        self._team = team

    @property
    def is_over(self) -> bool:
        """Whether this call has taken all of its steps."""
        return self.step >= self.last_step

    @property
    def steps_to_next_point(self) -> int:
        """The most steps that may be taken before the next `record`."""
        return self._curve.first_point_from(self.step + 1) - self.step

    def resume(self, first_state: TrainState) -> TrainState:
        """The state in which an earlier run left off, or else `first_state`, as NumPy arrays."""
        state = first_state
        if self._team.is_leader:
            state = self._restore(first_state)
        self.step = self._team.from_leader(self.step).item()
        return jax.tree.map(self._team.from_leader, state)

    def _restore(self, first_state: TrainState) -> TrainState:
        state = first_state
        saved = self._checkpoint.load()
        if saved:
            self.step = saved["step"].item()
            self._curve.restore(saved)
            first_leaves, tree = jax.tree.flatten(first_state)
            state = jax.tree.unflatten(tree, [saved[str(number)] for number in range(len(first_leaves))])
        if saved and not self.is_over:
            log.info("Resuming training at step %d of %d.", self.step, self._curve.steps)
        if self._history_file:
            self._curve.write(self._history_file)  # It may have been ahead of the checkpoint.
        return state

    def report(self) -> None:
        """Say how many steps are done."""
        self._progress("Training", self.step, self._curve.steps)

    def record(self, state: TrainState, losses: list[float]) -> TrainState:
        """Count a step for each of the `losses`, and give the state to go on from. Divergence raises."""
        reaches_point = len(losses) == self.steps_to_next_point
        self.step += len(losses)
        self._check_finite(losses)
        if reaches_point:
            state = self._team.in_agreement(state)
        if self._team.is_leader:
            self._keep(state, losses, reaches_point)
        return state

    def _keep(self, state: TrainState, losses: list[float], reaches_point: bool) -> None:
        self._curve.add_losses(losses)
        if reaches_point:
            self._add_point(own_copy(state.parameters))
        if self.is_over or self._checkpoint.is_due:
            self._save(state)
        self.report()

    def _check_finite(self, values: list[float]) -> None:
        if not np.isfinite(values).all():
            raise DivergedError(f"Training diverged at step {self.step}. Lower train.learning_rate.")

    def _add_point(self, parameters: Parameters) -> None:
        error = self._validation_error(parameters)
        if error is not None:
            self._check_finite([error])
        self._curve.add_point(self.step, error)
        if self._history_file and self.is_over:
            self._curve.write(self._history_file)
        elif self._history_file:
            self._curve.write_if_due(self._history_file)

    def _save(self, state: TrainState) -> None:
        leaves = jax.tree.leaves(state)
        arrays = {str(number): np.asarray(leaf) for number, leaf in enumerate(leaves)}
        arrays["step"] = np.array(self.step)
        self._checkpoint.save(arrays | self._curve.as_arrays())
