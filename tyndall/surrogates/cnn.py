"""A small convolutional classifier in Flax, and the training loop that it shares with ResNet."""

import logging
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.traverse_util import flatten_dict, unflatten_dict
from numpy.typing import NDArray

from tyndall.core import digest
from tyndall.core.errors import RunError
from tyndall.core.progress import Progress, silent
from tyndall.surrogates.base import Model, Rows
from tyndall.surrogates.training.checkpoint import Checkpoint
from tyndall.surrogates.training.mlp import devices
from tyndall.surrogates.training.schedule import Schedule

log = logging.getLogger(__name__)

Prepare = Callable[[NDArray, np.random.Generator], NDArray]
"""Turns a batch of stored rows into a network's inputs, and may vary them at random."""

_WIDTHS, _STRIDES = (16, 32, 48, 64, 64), (1, 2, 2, 2, 1)
_WINDOW_ROWS = 2**14
_BATCH = 64


class Network(nn.Module):
    classes: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for width, stride in zip(_WIDTHS, _STRIDES, strict=True):
            x = nn.relu(nn.Conv(width, (3, 3), stride, padding=1, kernel_init=nn.initializers.he_normal())(x))
        x = jnp.concatenate([x.mean(axis=(1, 2)), x.max(axis=(1, 2))], axis=1)
        return nn.Dense(self.classes, name="head")(nn.relu(nn.Dense(_WIDTHS[-1])(x)))


def in_batches(function: Callable[[NDArray], Any], x: NDArray, size: int = _BATCH) -> NDArray:
    """A compiled function over rows, padded to one shape so that it compiles once."""
    starts = range(0, len(x), size)
    parts = [np.asarray(function(np.resize(x[start : start + size], (size, *x.shape[1:])))) for start in starts]
    return np.concatenate(parts)[: len(x)]


@partial(jax.jit, static_argnums=0)
def _chances(network: Network, parameters: Any, images: jax.Array) -> jax.Array:
    return jax.nn.softmax(network.apply({"params": parameters}, images))  # type: ignore[arg-type]


