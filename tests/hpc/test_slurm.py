"""Real Slurm: `.ci/slurm-sandbox` starts two nodes on loopback. These tests never run on a site's own cluster."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.hpc.test_cluster import assert_closed
from tests.project import toml, tyndall, wait_until
from tests.reference import ROOT
from tyndall import RunError, UserError
from tyndall.hpc.cluster import connect
from tyndall.hpc.slurm import commands
from tyndall.workflows import coating, pipeline, submission
from tyndall.workflows.jobs import provenance, results
from tyndall.workflows.jobs.file import load_job
from tyndall.workflows.jobs.profiles import load_profile
from tyndall.workflows.status import job_status


def slurm(*words):
    return subprocess.run(words, capture_output=True, text=True, timeout=60).stdout


def environment_of(project, name):
    return json.loads(wait_until(lambda: project.starts(name))[0].read_text())


def wait_for_the_queue(project):
    wait_until(lambda: not any(job.active for job in commands.jobs(project.output)), 240)


class TestDaskWorkers:
    def test_a_coating_sweep(self, site):
        sheet, vary = {"layers": [{"thickness_um": 9, "host": 1.5}]}, {"host.n": [1.2, 1.4, 1.6, 1.8, 2.0]}
        cluster = {"kind": "slurm", "workers": 1, "interface": "lo"}
        found = coating.sweep(sheet, vary, cluster=cluster, output=site.folder / "sweep.zarr")
        assert found.solar_transmittance.values == pytest.approx([2 * n / (n**2 + 1) for n in vary["host.n"]])
        assert not list(site.folder.glob(".sweep-*"))

    def test_a_cancelled_job_is_replaced_and_none_is_left_behind(self, site):
        site.write(
            cluster={"workers": 1, "prologue": ["export FROM_PROLOGUE=yes"], "threads": 2, "walltime": "0:10:00"}
        )
        site.tell("hold-2")
        driver = site.start("generate")
        first = environment_of(site, 2)
        slurm("scancel", first["SLURM_JOB_ID"])
        wait_until(lambda: len(site.starts(2)) == 2)
        site.revoke("hold-2")
        assert driver.wait(120) == 0
        assert first["FROM_PROLOGUE"] == "yes"
        assert first["NUMBA_NUM_THREADS"] == "2"
        assert first["SLURM_CPUS_PER_TASK"] == "2"
        wait_for_the_queue(site)
        assert not list(site.output.glob("slurm/.keys-*"))
        site.assert_as_if_undisturbed()

    def test_each_worker_has_its_own_gpu_and_the_cluster_is_closed(self, site):
        job = load_job(site.write(cluster={"gpus": 2, "cores": 4}))
        with connect(job.cluster, job.output) as workers:
            wait_until(lambda: workers.slots() == 2)
            seen = workers.client.run(lambda: (os.environ["CUDA_VISIBLE_DEVICES"], os.environ["OMP_NUM_THREADS"]))
            assert sorted(seen.values()) == [("0", "2"), ("1", "2")]
            pids = [os.getpid(), *workers.client.run(os.getpid).values()]
            assert_closed(workers.client.scheduler.address, map(psutil.Process, pids))
            assert {path.stat().st_mode & 0o77 for path in site.output.glob("slurm/.keys-*/*")} == {0}

    def test_ctrl_c_cancels_the_jobs(self, site):
        site.tell("hold-0")
        driver = site.start("generate")
        environment_of(site, 0)
        os.killpg(driver.pid, signal.SIGINT)
        assert driver.wait(60) == 130
        wait_for_the_queue(site)

    def test_workers_that_cannot_start_show_their_log(self, site):
        with pytest.raises(RunError, match="no-such-module: command not found"):
            pipeline.generate(site.write(cluster={"workers": 1, "prologue": ["no-such-module load python"]}))

    def test_a_queue_that_does_not_move_gives_its_reason(self, site):
        with pytest.raises(RunError, match=r"PENDING \(BeginTime\)"):
            pipeline.generate(site.write(cluster={"directives": ["--begin=now+1hour"], "stall_timeout_s": 10}))
        wait_for_the_queue(site)

    def test_a_wrong_partition_is_refused_before_anything_is_written(self, site):
        with pytest.raises(UserError, match="invalid partition"):
            pipeline.generate(site.write(cluster={"partition": "nowhere"}))
        with pytest.raises(UserError, match=r"cluster\.train"):
            submission.submit(site.write(cluster={"partition": "debug", "train": {"partition": "nowhere"}}))
        assert not site.output.exists()


class TestSubmit:
    def test_rounds_go_on_after_a_lost_task_and_training_has_its_own_resources(self, site):
        (site.folder / "site.toml").write_text(toml({"cluster": {"memory": "600 MB", "train": {"cores": 3}}}))
        site.write(cluster={"profile": "site.toml", "workers": 4, "cores": 2}, train={"alpha": 0.01})
        site.tell("hold-5")
        assert "6 blocks as array" in tyndall("submit", site.job).stdout
        task = environment_of(site, 5)
        assert task["SLURM_ARRAY_TASK_COUNT"] == "2"
        assert task["SLURM_MEM_PER_NODE"] == "600"
        assert task["OMP_NUM_THREADS"] == "1"
        assert "Already submitted" in submission.submit(site.job)
        wait_until(lambda: len(site.marked()) == 5)
        status = tyndall("status", site.job).stdout
        for words in ("5/6 done", "blocks an hour", "Left:", "blocks RUNNING", "review PENDING (Dependency)"):
            assert words in status

        text = site.job.read_text()
        site.job.write_text("an edit that the running jobs must not see")
        slurm("scancel", task["SLURM_ARRAY_JOB_ID"])
        wait_until(lambda: len(site.starts(5)) == 2)
        site.revoke("hold-5")
        wait_for_the_queue(site)
        site.job.write_text(text)
        assert environment_of(site, "train")["SLURM_CPUS_PER_TASK"] == "3"
        assert job_status(site.job).model == "up to date"
        assert (site.output / "report.html").exists()
        assert "Nothing is left" in submission.submit(site.job)
        site.assert_as_if_undisturbed()

    def test_work_outlasts_the_walltime(self, site):
        site.tell("hold-3")
        submission.submit(site.write(cluster={"workers": 1, "walltime": "0:01:00"}))
        wait_until(lambda: len(site.starts(3)) == 2, 200)
        assert "TIMEOUT" in " ".join(job_status(site.job).slurm)
        site.revoke("hold-3")
        wait_for_the_queue(site)
        assert job_status(site.job).model == "up to date"
        site.assert_as_if_undisturbed()

    def test_cancel_ends_what_a_killed_run_left_though_its_source_is_gone(self, site):
        waiting = "#!/bin/bash\n#SBATCH --begin=now+1hour\ntrue\n"
        left = [(site.output, "worker"), (site.output, "nodes"), (results.snapshot_folder(site.output), "worker")]
        for folder, role in left:
            commands.log_folder(folder).mkdir(parents=True, exist_ok=True)
            commands.sbatch(waiting, folder, role)
        site.table["database"] = {"from": "gone.zarr"}
        assert submission.cancel(site.write()) == 3
        wait_until(lambda: not any(job.active for folder, _ in left for job in commands.jobs(folder)))

    def test_cancel_ends_the_chain_and_submitting_again_continues(self, site):
        site.tell("hold-4")
        submission.submit(site.job)
        environment_of(site, 4)
        wait_until(lambda: len(site.marked()) == 5)
        with pytest.raises(UserError, match="still running"):
            submission.submit(site.write(database={"samples": 60}))
        assert "Cancelled 0" not in tyndall("cancel", site.job).stdout
        assert not any(job.active for job in commands.jobs(site.output))

        site.revoke("hold-4")
        site.take_starts()
        assert "2 blocks" in submission.submit(site.job)
        wait_for_the_queue(site)
        assert site.take_starts() == {"4": 1, "5": 1, "finalize": 1, "train": 1}
        site.assert_as_if_undisturbed()

    def test_the_chain_stops_and_says_why_when_a_round_gets_nowhere(self, site):
        site.tell("raise-1")
        submission.submit(site.job)
        wait_for_the_queue(site)
        assert len(site.starts(1)) == 2
        assert site.marked() == {0, 2, 3, 4, 5}
        assert "Stopped" in (reason := job_status(site.job).slurm[0])
        assert "block 1 (rows 10-19)" in reason

    def test_training_that_is_cut_off_goes_on_from_its_checkpoint(self, site):
        site.table["workflow"] = "coating"
        database = {"samples": 512, "block_size": 512, "solver": "adding-doubling"}
        submission.submit(site.write(database=database, train={"hidden": [8], "epochs": 10**6}))
        wait_until(lambda: list(site.output.glob(".checkpoints/**/*.safetensors")), 180)
        slurm("scancel", "--name", commands.job_name(site.output, "train"))
        wait_until(
            lambda: any("Resuming training" in log.read_text() for log in site.output.glob("slurm/train-*")), 120
        )

    def test_an_archive(self, site):
        for name in "abc":
            (site.folder / f"{name} $x.txt").write_text("1 2 3")
        submission.submit(site.write(database={"samples": None, "files": ["*.txt"]}))
        wait_for_the_queue(site)
        assert provenance.read(site.output / "model")["rows"] == 9
        site.assert_as_if_undisturbed()

    def test_an_array_stays_within_the_sites_limit(self, site):
        script = submission.scripts(site.write(database={"samples": 50_000}, cluster={"workers": 5000}))["blocks"]
        assert "--array=0-1000\n" in script  # Slurm's default MaxArraySize is 1001.
        commands.check_script(script, "")


def test_the_plain_batch_script(site):
    site.write(cluster={"kind": "local", "workers": None})
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    words = ["sbatch", "--wait", "--cpus-per-task=1", ROOT / "slurm" / "one_node.sbatch", site.job]
    subprocess.run(words, cwd=site.control, env=environment, check=True, timeout=200)
    assert job_status(site.job).model == "up to date"


def test_dry_run_needs_no_slurm_prints_every_setting_and_writes_nothing(project, monkeypatch):
    monkeypatch.setenv("PATH", str(project.control))
    asked = {"partition": "p", "account": "a", "qos": "q", "walltime": "1-00:00:00", "memory": "16GB", "gpus": 1}
    project.write(cluster=asked | {"directives": ["--constraint=x"], "prologue": ["module load python"]})
    text = tyndall("submit", "--dry-run", project.job).stdout
    for option in ("partition=p", "account=a", "qos=q", "constraint=x"):
        assert text.count(f"#SBATCH --{option}\n") == 4
    for option in ("time=1-00:00:00", "mem=16G", "gres=gpu:1"):
        assert text.count(f"#SBATCH --{option}\n") == 3  # A review needs less.
    assert "module load python" in text
    assert "sbatch is not on the PATH" in tyndall("submit", project.job, status=2).stderr
    assert not project.output.exists()
    assert project.starts() == []


@pytest.mark.parametrize(
    "table", [{"partition": "a\nrm x"}, {"directives": ["--x\ntouch y"]}, {"memory": "16"}, {"walltime": "90"}]
)
def test_settings_that_would_not_reach_slurm_as_meant_are_refused(project, table):
    with pytest.raises(UserError, match=f"cluster.{next(iter(table))}"):
        load_job(project.write(cluster=table))


def test_the_shipped_profiles_load():
    assert [load_profile(ROOT / "slurm" / name).train_resources.gpus for name in ("cpu.toml", "gpu.toml")] == [0, 1]
