"""How a classifier's hits and misses are shown in a report."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike


def class_table(counts: ArrayLike, names: Sequence[str]) -> pd.DataFrame:
    """Precision, recall and F1, from counts by (true, predicted) class."""
    counts = np.asarray(counts, float)
    hits, true, predicted = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    with np.errstate(invalid="ignore"):
        scores = {"Precision": hits / predicted, "Recall": hits / true, "F1": 2 * hits / (true + predicted)}
    cells = {name: ["-" if np.isnan(value) else f"{value:.2f}" for value in values] for name, values in scores.items()}
    return pd.DataFrame({"Class": names, "Count": true.astype(int), **cells})


def draw_confusion(axes: Axes, counts: ArrayLike, names: Sequence[str]) -> None:
    counts = np.asarray(counts)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        axes.text(
            column, row, str(count), ha="center", va="center", color="white" if shares[row, column] > 0.6 else "black"
        )
    axes.set_xticks(range(len(names)), names, rotation=35, ha="right", parse_math=False)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(xlabel="predicted", ylabel="true")
