"""The sums over orders of the Mie series. The CPU runs them on lanes, and a GPU on each thread.

Equation numbers are those of Bohren and Huffman (1983). `outer` and `inner` are scratch with the
rows 2j and 2j + 1 for order j. They are reached only through `get` and `put`, which a GPU replaces.
"""

from numba import types
from numba.extending import overload

from tyndall.kernels.arrays import Array, ComplexArray
from tyndall.kernels.backend.complex_lanes import ComplexLanesType, join, norm
from tyndall.kernels.backend.complex_rows import get, put
from tyndall.kernels.backend.jit import inline
from tyndall.kernels.backend.lanes import Lanes, full_like, where
from tyndall.kernels.mie.series import (
    angular_functions,
    asymmetry_term,
    coefficient,
    psi_from_xi,
    psi_slope_below,
    slope_through_shell,
    xi_slope_above,
)

# Rows of the result: sums over orders, each term weighted by 2j + 1. In an absorbing host, a and b
# carry a factor exp(-2 Im x) that keeps them finite, and so does the absorbed power.
SCATTERED = 0  # |a|**2 + |b|**2, Eq. 4.61
ABSORBED = 1
ASYMMETRY = 2
BACKWARD = 3  # The squared modulus of the sum of (-1)**j (a - b)
FORWARD_REAL = 4  # a + b, Eq. 4.62
FORWARD_IMAG = 5
SUMS = 6

Core = tuple[ComplexArray, ComplexArray] | None
"""m_core and x_core, or None for homogeneous spheres."""


def like(z: Lanes, model: Lanes) -> Lanes:
    """Complex `z`, or only its real part if `model` is real. A clear host so gets real arithmetic."""
    raise NotImplementedError("only for compiled code")


@overload(like, jit_options={"forceinline": True})
def _compile_like(z, model):  # type: ignore[no-untyped-def]
    if isinstance(model, ComplexLanesType | types.Complex):
        return lambda z, model: z
    return lambda z, model: z.real


@inline
def _masked(live: Lanes, z: Lanes) -> Lanes:
    return join(where(live, z.real, 0.0), where(live, z.imag, 0.0))


@inline
def psi_slopes(first: Lanes, second: Lanes, start: int, orders: int, rows: Array, zero: Lanes) -> None:
    """Fill rows 2j and 2j + 1 with psi'/psi at two arguments, downward from the order `start`.

    Two recurrences in one loop hide each other's latency. Adding the complex `zero` lets `second`
    be real.
    """
    per_first = 1.0 / first
    per_second = 1.0 / second
    slope_first = per_first * float(start + 1)
    slope_second = per_second * float(start + 1)
    for j in range(start, 1, -1):
        slope_first = psi_slope_below(slope_first, per_first * float(j))
        slope_second = psi_slope_below(slope_second, per_second * float(j))
        if j <= orders + 1:
            put(rows, 2 * j - 2, slope_first)
            put(rows, 2 * j - 1, slope_second + zero)


@inline
def through_shell(
    m: Lanes, m_core: Lanes, x: Lanes, x_core: Lanes, xi_ratio: Lanes, orders: int, outer: Array, inner: Array
) -> None:
    """Replace the two rows of each order of `inner` by the slopes under the surface, for a and for b.

    This follows Yang (2003). `xi_ratio` is xi at the shell's outer radius over xi at its inner one,
    which at order 0 is exp(i m (x - x_core)).
    """
    per_inner = 1.0 / (m * x_core)
    per_outer = 1.0 / (m * x)
    contrast = m / m_core
    per_contrast = 1.0 / contrast
    xi_inner = xi_outer = join(full_like(m.real, 0.0), full_like(m.real, 1.0))  # xi'/xi is i at order 0.
    for j in range(1, orders + 1):
        xi_inner, _, shrink = xi_slope_above(xi_inner, per_inner * float(j))
        xi_outer, growth, _ = xi_slope_above(xi_outer, per_outer * float(j))
        xi_ratio = xi_ratio * growth * shrink
        core = get(inner, 2 * j)
        psi_inner = get(inner, 2 * j + 1)
        psi_outer = get(outer, 2 * j)
        transfer = xi_ratio * xi_ratio * (xi_outer - psi_outer) / (xi_inner - psi_inner)
        for row, scale in ((2 * j, contrast), (2 * j + 1, per_contrast)):
            surface = slope_through_shell(core * scale, transfer, psi_inner, xi_inner, psi_outer, xi_outer)
            put(inner, row, surface)


@inline
def _surface_slopes(outer: Array, inner: Array | None, j: int) -> tuple[Lanes, Lanes]:
    """The slopes of the electric and the magnetic wave under the surface. Only a core makes them differ."""
    if inner is None:
        slope = get(outer, 2 * j)
        return slope, slope
    return get(inner, 2 * j), get(inner, 2 * j + 1)


@inline
def sum_series(
    m: Lanes, x: Lanes, wave: Lanes, needed: Lanes, orders: int, outer: Array, inner: Array | None
) -> tuple[Lanes, ...]:
    """The `SUMS`. This leaves a and b in the two rows of each order of `outer`.

    `wave` is exp(i Re x). Each sphere stops at its own `needed` orders, and the loop at `orders`.
    """
    per_x = 1.0 / x
    per_m = 1.0 / m
    xi_below = wave
    xi = join(wave.imag, -wave.real)
    scattered = absorbed = asymmetry = zero = full_like(needed, 0.0)
    a_below = b_below = backward = forward = join(zero, zero)
    complex_x = x + join(zero, zero)
    k_over_n = complex_x.imag / complex_x.real
    for j in range(1, orders + 1):
        order = float(j)
        weight = 2.0 * j + 1.0
        step = per_x * order
        xi_above = per_x * (weight - 2.0) * xi - xi_below
        xi_below = xi
        xi = xi_above
        slope = like(get(outer, 2 * j + 1), x)
        psi = like(psi_from_xi(slope, step, xi, xi_below), x)
        electric, magnetic = _surface_slopes(outer, inner, j)
        a, a_loss = coefficient(electric * per_m, slope, step, psi, xi, xi_below, -k_over_n)
        b, b_loss = coefficient(magnetic * m, slope, step, psi, xi, xi_below, k_over_n)

        live = needed >= order  # A small sphere's xi overflows while its neighbours go on.
        a = _masked(live, a)
        b = _masked(live, b)
        scattered += weight * (norm(a) + norm(b))
        absorbed += weight * where(live, a_loss + b_loss, 0.0)
        asymmetry += asymmetry_term(order, a, b, a_below, b_below)
        forward = forward + weight * (a + b)
        backward = weight * (a - b) - backward
        put(outer, 2 * j, a)
        put(outer, 2 * j + 1, b)
        a_below = a
        b_below = b
    return scattered, absorbed, asymmetry, norm(backward), forward.real, forward.imag


@inline
def sum_amplitudes(coefficients: Array, orders: int, cosine: float, zero: Lanes) -> tuple[Lanes, Lanes]:
    """S1 and S2 at one angle (Eq. 4.74), from the a and b that `sum_series` left."""
    s1 = s2 = zero
    pi = 1.0
    pi_below = 0.0
    for j in range(1, orders + 1):
        tau, pi_above = angular_functions(float(j), cosine, pi, pi_below)
        weight = (2.0 * j + 1.0) / (j * (j + 1.0))
        a = get(coefficients, 2 * j)
        b = get(coefficients, 2 * j + 1)
        s1 = s1 + a * (weight * pi) + b * (weight * tau)
        s2 = s2 + a * (weight * tau) + b * (weight * pi)
        pi_below = pi
        pi = pi_above
    return s1, s2
