"""The CPU loop around the photon physics: a photon in each lane, one step a sweep, and a new one when it ends."""

import numpy as np
from numba import types
from numba.extending import overload
from numpy.typing import NDArray

from tyndall.kernels.jit import inline, kernel
from tyndall.kernels.lanes import (
    Lanes,
    count,
    full_like,
    load,
    maximum,
    minimum,
    store,
    to_double,
    where,
    without_first,
)
from tyndall.kernels.transport.fastmath import State, seed_words, uniform
from tyndall.kernels.transport.fresnel import absorbing_face, dielectric_face
from tyndall.kernels.transport.photon import free_path, leap, roulette, scattered_cosine

WIDTH = 32
"""Photons in flight. It is the same on every CPU, because the random streams belong to the lanes."""
CHUNK = 2**15
"""Photons that share one seed and one thread."""
_SWEEPS = 32  # Between two rounds of roulette, leaps and moving the float32 tallies into float64.
_SWEEPS_TO_FINISH = 2**27  # What the photons in flight get after the last one has started: some seconds.

# Columns of the table of layers. The ratios are of the index beyond a face to the layer's own.
PER_TAU, LOSS, G, RATIO_UP, RATIO_DOWN, MARGIN, DECAY = range(7)
# Columns of the tallies: sums over photons of the reflected, absorbed and transmitted shares, then their squares.
SUMS, SQUARES, STARTED, UNFINISHED, TALLIES = 0, 3, 6, 7, 8

Photon = tuple[Lanes, Lanes, Lanes]
"""Depth, direction cosine (positive downward), and the share of weight lost."""


def _of_layer(table: NDArray, layer: Lanes, column: int) -> Lanes:
    """`table[layer, column]` in each lane. With one layer, `layer` is None and the value stays a scalar."""
    raise NotImplementedError("only for compiled code")


@overload(_of_layer, jit_options={"forceinline": True})
def _compile_of_layer(table, layer, column):  # type: ignore[no-untyped-def]
    def select(table, layer, column):  # type: ignore[no-untyped-def]
        # For a few layers, selects are several times faster than a gather.
        value = where(layer == 1.0, table[1, column], table[0, column])
        for row in range(2, len(table)):
            value = where(layer == row, table[row, column], value)
        return value

    return (lambda table, layer, column: table[0, column]) if layer == types.none else select


@inline
def _step(
    table: NDArray, metal: complex, has_faces: bool, photon: Photon, layer: Lanes, gone: Lanes, state: State
) -> tuple[Photon, Lanes, Lanes, State]:
    """Fly to the next collision or face, and turn there.

    A photon that has left the stack is `gone`. It flies on outside, unchanged, until its lane is refilled.
    """
    depth, cosine, lost = photon
    u_path, state = uniform(state)
    u_turn, state = uniform(state)  # For the face or for the collision, whichever comes first.
    u_azimuth, state = uniform(state)

    depth = depth + cosine * _of_layer(table, layer, PER_TAU) * free_path(u_path)
    at_top, at_bottom = depth < 0.0, depth > 1.0
    at_face = at_top | at_bottom
    lost = where(at_face, lost, lost + (1.0 - lost) * _of_layer(table, layer, LOSS))
    turned = where(at_face, cosine, scattered_cosine(cosine, _of_layer(table, layer, G), u_turn, u_azimuth))

    # The cosine tells which face lies ahead, so Fresnel's formula need not wait for the free path.
    ratio = where(cosine < 0.0, _of_layer(table, layer, RATIO_UP), _of_layer(table, layer, RATIO_DOWN))
    crosses, inner = at_face, abs(cosine)
    if has_faces:
        passing, whole, inner = dielectric_face(abs(cosine), ratio)
        if metal.imag > 0.0:
            on_metal = at_bottom if layer is None else at_bottom & (layer == len(table) - 1)
            passing = where(on_metal, whole - whole * absorbing_face(cosine, metal.real, metal.imag), passing)
        crosses = at_face & (u_turn * whole < passing)
        reflects = at_face & ~(crosses | gone)
        depth, turned = where(reflects, minimum(maximum(depth, 0.0), 1.0), depth), where(reflects, -cosine, turned)
    if layer is None:
        return (depth, turned, lost), layer, gone | crosses, state

    beyond = where(at_top, layer - 1.0, layer + 1.0)
    leaves = crosses & ((beyond < 0.0) | (beyond == len(table)))
    enters = crosses & ~leaves
    depth = where(enters, where(at_top, 1.0, full_like(depth, 0.0)), depth)
    turned = where(enters, where(at_top, -inner, inner) / ratio, turned)
    return (depth, turned, lost), where(enters, beyond, layer), gone | leaves, state


