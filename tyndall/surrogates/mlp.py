"""The multilayer perceptron: its settings, and prediction in NumPy. `mlp_training` fits it."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator
from scipy import special

from tyndall.core.choices import Device
from tyndall.surrogates.base import LearnerSettings, Model

MAX_WEIGHTS = 10**8


class MLPSettings(LearnerSettings):
    """docs/jobs.md explains each key."""

    hidden: list[Annotated[int, Field(ge=1)]] = Field([64, 64, 64, 64], min_length=1, max_length=64)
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
        if sum(a * b for a, b in zip([16, *hidden], hidden, strict=False)) > MAX_WEIGHTS:
            raise ValueError(f"a network may have up to {MAX_WEIGHTS:,} weights")
        return hidden


class MLP(Model):
    """SiLU layers on standardised inputs. With `shares`, a softmax makes the outputs positive with a sum of one.

    `shift` and `scale` standardise the inputs and then the outputs. `layers` are (kernel, bias) pairs.
    """

    kind = "mlp"

    def __init__(self, layers: Sequence[tuple[NDArray, NDArray]], shift: NDArray, scale: NDArray, shares: bool) -> None:
        self.layers, self.shift, self.scale, self.shares = list(layers), shift, scale, shares
        self.inputs, self.outputs = layers[0][0].shape[0], layers[-1][0].shape[1]

    @property
    def hidden(self) -> list[int]:
        return [len(bias) for _, bias in self.layers[:-1]]

    @property
    def weights(self) -> int:
        return sum(kernel.size + bias.size for kernel, bias in self.layers)

    def _predict(self, x: NDArray[np.float64]) -> NDArray:
        h = ((x - self.shift[: self.inputs]) / self.scale[: self.inputs]).astype(np.float32)
        for kernel, bias in self.layers[:-1]:
            h = h @ kernel
            h += bias
            h *= 0.5
            h += h * np.tanh(h)  # SiLU. NumPy's tanh is vectorised, and cannot overflow.
        out = (h @ self.layers[-1][0] + self.layers[-1][1]).astype(np.float64)
        return (
            special.softmax(out, axis=1) if self.shares else out * self.scale[self.inputs :] + self.shift[self.inputs :]
        )

    def _state(self) -> tuple[dict[str, Any], dict[str, NDArray]]:
        arrays = {"shift": self.shift, "scale": self.scale}
        for number, (kernel, bias) in enumerate(self.layers):
            arrays |= {f"kernel_{number}": kernel, f"bias_{number}": bias}
        return {"hidden": self.hidden, "activation": "silu", "shares": self.shares}, arrays

    @classmethod
    def _restore(cls, structure: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> Self:
        layers = [(arrays[f"kernel_{i}"], arrays[f"bias_{i}"]) for i in range(len(structure["hidden"]) + 1)]
        return cls(layers, arrays["shift"], arrays["scale"], structure["shares"])
