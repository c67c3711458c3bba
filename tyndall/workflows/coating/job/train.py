"""Fitting and scoring the slab surrogate. The database is streamed, never loaded."""

from collections.abc import Callable
from pathlib import Path

import dask.array as da
import numpy as np

from tyndall.kernels.arrays import Array
from tyndall.surrogates.data.scores import absolute_errors
from tyndall.surrogates.mlp import MLP
from tyndall.surrogates.splits import held_out
from tyndall.workflows.coating.job.settings import SlabStage
from tyndall.workflows.coating.predictor import (
    INPUTS,
    OUTPUTS,
    SlabNotes,
    Surrogate,
    features,
    load_surrogate,
    targets,
)

_TRAINING_ROWS_SCORED = 50_000


def train_surrogate(stage: SlabStage, folder: Path) -> None:
    """Fit the network to the rows that are not held out, and store it with its range and errors."""
    rows, is_held_out = labelled_rows(stage)
    box = stage.job.database.box
    surrogate = Surrogate(_fit(stage, rows[~is_held_out]), box)

    first = slice(_TRAINING_ROWS_SCORED)
    errors = {
        "held out": _errors(surrogate, rows[is_held_out]),
        "training": _errors(surrogate, rows[first][~is_held_out[first]]),
    }
    notes = SlabNotes(features="coating-1", box=box.model_dump(exclude_none=True), errors=errors)
    surrogate.model.save(folder, notes.stored())


def labelled_rows(stage: SlabStage) -> tuple[da.Array, da.Array]:
    """Rows of `INPUTS` then `OUTPUTS`, and whether each is held out."""
    columns = [stage.rows[name].data for name in (*INPUTS, *OUTPUTS)]
    rows = da.stack(columns, axis=1).rechunk({1: -1})
    keys = stage.rows["row_key"].data
    return rows, held_out(keys, stage.job.train.holdout, stage.job.database.seed)


def _fit(stage: SlabStage, rows: da.Array) -> MLP:
    from tyndall.surrogates.training.mlp import fit_mlp  # The report needs no JAX.

    settings = stage.job.train
    earlier = None
    if settings.start_from:
        earlier = load_surrogate(settings.start_from).model
    assert earlier is None or isinstance(earlier, MLP)
    return fit_mlp(
        _by_block(lambda slabs, _: features(slabs), rows),
        _by_block(targets, rows),
        settings,
        softmax=True,
        start_from=earlier,
        checkpoints=stage.checkpoints,
        progress=stage.progress,
    )


def _errors(surrogate: Surrogate, rows: da.Array) -> dict[str, float] | None:
    residuals = _by_block(lambda slabs, labels: surrogate.evaluate(slabs) - labels, rows)
    return absolute_errors(residuals)


def _by_block(function: Callable[[Array, Array], Array], rows: da.Array) -> da.Array:
    """`function(slabs, labels)` on each block of `labelled_rows`, lazily."""

    def apply(block: Array) -> Array:
        slabs, labels = np.hsplit(block, [len(INPUTS)])
        return function(slabs, labels)

    empty = apply(np.empty((0, len(INPUTS) + len(OUTPUTS))))
    chunks = (rows.chunks[0], (empty.shape[1],))
    return rows.map_blocks(apply, chunks=chunks, meta=empty)
