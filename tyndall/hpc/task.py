"""A task, and the ways in which one try at it can end."""

import errno
import traceback
from collections.abc import Callable
from dataclasses import dataclass

from tyndall.core.errors import RunError, UserError, passing_fault


@dataclass(frozen=True)
class Task:
    """A piece of work that can safely be run twice.

    Attributes:
        name: fit for a file name, and unlike that of the tasks beside it.
        inputs: tells a person what the task was given.
        run: does the work. It stores its result, or returns it.
    """

    name: str
    inputs: str
    run: Callable[[], object]


@dataclass(frozen=True)
class Success:
    """What the task of that name returned."""

    name: str
    value: object


@dataclass(frozen=True)
class Failure:
    """Why a task failed.

    Attributes:
        name: the task's.
        inputs: the task's.
        error: the exception's type and message.
        traceback: where it was raised.
        passing: the machine was at fault, and not the task.
        mistake: the message alone, if the user was at fault.
    """

    name: str
    inputs: str
    error: str
    traceback: str = ""
    passing: bool = False
    mistake: str | None = None


Outcome = Success | Failure


def attempt(task: Task) -> Outcome:
    """Run a task. Its failure is returned, so that the others go on, unless the disk is full."""
    try:
        return Success(task.name, task.run())
    except Exception as error:
        stop_if_disk_is_full(error)
        passing = passing_fault(error) is not None
        mistake = None
        if isinstance(error, UserError) and not passing:
            mistake = str(error)
        return Failure(
            name=task.name,
            inputs=task.inputs,
            error=f"{type(error).__name__}: {error}",
            traceback=traceback.format_exc(),
            passing=passing,
            mistake=mistake,
        )


def stop_if_disk_is_full(error: Exception) -> None:
    """Raise a `RunError` if that is what `error` says. Every other task would meet it too."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        remedy = "Finished work is safe: make room, and run the command again."
        raise RunError(f"The disk is full ({error}). {remedy}") from None
