"""Sums over the Gaussian kernel that kernel ridge regression and Gaussian processes share.

Both can stand a few landmark rows in for all rows, by the Nystrom method (Williams and Seeger,
2001). A row's features are then its kernel with the landmarks, times a whitening matrix W for
which W' K W = I, where K is the kernel among the landmarks. Without W, the normal equations would
square a condition number that is already near 1e12.
"""

from functools import partial, reduce

import numpy as np
from scipy import linalg

from tyndall.surrogates.arrays import Array, Mask
from tyndall.surrogates.data.blocks import Blocks
from tyndall.surrogates.data.scaling import standardised
from tyndall.surrogates.gaussian_kernel import gaussian_kernel, row_slices

_EIGENVALUE_FLOOR = 1e-12  # Below this fraction of the largest, an eigenvalue is mostly rounding.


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
    for rows in row_slices(standardised(block, shift, scale), centres):
        features = gaussian_kernel(rows[:, :inputs], centres) @ whitening
        sums[:, :rank] += features.T @ features
        sums[:, rank:] += features.T @ rows[:, inputs:]
    return sums
