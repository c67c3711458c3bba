"""What the scattering detectors see of a sphere with a concentric core, and the size that gives a signal."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tyndall.kernels import mie
from tyndall.kernels.backend.jit import inline, kernel
from tyndall.kernels.soot_materials import SOOT_DENSITY_G_PER_CM3

WAVELENGTH_NM = 1064.0
SMALLEST_NM, LARGEST_NM = 10.0, 1000.0
_CONE_AXES, _CONE = np.radians([45.0, 135.0]), np.radians(30.0)
_NODES = 10
_CORES, _SHELLS = 96, 96
_THIN_NM = 1.0
_LOG_SMALLEST, _LOG_OUTER = np.log(SMALLEST_NM), np.log(1.1 * LARGEST_NM)
_CORE_STEP = np.log(LARGEST_NM / SMALLEST_NM) / (_CORES - 1)


def core_diameter_nm(mass_fg: ArrayLike) -> NDArray[np.float64]:
    return np.cbrt(6e6 / (np.pi * SOOT_DENSITY_G_PER_CM3) * np.asarray(mass_fg))


def core_mass_fg(diameter_nm: ArrayLike) -> NDArray[np.float64]:
    return np.pi / 6e6 * SOOT_DENSITY_G_PER_CM3 * np.asarray(diameter_nm) ** 3


def _cones() -> tuple[NDArray, NDArray]:
    """Polar angles, and the solid angle of each, averaged over the two detectors.

    A cone's span in azimuth falls to zero as a square root at both ends, which Chebyshev's nodes take exactly.
    """
    nodes = np.pi * np.arange(1, _NODES + 1) / (_NODES + 1)
    axis = _CONE_AXES[:, None]
    polar = axis + _CONE * np.cos(nodes)
    span = 2 * np.arccos((np.cos(_CONE) - np.cos(polar) * np.cos(axis)) / (np.sin(polar) * np.sin(axis)))
    return polar.ravel(), (span * np.sin(polar) * _CONE * np.sin(nodes) * np.pi / (_NODES + 1) / len(axis)).ravel()


def cross_sections_nm2(core_nm: ArrayLike, diameter_nm: ArrayLike, m_core: complex, m_shell: complex) -> NDArray:
    """The detected, scattering and absorption cross-sections, along a new first axis. The sizes are diameters."""
    k, diameter = 2 * np.pi / WAVELENGTH_NM, np.asarray(diameter_nm, float)
    polar, solid_angle = _cones()
    found = mie.coated_sphere(
        m_core, m_shell, k * np.asarray(core_nm) / 2, k * diameter / 2, angles_deg=np.degrees(polar)
    )
    assert found.s1 is not None and found.s2 is not None
    area = np.pi * diameter**2 / 4
    detected = (abs(found.s1) ** 2 + abs(found.s2) ** 2) @ solid_angle / (2 * k**2)
    return np.stack([detected, area * found.q_sca, area * np.maximum(found.q_abs, 0)])


@dataclass(frozen=True)
class Tables:
    """Logarithms of the three cross-sections, on grids that are even in the logarithm of size.

    `plain` is (3, diameter), without a core. `coated` is (3, core, shell), where the shell grows from nothing.

    Noise makes half of all bare cores scatter less than they should. Dropping or clipping those would bias every mean,
    so the cross-sections go on below a shell of nothing, along their tangents: the coating is then negative.
    """

    plain_log_nm: NDArray[np.float64]
    plain: NDArray[np.float64]
    coated: NDArray[np.float64]

    def size_plain(self, detected_nm2: NDArray) -> tuple[NDArray, NDArray]:
        """The diameter and the scattering cross-section of particles without a core. NaN beyond the table."""
        with np.errstate(invalid="ignore", divide="ignore"):
            size = np.interp(np.log(detected_nm2), self.plain[0], self.plain_log_nm, np.nan, np.nan)
        return np.exp(size), np.exp(np.interp(size, self.plain_log_nm, self.plain[1]))

    def size_coated(self, core_nm: NDArray, detected_nm2: NDArray) -> NDArray:
        """The diameter, which is below the core's if the signal is. It is infinite beyond either end of the table."""
        return _size_coated(self.coated[0], core_nm, detected_nm2)

    def optics(self, core_nm: NDArray, diameter_nm: NDArray) -> NDArray:
        """The detected, scattering and absorption cross-sections of coated cores."""
        return _optics(self.coated, core_nm, diameter_nm)


