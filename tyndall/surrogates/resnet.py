"""ResNet-18 (He et al. 2016) in Flax, for transfer learning from ImageNet weights in timm's layout."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

import flax.linen as nn
import jax
import numpy as np
import safetensors
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict
from numpy.typing import NDArray

from tyndall.core.errors import UserError
from tyndall.core.progress import Progress, silent
from tyndall.surrogates.base import Model
from tyndall.surrogates.cnn import descend, in_batches
from tyndall.surrogates.logistic import fit_logistic
from tyndall.surrogates.training.schedule import Schedule

_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406], np.float32), np.array([0.229, 0.224, 0.225], np.float32)
_BLOCKS = [
    (f"layer{stage}_{block}", 32 << stage, 2 if stage > 1 and not block else 1)
    for stage in (1, 2, 3, 4)
    for block in (0, 1)
]
_HEAD_FREEDOM = 0.01  # There are usually more features than labelled rows.
_BATCH = 16


class _Normalised(nn.Module):
    """A convolution and its batch normalisation, whose statistics are frozen into `scale` and `bias`."""

    width: int
    size: int
    stride: int = 1

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        # "SAME" padding would differ from PyTorch's at a stride of 2.
        x = nn.Conv(self.width, (self.size, self.size), self.stride, self.size // 2, use_bias=False, name="conv")(x)
        return x * self.param("scale", nn.initializers.ones, self.width) + self.param(
            "bias", nn.initializers.zeros, self.width
        )


class _Block(nn.Module):
    width: int
    stride: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        path = _Normalised(self.width, 3, name="second")(
            nn.relu(_Normalised(self.width, 3, self.stride, name="first")(x))
        )
        return nn.relu(path + (_Normalised(self.width, 1, self.stride, name="shortcut")(x) if self.stride > 1 else x))


class Body(nn.Module):
    """From RGB images between 0 and 1, of any size, up to the last block."""

    image_size: int

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        x = jax.image.resize(images, (len(images), self.image_size, self.image_size, 3), "linear")
        x = nn.relu(_Normalised(64, 7, 2, name="stem")((x - _MEAN) / _DEVIATION))
        x = nn.max_pool(x, (3, 3), (2, 2), ((1, 1), (1, 1)))
        for name, width, stride in _BLOCKS[:-1]:
            x = _Block(width, stride, name=name)(x)
        return x


class Top(nn.Module):
    """The last block and the head. With no classes it gives the 512 pooled features."""

    classes: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        x = _Block(*_BLOCKS[-1][1:], name=_BLOCKS[-1][0])(x).mean(axis=(1, 2))
        return nn.Dense(self.classes, name="head")(x) if self.classes else x


@partial(jax.jit, static_argnums=0)
def _apply(network: nn.Module, parameters: Any, x: jax.Array) -> Any:
    return network.apply({"params": parameters}, x)


def read_weights(path: Path) -> dict[str, NDArray]:
    """Our arrays from a safetensors file of timm's or torchvision's, whose kernels are OIHW."""
    layers = {"stem": ("conv1", "bn1")}
    for name, _, stride in _BLOCKS:
        parts = {"first": ("conv1", "bn1"), "second": ("conv2", "bn2")} | (
            {"shortcut": ("downsample.0", "downsample.1")} if stride > 1 else {}
        )
        layers |= {
            f"{name}/{part}": (f"{name.replace('_', '.')}.{conv}", f"{name.replace('_', '.')}.{norm}")
            for part, (conv, norm) in parts.items()
        }
    try:
        stored = safetensors.numpy.load_file(path)
        arrays = {"head/kernel": stored["fc.weight"].T, "head/bias": stored["fc.bias"]}
        for ours, (conv, norm) in layers.items():
            scale = stored[f"{norm}.weight"] / np.sqrt(stored[f"{norm}.running_var"] + 1e-5)
            arrays[f"{ours}/conv/kernel"] = stored[f"{conv}.weight"].transpose(2, 3, 1, 0)
            arrays[f"{ours}/scale"] = scale
            arrays[f"{ours}/bias"] = stored[f"{norm}.bias"] - scale * stored[f"{norm}.running_mean"]
        if "layer1.2.conv1.weight" in stored:
            raise KeyError("it has more blocks")
    except (OSError, safetensors.SafetensorError, KeyError, TypeError) as error:
        raise UserError(f"{path} is not a safetensors file of ResNet-18 ({error}).") from None
    return {name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}


class ResNet(Model):
    """Its inputs are flattened RGB images of `shape`, which it stretches to `image_size` on each side."""

    kind = "resnet18"

    def __init__(self, arrays: Mapping[str, NDArray], shape: tuple[int, ...], image_size: int) -> None:
        self.arrays, self.shape, self.image_size = dict(arrays), shape, image_size
        self.inputs, self.outputs = int(np.prod(shape)), len(arrays["head/bias"])
        self.classes = list(range(self.outputs))

    def _run(self, network: nn.Module, x: NDArray, dtype: Any = np.float32) -> NDArray:
        parameters = jax.device_put(unflatten_dict(self.arrays, "/"))
        return in_batches(lambda part: _apply(network, parameters, part.astype(np.float32)).astype(dtype), x, _BATCH)

    def body(self, images: NDArray, dtype: Any = np.float32) -> NDArray:
        """The frozen part's output, which training needs only once for each image."""
        return self._run(Body(self.image_size), images, dtype)

    def logits(self, body: NDArray) -> NDArray:
        return self._run(Top(self.outputs), body)

    def pooled(self, body: NDArray) -> NDArray:
        return self._run(Top(0), body)

    def _predict(self, x: NDArray[np.float64]) -> NDArray:
        return np.asarray(jax.nn.softmax(self.logits(self.body(x.reshape(-1, *self.shape)))))

    def _state(self) -> tuple[dict[str, Any], dict[str, NDArray]]:
        return {"shape": self.shape, "image_size": self.image_size}, self.arrays

    @classmethod
    def _restore(cls, structure: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> Self:
        return cls(arrays, tuple(structure["shape"]), structure["image_size"])


def fit_resnet(
    start: ResNet,
    body: NDArray,
    pooled: NDArray,
    y: NDArray,
    classes: int,
    schedule: Schedule | None,
    checkpoints: Path | None = None,
    progress: Progress = silent,
) -> ResNet:
    """Fit a new head to the images' `pooled` features. With a `schedule`, train it further with the last block."""
    head = fit_logistic(pooled.astype(float), y, classes, _HEAD_FREEDOM)
    kernel = head.layers[0][0] / head.scale[:, None]
    arrays = start.arrays | {
        "head/kernel": kernel.astype(np.float32),
        "head/bias": (head.layers[0][1] - head.shift @ kernel).astype(np.float32),
    }
    if schedule:
        top = unflatten_dict(
            {name: array for name, array in arrays.items() if name.startswith((_BLOCKS[-1][0], "head"))}, "/"
        )
        top = descend(
            Top(classes), top, body, y, lambda rows, _: rows.astype(np.float32), schedule, checkpoints, progress
        )
        arrays |= {name: np.asarray(array) for name, array in flatten_dict(top, sep="/").items()}
    return ResNet(arrays, start.shape, start.image_size)
