"""Size distributions, as classes of diameter with the volume that each fills."""

import numpy as np

from tyndall.core.errors import UserError
from tyndall.io.sizes import Histogram
from tyndall.kernels.arrays import Array
from tyndall.workflows.coating.science.recipe import SMALLEST_DIAMETER_UM, Particles

_GAUSSIAN_CLASSES = 101
_GAUSSIAN_DEVIATIONS = 3.0
_GAUSSIAN_THINNING = 4
_LOG_NORMAL_CLASSES = 301
_LOG_NORMAL_THINNING = 6
_LOG_NORMAL_DEVIATIONS = 4.0
_LARGEST_RAYLEIGH_UM = 5.0  # Up to here, a sphere may be small beside a thermal wavelength.


def size_classes(particles: Particles, measured: Histogram | None) -> tuple[Array, Array]:
    """Outer diameters in um, and the fraction of the layer's volume that each fills."""
    if measured:
        diameters, amounts = _measured(particles, measured)
    elif particles.geometric_std and particles.geometric_std > 1:
        diameters, amounts = _log_normal(particles)
    else:
        diameters, amounts = _gaussian(particles)

    kept = diameters >= SMALLEST_DIAMETER_UM
    if not kept.any():
        raise UserError(f"every diameter is under {SMALLEST_DIAMETER_UM} um. Check their unit.")
    volumes = amounts[kept]
    if particles.weighting == "number":
        volumes = volumes * diameters[kept] ** 3
    return diameters[kept], particles.volume_fraction * volumes / volumes.sum()


def thinning(particles: Particles) -> int:
    """One of the `size_classes` in this many is enough for what is smooth in the size."""
    if particles.geometric_std and particles.geometric_std > 1:
        return _LOG_NORMAL_THINNING
    if particles.diameter_std_um:
        return _GAUSSIAN_THINNING
    return 1


def _measured(particles: Particles, measured: Histogram) -> tuple[Array, Array]:
    if measured.weighting not in (None, particles.weighting):
        clash = f"{particles.sizes} is by {measured.weighting}"
        raise UserError(f'weighting is "{particles.weighting}", but {clash}.')
    return measured.diameter_um, measured.amount


def _gaussian(particles: Particles) -> tuple[Array, Array]:
    """Diameters and their amounts. Without a spread there is one class."""
    assert particles.diameter_um
    z = np.zeros(1)
    if particles.diameter_std_um:
        z = np.linspace(-_GAUSSIAN_DEVIATIONS, _GAUSSIAN_DEVIATIONS, _GAUSSIAN_CLASSES)
    return particles.diameter_um + particles.diameter_std_um * z, np.exp(-0.5 * z**2)


def _log_normal(particles: Particles) -> tuple[Array, Array]:
    """Diameters and their amounts, over all the sizes that scatter.

    z counts deviations of log(diameter) from its median. Weighting by diameter**p moves the median
    up by p sigma in z (Hatch and Choate, 1929). Large spheres scatter by their area, and small ones
    by the square of their volume, so the classes reach past the volume's median on both sides.
    """
    assert particles.diameter_um and particles.geometric_std
    sigma = np.log(particles.geometric_std)
    volume_median = 3.0 * sigma if particles.weighting == "number" else 0.0
    area_median = volume_median - sigma

    rayleigh_limit = np.log(_LARGEST_RAYLEIGH_UM / particles.diameter_um) / sigma
    still_small = rayleigh_limit - volume_median - _LOG_NORMAL_DEVIATIONS
    lowest = area_median - _LOG_NORMAL_DEVIATIONS
    highest = volume_median + _LOG_NORMAL_DEVIATIONS + np.clip(still_small, 0.0, 3.0 * sigma)
    z = np.linspace(lowest, highest, _LOG_NORMAL_CLASSES)
    return particles.diameter_um * np.exp(sigma * z), np.exp(-0.5 * z**2)


def core_ratios(particles: Particles, diameters: Array) -> Array:
    """The core's diameter over the outer one. Particles too small for their shell have no core."""
    if particles.shell_um is not None:
        return np.maximum(1.0 - 2.0 * particles.shell_um / diameters, 0.0)
    if particles.core_diameter_um and particles.diameter_um:
        return np.full_like(diameters, particles.core_diameter_um / particles.diameter_um)
    if particles.core_ratio:
        return np.full_like(diameters, particles.core_ratio)
    return np.zeros_like(diameters)
