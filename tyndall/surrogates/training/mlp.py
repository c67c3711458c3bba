"""Fitting the MLP with Flax and Optax: streamed, resumable, and parallel over the local devices."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from tyndall.core.errors import UserError
from tyndall.core.progress import Progress, silent
from tyndall.surrogates.arrays import Array, Array32
from tyndall.surrogates.base import Rows
from tyndall.surrogates.data.batches import batch_count, padded
from tyndall.surrogates.data.blocks import Blocks
from tyndall.surrogates.jax_devices import local_devices
from tyndall.surrogates.mlp import MLP, Layer, MLPSettings
from tyndall.surrogates.training.run import Parameters, TrainingRun, TrainState, fingerprint
from tyndall.surrogates.training.schedule import learning_rate_at
from tyndall.surrogates.training.soap import scale_by_soap
from tyndall.surrogates.training.stream import stream_batches

_SMOOTHING = 1e-4  # The absolute loss turns quadratic below this.
_WARM_UP_FRACTION = 0.02
_ROWS_PER_CALL = 2**14  # One step is so quick that a compiled call must take many.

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

    Returns:
        A model that predicts without JAX.
    """
    mesh = Mesh(np.array(local_devices(settings.device)), ("data",))
    blocks = Blocks(x, y)
    network = Network(tuple(settings.hidden), blocks.outputs, softmax=softmax)
    if start_from:
        _check_shape(start_from, network, blocks.inputs)
    shift, scale = _shift_and_scale(blocks, network, start_from)

    rows_per_device = math.ceil(min(settings.batch_size, blocks.rows) / mesh.size)
    batch_size = rows_per_device * mesh.size
    steps = settings.epochs * batch_count(blocks.rows, batch_size)
    optimizer = _optimizer(settings, steps)
    with jax.default_device(mesh.devices[0]):
        parameters = _first_parameters(network, blocks.inputs, settings.seed, start_from)
        state = TrainState(parameters, optimizer.init(parameters))
        first_weights = fingerprint(parameters)

    summary = blocks.summary
    data = [summary.rows.tolist(), summary.mean.tolist(), summary.scale.tolist()]
    task = [settings.model_dump(mode="json"), softmax, batch_size, *data]
    run = TrainingRun(steps, [task, first_weights], checkpoints, progress)
    step, state = run.resume(state)

    take_steps = _compile_steps(network, optimizer, settings.loss, blocks.inputs)
    steps_per_call = max(min(_ROWS_PER_CALL // batch_size, steps), 1)
    stream = stream_batches(blocks, shift, scale, batch_size, settings.seed, skip=step)
    # Every device holds the whole state, and its own part of each batch.
    state = jax.device_put(state, NamedSharding(mesh, PartitionSpec()))
    split_rows = NamedSharding(mesh, PartitionSpec(None, "data"))
    run.report(step)
    for batches in _calls(stream, steps_per_call, steps - step):
        on_devices = jax.device_put(padded(batches, steps_per_call), split_rows)
        state, loss = take_steps(state, on_devices, len(batches))
        step += len(batches)
        run.record(step, state, loss)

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


def _optimizer(settings: MLPSettings, steps: int) -> optax.GradientTransformation:
    rate = partial(
        learning_rate_at,
        peak=settings.learning_rate,
        warm_up_steps=max(_WARM_UP_FRACTION * steps, 1.0),
        steps=steps,
        xp=jnp,
    )
    direction = scale_by_soap() if settings.optimizer == "soap" else optax.scale_by_adam()
    return optax.chain(direction, optax.scale_by_learning_rate(rate))


def _calls(stream: Iterator[Array32], steps_per_call: int, steps: int) -> Iterator[Array32]:
    """The next `steps` batches of `stream`, up to `steps_per_call` at a time."""
    while steps > 0:
        batches = next(stream)[:steps]
        steps -= len(batches)
        for start in range(0, len(batches), steps_per_call):
            yield batches[start : start + steps_per_call]


def _compile_steps(
    network: Network,
    optimizer: optax.GradientTransformation,
    loss_name: str,
    inputs: int,
) -> _TakeSteps:
    """A function that steps through the first `count` batches, and gives the last loss."""

    def mean_loss(parameters: Parameters, batch: jax.Array) -> jax.Array:
        predicted: Any = network.apply({"params": parameters}, batch[:, :inputs])
        squared_error = (predicted - batch[:, inputs:]) ** 2
        if loss_name == "squared":
            return jnp.mean(squared_error)
        return jnp.mean(jnp.sqrt(squared_error + _SMOOTHING**2))

    def take_steps(state: TrainState, batches: jax.Array, count: int) -> _StateAndLoss:
        def take_step(index: int, carried: _StateAndLoss) -> _StateAndLoss:
            before, _ = carried
            loss, gradients = jax.value_and_grad(mean_loss)(before.parameters, batches[index])
            updates, optimizer_state = optimizer.update(gradients, before.optimizer)
            parameters = optax.apply_updates(before.parameters, updates)
            return TrainState(parameters, optimizer_state), loss

        # A GPU would otherwise multiply with 10-bit mantissas, coarser than the errors we aim for.
        with jax.default_matmul_precision("highest"):
            return jax.lax.fori_loop(0, count, take_step, (state, jnp.zeros(())))

    return jax.jit(take_steps, donate_argnums=0)
