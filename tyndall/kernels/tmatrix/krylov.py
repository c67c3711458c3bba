"""Conjugate gradients for a complex symmetric matrix, on many columns at once.

This is COCG (van der Vorst and Melissen, 1990): the usual method, with products that are not
conjugated. With A the matrix, r the residual, p the direction and rho = r . r, each step is

    alpha = rho / (p . A p)      x += alpha p      r -= alpha A p
    beta = new rho / old rho     p = r + beta p
"""

from collections.abc import Callable

import numpy as np

from tyndall.kernels.arrays import Array, ComplexArray
from tyndall.kernels.backend.devices import namespace
from tyndall.kernels.backend.jit import kernel
from tyndall.kernels.tmatrix.arrays import COLUMNS, DeviceComplex, DeviceReal, padded

Operator = Callable[[DeviceComplex], DeviceComplex]

MAX_STEPS = 200
_UNKNOWNS_PER_ALLOWANCE = 4000  # A large system gets `MAX_STEPS` for every so many, which still costs less than LU.
_ROWS_PER_SUBTOTAL = 256  # Summed in single precision, before they join the total in double.
_EXHAUSTED = 1e-6  # A column this far below its target stands still, or it would come to 0 / 0.


def cocg(apply: Operator, rhs: DeviceComplex, allowed: float) -> DeviceComplex | None:
    """Solve A x = rhs, or give None if the iteration stalls or diverges.

    Args:
        apply: multiplies by A, which is the identity plus a coupling.
        rhs: the columns, best sorted from strong to weak. The weak finish first, and drop out.
        allowed: the squared norm that each column's residual may keep.
    """
    x = namespace(rhs).zeros(rhs.shape, rhs.dtype)
    residual = rhs.copy()
    direction = rhs.copy()
    rho, squared_norms = _dot_products(residual, residual)
    allowances = max(len(rhs) // _UNKNOWNS_PER_ALLOWANCE, 1)
    for _ in range(allowances * MAX_STEPS):
        width = len(rho)
        unconverged = np.flatnonzero(~(squared_norms <= allowed)).tolist()  # NaN counts too.
        if not unconverged:
            x[:, :width] += residual  # One step of Jacobi's method comes free.
            return x
        if not bool(np.isfinite(squared_norms).all()):
            return None

        needed = padded(unconverged[-1] + 1, COLUMNS)
        if needed < width:
            x[:, needed:width] += residual[:, needed:]
            residual = residual[:, :needed].copy()
            direction = direction[:, :needed].copy()
            rho = rho[:needed]
            squared_norms = squared_norms[:needed]

        active = squared_norms > _EXHAUSTED * allowed
        image = apply(direction)
        curvature, _ = _dot_products(direction, image)
        alpha = (active * rho / np.where(active, curvature, 1.0)).astype(rhs.dtype)
        _advance(alpha, direction, image, x, residual)

        old_rho = rho
        rho, squared_norms = _dot_products(residual, residual)
        beta = (active * rho / np.where(active, old_rho, 1.0)).astype(rhs.dtype)
        direction = _next_direction(beta, residual, direction)
    return None


def _dot_products(a: DeviceComplex, b: DeviceComplex) -> tuple[ComplexArray, Array]:
    """By column, the sums of a b and of Re(conj(a) b)."""
    if namespace(a) is not np:
        return (a * b).sum(axis=0), (a.conj() * b).real.sum(axis=0)
    straight, crossed = _sums_on_cpu(a.view(a.real.dtype), b.view(a.real.dtype))
    of_reals = straight[::2]
    of_imaginaries = straight[1::2]
    return of_reals - of_imaginaries + 1j * crossed[: a.shape[1]], of_reals + of_imaginaries


def _advance(
    alpha: DeviceComplex,
    direction: DeviceComplex,
    image: DeviceComplex,
    x: DeviceComplex,
    residual: DeviceComplex,
) -> None:
    """x += alpha p, and r -= alpha A p."""
    if namespace(x) is np:
        _advance_on_cpu(alpha, direction, image, x, residual)
    else:
        x[:, : len(alpha)] += alpha * direction
        residual -= alpha * image


def _next_direction(
    beta: DeviceComplex,
    residual: DeviceComplex,
    direction: DeviceComplex,
) -> DeviceComplex:
    """r + beta p. The old direction may be overwritten."""
    if namespace(residual) is not np:
        return residual + beta * direction
    _turn_on_cpu(beta, residual, direction)
    return direction


# On the CPU, NumPy's temporary arrays would take longer than the arithmetic.


@kernel
def _sums_on_cpu(a: DeviceReal, b: DeviceReal) -> Array:
    """Column sums for two complex arrays that are seen as real ones.

    The first row sums a b. The second sums Re(a) Im(b) + Im(a) Re(b), by complex column.
    """
    width = a.shape[1]
    totals = np.zeros((2, width))
    subtotals = np.empty((2, width), a.dtype)
    for first in range(0, len(a), _ROWS_PER_SUBTOTAL):
        subtotals[:] = 0
        for row in range(first, min(first + _ROWS_PER_SUBTOTAL, len(a))):
            for column in range(width):
                subtotals[0, column] += a[row, column] * b[row, column]
            for column in range(width // 2):
                real = 2 * column
                imag = 2 * column + 1
                subtotals[1, column] += a[row, real] * b[row, imag] + a[row, imag] * b[row, real]
        totals += subtotals
    return totals


@kernel
def _advance_on_cpu(
    alpha: DeviceComplex,
    direction: DeviceComplex,
    image: DeviceComplex,
    x: DeviceComplex,
    residual: DeviceComplex,
) -> None:
    for row in range(len(x)):
        for column in range(len(alpha)):
            x[row, column] += alpha[column] * direction[row, column]
        for column in range(len(alpha)):
            residual[row, column] -= alpha[column] * image[row, column]


@kernel
def _turn_on_cpu(beta: DeviceComplex, residual: DeviceComplex, direction: DeviceComplex) -> None:
    for row in range(len(residual)):
        for column in range(len(beta)):
            direction[row, column] = residual[row, column] + beta[column] * direction[row, column]
