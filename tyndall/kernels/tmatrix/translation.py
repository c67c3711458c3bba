"""What one sphere's outgoing multipoles are to another, with lengths times the wavenumber.

This is the addition theorem for vector spherical waves (Stein, 1961; Cruzan, 1962), on real
harmonics. With d = r_i - r_j, the block from mode b of sphere j to mode a of sphere i is

    H[a, b] = sum over p and q of h_p(|d|) Y_pq(d) C[pq, a, b]
    C[pq, a, b] = 4 pi i**p times the integral of conj(F_a) . F_b Y_pq over all directions

where h_p is the spherical Hankel function, F a mode's pattern, and pq = p (p + 1) + q. C is real
and very sparse, and the block from i to j is the transpose.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from tyndall.kernels.arrays import Array, ComplexArray, Indices
from tyndall.kernels.backend.dtypes import RealOrComplex
from tyndall.kernels.backend.jit import in_threads, inline, kernel
from tyndall.kernels.tmatrix.arrays import ROWS, DeviceComplex, padded
from tyndall.kernels.tmatrix.modes import Modes, Shell, azimuthal_factor, components, full_grid

_SPHERES_PER_SLICE = 8
_LINKS_PER_SLICE = 512
_ROUNDING = 1e-10  # Smaller entries of C are set to 0: h_p is huge, and would make much of them.


class Table(NamedTuple):
    """C as compressed sparse rows, with one row for each (a, b) and one column for each pq.

    Attributes:
        orders: each mode's order.
        recurrence: by (p, q), the factors of the Legendre functions' recurrence in p.
    """

    row_starts: NDArray[np.uint32]
    columns: NDArray[np.uint32]
    values: Array
    orders: Indices
    recurrence: Array


@cache
def _between_shells(first: Shell, second: Shell) -> tuple[Indices, Indices, Indices, Array]:
    """a, b, pq and the value of each entry of C that is not 0, by exact quadrature."""
    top = first.order + second.order
    degrees = np.arange(-top, top + 1)
    polar, weights, azimuth = full_grid(2 * top)
    legendre = special.sph_legendre_p_all(top, top, polar, diff_n=1)
    polar_a, azimuthal_a = components(first, legendre, polar)
    polar_b, azimuthal_b = components(second, legendre, polar)

    # First around the axis, where each pair of modes meets at most two degrees q.
    around_polar = _around_axis(polar_a.degrees, polar_b.degrees, degrees, azimuth)
    around_azimuthal = _around_axis(azimuthal_a.degrees, azimuthal_b.degrees, degrees, azimuth)
    a, b, place = np.nonzero(abs(around_polar) + abs(around_azimuthal) > 1e-6)
    q = degrees[place]
    of_polar = polar_a.polar_factor[a].conj() * polar_b.polar_factor[b]
    of_azimuthal = azimuthal_a.polar_factor[a].conj() * azimuthal_b.polar_factor[b]
    integrands = of_polar * around_polar[a, b, place, None]
    integrands += of_azimuthal * around_azimuthal[a, b, place, None]

    # Then over the polar angle, for every order p at once.
    prefactors = 4.0 * np.pi * 1j ** np.arange(top + 1)
    values = np.empty((len(q), top + 1))
    for degree in range(top + 1):
        chosen = abs(q) == degree
        integrals = integrands[chosen] @ (legendre[0, :, degree] * weights).T
        values[chosen] = (prefactors * integrals).real
    entry, p = np.nonzero(abs(values) > _ROUNDING)
    return a[entry], b[entry], p * (p + 1) + q[entry], values[entry, p]


def _around_axis(first: Indices, second: Indices, third: Indices, azimuth: Array) -> Array:
    """The sum over the azimuths of a product of three harmonics, by their three degrees."""
    pairs = azimuthal_factor(first, azimuth)[:, None] * azimuthal_factor(second, azimuth)
    return pairs @ azimuthal_factor(third, azimuth).T


@cache
def coupling_table(modes: Modes) -> Table:
    """C among these modes."""
    size = len(modes)
    shell_sizes = [shell.size for shell in modes.shells]
    start_of = dict(zip(modes.shells, modes.ends - shell_sizes, strict=True))
    rows = []
    columns = []
    values = []
    for first in modes.shells:
        for second in modes.shells:
            a, b, pq, entries = _between_shells(first, second)
            rows.append((start_of[first] + a) * size + start_of[second] + b)
            columns.append(pq)
            values.append(entries)
    top = 2 * modes.order
    places = (np.concatenate(rows), np.concatenate(columns))
    matrix = sparse.csr_array((np.concatenate(values), places), shape=(size**2, (top + 1) ** 2))
    return Table(
        row_starts=matrix.indptr.astype(np.uint32),
        columns=matrix.indices.astype(np.uint32),
        values=matrix.data,
        orders=np.repeat([shell.order for shell in modes.shells], shell_sizes),
        recurrence=legendre_recurrence(top),
    )


@cache
def legendre_recurrence(top: int) -> Array:
    """By (p, q) up to `top`, the factors of the Legendre functions' recurrence in p."""
    p, q = np.indices((top + 1, top + 1))
    squared_factors = np.divide(4.0 * p**2 - 1, p**2 - q**2, out=np.ones(p.shape), where=p > q)
    return np.sqrt(squared_factors)


@inline
def _fill_hankel(distance: float, top: int, hankel: ComplexArray) -> None:
    """h_p(distance) up to p = `top`, by upward recurrence from h_-1 and h_0."""
    inverse = 1.0 / distance
    wave = complex(np.cos(distance), np.sin(distance))
    below = wave * inverse
    hankel[0] = -1j * wave * inverse
    for p in range(top):
        hankel[p + 1] = (2 * p + 1) * inverse * hankel[p] - below
        below = hankel[p]


