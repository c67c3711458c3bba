"""The compiled steps that grow a fractal aggregate from spheres of radius 1.

Each step joins two clusters at just the distance between their centres of mass that makes the
whole obey N = kf Rg**Df (Filippov, Zurita and Rosner, 2000). A step uses the clusters' actual
sizes, so errors do not add up. Every cluster has its centre of mass at the origin.
"""

import numpy as np

from tyndall.kernels.arrays import Array
from tyndall.kernels.backend.jit import inline, kernel

SPHERE_GYRATION_SQUARED = 0.6
"""Rg**2 of one solid sphere of radius 1."""

_CONTACT = 2.0  # The distance between the centres of touching spheres.
_CLEAR_SQUARED = _CONTACT**2 - 1e-9  # Less rounding.
_TRIES_PER_HOST = 25
_TRIES_PER_SPHERE = 400
_NUDGE = 0.005  # As a fraction of the farthest distance at which two clusters can touch.

# Tuples stay in registers, where small arrays would be allocated.
Point = tuple[float, float, float]
Frame = tuple[Point, Point, Point]
_ORIGIN = (0.0, 0.0, 0.0)


@kernel
def add_monomers(count: int, dimension: float, prefactor: float, rng: np.random.Generator) -> Array:
    """Particle-cluster growth: the centres of `count` spheres, added one at a time."""
    centres = np.zeros((count, 3))
    monomer = np.zeros((1, 3))
    for size in range(1, count):
        cluster = centres[:size]
        radii = _distances_from_origin(cluster)
        wanted = _distance_by_the_law(cluster, monomer, dimension, prefactor)
        attempt = 0
        placed = False
        while not placed:
            distance = _CONTACT if size == 1 else _nudged(wanted, radii.max() + _CONTACT, attempt)
            placed, place = _free_place(cluster, radii, distance, rng)
            attempt += 1
        centres[size] = place
        centres[: size + 1] -= centres[size] / (size + 1)
    return centres


@kernel
def join_clusters(
    first: Array,
    second: Array,
    dimension: float,
    prefactor: float,
    rng: np.random.Generator,
) -> Array:
    """Cluster-cluster growth: the centres of two clusters joined. The first is sorted by x.

    A sphere of the second goes on a free spot of the first, and the second is spun about it.
    """
    first_x = first[:, 0].copy()
    radii = _distances_from_origin(second)
    farthest = _distances_from_origin(first).max() + radii.max() + _CONTACT
    wanted = _distance_by_the_law(first, second, dimension, prefactor)
    moved = np.empty_like(second)
    attempt = 0
    while True:
        distance = _nudged(wanted, farthest, attempt)
        attempt += 1
        if not 0 < distance < farthest:
            continue
        for _ in range(_TRIES_PER_SPHERE * len(first)):
            direction = _random_direction(rng)
            guest = _random_index(len(second), rng)
            host = _random_index(len(first), rng)
            spot = _step(_point(first, host), _CONTACT, direction)
            reach = _length(spot)
            if not abs(reach - radii[guest]) <= distance <= reach + radii[guest]:
                continue
            if _collides_sorted(spot, first, first_x):
                continue
            centre = _on_circle(spot, radii[guest], distance, _random_angle(rng))
            old_frame = _frame(_point(second, guest), 0.0)
            new_frame = _frame(_difference(spot, centre), _random_angle(rng))
            for step in range(len(second)):
                # The guest's neighbours in the list are near it, and so likeliest to collide.
                i = (guest + step) % len(second)
                place = _carried(_point(second, i), old_frame, new_frame, centre)
                if _collides_sorted(place, first, first_x):
                    break
                moved[i] = place
            else:
                joined = np.vstack((first, moved))
                return joined - joined.sum(axis=0) / len(joined)


@inline
def _distance_by_the_law(first: Array, second: Array, dimension: float, prefactor: float) -> float:
    """The distance D between two clusters at which their union obeys the fractal law.

    With n = n1 + n2 spheres, and s the sum of squared distances from a cluster's own centre,

        D**2 = n / (n1 n2) (n (Rg**2 - 3/5) - s1 - s2),    Rg = (n / kf)**(1 / Df)
    """
    count = len(first) + len(second)
    gyration_squared = (count / prefactor) ** (2.0 / dimension)
    wanted_squares = count * (gyration_squared - SPHERE_GYRATION_SQUARED)
    lacking = wanted_squares - (first**2).sum() - (second**2).sum()
    return np.sqrt(max(lacking * count / (len(first) * len(second)), 0.0))


