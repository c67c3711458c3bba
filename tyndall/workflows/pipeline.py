"""What the job commands do, as Python calls. Each takes a job file, or a `Job` from `load_job`.

A local cluster starts new Python processes, so a script must make these calls under `if __name__ == "__main__":`.
"""

from __future__ import annotations

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import xarray as xr

from tyndall.core.errors import RunError, UserError
from tyndall.core.progress import Progress, silent
from tyndall.hpc import build
from tyndall.hpc.database import Database, Definition
from tyndall.hpc.lock import locked
from tyndall.hpc.pool import Pool
from tyndall.hpc.settings import ClusterSettings
from tyndall.workflows.jobs import databases, guards, nodes, purged, results, shards, stages
from tyndall.workflows.jobs.databases import database_of, stored_definition
from tyndall.workflows.jobs.file import JobLike, as_job, load_job
from tyndall.workflows.jobs.growing import rounds
from tyndall.workflows.jobs.job import Job
from tyndall.workflows.workflow import find_workflow

__all__ = ["Work", "generate", "init", "load_job", "open_database", "repair", "run", "train", "verify"]

log = logging.getLogger(__name__)

_BLOCKS_NAMED = 5


@dataclass(frozen=True)
class Work:
    """What a run had to do: how many blocks it computed, and whether it trained."""

    blocks: int
    trained: bool