@inline
def _trace(
    table: NDArray, layered: bool | None, metal: complex, words: NDArray, photons: int, max_steps: int, tallies: NDArray
) -> None:
    state = (
        load(words, 0, WIDTH),
        load(words, WIDTH, WIDTH),
        load(words, 2 * WIDTH, WIDTH),
        load(words, 3 * WIDTH, WIDTH),
    )
    sums = np.zeros((6, WIDTH))
    number = load(np.arange(WIDTH).astype(np.float32), 0, WIDTH)
    zero = full_like(number, 0.0)
    has_faces = metal.imag > 0.0 or (table[:, RATIO_UP : RATIO_DOWN + 1] != 1.0).any()
    has_leaps = table[:, MARGIN].min() < 0.5

    # A photon's weight is `weight * (1 - lost)`. Small losses gather in `lost`: in float32 a white paint's albedo
    # rounds to 1, and so would every single step of the weight.
    depth, cosine, weight, lost = zero, zero + 1.0, zero + 1.0, zero
    layer = None if layered is None else zero
    flying = number < photons
    started = count(flying)
    last_start = max_steps * photons // WIDTH + _SWEEPS
    sweeps, period = 0, 1
    while count(flying) and sweeps < last_start + _SWEEPS_TO_FINISH:
        r = a = t = rr = aa = tt = zero
        for _ in range(_SWEEPS // period):
            gone = weight == 0.0
            for _ in range(period):
                (depth, cosine, lost), layer, gone, state = _step(
                    table, metal, has_faces, (depth, cosine, lost), layer, gone, state
                )
            ended = gone & flying
            kept = where(ended, weight - weight * lost, 0.0)
            absorbed = where(ended, (1.0 - weight) + weight * lost, 0.0)
            reflected, transmitted = where(depth < 0.0, kept, 0.0), where(depth < 0.0, 0.0, kept)
            r, a, t = r + reflected, a + absorbed, t + transmitted
            rr, aa, tt = rr + reflected * reflected, aa + absorbed * absorbed, tt + transmitted * transmitted

            depth, cosine = where(gone, 0.0, depth), where(gone, 1.0, cosine)
            weight, lost = where(gone, 1.0, weight), where(gone, 0.0, lost)
            if layered is not None:
                layer = where(gone, 0.0, layer)
            if started + count(ended) > photons:
                for _ in range(photons - started):
                    ended = without_first(ended)
                flying, started = flying & ~ended, photons
            else:
                started += count(ended)

        for row, tally in enumerate((r, a, t, rr, aa, tt)):
            store(sums, row * WIDTH, load(sums, row * WIDTH, WIDTH) + to_double(tally))
        if has_leaps:
            u_leap, state = uniform(state)
            depth, loss = leap(depth, _of_layer(table, layer, MARGIN), _of_layer(table, layer, DECAY), u_leap)
            lost = lost + (1.0 - lost) * loss
        u_roulette, state = uniform(state)
        settle = lost > 1 / 64
        weight, lost = roulette(where(settle, weight - weight * lost, weight), u_roulette), where(settle, 0.0, lost)

        sweeps += _SWEEPS
        if sweeps >= last_start:
            photons = started
        # Refilling costs a fifth of a sweep, so the longer photons live, the more seldom it pays.
        lifetime = sweeps * WIDTH / started
        period = 1 if lifetime < 8 else 4 if lifetime < 150 else 16

    for row in range(6):
        tallies[row] = sums[row].sum()
    tallies[STARTED], tallies[UNFINISHED] = started, count(flying)


@kernel
def trace_chunks(
    tables: NDArray,
    layered: bool | None,
    metals: NDArray,
    key: np.uint64,
    photons: int,
    max_steps: int,
    start: int,
    stop: int,
    tallies: NDArray,
) -> None:
    """Fill `tallies[case, chunk]` for the flat positions from `start` to `stop`.

    `metals` is the substrate's permittivity relative to the last layer, used where it has an imaginary part.
    `layered` is None for one layer, which compiles a leaner loop.
    """
    for task in range(start, stop):
        case, chunk = divmod(task, tallies.shape[1])
        words = seed_words(key, case, chunk, 4 * WIDTH)
        share = min(CHUNK, photons - chunk * CHUNK)
        _trace(tables[case], layered, metals[case], words, share, max_steps, tallies[case, chunk])
