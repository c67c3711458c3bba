"""The course of a training: its loss and validation error, step by step. Reading one needs no JAX."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from tyndall.core.atomic import write_text


class Point(NamedTuple):
    """Where a training stood after `step` steps.

    Attributes:
        step: how many steps had been taken.
        loss: the mean training loss since the point before.
        validation_error: the error on the validation rows, or None if there are none.
    """

    step: int
    loss: float
    validation_error: float | None = None


class History(BaseModel):
    """What one training has recorded so far. It is stored as JSON.

    Attributes:
        steps: how many steps the whole training takes.
        rows: how many rows it learns from.
        loss_name: what the loss is, in words.
        error_name: what the validation error is, in words.
        step_name: what a step is called, such as "tree" for a forest.
        points: in the order of their steps.
    """

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")

    steps: int
    rows: int
    loss_name: str
    error_name: str
    step_name: str = "step"
    points: list[Point] = []

    @property
    def is_finished(self) -> bool:
        """Whether the last step has been taken."""
        return bool(self.points) and self.points[-1].step >= self.steps

    def with_points(self, points: list[Point]) -> History:
        """The same training, with these points."""
        return self.model_copy(update={"points": list(points)})

    def point_at(self, share: float) -> Point:
        """The point at which a training with `Monitor(stop_at=share)` stops. It must have got that far."""
        return next(point for point in self.points if point.step >= share * self.steps)

    def write(self, path: Path) -> None:
        """Store the history, whole or not at all, so that another process may read it at any time."""
        path.parent.mkdir(parents=True, exist_ok=True)
        write_text(path, self.model_dump_json())

    @classmethod
    def read(cls, path: Path) -> History:
        """The history that `write` stored at `path`."""
        return cls.model_validate_json(path.read_bytes())
