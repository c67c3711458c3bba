"""An aggregate's cross-sections, asymmetry and scattering matrix, averaged over orientations.

The average is exact: it follows from the T-matrix, and no orientation is sampled.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from tyndall.core.choices import Device
from tyndall.core.errors import UserError
from tyndall.kernels.arrays import Array
from tyndall.kernels.backend.checks import finite, require, whole_number
from tyndall.kernels.backend.devices import check_device
from tyndall.kernels.tmatrix.aggregate import Aggregate
from tyndall.kernels.tmatrix.arrays import DeviceComplex, DeviceReal
from tyndall.kernels.tmatrix.convergence import Converged, accuracy_for, converge, solve_with
from tyndall.kernels.tmatrix.modes import ELECTRIC, MAGNETIC, MAX_ORDER, Modes
from tyndall.kernels.tmatrix.mueller import scattering_matrix
from tyndall.kernels.tmatrix.resources import resources
from tyndall.kernels.tmatrix.system import Accuracy, System

TOLERANCE_RANGE = (5e-4, 0.05)
_AT_A_GIVEN_ORDER = Accuracy(waves=1e-5, residual=1e-3)


@dataclass(frozen=True)
class Optics:
    """What an aggregate does to light, on average over its orientations.

    An efficiency is a cross-section over pi r**2, with r the radius of a sphere of the
    aggregate's whole volume. The last three attributes are None unless angles were given.

    Attributes:
        q_ext: the extinction efficiency.
        q_abs: the absorption efficiency.
        q_sca: the scattering efficiency.
        g: the asymmetry parameter, which is the mean cosine of the scattering angle.
        order: the highest electric multipole with which every field was solved.
        magnetic_order: the highest magnetic one.
        error: the estimate of the relative error in `q_abs`, or None if the order was given.
            That in `q_sca` can be twice as large, where bare spheres touch.
        matrix: the scattering matrix as (angles, 4, 4), in Bohren and Huffman's signs. S11 has a
            mean of 1 over all directions.
        q_back: `q_sca` times S11 at 180 degrees.
        depolarisation: the linear depolarisation ratio at 180 degrees.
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
    """Solve an aggregate of spheres for light from every direction.

    This is the superposition T-matrix method of Mackowski and Mishchenko (1996), "Calculation of
    the T matrix and the scattering matrix for ensembles of spheres", J. Opt. Soc. Am. A 13, 2266.

    Args:
        particle: the spheres.
        wavelength_nm: the wavelength [nm].
        order: the highest electric multipole on each sphere, all of which are then coupled.
            None raises the order until the result has converged.
        magnetic_order: the highest magnetic multipole, by default the same as a given order.
            For soot, 1 is enough, and much quicker.
        tolerance: the relative error allowed in `q_abs` if the order is None, 0.0005 to 0.05.
        angles_deg: the scattering angles [degrees] at which to give the scattering matrix.
        device: "cpu", or "cuda" to do the linear algebra on the current GPU.
        memory_gb: the memory that the solution may take [GB]. By default, nine tenths of what
            this process or the GPU has.

    Returns:
        The efficiencies and the asymmetry parameter, and the scattering matrix if angles were
        given. See `Optics`.

    Raises:
        UserError: before any long work, if an argument is wrong or the problem does not fit.
        RunError: if the iteration or the series of orders does not converge.

    Example:
        Two touching soot monomers in green light:

        >>> dimer = Aggregate([[0, 0, -15], [0, 0, 15]], radii_nm=15, m=1.95 + 0.96j)
        >>> optics = random_orientation(dimer, wavelength_nm=532)
        >>> round(optics.q_abs, 2), round(optics.q_sca, 3)
        (0.31, 0.003)
    """
    check_device(device)
    wavelength_nm = _checked_wavelength(wavelength_nm)
    _check_tolerance(tolerance)
    if order is not None:
        order = whole_number("order", order, 1, MAX_ORDER)
    if magnetic_order is not None:
        magnetic_order = whole_number("magnetic_order", magnetic_order, 1, MAX_ORDER)
    angles = None if angles_deg is None else _checked_angles(angles_deg)

    xp, memory_bytes = resources(device, memory_gb)
    accuracy = _AT_A_GIVEN_ORDER
    if order is None and len(particle) > 1:
        accuracy = accuracy_for(tolerance)
    wavenumber = 2.0 * np.pi / wavelength_nm
    system = System(particle, wavenumber, accuracy, xp, memory_bytes, by_angle=angles is not None)
    if order is None:
        converged = converge(system, tolerance, magnetic_order)
    else:
        converged = solve_with(system, Modes.up_to(order, magnetic_order or order))

    size_parameter = 2.0 * np.pi * particle.volume_radius_nm / wavelength_nm
    optics = _efficiencies(system, converged, size_parameter)
    if angles is None:
        return optics
    return _with_scattering_matrix(optics, system, converged.solution.t_matrix, angles)


