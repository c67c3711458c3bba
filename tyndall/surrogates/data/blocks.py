"""Training data a block at a time, from NumPy or Dask arrays, so that it need never be in memory whole."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import dask
import numpy as np
from numpy.typing import NDArray

from tyndall.core.errors import UserError
from tyndall.surrogates.base import Rows, is_lazy

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger(__name__)

_NUMPY_BLOCK_ROWS = 2**16


@dataclass(frozen=True)
class Summary:
    """Rows by block, and each column's mean and standard deviation. A constant column gets a deviation of 1."""

    rows: NDArray[np.int64]
    mean: NDArray[np.float64]
    scale: NDArray[np.float64]


class Blocks:
    """Inputs and targets side by side. Dask blocks may be of unknown length, as after a mask.

    With a `client`, work on the blocks runs on its workers.
    """

    def __init__(self, x: Rows, y: Rows, client: "Client | None" = None) -> None:
        if x.ndim != 2 or y.ndim != 2 or abs(x.shape[0] - y.shape[0]) > 0:
            raise UserError(f"Inputs and targets must be (rows, columns) with equal rows, not {x.shape} and {y.shape}.")
        self.inputs, self.outputs, self.client = x.shape[1], y.shape[1], client
        if is_lazy(x) or is_lazy(y):
            import dask.array as da

            both = da.concatenate([da.asarray(x), da.asarray(y)], axis=1, allow_unknown_chunksizes=True)
            self._blocks = both.astype(np.float64).rechunk({1: -1}).to_delayed().ravel().tolist()
        else:
            both = np.hstack([x, y], dtype=np.float64)
            self._blocks = np.split(both, range(_NUMPY_BLOCK_ROWS, len(both), _NUMPY_BLOCK_ROWS))

    def __len__(self) -> int:
        return len(self._blocks)

    def __getitem__(self, index: int) -> NDArray[np.float64]:
        block = self._blocks[index]
        return block.compute(scheduler="synchronous") if is_lazy(block) else block

    def map(self, function: Callable[..., Any], *shared: Any, each: Sequence[Any] | None = None) -> Iterator[Any]:
        """`function(block, *shared)` for every block, in order. With `each`, a block's own item comes last."""
        own = [() if each is None else (each[i],) for i in range(len(self))]
        if self.client is None:
            yield from (function(self[i], *shared, *own[i]) for i in range(len(self)))
            return
        shared = tuple(dask.delayed(value, traverse=False) for value in shared)
        tasks = [dask.delayed(function)(block, *shared, *item) for block, item in zip(self._blocks, own, strict=True)]
        window = 4 * max(sum(self.client.nthreads().values()), 1)  # So that results do not pile up.
        for start in range(0, len(tasks), window):
            yield from dask.compute(*tasks[start : start + window], scheduler=self.client)

    @cached_property
    def summary(self) -> Summary:
        """One pass, merging the blocks' moments so that a large mean does not swamp a small spread."""
        rows, total = [], 0
        mean, squares = np.zeros((2, self.inputs + self.outputs))
        for count, block_mean, block_squares in self.map(_moments):
            if not np.isfinite(block_squares).all():
                raise UserError("The training data hold NaN or infinite values. Leave those rows out.")
            shift, share = block_mean - mean, count / max(total + count, 1)
            mean, squares = mean + shift * share, squares + block_squares + shift**2 * total * share
            rows.append(count)
            total += count
        if not total:
            raise UserError("There are no rows to train on. Add samples, or hold fewer out.")
        scale = np.sqrt(squares / total)
        return Summary(np.array(rows), mean, np.where(scale > 1e-12 * abs(mean), scale, 1.0))

    @property
    def rows(self) -> int:
        return int(self.summary.rows.sum())

    def picks(self, size: int, seed: int) -> NDArray[np.int64]:
        """The numbers of up to `size` rows, drawn evenly from all blocks, however those are cut or sorted."""
        return np.sort(np.random.default_rng(seed).choice(self.rows, min(size, self.rows), replace=False))

    def sample(self, size: int, seed: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Inputs and targets of the rows that `picks` draws."""
        edges, picks = np.r_[0, np.cumsum(self.summary.rows)], self.picks(size, seed)
        groups = np.split(picks, np.searchsorted(picks, edges[1:-1]))
        both = np.concatenate(list(self.map(_take, each=[g - first for g, first in zip(groups, edges, strict=False)])))
        return both[:, : self.inputs], both[:, self.inputs :]

    def in_memory(self, max_rows: int, seed: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """For learners that cannot stream: all rows, or a sample if there are too many, and then say so."""
        if self.rows > max_rows:
            log.warning("Fitting a random %s of the %s rows: see `max_rows`.", f"{max_rows:,}", f"{self.rows:,}")
        return self.sample(max_rows, seed)

    def dealt(self) -> tuple[Rows, Rows]:
        """Inputs and targets with one block on each worker, dealt like cards so that all blocks are alike."""
        import dask.array as da

        assert self.client is not None
        workers, hands = list(self.client.nthreads())[: int(self.summary.rows.max())], []
        for seat, worker in enumerate(workers):
            cards = [dask.delayed(_deal)(block, seat, len(workers)) for block in self._blocks]
            rows = sum(len(range(seat, count, len(workers))) for count in self.summary.rows)
            hand = self.client.compute(dask.delayed(np.concatenate)(cards), workers=[worker], allow_other_workers=True)
            hands.append(da.from_delayed(hand, (rows, self.inputs + self.outputs), np.float64))
        both = da.concatenate(hands)
        return both[:, : self.inputs], both[:, self.inputs :]

    def classes(self) -> list[int]:
        """The labels in the one column of targets."""
        labels = np.unique(np.concatenate(list(self.map(labels_in))))
        if self.outputs != 1 or len(labels) < 2 or (labels != np.round(labels)).any():
            raise UserError("A classifier needs one column of whole numbers, with at least two different ones.")
        return [int(label) for label in labels]


def _moments(block: NDArray) -> tuple[int, NDArray, NDArray]:
    with np.errstate(invalid="ignore"):
        mean = block.sum(axis=0) / max(len(block), 1)
        return len(block), mean, ((block - mean) ** 2).sum(axis=0)


def _take(block: NDArray, rows: NDArray) -> NDArray:
    return block[rows]


def _deal(block: NDArray, seat: int, seats: int) -> NDArray:
    return block[np.argsort(block[:, -1], kind="stable")[seat::seats]]


def labels_in(block: NDArray) -> NDArray:
    return np.unique(block[:, -1])
