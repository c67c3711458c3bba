"""The two usual stand-ins for an exact solution: core-shell Mie, and Rayleigh-Debye-Gans.

Efficiencies are over the cross-section of a sphere of the whole volume.
"""

from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.spatial.distance import pdist

from tyndall.kernels import mie
from tyndall.kernels.arrays import Array, ComplexArray
from tyndall.kernels.tmatrix import Aggregate
from tyndall.workflows.soot.science.polarisability import polarisability

_DISTANCE_BINS = 4000
_LEAST_ANGLES = 16
_TINY_VOLUME = 1e-30  # Lets a mean by volume exist where there is no shell.


class Efficiencies(NamedTuple):
    """What an approximation gives."""

    q_abs: float
    q_sca: float
    g: float


def core_shell_mie(particle: Aggregate, wavelength_nm: float) -> Efficiencies:
    """One sphere that has all the cores' volume inside all the shells'."""
    core_cubes = particle.core_radii_nm**3
    outer_cubes = particle.radii_nm**3
    m_core = np.average(particle.m_core, weights=core_cubes + _TINY_VOLUME)
    m_shell = np.average(particle.m, weights=outer_cubes - core_cubes + _TINY_VOLUME)
    x_core = 2.0 * np.pi * np.cbrt(core_cubes.sum()) / wavelength_nm
    x_outer = 2.0 * np.pi * np.cbrt(outer_cubes.sum()) / wavelength_nm
    sphere = mie.coated_sphere(m_core, m_shell, x_core, x_outer)
    return Efficiencies(float(sphere.q_abs), float(sphere.q_sca), float(sphere.g))


def rayleigh_debye_gans(particle: Aggregate, wavelength_nm: float) -> Efficiencies:
    """Rayleigh monomers that do not interact, by Debye's sum over this very geometry."""
    wavenumber = 2.0 * np.pi / wavelength_nm
    radius_ratio = particle.core_radii_nm / particle.radii_nm
    sizes = wavenumber * particle.radii_nm
    dipoles = sizes**3 * polarisability(particle.m_core, particle.m, radius_ratio)
    cosines, intensity = _scattered_intensity(dipoles, wavenumber * pdist(particle.centres_nm))
    volume_size_squared = (wavenumber * particle.volume_radius_nm) ** 2
    return Efficiencies(
        q_abs=float(4.0 * dipoles.imag.sum() / volume_size_squared),
        q_sca=float(intensity.sum() / volume_size_squared),
        g=float(intensity @ cosines / intensity.sum()),
    )


def _scattered_intensity(dipoles: ComplexArray, distances: Array) -> tuple[Array, Array]:
    """Cosines of the scattering angle, and the intensity there times its quadrature weight.

    `distances` are those of all pairs, times the wavenumber. In random orientation, a pair at
    distance r interferes as sin(q r) / (q r) (Debye 1915). Pairs are binned by distance.
    """
    first, second = np.triu_indices(len(dipoles), 1)
    pair_strengths = 2.0 * (dipoles[first] * dipoles[second].conj()).real
    binned_strengths, edges = np.histogram(distances, _DISTANCE_BINS, weights=pair_strengths)
    bin_distances = (edges[1:] + edges[:-1]) / 2.0

    cosines, weights = special.roots_legendre(_LEAST_ANGLES + int(2 * edges[-1]))
    q_over_k = np.sqrt(2.0 - 2.0 * cosines)
    interference = np.sinc(np.outer(q_over_k, bin_distances) / np.pi) @ binned_strengths
    independent = (abs(dipoles) ** 2).sum()
    dipole_pattern = 1.0 + cosines**2
    return cosines, weights * dipole_pattern * (independent + interference)
