"""Thermal radiation."""

import numpy as np
from numpy.typing import ArrayLike

from tyndall.kernels.arrays import Array

SECOND_RADIATION_UM_K = 14_387.77
"""Planck's constant times the speed of light, over Boltzmann's constant."""


def planck_shape(wavelength_um: ArrayLike, temperature_k: ArrayLike) -> Array:
    """A black body's power per unit of wavelength, up to a constant factor: a weight for averages.

    Planck, Annalen der Physik 309, 553 (1901).
    """
    wavelength = np.asarray(wavelength_um, float)
    with np.errstate(over="ignore"):  # Far into the ultraviolet the weight is 0.
        return wavelength**-5 / np.expm1(SECOND_RADIATION_UM_K / (wavelength * np.asarray(temperature_k)))
