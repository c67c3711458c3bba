"""How far predictions are from the truth."""

import dask
import numpy as np
from numpy.typing import NDArray

from tyndall.surrogates.base import Rows, is_lazy


def _sums(residuals: NDArray) -> tuple[int, float, float, float]:
    return len(residuals), abs(residuals).sum(), (residuals**2).sum(), abs(residuals).max(initial=0.0)


def absolute_errors(residuals: Rows) -> dict[str, float] | None:
    """The mean, root-mean-square and worst of (rows, outputs) residuals, or None if there are no rows."""
    if is_lazy(residuals):
        sums = dask.compute(*map(dask.delayed(_sums), residuals.rechunk({1: -1}).to_delayed().ravel()))
    else:
        sums = (_sums(residuals),)
    rows, total, squares, worst = np.array(sums).T
    if not (count := rows.sum() * residuals.shape[1]):
        return None
    errors = {"mean": total.sum() / count, "rms": np.sqrt(squares.sum() / count), "worst": worst.max()}
    return {"rows": int(rows.sum())} | {name: float(value) for name, value in errors.items()}
