"""What one sphere's outgoing multipoles are to another: the addition theorem, with lengths times the wavenumber.

The block from sphere j to sphere i is the sum over p and q of h_p(|d|) Y_pq(d) C[pq], with d = r_i - r_j and
C[pq, a, b] = 4 pi i**p times the integral of conj(F_a) . F_b Y_pq. C is real and very sparse, and the block from i to
j is the transpose.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from tyndall.kernels.backend.jit import in_threads, inline, kernel
from tyndall.kernels.tmatrix.modes import Modes, azimuthal, components, full_grid

ROWS = 4
"""A near block's rows are padded to a multiple of this."""

Table = tuple[NDArray, NDArray, NDArray, NDArray, NDArray]


@cache
def _between_shells(first: tuple[int, int], second: tuple[int, int]) -> tuple[NDArray, ...]:
    """a, b, pq and the value of each entry of C that is not 0."""
    top = first[1] + second[1]
    polar, weights, azimuth = full_grid(2 * top)
    legendre, degrees = special.sph_legendre_p_all(top, top, polar, diff_n=1), np.arange(-top, top + 1)
    parts = list(zip(*(components(*shell, legendre, polar) for shell in (first, second)), strict=True))
    # Around the axis, each pair of modes meets at most two degrees q.
    around = [
        (azimuthal(m, azimuth)[:, None] * azimuthal(other, azimuth)) @ azimuthal(degrees, azimuth).T
        for (_, m), (_, other) in parts
    ]
    a, b, q = np.nonzero(abs(around[0]) + abs(around[1]) > 1e-6)
    products: Any = sum(
        left[a].conj() * right[b] * ring[a, b, q, None]
        for ((left, _), (right, _)), ring in zip(parts, around, strict=True)
    )
    values = np.empty((len(q), top + 1))
    for degree in range(top + 1):
        some = abs(degrees[q]) == degree
        values[some] = (
            4.0 * np.pi * 1j ** np.arange(top + 1) * (products[some] @ (legendre[0, :, degree] * weights).T)
        ).real
    entry, p = np.nonzero(abs(values) > 1e-10)  # h_p is huge, and would make much of any rounding left here.
    return a[entry], b[entry], p * (p + 1) + degrees[q[entry]], values[entry, p]


@cache
def table(modes: Modes) -> Table:
    """C as compressed rows, one for each (a, b); each mode's order; and the factors of Legendre's recurrence."""
    size, starts = len(modes), [0, *modes.ends]
    parts = [
        ((start_a + a) * size + start_b + b, pq, values)
        for first, start_a in zip(modes.shells, starts, strict=False)
        for second, start_b in zip(modes.shells, starts, strict=False)
        for a, b, pq, values in [_between_shells(first, second)]
    ]
    rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
    matrix = sparse.csr_array((values, (rows, columns)), shape=(size**2, (2 * modes.order + 1) ** 2))
    p, q = np.indices((2 * modes.order + 1,) * 2)
    recurrence = np.sqrt(np.divide(4.0 * p**2 - 1, p**2 - q**2, out=np.ones(p.shape), where=p > q))
    orders = np.repeat([n for _, n in modes.shells], np.diff(starts))
    return matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data, orders, recurrence


@inline
def _outgoing(to: NDArray, source: NDArray, top: int, recurrence: NDArray, hankel: NDArray, waves: NDArray) -> None:
    """Fill `waves[p (p + 1) + q]` with h_p Y_pq, up to p = `top`."""
    x, y, z = to[0] - source[0], to[1] - source[1], to[2] - source[2]
    distance = np.sqrt(x * x + y * y + z * z)
    per, wave = 1.0 / distance, complex(np.cos(distance), np.sin(distance))
    below, hankel[0] = wave * per, -1j * wave * per
    for p in range(top):
        below, hankel[p + 1] = hankel[p], (2 * p + 1) * per * hankel[p] - below
    turn, diagonal = 1.0 + 0j, np.sqrt(0.25 / np.pi)  # The turn holds sin(polar)**q exp(i q azimuth).
    for q in range(top + 1):
        value, before = diagonal, 0.0
        for p in range(q, top + 1):
            if p > q:
                value, before = recurrence[p, q] * (z * per * value - before), value / recurrence[p, q]
            waves[p * (p + 1) - q] = hankel[p] * (value * turn.imag)
            waves[p * (p + 1) + q] = hankel[p] * (value * turn.real)
        turn *= complex(x * per, y * per)
        diagonal *= -np.sqrt((2 * q + 3) / (2 * q + 2) * (1.0 if q else 2.0))


@inline
def _entry(table: Table, waves: NDArray, a: int, b: int) -> complex:
    starts, columns, values, orders, _ = table
    row, real, imag = a * len(orders) + b, 0.0, 0.0
    for place in range(starts[row], starts[row + 1]):
        wave = waves[columns[place]]
        real, imag = real + values[place] * wave.real, imag + values[place] * wave.imag
    return complex(real, imag)


@kernel
def _fill_dense(table: Table, centres: NDArray, roots: NDArray, start: int, stop: int, matrix: NDArray) -> None:
    size, top = len(table[3]), 2 * table[3][-1]
    hankel, waves = np.empty(top + 1, np.complex128), np.empty((top + 1) ** 2, np.complex128)
    for j in range(stop):  # With the slice's few spheres inside, both a block and its transpose stay in the cache.
        for i in range(max(start, j + 1), stop):
            _outgoing(centres[i], centres[j], top, table[4], hankel, waves)
            for a in range(size):
                for b in range(size):
                    value = -roots[i, a] * roots[j, b] * _entry(table, waves, a, b)
                    matrix[i * size + a, j * size + b] = matrix[j * size + b, i * size + a] = value


def dense_matrix(modes: Modes, centres: NDArray, roots: NDArray, dtype: type) -> NDArray:
    """I - s H s, with s = `roots`. The scaling comes before the cast, because H alone can overflow complex64."""
    matrix: NDArray = np.eye(len(centres) * len(modes), dtype=dtype)
    coefficients = table(modes)
    in_threads(lambda start, stop: _fill_dense(coefficients, centres, roots, start, stop, matrix), len(centres), 8)
    return matrix


@kernel
def _fill_near(
    table: Table, centres: NDArray, roots: NDArray, skipped: int, links: NDArray, start: int, stop: int, blocks: NDArray
) -> None:
    top = 2 * table[3][-1]
    hankel, waves = np.empty(top + 1, np.complex128), np.empty((top + 1) ** 2, np.complex128)
    for link in range(start, stop):
        i, j, size, offset, mirror = links[link]
        if i > j:
            stride = -(-size // ROWS) * ROWS
            _outgoing(centres[i], centres[j], 2 * table[3][size - 1], table[4], hankel, waves)
            for a in range(size):
                for b in range(skipped if a < skipped else 0, size):
                    value = -roots[i, a] * roots[j, b] * _entry(table, waves, a, b)
                    blocks[offset + b * stride + a] = blocks[mirror + a * stride + b] = value


def near_blocks(modes: Modes, centres: NDArray, roots: NDArray, skipped: int, links: NDArray, length: int) -> NDArray:
    """-s H s for each link, transposed and padded, but for the entries among the first `skipped` modes.

    A link is the spheres i and j, its number of modes, its place in the result, and that of the link from i to j.
    """
    blocks, coefficients = np.zeros(length, np.complex64), table(modes)
    in_threads(
        lambda start, stop: _fill_near(coefficients, centres, roots, skipped, links, start, stop, blocks),
        len(links),
        512,
    )
    return blocks
