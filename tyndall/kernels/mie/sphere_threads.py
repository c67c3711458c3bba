"""The GPU loop around the Mie sums: one sphere on each thread, spheres of like size together."""

import cmath
import math
from functools import cache

import numpy as np

from tyndall.kernels.arrays import Array, ComplexArray, Indices
from tyndall.kernels.backend import gpu
from tyndall.kernels.backend.complex_lanes import norm
from tyndall.kernels.backend.complex_rows import get, put
from tyndall.kernels.backend.dtypes import AnyArray, RealOrComplex
from tyndall.kernels.backend.gpu import cuda
from tyndall.kernels.mie.series import orders_reached, recurrence_start
from tyndall.kernels.mie.sums import SUMS, Core, like, psi_slopes, sum_amplitudes, sum_series, through_shell

MAX_SCRATCH_BYTES = 2**30
COATED = False  # Each kernel is compiled with its own value.
_COMPLEX_BYTES = 16
_MAX_WORK = 2**25  # More than any sphere's orders and |m x| together.


def solve(m: ComplexArray, x: RealOrComplex, core: Core, cosines: Array) -> tuple[Array, ComplexArray]:
    """As `sphere_lanes.solve`, for arrays on the GPU.

    There is one launch for each factor of four in the number of orders. The larger its spheres, the
    fewer its threads, so the scratch has the same bound for any x.
    """
    sums = gpu.xp.empty((SUMS, x.size))
    amplitudes = gpu.xp.empty((2, x.size, cosines.size), np.complex128)
    if not x.size:
        return sums, amplitudes

    coated = core is not None
    if core is None:
        core = (m, x)  # The kernel takes the same arguments, and does not read these.
    m_core, x_core = core
    needed = orders_reached(x)
    size_class = (np.log2(needed) // 2).astype(np.int32)
    # Within a class, a warp's spheres should take equally long, which also depends on |m x|.
    work = (needed + abs(x) * abs(m)).astype(np.int32)
    queue = np.argsort(size_class * _MAX_WORK + work)
    solver = kernel(coated, absorbing_host=x.dtype.kind == "c")
    scratch_bytes = min(MAX_SCRATCH_BYTES, gpu.batch_bytes())

    first = 0
    for number, count in enumerate(np.bincount(size_class).tolist()):
        if count == 0:
            continue
        scratch = _scratch(count, 4 ** (number + 1), coated, scratch_bytes)
        threads = scratch.shape[2]
        spheres = queue[first : first + count]
        gpu.launch(solver, threads, spheres, m, x, m_core, x_core, needed, cosines, scratch, sums, amplitudes)
        first += count
    return sums, amplitudes


def _scratch(spheres: int, orders: int, coated: bool, most_bytes: int) -> ComplexArray:
    """Scratch for as many threads as are useful and fit in `most_bytes`, and for at least one."""
    radii = 2 if coated else 1
    rows = 2 * orders + 2
    fitting = most_bytes // (_COMPLEX_BYTES * radii * rows)
    threads = max(min(spheres, gpu.full_grid(), fitting), 1)
    return gpu.xp.empty((radii, rows, threads), np.complex128)


@cache
def kernel(coated: bool, absorbing_host: bool) -> gpu.Kernel:
    """The kernel for one kind of sphere and host."""
    swaps: gpu.Swaps = {get: _get, put: _put, like: _real_part}
    if absorbing_host:
        swaps[like] = _whole
    return gpu.compile_kernel(_solve_queue, np.float64, swaps, COATED=coated)


def _get(rows: ComplexArray, row: int) -> complex:
    return rows[row]


def _put(rows: ComplexArray, row: int, z: complex) -> None:
    rows[row] = z


def _whole(z: complex, _: complex) -> complex:
    return z


def _real_part(z: complex, _: float) -> float:
    return z.real


def _solve_queue(
    queue: Indices,
    m: ComplexArray,
    x: RealOrComplex,
    m_core: ComplexArray,
    x_core: RealOrComplex,
    needed: Array,
    cosines: Array,
    scratch: AnyArray,
    sums: Array,
    amplitudes: ComplexArray,
) -> None:
    """`scratch` is (outer and inner, rows, threads), so that a warp's threads touch neighbouring addresses."""
    thread = cuda.grid(1)
    threads = scratch.shape[2]
    if thread >= threads:
        return
    outer = scratch[0, :, thread]
    inner = scratch[scratch.shape[0] - 1, :, thread]
    for place in range(thread, queue.shape[0], threads):
        i = queue[place]
        index = m[i]
        size = x[i]
        orders = int(needed[i])
        largest_norm = norm(size) * max(norm(index), 1.0)  # Of any argument of psi.
        if COATED:
            largest_norm = max(largest_norm, norm(m_core[i] * x_core[i]))
        start = recurrence_start(orders, math.sqrt(largest_norm))
        wave = complex(math.cos(size.real), math.sin(size.real))

        psi_slopes(index * size, size, start, orders, outer, 0j)
        if COATED:
            psi_slopes(m_core[i] * x_core[i], index * x_core[i], start, orders, inner, 0j)
            xi_ratio = cmath.exp(1j * index * (size - x_core[i]))
            through_shell(index, m_core[i], size, x_core[i], xi_ratio, orders, outer, inner)
            found = sum_series(index, size, wave, needed[i], orders, outer, inner)
        else:
            found = sum_series(index, size, wave, needed[i], orders, outer, None)

        for row in range(SUMS):
            sums[row, i] = found[row]
        for angle in range(cosines.shape[0]):
            s1, s2 = sum_amplitudes(outer, orders, cosines[angle], 0j)
            amplitudes[0, i, angle] = s1
            amplitudes[1, i, angle] = s2
