"""Dask clusters that are closed to other users, and that say so when they stall.

Whoever reaches a Dask scheduler can run code as its owner, on a shared node even through 127.0.0.1. So every
cluster that we start has TLS with a certificate made for the run. TLS does not cover Dask's HTTP pages, so
those are switched off.
"""

import logging
import os
import signal
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any

import dask
from distributed import Client, Future, LocalCluster, Security, Worker, WorkerPlugin
from distributed.utils import get_ip_interface

from tyndall.core.errors import RunError, UserError
from tyndall.hpc.settings import ClusterSettings, available_cores, thread_environment
from tyndall.hpc.slurm import commands
from tyndall.hpc.slurm.script import batch_script

log = logging.getLogger(__name__)

_FIRST_NOTICE_S = 20.0
_LOSSES_PER_WORKER = 5


class Workers:
    """A Dask client, and a watch on whether its workers get anything done."""

    def __init__(self, client: Client, settings: ClusterSettings) -> None:
        self.client, self.settings = client, settings
        self._present: set[str] = set()
        self._most, self._counted = 1, -float("inf")
        self.progressed()

    def submit(self, name: str, function: Callable[..., Any], *args: Any) -> Future:
        return self.client.submit(function, *args, key=f"{name}-{uuid.uuid4().hex}")

    def slots(self) -> int:
        """How many tasks can run at once, as of the last second."""
        if time.monotonic() > self._counted + 1.0:
            threads = self.client.nthreads()
            self._lost += len(self._present - threads.keys())
            self._present, self._slots, self._counted = set(threads), sum(threads.values()), time.monotonic()
            self._most = max(self._most, len(threads))
        return self._slots

    def progressed(self) -> None:
        """Note that a task has ended."""
        self._since, self._notice_s, self._lost = time.monotonic(), _FIRST_NOTICE_S, 0

    def supervise(self) -> None:
        """Say why nothing is running, at growing intervals, and give up when waiting cannot help."""
        slots, waited = self.slots(), time.monotonic() - self._since
        if self._lost > _LOSSES_PER_WORKER * self._most:
            raise RunError(
                f"{self._lost} workers ended without finishing a block. A block must fit in `walltime`, `lifetime_s` "
                f"and `memory`. {self.diagnosis()}"
            )
        if waited > self.settings.stall_timeout_s:
            raise RunError(f"No block finished in {waited:.0f} s, the `stall_timeout_s`. {self.diagnosis()}")
        if not slots and waited > self._notice_s:
            log.info("No worker after %.0f s. %s", waited, self.diagnosis())
            self._notice_s = 4 * waited

    def ready(self) -> Client:
        """The client, once it has a worker."""
        while not self.slots():
            self.supervise()
            time.sleep(0.2)
        return self.client

    def diagnosis(self) -> str:
        return f"The scheduler at {self.client.scheduler.address} has {len(self._present)} workers."


class _NoWebServer(WorkerPlugin):
    """With no routes, Dask still listens, and serves an index of them."""

    def setup(self, worker: Worker) -> None:
        worker.http_server.stop()


def check_cluster(settings: ClusterSettings, folder: Path) -> None:
    """Refuse settings that cannot work, before anything is written."""
    if settings.kind == "slurm":
        commands.check_script(batch_script(folder, "worker", settings.block_resources, []), "[cluster]")
        if (interface := settings.scheduler_interface or settings.interface) is not None:
            try:
                get_ip_interface(interface)
            except ValueError as error:
                raise UserError(f"[cluster]: {error}. Set `scheduler_interface` for this machine.") from None
    elif settings.kind == "scheduler":
        with _attached(settings):
            pass


def dask_config(settings: ClusterSettings) -> dict[str, Any]:
    """Settings for the scheduler and workers of a cluster that we start."""
    config = {
        "distributed.scheduler.allowed-failures": 0,  # The runner decides which task is to blame for a lost worker.
        "distributed.worker.http.routes": [],
        "distributed.worker.multiprocessing-method": "spawn",  # A fork hangs after numba, JAX or LightGBM has run.
        "distributed.worker.profile.enabled": False,
    }
    return config if settings.dashboard else config | {"distributed.scheduler.http.routes": []}


def scheduler_options(settings: ClusterSettings) -> dict[str, Any]:
    return {"dashboard": settings.dashboard, "dashboard_address": "127.0.0.1:0"}


