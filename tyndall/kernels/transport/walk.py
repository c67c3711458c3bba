"""A photon's walk through a stack, without branches. The CPU runs it on lanes, and a GPU on each thread."""

from numba import types
from numba.extending import overload
from numpy.typing import NDArray

from tyndall.kernels.backend.jit import inline
from tyndall.kernels.backend.lanes import Lanes, floor, from_bits, full_like, maximum, minimum, where
from tyndall.kernels.transport.fastmath import State, uniform
from tyndall.kernels.transport.fresnel import absorbing_face, dielectric_face
from tyndall.kernels.transport.photon import (
    drawn_from,
    free_path,
    leap,
    roulette,
    scatter_versine,
    scattered_cosine,
)

ROUND = 32
"""Steps between two calls of `pause`."""

# Columns of the table of layers. The ratios are of the index beyond a face to the layer's own.
# ENTRY is the cosine of the beam in the top layer, and FIRST_TURN is where a layer's deflections start in `turns`.
PER_TAU, LOSS, G, RATIO_UP, RATIO_DOWN, MARGIN, DECAY, ENTRY, FIRST_TURN = range(9)
# Columns of the tallies: sums over photons of the reflected, absorbed and transmitted shares, then their squares.
# After the TALLIES comes the light absorbed in each cell of a depth profile.
SUMS, SQUARES, STARTED, UNFINISHED, TALLIES = 0, 3, 6, 7, 8

Photon = tuple[Lanes, Lanes, Lanes]
"""Depth, direction cosine (positive downward), and `lost`.

A photon's whole weight is `weight * (1 - lost)`. Small losses gather in `lost`: in float32 a white paint's albedo
rounds to 1, and so would every single step of the weight.
"""


def of_layer(table: NDArray, layer: Lanes, column: int) -> Lanes:
    """`table[layer, column]` in each lane. With one layer, `layer` is None and the value stays a scalar."""
    raise NotImplementedError("only for compiled code")


@overload(of_layer, jit_options={"forceinline": True})
def _compile_of_layer(table, layer, column):  # type: ignore[no-untyped-def]
    def select(table, layer, column):  # type: ignore[no-untyped-def]
        # For a few layers, selects are several times faster than a gather.
        value = where(layer == 1.0, table[1, column], table[0, column])
        for row in range(2, len(table)):
            value = where(layer == row, table[row, column], value)
        return value

    return (lambda table, layer, column: table[0, column]) if layer == types.none else select


@inline
def in_use(quantiles: NDArray) -> bool:
    return len(quantiles) > 0


@inline
def perhaps(mask: Lanes) -> bool:
    """Guards work that only the masked photons need. A GPU thread skips it; on lanes a branch would cost more."""
    return True


@inline
def launch_cosine(table: NDArray, entries: NDArray | None, state: State) -> tuple[Lanes, State]:
    """The direction of a new photon. `entries` is the quantile table of diffuse light, or else empty or None."""
    if entries is not None:  # noqa: SIM102 (numba drops a branch on None only if it stands alone)
        if in_use(entries):
            u, state = uniform(state)
            return drawn_from(entries, 0.0, u), state
    return full_like(from_bits(state[0]), table[0, ENTRY]), state


@inline
def cell_of(depth: Lanes, layer: Lanes, bins: float) -> Lanes:
    """Where in the depth profile a photon is, with `bins` equal cells in each layer."""
    cell = minimum(maximum(floor(depth * bins), 0.0), bins - 1.0)
    return cell if layer is None else cell + layer * bins


@inline
def step(
    table: NDArray,
    last: float,
    metal: complex,
    has_faces: bool,
    turns: NDArray | None,
    photon: Photon,
    layer: Lanes,
    gone: Lanes,
    state: State,
) -> tuple[Photon, Lanes, Lanes, State]:
    """Fly to the next collision or face, and turn there.

    A photon that has left the stack is `gone`. It flies on outside, unchanged, until it is replaced.
    `last` is the number of the bottom layer, and `metal` the substrate's permittivity relative to it.
    `turns` holds each layer's quantile table of deflections. For Henyey-Greenstein it is empty or None.
    """
    depth, cosine, lost = photon
    u_path, state = uniform(state)
    u_turn, state = uniform(state)  # For the face or for the collision, whichever comes first.
    u_azimuth, state = uniform(state)

    depth = depth + cosine * of_layer(table, layer, PER_TAU) * free_path(u_path)
    at_top, at_bottom = depth < 0.0, depth > 1.0
    at_face = at_top | at_bottom
    lost = where(at_face, lost, lost + (1.0 - lost) * of_layer(table, layer, LOSS))
    versine = scatter_versine(of_layer(table, layer, G), u_turn)
    if turns is not None:  # noqa: SIM102
        if in_use(turns):
            versine = drawn_from(turns, of_layer(table, layer, FIRST_TURN), u_turn)
    turned = where(at_face, cosine, scattered_cosine(cosine, versine, u_azimuth))

    # The cosine tells which face lies ahead, so Fresnel's formula need not wait for the free path.
    ratio = where(cosine < 0.0, of_layer(table, layer, RATIO_UP), of_layer(table, layer, RATIO_DOWN))
    crosses, inner = at_face, abs(cosine)
    if has_faces and perhaps(at_face):
        passing, whole, inner = dielectric_face(abs(cosine), ratio)
        if metal.imag > 0.0:
            on_metal = at_bottom if layer is None else at_bottom & (layer == last)
            passing = where(on_metal, whole - whole * absorbing_face(cosine, metal.real, metal.imag), passing)
        crosses = at_face & (u_turn * whole < passing)
        reflects = at_face & ~(crosses | gone)
        depth, turned = where(reflects, minimum(maximum(depth, 0.0), 1.0), depth), where(reflects, -cosine, turned)
    if layer is None:
        return (depth, turned, lost), layer, gone | crosses, state

    beyond = where(at_top, layer - 1.0, layer + 1.0)
    leaves = crosses & ((beyond < 0.0) | (beyond > last))
    enters = crosses & ~leaves
    depth = where(enters, where(at_top, 1.0, full_like(depth, 0.0)), depth)
    turned = where(enters, where(at_top, -inner, inner) / ratio, turned)
    return (depth, turned, lost), where(enters, beyond, layer), gone | leaves, state


@inline
def fates(photon: Photon, weight: Lanes, ended: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The reflected, absorbed and transmitted shares of a photon that has `ended`, and zeros for any other."""
    depth, _, lost = photon
    kept = where(ended, weight - weight * lost, 0.0)
    absorbed = where(ended, (1.0 - weight) + weight * lost, 0.0)
    return where(depth < 0.0, kept, 0.0), absorbed, where(depth < 0.0, 0.0, kept)


@inline
def pause(
    table: NDArray, has_leaps: bool, photon: Photon, weight: Lanes, layer: Lanes, state: State
) -> tuple[Photon, Lanes, Lanes, State]:
    """What need not be done at every step: a leap, moving `lost` into the weight, and roulette.

    It gives the photon, its weight, and the light absorbed during the leap.
    """
    depth, cosine, lost = photon
    if has_leaps:
        u_leap, state = uniform(state)
        depth, loss = leap(depth, of_layer(table, layer, MARGIN), of_layer(table, layer, DECAY), u_leap)
        lost = lost + (1.0 - lost) * loss
    absorbed = weight * (lost - photon[2])
    u_roulette, state = uniform(state)
    settle = lost > 1 / 64
    weight = roulette(where(settle, weight - weight * lost, weight), u_roulette)
    return (depth, cosine, where(settle, 0.0, lost)), weight, absorbed, state
