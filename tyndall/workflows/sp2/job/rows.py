"""A task's particles: a sample of them in memory, or all of them as Dask arrays."""

import dask
import dask.array as da
import xarray as xr

from tyndall.surrogates.base import Rows
from tyndall.surrogates.splits import held_out
from tyndall.workflows.sp2.science.particles import Columns
from tyndall.workflows.sp2.science.windows import Task

_SAMPLING_SEED = 10**6  # Far from the seeds of the splits, so that the sample is independent of them.


def sample_particles(rows: xr.Dataset, task: Task, usable: int, max_rows: int) -> Columns:
    """The task's usable particles in memory, or an even sample of about `max_rows` of them."""
    keep = task.usable(rows).data
    if usable > max_rows:
        keep = keep & held_out(rows["row_key"].data, max_rows / usable, seed=_SAMPLING_SEED)
    needed = {*task.inputs, *task.outputs, *task.limits, "row_key", "diameter_nm", "block", "unseen"}
    lazy = {name: rows[name].data[keep] for name in needed if name in rows.variables}
    (loaded,) = dask.compute(lazy)
    return loaded


def inputs_and_targets(rows: xr.Dataset, task: Task, chosen: Rows) -> tuple[Rows, Rows]:
    """The chosen rows' windows, and the logarithms of their labels, as Dask arrays."""
    x = da.hstack([rows[window].data for window in task.inputs]).rechunk({1: -1})
    labels = da.stack([rows[label].data for label in task.outputs], axis=1).rechunk({1: -1})
    return x[chosen], da.log(labels[chosen].astype(float))