@contextmanager
def connect(settings: ClusterSettings, folder: Path, tasks: int | None = None) -> Iterator[Workers | None]:
    """Start or reach the cluster for this many `tasks`. A serial one is None. Slurm's logs go under `folder`."""
    if settings.kind == "serial":
        yield None
        return
    if settings.kind == "slurm":
        from tyndall.hpc.slurm.jobqueue import slurm_workers

        opened = slurm_workers(settings, folder, tasks)
    else:
        opened = _local(settings, tasks) if settings.kind == "local" else _attached(settings)
    with opened as workers:
        if settings.kind != "scheduler":
            workers.client.register_plugin(_NoWebServer())
            if not settings.dashboard:
                workers.client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.http_server.stop())
        if settings.dashboard:
            log.info("Dashboard, open to every user of that machine: %s", workers.client.dashboard_link)
        yield workers


@contextmanager
def _local(settings: ClusterSettings, tasks: int | None) -> Iterator[Workers]:
    cores = available_cores()
    count = settings.gpus or settings.workers or max(cores // (settings.threads or 1), 1)
    threads = thread_environment(settings.threads or max(cores // count, 1))
    config = dask_config(settings) | {
        "distributed.nanny.pre-spawn-environ": threads,
        "distributed.deploy.lost-worker-timeout": "3650d",  # Dask would drop a worker that is slow to restart.
    }
    lifetime = {"lifetime": settings.lifetime_s, "lifetime_restart": True} if settings.lifetime_s else {}
    # Dask hands thread limits to its workers through our own environment, where they would throttle training.
    with _borrowed(dict.fromkeys(threads)), dask.config.set(config), ExitStack() as stack:
        with _borrowed(threads):
            with _deaf_to_ctrl_c():
                cluster = LocalCluster(
                    n_workers=0,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    security=Security.temporary(),
                    dashboard_address="127.0.0.1:0",
                    scheduler_kwargs=scheduler_options(settings),
                    memory_limit=0,  # Dask holds no results here, so pausing a large worker could only hang it.
                    silence_logs=logging.CRITICAL,
                    **lifetime,
                )
                stack.enter_context(cluster)
            _add_workers(cluster, min(count, tasks or count), settings.gpus)
        yield Workers(stack.enter_context(Client(cluster, set_as_default=False)), settings)


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Threads started here, and the workers that they start, never see Ctrl-C. The driver closes them in order."""
    resource_tracker.ensure_running()  # Starting it unblocks the signal in whichever thread does so.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _add_workers(cluster: LocalCluster, count: int, gpus: int) -> None:
    """With `gpus`, each worker sees one of them. Its own copy of the variable outlasts a restart."""
    visible = [name for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if name] or range(gpus)
    if gpus > len(visible):
        raise UserError(f"cluster.gpus is {gpus}, but CUDA_VISIBLE_DEVICES shows only {len(visible)}.")
    for number in range(count):
        own = {"env": {"CUDA_VISIBLE_DEVICES": str(visible[number])}} if gpus else {}
        cluster.worker_spec[number] = cluster.new_spec | {"options": cluster.new_spec["options"] | own}
    cluster.scale(count)
    cluster.wait_for_workers(count, timeout=300)


@contextmanager
def _borrowed(variables: Mapping[str, str | None]) -> Iterator[None]:
    """Set those environment variables that are given a value, and put all of them back afterwards."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update({name: value for name, value in variables.items() if value})
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def _attached(settings: ClusterSettings) -> Iterator[Workers]:
    security = None
    if settings.tls_cert:
        security = Security(
            tls_ca_file=str(settings.tls_ca_file),
            tls_client_cert=str(settings.tls_cert),
            tls_client_key=settings.tls_key and str(settings.tls_key),
            require_encryption=True,
        )
    place = settings.address or settings.scheduler_file
    if settings.scheduler_file and not settings.scheduler_file.is_file():
        raise UserError(f"cluster.scheduler_file: {place} does not exist. Start the scheduler first.")
    try:
        file = settings.scheduler_file and str(settings.scheduler_file)
        client = Client(settings.address, scheduler_file=file, security=security, set_as_default=False, timeout=15)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise UserError(f"Cannot reach the Dask scheduler of {place}: {error}") from None
    with client:
        yield Workers(client, settings)
