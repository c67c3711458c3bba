"""The one way in which a job fits the LightGBM model that it stores."""

import logging
from collections.abc import Sequence
from pathlib import Path

from tyndall.core.errors import RunError
from tyndall.surrogates.arrays import Array
from tyndall.surrogates.base import Rows
from tyndall.surrogates.boosting import Boosting, BoostingSettings, Watch, fit_boosting, fit_sharded
from tyndall.surrogates.boosting_workers import LostWorkerError
from tyndall.surrogates.data.blocks import Blocks
from tyndall.workflows.workflow import Stage

log = logging.getLogger(__name__)

_TRIES = 3


def fit_trees(
    stage: Stage,
    x: Rows,
    y: Rows,
    settings: BoostingSettings,
    histories: Sequence[Path],
    validation: tuple[Array, Array] | None = None,
) -> Boosting:
    """Fit boosted trees, which record their history and go on after a kill. `Watch` explains the last two arguments.

    A `distributed` fit runs on the job's workers, or in this process if the job is serial.
    """
    watch = Watch(stage.checkpoints / "trees", histories, validation)
    if not settings.distributed:
        return fit_boosting(x, y, settings, watch=watch)

    blocks = Blocks(x, y, stage.spread)
    tries = 0
    while True:
        tries += 1
        try:
            with stage.cluster() as client:
                return fit_sharded(blocks, settings, client, watch)
        except LostWorkerError as error:
            if tries == _TRIES:
                remedy = "Finished work is safe. A shard of the rows must fit in a worker's `memory`."
                raise RunError(f"{error}. That was the last of {_TRIES} tries. {remedy}") from None
            log.warning("%s. It goes on from its last checkpoint.", error)


def in_one_process(settings: BoostingSettings) -> BoostingSettings:
    """The same settings, for a search's trial or any other fit to a sample."""
    return settings.model_copy(update={"distributed": False})
