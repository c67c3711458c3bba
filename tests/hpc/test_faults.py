"""Whatever is killed, the finished database equals that of an undisturbed serial run."""

import os
import signal
import subprocess

import psutil
import pytest
from distributed import Client

from tests.project import command, snapshot, tyndall, wait_until
from tyndall import RunError, UserError
from tyndall.hpc.cluster import Workers
from tyndall.workflows import pipeline
from tyndall.workflows.jobs import provenance

pytestmark = pytest.mark.slow

LOCAL = {"kind": "local", "workers": 2}


def pid_in(project, block):
    return int(wait_until(lambda: project.starts(block))[0].name.split(".")[1])


def test_kill_9_of_a_worker(project):
    project.write(cluster=LOCAL)
    project.tell("hold-2")
    driver = project.start("generate")
    os.kill(pid_in(project, 2), signal.SIGKILL)
    project.revoke("hold-2")
    assert driver.wait(120) == 0
    assert len(project.starts(2)) == 2
    project.assert_as_if_undisturbed()


@pytest.mark.parametrize("cluster", [{"kind": "serial"}, LOCAL])
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_kill_9_or_ctrl_c_of_the_driver_in_mid_block(project, cluster, stop):
    project.write(cluster=cluster)
    project.tell("hold-3")
    driver = project.start("generate")
    pid_in(project, 3)
    wait_until(lambda: len(project.marked()) >= 3)
    workers = psutil.Process(driver.pid).children(recursive=True)
    (os.killpg if stop == signal.SIGINT else os.kill)(driver.pid, stop)  # A terminal signals the whole group.
    _, errors = driver.communicate(timeout=60)
    wait_until(lambda: not any(each.is_running() and each.status() != "zombie" for each in workers))
    if stop == signal.SIGINT:
        assert driver.returncode == 130, errors
        assert "Traceback" not in errors, errors

    finished = project.marked()
    assert project.dataset().state == "unfinished"
    project.revoke("hold-3")
    project.take_starts()
    pipeline.generate(project.write(cluster={"kind": "serial"}))
    assert set(project.take_starts()) == {str(block) for block in range(6) if block not in finished} | {"finalize"}
    project.assert_as_if_undisturbed()


def test_ctrl_c_while_the_workers_start(project):
    project.write(cluster=LOCAL)
    driver = project.start("generate")
    wait_until(lambda: len(psutil.Process(driver.pid).children()) >= 3)  # Python's resource tracker, and two workers.
    os.killpg(driver.pid, signal.SIGINT)
    _, errors = driver.communicate(timeout=60)
    assert driver.returncode == 130, errors
    assert "Traceback" not in errors, errors


def test_kill_9_in_training_keeps_the_earlier_model(project):
    pipeline.run(project.job)
    earlier = snapshot(project.output / "model")
    project.take_starts()
    project.tell("hold-train")
    project.write(train={"alpha": 0.5})
    driver = project.start("run")
    pid_in(project, "train")
    driver.kill()
    assert snapshot(project.output / "model") == earlier
    project.revoke("hold-train")
    assert pipeline.train(project.job)
    assert not list(project.output.glob("*.partial"))


def test_workers_whose_lifetime_expires(project):
    """On a busy machine a worker spends five seconds of its life on imports."""
    pipeline.generate(project.write(database={"samples": 200, "seconds": 1.3}, cluster=LOCAL | {"lifetime_s": 12}))
    assert len({path.name.split(".")[1] for path in project.starts("[0-9]*")}) > 2
    project.assert_as_if_undisturbed()


def test_a_block_longer_than_any_lifetime_is_explained(project):
    project.write(database={"samples": 10, "seconds": 2.5}, cluster={"kind": "local", "workers": 1, "lifetime_s": 1.5})
    with pytest.raises(RunError, match=r"lifetime_s|more memory or time"):
        pipeline.generate(project.job)


def test_a_full_disk(project, private_namespace):
    project.write(database={"samples": 400, "bins": 2000})
    project.output.mkdir()
    script = """
        mount -t tmpfs -o size=2m tmpfs out || exit
        "$@" 2>first.log; echo $? >>first.log
        ls out/done | wc -l >marked.log
        mount -o remount,size=64m out && "$@" && cp -a out saved
    """
    arguments = [*private_namespace, "sh", "-c", script, "sh", *command("generate", project.job)]
    subprocess.run(arguments, cwd=project.folder, check=True, timeout=200)
    *_, message, status = (project.folder / "first.log").read_text().splitlines()
    assert message.startswith("The disk is full")
    assert status == "1"
    assert 5 < int((project.folder / "marked.log").read_text()) < 40
    assert len(project.starts("[0-9]*")) == 41  # Only the block that hit the limit ran twice.
    (project.folder / "saved").replace(project.output)
    project.assert_as_if_undisturbed()


def test_two_drivers_at_once(project):
    project.tell("hold-2")
    first = project.start("run")
    pid_in(project, 2)
    second = project.start("run")
    assert "Another run is working" in second.stderr.readline()
    project.revoke("hold-2")
    assert first.wait(120) == 0
    assert second.wait(120) == 0
    assert set(project.take_starts().values()) == {1}
    project.assert_as_if_undisturbed()


def test_a_block_that_always_raises_is_reported_while_the_others_finish(project):
    project.write(cluster=LOCAL)
    project.tell("raise-1")
    message = tyndall("run", project.job, status=1).stderr
    assert "block 1 (rows 10-19) with SeedSequence(3, spawn_key=(1,)): ArithmeticError: told to fail" in message
    assert project.marked() == {0, 2, 3, 4, 5}
    assert "in obey" in (project.output / "failed" / "block-1.txt").read_text()
    assert "Failed:   block 1" in tyndall("status", project.job).stdout
    assert "1 of 6 blocks are missing: block 1" in tyndall("verify", project.job, status=1).stdout

    project.write(cluster={"kind": "serial"})
    for reader in (pipeline.train, pipeline.open_database):
        with pytest.raises(UserError, match="1 of 6 blocks are missing"):
            reader(project.job)
    tyndall("train", "--partial", project.job)
    assert provenance.read(project.output / "model").items() >= {"rows": 45, "database_finished": False}.items()

    project.revoke("raise-1")
    assert "Repaired" in tyndall("verify", "--repair", project.job).stdout
    assert pipeline.train(project.job)
    project.assert_as_if_undisturbed()


def test_a_block_that_kills_its_worker_takes_no_other_with_it(project, monkeypatch):
    # The count of workers lags behind their deaths, so two blocks can queue on one. Here they always do,
    # and the deadly one goes first.
    count, submit = Workers.slots, Client.submit
    monkeypatch.setattr(Client, "submit", lambda *args, key: submit(*args, key=key, priority="block-1" in key))
    monkeypatch.setattr(Workers, "slots", lambda workers: max(count(workers), 2))
    project.tell("die-1")
    with pytest.raises(RunError, match=r"(?s)1 failed.*block 1 .* workers died on it"):
        pipeline.generate(project.write(cluster=LOCAL | {"workers": 1}))
    assert project.marked() == {0, 2, 3, 4, 5}
