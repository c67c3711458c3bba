"""ResNet-18 (He et al., 2016) in Flax, for transfer learning from ImageNet weights.

The network is cut before its last block. The `Body` stays frozen, so it sees each image once, and
only the `Top` is trained.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import flax.linen as nn
import jax
import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import DTypeLike

from tyndall.core.choices import Device
from tyndall.core.errors import UserError
from tyndall.core.progress import Progress, silent
from tyndall.surrogates.arrays import AnyArray, Array, Array32, Floats, Labels
from tyndall.surrogates.base import Model, NamedArrays, Structure
from tyndall.surrogates.cnn import as_arrays, as_parameters, in_batches
from tyndall.surrogates.jax_devices import running_on
from tyndall.surrogates.logistic import fit_logistic
from tyndall.surrogates.training.images import train_classifier
from tyndall.surrogates.training.monitor import UNWATCHED, Monitor
from tyndall.surrogates.training.run import Parameters
from tyndall.surrogates.training.schedule import Schedule
from tyndall.surrogates.training.team import ALONE, Team


class _BlockShape(NamedTuple):
    name: str
    channels: int
    stride: int


_BLOCKS = (
    _BlockShape("layer1_0", channels=64, stride=1),
    _BlockShape("layer1_1", channels=64, stride=1),
    _BlockShape("layer2_0", channels=128, stride=2),
    _BlockShape("layer2_1", channels=128, stride=1),
    _BlockShape("layer3_0", channels=256, stride=2),
    _BlockShape("layer3_1", channels=256, stride=1),
    _BlockShape("layer4_0", channels=512, stride=2),
    _BlockShape("layer4_1", channels=512, stride=1),
)
_LAST_BLOCK = _BLOCKS[-1]

# Of red, green and blue. The pretrained weights expect images that are standardised by these.
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)

_BATCH_NORM_EPSILON = 1e-5
_HEAD_INVERSE_REGULARISATION = 0.01  # There are usually more features than labelled rows.
_PREDICTION_BATCH = 16


class _ConvNorm(nn.Module):
    """A convolution and its batch normalisation, which is frozen into a `scale` and a `bias`."""

    channels: int
    size: int
    stride: int = 1

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        convolution = nn.Conv(
            self.channels,
            kernel_size=(self.size, self.size),
            strides=self.stride,
            padding=self.size // 2,  # "SAME" would differ from PyTorch's at a stride of 2.
            use_bias=False,
            name="conv",
        )
        scale = self.param("scale", nn.initializers.ones, self.channels)
        bias = self.param("bias", nn.initializers.zeros, self.channels)
        return convolution(x) * scale + bias


class _ResidualBlock(nn.Module):
    """Two 3 x 3 convolutions, added to their input. A block that halves the image projects it."""

    channels: int
    stride: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        residual = nn.relu(_ConvNorm(self.channels, size=3, stride=self.stride, name="first")(x))
        residual = _ConvNorm(self.channels, size=3, name="second")(residual)
        shortcut = x
        if self.stride > 1:
            shortcut = _ConvNorm(self.channels, size=1, stride=self.stride, name="shortcut")(x)
        return nn.relu(residual + shortcut)


class Body(nn.Module):
    """From RGB images between 0 and 1, of any size, up to the last block."""

    image_size: int

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        x = jax.image.resize(images, (len(images), self.image_size, self.image_size, 3), "linear")
        x = (x - _IMAGENET_MEAN) / _IMAGENET_DEVIATION
        x = nn.relu(_ConvNorm(channels=64, size=7, stride=2, name="stem")(x))
        x = nn.max_pool(x, window_shape=(3, 3), strides=(2, 2), padding=((1, 1), (1, 1)))
        for block in _BLOCKS[:-1]:
            x = _ResidualBlock(block.channels, block.stride, name=block.name)(x)
        return x


class Top(nn.Module):
    """The last block and the head, which gives logits. With no classes, the 512 pooled features."""

    classes: int | None

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        x = _ResidualBlock(_LAST_BLOCK.channels, _LAST_BLOCK.stride, name=_LAST_BLOCK.name)(x)
        pooled = x.mean(axis=(1, 2))
        if self.classes is None:
            return pooled
        return nn.Dense(self.classes, name="head")(pooled)


@partial(jax.jit, static_argnames="network")
def _apply(network: nn.Module, parameters: Parameters, x: jax.Array) -> Any:
    return network.apply({"params": parameters}, x)


class ResNet(Model):
    """A ResNet-18 classifier. `predict` takes a flattened RGB image, between 0 and 1, in each row.

    `predict` runs on the CPU. Its steps, `body`, `pooled` and `logits`, also take a `device`.

    Args:
        arrays: the weights, as `read_weights` gives them.
        shape: an image's height and width in pixels, and its 3 channels.
        image_size: the side in pixels of the square to which each image is stretched.
    """

    kind = "resnet18"

    def __init__(self, arrays: NamedArrays, shape: tuple[int, ...], image_size: int) -> None:
        self.arrays = dict(arrays)
        self.shape = shape
        self.image_size = image_size
        self.inputs = math.prod(shape)
        self.outputs = len(arrays["head/bias"])
        self.classes = list(range(self.outputs))

    def body(self, images: AnyArray, dtype: DTypeLike = np.float32, device: Device = "cpu") -> Floats:
        """The frozen part's output for (rows, height, width, 3) images, kept as `dtype`."""
        return self._run(Body(self.image_size), images, device, dtype)

    def pooled(self, body: Floats, device: Device = "cpu") -> Array32:
        """The (rows, 512) features that the head sees, from the output of `body`."""
        return self._run(Top(classes=None), body, device)

    def logits(self, body: Floats, device: Device = "cpu") -> Array32:
        """The (rows, classes) logits, from the output of `body`."""
        return self._run(Top(self.outputs), body, device)

    def _run(self, network: nn.Module, x: AnyArray, device: Device, dtype: DTypeLike = np.float32) -> AnyArray:
        def on_batch(parameters: Parameters, batch: AnyArray) -> jax.Array:
            return _apply(network, parameters, batch.astype(np.float32)).astype(dtype)

        with running_on(device):
            parameters = jax.device_put(as_parameters(self.arrays))
            return in_batches(partial(on_batch, parameters), x, _PREDICTION_BATCH)

    def _predict(self, x: Array) -> Array32:
        images = x.reshape(-1, *self.shape)
        logits = self.logits(self.body(images))
        with running_on("cpu"):
            return np.asarray(jax.nn.softmax(logits))

    def _state(self) -> tuple[Structure, NamedArrays]:
        return {"shape": self.shape, "image_size": self.image_size}, self.arrays

    @classmethod
    def _restore(cls, structure: Structure, arrays: NamedArrays) -> Self:
        return cls(arrays, tuple(structure["shape"]), structure["image_size"])


