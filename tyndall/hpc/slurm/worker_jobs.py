"""The Slurm jobs that run Dask workers: their script, and their way into the queue."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path

from tyndall.core.errors import RunError, UserError
from tyndall.hpc.settings import ClusterSettings
from tyndall.hpc.slurm import commands
from tyndall.hpc.slurm.keys import CERT, KEY
from tyndall.hpc.slurm.script import batch_script
from tyndall.hpc.workers import FREE_LOOPBACK_PORT, dask_config

log = logging.getLogger(__name__)

NO_JOB = "0"
"""Stands for the id of a job that Slurm has not taken."""


class Submitter:
    """Submits worker jobs one at a time. Once Slurm refuses one, it is not asked again until `reopen`.

    Attributes:
        refusal: why the latest job that was tried is not in the queue, if it is not.
    """

    def __init__(self, script: Callable[[str], str], folder: Path) -> None:
        self.script = script
        self.folder = folder
        self.refusal: RunError | UserError | None = None
        self.is_open = True
        self._turn = threading.Lock()

    def submit(self, scheduler: str) -> str:
        """The new job's id, or `NO_JOB`."""
        with self._turn:
            if not self.is_open:
                return NO_JOB
            try:
                job_id = commands.sbatch(self.script(scheduler), self.folder, "worker")
            except (RunError, UserError) as error:
                if str(error) != str(self.refusal):
                    log.warning("Slurm takes no more worker jobs for now. %s", error)
                self.refusal = error
                self.close()
                return NO_JOB
            self.refusal = None
            return job_id

    def close(self) -> None:
        """Submit no more jobs."""
        self.is_open = False

    def reopen(self) -> None:
        """Let the next job ask Slurm again."""
        self.is_open = True


def worker_script(settings: ClusterSettings, folder: Path, keys: Path, fills_node: bool, scheduler: str) -> str:
    """A job whose workers serve the scheduler at that address. With `fills_node`, on all the cores that it gets."""
    module = [
        "distributed.cli.dask_worker",
        scheduler,
        "--no-dashboard",
        "--lifetime-restart",
        "--protocol=tls",
        f"--tls-ca-file={keys / CERT}",
        f"--tls-cert={keys / CERT}",
        f"--tls-key={keys / KEY}",
        "--nthreads=1",
        "--memory-limit=0",
        "--death-timeout=60",
        f"--dashboard-address={FREE_LOOPBACK_PORT}",
    ]
    if settings.interface is not None:
        module.append(f"--interface={settings.interface}")
    if settings.lifetime_s is not None:
        module.append(f"--lifetime={settings.lifetime_s}s")
    config = dask_config(settings)
    return batch_script(
        folder,
        "worker",
        settings.block_resources,
        module,
        processes=settings.workers_per_job,
        environment={_dask_variable(key): str(value) for key, value in config.items()},
        fill="processes" if fills_node else None,
    )


def _dask_variable(key: str) -> str:
    """The environment variable that sets a key of Dask's configuration."""
    return "DASK_" + key.upper().replace(".", "__").replace("-", "_")
