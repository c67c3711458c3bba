"""The Mie coefficients themselves, to a given order, for a few spheres in a clear host."""

import numpy as np
from numpy.typing import NDArray

from tyndall.kernels.mie import series


def _psi_slopes(z: NDArray, orders: int) -> list[NDArray]:
    start = series.recurrence_start(orders + 10, float(abs(z).max()))
    slopes = [(start + 1) / z]
    for j in range(start, 1, -1):
        slopes.append(series.psi_slope_below(slopes[-1], j / z))
    return slopes[::-1]


def coefficients(m_core: NDArray, m: NDArray, x_core: NDArray, x: NDArray, orders: int) -> tuple[NDArray, NDArray]:
    """a and b as (2, orders, spheres), and Re(a) - |a|**2 and its like for b, which is what the sphere absorbs.

    A homogeneous sphere is one whose core has the same index.
    """
    slopes = _psi_slopes(np.array([x, m * x, m * x_core, m_core * x_core]), orders)
    xi_below, xi = np.exp(1j * x), -1j * np.exp(1j * x)
    xi_inner = xi_outer = np.full_like(xi, 1j)
    phase, contrast = np.exp(1j * m * (x - x_core)), np.array([m / m_core, m_core / m])
    found = []
    for j, (host, outer, inner, core) in enumerate(slopes[:orders], start=1):
        xi_below, xi = xi, (2 * j - 1) / x * xi - xi_below
        xi_inner, _, shrink = series.xi_slope_above(xi_inner, j / (m * x_core))
        xi_outer, growth, _ = series.xi_slope_above(xi_outer, j / (m * x))
        phase = phase * growth * shrink
        transfer = phase**2 * (xi_outer - outer) / (xi_inner - inner)
        surface = series.slope_through_shell(core * contrast, transfer, inner, xi_inner, outer, xi_outer)
        psi = series.psi_from_xi(host.real, j / x, xi, xi_below).real
        found.append(series.coefficient(surface * np.array([1 / m, m]), host.real, j / x, psi, xi, xi_below, 0.0))
    values, losses = np.array(found).transpose(1, 2, 0, 3)
    return values, np.maximum(losses.real, 0.0) * ((m.imag > 0) | (m_core.imag > 0))
