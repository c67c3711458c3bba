"""The CPU loop around the Mie sums: one sphere in each lane, spheres of like size together."""

import math
from typing import NamedTuple

import numpy as np

from tyndall.kernels.arrays import Array, ComplexArray, Indices
from tyndall.kernels.backend.complex_lanes import norm
from tyndall.kernels.backend.complex_rows import ROW, WIDTH, get, get_lane, put, put_lane
from tyndall.kernels.backend.dtypes import Int64Array, RealOrComplex
from tyndall.kernels.backend.jit import in_threads, inline, kernel
from tyndall.kernels.backend.lanes import Lanes, store
from tyndall.kernels.mie.series import orders_reached, recurrence_start
from tyndall.kernels.mie.sums import SUMS, Core, like, psi_slopes, sum_amplitudes, sum_series, through_shell

_ORDERS_PER_SLICE = 200_000  # About a millisecond: far more than a thread takes to pick a slice up.
_ANGLES_PER_ORDER = 8  # An order's coefficients cost as much as its amplitudes at this many angles.

# Rows of `staged`, through which the spheres' numbers pass into lanes.
_M = 0
_X = 1
_WAVE = 2  # exp(i Re x)
_NEEDED = 3
_M_CORE = 4
_X_CORE = 5
_XI_RATIO = 6  # exp(i m (x - x_core))
_STAGED_ROWS = 7


class MergedSeries(NamedTuple):
    """The series of several spheres, each shortened by summing neighbouring orders.

    From row `starts[i]`, `terms` has (2j + 1) a and (2j + 1) b of sphere i, summed over each
    `strides[i]` orders j.
    """

    strides: Int64Array
    starts: Int64Array
    terms: ComplexArray


def solve(
    m: ComplexArray, x: RealOrComplex, core: Core, cosines: Array, threaded: bool = True
) -> tuple[Array, ComplexArray]:
    """The sums (SUMS, spheres) and amplitudes (2, spheres, angles) of 1-D arrays of spheres."""
    needed = orders_reached(x)
    work = needed + abs(m * x)
    queue = _sorted_by(work)
    sums = np.empty((SUMS, x.size))
    amplitudes = np.empty((2, x.size, cosines.size), np.complex128)
    angles = None
    if cosines.size:
        angles = (cosines, amplitudes)
    no_series = MergedSeries(np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 2), np.complex128))

    def solve_slice(start: int, stop: int) -> None:
        _solve_queue(queue[start:stop], m, x, core, needed, sums, angles, no_series)

    batch = x.size
    if threaded:
        total_work = work.sum() + needed.sum() * cosines.size / _ANGLES_PER_ORDER + 1.0
        groups = int(_ORDERS_PER_SLICE * x.size / total_work / WIDTH) + 1
        batch = WIDTH * groups
    in_threads(solve_slice, x.size, batch)
    return sums, amplitudes


