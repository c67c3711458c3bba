"""Sums of optics over many cores, by interpolation on a grid of core size and coating.

The model is asked only at the nodes that particles fall between, and once for each. So the time
hardly grows with the number of particles. The grid costs under 0.1% in accuracy, or 0.3% at a kink.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from tyndall.kernels.arrays import Array, Indices

QUANTITIES = ("absorption", "scattering", "g_scattering", "mie_absorption", "outside")
"""The first axis of a sum. All are per mass of soot in m2/g, but the last is 1 beyond the model's range."""

PerMass: TypeAlias = Callable[[Array, Array], Array]
"""From core diameters in nm and volume ratios of coating to soot, (particles, `QUANTITIES`, wavelengths)."""

SMALLEST_CORE_NM = 5.0
LARGEST_CORE_NM = 5000.0
_LARGEST_GROWTH = 100.0  # The whole diameter over the core's.
_STEP = 0.01  # In the logarithm of both.
_CORES = int(np.log(LARGEST_CORE_NM / SMALLEST_CORE_NM) / _STEP) + 2
_GROWTHS = int(np.log(_LARGEST_GROWTH) / _STEP) + 2


class Lookup:
    """A grid that is filled as it is needed."""

    def __init__(self, per_mass: PerMass, wavelengths: int) -> None:
        self._per_mass = per_mass
        self._values = np.zeros((_CORES * _GROWTHS, len(QUANTITIES), wavelengths), np.float32)
        self._is_known = np.zeros(_CORES * _GROWTHS, bool)

    def total(self, core_nm: Array, volume_ratio: Array, mass: Array) -> Array:
        """The sum over particles of their soot's mass times each quantity, as (`QUANTITIES`, wavelengths)."""
        log_core = np.log(np.clip(core_nm, SMALLEST_CORE_NM, LARGEST_CORE_NM) / SMALLEST_CORE_NM)
        log_growth = np.minimum(np.log1p(volume_ratio) / 3, np.log(_LARGEST_GROWTH))
        rows, row_weights = _neighbours(log_core / _STEP)
        columns, column_weights = _neighbours(log_growth / _STEP)
        corners = rows[:, None] * _GROWTHS + columns
        weights = row_weights[:, None] * column_weights * mass
        nodes, node_of_corner = np.unique(corners.ravel(), return_inverse=True)
        self._fill(nodes[~self._is_known[nodes]])
        node_weights = np.bincount(node_of_corner, weights.ravel())
        return np.tensordot(node_weights, self._values[nodes], axes=1)

    def _fill(self, nodes: Indices) -> None:
        if len(nodes):
            rows, columns = np.divmod(nodes, _GROWTHS)
            core_nm = SMALLEST_CORE_NM * np.exp(_STEP * rows)
            self._values[nodes] = self._per_mass(core_nm, np.expm1(3 * _STEP * columns))
            self._is_known[nodes] = True


def _neighbours(place: Array) -> tuple[Indices, Array]:
    """The node below and the node above each place, and their weights, both as (2, places)."""
    below = place.astype(np.intp)
    fraction = place - below
    return np.array([below, below + 1]), np.array([1 - fraction, fraction])
