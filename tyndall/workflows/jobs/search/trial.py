"""Training one leg of one trial, in whichever process is given it."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace

import dask

from tyndall.core.errors import UserError
from tyndall.core.progress import silent
from tyndall.core.spread import here
from tyndall.surrogates.history import History
from tyndall.surrogates.training.monitor import DivergedError
from tyndall.workflows.jobs.search.board import Board, Leg, Plan, Result
from tyndall.workflows.jobs.search.network import Network
from tyndall.workflows.jobs.search.progress import as_text
from tyndall.workflows.workflow import Stage


class Trainer:
    """Call it with a leg, to train that and store its result. It travels to a worker without any rows.

    The worker asks the workflow for the network's rows, and keeps one network's at a time.
    """

    def __init__(self, stage: Stage, plan: Plan) -> None:
        self._stage = replace(stage, spread=here, cluster=nullcontext, progress=silent)
        self._plan = plan
        self._board = Board(stage.checkpoints)
        self._network: Network | None = None

    def __call__(self, leg: Leg) -> None:
        if self._board.result(leg) is not None:
            return
        # On a worker, Dask would otherwise hand the reading of rows to the cluster, which is busy with trials.
        with dask.config.set(scheduler="synchronous"):
            try:
                error = self._train(leg)
            except DivergedError:
                error = None
        self._board.report(leg, Result(error))

    def describe(self, leg: Leg) -> str:
        """Which trial that is, for a message."""
        settings = as_text(self._plan.candidates[leg.trial])
        return f'trial {leg.trial + 1} of the search "{self._plan.networks[leg.network]}" ({settings})'

    def _train(self, leg: Leg) -> float | None:
        """The validation error at the end of the leg, or None if it is not finite."""
        network = self._network_named(self._plan.networks[leg.network])
        settings = network.settings.model_copy(update=self._plan.candidates[leg.trial])
        share = self._plan.shares[leg.rung]
        history = self._board.history_file(leg)
        with _resuming_quietly():
            network.problem.fit(settings, self._board.state_folder(leg), silent, history=history, stop_at=share)

        error = History.read(history).point_at(share).validation_error
        if error is None:
            problem = f'"{network.name}" has no validation rows on which to compare the trials'
            raise UserError(f"{self._stage.job.path}: train.search: {problem}. Add rows, or leave the search out.")
        if not math.isfinite(error):
            return None
        return error

    def _network_named(self, name: str) -> Network:
        if self._network is None or self._network.name != name:
            self._network = None  # Let its rows go before the next are read.
            networks = self._stage.job.workflow.networks
            assert networks is not None
            self._network = next(each for each in networks(self._stage) if each.name == name)
        return self._network


@contextmanager
def _resuming_quietly() -> Iterator[None]:
    """Every rung but the first goes on from a checkpoint, which the training would announce as if after a kill."""
    log = logging.getLogger("tyndall.surrogates.training")
    level = log.level
    log.setLevel(logging.WARNING)
    try:
        yield
    finally:
        log.setLevel(level)
