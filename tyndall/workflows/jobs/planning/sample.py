"""Timing random pieces of a job's work, until their mean is clear."""

import math
import time
from dataclasses import dataclass
from functools import partial

import numpy as np

from tyndall.core.progress import Progress
from tyndall.hpc.layout import Layout
from tyndall.hpc.pool import Pool
from tyndall.hpc.spread import Spreader
from tyndall.workflows.jobs.planning.timing import Piece, Timing, time_piece
from tyndall.workflows.jobs.planning.work import Simulation, Work

_PIECE_S = 2.0  # Long enough that the cost of starting a block hardly counts in it.
_GROWTH = 8  # A piece has at most so many times the rows of the one before.
_FEWEST_PIECES = 8
_GOOD_ERROR = 0.05


@dataclass(frozen=True)
class Sample:
    """Timings of random pieces.

    Attributes:
        timings: those of pieces that are long enough to stand for blocks.
        start_s: from the start of the workers until they can compute at full speed.
        workers: how many there were.
    """

    timings: list[Timing]
    start_s: float
    workers: int

    @property
    def size(self) -> int:
        """The rows, or the bytes of files, that were timed."""
        return sum(timing.size for timing in self.timings)

    @property
    def seconds_per_size(self) -> float:
        """One worker's time for a row, or for a byte of a file."""
        return sum(timing.seconds for timing in self.timings) / self.size

    @property
    def rows_per_size(self) -> float:
        """1 for a simulation."""
        return sum(timing.rows for timing in self.timings) / self.size

    @property
    def relative_error(self) -> float:
        """The standard error of `seconds_per_size`, as of a ratio estimator (Cochran, 1977, chapter 6)."""
        count = len(self.timings)
        if count < 2:
            return math.inf
        seconds = np.array([timing.seconds for timing in self.timings])
        sizes = np.array([timing.size for timing in self.timings])
        residuals = seconds - self.seconds_per_size * sizes
        return float(residuals.std(ddof=1) / math.sqrt(count) / seconds.mean())


def take_sample(work: Work, layout: Layout, pool: Pool, budget_s: float, progress: Progress) -> Sample:
    """Time pieces in waves of one for each worker. No further wave starts once `budget_s` is spent."""
    started = time.monotonic()
    workers = _start_workers(pool, work.blocks)
    first_timings = _wave(pool, layout, [work.smallest_piece()] * workers)
    compiling_s = max(timing.compiling_s for timing in first_timings)
    start_s = time.monotonic() - started - compiling_s

    started = time.monotonic()
    timings: list[Timing] = []
    rows = 1
    while True:
        timings += _wave(pool, layout, [work.next_piece(rows) for _ in range(workers)])
        loading_s = sum(timing.loading_s for timing in timings) / workers
        sample = Sample(_long_enough(timings, work), start_s + loading_s, workers)
        spent_s = time.monotonic() - started - sum(timing.compiling_s for timing in timings) / workers
        next_rows = _next_rows(rows, sample, work)
        if spent_s >= budget_s or (next_rows == rows and _is_clear(sample, work)):
            return sample
        progress("Timing", int(spent_s), math.ceil(budget_s))
        rows = next_rows


def _start_workers(pool: Pool, blocks: int) -> int:
    workers = pool.workers(blocks)
    if workers is None:
        return 1
    return sum(workers.gathered().nthreads().values())


def _wave(pool: Pool, layout: Layout, pieces: list[Piece]) -> list[Timing]:
    spread = Spreader(pool)
    return list(spread(partial(time_piece, layout), pieces, name=lambda piece: piece.name))


def _long_enough(timings: list[Timing], work: Work) -> list[Timing]:
    """They are chosen by their rows. To choose them by their time would favour the slow ones."""
    if not isinstance(work, Simulation):
        return timings
    most_rows = max(timing.size for timing in timings)
    return [timing for timing in timings if 2 * timing.size >= most_rows]


def _next_rows(rows: int, sample: Sample, work: Work) -> int:
    """More, if a piece is still far shorter than `_PIECE_S` and than a block."""
    if not isinstance(work, Simulation):
        return rows
    fitting = _PIECE_S / sample.seconds_per_size
    if fitting < 2 * rows:
        return rows
    return int(min(fitting, _GROWTH * rows, work.largest_block))


def _is_clear(sample: Sample, work: Work) -> bool:
    if sample.size >= work.size:
        return True
    return len(sample.timings) >= _FEWEST_PIECES and sample.relative_error <= _GOOD_ERROR
