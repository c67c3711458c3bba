"""Fitting and scoring the slab surrogate. The database is streamed, never loaded."""

from collections.abc import Callable
from pathlib import Path

import dask.array as da
import numpy as np

from tyndall.surrogates.base import Rows
from tyndall.surrogates.data.scores import absolute_errors
from tyndall.surrogates.mlp import MLP
from tyndall.surrogates.splits import held_out
from tyndall.workflows.coating.predictor import (
    FEATURE_SET,
    INPUTS,
    OUTPUTS,
    Surrogate,
    features,
    load_surrogate,
    targets,
)
from tyndall.workflows.workflow import Stage

_TRAINING_ROWS_SCORED = 50_000


def table(stage: Stage) -> tuple[Rows, Rows]:
    """Rows of `INPUTS` then `OUTPUTS`, and whether each is held out."""
    columns = da.stack([stage.rows[name].data for name in (*INPUTS, *OUTPUTS)], axis=1).rechunk({1: -1})
    return columns, held_out(stage.rows["row_key"].data, stage.job.train.holdout, stage.job.database.seed)


def _by_block(function: Callable[[Rows, Rows], Rows], rows: Rows) -> Rows:
    """`function(inputs, outputs)` on each block of a table, lazily."""
    meta = function(np.empty((0, len(INPUTS))), np.empty((0, len(OUTPUTS))))
    chunks = (rows.chunks[0], (meta.shape[1],))
    return rows.map_blocks(lambda block: function(*np.hsplit(block, [len(INPUTS)])), chunks=chunks, meta=meta)


def train_surrogate(stage: Stage, folder: Path) -> None:
    from tyndall.surrogates.training.mlp import fit_mlp

    settings, box = stage.job.train, stage.job.database.box
    earlier = load_surrogate(settings.start_from).model if settings.start_from else None
    assert earlier is None or isinstance(earlier, MLP)
    rows, held = table(stage)
    fitted = rows[~held]
    x, y = _by_block(lambda slabs, _: features(slabs), fitted), _by_block(targets, fitted)
    model = fit_mlp(
        x, y, settings, shares=True, start_from=earlier, checkpoints=stage.checkpoints, progress=stage.progress
    )

    surrogate = Surrogate(model, box)
    samples = {"held out": rows[held], "training": rows[:_TRAINING_ROWS_SCORED][~held[:_TRAINING_ROWS_SCORED]]}
    scores = {
        name: absolute_errors(_by_block(lambda slabs, labels: surrogate.evaluate(slabs) - labels, part))
        for name, part in samples.items()
    }
    model.save(folder, {"features": FEATURE_SET, "box": box.model_dump(exclude_none=True), "errors": scores})