class CNN(Model):
    """Its inputs are flattened images of `shape`: height, width and channels."""

    kind = "cnn"

    def __init__(self, arrays: Mapping[str, NDArray], shape: tuple[int, ...]) -> None:
        self.arrays, self.shape = dict(arrays), shape
        self.inputs, self.outputs = int(np.prod(shape)), len(arrays["head/bias"])
        self.classes = list(range(self.outputs))

    def _predict(self, x: NDArray[np.float64]) -> NDArray:
        chances = partial(_chances, Network(self.outputs), unflatten_dict(self.arrays, "/"))
        return in_batches(chances, x.astype(np.float32).reshape(-1, *self.shape))

    def _state(self) -> tuple[dict[str, Any], dict[str, NDArray]]:
        return {"shape": self.shape}, self.arrays

    @classmethod
    def _restore(cls, structure: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> Self:
        return cls(arrays, tuple(structure["shape"]))

    @classmethod
    def untrained(cls, shape: tuple[int, ...], classes: int, seed: int) -> Self:
        parameters = jax.jit(Network(classes).init)(jax.random.key(seed), jnp.zeros((1, *shape)))["params"]
        return cls({name: np.asarray(array) for name, array in flatten_dict(parameters, sep="/").items()}, shape)

    def with_classes(self, shares: NDArray) -> Self:
        """A start for other classes: each new one is a mixture of the old, by the (old, new) `shares`."""
        head = {name: (self.arrays[name] @ shares).astype(np.float32) for name in ("head/kernel", "head/bias")}
        return type(self)(self.arrays | head, self.shape)


def fit_cnn(
    start: CNN,
    x: Rows,
    y: NDArray,
    prepare: Prepare,
    schedule: Schedule,
    checkpoints: Path | None = None,
    progress: Progress = silent,
) -> CNN:
    """Go on training `start` on labels from 0. Dask rows are streamed."""
    parameters = unflatten_dict(start.arrays, "/")
    trained = descend(Network(start.outputs), parameters, x, y, prepare, schedule, checkpoints, progress)
    return CNN({name: np.asarray(array) for name, array in flatten_dict(trained, sep="/").items()}, start.shape)


def _batches(
    x: Rows, schedule: Schedule, size: int, done: int
) -> Iterator[tuple[NDArray, NDArray, np.random.Generator]]:
    """Each batch's rows, their numbers and its own random stream. A window of rows is in memory at a time."""
    windows, step = np.array_split(np.arange(len(x)), -(-len(x) // _WINDOW_ROWS)), 0
    for epoch in range(schedule.epochs):
        random = np.random.default_rng([schedule.seed, epoch])
        for window in (windows[i] for i in random.permutation(len(windows))):
            batches, loaded = np.resize(random.permutation(len(window)), (-(-len(window) // size), size)), None
            for batch in batches:
                if (step := step + 1) > done:
                    loaded = np.asarray(x[window[0] : window[-1] + 1]) if loaded is None else loaded
                    yield loaded[batch], window[batch], np.random.default_rng([schedule.seed, epoch, step])


@partial(jax.jit, static_argnums=(0, 1))
def _step(
    network: nn.Module, method: str, state: Any, rate: float, images: jax.Array, labels: jax.Array, weights: jax.Array
) -> Any:
    def loss(parameters: Any) -> jax.Array:
        logits: Any = network.apply({"params": parameters}, images)
        return jnp.mean(weights * optax.softmax_cross_entropy_with_integer_labels(logits, labels))

    value, gradients = jax.value_and_grad(loss)(state[0])
    updates, moments = _direction(method).update(gradients, state[1])
    return (jax.tree.map(lambda weight, update: weight - rate * update, state[0], updates), moments), value


def _direction(method: str) -> optax.GradientTransformation:
    return optax.chain(optax.clip_by_global_norm(5.0), optax.scale_by_adam() if method == "adam" else optax.trace(0.9))


def descend(
    network: nn.Module,
    parameters: Any,
    x: Rows,
    y: NDArray,
    prepare: Prepare,
    schedule: Schedule,
    checkpoints: Path | None = None,
    progress: Progress = silent,
) -> Any:
    """Minimise the cross-entropy. The rate warms up, then falls linearly to zero."""
    size, counts = schedule.batch_size, np.bincount(y)
    weights = (len(y) / np.count_nonzero(counts) / np.maximum(counts, 1)).astype(np.float32) ** int(schedule.balanced)
    steps = schedule.epochs * sum(-(-len(part) // size) for part in np.array_split(y, -(-len(y) // _WINDOW_ROWS)))
    run = [
        schedule.model_dump(),
        counts.tolist(),
        int(y @ np.arange(len(y))),
        [float(np.sum(w)) for w in jax.tree.leaves(parameters)],
    ]
    checkpoint = Checkpoint(checkpoints, digest.of_value(run))
    with jax.default_device(devices(schedule.device)[0]):
        done, state = checkpoint.restore((parameters, _direction(schedule.optimizer).init(parameters)))
        if done:
            log.info("Resuming training at step %d of %d.", done, steps)
        for step, (rows, numbers, random) in enumerate(_batches(x, schedule, size, done), start=done + 1):
            rate = schedule.learning_rate * min(step / (0.03 * steps + 1), 1 - (step - 1) / steps)
            state, loss = _step(
                network, schedule.optimizer, state, rate, prepare(rows, random), y[numbers], weights[y[numbers]]
            )
            if step % 16 == 0 or step == steps:
                if not np.isfinite(loss):
                    raise RunError(f"Training diverged at step {step}. Lower train.learning_rate.")
                checkpoint.offer(step, state)
                progress("Training", step, steps)
    return state[0]
