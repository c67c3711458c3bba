"""Fitting the MLP with Flax and Optax: streamed, resumable, and parallel over devices and processes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TypeAlias

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

from tyndall.core.errors import UserError
from tyndall.core.progress import Progress, silent
from tyndall.surrogates.arrays import Array, Array32
from tyndall.surrogates.base import Rows
from tyndall.surrogates.data.batches import batch_count, padded
from tyndall.surrogates.data.blocks import Blocks
from tyndall.surrogates.data.scaling import standardised
from tyndall.surrogates.history import History
from tyndall.surrogates.jax_devices import running_on
from tyndall.surrogates.mlp import MLP, Layer, MLPSettings
from tyndall.surrogates.training.checkpoint import Checkpoint
from tyndall.surrogates.training.curve import Curve
from tyndall.surrogates.training.monitor import UNWATCHED, Monitor
from tyndall.surrogates.training.run import Parameters, TrainingRun, TrainState, Validate, fingerprint, not_validated
from tyndall.surrogates.training.schedule import learning_rate_at
from tyndall.surrogates.training.soap import scale_by_soap
from tyndall.surrogates.training.stream import TeamBlocks, stream_batches
from tyndall.surrogates.training.team import ALONE, Team, mean_without_padding, on_every_device, split_over_devices

_SMOOTHING = 1e-4  # The absolute loss turns quadratic below this.
_WARM_UP_FRACTION = 0.02
_ROWS_PER_CALL = 2**14  # One step is so quick that a compiled call must take many.
_COMPILED_KEPT = 4  # The members of a committee share one compilation.
_HISTORY_POINTS = 100
_VALIDATION_ROWS = 2**13

_StateAndLoss: TypeAlias = tuple[TrainState, jax.Array]
_TakeSteps: TypeAlias = Callable[[TrainState, jax.Array, int], _StateAndLoss]


class Network(nn.Module):
    """The Flax twin of `MLP`, on standardised inputs and outputs."""

    hidden: Sequence[int]
    outputs: int
    softmax: bool

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for width in self.hidden:
            x = nn.silu(nn.Dense(width)(x))
        x = nn.Dense(self.outputs)(x)
        if self.softmax:
            return nn.softmax(x)
        return x


def fit_mlp(
    x: Rows,
    y: Rows,
    settings: MLPSettings,
    *,
    softmax: bool = False,
    start_from: MLP | None = None,
    checkpoints: Path | None = None,
    progress: Progress = silent,
    monitor: Monitor = UNWATCHED,
    team: Team = ALONE,
) -> MLP:
    """Train a multilayer perceptron.

    Args:
        x: (rows, inputs), as a NumPy or Dask array. Dask's is streamed, a few blocks at a time.
        y: (rows, outputs), likewise.
        settings: the network and its training.
        softmax: the targets are fractions of a whole, so end the network with a softmax.
        start_from: an earlier model of the same shape, whose weights and scaling are taken over.
        checkpoints: a folder in which to keep the run's state, and from which to resume.
        progress: told the steps done.
        monitor: validation rows, a file for the history, and a share of the schedule at which to pause.
        team: the processes that share the training, all of which make this same call.

    Returns:
        A model that predicts without JAX.
    """
    mesh = team.mesh(settings.device)
    blocks = TeamBlocks(x, y, team)
    network = Network(tuple(settings.hidden), blocks.outputs, softmax=softmax)
    if start_from:
        _check_shape(start_from, network, blocks.inputs)
    shift, scale = _shift_and_scale(blocks, network, start_from)

    batch_size = min(settings.batch_size, blocks.rows)
    steps = monitor.steps or settings.epochs * batch_count(blocks.rows, batch_size)
    optimizer = _optimizer(settings.optimizer, settings.learning_rate, steps)
    with running_on(settings.device):
        parameters = _first_parameters(network, blocks.inputs, settings.seed, start_from)
        state = TrainState(parameters, optimizer.init(parameters))
        first_weights = fingerprint(parameters)

    summary = blocks.summary
    data = [summary.rows.tolist(), summary.mean.tolist(), summary.scale.tolist()]
    task = [settings.model_dump(mode="json"), softmax, batch_size, steps, *data]
    checkpoint = Checkpoint(checkpoints, [task, first_weights])
    curve = Curve(_blank_history(settings, steps, blocks.rows, softmax), _HISTORY_POINTS)
    validation_error: Validate = not_validated
    if monitor.validation and team.is_leader:
        validation_error = _validator(network, monitor.validation, shift, scale)
    run = TrainingRun(curve, checkpoint, monitor, validation_error, progress, team)
    state = on_every_device(run.resume(state), mesh)

    take_steps = _compile_steps(network, optimizer, settings.loss, blocks.inputs, batch_size)
    steps_per_call = max(min(_ROWS_PER_CALL // batch_size, steps), 1)
    stream = stream_batches(blocks, shift, scale, batch_size, settings.seed, run.step, team)
    run.report()
    for batches in _calls(stream, steps_per_call, run):
        whole = team.joined(padded(batches, steps_per_call))
        state, losses = take_steps(state, split_over_devices(whole, mesh, axis=1), len(batches))
        state = run.record(state, np.asarray(losses)[: len(batches)].tolist())

    return MLP(_as_layers(state.parameters), shift, scale, softmax=softmax)


def _check_shape(earlier: MLP, network: Network, inputs: int) -> None:
    had = [earlier.inputs, *earlier.hidden, earlier.outputs]
    wanted = [inputs, *network.hidden, network.outputs]
    if had != wanted or earlier.softmax != network.softmax:
        raise UserError(
            f"train.start_from has layers {had}, but this network has {wanted}. "
            f"Set hidden = {earlier.hidden}, and start from a model of the same workflow."
        )


def _shift_and_scale(blocks: Blocks, network: Network, earlier: MLP | None) -> tuple[Array, Array]:
    """What standardises the inputs and then the targets. Earlier weights need their own scaling."""
    summary = blocks.summary  # This also refuses bad rows.
    if earlier:
        shift = earlier.shift.copy()
        scale = earlier.scale.copy()
    else:
        shift = summary.mean.copy()
        scale = summary.scale.copy()
    if network.softmax:  # A softmax gives the targets as they are.
        shift[blocks.inputs :] = 0.0
        scale[blocks.inputs :] = 1.0
    return shift, scale


def _first_parameters(network: Network, inputs: int, seed: int, earlier: MLP | None) -> Parameters:
    if earlier:
        return {f"Dense_{number}": layer._asdict() for number, layer in enumerate(earlier.layers)}
    return network.init(jax.random.key(seed), jnp.zeros((1, inputs)))["params"]


def _as_layers(parameters: Parameters) -> list[Layer]:
    layers = []
    for number in range(len(parameters)):
        dense = parameters[f"Dense_{number}"]
        layers.append(Layer(np.asarray(dense["kernel"]), np.asarray(dense["bias"])))
    return layers


def _blank_history(settings: MLPSettings, steps: int, rows: int, softmax: bool) -> History:
    targets = "standardised targets"
    if softmax:
        targets = "fractions"
    return History(
        steps=steps,
        rows=rows,
        loss_name=f"mean {settings.loss} error of the {targets}",
        error_name=f"mean absolute error of the {targets}",
    )


def _validator(network: Network, validation: tuple[Rows, Rows], shift: Array, scale: Array) -> Validate:
    """The error is the mean absolute one whatever the loss, so that any two runs can be compared."""
    blocks = Blocks(*validation)
    if not any(blocks.map(len)):
        return not_validated
    sample = np.hstack(blocks.sample(_VALIDATION_ROWS, seed=0))
    rows = standardised(sample, shift, scale).astype(np.float32)
    x, y = np.hsplit(rows, [blocks.inputs])
    return lambda parameters: float(_mean_absolute_error(network, parameters, x, y))


@partial(jax.jit, static_argnames="network")
def _mean_absolute_error(network: Network, parameters: Parameters, x: jax.Array, y: jax.Array) -> jax.Array:
    with jax.default_matmul_precision("highest"):
        predicted: Any = network.apply({"params": parameters}, x)
    return jnp.mean(abs(predicted - y))


@lru_cache(_COMPILED_KEPT)
def _optimizer(name: str, learning_rate: float, steps: int) -> optax.GradientTransformation:
    rate = partial(
        learning_rate_at,
        peak=learning_rate,
        warm_up_steps=max(_WARM_UP_FRACTION * steps, 1.0),
        steps=steps,
        xp=jnp,
    )
    direction = scale_by_soap() if name == "soap" else optax.scale_by_adam()
    return optax.chain(direction, optax.scale_by_learning_rate(rate))


def _calls(stream: Iterator[Array32], steps_per_call: int, run: TrainingRun) -> Iterator[Array32]:
    """The batches that `run` still needs, up to `steps_per_call` at a time, and never past a point of its history."""
    while not run.is_over:
        batches = next(stream)
        while len(batches) and not run.is_over:
            count = min(steps_per_call, run.steps_to_next_point)
            yield batches[:count]
            batches = batches[count:]


@lru_cache(_COMPILED_KEPT)
def _compile_steps(
    network: Network,
    optimizer: optax.GradientTransformation,
    loss_name: str,
    inputs: int,
    batch_size: int,
) -> _TakeSteps:
    """A function that steps through the first `count` batches, and gives the loss of each."""

    def mean_loss(parameters: Parameters, batch: jax.Array) -> jax.Array:
        predicted: Any = network.apply({"params": parameters}, batch[:, :inputs])
        squared_error = (predicted - batch[:, inputs:]) ** 2
        if loss_name == "squared":
            return mean_without_padding(squared_error, batch_size)
        return mean_without_padding(jnp.sqrt(squared_error + _SMOOTHING**2), batch_size)

    def take_steps(state: TrainState, batches: jax.Array, count: int) -> _StateAndLoss:
        def take_step(index: int, carried: _StateAndLoss) -> _StateAndLoss:
            before, losses = carried
            loss, gradients = jax.value_and_grad(mean_loss)(before.parameters, batches[index])
            updates, optimizer_state = optimizer.update(gradients, before.optimizer)
            parameters = optax.apply_updates(before.parameters, updates)
            return TrainState(parameters, optimizer_state), losses.at[index].set(loss)

        # A GPU would otherwise multiply with 10-bit mantissas, coarser than the errors we aim for.
        with jax.default_matmul_precision("highest"):
            return jax.lax.fori_loop(0, count, take_step, (state, jnp.zeros(len(batches))))

    return jax.jit(take_steps, donate_argnums=0)
