"""Phase functions given by their Legendre moments, and the tables from which photons draw.

`moments` has the orders 0, 1, 2, ... on its last axis. The first is 1, the second is g, and Henyey-Greenstein's are
the powers of g.
"""

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray

from tyndall.kernels.backend.devices import namespace

MAX_MOMENTS = 4096
STEPS = 1024
"""Intervals of a quantile table. They are even in the root of the chance, which resolves the rare wide angles."""

CHANCES = np.minimum(np.arange(STEPS + 2) / STEPS, 1.0) ** 2  # One spare, for a root that rounds up to 1.


def ring_chances(moments: NDArray) -> tuple[NDArray, NDArray]:
    """Versines from 2 down to 0, and the chance of a deflection between each two of them."""
    xp, count = namespace(moments), moments.shape[-1]
    angles = np.linspace(np.pi, 0.0, 2 * count + STEPS)
    legendre = legvander(np.cos(angles), count)
    integrals = legendre[:, 1:] - np.pad(legendre[:, :-2], ((0, 0), (1, 0)))
    return xp.asarray(2.0 * np.sin(angles / 2.0) ** 2), moments @ xp.asarray(np.diff(integrals, axis=0).T / 2.0)


def versine_quantiles(moments: NDArray) -> NDArray[np.float32]:
    """The 1 - cos that a deflection exceeds with each of `CHANCES`, on the last axis."""
    xp = namespace(moments)
    versines, rings = ring_chances(moments.reshape(-1, moments.shape[-1]))
    wider = xp.zeros((len(rings), len(versines)))
    wider[:, 1:] = np.cumsum(np.maximum(rings, 1e-18), axis=1)
    chances, tables = xp.asarray(CHANCES), xp.empty((len(rings), len(CHANCES)))
    for row, cumulative in enumerate(wider):
        tables[row] = np.interp(chances, cumulative / cumulative[-1], versines)
    # A thick layer feels little but 1 - g, so make the table's own mean exact.
    shares = 2.0 * np.arange(STEPS + 2) / STEPS**2
    shares[[0, STEPS, STEPS + 1]] = 1 / (3 * STEPS**2), (STEPS - 1 / 3) / STEPS**2, 0.0
    tables *= ((1.0 - moments[..., 1].ravel()) / (tables @ xp.asarray(shares)))[:, None]
    return np.minimum(tables, 2.0).astype(np.float32).reshape(*moments.shape[:-1], -1)


def between_streams(moments: NDArray, cosine: NDArray) -> tuple[NDArray, NDArray]:
    """The mean over azimuth, as a density in the cosine, between streams that go the same way and opposite ways."""
    orders = np.arange(moments.shape[-1])
    legendre = legvander(cosine, orders[-1])
    terms = legendre * ((orders + 0.5) * moments)[:, None]
    even, odd = (terms[..., first::2] @ np.ascontiguousarray(legendre[..., first::2]).mT for first in (0, 1))
    return np.maximum(even + odd, 0.0), np.maximum(even - odd, 0.0)
