"""The multilayer perceptron: its settings, and prediction in NumPy. `training.mlp` fits it.

Commands that only predict start here, so this module imports no JAX, Dask or scikit-learn.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, field_validator
from scipy import special

from tyndall.core.choices import Device
from tyndall.surrogates.arrays import AnyArray, Array, Array32
from tyndall.surrogates.base import LearnerSettings, Model, NamedArrays, Structure
from tyndall.surrogates.data.scaling import in_target_units, standardised

MAX_WEIGHTS = 10**8
_TYPICAL_INPUTS = 16  # Settings are checked before the data are seen.

Width = Annotated[int, Field(ge=1)]


class MLPSettings(LearnerSettings):
    """A multilayer perceptron with SiLU activations, trained on batches that stream from the data.

    Args:
        hidden: the width of each hidden layer.
        epochs: how many passes to make over the rows.
        batch_size: the rows in one step, which are split over the devices.
        optimizer: "soap" (Vyas et al., 2024) or "adam" (Kingma and Ba, 2015).
        learning_rate: its peak. The rate warms up, then falls linearly to zero.
        loss: the mean "absolute" or "squared" error of the standardised targets.
        seed: for the first weights and the order of the rows.
        device: "cpu" or "cuda".

    Example:
        >>> import numpy as np
        >>> from tyndall.surrogates.learners import fit
        >>> x = np.linspace(0, 1, 50)[:, None]
        >>> settings = MLPSettings(hidden=[8], epochs=400, optimizer="adam", learning_rate=0.03)
        >>> fit(x, x**2, settings).predict(np.array([[0.5]])).round(2).tolist()
        [[0.25]]
    """

    hidden: list[Width] = Field([64, 64, 64, 64], min_length=1, max_length=64)
    epochs: int = Field(100, ge=1, le=10**6)
    batch_size: int = Field(512, ge=1, le=2**20)
    optimizer: Literal["soap", "adam"] = "soap"
    learning_rate: float = Field(3e-3, gt=0, le=1)
    loss: Literal["absolute", "squared"] = "absolute"
    seed: int = Field(0, ge=0, lt=2**32)
    device: Device = "cpu"

    @field_validator("hidden")
    @classmethod
    def _fits_in_memory(cls, hidden: list[int]) -> list[int]:
        widths = [_TYPICAL_INPUTS, *hidden]
        weights = sum(fan_in * fan_out for fan_in, fan_out in pairwise(widths))
        if weights > MAX_WEIGHTS:
            raise ValueError(f"a network may have up to {MAX_WEIGHTS:,} weights")
        return hidden


class Layer(NamedTuple):
    """A dense layer, which gives `x @ kernel + bias`."""

    kernel: Array32
    bias: Array32

    def apply(self, x: Array32) -> Array32:
        """The layer's outputs, before any activation."""
        outputs = x @ self.kernel
        outputs += self.bias
        return outputs


def _silu_in_place(x: Array32) -> None:
    """SiLU(x) = x sigmoid(x) = (x/2) (1 + tanh(x/2)). NumPy's tanh is fast, and cannot overflow."""
    x *= 0.5
    x += x * np.tanh(x)


class MLP(Model):
    """Dense layers with SiLU between them, on standardised inputs.

    Attributes:
        layers: the hidden layers, then the output layer.
        shift: what standardising subtracts from each input, then from each target.
        scale: what it then divides by.
        softmax: whether a softmax makes the outputs positive, with a sum of one.
    """

    kind = "mlp"

    def __init__(self, layers: Sequence[Layer], shift: Array, scale: Array, softmax: bool) -> None:
        self.layers = list(layers)
        self.shift = shift
        self.scale = scale
        self.softmax = softmax
        self.inputs = layers[0].kernel.shape[0]
        self.outputs = layers[-1].kernel.shape[1]

    @property
    def hidden(self) -> list[int]:
        """The width of each hidden layer."""
        return [len(layer.bias) for layer in self.layers[:-1]]

    @property
    def weights(self) -> int:
        """The number of trained parameters."""
        return sum(layer.kernel.size + layer.bias.size for layer in self.layers)

    def _predict(self, x: Array) -> Array:
        activations = standardised(x, self.shift, self.scale).astype(np.float32)
        for layer in self.layers[:-1]:
            activations = layer.apply(activations)
            _silu_in_place(activations)
        outputs = self.layers[-1].apply(activations).astype(np.float64)
        if self.softmax:
            return special.softmax(outputs, axis=1)
        return in_target_units(outputs, self.shift, self.scale)

    def _state(self) -> tuple[Structure, NamedArrays]:
        arrays: dict[str, AnyArray] = {"shift": self.shift, "scale": self.scale}
        for number, layer in enumerate(self.layers):
            arrays[f"kernel_{number}"] = layer.kernel
            arrays[f"bias_{number}"] = layer.bias
        structure = {"hidden": self.hidden, "activation": "silu", "shares": self.softmax}
        return structure, arrays

    @classmethod
    def _restore(cls, structure: Structure, arrays: NamedArrays) -> Self:
        numbers = range(len(structure["hidden"]) + 1)
        layers = [Layer(arrays[f"kernel_{number}"], arrays[f"bias_{number}"]) for number in numbers]
        return cls(layers, arrays["shift"], arrays["scale"], softmax=structure["shares"])
