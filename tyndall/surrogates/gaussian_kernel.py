"""The Gaussian kernel of kernel ridge regression and Gaussian processes."""

from collections.abc import Iterator

import numpy as np

from tyndall.surrogates.arrays import Array

_KERNEL_ELEMENTS = 2**21  # The most that one slice of a kernel matrix holds.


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
    for rows in row_slices(x, centres):
        yield gaussian_kernel(rows, centres)


def row_slices(rows: Array, centres: Array) -> list[Array]:
    """The rows in groups whose kernel with the centres is small."""
    step = max(_KERNEL_ELEMENTS // len(centres), 1)
    return np.split(rows, range(step, len(rows), step))
