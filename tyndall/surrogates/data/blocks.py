"""Training data a block at a time, from NumPy or Dask arrays, so that it need never be in memory.

Dask is imported where it is used: a stored model can then be loaded without it.
"""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeAlias, TypeVar

import numpy as np

from tyndall.core.errors import UserError
from tyndall.core.spread import Spread, here
from tyndall.surrogates.arrays import Array, Indices
from tyndall.surrogates.base import Rows, is_lazy
from tyndall.surrogates.sharing import Sharers, spread_of

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Moments: TypeAlias = tuple[int, Array, Array]

_NUMPY_BLOCK_ROWS = 2**16
_ROUNDING = 1e-12  # A column that varies by less than this fraction of its mean is constant.


@dataclass(frozen=True)
class Summary:
    """What one pass over the blocks finds. The columns are the inputs, then the targets.

    Attributes:
        rows: the length of each block.
        mean: each column's mean.
        scale: each column's standard deviation, or 1 if it is constant.
    """

    rows: Indices
    mean: Array
    scale: Array


class Blocks:
    """Inputs and targets side by side. Dask blocks may be of unknown length, as after a mask.

    With a `client`, work on the blocks runs on its workers.
    """

    def __init__(self, x: Rows, y: Rows, client: Sharers = None) -> None:
        if x.ndim != 2 or y.ndim != 2 or _lengths_differ(x, y):
            raise UserError(f"Inputs and targets must be (rows, columns) with equal rows, not {x.shape} and {y.shape}.")
        self.inputs: int = x.shape[1]
        self.outputs: int = y.shape[1]
        self._spread = spread_of(client)
        if is_lazy(x) or is_lazy(y):
            self._blocks = _lazy_blocks(x, y)
            self._reader = self._spread
        else:
            self._blocks = _numpy_blocks(x, y)
            self._reader = here  # To send rows away would cost more than to look at them.

    def __len__(self) -> int:
        return len(self._blocks)

    def __getitem__(self, index: int) -> Array:
        return _loaded(self._blocks[index])

    def map(self, function: Callable[[Array], Result]) -> Iterator[Result]:
        """`function(block)` for every block, in order."""
        return self._map(self._spread, function)

    def _map(
        self,
        spread: Spread,
        function: Callable[..., Result],
        each: Sequence[object] | None = None,
    ) -> Iterator[Result]:
        """With `each`, which has an item for each block, that item is the second argument."""
        columns: list[Sequence[object]] = [range(len(self)), self._blocks]
        if each is not None:
            columns.append(each)
        return spread(partial(_on_block, function), zip(*columns, strict=True), name=_block_name)

    @cached_property
    def summary(self) -> Summary:
        """Counts, means and standard deviations, from one pass.

        The blocks' moments are merged as in Chan, Golub and LeVeque (1983), so that a large mean
        does not swamp a small spread.
        """
        counts = []
        total = 0
        mean = np.zeros(self.inputs + self.outputs)
        squares = np.zeros_like(mean)  # The sum of squared deviations from the mean.
        for count, block_mean, block_squares in self._moments_by_block():
            if not np.isfinite(block_squares).all():
                raise UserError("The training data hold NaN or infinite values. Leave those rows out.")
            difference = block_mean - mean
            weight = count / max(total + count, 1)
            mean = mean + difference * weight
            squares = squares + block_squares + difference**2 * total * weight
            counts.append(count)
            total += count
        if total == 0:
            raise UserError("There are no rows to train on. Add samples, or hold fewer out.")

        deviation = np.sqrt(squares / total)
        varies = deviation > _ROUNDING * abs(mean)
        return Summary(rows=np.array(counts), mean=mean, scale=np.where(varies, deviation, 1.0))

    def _moments_by_block(self) -> Iterable[Moments]:
        return self._map(self._reader, moments_of)

    @property
    def rows(self) -> int:
        """The number of rows in all blocks."""
        return int(self.summary.rows.sum())

    def sampled_rows(self, size: int, seed: int) -> Indices:
        """The numbers of up to `size` random rows. They do not depend on where blocks are cut."""
        random = np.random.default_rng(seed)
        return np.sort(random.choice(self.rows, min(size, self.rows), replace=False))

    def sample(self, size: int, seed: int) -> tuple[Array, Array]:
        """The inputs and targets of the rows that `sampled_rows` draws."""
        chosen = self.sampled_rows(size, seed)
        block_starts = np.cumsum(self.summary.rows) - self.summary.rows
        by_block = np.split(chosen, np.searchsorted(chosen, block_starts[1:]))
        within_blocks = [rows - start for rows, start in zip(by_block, block_starts, strict=True)]
        parts = list(self._map(self._reader, _take, each=within_blocks))
        return self._inputs_and_targets(np.concatenate(parts))

    def in_memory(self, max_rows: int, seed: int) -> tuple[Array, Array]:
        """For learners that cannot stream: all rows, or a sample of `max_rows` with a warning."""
        if self.rows > max_rows:
            log.warning(f"Fitting a random {max_rows:,} of the {self.rows:,} rows: see `max_rows`.")
        return self.sample(max_rows, seed)

    def shard(self, index: int, count: int) -> Shard:
        """One of `count` equal stretches of the rows, counted from 0, for a worker to read by itself."""
        start = self.rows * index // count
        stop = self.rows * (index + 1) // count
        block_stops = np.cumsum(self.summary.rows)
        block_starts = block_stops - self.summary.rows
        parts = []
        for number in np.flatnonzero((block_starts < stop) & (block_stops > start)):
            first = block_starts[number]
            parts.append((self._blocks[number], slice(max(start - first, 0), stop - first)))
        return Shard(start, stop, self.inputs, self.outputs, parts)

    def classes(self) -> list[int]:
        """The labels in the one column of targets, in rising order."""
        labels = np.unique(np.concatenate(list(self._map(self._reader, labels_in))))
        whole_numbers = (labels == np.round(labels)).all()
        if self.outputs != 1 or len(labels) < 2 or not whole_numbers:
            raise UserError("A classifier needs one column of whole numbers, with at least two different ones.")
        return [int(label) for label in labels]

    def _inputs_and_targets(self, rows: Rows) -> tuple[Rows, Rows]:
        return rows[:, : self.inputs], rows[:, self.inputs :]


