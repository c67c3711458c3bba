"""A job as a chain of Slurm batch jobs, with no driver that must stay alive.

Every piece of work (an array of blocks, finalizing, training) is followed by a small `review` job, which runs
however that work ended. It reads from the disk what is still to do, and submits that with another review. So the
chain outlasts any walltime, and it stops when all is done or when a piece of work has changed nothing.

The steps read the job from a ticket that `submit` wrote, so an edit to the job file does not reach them, and
deleting the ticket ends the chain.
"""

import json
import os
import time
import uuid
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from tyndall.core.atomic import write_text
from tyndall.core.errors import RunError, UserError
from tyndall.core.progress import Progress
from tyndall.hpc import build
from tyndall.hpc.database import Database, Definition
from tyndall.hpc.lock import locked
from tyndall.hpc.settings import ClusterSettings, Resources
from tyndall.hpc.slurm import commands
from tyndall.hpc.slurm.script import SLOT, batch_script
from tyndall.workflows import pipeline
from tyndall.workflows.jobs import guards, stages
from tyndall.workflows.jobs.file import Job, job_from_table
from tyndall.workflows.pipeline import JobLike, as_job

# A review is cancelled first, so that it cannot start when the work that it waits for is cancelled.
_STEPS = ("review", "blocks", "finalize", "train")
_CANCEL_WAIT_S = 60


def _script(job: Job, step: str, ticket: Path, array: int | None = None) -> str:
    cluster, module = job.cluster, ["tyndall", "step", step, str(ticket)]
    if step == "blocks":
        return batch_script(
            job.output, step, cluster.block_resources, module, processes=cluster.workers_per_job, array=array
        )
    resources: Resources = cluster.train_resources if step == "train" else cluster.block_resources
    if step == "review":  # It keeps one GPU, because a GPU partition may turn away a job that asks for none.
        resources = resources.model_copy(update={"cores": 1, "gpus": min(resources.gpus, 1)})
    return batch_script(job.output, step, resources, module)


