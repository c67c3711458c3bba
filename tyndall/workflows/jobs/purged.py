"""A job whose input files have vanished. Its database is still whole, and can be verified and trained on."""

import logging

from tyndall.core.progress import Progress
from tyndall.hpc import build
from tyndall.hpc.database import Database, Definition
from tyndall.hpc.lock import locked
from tyndall.workflows.jobs import databases, guards, provenance, results
from tyndall.workflows.jobs.job import Job

log = logging.getLogger(__name__)


def note_vanished(job: Job, database: Database) -> None:
    """Say that files have vanished, if any have."""
    names = guards.vanished_files(job, database)
    if names:
        message = "%d of the job's input files have vanished, such as %s. All that was read from them is still stored."
        log.warning(message, len(names), names[0])


def check_can_train(job: Job, database: Database, definition: Definition) -> None:
    """Refuse an unfinished source, and a job that has yet to read files that have vanished."""
    database.check_finished_sources()
    needs_rows = not database.is_finished(definition)
    needs_products = provenance.vanished_further_files(job) and not provenance.is_finalized(job, database)
    if needs_rows or needs_products:
        guards.check_none_vanished(job, database)
    note_vanished(job, database)


def pack_again(job: Job, definition: Definition, progress: Progress) -> bool:
    """Mend a purged archive's database from its parts. False if it was not purged, or if they are not enough."""
    with locked(job.output):
        database = databases.database_of(databases.with_inputs_fixed(job))
        if not database.vanished or database.missing() or databases.has_lost_its_names(job):
            return False
        faults = databases.faults(job, database)
        if any(fault.costs_blocks for fault in faults):
            return False
        for fault in faults:
            if fault.record:
                fault.record.unlink(missing_ok=True)
        build.assemble(database, definition, progress=progress)
        with results.owning(job):
            databases.store_products(job, database, definition)
    return True
