"""What the spheres of a layer scatter, in all and by angle."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray
from scipy import special

from tyndall.core.choices import Device
from tyndall.core.errors import UserError
from tyndall.kernels import mie
from tyndall.kernels.arrays import Array
from tyndall.kernels.mie.crowding import moment_changes, peak_width
from tyndall.kernels.mie.series import orders_needed
from tyndall.kernels.mie.spheres import solvable_core
from tyndall.kernels.transport.phase import MAX_MOMENTS

_AMPLITUDES_AT_ONCE = 2**17
_MAX_AMPLITUDES = 2**24


@dataclass(frozen=True)
class Spheres:
    """One kind of particle. Indices are over the host's, by wavelength; `x` is (wavelengths, sizes)."""

    diameters: Array
    fractions: Array
    x: NDArray[np.complex128]
    m: NDArray[np.complex128]
    m_core: NDArray[np.complex128] | None
    core_ratios: Array

    @property
    def area_per_um(self) -> Array:
        """Number density times pi r**2."""
        return 1.5 * self.fractions / self.diameters

    def optics(self, device: Device, at: slice = slice(None), angles_deg: Array | None = None) -> mie.Scattering:
        m, x = self.m[at, None], self.x[at]
        if self.m_core is None:
            return mie.sphere(m, x, angles_deg=angles_deg, inherent=True, device=device)
        m_core, x_core = self.m_core[at, None], x * self.core_ratios
        return mie.coated_sphere(m_core, m, x_core, x, angles_deg=angles_deg, inherent=True, device=device)

    def solvable_core(self) -> tuple[NDArray, NDArray]:
        """m and x of the core, as (wavelengths, sizes). A solid sphere is its own core."""
        m_core = self.m if self.m_core is None else self.m_core
        return solvable_core(m_core[:, None], self.m[:, None], self.x * self.core_ratios, self.x)


@cache
def _angles(count: int) -> tuple[Array, Array]:
    return special.roots_legendre(count)


def lone_moments(kinds: list[Spheres], device: Device) -> Array:
    """mu_s times the Legendre moments of the phase function of independent spheres, as (wavelengths, orders).

    A sphere's intensity is a polynomial in the cosine, so Gauss's rule gives its moments exactly.
    """
    diameters = np.concatenate([kind.diameters for kind in kinds])
    needed = 2 * orders_needed(_largest(kinds)) + 2
    counts = (2 ** (np.ceil(2 * np.log2(needed)) / 2)).astype(int)  # Few distinct rules, so wavelengths share them.
    if needed.max() > MAX_MOMENTS or counts.max() * len(diameters) > _MAX_AMPLITUDES:
        raise UserError(
            f"{len(diameters):,} sizes up to {diameters.max():.3g} um are too many or too large to resolve by angle. "
            'Use phase_function = "henyey-greenstein".'
        )

    moments = np.zeros((len(counts), counts.max()))
    start = 0
    while start < len(counts):
        batch = counts[start : start + max(_AMPLITUDES_AT_ONCE // (counts[start] * len(diameters)), 1)]
        at = slice(start, start + len(batch))
        cosines, weights = _angles(batch.max())
        intensity = sum(_intensity(kind, at, cosines, weights, device) for kind in kinds)
        moments[at, : len(cosines)] = (intensity * weights) @ legvander(cosines, len(cosines) - 1)
        start = at.stop
    return moments


def _intensity(kind: Spheres, at: slice, cosines: Array, weights: Array, device: Device) -> Array:
    """(wavelengths, angles), scaled so that it integrates to the kind's mu_s."""
    optics = kind.optics(device, at, np.degrees(np.arccos(cosines)))
    intensity = (abs(np.array([optics.s1, optics.s2])) ** 2).sum(axis=0)
    total = intensity @ weights
    scale = np.divide(kind.area_per_um * optics.q_sca, total, out=np.zeros_like(total), where=total > 0)
    return (intensity * scale[..., None]).sum(axis=1)


def _largest(kinds: list[Spheres]) -> Array:
    """|x| of the largest sphere, by wavelength."""
    return np.max([abs(kind.x).max(axis=1) for kind in kinds], axis=0)


def crowded_moments(kinds: list[Spheres], lone: Array) -> Array:
    """`lone`, as from `lone_moments` or only its first two orders, with Percus-Yevick interference."""
    if lone.shape[1] == 2:
        return _without_excess_forward(kinds, lone, lone + _interference(kinds, 2))
    # The moments fall by a factor of e in each x / peak_width orders.
    orders_per_size = max(20.0, 9.0 / peak_width(sum(kind.fractions.sum() for kind in kinds)))
    wanted = int(orders_per_size * _largest(kinds).max()) + 32
    orders = max(min(wanted, MAX_MOMENTS), lone.shape[1])
    moments = _interference(kinds, orders)
    moments[:, : lone.shape[1]] += lone
    if wanted > MAX_MOMENTS:
        # A series that is cut short rings, and turns negative. This blurs it by a milliradian instead.
        order = np.arange(orders)
        moments *= np.exp(-12.0 * order * (order + 1) / MAX_MOMENTS**2)
    return moments


def _without_excess_forward(kinds: list[Spheres], lone: Array, crowded: Array) -> Array:
    """Limit what interference adds to mu_s to twice the spheres' area, and keep mu_s (1 - g).

    A large sphere is a hole among small ones. Single scattering lets that hole scatter forward without bound as it
    grows, but no obstacle takes more than twice its area from a beam.
    """
    area = sum(kind.area_per_um.sum() for kind in kinds)
    excess = np.maximum(crowded[:, :1] - lone[:, :1] - 2.0 * area, 0.0)
    return crowded - np.minimum(excess, np.maximum(crowded[:, 1:], 0.0))


def _interference(kinds: list[Spheres], orders: int) -> Array:
    diameters = np.concatenate([kind.diameters for kind in kinds])
    fractions = np.concatenate([kind.fractions for kind in kinds])
    m = np.hstack([np.broadcast_to(kind.m[:, None], kind.x.shape) for kind in kinds])
    x = np.hstack([kind.x for kind in kinds])
    core = None
    if any(kind.m_core is not None for kind in kinds):
        m_cores, x_cores = zip(*(kind.solvable_core() for kind in kinds), strict=True)
        core = np.hstack(m_cores), np.hstack(x_cores)
    return moment_changes(m, x if x.imag.any() else x.real, core, diameters, fractions, orders)
