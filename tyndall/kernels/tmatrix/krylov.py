"""Conjugate gradients for a complex symmetric matrix (van der Vorst and Melissen, 1990), on many columns at once."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from tyndall.kernels.backend.devices import namespace
from tyndall.kernels.backend.jit import kernel
from tyndall.kernels.tmatrix.neighbours import COLUMNS

Operator = Callable[[NDArray], NDArray]

MAX_STEPS = 200
_STRETCH = 256  # Rows whose products are summed in single precision before they join the total.


@kernel
def _sums(a: NDArray, b: NDArray) -> NDArray:
    """By column, the sums of a b, and of a with b's neighbour. Both are complex arrays seen as real ones."""
    totals, part = np.zeros((2, a.shape[1])), np.empty((2, a.shape[1]), a.dtype)
    for first in range(0, len(a), _STRETCH):
        part[:] = 0
        for row in range(first, min(first + _STRETCH, len(a))):
            for c in range(a.shape[1]):
                part[0, c] += a[row, c] * b[row, c]
            for c in range(a.shape[1] // 2):
                part[1, c] += a[row, 2 * c] * b[row, 2 * c + 1] + a[row, 2 * c + 1] * b[row, 2 * c]
        totals += part
    return totals


def _products(a: NDArray, b: NDArray) -> tuple[NDArray, NDArray]:
    """By column, the sums of a b and of Re(conj(a) b)."""
    if namespace(a) is not np:
        return (a * b).sum(axis=0), (a.conj() * b).real.sum(axis=0)
    straight, crossed = _sums(a.view(a.real.dtype), b.view(a.real.dtype))
    return straight[::2] - straight[1::2] + 1j * crossed[: a.shape[1]], straight[::2] + straight[1::2]


@kernel
def _advance(alpha: NDArray, direction: NDArray, image: NDArray, x: NDArray, residual: NDArray) -> None:
    for row in range(len(x)):
        for c in range(len(alpha)):
            x[row, c] += alpha[c] * direction[row, c]
        for c in range(len(alpha)):
            residual[row, c] -= alpha[c] * image[row, c]


@kernel
def _turn(beta: NDArray, residual: NDArray, direction: NDArray) -> None:
    for row in range(len(residual)):
        for c in range(len(beta)):
            direction[row, c] = residual[row, c] + beta[c] * direction[row, c]


def cocg(apply: Operator, rhs: NDArray, allowed: float) -> NDArray | None:
    """The solution once each column's squared residual is under `allowed`, or None if that does not come.

    Columns should be sorted from strong to weak. The weak ones finish first, and leave the work.
    """
    xp = namespace(rhs)
    x, residual, direction = xp.zeros(rhs.shape, rhs.dtype), rhs.copy(), rhs.copy()
    rho, squares = _products(residual, residual)
    for _ in range(MAX_STEPS):
        if not (open_columns := np.flatnonzero(~(squares <= allowed)).tolist()):
            x[:, : len(rho)] += residual  # One step of Jacobi's method comes free.
            return x
        if not bool(np.isfinite(squares).all()):
            return None
        if (width := (open_columns[-1] // COLUMNS + 1) * COLUMNS) < len(rho):
            x[:, width : len(rho)] += residual[:, width:]
            residual, direction, rho, squares = (a[..., :width].copy() for a in (residual, direction, rho, squares))
        image, live = apply(direction), squares > 1e-6 * allowed  # A finished column would come to 0 / 0.
        alpha = (live * rho / np.where(live, _products(direction, image)[0], 1.0)).astype(rhs.dtype)
        if xp is np:
            _advance(alpha, direction, image, x, residual)
        else:
            x[:, : len(rho)] += alpha * direction
            residual -= alpha * image
        before, (rho, squares) = rho, _products(residual, residual)
        beta = (live * rho / np.where(live, before, 1.0)).astype(rhs.dtype)
        if xp is np:
            _turn(beta, residual, direction)
        else:
            direction = residual + beta * direction
    return None
