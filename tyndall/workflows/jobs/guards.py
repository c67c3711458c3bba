"""Checks that stop a job before it can lose anything: other people's files, vanished inputs, older physics."""

import re
from collections.abc import Sequence
from pathlib import Path

from tyndall.core.atomic import check_reachable
from tyndall.core.errors import UserError
from tyndall.hpc.database import Database
from tyndall.hpc.folder import check_free, is_occupied
from tyndall.hpc.lock import locked
from tyndall.workflows.jobs import databases, provenance, stages
from tyndall.workflows.jobs.job import Job

_NAMES_SHOWN = 20
_REPORT_SIGNATURE = re.compile(rb"<h2>Settings</h2>\s*<p>A database of [\d,]+ rows, .* of training by tyndall ")


def check_start(job: Job, drop_missing: bool) -> Database:
    """Refuse a job that would lose something, before any work. Returns its database.

    With `drop_missing`, the job first forgets the input files that have vanished.
    """
    check_replaceable(job)
    definition = databases.stored_definition(job)
    if definition and drop_missing:
        with locked(job.output):
            stages.recover_results(job)
            databases.forget_vanished_files(job, definition)
            provenance.forget_vanished_further_files(job)
    database = databases.database_of(job)
    check_can_generate(job, database)
    if job.sources and job.workflow.source_rules.prepare:
        job.workflow.source_rules.prepare(job)
    return database


def check_replaceable(job: Job) -> None:
    """A job replaces its own results, and never what someone else put in their place."""
    check_free(job.output)
    for folder in (job.model_folder, job.finalized_folder):
        check_reachable(folder)
        if is_occupied(folder) and not _is_result_folder(folder):
            raise UserError(f"{job.path}: {folder} was not made by a job. Move it, or choose another `output`.")
    check_reachable(job.report_file)
    if job.report_file.exists() and not _is_report(job.report_file):
        raise UserError(f"{job.path}: {job.report_file} was not made by a job. Move it, or choose another `output`.")


def _is_result_folder(folder: Path) -> bool:
    return (folder / provenance.FILE).is_file()


def _is_report(path: Path) -> bool:
    return path.is_file() and _REPORT_SIGNATURE.search(path.read_bytes()) is not None


def vanished_files(job: Job, database: Database) -> list[str]:
    """The files that went into the job's results and that it still asks for, but that are no longer there."""
    return database.vanished + provenance.vanished_further_files(job)


def describe_vanished(job: Job, names: Sequence[str]) -> str:
    """Which files are gone, and the two ways on."""
    lines = list(names[:_NAMES_SHOWN])
    if len(names) > _NAMES_SHOWN:
        lines.append(f"and {len(names) - _NAMES_SHOWN:,} more, which `tyndall.workflows.status.job_status` lists")
    listed = "".join(f"\n  {line}" for line in lines)
    return (
        f"{job.path}: {len(names):,} of the job's input files have vanished:{listed}\n"
        "The database and the model are unchanged. Bring the files back, as by mounting their disk. "
        "`tyndall train` and `verify` do without them, if all were read. "
        "To go on without their data, add --drop-missing to `tyndall run`, `generate` or `submit`."
    )


def check_none_vanished(job: Job, database: Database) -> None:
    """Refuse to go on without the files that have vanished."""
    names = vanished_files(job, database)
    if names:
        raise UserError(describe_vanished(job, names))


def check_can_generate(job: Job, database: Database) -> None:
    """Refuse to go on without vanished files, or to put today's rows beside those of earlier physics."""
    database.check_finished_sources()
    check_none_vanished(job, database)
    if job.outdated and (database.outgrown or database.missing()):
        raise cannot_add_rows(job)


def cannot_add_rows(job: Job) -> UserError:
    """The refusal to compute anything for a database of earlier physics."""
    return UserError(
        f"{job.path}: the database in {job.output} was made with an earlier version of the {job.name} physics, so "
        "rows cannot be added to it or computed again. `tyndall train` and `verify` still work on it. For today's "
        "rows, choose another `output`."
    )
