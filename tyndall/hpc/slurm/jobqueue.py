"""Dask workers in Slurm jobs, through dask-jobqueue, with jobs that end replaced."""

import asyncio
import logging
import math
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import dask
from distributed import Client, Security
from distributed.core import Status

from tyndall.core.errors import RunError, UserError
from tyndall.hpc.settings import ClusterSettings
from tyndall.hpc.slurm import commands
from tyndall.hpc.slurm.script import batch_script
from tyndall.hpc.workers import FREE_LOOPBACK_PORT, Workers, dask_config, scheduler_options

if TYPE_CHECKING:
    from dask_jobqueue import SLURMCluster

log = logging.getLogger(__name__)

_FIRST_POLL_S = 2.0
_LAST_POLL_S = 30.0
_POLL_BACKOFF = 1.3
_FAILED_STARTS_PER_JOB = 3
_JOBS_SHOWN = 5
_CERT = "cert.pem"
_KEY = "key.pem"

# Slurm's reasons for a pending job that waiting will not cure.
_NEVER_STARTS = (
    "PartitionTimeLimit",
    "PartitionConfig",
    "PartitionNodeLimit",
    "InvalidAccount",
    "InvalidQOS",
    "BadConstraints",
)


@contextmanager
def slurm_workers(settings: ClusterSettings, folder: Path, tasks: int | None) -> Iterator[Workers]:
    """Keep worker jobs in Slurm's queue, no more than `tasks` need, and cancel them at the end."""
    jobqueue = _import_jobqueue()
    jobs = settings.jobs
    if tasks:
        jobs = min(jobs, math.ceil(tasks / settings.workers_per_job))
    options = scheduler_options(settings) | {"interface": settings.driver_interface}
    with _temporary_keys(folder) as keys:
        try:
            with (
                dask.config.set(dask_config(settings)),
                jobqueue.SLURMCluster(
                    job_cls=_job_class(jobqueue, settings, folder, keys),
                    # These three are required, but only the script that we replace would use them.
                    cores=1,
                    processes=1,
                    memory="1GB",
                    security=_security(keys),
                    scheduler_options=options,
                    silence_logs=logging.CRITICAL,
                ) as cluster,
                Client(cluster, set_as_default=False) as client,
            ):
                yield SlurmWorkers(client, settings, cluster, folder, jobs)
        finally:
            commands.scancel(folder, ["worker"])


class SlurmWorkers(Workers):
    """Workers in a number of Slurm jobs.

    dask-jobqueue never replaces a job that ended before its worker connected, so this asks Slurm
    itself: soon after a worker is lost, and ever more rarely while none is.
    """

    def __init__(
        self,
        client: Client,
        settings: ClusterSettings,
        cluster: "SLURMCluster",
        folder: Path,
        jobs: int,
    ) -> None:
        super().__init__(client, settings)
        self.cluster = cluster
        self.folder = folder
        self.jobs = jobs
        self._queue: list[commands.SlurmJob] = []
        self._pause_s = _FIRST_POLL_S
        self._polled_at = time.monotonic()
        self._slots_before = 0
        cluster.scale(jobs=jobs)

    def progressed(self) -> None:
        super().progressed()
        self._ended_jobs = 0

    def supervise(self) -> None:
        slots = self.slots()
        if slots < self._slots_before:
            self._pause_s = _FIRST_POLL_S
        self._slots_before = slots
        if time.monotonic() > self._polled_at + self._pause_s:
            self._pause_s = min(_POLL_BACKOFF * self._pause_s, _LAST_POLL_S)
            self._polled_at = time.monotonic()
            self._poll()
        super().supervise()

    def diagnosis(self) -> str:
        queue = "no worker job"
        if self._queue:
            queue = "; ".join(str(job) for job in self._queue[:_JOBS_SHOWN])
        return f"The queue has {queue}. {commands.log_tail(self.folder, 'worker')}"

    def _poll(self) -> None:
        """Ask Slurm which jobs have ended, and replace them."""
        # Dask's thread may submit a job at any time. Listed after the queue, it would seem ended.
        started = dict(self.cluster.workers)
        wanted = self.cluster.worker_spec
        job_ids = {name: job.job_id for name, job in started.items() if name in wanted}
        try:
            self._queue = [job for job in commands.jobs(self.folder, ["worker"]) if job.active]
        except RunError as error:
            log.warning("%s", error)  # A busy controller is no reason to stop running workers.
            return
        queued_ids = {job.id for job in self._queue}
        ended = [name for name, job_id in job_ids.items() if job_id not in queued_ids]
        self._ended_jobs += len(ended)
        self._give_up_if_hopeless()
        if ended:
            self._replace(ended)

    def _give_up_if_hopeless(self) -> None:
        if self.slots() == 0 and self._ended_jobs >= _FAILED_STARTS_PER_JOB * self.jobs:
            problem = f"{self._ended_jobs} worker jobs ended without finishing a block."
            raise RunError(f"{problem} {self.diagnosis()}")
        stuck = [job.state == "PENDING" and job.reason in _NEVER_STARTS for job in self._queue]
        if self._queue and all(stuck):
            problem = "Slurm will never start the worker jobs, so change [cluster]."
            raise RunError(f"{problem} {self.diagnosis()}")

    def _replace(self, ended: list[str]) -> None:
        # Add before dropping, or Dask gives a new job an ended one's name and takes it to be there.
        wanted = self.cluster.worker_spec
        self.cluster.scale(jobs=len(wanted) + len(ended))
        for name in ended:
            del wanted[name]
        self.cluster.scale(jobs=self.jobs)


