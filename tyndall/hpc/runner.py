"""Runs tasks here or on Dask workers, and tries them again after a fault of the machine.

All work that tyndall hands to a cluster passes through `outcomes`: a database's blocks by way of
`run_tasks`, and calls that return something by way of `spread`.
"""

from __future__ import annotations

import math
import time
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from tyndall.hpc.backlog import Backlog
from tyndall.hpc.task import Failure, Outcome, Task, attempt

if TYPE_CHECKING:
    from tyndall.hpc.workers import Workers

__all__ = ["Failure", "Task", "outcomes", "run_tasks"]

_POLL_S = 0.5
_RETRY_PAUSES_S = (1.0, 5.0)


def run_tasks(tasks: Iterable[Task], workers: Workers | None) -> Iterator[Failure | None]:
    """For tasks that store their own results: yield each one's failure, or None, as it ends."""
    for outcome in outcomes(tasks, workers):
        if isinstance(outcome, Failure):
            yield outcome
        else:
            yield None


def outcomes(
    tasks: Iterable[Task],
    workers: Workers | None,
    ahead_per_slot: float = math.inf,
) -> Generator[Outcome, None, None]:
    """Yield each task's final outcome as it ends.

    A task that met a passing fault gets two more tries, after the others. One whose worker was lost
    goes to another.

    Args:
        tasks: taken a few at a time, as they are needed.
        workers: where they run. With None, in this process.
        ahead_per_slot: how far the work may run past the oldest unfinished task, in tasks for each
            worker. It bounds the memory of a caller that puts the outcomes in order.
    """
    backlog = Backlog(tasks, _RETRY_PAUSES_S)
    if workers is None:
        return _outcomes_here(backlog, ahead_per_slot)
    return _Dispatcher(workers, backlog, ahead_per_slot).outcomes()


def _outcomes_here(backlog: Backlog, most_ahead: float) -> Generator[Outcome, None, None]:
    while backlog:
        task = backlog.take(running=[], most_ahead=most_ahead)
        if task is None:
            time.sleep(_POLL_S)
            continue
        outcome = attempt(task)
        if backlog.settle(task, outcome):
            yield outcome


class _Dispatcher:
    """Feeds tasks to a cluster a few at a time, and sends again those whose worker was lost."""

    def __init__(self, workers: Workers, backlog: Backlog, ahead_per_slot: float) -> None:
        self.workers = workers
        self.backlog = backlog
        self.ahead_per_slot = ahead_per_slot
        self.running: dict[Future, Task] = {}
        self.ended: SimpleQueue[Future] = SimpleQueue()

    def outcomes(self) -> Generator[Outcome, None, None]:
        """Each task's final outcome, as it ends."""
        self.workers.progressed()  # The time since their last work was no stall.
        try:
            while self.backlog:
                self._fill_queue()
                self.workers.supervise()
                try:
                    future = self.ended.get(timeout=_POLL_S)
                except Empty:
                    continue
                task = self.running.pop(future)
                outcome = self._outcome(task, future)
                if outcome is None:
                    continue
                if self.backlog.settle(task, outcome):
                    yield outcome
                self.workers.progressed()
        finally:
            for future in self.running:
                future.cancel()

    def _fill_queue(self) -> None:
        # A short queue keeps the driver and the scheduler small, however many tasks there are.
        # A lost worker takes its queue along, so while those tasks are retried there is none.
        slots = max(self.workers.slots(), 1)
        most_running = slots if self.backlog.has_suspects else 2 * slots
        while len(self.running) < most_running:
            task = self.backlog.take(self.running.values(), self.ahead_per_slot * slots)
            if task is None:
                return
            future = self.workers.submit(task)
            future.add_done_callback(self.ended.put)
            self.running[future] = task

    def _outcome(self, task: Task, future: Future) -> Outcome | None:
        """None if the worker let the task down, and another is to have it."""
        from distributed import KilledWorker

        from tyndall.hpc.on_worker import Unfit

        try:
            outcome = future.result()
        except KilledWorker:
            return self.backlog.note_death(task)
        if isinstance(outcome, Unfit):
            self.workers.retire(outcome)
            self.backlog.put_back(task)
            return None
        return outcome
