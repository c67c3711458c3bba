"""The public calls of Mie theory, and the checks of their arguments."""

from __future__ import annotations

from dataclasses import dataclass
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from tyndall.core.choices import Device
from tyndall.kernels.arrays import Array, ComplexArray
from tyndall.kernels.backend.checks import broadcast, finite, require, require_between
from tyndall.kernels.backend.devices import check_device, namespace
from tyndall.kernels.backend.dtypes import RealOrComplex
from tyndall.kernels.mie.batches import Spheres, solve_on_cpu, solve_on_gpu
from tyndall.kernels.mie.efficiencies import ROUNDING
from tyndall.kernels.mie.sums import Core

SIZE_RANGE = (1e-9, 2e5)
INDEX_RANGE = (1e-4, 1e4)
MAX_INNER_SIZE = 1e7
MAX_HOST_DAMPING = 300.0
_RADIUS_TOLERANCE = 1e-12  # Of the core's radius over the outer one.
_PHASE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Scattering:
    """How spheres scatter. An efficiency is a cross-section over pi r**2, with r the outer radius.

    Attributes:
        q_ext: the extinction efficiency, `q_sca + q_abs`.
        q_sca: the scattering efficiency.
        q_abs: the absorption efficiency.
        q_back: the radar backscattering efficiency, 4 |S1(180 degrees)|**2 / x**2.
        g: the asymmetry parameter, which is the mean cosine of the scattering angle.
        s1: Bohren and Huffman's amplitude for light polarised across the scattering plane, with the
            angles on the last axes. It is None unless angles were given.
        s2: the same for light polarised in that plane.
    """

    q_ext: Array
    q_sca: Array
    q_abs: Array
    q_back: Array
    g: Array
    s1: ComplexArray | None = None
    s2: ComplexArray | None = None


def sphere(
    m: ArrayLike,
    x: ArrayLike,
    *,
    angles_deg: ArrayLike | None = None,
    inherent: bool = False,
    device: Device = "cpu",
) -> Scattering:
    """Scattering by homogeneous spheres, by Mie theory.

    The series is that of Bohren and Huffman (1983), Absorption and Scattering of Light by Small
    Particles, chapter 4. An absorbing host is treated as by Mundy, Roux and Smith (1974).

    Args:
        m: the sphere's refractive index n + ik over the host's, with k >= 0.
        x: the size parameter 2 pi r m_host / wavelength, from 1e-9 to 200,000. It is complex in a
            host that absorbs. `m` and `x` broadcast.
        angles_deg: scattering angles at which to give `s1` and `s2`, from 0 to 180 degrees.
        inherent: this matters only in a host that absorbs. If true, `q_abs` is what the sphere
            itself absorbs: the power that flows in through its surface, over the incident
            irradiance averaged over its volume. `s1` and `s2` then carry a factor exp(-2 Im x), and
            Im x has no limit. If false, `q_ext` is that of the optical theorem, and `q_abs` is only
            `q_ext - q_sca`, which can be negative.
        device: "cpu", or "cuda" for the current GPU. If any argument is a CuPy array, so are the
            results.

    Returns:
        The efficiencies `q_ext`, `q_sca`, `q_abs` and `q_back`, and the asymmetry parameter `g`, in
        the common shape of `m` and `x`. With angles, also the amplitudes `s1` and `s2`.

    Example:
        The sphere of Bohren and Huffman's appendix A, of radius 0.525 um at 0.6328 um:

        >>> from math import pi
        >>> from tyndall.kernels import mie
        >>> result = mie.sphere(m=1.55, x=2 * pi * 0.525 / 0.6328)
        >>> print(f"{result.q_ext:.4f} {result.q_back:.4f}")
        3.1054 2.9253
    """
    xp = namespace(m, x, angles_deg)
    check_device(device, xp)
    m, x = broadcast(m=finite("m", m, xp, np.complex128), x=_size_parameter("x", x, xp, inherent))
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
    """Scattering by spheres with a concentric core. The first four arguments broadcast.

    The recurrences are those of Yang (2003), Applied Optics 42, 1710, which stay stable in thick
    and absorbing shells.

    Args:
        m_core: the core's refractive index n + ik over the host's, with k >= 0.
        m_shell: the shell's refractive index over the host's.
        x_core: the core's size parameter 2 pi r_core m_host / wavelength, from 0 to `x_outer`.
        x_outer: the same for the outer radius, from 1e-9 to 200,000. Both are complex in a host
            that absorbs.
        angles_deg: scattering angles at which to give `s1` and `s2`, from 0 to 180 degrees.
        inherent: in a host that absorbs, make `q_abs` what the sphere itself absorbs. See `sphere`.
        device: "cpu", or "cuda" for the current GPU. If any argument is a CuPy array, so are the
            results.

    Returns:
        The same as `sphere`. The efficiencies are relative to the outer radius.

    Example:
        The coated sphere of Bohren and Huffman's (1983) appendix B, with radii in um:

        >>> from math import pi
        >>> from tyndall.kernels import mie
        >>> k = 2 * pi / 3.0
        >>> result = mie.coated_sphere(1.59 + 0.66j, 1.409 + 0.1747j, k * 0.171, k * 6.265)
        >>> print(f"{result.q_ext:.4f} {result.q_sca:.4f}")
        2.3280 1.1434
    """
    xp = namespace(m_core, m_shell, x_core, x_outer, angles_deg)
    check_device(device, xp)
    m_core, m_shell, x_core, x_outer = broadcast(
        m_core=finite("m_core", m_core, xp, np.complex128),
        m_shell=finite("m_shell", m_shell, xp, np.complex128),
        x_core=finite("x_core", x_core, xp, np.complex128),
        x_outer=_size_parameter("x_outer", x_outer, xp, inherent),
    )
    _check_index("m_core", m_core, x_outer)
    _check_index("m_shell", m_shell, x_outer)
    _check_core_size(x_core, x_outer)
    core = solvable_core(m_core, m_shell, x_core, x_outer)
    return _solve(m_shell, x_outer, core, angles_deg, inherent, device)


