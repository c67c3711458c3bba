"""The particle of Romshoo et al. (2024): equal soot cores, each in a concentric shell, with the shells touching."""

import numpy as np
from numpy.typing import ArrayLike

from tyndall.kernels.aggregates import PREFACTOR
from tyndall.kernels.arrays import Array

CORE_RADIUS_NM = 15.0
SHELL_DENSITY_G_PER_CM3 = 1.1


def outer_radius_nm(core_radius_nm: ArrayLike, coating_fraction: ArrayLike) -> Array:
    """Radius of a monomer whose shell takes `coating_fraction` of its volume. Eq. A3, which is printed inverted."""
    return np.asarray(core_radius_nm) / np.cbrt(1.0 - np.asarray(coating_fraction))


def law_radius(monomers: ArrayLike, fractal_dimension: ArrayLike, prefactor: float = PREFACTOR) -> Array:
    """The fractal law's radius of gyration, in outer radii."""
    return (np.asarray(monomers) / prefactor) ** (1.0 / np.asarray(fractal_dimension))
