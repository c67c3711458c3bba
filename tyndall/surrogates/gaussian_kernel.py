"""The Gaussian kernel, and sums over it that kernel ridge regression and Gaussian processes share.

Both can stand a few landmark rows in for all rows, by the Nystrom method (Williams and Seeger,
2001). A row's features are then its kernel with the landmarks, times a whitening matrix W for
which W' K W = I, where K is the kernel among the landmarks. Without W, the normal equations would
square a condition number that is already near 1e12.
"""

from collections.abc import Iterator
from functools import partial, reduce

import numpy as np
from scipy import linalg

from tyndall.surrogates.arrays import Array, Mask
from tyndall.surrogates.data.blocks import Blocks
from tyndall.surrogates.data.scaling import standardised

_KERNEL_ELEMENTS = 2**21  # The most that one slice of a kernel matrix holds.
_EIGENVALUE_FLOOR = 1e-12  # Below this fraction of the largest, an eigenvalue is mostly rounding.


def gaussian_kernel(x: Array, centres: Array) -> Array:
    """exp(-|x - z|**2) for each row x and centre z, both in units of the length scale."""
    # Expanding the square cancels digits, and fewer if the origin lies among the points.
    origin = centres.mean(axis=0)
    x = x - origin
    centres = centres - origin
    exponent = x @ (2.0 * centres.T)
    exponent -= (x**2).sum(axis=1)[:, None]
    exponent -= (centres**2).sum(axis=1)
    return np.exp(exponent, out=exponent)


def kernel_slices(x: Array, centres: Array) -> Iterator[Array]:
    """`gaussian_kernel(x, centres)` a few rows at a time, so that memory stays flat."""
    for rows in _slices(x, centres):
        yield gaussian_kernel(rows, centres)


def kernel_eigenpairs(centres: Array) -> tuple[Array, Array, Mask]:
    """The kernel among `centres`: its eigenvalues, its eigenvectors, and which are significant."""
    values, vectors = linalg.eigh(gaussian_kernel(centres, centres))
    significant = values > _EIGENVALUE_FLOOR * values[-1]
    return values, vectors, significant


def normal_equations(
    blocks: Blocks,
    centres: Array,
    whitening: Array,
    shift: Array,
    scale: Array,
) -> tuple[Array, Array]:
    """F'F and F'Y over all blocks, for whitened features F and standardised targets Y."""
    # The blocks are added in a fixed order, so that workers do not change the rounding.
    equations = partial(_block_equations, centres, whitening, shift, scale)
    sums = reduce(np.add, blocks.map(equations))
    rank = whitening.shape[1]
    return sums[:, :rank], sums[:, rank:]


def _block_equations(
    centres: Array,
    whitening: Array,
    shift: Array,
    scale: Array,
    block: Array,
) -> Array:
    """One block's F'F, with its F'Y beside it."""
    inputs = centres.shape[1]
    outputs = block.shape[1] - inputs
    rank = whitening.shape[1]
    sums = np.zeros((rank, rank + outputs))
    for rows in _slices(standardised(block, shift, scale), centres):
        features = gaussian_kernel(rows[:, :inputs], centres) @ whitening
        sums[:, :rank] += features.T @ features
        sums[:, rank:] += features.T @ rows[:, inputs:]
    return sums


def _slices(rows: Array, centres: Array) -> list[Array]:
    step = max(_KERNEL_ELEMENTS // len(centres), 1)
    return np.split(rows, range(step, len(rows), step))
