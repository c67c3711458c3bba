"""Any mixture of spheres as the full-wave packing sees it: an effective index, and a few smooth numbers.

The numbers are mostly a lone sphere's own optics, so they follow its resonances, and they mean the
same for spreads, mixtures and shells. Each size counts by its share of mu_s (1 - g), as that decides
what a paint reflects. Arrays here are (wavelengths, sizes), with the sizes of all kinds end to end.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tyndall.kernels import mie
from tyndall.kernels.arrays import Array, ComplexArray
from tyndall.workflows.coating.science.spheres import Spheres

FORWARD_DEG = np.zeros(1)
"""The angles at which `describe_crowd` needs each kind's amplitudes."""

# Where each smooth step starts and ends. The database has x from 0.7 to about 8, and indices up to 2.8.
_FROM_SMALL_X = (0.4, 0.9)
_TO_LARGE_X = (6.0, 20.0)
_TO_HIGH_INDEX = (3.0, 5.0)
_TO_METAL = (0.5, 1.0)  # In k / n. From 1 on, the permittivity is negative, and mixing rules have poles.
_TO_ABSORBING_HOST = (0.02, 0.2)  # In k / n.
_TO_NO_EFFECTIVE_INDEX = (4.0, 16.0)  # In x. Solved slabs of pores reflect as Maxwell Garnett says up to about 4.
_TO_OBSTACLE = (3.0, 10.0)  # In the size over that of the scatterers.

# Faint, dilute slabs reflect too little to show their factor, so the strength must fall before the data give out.
_HALF_STRENGTH_FRACTION = 0.4
_HALF_STRENGTH_CONTRAST = 0.2
_TINY = 1e-100


@dataclass(frozen=True)
class Crowd:
    """A layer's spheres, by wavelength.

    Attributes:
        features: what the learned factor depends on, as (wavelengths, features).
        strength: from 0 to 1. It vanishes with the fraction, and with the square of the contrast.
        coverage: the share of the scattering that is by sizes and materials like the database's.
        index_ratio: the layer's effective index over the host's.
    """

    features: Array
    strength: Array
    coverage: Array
    index_ratio: ComplexArray


class _Sizes(NamedTuple):
    """What each size is and does alone. `dielectric` and `familiar` fall from 1 to 0."""

    log_x: Array
    polarisability: ComplexArray
    phase_shift: Array
    dielectric: Array
    familiar: Array
    q_sca: Array
    q_transport: Array
    q_abs: Array
    q_back: Array
    forward: ComplexArray


def describe_crowd(kinds: list[Spheres], alone: list[mie.Scattering], crowded: Array) -> Crowd:
    """The crowd, from each kind's own optics at `FORWARD_DEG`, and the mixture's Percus-Yevick `scattering`."""
    by_kind = [_sizes(kind, optics) for kind, optics in zip(kinds, alone, strict=True)]
    sizes = _Sizes(*(np.hstack(arrays) for arrays in zip(*by_kind, strict=True)))
    fractions = np.concatenate([kind.fractions for kind in kinds])
    area_per_um = np.concatenate([kind.area_per_um for kind in kinds])
    wavenumber = 2.0 * kinds[0].x[:, 0].real / kinds[0].diameters[0]
    transport_per_um = sizes.q_transport @ area_per_um + _TINY
    shares = sizes.q_transport * area_per_um / transport_per_um[:, None]

    def mean(values: Array) -> Array:
        return np.einsum("ws,ws->w", shares, values)

    # Far larger spheres are no neighbours of the scatterers. They only leave them less room.
    log_x = mean(sizes.log_x)
    log_ratios = sizes.log_x - log_x[:, None]
    neighbours = 1.0 - smooth_step(log_ratios, *np.log(_TO_OBSTACLE))
    room = 1.0 - (1.0 - neighbours) @ fractions + _TINY
    fraction = neighbours @ fractions / room
    scatterer_fraction = 1.0 / (shares**2 @ (1.0 / (fractions + _TINY)) + _TINY) / room

    contrast = np.sqrt(mean(sizes.polarisability.real**2 + sizes.polarisability.imag**2))
    absorption_per_um = np.maximum(sizes.q_abs @ area_per_um, 0.0)
    structure = np.maximum(crowded[:, 0] - crowded[:, 1], 0.0) / transport_per_um
    foldy_index_shift = -1.5 * (neighbours * sizes.forward.imag) @ fractions / room
    features = [
        log_x,
        np.sqrt(mean(log_ratios**2) + 0.01),
        contrast,
        mean(sizes.polarisability.real),
        mean(np.arcsinh(sizes.phase_shift)),
        fraction,
        scatterer_fraction,
        absorption_per_um / (absorption_per_um + transport_per_um),
        mean(sizes.q_sca),
        np.log(mean(sizes.q_transport) + 0.01),
        np.log(sizes.q_back @ area_per_um / transport_per_um + 0.05),
        mean(np.arctan2(sizes.forward.imag, abs(sizes.forward.real))),
        foldy_index_shift,
        np.log(transport_per_um / (wavenumber * room) + 0.003),
        np.log(structure + 0.01),
    ]

    by_fraction = fraction / (fraction + _HALF_STRENGTH_FRACTION)
    by_contrast = contrast**2 / (contrast**2 + _HALF_STRENGTH_CONTRAST**2)
    large_enough = smooth_step(sizes.log_x, *np.log(_FROM_SMALL_X))
    small_enough = 1.0 - smooth_step(sizes.log_x, *np.log(_TO_LARGE_X))
    return Crowd(
        features=np.column_stack(features),
        strength=by_fraction * by_contrast,
        coverage=mean(sizes.dielectric * sizes.familiar * large_enough * small_enough),
        index_ratio=_maxwell_garnett(sizes, fractions),
    )


