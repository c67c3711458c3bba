"""The `[database]` and `[train]` tables of a coating job."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from tyndall.core.choices import Device
from tyndall.surrogates.mlp import MLPSettings
from tyndall.workflows.coating.box import Box
from tyndall.workflows.workflow import DatabaseSettings, Stage


class SlabSettings(DatabaseSettings):
    """`[database]`: which slabs to draw, and how to label them.

    Attributes:
        solver: the transport solver that gives the labels.
        photons: for each slab, by Monte Carlo.
        tolerance: the absolute error that adding-doubling aims for.
        box: the range of the slabs.
        device: where Monte Carlo runs.
    """

    solver: Literal["monte-carlo", "adding-doubling"] = "monte-carlo"
    photons: int = Field(30_000, ge=2, le=10**9)
    tolerance: float = Field(5e-5, ge=1e-7, le=1e-2)
    box: Box = Box()
    device: Device = "cpu"

    @model_validator(mode="after")
    def _solver_has_the_device(self) -> Self:
        if self.uses_gpu and self.solver != "monte-carlo":
            raise ValueError(f'{self.solver} runs on the CPU, so its device cannot be "cuda"')
        return self


class TrainSettings(MLPSettings):
    """`[train]`: the network's own settings, and these.

    Attributes:
        holdout: the fraction of the rows that is kept for testing.
        start_from: the `model/` folder of an earlier job, to train further.
    """

    model: Literal["mlp"] = "mlp"
    holdout: float = Field(0.05, ge=0, le=0.9)
    start_from: Path | None = None


SlabStage = Stage[SlabSettings, TrainSettings]
