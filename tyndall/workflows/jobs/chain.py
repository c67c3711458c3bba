"""A job as a chain of Slurm batch jobs, with no driver that must stay alive.

Every piece of work (an array of blocks, choosing where a database grows, finalizing, an array of a search's trials,
training) is followed by a small `review` job, which runs however that work ended. It reads from the disk what is still
to do, and submits that with another review. So the chain outlasts any walltime, and it stops when all is done or when
a piece of work has changed nothing.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from tyndall.core.errors import RunError, UserError
from tyndall.hpc import build
from tyndall.hpc.archive import ArchiveDatabase
from tyndall.hpc.database import Database, Definition
from tyndall.hpc.runner import Failure
from tyndall.hpc.slurm import commands, diary
from tyndall.workflows.jobs import batch, guards, provenance, stages, trial_array
from tyndall.workflows.jobs import ticket as tickets
from tyndall.workflows.jobs.databases import database_of
from tyndall.workflows.jobs.growing import rounds
from tyndall.workflows.jobs.job import Job
from tyndall.workflows.jobs.search.settings import is_searched
from tyndall.workflows.jobs.ticket import Ticket
from tyndall.workflows.workflow import MAX_BLOCKS

_FAILURES_SHOWN = 5
_MAX_IDLE_ROUNDS = 2
_SHRINK = 0.75  # Of an array that the site has refused, the share that is tried next.
_CUT_OFF = "Its Slurm job ended while it ran. It may need more `walltime` or `memory`."


class NotSubmittedError(RunError):
    """sbatch would not take the next round, and nothing of that round is left in the queue."""


def advance(job: Job, definition: Definition, last: Ticket, last_place: Path | None = None) -> str:
    """Submit the next work and its review, and say what that was. The caller holds the lock.

    `last` is the round that has just ended, or for the first round, a ticket with only the job.
    """
    stages.recover_results(job)
    database = database_of(job)
    guards.check_can_generate(job, database)
    database.begin(definition)
    missing = database.missing()
    step, state = _next_step(job, database, definition, missing)
    if step is None:
        tickets.clear(job.output)
        return f"Nothing is left to do: see {job.report_file}."

    diaries = []
    if last_place:
        diaries = diary.in_folder(tickets.diaries(last_place))
    unfinished = {each.unfinished for each in diaries}
    cut_off = {block for block in missing if f"block-{block}" in unfinished}
    ticket = Ticket(last.path, last.job, step, state, suspects=sorted(cut_off.union(last.suspects)))
    if (step, state) == (last.step, last.state):
        some_retired = any(each.retired for each in diaries)
        ticket = replace(ticket, idle_rounds=last.idle_rounds + 1, doubled=some_retired)
        if not _is_worth_a_try(ticket, last):
            raise _no_progress(job, database, step, cut_off)
    build.begin(database, definition)
    if missing:
        ticket = _with_blocks(ticket, job, database, definition)
    if step == "search":
        legs = trial_array.due_legs(job, database)
        ticket = replace(ticket, legs=legs, array=trial_array.size(job, len(legs)))
    return f"Submitted {_submit_what_fits(job, ticket)}. Follow it with `tyndall status {job.path}`."


def _next_step(job: Job, database: Database, definition: Definition, missing: list[int]) -> tuple[str | None, Any]:
    """The work to do next, and a value that changes whenever that work gets anywhere."""
    if missing:
        return "blocks", database.blocks - len(missing)
    if rounds.round_is_due(database):
        return "grow", rounds.progress_of_choice(job, database)
    database.finish(definition)
    if not database.is_finished(definition) or not provenance.is_finalized(job, database):
        return "finalize", database.fingerprint()
    trained = provenance.is_trained(job, database)
    if not trained and is_searched(job.train) and trial_array.is_due(job, database):
        return "search", [trial_array.due_legs(job, database), _checkpoint_times(job, database)]
    if not trained or not job.report_file.exists():
        return "train", [trained, _checkpoint_times(job, database)]
    return None, None


def _checkpoint_times(job: Job, database: Database) -> list[int]:
    """When each file that a later training goes on from was written.

    Histories and hidden drafts are left out, since even a run that gets nowhere writes those.
    """
    folder = job.checkpoint_folder / provenance.training_key(job, database)
    times_ns = []
    for path in folder.rglob("*.*"):
        is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.is_file() and not is_hidden and path.suffix != ".json":
            times_ns.append(path.stat().st_mtime_ns)
    return sorted(times_ns)


def script(job: Job, step: str, place: Path, array: int) -> str:
    """The batch script of one step, whose ticket lies at `place`. `array` is its number of tasks, if it has any."""
    if step == "search":
        return trial_array.script(job, place, array)
    return batch.script(job, step, place, array)


def _is_worth_a_try(ticket: Ticket, last: Ticket) -> bool:
    """After a round that got nothing done, whether this one gives a turn to a block that had none.

    Such a block stood behind one that ended its whole job, or was dealt to a process that retired.
    """
    if ticket.idle_rounds > _MAX_IDLE_ROUNDS:
        return False
    return ticket.suspects != last.suspects or (ticket.doubled and not last.doubled)


def _with_blocks(ticket: Ticket, job: Job, database: Database, definition: Definition) -> Ticket:
    """The ticket with all that a worker must know of the missing blocks. The suspects go last."""
    database.unseal(definition)  # This records an archive's list of files, which later rounds keep to.
    suspects = set(ticket.suspects)
    missing = sorted(database.missing(), key=lambda block: block in suspects)
    sources = []
    if isinstance(database, ArchiveDatabase):
        sources = [database.source(block) for block in missing]
    work = len(missing)
    if ticket.doubled:
        work = MAX_BLOCKS  # As many tasks as `workers` allows.
    return replace(
        ticket,
        missing=missing,
        sources=sources,
        described_at=database.store.described_at(),
        array=batch.array_size(job, work),
    )


def _submit_what_fits(job: Job, ticket: Ticket) -> str:
    """Each task of an array counts against a site's limit on submitted jobs, so the array shrinks until it fits."""
    wanted = ticket.array
    while True:
        try:
            submitted = _submit(job, ticket)
        except commands.SubmitLimitError as error:
            if ticket.array == 1:
                problem = f"The site's limit on submitted jobs leaves no room for the {ticket.step} job and its review."
                raise NotSubmittedError(f"{problem} {error}") from None
            ticket = replace(ticket, array=int(ticket.array * _SHRINK))
        except (RunError, UserError) as error:
            raise NotSubmittedError(f"The {ticket.step} job and its review were not submitted. {error}") from None
        else:
            break
    if ticket.array < wanted:
        submitted += f". The site's limit on submitted jobs has no room for {wanted} tasks"
    return submitted


