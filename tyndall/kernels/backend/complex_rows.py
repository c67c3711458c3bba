"""Complex lanes in memory. A row of a float64 array holds their real parts, and then their imaginary parts."""

from tyndall.kernels.arrays import Array
from tyndall.kernels.backend.complex_lanes import join
from tyndall.kernels.backend.jit import inline
from tyndall.kernels.backend.lanes import Lanes, load, store

WIDTH = 16
"""Complex numbers in a row: the spheres, or the angles, that the CPU solves together."""
ROW = 2 * WIDTH
"""Floats in a row."""


@inline
def get(rows: Array, row: int) -> Lanes:
    """A whole row, as complex lanes."""
    return join(load(rows, row * ROW, WIDTH), load(rows, row * ROW + WIDTH, WIDTH))


@inline
def put(rows: Array, row: int, z: Lanes) -> None:
    """The reverse of `get`."""
    store(rows, row * ROW, z.real)
    store(rows, row * ROW + WIDTH, z.imag)


@inline
def get_lane(rows: Array, row: int, lane: int) -> complex:
    """One number of a row."""
    return complex(rows[row, lane], rows[row, WIDTH + lane])


@inline
def put_lane(rows: Array, row: int, lane: int, z: complex) -> None:
    """The reverse of `get_lane`."""
    rows[row, lane] = z.real
    rows[row, WIDTH + lane] = z.imag
