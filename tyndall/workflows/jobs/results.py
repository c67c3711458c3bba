"""Who may write a job's products, model and report.

These have a lock of their own, so that `train --partial` can work beside the run that computes the blocks.
Whoever needs the output folder's lock too takes that first.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tyndall.core.atomic import recover
from tyndall.hpc import build
from tyndall.hpc.database import Database, Definition
from tyndall.hpc.lock import locked, locked_if_free
from tyndall.hpc.snapshot import take_snapshot
from tyndall.workflows.jobs.databases import database_of
from tyndall.workflows.jobs.job import Job

_LOCK = ".results.lock"


@contextmanager
def owning(job: Job) -> Iterator[None]:
    """Wait until no other run is writing the results, and keep new ones out."""
    with locked(job.output, name=_LOCK):
        _tidy(job)
        yield


def recover_if_idle(job: Job) -> None:
    """Put in place the results that a killed run had finished, and delete its drafts."""
    with locked_if_free(job.output, name=_LOCK) as is_idle:
        if is_idle:
            _tidy(job)


@contextmanager
def finished_part(job: Job, definition: Definition) -> Iterator[Database]:
    """A database of the blocks that are finished now. Work on the others goes on. The caller owns the results."""
    folder = snapshot_folder(job.output)
    try:
        take_snapshot(database_of(job), folder)
        database = database_of(replace(job, output=folder))
        database.begin(definition)
        build.assemble(database, definition)
        yield database
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def snapshot_folder(output: Path) -> Path:
    """Where `finished_part` lies. The Slurm workers that train on it are named after this folder."""
    return output / ".snapshot"


def _tidy(job: Job) -> None:
    for result in (job.finalized_folder, job.model_folder, job.report_file):
        recover(result)
    shutil.rmtree(snapshot_folder(job.output), ignore_errors=True)
