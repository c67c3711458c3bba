"""The GPU loop around the Mie sums: one sphere on each thread, spheres of like size together."""

import cmath
import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tyndall.kernels.backend import gpu
from tyndall.kernels.backend.complex_lanes import norm
from tyndall.kernels.backend.gpu import cuda
from tyndall.kernels.mie.series import orders_reached, recurrence_start
from tyndall.kernels.mie.sums import SUMS, Core, get, like, psi_slopes, put, sum_amplitudes, sum_series, through_shell

MAX_SCRATCH_BYTES = 2**30
COATED = False  # Each kernel is compiled with its own value.


def _solve_queue(
    queue: NDArray,
    m: NDArray,
    x: NDArray,
    m_core: NDArray,
    x_core: NDArray,
    needed: NDArray,
    cosines: NDArray,
    scratch: NDArray,
    sums: NDArray,
    amplitudes: NDArray,
) -> None:
    """`scratch` is (outer and inner, rows, threads), so that a warp's threads touch neighbouring addresses."""
    thread, threads = cuda.grid(1), scratch.shape[2]
    if thread >= threads:
        return
    outer, inner = scratch[0, :, thread], scratch[scratch.shape[0] - 1, :, thread]
    for place in range(thread, queue.shape[0], threads):
        i = queue[place]
        index, size, orders = m[i], x[i], int(needed[i])
        reach = norm(size) * max(norm(index), 1.0)
        if COATED:
            reach = max(reach, norm(m_core[i] * x_core[i]))
        start = recurrence_start(orders, math.sqrt(reach))
        wave = complex(math.cos(size.real), math.sin(size.real))
        psi_slopes(index * size, size, start, orders, outer, 0j)
        if COATED:
            psi_slopes(m_core[i] * x_core[i], index * x_core[i], start, orders, inner, 0j)
            phase = cmath.exp(1j * index * (size - x_core[i]))
            through_shell(index, m_core[i], size, x_core[i], phase, orders, outer, inner)
            found = sum_series(index, size, wave, needed[i], orders, outer, inner)
        else:
            found = sum_series(index, size, wave, needed[i], orders, outer, None)
        for row in range(SUMS):
            sums[row, i] = found[row]
        for angle in range(cosines.shape[0]):
            amplitudes[0, i, angle], amplitudes[1, i, angle] = sum_amplitudes(outer, orders, cosines[angle], 0j)


def _put(rows: NDArray, row: int, z: complex) -> None:
    rows[row] = z


@cache
def kernel(coated: bool, absorbing_host: bool) -> Any:
    swaps = {
        get: lambda rows, row: rows[row],
        put: _put,
        like: (lambda z, _: z) if absorbing_host else lambda z, _: z.real,
    }
    return gpu.compile_kernel(_solve_queue, np.float64, swaps, COATED=coated)


def solve(m: NDArray, x: NDArray, core: Core, cosines: NDArray) -> tuple[NDArray, NDArray]:
    """As `sphere_lanes.solve`, for arrays on the GPU.

    There is one launch for each factor of four in the number of orders. The larger its spheres, the fewer its
    threads, so the scratch has the same bound for any x.
    """
    xp = gpu.xp
    size = abs(x)
    needed = orders_reached(x)
    size_class = (np.log2(needed) // 2).astype(np.int32)
    # Within a class, a warp's spheres should take equally long, which also depends on |m x|.
    queue = np.argsort(size_class * 2**25 + (needed + size * abs(m)).astype(np.int32))
    sums, amplitudes = xp.empty((SUMS, x.size)), xp.empty((2, x.size, cosines.size), np.complex128)
    m_core, x_core = core or (m, x)
    allowed, first = min(MAX_SCRATCH_BYTES, gpu.batch_bytes()), 0
    for number, count in enumerate(np.bincount(size_class).tolist() if x.size else []):
        if count:
            shape = (2 if core else 1, 2 * 4 ** (number + 1) + 2)
            threads = max(min(count, gpu.full_grid(), allowed // (16 * shape[0] * shape[1])), 1)
            scratch = xp.empty((*shape, threads), np.complex128)
            arrays = (queue[first : first + count], m, x, m_core, x_core, needed, cosines, scratch, sums, amplitudes)
            gpu.launch(kernel(core is not None, x.dtype.kind == "c"), threads, *arrays)
            first += count
    return sums, amplitudes