def solvable_core(
    m_core: RealOrComplex, m_shell: RealOrComplex, x_core: RealOrComplex, x_outer: RealOrComplex
) -> tuple[RealOrComplex, RealOrComplex]:
    """m_core and x_core, in which a core of no size has become one of the shell's material."""
    absent = (x_core / x_outer).real < _RADIUS_TOLERANCE
    return np.where(absent, m_shell, m_core), np.where(absent, x_outer, x_core)


def _size_parameter(name: str, x: ArrayLike, xp: ModuleType, inherent: bool) -> RealOrComplex:
    """`x` as a checked array, which is real unless some host absorbs."""
    is_complex = np.iscomplexobj(x)
    size = finite(name, x, xp, np.complex128 if is_complex else np.float64)
    low, high = SIZE_RANGE
    require(name, size, (size.real >= low) & (size.real <= high), f"lie between {low:g} and {high:g}")
    if not is_complex:
        return size
    require(name, size, size.imag >= 0, "have an imaginary part >= 0: the host's index is n + ik")
    if not inherent:
        require(name, size, size.imag <= MAX_HOST_DAMPING, f"have an imaginary part up to {MAX_HOST_DAMPING:g}")
    return _real_if_possible(size)


def _real_if_possible(values: ComplexArray) -> RealOrComplex:
    if values.imag.any():
        return values
    return values.real


def _check_index(name: str, m: ComplexArray, x: RealOrComplex) -> None:
    inner_size = m * x  # The host's index cancels here, which leaves the sphere's own.
    modulus = abs(m)
    inner_modulus = modulus * abs(x)
    require(name, m, inner_size.imag >= -ROUNDING * inner_modulus, "have k >= 0: an index is n + ik")
    require(name, m, inner_size.real >= -ROUNDING * inner_modulus, "have n >= 0")
    low, high = INDEX_RANGE
    require(name, m, (modulus >= low) & (modulus <= high), f"have a modulus between {low:g} and {high:g}")
    require(name, m, inner_modulus <= MAX_INNER_SIZE, f"keep |m x| below {MAX_INNER_SIZE:g}")


def _check_core_size(x_core: ComplexArray, x_outer: RealOrComplex) -> None:
    ratio = x_core / x_outer
    same_phase = abs(ratio.imag) <= _PHASE_TOLERANCE
    inside = (ratio.real >= 0) & (ratio.real <= 1 + _RADIUS_TOLERANCE)
    shown = _real_if_possible(x_core)
    require("x_core", shown, same_phase, "have the phase of x_outer: both use the host's index")
    require("x_core", shown, inside, "lie between 0 and x_outer")


def _solve(
    m: ComplexArray, x: RealOrComplex, core: Core, angles_deg: ArrayLike | None, inherent: bool, device: Device
) -> Scattering:
    angles = finite("angles_deg", [] if angles_deg is None else angles_deg, namespace(x))
    require_between("angles_deg", angles, 0, 180)
    cosines = np.cos(np.radians(angles.ravel()))

    # `flatten` copies. numba would compile another kernel for the read-only views of broadcasting.
    if core is not None:
        m_core, x_core = core
        core = (m_core.flatten(), x_core.flatten())
    spheres = Spheres(m.flatten(), x.flatten(), core)
    if device == "cpu":
        *efficiencies, s1, s2 = solve_on_cpu(spheres, cosines, inherent)
    else:
        *efficiencies, s1, s2 = solve_on_gpu(spheres, cosines, inherent)

    # Indexing with () turns an array of no dimensions into a number.
    fields = [values.reshape(x.shape)[()] for values in efficiencies]
    if angles_deg is not None:
        fields += [values.reshape(x.shape + angles.shape)[()] for values in (s1, s2)]
    return Scattering(*fields)
