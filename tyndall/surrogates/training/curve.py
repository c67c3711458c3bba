"""Gathering a run's losses into the points of its `History`."""

import math
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from tyndall.surrogates.arrays import AnyArray
from tyndall.surrogates.base import NamedArrays
from tyndall.surrogates.history import History, Point

_WRITE_INTERVAL_S = 2.0


class Curve:
    """The points of one run. Their steps are fixed beforehand, so a resumed run records the same ones.

    Args:
        blank: the run's history, with no points yet.
        most_points: how many to spread evenly over the run, if it has that many steps.
    """

    def __init__(self, blank: History, most_points: int) -> None:
        self.steps = blank.steps
        self.point_steps = sorted({math.ceil(blank.steps * share / most_points) for share in range(1, most_points + 1)})
        self._blank = blank
        self._points: list[Point] = []
        self._loss_sum = 0.0  # Since the last point.
        self._losses = 0
        self._write_due = 0.0

    def first_point_from(self, step: float) -> int:
        """The step of the first point that does not come before `step`."""
        return next(point_step for point_step in self.point_steps if point_step >= step)

    def add_losses(self, losses: Iterable[float]) -> None:
        """Count the loss of each further step."""
        for loss in losses:
            self._loss_sum += loss
            self._losses += 1

    def add_point(self, step: int, validation_error: float | None) -> None:
        """End a stretch of steps."""
        self._points.append(Point(step, self._loss_sum / self._losses, validation_error))
        self._loss_sum = 0.0
        self._losses = 0

    def write(self, path: Path) -> None:
        """Store the history so far."""
        self._blank.with_points(self._points).write(path)
        self._write_due = time.monotonic() + _WRITE_INTERVAL_S

    def write_if_due(self, path: Path) -> None:
        """A short run would otherwise spend its time on writing."""
        if time.monotonic() >= self._write_due:
            self.write(path)

    def as_arrays(self) -> dict[str, AnyArray]:
        """What a checkpoint keeps. A missing validation error is NaN."""
        return {
            "points": np.array(self._points, np.float64).reshape(-1, len(Point._fields)),
            "loss_sum": np.array(self._loss_sum),
            "losses": np.array(self._losses),
        }

    def restore(self, arrays: NamedArrays) -> None:
        """Go on from `as_arrays`."""
        self._points = [_as_point(*row) for row in arrays["points"].tolist()]
        self._loss_sum = arrays["loss_sum"].item()
        self._losses = arrays["losses"].item()


def _as_point(step: float, loss: float, validation_error: float) -> Point:
    if math.isnan(validation_error):
        return Point(int(step), loss)
    return Point(int(step), loss, validation_error)
