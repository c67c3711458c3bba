"""A square lattice and its diffraction orders, with lengths times the wavenumber."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tyndall.kernels.arrays import Array, Indices

# Exactly at grazing, the lattice sums are infinite, though the field is not. An order that is closer
# than this is taken to have just closed, which moves the result by about as much.
_CLOSEST_TO_GRAZING = 2e-5


class Ring(NamedTuple):
    """The diffraction orders that have the same sideways wavenumber.

    Attributes:
        wavevectors: each order's sideways part, as (orders, 2). With each comes its opposite.
        wavenumber: their length. Below 1 the orders travel, and above it they decay.
        gamma: they vary as exp(-gamma |z|). It is -i cos(angle) for those that travel.
    """

    wavevectors: Array
    wavenumber: float
    gamma: float | complex

    @property
    def azimuth(self) -> Array:
        return np.arctan2(self.wavevectors[:, 1], self.wavevectors[:, 0])


class Channels(NamedTuple):
    """The directions in which light can cross the slab, nearest the normal first."""

    polar: Array
    azimuth: Array
    cosine: Array


@dataclass(frozen=True)
class Lattice:
    """Cells of one width in x and y. Along an antiperiodic axis, the field changes sign from cell to cell.

    These are the four Bloch vectors that equal their own opposites, for which reciprocity makes the
    linear system symmetric.
    """

    width: float
    antiperiodic: tuple[bool, bool] = (False, False)

    def rings(self, reach: float) -> list[Ring]:
        """The orders whose sideways wavenumber is at most `reach`, by rising wavenumber."""
        half_step = np.pi / self.width
        most = int(reach / half_step / 2) + 1
        half_steps = 2 * _square_of_integers(most) + np.array(self.antiperiodic)
        squares = (half_steps**2).sum(axis=1)
        rings = []
        for square in np.unique(squares):
            wavenumber = half_step * float(np.sqrt(square))
            if wavenumber <= reach:
                wavevectors = half_step * half_steps[squares == square]
                rings.append(Ring(wavevectors, wavenumber, _gamma(wavenumber)))
        return rings

    def channels(self) -> Channels:
        """The orders that travel. A narrow antiperiodic cell has none."""
        azimuth: list[float] = []
        sine: list[float] = []
        cosine: list[float] = []
        for ring in self.rings(1.0):
            if ring.gamma.imag:
                azimuth.extend(ring.azimuth)
                sine.extend([ring.wavenumber] * len(ring.wavevectors))
                cosine.extend([-ring.gamma.imag] * len(ring.wavevectors))
        return Channels(np.arctan2(sine, cosine), np.array(azimuth), np.array(cosine))

    def distance_from_grazing(self) -> float:
        """The least |gamma| of any order, or 1. The lattice sums grow as its inverse."""
        return min([abs(ring.gamma) for ring in self.rings(np.sqrt(2.0))], default=1.0)

    def images(self, reach: float) -> tuple[Array, Array]:
        """The shifts, as (cells, 3), and the signs of the cells within `reach` of the one at the origin."""
        cells = _square_of_integers(int(reach / self.width + 0.5))
        shifts = np.column_stack([self.width * cells, np.zeros(len(cells))])
        return shifts, self.signs(cells)

    def signs(self, cells: Indices) -> Array:
        """The field's sign in the cells of these numbers, which are (cells, 2)."""
        changes = cells @ np.array(self.antiperiodic, int)
        return np.where(changes % 2 == 0, 1.0, -1.0)


def _gamma(wavenumber: float) -> float | complex:
    squared = wavenumber**2 - 1.0
    if squared < -(_CLOSEST_TO_GRAZING**2):
        return -1j * float(np.sqrt(-squared))
    return float(np.sqrt(max(squared, _CLOSEST_TO_GRAZING**2)))


def _square_of_integers(most: int) -> Indices:
    """All pairs of whole numbers from -most to most, as (pairs, 2)."""
    side = 2 * most + 1
    return np.indices((side, side)).reshape(2, -1).T - most
