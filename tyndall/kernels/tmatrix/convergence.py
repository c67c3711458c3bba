"""How many multipoles an aggregate needs.

Fields bunch up where spheres touch, so absorption converges far more slowly than one sphere's Mie series. A few probe
fields are solved at rising orders, which is cheap, and show where the cross-sections are heading. All fields are then
solved at the lowest order that comes close, and the probes supply the small remainder.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tyndall.core.errors import RunError
from tyndall.kernels.arrays import Array
from tyndall.kernels.mie.series import orders_needed
from tyndall.kernels.tmatrix.modes import ELECTRIC, MAGNETIC, MAX_ORDER, Modes
from tyndall.kernels.tmatrix.neighbours import COLUMNS
from tyndall.kernels.tmatrix.system import Accuracy, Solution, System

# Errors as shares of the tolerance, or of the quantity named. tests/kernels/test_tmatrix.py holds the sum to account.
_OF_THE_TAIL, _OF_THE_CORRECTION, _NEGLECTED = 0.6, 0.1, 0.15
_MOST_ADDED = 18
_SLOWEST = 0.85  # The ratio of successive changes beyond which a series is not trusted to converge.


def accuracy_for(tolerance: float) -> Accuracy:
    return Accuracy(waves=0.01 * tolerance, residual=0.2 * tolerance, far=0.3 * tolerance, near=0.3 * tolerance)


@dataclass(frozen=True)
class Converged:
    """`factors` take the solution's absorption and scattering to their limits, and `error` is relative."""

    solution: Solution
    modes: Modes
    factors: Array
    error: float | None


def _probes(system: System) -> NDArray:
    """Sums of the fields, each in one probe. Their signs come from the geometry, so a rotation changes nothing."""
    drive, xp = system.waves.drive, system.xp
    if drive.shape[2] <= COLUMNS:
        return drive
    arms = system.centres[:, [1, 2, 0]] * [-1, 1, -1] * np.linspace(1, 2, len(drive))[:, None]  # As the dipoles lie.
    signs = np.where((drive[:, :3] * xp.asarray(arms[..., None])).sum(axis=(0, 1)) < 0, -1.0, 1.0)
    groups = xp.asarray(np.arange(drive.shape[2])[:, None] % COLUMNS == np.arange(COLUMNS))
    return drive @ (signs[:, None] * groups).astype(drive.dtype)


def converge(system: System, tolerance: float, magnetic_order: int | None) -> Converged:
    shares = system.shares(top := min(int(orders_needed(system.radii.max())), MAX_ORDER))
    electric, magnetic = (
        int(np.flatnonzero(shares[kind] >= system.accuracy.waves).max(initial=0)) + 1 for kind in (ELECTRIC, MAGNETIC)
    )
    if len(system.centres) == 1:
        system.prepare(modes := Modes.up_to(top, magnetic_order or top))
        return Converged(system.solve(modes, system.waves.drive), modes, np.ones(2), _NEGLECTED * tolerance)
    magnetic = magnetic_order or magnetic
    lowest = max(system.strong(Modes.up_to(electric, magnetic), system.accuracy.far).order, 2)
    system.prepare(Modes.up_to(max(electric, lowest + 4), magnetic))

    probes, solutions, found = _probes(system), [], []
    for order in range(lowest, min(lowest + _MOST_ADDED, MAX_ORDER) + 1, 2):
        system.require_memory(modes := Modes.up_to(order, min(magnetic, order)))
        solutions.append((modes, solution := system.solve(modes, probes)))
        found.append(np.log(np.maximum([solution.absorbed, solution.scattered], 1e-300)))
        if len(found) < 3:
            continue
        before, last = np.diff(found[-3:], axis=0)
        ratio = np.clip(last / np.where(before == 0, 1.0, before), 0.0, _SLOWEST)
        tail = last * ratio / (1.0 - ratio)
        # A change can be small by chance, as it passes through 0.
        doubt = (_OF_THE_TAIL * np.maximum(abs(tail), np.maximum(0.5 * abs(last), 0.1 * abs(before)))).max()
        if doubt <= (1.0 - _NEGLECTED) * tolerance * 0.7:
            break
    else:
        raise RunError(
            f"The cross-sections had not settled within {tolerance:g} by order {order}. Touching spheres of a metal "
            "or a very high index may never do so. Part them slightly, or give an order to accept its result."
        )

    remaining = found[-1] - np.array(found)
    errors = doubt + _NEGLECTED * tolerance + _OF_THE_CORRECTION * abs(remaining).max(axis=1)
    enough = (errors <= tolerance) & (abs(remaining + tail).max(axis=1) <= 3 * tolerance)
    chosen = int(np.argmax(np.append(enough[:-1], True)))
    modes, solution = solutions[chosen]
    if probes is not system.waves.drive:
        solution = system.solve(modes, system.waves.drive)
    return Converged(solution, modes, np.exp(remaining[chosen] + tail), float(errors[chosen]))
