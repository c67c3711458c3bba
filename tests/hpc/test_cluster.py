import json
import os
import signal
import threading
import time
import urllib.request
from multiprocessing.context import SpawnProcess

import psutil
import pytest
from distributed import Client, Security, Status

from tests.project import wait_until
from tyndall import RunError, UserError
from tyndall.hpc.cluster import connect
from tyndall.hpc.runner import Task, run_tasks
from tyndall.hpc.settings import ClusterSettings
from tyndall.workflows import pipeline

PAGES = ("", "health", "metrics", "json/identity.json", "info/main/workers.html", "info/main/logs.html", "sitemap.json")


def listening(processes):
    return {c.laddr for each in processes for c in each.net_connections("tcp") if c.status == psutil.CONN_LISTEN}


def pages_served(port):
    direct, served = urllib.request.build_opener(urllib.request.ProxyHandler({})), []
    for page in PAGES:
        try:
            served.append(direct.open(f"http://127.0.0.1:{port}/{page}", timeout=5).url)
        except OSError:
            continue
    return served


def assert_closed(address, processes):
    """Only on loopback, no page on any port, and no way in without this run's certificate."""
    sockets = listening(processes)
    assert {socket.ip for socket in sockets} == {"127.0.0.1"}
    assert [page for socket in sockets for page in pages_served(socket.port)] == []
    assert address.startswith("tls://127.0.0.1:")
    with pytest.raises(OSError):
        Client(address.replace("tls:", "tcp:"), timeout=1)
    with pytest.raises((OSError, RuntimeError)):
        Client(address, security=Security.temporary(), timeout=1)


def test_the_local_cluster_is_closed_to_other_users(tmp_path):
    environment = dict(os.environ)
    with connect(ClusterSettings(workers=2), tmp_path) as workers:
        pids = [os.getpid(), *workers.client.run(os.getpid).values()]
        assert_closed(workers.client.scheduler.address, map(psutil.Process, pids))
    assert {name: os.environ.get(name) for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS")} == {
        name: environment.get(name) for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS")
    }


def test_a_restarted_worker_keeps_its_limit_on_numba_and_leaves_ours_alone(tmp_path):
    """numba raises at its next compilation in a process whose limit has changed."""
    ours = os.environ.get("NUMBA_NUM_THREADS")
    with connect(ClusterSettings(workers=1, threads=5), tmp_path) as workers:
        workers.client.restart_workers(list(workers.client.nthreads()))
        assert list(workers.client.run(os.getenv, "NUMBA_NUM_THREADS").values()) == ["5"]
        assert os.environ.get("NUMBA_NUM_THREADS") == ours


def test_the_cluster_closes_while_a_worker_is_being_replaced(tmp_path, monkeypatch):
    spawn = SpawnProcess.start
    spawning = threading.Event()

    def spawn_slowly(process):
        spawning.set()
        time.sleep(1)
        spawn(process)

    with connect(ClusterSettings(workers=1), tmp_path) as workers:
        [nanny] = workers.client.cluster.workers.values()
        monkeypatch.setattr(SpawnProcess, "start", spawn_slowly)
        os.kill(nanny.pid, signal.SIGKILL)
        assert spawning.wait(60)
        nanny.process.status = Status.running  # As Dask has it, after a worker that died as soon as it had started.
    assert nanny.status == Status.closed


def test_a_run_stops_when_no_worker_can_come_back(tmp_path):
    with connect(ClusterSettings(workers=1, stall_timeout_s=60), tmp_path) as workers:
        [nanny] = workers.client.cluster.workers.values()
        workers.client.cluster.sync(nanny.close)  # As Dask does when a restart fails.
        with pytest.raises(RunError, match="none could start again"):
            list(run_tasks([Task("wait", "nothing", os.getpid)], workers))


def test_the_dashboard_opens_on_request(tmp_path):
    with connect(ClusterSettings(workers=1, dashboard=True), tmp_path) as workers:
        assert pages_served(workers.client.scheduler_info()["services"]["dashboard"])


def test_two_workers_give_the_serial_result_with_their_share_of_threads(project):
    pipeline.run(project.write(database={"seconds": 0.5}, cluster={"kind": "local", "workers": 2, "threads": 3}))
    logs = project.starts("[0-9]")
    assert len({path.name.split(".")[1] for path in logs} - {str(os.getpid())}) == 2
    assert {json.loads(path.read_text())["NUMBA_NUM_THREADS"] for path in logs} == {"3"}
    assert json.loads((project.output / "model" / "first" / "model.json").read_text())["notes"]["workers"]
    project.assert_as_if_undisturbed()


def test_local_workers_get_a_gpu_each_from_those_that_are_visible(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,3,7")
    with connect(ClusterSettings(gpus=2), tmp_path) as workers:
        assert sorted(workers.client.run(os.getenv, "CUDA_VISIBLE_DEVICES").values()) == ["3", "5"]


@pytest.fixture
def running_cluster(project):
    """Someone else's cluster, and the [cluster] table that reaches it."""
    with connect(ClusterSettings(workers=1), project.folder) as workers:
        security = workers.client.security
        (project.folder / "cert.pem").write_text(security.tls_client_cert)
        (project.folder / "key.pem").write_text(security.tls_client_key)
        tls = {"tls_ca_file": "cert.pem", "tls_cert": "cert.pem", "tls_key": "key.pem"}
        yield workers.client, {"kind": "scheduler", "address": workers.client.scheduler.address, **tls}


def test_attaching_to_a_running_cluster_leaves_it_running(project, running_cluster):
    client, table = running_cluster
    pipeline.generate(project.write(cluster=table))
    assert {int(path.name.split(".")[1]) for path in project.starts("[0-9]")} == set(client.run(os.getpid).values())
    project.assert_as_if_undisturbed()


def test_a_cluster_without_workers_is_reported(project, running_cluster):
    client, table = running_cluster
    client.cluster.scale(0)
    wait_until(lambda: not client.nthreads())
    with pytest.raises(RunError, match="has 0 workers"):
        pipeline.generate(project.write(cluster=table | {"stall_timeout_s": 1}))


def test_a_missing_scheduler_is_a_clear_error(project):
    with pytest.raises(UserError, match=r"scheduler\.json does not exist"):
        pipeline.generate(project.write(cluster={"kind": "scheduler", "scheduler_file": "scheduler.json"}))
    assert not project.output.exists()
