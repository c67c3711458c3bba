"""Fitting and scoring the slab surrogate. The database is streamed, never loaded."""

from collections.abc import Callable, Iterator
from pathlib import Path

import dask.array as da
import numpy as np

from tyndall.kernels.arrays import Array
from tyndall.surrogates.data.scores import absolute_errors
from tyndall.surrogates.mlp import MLP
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
from tyndall.workflows.jobs.networks import train_network
from tyndall.workflows.jobs.problems import Regression
from tyndall.workflows.jobs.search.network import Network
from tyndall.workflows.jobs.splits import Split, split_rows

_TRAINING_ROWS_SCORED = 50_000


def train_surrogate(stage: SlabStage, folder: Path) -> None:
    """Fit the network to the training rows, and store it with its range and errors."""
    [network] = networks(stage)
    box = stage.job.database.box
    surrogate = Surrogate(train_network(stage, network), box)

    rows, split = labelled_rows(stage)
    first = slice(_TRAINING_ROWS_SCORED)
    errors = {
        "held out": _errors(surrogate, rows[split.test]),
        "validation": _errors(surrogate, da.from_array(_validation_rows(rows, split), chunks=-1)),
        "training": _errors(surrogate, rows[first][split.training[first]]),
    }
    notes = SlabNotes(features="coating-1", box=box.model_dump(exclude_none=True), errors=errors)
    surrogate.model.save(folder, notes.stored())


def networks(stage: SlabStage) -> Iterator[Network]:
    """The job's one network, with the rows that it learns from."""
    rows, split = labelled_rows(stage)
    training = rows[split.training]
    slabs, labels = np.hsplit(_validation_rows(rows, split), [len(INPUTS)])
    problem = Regression(
        x=_by_block(lambda slabs, _: features(slabs), training),
        y=_by_block(targets, training),
        keys=stage.rows["row_key"].data[split.training],
        validation=(features(slabs), targets(slabs, labels)),
        unit="slabs",
        softmax=True,
        start_from=_earlier_network(stage),
    )
    yield Network("network", problem, stage.job.train)


def labelled_rows(stage: SlabStage) -> tuple[da.Array, Split]:
    """Rows of `INPUTS` then `OUTPUTS`, and which of them train, validate and test."""
    columns = [stage.rows[name].data for name in (*INPUTS, *OUTPUTS)]
    rows = da.stack(columns, axis=1).rechunk({1: -1})
    settings = stage.job.train
    return rows, split_rows(stage, settings.holdout, settings.validation, enough=Regression.MOST_SCORED_ROWS)


def _validation_rows(rows: da.Array, split: Split) -> Array:
    """In memory. Only the blocks that have any are read."""
    return rows[da.flatnonzero(split.validation).compute()].compute()


def _earlier_network(stage: SlabStage) -> MLP | None:
    if not stage.job.train.start_from:
        return None
    earlier = load_surrogate(stage.job.train.start_from).model
    assert isinstance(earlier, MLP)
    return earlier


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
