"""One call on both of the sandbox's nodes. The calls are pickled by value, so they import only what they use."""

import os
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest

from tests.project import wait_until
from tyndall import RunError, UserError
from tyndall.core.progress import silent
from tyndall.hpc.settings import ClusterSettings
from tyndall.hpc.slurm.step import call_on_nodes

WAIT_FOR_EVER = """
import os, time
from pathlib import Path
from tyndall.core.progress import silent
from tyndall.hpc.settings import ClusterSettings
from tyndall.hpc.slurm.step import call_on_nodes

def wait(place, progress):
    Path(f"{os.getpid()}.pid").touch()
    time.sleep(100)

cluster = ClusterSettings(interface="lo", train={"nodes": 2})
call_on_nodes(wait, cluster, Path("out"), Path("scratch"), silent)
"""


def on_two_nodes(site, function, progress=silent, interface="lo", **resources):
    cluster = ClusterSettings(interface=interface, train={"nodes": 2, **resources})
    return call_on_nodes(function, cluster, site.output, site.output / "scratch", progress)


def test_each_node_gets_the_resources_and_a_port_that_no_other_job_can_take(site):
    notes = site.control

    def look_around(place, progress):
        names = ("SLURMD_NODENAME", "CUDA_VISIBLE_DEVICES", "PJRT_NPROC", "FROM_PROLOGUE")
        (notes / f"rank-{place.rank}").write_text(" ".join(os.environ[name] for name in names))
        progress("Looking", place.rank + 1, place.size)
        address, port = place.meeting_point.split(":")
        with socket.socket() as other_job:
            try:
                other_job.bind((address, int(port)))
            except OSError:
                return address, "taken"
        return address, "free"

    reported = []
    resources = {"cores": 2, "gpus": 2, "prologue": ["export FROM_PROLOGUE='it ran'"]}
    found = on_two_nodes(site, look_around, lambda *report: reported.append(report), **resources)
    assert found == ("127.0.0.1", "taken")
    assert (notes / "rank-0").read_text() == "n1 0,1 2 it ran"
    assert (notes / "rank-1").read_text() == "n2 0,1 2 it ran"
    assert reported == [("Looking", 1, 2)]
    assert list((site.output / "scratch").iterdir()) == []


def test_a_kill_of_either_process_ends_the_other_and_both_start_again(site):
    notes = site.control

    def die_in_turn(place, progress):
        attempt = len(list(notes.glob("killed-*")))
        if attempt == 2:
            return "done"
        survivor_waits = notes / f"waiting-{attempt}"
        if place.rank != attempt:
            survivor_waits.touch()
            time.sleep(1000)
        while not survivor_waits.exists():
            time.sleep(0.05)
        (notes / f"killed-{place.rank}").touch()
        os.kill(os.getpid(), signal.SIGKILL)

    assert on_two_nodes(site, die_in_turn) == "done"


def test_a_call_that_keeps_failing_shows_what_it_printed(site):
    with pytest.raises(RunError, match=r"(?s)failed 3 times.*ZeroDivisionError"):
        on_two_nodes(site, lambda place, progress: 1 / place.rank)


def test_an_interface_that_a_node_lacks_is_the_users_mistake(site):
    with pytest.raises(UserError, match=r'no IPv4 address on "ib9"\. It has lo'):
        on_two_nodes(site, lambda place, progress: None, interface="ib9")


def test_the_processes_do_not_outlive_the_one_that_started_them(site):
    with subprocess.Popen([sys.executable, "-c", WAIT_FOR_EVER], cwd=site.control) as starter:
        wait_until(lambda: len(list(site.control.glob("*.pid"))) == 2)
        processes = [psutil.Process(int(path.stem)) for path in site.control.glob("*.pid")]
        starter.kill()
    _, alive = psutil.wait_procs(processes, timeout=30)
    assert alive == []
