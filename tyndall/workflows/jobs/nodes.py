"""Fitting a job's network on the nodes that `[cluster.train]` asks for.

The process that holds the job's lock does all else alone, and waits while the nodes fit each network.
"""

import shutil
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from tyndall.core.choices import Device
from tyndall.core.errors import UserError
from tyndall.core.progress import Progress
from tyndall.hpc.slurm import commands, step
from tyndall.hpc.slurm.script import batch_script
from tyndall.hpc.slurm.step_process import Place
from tyndall.surrogates.base import Model
from tyndall.workflows.jobs import provenance
from tyndall.workflows.jobs.databases import database_of
from tyndall.workflows.jobs.job import Job
from tyndall.workflows.workflow import Stage

ModelT = TypeVar("ModelT", bound=Model)


def fit_on_nodes(stage: Stage, fit: Callable[..., ModelT], progress: Progress | None = None) -> ModelT:
    """Fit a network in this process, or on several nodes if the job asks for them.

    Args:
        stage: the train stage.
        fit: `fit_mlp`, `fit_cnn` or `fit_resnet`, with all of its arguments but `progress` and `team`.
        progress: told the steps done. By default, the stage's.
    """
    job = stage.job
    progress = progress or stage.progress
    if job.cluster.train.nodes == 1:
        return fit(progress=progress)
    _check_can_get_nodes(job)
    device: Device = getattr(job.train, "device", "cpu")
    in_team = partial(_fit_in_team, fit, device, job.cluster.interface)
    return step.call_on_nodes(in_team, job.cluster, job.output, stage.checkpoints, progress)


def _fit_in_team(
    fit: Callable[..., ModelT],
    device: Device,
    interface: str | None,
    place: Place,
    progress: Progress,
) -> ModelT:
    from tyndall.surrogates.training.joining import join_team

    team = join_team(place.rank, place.size, place.meeting_point, device, interface)
    return fit(progress=progress, team=team)


def check_trains_network(job: Job) -> None:
    """Refuse several nodes to a job that has no work for them."""
    if job.cluster.train.nodes > 1 and not job.workflow.trains_network(job):
        raise UserError(
            f"{job.path}: cluster.train.nodes: only the training of a neural network can span nodes, and this "
            f"{job.name} job trains none. Set nodes = 1. Other learners share their work among `workers`."
        )


def check_nodes(job: Job) -> None:
    """Refuse a job that has yet to train, if it cannot get its nodes from this process."""
    if job.cluster.train.nodes == 1:
        return
    check_trains_network(job)
    if not _is_trained(job):
        _check_can_get_nodes(job)


def _is_trained(job: Job) -> bool:
    database = database_of(job)
    return job.model_folder.exists() and not database.missing() and provenance.is_trained(job, database)


def _check_can_get_nodes(job: Job) -> None:
    nodes = job.cluster.train.nodes
    allocated = step.allocated_nodes()
    asked = f"{job.path}: cluster.train.nodes is {nodes}"
    if allocated < nodes and job.cluster.kind != "slurm":
        where = "this is not inside a Slurm allocation"
        if allocated:
            where = f"this Slurm allocation has only {allocated}"
        raise UserError(
            f"{asked}, but {where}. Use `tyndall submit`, run this under `salloc --nodes={nodes}`, "
            'or set kind = "slurm". To train here, set nodes = 1.'
        )
    if shutil.which("srun") is None:
        raise UserError(f"{asked}, but Slurm's srun is not on the PATH. To train here, set nodes = 1.")
    if allocated < nodes:
        request = batch_script(job.output, "nodes", job.cluster.train_resources, module=[], nodes=nodes)
        commands.check_script(request, "[cluster.train]")
