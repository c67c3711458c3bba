"""How far predictions are from the truth."""

import math
from typing import NamedTuple

import dask
import numpy as np

from tyndall.surrogates.arrays import Array
from tyndall.surrogates.base import Rows, is_lazy


class _BlockErrors(NamedTuple):
    rows: int
    sum_of_absolutes: float
    sum_of_squares: float
    worst: float


def _block_errors(residuals: Array) -> _BlockErrors:
    absolute = abs(residuals)
    return _BlockErrors(
        rows=len(residuals),
        sum_of_absolutes=absolute.sum(),
        sum_of_squares=(residuals**2).sum(),
        worst=absolute.max(initial=0.0),
    )


def absolute_errors(residuals: Rows) -> dict[str, float] | None:
    """The `rows`, `mean`, `rms` and `worst` of (rows, outputs) residuals. No rows give None."""
    if is_lazy(residuals):
        blocks = residuals.rechunk({1: -1}).to_delayed().ravel()
        tasks = [dask.delayed(_block_errors)(block) for block in blocks]
        by_block = dask.compute(*tasks)
    else:
        by_block = (_block_errors(residuals),)

    rows, sums_of_absolutes, sums_of_squares, worst = np.array(by_block).T
    values = rows.sum() * residuals.shape[1]
    if values == 0:
        return None
    return {
        "rows": int(rows.sum()),
        "mean": float(sums_of_absolutes.sum() / values),
        "rms": math.sqrt(sums_of_squares.sum() / values),
        "worst": float(worst.max()),
    }
