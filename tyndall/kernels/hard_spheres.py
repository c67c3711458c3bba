"""Interference between the waves from densely packed hard spheres, in the Percus-Yevick approximation.

Baxter (1970), J. Chem. Phys. 52, 4559, factors the inverse of a mixture's partial structure factors as Q^H Q. Q is the
identity less a matrix U V^T of rank two, so the work is linear in the number of sizes.
"""

import numpy as np
from numpy.typing import NDArray

from tyndall.kernels.backend.complex_lanes import join, norm
from tyndall.kernels.backend.jit import inline, kernel
from tyndall.kernels.backend.lanes import Lanes, floor, full_like, load, maximum, store, where
from tyndall.kernels.mie.sums import ROW, WIDTH, get, put

ROWS_PER_SIZE = 4
"""Scratch for `dressed_intensity`: a size's two amplitudes, and then its row of V."""


def baxter_factors(diameters: NDArray, fractions: NDArray) -> NDArray[np.float64]:
    """What does not depend on q, in a row for each size: its radius, and the scales of U's two columns and of V."""
    radii = diameters / 2.0
    void = 1.0 - fractions.sum()
    root_density = np.sqrt(0.75 * fractions / (np.pi * radii**3))
    curvature = (void + 3.0 * radii * (fractions / radii).sum()) / void**2
    area = 4.0 * np.pi * radii**2
    return np.column_stack([radii, root_density * curvature, root_density * radii / void, root_density * area])


@inline
def sine_and_cosine(angle: Lanes) -> tuple[Lanes, Lanes]:
    """By Taylor's series for half the angle, to 2e-15 (1 + |angle|). The library's own go lane by lane."""
    half = 0.5 * angle - np.pi * floor(angle * (0.5 / np.pi) + 0.5)
    square = half * half
    sine = cosine = full_like(angle, 1.0)
    for power in range(20, 0, -2):
        sine = 1.0 - sine * (square * (1.0 / (power * (power + 1))))
        cosine = 1.0 - cosine * (square * (1.0 / (power * (power - 1))))
    sine = sine * half
    return 2.0 * sine * cosine, 1.0 - 2.0 * sine * sine


@inline
def dressed_intensity(rows: NDArray, q: Lanes, factors: NDArray) -> Lanes:
    """|Q^-H f|**2, summed over two waves f. Their amplitudes are the first two of each size's `rows`."""
    zero = join(full_like(q, 0.0), full_like(q, 0.0))
    a = d = zero + 1.0  # The 2 x 2 matrix I - U^H conj(V) is ((a, b), (c, d)).
    b = c = zero
    first_0 = first_1 = second_0 = second_1 = zero  # U^H f, of the first and the second wave.
    for i in range(len(factors)):
        radius = factors[i, 0]
        y = maximum(q * radius, 1e-30)
        per_y = 1.0 / y
        sine, cosine = sine_and_cosine(y)
        j0 = sine * per_y
        j1 = where(y > 0.02, (j0 - cosine) * per_y, y * (1 / 3 - y * y * (1 / 30)))
        phase = join(cosine, -sine)
        u_0 = phase * factors[i, 1]
        u_1 = phase * factors[i, 2]
        v_0 = zero - j1 * per_y * (factors[i, 3] * radius)
        v_1 = join(j0, j1) * -factors[i, 3]
        put(rows, ROWS_PER_SIZE * i + 2, v_0)
        put(rows, ROWS_PER_SIZE * i + 3, v_1)
        a, b = a - u_0 * v_0, b - u_0 * v_1
        c, d = c - u_1 * v_0, d - u_1 * v_1
        first, second = get(rows, ROWS_PER_SIZE * i), get(rows, ROWS_PER_SIZE * i + 1)
        first_0, first_1 = first_0 + u_0 * first, first_1 + u_1 * first
        second_0, second_1 = second_0 + u_0 * second, second_1 + u_1 * second

    per_determinant = 1.0 / (a * d - b * c)
    total = full_like(q, 0.0)
    for wave, sum_0, sum_1 in ((0, first_0, first_1), (1, second_0, second_1)):
        solved_0 = (d * sum_0 - b * sum_1) * per_determinant
        solved_1 = (a * sum_1 - c * sum_0) * per_determinant
        for row in range(0, ROWS_PER_SIZE * len(factors), ROWS_PER_SIZE):
            total += norm(get(rows, row + wave) + get(rows, row + 2) * solved_0 + get(rows, row + 3) * solved_1)
    return total


@kernel
def _intensities(amplitudes: NDArray, q: NDArray, factors: NDArray, out: NDArray) -> None:
    """`amplitudes` is (values of q, sizes), with a multiple of `WIDTH` values."""
    rows = np.zeros((ROWS_PER_SIZE * len(factors), ROW))
    for start in range(0, len(q), WIDTH):
        for lane in range(WIDTH):
            for i, amplitude in enumerate(amplitudes[start + lane]):
                rows[ROWS_PER_SIZE * i, lane] = amplitude.real
                rows[ROWS_PER_SIZE * i, WIDTH + lane] = amplitude.imag
        store(out, start, dressed_intensity(rows, load(q, start, WIDTH), factors))


def coherent_intensity(amplitudes: NDArray, q: NDArray, diameters: NDArray, fractions: NDArray) -> NDArray[np.float64]:
    """The sum of conj(f_i) S_ij(q) f_j over all pairs of sizes, with the partial structure factors S of a mixture.

    For one size and an amplitude of 1, that is the structure factor itself.

    Args:
        amplitudes: f, each size's amplitude about its centre times the root of its number density. The sizes are
            on the last axis.
        q: the scattering vector's length, in the inverse of the diameters' unit. Its axes are the last of the others.
        diameters, fractions: each size's diameter, and the share of the volume that it fills.
    """
    shape = np.broadcast_shapes(amplitudes.shape[:-1], q.shape)
    waves = np.broadcast_to(amplitudes, (*shape, len(diameters))).reshape(-1, len(diameters))
    count = len(waves)
    padding = -count % WIDTH
    waves = np.pad(waves.astype(np.complex128), ((0, padding), (0, 0)))
    lengths = np.pad(np.broadcast_to(q, shape).astype(np.float64).ravel(), (0, padding))
    out = np.empty(count + padding)
    _intensities(waves, lengths, baxter_factors(diameters, fractions), out)
    return out[:count].reshape(shape)
