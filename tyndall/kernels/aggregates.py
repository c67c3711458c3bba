"""Fractal aggregates of equal, touching spheres, in units of their radius.

Each step joins two clusters at just the distance that makes the whole obey N = kf Rg**Df (Filippov, Zurita and
Rosner, 2000). Rg counts each sphere's own 3/5. A step uses the clusters' actual sizes, so errors do not add up.
"""

import warnings
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from tyndall.core.errors import ResultWarning, UserError, suggestion
from tyndall.kernels.arrays import Array
from tyndall.kernels.backend.checks import whole_number
from tyndall.kernels.backend.jit import inline, kernel

Method = Literal["cluster-cluster", "particle-cluster"]

MAX_MONOMERS = 5000
PREFACTOR = 1.2
LAST_CLUSTER_CLUSTER_DF = 2.3
_LEAF = 8
_CLEAR = 4.0 - 1e-9  # The square of the distance between touching centres, less rounding.
_TRIES_ON_A_CIRCLE, _TRIES_A_SPHERE = 25, 400
_NUDGE = 0.005
_TOO_FEW_FOR_THE_LAW = 10
_POINTS_A_VIEW = 500


@dataclass(frozen=True)
class Fractal:
    """`centres` is (N, 3), about the centre of mass."""

    centres: Array
    method: Method
    gyration_radius: float
    law_radius: float


def gyration_radius(centres: Array, radii: Array | float = 1.0) -> float:
    masses = np.broadcast_to(np.asarray(radii) ** 3, len(centres))
    squares = ((centres - np.average(centres, axis=0, weights=masses)) ** 2).sum(axis=1)
    return float(np.sqrt(np.average(squares + 0.6 * np.asarray(radii) ** 2, weights=masses)))


