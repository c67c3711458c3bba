"""Interference between the waves from densely packed hard spheres, in the Percus-Yevick approximation.

Baxter (1970), J. Chem. Phys. 52, 4559, factors the inverse of a mixture's partial structure factors
as Q^H Q. Q is the identity less a matrix U V^T of rank two, so by Woodbury's identity the work is
linear in the number of sizes.
"""

from __future__ import annotations

import numpy as np

from tyndall.kernels.arrays import Array, ComplexArray
from tyndall.kernels.backend.complex_lanes import join, norm
from tyndall.kernels.backend.complex_rows import ROW, WIDTH, get, put, put_lane
from tyndall.kernels.backend.dtypes import RealOrComplex
from tyndall.kernels.backend.jit import inline, kernel
from tyndall.kernels.backend.lanes import Lanes, floor, full_like, load, maximum, store, where

# Each size's rows of the scratch of `mixture_intensity`: its amplitudes in two waves, and its row of V.
_FIRST_WAVE = 0
_SECOND_WAVE = 1
_V_0 = 2
_V_1 = 3
ROWS_PER_SIZE = 4

# Columns of `baxter_factors`.
_RADIUS = 0
_U_0_SCALE = 1
_U_1_SCALE = 2
_V_SCALE = 3

_J1_SERIES_LIMIT = 0.02  # Below this argument, the closed form of the Bessel function j1 cancels.


def coherent_intensity(amplitudes: RealOrComplex, q: Array, diameters: Array, fractions: Array) -> Array:
    """The intensity that a mixture of hard spheres scatters, by Baxter's (1970) structure factors S.

    Args:
        amplitudes: f, each size's amplitude about its centre times the root of its number density.
            The sizes are on the last axis.
        q: the scattering vector's length, in the inverse of the diameters' unit. It broadcasts with
            the other axes of `amplitudes`.
        diameters: the diameter of each size.
        fractions: the fraction of the volume that each size fills.

    Returns:
        The sum of conj(f_i) S_ij(q) f_j over all pairs of sizes. For one size and an amplitude of
        1, that is the structure factor itself.

    Example:
        At q = 0, equal spheres that fill a fraction f have S = (1 - f)**4 / (1 + 2 f)**2:

        >>> import numpy as np
        >>> intensity = coherent_intensity(np.ones(1), np.zeros(1), np.ones(1), np.array([0.5]))
        >>> print(f"{intensity[0]:.6f}")
        0.015625
    """
    sizes = len(diameters)
    shape = np.broadcast_shapes(amplitudes.shape[:-1], q.shape)
    waves = np.broadcast_to(amplitudes, (*shape, sizes)).reshape(-1, sizes).astype(np.complex128)
    lengths = np.broadcast_to(q, shape).astype(np.float64).ravel()
    count = len(waves)
    padding = -count % WIDTH  # Up to whole lanes.
    waves = np.pad(waves, ((0, padding), (0, 0)))
    lengths = np.pad(lengths, (0, padding))
    out = np.empty(count + padding)
    _intensities(waves, lengths, baxter_factors(diameters, fractions), out)
    return out[:count].reshape(shape)


def baxter_factors(diameters: Array, fractions: Array) -> Array:
    """What does not depend on q, in a row for each size: its radius, and the scales of U and V."""
    radii = diameters / 2.0
    void = 1.0 - fractions.sum()
    root_density = np.sqrt(0.75 * fractions / (np.pi * radii**3))
    curvature = (void + 3.0 * radii * (fractions / radii).sum()) / void**2
    area = 4.0 * np.pi * radii**2

    factors = np.empty((len(radii), 4))
    factors[:, _RADIUS] = radii
    factors[:, _U_0_SCALE] = root_density * curvature
    factors[:, _U_1_SCALE] = root_density * radii / void
    factors[:, _V_SCALE] = root_density * area
    return factors