def _submit(job: Job, ticket: Ticket) -> str:
    """Submit the work and its review, or else neither."""
    place = tickets.issue(job, ticket)
    work_id = commands.sbatch(script(job, ticket.step, place, ticket.array), job.output, ticket.step)
    try:
        review_id = batch.submit_review(job, place, after=work_id)
    except (RunError, UserError):
        batch.cancel_and_wait(job.output, (ticket.step,))
        raise
    work = f"{ticket.step} as job {work_id}"
    if ticket.missing:
        work = f"{len(ticket.missing)} blocks as array {work_id} of {ticket.array} tasks"
    if ticket.step == "search":
        work = f"a rung of the search as array {work_id} of {ticket.array} tasks"
    return f"{work}, and job {review_id} to carry on from there"


def _no_progress(job: Job, database: Database, step: str, cut_off: set[int]) -> RunError:
    for block in cut_off:
        build.record_failure(job.output, Failure(f"block-{block}", database.block_name(block), _CUT_OFF))
    failures = build.failures(job.output)
    if failures:
        cause = "\n  ".join(failures[:_FAILURES_SHOWN])
    else:
        cause = commands.log_tail(job.output, step)
    return RunError(f"The last {step} job got nothing done. It may need more `walltime` or `memory`, or: {cause}")