@lru_cache(maxsize=4)
def tables(m_core: complex, m_shell: complex) -> Tables:
    plain_log_nm = np.linspace(_LOG_SMALLEST, np.log(LARGEST_NM), 512)
    cores = _LOG_SMALLEST + _CORE_STEP * np.arange(_CORES)
    outer = np.linspace(cores, _LOG_OUTER, _SHELLS, axis=1)
    plain = np.log(cross_sections_nm2(0.0, np.exp(plain_log_nm), m_core, m_shell) + 1e-300)
    coated = np.log(cross_sections_nm2(np.exp(cores)[:, None], np.exp(outer), m_core, m_shell) + 1e-300)
    # Near a micrometre the signal may dip as size grows. The smallest size that gives it is then the answer.
    plain[0], coated[0] = np.maximum.accumulate(plain[0]), np.maximum.accumulate(coated[0], axis=1)
    return Tables(plain_log_nm, plain, coated)


@inline
def _core_row(log_core: float) -> tuple[int, float]:
    place = max((log_core - _LOG_SMALLEST) / _CORE_STEP, 0.0)
    row = min(int(place), _CORES - 2)
    return row, place - row


@inline
def _between_cores(table: NDArray, row: int, share: float, column: int) -> float:
    return table[row, column] + share * (table[row + 1, column] - table[row, column])


@inline
def look_up(table: NDArray, core_nm: float, diameter_nm: float) -> float:
    """One cross-section, from its plane of `Tables.coated`."""
    log_core = np.log(core_nm)
    row, share = _core_row(log_core)
    place = max((np.log(diameter_nm) - log_core) / (_LOG_OUTER - log_core), 0.0) * (_SHELLS - 1)
    column = min(int(place), _SHELLS - 2)
    low, high = _between_cores(table, row, share, column), _between_cores(table, row, share, column + 1)
    return np.exp(low + (place - column) * (high - low))


@inline
def _tangent(table: NDArray, core_nm: float) -> tuple[float, float]:
    """The bare core's cross-section, and the share by which that grows with each nanometre of outer diameter."""
    bare = look_up(table, core_nm, core_nm)
    return bare, np.log(look_up(table, core_nm, core_nm + _THIN_NM) / bare) / _THIN_NM


@kernel
def _optics(coated: NDArray, core_nm: NDArray, diameter_nm: NDArray) -> NDArray:
    out = np.full((3, len(core_nm)), np.nan)
    for i in range(len(core_nm)):
        if not (SMALLEST_NM <= core_nm[i] <= LARGEST_NM and diameter_nm[i] <= LARGEST_NM):
            continue
        for plane in range(3):
            if diameter_nm[i] >= core_nm[i]:
                out[plane, i] = look_up(coated[plane], core_nm[i], diameter_nm[i])
            else:
                bare, slope = _tangent(coated[plane], core_nm[i])
                out[plane, i] = bare * max(1 + slope * (diameter_nm[i] - core_nm[i]), 0.0)
    return out


@kernel
def _size_coated(table: NDArray, core_nm: NDArray, detected_nm2: NDArray) -> NDArray:
    out = np.full(len(core_nm), np.nan)
    for i in range(len(core_nm)):
        if not (core_nm[i] >= SMALLEST_NM and detected_nm2[i] > 0):
            continue
        log_core, wanted = np.log(core_nm[i]), np.log(detected_nm2[i])
        row, share = _core_row(log_core)
        low, high = 0, _SHELLS - 1
        if core_nm[i] > LARGEST_NM or wanted >= _between_cores(table, row, share, high):
            out[i] = np.inf
        elif wanted < _between_cores(table, row, share, low):
            bare, slope = _tangent(table, core_nm[i])
            shortfall = 1 - detected_nm2[i] / bare
            if shortfall < slope * core_nm[i]:
                out[i] = core_nm[i] - shortfall / slope
            else:
                out[i] = np.inf  # A coat hardly changes the signal of the very largest cores.
        else:
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if _between_cores(table, row, share, middle) <= wanted else (low, middle)
            below, above = _between_cores(table, row, share, low), _between_cores(table, row, share, high)
            growth = (low + (wanted - below) / (above - below)) / (_SHELLS - 1)
            size = core_nm[i] * np.exp(growth * (_LOG_OUTER - log_core))
            out[i] = size if size <= LARGEST_NM else np.inf
    return out
