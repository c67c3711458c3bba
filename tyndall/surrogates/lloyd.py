"""The compiled loops of k-means: nearest centres, k-means++ seeds, and Lloyd's iteration.

They take the data as `columns`, a (features, rows) array, so that the inner loops run along the
rows on vector units.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from tyndall.surrogates.arrays import Array, Array32
from tyndall.surrogates.jit import compiled

ClusterLabels: TypeAlias = NDArray[np.int32]

_TILE_ROWS = 256  # So many rows stay in the CPU's fastest cache while every centre visits them.
_MAX_ITERATIONS = 3000
_UNASSIGNED = -1


@compiled(fused_multiply_add=True)
def assign(columns: Array32, centres: Array, labels: ClusterLabels, squares: Array32) -> None:
    """Fill `labels` with each row's nearest centre, and `squares` with its squared distance."""
    scratch = np.empty(_TILE_ROWS, np.float32)
    for start in range(0, columns.shape[1], _TILE_ROWS):
        stop = start + _TILE_ROWS
        label = labels[start:stop]
        least = squares[start:stop]
        least[:] = np.inf
        square = scratch[: len(least)]
        for cluster in range(len(centres)):
            square[:] = 0
            for feature in range(len(columns)):
                values = columns[feature, start:stop]
                centre = np.float32(centres[cluster, feature])
                for i in range(len(square)):
                    difference = values[i] - centre
                    square[i] += difference * difference
            for i in range(len(square)):
                # Always storing leaves no branch, so this loop runs on vector units too.
                label[i] = cluster if square[i] < least[i] else label[i]
                least[i] = min(square[i], least[i])


@compiled()
def seed_centres(columns: Array32, draws: Array) -> Array:
    """Greedy k-means++ (Arthur and Vassilvitskii, 2007), from (k, trials) uniform `draws`.

    The first centre is any row. For each further one, a few rows are drawn in proportion to their
    squared distance from the centres so far, and the row that lowers the inertia most is taken.
    """
    features, rows = columns.shape
    k, trials = draws.shape
    centres = np.empty((k, features))
    labels = np.empty(rows, np.int32)
    to_trial = np.empty(rows, np.float32)
    to_centres = np.full(rows, np.inf, np.float32)
    cumulative_weight = np.arange(1.0, rows + 1)

    for cluster in range(k):
        best_inertia = np.inf
        best_squares = to_centres
        tried = 1 if cluster == 0 else trials
        for draw in draws[cluster, :tried]:
            row = np.searchsorted(cumulative_weight, draw * cumulative_weight[-1])
            trial = columns[:, min(row, rows - 1)].astype(np.float64)
            assign(columns, trial.reshape(1, -1), labels, to_trial)
            squares = np.minimum(to_trial, to_centres)
            inertia = squares.sum()
            if inertia < best_inertia:
                best_inertia = inertia
                best_squares = squares
                centres[cluster] = trial
        to_centres = best_squares
        cumulative_weight = np.cumsum(to_centres.astype(np.float64))
    return centres


@compiled()
def lloyd(rows: Array32, columns: Array32, start: Array) -> tuple[Array, ClusterLabels, float]:
    """Lloyd's (1982) iteration from the centres `start`, until no row changes cluster.

    It returns the centres, the labels and the inertia. Only rows that move touch the clusters'
    sums, and a cluster that loses all its rows keeps its centre.
    """
    k, features = start.shape
    centres = start.copy()
    sums = np.zeros((k, features))
    counts = np.zeros(k)
    labels = np.zeros(len(rows), np.int32)
    previous = np.full(len(rows), _UNASSIGNED, np.int32)
    squares = np.empty(len(rows), np.float32)

    for _ in range(_MAX_ITERATIONS):
        assign(columns, centres, labels, squares)
        moved = 0
        for i in range(len(rows)):
            new = labels[i]
            old = previous[i]
            if new == old:
                continue
            moved += 1
            previous[i] = new
            counts[new] += 1
            for feature in range(features):
                sums[new, feature] += rows[i, feature]
            if old != _UNASSIGNED:
                counts[old] -= 1
                for feature in range(features):
                    sums[old, feature] -= rows[i, feature]
        if moved == 0:
            break
        for cluster in range(k):
            if counts[cluster] > 0:
                centres[cluster] = sums[cluster] / counts[cluster]
    return centres, labels, squares.astype(np.float64).sum()
