"""The sums over orders of the Mie series. The CPU runs them on lanes, and a GPU on each thread.

`outer` and `inner` are scratch with two rows an order, reached only through `get` and `put`.
"""

from numba import types
from numba.extending import overload
from numpy.typing import NDArray

from tyndall.kernels.backend.complex_lanes import ComplexLanesType, join, norm
from tyndall.kernels.backend.jit import inline
from tyndall.kernels.backend.lanes import Lanes, full_like, load, store, where
from tyndall.kernels.mie.series import (
    angular_functions,
    asymmetry_term,
    coefficient,
    psi_from_xi,
    psi_slope_below,
    slope_through_shell,
    xi_slope_above,
)

WIDTH = 16
"""Spheres that the CPU solves together."""
ROW = 2 * WIDTH  # Complex lanes in memory: the real parts, then the imaginary parts.

# Rows of the result: sums over orders, each term weighted by 2j + 1. In an absorbing host, a and b carry a factor
# exp(-2 Im x) that keeps them finite, and so does the absorbed power.
SCATTERED, ABSORBED, ASYMMETRY, BACKWARD, FORWARD_REAL, FORWARD_IMAG, SUMS = range(7)

Core = tuple[NDArray, NDArray] | None
"""m_core and x_core, or None for homogeneous spheres."""


@inline
def get(rows: NDArray, row: int) -> Lanes:
    return join(load(rows, row * ROW, WIDTH), load(rows, row * ROW + WIDTH, WIDTH))


@inline
def put(rows: NDArray, row: int, z: Lanes) -> None:
    store(rows, row * ROW, z.real)
    store(rows, row * ROW + WIDTH, z.imag)


def like(z: Lanes, model: Lanes) -> Lanes:
    """Complex `z`, or only its real part if `model` is real. A clear host so gets real arithmetic."""
    raise NotImplementedError("only for compiled code")


@overload(like, jit_options={"forceinline": True})
def _compile_like(z, model):  # type: ignore[no-untyped-def]
    return (lambda z, model: z) if isinstance(model, ComplexLanesType | types.Complex) else (lambda z, model: z.real)


@inline
def _masked(live: Lanes, z: Lanes) -> Lanes:
    return join(where(live, z.real, 0.0), where(live, z.imag, 0.0))


@inline
def psi_slopes(first: Lanes, second: Lanes, start: int, orders: int, rows: NDArray, zero: Lanes) -> None:
    """Fill rows 2j and 2j + 1 with psi'/psi at two arguments. Two recurrences hide each other's latency."""
    per_first, per_second = 1.0 / first, 1.0 / second
    slope_first, slope_second = per_first * float(start + 1), per_second * float(start + 1)
    for j in range(start, 1, -1):
        slope_first = psi_slope_below(slope_first, per_first * float(j))
        slope_second = psi_slope_below(slope_second, per_second * float(j))
        if j <= orders + 1:
            put(rows, 2 * j - 2, slope_first)
            put(rows, 2 * j - 1, slope_second + zero)


@inline
def through_shell(
    m: Lanes, m_core: Lanes, x: Lanes, x_core: Lanes, phase: Lanes, orders: int, outer: NDArray, inner: NDArray
) -> None:
    """Replace the two rows of each order of `inner` by the slopes under the surface, for a and for b."""
    per_inner, per_outer, contrast = 1.0 / (m * x_core), 1.0 / (m * x), m / m_core
    per_contrast = 1.0 / contrast
    xi_inner = xi_outer = join(full_like(m.real, 0.0), full_like(m.real, 1.0))
    for j in range(1, orders + 1):
        xi_inner, _, shrink = xi_slope_above(xi_inner, per_inner * float(j))
        xi_outer, growth, _ = xi_slope_above(xi_outer, per_outer * float(j))
        phase = phase * growth * shrink  # xi at the outer radius over xi at the inner one
        core, psi_inner, psi_outer = get(inner, 2 * j), get(inner, 2 * j + 1), get(outer, 2 * j)
        transfer = phase * phase * (xi_outer - psi_outer) / (xi_inner - psi_inner)
        for row, scale in ((2 * j, contrast), (2 * j + 1, per_contrast)):
            put(inner, row, slope_through_shell(core * scale, transfer, psi_inner, xi_inner, psi_outer, xi_outer))


@inline
def sum_series(
    m: Lanes, x: Lanes, wave: Lanes, needed: Lanes, orders: int, outer: NDArray, inner: NDArray | None
) -> tuple[Lanes, ...]:
    """The sums. This leaves a and b in the two rows of each order of `outer`. `wave` is exp(i Re x)."""
    per_x, per_m = 1.0 / x, 1.0 / m
    xi_below, xi = wave, join(wave.imag, -wave.real)
    scattered = absorbed = asymmetry = zero = full_like(needed, 0.0)
    a_below = b_below = backward = forward = join(zero, zero)
    complex_x = x + join(zero, zero)
    tilt = complex_x.imag / complex_x.real
    for j in range(1, orders + 1):
        order, weight = float(j), 2.0 * j + 1.0
        step = per_x * order
        xi_below, xi = xi, per_x * (weight - 2.0) * xi - xi_below
        slope = like(get(outer, 2 * j + 1), x)
        psi = like(psi_from_xi(slope, step, xi, xi_below), x)
        electric = get(outer, 2 * j) if inner is None else get(inner, 2 * j)
        magnetic = electric if inner is None else get(inner, 2 * j + 1)
        a, a_loss = coefficient(electric * per_m, slope, step, psi, xi, xi_below, -tilt)
        b, b_loss = coefficient(magnetic * m, slope, step, psi, xi, xi_below, tilt)

        live = needed >= order  # A small sphere's xi overflows while its neighbours go on.
        a, b = _masked(live, a), _masked(live, b)
        scattered += weight * (norm(a) + norm(b))
        absorbed += weight * where(live, a_loss + b_loss, 0.0)
        asymmetry += asymmetry_term(order, a, b, a_below, b_below)
        forward, backward = forward + weight * (a + b), weight * (a - b) - backward
        put(outer, 2 * j, a)
        put(outer, 2 * j + 1, b)
        a_below, b_below = a, b
    return (scattered, absorbed, asymmetry, norm(backward), forward.real, forward.imag)


@inline
def sum_amplitudes(coefficients: NDArray, orders: int, cosine: float, zero: Lanes) -> tuple[Lanes, Lanes]:
    s1 = s2 = zero
    pi, pi_below = 1.0, 0.0
    for j in range(1, orders + 1):
        tau, pi_above = angular_functions(float(j), cosine, pi, pi_below)
        weight = (2.0 * j + 1.0) / (j * (j + 1.0))
        a, b = get(coefficients, 2 * j), get(coefficients, 2 * j + 1)
        s1 = s1 + a * (weight * pi) + b * (weight * tau)
        s2 = s2 + a * (weight * tau) + b * (weight * pi)
        pi, pi_below = pi_above, pi
    return s1, s2
