"""The two usual stand-ins for an exact solution. Efficiencies are over the cross-section of the whole volume."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special
from scipy.spatial.distance import pdist

from tyndall.kernels import mie
from tyndall.kernels.arrays import Array
from tyndall.kernels.tmatrix import Aggregate

_DISTANCES = 4000


def polarisability(m_core: ArrayLike, m_shell: ArrayLike, ratio: ArrayLike, order: int = 1) -> NDArray[np.complex128]:
    """Of a small coated sphere, for one multipole. For a bare dipole it is (m**2 - 1) / (m**2 + 2)."""
    core, shell, inner = np.asarray(m_core) ** 2, np.asarray(m_shell) ** 2, np.asarray(ratio) ** (2 * order + 1)
    coupling, contrast = order * core + (order + 1) * shell, inner * (core - shell)
    above = (shell - 1) * coupling + contrast * (order + (order + 1) * shell)
    return order * above / ((order * shell + order + 1) * coupling + order * (order + 1) * (shell - 1) * contrast)


def core_shell_mie(particle: Aggregate, wavelength_nm: float) -> tuple[float, float, float]:
    """Qabs, Qsca and g of one sphere that has all the cores' volume inside all the shells'."""
    cores, wholes = particle.core_radii_nm**3, particle.radii_nm**3
    m_core, m_shell = (
        np.average(m, weights=volume + 1e-30) for m, volume in ((particle.m_core, cores), (particle.m, wholes - cores))
    )
    sizes = 2.0 * np.pi * np.cbrt([cores.sum(), wholes.sum()]) / wavelength_nm
    found = mie.coated_sphere(m_core, m_shell, *sizes)
    return float(found.q_abs), float(found.q_sca), float(found.g)


def rayleigh_debye_gans(particle: Aggregate, wavelength_nm: float) -> tuple[float, float, float]:
    """Qabs, Qsca and g of Rayleigh monomers that do not see each other, by Debye's sum over this very geometry."""
    k = 2.0 * np.pi / wavelength_nm
    dipoles = (k * particle.radii_nm) ** 3 * polarisability(
        particle.m_core, particle.m, particle.core_radii_nm / particle.radii_nm
    )
    distances = k * pdist(particle.centres_nm)
    first, second = np.triu_indices(len(particle), 1)
    pairs, edges = np.histogram(distances, _DISTANCES, weights=2.0 * (dipoles[first] * dipoles[second].conj()).real)
    cosines, weights = special.roots_legendre(16 + int(2 * edges[-1]))
    phases = np.outer(np.sqrt(2.0 - 2.0 * cosines), (edges[1:] + edges[:-1]) / 2.0)
    intensity: Array = weights * (1.0 + cosines**2) * ((abs(dipoles) ** 2).sum() + np.sinc(phases / np.pi) @ pairs)
    area = (k * particle.volume_radius_nm) ** 2
    return (
        float(4.0 * dipoles.imag.sum() / area),
        float(intensity.sum() / area),
        float(intensity @ cosines / intensity.sum()),
    )