def init(workflow: str, folder: str | Path = ".") -> list[Path]:
    """Write a workflow's example job and its inputs. No file is overwritten.

    Args:
        workflow: "coating", "packing", "soot", "ageing", "sp2", "regimes", "npf", or one that a package adds.
        folder: where they go. It is made if need be.

    Returns:
        The files and folders that were written.

    Example:
        >>> [path.name for path in init("coating")]
        ['cool_paint.toml', 'job.toml', 'paint.toml']
    """
    method = find_workflow(workflow.lower())
    folder = Path(folder)
    with TemporaryDirectory() as scratch:
        for source in method.example.iterdir():
            shutil.copyfile(source, Path(scratch, source.name))  # Not its permissions: an install may be read-only.
        if method.example_inputs:
            method.example_inputs(Path(scratch))
        names = sorted(path.name for path in Path(scratch).iterdir())
        for name in names:
            if os.path.lexists(folder / name):
                raise UserError(f"{folder / name} already exists. Move it, or start in another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            shutil.move(Path(scratch, name), folder / name)
    return [folder / name for name in names]


def generate(job: JobLike, progress: Progress = silent, *, drop_missing: bool = False, shard: str | None = None) -> int:
    """Bring the database to completion: prepare, compute the missing blocks, and finalize.

    Args:
        job: a job file, or a `Job`.
        progress: called with (stage, done, total) as the work goes on.
        drop_missing: give up the data of input files that have vanished, instead of stopping.
        shard: such as "3/8", to compute only the third of eight shares of the blocks, in this process. The shards may
            run at once or in any order, and the last to end puts the database together.

    Returns:
        How many blocks were computed.

    Raises:
        RunError: if a block failed. The others are stored.

    Example:
        >>> _ = Path("job.toml").write_text('''
        ... workflow = "coating"
        ... database = { samples = 20, block_size = 10, solver = "adding-doubling" }
        ... cluster = { kind = "serial" }
        ... ''')
        >>> generate("job.toml"), generate("job.toml")
        (2, 0)
    """
    job = as_job(job)
    if shard is not None:
        return _generate_shard(job, shards.Shard.parse(shard), progress, drop_missing)
    definition = _start(job, drop_missing)
    databases.check_sources(job)
    with _working_on(job, for_blocks=True) as pool:
        computed = _generate(job, definition, pool, progress)
    _list_rejections(databases.with_inputs_fixed(job))
    return computed


def train(job: JobLike, progress: Progress = silent, *, partial: bool = False) -> bool:
    """Train the model and write the report, unless both are up to date.

    Args:
        job: a job file, or a `Job`.
        progress: called with (stage, done, total) as the work goes on.
        partial: use the finished part of an unfinished database, which is otherwise refused. Its other blocks may
            be running.

    Returns:
        Whether it trained.

    Example:
        >>> _ = Path("job.toml").write_text('''
        ... workflow = "coating"
        ... database = { samples = 200, solver = "adding-doubling" }
        ... train = { hidden = [8], epochs = 2, optimizer = "adam" }
        ... cluster = { kind = "serial" }
        ... ''')
        >>> _ = generate("job.toml")
        >>> train("job.toml"), train("job.toml")
        (True, False)
    """
    job = as_job(job)
    guards.check_replaceable(job)
    definition = _existing_definition(job)
    nodes.check_nodes(job)
    if partial and not database_of(job).is_finished(definition):
        return _train_on_finished_part(databases.past_growing_files(job), definition, progress)
    with _working_on(job, for_blocks=False) as pool:
        return _train(databases.past_growing_files(job), definition, pool, progress)


def run(job: JobLike, progress: Progress = silent, *, drop_missing: bool = False) -> Work:
    """`generate`, then `train`. Called again, it does only what is missing.

    Args:
        job: a job file, or a `Job`.
        progress: called with (stage, done, total) as the work goes on.
        drop_missing: give up the data of input files that have vanished, instead of stopping.

    Returns:
        What had to be done. The results are in the job's `output` folder.

    Example:
        >>> _ = Path("job.toml").write_text('''
        ... workflow = "coating"
        ... database = { samples = 200, solver = "adding-doubling" }
        ... train = { hidden = [8], epochs = 2, optimizer = "adam" }
        ... cluster = { kind = "serial" }
        ... ''')
        >>> run("job.toml")
        Work(blocks=1, trained=True)
    """
    job = as_job(job)
    definition = _start(job, drop_missing)
    nodes.check_nodes(job)
    with _working_on(job, for_blocks=True) as pool:
        computed = _generate(job, definition, pool, progress)
        job = databases.with_inputs_fixed(job)
        try:
            trained = _train(job, _existing_definition(job), pool, progress)
        finally:
            _list_rejections(job)
    return Work(computed, trained)


def open_database(job: JobLike) -> xr.Dataset:
    """Open a job's finished database. Unlike `xarray.open_zarr`, this refuses an unfinished one.

    Args:
        job: a job file, or a `Job`.

    Returns:
        Dask arrays along `row`, each with its `units`. `row_key` identifies a row however the database grows.

    Example:
        >>> _ = Path("job.toml").write_text('''
        ... workflow = "coating"
        ... database = { samples = 20, solver = "adding-doubling" }
        ... cluster = { kind = "serial" }
        ... ''')
        >>> _ = generate("job.toml")
        >>> open_database("job.toml")["reflectance"].shape
        (20,)
    """
    job = as_job(job)
    definition = _existing_definition(job)
    database = database_of(databases.past_growing_files(job))
    _check_finished(job, database, definition)
    return database.open()


def verify(job: JobLike) -> list[str]:
    """Check every stored byte of the database against its checksum. This changes nothing, and needs no input file.

    Args:
        job: a job file, or a `Job`.

    Returns:
        A sentence for each thing that is damaged or missing. Empty, if all is well.

    Example:
        >>> _ = init("coating")
        >>> verify("job.toml")
        ['32 of 32 blocks are missing: block 0 (rows 0-255), ...']
    """
    job = databases.past_vanished_files(as_job(job))
    definition = stored_definition(job)
    database = database_of(job)
    descriptions = (fault.description for fault in databases.faults(job, database))
    problems = list(dict.fromkeys(descriptions))
    purged.note_vanished(job, database)
    missing = database.missing()
    if missing:
        problems.append(_describe_missing(database, missing))
    if not problems and rounds.round_is_due(database):
        problems.append("Every block so far is stored, but the next round has not been chosen.")
    if not problems and not (definition and database.is_finished(definition)):
        problems.append("Every block is stored, but the database has not been put together.")
    return problems


def repair(job: JobLike, progress: Progress = silent) -> None:
    """Compute again whatever `verify` finds damaged or missing, and try again the files that were left out.

    Args:
        job: a job file, or a `Job`.
        progress: called with (stage, done, total) as the work goes on.

    Example:
        >>> _ = Path("job.toml").write_text('''
        ... workflow = "coating"
        ... database = { samples = 20, solver = "adding-doubling" }
        ... cluster = { kind = "serial" }
        ... ''')
        >>> _ = generate("job.toml")
        >>> _ = Path("runs/job/database.zarr/g/c/0").write_text("damage")
        >>> verify("job.toml")
        ['block 0 (rows 0-19): g/c/0 is damaged']
        >>> repair("job.toml")
        >>> verify("job.toml")
        []
    """
    job = as_job(job)
    if job.sources:
        raise UserError(f"{job.path}: {databases.remedy(job)}")
    if not purged.pack_again(job, _existing_definition(job), progress):
        _withdraw_damage(job)
        generate(job, progress)
    problems = verify(databases.with_inputs_fixed(job))
    if problems:
        raise RunError(f"The damage came back, so suspect the disk: {problems[0]}")


def _withdraw_damage(job: Job) -> None:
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


def _start(job: Job, drop_missing: bool) -> Definition:
    """Every mistake should show before the output folder does."""
    database = guards.check_start(job, drop_missing)
    definition = stages.prepare(job)
    if database.missing():
        _check_machines(job)
    return definition


@contextmanager
def _working_on(job: Job, for_blocks: bool) -> Iterator[Pool]:
    """Have the output folder alone. The workers end before the next run can start its own there."""
    with locked(job.output), stages.pool_of(job, for_blocks) as pool:
        stages.recover_results(job)
        yield pool


def _generate(job: Job, definition: Definition, pool: Pool, progress: Progress) -> int:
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
        _list_rejections(job)
        raise UserError(f"{job.path}: database.files: none of the files could be read.")
    if job.workflow.finalize:
        with results.owning(job):
            stages.finalize(job, database, definition, pool, progress)
    return computed


def _generate_shard(job: Job, shard: shards.Shard, progress: Progress, drop_missing: bool) -> int:
    if job.sources:
        raise UserError(f"{job.path}: a job with `from` has no blocks to share out. Leave out --shard.")
    job = replace(job, cluster=ClusterSettings(kind="serial"))
    if drop_missing:
        shards.forget_vanished_files(job)
    guards.check_start(job, drop_missing=False)
    _check_machines(job)
    computed = shards.compute(job, shard, progress)
    job = databases.with_inputs_fixed(job)
    rounds.choose_round_alone(job, progress)
    database = database_of(job)
    if not database.missing() and not rounds.round_is_due(database):
        generate(job, progress)
    return computed


def _train(job: Job, definition: Definition, pool: Pool, progress: Progress) -> bool:
    guards.check_replaceable(job)
    database = database_of(job)
    purged.check_can_train(job, database, definition)
    _check_finished(job, database, definition)
    with results.owning(job):
        return stages.train_and_report(job, database, definition, pool, progress)


def _train_on_finished_part(job: Job, definition: Definition, progress: Progress) -> bool:
    purged.check_can_train(job, database_of(job), definition)
    with results.owning(job), results.finished_part(job, definition) as database:
        if len(database.missing()) == database.blocks:
            raise UserError(f"{job.output} has no finished block to train on yet.")
        with Pool(job.cluster, database.folder) as pool:  # Its Slurm jobs are not those of the blocks.
            return stages.train_and_report(job, database, definition, pool, progress)


def _check_machines(job: Job) -> None:
    if job.cluster.kind in ("slurm", "scheduler"):
        from tyndall.hpc.cluster import check_cluster

        check_cluster(job.cluster, job.output)
    elif job.database.uses_gpu:
        from tyndall.kernels.backend.devices import check_device

        check_device("cuda")


def _list_rejections(job: Job) -> None:
    rejected = database_of(job).rejected()
    for name, reason in rejected.items():
        log.warning("Left out %s: %s", name, reason)
    if rejected:
        log.warning("Such a file is tried again once it changes, or by `tyndall verify --repair %s`.", job.path)


def _existing_definition(job: Job) -> Definition:
    definition = stored_definition(job)
    if definition is None:
        raise UserError(f"{job.output} has no database yet. Run `tyndall generate {job.path}` first.")
    return definition


def _check_finished(job: Job, database: Database, definition: Definition) -> None:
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


def _describe_missing(database: Database, missing: list[int]) -> str:
    names = [database.block_name(block) for block in missing[:_BLOCKS_NAMED]]
    if len(missing) > _BLOCKS_NAMED:
        names.append("...")
    return f"{len(missing)} of {database.blocks} blocks are missing: {', '.join(names)}"
