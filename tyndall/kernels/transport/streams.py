"""The discrete directions of adding-doubling, and scattering between them.

A stream is a value of Snell's invariant n sin(theta), so it keeps its identity across faces.
Streams run from the normal outward, and a layer of lower index holds only the first few: the rest
are totally reflected before it. Every array has the cases along its first axis.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy  # SciPy loads `special` at its first use, so only adding-doubling waits for it.

from tyndall.kernels.arrays import Array
from tyndall.kernels.transport.phase import between_streams

_WIDEST_BEND = 1e6  # The sinh map is then linear.


@dataclass(frozen=True)
class Streams:
    """Cosines, falling from 1, and quadrature weights in one medium."""

    cosine: Array
    weight: Array

    @property
    def count(self) -> int:
        """The number of streams in each case."""
        return self.cosine.shape[1]


def streams_in(critical_indices: Array, rank: int, nodes: int, beam_interval: int) -> Streams:
    """The streams of a medium whose index is the `rank`-th of the rising `critical_indices`.

    Each interval between critical angles gets its own rule of `nodes` nodes, in the cosine of the
    medium where that interval reaches grazing. In that variable Fresnel's reflectance has no
    square-root kink. If the next index is close, its cosine still bends sharply near grazing, and a
    sinh map draws the nodes there. The first stream of `beam_interval` lies on its lower edge,
    which is the normal or else an edge made for an oblique beam.
    """
    edges = np.pad(critical_indices, ((0, 0), (1, 1)), constant_values=(0.0, np.inf))
    n = edges[:, rank, None]
    cosines = []
    weights = []
    for interval in range(rank):
        lower = edges[:, interval, None]
        upper = edges[:, interval + 1, None]
        beyond = edges[:, interval + 2, None]
        span = (upper - lower) * (upper + lower)
        bend = np.minimum(np.sqrt((beyond - upper) * (beyond + upper) / span), _WIDEST_BEND)
        stretch = np.arcsinh(1.0 / bend)
        u, du = _quadrature(nodes, with_beam=interval == beam_interval)
        x = bend * np.sinh(stretch * u)
        dx = bend * stretch * np.cosh(stretch * u) * du
        cosine = np.sqrt((n - upper) * (n + upper) + span * x**2) / n
        cosines.append(np.minimum(cosine, 1.0))
        weights.append(span * x * dx / (n**2 * cosine))  # n**2 * cosine * weight is the same in every medium.
    return Streams(np.hstack(cosines), np.hstack(weights))


@cache
def _quadrature(nodes: int, with_beam: bool) -> tuple[Array, Array]:
    """Gauss's nodes and weights on (0, 1), falling. With a beam they are Radau's, which has a node at 1."""
    if with_beam:
        inner_x, jacobi_weights = scipy.special.roots_jacobi(nodes - 1, 1.0, 0.0)
        x = np.append(inner_x, 1.0)
        weights = np.append(jacobi_weights / (1.0 - inner_x), 2.0 / nodes**2)
    else:
        x, weights = scipy.special.roots_legendre(nodes)
    return (x[::-1] + 1.0) / 2.0, weights[::-1] / 2.0


def scattering_matrices(streams: Streams, g: Array, moments: Array | None) -> tuple[Array, Array]:
    """The probability that a collision sends stream j into stream i: going the same way, and the opposite way.

    No quadrature resolves a narrow peak, and a Legendre series for one rings. So the exact function
    is used between distinct streams, and the peak is replaced by an exchange between neighbours, of
    just the size that gives every stream the right mean cosine. What is left stays in its stream.
    This conserves energy, is reciprocal, and keeps the diffusion limit at low resolution, for any
    g.
    """
    if moments is not None:
        same, opposite = between_streams(moments, streams.cosine)
        return _with_forward_peak(streams, g, same, opposite)

    same, opposite = _henyey_greenstein(abs(g), streams.cosine)
    same, opposite = _with_forward_peak(streams, abs(g), same, opposite)
    backward = (g < 0.0)[:, None, None]  # The function for -g is the mirror image of that for g.
    return np.where(backward, opposite, same), np.where(backward, same, opposite)


def _henyey_greenstein(g: Array, cosine: Array) -> tuple[Array, Array]:
    """As `between_streams`, for the phase function of Henyey and Greenstein (1941) with g >= 0."""
    g = g[:, None, None]
    sine = np.sqrt((1.0 - cosine) * (1.0 + cosine))
    cosines = cosine[:, :, None] * cosine[:, None]
    sines = sine[:, :, None] * sine[:, None]
    return _mean_over_azimuth(g, cosines, sines), _mean_over_azimuth(g, -cosines, sines)


def _mean_over_azimuth(g: Array, cosines: Array, sines: Array) -> Array:
    """A complete elliptic integral, from the products of two directions' cosines and of their sines."""
    # The least and the greatest value of 1 + g**2 - 2 g cos(deflection).
    least = (1.0 - g) ** 2 + 2.0 * g * np.maximum(1.0 - cosines - sines, 1e-16)
    greatest = least + 4.0 * g * sines
    elliptic_integral = scipy.special.ellipe(1.0 - least / greatest)
    return (1.0 - g**2) * elliptic_integral / (np.pi * least * np.sqrt(greatest))


def _with_forward_peak(streams: Streams, g: Array, same: Array, opposite: Array) -> tuple[Array, Array]:
    """Probabilities from densities, with the unresolved peak replaced as `scattering_matrices` says."""
    cosine = streams.cosine
    weight = streams.weight
    every = np.arange(streams.count)
    steeper = every[:-1]  # Of each two neighbours.
    flatter = every[1:]
    same = weight[:, :, None] * same
    opposite = weight[:, :, None] * opposite
    same[:, every, every] = 0.0

    # On average, a collision should change a stream's cosine by -(1 - g) times itself.
    change_if_same = cosine[:, :, None] - cosine[:, None]
    drop_if_opposite = cosine[:, :, None] + cosine[:, None]
    mean_change = (same * change_if_same).sum(axis=1) - (opposite * drop_if_opposite).sum(axis=1)
    surplus = np.cumsum(weight * (mean_change + (1.0 - g[:, None]) * cosine), axis=1)

    exchange = surplus[:, :-1] / np.maximum(-np.diff(cosine), 1e-15)
    # No probability may turn negative: that would give the equations a growing mode.
    exchange = np.maximum(exchange, -same[:, flatter, steeper] * weight[:, :-1])
    same[:, flatter, steeper] += exchange / weight[:, :-1]
    same[:, steeper, flatter] += exchange / weight[:, 1:]
    # The most grazing stream's neighbour is its own mirror image.
    with_mirror = surplus[:, -1] / (2.0 * cosine[:, -1] * weight[:, -1])
    opposite[:, -1, -1] += np.maximum(with_mirror, -opposite[:, -1, -1])

    same[:, every, every] = 1.0 - same.sum(axis=1) - opposite.sum(axis=1)
    return same, opposite
