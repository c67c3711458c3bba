"""`[database.grow]`, and what a workflow gives the job machinery so that its database can grow in rounds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pydantic import BaseModel, Field

from tyndall.io.config import Settings
from tyndall.kernels.arrays import Array

if TYPE_CHECKING:
    import xarray as xr

    from tyndall.surrogates.mlp import MLPSettings

VALIDATION_SHARE = 0.15
"""Of the rows that are not test rows, this share is uniform too, and judges the stated error."""

MAX_HOLDOUT = 0.5
"""The largest share of test rows that leaves enough others to choose."""

FEWEST_VALIDATION_ROWS = 50
"""Fewer say too little of a model's error to stop the growth."""

MEASURE_NAMES = {"worst": "worst", "rms": "RMS", "mean": "mean"}
"""Each `measure`, as a sentence writes it."""

GOAL_KEYS = {"error", "measure"}
"""The keys of `[database.grow]` that may change between runs. They say how far to go, and decide no row."""


class GrowSettings(Settings):
    """`[database.grow]`: draw the rows in rounds, each where the model is least sure.

    Attributes:
        error: stop once the error on the validation rows is no more than this. Without it, stop at `samples`.
        measure: which error that is.
        first_rows: the rows of round 0, which are all uniform.
        factor: how many times larger each round makes the database.
        holdout: the share of the rows that stays uniform for testing. By default, `train.holdout` at the first run.
    """

    error: float | None = Field(None, gt=0)
    measure: Literal["worst", "rms", "mean"] = "worst"
    first_rows: int = Field(256, ge=64, le=2**32)
    factor: float = Field(1.5, ge=1.1, le=4)
    holdout: float | None = Field(None, ge=0, le=MAX_HOLDOUT)

    def is_met_by(self, errors: Mapping[str, float]) -> bool:
        """Whether those errors on the validation rows stop the growth."""
        if self.error is None or errors["rows"] < FEWEST_VALIDATION_ROWS:
            return False
        return errors[self.measure] <= self.error


class Inputs(NamedTuple):
    """Some rows, as a network sees them.

    Attributes:
        features: (rows, inputs of the network).
        error_scale: (rows, outputs). An error of the network times this is the error that users see.
    """

    features: Array
    error_scale: Array


@dataclass(frozen=True)
class Growth:
    """How a workflow's database grows. A point is a row of numbers from 0 to 1, which the design turns into inputs.

    The workflow's `simulate` must also take an optional last argument, `points`: one for each row of the block.

    Attributes:
        dimensions: (database settings) -> how many numbers a point has.
        inputs_at: (database settings, points) -> what the network would see of rows at those points.
        examples: (database settings, stored rows) -> their inputs, and their targets. A failed row's are NaN.
        network: (train settings) -> the network that is trained after each round.
        softmax: whether the targets are shares of a whole.
    """

    dimensions: Callable[[Any], int]
    inputs_at: Callable[[Any, Array], Inputs]
    examples: "Callable[[Any, xr.Dataset], tuple[Inputs, Array]]"
    network: "Callable[[Any], MLPSettings]"
    softmax: bool = False


def check_uniform(reserved: float, train: BaseModel) -> None:
    """Raise a `ValueError` if `[train]` would test or validate on rows that a model chose.

    `reserved` is the share of a grown database's rows that are uniform test rows.
    """
    limits = {"holdout": reserved, "validation": VALIDATION_SHARE}
    for key, limit in limits.items():
        share = getattr(train, key, None)
        if share is not None and share > limit:
            raise ValueError(
                f"train.{key} is {share:g}, but the growth keeps only a share of {limit:g} uniform for that. The other "
                f"rows crowd where the model is poor, and cannot score it. Set train.{key} to {limit:g} or less"
            )
