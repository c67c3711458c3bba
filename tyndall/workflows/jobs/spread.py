"""The `--cluster` of a command that has no job file."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tyndall.hpc.settings import ClusterSettings
from tyndall.io.config import validate
from tyndall.workflows.jobs.profiles import load_profile

if TYPE_CHECKING:
    from distributed import Client, Future

Cluster = str | Path | Mapping[str, Any] | None
"""A profile file, or a `[cluster]` table as a dictionary. With None, the work is done in this process."""

Spread = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""A function like `map`."""

_WAITING_PER_THREAD = 4


def cluster_settings(given: Cluster) -> ClusterSettings:
    """The validated settings of a `cluster` argument."""
    if given is None:
        return ClusterSettings(kind="serial")
    if isinstance(given, Mapping):
        return validate(ClusterSettings, given, Path("cluster"))
    return load_profile(Path(given))


@contextmanager
def spreading(cluster: Cluster) -> Iterator[Spread]:
    """A function like `map` that runs on the cluster. Slurm's logs go under .tyndall/ in the current folder."""
    settings = cluster_settings(cluster)
    if settings.kind == "serial":
        yield map
        return
    from tyndall.hpc.cluster import check_cluster, connect

    folder = Path(".tyndall").absolute()
    check_cluster(settings, folder)
    with connect(settings, folder) as workers:
        assert workers is not None
        yield spread_over(workers.ready())


def spread_over(client: "Client | None") -> Spread:
    """A function like `map` that runs on that client's workers, or here if there is none."""
    if client is None:
        return map
    return partial(_map_in_order, client)


def _map_in_order(client: "Client", function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """Only a few results wait at a time, so memory stays flat."""
    [shared_function] = client.scatter([function], broadcast=True, hash=False)
    threads = max(sum(client.nthreads().values()), 1)
    waiting: deque[Future] = deque()
    for item in items:
        waiting.append(client.submit(_call, shared_function, item, pure=False))
        if len(waiting) > _WAITING_PER_THREAD * threads:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


def _call(function: Callable[[Any], Any], item: Any) -> Any:
    return function(item)