@dataclass(frozen=True)
class Shard:
    """The rows from `start` up to `stop`. Each of the `parts` is a block, and which of its rows are among them."""

    start: int
    stop: int
    inputs: int
    outputs: int
    parts: list[tuple[Rows, slice]]

    def load(self) -> tuple[Array, Array]:
        """Its inputs and targets. They are filled a block at a time, so that no row is held twice."""
        x = np.empty((self.stop - self.start, self.inputs))
        y = np.empty((self.stop - self.start, self.outputs))
        filled = 0
        for block, wanted in self.parts:
            rows = _loaded(block)[wanted]
            places = slice(filled, filled + len(rows))
            x[places] = rows[:, : self.inputs]
            y[places] = rows[:, self.inputs :]
            filled += len(rows)
        return x, y


def labels_in(block: Array) -> Array:
    """The different values in a block's last column."""
    return np.unique(block[:, -1])


def _lengths_differ(x: Rows, y: Rows) -> bool:
    # Dask gives NaN for a length that it does not know yet.
    if math.isnan(x.shape[0]) or math.isnan(y.shape[0]):
        return False
    return x.shape[0] != y.shape[0]


def _numpy_blocks(x: Rows, y: Rows) -> list[Rows]:
    rows = np.hstack([x, y], dtype=np.float64)
    return np.split(rows, range(_NUMPY_BLOCK_ROWS, len(rows), _NUMPY_BLOCK_ROWS))


def _lazy_blocks(x: Rows, y: Rows) -> list[Rows]:
    import dask.array as da
    from dask.delayed import Delayed
    from dask.optimization import cull

    rows = da.concatenate([da.asarray(x), da.asarray(y)], axis=1, allow_unknown_chunksizes=True)
    whole_rows = rows.astype(np.float64).rechunk({1: -1})
    blocks = whole_rows.to_delayed().ravel()
    # Each comes with the graph of all, which would then travel with every task.
    graph = dict(blocks[0].dask)
    return [Delayed(block.key, cull(graph, [block.key])[0]) for block in blocks]


def _loaded(block: Rows) -> Array:
    if is_lazy(block):
        return block.compute(scheduler="synchronous")
    return block


def _on_block(function: Callable[..., Result], item: tuple[Any, ...]) -> Result:
    """The item is a block's number, the block, and any argument of its own."""
    _, block, *own = item
    return function(_loaded(block), *own)


def _block_name(item: tuple[Any, ...]) -> str:
    return f"block {item[0]} of the training rows"


def moments_of(block: Array) -> Moments:
    """A block's length, and each column's mean and sum of squared deviations."""
    with np.errstate(invalid="ignore"):
        mean = block.sum(axis=0) / max(len(block), 1)
        squares = ((block - mean) ** 2).sum(axis=0)
    return len(block), mean, squares


def _take(block: Array, rows: Indices) -> Array:
    return block[rows]
