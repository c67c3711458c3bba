"""The size sections of the simulated air: 65 from 2 nm, finer than the grid of measured days."""

from functools import cache

import numpy as np

from tyndall.kernels import aerosol
from tyndall.kernels.arrays import Array
from tyndall.workflows.npf.science.days import SLOTS

SECTIONS = 65
SECTIONS_PER_DECADE = 24
BIRTH_NM = 2.0
SECTION_EDGES = np.log10(BIRTH_NM) + np.arange(SECTIONS + 1) / SECTIONS_PER_DECADE
"""In log10 nm."""
SECTION_NM = 10 ** ((SECTION_EDGES[1:] + SECTION_EDGES[:-1]) / 2)

_SQRT_TWO_PI = 2.5066


def empty_air() -> Array:
    """(slot, section) dN/dlogDp of no particles."""
    return np.zeros((SLOTS, SECTIONS))


def lognormal_mode(number: Array, diameter_nm: Array | float, geometric_std: float) -> Array:
    """(slot, section) dN/dlogDp of a mode, from its number per cm3 and its median size by slot."""
    sigma = np.log10(geometric_std)
    median = np.log10(np.reshape(diameter_nm, (-1, 1)))
    peak = number[:, None] / (_SQRT_TWO_PI * sigma)
    return peak * np.exp(-0.5 * ((np.log10(SECTION_NM) - median) / sigma) ** 2)


@cache
def coagulation_cm3_per_s() -> Array:
    """The coagulation coefficient of each pair of sections, in standard air."""
    return aerosol.coagulation_cm3_per_s(SECTION_NM, SECTION_NM, aerosol.Air())
