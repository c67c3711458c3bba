"""Dask workers in Slurm jobs, through dask-jobqueue, with jobs that end replaced."""

import asyncio
import logging
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask
from distributed import Client, Security

from tyndall.core.errors import RunError, UserError
from tyndall.hpc.cluster import Workers, dask_config, scheduler_options
from tyndall.hpc.settings import ClusterSettings
from tyndall.hpc.slurm import commands
from tyndall.hpc.slurm.script import batch_script

log = logging.getLogger(__name__)

_FIRST_POLL_S, _LAST_POLL_S = 2.0, 30.0
_FAILED_STARTS_PER_JOB = 3
_HOPELESS = (
    "PartitionTimeLimit",
    "PartitionConfig",
    "PartitionNodeLimit",
    "InvalidAccount",
    "InvalidQOS",
    "BadConstraints",
)


def _import_jobqueue() -> Any:
    """Importing dask-jobqueue makes Ctrl-C a plain exit, which would skip the cancelling of our jobs."""
    if threading.current_thread() is not threading.main_thread():
        raise UserError('kind = "slurm" must be started from the main thread, as dask-jobqueue sets a signal handler.')
    handler = signal.getsignal(signal.SIGINT)
    import dask_jobqueue.slurm

    signal.signal(signal.SIGINT, handler)
    return dask_jobqueue.slurm


def _worker_script(settings: ClusterSettings, folder: Path, scheduler: str, keys: Path) -> str:
    options = {
        "protocol": "tls",
        "tls-ca-file": keys / "cert.pem",
        "tls-cert": keys / "cert.pem",
        "tls-key": keys / "key.pem",
        "nthreads": 1,
        "memory-limit": 0,
        "death-timeout": 60,
        "dashboard-address": "127.0.0.1:0",
        "interface": settings.interface,
        "lifetime": settings.lifetime_s and f"{settings.lifetime_s}s",
    }
    module = ["distributed.cli.dask_worker", scheduler, "--no-dashboard", "--lifetime-restart"]
    module += [f"--{name}={value}" for name, value in options.items() if value is not None]
    config = {
        f"DASK_{key.upper().replace('.', '__').replace('-', '_')}": str(value)
        for key, value in dask_config(settings).items()
    }
    return batch_script(
        folder, "worker", settings.block_resources, module, processes=settings.workers_per_job, environment=config
    )


class SlurmWorkers(Workers):
    """dask-jobqueue never replaces a job that ended before its worker connected, so this asks Slurm itself."""

    def __init__(self, client: Client, settings: ClusterSettings, cluster: Any, folder: Path, jobs: int) -> None:
        super().__init__(client, settings)
        self.cluster, self.folder, self.jobs = cluster, folder, jobs
        self._queue: list[commands.SlurmJob] = []
        self._pause_s, self._polled, self._seen = _FIRST_POLL_S, time.monotonic(), 0
        cluster.scale(jobs=jobs)

    def progressed(self) -> None:
        super().progressed()
        self._ended = 0

    def supervise(self) -> None:
        if (slots := self.slots()) < self._seen:
            self._pause_s = _FIRST_POLL_S
        self._seen = slots
        if time.monotonic() > self._polled + self._pause_s:
            self._pause_s, self._polled = min(1.3 * self._pause_s, _LAST_POLL_S), time.monotonic()
            self._replace_ended()
        super().supervise()

    def _replace_ended(self) -> None:
        specs = self.cluster.worker_spec
        submitted = {name: job.job_id for name, job in dict(self.cluster.workers).items() if name in specs}
        try:
            self._queue = [job for job in commands.jobs(self.folder, ["worker"]) if job.active]
        except RunError as error:  # A busy controller is no reason to stop workers that are running.
            log.warning("%s", error)
            return
        ended = [name for name, number in submitted.items() if number not in {job.id for job in self._queue}]
        self._ended += len(ended)
        if not self.slots() and self._ended >= _FAILED_STARTS_PER_JOB * self.jobs:
            raise RunError(f"{self._ended} worker jobs ended without finishing a block. {self.diagnosis()}")
        if self._queue and all(job.state == "PENDING" and job.reason in _HOPELESS for job in self._queue):
            raise RunError(f"Slurm will never start the worker jobs, so change [cluster]. {self.diagnosis()}")
        if ended:
            # Add before dropping, or Dask gives a new job an ended one's name and takes it to be running.
            self.cluster.scale(jobs=len(specs) + len(ended))
            for name in ended:
                del specs[name]
            self.cluster.scale(jobs=self.jobs)

    def diagnosis(self) -> str:
        queue = "; ".join(map(str, self._queue[:5])) or "no worker job"
        return f"The queue has {queue}. {commands.log_tail(self.folder, 'worker')}"


@contextmanager
def _keys(folder: Path) -> Iterator[Path]:
    """A certificate for this run alone, in a private folder that the nodes can read."""
    logs = commands.log_folder(folder)
    logs.mkdir(parents=True, exist_ok=True)
    for stale in logs.glob(".keys-*"):  # From a driver that was killed.
        shutil.rmtree(stale, ignore_errors=True)
    made = Security.temporary()
    with tempfile.TemporaryDirectory(prefix=".keys-", dir=logs) as private:
        for name, content in (("cert.pem", made.tls_worker_cert), ("key.pem", made.tls_worker_key)):
            Path(private, name).touch(mode=0o600)
            Path(private, name).write_text(content)
        yield Path(private)


@contextmanager
def slurm_workers(settings: ClusterSettings, folder: Path, tasks: int | None) -> Iterator[Workers]:
    jobqueue = _import_jobqueue()
    with _keys(folder) as keys:

        class Job(jobqueue.SLURMJob):  # type: ignore[name-defined]
            """dask-jobqueue quotes no paths, and cannot give each worker a GPU, so the script is ours."""

            def job_script(self) -> str:
                return _worker_script(settings, folder, self.scheduler, keys)

            async def _submit_job(self, _: str) -> str:
                try:
                    return await asyncio.to_thread(commands.sbatch, self.job_script(), folder, "worker")
                except (RunError, UserError) as error:
                    log.warning("%s", error)
                    return "0"  # No job has this id, so it counts as ended and is tried again.

        cert, key = str(keys / "cert.pem"), str(keys / "key.pem")
        roles = {
            f"tls_{role}_{kind}": file
            for role in ("scheduler", "client", "worker")
            for kind, file in (("cert", cert), ("key", key))
        }
        interface = settings.scheduler_interface or settings.interface
        try:
            with (
                dask.config.set(dask_config(settings)),
                jobqueue.SLURMCluster(
                    job_cls=Job,
                    cores=1,
                    processes=1,
                    memory="1GB",  # Required, but only the script that we replace would use these three.
                    security=Security(require_encryption=True, tls_ca_file=cert, **roles),
                    scheduler_options=scheduler_options(settings) | {"interface": interface},
                    silence_logs=logging.CRITICAL,
                ) as cluster,
                Client(cluster, set_as_default=False) as client,
            ):
                jobs = min(settings.jobs, -(-tasks // settings.workers_per_job)) if tasks else settings.jobs
                yield SlurmWorkers(client, settings, cluster, folder, jobs)
        finally:
            commands.scancel(folder, ["worker"])
