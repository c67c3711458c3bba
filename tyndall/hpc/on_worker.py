"""What a Dask worker does around a task."""

import os
import pickle
import socket
from collections.abc import Callable
from contextlib import ExitStack, chdir, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import cloudpickle
from distributed import get_worker
from distributed.utils import sync

from tyndall.core.errors import passing_fault
from tyndall.hpc.task import Failure, Outcome, Task, attempt


@dataclass(frozen=True)
class Unfit:
    """A worker's answer that it cannot work, whatever the task."""

    address: str
    reason: str


def work(task: Task, key: str, folder: Path, check: Callable[[], None] | None) -> None:
    """Try a task, and leave the answer with the scheduler, under `key`.

    An answer that waited here to be fetched would be lost if the next task killed this worker.
    """
    answer = cloudpickle.dumps(_answer(task, folder, check))
    worker = get_worker()
    sync(worker.loop, worker.scheduler.set_metadata, keys=[key], value=answer)


def _answer(task: Task, folder: Path, check: Callable[[], None] | None) -> Outcome | Unfit:
    """The task runs in the driver's working `folder`, so that relative paths mean what they do there.

    `check` raises if this worker is unfit. It is asked again after a failure, because a card that
    broke under a task is no fault of that task.
    """
    unfit = _unfitness(check)
    if unfit:
        return unfit
    with ExitStack() as stack:
        with suppress(FileNotFoundError, PermissionError):  # Absolute paths work on a node that lacks it.
            stack.enter_context(chdir(folder))
        outcome = attempt(task)
    if isinstance(outcome, Failure):
        return _unfitness(check) or outcome
    return outcome


def _unfitness(check: Callable[[], None] | None) -> Unfit | None:
    if check is None:
        return None
    try:
        check()
    except Exception as error:
        if not passing_fault(error):
            return Unfit(get_worker().address, f"On {_place()}: {error}")
    return None


def _place() -> str:
    host = socket.gethostname()
    cards = os.environ.get("CUDA_VISIBLE_DEVICES")
    if cards is None:
        return host
    return f"{host} with CUDA_VISIBLE_DEVICES={cards}"


def call_shared(key: str, item: object) -> object:
    """Call the function that `Workers.sharing` left with the scheduler."""
    return _shared_function(key)(item)


@lru_cache(maxsize=1)
def _shared_function(key: str) -> Callable[[Any], object]:
    worker = get_worker()
    return pickle.loads(sync(worker.loop, worker.scheduler.get_metadata, keys=[key]))
