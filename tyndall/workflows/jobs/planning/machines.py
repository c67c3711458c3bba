"""Where a job's blocks are timed, and how many workers the job itself will have."""

from tyndall.core.errors import UserError
from tyndall.hpc.settings import ClusterSettings, available_cores
from tyndall.hpc.slurm import site
from tyndall.workflows.jobs.job import Job


def for_timing(job: Job) -> ClusterSettings:
    """The job's own cluster, or for Slurm, one worker like its own on this machine. No queue is waited for."""
    cluster = job.cluster
    if cluster.kind != "scheduler" and job.database.uses_gpu:
        _check_card()
    if cluster.kind != "slurm":
        return cluster
    return ClusterSettings(kind="local", workers=1, threads=cluster.threads or 1, gpus=min(cluster.gpus, 1))


def workers_and_threads(cluster: ClusterSettings, timed_on: int) -> tuple[int, int]:
    """How many workers the job can have, and the cores that are set aside for each.

    `timed_on` is the number of workers that `for_timing` gave.
    """
    if cluster.kind == "slurm":
        cluster = site.filling_nodes(cluster) or cluster
        return cluster.jobs * cluster.workers_per_job, cluster.job_cores // cluster.workers_per_job
    if cluster.kind == "local":
        from tyndall.hpc.local import share_cores

        return share_cores(cluster)
    if cluster.kind == "serial":
        return 1, available_cores()
    return timed_on, cluster.threads or 1


def _check_card() -> None:
    from tyndall.kernels.backend.devices import check_device

    try:
        check_device("cuda")
    except UserError as error:
        remedy = "Estimate this job on a node with one, as by `srun --gpus=1 tyndall estimate JOB`."
        raise UserError(f"{error} {remedy}") from None