def projected_area(centres: Array, views: int = 200, seed: int = 0) -> float:
    """The mean area of the shadow of spheres of radius 1, over random orientations.

    In each view, random points are drawn on every sphere's disc. A point that lies under c discs counts 1/c, so
    overlaps count once. With 200 views the result is good to about 0.5%.

    Args:
        centres: (N, 3), in units of the radius.

    Example:
        >>> round(projected_area(np.zeros((1, 3))), 4)
        3.1416
    """
    rng = np.random.default_rng(seed)
    points_a_disc = -(-_POINTS_A_VIEW // len(centres))
    shares = []
    for rotation in Rotation.from_quat(rng.standard_normal((views, 4))).as_matrix():
        discs = centres @ rotation[:, :2]
        points = discs.repeat(points_a_disc, axis=0)
        distance = np.sqrt(rng.random(len(points)))
        angle = rng.uniform(0.0, 2.0 * np.pi, len(points))
        points += np.column_stack([distance * np.cos(angle), distance * np.sin(angle)])
        covering = KDTree(discs).query_ball_point(points, 1.0 + 1e-9, return_length=True)
        shares.append(np.mean(1.0 / covering))
    return float(np.pi * len(centres) * np.mean(shares))


def default_method(fractal_dimension: float) -> Method:
    return "cluster-cluster" if fractal_dimension <= LAST_CLUSTER_CLUSTER_DF else "particle-cluster"


def fractal(
    monomers: int,
    fractal_dimension: float,
    prefactor: float = PREFACTOR,
    *,
    method: Method | None = None,
    seed: int | np.random.SeedSequence = 0,
) -> Fractal:
    """A random aggregate.

    Where geometry does not allow the law's Rg, it has the nearest that was found. With ten spheres or more, a miss
    of over 1% gives a `ResultWarning`.
    """
    count = whole_number("monomers", monomers, 1, MAX_MONOMERS)
    for name, value, low, high in (("fractal_dimension", fractal_dimension, 1, 3), ("prefactor", prefactor, 0.3, 10)):
        if not low <= value <= high:
            raise UserError(f"{name} is {value}, but it must lie between {low} and {high}.")
    if (method := method or default_method(fractal_dimension)) not in get_args(Method):
        raise UserError(f'method cannot be "{method}". {suggestion(method, get_args(Method))}')
    if not isinstance(seed, np.random.SeedSequence):
        seed = np.random.SeedSequence(whole_number("seed", seed, 0, 2**64 - 1))
    rng, law = np.random.default_rng(seed), (float(fractal_dimension), float(prefactor))

    def build(size: int) -> Array:
        if size <= _LEAF or method == "particle-cluster":
            return _grow(size, *law, rng)
        first = build(size // 2)
        return _join(first[np.argsort(first[:, 0])], build(size - size // 2), *law, rng)

    centres = build(count)
    found = Fractal(centres, method, gyration_radius(centres), (count / prefactor) ** (1 / fractal_dimension))
    if abs(miss := found.gyration_radius / found.law_radius - 1) > 0.01 and count >= _TOO_FEW_FOR_THE_LAW:
        remedy = " Use particle-cluster." if method == "cluster-cluster" and miss > 0 else ""
        message = f"Rg is {miss:+.1%} off the fractal law, which {count} spheres cannot meet by {method} growth."
        warnings.warn(message + remedy, ResultWarning, stacklevel=2)
    return found


Point = tuple[float, float, float]


@inline
def _point(points: Array, i: int) -> Point:
    return points[i, 0], points[i, 1], points[i, 2]


@inline
def _dot(a: Point, b: Point) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def _step(start: Point, length: float, way: Point) -> Point:
    return start[0] + length * way[0], start[1] + length * way[1], start[2] + length * way[2]


@inline
def _frame(axis: Point, spin: float) -> tuple[Point, Point, Point]:
    """Right-handed unit vectors: along `axis`, and two across it, turned about it by `spin`."""
    length = np.sqrt(_dot(axis, axis))
    x, y, z = (axis[0] / length, axis[1] / length, axis[2] / length) if length > 1e-12 else (0.0, 0.0, 1.0)
    polar, azimuth = np.hypot(x, y), np.arctan2(y, x)
    u, v = (z * np.cos(azimuth), z * np.sin(azimuth), -polar), (-np.sin(azimuth), np.cos(azimuth), 0.0)
    origin, cosine, sine = (0.0, 0.0, 0.0), np.cos(spin), np.sin(spin)
    return (x, y, z), _step(_step(origin, cosine, u), sine, v), _step(_step(origin, cosine, v), -sine, u)


@inline
def _on_circle(point: Point, reach: float, distance: float, spin: float) -> Point:
    """A place that is `reach` from the point, and `distance` from the origin."""
    radius = np.sqrt(_dot(point, point))
    along = (distance**2 - reach**2 + radius**2) / (2.0 * radius) if radius > 1e-12 else 0.0
    axis, across, _ = _frame(point, spin)
    return _step(_step((0.0, 0.0, 0.0), along, axis), np.sqrt(max(distance**2 - along**2, 0.0)), across)


@inline
def _collides(place: Point, points: Array, first: int, last_x: float) -> bool:
    for i in range(first, len(points)):
        if points[i, 0] > last_x:
            break
        gap = _step(place, -1.0, _point(points, i))
        if _dot(gap, gap) < _CLEAR:
            return True
    return False


@inline
def _distance_wanted(first: Array, second: Array, dimension: float, prefactor: float) -> float:
    count = len(first) + len(second)
    spare = count * ((count / prefactor) ** (2.0 / dimension) - 0.6) - (first**2).sum() - (second**2).sum()
    return np.sqrt(max(spare * count / (len(first) * len(second)), 0.0))


@inline
def _nudged(wanted: float, farthest: float, attempt: int) -> float:
    """Distances to try in turn, ever farther from the one wanted: a cluster can be too small to reach, or too dense."""
    start, offset = min(wanted, farthest * (1.0 - 1e-9)), _NUDGE * farthest * ((attempt + 1) // 2)
    if start < 0.5 * farthest:
        return start + _NUDGE * farthest * attempt * (1.0 + attempt / 8)
    return start + offset if attempt % 2 else start - offset


@kernel
def _grow(count: int, dimension: float, prefactor: float, rng: np.random.Generator) -> Array:
    points, single = np.zeros((count, 3)), np.zeros((1, 3))
    for size in range(1, count):
        cluster = points[:size]
        radii = np.sqrt((cluster**2).sum(axis=1))
        wanted, attempt, placed = _distance_wanted(cluster, single, dimension, prefactor), 0, False
        while not placed:
            distance = 2.0 if size == 1 else _nudged(wanted, radii.max() + 2.0, attempt)
            attempt += 1
            hosts = np.flatnonzero((np.abs(radii - 2.0) <= distance) & (distance <= radii + 2.0))
            for left in range(len(hosts), 0, -1):
                pick = int(rng.random() * left)
                host, hosts[pick] = hosts[pick], hosts[left - 1]
                for _ in range(_TRIES_ON_A_CIRCLE):
                    place = _on_circle(_point(cluster, host), 2.0, distance, 2.0 * np.pi * rng.random())
                    if not _collides(place, cluster, 0, np.inf):
                        points[size], placed = place, True
                        break
                if placed:
                    break
        points[: size + 1] -= points[size] / (size + 1)
    return points


@inline
def _collides_sorted(place: Point, points: Array, xs: Array) -> bool:
    return _collides(place, points, np.searchsorted(xs, place[0] - 2.0), place[0] + 2.0)


@kernel
def _join(first: Array, second: Array, dimension: float, prefactor: float, rng: np.random.Generator) -> Array:
    """Put a sphere of the second cluster on a free spot of the first, which is sorted by x, and spin it there."""
    xs, radii, moved = first[:, 0].copy(), np.sqrt((second**2).sum(axis=1)), np.empty_like(second)
    farthest = np.sqrt((first**2).sum(axis=1)).max() + radii.max() + 2.0
    wanted, attempt = _distance_wanted(first, second, dimension, prefactor), 0
    while True:
        distance = _nudged(wanted, farthest, attempt)
        attempt += 1
        for _ in range(_TRIES_A_SPHERE * len(first) if 0 < distance < farthest else 0):
            height, spin = 2.0 * rng.random() - 1.0, 2.0 * np.pi * rng.random()
            ring = np.sqrt(1.0 - height**2)
            way, j = (ring * np.cos(spin), ring * np.sin(spin), height), int(rng.random() * len(second))
            spot = _step(_point(first, int(rng.random() * len(first))), 2.0, way)
            reach = np.sqrt(_dot(spot, spot))
            if not abs(reach - radii[j]) <= distance <= reach + radii[j] or _collides_sorted(spot, first, xs):
                continue
            centre = _on_circle(spot, radii[j], distance, 2.0 * np.pi * rng.random())
            old, new = _frame(_point(second, j), 0.0), _frame(_step(spot, -1.0, centre), 2.0 * np.pi * rng.random())
            for step in range(len(second)):
                i = (j + step) % len(second)  # Its neighbours in the list are near it, and so likeliest to collide.
                place = centre
                for axis in range(3):
                    place = _step(place, _dot(_point(second, i), old[axis]), new[axis])
                if _collides_sorted(place, first, xs):
                    break
                moved[i] = place
            else:
                joined = np.vstack((first, moved))
                return joined - joined.sum(axis=0) / len(joined)