@inline
def _nudged(wanted: float, farthest: float, attempt: int) -> float:
    """The distance to try at each attempt, ever farther from the one wanted.

    A cluster can be too small to reach that distance, or too dense to leave room there.
    """
    start = min(wanted, farthest * (1.0 - 1e-9))
    nudge = _NUDGE * farthest
    if start < 0.5 * farthest:
        # Deep inside, room can only be found outwards, so go there at a growing pace.
        return start + nudge * attempt * (1.0 + attempt / 8)
    offset = nudge * ((attempt + 1) // 2)
    return start + offset if attempt % 2 == 1 else start - offset


@inline
def _free_place(
    cluster: Array,
    radii: Array,
    distance: float,
    rng: np.random.Generator,
) -> tuple[bool, Point]:
    """Whether a sphere can touch the cluster at that distance from its centre, and where."""
    hosts = np.flatnonzero((np.abs(radii - _CONTACT) <= distance) & (distance <= radii + _CONTACT))
    for untried in range(len(hosts), 0, -1):
        # Draw without replacement: the last untried host takes the place of the one drawn.
        drawn = _random_index(untried, rng)
        host = _point(cluster, hosts[drawn])
        hosts[drawn] = hosts[untried - 1]
        for _ in range(_TRIES_PER_HOST):
            place = _on_circle(host, _CONTACT, distance, _random_angle(rng))
            if not _collides(place, cluster, 0, np.inf):
                return True, place
    return False, _ORIGIN


@inline
def _collides(place: Point, centres: Array, first: int, last_x: float) -> bool:
    """Whether a sphere there overlaps any from number `first` on, until their x passes `last_x`."""
    for i in range(first, len(centres)):
        if centres[i, 0] > last_x:
            break
        gap = _difference(place, _point(centres, i))
        if _dot(gap, gap) < _CLEAR_SQUARED:
            return True
    return False


@inline
def _collides_sorted(place: Point, centres: Array, sorted_x: Array) -> bool:
    """`_collides` for centres sorted by x, of which only a slab need be looked at."""
    first = np.searchsorted(sorted_x, place[0] - _CONTACT)
    return _collides(place, centres, first, place[0] + _CONTACT)


# Random draws. Their order fixes which aggregate a seed gives, and stored databases rely on it.


@inline
def _random_index(count: int, rng: np.random.Generator) -> int:
    return int(rng.random() * count)


@inline
def _random_angle(rng: np.random.Generator) -> float:
    return 2.0 * np.pi * rng.random()


@inline
def _random_direction(rng: np.random.Generator) -> Point:
    cosine = 2.0 * rng.random() - 1.0
    azimuth = _random_angle(rng)
    sine = np.sqrt(1.0 - cosine**2)
    return sine * np.cos(azimuth), sine * np.sin(azimuth), cosine


# Geometry.


@inline
def _distances_from_origin(centres: Array) -> Array:
    return np.sqrt((centres**2).sum(axis=1))


@inline
def _point(centres: Array, i: int) -> Point:
    return centres[i, 0], centres[i, 1], centres[i, 2]


@inline
def _dot(a: Point, b: Point) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def _length(a: Point) -> float:
    return np.sqrt(_dot(a, a))


@inline
def _difference(a: Point, b: Point) -> Point:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def _step(start: Point, length: float, direction: Point) -> Point:
    return (
        start[0] + length * direction[0],
        start[1] + length * direction[1],
        start[2] + length * direction[2],
    )


@inline
def _combination(a: float, first: Point, b: float, second: Point) -> Point:
    """a first + b second."""
    return _step(_step(_ORIGIN, a, first), b, second)


@inline
def _frame(axis: Point, spin: float) -> Frame:
    """Right-handed unit vectors: along `axis`, and two across it, turned about it by `spin`."""
    length = _length(axis)
    along = (0.0, 0.0, 1.0)
    if length > 1e-12:
        along = (axis[0] / length, axis[1] / length, axis[2] / length)
    x, y, z = along
    azimuth = np.arctan2(y, x)
    meridian = (z * np.cos(azimuth), z * np.sin(azimuth), -np.hypot(x, y))
    parallel = (-np.sin(azimuth), np.cos(azimuth), 0.0)
    cosine = np.cos(spin)
    sine = np.sin(spin)
    return (
        along,
        _combination(cosine, meridian, sine, parallel),
        _combination(cosine, parallel, -sine, meridian),
    )


@inline
def _carried(point: Point, old_frame: Frame, new_frame: Frame, centre: Point) -> Point:
    """Where a point goes when its body turns from one frame to another, and moves to `centre`."""
    place = centre
    for axis in range(3):
        place = _step(place, _dot(point, old_frame[axis]), new_frame[axis])
    return place


@inline
def _on_circle(point: Point, reach: float, distance: float, spin: float) -> Point:
    """A place that is `reach` from the point and `distance` from the origin, picked by `spin`."""
    radius = _length(point)
    along = 0.0
    if radius > 1e-12:
        along = (distance**2 - reach**2 + radius**2) / (2.0 * radius)  # The law of cosines.
    across = np.sqrt(max(distance**2 - along**2, 0.0))
    axis, sideways, _ = _frame(point, spin)
    return _combination(along, axis, across, sideways)
