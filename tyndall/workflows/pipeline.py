"""What the job commands do, as Python calls. Each takes a job file, or a `Job` from `load_job`.

A local cluster starts new Python processes, so a script must make these calls under `if __name__ == "__main__":`.
"""

import logging
import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import xarray as xr

from tyndall.core.errors import RunError, UserError
from tyndall.core.progress import Progress, silent
from tyndall.hpc import build
from tyndall.hpc.database import Database, Definition, Fault
from tyndall.hpc.lock import locked
from tyndall.hpc.simulated import SimulatedDatabase
from tyndall.workflows.jobs import guards, stages
from tyndall.workflows.jobs.file import Job, load_job
from tyndall.workflows.workflow import find_workflow

log = logging.getLogger(__name__)

JobLike = Job | str | Path


def as_job(job: JobLike) -> Job:
    return job if isinstance(job, Job) else load_job(job)


def init(workflow: str, folder: str | Path = ".") -> list[Path]:
    """Write a workflow's example job and its inputs. No file is overwritten."""
    found = find_workflow(workflow.lower())
    with TemporaryDirectory() as scratch:
        for source in found.example.iterdir():
            shutil.copyfile(source, Path(scratch, source.name))  # Not its permissions: an install may be read-only.
        if found.example_inputs:
            found.example_inputs(Path(scratch))
        sources = sorted(Path(scratch).iterdir())
        targets = [Path(folder) / source.name for source in sources]
        if taken := [target for target in targets if os.path.lexists(target)]:
            raise UserError(f"{taken[0]} already exists. Move it, or start in another folder.")
        Path(folder).mkdir(parents=True, exist_ok=True)
        for source, target in zip(sources, targets, strict=True):
            shutil.move(source, target)
    return targets


def generate(job: JobLike, progress: Progress = silent, *, drop_missing: bool = False) -> int:
    """Prepare, compute the missing blocks and finalize. Returns how many blocks were missing.

    Input files that have vanished since they were read stop the job, unless `drop_missing` gives up their rows.
    """
    job = as_job(job)
    computed = _generate(job, progress, drop_missing)
    _list_rejections(job)
    return computed


def check_start(job: Job, drop_missing: bool) -> Database:
    """Refuse a job that would lose something, before any work. Returns its database."""
    guards.check_replaceable(job)
    if drop_missing and stages.stored_definition(job):
        with locked(job.output):
            stages.recover_results(job)
            stages.drop_missing(job)
    stages.stored_definition(job)
    database = stages.database_of(job)
    guards.check_can_generate(job, database)
    return database


def _generate(job: Job, progress: Progress, drop_missing: bool) -> int:
    # Every mistake should show before the output folder does.
    database = check_start(job, drop_missing)
    definition = stages.prepare(job)
    if database.missing():
        _check_machines(job)
    with locked(job.output):
        stages.recover_results(job)
        # Another run may have made the database while this one waited.
        definition, database = stages.stored_definition(job) or definition, stages.database_of(job)
        guards.check_can_generate(job, database)
        computed = build.build(database, definition, stages.block_function(job, definition), job.cluster, progress)
        if len(database.rejected()) == database.blocks:
            _list_rejections(job)
            raise UserError(f"{job.path}: database.files: none of the files could be read.")
        stages.finalize(job, database, definition, progress)
    return computed


def _check_machines(job: Job) -> None:
    if job.cluster.kind in ("slurm", "scheduler"):
        from tyndall.hpc.cluster import check_cluster

        check_cluster(job.cluster, job.output)
    elif job.database.uses_gpu:
        from tyndall.kernels.backend.devices import check_device

        check_device("cuda")


def _list_rejections(job: Job) -> None:
    for name, reason in (rejected := stages.database_of(job).rejected()).items():
        log.warning("Left out %s: %s", name, reason)
    if rejected:
        log.warning("Such a file is tried again once it changes, or by `tyndall verify --repair %s`.", job.path)


def _existing(job: Job) -> Definition:
    if definition := stages.stored_definition(job):
        return definition
    raise UserError(f"{job.output} has no database yet. Run `tyndall generate {job.path}` first.")


def _check_finished(job: Job, database: Database, definition: Definition) -> None:
    if not database.is_finished(definition):
        raise UserError(
            f"The database is unfinished: {len(database.missing())} of {database.blocks} blocks are missing. "
            f"Run `tyndall generate {job.path}`, or use the finished part with --partial."
        )


def train(job: JobLike, progress: Progress = silent, *, partial: bool = False) -> bool:
    """Train the model and write the report, unless both are up to date. Returns whether it trained.

    An unfinished database is refused, unless `partial` asks for its finished part.
    """
    job = as_job(job)
    guards.check_replaceable(job)
    definition = _existing(job)
    with locked(job.output):
        stages.recover_results(job)
        database = stages.database_of(job)
        guards.check_none_vanished(job, database)
        if partial:
            database.begin(definition)
            build.assemble(database, definition, progress=progress)
        else:
            _check_finished(job, database, definition)
        return stages.train_and_report(job, database, definition, progress)


def run(job: JobLike, progress: Progress = silent, *, drop_missing: bool = False) -> None:
    """`generate`, then `train`."""
    job = as_job(job)
    _generate(job, progress, drop_missing)
    try:
        train(job, progress)
    finally:
        _list_rejections(job)


def open_database(job: JobLike) -> xr.Dataset:
    """The job's finished database, lazily. Unlike `xarray.open_zarr`, this refuses an unfinished one."""
    job = as_job(job)
    definition, database = _existing(job), stages.database_of(job)
    _check_finished(job, database, definition)
    return database.open()


def _faults(job: Job, database: Database) -> list[Fault]:
    """Damaged bytes, or if there are none, rows that hold a fault of the machine in the place of a result."""
    faults = database.faults()
    find_spoiled = job.workflow.spoiled_rows
    if faults or not find_spoiled or not isinstance(database, SimulatedDatabase):
        return faults
    definition = stages.stored_definition(job)
    if not (definition and database.is_finished(definition)):
        return []
    return database.faults_at(find_spoiled(database.open()), "rows failed only for a lack of memory or of a GPU")


def verify(job: JobLike) -> list[str]:
    """Check every stored byte against its checksum. Returns what is damaged or missing: nothing, if all is well."""
    job = as_job(job)
    definition, database = stages.stored_definition(job), stages.database_of(job)
    problems = list(dict.fromkeys(fault.description for fault in _faults(job, database)))
    if vanished := guards.vanished_files(job, database):
        problems.append(guards.describe_vanished(job, vanished))
    if missing := database.missing():
        names = ", ".join(database.block_name(block) for block in missing[:5])
        problems.append(
            f"{len(missing)} of {database.blocks} blocks are missing: {names}{', ...' * (len(missing) > 5)}"
        )
    elif not problems and not (definition and database.is_finished(definition)):
        problems.append("Every block is stored, but the database has not been put together.")
    return problems


def repair(job: JobLike, progress: Progress = silent) -> None:
    """Compute again whatever `verify` finds damaged or missing, and try again the files that were left out."""
    job = as_job(job)
    _existing(job)
    with locked(job.output):
        database = stages.database_of(job)
        guards.check_can_generate(job, database)
        faults = _faults(job, database)
        if job.outdated and any(fault.costs_blocks for fault in faults):
            raise guards.cannot_add_rows(job)
        for fault in faults:
            if fault.record:
                fault.record.unlink(missing_ok=True)
        if not job.outdated:
            database.forget_rejections()
    generate(job, progress)
    if problems := verify(job):
        raise RunError(f"The damage came back, so suspect the disk: {problems[0]}")
