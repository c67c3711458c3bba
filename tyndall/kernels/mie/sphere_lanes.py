"""The CPU loop around the Mie sums: one sphere in each lane, spheres of like size together."""

import math

import numpy as np
from numpy.typing import NDArray

from tyndall.kernels.backend.complex_lanes import norm
from tyndall.kernels.backend.jit import in_threads, inline, kernel
from tyndall.kernels.backend.lanes import store
from tyndall.kernels.mie.series import orders_reached, recurrence_start
from tyndall.kernels.mie.sums import (
    ROW,
    SUMS,
    WIDTH,
    Core,
    get,
    like,
    psi_slopes,
    put,
    sum_amplitudes,
    sum_series,
    through_shell,
)

_ORDERS_PER_SLICE = 200_000  # About a millisecond: far more than a thread takes to pick a slice up.

Merged = tuple[NDArray, NDArray, NDArray]
"""`strides`, `starts` and `terms`. From row `starts[i]`, `terms` has (2j + 1) a and (2j + 1) b of sphere i, summed over
each `strides[i]` orders j."""


@inline
def _merge(coefficients: NDArray, lane: int, orders: int, stride: int, terms: NDArray) -> None:
    """Row J - 1 gets the orders from J times `stride`. The first row also gets those below."""
    for row in range(len(terms)):
        a = b = 0j
        for j in range((row + 1) * stride if row else 1, min((row + 2) * stride, orders + 1)):
            a += (2.0 * j + 1.0) * complex(coefficients[2 * j, lane], coefficients[2 * j, WIDTH + lane])
            b += (2.0 * j + 1.0) * complex(coefficients[2 * j + 1, lane], coefficients[2 * j + 1, WIDTH + lane])
        terms[row, 0] = a
        terms[row, 1] = b


@kernel
def _solve_queue(
    queue: NDArray,
    m: NDArray,
    x: NDArray,
    core: tuple[NDArray, NDArray] | None,
    needed: NDArray,
    sums: NDArray,
    amplitudes: tuple[NDArray, NDArray] | None,
    merged: Merged,
) -> None:
    """Fill `sums[:, i]` for each sphere i in `queue`, which should be sorted by size.

    `core` is (m_core, x_core). `amplitudes` is (cosines, out), and `out[:, i]` gets S1 and S2. `merged` is
    filled unless it is empty.
    """
    most = 0
    for i in queue:
        most = max(most, int(needed[i]))
    outer = np.empty((2 * most + 2, ROW))
    inner = np.empty((0 if core is None else len(outer), ROW))
    given, totals = np.zeros((8, ROW)), np.empty((SUMS, WIDTH))
    zero = get(given, 0)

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

        index, size = get(given, 0), like(get(given, 1), x[0])
        wave_lanes, needed_lanes = get(given, 2), get(given, 3).real
        start = recurrence_start(orders, math.sqrt(reach))
        psi_slopes(index * size, size, start, orders, outer, zero)
        if core is not None:
            core_index, core_size = get(given, 4), get(given, 5)
            psi_slopes(core_index * core_size, index * core_size, start, orders, inner, zero)
            through_shell(index, core_index, size, core_size, get(given, 6), orders, outer, inner)
            found = sum_series(index, size, wave_lanes, needed_lanes, orders, outer, inner)
        else:
            found = sum_series(index, size, wave_lanes, needed_lanes, orders, outer, None)
        for row, total in enumerate(found):
            store(totals, row * WIDTH, total)
        for lane, i in enumerate(group):
            for row in range(SUMS):
                sums[row, i] = totals[row, lane]

        strides, starts, terms = merged
        if len(terms):
            for lane, i in enumerate(group):
                _merge(outer, lane, orders, strides[i], terms[starts[i] : starts[i + 1]])

        if amplitudes is not None:
            cosines, out = amplitudes
            for angle, cosine in enumerate(cosines):
                for row, amplitude in enumerate(sum_amplitudes(outer, orders, cosine, zero)):
                    put(given, row, amplitude)
                for lane, i in enumerate(group):
                    for row in range(2):
                        out[row, i, angle] = complex(given[row, lane], given[row, WIDTH + lane])


def solve(m: NDArray, x: NDArray, core: Core, cosines: NDArray, threaded: bool = True) -> tuple[NDArray, NDArray]:
    """The sums (SUMS, spheres) and amplitudes (2, spheres, angles) of 1-D arrays of spheres."""
    needed = orders_reached(x)
    work = needed + abs(m * x)
    queue = _by_work(work)
    unmerged = np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 2), np.complex128)
    sums, amplitudes = np.empty((SUMS, x.size)), np.empty((2, x.size, cosines.size), np.complex128)
    wanted = (cosines, amplitudes) if cosines.size else None
    total = work.sum() + needed.sum() * cosines.size / 8 + 1.0
    in_threads(
        lambda start, stop: _solve_queue(queue[start:stop], m, x, core, needed, sums, wanted, unmerged),
        x.size,
        batch=WIDTH * (int(_ORDERS_PER_SLICE * x.size / total / WIDTH) + 1) if threaded else x.size,
    )
    return sums, amplitudes


def merged_terms(m: NDArray, x: NDArray, core: Core, strides: NDArray) -> Merged:
    """The series of 1-D arrays of spheres, on this thread. With a stride of 1, a sphere keeps all its orders."""
    needed = orders_reached(x)
    counts = np.maximum(needed.astype(np.int64) // strides, 1)
    starts = np.concatenate([[0], np.cumsum(counts)])
    merged = strides, starts, np.empty((starts[-1], 2), np.complex128)
    _solve_queue(_by_work(needed + abs(m * x)), m, x, core, needed, np.empty((SUMS, x.size)), None, merged)
    return merged


def _by_work(work: NDArray) -> NDArray:
    return np.argsort(np.minimum(work, 2**16 - 1).astype(np.uint16), kind="stable")  # A radix sort.
