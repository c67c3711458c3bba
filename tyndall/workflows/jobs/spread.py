"""The `--cluster` of a command that has no job file."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tyndall.hpc.settings import ClusterSettings
from tyndall.io.config import validate
from tyndall.workflows.jobs.file import load_profile

if TYPE_CHECKING:
    from distributed import Client

Cluster = str | Path | Mapping[str, Any] | None
"""A profile file, or a `[cluster]` table as a dictionary. With None, the work is done in this process."""

Spread = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


def cluster_settings(given: Cluster) -> ClusterSettings:
    if given is None:
        return ClusterSettings(kind="serial")
    if isinstance(given, Mapping):
        return validate(ClusterSettings, given, Path("cluster"))
    return load_profile(Path(given))


@contextmanager
def spreading(cluster: Cluster) -> Iterator[Spread]:
    """A function like `map` that runs on the cluster. Slurm's logs go under .tyndall/ in the current folder."""
    if (settings := cluster_settings(cluster)).kind == "serial":
        yield map
        return
    from tyndall.hpc.cluster import check_cluster, connect

    check_cluster(settings, folder := Path(".tyndall").absolute())
    with connect(settings, folder) as workers:
        yield spread_over(workers.ready() if workers else None)


def spread_over(client: "Client | None") -> Spread:
    return map if client is None else partial(_in_order, client)


def _in_order(client: "Client", function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """Only a few results wait at a time, so memory stays flat."""
    [shared] = client.scatter([function], broadcast=True, hash=False)
    waiting: deque[Any] = deque()
    room = 4 * max(sum(client.nthreads().values()), 1)
    for item in items:
        waiting.append(client.submit(_call, shared, item, pure=False))
        if len(waiting) > room:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


def _call(function: Callable[[Any], Any], item: Any) -> Any:
    return function(item)
