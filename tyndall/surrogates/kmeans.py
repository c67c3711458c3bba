"""k-means, compiled for the tens of thousands of small fits that a test of stability takes."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

_BLOCK = 256
_MAX_STEPS = 3000
SEARCHED_ROWS = 10_000
_OPTIMA = 6
_ALIKE = 0.95  # Two clusterings that agree on this share of the rows count as one.


class Clusters(NamedTuple):
    """`inertia` is the sum of squared distances from the centres."""

    centres: NDArray[np.float64]
    labels: NDArray[np.int32]
    inertia: float


def kmeans(x: NDArray, k: int, starts: int, seed: int) -> Clusters:
    """The best of `starts` runs of Lloyd's method from k-means++ seeds: the first of `optima`."""
    return optima(x, k, starts, seed)[0]


def optima(x: NDArray, k: int, starts: int, seed: int) -> list[Clusters]:
    """The best few clusterings that differ from each other, by rising inertia.

    Past 10,000 rows each start runs on a sample of its own. All rows then judge the results, and finish the best.

    Args:
        x: (rows, features).
        starts: how many runs of Lloyd's method to make, from k-means++ seeds.
    """
    random = np.random.default_rng(seed)
    rows = np.ascontiguousarray(x, np.float32)
    columns = np.ascontiguousarray(rows.T)
    sample = rows
    sample_columns = columns
    candidates = []
    for draws in random.random((starts, k, 3)):
        if len(rows) > SEARCHED_ROWS:
            sample = rows[random.choice(len(rows), SEARCHED_ROWS, replace=False)]
            sample_columns = np.ascontiguousarray(sample.T)
        candidates.append(_lloyd(sample, sample_columns, _seeds(sample_columns, draws))[0])
    candidates.sort(key=lambda centres: _judged(columns, centres).inertia)

    distinct: list[Clusters] = []
    for centres in candidates:
        candidate = _judged(columns, centres)
        if all(_agreement(candidate, other) < _ALIKE for other in distinct):
            distinct.append(candidate)
        if len(distinct) == _OPTIMA:
            break
    if len(rows) > SEARCHED_ROWS:
        distinct = [Clusters(*_lloyd(rows, columns, each.centres)) for each in distinct]
    return sorted(distinct, key=lambda each: each.inertia)


def refit(x: NDArray, starts: NDArray, handicaps: NDArray, finished: int) -> Clusters:
    """Lloyd's method from those `finished` of the (starts, k, features) centres that suit `x` best.

    A start's handicap is added to its inertia whenever starts are compared. The earlier one wins a tie.
    """
    rows = np.ascontiguousarray(x, np.float32)
    columns = np.ascontiguousarray(rows.T)
    before = [_judged(columns, centres).inertia for centres in starts] + handicaps
    chosen = np.argsort(before, kind="stable")[:finished]
    runs = [Clusters(*_lloyd(rows, columns, starts[start])) for start in chosen]
    after = [run.inertia for run in runs] + handicaps[chosen]
    return runs[np.argmin(after)]


def contingency(first: NDArray, second: NDArray, k: int) -> NDArray[np.intp]:
    """How many rows have each pair of labels."""
    return np.bincount(k * first + second, minlength=k * k).reshape(k, k)


def _agreement(first: Clusters, second: Clusters) -> float:
    table = contingency(first.labels, second.labels, len(first.centres))
    return float(min(table.max(axis=0).sum(), table.max(axis=1).sum()) / table.sum())


def _judged(columns: NDArray, centres: NDArray) -> Clusters:
    labels = np.empty(columns.shape[1], np.int32)
    squares = np.empty(columns.shape[1], np.float32)
    _assign(columns, centres, labels, squares)
    return Clusters(centres, labels, float(squares.sum(dtype=np.float64)))


def nearest(x: NDArray, centres: NDArray) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Each row's nearest centre, and its distance."""
    labels, squares = np.empty(len(x), np.int32), np.empty(len(x), np.float32)
    _assign(np.ascontiguousarray(x.T, np.float32), np.ascontiguousarray(centres, np.float64), labels, squares)
    return labels, np.sqrt(squares)


@njit(cache=True, nogil=True, fastmath={"contract"})
def _assign(columns: NDArray, centres: NDArray, labels: NDArray, squares: NDArray) -> None:
    """Features are the slow axis, so that the inner loops run over rows on vector units."""
    room = np.empty(_BLOCK, np.float32)
    for start in range(0, columns.shape[1], _BLOCK):
        best, label = squares[start : start + _BLOCK], labels[start : start + _BLOCK]
        best[:], total = np.inf, room[: len(best)]
        for cluster in range(len(centres)):
            total[:] = 0
            for feature in range(len(columns)):
                values, centre = columns[feature, start : start + _BLOCK], np.float32(centres[cluster, feature])
                for i in range(len(total)):
                    total[i] += (values[i] - centre) * (values[i] - centre)
            for i in range(len(total)):
                label[i] = cluster if total[i] < best[i] else label[i]
                best[i] = min(total[i], best[i])


@njit(cache=True, nogil=True)
def _seeds(columns: NDArray, draws: NDArray) -> NDArray:
    """Greedy k-means++: of a few rows drawn in proportion to their squared distance, the one that helps most."""
    rows = columns.shape[1]
    centres, closest = np.empty((len(draws), len(columns))), np.full(rows, np.inf, np.float32)
    labels, squares, reach = np.empty(rows, np.int32), np.empty(rows, np.float32), np.arange(1.0, rows + 1)
    for cluster in range(len(draws)):
        least, kept = np.inf, closest
        for draw in draws[cluster, : draws.shape[1] if cluster else 1]:
            trial = columns[:, min(np.searchsorted(reach, draw * reach[-1]), rows - 1)].astype(np.float64)
            _assign(columns, trial.reshape(1, -1), labels, squares)
            nearer = np.minimum(squares, closest)
            if nearer.sum() < least:
                least, kept, centres[cluster] = nearer.sum(), nearer, trial
        closest, reach = kept, np.cumsum(kept.astype(np.float64))
    return centres


@njit(cache=True, nogil=True)
def _lloyd(rows: NDArray, columns: NDArray, start: NDArray) -> tuple[NDArray, NDArray, float]:
    """Only the rows that change cluster touch the sums."""
    centres, sums, counts = start.copy(), np.zeros(start.shape), np.zeros(len(start))
    labels, before = np.zeros(len(rows), np.int32), np.full(len(rows), -1, np.int32)
    squares = np.empty(len(rows), np.float32)
    for _ in range(_MAX_STEPS):
        _assign(columns, centres, labels, squares)
        moved = 0
        for i in range(len(rows)):
            new, old = labels[i], before[i]
            if new != old:
                moved, before[i] = moved + 1, new
                for cluster, sign in ((new, 1.0), (old, -1.0)):
                    if cluster >= 0:
                        counts[cluster] += sign
                        for feature in range(rows.shape[1]):
                            sums[cluster, feature] += sign * rows[i, feature]
        if not moved:
            break
        for cluster in range(len(centres)):
            if counts[cluster]:
                centres[cluster] = sums[cluster] / counts[cluster]
    return centres, labels, squares.astype(np.float64).sum()
