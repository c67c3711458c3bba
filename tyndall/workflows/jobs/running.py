"""The steps of the job commands: each checks that it can work, takes its locks, and runs its stages."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from tyndall.core.errors import UserError
from tyndall.core.progress import Progress
from tyndall.hpc import build
from tyndall.hpc.database import Database, Definition
from tyndall.hpc.lock import locked
from tyndall.hpc.pool import Pool
from tyndall.workflows.jobs import databases, guards, purged, results, stages
from tyndall.workflows.jobs.databases import database_of, stored_definition
from tyndall.workflows.jobs.growing import rounds
from tyndall.workflows.jobs.job import Job

log = logging.getLogger(__name__)


def withdraw_damage(job: Job) -> None:
    """Make missing whatever is damaged or was left out."""
    with locked(job.output):
        database = database_of(job)
        guards.check_can_generate(job, database)
        faults = databases.faults(job, database)
        if job.outdated and any(fault.costs_blocks for fault in faults):
            raise guards.cannot_add_rows(job)
        for fault in faults:
            if fault.record:
                fault.record.unlink(missing_ok=True)
        if not job.outdated:
            database.forget_rejections()


def start(job: Job, drop_missing: bool) -> Definition:
    """Every mistake should show before the output folder does."""
    database = guards.check_start(job, drop_missing)
    definition = stages.prepare(job)
    if database.missing():
        check_machines(job)
    return definition


@contextmanager
def working_on(job: Job, for_blocks: bool) -> Iterator[Pool]:
    """Have the output folder alone. The workers end before the next run can start its own there."""
    with locked(job.output), stages.pool_of(job, for_blocks) as pool:
        stages.recover_results(job)
        yield pool


def generate(job: Job, definition: Definition, pool: Pool, progress: Progress) -> int:
    """Compute the missing blocks, round by round if there are rounds, and finalize. Returns how many there were."""
    # Another run may have made the database while this one waited.
    definition = stored_definition(job) or definition
    database = database_of(job)
    guards.check_can_generate(job, database)
    compute = stages.block_function(job, definition)
    computed = 0
    while True:
        computed += build.build(database, definition, compute, pool, progress)
        if not pool.reused:
            pool.release()
        if not rounds.choose_round(job, definition, progress):
            break
        database = database_of(job)
    if len(database.rejected()) == database.blocks:
        list_rejections(job)
        raise UserError(f"{job.path}: database.files: none of the files could be read.")
    if job.workflow.finalize:
        with results.owning(job):
            stages.finalize(job, database, definition, pool, progress)
    return computed


def train(job: Job, definition: Definition, pool: Pool, progress: Progress) -> bool:
    """Train on the finished database, and report. False if the model was up to date."""
    guards.check_replaceable(job)
    database = database_of(job)
    purged.check_can_train(job, database, definition)
    check_finished(job, database, definition)
    with results.owning(job):
        return stages.train_and_report(job, database, definition, pool, progress)


def train_on_finished_part(job: Job, definition: Definition, progress: Progress) -> bool:
    """The same on the blocks that are done, without the output folder's lock."""
    purged.check_can_train(job, database_of(job), definition)
    with results.owning(job), results.finished_part(job, definition) as database:
        if len(database.missing()) == database.blocks:
            raise UserError(f"{job.output} has no finished block to train on yet.")
        with Pool(job.cluster, database.folder) as pool:  # Its Slurm jobs are not those of the blocks.
            return stages.train_and_report(job, database, definition, pool, progress)


def check_machines(job: Job) -> None:
    """Refuse a cluster or a GPU that cannot work."""
    if job.cluster.kind in ("slurm", "scheduler"):
        from tyndall.hpc.cluster import check_cluster

        check_cluster(job.cluster, job.output)
    elif job.database.uses_gpu:
        from tyndall.kernels.backend.devices import check_device

        check_device("cuda")


def list_rejections(job: Job) -> None:
    """Warn of each input file that could not be read."""
    rejected = database_of(job).rejected()
    for name, reason in rejected.items():
        log.warning("Left out %s: %s", name, reason)
    if rejected:
        log.warning("Such a file is tried again once it changes, or by `tyndall verify --repair %s`.", job.path)


def existing_definition(job: Job) -> Definition:
    """That of the job's database, which must exist."""
    definition = stored_definition(job)
    if definition is None:
        raise UserError(f"{job.output} has no database yet. Run `tyndall generate {job.path}` first.")
    return definition


def check_finished(job: Job, database: Database, definition: Definition) -> None:
    """Refuse an unfinished database, and say how to go on."""
    database.check_finished_sources()
    if rounds.round_is_due(database):
        raise UserError(
            f"The database has further rounds to go. Run `tyndall generate {job.path}`, or use its rows so far with "
            "--partial."
        )
    if not database.is_finished(definition):
        raise UserError(
            f"The database is unfinished: {len(database.missing())} of {database.blocks} blocks are missing. "
            f"Run `tyndall generate {job.path}`, or use the finished part with --partial."
        )
