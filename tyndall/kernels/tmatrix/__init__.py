"""Light scattering by many spheres: clusters in random orientation, and slabs that repeat sideways.

This is the superposition T-matrix method (Mackowski and Mishchenko, 1996), with the time factor
exp(-i omega t). The modules, in the order in which a solution uses them:

    aggregate    the particle, checked
    average      `random_orientation`: the cross-sections and the asymmetry parameter
    convergence  how many multipoles are needed
    system       the linear system, its memory and its solution
    spheres      each sphere's Mie terms
    modes        the multipoles of one sphere
    waves        the incident fields
    translation  the coupling between two spheres
    neighbours   the sparse coupling through high multipoles
    krylov       the iterative solver
    mueller      the scattering matrix

A slab shares the spheres, modes, waves and translations, and adds:

    periodic     `periodic_slab`: the shares of the light in each channel
    lattice      the diffraction orders
    ewald        the sums of waves over all cells
    cell         the linear system of one cell
    symmetric    its direct solution
"""

from tyndall.kernels.tmatrix.aggregate import Aggregate
from tyndall.kernels.tmatrix.average import Optics, random_orientation
from tyndall.kernels.tmatrix.periodic import SlabOptics, periodic_slab

__all__ = ["Aggregate", "Optics", "SlabOptics", "periodic_slab", "random_orientation"]
