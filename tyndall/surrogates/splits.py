"""Splits by a row's identity alone, so that it stays on its side as a database grows."""

from __future__ import annotations

import numpy as np
import pandas as pd

from tyndall.surrogates.arrays import AnyArray, Array, Indices
from tyndall.surrogates.base import Rows, is_lazy

_MANTISSA_BITS = 53


def held_out(keys: Rows, fraction: float, seed: int | Rows = 0) -> Rows:
    """Choose the rows to keep from training, by a hash of their keys.

    A row's side depends only on its key and the seed, and not on which other rows there are.

    Args:
        keys: a number, date or name for each row, as a NumPy or Dask array. Rows with one key
            stay together, so give a day, site or series to split by group.
        fraction: the probability, from 0 to 1, that a key is held out.
        seed: another seed gives an independent split. Rows of several databases can each bring
            their own, in an array like `keys`.

    Returns:
        A mask that is True for the rows held out. It is lazy if `keys` is.

    Example:
        >>> import numpy as np
        >>> np.flatnonzero(held_out(np.arange(40), 0.2)).tolist()
        [20, 30]
        >>> np.flatnonzero(held_out(np.arange(53), 0.2)).tolist()
        [20, 30, 50, 51, 52]
    """
    if is_lazy(keys):
        return keys.map_blocks(_uniform_hash, seed, meta=np.empty(0)) < fraction
    return _uniform_hash(keys, seed) < fraction


def fold_of(keys: AnyArray, folds: int, seed: int = 0) -> Indices:
    """Each row's fold for cross-validation, counted from 0. Rows with one key share a fold."""
    return (_uniform_hash(keys, seed) * folds).astype(np.int64)


def _uniform_hash(keys: AnyArray, seed: int | AnyArray) -> Array:
    """A number in [0, 1) for each key.

    pandas' hash is the same on all machines and in all releases, and a test pins it.
    """
    unsalted = pd.util.hash_array(_in_standard_type(np.asarray(keys)))
    hashes = pd.util.hash_array(unsalted ^ _salts(seed))
    top_bits = hashes >> np.uint64(64 - _MANTISSA_BITS)
    return top_bits / 2.0**_MANTISSA_BITS


def _salts(seeds: int | AnyArray) -> AnyArray:
    """64 random bits for each seed."""
    distinct, places = np.unique(seeds, return_inverse=True)
    salts = [np.random.SeedSequence(int(seed)).generate_state(1, np.uint64)[0] for seed in distinct]
    return np.array(salts, np.uint64)[places]


def _in_standard_type(keys: AnyArray) -> AnyArray:
    """One type for each kind of key, so that its hash does not depend on how it was stored."""
    match keys.dtype.kind:
        case "i" | "u" | "b":
            return keys.astype(np.uint64)
        case "f":
            return keys.astype(np.float64)
        case "M":
            return keys.astype("datetime64[ns]")
        case _:
            return keys.astype(object)
