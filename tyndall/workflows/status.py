"""How far a job has got. This only reads, so it is safe while the job runs."""

from __future__ import annotations

from dataclasses import dataclass

from tyndall.core.errors import RunError, UserError
from tyndall.hpc import build
from tyndall.hpc.database import Database
from tyndall.hpc.slurm import commands
from tyndall.workflows.jobs import guards, outcome, provenance
from tyndall.workflows.jobs.databases import database_of, stored_definition
from tyndall.workflows.jobs.file import JobLike, as_job
from tyndall.workflows.jobs.growing.summary import GrowthStatus, growth_of
from tyndall.workflows.jobs.job import Job
from tyndall.workflows.jobs.sources import describe_sources
from tyndall.workflows.jobs.training_state import TrainingState, training_state

__all__ = ["Status", "job_status"]


@dataclass(frozen=True)
class Status:
    """What `tyndall status` prints.

    Attributes:
        blocks: how many blocks the job asks for.
        done: how many of them are stored.
        blocks_per_s: the rate of the latest run, while the database is unfinished.
        database: "not started", "unfinished" or "finished".
        model: "not trained", "out of date" or "up to date".
        failures: a line for each block that failed since the job was last started.
        rejected: the input files that could not be read, with the reasons.
        slurm: why a submitted chain stopped, if it did, and a line for each batch job.
        vanished: the input files that were read, and are no longer there.
        outdated: whether earlier physics made the database, so that no rows can be added.
        sources: the finished databases that the job trains on, if it has `from`.
        training: the losses, validation errors and learning curves, while training runs and afterwards.
        growth: the rounds so far, if the job has `[database.grow]`. `blocks` then counts only theirs.
    """

    blocks: int
    done: int
    blocks_per_s: float | None
    database: str
    model: str
    failures: list[str]
    rejected: dict[str, str]
    slurm: list[str]
    vanished: list[str]
    outdated: bool
    sources: list[str]
    training: TrainingState
    growth: GrowthStatus | None

    @property
    def seconds_left(self) -> float | None:
        """How long the missing blocks take at the latest rate."""
        if not self.blocks_per_s:
            return None
        return (self.blocks - self.done) / self.blocks_per_s


def job_status(job: JobLike) -> Status:
    """Look at how far a job has got.

    Args:
        job: a job file, or a `Job`.

    Returns:
        The counts of blocks, the states of the database and the model, the course of training, and whatever has
        gone wrong.

    Example:
        >>> from tyndall.workflows import pipeline
        >>> _ = pipeline.init("coating")
        >>> status = job_status("job.toml")
        >>> status.done, status.blocks, status.database
        (0, 32, 'not started')
    """
    job = as_job(job)
    definition = stored_definition(job)
    database = database_of(job)
    if definition is None:
        state = "not started"
    elif database.is_finished(definition):
        state = "finished"
    else:
        state = "unfinished"
    finished = state == "finished"
    model = _model_state(job, database, finished)
    return Status(
        blocks=database.blocks,
        done=database.blocks - len(database.missing()),
        blocks_per_s=None if finished else build.blocks_per_s(database),
        database=state,
        model=model,
        failures=build.failures(job.output),
        rejected=database.rejected(),
        slurm=_slurm_lines(job),
        vanished=guards.vanished_files(job, database),
        outdated=job.outdated,
        sources=describe_sources(job),
        training=training_state(job, up_to_date=model == "up to date"),
        growth=growth_of(job, database),
    )


def _model_state(job: Job, database: Database, finished: bool) -> str:
    if not provenance.read(job.model_folder):
        return "not trained"
    if finished and provenance.is_trained(job, database):
        return "up to date"
    return "out of date"


def _slurm_lines(job: Job) -> list[str]:
    has_logs = commands.log_folder(job.output).exists()
    # The jobs of a folder that was deleted or moved away may still be in the queue.
    if job.output.exists() and not has_logs:
        return []
    lines = outcome.recorded_stop(job)
    if not commands.available():
        return lines
    try:
        queue = commands.jobs(job.output)
    except (RunError, UserError) as error:
        if has_logs:
            lines.append(str(error))
        return lines
    lines += outcome.broken_chain(job, queue)
    lines += outcome.hopeless(job, queue)
    newest_first = reversed(queue)
    active_first = sorted(newest_first, key=lambda each: not each.active)
    return lines + [str(each) for each in active_first]
