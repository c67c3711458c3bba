"""How far a job has got. This only reads, so it is safe while the job runs."""

from dataclasses import dataclass

from tyndall.core.errors import RunError
from tyndall.hpc import build
from tyndall.hpc.slurm import commands
from tyndall.workflows import submission
from tyndall.workflows.jobs import guards, stages
from tyndall.workflows.jobs.file import Job
from tyndall.workflows.pipeline import JobLike, as_job


@dataclass(frozen=True)
class Status:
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

    @property
    def seconds_left(self) -> float | None:
        return self.blocks_per_s and (self.blocks - self.done) / self.blocks_per_s


def job_status(job: JobLike) -> Status:
    job = as_job(job)
    definition, database = stages.stored_definition(job), stages.database_of(job)
    finished = definition is not None and database.is_finished(definition)
    if not stages.provenance(job.model_folder):
        model = "not trained"
    elif guards.vanished_files(job, database):
        model = "kept as it was"
    else:
        model = "up to date" if finished and stages.is_trained(job, database) else "out of date"
    return Status(
        blocks=database.blocks,
        done=database.blocks - len(database.missing()),
        blocks_per_s=None if finished else build.blocks_per_s(database),
        database="finished" if finished else "unfinished" if definition else "not started",
        model=model,
        failures=build.failures(job.output),
        rejected=database.rejected(),
        slurm=_slurm(job),
        vanished=guards.vanished_files(job, database),
        outdated=job.outdated,
    )


def _slurm(job: Job) -> list[str]:
    if not commands.log_folder(job.output).exists():
        return []
    try:
        lines = [str(each) for each in reversed(commands.jobs(job.output))] if commands.available() else []
    except RunError as error:
        lines = [str(error)]
    return submission.outcome(job) + lines
