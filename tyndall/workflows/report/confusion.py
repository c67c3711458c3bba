"""How a classifier's hits and misses are shown in a report."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from tyndall.kernels.arrays import Array

_DARK_CELL = 0.6


def class_table(counts: ArrayLike, names: Sequence[str]) -> pd.DataFrame:
    """Precision, recall and F1, from counts by (true, predicted) class."""
    counts = np.asarray(counts, float)
    hits = counts.diagonal()
    true = counts.sum(axis=1)
    predicted = counts.sum(axis=0)
    with np.errstate(invalid="ignore"):
        columns = {
            "Class": names,
            "Count": true.astype(int),
            "Precision": _cells(hits / predicted),
            "Recall": _cells(hits / true),
            "F1": _cells(2 * hits / (true + predicted)),
        }
    return pd.DataFrame(columns)


def _cells(scores: Array) -> list[str]:
    return ["-" if np.isnan(score) else f"{score:.2f}" for score in scores]


def draw_confusion(axes: Axes, counts: ArrayLike, names: Sequence[str]) -> None:
    """The confusion matrix, with each cell shaded by its fraction of the true class."""
    counts = np.asarray(counts)
    fractions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if fractions[row, column] > _DARK_CELL else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=colour)
    axes.set_xticks(range(len(names)), names, rotation=35, ha="right", parse_math=False)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(xlabel="predicted", ylabel="true")
