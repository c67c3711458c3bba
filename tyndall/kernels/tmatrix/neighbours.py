"""Coupling through high multipoles, which reach only a sphere's near neighbours."""

from types import ModuleType

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from tyndall.kernels.backend.jit import in_threads, kernel
from tyndall.kernels.backend.lanes import full_like, load, store
from tyndall.kernels.tmatrix.modes import Modes
from tyndall.kernels.tmatrix.translation import ROWS, near_blocks

COLUMNS = 16
"""Right-hand sides come in multiples of this."""
_WIDTH = 2 * COLUMNS
_TOUCHING = 1.1


def links(modes: Modes, skipped: int, centres: NDArray, radii: NDArray, weakest: float) -> tuple[NDArray, int]:
    """The links of `near_blocks`, sorted by the sphere that they act on, and the length of all their blocks.

    A dipole drives order n on a neighbour with a strength of about n (a/d)**(n + 1/2) (a'/d)**(3/2). A pair keeps
    the orders where that exceeds `weakest`, and all orders if it touches.
    """
    pairs = KDTree(centres).query_pairs(
        radii.max() * max((2.0 / weakest) ** 0.25, 2 * _TOUCHING), output_type="ndarray"
    )
    distance = np.linalg.norm(centres[pairs[:, 0]] - centres[pairs[:, 1]], axis=1)[:, None]
    small, large = np.sort(radii[pairs], axis=1).T[..., None] / distance
    n = np.array([order for _, order in modes.shells])
    needed = (n * large ** (n + 0.5) * small**1.5 > weakest) | (_TOUCHING * (small + large) > 1.0)
    sizes = (needed * modes.ends).max(axis=1, initial=0)
    pairs, sizes = pairs[sizes > skipped], np.tile(sizes[sizes > skipped], 2)
    i, j = np.concatenate([pairs, pairs[:, ::-1]]).T
    order, lengths = np.lexsort((-sizes, i)), sizes * (-(-sizes // ROWS) * ROWS)
    offsets = np.empty_like(lengths)
    offsets[order] = np.cumsum(lengths[order]) - lengths[order]
    return np.column_stack([i, j, sizes, offsets, np.roll(offsets, len(pairs))])[order], int(lengths.sum())


@kernel
def _add_products(
    links: NDArray, firsts: NDArray, blocks: NDArray, x: NDArray, start: int, stop: int, out: NDArray
) -> None:
    """`blocks` and `x` are complex64 seen as float32. A block's real and imaginary parts each multiply all of x."""
    scratch = np.empty((2 * ROWS, _WIDTH), np.float32)
    products, zero = scratch.view(np.complex64), full_like(load(x, 0, _WIDTH), 0.0)
    _, modes, width = x.shape
    for i in range(start, stop):
        for column in range(0, width, _WIDTH):
            for row in range(0, links[firsts[i], 2] if firsts[i] < firsts[i + 1] else 0, ROWS):
                r0 = r1 = r2 = r3 = i0 = i1 = i2 = i3 = zero
                for link in range(firsts[i], firsts[i + 1]):
                    size = links[link, 2]
                    if size <= row:
                        break
                    at, stride = 2 * (links[link, 3] + row), 2 * (-(-size // ROWS) * ROWS)
                    source = links[link, 1] * modes * width + column
                    for b in range(size):
                        v, k = load(x, source + b * width, _WIDTH), np.uint64(at + b * stride)
                        r0, i0 = r0 + blocks[k] * v, i0 + blocks[k + np.uint64(1)] * v
                        r1, i1 = r1 + blocks[k + np.uint64(2)] * v, i1 + blocks[k + np.uint64(3)] * v
                        r2, i2 = r2 + blocks[k + np.uint64(4)] * v, i2 + blocks[k + np.uint64(5)] * v
                        r3, i3 = r3 + blocks[k + np.uint64(6)] * v, i3 + blocks[k + np.uint64(7)] * v
                for place, total in enumerate((r0, i0, r1, i1, r2, i2, r3, i3)):
                    store(scratch, place * _WIDTH, total)
                for a in range(min(ROWS, modes - row)):
                    target = out[i, row + a, column // 2 :]
                    for c in range(COLUMNS):
                        real, imag = products[2 * a, c], products[2 * a + 1, c]
                        target[c] += np.complex64(complex(real.real - imag.imag, real.imag + imag.real))


class NearCoupling:
    """The sparse part of the system's matrix."""

    def __init__(
        self,
        modes: Modes,
        skipped: int,
        centres: NDArray,
        radii: NDArray,
        roots: NDArray,
        weakest: float,
        xp: ModuleType,
    ) -> None:
        self.links, length = links(modes, skipped, centres, radii, weakest)
        self.firsts = np.searchsorted(self.links[:, 0], np.arange(len(centres) + 1))
        self.blocks = near_blocks(modes, centres, roots, skipped, self.links, length)
        self.batches = None if xp is np else [tuple(map(xp.asarray, batch)) for batch in self.in_batches()]

    def in_batches(self) -> list[tuple[NDArray, NDArray, NDArray]]:
        """The spheres i and j, and the blocks, of links that have one size and no i twice."""
        i, j, sizes, offsets, _ = self.links.T
        found = []
        for size in np.unique(sizes):
            [some], stride = np.nonzero(sizes == size), -(-size // ROWS) * ROWS
            turns = np.arange(len(some)) - np.searchsorted(i[some], i[some])
            for batch in (some[turns == turn] for turn in range(turns.max() + 1)):
                places = offsets[batch, None, None] + np.arange(size)[:, None] + stride * np.arange(size)
                found.append((i[batch], j[batch], self.blocks[places]))
        return found

    def add_product(self, x: NDArray, out: NDArray) -> None:
        """Both are (spheres, modes, columns), in complex64."""
        if self.batches is None:
            given = self.links, self.firsts, self.blocks.view(np.float32), x.view(np.float32)
            in_threads(lambda start, stop: _add_products(*given, start, stop, out), len(x), max(2**13 // x.shape[2], 1))
            return
        for i, j, blocks in self.batches:
            out[i, : blocks.shape[1]] += blocks @ x[j, : blocks.shape[1]]
