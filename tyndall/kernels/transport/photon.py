"""What can happen to one photon. In flat layers only its depth, direction cosine and weight matter.

Each `u` is a uniform draw. Depth is the share of its layer's thickness that lies above the photon.
"""

import numpy as np
from numpy.typing import NDArray

from tyndall.kernels.backend.jit import inline
from tyndall.kernels.backend.lanes import Lanes, floor, gather, maximum, minimum, sqrt, where
from tyndall.kernels.transport.fastmath import azimuth_cosine, negative_log, sech_deficit
from tyndall.kernels.transport.phase import STEPS

_STEPS = float(STEPS)
ROULETTE_WEIGHT = 1e-4
ROULETTE_ODDS = 10.0
BOUNDARY_LAYER = 10.0
"""Mean free paths (transport ones, for forward scattering) beyond which a face's own field is below e**-10."""


@inline
def free_path(u: Lanes) -> Lanes:
    """The optical distance to the next collision. It has no memory, so a face may cut it short."""
    return negative_log(u)


@inline
def scatter_versine(g: Lanes, u: Lanes) -> Lanes:
    """1 - cos of a Henyey-Greenstein deflection. The usual inverse cancels near g = 0, and near g = 1."""
    q = (1.0 + g) - (g + g) * u
    return (1.0 - g) * (1.0 - g) * u * (q + (1.0 + g)) / (q * q)


@inline
def drawn_from(tables: NDArray, first: Lanes, u: Lanes) -> Lanes:
    """A draw from the quantile table that starts at `first`."""
    position = sqrt(u) * _STEPS
    index = floor(position)
    lower = gather(tables, first + index)
    return lower + (position - index) * (gather(tables, first + index + 1.0) - lower)


@inline
def scattered_cosine(cosine: Lanes, versine: Lanes, u_azimuth: Lanes) -> Lanes:
    """The direction cosine after a collision."""
    sines = sqrt(maximum((1.0 - cosine * cosine) * (versine * (2.0 - versine)), 0.0))
    return (cosine - cosine * versine) + sines * azimuth_cosine(u_azimuth)


@inline
def roulette(weight: Lanes, u: Lanes) -> Lanes:
    """End most faint photons, and give their weight to the rest."""
    return where(weight < ROULETTE_WEIGHT, where(u * ROULETTE_ODDS < 1.0, weight * ROULETTE_ODDS, 0.0), weight)


@inline
def leap(depth: Lanes, margin: Lanes, decay: Lanes, u: Lanes) -> tuple[Lanes, Lanes]:
    """Cross the deep interior of a thick layer in one move: the new depth, and the share of weight lost.

    Farther than `margin` from both faces, a photon's chance of any fate is A(cosine) exp(decay * depth) +
    B(cosine) exp(-decay * depth). Going up or down by L at even odds, in the same direction of flight and with
    the weight divided by cosh(decay * L), leaves each such chance as it was. A walk of tau**2 collisions becomes
    about log(tau) leaps.
    """
    reach = minimum(maximum(minimum(depth, 1.0 - depth) - margin, 0.0), 1.0 / (decay + 1e-30))
    return depth + where(u < 0.5, reach, -reach), sech_deficit(decay * reach)


def leap_constants(
    tau: NDArray, albedo: NDArray, g: NDArray, moments: NDArray | None = None
) -> tuple[NDArray, NDArray]:
    """`margin` and `decay` of `leap`, per layer thickness. A margin of 1 means that the layer has no leaps.

    The diffusion exponent k solves h0 = k**2 / (h1 - 4 k**2 / (h2 - 9 k**2 / ...)), with
    hl = (2l + 1)(1 - albedo chi_l) and the moments chi. Where absorption is strong, photons end early without help.
    """
    # How fast a collision makes a photon forget its direction.
    mixing = 1.0 - (np.maximum(g, g * g) if moments is None else np.maximum(moments[..., 1:].max(axis=-1), 0.0))
    leaps = (tau * mixing > 2.0 * BOUNDARY_LAYER) & (1.0 - albedo < 0.02 * mixing)
    margin, decay = np.ones_like(tau), np.ones_like(tau)
    if leaps.any():
        chi = [g[leaps] ** order for order in range(9)] if moments is None else [*moments[leaps].T[:9], *[0.0] * 9]
        h = [(2 * order + 1) * (1.0 - albedo[leaps] * chi[order]) for order in range(9)]
        k_squared = h[0] * h[1]
        for _ in range(6):
            tail = h[-1]
            for degree in range(len(h) - 2, 0, -1):
                tail = h[degree] - (degree + 1) ** 2 * k_squared / tail
            k_squared = h[0] * tail
        margin[leaps] = BOUNDARY_LAYER / (tau[leaps] * mixing[leaps])
        decay[leaps] = np.sqrt(k_squared) * tau[leaps]
    return margin, decay
