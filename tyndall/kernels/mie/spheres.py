"""Mie efficiencies for batches of spheres: checks, ordering, and the step from sums to efficiencies."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tyndall.core.choices import Device
from tyndall.kernels.backend.checks import broadcast, finite, require
from tyndall.kernels.backend.devices import check_device, moved, namespace
from tyndall.kernels.backend.jit import in_threads
from tyndall.kernels.mie import sphere_lanes, sums
from tyndall.kernels.mie.sums import Core

SIZE_RANGE = (1e-9, 2e5)
INDEX_RANGE = (1e-4, 1e4)
MAX_INNER_SIZE = 1e7
MAX_HOST_DAMPING = 300.0
_SLICE = 2**14
_GPU_BYTES_PER_SPHERE = 400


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


def sphere(
    m: ArrayLike, x: ArrayLike, *, angles_deg: ArrayLike | None = None, inherent: bool = False, device: Device = "cpu"
) -> Scattering:
    """Scattering by homogeneous spheres. The arguments broadcast.

    Args:
        m: the sphere's index n + ik over the host's.
        x: 2 pi r m_host / wavelength. It is complex in a host that absorbs.
        angles_deg: scattering angles at which to give `s1` and `s2`.
        inherent: this matters only in a host that absorbs. If true, `q_abs` is what the sphere itself absorbs: the
            power that flows in through its surface, over the incident irradiance averaged over its volume. `s1` and
            `s2` then carry a factor exp(-2 Im x), and Im x has no limit. If false, `q_ext` is that of the optical
            theorem, and `q_abs` is only `q_ext - q_sca`, which can be negative.
        device: "cuda" uses the current GPU. If any argument is a CuPy array, so are the results.
    """
    check_device(device, xp := namespace(m, x, angles_deg))
    m, x = broadcast(m=finite("m", m, xp, np.complex128), x=_size("x", x, xp, inherent))
    _check_index("m", m, x)
    return _solve(m, x, None, angles_deg, inherent, device)


def coated_sphere(
    m_core: ArrayLike,
    m_shell: ArrayLike,
    x_core: ArrayLike,
    x_outer: ArrayLike,
    *,
    angles_deg: ArrayLike | None = None,
    inherent: bool = False,
    device: Device = "cpu",
) -> Scattering:
    """Scattering by spheres with a concentric core. As in `sphere`, indices and sizes are relative to the host."""
    check_device(device, xp := namespace(m_core, m_shell, x_core, x_outer, angles_deg))
    m_core, m_shell, x_core, x_outer = broadcast(
        m_core=finite("m_core", m_core, xp, np.complex128),
        m_shell=finite("m_shell", m_shell, xp, np.complex128),
        x_core=finite("x_core", x_core, xp, np.complex128),
        x_outer=_size("x_outer", x_outer, xp, inherent),
    )
    _check_index("m_core", m_core, x_outer)
    _check_index("m_shell", m_shell, x_outer)
    share = x_core / x_outer
    shown = x_core if x_core.imag.any() else x_core.real
    require("x_core", shown, abs(share.imag) <= 1e-9, "have the phase of x_outer: both use the host's index")
    require("x_core", shown, (share.real >= 0) & (share.real <= 1 + 1e-12), "lie between 0 and x_outer")
    return _solve(m_shell, x_outer, solvable_core(m_core, m_shell, x_core, x_outer), angles_deg, inherent, device)


def solvable_core(m_core: NDArray, m_shell: NDArray, x_core: NDArray, x_outer: NDArray) -> tuple[NDArray, NDArray]:
    """m_core and x_core, in which a core of no size has become one of the shell's material."""
    absent = (x_core / x_outer).real < 1e-12
    return np.where(absent, m_shell, m_core), np.where(absent, x_outer, x_core)


def _size(name: str, x: ArrayLike, xp: ModuleType, inherent: bool) -> NDArray:
    size = finite(name, x, xp, np.complex128 if np.iscomplexobj(x) else np.float64)
    low, high = SIZE_RANGE
    require(name, size, (size.real >= low) & (size.real <= high), f"lie between {low:g} and {high:g}")
    if not np.iscomplexobj(size):
        return size
    require(name, size, size.imag >= 0, "have an imaginary part >= 0: the host's index is n + ik")
    if not inherent:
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


def _solve(
    m: NDArray, x: NDArray, core: Core, angles_deg: ArrayLike | None, inherent: bool, device: Device
) -> Scattering:
    xp, shape = namespace(x), x.shape
    angles = finite("angles_deg", [] if angles_deg is None else angles_deg, xp)
    require("angles_deg", angles, (angles >= 0) & (angles <= 180), "lie between 0 and 180")
    # Copies, because numba would compile another kernel for read-only arrays.
    inputs, cosines = [array.flatten() for array in (m, x, *(core or ()))], np.cos(np.radians(angles.ravel()))
    columns = (_on_cpu if device == "cpu" else _on_gpu)(inputs, cosines, inherent)
    shapes = [shape] * 5 + [shape + angles.shape] * 2 * (angles_deg is not None)
    return Scattering(*(values.reshape(size)[()] for values, size in zip(columns, shapes, strict=False)))