@inline
def _fill_outgoing(
    target: Array,
    source: Array,
    top: int,
    recurrence: Array,
    hankel: ComplexArray,
    waves: ComplexArray,
) -> None:
    """Fill `waves[pq]` with h_p Y_pq of target - source, up to p = `top`. `hankel` is scratch."""
    x = target[0] - source[0]
    y = target[1] - source[1]
    z = target[2] - source[2]
    distance = np.sqrt(x * x + y * y + z * z)
    inverse = 1.0 / distance
    _fill_hankel(distance, top, hankel)
    fill_harmonics(x * inverse, y * inverse, z * inverse, top, recurrence, hankel, waves)


@inline
def fill_harmonics(
    x: float,
    y: float,
    z: float,
    top: int,
    recurrence: Array,
    radial: RealOrComplex,
    waves: RealOrComplex,
) -> None:
    """Fill `waves[pq]` with `radial[p]` times Y_pq of the unit vector (x, y, z), up to p = `top`."""
    turn = 1.0 + 0j  # sin(polar)**q exp(i q azimuth).
    diagonal = np.sqrt(0.25 / np.pi)  # The Legendre function at p = q, without that power.
    for q in range(top + 1):
        legendre = diagonal
        below = 0.0
        for p in range(q, top + 1):
            if p > q:
                above = recurrence[p, q] * (z * legendre - below)
                below = legendre / recurrence[p, q]
                legendre = above
            waves[p * (p + 1) - q] = radial[p] * (legendre * turn.imag)
            waves[p * (p + 1) + q] = radial[p] * (legendre * turn.real)
        turn *= complex(x, y)
        squared_step = (2 * q + 3) / (2 * q + 2)
        if q == 0:
            squared_step *= 2.0  # Real harmonics of degrees other than 0 carry sqrt(2).
        diagonal *= -np.sqrt(squared_step)


@inline
def translation(table: Table, waves: ComplexArray, a: int, b: int) -> complex:
    """H[a, b], from `waves[pq]`, which is h_p Y_pq of d, or its sum over a lattice."""
    row = a * len(table.orders) + b
    real = 0.0
    imag = 0.0
    for place in range(table.row_starts[row], table.row_starts[row + 1]):
        wave = waves[table.columns[place]]
        real += table.values[place] * wave.real
        imag += table.values[place] * wave.imag
    return complex(real, imag)


@kernel
def _fill_dense(
    table: Table,
    centres: Array,
    roots: ComplexArray,
    start: int,
    stop: int,
    matrix: DeviceComplex,
) -> None:
    """The blocks between each sphere from `start` to `stop` and all spheres before it."""
    size = len(table.orders)
    top = 2 * table.orders[-1]
    hankel = np.empty(top + 1, np.complex128)
    waves = np.empty((top + 1) ** 2, np.complex128)
    # With the slice's few spheres in the inner loop, a block and its transpose stay in the cache.
    for j in range(stop):
        for i in range(max(start, j + 1), stop):
            _fill_outgoing(centres[i], centres[j], top, table.recurrence, hankel, waves)
            for a in range(size):
                for b in range(size):
                    value = -roots[i, a] * roots[j, b] * translation(table, waves, a, b)
                    matrix[i * size + a, j * size + b] = value
                    matrix[j * size + b, i * size + a] = value


def dense_matrix(modes: Modes, centres: Array, roots: ComplexArray, dtype: type) -> DeviceComplex:
    """I - s H s, with s = `roots`. It is scaled before the cast, as H can overflow complex64."""
    matrix: DeviceComplex = np.eye(len(centres) * len(modes), dtype=dtype)
    table = coupling_table(modes)

    def fill(start: int, stop: int) -> None:
        _fill_dense(table, centres, roots, start, stop, matrix)

    in_threads(fill, len(centres), _SPHERES_PER_SLICE)
    return matrix


@kernel
def _fill_near(
    table: Table,
    centres: Array,
    roots: ComplexArray,
    skipped: int,
    links: Indices,
    start: int,
    stop: int,
    blocks: NDArray[np.complex64],
) -> None:
    """The blocks of the links from `start` to `stop`. One of a pair of links fills both."""
    top = 2 * table.orders[-1]
    hankel = np.empty(top + 1, np.complex128)
    waves = np.empty((top + 1) ** 2, np.complex128)
    for link in range(start, stop):
        i, j, size, offset, reverse_offset = links[link]
        if i <= j:
            continue
        stride = padded(size, ROWS)
        link_top = 2 * table.orders[size - 1]
        _fill_outgoing(centres[i], centres[j], link_top, table.recurrence, hankel, waves)
        for a in range(size):
            first_b = skipped if a < skipped else 0
            for b in range(first_b, size):
                value = -roots[i, a] * roots[j, b] * translation(table, waves, a, b)
                blocks[offset + b * stride + a] = value
                blocks[reverse_offset + a * stride + b] = value


def near_blocks(
    modes: Modes,
    centres: Array,
    roots: ComplexArray,
    skipped: int,
    links: Indices,
    entries: int,
) -> NDArray[np.complex64]:
    """-s H s for each link, transposed and padded, end to end in that many `entries`.

    Entries among the first `skipped` modes stay 0, because the dense matrix has them. A link is a
    row of five: the spheres i and j, its number of modes, the offset of its block, and the offset
    of the block of the reverse link.
    """
    blocks = np.zeros(entries, np.complex64)
    table = coupling_table(modes)

    def fill(start: int, stop: int) -> None:
        _fill_near(table, centres, roots, skipped, links, start, stop, blocks)

    in_threads(fill, len(links), _LINKS_PER_SLICE)
    return blocks
