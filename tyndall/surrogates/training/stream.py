"""Shuffled batches for the MLP, from blocks that together may be far larger than memory."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from tyndall.surrogates.arrays import Array, Array32, Indices
from tyndall.surrogates.base import Rows
from tyndall.surrogates.data.batches import batch_count, shuffled_batches
from tyndall.surrogates.data.blocks import Blocks, Moments, moments_of
from tyndall.surrogates.data.scaling import standardised
from tyndall.surrogates.training.team import ALONE, Team

WINDOW_BYTES = 2**26
"""About how much training data is in memory at once."""

_ROWS_PER_YIELD = 2**16


class TeamBlocks(Blocks):
    """Blocks of which this process reads only its own. Their `summary` is still that of all."""

    def __init__(self, x: Rows, y: Rows, team: Team) -> None:
        super().__init__(x, y)
        self._team = team

    def _moments_by_block(self) -> Iterator[Moments]:
        counts = np.zeros(len(self), np.int64)
        means = np.zeros((len(self), self.inputs + self.outputs))
        squares = np.zeros_like(means)
        for index in self._team.own_blocks(len(self)):
            counts[index], means[index], squares[index] = moments_of(self[index])
        join = self._team.joined
        return zip(join(counts).tolist(), join(means), join(squares), strict=True)


def stream_batches(
    blocks: Blocks,
    shift: Array,
    scale: Array,
    batch_size: int,
    seed: int,
    skip: int = 0,
    team: Team = ALONE,
) -> Iterator[Array32]:
    """Endless groups of standardised batches, each group (batches, batch_size, columns).

    Every epoch shares the blocks out at random among windows that fit in memory, and shuffles the
    rows within each window. The order depends only on the seed, so a resumed run that skips the
    first `skip` batches sees what an unbroken one would have. The rows of blocks that another process
    of the `team` owns are zero.
    """
    batches_per_yield = max(_ROWS_PER_YIELD // batch_size, 1)
    loaded_blocks = None
    for members, random in _windows(blocks, seed):
        rows = int(blocks.summary.rows[members].sum())
        batches = batch_count(rows, batch_size)
        if skip >= batches:
            skip -= batches
            continue

        if loaded_blocks != sorted(members):  # Data that fit in one window are read only once.
            loaded_blocks = sorted(members)
            window = np.empty(0, np.float32)  # Let the old window go before the next is read.
            window = _read(blocks, loaded_blocks, shift, scale, team)
        order = shuffled_batches(rows, batch_size, random)
        for start in range(skip, batches, batches_per_yield):
            yield window[order[start : start + batches_per_yield]]
        skip = 0


def _windows(blocks: Blocks, seed: int) -> Iterator[tuple[Indices, np.random.Generator]]:
    """The numbers of each window's blocks, and a generator for its rows, epoch after epoch."""
    total_bytes = blocks.rows * (blocks.inputs + blocks.outputs) * np.dtype(np.float32).itemsize
    windows = min(math.ceil(total_bytes / WINDOW_BYTES), len(blocks))
    for epoch in itertools.count():
        order = np.random.default_rng([seed, epoch]).permutation(len(blocks))
        for number, members in enumerate(np.array_split(order, windows), start=1):
            yield members, np.random.default_rng([seed, epoch, number])


def _read(blocks: Blocks, members: list[int], shift: Array, scale: Array, team: Team) -> Array32:
    lengths = blocks.summary.rows[members]
    window = np.zeros((lengths.sum(), blocks.inputs + blocks.outputs), np.float32)
    places = np.split(window, np.cumsum(lengths)[:-1])
    for index, place in zip(members, places, strict=True):
        if index in team.own_blocks(len(blocks)):
            place[:] = standardised(blocks[index], shift, scale)
    return window
