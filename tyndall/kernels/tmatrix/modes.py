"""The multipoles of one sphere, on real spherical harmonics, and their patterns in the far field."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import special

from tyndall.kernels.arrays import Array

ELECTRIC, MAGNETIC = 0, 1
MAX_ORDER = 30


@dataclass(frozen=True)
class Modes:
    """Shells of 2n + 1 modes, by rising order n, electric before magnetic. The leading modes are the strongest."""

    shells: tuple[tuple[int, int], ...]

    @classmethod
    def up_to(cls, electric: int, magnetic: int) -> "Modes":
        tops = {ELECTRIC: electric, MAGNETIC: magnetic}
        return cls(tuple((kind, n) for n in range(1, max(tops.values()) + 1) for kind in tops if n <= tops[kind]))

    def __len__(self) -> int:
        return sum(2 * n + 1 for _, n in self.shells)

    @property
    def order(self) -> int:
        return self.shells[-1][1]

    @property
    def ends(self) -> NDArray[np.int64]:
        """How many modes there are up to and with each shell."""
        return np.cumsum([2 * n + 1 for _, n in self.shells])

    def leading(self, shells: int) -> "Modes":
        return Modes(self.shells[:shells])

    def spread(self, values: NDArray) -> NDArray:
        """(spheres, modes), from (kinds, orders, spheres)."""
        kinds, orders = np.array(self.shells).T
        return np.ascontiguousarray(np.repeat(values[kinds, orders - 1], 2 * orders + 1, axis=0).T)

    def patterns(self, polar: Array, azimuth: Array) -> NDArray[np.complex128]:
        """(modes, directions, 2): the polar and azimuthal components."""
        legendre = special.sph_legendre_p_all(self.order, self.order, polar, diff_n=1)
        shells = (components(kind, n, legendre, polar) for kind, n in self.shells)
        return np.concatenate(
            [np.stack([part * azimuthal(m, azimuth) for part, m in shell], axis=-1) for shell in shells]
        )


def azimuthal(degrees: NDArray, azimuth: Array) -> Array:
    """The factor in a real harmonic: a cosine for m > 0, and a sine for m < 0."""
    angle, m = abs(degrees)[:, None] * azimuth, degrees[:, None]
    return np.where(m == 0, 1.0, np.sqrt(2.0) * np.where(m > 0, np.cos(angle), np.sin(angle)))


def components(kind: int, n: int, legendre: Array, polar: Array) -> list[tuple[NDArray, NDArray]]:
    """The polar and azimuthal parts of a shell's patterns: a factor by mode and polar angle, and `azimuthal` degrees.

    An electric pattern is (-i)**(n - 1) grad Y, and a magnetic one (-i)**n r x grad Y, each scaled to a norm of 1.
    """
    m, scale = np.arange(-n, n + 1), (-1j) ** (n - 1 + kind) / np.sqrt(n * (n + 1))
    along, across = scale * legendre[1, n, abs(m)], -scale * m[:, None] * legendre[0, n, abs(m)] / np.sin(polar)
    return [(along, m), (across, -m)] if kind == ELECTRIC else [(-across, -m), (along, m)]


@cache
def gauss(count: int) -> tuple[Array, Array]:
    """Polar angles and weights."""
    cosines, weights = special.roots_legendre(count)
    return np.arccos(cosines), weights


def full_grid(degree: int) -> tuple[Array, Array, Array]:
    """Polar angles, their weights, and equal azimuths, which integrate harmonics up to that degree."""
    polar, weights = gauss(degree // 2 + 1)
    return polar, weights * 2.0 * np.pi / (degree + 1), 2.0 * np.pi * np.arange(degree + 1) / (degree + 1)
