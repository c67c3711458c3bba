"""Who shares a learner's work: a `Spread`, as a job gives, or a Dask client of the caller's own."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, TypeAlias

from tyndall.core.spread import Item, Result, Spread, here

if TYPE_CHECKING:
    from distributed import Client

Sharers: TypeAlias = "Spread | Client | None"

_CALLS_PER_THREAD = 4  # Enough to keep workers busy, and few enough that results do not pile up.


def spread_of(client: Sharers) -> Spread:
    """The function that shares out calls. The client of a job's cluster carries the job's own."""
    if client is None:
        return here
    if callable(client):
        return client
    return getattr(client, "spread", partial(_computed_by_dask, client))


def dask_client_of(client: Sharers) -> Client | None:
    """For a library that needs Dask itself. None if there is no such client."""
    if callable(client):
        return None
    return client


def _computed_by_dask(
    client: Client,
    function: Callable[[Item], Result],
    items: Iterable[Item],
    name: Callable[[Item], str] = str,
) -> Iterator[Result]:
    """The cluster is the caller's, and so are its rules for a lost worker."""
    import dask

    sent_once = dask.delayed(function, traverse=False)
    calls = (dask.delayed(operator.call)(sent_once, item) for item in items)
    window = _CALLS_PER_THREAD * max(sum(client.nthreads().values()), 1)
    while True:
        batch = list(islice(calls, window))
        if not batch:
            return
        yield from dask.compute(*batch, scheduler=client)
