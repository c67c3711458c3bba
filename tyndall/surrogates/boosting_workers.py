"""Distributed LightGBM: each Dask worker holds a shard of the rows, and all grow the same trees.

`lightgbm.dask` is not used. It can neither stop early nor resume, and it hangs if a worker is lost.

LightGBM's own sockets join the workers. They have no TLS, and LightGBM listens on every interface:
it has no setting for the address. It stops listening once the workers have found each other.
"""

from __future__ import annotations

import operator
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import urlparse

import lightgbm
import numpy as np
from lightgbm.basic import LightGBMError

from tyndall.core.errors import RunError
from tyndall.surrogates.arrays import Indices
from tyndall.surrogates.boosting_rounds import VALIDATE_ONE_IN, Plan, Stopping, Table, grow_boosters
from tyndall.surrogates.data.blocks import Blocks, Shard

if TYPE_CHECKING:
    from distributed import Client, Future

_BINNED_ROWS = 50_000
_MOST_VALIDATION_ROWS = 20_000
_POLL_S = 1.0


class LostWorkerError(RunError):
    """A worker of a distributed fit, or the link to it, has gone. Another try may succeed."""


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
        LostWorkerError: if a worker ends meanwhile.
    """
    samples = _draw_samples(plan, blocks)
    if client is None:
        return _grow_on_shard(plan, blocks.shard(0, 1), samples, peers=[], rank=0)

    addresses = sorted(client.nthreads())[: blocks.rows]  # Any more would get no rows.
    plan = replace(plan, workers=len(addresses))
    futures: dict[str, Future] = {}
    try:
        with _losses_named():
            ports = client.run(_free_port, workers=addresses)
            peers = [(_host_of(address), ports[address]) for address in addresses]
            calls = []
            for rank, address in enumerate(addresses):
                call = partial(
                    _grow_on_shard, _plan_of(rank, plan), blocks.shard(rank, len(peers)), samples, peers, rank
                )
                calls.append(client.scatter(call, workers=[address], hash=False))
            for address, call in zip(addresses, calls, strict=True):
                futures[address] = client.submit(operator.call, call, workers=[address], pure=False)
            _wait_for_all(client, futures)
            return futures[addresses[0]].result()
    finally:
        _restart_unfinished(client, futures)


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


def _wait_for_all(client: Client, futures: dict[str, Future]) -> None:
    """Raise the first failure at once: the other workers would wait for that one for ever."""
    from distributed import wait

    while True:
        with suppress(TimeoutError):
            wait(list(futures.values()), timeout=_POLL_S)
        for future in futures.values():
            if future.status in ("error", "cancelled"):
                future.result()
        if all(future.status == "finished" for future in futures.values()):
            return
        lost = futures.keys() - client.nthreads().keys()
        if lost:
            raise ConnectionError(f"{min(lost)} has left the cluster")


@contextmanager
def _losses_named() -> Iterator[None]:
    """A lost worker shows as one of these errors, depending on who notices it first."""
    from concurrent.futures import CancelledError

    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        yield
    except (KilledWorker, CancelledError, CommClosedError, ConnectionError) as error:
        raise LostWorkerError(f"Distributed LightGBM lost a worker: {error}") from None
    except LightGBMError as error:
        raise LostWorkerError(f"Distributed LightGBM failed on a worker: {error}") from None


def _restart_unfinished(client: Client, futures: dict[str, Future]) -> None:
    """LightGBM cannot be interrupted while it waits for a peer, so only a new process frees such a worker."""
    unfinished = {address for address, future in futures.items() if future.status == "pending"}
    if not unfinished or client.status != "running":
        return
    client.cancel(list(futures.values()))
    stuck = sorted(unfinished & client.nthreads().keys())
    if stuck:
        client.restart_workers(stuck, raise_for_error=False)
