"""The discrete directions of adding-doubling, and scattering between them.

A stream is a value of Snell's invariant n sin(theta), so it keeps its identity across faces. Streams run from the
normal outward, and a layer of lower index holds only the first few: the rest are totally reflected before it.
Every array has the cases along its first axis.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from tyndall.kernels.arrays import Array
from tyndall.kernels.transport.phase import between_streams


@dataclass(frozen=True)
class Streams:
    """Cosines, falling from 1, and quadrature weights in one medium."""

    cosine: Array
    weight: Array


@cache
def _rule(nodes: int, with_beam: bool) -> tuple[Array, Array]:
    """Gauss nodes and weights on (0, 1), falling. Radau's, `with_beam`, which put a node at 1 for the beam."""
    if with_beam:
        x, w = special.roots_jacobi(nodes - 1, 1.0, 0.0)
        x, w = np.append(x, 1.0), np.append(w / (1.0 - x), 2.0 / nodes**2)
    else:
        x, w = special.roots_legendre(nodes)
    return (x[::-1] + 1.0) / 2.0, w[::-1] / 2.0


def streams_in(cuts: Array, rank: int, nodes: int, beam: int) -> Streams:
    """The streams of a medium whose index is the `rank`-th of `cuts`, the rising indices that cause a critical angle.

    Each interval between critical angles gets its own rule, in the cosine of the medium where that interval
    reaches grazing. In that variable Fresnel's reflectance has no square-root kink. If the next index is close,
    its cosine still bends sharply near grazing, and a sinh map draws the nodes there. The first stream of
    the interval `beam` lies on its lower edge, which is the normal or else a cut made for an oblique beam.
    """
    edges = np.pad(cuts, ((0, 0), (1, 1)), constant_values=(0.0, np.inf))
    n = edges[:, rank, None]
    cosines, weights = [], []
    for interval in range(rank):
        lower, upper, beyond = (edges[:, interval + i, None] for i in range(3))
        span = (upper - lower) * (upper + lower)
        bend = np.minimum(np.sqrt((beyond - upper) * (beyond + upper) / span), 1e6)
        stretch = np.arcsinh(1.0 / bend)
        u, du = _rule(nodes, interval == beam)
        x, w = bend * np.sinh(stretch * u), bend * stretch * np.cosh(stretch * u) * du
        cosine = np.sqrt((n - upper) * (n + upper) + span * x**2) / n
        cosines.append(np.minimum(cosine, 1.0))
        weights.append(span * x * w / (n**2 * cosine))  # n**2 * cosine * weight is the same in every medium.
    return Streams(np.hstack(cosines), np.hstack(weights))


def _henyey_greenstein(g: Array, aligned: Array, across: Array) -> Array:
    """The phase function averaged over azimuth, as a density in the cosine, for g >= 0.

    `aligned` is the product of two directions' cosines, and `across` of their sines.
    """
    nearest = (1.0 - g) ** 2 + 2.0 * g * np.maximum(1.0 - aligned - across, 1e-16)
    farthest = nearest + 4.0 * g * across
    return (1.0 - g**2) * special.ellipe(1.0 - nearest / farthest) / (np.pi * nearest * np.sqrt(farthest))


def scattering_matrices(streams: Streams, g: Array, moments: Array | None) -> tuple[Array, Array]:
    """The chance that a collision sends stream j into stream i: travelling the same way, and the opposite way.

    No quadrature resolves a narrow peak, and a Legendre series for one rings. So the exact function is used
    between distinct streams, and the peak is replaced by an exchange between neighbours, of just the size that
    gives every stream the right mean cosine. What is left stays in its stream. This conserves energy, is
    reciprocal, and keeps the diffusion limit at low resolution, for any g.
    """
    cosine, weight = streams.cosine, streams.weight
    backward = (g < 0.0) & (moments is None)  # Henyey and Greenstein's peak then points back, so mirror it.
    peak = np.where(backward, -g, g)[:, None]
    if moments is None:
        sine = np.sqrt((1.0 - cosine) * (1.0 + cosine))
        aligned, across = cosine[:, :, None] * cosine[:, None], sine[:, :, None] * sine[:, None]
        same, opposite = (_henyey_greenstein(peak[:, None], sign * aligned, across) for sign in (1.0, -1.0))
    else:
        same, opposite = between_streams(moments, cosine)
    same, opposite = weight[:, :, None] * same, weight[:, :, None] * opposite
    i = np.arange(cosine.shape[1])
    same[:, i, i] = 0.0

    rise = cosine[:, :, None] - cosine[:, None]
    drift = (same * rise).sum(axis=1) - (opposite * (cosine[:, :, None] + cosine[:, None])).sum(axis=1)
    surplus = np.cumsum(weight * (drift + (1.0 - peak) * cosine), axis=1)
    # No chance may turn negative: that would give the equations a growing mode.
    exchange = surplus[:, :-1] / np.maximum(-np.diff(cosine), 1e-15)
    exchange = np.maximum(exchange, -same[:, i[1:], i[:-1]] * weight[:, :-1])
    same[:, i[1:], i[:-1]] += exchange / weight[:, :-1]
    same[:, i[:-1], i[1:]] += exchange / weight[:, 1:]
    # The most grazing stream's neighbour is its own mirror image.
    opposite[:, -1, -1] += np.maximum(surplus[:, -1] / (2.0 * cosine[:, -1] * weight[:, -1]), -opposite[:, -1, -1])
    same[:, i, i] = 1.0 - same.sum(axis=1) - opposite.sum(axis=1)

    backward = backward[:, None, None]
    return np.where(backward, opposite, same), np.where(backward, same, opposite)