def _on_cpu(inputs: list[NDArray], cosines: NDArray, inherent: bool) -> list[NDArray]:
    count = inputs[0].size
    if count < 4 * _SLICE:
        return _columns(sphere_lanes.solve, inputs, cosines, inherent)
    # With many spheres the array work around the kernel counts too, so each thread does all of it for a slice.
    columns = [*np.empty((5, count)), *np.empty((2, count, cosines.size), np.complex128)]

    def solve_slice(start: int, stop: int) -> None:
        some = [array[start:stop] for array in inputs]
        found = _columns(partial(sphere_lanes.solve, threaded=False), some, cosines, inherent)
        for column, values in zip(columns, found, strict=True):
            column[start:stop] = values

    in_threads(solve_slice, count, _SLICE)
    return columns


def _on_gpu(inputs: list[NDArray], cosines: NDArray, inherent: bool) -> list[NDArray]:
    from tyndall.kernels.backend import gpu
    from tyndall.kernels.mie import sphere_threads

    home, batch = namespace(*inputs), max(gpu.batch_bytes() // (_GPU_BYTES_PER_SPHERE + 64 * cosines.size), 1)
    parts = []
    for start in range(0, max(inputs[0].size, 1), batch):
        some = [moved(array[start : start + batch], gpu.xp) for array in inputs]
        columns = _columns(sphere_threads.solve, some, moved(cosines, gpu.xp), inherent)
        parts.append([moved(found, home) for found in columns])
    return parts[0] if len(parts) == 1 else [np.concatenate(pieces) for pieces in zip(*parts, strict=True)]


def _columns(
    solve: Callable[..., tuple[NDArray, NDArray]], inputs: list[NDArray], cosines: NDArray, inherent: bool
) -> list[NDArray]:
    """The fields of `Scattering`, for 1-D arrays of m, x and perhaps the core's."""
    m, x, *core = inputs
    totals, amplitudes = solve(m, x, tuple(core) or None, cosines)
    if cosines.size and not inherent:
        amplitudes *= np.exp(2.0 * x.imag)[:, None]
    absorbs = _absorbs(m, x)
    if core:
        absorbs |= _absorbs(core[0], x)
    return [*_efficiencies(totals, x, absorbs, inherent), *amplitudes]


def _absorbs(m: NDArray, x: NDArray) -> NDArray:
    """Whether a material has a k of its own, beyond the rounding of its ratio to the host's index."""
    if not np.iscomplexobj(x):
        return m.imag != 0
    return (m * x).imag > 1e-14 * m.real * x.imag


def _efficiencies(totals: NDArray, x: NDArray, absorbs: NDArray, inherent: bool) -> tuple[NDArray, ...]:
    scattered = totals[sums.SCATTERED]
    scale = 2.0 / abs(x) ** 2
    q_abs = np.maximum(scale * totals[sums.ABSORBED], 0.0) * absorbs
    if np.iscomplexobj(x):
        damping = 2.0 * x.imag
        scale = scale / mean_irradiance(damping)
        if inherent:
            q_abs = q_abs / _volume_irradiance(damping)
        else:
            forward = totals[sums.FORWARD_REAL] + 1j * totals[sums.FORWARD_IMAG]
            q_abs = np.where(damping > 0, 2.0 * np.exp(damping) * (forward / x**2).real - scale * scattered, q_abs)
    q_sca = scale * scattered
    g = 2.0 * totals[sums.ASYMMETRY] / np.maximum(scattered, 1e-300)
    return q_sca + q_abs, q_sca, q_abs, 0.5 * scale * totals[sums.BACKWARD], g


def mean_irradiance(damping: NDArray) -> NDArray:
    """Irradiance over a sphere's lit side, relative to its nearest point, with `damping` = 4 pi r k_host / wavelength.

    This is gamma exp(-alpha) of Mundy, Roux and Smith (1974), which cancels for small alpha.
    """
    series = 1.0 + damping * (-1 / 3 + damping * (1 / 12 - damping / 60))
    large = np.maximum(damping, 1e-3)
    return np.where(damping < 1e-3, series, 2.0 * (np.expm1(-large) + large) / large**2)


def _volume_irradiance(damping: NDArray) -> NDArray:
    """As `mean_irradiance`, but over the sphere's volume: 3 exp(-s) (s cosh s - sinh s) / s**3 at a damping of s."""
    series = np.exp(-damping) * (1.0 + damping**2 / 10 + damping**4 / 280)
    large = np.maximum(damping, 0.03)
    return np.where(damping < 0.03, series, 1.5 * (2.0 * large + (large + 1.0) * np.expm1(-2.0 * large)) / large**3)
