"""A job as a chain of Slurm batch jobs, with no driver that must stay alive.

Every piece of work (an array of blocks, finalizing, training) is followed by a small `review` job, which runs
however that work ended. It reads from the disk what is still to do, and submits that with another review. So the
chain outlasts any walltime, and it stops when all is done or when a piece of work has changed nothing.

The steps read the job from a ticket that `submit` wrote, so an edit to the job file does not reach them, and
deleting the ticket ends the chain.
"""

import json
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

from tyndall.core.atomic import write_text
from tyndall.core.errors import RunError, UserError
from tyndall.hpc import build
from tyndall.hpc.database import Database, Definition
from tyndall.hpc.slurm import commands
from tyndall.hpc.slurm.script import batch_script
from tyndall.workflows.jobs import guards, provenance, stages
from tyndall.workflows.jobs.databases import database_of
from tyndall.workflows.jobs.job import Job

# A review is cancelled first, so that it cannot start when the work that it waits for is cancelled.
STEPS = ("review", "blocks", "finalize", "train")
_FAILURES_SHOWN = 5


def ticket_path(job: Job, token: str) -> Path:
    """Where the ticket of one submission lies."""
    return commands.log_folder(job.output) / f"ticket-{token}.json"


def tickets(job: Job) -> list[Path]:
    """The tickets that are on disk: one while a chain runs, and otherwise none."""
    return list(commands.log_folder(job.output).glob("ticket-*.json"))


def outcome_file(job: Job) -> Path:
    """The file that says why the chain stopped early, if it did."""
    return commands.log_folder(job.output) / "stopped.txt"


def active_jobs(job: Job) -> list[commands.SlurmJob]:
    """The chain's Slurm jobs that wait or run."""
    return [each for each in commands.jobs(job.output, STEPS) if each.active]


def script(job: Job, step: str, ticket: Path, array: int | None = None) -> str:
    """The batch script of one step. `array` is the number of tasks that share the blocks."""
    cluster = job.cluster
    command = ["tyndall", "step", step, str(ticket)]
    resources = cluster.block_resources
    if step == "blocks":
        return batch_script(job.output, step, resources, command, processes=cluster.workers_per_job, array=array)
    if step == "train":
        resources = cluster.train_resources
    if step == "review":  # It keeps one GPU, because a GPU partition may turn away a job that asks for none.
        resources = resources.model_copy(update={"cores": 1, "gpus": min(resources.gpus, 1)})
    return batch_script(job.output, step, resources, command)


def array_size(job: Job, missing_blocks: int) -> int:
    """How many array tasks to ask for."""
    useful = math.ceil(missing_blocks / job.cluster.workers_per_job)
    size = max(min(job.cluster.jobs, useful), 1)
    with suppress(UserError, RunError):  # A dry run needs no Slurm, and a real one hears of it from sbatch.
        size = min(size, commands.max_array_size())
    return size


def advance(job: Job, definition: Definition, ticket: Path, record: dict[str, Any]) -> str:
    """Submit the next work and its review, and say what that was. The caller holds the lock."""
    stages.recover_results(job)
    database = database_of(job)
    guards.check_can_generate(job, database)
    database.begin(definition)
    missing = database.missing()
    step, state = _next_step(job, database, definition, missing)
    if step is None:
        ticket.unlink(missing_ok=True)
        return f"Nothing is left to do: see {job.report_file}."
    if record.get("last") == [step, state]:
        raise _no_progress(job, step)

    build.begin(database, definition)
    array = array_size(job, len(missing))
    write_text(ticket, json.dumps(record | {"last": [step, state], "missing": missing, "array": array}))
    work_id = commands.sbatch(script(job, step, ticket, array), job.output, step)
    review_id = commands.sbatch(script(job, "review", ticket), job.output, "review", after=work_id)
    if missing:
        work = f"{len(missing)} blocks as array {work_id} of {array} tasks"
    else:
        work = f"{step} as job {work_id}"
    return f"Submitted {work}, and job {review_id} to carry on from there. Follow it with `tyndall status {job.path}`."


def _next_step(job: Job, database: Database, definition: Definition, missing: list[int]) -> tuple[str | None, Any]:
    """The work to do next, and a value that changes whenever that work gets anywhere."""
    if missing:
        return "blocks", database.blocks - len(missing)
    database.finish(definition)
    if not database.is_finished(definition) or not provenance.is_finalized(job, database):
        return "finalize", database.fingerprint()
    trained = provenance.is_trained(job, database)
    if not trained or not job.report_file.exists():
        checkpoint_times = sorted(path.stat().st_mtime_ns for path in job.checkpoint_folder.rglob("[!.]*.*"))
        return "train", [trained, checkpoint_times]
    return None, None


def _no_progress(job: Job, step: str) -> RunError:
    failures = build.failures(job.output)
    if failures:
        cause = "\n  ".join(failures[:_FAILURES_SHOWN])
    else:
        cause = commands.log_tail(job.output, step)
    return RunError(f"The last {step} job got nothing done. It may need more `walltime` or `memory`, or: {cause}")
