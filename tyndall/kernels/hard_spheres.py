"""Interference between the waves from densely packed hard spheres, in the Percus-Yevick approximation."""

import numpy as np
from numpy.typing import NDArray
from scipy import special


def coherent_intensity(amplitudes: NDArray, q: NDArray, diameters: NDArray, fractions: NDArray) -> NDArray[np.float64]:
    """The sum of conj(f_i) S_ij(q) f_j over all pairs of sizes, with the partial structure factors S of a mixture.

    Baxter (1970), J. Chem. Phys. 52, 4559, factors the inverse of S as Q^H Q. Q is the identity less a matrix
    U V^T of rank two, so the work is linear in the number of sizes.

    Args:
        amplitudes: f, each size's amplitude about its centre times the root of its number density. The sizes are
            on the last axis.
        q: the scattering vector's length, in the inverse of the diameters' unit. It broadcasts with the other axes.
        diameters, fractions: each size's diameter, and the share of the volume that it fills.
    """
    radii, void = diameters / 2.0, 1.0 - fractions.sum()
    roots = np.sqrt(6.0 * fractions / (np.pi * diameters**3))
    curvature = (void + 3.0 * diameters * (fractions / diameters).sum()) / void**2
    y = np.maximum(q[..., None] * radii, 1e-30)
    j0, j1 = np.sin(y) / y, special.spherical_jn(1, y)
    u = (roots * np.exp(1j * y))[..., None] * np.column_stack([curvature, radii / void])
    v = (4.0 * np.pi * roots * radii**2)[:, None] * np.stack([-radii * j1 / y, 1j * j1 - j0], axis=-1)

    adjoint, f = u.conj().mT, amplitudes[..., None]
    dressed = f + v.conj() @ (np.linalg.inv(np.eye(2) - adjoint @ v.conj()) @ (adjoint @ f))
    return (dressed.real**2 + dressed.imag**2).sum(axis=(-2, -1))
