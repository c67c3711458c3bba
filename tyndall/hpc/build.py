"""Bringing a database to completion, and keeping the record of blocks that failed."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tyndall.core.atomic import write_text
from tyndall.core.errors import RunError
from tyndall.core.progress import Progress, silent
from tyndall.hpc.database import Database, Definition
from tyndall.hpc.runner import Failure, Task, run_tasks
from tyndall.hpc.settings import ClusterSettings
from tyndall.hpc.store import listing

if TYPE_CHECKING:
    from tyndall.hpc.cluster import Workers

_FAILURE = re.compile(r"(block|chunk)-\d+\.txt")
_FAILURES_SHOWN = 5
_STARTED = ".started"  # Its time is when the latest run began its first block.


def build(
    database: Database,
    definition: Definition,
    compute: Callable[..., Any],
    cluster: ClusterSettings,
    progress: Progress = silent,
) -> int:
    """Compute the missing blocks, and return how many there were. The caller holds the folder's lock."""
    missing = begin(database, definition)
    if missing:
        from tyndall.hpc.cluster import connect

        with connect(cluster, database.folder, len(missing)) as workers:
            run_blocks(database, definition, compute, missing, workers, progress)
            assemble(database, definition, workers, progress)
    else:
        assemble(database, definition, None, progress)
    raise_failures(database.folder)
    return len(missing)


def begin(database: Database, definition: Definition) -> list[int]:
    """Make the database ready for its missing blocks, and return those. Earlier failures get another try."""
    database.begin(definition)
    for path in _failure_files(database.folder):
        path.unlink()
    if missing := database.missing():
        (database.folder / _STARTED).unlink(missing_ok=True)
    return missing


def run_blocks(
    database: Database,
    definition: Definition,
    compute: Callable[..., Any],
    blocks: Sequence[int],
    workers: "Workers | None" = None,
    progress: Progress = silent,
) -> None:
    with suppress(FileExistsError):
        (database.folder / _STARTED).touch(exist_ok=False)
    before = database.blocks - len(blocks)
    tasks = database.tasks(blocks, definition, compute)
    _run(database.folder, tasks, workers, lambda done: progress("Blocks", before + done, database.blocks))


def assemble(
    database: Database, definition: Definition, workers: "Workers | None" = None, progress: Progress = silent
) -> None:
    """Pack whatever blocks wait as parts, and declare the database finished if none is missing."""
    if tasks := database.packing_tasks(definition):
        _run(database.folder, tasks, workers, lambda done: progress("Packing", done, len(tasks)))
    database.finish(definition)


def blocks_per_s(database: Database) -> float | None:
    """The rate of the latest run, once it has finished a block."""
    with suppress(FileNotFoundError):
        start = (database.folder / _STARTED).stat().st_mtime
        if times := [time for time in database.finish_times() if time > start]:
            return len(times) / (times[-1] - start)
    return None


def _run(folder: Path, tasks: Iterable[Task], workers: "Workers | None", report: Callable[[int], None]) -> None:
    report(0)
    for done, failure in enumerate(run_tasks(tasks, workers), start=1):
        if failure:
            _record(folder, failure)
        report(done)


def _record(folder: Path, failure: Failure) -> None:
    (folder / "failed").mkdir(exist_ok=True)
    summary = " ".join(f"{failure.inputs}: {failure.error}".split())
    write_text(folder / "failed" / f"{failure.name}.txt", f"{summary}\n\n{failure.traceback}")


def _failure_files(folder: Path) -> list[Path]:
    return sorted(folder / "failed" / match[0] for match in listing(folder / "failed", _FAILURE))


def failures(folder: Path) -> list[str]:
    """One line for each task that failed since the job was last started."""
    return [path.read_text(encoding="utf-8").partition("\n")[0] for path in _failure_files(folder)]


def raise_failures(folder: Path) -> None:
    if lines := failures(folder):
        shown = "".join(f"\n  {line}" for line in lines[:_FAILURES_SHOWN])
        raise RunError(f"{len(lines)} failed, and the rest is stored. {folder / 'failed'} has the details.{shown}")
