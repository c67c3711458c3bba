"""The training loop of the image classifiers, `cnn` and `resnet`: streamed and resumable."""

import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import flax.linen as nn
import jax
import numpy as np
import optax
from scipy.special import log_softmax

from tyndall.core.progress import Progress, silent
from tyndall.surrogates.arrays import AnyArray, Array32, Floats, Indices, Labels
from tyndall.surrogates.base import Rows
from tyndall.surrogates.data.batches import batch_count, in_batches, padded
from tyndall.surrogates.history import History
from tyndall.surrogates.jax_devices import running_on
from tyndall.surrogates.training.checkpoint import Checkpoint
from tyndall.surrogates.training.curve import Curve
from tyndall.surrogates.training.image_stream import ImageStream
from tyndall.surrogates.training.monitor import UNWATCHED, Monitor
from tyndall.surrogates.training.run import Parameters, TrainingRun, TrainState, Validate, fingerprint, not_validated
from tyndall.surrogates.training.schedule import Schedule, learning_rate_at
from tyndall.surrogates.training.team import ALONE, Team, mean_without_padding, on_every_device, split_over_devices

Prepare: TypeAlias = Callable[[AnyArray, np.random.Generator | None], Floats]
"""Turns a batch of stored rows into a network's inputs, and may vary them at random if given a generator."""

_WARM_UP_FRACTION = 0.03
_MAX_GRADIENT_NORM = 5.0
_SGD_MOMENTUM = 0.9
_STEPS_PER_RECORD = 16  # Reading the loss waits for the device, so it is not done at every step.
_HISTORY_POINTS = 25
_VALIDATION_ROWS = 2**10
_VALIDATION_BATCH = 32


def train_classifier(
    network: nn.Module,
    parameters: Parameters,
    x: Rows,
    y: Labels,
    prepare: Prepare,
    schedule: Schedule,
    checkpoints: Path | None = None,
    progress: Progress = silent,
    monitor: Monitor = UNWATCHED,
    team: Team = ALONE,
) -> Parameters:
    """Minimise the cross-entropy of the logits of `network`, starting from `parameters`.

    The other arguments are those of `cnn.fit_cnn`.
    """
    mesh = team.mesh(schedule.device)
    stream = ImageStream(x, schedule, team)
    steps = monitor.steps or schedule.epochs * stream.steps_per_epoch
    warm_up_steps = _WARM_UP_FRACTION * steps + 1
    class_weights = _class_weights(np.bincount(y), schedule.balanced)

    data = [stream.checksum(), zlib.crc32(y.tobytes())]
    checkpoint = Checkpoint(checkpoints, [schedule.model_dump(), steps, data, fingerprint(parameters)])
    blank = History(steps=steps, rows=len(y), loss_name="cross-entropy", error_name="cross-entropy")
    validation_error: Validate = not_validated
    if monitor.validation and team.is_leader:
        validation_error = _validator(network, monitor.validation, prepare, schedule.balanced)
    run = TrainingRun(Curve(blank, _HISTORY_POINTS), checkpoint, monitor, validation_error, progress, team)
    with running_on(schedule.device):
        first_state = TrainState(parameters, _optimizer(schedule.optimizer).init(parameters))
    state = on_every_device(run.resume(first_state), mesh)

    take_step = partial(_take_step, network, schedule.optimizer, schedule.batch_size)
    losses = []
    for batch in stream.batches(run.step, run.last_step):
        rate = learning_rate_at(batch.step - 1, schedule.learning_rate, warm_up_steps, steps)
        images = prepare(batch.rows, batch.random)
        labels = y[batch.row_numbers]
        on_devices = [split_over_devices(array, mesh) for array in (images, labels, class_weights[labels])]
        state, loss = take_step(state, rate, *on_devices)
        losses.append(loss)
        if len(losses) == min(_STEPS_PER_RECORD, run.steps_to_next_point):
            state = run.record(state, [float(loss) for loss in losses])
            losses = []
    return state.parameters


def _validator(network: nn.Module, validation: tuple[Rows, Rows], prepare: Prepare, balanced: bool) -> Validate:
    """The error is the training's own loss, on evenly spaced validation rows that are not varied."""
    x, y = validation
    if len(y) == 0:
        return not_validated
    chosen = slice(None, None, batch_count(len(y), _VALIDATION_ROWS))
    rows = np.asarray(x[chosen])
    labels = np.asarray(y[chosen])
    weights = _class_weights(np.bincount(labels), balanced)[labels]

    def logits_of(parameters: Parameters, batch: AnyArray) -> Floats:
        images = padded(prepare(batch, None), _VALIDATION_BATCH)
        return np.asarray(_logits(network, parameters, images))[: len(batch)]

    def validation_error(parameters: Parameters) -> float:
        logits = in_batches(partial(logits_of, parameters), rows, _VALIDATION_BATCH)
        cross_entropy = -log_softmax(logits, axis=1)[np.arange(len(labels)), labels]
        return float(np.mean(weights * cross_entropy))

    return validation_error


@partial(jax.jit, static_argnames="network")
def _logits(network: nn.Module, parameters: Parameters, images: jax.Array) -> Any:
    return network.apply({"params": parameters}, images)


def _class_weights(counts: Indices, balanced: bool) -> Array32:
    """The weight in the loss of one row of each class. Over all rows, the mean is 1."""
    if not balanced:
        return np.ones(len(counts), np.float32)
    mean_count = counts.sum() / np.count_nonzero(counts)
    return (mean_count / np.maximum(counts, 1)).astype(np.float32)


def _optimizer(name: str) -> optax.GradientTransformation:
    """The direction of a step. The learning rate is applied outside it."""
    clipping = optax.clip_by_global_norm(_MAX_GRADIENT_NORM)
    if name == "adam":
        return optax.chain(clipping, optax.scale_by_adam())
    return optax.chain(clipping, optax.trace(_SGD_MOMENTUM))


# The rate is an argument, and the optimiser only a name, so that runs of any length (the folds of
# a cross-validation) share one compilation.
@partial(jax.jit, static_argnames=("network", "optimizer_name", "batch_size"))
def _take_step(
    network: nn.Module,
    optimizer_name: str,
    batch_size: int,
    state: TrainState,
    rate: float,
    images: jax.Array,
    labels: jax.Array,
    weights: jax.Array,
) -> tuple[TrainState, jax.Array]:
    def mean_loss(parameters: Parameters) -> jax.Array:
        logits: Any = network.apply({"params": parameters}, images)
        cross_entropy = optax.softmax_cross_entropy_with_integer_labels(logits, labels)
        return mean_without_padding(weights * cross_entropy, batch_size)

    loss, gradients = jax.value_and_grad(mean_loss)(state.parameters)
    directions, optimizer_state = _optimizer(optimizer_name).update(gradients, state.optimizer)
    parameters = jax.tree.map(lambda old, step: old - rate * step, state.parameters, directions)
    return TrainState(parameters, optimizer_state), loss
