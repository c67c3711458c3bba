"""Every kind of work survives the same faults, and ends with the result of an undisturbed run in one process."""

import re
import subprocess

import pytest

from tests.hpc.kinds_of_work import KINDS, Work
from tests.project import wait_until
from tyndall import RunError
from tyndall.hpc import backlog, runner
from tyndall.hpc.cluster import connect
from tyndall.hpc.settings import ClusterSettings

pytestmark = pytest.mark.slow

ONE_WORKER = {"kind": "local", "workers": 1, "threads": 1}


@pytest.fixture(params=KINDS)
def work(request, project, monkeypatch):
    return Work(KINDS[request.param], project, monkeypatch)


@pytest.fixture(scope="module")
def cluster_without_workers(tmp_path_factory):
    """The [cluster] table of someone else's scheduler."""
    folder = tmp_path_factory.mktemp("scheduler")
    with connect(ClusterSettings(workers=1), folder) as workers:
        client = workers.client
        client.cluster.scale(0)
        wait_until(lambda: not client.nthreads())
        cert = folder / "cert.pem"
        key = folder / "key.pem"
        cert.write_text(client.security.tls_client_cert)
        key.write_text(client.security.tls_client_key)
        tls = {"tls_ca_file": str(cert), "tls_cert": str(cert), "tls_key": str(key)}
        yield {"kind": "scheduler", "address": client.scheduler.address, **tls}


def test_a_lost_worker_is_replaced_and_a_passing_fault_is_retried(work, monkeypatch):
    monkeypatch.setattr(runner, "_RETRY_PAUSES_S", (0, 0))
    work.order("die", work.kind.victims[0])
    for victim in work.kind.victims:
        work.order("fault", victim)
    work.run(ONE_WORKER)
    assert list(work.orders.iterdir()) == []
    assert len(work.places()) == 2
    work.assert_as_if_undisturbed()


def test_the_task_that_kills_its_worker_is_named(work, monkeypatch):
    monkeypatch.setattr(backlog, "_MAX_DEATHS", 2)
    victim = work.kind.victims[0]
    work.order("die", victim, "always")
    with pytest.raises(RunError, match=f"{re.escape(victim)}.* 2 workers died on it"):
        work.run(ONE_WORKER)


def test_after_kill_9_of_the_driver_finished_tasks_are_not_done_again(work):
    """In a serial run the task's process is the driver. Each process has its own order of sets."""
    work.order("die", work.victim)
    killed = subprocess.run(work.command({"kind": "serial"}), capture_output=True, text=True, timeout=120)
    assert killed.returncode == -9, killed.stderr
    before = work.take_starts()
    assert len(before) > 2

    work.run(ONE_WORKER)
    repeated = before.keys() & work.take_starts().keys()
    assert repeated == {list(before)[-1]}
    work.assert_as_if_undisturbed()


def test_work_that_makes_no_progress_stops_with_a_reason(work, cluster_without_workers):
    with pytest.raises(RunError, match=r"No task finished .* `stall_timeout_s`.* has 0 workers"):
        work.run(cluster_without_workers | {"stall_timeout_s": 0.1})