def fit_resnet(
    start: ResNet,
    body: Floats,
    pooled: Floats,
    y: Labels,
    classes: int,
    schedule: Schedule | None,
    checkpoints: Path | None = None,
    progress: Progress = silent,
    monitor: Monitor = UNWATCHED,
    team: Team = ALONE,
) -> ResNet:
    """Teach a pretrained ResNet-18 (He et al., 2016) new classes.

    A new head is fitted by logistic regression. With a `schedule`, it is then trained further
    together with the last block.

    Args:
        start: the pretrained network, such as `ResNet(read_weights(path), (32, 32, 3), 224)`.
        body: `start.body(images)`. Only a `schedule` needs it.
        pooled: `start.pooled(body)`.
        y: each image's class, counted from 0.
        classes: how many classes there are.
        schedule: how to train the last block, or None to leave it as it is.
        checkpoints: a folder in which to keep that training's state, and from which to resume.
        progress: told its steps done.
        monitor: watches that training. Its validation rows are outputs of `start.body`, and their classes.
        team: the processes that share the training, all of which make this same call.

    Returns:
        A model that predicts (rows, classes) probabilities from flattened images.

    Example:
        Fitting a head alone reads no pretrained weights, so made-up features can show it.

        >>> import numpy as np
        >>> start = ResNet({"head/bias": np.zeros(1000)}, shape=(32, 32, 3), image_size=224)
        >>> y = np.array([0, 1, 0, 1])
        >>> pooled = np.random.default_rng(0).normal(size=(4, 512)) + y[:, None]
        >>> model = fit_resnet(start, np.empty(0), pooled, y, classes=2, schedule=None)
        >>> logits = pooled @ model.arrays["head/kernel"] + model.arrays["head/bias"]
        >>> logits.argmax(axis=1).tolist()
        [0, 1, 0, 1]
    """
    arrays = start.arrays | _fit_head(pooled, y, classes)
    if schedule:
        parameters = as_parameters(arrays)
        top = {name: parameters[name] for name in (_LAST_BLOCK.name, "head")}
        trained = train_classifier(
            Top(classes),
            top,
            body,
            y,
            prepare=_as_float32,
            schedule=schedule,
            checkpoints=checkpoints,
            progress=progress,
            monitor=monitor,
            team=team,
        )
        arrays |= as_arrays(trained)
    return ResNet(arrays, start.shape, start.image_size)


