"""Handing a job to Slurm. `jobs.chain` explains how its batch jobs follow each other."""

from __future__ import annotations

import json
import os
import time
import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any

from tyndall.core.atomic import write_text
from tyndall.core.errors import RunError, UserError
from tyndall.core.progress import Progress
from tyndall.hpc import build
from tyndall.hpc.database import Definition
from tyndall.hpc.lock import locked
from tyndall.hpc.settings import ClusterSettings
from tyndall.hpc.slurm import commands
from tyndall.hpc.slurm.script import SLOT
from tyndall.workflows import pipeline
from tyndall.workflows.jobs import chain, guards, stages
from tyndall.workflows.jobs.databases import database_of, stored_definition
from tyndall.workflows.jobs.file import JobLike, as_job, job_from_table
from tyndall.workflows.jobs.job import Job

__all__ = ["cancel", "scripts", "submit"]

_CANCEL_WAIT_S = 60
_JOBS_SHOWN = 5


def scripts(job: JobLike) -> dict[str, str]:
    """The batch scripts that `submit` would write now. This needs no Slurm, and changes nothing.

    Args:
        job: a job file, or a `Job`.

    Returns:
        The script of each step, by the step's name.

    Example:
        >>> _ = pipeline.init("coating")
        >>> list(scripts("job.toml"))
        ['blocks', 'review', 'finalize', 'train']
    """
    job = as_job(job)
    stored_definition(job)  # It refuses a job that has changed.
    array = chain.array_size(job, len(database_of(job).missing()))
    ticket = chain.ticket_path(job, "ID")
    return {step: chain.script(job, step, ticket, array) for step in ("blocks", "review", "finalize", "train")}


def submit(job: JobLike, *, drop_missing: bool = False) -> str:
    """Do the work of `pipeline.run` as Slurm batch jobs, and return at once. Called again, it continues that work.

    Args:
        job: a job file, or a `Job`. The Slurm keys of its `[cluster]` say what each batch job asks for.
        drop_missing: give up the data of input files that have vanished, instead of stopping.

    Returns:
        A sentence that says what was submitted, with the ids of the batch jobs.

    Example:
        On a login node, `submit("job.toml")`. `scripts` shows what that would hand to sbatch.
    """
    job = as_job(job)
    guards.check_start(job, drop_missing)
    for step, script in scripts(job).items():
        table = "[cluster.train]" if step == "train" else "[cluster]"
        commands.check_script(script, table)
    running = _already_running(job)
    if running:
        return running

    definition = stages.prepare(job)
    with locked(job.output):
        # Another `submit` may have come first while this one waited.
        running = _already_running(job)
        if running:
            return running
        definition = stored_definition(job) or definition
        commands.log_folder(job.output).mkdir(exist_ok=True)
        for leftover in (*chain.tickets(job), chain.outcome_file(job)):
            leftover.unlink(missing_ok=True)
        ticket = chain.ticket_path(job, uuid.uuid4().hex[:12])
        record = {"path": str(job.path.absolute()), "job": job.as_table()}
        return chain.advance(job, definition, ticket, record)


def _already_running(job: Job) -> str | None:
    active = chain.active_jobs(job)
    tickets = chain.tickets(job)
    if not active or not tickets:
        return None
    submitted = json.loads(tickets[0].read_bytes())["job"]
    if submitted != job.as_table():
        raise UserError(
            f"{job.path} has changed since it was submitted, and is still running. Run `tyndall cancel` first."
        )
    listed = "; ".join(map(str, active[:_JOBS_SHOWN]))
    return f"Already submitted: {listed}."


def cancel(job: JobLike) -> int:
    """End a job's Slurm jobs, and wait until they have gone. Finished blocks and checkpoints stay.

    Args:
        job: a job file, or a `Job`.

    Returns:
        How many batch jobs were waiting or running.

    Example:
        On a login node, `cancel("job.toml")`. A later `submit` continues the work.
    """
    job = as_job(job)
    for ticket in chain.tickets(job):
        ticket.unlink(missing_ok=True)
    commands.scancel(job.output, ["worker"])  # Those of a `tyndall run` that was killed.
    active = chain.active_jobs(job)
    count = len(active)
    deadline = time.monotonic() + _CANCEL_WAIT_S
    while active and time.monotonic() < deadline:
        commands.scancel(job.output, chain.STEPS)
        time.sleep(1.0)
        active = chain.active_jobs(job)
    return count


def run_step(step: str, ticket: Path, progress: Progress) -> None:
    """One step of the chain, inside its Slurm job."""
    try:
        record = json.loads(ticket.read_bytes())
    except FileNotFoundError:
        return  # It was cancelled, or submitted anew.
    job = job_from_table(record["job"], Path(record["path"]))
    definition = stored_definition(job)
    if definition is None:
        raise UserError(f"{job.output} has lost its database. Submit the job again.")
    in_allocation = replace(job, cluster=ClusterSettings(kind="local"))
    if step == "blocks":
        _run_own_blocks(job, definition, record)
    elif step == "finalize":
        pipeline.generate(in_allocation, progress)
    elif step == "train":
        pipeline.train(in_allocation, progress)
    else:
        _review(job, definition, ticket, record)


def _run_own_blocks(job: Job, definition: Definition, record: dict[str, Any]) -> None:
    """The missing blocks are dealt out in turn to every process of every array task."""
    processes_per_task = job.cluster.workers_per_job
    processes = record["array"] * processes_per_task
    rank = int(os.environ["SLURM_ARRAY_TASK_ID"]) * processes_per_task + int(os.environ[SLOT])
    own = set(record["missing"][rank::processes])
    with locked(job.output, shared=True):
        database = database_of(job)
        guards.check_can_generate(job, database)
        # Slurm may have started this task before, and put it back in the queue.
        blocks = sorted(own & set(database.missing()))
        build.run_blocks(database, definition, stages.block_function(job, definition), blocks)


def _review(job: Job, definition: Definition, ticket: Path, record: dict[str, Any]) -> None:
    try:
        with locked(job.output):
            if ticket.exists():
                print(chain.advance(job, definition, ticket, record))
            else:
                print("Cancelled.")
    except (RunError, UserError) as error:
        write_text(chain.outcome_file(job), f"Stopped. {error}")
        raise
