"""Fitting and scoring the slab surrogate. The database is streamed, never loaded."""

from pathlib import Path

import dask.array as da
import numpy as np

from tyndall.surrogates.base import Rows
from tyndall.surrogates.mlp import MLP
from tyndall.surrogates.scores import absolute_errors
from tyndall.surrogates.splits import held_out
from tyndall.workflows.coating.surrogate import (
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


def train_surrogate(stage: Stage, folder: Path) -> None:
    from tyndall.surrogates.mlp_training import fit_mlp

    settings, box, split = stage.job.train, stage.job.database.box, len(INPUTS)
    earlier = load_surrogate(settings.start_from).model if settings.start_from else None
    assert earlier is None or isinstance(earlier, MLP)
    rows, held = table(stage)
    fitted = rows[~held]
    x = fitted[:, :split].map_blocks(
        features, chunks=(fitted.chunks[0], (features(np.ones((0, split))).shape[1],)), dtype=float
    )
    y = da.map_blocks(
        targets, fitted[:, :split], fitted[:, split:], chunks=(fitted.chunks[0], (len(OUTPUTS),)), dtype=float
    )
    model = fit_mlp(
        x, y, settings, shares=True, start_from=earlier, checkpoints=stage.checkpoints, progress=stage.progress
    )

    surrogate = Surrogate(model, box)
    samples = {"held out": rows[held], "training": rows[:_TRAINING_ROWS_SCORED][~held[:_TRAINING_ROWS_SCORED]]}
    scores = {
        name: absolute_errors(
            part.map_blocks(
                lambda b: surrogate.evaluate(b[:, :split]) - b[:, split:],
                chunks=(part.chunks[0], (len(OUTPUTS),)),
                dtype=float,
            )
        )
        for name, part in samples.items()
    }
    model.save(folder, {"features": FEATURE_SET, "box": box.model_dump(exclude_none=True), "errors": scores})
