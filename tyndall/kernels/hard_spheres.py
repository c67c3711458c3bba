"""Interference between the waves from densely packed hard spheres, in the Percus-Yevick approximation."""

import numpy as np
from numpy.typing import NDArray

from tyndall.kernels.jit import in_threads, kernel


@kernel
def _intensities(amplitudes: NDArray, q: NDArray, radii: NDArray, fractions: NDArray, out: NDArray) -> None:
    """`amplitudes` is (values of q, waves, sizes). The vectors u and v are the columns of U and V, conjugated."""
    void, roots = 1.0 - fractions.sum(), np.sqrt(0.75 * fractions / (np.pi * radii**3))
    curvatures = (void + 3.0 * radii * (fractions / radii).sum()) / void**2
    u, v = np.empty((2, len(radii)), np.complex128), np.empty((2, len(radii)), np.complex128)
    for row in range(len(q)):
        a, b, c, d = 1.0 + 0j, 0j, 0j, 1.0 + 0j  # I - U^H conj(V)
        for i, radius in enumerate(radii):
            y = max(q[row] * radius, 1e-30)
            sine, cosine = np.sin(y), np.cos(y)
            j0 = sine / y
            j1 = (j0 - cosine) / y if y > 0.02 else y * (1 / 3 - y * y / 30)
            phase, area = roots[i] * complex(cosine, -sine), 4.0 * np.pi * roots[i] * radius**2
            u[0, i], u[1, i] = phase * curvatures[i], phase * (radius / void)
            v[0, i], v[1, i] = -area * radius * j1 / y, -area * complex(j0, j1)
            a, b, c, d = a - u[0, i] * v[0, i], b - u[0, i] * v[1, i], c - u[1, i] * v[0, i], d - u[1, i] * v[1, i]
        for wave, f in enumerate(amplitudes[row]):
            first = second = 0j
            for i in range(len(f)):
                first, second = first + u[0, i] * f[i], second + u[1, i] * f[i]
            first, second = (d * first - b * second) / (a * d - b * c), (a * second - c * first) / (a * d - b * c)
            total = 0.0
            for i in range(len(f)):
                dressed = f[i] + v[0, i] * first + v[1, i] * second
                total += dressed.real**2 + dressed.imag**2
            out[row, wave] = total


def coherent_intensity(amplitudes: NDArray, q: NDArray, diameters: NDArray, fractions: NDArray) -> NDArray[np.float64]:
    """The sum of conj(f_i) S_ij(q) f_j over all pairs of sizes, with the partial structure factors S of a mixture.

    Baxter (1970), J. Chem. Phys. 52, 4559, factors the inverse of S as Q^H Q. Q is the identity less a matrix
    U V^T of rank two, so the work is linear in the number of sizes.

    Args:
        amplitudes: f, each size's amplitude about its centre times the root of its number density. The sizes are
            on the last axis.
        q: the scattering vector's length, in the inverse of the diameters' unit. Its axes are the last of the others.
        diameters, fractions: each size's diameter, and the share of the volume that it fills.
    """
    shape = np.broadcast_shapes(amplitudes.shape[:-1], q.shape)
    waves = np.broadcast_to(amplitudes, (*shape, len(diameters))).reshape(-1, q.size, len(diameters))
    waves, flat = np.array(waves.swapaxes(0, 1), np.complex128, order="C"), q.astype(np.float64).ravel()
    out = np.empty(waves.shape[:2])
    in_threads(
        lambda start, stop: _intensities(
            waves[start:stop], flat[start:stop], diameters / 2.0, fractions, out[start:stop]
        ),
        q.size,
        max(2**15 // len(diameters), 1),
    )
    return out.T.reshape(shape)
