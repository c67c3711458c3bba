"""Size distributions, as classes of diameter with their shares of the particles' volume."""

import numpy as np

from tyndall.core.errors import UserError
from tyndall.io.sizes import Histogram
from tyndall.kernels.arrays import Array
from tyndall.workflows.coating.science.recipe import Particles

_SMALLEST_UM = 2e-4
_RAYLEIGH_UM = 5.0


def size_classes(particles: Particles, measured: Histogram | None) -> tuple[Array, Array]:
    """Outer diameters, and the fraction of the layer's volume that each fills."""
    by_number = particles.weighting == "number"
    if measured:
        if measured.weighting not in (None, particles.weighting):
            raise UserError(f'weighting is "{particles.weighting}", but {particles.sizes} is by {measured.weighting}.')
        diameters, weights = measured.diameter_um, measured.amount
    else:
        assert particles.diameter_um
        if sigma := np.log(particles.geometric_std or 1.0):
            z = _log_normal_span(particles.diameter_um, sigma, by_number)
            diameters = particles.diameter_um * np.exp(sigma * z)
        else:
            z = np.linspace(-3.0, 3.0, 101) if particles.diameter_std_um else np.zeros(1)
            diameters = particles.diameter_um + particles.diameter_std_um * z
        weights = np.exp(-0.5 * z**2)
    kept = diameters >= _SMALLEST_UM
    if not kept.any():
        raise UserError(f"every diameter is under {_SMALLEST_UM} um. Check their unit.")
    volumes = weights[kept] * (diameters[kept] ** 3 if by_number else 1.0)
    return diameters[kept], particles.volume_fraction * volumes / volumes.sum()


def _log_normal_span(median_um: float, sigma: float, by_number: bool) -> Array:
    """Deviations from the median that hold the sizes which scatter.

    Large spheres count by area, whose median lies sigma below the volume's. Small ones count by volume squared,
    3 sigma above it.
    """
    volume = 3.0 * sigma * by_number
    still_small = np.log(_RAYLEIGH_UM / median_um) / sigma
    return np.linspace(volume - sigma - 4.0, volume + 4.0 + np.clip(still_small - volume - 4.0, 0.0, 3.0 * sigma), 301)


def core_ratios(particles: Particles, diameters: Array) -> Array:
    """The core's diameter over the outer one. Particles too small for their `shell_um` have no core."""
    if particles.shell_um is not None:
        return np.maximum(1.0 - 2.0 * particles.shell_um / diameters, 0.0)
    if particles.core_diameter_um and particles.diameter_um:
        return np.full_like(diameters, particles.core_diameter_um / particles.diameter_um)
    return np.full_like(diameters, particles.core_ratio or 0.0)
