"""What the job commands do, as Python calls. Each takes a job file, or a `Job` from `load_job`.

A local cluster starts new Python processes, so a script must make these calls under `if __name__ == "__main__":`.
"""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import xarray as xr

from tyndall.core.errors import RunError, UserError
from tyndall.core.progress import Progress, silent
from tyndall.hpc.database import Database
from tyndall.hpc.settings import ClusterSettings
from tyndall.workflows.jobs import databases, guards, nodes, purged, running, shards
from tyndall.workflows.jobs.databases import database_of, stored_definition
from tyndall.workflows.jobs.file import JobLike, as_job, load_job
from tyndall.workflows.jobs.growing import rounds
from tyndall.workflows.jobs.job import Job
from tyndall.workflows.workflow import find_workflow

__all__ = ["Work", "generate", "init", "load_job", "open_database", "repair", "run", "train", "verify"]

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
    definition = running.start(job, drop_missing)
    databases.check_sources(job)
    with running.working_on(job, for_blocks=True) as pool:
        computed = running.generate(job, definition, pool, progress)
    running.list_rejections(databases.with_inputs_fixed(job))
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
    definition = running.existing_definition(job)
    nodes.check_nodes(job)
    if partial and not database_of(job).is_finished(definition):
        return running.train_on_finished_part(databases.past_growing_files(job), definition, progress)
    with running.working_on(job, for_blocks=False) as pool:
        return running.train(databases.past_growing_files(job), definition, pool, progress)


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
    definition = running.start(job, drop_missing)
    nodes.check_nodes(job)
    with running.working_on(job, for_blocks=True) as pool:
        computed = running.generate(job, definition, pool, progress)
        job = databases.with_inputs_fixed(job)
        try:
            trained = running.train(job, running.existing_definition(job), pool, progress)
        finally:
            running.list_rejections(job)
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
    definition = running.existing_definition(job)
    database = database_of(databases.past_growing_files(job))
    running.check_finished(job, database, definition)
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
    if not purged.pack_again(job, running.existing_definition(job), progress):
        running.withdraw_damage(job)
        generate(job, progress)
    problems = verify(databases.with_inputs_fixed(job))
    if problems:
        raise RunError(f"The damage came back, so suspect the disk: {problems[0]}")


def _generate_shard(job: Job, shard: shards.Shard, progress: Progress, drop_missing: bool) -> int:
    if job.sources:
        raise UserError(f"{job.path}: a job with `from` has no blocks to share out. Leave out --shard.")
    job = replace(job, cluster=ClusterSettings(kind="serial"))
    if drop_missing:
        shards.forget_vanished_files(job)
    guards.check_start(job, drop_missing=False)
    running.check_machines(job)
    computed = shards.compute(job, shard, progress)
    job = databases.with_inputs_fixed(job)
    rounds.choose_round_alone(job, progress)
    database = database_of(job)
    if not database.missing() and not rounds.round_is_due(database):
        generate(job, progress)
    return computed


def _describe_missing(database: Database, missing: list[int]) -> str:
    names = [database.block_name(block) for block in missing[:_BLOCKS_NAMED]]
    if len(missing) > _BLOCKS_NAMED:
        names.append("...")
    return f"{len(missing)} of {database.blocks} blocks are missing: {', '.join(names)}"
