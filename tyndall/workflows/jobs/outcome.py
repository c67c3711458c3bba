"""Why a submitted job is not getting on, from its files and from Slurm's queue."""

from collections.abc import Sequence
from pathlib import Path

from tyndall.core.atomic import write_text
from tyndall.hpc.slurm import commands, ledger
from tyndall.workflows.jobs import batch
from tyndall.workflows.jobs import ticket as tickets
from tyndall.workflows.jobs.job import Job


def _file(job: Job) -> Path:
    return commands.log_folder(job.output) / "stopped.txt"


def record_stop(job: Job, reason: str) -> None:
    """End the chain, and leave the reason for `status`."""
    write_text(_file(job), f"Stopped. {reason}")
    tickets.clear(job.output)


def forget_stop(job: Job) -> None:
    """Clear that reason, for a new chain."""
    _file(job).unlink(missing_ok=True)


def recorded_stop(job: Job) -> list[str]:
    """The reason that `record_stop` left, if there is one."""
    if not _file(job).exists():
        return []
    return [_file(job).read_text(encoding="utf-8")]


def earlier_folder(job: Job) -> Path | None:
    """Where the Slurm jobs look for the job's output or its archive, if that has been moved or copied since."""
    for place in tickets.on_disk(job.output):
        ticket = tickets.read(place)
        if ticket is None:
            continue
        output = Path(ticket.job["output"])
        if output.resolve() != job.output.resolve():
            return output
        job_folder = Path(ticket.path).parent
        if job.database.files and not job_folder.exists():
            return job_folder
    return None


def hopeless(job: Job, queue: Sequence[commands.SlurmJob]) -> list[str]:
    """A sentence about the first job that Slurm will never start, if there is one."""
    stuck = [each for each in queue if each.never_starts]
    if not stuck:
        return []
    table = batch.table_of(stuck[0].role)
    problem = f"Slurm will not start job {stuck[0].id} as it is: {stuck[0].reason}."
    return [f"{problem} Run `tyndall cancel {job.path}`, change {table}, and submit again."]


def broken_chain(job: Job, queue: Sequence[commands.SlurmJob]) -> list[str]:
    """A sentence about a chain that has a ticket and cannot go on, though no review could say so."""
    if not tickets.on_disk(job.output) or recorded_stop(job):
        return []
    remedy = f"`tyndall submit {job.path}` continues."
    earlier = earlier_folder(job)
    if earlier:
        problem = f"The job's folder was moved or copied, and its Slurm jobs still look in {earlier}."
        return [f"Stopped. {problem} {remedy}"]
    active = {each.role for each in queue if each.active}.intersection(batch.STEPS)
    if "review" in active:
        return []
    if active:
        return [f"No review job follows the present work, so the chain will stop after it. {remedy}"]
    return [f"Stopped. The review job did not carry on. {remedy} {_last_words(job)}"]


def _last_words(job: Job) -> str:
    """The end of the log of the latest review, or if that never ran, of the work before it."""
    logs = commands.log_folder(job.output)
    for entry in reversed(ledger.entries(logs)[-2:]):
        log = logs / f"{entry.role}-{entry.id}.log"
        if log.exists() and log.stat().st_size:
            return commands.log_tail(job.output, entry.role)
    return "It wrote no log: it was cancelled, or its node failed or cannot write to this folder."
