"""The learning rate of every network, and the settings of an image classifier's training.

These are apart from the loops, so that reading a job needs no JAX.
"""

from __future__ import annotations

from types import ModuleType
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from tyndall.core.choices import Device
from tyndall.surrogates.base import LearnerSettings

if TYPE_CHECKING:
    from jax.typing import ArrayLike


class Schedule(LearnerSettings):
    """How an image classifier is trained. `cnn.fit_cnn` shows it in use.

    Args:
        epochs: how many passes to make over the images.
        batch_size: the images in one step.
        learning_rate: its peak. The rate warms up, then falls linearly to zero.
        optimizer: "adam", or "sgd" with a momentum of 0.9.
        balanced: whether every class weighs the same in the loss, however rare.
        seed: for the order of the images, and for their random variations.
        device: "cpu" or "cuda".
    """

    epochs: int = Field(20, ge=1, le=10**4)
    batch_size: int = Field(64, ge=1, le=4096)
    learning_rate: float = Field(1e-3, gt=0, le=1)
    optimizer: Literal["adam", "sgd"] = "adam"
    balanced: bool = True
    seed: int = Field(0, ge=0, lt=2**32)
    device: Device = "cpu"


def learning_rate_at(
    step: ArrayLike,
    peak: float,
    warm_up_steps: float,
    steps: int,
    xp: ModuleType = np,
) -> ArrayLike:
    """The learning rate: it rises linearly while warming up, then falls linearly to zero.

    Args:
        step: how many steps have been taken.
        peak: the rate that the rise aims for, and that the fall would have at step 0.
        warm_up_steps: how long the rise would take to reach `peak`.
        steps: the length of the whole run.
        xp: `numpy`, or `jax.numpy` inside compiled code.
    """
    rising = (step + 1) / warm_up_steps
    falling = 1 - step / steps
    return peak * xp.minimum(rising, falling)
