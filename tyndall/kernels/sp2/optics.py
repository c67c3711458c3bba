"""What the scattering detectors see of a coated sphere, and the size that gives a signal.

The particle is a sphere with a concentric core, as in Tian et al. (2025). With the amplitudes S1
and S2 of Mie theory (Bohren and Huffman 1983) and the wavenumber k, a detector sees the
cross-section

    C_detected = (1 / k^2) * integral over its cone of (|S1|^2 + |S2|^2) / 2
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from tyndall.kernels import mie
from tyndall.kernels.arrays import Array
from tyndall.kernels.backend.jit import inline, kernel
from tyndall.kernels.soot_materials import SOOT_DENSITY_G_PER_CM3

WAVELENGTH_NM = 1064.0
SMALLEST_NM = 10.0
LARGEST_NM = 1000.0

# The order of the cross-sections along a first axis.
DETECTED = 0
SCATTERING = 1
ABSORPTION = 2

_CONE_AXES = np.radians([45.0, 135.0])
_CONE_HALF_ANGLE = np.radians(30.0)
_NODES_PER_CONE = 10

_PLAIN_SIZES = 512
_CORE_SIZES = 96
_SHELL_SIZES = 96
_LOG_SMALLEST = np.log(SMALLEST_NM)
_LOG_OUTERMOST = np.log(1.1 * LARGEST_NM)  # So that even the largest core has room for a shell.
_LOG_CORE_STEP = np.log(LARGEST_NM / SMALLEST_NM) / (_CORE_SIZES - 1)
_TANGENT_STEP_NM = 1.0
_TINY_NM2 = 1e-300  # Keeps the logarithm finite where nothing absorbs.


def core_diameter_nm(mass_fg: ArrayLike) -> Array:
    """The mass-equivalent diameter of soot: (6 m / (pi density))^(1/3)."""
    return np.cbrt(6e6 / (np.pi * SOOT_DENSITY_G_PER_CM3) * np.asarray(mass_fg))


def core_mass_fg(diameter_nm: ArrayLike) -> Array:
    """The mass of a sphere of soot without voids."""
    return np.pi / 6e6 * SOOT_DENSITY_G_PER_CM3 * np.asarray(diameter_nm) ** 3


def _detector_quadrature() -> tuple[Array, Array]:
    """Polar angles, and the solid angle of each, averaged over the two detectors.

    A cone's span in azimuth falls to zero as a square root at both ends, which Gauss-Chebyshev
    quadrature of the second kind takes exactly.
    """
    nodes = np.pi * np.arange(1, _NODES_PER_CONE + 1) / (_NODES_PER_CONE + 1)
    axis = _CONE_AXES[:, None]
    polar = axis + _CONE_HALF_ANGLE * np.cos(nodes)
    # The spherical law of cosines gives the azimuth at which a polar angle meets the cone's rim.
    cos_rim = (np.cos(_CONE_HALF_ANGLE) - np.cos(polar) * np.cos(axis)) / (np.sin(polar) * np.sin(axis))
    ring = 2 * np.arccos(cos_rim) * np.sin(polar)
    solid_angle = ring * _CONE_HALF_ANGLE * np.sin(nodes) * np.pi / (_NODES_PER_CONE + 1)
    return polar.ravel(), solid_angle.ravel() / len(_CONE_AXES)


def cross_sections_nm2(core_nm: ArrayLike, diameter_nm: ArrayLike, m_core: complex, m_shell: complex) -> Array:
    """The detected, scattering and absorption cross-sections, along a new first axis.

    Both sizes are diameters.
    """
    wavenumber = 2 * np.pi / WAVELENGTH_NM
    diameter = np.asarray(diameter_nm, float)
    x_core = wavenumber * np.asarray(core_nm) / 2
    x_outer = wavenumber * diameter / 2
    polar, solid_angle = _detector_quadrature()
    sphere = mie.coated_sphere(m_core, m_shell, x_core, x_outer, angles_deg=np.degrees(polar))
    assert sphere.s1 is not None
    assert sphere.s2 is not None
    detected = (abs(sphere.s1) ** 2 + abs(sphere.s2) ** 2) @ solid_angle / (2 * wavenumber**2)
    area = np.pi * diameter**2 / 4
    return np.stack([detected, area * sphere.q_sca, area * np.maximum(sphere.q_abs, 0)])


@dataclass(frozen=True)
class Tables:
    """Logarithms of the three cross-sections, on grids that are even in the logarithm of size.

    Noise makes half of all bare cores scatter less than they should. Dropping or clipping those
    would bias every mean. So the cross-sections go on below a shell of nothing, along their
    tangents, and the coating is then negative.

    Attributes:
        plain_log_nm: the logarithms of the diameters of `plain`.
        plain: (3, diameter), for particles without a core.
        coated: (3, core, shell), where the shell grows from nothing.
    """

    plain_log_nm: Array
    plain: Array
    coated: Array

    def size_plain(self, detected_nm2: Array) -> tuple[Array, Array]:
        """The diameter and scattering cross-section of coreless particles. NaN beyond the table."""
        with np.errstate(invalid="ignore", divide="ignore"):
            log_detected = np.log(detected_nm2)
        log_nm = np.interp(log_detected, self.plain[DETECTED], self.plain_log_nm, left=np.nan, right=np.nan)
        log_scattering = np.interp(log_nm, self.plain_log_nm, self.plain[SCATTERING])
        return np.exp(log_nm), np.exp(log_scattering)

    def detected_plain(self, diameter_nm: Array) -> Array:
        """The detected cross-section of particles without a core."""
        return np.exp(np.interp(np.log(diameter_nm), self.plain_log_nm, self.plain[DETECTED]))

    def size_coated(self, core_nm: Array, detected_nm2: Array) -> Array:
        """The outer diameter: below the core's if the signal is, and infinite beyond the table."""
        return _size_coated(self.coated[DETECTED], core_nm, detected_nm2)

    def optics(self, core_nm: Array, diameter_nm: Array) -> Array:
        """The detected, scattering and absorption cross-sections of coated cores."""
        return _optics(self.coated, core_nm, diameter_nm)


