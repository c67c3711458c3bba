"""The CPU loop around the photon walk: a photon in each lane, one step a sweep, and a new one when it ends."""

import numpy as np
from numba import types
from numba.extending import overload
from numpy.typing import NDArray

from tyndall.kernels.backend.jit import in_threads, inline, kernel
from tyndall.kernels.backend.lanes import Lanes, count, full_like, load, store, to_double, where, without_first
from tyndall.kernels.transport.cases import Cases
from tyndall.kernels.transport.fastmath import first_seed, next_word
from tyndall.kernels.transport.walk import (
    MARGIN,
    RATIO_DOWN,
    RATIO_UP,
    ROUND,
    STARTED,
    TALLIES,
    UNFINISHED,
    cell_of,
    fates,
    launch_cosine,
    pause,
    step,
)

WIDTH = 32
"""Photons in flight. It is the same on every CPU, because the random streams belong to the lanes."""
CHUNK = 2**15
"""Photons that share one seed and one thread."""
_TALLIES_AT_ONCE = 2**23
_SWEEPS_TO_FINISH = 2**27  # What the photons in flight get after the last one has started: some seconds.


def _of_case(tables: NDArray | None, case: int) -> NDArray | None:
    """`tables[case]`, or None for None. A conditional would leave numba unsure which of the two it has."""
    raise NotImplementedError("only for compiled code")


@overload(_of_case, jit_options={"forceinline": True})
def _compile_of_case(tables, case):  # type: ignore[no-untyped-def]
    return (lambda tables, case: None) if tables == types.none else lambda tables, case: tables[case]


@inline
def _deposit(profile: NDArray, scratch: NDArray, cell: Lanes, amount: Lanes) -> None:
    store(scratch, 0, cell)
    store(scratch, WIDTH, amount)
    for lane in range(WIDTH):
        profile[int(scratch[lane])] += scratch[WIDTH + lane]


@inline
def _trace(
    table: NDArray,
    layered: bool | None,
    metal: complex,
    turns: NDArray | None,
    entries: NDArray | None,
    words: NDArray,
    photons: int,
    max_steps: int,
    tallies: NDArray,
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

    profile, scratch = tallies[TALLIES:], np.empty(2 * WIDTH, np.float32)
    bins = len(profile) // len(table)

    cosine, state = launch_cosine(table, entries, state)
    depth, weight, lost = zero, zero + 1.0, zero
    cell = held = zero  # The light that a photon has left in its present cell is written down when it moves on.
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
                lost_before = lost
                (depth, cosine, lost), layer, gone, state = step(
                    table, len(table) - 1, metal, has_faces, turns, (depth, cosine, lost), layer, gone, state
                )
                if turns is not None:  # noqa: SIM102
                    if bins:
                        reached, left = cell_of(depth, layer, bins), where(flying, weight * (lost - lost_before), 0.0)
                        moved = (left > 0.0) & ~(reached == cell)
                        if count(moved):
                            _deposit(profile, scratch, cell, where(moved, held, 0.0))
                        cell, held = where(moved, reached, cell), where(moved, left, held + left)
            ended = gone & flying
            reflected, absorbed, transmitted = fates((depth, cosine, lost), weight, ended)
            r, a, t = r + reflected, a + absorbed, t + transmitted
            rr, aa, tt = rr + reflected * reflected, aa + absorbed * absorbed, tt + transmitted * transmitted

            fresh, state = launch_cosine(table, entries, state)
            depth, cosine = where(gone, 0.0, depth), where(gone, fresh, cosine)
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
        (depth, cosine, lost), weight, leapt, state = pause(
            table, has_leaps, (depth, cosine, lost), weight, layer, state
        )
        if turns is not None:  # noqa: SIM102
            if bins:
                _deposit(profile, scratch, cell, held)
                _deposit(profile, scratch, cell_of(depth, layer, bins), where(flying, leapt, 0.0))
                held = zero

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
    turns: NDArray | None,
    entries: NDArray | None,
    key: np.uint64,
    photons: int,
    max_steps: int,
    first_task: int,
    tallies: NDArray,
) -> None:
    """Fill a row of `tallies` for each task, which is one chunk of one case.

    `layered` is None for one layer. `turns` and `entries` are None for a beam, Henyey-Greenstein and no profile.
    Both compile a leaner loop.
    """
    words = np.empty(4 * WIDTH, np.uint32)
    for row in range(len(tallies)):
        case, chunk = divmod(first_task + row, -(-photons // CHUNK))
        seed = first_seed(key, case, chunk)
        for i in range(len(words)):
            words[i], seed = next_word(seed)
        share = min(CHUNK, photons - chunk * CHUNK)
        own_turns, own_entries = _of_case(turns, case), _of_case(entries, case)
        _trace(tables[case], layered, metals[case], own_turns, own_entries, words, share, max_steps, tallies[row])


def trace(cases: Cases, key: np.uint64, photons: int, max_steps: int) -> NDArray[np.float64]:
    """The tallies of each case."""
    tables, metals, turns, entries = cases.arrays
    layered = True if tables.shape[1] > 1 else None
    problem = (tables, layered, metals, *((None, None) if cases.plain else (turns, entries)), key, photons, max_steps)
    chunks, totals = -(-photons // CHUNK), np.zeros((len(tables), cases.tallies))

    def run(tasks: range) -> None:
        tallies = np.zeros((len(tasks), cases.tallies))
        in_threads(
            lambda start, stop: _trace_chunks(*problem, tasks[start], tallies[start:stop]),
            len(tasks),
            batch=min(max(len(tasks) // 256, 1), 16),
        )
        np.add.at(totals, np.arange(tasks.start, tasks.stop) // chunks, tallies)

    every, at_once = range(len(tables) * chunks), _TALLIES_AT_ONCE // cases.tallies
    for first in every[::at_once]:
        run(every[first : first + at_once])
    return totals
