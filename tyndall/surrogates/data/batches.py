"""Working on a batch of rows at a time."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from tyndall.surrogates.arrays import AnyArray, Indices
from tyndall.surrogates.base import Rows


def in_batches(function: Callable[[AnyArray], ArrayLike], rows: Rows, size: int) -> AnyArray:
    """Apply `function` to `size` rows at a time, of a NumPy or Dask array, and join the results."""
    starts = range(0, len(rows), size)
    batches = (np.asarray(rows[start : start + size]) for start in starts)
    return np.concatenate([np.asarray(function(batch)) for batch in batches])


def padded(rows: AnyArray, size: int) -> AnyArray:
    """`rows`, repeated until there are `size`. JAX would compile again for each new shape."""
    return np.resize(rows, (size, *rows.shape[1:]))


def batch_count(rows: int, size: int) -> int:
    """How many batches of `size` it takes to see every row."""
    return math.ceil(rows / size)


def shuffled_batches(rows: int, size: int, random: np.random.Generator) -> Indices:
    """(batches, size) row numbers in random order. The first few also fill up the last batch."""
    return np.resize(random.permutation(rows), (batch_count(rows, size), size))
