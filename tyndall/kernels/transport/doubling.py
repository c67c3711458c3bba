"""Adding-doubling: noise-free transport through a stack (van de Hulst, Multiple Light Scattering, 1980).

Matrices act on the flux in each stream, and have the cases along their first axis.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tyndall.core.errors import ResultWarning, UserError
from tyndall.kernels.arrays import Array
from tyndall.kernels.backend.devices import namespace
from tyndall.kernels.transport.fresnel import absorbing_face, dielectric_face
from tyndall.kernels.transport.stack import Response, Stack
from tyndall.kernels.transport.streams import Streams, scattering_matrices, streams_in

RESOLUTIONS = (4, 6, 9, 13, 19, 28, 42, 63, 94, 141)
"""Streams between one critical angle and the next, in the order tried."""
MAX_INDICES = 40
_MAX_STREAMS = 640
_BATCH_ELEMENTS = 2**16  # Keeps a batch's matrices in the CPU's cache.
_SAME_INDEX = 1e-6  # Closer indices share a critical angle, which moves a result by about as much.
_NEARLY_NORMAL = 1e-3  # A beam with a smaller sine counts as normal, which moves a result by its square.
_MIRROR = 1.0 - 1e-12  # Streams trapped in a clear layer would otherwise make the matrices singular.


@dataclass(frozen=True)
class AddingDoublingResponse(Response):
    """`error` estimates the largest error in R, A or T from their change over the last resolutions."""

    layer_absorptance: NDArray[np.float64]
    error: NDArray[np.float64]


def adding_doubling(stack: Stack, tolerance: float = 5e-5) -> AddingDoublingResponse:
    """Solve each case with ever more streams, until R, A and T change by less than `tolerance`.

    A case that has not settled at the finest resolution gives a `ResultWarning`, and `error` shows by how much.
    """
    if namespace(stack.n) is not np:
        raise UserError("Adding-doubling runs on the CPU. Build its stack from NumPy arrays.")
    if not tolerance > 0:
        raise UserError(f"tolerance is {tolerance}, but it must be above 0.")
    shares = np.full((stack.cases, 3), np.inf)
    by_layer = np.zeros((stack.cases, stack.layers))
    change, error = np.full((2, stack.cases), np.inf)
    cuts, ranks = _critical_indices(stack)
    if ranks.max(initial=0) > MAX_INDICES:
        raise UserError(f"Adding-doubling takes up to {MAX_INDICES} distinct indices in a stack. Use Monte Carlo.")
    patterns, pattern_of = np.unique(ranks, axis=0, return_inverse=True)
    for number, (*pattern, beam) in enumerate(patterns):
        cases = np.flatnonzero(pattern_of == number)
        intervals = max(pattern)
        for level, nodes in enumerate(RESOLUTIONS):
            if not cases.size or (level > 2 and nodes * intervals > _MAX_STREAMS):
                break
            orders = 0 if stack.moments is None else stack.moments.shape[-1]
            step = max(_BATCH_ELEMENTS // (nodes * intervals * max(nodes * intervals, orders // 16)), 1)
            for batch in np.split(cases, range(step, cases.size, step)):
                streams = [streams_in(cuts[batch], rank, nodes, beam) for rank in pattern]
                finer, by_layer[batch] = _solve(stack, batch, streams, beam * nodes)
                latest = abs(finer - shares[batch]).max(axis=1)
                # Two resolutions can agree by chance, so the change before must have been small as well.
                error[batch] = np.maximum(latest, change[batch] / 8.0)
                shares[batch], change[batch] = finer, latest
            cases = cases[~(error[cases] <= tolerance)]
    if unsettled := np.count_nonzero(~(error <= tolerance)):
        message = f"Adding-doubling did not reach {tolerance:g} in {unsettled} cases (worst {error.max():.1e})."
        warnings.warn(message, ResultWarning, stacklevel=2)
    return AddingDoublingResponse(*(stack.shaped(values) for values in (*shares.T, by_layer, error)))


def _critical_indices(stack: Stack) -> tuple[Array, NDArray[np.intp]]:
    """Each case's distinct indices, rising, and how many of them each layer reaches, and then the beam."""
    sine = np.sin(np.radians(stack.incidence_deg))
    beam = np.where(sine > _NEARLY_NORMAL, stack.n_above * sine, 0.0)
    substrate = np.where(stack.n_below.imag < stack.n_below.real, stack.n_below.real, stack.n_above)
    indices = np.sort(np.column_stack([stack.n_above, stack.n, substrate, beam]), axis=1)
    repeated = np.diff(indices, axis=1, prepend=0.0) <= _SAME_INDEX * indices
    cuts = np.sort(np.where(repeated, np.inf, indices), axis=1)
    return cuts, (cuts[:, None, :] <= np.column_stack([stack.n, beam])[:, :, None]).sum(axis=2)


