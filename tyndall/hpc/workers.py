"""An open Dask cluster that says so when it stalls, and the settings of those that we start."""

import logging
import math
import time
import uuid
from collections.abc import Callable

from distributed import Client, Future

from tyndall.core.errors import RunError
from tyndall.hpc.settings import ClusterSettings

log = logging.getLogger(__name__)

FREE_LOOPBACK_PORT = "127.0.0.1:0"

_RECOUNT_S = 1.0
_READY_POLL_S = 0.2
_FIRST_NOTICE_S = 20.0
_NOTICE_BACKOFF = 4
_LOSSES_PER_WORKER = 5


class Workers:
    """A Dask client, and a watch on whether its workers get anything done."""

    def __init__(self, client: Client, settings: ClusterSettings) -> None:
        self.client = client
        self.settings = settings
        self._addresses: set[str] = set()
        self._slots = 0
        self._most_workers = 1
        self._counted_at = -math.inf
        self.progressed()

    def submit(self, name: str, function: Callable[..., object], *args: object) -> Future:
        """Start a call. Its key is new each time, or Dask would take a retry for the first try."""
        return self.client.submit(function, *args, key=f"{name}-{uuid.uuid4().hex}")

    def slots(self) -> int:
        """How many tasks can run at once, as of the last second."""
        if time.monotonic() > self._counted_at + _RECOUNT_S:
            threads = self.client.nthreads()
            self._lost_workers += len(self._addresses - threads.keys())
            self._addresses = set(threads)
            self._slots = sum(threads.values())
            self._most_workers = max(self._most_workers, len(threads))
            self._counted_at = time.monotonic()
        return self._slots

    def progressed(self) -> None:
        """Note that a task has ended, which starts the watch afresh."""
        self._progressed_at = time.monotonic()
        self._next_notice_s = _FIRST_NOTICE_S
        self._lost_workers = 0

    def supervise(self) -> None:
        """Say why nothing is running, at growing intervals, and give up if waiting cannot help."""
        slots = self.slots()
        waited_s = time.monotonic() - self._progressed_at
        if self._lost_workers > _LOSSES_PER_WORKER * self._most_workers:
            raise RunError(
                f"{self._lost_workers} workers ended without finishing a block. "
                f"A block must fit in `walltime`, `lifetime_s` and `memory`. {self.diagnosis()}"
            )
        if waited_s > self.settings.stall_timeout_s:
            stall = f"No block finished in {waited_s:.0f} s, the `stall_timeout_s`."
            raise RunError(f"{stall} {self.diagnosis()}")
        if slots == 0 and waited_s > self._next_notice_s:
            log.info("No worker after %.0f s. %s", waited_s, self.diagnosis())
            self._next_notice_s = _NOTICE_BACKOFF * waited_s

    def ready(self) -> Client:
        """The client, once it has a worker."""
        while self.slots() == 0:
            self.supervise()
            time.sleep(_READY_POLL_S)
        return self.client

    def diagnosis(self) -> str:
        """The state of the cluster, as a sentence for a message."""
        address = self.client.scheduler.address
        return f"The scheduler at {address} has {len(self._addresses)} workers."


def dask_config(settings: ClusterSettings) -> dict[str, object]:
    """Dask's settings for the scheduler and workers of a cluster that we start."""
    config: dict[str, object] = {
        # The runner decides which task killed a lost worker, and tries the others again.
        "distributed.scheduler.allowed-failures": 0,
        "distributed.worker.http.routes": [],
        # A fork hangs after numba, JAX or LightGBM has run.
        "distributed.worker.multiprocessing-method": "spawn",
        "distributed.worker.profile.enabled": False,
    }
    if not settings.dashboard:
        config["distributed.scheduler.http.routes"] = []
    return config


def scheduler_options(settings: ClusterSettings) -> dict[str, object]:
    """The arguments of a scheduler that we start. Its dashboard is on loopback alone."""
    return {"dashboard": settings.dashboard, "dashboard_address": FREE_LOOPBACK_PORT}
