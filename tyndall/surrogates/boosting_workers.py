"""Distributed LightGBM: each Dask worker holds a shard of the rows, and all grow the same trees.

`lightgbm.dask` is not used. It can neither stop early nor resume, and it hangs if a worker is lost.

LightGBM's own sockets join the workers. They have no TLS, and LightGBM listens on every interface:
it has no setting for the address. It stops listening once the workers have found each other.
"""

from __future__ import annotations

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import urlparse

import lightgbm
import numpy as np

from tyndall.core.errors import RunError
from tyndall.surrogates.arrays import Indices
from tyndall.surrogates.boosting_rounds import VALIDATE_ONE_IN, Plan, Stopping, Table, grow_boosters
from tyndall.surrogates.data.blocks import Blocks, Shard

if TYPE_CHECKING:
    from distributed import Client, Future

_BINNED_ROWS = 50_000
_MOST_VALIDATION_ROWS = 20_000
_POLL_S = 0.2
_FETCH_TIMEOUT_S = 60.0


class LostWorkerError(RunError):
    """A worker of a distributed fit has failed or gone. Another try may succeed."""


@dataclass(frozen=True)
class _Samples:
    """The rows that every worker gets, so that the trees do not depend on how the others are shared.

    Attributes:
        binned: these choose the intervals into which each input is cut.
        validation: early stopping scores on these, if there are any.
        validation_rows: their numbers among all rows.
    """

    binned: Table
    validation: Table | None
    validation_rows: Indices


def grow_on_workers(plan: Plan, blocks: Blocks, client: Client | None) -> list[str]:
    """A booster for each output, from all rows. With no `client`, this process is the only worker.

    Raises:
        LostWorkerError: if a worker fails or ends meanwhile.
    """
    samples = _draw_samples(plan, blocks)
    if client is None:
        return _grow_on_shard(plan, blocks.shard(0, 1), samples, peers=[], rank=0)

    futures: dict[str, Future] = {}
    try:
        with _losses_named():
            calls = _calls_on_workers(plan, blocks, samples, client)
            for address, call in calls.items():
                futures[address] = client.submit(_attempt, call, workers=[address], pure=False)
            return _result_of_all(client, futures)
    finally:
        _restart_unfinished(client, futures)


def _calls_on_workers(plan: Plan, blocks: Blocks, samples: _Samples, client: Client) -> dict[str, Future]:
    """Each worker's call, by its address. All are sent before any starts, so that they start together."""
    ports = client.run(_free_port)
    addresses = sorted(ports)[: blocks.rows]  # Any more would get no rows.
    if not addresses:
        raise ConnectionError("the cluster has none left")
    peers = [(_host_of(address), ports[address]) for address in addresses]
    plan = replace(plan, workers=len(peers))
    calls = {}
    for rank, address in enumerate(addresses):
        call = partial(_grow_on_shard, _plan_of(rank, plan), blocks.shard(rank, len(peers)), samples, peers, rank)
        calls[address] = client.scatter(call, workers=[address], hash=False)
    return calls


def _draw_samples(plan: Plan, blocks: Blocks) -> _Samples:
    seed = plan.settings.seed
    binned = Table(*blocks.sample(_BINNED_ROWS, seed))
    count = min(blocks.rows // VALIDATE_ONE_IN, _MOST_VALIDATION_ROWS)
    if not plan.settings.patience or count == 0:
        return _Samples(binned, None, np.empty(0, np.int64))
    validation = Table(*blocks.sample(count, seed + 1))
    return _Samples(binned, validation, blocks.sampled_rows(count, seed + 1))


def _plan_of(rank: int, plan: Plan) -> Plan:
    """Only the first worker writes, so the loss in a history is that of its rows."""
    if rank == 0:
        return plan
    return replace(plan, checkpoint=plan.checkpoint.read_only(), histories=())


def _host_of(address: str) -> str:
    """LightGBM takes only IPv4 addresses."""
    return socket.gethostbyname(str(urlparse(address).hostname))


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("", 0))
        return probe.getsockname()[1]


def _grow_on_shard(plan: Plan, shard: Shard, samples: _Samples, peers: list[tuple[str, int]], rank: int) -> list[str]:
    """What each worker does. They link before they read, since LightGBM waits only two minutes for a peer."""
    alone = replace(plan, workers=1)
    bins = alone.dataset(samples.binned, output=0).construct()
    link = lightgbm.Booster(alone.parameters(), bins)
    if len(peers) > 1:
        machines = [f"rank={rank}", *(f"{host}:{port}" for host, port in peers)]
        # The link then serves every booster of this thread.
        link.set_network(machines, local_listen_port=peers[rank][1], num_machines=len(peers))
    try:
        stopping = None
        if samples.validation is not None:
            left_out = np.isin(np.arange(shard.start, shard.stop), samples.validation_rows)
            stopping = Stopping(left_out, samples.validation)
        return grow_boosters(plan, Table(*shard.load()), stopping, bins)
    finally:
        link.free_network()


def _attempt(call: Callable[[], list[str]]) -> list[str] | str:
    """The boosters, or why there are none. Dask never reports an exception that it cannot pickle."""
    try:
        return call()
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def _result_of_all(client: Client, futures: dict[str, Future]) -> list[str]:
    """The first worker's boosters. A failure is raised at once: the others would wait for that worker for ever."""
    first = next(iter(futures))
    running = dict(futures)
    boosters: list[str] = []
    while running:
        time.sleep(_POLL_S)
        present = client.nthreads()
        for address, future in list(running.items()):
            if address not in present:
                raise LostWorkerError(f"Distributed LightGBM lost the worker {address}")
            if not future.done():
                continue
            answer = running.pop(address).result(timeout=_FETCH_TIMEOUT_S)
            if isinstance(answer, str):
                raise LostWorkerError(f"Distributed LightGBM failed on the worker {address}: {answer}")
            if address == first:
                boosters = answer
    return boosters


@contextmanager
def _losses_named() -> Iterator[None]:
    """A lost worker shows as one of these errors, depending on who notices it first."""
    from concurrent.futures import CancelledError

    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker as error:
        raise LostWorkerError(f"Distributed LightGBM lost the worker {error.last_worker.address}") from None
    except (CancelledError, CommClosedError, ConnectionError, TimeoutError) as error:
        raise LostWorkerError(f"Distributed LightGBM lost a worker: {error}") from None


def _restart_unfinished(client: Client, futures: dict[str, Future]) -> None:
    """LightGBM cannot be interrupted while it waits for a peer, so only a new process frees such a worker."""
    unfinished = {address for address, future in futures.items() if future.status == "pending"}
    if not unfinished or client.status != "running":
        return
    client.cancel(list(futures.values()))
    stuck = sorted(unfinished & client.nthreads().keys())
    if not stuck:
        return
    try:
        client.restart_workers(stuck, raise_for_error=False)
    except ValueError:  # They have no nanny, which only someone else's workers can lack.
        raise RunError(f"Distributed LightGBM has stopped, and these workers need a restart: {stuck}.") from None
