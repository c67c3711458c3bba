"""How well clusters survive noise and resampling.

Every score comes from k-by-k contingency tables, so nothing grows with the square of the rows.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from tyndall.surrogates.arrays import Array, Floats, Indices
from tyndall.surrogates.kmeans import SEARCHED_ROWS, Clusters, contingency, kmeans, nearest, optima, refit

_RIVAL_STARTS = 100  # Runs of k-means on the undisturbed rows, to find rival clusterings.
_FRESH_STARTS = 5  # Runs on each disturbed copy.
_FINALISTS = 3  # The starts that are taken to convergence on each disturbed copy.
_ROUNDING = 1e-6  # The fraction by which rounding can move an inertia.


class Stability(NamedTuple):
    """How the clusters of disturbed rows compare with the original ones.

    Attributes:
        rand: (runs,) adjusted Rand indices: 1 for the same clusters, and about 0 by chance.
        retention: (k,), the mean fraction of each cluster's rows that stay in it.
        consensus: (k, k), how often a row of one cluster and another row of the other land in the
            same cluster. These are the block means of the consensus matrix (Monti et al., 2003).
    """

    rand: Array
    retention: Array
    consensus: Array


def stability(
    x: Floats,
    centres: Floats,
    noise: float | None,
    runs: int,
    seed: int,
    rivals: Floats | None = None,
) -> Stability:
    """Disturb all the rows, cluster them again, and compare that with the clusters of `centres`.

    A run starts from `centres` and from their rivals, and keeps whichever ends best. Random starts
    alone would often miss the optimum, and that would be scored as instability. So k-means' own
    centres score 1 without noise. The main score is Hubert and Arabie's (1985) adjusted Rand index.

    Args:
        x: (rows, features), all on one scale.
        centres: (k, features), the clusters to test.
        noise: the standard deviation of Gaussian noise on every value, in the units of `x`.
            None draws a bootstrap sample instead.
        runs: how many disturbed copies to cluster.
        seed: for the disturbances and the starts.
        rivals: (rivals, k, features) centres of other good clusterings of `x`. By default
            `kmeans.optima` finds them.

    Returns:
        Each run's `rand` index, each cluster's `retention`, and the `consensus` between clusters.

    Example:
        >>> import numpy as np
        >>> centres = np.array([[0.0, 0.0], [20.0, 0.0]])
        >>> x = np.repeat(centres, 50, axis=0) + np.random.default_rng(0).normal(size=(100, 2))
        >>> stability(x, centres, noise=0.5, runs=10, seed=0).retention.tolist()
        [1.0, 1.0]
        >>> drowned = stability(x, centres, noise=100.0, runs=10, seed=0)
        >>> bool(drowned.rand.mean() < 0.1)
        True
    """
    random = np.random.default_rng(seed)
    k = len(centres)
    if rivals is None:
        rivals = np.array([found.centres for found in optima(x, k, _RIVAL_STARTS, seed)])
    starts = np.array([centres, *rivals], float)
    inertias = np.array([_inertia(x, start) for start in starts])
    original_labels, _ = nearest(x, centres)

    tables = np.empty((runs, k, k))
    for run in range(runs):
        if noise is None:
            resampled = x[random.integers(len(x), size=len(x))]
            clusters = _cluster_again(x, resampled, starts, inertias, random)
            labels, _ = nearest(x, clusters.centres)
        else:
            noisy = x + noise * random.standard_normal(x.shape, np.float32)
            labels = _cluster_again(x, noisy, starts, inertias, random).labels
        tables[run] = contingency(original_labels, labels, k)

    return Stability(
        rand=np.array([adjusted_rand(table) for table in tables]),
        retention=_retention(tables),
        consensus=_consensus(tables),
    )


def adjusted_rand(table: Array | Indices) -> float:
    """Hubert and Arabie's (1985) adjusted Rand index, from the contingency table of two labellings.

    It is (index - expected) / (maximum - expected), where the index counts the pairs of rows that
    both labellings put together.
    """
    together_in_both = _pairs_within(table)
    together_in_first = _pairs_within(table.sum(axis=1))
    together_in_second = _pairs_within(table.sum(axis=0))
    all_pairs = _pairs_within(table.sum())

    expected = together_in_first * together_in_second / all_pairs
    maximum = (together_in_first + together_in_second) / 2
    if maximum > expected:
        return float((together_in_both - expected) / (maximum - expected))
    return 1.0  # Both labellings put all rows together, or both keep all apart.


def _pairs_within(sizes: Array | Indices) -> np.float64:
    """The number of ordered pairs of rows that share a group, for groups of these sizes."""
    return np.sum(sizes * (sizes - 1.0))


def _inertia(x: Floats, centres: Floats) -> float:
    _, distances = nearest(x, centres)
    return float(np.square(distances).sum(dtype=float))


def _cluster_again(
    x: Floats,
    disturbed: Floats,
    starts: Array,
    inertias: Array,
    random: np.random.Generator,
) -> Clusters:
    """The clusters of a `disturbed` copy of `x`.

    `starts` are the centres under test and then their rivals, and `inertias` are theirs on `x`.
    """
    if len(x) <= SEARCHED_ROWS:
        # With few rows, a disturbance can make an optimum that was not there before.
        k = starts.shape[1]
        fresh = kmeans(disturbed, k, _FRESH_STARTS, seed=int(random.integers(2**32))).centres
        starts = np.array([*starts, fresh])
        inertias = np.append(inertias, _inertia(x, fresh))

    # A rival must owe its win to the disturbance, and not to a lead that it already has.
    leads = inertias[0] * (1.0 + _ROUNDING) - inertias
    handicaps = np.maximum(leads, 0.0)
    handicaps[0] = 0.0
    return refit(disturbed, starts, handicaps, _FINALISTS)


def _retention(tables: Array) -> Array:
    """The mean fraction of each cluster that stays, with old and new clusters paired at best."""
    sizes = tables[0].sum(axis=1)
    retained = []
    for table in tables:
        original, matched = linear_sum_assignment(table, maximize=True)
        retained.append(table[original, matched])
    return np.mean(retained, axis=0) / np.maximum(sizes, 1)


def _consensus(tables: Array) -> Array:
    """For each two clusters, the mean fraction of their pairs of rows that share a new cluster."""
    sizes = tables[0].sum(axis=1)
    pairs_with_self = np.diag(sizes)
    pairs = np.outer(sizes, sizes) - pairs_with_self
    together = np.mean(tables @ tables.transpose(0, 2, 1), axis=0) - pairs_with_self
    return together / np.maximum(pairs, 1)
