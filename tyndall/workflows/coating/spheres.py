"""What the spheres of a layer scatter, in all and by angle."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray
from scipy import special

from tyndall.core.errors import UserError
from tyndall.kernels import mie
from tyndall.kernels.devices import Device
from tyndall.kernels.hard_spheres import coherent_intensity
from tyndall.kernels.mie.series import orders_needed
from tyndall.kernels.transport.phase import MAX_MOMENTS
from tyndall.workflows.coating.box import Array

_AMPLITUDES_AT_ONCE = 2**17
_MAX_AMPLITUDES = 2**24
_ANGLES_PER_SIZE = 40  # The structure factor's first peak is about 1/(4x) radians wide at the densest packing.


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
            return mie.sphere(m, x, angles_deg=angles_deg, device=device)
        return mie.coated_sphere(
            self.m_core[at, None], m, x * self.core_ratios, x, angles_deg=angles_deg, device=device
        )


@cache
def _angles(count: int) -> tuple[Array, Array]:
    return special.roots_legendre(count)


def scattering_moments(kinds: list[Spheres], correlated: bool, all_orders: bool, device: Device) -> Array:
    """mu_s times the Legendre moments of the phase function, as (wavelengths, orders). Without `all_orders`, two.

    A sphere's intensity is a polynomial in the cosine, so Gauss's rule gives its moments exactly.
    """
    diameters, fractions = (
        np.concatenate([getattr(kind, name) for kind in kinds]) for name in ("diameters", "fractions")
    )
    largest = np.max([abs(kind.x).max(axis=1) for kind in kinds], axis=0)
    needed = 2 * orders_needed(largest) + 2
    wanted = np.maximum(needed, np.minimum(_ANGLES_PER_SIZE * largest + 32, MAX_MOMENTS) * correlated)
    counts = (2 ** (np.ceil(2 * np.log2(wanted)) / 2)).astype(int)  # Few distinct rules, so wavelengths share them.
    if needed.max() > MAX_MOMENTS or counts.max() * len(diameters) > _MAX_AMPLITUDES:
        raise UserError(
            f"{len(diameters):,} sizes up to {diameters.max():.3g} um are too many or too large to resolve by angle. "
            'Use phase_function = "henyey-greenstein", and another packing than "percus-yevick".'
        )

    moments, start = np.zeros((len(counts), counts.max() if all_orders else 2)), 0
    while start < len(counts):
        batch = counts[start : start + max(_AMPLITUDES_AT_ONCE // (counts[start] * len(diameters)), 1)]
        at, (cosines, weights) = slice(start, start + len(batch)), _angles(batch.max())
        amplitudes = np.concatenate([_amplitudes(kind, at, cosines, weights, device) for kind in kinds], axis=-1)
        if correlated:
            wavenumber = 2.0 * kinds[0].x[at, :1].real / kinds[0].diameters[0]
            q = wavenumber * np.sqrt(2.0 - 2.0 * cosines)
            intensity = coherent_intensity(amplitudes, q, diameters, fractions).sum(axis=0)
        else:
            intensity = (abs(amplitudes) ** 2).sum(axis=(0, -1))
        orders = min(len(cosines), moments.shape[1])
        moments[at, :orders] = (intensity * weights) @ legvander(cosines, orders - 1)
        start = at.stop
    return moments


def _amplitudes(kind: Spheres, at: slice, cosines: Array, weights: Array, device: Device) -> NDArray[np.complex128]:
    """(polarisations, wavelengths, angles, sizes), scaled so that each size's intensity integrates to its mu_s."""
    optics = kind.optics(device, at, np.degrees(np.arccos(cosines)))
    both = np.array([optics.s1, optics.s2])
    total = (abs(both) ** 2).sum(axis=0) @ weights
    scale = np.divide(kind.area_per_um * optics.q_sca, total, out=np.zeros_like(total), where=total > 0)
    return (both * np.sqrt(scale)[..., None]).swapaxes(-1, -2)
