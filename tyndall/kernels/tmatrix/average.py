"""Cross-sections, asymmetry and the scattering matrix of an aggregate, averaged exactly over its orientations."""

from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tyndall.core.choices import Device
from tyndall.core.errors import UserError
from tyndall.core.memory import memory_limit
from tyndall.kernels.arrays import Array
from tyndall.kernels.backend.checks import finite, require, whole_number
from tyndall.kernels.backend.devices import check_device
from tyndall.kernels.tmatrix.aggregate import Aggregate
from tyndall.kernels.tmatrix.convergence import Converged, accuracy_for, converge
from tyndall.kernels.tmatrix.modes import ELECTRIC, MAGNETIC, MAX_ORDER, Modes
from tyndall.kernels.tmatrix.mueller import scattering_matrix
from tyndall.kernels.tmatrix.system import Accuracy, System

TOLERANCE_RANGE = (5e-4, 0.05)
_AT_A_GIVEN_ORDER = Accuracy(waves=1e-5, residual=1e-3)


@dataclass(frozen=True)
class Optics:
    """Cross-sections over pi r**2, with r the radius of a sphere of the aggregate's whole volume.

    Attributes:
        order, magnetic_order: the multipoles with which every field was solved.
        error: the estimate of the relative error in `q_abs`, or None if the order was given. That in `q_sca` can be
            twice as large, where bare spheres touch.
        matrix: (angles, 4, 4) in Bohren and Huffman's signs, if angles were given. S11 has a mean of 1.
        q_back, depolarisation: `q_sca` times S11 at 180 degrees, and the linear ratio there. These come with it.
    """

    q_ext: float
    q_abs: float
    q_sca: float
    g: float
    order: int
    magnetic_order: int
    error: float | None
    matrix: Array | None = None
    q_back: float | None = None
    depolarisation: float | None = None


def random_orientation(
    particle: Aggregate,
    wavelength_nm: float,
    order: int | None = None,
    magnetic_order: int | None = None,
    *,
    tolerance: float = 0.01,
    angles_deg: ArrayLike | None = None,
    device: Device = "cpu",
    memory_gb: float | None = None,
) -> Optics:
    """Solve the aggregate for light from every direction.

    Args:
        order: the highest electric multipole on each sphere, all of which are then coupled. None converges by itself.
        magnetic_order: by default the same as a given order. For soot, 1 is enough, and much quicker.
        tolerance: the relative error allowed in `q_abs`, if the order is None.
        angles_deg: where to give the scattering matrix.
        device: "cuda" does the linear algebra on the current GPU.
        memory_gb: what the solution may take. By default, nine tenths of what this process or the GPU has.

    Raises:
        UserError: before any long work, if the problem does not fit.
        RunError: if the iteration or the series of orders does not converge.
    """
    check_device(device)
    wavelength = finite("wavelength_nm", wavelength_nm, np)
    if wavelength.ndim or wavelength <= 0:
        raise UserError(f"wavelength_nm is {wavelength_nm}, but it must be one number above 0.")
    if not TOLERANCE_RANGE[0] <= tolerance <= TOLERANCE_RANGE[1]:
        raise UserError(
            f"tolerance is {tolerance}, but it must lie between {TOLERANCE_RANGE[0]} and {TOLERANCE_RANGE[1]}."
        )
    order, magnetic_order = (
        given if given is None else whole_number(name, given, 1, MAX_ORDER)
        for name, given in (("order", order), ("magnetic_order", magnetic_order))
    )
    angles = None if angles_deg is None else finite("angles_deg", angles_deg, np).ravel()
    if angles is not None:
        require("angles_deg", angles, (angles >= 0) & (angles <= 180), "lie between 0 and 180")

    gpu = import_module("tyndall.kernels.backend.gpu") if device == "cuda" else None
    memory = memory_gb * 1e9 if memory_gb else 0.9 * min(memory_limit(), gpu.free_bytes() if gpu else np.inf)
    accuracy = _AT_A_GIVEN_ORDER if order or len(particle) == 1 else accuracy_for(tolerance)
    system = System(
        particle, 2.0 * np.pi / float(wavelength), accuracy, gpu.xp if gpu else np, memory, angles is not None
    )
    if order:
        system.prepare(modes := Modes.up_to(order, magnetic_order or order))
        found = Converged(system.solve(modes, system.waves.drive), modes, np.ones(2), None)
    else:
        found = converge(system, tolerance, magnetic_order)

    t_matrix, scale = found.solution.t_matrix, 2.0 / (2.0 * np.pi * particle.volume_radius_nm / float(wavelength)) ** 2
    q_abs, q_sca = map(float, scale * found.factors * [found.solution.absorbed, found.solution.scattered])
    electric, magnetic = (max(n for each, n in found.modes.shells if each == kind) for kind in (ELECTRIC, MAGNETIC))
    optics = Optics(
        q_abs + q_sca, q_abs, q_sca, _asymmetry(t_matrix, system.waves.momentum), electric, magnetic, found.error
    )
    if angles is None:
        return optics
    matrix = scattering_matrix(system, t_matrix, np.append(angles, 180.0))
    s11, s22 = float(matrix[-1, 0, 0]), float(matrix[-1, 1, 1])
    return replace(optics, matrix=matrix[:-1], q_back=q_sca * s11, depolarisation=max((s11 - s22) / (s11 + s22), 0.0))


def _asymmetry(t_matrix: NDArray, momentum: NDArray) -> float:
    """The mean of k . k' under |T|**2, which in any basis is the sum over the axes of trace((T K)^H K T)."""
    parts = [part.astype(momentum.dtype) for part in (t_matrix.real, t_matrix.imag)]
    along = sum(float(((part @ axis) * (axis @ part)).sum(dtype=np.float64)) for part in parts for axis in momentum)
    return along / sum(float((part**2).sum(dtype=np.float64)) for part in parts)
