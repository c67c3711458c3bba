"""Searches over the unit cube: a Sobol survey, and then local steps from its best few basins.

Mie resonances ripple a spectrum as a size or an index changes. `rippled` holds a step that resolves them, by axis.
"""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import optimize

from tyndall.kernels.arrays import Array
from tyndall.kernels.sobol import sobol

MAX_PARAMETERS = 16
_STARTS = 4
_APART = 0.12
_NUDGE, _LONGEST_MOVE, _STEPS_PER_SLOPE = 1e-3, 0.05, 6
_PERFECT = 5e-5  # About the solvers' own error.
Score = Callable[[Array], float]
Residuals = Callable[[Array], Array]


def survey(dimensions: int) -> Array:
    return sobol(range(min(64 * dimensions, 512)), dimensions, seed=0)


def starts(points: Array, cost: Score) -> list[Array]:
    """The best points that do not crowd each other."""
    return _apart(sorted(points, key=cost), _APART)


def _apart(ranked: list[Array], distance: float) -> list[Array]:
    chosen: list[Array] = []
    for point in ranked:
        if len(chosen) < _STARTS and all(abs(point - other).max() > distance for other in chosen):
            chosen.append(point)
    return chosen


def descend(cost: Score, start: Array, margin: Score | None = None, radius: float = 0.05) -> Array:
    """A nearby minimum, where any `margin` is not negative. It takes no derivatives, which Mie ripples would spoil."""
    found = optimize.minimize(
        cost,
        start,
        method="COBYQA",
        bounds=optimize.Bounds(np.zeros_like(start), np.ones_like(start)),
        constraints=[optimize.NonlinearConstraint(margin, 0.0, np.inf)] if margin else [],
        options={
            "initial_tr_radius": radius,
            "final_tr_radius": 2e-4,
            "maxfev": 100 * len(start),
            "feasibility_tol": 1e-6,
        },
    )
    return np.clip(found.x, 0.0, 1.0)


def fit(residuals: Residuals, start: Array) -> Array:
    """A nearby least-squares minimum."""
    # The step of a difference is relative to the point, so keep the points away from 0.
    found = optimize.least_squares(
        lambda shifted: residuals(shifted - 1.0),
        start + 1.0,
        bounds=(1.0, 2.0),
        diff_step=1e-4,
        xtol=1e-5,
        ftol=1e-4,
        max_nfev=30,
    )
    return found.x - 1.0


def comb(cost: Score, start: Array, rippled: Mapping[int, float]) -> Array:
    """The best point on a fine comb about `start`, along each rippled axis in turn."""
    for axis, ripple in rippled.items():
        teeth = np.clip(start[axis] + ripple * np.arange(-20, 21), 0.0, 1.0)
        start = min((np.where(np.arange(len(start)) == axis, tooth, start) for tooth in teeth), key=cost)
    return start


def undetermined(residuals: Residuals, best: Array) -> list[int]:
    """The axes that can move by a tenth of their range, or that move with one which can, and fit about as well."""
    here = residuals(best)
    # Wide, central differences: over a nudge, the network's rounding would pass for a slope.
    ends = [np.clip([best - step, best + step], 0.0, 1.0) for step in 10 * _NUDGE * np.eye(len(best))]
    slope = np.column_stack([(residuals(high) - residuals(low)) / (high - low).sum() for low, high in ends])
    noise = max(float(np.mean(here**2)), (2 * _PERFECT) ** 2)
    variances = noise * np.diag(np.linalg.inv(slope.T @ slope / len(here) + 1e-12 * np.eye(len(best))))
    return np.flatnonzero(variances > variances.max() / 25).tolist() if variances.max() > 0.1**2 else []


def _slope(residuals: Residuals, point: Array, ways: Array) -> Array:
    here, nudges = residuals(point), np.where(ways @ point > 0.5, -_NUDGE, _NUDGE)
    slopes = [(residuals(point + size * way) - here) / size for size, way in zip(nudges, ways, strict=True)]
    return np.reshape(slopes, (len(ways), len(here))).T


def _valley(residuals: Residuals, start: Array, axis: int, step: float, steps: int) -> list[Array]:
    """The floor of the misfit's valley, best first: walk along `axis`, and keep the other values fitted."""
    others, floor = np.delete(np.eye(len(start)), axis, axis=0), []
    for direction in (-1, 1):
        point = start
        for count in range(steps):
            point = np.where(np.arange(len(start)) == axis, start[axis] + direction * count * step, point)
            if not 0 <= point[axis] <= 1:
                break
            here = residuals(point)
            if count % _STEPS_PER_SLOPE == 0:
                slope = _slope(residuals, point, others)
            move = np.linalg.lstsq(slope, -here, rcond=1e-3)[0]
            move *= _LONGEST_MOVE / max(abs(move).max(initial=0), _LONGEST_MOVE)
            moved = np.clip(point + move @ others, 0.0, 1.0)
            floor.append((np.linalg.norm(here + slope @ others @ (moved - point)), moved))
            point = moved
    return [point for _, point in sorted(floor, key=lambda pair: pair[0])]


def refit(residuals: Residuals, start: Array, rippled: Mapping[int, float]) -> Array:
    """A least-squares minimum at least as good as `start`, where ripples put many false ones along some axes."""

    def misfit(point: Array) -> float:
        return float(np.sqrt(np.mean(residuals(point) ** 2)))

    best = start
    for _ in range(3):
        before = misfit(best)
        for axis, ripple in rippled.items():
            for step, steps in ((6 * ripple, 150), (ripple, 30), (ripple / 8, 30)):
                if misfit(best) > _PERFECT:
                    floor = _valley(residuals, best, axis, step, steps)
                    best = min([best, *(fit(residuals, point) for point in _apart(floor, 1.5 * step)[:3])], key=misfit)
        if misfit(best) > 0.8 * before:
            break
    return best
