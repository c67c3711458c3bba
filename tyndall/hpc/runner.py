"""Runs tasks here or on Dask workers. A task stores its own result, so nothing is lost with the driver."""

import errno
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

from tyndall.core.errors import RunError, passing_fault

if TYPE_CHECKING:
    from tyndall.hpc.cluster import Workers

_POLL_S = 0.5
_DEATHS = 4
_RETRY_PAUSES_S = (1.0, 5.0)


@dataclass(frozen=True)
class Task:
    """`name` is fit for a file name, and `inputs` tells a person what the task was given."""

    name: str
    inputs: str
    run: Callable[[], object]


@dataclass(frozen=True)
class Failure:
    """`passing` says that the machine was at fault, and not the task."""

    name: str
    inputs: str
    error: str
    traceback: str = ""
    passing: bool = False


def attempt(task: Task) -> Failure | None:
    """Run a task. Its failure is returned, so that the others go on, unless they would all fail alike."""
    try:
        task.run()
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            message = f"The disk is full ({error}). Finished blocks are safe: make room, and run the job again."
            raise RunError(message) from None
        description = f"{type(error).__name__}: {error}"
        passing = passing_fault(error) is not None
        return Failure(task.name, task.inputs, description, traceback.format_exc(), passing)
    return None


def run_tasks(tasks: Iterable[Task], workers: "Workers | None") -> Iterator[Failure | None]:
    """Yield each task's outcome as it ends. One that met a passing fault gets two more tries, after the others."""
    for pause_s in _RETRY_PAUSES_S:
        again = []
        for task, failure in _run_once(tasks, workers):
            if failure and failure.passing:
                again.append(task)
            else:
                yield failure
        if not again:
            return
        time.sleep(pause_s)
        tasks = again
    for _, failure in _run_once(tasks, workers):
        yield failure


def _run_once(tasks: Iterable[Task], workers: "Workers | None") -> Iterator[tuple[Task, Failure | None]]:
    if workers is None:
        return ((task, attempt(task)) for task in tasks)
    return _run_on(workers, iter(tasks))


def _run_on(workers: "Workers", tasks: Iterator[Task]) -> Iterator[tuple[Task, Failure | None]]:
    from distributed import KilledWorker

    running: dict[Any, Task] = {}
    ended: SimpleQueue = SimpleQueue()
    deaths: dict[str, int] = {}
    retries: list[Task] = []
    upcoming = next(tasks, None)

    def next_retry() -> Task | None:
        """A task's last try has no other retry beside it, so that it cannot be blamed for that one's crash."""
        if not retries:
            return None
        tries = [deaths[task.name] for task in (retries[-1], *running.values()) if task.name in deaths]
        return retries.pop() if len(tries) == 1 or max(tries) < _DEATHS - 1 else None

    try:
        while running or retries or upcoming:
            # A short queue keeps the driver and the scheduler small, however many blocks there are. A lost worker
            # takes its queue along, so while those tasks are retried there is none.
            slots = max(workers.slots(), 1)
            while len(running) < (slots if deaths else 2 * slots) and (task := next_retry() or upcoming):
                if task is upcoming:
                    upcoming = next(tasks, None)
                future = workers.submit(task.name, attempt, task)
                future.add_done_callback(ended.put)
                running[future] = task
            workers.supervise()
            try:
                future = ended.get(timeout=_POLL_S)
            except Empty:
                continue
            task = running.pop(future)
            try:
                outcome = future.result()
            except KilledWorker:
                deaths[task.name] = deaths.get(task.name, 0) + 1
                if deaths[task.name] < _DEATHS:
                    retries.append(task)
                    continue
                reason = f"{_DEATHS} workers died on it. It may need more memory or time than a worker has."
                outcome = Failure(task.name, task.inputs, reason)
            except CancelledError:
                raise RunError("The Dask scheduler went away. Finished blocks are safe: run the job again.") from None
            finally:
                future.release()  # Dask would compute a result again if it were still held when its worker went.
            deaths.pop(task.name, None)
            workers.progressed()
            yield task, outcome
    finally:
        for future in running:
            future.release()
