"""How an image classifier is trained. Apart from the networks, so that reading a job needs no JAX."""

from typing import Literal

from pydantic import Field

from tyndall.core.choices import Device
from tyndall.surrogates.base import LearnerSettings


class Schedule(LearnerSettings):
    """`sgd` has a momentum of 0.9. If `balanced`, every class weighs the same, however rare."""

    epochs: int = Field(20, ge=1, le=10**4)
    batch_size: int = Field(64, ge=1, le=4096)
    learning_rate: float = Field(1e-3, gt=0, le=1)
    optimizer: Literal["adam", "sgd"] = "adam"
    balanced: bool = True
    seed: int = Field(0, ge=0, lt=2**32)
    device: Device = "cpu"