def merged_series(m: ComplexArray, x: RealOrComplex, core: Core, strides: Int64Array) -> MergedSeries:
    """The series of 1-D arrays of spheres, on this thread. A stride of 1 keeps all of a sphere's orders."""
    needed = orders_reached(x)
    rows = np.maximum(needed.astype(np.int64) // strides, 1)
    starts = np.concatenate([[0], np.cumsum(rows)])
    merged = MergedSeries(strides, starts, np.empty((starts[-1], 2), np.complex128))
    queue = _sorted_by(needed + abs(m * x))
    _solve_queue(queue, m, x, core, needed, np.empty((SUMS, x.size)), None, merged)
    return merged


def _sorted_by(work: Array) -> Indices:
    keys = np.minimum(work, 2**16 - 1).astype(np.uint16)
    return np.argsort(keys, kind="stable")  # On 16 bits, this is a radix sort.


@kernel
def _solve_queue(
    queue: Indices,
    m: ComplexArray,
    x: RealOrComplex,
    core: Core,
    needed: Array,
    sums: Array,
    angles: tuple[Array, ComplexArray] | None,
    merged: MergedSeries,
) -> None:
    """Fill `sums[:, i]` for each sphere i in `queue`, which should be sorted by size.

    `angles` is (cosines, amplitudes), and `amplitudes[:, i]` gets S1 and S2. `merged` is filled
    unless it is empty.
    """
    most_orders = 0
    for i in queue:
        most_orders = max(most_orders, int(needed[i]))
    outer = np.empty((2 * most_orders + 2, ROW))
    inner = np.empty((0 if core is None else len(outer), ROW))
    staged = np.zeros((_STAGED_ROWS, ROW))
    totals = np.empty((SUMS, WIDTH))
    zero = get(staged, 0)

    for first in range(0, len(queue), WIDTH):
        group = queue[first : first + WIDTH]
        orders, start = _stage(group, m, x, core, needed, staged)

        index = get(staged, _M)
        size = like(get(staged, _X), x[0])
        wave = get(staged, _WAVE)
        own_orders = get(staged, _NEEDED).real
        psi_slopes(index * size, size, start, orders, outer, zero)
        if core is None:
            found = sum_series(index, size, wave, own_orders, orders, outer, None)
        else:
            core_index = get(staged, _M_CORE)
            core_size = get(staged, _X_CORE)
            psi_slopes(core_index * core_size, index * core_size, start, orders, inner, zero)
            through_shell(index, core_index, size, core_size, get(staged, _XI_RATIO), orders, outer, inner)
            found = sum_series(index, size, wave, own_orders, orders, outer, inner)

        _write_sums(group, found, totals, sums)
        if len(merged.terms):
            for lane, i in enumerate(group):
                own_terms = merged.terms[merged.starts[i] : merged.starts[i + 1]]
                _merge_orders(outer, lane, orders, merged.strides[i], own_terms)
        if angles is not None:
            cosines, amplitudes = angles
            _write_amplitudes(group, outer, orders, cosines, zero, staged, amplitudes)


@inline
def _stage(
    group: Indices, m: ComplexArray, x: RealOrComplex, core: Core, needed: Array, staged: Array
) -> tuple[int, int]:
    """Copy a group of spheres into `staged`. Returns its most orders, and where its recurrences start."""
    orders = 0
    largest_norm = 0.0  # Of any argument of psi.
    for lane in range(WIDTH):
        i = group[min(lane, len(group) - 1)]  # Spare lanes repeat the last sphere.
        orders = max(orders, int(needed[i]))
        largest_norm = max(largest_norm, norm(x[i]) * max(norm(m[i]), 1.0))
        put_lane(staged, _M, lane, m[i])
        put_lane(staged, _X, lane, complex(x[i]))
        put_lane(staged, _WAVE, lane, complex(math.cos(x[i].real), math.sin(x[i].real)))
        put_lane(staged, _NEEDED, lane, complex(needed[i]))
        if core is not None:
            m_core, x_core = core
            largest_norm = max(largest_norm, norm(m_core[i] * x_core[i]))
            put_lane(staged, _M_CORE, lane, m_core[i])
            put_lane(staged, _X_CORE, lane, complex(x_core[i]))
            put_lane(staged, _XI_RATIO, lane, np.exp(1j * m[i] * (x[i] - x_core[i])))
    return orders, recurrence_start(orders, math.sqrt(largest_norm))


@inline
def _write_sums(group: Indices, found: tuple[Lanes, ...], scratch: Array, sums: Array) -> None:
    for row, total in enumerate(found):
        store(scratch, row * WIDTH, total)
    for lane, i in enumerate(group):
        for row in range(SUMS):
            sums[row, i] = scratch[row, lane]


@inline
def _write_amplitudes(
    group: Indices, coefficients: Array, orders: int, cosines: Array, zero: Lanes, scratch: Array, out: ComplexArray
) -> None:
    for angle, cosine in enumerate(cosines):
        s1, s2 = sum_amplitudes(coefficients, orders, cosine, zero)
        put(scratch, 0, s1)
        put(scratch, 1, s2)
        for lane, i in enumerate(group):
            out[0, i, angle] = get_lane(scratch, 0, lane)
            out[1, i, angle] = get_lane(scratch, 1, lane)


@inline
def _merge_orders(coefficients: Array, lane: int, orders: int, stride: int, terms: ComplexArray) -> None:
    """Row J - 1 gets the orders from J times `stride`. The first row also gets those below."""
    for row in range(len(terms)):
        first = (row + 1) * stride
        if row == 0:
            first = 1
        stop = min((row + 2) * stride, orders + 1)
        a = b = 0j
        for j in range(first, stop):
            a += (2.0 * j + 1.0) * get_lane(coefficients, 2 * j, lane)
            b += (2.0 * j + 1.0) * get_lane(coefficients, 2 * j + 1, lane)
        terms[row, 0] = a
        terms[row, 1] = b
