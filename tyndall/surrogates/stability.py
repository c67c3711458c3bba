"""How well clusters survive noise and resampling. Everything comes from k-by-k tables, and nothing is n by n."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from tyndall.surrogates.kmeans import SEARCHED_ROWS, Clusters, contingency, kmeans, nearest, optima, refit

_STARTS = 100
_FRESH_STARTS = 5
_FINISHED = 3
_TIE = 1e-6  # The share by which rounding can move an inertia.


class Stability(NamedTuple):
    """`rand` is each run's adjusted Rand index, and `retention` the mean share of each cluster that stays together.

    `consensus[a, b]` is how often a row of cluster a and another of cluster b land in one cluster: the block means
    of the co-assignment matrix.
    """

    rand: NDArray[np.float64]
    retention: NDArray[np.float64]
    consensus: NDArray[np.float64]


def adjusted_rand(table: NDArray) -> float:
    """Hubert and Arabie's index, from the counts of two labellings."""
    both, first, second, total = (np.sum(n * (n - 1.0)) for n in (table, table.sum(1), table.sum(0), table.sum()))
    chance = first * second / total
    return float((both - chance) / ((first + second) / 2 - chance)) if first + second > 2 * chance else 1.0


def _inertia(x: NDArray, centres: NDArray) -> float:
    return float(np.square(nearest(x, centres)[1]).sum(dtype=float))


def stability(
    x: NDArray, centres: NDArray, noise: float | None, runs: int, seed: int, rivals: NDArray | None = None
) -> Stability:
    """Disturb all the rows, cluster them again, and compare the result with the clusters of `centres`.

    A run starts from `centres` and from their rivals, and keeps whichever ends best. Random starts alone would often
    miss the optimum, and that would be scored as instability. So k-means' own centres score 1 without noise.

    Args:
        x: (rows, features).
        noise: the standard deviation of Gaussian noise on every value, or None for a bootstrap sample.
        rivals: (rivals, k, features) centres of other good clusterings of `x`. By default `optima` finds them.
    """
    random = np.random.default_rng(seed)
    k = len(centres)
    if rivals is None:
        rivals = np.array([each.centres for each in optima(x, k, _STARTS, seed)])
    known = np.array([centres, *rivals], float)
    inertias = np.array([_inertia(x, start) for start in known])

    def clustered(disturbed: NDArray) -> Clusters:
        starts = known
        undisturbed = inertias
        if len(x) <= SEARCHED_ROWS:  # With few rows, a disturbance can make an optimum that was not there before.
            fresh = kmeans(disturbed, k, _FRESH_STARTS, int(random.integers(2**32))).centres
            starts = np.array([*known, fresh])
            undisturbed = np.append(inertias, _inertia(x, fresh))
        # A rival must owe its win to the disturbance, and not to a lead that it already has.
        handicaps = np.maximum(inertias[0] * (1.0 + _TIE) - undisturbed, 0.0)
        handicaps[0] = 0.0
        return refit(disturbed, starts, handicaps, _FINISHED)

    reference = nearest(x, centres)[0]
    tables = np.empty((runs, k, k))
    for table in tables:
        if noise is None:
            labels = nearest(x, clustered(x[random.integers(len(x), size=len(x))]).centres)[0]
        else:
            labels = clustered(x + noise * random.standard_normal(x.shape, np.float32)).labels
        table[...] = contingency(reference, labels, k)
    sizes = tables[0].sum(axis=1)
    kept = np.mean([table[linear_sum_assignment(table, maximize=True)] for table in tables], axis=0)
    together = np.mean(tables @ tables.transpose(0, 2, 1), axis=0) - np.diag(sizes)
    pairs = np.maximum(np.outer(sizes, sizes) - np.diag(sizes), 1)
    return Stability(np.array([*map(adjusted_rand, tables)]), kept / np.maximum(sizes, 1), together / pairs)
