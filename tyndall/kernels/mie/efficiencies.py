"""From the sums of the Mie series to efficiencies, in a host that may absorb."""

from typing import NamedTuple

import numpy as np

from tyndall.kernels.arrays import Array, ComplexArray, Mask
from tyndall.kernels.backend.dtypes import RealOrComplex
from tyndall.kernels.mie import sums

ROUNDING = 1e-14
"""The relative error that dividing by the host's index may leave in m x."""

# The dampings below which a closed form cancels, and its Taylor series is used.
_SURFACE_SERIES_LIMIT = 1e-3
_VOLUME_SERIES_LIMIT = 0.03


class Efficiencies(NamedTuple):
    """The first five fields of `Scattering`, for a 1-D array of spheres."""

    q_ext: Array
    q_sca: Array
    q_abs: Array
    q_back: Array
    g: Array


def efficiencies(totals: Array, x: RealOrComplex, absorbing: Mask, inherent: bool) -> Efficiencies:
    """Bohren and Huffman (1983), Eqs. 4.61 and 4.62. A sphere that is not `absorbing` gets no rounding noise."""
    scattered = totals[sums.SCATTERED]
    scale = 2.0 / abs(x) ** 2
    q_abs = np.maximum(scale * totals[sums.ABSORBED], 0.0) * absorbing
    if np.iscomplexobj(x):
        damping = 2.0 * x.imag
        scale = scale / mean_irradiance(damping)
        if inherent:
            q_abs = q_abs / _volume_irradiance(damping)
        else:
            forward = totals[sums.FORWARD_REAL] + 1j * totals[sums.FORWARD_IMAG]
            optical_theorem = 2.0 * np.exp(damping) * (forward / x**2).real
            q_abs = np.where(damping > 0, optical_theorem - scale * scattered, q_abs)
    q_sca = scale * scattered
    return Efficiencies(
        q_ext=q_sca + q_abs,
        q_sca=q_sca,
        q_abs=q_abs,
        q_back=0.5 * scale * totals[sums.BACKWARD],
        g=2.0 * totals[sums.ASYMMETRY] / np.maximum(scattered, 1e-300),
    )


def absorbs(m: ComplexArray, x: RealOrComplex) -> Mask:
    """Whether a material has a k of its own, beyond the rounding of its ratio to the host's index."""
    if not np.iscomplexobj(x):
        return m.imag != 0
    return (m * x).imag > ROUNDING * m.real * x.imag


def mean_irradiance(damping: Array) -> Array:
    """Irradiance over a sphere's lit side, relative to its nearest point.

    This is gamma exp(-alpha) of Mundy, Roux and Smith (1974), where `damping` is their
    alpha = 4 pi r k_host / wavelength.
    """
    series = 1.0 + damping * (-1 / 3 + damping * (1 / 12 - damping / 60))
    alpha = np.maximum(damping, _SURFACE_SERIES_LIMIT)
    closed_form = 2.0 * (np.expm1(-alpha) + alpha) / alpha**2
    return np.where(damping < _SURFACE_SERIES_LIMIT, series, closed_form)


def _volume_irradiance(damping: Array) -> Array:
    """As `mean_irradiance`, but over the volume: 3 exp(-alpha) (alpha cosh alpha - sinh alpha) / alpha**3."""
    series = np.exp(-damping) * (1.0 + damping**2 / 10 + damping**4 / 280)
    alpha = np.maximum(damping, _VOLUME_SERIES_LIMIT)
    closed_form = 1.5 * (2.0 * alpha + (alpha + 1.0) * np.expm1(-2.0 * alpha)) / alpha**3
    return np.where(damping < _VOLUME_SERIES_LIMIT, series, closed_form)
