"""Dask workers in Slurm jobs, through dask-jobqueue, with jobs that end replaced."""

import asyncio
import logging
import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import dask
from distributed import Client
from distributed.core import Status

from tyndall.core.errors import RunError, UserError
from tyndall.hpc.settings import ClusterSettings
from tyndall.hpc.slurm import commands, site
from tyndall.hpc.slurm.keys import security_of, temporary_keys
from tyndall.hpc.slurm.worker_jobs import NO_JOB, Submitter, worker_script
from tyndall.hpc.workers import Workers, dask_config, scheduler_options

if TYPE_CHECKING:
    from dask_jobqueue import SLURMCluster

log = logging.getLogger(__name__)

_FIRST_POLL_S = 2.0
_LAST_POLL_S = 30.0
_POLL_BACKOFF = 1.3
_FAILED_STARTS_PER_JOB = 3
_JOBS_SHOWN = 5


@contextmanager
def slurm_workers(settings: ClusterSettings, folder: Path, tasks: int | None) -> Iterator[Workers]:
    """Keep worker jobs in Slurm's queue, no more than `tasks` need, and cancel them at the end."""
    jobqueue = _import_jobqueue()
    on_whole_nodes = site.filling_nodes(settings)
    jobs = _job_count(on_whole_nodes or settings, tasks)
    options = scheduler_options(settings) | {"interface": settings.driver_interface}
    with temporary_keys(folder) as keys:
        script = partial(worker_script, settings, folder, keys, on_whole_nodes is not None)
        submitter = Submitter(script, folder)
        try:
            with (
                dask.config.set(dask_config(settings)),
                jobqueue.SLURMCluster(
                    job_cls=_job_class(jobqueue, submitter),
                    # These three are required, but only the script that we replace would use them.
                    cores=1,
                    processes=1,
                    memory="1GB",
                    security=security_of(keys),
                    scheduler_options=options,
                    silence_logs=logging.CRITICAL,
                ) as cluster,
                Client(cluster, set_as_default=False) as client,
                closing(submitter),
            ):
                yield SlurmWorkers(client, settings, cluster, submitter, jobs)
        finally:
            commands.scancel(folder, ["worker"])


def _job_count(settings: ClusterSettings, tasks: int | None) -> int:
    if not tasks:
        return settings.jobs
    return min(settings.jobs, math.ceil(tasks / settings.workers_per_job))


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
        submitter: Submitter,
        jobs: int,
    ) -> None:
        super().__init__(client, settings)
        self.cluster = cluster
        self.submitter = submitter
        self.folder = submitter.folder
        self.jobs = jobs
        self._queue: list[commands.SlurmJob] = []
        self._pause_s = _FIRST_POLL_S
        self._polled_at = time.monotonic()
        self._slots_before = 0
        self._most_jobs = 1  # That Slurm has taken at a time.
        cluster.scale(jobs=jobs)

    def progressed(self) -> None:
        super().progressed()
        self._ended_jobs = 0
        self._refusals = 0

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
        sentences = [f"The queue has {queue}."]
        if self.submitter.refusal:
            sentences.append(f"Slurm refused another ({self.submitter.refusal}).")
        sentences.append(commands.log_tail(self.folder, "worker"))
        return " ".join(sentences)

    def _all_have_retired(self) -> bool:
        """A new job may land on a sound node, so a few are tried."""
        return self._too_many_jobs_ended()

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
        absent = [name for name, job_id in job_ids.items() if job_id not in queued_ids]
        ended = [name for name in absent if job_ids[name] != NO_JOB]
        self._ended_jobs += len(ended)
        self._most_jobs = max(self._most_jobs, len(self._queue), len(ended))
        if self._is_shut_out():
            self._refusals += 1
        self._give_up_if_hopeless()
        if absent:
            self.submitter.reopen()
            self._replace(absent)

    def _is_shut_out(self) -> bool:
        """Whether Slurm takes no job of ours. A limit on submitted jobs lifts as the user's others end."""
        refusal = self.submitter.refusal
        if refusal is None or isinstance(refusal, commands.SubmitLimitError):
            return False
        return not self._queue

    def _too_many_jobs_ended(self) -> bool:
        return self.slots() == 0 and self._ended_jobs >= _FAILED_STARTS_PER_JOB * self._most_jobs

    def _give_up_if_hopeless(self) -> None:
        if self._too_many_jobs_ended() and not self.retired:
            problem = f"{self._ended_jobs} worker jobs ended without finishing a task."
            raise RunError(f"{problem} {self.diagnosis()}")
        if self._refusals >= _FAILED_STARTS_PER_JOB:
            raise RunError(f"Slurm takes no worker job. {self.submitter.refusal}")
        if self._queue and all(job.never_starts for job in self._queue):
            problem = "Slurm will never start the worker jobs, so change [cluster]."
            raise RunError(f"{problem} {self.diagnosis()}")

    def _replace(self, absent: list[str]) -> None:
        # Add before dropping, or Dask gives a new job an ended one's name and takes it to be there.
        wanted = self.cluster.worker_spec
        self.cluster.scale(jobs=len(wanted) + len(absent))
        for name in absent:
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


def _job_class(jobqueue: ModuleType, submitter: Submitter) -> type:
    class Job(jobqueue.SLURMJob):  # type: ignore[name-defined]
        """dask-jobqueue quotes no paths and cannot share out GPUs, so the script is ours."""

        async def _submit_job(self, _: str) -> str:
            return await asyncio.to_thread(submitter.submit, self.scheduler)

        async def close(self) -> None:
            """A job that is dropped has ended, and the rest are cancelled together."""
            self.status = Status.closed

    return Job
