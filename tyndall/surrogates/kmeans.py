"""k-means: Lloyd's (1982) method from k-means++ seeds (Arthur and Vassilvitskii, 2007).

It is ours, and not scikit-learn's, because a test of stability makes thousands of small fits. On
3,000 rows of 25 features with 5 starts, one takes about a quarter of scikit-learn's time. That
repays compiling it, which is done once. The test also needs the runners-up among the starts, and
scikit-learn keeps only the best.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tyndall.surrogates.arrays import Array, Array32, Floats, Indices, Labels
from tyndall.surrogates.lloyd import ClusterLabels, assign, lloyd, seed_centres

SEARCHED_ROWS = 10_000
"""Of more rows than this, each start runs on a sample."""

_SEED_TRIALS = 3  # The rows that k-means++ tries for each centre.
_MAX_OPTIMA = 6
_SAME_OPTIMUM = 0.95  # Two clusterings that agree on this fraction of the rows count as one.


class Clusters(NamedTuple):
    """One clustering.

    Attributes:
        centres: (k, features).
        labels: each row's cluster, counted from 0.
        inertia: the sum of the rows' squared distances from their centres.
    """

    centres: Array
    labels: ClusterLabels
    inertia: float


class _Points:
    """Data in single precision, in both of the layouts that the compiled loops read."""

    def __init__(self, x: Floats) -> None:
        self.rows = np.ascontiguousarray(x, np.float32)
        self.columns = np.ascontiguousarray(self.rows.T)

    def assigned_to(self, centres: Array) -> Clusters:
        """The clusters of these very `centres`."""
        labels, squares = _labels_and_squares(self.columns, centres)
        return Clusters(centres, labels, inertia=float(squares.sum(dtype=np.float64)))

    def converged_from(self, centres: Array) -> Clusters:
        """The local optimum that Lloyd's method reaches from `centres`."""
        return Clusters(*lloyd(self.rows, self.columns, centres))


def kmeans(x: Floats, k: int, starts: int, seed: int) -> Clusters:
    """Find `k` clusters: the best of several runs of Lloyd's (1982) method from k-means++ seeds.

    Args:
        x: (rows, features). Distances are Euclidean, so bring the features to one scale first.
        k: the number of clusters.
        starts: how many runs to make.
        seed: for the runs' first centres.

    Returns:
        The `centres`, `labels` and `inertia` of the run with the least inertia.

    Example:
        >>> import numpy as np
        >>> x = np.array([[0.0], [2.0], [10.0], [12.0]])
        >>> found = kmeans(x, k=2, starts=5, seed=0)
        >>> sorted(found.centres[:, 0].tolist()), found.inertia
        ([1.0, 11.0], 4.0)
    """
    return optima(x, k, starts, seed)[0]


def optima(x: Floats, k: int, starts: int, seed: int) -> list[Clusters]:
    """Find the best few clusterings that differ from each other, by the method of `kmeans`.

    Past 10,000 rows each start runs on a sample of its own. All rows then rank the results, and
    take the best few to convergence.

    Args:
        x: (rows, features), all on one scale.
        k: the number of clusters.
        starts: how many runs of Lloyd's method to make.
        seed: for the samples, and the runs' first centres.

    Returns:
        Up to six clusterings, by rising inertia.

    Example:
        The corners of a rectangle can be paired along its short sides, or along its long ones.

        >>> import numpy as np
        >>> x = np.array([[0.0, 0.0], [0.0, 10.0], [11.0, 0.0], [11.0, 10.0]])
        >>> [found.inertia for found in optima(x, k=2, starts=200, seed=0)]
        [100.0, 121.0]
    """
    random = np.random.default_rng(seed)
    points = _Points(x)
    sampled = len(x) > SEARCHED_ROWS

    candidates = []
    for draws in random.random((starts, k, _SEED_TRIALS)):
        sample = points
        if sampled:
            sample = _Points(points.rows[random.choice(len(x), SEARCHED_ROWS, replace=False)])
        first_centres = seed_centres(sample.columns, draws)
        candidates.append(sample.converged_from(first_centres).centres)

    best = _best_distinct(points, candidates)
    if sampled:
        best = [points.converged_from(found.centres) for found in best]
    return sorted(best, key=lambda found: found.inertia)


def nearest(x: Floats, centres: Floats) -> tuple[ClusterLabels, Array32]:
    """Assign rows to the clusters of given centres.

    Args:
        x: (rows, features).
        centres: (k, features), in the same units.

    Returns:
        The number of each row's nearest centre, and its Euclidean distance in those units.

    Example:
        >>> import numpy as np
        >>> centres = np.array([[0.0, 0.0], [10.0, 0.0]])
        >>> labels, distances = nearest(np.array([[3.0, 4.0], [9.0, 0.0]]), centres)
        >>> labels.tolist(), distances.tolist()
        ([0, 1], [5.0, 1.0])
    """
    columns = np.ascontiguousarray(x.T, np.float32)
    labels, squares = _labels_and_squares(columns, np.ascontiguousarray(centres, np.float64))
    return labels, np.sqrt(squares)


def refit(x: Floats, starts: Array, handicaps: Array, finalists: int) -> Clusters:
    """The best result of Lloyd's method from given centres. The earlier start wins a tie.

    Args:
        x: (rows, features).
        starts: (starts, k, features) centres.
        handicaps: what is added to each start's inertia whenever starts are compared.
        finalists: how many of the starts that suit `x` best are taken to convergence.
    """
    points = _Points(x)
    first_inertias = np.array([points.assigned_to(centres).inertia for centres in starts])
    chosen = np.argsort(first_inertias + handicaps, kind="stable")[:finalists]
    runs = [points.converged_from(centres) for centres in starts[chosen]]
    last_inertias = np.array([run.inertia for run in runs])
    return runs[np.argmin(last_inertias + handicaps[chosen])]


def contingency(first: Labels, second: Labels, k: int) -> Indices:
    """The (k, k) table of how many rows have each pair of labels."""
    pairs = k * first + second
    return np.bincount(pairs, minlength=k * k).reshape(k, k)


def _labels_and_squares(columns: Array32, centres: Array) -> tuple[ClusterLabels, Array32]:
    rows = columns.shape[1]
    labels = np.empty(rows, np.int32)
    squares = np.empty(rows, np.float32)
    assign(columns, centres, labels, squares)
    return labels, squares


def _best_distinct(points: _Points, candidates: list[Array]) -> list[Clusters]:
    """The clusters of the best few `candidates`, leaving out any that repeats a better one."""
    # Labels are found twice, so that memory holds those of a few candidates and not of all.
    ranked = sorted(candidates, key=lambda centres: points.assigned_to(centres).inertia)
    distinct: list[Clusters] = []
    for centres in ranked:
        clusters = points.assigned_to(centres)
        if all(_agreement(clusters, better) < _SAME_OPTIMUM for better in distinct):
            distinct.append(clusters)
        if len(distinct) == _MAX_OPTIMA:
            break
    return distinct


def _agreement(first: Clusters, second: Clusters) -> float:
    """The purity of each clustering against the other, whichever is lower."""
    table = contingency(first.labels, second.labels, len(first.centres))
    matched_rows = min(table.max(axis=0).sum(), table.max(axis=1).sum())
    return float(matched_rows / table.sum())
