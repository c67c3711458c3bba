"""How a task's estimates compare with their labels, and with LEO."""

import math

import numpy as np
from numpy.typing import NDArray

from tyndall.kernels.arrays import Array
from tyndall.workflows.sp2.predictor import BesideLeo, Score, TaskNotes


def score(estimates: NDArray[np.floating], labels: NDArray[np.floating]) -> Score:
    """R², and the errors in the labels' unit."""
    residuals = estimates - labels
    mean_square = np.mean(residuals**2)
    return Score(
        r2=float(1 - mean_square / max(np.var(labels), 1e-30)),
        rmse=float(np.sqrt(mean_square)),
        mae=float(abs(residuals).mean()),
    )


def median_score(scores: list[Score]) -> Score:
    """The median of each figure over the splits."""
    return Score(
        r2=float(np.median([each.r2 for each in scores])),
        rmse=float(np.median([each.rmse for each in scores])),
        mae=float(np.median([each.mae for each in scores])),
    )


def evenly(rows: int, most: int) -> slice:
    """Picks at most `most` of the rows, at even steps."""
    return slice(None, None, math.ceil(rows / most))


def points(columns: list[NDArray[np.floating]], plotted: slice) -> list[list[float]]:
    """Some rows of these columns, rounded, for the report to plot."""
    return [column[plotted].astype(float).round(1).tolist() for column in columns]


def compared_with_leo(
    notes: TaskNotes, true_nm: NDArray[np.floating], model_nm: Array, leo_nm: NDArray[np.floating], plotted: slice
) -> TaskNotes:
    """The notes with the errors of the model and of LEO, on the particles that LEO could size."""
    sized = np.isfinite(leo_nm)
    if sized.sum() < 2:
        return notes
    beside_leo = BesideLeo(
        particles=int(sized.sum()),
        model=score(model_nm[sized], true_nm[sized]),
        leo=score(leo_nm[sized], true_nm[sized]),
    )
    leo_points = points([true_nm[sized], leo_nm[sized]], plotted)
    return notes.model_copy(update={"beside_leo": beside_leo, "leo_points": leo_points})