@kernel
def _intensities(amplitudes: ComplexArray, q: Array, factors: Array, out: Array) -> None:
    """`amplitudes` is (values of q, sizes), with a multiple of `WIDTH` values. The second wave stays 0."""
    rows = np.zeros((ROWS_PER_SIZE * len(factors), ROW))
    for start in range(0, len(q), WIDTH):
        for lane in range(WIDTH):
            for i, amplitude in enumerate(amplitudes[start + lane]):
                put_lane(rows, ROWS_PER_SIZE * i + _FIRST_WAVE, lane, amplitude)
        store(out, start, mixture_intensity(rows, load(q, start, WIDTH), factors))


@inline
def mixture_intensity(rows: Array, q: Lanes, factors: Array) -> Lanes:
    """|Q^-H f|**2, summed over two waves f. Their amplitudes are the first two of each size's `rows`."""
    zero = join(full_like(q, 0.0), full_like(q, 0.0))
    a = d = zero + 1.0  # The 2 x 2 matrix I - U^H conj(V) is ((a, b), (c, d)).
    b = c = zero
    first_0 = first_1 = second_0 = second_1 = zero  # U^H f, of the first and the second wave.
    for i in range(len(factors)):
        row = ROWS_PER_SIZE * i
        u_0, u_1, v_0, v_1 = _rows_of_u_and_v(q, factors, i)
        put(rows, row + _V_0, v_0)
        put(rows, row + _V_1, v_1)
        a = a - u_0 * v_0
        b = b - u_0 * v_1
        c = c - u_1 * v_0
        d = d - u_1 * v_1
        first = get(rows, row + _FIRST_WAVE)
        second = get(rows, row + _SECOND_WAVE)
        first_0 = first_0 + u_0 * first
        first_1 = first_1 + u_1 * first
        second_0 = second_0 + u_0 * second
        second_1 = second_1 + u_1 * second

    # Solve the 2 x 2 system by Cramer's rule. Then Q^-H f = f + conj(V) times its solution.
    per_determinant = 1.0 / (a * d - b * c)
    total = full_like(q, 0.0)
    for wave, sum_0, sum_1 in ((_FIRST_WAVE, first_0, first_1), (_SECOND_WAVE, second_0, second_1)):
        solved_0 = (d * sum_0 - b * sum_1) * per_determinant
        solved_1 = (a * sum_1 - c * sum_0) * per_determinant
        for row in range(0, ROWS_PER_SIZE * len(factors), ROWS_PER_SIZE):
            amplitude = get(rows, row + wave)
            total += norm(amplitude + get(rows, row + _V_0) * solved_0 + get(rows, row + _V_1) * solved_1)
    return total


@inline
def _rows_of_u_and_v(q: Lanes, factors: Array, i: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Row i of conj(U) and of conj(V), from the spherical Bessel functions j0 and j1 of q r."""
    radius = factors[i, _RADIUS]
    qr = maximum(q * radius, 1e-30)
    per_qr = 1.0 / qr
    sine, cosine = sine_and_cosine(qr)
    j0 = sine * per_qr
    j1 = where(qr > _J1_SERIES_LIMIT, (j0 - cosine) * per_qr, qr * (1 / 3 - qr * qr * (1 / 30)))
    phase = join(cosine, -sine)
    zero = join(full_like(q, 0.0), full_like(q, 0.0))

    u_0 = phase * factors[i, _U_0_SCALE]
    u_1 = phase * factors[i, _U_1_SCALE]
    v_0 = zero - j1 * per_qr * (factors[i, _V_SCALE] * radius)
    v_1 = join(j0, j1) * -factors[i, _V_SCALE]
    return u_0, u_1, v_0, v_1


@inline
def sine_and_cosine(angle: Lanes) -> tuple[Lanes, Lanes]:
    """By Taylor's series for half the angle, to 2e-15 (1 + |angle|). The library's own go lane by lane."""
    turns = floor(angle * (0.5 / np.pi) + 0.5)
    half = 0.5 * angle - np.pi * turns
    square = half * half
    sine = cosine = full_like(angle, 1.0)
    for power in range(20, 0, -2):
        sine = 1.0 - sine * (square * (1.0 / (power * (power + 1))))
        cosine = 1.0 - cosine * (square * (1.0 / (power * (power - 1))))
    sine = sine * half
    return 2.0 * sine * cosine, 1.0 - 2.0 * sine * sine
