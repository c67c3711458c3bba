"""The GPU loop around the photon walk, all in float32.

Threads take packets of photons, from any case, off one counter, and start the next photon as soon as one ends. So
a thick slab holds up neither a warp nor a launch. A packet has its own seed and is tallied in integers, so the
result does not depend on which thread took it, or when.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tyndall.kernels.backend import gpu
from tyndall.kernels.backend.devices import moved, namespace
from tyndall.kernels.backend.gpu import cuda
from tyndall.kernels.transport.cases import Cases
from tyndall.kernels.transport.fastmath import State, first_seed, next_word
from tyndall.kernels.transport.walk import (
    ROUND,
    STARTED,
    TALLIES,
    UNFINISHED,
    cell_of,
    fates,
    in_use,
    launch_cosine,
    of_layer,
    pause,
    perhaps,
    step,
)

PACKET = 32
TOP = None  # The number of the top layer, or None if there is only one. Each kernel is compiled with its own value.
PLAIN = True  # Likewise: a beam, Henyey-Greenstein and no profile.
_SLOTS = 8  # Copies of a case's tallies, so that its packets do not all queue for one address.
_STEPS_TO_FINISH = 2**24  # What a photon in flight gets after its packet's budget is spent: some seconds.


def _seeded(key: np.uint64, case: int, packet: int) -> State:
    a, seed = next_word(first_seed(key, case, packet))
    b, seed = next_word(seed)
    c, seed = next_word(seed)
    return a, b, c, next_word(seed)[0]


def _trace_packets(
    tables: NDArray,
    metals: NDArray,
    turns: NDArray,
    entries: NDArray,
    key: np.uint64,
    first_case: int,
    photons: int,
    max_steps: int,
    scale: np.float32,
    counter: NDArray,
    tallies: NDArray,
) -> None:
    packets, last = (photons + PACKET - 1) // PACKET, np.float32(tables.shape[1] - 1)
    photon, weight, layer, state = (0.0, 1.0, 0.0), 1.0, TOP, _seeded(key, 0, 0)
    bins = np.float32((tallies.shape[2] - TALLIES) // tables.shape[1])
    r = a = t = rr = aa = tt = cell = held = 0.0
    case = packet = share = started = steps = 0
    flying = False
    # One flat loop. With a loop for each packet inside it, a warp would wait for its slowest packet.
    while True:
        if not flying:
            task = cuda.atomic.add(counter, 0, 1)
            case, packet = task // packets, task % packets
            if case >= tables.shape[0]:
                return
            state = _seeded(key, first_case + case, packet)
            cosine, state = launch_cosine(tables[case], entries[case], state)
            photon, weight, layer = (0.0, cosine, 0.0), 1.0, TOP
            r = a = t = rr = aa = tt = 0.0
            share, started, steps, flying = min(PACKET, photons - packet * PACKET), 1, 0, True

        table, metal, slot = tables[case], metals[case], packet % _SLOTS
        own_turns, own_entries = turns[case], entries[case]
        for _ in range(ROUND):
            lost_before = photon[2]
            photon, layer, gone, state = step(table, last, metal, True, own_turns, photon, layer, weight == 0.0, state)
            if not PLAIN and bins > 0.0 and photon[2] > lost_before:
                reached = cell_of(photon[0], layer, bins)
                if reached != cell:
                    cuda.atomic.add(tallies, (case, slot, TALLIES + np.int32(cell)), np.int64(held * scale + 0.5))
                    cell, held = reached, 0.0
                held += weight * (photon[2] - lost_before)
            if gone:
                reflected, absorbed, transmitted = fates(photon, weight, gone)
                r, a, t = r + reflected, a + absorbed, t + transmitted
                rr, aa, tt = rr + reflected * reflected, aa + absorbed * absorbed, tt + transmitted * transmitted
                cosine, state = launch_cosine(table, own_entries, state)
                photon, weight, layer = (0.0, cosine, 0.0), 1.0, TOP
                flying = started < share
                if not flying:
                    break
                started += 1
        photon, weight, leapt, state = pause(table, True, photon, weight, layer, state)
        if not PLAIN and bins > 0.0:
            for place, amount in ((cell, held), (cell_of(photon[0], layer, bins), leapt)):
                if amount > 0.0:
                    cuda.atomic.add(tallies, (case, slot, TALLIES + np.int32(place)), np.int64(amount * scale + 0.5))
            held = 0.0

        steps += ROUND
        if steps >= max_steps * PACKET:
            share = started
        if not flying or steps >= max_steps * PACKET + _STEPS_TO_FINISH:
            sums = (r, a, t, rr, aa, tt)
            for column in range(6):
                cuda.atomic.add(tallies, (case, slot, column), np.int64(sums[column] * scale + 0.5))
            cuda.atomic.add(tallies, (case, slot, STARTED), started)
            if flying:
                cuda.atomic.add(tallies, (case, slot, UNFINISHED), 1)
            flying = False


@cache
def kernel(layered: bool, plain: bool) -> Any:
    lookup = (
        (lambda table, layer, column: table[np.int32(layer), column])
        if layered
        else lambda table, _, column: table[0, column]
    )
    return gpu.compile_kernel(
        _trace_packets,
        np.float32,
        {
            of_layer: lookup,
            in_use: (lambda _: False) if plain else in_use,
            perhaps: lambda mask: mask,
        },
        TOP=0.0 if layered else None,
        PLAIN=plain,
    )


def trace(cases: Cases, key: np.uint64, photons: int, max_steps: int) -> NDArray[np.float64]:
    """As `photon_lanes.trace`. Tables on the host give tallies there, and tables on the GPU leave them on it."""
    tables = cases.tables
    xp, home = gpu.xp, namespace(tables)
    scale = 2.0 ** (62 - photons.bit_length())  # The finest fixed point in which a case's sum cannot overflow.
    each = sum(array[:1].nbytes for array in cases.arrays) + 8 * (_SLOTS + 2) * cases.tallies
    batch = max(gpu.batch_bytes() // each, 1)
    totals = home.empty((len(tables), cases.tallies))
    for start in range(0, len(tables), batch):
        some = [moved(array[start : start + batch], xp) for array in cases.arrays]
        counter, tallies = xp.zeros(1, np.int64), xp.zeros((len(some[0]), _SLOTS, cases.tallies), np.int64)
        threads = min(gpu.full_grid(), len(tallies) * -(-photons // PACKET))
        gpu.launch(
            kernel(tables.shape[1] > 1, cases.plain),
            threads,
            *some,
            key,
            start,
            photons,
            max_steps,
            np.float32(scale),
            counter,
            tallies,
        )
        totals[start : start + batch] = moved(tallies.sum(axis=1), home)
    totals[:, :STARTED] /= scale
    totals[:, TALLIES:] /= scale
    return totals
