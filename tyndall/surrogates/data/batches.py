"""Shuffled batches from arrays that may be far larger than memory."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tyndall.surrogates.data.blocks import Blocks, Summary

WINDOW_BYTES = 2**26
"""About how much training data is in memory at once."""


def shuffled(
    blocks: Blocks, summary: Summary, batch_size: int, seed: int, skip: int = 0
) -> Iterator[NDArray[np.float32]]:
    """Endless runs of standardised batches, each (batches, batch_size, columns), starting `skip` batches in.

    Every epoch deals the blocks at random into windows, and shuffles the rows within each window. The order
    depends only on the seed, so a resumed run sees what an unbroken one would have.
    """
    rows, columns = summary.rows, blocks.inputs + blocks.outputs
    count = min(-(-4 * columns * int(rows.sum()) // WINDOW_BYTES), len(blocks))
    loaded: tuple[list[int], NDArray] | None = None
    for epoch in range(2**62):
        order = np.random.default_rng([seed, epoch]).permutation(len(blocks))
        for number, members in enumerate(np.array_split(order, count)):
            size = int(rows[members].sum())
            batches = -(-size // batch_size)
            if skip >= batches:
                skip -= batches
                continue
            if loaded is None or loaded[0] != sorted(members):
                loaded = None  # Let the old window go before the next is read.
                standard = (((blocks[i] - summary.mean) / summary.scale).astype(np.float32) for i in sorted(members))
                loaded = sorted(members), np.concatenate(list(standard))
            picks = np.resize(np.random.default_rng([seed, epoch, number + 1]).permutation(size), (batches, batch_size))
            run = max(2**16 // batch_size, 1)
            for start in range(skip, batches, run):
                yield loaded[1][picks[start : start + run]]
            skip = 0


def in_batches(function: Callable[[NDArray], Any], rows: Any, size: int) -> NDArray:
    """Apply `function` to `size` rows at a time, of a NumPy or Dask array, and join the results."""
    starts = range(0, len(rows), size)
    batches = (np.asarray(rows[start : start + size]) for start in starts)
    return np.concatenate([np.asarray(function(batch)) for batch in batches])