def _solve(stack: Stack, cases: NDArray[np.intp], streams: list[Streams], beam: int) -> tuple[Array, Array]:
    """R, A and T at one resolution, and A by layer, by adding faces and layers from the substrate upward."""
    n = stack.n[cases]
    permittivity = (stack.n_below[cases, None] / n[:, -1:]) ** 2
    floor = np.minimum(absorbing_face(streams[-1].cosine, permittivity.real, permittivity.imag), _MIRROR)
    # Of the flux going down at the present level: what comes back in each stream, and the net flux through each
    # face below, top first.
    back, through = _diagonal(floor), (1.0 - floor)[:, None, :]

    for layer in reversed(range(stack.layers)):
        inside, moments = streams[layer], None if stack.moments is None else stack.moments[cases, layer]
        scattering = scattering_matrices(inside, stack.g[cases, layer], moments)
        r, t = _layer(inside, stack.tau[cases, layer], stack.albedo[cases, layer], *scattering)
        down = np.linalg.solve(np.eye(r.shape[1]) - r @ back, t)
        back = r + t @ back @ down
        through = np.hstack([1.0 - back.sum(axis=1, keepdims=True), through @ down])

        ratio = ((n[:, layer - 1] if layer else stack.n_above[cases]) / n[:, layer])[:, None]
        passing, whole, _ = dielectric_face(inside.cosine, ratio)
        face = np.clip(1.0 - passing / whole, 0.0, _MIRROR)
        if layer:
            over = streams[layer - 1].cosine.shape[1]
            face[:, over:] = _MIRROR
            passes = (1.0 - face)[:, :, None] * np.eye(face.shape[1], over)
        elif stack.diffuse:
            passes = ((1.0 - face) * 2.0 * inside.cosine * inside.weight / ratio**2)[:, :, None]
        else:
            passes = ((1.0 - face) * (np.arange(face.shape[1]) == beam))[:, :, None]
        down = np.linalg.solve(np.eye(face.shape[1]) - face[:, :, None] * back, passes)
        through = through @ down
        if layer:
            back = _diagonal(_MIRROR - _MIRROR * passes.sum(axis=1)) + passes.mT @ back @ down

    net = through[:, :, 0]
    absorbs = stack.tau[cases] * (1.0 - stack.albedo[cases]) > 0
    by_layer = np.maximum(-np.diff(net), 0.0) * absorbs
    shares = np.maximum(np.column_stack([1.0 - net[:, 0], by_layer.sum(axis=1), net[:, -1]]), 0.0)
    total = shares.sum(axis=1, keepdims=True)
    return shares / total, by_layer / total


def _layer(streams: Streams, tau: Array, albedo: Array, same: Array, opposite: Array) -> tuple[Array, Array]:
    """Reflection and transmission of a layer without its faces.

    The thinnest slice comes from the diamond scheme, which has the exact modes and errs only in their decay
    rates. 2**9 slices make that error negligible for the modes that cross the layer. A stiff mode still dies away
    if there are more than about 2 sqrt(rate * tau) slices, so the slices need not be thinner than its range.
    """
    identity = np.eye(same.shape[1])
    loss = (identity - albedo[:, None, None] * same) / streams.cosine[:, None, :]
    gain = albedo[:, None, None] * opposite / streams.cosine[:, None, :]
    fastest = (abs(loss) + abs(gain)).sum(axis=1).max(axis=1)
    doublings = np.maximum(np.ceil(0.5 * np.log2(1.0 + 8.0 * fastest * tau)), 9)

    half_slice = (tau / 2.0 ** (doublings + 1))[:, None, None]
    even = np.linalg.inv(identity + half_slice * (loss - gain))
    odd = np.linalg.inv(identity + half_slice * (loss + gain))
    r, t = even - odd, even + odd - identity
    for step in range(int(doublings.max())):
        going = slice(None) if step < doublings.min() else step < doublings
        r_half, t_half = r[going], t[going]
        down = np.linalg.solve(identity - r_half @ r_half, t_half)
        r[going] = r_half + t_half @ (r_half @ down)
        t[going] = t_half @ down
    return r, t


def _diagonal(values: Array) -> Array:
    return values[:, :, None] * np.eye(values.shape[1])
