"""Shuffled batches for the image classifiers, from rows that may be far larger than memory."""

import itertools
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tyndall.surrogates.arrays import AnyArray, Indices
from tyndall.surrogates.base import Rows, is_lazy
from tyndall.surrogates.data.batches import batch_count, shuffled_batches
from tyndall.surrogates.training.schedule import Schedule
from tyndall.surrogates.training.team import Team

WINDOW_ROWS = 2**14
"""The most rows that are in memory at once."""


class Batch(NamedTuple):
    """The rows of one step.

    Attributes:
        step: counted from 1.
        rows: as they are stored.
        row_numbers: their places among all rows.
        random: the batch's own, so that a resumed run varies its rows in the same way.
    """

    step: int
    rows: AnyArray
    row_numbers: Indices
    random: np.random.Generator


class ImageStream:
    """The rows of `x`, a window at a time. Of a Dask array, each process of the `team` reads only its own blocks."""

    def __init__(self, x: Rows, schedule: Schedule, team: Team) -> None:
        self._x = x
        self._schedule = schedule
        self._team = team
        self._windows = _windows(len(x))
        blocks = _blocks(x)
        self._own_blocks = [blocks[number] for number in team.own_blocks(len(blocks))]

    @property
    def steps_per_epoch(self) -> int:
        """How many batches it takes to see every row."""
        return sum(batch_count(len(window), self._schedule.batch_size) for window in self._windows)

    def checksum(self) -> int:
        """Tells the folds of a cross-validation apart, even if their labels are alike."""
        checksum = 0
        for window in self._windows:
            row_bytes = self._read(window).reshape(len(window), -1).view(np.uint8)
            row_sums = self._team.joined(row_bytes.sum(axis=1, dtype=np.int64))
            checksum = zlib.crc32(row_sums.tobytes(), checksum)
        return checksum

    def batches(self, after_step: int, last_step: int) -> Iterator[Batch]:
        """The whole batches of the steps between those two."""
        loaded_window = None
        for step, (epoch, window, chosen) in enumerate(itertools.islice(self._order(), last_step), start=1):
            if step <= after_step:
                continue
            if window != loaded_window:
                loaded_window = window
                loaded = np.empty(0)  # Let the old window go before the next is read.
                loaded = self._read(window)
            random = np.random.default_rng([self._schedule.seed, epoch, step])
            yield Batch(step, self._team.joined(loaded[chosen]), window.start + chosen, random)

    def _order(self) -> Iterator[tuple[int, range, Indices]]:
        """Each step's epoch, window and rows within it. An epoch shuffles the windows, and the rows of each."""
        for epoch in itertools.count():
            random = np.random.default_rng([self._schedule.seed, epoch])
            for number in random.permutation(len(self._windows)):
                window = self._windows[number]
                for chosen in shuffled_batches(len(window), self._schedule.batch_size, random):
                    yield epoch, window, chosen

    def _read(self, window: range) -> AnyArray:
        """The rows of other processes are left zero."""
        rows = np.zeros((len(window), *self._x.shape[1:]), self._x.dtype)
        for block in self._own_blocks:
            start = max(block.start, window.start)
            stop = min(block.stop, window.stop)
            if start < stop:
                rows[start - window.start : stop - window.start] = np.asarray(self._x[start:stop])
        return rows


def _windows(rows: int) -> list[range]:
    """Runs of consecutive rows, each short enough to be in memory. The first few may be one row longer."""
    count = batch_count(rows, WINDOW_ROWS)
    length, longer = divmod(rows, count)
    return _runs([length + 1] * longer + [length] * (count - longer))


def _blocks(x: Rows) -> list[range]:
    if is_lazy(x):
        return _runs(x.chunks[0])
    return [range(len(x))]


def _runs(lengths: list[int]) -> list[range]:
    edges = itertools.accumulate(lengths, initial=0)
    return [range(start, stop) for start, stop in itertools.pairwise(edges)]
