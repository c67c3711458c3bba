"""Hard spheres at random in a box that repeats along all three axes, as in a fluid at equilibrium."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tyndall.core.errors import RunError, UserError
from tyndall.kernels.arrays import Array, Indices
from tyndall.kernels.backend.checks import finite, require, whole_number
from tyndall.kernels.backend.jit import inline_borrowing, kernel

MAX_FRACTION = 0.62
MAX_SPHERES = 10**6

_ATTEMPTS = 20
_MAX_PUSHES = 20_000
_CLEARANCE = 1.002  # Spheres are pushed this much further than to contact, so that the pushing ends.
_OVER_RELAXATION = 1.5
_MOST_PUSH = 0.5  # Of a sphere's radius.
_ACCEPTED_MOVES = 0.3  # The share at which spheres wander fastest.
_NONE = -1


class _Box(NamedTuple):
    """Spheres in bins at least a diameter wide, so that each can touch only those of the bins around it.

    A bin's spheres are a linked list: `first` by bin, and then `following` by sphere.
    """

    sides: Array
    centres: Array
    radii: Array
    bins: Indices
    first: Indices
    following: Indices


def pack_spheres(
    radii: ArrayLike,
    box: ArrayLike,
    seed: int | np.random.SeedSequence = 0,
    sweeps: int = 500,
) -> Array:
    """Place hard spheres at random in a box that repeats along x, y and z.

    Random spheres are pushed apart until none overlap. Then Metropolis moves (Metropolis et al., 1953)
    bring them to equilibrium, whose structure is Percus and Yevick's up to a fraction of about 0.45.
    As the box repeats in z too, a slab cut from it has no layers at its faces.

    Args:
        radii: each sphere's radius, in any unit. Together they may fill up to 0.62 of the box.
        box: its three sides in the same unit, each at least twice the largest diameter.
        seed: the same seed gives the same centres.
        sweeps: how many moves each sphere tries. The longest waves of density settle last, so a box
            of more than 20 diameters needs more, as the square of its side.

    Returns:
        The centres as (spheres, 3), each coordinate from 0 to its side.

    Raises:
        UserError: if the spheres cannot fit.
        RunError: if they jam, as a few dozen can near the highest fraction.

    Example:
        >>> centres = pack_spheres([125.0] * 60, box=[1000, 1000, 1000], seed=1)
        >>> centres.shape
        (60, 3)
    """
    sizes, sides = _checked(radii, box)
    sweeps = whole_number("sweeps", sweeps, 0, 10**7)
    rng = np.random.default_rng(seed)
    for _ in range(_ATTEMPTS):
        spheres = _at_random(sizes, sides, rng)
        if _push_apart(spheres):
            _shake(spheres, sweeps, rng)
            return spheres.centres
    raise RunError(f"{len(sizes)} spheres jammed {_ATTEMPTS} times. Use a lower fraction, or a larger box.")


def _checked(radii: ArrayLike, box: ArrayLike) -> tuple[Array, Array]:
    sizes = finite("radii", radii, np).copy()
    sides = finite("box", box, np).copy()
    if sizes.ndim != 1 or not 1 <= len(sizes) <= MAX_SPHERES:
        raise UserError(f"radii must list one radius for each sphere, and up to {MAX_SPHERES:,} of them.")
    if sides.shape != (3,):
        raise UserError("box must list three sides.")
    require("radii", sizes, sizes > 0, "be above 0")
    require("box", sides, sides >= 4.0 * sizes.max(), "be at least twice the largest diameter")
    fraction = 4.0 / 3.0 * np.pi * (sizes**3).sum() / sides.prod()
    if fraction > MAX_FRACTION:
        raise UserError(f"The spheres would fill {fraction:.3g} of the box. They can fill up to {MAX_FRACTION}.")
    return sizes, sides


def _at_random(radii: Array, sides: Array, rng: np.random.Generator) -> _Box:
    """Spheres anywhere, overlapping. A dilute box gets no more bins than spheres."""
    bin_width = max(2.0 * _CLEARANCE * radii.max(), np.cbrt(sides.prod() / len(radii)))
    bins = np.maximum(sides // bin_width, 1).astype(np.int64)
    centres = rng.random((len(radii), 3)) * sides
    box = _Box(sides, centres, radii, bins, np.full(bins.prod(), _NONE), np.full(len(radii), _NONE))
    _link_all(box)
    return box


def _shake(box: _Box, sweeps: int, rng: np.random.Generator) -> None:
    """Metropolis moves. Their length is tuned in the first half, and stays fixed in the second."""
    step = float(box.radii.mean())
    for sweep in range(sweeps):
        moves = rng.uniform(-step, step, box.centres.shape)
        accepted = _try_moves(box, moves) / len(moves)
        if sweep < sweeps // 2:
            step = min(step * (1.0 + accepted - _ACCEPTED_MOVES), float(box.sides.max()))


@inline_borrowing
def _bin_along(box: _Box, axis: int, coordinate: float) -> int:
    return min(int(coordinate / box.sides[axis] * box.bins[axis]), box.bins[axis] - 1)


@inline_borrowing
def _bin_of(box: _Box, sphere: int) -> int:
    number = 0
    for axis in range(3):
        number = number * box.bins[axis] + _bin_along(box, axis, box.centres[sphere, axis])
    return number


@inline_borrowing
def _link(box: _Box, sphere: int) -> None:
    number = _bin_of(box, sphere)
    box.following[sphere] = box.first[number]
    box.first[number] = sphere


@inline_borrowing
def _unlink(box: _Box, sphere: int) -> None:
    number = _bin_of(box, sphere)
    before = box.first[number]
    if before == sphere:
        box.first[number] = box.following[sphere]
        return
    while box.following[before] != sphere:
        before = box.following[before]
    box.following[before] = box.following[sphere]


@inline_borrowing
def _moved(box: _Box, sphere: int, dx: float, dy: float, dz: float) -> tuple[float, float, float]:
    """Where the sphere would be after that step, inside the box."""
    return (
        (box.centres[sphere, 0] + dx) % box.sides[0],
        (box.centres[sphere, 1] + dy) % box.sides[1],
        (box.centres[sphere, 2] + dz) % box.sides[2],
    )


@inline_borrowing
def _place(box: _Box, sphere: int, place: tuple[float, float, float]) -> None:
    _unlink(box, sphere)
    for axis in range(3):
        box.centres[sphere, axis] = place[axis]
    _link(box, sphere)


@inline_borrowing
def _around(own: int, step: int, bins: int) -> int:
    """The bin itself, the next and the one before, for steps 0, 1 and 2."""
    if step == 0:
        return own
    if step == 1:
        return own + 1 if own + 1 < bins else 0
    return own - 1 if own > 0 else bins - 1


@inline_borrowing
def _shortest(difference: float, side: float) -> float:
    return difference - side * np.rint(difference * (1.0 / side))


@inline_borrowing
def _contacts(
    box: _Box,
    sphere: int,
    place: tuple[float, float, float],
    stop_at_first: bool,
) -> tuple[int, float, float, float]:
    """How many others the sphere would overlap at that place, and the sum of the steps that clear each."""
    x, y, z = place
    own_x = _bin_along(box, 0, x)
    own_y = _bin_along(box, 1, y)
    own_z = _bin_along(box, 2, z)
    overlaps = 0
    push_x = push_y = push_z = 0.0
    for i in range(min(box.bins[0], 3)):
        for j in range(min(box.bins[1], 3)):
            row = _around(own_x, i, box.bins[0]) * box.bins[1] + _around(own_y, j, box.bins[1])
            for k in range(min(box.bins[2], 3)):
                other = box.first[row * box.bins[2] + _around(own_z, k, box.bins[2])]
                while other != _NONE:
                    dx = _shortest(x - box.centres[other, 0], box.sides[0])
                    dy = _shortest(y - box.centres[other, 1], box.sides[1])
                    dz = _shortest(z - box.centres[other, 2], box.sides[2])
                    squared = dx * dx + dy * dy + dz * dz
                    contact = box.radii[sphere] + box.radii[other]
                    if squared < contact * contact and other != sphere:
                        overlaps += 1
                        if stop_at_first:
                            return overlaps, push_x, push_y, push_z
                        stretch = _CLEARANCE * contact / np.sqrt(squared) - 1.0
                        push_x += stretch * dx
                        push_y += stretch * dy
                        push_z += stretch * dz
                    other = box.following[other]
    return overlaps, push_x, push_y, push_z


@kernel
def _link_all(box: _Box) -> None:
    for sphere in range(len(box.radii)):
        _link(box, sphere)


@kernel
def _push_apart(box: _Box) -> bool:
    """Move each sphere out of its neighbours in turn, and say whether that came to an end."""
    for _ in range(_MAX_PUSHES):
        settled = True
        for sphere in range(len(box.radii)):
            overlaps, dx, dy, dz = _contacts(box, sphere, _moved(box, sphere, 0.0, 0.0, 0.0), False)
            if overlaps:
                settled = False
                length = np.sqrt(dx * dx + dy * dy + dz * dz)
                share = min(_OVER_RELAXATION / np.sqrt(overlaps + 1.0), _MOST_PUSH * box.radii[sphere] / length)
                _place(box, sphere, _moved(box, sphere, share * dx, share * dy, share * dz))
        if settled:
            return True
    return False


@kernel
def _try_moves(box: _Box, moves: Array) -> int:
    """Make each sphere's move unless it would overlap another, and count those made."""
    accepted = 0
    for sphere in range(len(box.radii)):
        place = _moved(box, sphere, moves[sphere, 0], moves[sphere, 1], moves[sphere, 2])
        overlaps, _, _, _ = _contacts(box, sphere, place, True)
        if not overlaps:
            _place(box, sphere, place)
            accepted += 1
    return accepted
