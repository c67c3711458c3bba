"""What an estimate advises: a block size, and more of whatever the job would run out of."""

import math
import shutil

from tyndall.core.memory import memory_limit
from tyndall.hpc.settings import ClusterSettings
from tyndall.hpc.slurm import options, site
from tyndall.workflows.jobs.job import Job
from tyndall.workflows.workflow import MAX_BLOCK_SIZE, MAX_BLOCKS

_GOOD_BLOCK_S = 180.0  # Its overhead is nothing, and little is lost with it.
_BLOCKS_PER_WORKER = 16  # The last block then leaves the others idle for a small share of the run.
_BLOCKS_PER_WALLTIME = 10
_GB = 1e9


def block_size(cluster: ClusterSettings, rows: int, seconds_per_row: float, workers: int) -> int:
    """A power of two, for which each block of a Sobol design is itself even."""
    block_s = min(_GOOD_BLOCK_S, _walltime_s(cluster) / _BLOCKS_PER_WALLTIME)
    most = min(block_s / seconds_per_row, rows / (_BLOCKS_PER_WORKER * workers), MAX_BLOCK_SIZE)
    fewest_doublings = math.ceil(math.log2(max(rows / MAX_BLOCKS, 1)))
    return 2 ** max(math.floor(math.log2(most)), fewest_doublings)


def shortages(job: Job, longest_block_s: float, worker_bytes: float, workers: int, disk_bytes: float) -> list[str]:
    """A sentence for each limit that the job would meet."""
    cluster = site.filling_nodes(job.cluster) or job.cluster
    found = []
    if longest_block_s > min(_walltime_s(cluster), cluster.lifetime_s or math.inf):
        found.append(f"A block takes about {longest_block_s:,.0f} s, and must fit in `walltime` and `lifetime_s`.")

    job_bytes = cluster.workers_per_job * worker_bytes
    if cluster.memory and job_bytes > options.memory_bytes(cluster.memory):
        found.append(f"Each Slurm job needs about {job_bytes / _GB:.3g} GB, and `memory` is {cluster.memory}.")
    if cluster.kind in ("serial", "local") and workers * worker_bytes > memory_limit():
        found.append(f"The workers need about {workers * worker_bytes / _GB:.3g} GB, more than this machine has.")

    nearest_folder = next(folder for folder in [job.output, *job.output.parents] if folder.exists())
    free_bytes = shutil.disk_usage(nearest_folder).free
    if disk_bytes > free_bytes:
        found.append(f"The disk of {job.output} has only {free_bytes / _GB:.3g} GB free.")
    return found


def _walltime_s(cluster: ClusterSettings) -> float:
    if cluster.walltime is None:
        return math.inf
    return options.seconds(cluster.walltime)
