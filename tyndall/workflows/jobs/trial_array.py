"""One rung of a search as a Slurm array: what it asks for, and what each of its processes does."""

from dataclasses import replace
from pathlib import Path

from tyndall.core.progress import silent
from tyndall.hpc.database import Database, Definition
from tyndall.hpc.lock import locked
from tyndall.hpc.pool import Pool
from tyndall.hpc.settings import ClusterSettings, Resources
from tyndall.hpc.slurm import site
from tyndall.hpc.slurm.script import batch_script
from tyndall.workflows.jobs import batch, provenance, share, stages
from tyndall.workflows.jobs.databases import database_of
from tyndall.workflows.jobs.job import Job
from tyndall.workflows.jobs.search import rungs
from tyndall.workflows.jobs.search.board import Board, Leg
from tyndall.workflows.jobs.search.trial import Trainer
from tyndall.workflows.jobs.ticket import Ticket


def due_legs(job: Job, database: Database) -> list[Leg] | None:
    """The legs of the next array, which are none once the search is over.

    None before the first array. Its own processes make the plan, as that needs the rows.
    """
    board = Board(job.checkpoint_folder / provenance.training_key(job, database))
    plan = board.plan()
    if plan is None:
        return None
    return rungs.next_legs(board, plan)


def size(job: Job, legs: list[Leg] | None = None) -> int:
    """How many array tasks to ask for. Without `legs`, for the first array."""
    count = len(legs or rungs.candidates_of(job))
    return batch.array_size(replace(job, cluster=_cluster(job)), count)


def script(job: Job, ticket: Path, array: int) -> str:
    """The batch script. A task has one node, with a trial for each GPU, or else for each `threads` cores."""
    cluster = _cluster(job)
    return batch_script(
        job.output,
        "search",
        cluster.block_resources,
        ["tyndall", "step", "search", str(ticket)],
        processes=cluster.workers_per_job,
        array=array,
        fill="processes" if site.filling_nodes(cluster) else None,
    )


def compute(job: Job, definition: Definition, ticket: Ticket) -> None:
    """Train this process's legs."""
    with locked(job.output, shared=True):
        database = database_of(job)
        # Another run may have added rows, or trained the model, while this task stood in the queue.
        if not database.is_finished(definition) or provenance.is_trained(job, database):
            return
        no_workers = Pool(ClusterSettings(kind="serial"), job.output)
        stage = stages.training_stage(job, database, definition, no_workers, silent)
        train = Trainer(stage, rungs.begun(stage))
        legs = Board(stage.checkpoints).legs(ticket.rung) or []
        if ticket.legs:
            legs = [leg for leg in legs if list(leg) in ticket.legs]
        for place in share.own_places(ticket, len(legs)):
            print(f"Training {train.describe(legs[place])}.", flush=True)
            train(legs[place])


def _cluster(job: Job) -> ClusterSettings:
    """`[cluster]`, with the keys that `[cluster.train]` sets for one node."""
    for_training = job.cluster.train.model_dump(include=set(Resources.model_fields), exclude_unset=True)
    cluster = job.cluster.model_copy(update=for_training)
    if cluster.threads and cluster.threads > cluster.job_cores:
        return cluster.model_copy(update={"threads": cluster.job_cores})
    return cluster
