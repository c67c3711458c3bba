"""What both training loops do around their steps: resume, and report progress."""

import logging
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import jax
import numpy as np
import optax

from tyndall.core import digest
from tyndall.core.errors import RunError
from tyndall.core.progress import Progress
from tyndall.surrogates.training.checkpoint import Checkpoint

log = logging.getLogger(__name__)

Parameters: TypeAlias = Any
"""A network's weights, as Flax keeps them: dictionaries of arrays, nested to any depth."""


class TrainState(NamedTuple):
    """All that changes from one step to the next."""

    parameters: Parameters
    optimizer: optax.OptState


def fingerprint(parameters: Parameters) -> list[float]:
    """The sum of each array of weights, which tells one starting point from another."""
    return [float(weights.sum()) for weights in jax.tree.leaves(parameters)]


class TrainingRun:
    """The bookkeeping of one run.

    Args:
        steps: how many the whole run takes.
        identity: JSON values that describe the settings, the data and the first weights. Only a
            run with the same identity resumes from this one.
        checkpoints: the folder in which to keep the state, if any.
        progress: told the steps done.
    """

    def __init__(
        self,
        steps: int,
        identity: object,
        checkpoints: Path | None,
        progress: Progress,
    ) -> None:
        self.steps = steps
        self._checkpoint = Checkpoint(checkpoints, digest.of_value(identity))
        self._progress = progress

    def resume(self, first_state: TrainState) -> tuple[int, TrainState]:
        """The steps that an earlier run took and its state after them, or 0 and `first_state`."""
        step, state = self._checkpoint.restore(first_state)
        if step > 0:
            log.info("Resuming training at step %d of %d.", step, self.steps)
        return step, state

    def report(self, step: int) -> None:
        """Say that `step` steps are done."""
        self._progress("Training", step, self.steps)

    def record(self, step: int, state: TrainState, loss: jax.Array) -> None:
        """Stop if training has diverged. Otherwise keep `state` if that is due, and report."""
        if not np.isfinite(loss):
            raise RunError(f"Training diverged at step {step}. Lower train.learning_rate.")
        self._checkpoint.save_if_due(step, state)
        self.report(step)