@lru_cache(maxsize=4)
def tables(m_core: complex, m_shell: complex) -> Tables:
    """The tables for a pair of refractive indices."""
    plain_log_nm = np.linspace(_LOG_SMALLEST, np.log(LARGEST_NM), _PLAIN_SIZES)
    plain_nm2 = cross_sections_nm2(0.0, np.exp(plain_log_nm), m_core, m_shell)

    log_core = _LOG_SMALLEST + _LOG_CORE_STEP * np.arange(_CORE_SIZES)
    log_outer = np.linspace(log_core, _LOG_OUTERMOST, _SHELL_SIZES, axis=1)
    coated_nm2 = cross_sections_nm2(np.exp(log_core)[:, None], np.exp(log_outer), m_core, m_shell)

    plain = np.log(plain_nm2 + _TINY_NM2)
    coated = np.log(coated_nm2 + _TINY_NM2)
    # Near a micrometre the signal may dip as size grows. The smallest size that gives it then wins.
    plain[DETECTED] = np.maximum.accumulate(plain[DETECTED])
    coated[DETECTED] = np.maximum.accumulate(coated[DETECTED], axis=1)
    return Tables(plain_log_nm, plain, coated)


@inline
def _core_row(log_core: float) -> tuple[int, float]:
    """The table's row below a core's size, and the weight of the row above."""
    position = max((log_core - _LOG_SMALLEST) / _LOG_CORE_STEP, 0.0)
    row = min(int(position), _CORE_SIZES - 2)
    return row, position - row


@inline
def _between_rows(table: Array, row: int, weight: float, column: int) -> float:
    return table[row, column] + weight * (table[row + 1, column] - table[row, column])


