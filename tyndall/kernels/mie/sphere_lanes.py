"""The CPU loop around the Mie series: one sphere in each lane, spheres of like size together."""

import math

import numpy as np
from numba import types
from numba.extending import overload
from numpy.typing import NDArray

from tyndall.kernels.complex_lanes import ComplexLanesType, join, norm
from tyndall.kernels.jit import inline, kernel
from tyndall.kernels.lanes import Lanes, full_like, load, store, where
from tyndall.kernels.mie import series

WIDTH = 16
_ROW = 2 * WIDTH  # Complex lanes in memory: the real parts, then the imaginary parts.

# Rows of the result: sums over orders, each term weighted by 2j + 1. In an absorbing host, a and b carry a factor
# exp(-2 Im x) that keeps them finite.
SCATTERED, ABSORBED, ASYMMETRY, BACKWARD, FORWARD_REAL, FORWARD_IMAG, SUMS = range(7)


@inline
def _get(rows: NDArray, row: int) -> Lanes:
    return join(load(rows, row * _ROW, WIDTH), load(rows, row * _ROW + WIDTH, WIDTH))


@inline
def _put(rows: NDArray, row: int, z: Lanes) -> None:
    store(rows, row * _ROW, z.real)
    store(rows, row * _ROW + WIDTH, z.imag)


def _like(z: Lanes, model: Lanes) -> Lanes:
    """Complex `z`, or only its real part if `model` is real. A clear host so gets real arithmetic."""
    raise NotImplementedError("only for compiled code")


@overload(_like, jit_options={"forceinline": True})
def _compile_like(z, model):  # type: ignore[no-untyped-def]
    return (lambda z, model: z) if isinstance(model, ComplexLanesType | types.Complex) else (lambda z, model: z.real)


@inline
def _masked(live: Lanes, z: Lanes) -> Lanes:
    return join(where(live, z.real, 0.0), where(live, z.imag, 0.0))


@inline
def _psi_slopes(first: Lanes, second: Lanes, start: int, orders: int, rows: NDArray, zero: Lanes) -> None:
    """Fill rows 2j and 2j + 1 with psi'/psi at two arguments. Two recurrences hide each other's latency."""
    per_first, per_second = 1.0 / first, 1.0 / second
    slope_first, slope_second = per_first * float(start + 1), per_second * float(start + 1)
    for j in range(start, 1, -1):
        slope_first = series.psi_slope_below(slope_first, per_first * float(j))
        slope_second = series.psi_slope_below(slope_second, per_second * float(j))
        if j <= orders + 1:
            _put(rows, 2 * j - 2, slope_first)
            _put(rows, 2 * j - 1, slope_second + zero)


@inline
def _through_shell(
    m: Lanes, m_core: Lanes, x: Lanes, x_core: Lanes, phase: Lanes, orders: int, outer: NDArray, inner: NDArray
) -> None:
    """Replace the two rows of each order of `inner` by the slopes under the surface, for a and for b."""
    per_inner, per_outer, contrast = 1.0 / (m * x_core), 1.0 / (m * x), m / m_core
    per_contrast = 1.0 / contrast
    xi_inner = xi_outer = join(full_like(m.real, 0.0), full_like(m.real, 1.0))
    for j in range(1, orders + 1):
        xi_inner, _, shrink = series.xi_slope_above(xi_inner, per_inner * float(j))
        xi_outer, growth, _ = series.xi_slope_above(xi_outer, per_outer * float(j))
        phase = phase * growth * shrink  # xi at the outer radius over xi at the inner one
        core, psi_inner, psi_outer = _get(inner, 2 * j), _get(inner, 2 * j + 1), _get(outer, 2 * j)
        transfer = phase * phase * (xi_outer - psi_outer) / (xi_inner - psi_inner)
        for row, scale in ((2 * j, contrast), (2 * j + 1, per_contrast)):
            _put(
                inner, row, series.slope_through_shell(core * scale, transfer, psi_inner, xi_inner, psi_outer, xi_outer)
            )


