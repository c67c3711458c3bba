"""Progress and notices go to stderr, and results to stdout."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tyndall.core.progress import Progress

_LOG_INTERVAL_S = 10.0
_BAR_WIDTH = 30


def say(message: str) -> None:
    """Tell the user something that is not a result."""
    print(message, file=sys.stderr, flush=True)


class Notices(logging.Handler):
    """Looks up stderr at each record, so that a notice appears above a live progress bar and not through it."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A live bar for each stage on a terminal. In a log file, a line now and then."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    if not console.is_terminal:
        yield _logged_bars()
        return
    columns = (
        "{task.description:9}",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=console, redirect_stdout=False) as bars:
        stages: dict[str, progress.TaskID] = {}

        def show(stage: str, done: int, total: int) -> None:
            if stage not in stages:
                stages[stage] = bars.add_task(stage, total=total, completed=done)
            bars.update(stages[stage], completed=done)

        yield show


def _logged_bars() -> Progress:
    due: dict[str, float] = {}

    def show(stage: str, done: int, total: int) -> None:
        if done == total or time.monotonic() >= due.get(stage, 0.0):
            due[stage] = time.monotonic() + _LOG_INTERVAL_S
            bar = "#" * (_BAR_WIDTH * done // total)
            say(f"{stage:9} [{bar:{_BAR_WIDTH}}] {done}/{total}")

    return show
