"""What each step of a submitted job asks of Slurm, and the jobs that it has there."""

import math
import os
import time
from pathlib import Path

from tyndall.core.errors import RunError
from tyndall.hpc.settings import Resources
from tyndall.hpc.slurm import commands, options, site
from tyndall.hpc.slurm.script import batch_script
from tyndall.workflows.jobs import ticket as tickets
from tyndall.workflows.jobs.job import Job

# A review is cancelled first, so that it cannot start when the work that it waits for is cancelled.
STEPS = ("review", "blocks", "grow", "finalize", "search", "train")

_REVIEW_WALLTIME = "00:15:00"
_REVIEW_MEMORY = "2G"
_CANCEL_WAIT_S = 60
_CANCEL_POLL_S = 0.5


def active_jobs(output: Path, roles: tuple[str, ...] = STEPS) -> list[commands.SlurmJob]:
    """The Slurm jobs of an output folder that wait or run. By default, those of its chain."""
    return [each for each in commands.jobs(output, roles) if each.active]


def cancel_and_wait(output: Path, steps: tuple[str, ...]) -> None:
    """End the Slurm jobs of those steps, and give them a minute to go."""
    deadline = time.monotonic() + _CANCEL_WAIT_S
    while active_jobs(output, steps) and time.monotonic() < deadline:
        commands.scancel(output, steps)
        time.sleep(_CANCEL_POLL_S)


def array_size(job: Job, missing_blocks: int) -> int:
    """How many array tasks to ask for."""
    cluster = site.filling_nodes(job.cluster) or job.cluster
    useful = math.ceil(missing_blocks / cluster.workers_per_job)
    size = max(min(cluster.jobs, useful), 1)
    return min(size, site.max_array_size() or size)


def table_of(step: str) -> str:
    """The table of the job file that says what a step asks for."""
    if step in ("grow", "search"):
        return "[cluster.train]"
    if step in ("train", "review"):
        return f"[cluster.{step}]"
    return "[cluster]"


def script(job: Job, step: str, ticket: Path, array: int = 1) -> str:
    """The batch script of one step. `array` is the number of tasks that share the blocks."""
    if step == "blocks":
        return _blocks_script(job, ticket, array)
    if step == "review":
        return _review_script(job, ticket, _review_resources(job))
    resources = job.cluster.block_resources
    cores = job.cluster.cores
    nodes = 1
    if step in ("grow", "train"):
        resources = job.cluster.train_resources
        cores = job.cluster.train.cores or cores
    if step == "train":
        nodes = job.cluster.train.nodes
    command = _command(step, ticket)
    if cores is None and site.whole_node_cores(resources.partition, resources.directives):
        return batch_script(job.output, step, resources, command, nodes=nodes, fill="threads")
    return batch_script(job.output, step, resources, command, nodes=nodes)


def submit_review(job: Job, ticket: Path, after: str) -> str:
    """Submit the review that follows the Slurm job `after`, and return its id."""
    try:
        lean = script(job, "review", ticket)
        return commands.sbatch(lean, job.output, "review", after, without=options.SIZE_VARIABLES)
    except commands.SubmitLimitError:
        raise
    except RunError:
        if job.cluster.review.model_fields_set:
            raise
    # A partition may turn away a job that asks for no GPU, or for less than a node.
    like_the_blocks = job.cluster.block_resources.model_copy(update={"cores": 1, "gpus": min(job.cluster.gpus, 1)})
    return commands.sbatch(_review_script(job, ticket, like_the_blocks), job.output, "review", after)


def _command(step: str, ticket: Path) -> list[str]:
    return ["tyndall", "step", step, str(ticket)]


def _blocks_script(job: Job, ticket: Path, array: int) -> str:
    return batch_script(
        job.output,
        "blocks",
        job.cluster.block_resources,
        _command("blocks", ticket),
        processes=job.cluster.workers_per_job,
        array=array,
        fill="processes" if site.filling_nodes(job.cluster) else None,
        diaries=tickets.diaries(ticket),
    )


def _review_script(job: Job, ticket: Path, resources: Resources) -> str:
    # These do not apply to the review, but do to the work that it submits.
    passed_on = {name: os.environ[name] for name in options.SIZE_VARIABLES if name in os.environ}
    return batch_script(job.output, "review", resources, _command("review", ticket), environment=passed_on)


def _review_resources(job: Job) -> Resources:
    """One core for some minutes, in the partition and on the account of the blocks."""
    blocks = job.cluster.block_resources
    directives = [str(option) for option in options.parse(blocks.directives) if not option.sets_size]
    lean = {"cores": 1, "gpus": 0, "directives": directives, "walltime": _review_walltime(blocks)}
    if blocks.memory:
        lean["memory"] = min(blocks.memory, _REVIEW_MEMORY, key=options.memory_bytes)
    return blocks.model_copy(update=lean | job.cluster.review.model_dump(exclude_unset=True))


def _review_walltime(blocks: Resources) -> str:
    """No longer than the blocks ask for, or than their partition allows."""
    asked = options.parse(blocks.directives)
    partition = blocks.partition or options.value_of("--partition", asked)
    limits = [each.max_time for each in site.partitions(partition)]
    own = blocks.walltime or options.value_of("--time", asked) or _REVIEW_WALLTIME
    return min(_REVIEW_WALLTIME, own, *limits, key=options.seconds)
