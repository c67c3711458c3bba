"""Fitting the MLP with Flax and Optax: streamed, resumable, and data-parallel over the local devices."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from tyndall.core import digest
from tyndall.core.errors import RunError, UserError
from tyndall.core.progress import Progress, silent
from tyndall.surrogates.base import Rows
from tyndall.surrogates.data.batches import shuffled
from tyndall.surrogates.data.blocks import Blocks, Summary
from tyndall.surrogates.mlp import MLP, MLPSettings
from tyndall.surrogates.training.checkpoint import Checkpoint
from tyndall.surrogates.training.soap import scale_by_soap

log = logging.getLogger(__name__)

_SMOOTHING = 1e-4  # The absolute loss turns quadratic below this.
_WARM_UP = 0.02
_ROWS_PER_CALL = 2**14


class Network(nn.Module):
    """The Flax twin of `MLP`, on standardised inputs and outputs."""

    hidden: Sequence[int]
    outputs: int
    shares: bool

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for width in self.hidden:
            x = nn.silu(nn.Dense(width)(x))
        x = nn.Dense(self.outputs)(x)
        return nn.softmax(x) if self.shares else x


def devices(device: str) -> list[Any]:
    """This process's JAX devices of that kind."""
    try:
        return jax.local_devices(backend=device)
    except RuntimeError:
        raise UserError(
            f'train.device is "{device}", but JAX finds no such device here. '
            'Install the cuda12 or cuda13 extra and run on a GPU node, or set device = "cpu".'
        ) from None


def fit_mlp(
    x: Rows,
    y: Rows,
    settings: MLPSettings,
    *,
    shares: bool = False,
    start_from: MLP | None = None,
    checkpoints: Path | None = None,
    progress: Progress = silent,
) -> MLP:
    """Fit (rows, outputs) targets. The learning rate warms up, then falls linearly to zero.

    Args:
        x, y: NumPy or Dask arrays. Dask arrays are streamed, a few blocks at a time.
        settings: the network and its training.
        shares: the targets are fractions of a whole, so use a softmax.
        start_from: an earlier model of the same shape, whose weights and scaling are taken over.
        checkpoints: a folder in which to keep the run's state, and from which to resume.
        progress: told the steps done.
    """
    mesh = Mesh(np.array(devices(settings.device)), ("data",))
    blocks = Blocks(x, y)
    network = Network(tuple(settings.hidden), blocks.outputs, shares)
    if start_from:
        _check_shape(start_from, network, blocks.inputs)
    summary = blocks.summary
    shift, scale = (start_from.shift, start_from.scale) if start_from else (summary.mean.copy(), summary.scale.copy())
    if shares:
        shift[blocks.inputs :], scale[blocks.inputs :] = 0.0, 1.0
    rows = int(summary.rows.sum())
    batch_size = -(-min(settings.batch_size, rows) // mesh.size) * mesh.size
    steps = settings.epochs * -(-rows // batch_size)

    optimizer = _optimizer(settings, steps)
    with jax.default_device(mesh.devices[0]):
        parameters = network.init(jax.random.key(settings.seed), jnp.zeros((1, blocks.inputs)))["params"]
        if start_from:
            parameters = {f"Dense_{i}": {"kernel": k, "bias": b} for i, (k, b) in enumerate(start_from.layers)}
        state = parameters, optimizer.init(parameters)
    run = [
        settings.model_dump(mode="json"),
        shares,
        batch_size,
        *(a.tolist() for a in (summary.rows, summary.mean, summary.scale)),
    ]
    checkpoint = Checkpoint(checkpoints, digest.of_value([run, [float(w.sum()) for w in jax.tree.leaves(parameters)]]))
    step, state = checkpoint.restore(state)
    if step:
        log.info("Resuming training at step %d of %d.", step, steps)
    state = jax.device_put(state, NamedSharding(mesh, PartitionSpec()))

    advance = _stepper(network, optimizer, settings.loss, blocks.inputs)
    stride = max(min(_ROWS_PER_CALL // batch_size, steps), 1)
    stream = shuffled(blocks, Summary(summary.rows, shift, scale), batch_size, settings.seed, step)
    progress("Training", step, steps)
    while step < steps:
        batches = next(stream)[: steps - step]
        for some in np.split(batches, range(stride, len(batches), stride)):
            padded = np.resize(some, (stride, *some.shape[1:]))  # One shape, so one compilation.
            state, loss = advance(
                state, jax.device_put(padded, NamedSharding(mesh, PartitionSpec(None, "data"))), len(some)
            )
            step += len(some)
            if not np.isfinite(loss):
                raise RunError(f"Training diverged at step {step}. Lower train.learning_rate.")
            checkpoint.offer(step, state)
            progress("Training", step, steps)

    layers = [state[0][f"Dense_{i}"] for i in range(len(settings.hidden) + 1)]
    return MLP([(np.asarray(layer["kernel"]), np.asarray(layer["bias"])) for layer in layers], shift, scale, shares)


def _check_shape(earlier: MLP, network: Network, inputs: int) -> None:
    had = [earlier.inputs, *earlier.hidden, earlier.outputs]
    wanted = [inputs, *network.hidden, network.outputs]
    if had != wanted or earlier.shares != network.shares:
        raise UserError(
            f"train.start_from has layers {had}, but this network has {wanted}. Set hidden = {earlier.hidden}, "
            "and start from a model of the same workflow."
        )


def _optimizer(settings: MLPSettings, steps: int) -> optax.GradientTransformation:
    warm_up = max(_WARM_UP * steps, 1.0)

    def rate(step: Any) -> jax.Array:
        return settings.learning_rate * jnp.minimum((step + 1) / warm_up, 1 - step / steps)

    direction = scale_by_soap() if settings.optimizer == "soap" else optax.scale_by_adam()
    return optax.chain(direction, optax.scale_by_learning_rate(rate))


def _stepper(network: Network, optimizer: optax.GradientTransformation, kind: str, inputs: int) -> Callable[..., Any]:
    """A compiled function that takes a step on each of the first `count` batches."""

    def loss(parameters: Any, batch: jax.Array) -> jax.Array:
        predicted: Any = network.apply({"params": parameters}, batch[:, :inputs])
        square = (predicted - batch[:, inputs:]) ** 2
        return jnp.mean(square if kind == "squared" else jnp.sqrt(square + _SMOOTHING**2))

    def advance(state: Any, batches: jax.Array, count: int) -> Any:
        def step(i: int, carry: Any) -> Any:
            (parameters, moments), _ = carry
            value, gradients = jax.value_and_grad(loss)(parameters, batches[i])
            updates, moments = optimizer.update(gradients, moments)
            return (optax.apply_updates(parameters, updates), moments), value

        # A GPU would otherwise multiply with 10-bit mantissas, which is coarser than the errors that we are after.
        with jax.default_matmul_precision("highest"):
            return jax.lax.fori_loop(0, count, step, (state, jnp.zeros(())))

    return jax.jit(advance, donate_argnums=0)