@inline
def look_up(table: Array, core_nm: float, diameter_nm: float) -> float:
    """One cross-section, by bilinear interpolation in its plane of `Tables.coated`."""
    log_core = np.log(core_nm)
    row, weight = _core_row(log_core)
    growth = max((np.log(diameter_nm) - log_core) / (_LOG_OUTERMOST - log_core), 0.0)
    position = growth * (_SHELL_SIZES - 1)
    column = min(int(position), _SHELL_SIZES - 2)
    below = _between_rows(table, row, weight, column)
    above = _between_rows(table, row, weight, column + 1)
    return np.exp(below + (position - column) * (above - below))


@inline
def _tangent(table: Array, core_nm: float) -> tuple[float, float]:
    """The bare core's cross-section, and its relative growth per nanometre of outer diameter."""
    bare = look_up(table, core_nm, core_nm)
    thinly_coated = look_up(table, core_nm, core_nm + _TANGENT_STEP_NM)
    return bare, np.log(thinly_coated / bare) / _TANGENT_STEP_NM


@kernel
def _optics(coated: Array, core_nm: Array, diameter_nm: Array) -> Array:
    cross_sections = np.full((3, len(core_nm)), np.nan)
    for i in range(len(core_nm)):
        in_table = SMALLEST_NM <= core_nm[i] <= LARGEST_NM and diameter_nm[i] <= LARGEST_NM
        if not in_table:
            continue
        for plane in range(3):
            if diameter_nm[i] >= core_nm[i]:
                cross_sections[plane, i] = look_up(coated[plane], core_nm[i], diameter_nm[i])
            else:
                bare, slope = _tangent(coated[plane], core_nm[i])
                cross_sections[plane, i] = bare * max(1 + slope * (diameter_nm[i] - core_nm[i]), 0.0)
    return cross_sections


@inline
def _size_on_tangent(table: Array, core_nm: float, detected_nm2: float) -> float:
    """The outer diameter of a particle that scatters less than its bare core."""
    bare, slope = _tangent(table, core_nm)
    shortfall = 1 - detected_nm2 / bare
    if shortfall < slope * core_nm:
        return core_nm - shortfall / slope
    return np.inf  # A coat hardly changes the signal of the very largest cores.


@inline
def _bisect_shells(table: Array, row: int, weight: float, log_detected: float) -> float:
    """Where the signal lies along the row: from 0 for no shell to 1 for the thickest."""
    low = 0
    high = _SHELL_SIZES - 1
    while high - low > 1:
        middle = (low + high) // 2
        if _between_rows(table, row, weight, middle) <= log_detected:
            low = middle
        else:
            high = middle
    below = _between_rows(table, row, weight, low)
    above = _between_rows(table, row, weight, high)
    return (low + (log_detected - below) / (above - below)) / (_SHELL_SIZES - 1)


@kernel
def _size_coated(table: Array, core_nm: Array, detected_nm2: Array) -> Array:
    diameter_nm = np.full(len(core_nm), np.nan)
    for i in range(len(core_nm)):
        if not (core_nm[i] >= SMALLEST_NM and detected_nm2[i] > 0):
            continue
        log_core = np.log(core_nm[i])
        log_detected = np.log(detected_nm2[i])
        row, weight = _core_row(log_core)
        if core_nm[i] > LARGEST_NM or log_detected >= _between_rows(table, row, weight, _SHELL_SIZES - 1):
            diameter_nm[i] = np.inf
        elif log_detected < _between_rows(table, row, weight, 0):
            diameter_nm[i] = _size_on_tangent(table, core_nm[i], detected_nm2[i])
        else:
            growth = _bisect_shells(table, row, weight, log_detected)
            size = core_nm[i] * np.exp(growth * (_LOG_OUTERMOST - log_core))
            diameter_nm[i] = size if size <= LARGEST_NM else np.inf
    return diameter_nm
