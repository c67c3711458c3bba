"""The CPU loop around the Mie sums: one sphere in each lane, spheres of like size together."""

import math

import numpy as np
from numpy.typing import NDArray

from tyndall.kernels.complex_lanes import norm
from tyndall.kernels.jit import in_threads, kernel
from tyndall.kernels.lanes import store
from tyndall.kernels.mie.series import orders_needed, recurrence_start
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


@kernel
def _solve_queue(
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
    size = abs(x)
    needed = orders_needed(size)
    work = needed + size * abs(m)
    queue = np.argsort(np.minimum(work, 2**16 - 1).astype(np.uint16), kind="stable")  # A radix sort.
    sums, amplitudes = np.empty((SUMS, x.size)), np.empty((2, x.size, cosines.size), np.complex128)
    wanted = (cosines, amplitudes) if cosines.size else None
    total = work.sum() + needed.sum() * cosines.size / 8 + 1.0
    in_threads(
        lambda start, stop: _solve_queue(queue[start:stop], m, x, core, needed, sums, wanted),
        x.size,
        batch=WIDTH * (int(_ORDERS_PER_SLICE * x.size / total / WIDTH) + 1) if threaded else x.size,
    )
    return sums, amplitudes
