"""Mie efficiencies for batches of spheres: checks, ordering, and the step from sums to efficiencies."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tyndall.kernels.checks import broadcast, finite, require
from tyndall.kernels.jit import in_threads
from tyndall.kernels.mie import sphere_lanes as loop
from tyndall.kernels.mie.series import orders_needed

SIZE_RANGE = (1e-9, 2e5)
INDEX_RANGE = (1e-4, 1e4)
MAX_INNER_SIZE = 1e7
MAX_HOST_DAMPING = 300.0
_ORDERS_PER_SLICE = 200_000  # About a millisecond: far more than a thread takes to pick a slice up.


@dataclass(frozen=True)
class Scattering:
    """Cross-sections over pi r**2, with r the outer radius, and the asymmetry parameter.

    `s1` and `s2` are Bohren and Huffman's amplitudes, with the angles on the last axes, if angles were given.
    """

    q_ext: NDArray[np.float64]
    q_sca: NDArray[np.float64]
    q_abs: NDArray[np.float64]
    q_back: NDArray[np.float64]
    g: NDArray[np.float64]
    s1: NDArray[np.complex128] | None = None
    s2: NDArray[np.complex128] | None = None


def sphere(m: ArrayLike, x: ArrayLike, *, angles_deg: ArrayLike | None = None) -> Scattering:
    """Scattering by homogeneous spheres. The arguments broadcast.

    Args:
        m: the sphere's index n + ik over the host's.
        x: 2 pi r m_host / wavelength. It is complex in a host that absorbs; `q_abs` is then `q_ext - q_sca`,
            and is negative for a sphere that absorbs less than the host which it displaces.
        angles_deg: scattering angles at which to give `s1` and `s2`.
    """
    m, x = broadcast(m=finite("m", m, np.complex128), x=_size("x", x))
    _check_index("m", m, x)
    return _solve(m, x, None, angles_deg)


def coated_sphere(
    m_core: ArrayLike, m_shell: ArrayLike, x_core: ArrayLike, x_outer: ArrayLike, *, angles_deg: ArrayLike | None = None
) -> Scattering:
    """Scattering by spheres with a concentric core. As in `sphere`, indices and sizes are relative to the host."""
    m_core, m_shell, x_core, x_outer = broadcast(
        m_core=finite("m_core", m_core, np.complex128),
        m_shell=finite("m_shell", m_shell, np.complex128),
        x_core=finite("x_core", x_core, np.complex128),
        x_outer=_size("x_outer", x_outer),
    )
    _check_index("m_core", m_core, x_outer)
    _check_index("m_shell", m_shell, x_outer)
    share = x_core / x_outer
    shown = x_core if x_core.imag.any() else x_core.real
    require("x_core", shown, abs(share.imag) <= 1e-9, "have the phase of x_outer: both use the host's index")
    require("x_core", shown, (share.real >= 0) & (share.real <= 1 + 1e-12), "lie between 0 and x_outer")
    # A core of no size becomes one of the shell's material.
    absent = share.real < 1e-12
    core = np.where(absent, m_shell, m_core), np.where(absent, x_outer, x_core)
    return _solve(m_shell, x_outer, core, angles_deg)


def _size(name: str, x: ArrayLike) -> NDArray:
    size = finite(name, x, np.complex128 if np.iscomplexobj(x) else np.float64)
    low, high = SIZE_RANGE
    require(name, size, (size.real >= low) & (size.real <= high), f"lie between {low:g} and {high:g}")
    if not np.iscomplexobj(size):
        return size
    require(name, size, size.imag >= 0, "have an imaginary part >= 0: the host's index is n + ik")
    require(name, size, size.imag <= MAX_HOST_DAMPING, f"have an imaginary part up to {MAX_HOST_DAMPING:g}")
    return size if size.imag.any() else size.real


def _check_index(name: str, m: NDArray, x: NDArray) -> None:
    inner, modulus = m * x, abs(m)
    extent = modulus * abs(x)
    require(name, m, inner.imag >= -1e-14 * extent, "have k >= 0: an index is n + ik")
    require(name, m, inner.real >= -1e-14 * extent, "have n >= 0")
    low, high = INDEX_RANGE
    require(name, m, (modulus >= low) & (modulus <= high), f"have a modulus between {low:g} and {high:g}")
    require(name, m, extent <= MAX_INNER_SIZE, f"keep |m x| below {MAX_INNER_SIZE:g}")


def _solve(m: NDArray, x: NDArray, core: tuple[NDArray, NDArray] | None, angles_deg: ArrayLike | None) -> Scattering:
    shape = x.shape
    # Copies, because numba would compile another kernel for read-only arrays.
    m, x = m.flatten(), x.flatten()
    core = core and (core[0].flatten(), core[1].flatten())
    size = abs(x)
    needed = orders_needed(size)
    work = needed + size * abs(m)
    queue = np.argsort(np.minimum(work, 2**16 - 1).astype(np.uint16), kind="stable")  # A radix sort.

    amplitudes = None
    if angles_deg is not None:
        angles = finite("angles_deg", angles_deg)
        require("angles_deg", angles, (angles >= 0) & (angles <= 180), "lie between 0 and 180")
        amplitudes = np.cos(np.radians(angles.ravel())), np.empty((2, x.size, angles.size), np.complex128)
        work = work + needed * angles.size / 8

    sums = np.empty((loop.SUMS, x.size))
    groups = int(_ORDERS_PER_SLICE * x.size / (work.sum() + 1.0) / loop.WIDTH) + 1
    in_threads(
        lambda start, stop: loop.solve_spheres(queue[start:stop], m, x, core, needed, sums, amplitudes),
        x.size,
        batch=groups * loop.WIDTH,
    )

    absorbs = m.imag != 0 if core is None else (m.imag != 0) | (core[0].imag != 0)
    columns = [values.reshape(shape)[()] for values in _efficiencies(sums, x, absorbs)]
    if amplitudes is not None:
        scaled = amplitudes[1] * np.exp(2.0 * x.imag)[:, None]
        columns += [values.reshape(shape + angles.shape)[()] for values in scaled]
    return Scattering(*columns)


def _efficiencies(sums: NDArray, x: NDArray, absorbs: NDArray) -> tuple[NDArray, ...]:
    scattered = sums[loop.SCATTERED]
    scale = 2.0 / abs(x) ** 2
    q_abs = np.maximum(scale * sums[loop.ABSORBED], 0.0) * absorbs
    if np.iscomplexobj(x):
        damping = 2.0 * x.imag
        scale = scale / _mean_irradiance(damping)
        forward = sums[loop.FORWARD_REAL] + 1j * sums[loop.FORWARD_IMAG]
        q_abs = np.where(damping > 0, 2.0 * np.exp(damping) * (forward / x**2).real - scale * scattered, q_abs)
    q_sca = scale * scattered
    g = 2.0 * sums[loop.ASYMMETRY] / np.maximum(scattered, 1e-300)
    return q_sca + q_abs, q_sca, q_abs, 0.5 * scale * sums[loop.BACKWARD], g


def _mean_irradiance(damping: NDArray) -> NDArray:
    """Irradiance over a sphere's lit side, relative to its nearest point, with `damping` = 4 pi r k_host / wavelength.

    This is gamma exp(-alpha) of Mundy, Roux and Smith (1974), which cancels for small alpha.
    """
    series = 1.0 + damping * (-1 / 3 + damping * (1 / 12 - damping / 60))
    large = np.maximum(damping, 1e-3)
    return np.where(damping < 1e-3, series, 2.0 * (np.expm1(-large) + large) / large**2)
