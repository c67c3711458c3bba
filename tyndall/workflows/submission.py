"""Handing a job to Slurm. `jobs.chain` explains how its batch jobs follow each other."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from tyndall.core.errors import RunError, UserError
from tyndall.core.progress import Progress
from tyndall.hpc.database import Definition
from tyndall.hpc.lock import locked
from tyndall.hpc.settings import ClusterSettings
from tyndall.hpc.slurm import commands
from tyndall.workflows import pipeline
from tyndall.workflows.jobs import batch, chain, guards, nodes, outcome, results, share, stages, trial_array
from tyndall.workflows.jobs import ticket as tickets
from tyndall.workflows.jobs.databases import database_of, stored_definition, with_inputs_fixed
from tyndall.workflows.jobs.file import JobLike, as_job, job_from_table, output_of
from tyndall.workflows.jobs.growing import rounds
from tyndall.workflows.jobs.job import Job
from tyndall.workflows.jobs.search.settings import is_searched
from tyndall.workflows.jobs.ticket import Ticket

__all__ = ["cancel", "scripts", "submit"]

_JOBS_SHOWN = 5
_ROLES_OF_A_RUN = ("worker", "nodes")  # A killed `run` or `train` can leave these.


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
    nodes.check_trains_network(job)
    stored_definition(job)  # It refuses a job that has changed.
    tasks = {"blocks": batch.array_size(job, len(database_of(job).missing())), "review": 1}
    if job.database.grow:
        tasks["grow"] = 1
    tasks["finalize"] = 1
    if is_searched(job.train):
        tasks["search"] = trial_array.size(job)
    tasks["train"] = 1
    place = tickets.place(job, "ID")
    return {step: chain.script(job, step, place, array) for step, array in tasks.items()}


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
    _check_scripts(job)
    if outcome.earlier_folder(job):
        cancel(job)  # Those jobs can no longer find it.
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
        outcome.forget_stop(job)
        try:
            submitted = chain.advance(job, definition, Ticket(str(job.path.absolute()), job.as_table()))
        except chain.NotSubmittedError as error:
            outcome.record_stop(job, str(error))
            raise
    return " ".join([submitted, *outcome.hopeless(job, batch.active_jobs(job.output))])


def _check_scripts(job: Job) -> None:
    commands.check_log_folder(job.output)
    for step, script in scripts(job).items():
        # A review that the user has not specified falls back on what the blocks ask for.
        if step != "review" or job.cluster.review.model_fields_set:
            commands.check_script(script, batch.table_of(step))


def _already_running(job: Job) -> str | None:
    """What to say of a chain that is under way. If it has lost its review, it gets another."""
    active = batch.active_jobs(job.output)
    places = tickets.on_disk(job.output)
    if not active or not places:
        return None
    ticket = tickets.read(places[0])
    if ticket and ticket.job != job.as_table():
        raise UserError(
            f"{job.path} has changed since it was submitted, and is still running. Run `tyndall cancel` first."
        )
    listed = "; ".join(map(str, active[:_JOBS_SHOWN]))
    sentences = [f"Already submitted: {listed}.", *outcome.hopeless(job, active)]
    if not any(each.role == "review" for each in active):
        work_ids = sorted({each.submitted_id for each in active})
        review_id = batch.submit_review(job, places[0], after=":".join(work_ids))
        sentences.append(f"Its review was gone, so job {review_id} now carries on from there.")
    return " ".join(sentences)


def cancel(job: JobLike) -> int:
    """End a job's Slurm jobs, and wait until they have gone. Finished blocks and checkpoints stay.

    Args:
        job: a job file, or a `Job`. Only its `output` counts, so its inputs may be out of reach.

    Returns:
        How many batch jobs were waiting or running.

    Example:
        On a login node, `cancel("job.toml")`. A later `submit` continues the work.
    """
    output = output_of(job)
    tickets.withdraw(output)
    count = len(batch.active_jobs(output))
    for folder in (output, results.snapshot_folder(output)):
        count += len(batch.active_jobs(folder, _ROLES_OF_A_RUN))
        commands.scancel(folder, _ROLES_OF_A_RUN)  # Only once, as a run that is alive replaces them.
    batch.cancel_and_wait(output, batch.STEPS)
    tickets.clear(output)  # A review may have issued one meanwhile.
    return count


def run_step(step: str, place: Path, progress: Progress) -> None:
    """One step of the chain, inside its Slurm job. `place` is that of its ticket."""
    ticket = tickets.read(place)
    if ticket is None:
        return  # It was cancelled, or submitted anew.
    job = with_inputs_fixed(job_from_table(ticket.job, Path(ticket.path)))
    if step == "review":
        _review(job, ticket, place)
        return
    definition = _definition(job)
    if step == "blocks":
        share.compute(job, definition, ticket)
    elif step == "grow":
        rounds.choose_round_alone(replace(job, cluster=job.cluster.inside_train_job), progress)
    elif step == "finalize":
        pipeline.generate(replace(job, cluster=ClusterSettings(kind="local")), progress)
    elif step == "search":
        trial_array.compute(job, definition, ticket)
    else:
        pipeline.train(replace(job, cluster=job.cluster.inside_train_job), progress)


def _definition(job: Job) -> Definition:
    definition = stored_definition(job)
    if definition is None:
        raise UserError(f"{job.output} has lost its database. Submit the job again.")
    return definition


def _review(job: Job, ticket: Ticket, place: Path) -> None:
    with locked(job.output):
        if not place.exists():
            print("Cancelled.")
            return
        try:
            print(chain.advance(job, _definition(job), ticket, place))
        except chain.NotSubmittedError as error:
            remedy = f"That was on a compute node. `tyndall submit {job.path}` on a login node continues."
            outcome.record_stop(job, f"{error}\n  {remedy}")
            raise
        except (RunError, UserError) as error:
            reason = str(error)
            if not job.folder.exists():
                reason = f"The job's folder {job.folder} has moved, or this node cannot see it. {reason}"
            outcome.record_stop(job, reason)
            raise
