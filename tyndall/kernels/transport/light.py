"""How a beam, or diffuse light, passes the top face. `ratio` is the top layer's index over that above it."""

import numpy as np
from numpy.typing import NDArray

from tyndall.kernels.backend.devices import namespace
from tyndall.kernels.transport.phase import CHANCES

_RINGS = 1024


def _passing(cosine: NDArray, ratio: NDArray) -> tuple[NDArray, NDArray]:
    """Fresnel's transmittance and the refracted cosine, for NumPy and CuPy alike."""
    inner = np.sqrt(np.maximum(cosine**2 + (ratio**2 - 1.0), 0.0))
    s, p = (cosine + inner) ** 2, (ratio**2 * cosine + inner) ** 2
    return 2.0 * cosine * inner * (1.0 / s + ratio**2 / p), inner / ratio


def enter_as_beam(ratio: NDArray, angle_deg: NDArray) -> tuple[NDArray, NDArray]:
    """The share that enters, and its cosine inside. That is 1 where none enters."""
    share, inside = _passing(np.cos(np.radians(angle_deg)), ratio)
    return np.minimum(share, 1.0), np.where(inside > 0, inside, 1.0)


def enter_diffusely(ratio: NDArray) -> tuple[NDArray, NDArray[np.float32]]:
    """The share that enters, and the cosine inside that it stays below with each of `CHANCES`."""
    xp = namespace(ratio)
    shares, tables = xp.empty(len(ratio)), xp.empty((len(ratio), len(CHANCES)), np.float32)
    # Rings in the cosine on the side of lower index, where the transmittance has no kink, and dense near grazing.
    edges = np.linspace(0.0, 1.0, _RINGS + 1) ** 2
    squares, middles = xp.asarray(edges**2), xp.asarray(np.sqrt((edges[1:] ** 2 + edges[:-1] ** 2) / 2.0))
    for case, value in enumerate(ratio):
        denser, lighter = np.maximum(value, 1.0 / value), np.minimum(value, 1.0)
        below = xp.zeros(_RINGS + 1)
        below[1:] = np.cumsum(_passing(middles, denser)[0] * np.diff(squares))
        shares[case] = below[-1] * lighter**2
        drawn = np.interp(xp.asarray(CHANCES), below / below[-1], squares)
        tables[case] = np.sqrt(1.0 - (1.0 - drawn) * (lighter / value) ** 2)
    return shares, tables
