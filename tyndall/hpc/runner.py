"""Runs tasks here or on Dask workers, and tries them again after a fault of the machine.

A task stores its own result, so nothing is lost with the driver.
"""

from __future__ import annotations

import errno
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from tyndall.core.errors import RunError, passing_fault

if TYPE_CHECKING:
    from distributed import Future

    from tyndall.hpc.workers import Workers

_POLL_S = 0.5
_MAX_DEATHS = 4  # Workers that may die on one task before it counts as failed.
_RETRY_PAUSES_S = (1.0, 5.0)


@dataclass(frozen=True)
class Task:
    """A piece of work that can safely be run twice.

    Attributes:
        name: fit for a file name.
        inputs: tells a person what the task was given.
        run: does the work, and stores its result.
    """

    name: str
    inputs: str
    run: Callable[[], object]


@dataclass(frozen=True)
class Failure:
    """Why a task failed. `passing` says that the machine was at fault, and not the task."""

    name: str
    inputs: str
    error: str
    traceback: str = ""
    passing: bool = False


def attempt(task: Task) -> Failure | None:
    """Run a task. Its failure is returned, so that the others go on, unless the disk is full."""
    try:
        task.run()
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            remedy = "Finished blocks are safe: make room, and run the job again."
            raise RunError(f"The disk is full ({error}). {remedy}") from None
        return Failure(
            name=task.name,
            inputs=task.inputs,
            error=f"{type(error).__name__}: {error}",
            traceback=traceback.format_exc(),
            passing=passing_fault(error) is not None,
        )
    return None


def run_tasks(tasks: Iterable[Task], workers: Workers | None) -> Iterator[Failure | None]:
    """Yield each task's outcome as it ends: its failure, or None.

    A task that met a passing fault gets two more tries, after the others.
    """
    for pause_s in _RETRY_PAUSES_S:
        to_retry = []
        for task, failure in _run_once(tasks, workers):
            if failure and failure.passing:
                to_retry.append(task)
            else:
                yield failure
        if not to_retry:
            return
        time.sleep(pause_s)
        tasks = to_retry
    for _, failure in _run_once(tasks, workers):
        yield failure


def _run_once(
    tasks: Iterable[Task],
    workers: Workers | None,
) -> Iterator[tuple[Task, Failure | None]]:
    if workers is None:
        return ((task, attempt(task)) for task in tasks)
    return _Dispatcher(workers, iter(tasks)).outcomes()


class _Dispatcher:
    """Feeds tasks to a cluster a few at a time, and sends again those whose worker died."""

    def __init__(self, workers: Workers, tasks: Iterator[Task]) -> None:
        self.workers = workers
        self.tasks = tasks
        self.upcoming = next(tasks, None)
        self.running: dict[Future, Task] = {}
        self.ended: SimpleQueue[Future] = SimpleQueue()
        self.retries: list[Task] = []
        self.deaths: Counter[str] = Counter()  # By name, for tasks that have no outcome yet.

    def outcomes(self) -> Iterator[tuple[Task, Failure | None]]:
        """Each task with its failure or None, as it ends."""
        from distributed import KilledWorker

        try:
            while self.running or self.retries or self.upcoming:
                self._fill_queue()
                self.workers.supervise()
                try:
                    future = self.ended.get(timeout=_POLL_S)
                except Empty:
                    continue
                task = self.running.pop(future)
                try:
                    failure = _outcome(future)
                except KilledWorker:
                    self.deaths[task.name] += 1
                    if self.deaths[task.name] < _MAX_DEATHS:
                        self.retries.append(task)
                        continue
                    failure = _too_many_deaths(task)
                self.deaths.pop(task.name, None)
                self.workers.progressed()
                yield task, failure
        finally:
            for future in self.running:
                future.release()

    def _fill_queue(self) -> None:
        # A short queue keeps the driver and the scheduler small, however many blocks there are.
        # A lost worker takes its queue along, so while those tasks are retried there is none.
        slots = max(self.workers.slots(), 1)
        most_running = slots if self.deaths else 2 * slots
        while len(self.running) < most_running:
            task = self._next_task()
            if task is None:
                return
            future = self.workers.submit(task.name, attempt, task)
            future.add_done_callback(self.ended.put)
            self.running[future] = task

    def _next_task(self) -> Task | None:
        if self.retries and self._may_retry(self.retries[-1]):
            return self.retries.pop()
        task = self.upcoming
        if task is not None:
            self.upcoming = next(self.tasks, None)
        return task

    def _may_retry(self, task: Task) -> bool:
        """A last try has no other retry beside it, or it could fail for that one's crash."""
        running_retries = [other for other in self.running.values() if other.name in self.deaths]
        if not running_retries:
            return True
        most_deaths = max(self.deaths[each.name] for each in [task, *running_retries])
        return most_deaths < _MAX_DEATHS - 1


def _outcome(future: Future) -> Failure | None:
    try:
        return future.result()
    except CancelledError:
        remedy = "Finished blocks are safe: run the job again."
        raise RunError(f"The Dask scheduler went away. {remedy}") from None
    finally:
        future.release()  # Dask would compute a result again if it were held when its worker went.


def _too_many_deaths(task: Task) -> Failure:
    reason = f"{_MAX_DEATHS} workers died on it. It may need more memory or time than a worker has."
    return Failure(task.name, task.inputs, reason)
