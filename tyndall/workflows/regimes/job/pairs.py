"""Reading the finalized pairs a slice at a time, so that memory does not grow with them."""

from collections.abc import Iterator, Sequence
from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

from tyndall.kernels.arrays import Array
from tyndall.surrogates.base import Rows
from tyndall.workflows.regimes.science.variables import Derived, features

_ROWS_AT_ONCE = 2**17


def slices(pairs: xr.Dataset, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
    """These columns of all retrievals, with or without a pair, in order."""
    for start in range(0, pairs.sizes["row"], _ROWS_AT_ONCE):
        yield pairs[list(columns)].isel(row=slice(start, start + _ROWS_AT_ONCE)).load().to_dataframe()


def count_paired(pairs: xr.Dataset) -> int:
    """How many retrievals have their predictors."""
    return sum(int((piece["gap"] == "").sum()) for piece in slices(pairs, ["gap"]))


def sample_paired(pairs: xr.Dataset, paired: int, max_rows: int) -> pd.DataFrame:
    """The `paired` retrievals in memory, or `max_rows` of them at even steps."""
    wanted = min(paired, max_rows)
    pieces = []
    passed = 0
    for piece in slices(pairs, [str(name) for name in pairs.data_vars]):
        with_pair = piece[piece["gap"] == ""]
        counted = passed + np.arange(len(with_pair) + 1)
        taken_by_then = counted * wanted // max(paired, 1)
        pieces.append(with_pair[np.diff(taken_by_then) > 0])
        passed += len(with_pair)
    return pd.concat(pieces)


def features_and_regimes(pairs: xr.Dataset, inputs: list[str], derived: Derived) -> tuple[Rows, Rows]:
    """The classifier's inputs and targets for all paired retrievals, as Dask arrays."""
    pairs = pairs.chunk(row=_ROWS_AT_ONCE)
    is_paired = pairs["gap"].data.map_blocks(np.equal, "", dtype=bool)
    predictors = da.stack([pairs[name].data for name in inputs], axis=1).rechunk({1: -1})
    to_features = partial(_feature_values, inputs, derived)
    no_rows = to_features(np.empty((0, len(inputs))))
    x = predictors.map_blocks(to_features, chunks=(predictors.chunks[0], no_rows.shape[1]), meta=no_rows)
    return x[is_paired], pairs["regime"].data[:, None][is_paired]


def _feature_values(inputs: list[str], derived: Derived, predictors: Array) -> Array:
    values, _ = features(predictors.astype(float), inputs, derived)
    return values
