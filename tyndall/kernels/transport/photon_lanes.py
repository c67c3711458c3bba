"""The CPU loop around the photon walk: a photon in each lane, one step a sweep, and a new one when it ends."""

import numpy as np
from numpy.typing import NDArray

from tyndall.kernels.jit import in_threads, inline, kernel
from tyndall.kernels.lanes import count, full_like, load, store, to_double, where, without_first
from tyndall.kernels.transport.fastmath import first_seed, next_word
from tyndall.kernels.transport.walk import (
    MARGIN,
    RATIO_DOWN,
    RATIO_UP,
    ROUND,
    STARTED,
    TALLIES,
    UNFINISHED,
    fates,
    pause,
    step,
)

WIDTH = 32
"""Photons in flight. It is the same on every CPU, because the random streams belong to the lanes."""
CHUNK = 2**15
"""Photons that share one seed and one thread."""
_SWEEPS_TO_FINISH = 2**27  # What the photons in flight get after the last one has started: some seconds.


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

    depth, cosine, weight, lost = zero, zero + 1.0, zero + 1.0, zero
    layer = None if layered is None else zero
    flying = number < photons
    started = count(flying)
    last_start = max_steps * photons // WIDTH + ROUND
    sweeps, period = 0, 1
    while count(flying) and sweeps < last_start + _SWEEPS_TO_FINISH:
        r = a = t = rr = aa = tt = zero
        for _ in range(ROUND // period):
            gone = weight == 0.0
            for _ in range(period):
                (depth, cosine, lost), layer, gone, state = step(
                    table, len(table) - 1, metal, has_faces, (depth, cosine, lost), layer, gone, state
                )
            ended = gone & flying
            reflected, absorbed, transmitted = fates((depth, cosine, lost), weight, ended)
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
        (depth, cosine, lost), weight, state = pause(table, has_leaps, (depth, cosine, lost), weight, layer, state)

        sweeps += ROUND
        if sweeps >= last_start:
            photons = started
        # Refilling costs a fifth of a sweep, so the longer photons live, the more seldom it pays.
        lifetime = sweeps * WIDTH / started
        period = 1 if lifetime < 8 else 4 if lifetime < 150 else 16

    for row in range(6):
        tallies[row] = sums[row].sum()
    tallies[STARTED], tallies[UNFINISHED] = started, count(flying)


@kernel
def _trace_chunks(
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

    `layered` is None for one layer, which compiles a leaner loop.
    """
    words = np.empty(4 * WIDTH, np.uint32)
    for task in range(start, stop):
        case, chunk = divmod(task, tallies.shape[1])
        seed = first_seed(key, case, chunk)
        for i in range(len(words)):
            words[i], seed = next_word(seed)
        share = min(CHUNK, photons - chunk * CHUNK)
        _trace(tables[case], layered, metals[case], words, share, max_steps, tallies[case, chunk])


def trace(tables: NDArray, metals: NDArray, key: np.uint64, photons: int, max_steps: int) -> NDArray[np.float64]:
    """The tallies of each case."""
    layered = True if tables.shape[1] > 1 else None
    tallies = np.zeros((len(tables), -(-photons // CHUNK), TALLIES))
    tasks = tallies.shape[0] * tallies.shape[1]
    in_threads(
        lambda start, stop: _trace_chunks(tables, layered, metals, key, photons, max_steps, start, stop, tallies),
        tasks,
        batch=min(max(tasks // 256, 1), 16),
    )
    return tallies.sum(axis=1)
