"""The particle of Romshoo et al. (2024): equal soot cores, each in a concentric shell, with the shells touching."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tyndall.kernels.aggregates import PREFACTOR

Array = NDArray[np.float64]

CORE_RADIUS_NM = 15.0
SOOT_DENSITY, SHELL_DENSITY = 1.8, 1.1  # g/cm3

# Kim et al. (2015), as the paper's Table A2 has them.
_WAVELENGTHS_NM = (467.0, 530.0, 660.0)
_SOOT = (1.92 + 0.67j, 1.96 + 0.65j, 2.0 + 0.63j)
_SHELL = (1.59 + 0.11j, 1.47 + 0.04j, 1.47 + 0j)
_MOBILITY_FACTOR, _MOBILITY_EXPONENT = 0.79432, 0.51


def default_indices(wavelength_nm: ArrayLike) -> tuple[NDArray[np.complex128], NDArray[np.complex128]]:
    """Of the soot and of the shell: the paper's, interpolated, and constant beyond its three wavelengths."""
    at = np.asarray(wavelength_nm, np.float64)
    return np.asarray(np.interp(at, _WAVELENGTHS_NM, _SOOT), complex), np.asarray(
        np.interp(at, _WAVELENGTHS_NM, _SHELL), complex
    )


def outer_radius_nm(core_radius_nm: ArrayLike, coating_fraction: ArrayLike) -> Array:
    """Radius of a monomer whose shell takes `coating_fraction` of its volume. Eq. A3, which is printed inverted."""
    return np.asarray(core_radius_nm) / np.cbrt(1.0 - np.asarray(coating_fraction))


def law_radius(monomers: ArrayLike, fractal_dimension: ArrayLike, prefactor: float = PREFACTOR) -> Array:
    """The fractal law's radius of gyration, in outer radii."""
    return (np.asarray(monomers) / prefactor) ** (1.0 / np.asarray(fractal_dimension))


def mobility_diameter_nm(monomers: ArrayLike, radius_nm: ArrayLike) -> Array:
    """Eq. A2 (Sorensen, 2011) with the fixed exponent of the paper's data, for any fractal dimension."""
    return 2.0 * _MOBILITY_FACTOR * np.asarray(radius_nm) * np.asarray(monomers) ** _MOBILITY_EXPONENT


def monomers_at_mobility(diameter_nm: ArrayLike, radius_nm: ArrayLike) -> Array:
    return (np.asarray(diameter_nm) / (2.0 * _MOBILITY_FACTOR * np.asarray(radius_nm))) ** (1.0 / _MOBILITY_EXPONENT)
