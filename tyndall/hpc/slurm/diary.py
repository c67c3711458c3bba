"""What a batch process was doing when it died.

A process cannot report its own crash. So it appends `start TASK` to a file of its own before each
task, and `end TASK` after it. If it ends in between, its script adds `died STATUS` and starts it
again. A task with a start and nothing more was cut off with its whole job, as by the walltime.
A process that is unfit for any task, as one without its GPU is, writes `retired`.
"""

import os
import shlex
import signal
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from tyndall.hpc.runner import Task

_PATH_VARIABLE = "TYNDALL_DIARY"
_SIGNALLED = 128  # The shell adds this to the number of the signal that ended a process.


@dataclass
class Diary:
    """One process's file, as it was when it was read.

    Attributes:
        path: the file.
        ended: the names of the tasks that ran to their end, well or badly.
        deaths: the exit status of the process, for each task that it died on.
        unfinished: the task that was started last, if nothing more is known of it.
        retired: whether the process gave up its tasks.
    """

    path: Path
    ended: set[str] = field(default_factory=set)
    deaths: dict[str, int] = field(default_factory=dict)
    unfinished: str | None = None
    retired: bool = False

    def noting(self, task: Task) -> Task:
        """The same task, with its start and its end written down."""
        return replace(task, run=partial(self._run, task.name, task.run))

    def retire(self) -> None:
        """Write down that this process leaves the rest of its tasks to others."""
        self._append("retired")

    def _run(self, name: str, run: Callable[[], object]) -> None:
        self._append(f"start {name}")
        try:
            run()
        except Exception:  # A task that calls `exit` has killed its process, and gets no end.
            self._append(f"end {name}")
            raise
        self._append(f"end {name}")

    def _append(self, line: str) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(line + "\n")


def read(path: Path) -> Diary:
    """The diary in that file, which need not exist yet."""
    diary = Diary(path)
    if not path.exists():
        return diary
    for line in path.read_text(encoding="utf-8").splitlines():
        event, _, subject = line.partition(" ")
        if event == "start":
            diary.unfinished = subject
            continue
        if event == "end":
            diary.ended.add(subject)
        if event == "retired":
            diary.retired = True
        if event == "died" and diary.unfinished:
            diary.deaths[diary.unfinished] = int(subject)
        diary.unfinished = None
    return diary


def own() -> Diary:
    """The diary of this process, which a `restarting_function` has started."""
    return read(Path(os.environ[_PATH_VARIABLE]))


def in_folder(folder: Path) -> list[Diary]:
    """The diaries of all the processes of an array."""
    return [read(path) for path in folder.glob("*")]


def describe_death(status: int) -> str:
    """What an exit status says about a process that ended in the middle of a task."""
    if status == _SIGNALLED + signal.SIGKILL:
        return "Its process died on it, of SIGKILL. It may need more `memory`."
    if status - _SIGNALLED in set(signal.Signals):
        return f"Its process died on it, of {signal.Signals(status - _SIGNALLED).name}."
    return f"Its process died on it, with exit status {status}."


def restarting_function(name: str, command: str, folder: Path) -> list[str]:
    """The lines of a bash function that runs `command` until it no longer dies in a task.

    The function's argument names the diary in `folder`. SIGTERM is Slurm ending the whole job.
    """
    terminated = _SIGNALLED + signal.SIGTERM
    path = f'"${_PATH_VARIABLE}"'
    return [
        f"{name}() {{",
        f"    export {_PATH_VARIABLE}={shlex.quote(str(folder))}/$1",
        "    while true; do",
        f"        before=$(cksum 2>/dev/null <{path})",
        f"        {command}",
        "        status=$?",
        f'        [[ $(cksum 2>/dev/null <{path}) != "$before" ]] || return "$status"',
        f'        [[ $(tail -n 1 {path}) == start* && $status != {terminated} ]] || return "$status"',
        f'        echo "died $status" >>{path} || return',
        "    done",
        "}",
    ]