def _checked_wavelength(wavelength_nm: float) -> float:
    wavelength = finite("wavelength_nm", wavelength_nm, np)
    if wavelength.ndim > 0 or wavelength <= 0:
        raise UserError(f"wavelength_nm is {wavelength_nm}, but it must be one number above 0.")
    return float(wavelength)


def _check_tolerance(tolerance: float) -> None:
    low, high = TOLERANCE_RANGE
    if not low <= tolerance <= high:
        raise UserError(f"tolerance is {tolerance}, but it must lie between {low} and {high}.")


def _checked_angles(angles_deg: ArrayLike) -> Array:
    angles = finite("angles_deg", angles_deg, np).ravel()
    require("angles_deg", angles, (angles >= 0) & (angles <= 180), "lie between 0 and 180")
    return angles


def _efficiencies(system: System, converged: Converged, size_parameter: float) -> Optics:
    """Q = C / (pi r**2). The solution holds C k**2 / (2 pi), so Q is 2 / (k r)**2 times that."""
    solution = converged.solution
    scale = 2.0 / size_parameter**2
    q_abs = float(scale * converged.absorption_factor * solution.absorbed)
    q_sca = float(scale * converged.scattering_factor * solution.scattered)
    return Optics(
        q_ext=q_abs + q_sca,
        q_abs=q_abs,
        q_sca=q_sca,
        g=_asymmetry(solution.t_matrix, system.waves.momentum),
        order=converged.modes.highest(ELECTRIC),
        magnetic_order=converged.modes.highest(MAGNETIC),
        error=converged.error,
    )


def _asymmetry(t_matrix: DeviceComplex, momentum: DeviceReal) -> float:
    """The mean of k . k' under |T|**2.

    In any basis, g = sum over the three axes of trace((T K)^H K T) / sum |T|**2, where K holds
    that axis's direction cosine between two fields.
    """
    parts = [part.astype(momentum.dtype) for part in (t_matrix.real, t_matrix.imag)]
    traces = []
    for part in parts:
        for cosine in momentum:
            trace = ((part @ cosine) * (cosine @ part)).sum(dtype=np.float64)
            traces.append(float(trace))
    power = sum(float((part**2).sum(dtype=np.float64)) for part in parts)
    return sum(traces) / power


def _with_scattering_matrix(
    optics: Optics,
    system: System,
    t_matrix: DeviceComplex,
    angles_deg: Array,
) -> Optics:
    """Add the matrix at those angles, and what a lidar sees at 180 degrees."""
    matrix = scattering_matrix(system, t_matrix, np.append(angles_deg, 180.0))
    s11 = float(matrix[-1, 0, 0])
    s22 = float(matrix[-1, 1, 1])
    return replace(
        optics,
        matrix=matrix[:-1],
        q_back=optics.q_sca * s11,
        depolarisation=max((s11 - s22) / (s11 + s22), 0.0),
    )
