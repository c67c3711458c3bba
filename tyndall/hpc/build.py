"""Bringing a database to completion, and keeping the record of blocks that failed.

`build` is the whole: `begin`, `run_blocks` and `assemble`. Batch jobs call these one by one.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tyndall.core.atomic import write_text
from tyndall.core.errors import RunError
from tyndall.core.progress import Progress, silent
from tyndall.hpc.database import Compute, Database, Definition
from tyndall.hpc.pool import Pool
from tyndall.hpc.runner import Failure, Task, run_tasks
from tyndall.hpc.store import listing

if TYPE_CHECKING:
    from tyndall.hpc.workers import Workers

_FAILURE_FOLDER = "failed"
_FAILURE_FILE = re.compile(r"(block|chunk)-\d+\.txt")
_FAILURES_SHOWN = 5
_STARTED = ".started"  # Its time is when the latest run began its first block.


def build(
    database: Database,
    definition: Definition,
    compute: Compute,
    pool: Pool,
    progress: Progress = silent,
) -> int:
    """Compute the missing blocks, and return how many there were. The caller holds the lock."""
    missing = begin(database, definition)
    workers = None
    if missing:
        workers = pool.workers(len(missing))
        run_blocks(database, definition, compute, missing, workers, progress)
    assemble(database, definition, workers, progress)
    raise_failures(database.folder)
    return len(missing)


def build_share(
    database: Database,
    definition: Definition,
    compute: Compute,
    share: range,
    progress: Progress = silent,
) -> int:
    """The same for some blocks of a database that is begun, while other processes have the rest. Nothing is packed."""
    missing = [block for block in database.missing() if block in share]
    if not missing:
        return 0
    records = [database.folder / _FAILURE_FOLDER / f"block-{block}.txt" for block in missing]
    for path in records:
        path.unlink(missing_ok=True)
    _note_start(database.folder)

    def report(done: int) -> None:
        progress("Blocks", done, len(missing))

    _run(database.folder, database.tasks(missing, definition, compute), None, report)
    _raise_for(database.folder, _summaries(path for path in records if path.exists()))
    return len(missing)


def begin(database: Database, definition: Definition) -> list[int]:
    """Make the database ready for its missing blocks, and return those, failed ones included."""
    database.begin(definition)
    for path in _failure_files(database.folder):
        path.unlink()
    missing = database.missing()
    if missing:
        (database.folder / _STARTED).unlink(missing_ok=True)
    return missing


def run_blocks(
    database: Database,
    definition: Definition,
    compute: Compute,
    blocks: Sequence[int],
    workers: Workers | None = None,
    progress: Progress = silent,
) -> None:
    """Compute and store those blocks, here if there are no `workers`. Failures are recorded."""
    _note_start(database.folder)
    done_before = database.blocks - len(blocks)

    def report(done: int) -> None:
        progress("Blocks", done_before + done, database.blocks)

    _run(database.folder, database.tasks(blocks, definition, compute), workers, report)


def run_here(folder: Path, tasks: Iterable[Task]) -> None:
    """The same for one process of a batch job, which is given its tasks and has no database."""
    _note_start(folder)
    _run(folder, tasks, None, lambda _done: None)


def _note_start(folder: Path) -> None:
    with suppress(FileExistsError):
        (folder / _STARTED).touch(exist_ok=False)


def assemble(
    database: Database,
    definition: Definition,
    workers: Workers | None = None,
    progress: Progress = silent,
) -> None:
    """Pack whatever blocks wait as parts, and declare the database finished if none is missing."""
    tasks = database.packing_tasks(definition)
    if tasks:
        _run(database.folder, tasks, workers, lambda done: progress("Packing", done, len(tasks)))
    database.finish(definition)


def blocks_per_s(database: Database) -> float | None:
    """The rate of the latest run, once it has finished a block."""
    try:
        start = (database.folder / _STARTED).stat().st_mtime
        times = [time for time in database.finish_times() if time > start]
    except FileNotFoundError:
        return None
    if not times:
        return None
    return len(times) / (times[-1] - start)


def _run(
    folder: Path,
    tasks: Iterable[Task],
    workers: Workers | None,
    report: Callable[[int], None],
) -> None:
    report(0)
    for done, failure in enumerate(run_tasks(tasks, workers), start=1):
        if failure:
            record_failure(folder, failure)
        report(done)


def record_failure(folder: Path, failure: Failure) -> None:
    """Write, in `failed/`, a summary on one line and the traceback below it."""
    path = folder / _FAILURE_FOLDER / f"{failure.name}.txt"
    path.parent.mkdir(exist_ok=True)
    summary = " ".join(f"{failure.inputs}: {failure.error}".split())
    write_text(path, f"{summary}\n\n{failure.traceback}")


def _failure_files(folder: Path) -> list[Path]:
    failed = folder / _FAILURE_FOLDER
    return sorted(failed / match.group() for match in listing(failed, _FAILURE_FILE))


def failures(folder: Path) -> list[str]:
    """One line for each task that failed since the job was last started."""
    return _summaries(_failure_files(folder))


def _summaries(files: Iterable[Path]) -> list[str]:
    records = (path.read_text(encoding="utf-8") for path in files)
    return [record.partition("\n")[0] for record in records]


def raise_failures(folder: Path) -> None:
    """Raise a `RunError` that lists the first few failures, if there were any."""
    _raise_for(folder, failures(folder))


def _raise_for(folder: Path, lines: list[str]) -> None:
    if not lines:
        return
    summary = f"{len(lines)} failed, and the rest is stored."
    heading = f"{summary} {folder / _FAILURE_FOLDER} has the details."
    raise RunError("\n  ".join([heading, *lines[:_FAILURES_SHOWN]]))