def _array_size(job: Job, missing: int) -> int:
    size = max(min(job.cluster.jobs, -(-missing // job.cluster.workers_per_job)), 1)
    with suppress(UserError, RunError):  # A dry run needs no Slurm, and a real one hears of it from sbatch.
        size = min(size, commands.max_array_size())
    return size


def scripts(job: JobLike) -> dict[str, str]:
    """The batch script of each step, as `submit` would write it now. This changes nothing."""
    job = as_job(job)
    stages.stored_definition(job)
    array = _array_size(job, len(stages.database_of(job).missing()))
    ticket = commands.log_folder(job.output) / "ticket-ID.json"
    return {step: _script(job, step, ticket, array) for step in ("blocks", "review", "finalize", "train")}


def _active(job: Job) -> list[commands.SlurmJob]:
    return [each for each in commands.jobs(job.output, _STEPS) if each.active]


def _tickets(job: Job) -> list[Path]:
    return list(commands.log_folder(job.output).glob("ticket-*.json"))


def _outcome_file(job: Job) -> Path:
    return commands.log_folder(job.output) / "stopped.txt"


def outcome(job: Job) -> list[str]:
    """Why the chain stopped early, if it did."""
    return [_outcome_file(job).read_text(encoding="utf-8")] if _outcome_file(job).exists() else []


def submit(job: JobLike, *, drop_missing: bool = False) -> str:
    """Start or continue the chain, and say what was submitted. `drop_missing` is as in `pipeline.generate`."""
    job = as_job(job)
    pipeline.check_start(job, drop_missing)
    for step, script in scripts(job).items():
        commands.check_script(script, "[cluster.train]" if step == "train" else "[cluster]")
    if running := _already_running(job):
        return running
    definition = stages.prepare(job)
    with locked(job.output):
        if running := _already_running(job):
            return running
        commands.log_folder(job.output).mkdir(exist_ok=True)
        for old in (*_tickets(job), _outcome_file(job)):
            old.unlink(missing_ok=True)
        ticket = commands.log_folder(job.output) / f"ticket-{uuid.uuid4().hex[:12]}.json"
        record = {"path": str(job.path.absolute()), "job": job.as_table()}
        return _advance(job, stages.stored_definition(job) or definition, ticket, record)


def _already_running(job: Job) -> str | None:
    if not (active := _active(job)) or not (tickets := _tickets(job)):
        return None
    if json.loads(tickets[0].read_bytes())["job"] != job.as_table():
        raise UserError(
            f"{job.path} has changed since it was submitted, and is still running. Run `tyndall cancel` first."
        )
    return f"Already submitted: {'; '.join(map(str, active[:5]))}."


def _next_step(job: Job, database: Database, definition: Definition, missing: list[int]) -> tuple[str | None, Any]:
    """The work to do next, and a value that changes whenever that work gets anywhere."""
    if missing:
        return "blocks", database.blocks - len(missing)
    database.finish(definition)
    if not database.is_finished(definition) or not stages.is_finalized(job, database):
        return "finalize", database.fingerprint()
    if not (trained := stages.is_trained(job, database)) or not job.report_file.exists():
        return "train", [trained, sorted(path.stat().st_mtime_ns for path in job.checkpoint_folder.rglob("[!.]*.*"))]
    return None, None


def _advance(job: Job, definition: Definition, ticket: Path, record: dict[str, Any]) -> str:
    """Submit the next work and its review. The caller holds the lock."""
    stages.recover_results(job)
    database = stages.database_of(job)
    guards.check_can_generate(job, database)
    database.begin(definition)
    missing = database.missing()
    step, state = _next_step(job, database, definition, missing)
    if step is None:
        ticket.unlink(missing_ok=True)
        return f"Nothing is left to do: see {job.report_file}."
    if record.get("last") == [step, state]:
        cause = "\n  ".join(build.failures(job.output)[:5]) or commands.log_tail(job.output, step)
        raise RunError(f"The last {step} job got nothing done. It may need more `walltime` or `memory`, or: {cause}")
    build.begin(database, definition)
    array = _array_size(job, len(missing))
    write_text(ticket, json.dumps(record | {"last": [step, state], "missing": missing, "array": array}))
    work = commands.sbatch(_script(job, step, ticket, array), job.output, step)
    review = commands.sbatch(_script(job, "review", ticket), job.output, "review", after=work)
    what = f"{len(missing)} blocks as array {work} of {array} tasks" if missing else f"{step} as job {work}"
    return f"Submitted {what}, and job {review} to carry on from there. Follow it with `tyndall status {job.path}`."


def run_step(step: str, ticket: Path, progress: Progress) -> None:
    """One step of the chain, inside its Slurm job."""
    try:
        record = json.loads(ticket.read_bytes())
    except FileNotFoundError:
        return  # It was cancelled, or submitted anew.
    job = job_from_table(record["job"], Path(record["path"]))
    definition = stages.stored_definition(job)
    if definition is None:
        raise UserError(f"{job.output} has lost its database. Submit the job again.")
    in_allocation = replace(job, cluster=ClusterSettings(kind="local"))
    if step == "blocks":
        per_job = job.cluster.workers_per_job
        slot = int(os.environ["SLURM_ARRAY_TASK_ID"]) * per_job + int(os.environ[SLOT])
        with locked(job.output, shared=True):
            database = stages.database_of(job)
            guards.check_can_generate(job, database)
            # Slurm may have started this task before, and put it back in the queue.
            blocks = sorted(set(record["missing"][slot :: record["array"] * per_job]) & set(database.missing()))
            build.run_blocks(database, definition, stages.block_function(job, definition), blocks)
    elif step == "finalize":
        pipeline.generate(in_allocation, progress)
    elif step == "train":
        pipeline.train(in_allocation, progress)
    else:
        try:
            with locked(job.output):
                print(_advance(job, definition, ticket, record) if ticket.exists() else "Cancelled.")
        except (RunError, UserError) as error:
            write_text(_outcome_file(job), f"Stopped. {error}")
            raise


def cancel(job: JobLike) -> int:
    """End the job's Slurm jobs, wait until they have gone, and return how many there were."""
    job = as_job(job)
    for ticket in _tickets(job):
        ticket.unlink(missing_ok=True)
    commands.scancel(job.output, ["worker"])  # Those of a `tyndall run` that was killed.
    count, deadline = len(active := _active(job)), time.monotonic() + _CANCEL_WAIT_S
    while active and time.monotonic() < deadline:
        commands.scancel(job.output, _STEPS)
        time.sleep(1.0)
        active = _active(job)
    return count