def _fit_head(pooled: Floats, y: Labels, classes: int) -> dict[str, Array32]:
    """A logistic regression as one dense layer, with the standardising folded into its weights."""
    regression = fit_logistic(pooled.astype(float), y, classes, _HEAD_INVERSE_REGULARISATION)
    [layer] = regression.layers
    kernel = layer.kernel / regression.scale[:, None]
    bias = layer.bias - regression.shift @ kernel
    return {"head/kernel": kernel.astype(np.float32), "head/bias": bias.astype(np.float32)}


def _as_float32(rows: AnyArray, random: np.random.Generator | None) -> Array32:
    return rows.astype(np.float32)


def read_weights(path: Path) -> dict[str, Array32]:
    """Read pretrained weights for `ResNet`.

    Args:
        path: a safetensors file of ResNet-18, in the layout of timm and torchvision.

    Returns:
        The arrays under our names, with each batch normalisation frozen into a scale and a bias.

    Raises:
        UserError: if the file is missing, or holds anything else.

    Example:
        >>> import numpy as np
        >>> import safetensors.numpy
        >>> safetensors.numpy.save_file({"embedding": np.zeros(3)}, "other.safetensors")
        >>> read_weights(Path("other.safetensors"))
        Traceback (most recent call last):
        tyndall.core.errors.UserError: other.safetensors is not a safetensors file of ResNet-18 ...
    """
    try:
        arrays = _from_pytorch(safetensors.numpy.load_file(path))
    except (OSError, safetensors.SafetensorError, KeyError, TypeError) as error:
        raise UserError(f"{path} is not a safetensors file of ResNet-18 ({error}).") from None
    return {name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}


def _from_pytorch(stored: NamedArrays) -> dict[str, Floats]:
    arrays = {"head/kernel": stored["fc.weight"].T, "head/bias": stored["fc.bias"]}
    for ours, convolution, norm in _pytorch_names():
        # Batch normalisation is weight (x - mean) / sqrt(variance + epsilon) + bias.
        deviation = np.sqrt(stored[f"{norm}.running_var"] + _BATCH_NORM_EPSILON)
        scale = stored[f"{norm}.weight"] / deviation
        # PyTorch's kernels are (out, in, height, width), and Flax's (height, width, in, out).
        arrays[f"{ours}/conv/kernel"] = stored[f"{convolution}.weight"].transpose(2, 3, 1, 0)
        arrays[f"{ours}/scale"] = scale
        arrays[f"{ours}/bias"] = stored[f"{norm}.bias"] - scale * stored[f"{norm}.running_mean"]
    if "layer1.2.conv1.weight" in stored:  # A deeper ResNet has all of the names above too.
        raise KeyError("it has more blocks")
    return arrays


def _pytorch_names() -> Iterator[tuple[str, str, str]]:
    """Our name for each `_ConvNorm`, and PyTorch's for its convolution and its normalisation."""
    yield "stem", "conv1", "bn1"
    for block in _BLOCKS:
        theirs = block.name.replace("_", ".")
        yield f"{block.name}/first", f"{theirs}.conv1", f"{theirs}.bn1"
        yield f"{block.name}/second", f"{theirs}.conv2", f"{theirs}.bn2"
        if block.stride > 1:
            yield f"{block.name}/shortcut", f"{theirs}.downsample.0", f"{theirs}.downsample.1"