@inline
def _sum_series(
    m: Lanes, x: Lanes, wave: Lanes, needed: Lanes, orders: int, outer: NDArray, inner: NDArray | None, sums: NDArray
) -> None:
    """Fill `sums`, and leave a and b in the two rows of each order of `outer`. `wave` is exp(i Re x)."""
    per_x, per_m = 1.0 / x, 1.0 / m
    xi_below, xi = wave, join(wave.imag, -wave.real)
    scattered = absorbed = asymmetry = zero = full_like(needed, 0.0)
    a_below = b_below = backward = forward = join(zero, zero)
    for j in range(1, orders + 1):
        order, weight = float(j), 2.0 * j + 1.0
        step = per_x * order
        xi_below, xi = xi, per_x * (weight - 2.0) * xi - xi_below
        slope = _like(_get(outer, 2 * j + 1), x)
        psi = _like(series.psi_from_xi(slope, step, xi, xi_below), x)
        electric = _get(outer, 2 * j) if inner is None else _get(inner, 2 * j)
        magnetic = electric if inner is None else _get(inner, 2 * j + 1)
        a, a_loss = series.coefficient(electric * per_m, slope, step, psi, xi, xi_below)
        b, b_loss = series.coefficient(magnetic * m, slope, step, psi, xi, xi_below)

        live = needed >= order  # A small sphere's xi overflows while its neighbours go on.
        a, b = _masked(live, a), _masked(live, b)
        scattered += weight * (norm(a) + norm(b))
        absorbed += weight * where(live, a_loss + b_loss, 0.0)
        asymmetry += series.asymmetry_term(order, a, b, a_below, b_below)
        forward, backward = forward + weight * (a + b), weight * (a - b) - backward
        _put(outer, 2 * j, a)
        _put(outer, 2 * j + 1, b)
        a_below, b_below = a, b
    for row, total in enumerate((scattered, absorbed, asymmetry, norm(backward), forward.real, forward.imag)):
        store(sums, row * WIDTH, total)


@inline
def _sum_amplitudes(coefficients: NDArray, orders: int, cosine: float, out: NDArray, zero: Lanes) -> None:
    s1 = s2 = zero
    pi, pi_below = 1.0, 0.0
    for j in range(1, orders + 1):
        tau, pi_above = series.angular_functions(float(j), cosine, pi, pi_below)
        weight = (2.0 * j + 1.0) / (j * (j + 1.0))
        a, b = _get(coefficients, 2 * j), _get(coefficients, 2 * j + 1)
        s1 = s1 + a * (weight * pi) + b * (weight * tau)
        s2 = s2 + a * (weight * tau) + b * (weight * pi)
        pi, pi_below = pi_above, pi
    _put(out, 0, s1)
    _put(out, 1, s2)


@kernel
def solve_spheres(
    queue: NDArray,
    m: NDArray,
    x: NDArray,
    core: tuple[NDArray, NDArray] | None,
    needed: NDArray,
    sums: NDArray,
    amplitudes: tuple[NDArray, NDArray] | None,
) -> None:
    """Fill `sums[:, i]` for each sphere i in `queue`, which should be sorted by size.

    `core` is (m_core, x_core). `amplitudes` is (cosines, out), and `out[:, i]` gets S1 and S2.
    """
    most = 0
    for i in queue:
        most = max(most, int(needed[i]))
    outer = np.empty((2 * most + 2, _ROW))
    inner = np.empty((0 if core is None else len(outer), _ROW))
    given, totals = np.zeros((8, _ROW)), np.empty((SUMS, WIDTH))
    zero = _get(given, 0)

    for first in range(0, len(queue), WIDTH):
        group = queue[first : first + WIDTH]
        orders, reach = 0, 0.0
        for lane in range(WIDTH):
            i = group[min(lane, len(group) - 1)]
            orders = max(orders, int(needed[i]))
            reach = max(reach, norm(x[i]) * max(norm(m[i]), 1.0))
            wave = complex(math.cos(x[i].real), math.sin(x[i].real))
            for row, z in enumerate((m[i], complex(x[i]), wave, complex(needed[i]))):
                given[row, lane], given[row, WIDTH + lane] = z.real, z.imag
            if core is not None:
                reach = max(reach, norm(core[0][i] * core[1][i]))
                phase = np.exp(1j * m[i] * (x[i] - core[1][i]))
                for row, z in enumerate((core[0][i], complex(core[1][i]), phase)):
                    given[4 + row, lane], given[4 + row, WIDTH + lane] = z.real, z.imag

        index, size = _get(given, 0), _like(_get(given, 1), x[0])
        wave_lanes, needed_lanes = _get(given, 2), _get(given, 3).real
        start = series.recurrence_start(orders, math.sqrt(reach))
        _psi_slopes(index * size, size, start, orders, outer, zero)
        if core is not None:
            core_index, core_size = _get(given, 4), _get(given, 5)
            _psi_slopes(core_index * core_size, index * core_size, start, orders, inner, zero)
            _through_shell(index, core_index, size, core_size, _get(given, 6), orders, outer, inner)
            _sum_series(index, size, wave_lanes, needed_lanes, orders, outer, inner, totals)
        else:
            _sum_series(index, size, wave_lanes, needed_lanes, orders, outer, None, totals)
        for lane, i in enumerate(group):
            for row in range(SUMS):
                sums[row, i] = totals[row, lane]

        if amplitudes is not None:
            cosines, out = amplitudes
            for angle, cosine in enumerate(cosines):
                _sum_amplitudes(outer, orders, cosine, given, zero)
                for lane, i in enumerate(group):
                    for row in range(2):
                        out[row, i, angle] = complex(given[row, lane], given[row, WIDTH + lane])