def smooth_step(values: Array, start: float, end: float) -> Array:
    """From 0 at `start` to 1 at `end`, with no kink at either."""
    t = np.clip((values - start) / (end - start), 0.0, 1.0)
    return t * t * (3.0 - 2.0 * t)


def _maxwell_garnett(sizes: _Sizes, fractions: Array) -> ComplexArray:
    """The index of Maxwell Garnett (1904) over the host's. Metals and large spheres leave it alone."""
    small = 1.0 - smooth_step(sizes.log_x, *np.log(_TO_NO_EFFECTIVE_INDEX))
    polarisation = (sizes.polarisability * (sizes.dielectric * small)) @ fractions
    return np.sqrt((1.0 + 2.0 * polarisation) / (1.0 - polarisation))


def _sizes(kind: Spheres, optics: mie.Scattering) -> _Sizes:
    assert optics.s1 is not None
    x = kind.x.real
    permittivity = _permittivity(kind)
    indices = np.array([kind.m] if kind.m_core is None else [kind.m, kind.m_core])
    dielectric = (1.0 - smooth_step(abs(np.tan(np.angle(indices))), *_TO_METAL)).prod(axis=0)
    dielectric *= (indices.real > 0).all(axis=0)
    moderate_index = (1.0 - smooth_step(abs(indices), *_TO_HIGH_INDEX)).prod(axis=0)
    clear_host = 1.0 - smooth_step(kind.x[:, 0].imag / x[:, 0], *_TO_ABSORBING_HOST)
    return _Sizes(
        log_x=np.log(x),
        polarisability=np.broadcast_to((permittivity - 1.0) / (permittivity + 2.0), x.shape),
        phase_shift=2.0 * x * (np.sqrt(permittivity).real - 1.0),
        dielectric=np.broadcast_to(dielectric[:, None], x.shape),
        familiar=np.broadcast_to((moderate_index * clear_host)[:, None], x.shape),
        q_sca=optics.q_sca,
        q_transport=optics.q_sca * (1.0 - optics.g),
        q_abs=optics.q_abs,
        q_back=optics.q_back,
        forward=optics.s1[..., 0] / (x * x * x),
    )


def _permittivity(kind: Spheres) -> ComplexArray:
    """Over the host's. A small coated sphere acts as a solid one of Maxwell Garnett's mixture of its two parts."""
    shell = kind.m[:, None] ** 2
    if kind.m_core is None:
        return shell
    core = kind.m_core[:, None] ** 2
    polarisation = kind.core_ratios**3 * (core - shell) / (core + 2.0 * shell)
    return shell * (1.0 + 2.0 * polarisation) / (1.0 - polarisation)
