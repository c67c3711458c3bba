"""The `--cluster` of a command that has no job file."""

import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tyndall.core.errors import UserError
from tyndall.core.spread import Spread, here
from tyndall.hpc.pool import Pool
from tyndall.hpc.settings import ClusterSettings
from tyndall.hpc.work_folder import working_in
from tyndall.io.config import validate
from tyndall.workflows.jobs.profiles import load_profile

Cluster = str | Path | Mapping[str, Any] | None
"""A profile file, or a `[cluster]` table as a dictionary. With None, the work is done in this process."""


def cluster_settings(given: Cluster) -> ClusterSettings:
    """The validated settings of a `cluster` argument."""
    if given is None:
        return ClusterSettings(kind="serial")
    if isinstance(given, Mapping):
        return validate(ClusterSettings, given, Path("cluster"))
    return load_profile(Path(given))


@contextmanager
def spreading(cluster: Cluster, output: str | Path | None, inputs: Iterable[Path] = ()) -> Iterator[Spread]:
    """A function like `map` that runs on the cluster, for as long as the `with` block lasts.

    Args:
        cluster: where the calls run.
        output: the command's. Finished calls wait beside it, so that the same command can go on after a stop.
        inputs: files that the calls find by themselves. If one changes, those calls are made again.
    """
    if cluster is None:
        yield here
        return
    from tyndall.hpc.cluster import check_cluster
    from tyndall.hpc.journal import Journal
    from tyndall.hpc.spread import Spreader

    settings = cluster_settings(cluster)
    # Slurm's logs and keys go where nodes are likeliest to reach them. Jobs are named after their
    # folder, so with one of its own this command leaves the jobs of any other alone.
    logs = Path(f".tyndall-{uuid.uuid4().hex[:8]}").absolute()
    check_cluster(settings, logs)
    with _work_folder(output) as folder, Pool(settings, logs) as pool:
        journal = None
        if folder is not None:
            journal = Journal(folder, inputs)
        yield Spreader(pool, journal)
    shutil.rmtree(logs, ignore_errors=True)


@contextmanager
def _work_folder(output: str | Path | None) -> Iterator[Path | None]:
    if output is None:
        yield None
        return
    target = Path(output).absolute()
    folder = target.with_name(f".{target.name}.work")
    with working_in(folder):
        try:
            yield folder
        except UserError:
            shutil.rmtree(folder, ignore_errors=True)  # A refused command leaves nothing behind.
            raise