def _import_jobqueue() -> ModuleType:
    """Importing dask-jobqueue makes Ctrl-C a plain exit, which would leave our jobs running."""
    if threading.current_thread() is not threading.main_thread():
        reason = "as dask-jobqueue sets a signal handler"
        raise UserError(f'kind = "slurm" must be started from the main thread, {reason}.')
    handler = signal.getsignal(signal.SIGINT)
    import dask_jobqueue.slurm

    signal.signal(signal.SIGINT, handler)
    return dask_jobqueue.slurm


def _job_class(jobqueue: ModuleType, settings: ClusterSettings, folder: Path, keys: Path) -> type:
    class Job(jobqueue.SLURMJob):  # type: ignore[name-defined]
        """dask-jobqueue quotes no paths and cannot share out GPUs, so the script is ours."""

        def job_script(self) -> str:
            return _worker_script(settings, folder, self.scheduler, keys)

        async def _submit_job(self, _: str) -> str:
            try:
                return await asyncio.to_thread(commands.sbatch, self.job_script(), folder, "worker")
            except (RunError, UserError) as error:
                log.warning("%s", error)
                return "0"  # No job has this id, so it counts as ended and is tried again.

        async def close(self) -> None:
            await super().close()
            self.status = Status.closed  # dask-jobqueue leaves this out, and Dask checks it as it closes.

    return Job


def _worker_script(settings: ClusterSettings, folder: Path, scheduler: str, keys: Path) -> str:
    module = [
        "distributed.cli.dask_worker",
        scheduler,
        "--no-dashboard",
        "--lifetime-restart",
        "--protocol=tls",
        f"--tls-ca-file={keys / _CERT}",
        f"--tls-cert={keys / _CERT}",
        f"--tls-key={keys / _KEY}",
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
    )


def _dask_variable(key: str) -> str:
    """The environment variable that sets a key of Dask's configuration."""
    return "DASK_" + key.upper().replace(".", "__").replace("-", "_")


@contextmanager
def _temporary_keys(folder: Path) -> Iterator[Path]:
    """A certificate and its key for this run alone, in a private folder that the nodes can read."""
    logs = commands.log_folder(folder)
    logs.mkdir(parents=True, exist_ok=True)
    for stale in logs.glob(".keys-*"):  # From a driver that was killed.
        shutil.rmtree(stale, ignore_errors=True)
    security = Security.temporary()
    with tempfile.TemporaryDirectory(prefix=".keys-", dir=logs) as name:
        keys = Path(name)
        _write_private(keys / _CERT, security.tls_worker_cert)
        _write_private(keys / _KEY, security.tls_worker_key)
        yield keys


def _write_private(path: Path, content: str) -> None:
    path.touch(mode=0o600)
    path.write_text(content)


def _security(keys: Path) -> Security:
    """One self-signed certificate serves every role, and is its own authority."""
    cert = str(keys / _CERT)
    key = str(keys / _KEY)
    return Security(
        require_encryption=True,
        tls_ca_file=cert,
        tls_scheduler_cert=cert,
        tls_scheduler_key=key,
        tls_client_cert=cert,
        tls_client_key=key,
        tls_worker_cert=cert,
        tls_worker_key=key,
    )
