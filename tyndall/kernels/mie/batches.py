"""Solving any number of spheres, in slices on the CPU's threads or in batches on a GPU."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import ModuleType

import numpy as np

from tyndall.kernels.arrays import Array, ComplexArray
from tyndall.kernels.backend.devices import moved, namespace
from tyndall.kernels.backend.dtypes import RealOrComplex
from tyndall.kernels.backend.jit import in_threads
from tyndall.kernels.mie import sphere_lanes
from tyndall.kernels.mie.efficiencies import Efficiencies, absorbs, efficiencies
from tyndall.kernels.mie.sums import Core

_SLICE = 2**14
_FEWEST_SLICES = 4
_GPU_BYTES_PER_SPHERE = 400
_GPU_BYTES_PER_ANGLE = 64

Columns = list[RealOrComplex]
"""The fields of `Scattering` in their order, each with the spheres on its first axis."""
_Solver = Callable[[ComplexArray, RealOrComplex, Core, Array], tuple[Array, ComplexArray]]


@dataclass(frozen=True)
class Spheres:
    """Checked spheres, as 1-D arrays."""

    m: ComplexArray
    x: RealOrComplex
    core: Core

    def part(self, start: int, stop: int, xp: ModuleType = np) -> Spheres:
        """A slice of the spheres, in that namespace."""
        core = None
        if self.core is not None:
            m_core, x_core = self.core
            core = (moved(m_core[start:stop], xp), moved(x_core[start:stop], xp))
        return Spheres(moved(self.m[start:stop], xp), moved(self.x[start:stop], xp), core)


def solve_on_cpu(spheres: Spheres, cosines: Array, inherent: bool) -> Columns:
    """Solve on all of numba's threads."""
    count = spheres.x.size
    if count < _FEWEST_SLICES * _SLICE:
        return _columns(sphere_lanes.solve, spheres, cosines, inherent)

    # With many spheres the array work around the kernel counts too, so a thread does all of it for a slice.
    on_this_thread = partial(sphere_lanes.solve, threaded=False)
    all_efficiencies = np.empty((len(Efficiencies._fields), count))
    all_amplitudes = np.empty((2, count, cosines.size), np.complex128)
    columns = [*all_efficiencies, *all_amplitudes]

    def solve_slice(start: int, stop: int) -> None:
        found = _columns(on_this_thread, spheres.part(start, stop), cosines, inherent)
        for column, values in zip(columns, found, strict=True):
            column[start:stop] = values

    in_threads(solve_slice, count, _SLICE)
    return columns


def solve_on_gpu(spheres: Spheres, cosines: Array, inherent: bool) -> Columns:
    """Solve in batches that fit the GPU. The results are where the spheres were."""
    from tyndall.kernels.backend import gpu
    from tyndall.kernels.mie import sphere_threads

    home = namespace(spheres.x)
    bytes_per_sphere = _GPU_BYTES_PER_SPHERE + _GPU_BYTES_PER_ANGLE * cosines.size
    batch = max(gpu.batch_bytes() // bytes_per_sphere, 1)
    cosines = moved(cosines, gpu.xp)
    batches = []
    for start in range(0, max(spheres.x.size, 1), batch):
        on_device = spheres.part(start, start + batch, gpu.xp)
        columns = _columns(sphere_threads.solve, on_device, cosines, inherent)
        batches.append([moved(column, home) for column in columns])
    if len(batches) == 1:
        return batches[0]
    return [np.concatenate(pieces) for pieces in zip(*batches, strict=True)]


def _columns(solve: _Solver, spheres: Spheres, cosines: Array, inherent: bool) -> Columns:
    totals, amplitudes = solve(spheres.m, spheres.x, spheres.core, cosines)
    if cosines.size and not inherent:
        amplitudes *= np.exp(2.0 * spheres.x.imag)[:, None]  # Undoes the scaling of a and b.
    absorbing = absorbs(spheres.m, spheres.x)
    if spheres.core is not None:
        m_core, _ = spheres.core
        absorbing |= absorbs(m_core, spheres.x)
    return [*efficiencies(totals, spheres.x, absorbing, inherent), *amplitudes]
