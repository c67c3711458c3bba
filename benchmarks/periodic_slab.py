"""The periodic slab beside MSTM on one core, and its time and memory against the number of spheres.

python -m benchmarks.periodic_slab [peer | scaling]
"""

import os
import resource
import sys
import time
from functools import partial
from unittest import mock

import numpy as np

from benchmarks.timing import ONE_CORE, print_from_new_process, seconds
from tyndall.kernels.arrays import Array
from tyndall.kernels.sphere_packing import pack_spheres
from tyndall.kernels.tmatrix import SlabOptics, periodic_slab

# A quarter of the volume in weakly absorbing titania, so that MSTM has an absorptance to compare.
WAVELENGTH_NM = 550.0
RADIUS_NM = 125.0
PIGMENT = 2.7 + 0.01j
BINDER = 1.5
FRACTION = 0.25
WIDTH_NM = 1380.0
ORDER = 3


def _centres_nm(count: int) -> Array:
    thickness_nm = count * 4 / 3 * np.pi * RADIUS_NM**3 / (FRACTION * WIDTH_NM**2)
    return pack_spheres(np.full(count, RADIUS_NM), [WIDTH_NM, WIDTH_NM, thickness_nm], seed=1)


def _solve(centres_nm: Array) -> SlabOptics:
    return periodic_slab(centres_nm, RADIUS_NM, PIGMENT, WIDTH_NM, WAVELENGTH_NM, ORDER, BINDER)


def _mstm_absorptance(centres_nm: Array) -> float:
    """For a normal beam, by MSTM's LU. Its iteration is far slower on these slabs."""
    from pymstm import MstmBindings

    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Its Fortran prints to standard output.
    wavenumber = 2 * np.pi * BINDER / WAVELENGTH_NM
    count = len(centres_nm)
    solver = MstmBindings()
    solver.set_spheres(
        radii=np.full(count, wavenumber * RADIUS_NM),
        positions=wavenumber * (centres_nm - (centres_nm.min(axis=0) + centres_nm.max(axis=0)) / 2),
        orders=np.full(count, ORDER),
        ref_re=np.full(count, PIGMENT.real / BINDER),
        ref_im=np.full(count, PIGMENT.imag / BINDER),
    )
    solver.set_mie_eps(-ORDER)  # A negative tolerance fixes the order.
    solver.set_lattice(wavenumber * WIDTH_NM, wavenumber * WIDTH_NM)
    solver.set_incident()
    solver.set_solver_params(method="direct")
    solver.prepare()
    return float(solver.solve()["qabs_tot"])


def _race(count: int) -> str:
    centres_nm = _centres_nm(count)
    solve = partial(_solve, centres_nm)
    ours = solve()
    times = [seconds(solve) for _ in range(3)]
    start = time.perf_counter()
    theirs = _mstm_absorptance(centres_nm)
    their_s = time.perf_counter() - start
    times += [seconds(solve) for _ in range(3)]
    our_s = np.median(times)
    return f"{count:7}{our_s:11.3f}{their_s:10.1f}{their_s / our_s:7.0f}x{ours.absorptance - theirs:12.1e}"


def _cost(count: int) -> str:
    _solve(_centres_nm(30))
    centres_nm = _centres_nm(count)
    elapsed_s = seconds(partial(_solve, centres_nm))
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return f"{count:7}{elapsed_s:10.2f}{peak_gb:8.2f}"


def peer() -> None:
    """We solve all 45 channels in both polarisations, and MSTM the normal one."""
    print("spheres  tyndall s  pymstm s   ratio  absorptance")
    for count in (30, 60):
        print_from_new_process(_race, count)


def scaling() -> None:
    """Thicker and thicker slabs of the same width, and then the packer alone."""
    print("spheres         s      GB")
    for count in (60, 140, 300):
        print_from_new_process(_cost, count)
    for count in (300, 3000, 30_000):
        side = np.cbrt(count * 4 / 3 * np.pi / 0.6)
        print(f"Packing {count:,} spheres to 0.6: {seconds(partial(pack_spheres, np.ones(count), [side] * 3)):.2f} s")


if __name__ == "__main__":
    pack_spheres([1.0], [4, 4, 4])
    with mock.patch.dict(os.environ, ONE_CORE):
        if "scaling" not in sys.argv:
            peer()
        if "peer" not in sys.argv:
            scaling()
