"""A layer of particles in a host as a uniform scattering medium: the model of Carne, Peoples, Feng and Ruan."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tyndall.kernels import mie
from tyndall.kernels.devices import Device
from tyndall.workflows.coating.box import Array
from tyndall.workflows.coating.materials import Material
from tyndall.workflows.coating.recipe import Layer, Particles

_SIZES = 101
_SMALLEST_UM = 2e-4
_NEGLIGIBLE_PER_UM = 1e-7


@dataclass(frozen=True)
class Medium:
    """By wavelength."""

    n: Array
    mu_a_per_um: Array
    mu_s_per_um: Array
    g: Array


def packing_factor(volume_fraction: float) -> float:
    """The paper's correction for dependent scattering. It jumps by 11.5% at a fraction of 0.08."""
    return 1.0 + 1.5 * volume_fraction - 0.75 * volume_fraction**2 if volume_fraction > 0.08 else 1.0


def size_classes(particles: Particles) -> tuple[Array, Array]:
    """Diameters and their volume fractions. The spread is Gaussian in volume, cut at three deviations."""
    z = np.linspace(-3.0, 3.0, _SIZES) if particles.diameter_std_um else np.zeros(1)
    diameters = particles.diameter_um + particles.diameter_std_um * z
    kept = diameters >= _SMALLEST_UM
    weights = np.exp(-0.5 * z[kept] ** 2)
    return diameters[kept], particles.volume_fraction * weights / weights.sum()


def effective_medium(
    layer: Layer, index: Mapping[Material, NDArray[np.complex128]], wavelength_um: Array, packed: bool, device: Device
) -> Medium:
    """Sum independent spheres. The layer's index is the host's alone, with no mixing rule."""
    host = index[layer.host]
    scattering, absorption, forward = np.zeros((3, len(wavelength_um)))
    for particles in layer.particles:
        diameters, fractions = size_classes(particles)
        m, x = index[particles.material] / host, np.pi * diameters[:, None] * host / wavelength_um
        if particles.core and particles.core_diameter_um:
            x_core = x * (particles.core_diameter_um / particles.diameter_um)
            optics = mie.coated_sphere(index[particles.core] / host, m, x_core, x, device=device)
        else:
            optics = mie.sphere(m, x, device=device)
        area_per_um = 1.5 * fractions / diameters  # number density times pi r**2
        scattering += area_per_um @ optics.q_sca
        absorption += area_per_um @ optics.q_abs
        forward += area_per_um @ (optics.q_sca * optics.g)

    absorption[absorption < _NEGLIGIBLE_PER_UM] = 0.0  # An absorbing host can make it negative.
    factor = packing_factor(layer.volume_fraction) if packed else 1.0
    by_host = 4.0 * np.pi * host.imag * (1.0 - layer.volume_fraction) / wavelength_um
    g = np.divide(forward, scattering, out=np.zeros_like(forward), where=scattering > 0)
    return Medium(host.real, factor * absorption + by_host, factor * scattering, g)
