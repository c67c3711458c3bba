"""`kind = "slurm"` on the Slurm sandbox: each kind of work, and the rules of real sites."""

import subprocess
from pathlib import Path

import pytest

from tests.hpc.kinds_of_work import KINDS, Work
from tests.project import wait_until
from tyndall import RunError, UserError
from tyndall.hpc.cluster import connect
from tyndall.hpc.slurm import commands, jobqueue
from tyndall.workflows import pipeline
from tyndall.workflows.jobs.file import load_job

ONE_JOB = {"kind": "slurm", "workers": 1, "interface": "lo"}


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(jobqueue, "_FIRST_POLL_S", 0.5)
    monkeypatch.setattr(jobqueue, "_LAST_POLL_S", 0.5)


@pytest.mark.parametrize("kind", ["sweep", "npf classify", "training"])
def test_a_lost_job_is_replaced_and_paths_may_be_relative(site, monkeypatch, kind):
    site.write(cluster={"kind": "serial"})
    work = Work(KINDS[kind], site, monkeypatch)
    work.order("scancel", work.victim)
    work.run(ONE_JOB)
    assert len(work.places()) == 2
    work.assert_as_if_undisturbed()


def test_one_job_serves_the_blocks_and_then_training(site, monkeypatch):
    work = Work(KINDS["blocks"], site, monkeypatch)
    pipeline.run(site.write(cluster=ONE_JOB))
    assert len(work.places()) == 1
    starts = " ".join(work.take_starts())
    assert "block 5 (rows" in starts
    assert "trees from number" in starts


def test_two_commands_in_one_folder_leave_each_other_alone(site, monkeypatch):
    work = Work(KINDS["npf classify"], site, monkeypatch)
    work.order("hold", work.victim)
    site.tell("hold-task")
    first = subprocess.Popen([word.replace("result.nc", "first.nc") for word in work.command(ONE_JOB)])
    site.processes.append(first)
    wait_until(lambda: not list(work.orders.iterdir()))
    work.run(ONE_JOB)
    site.revoke("hold-task")
    assert first.wait(120) == 0
    assert len(work.places()) == 2  # Neither had to replace its job.
    assert Path("first.nc").exists()
    work.assert_as_if_undisturbed()


def test_a_limit_on_submitted_jobs_is_waited_out_and_lived_with(site, wrap_sbatch, caplog):
    """The user's other jobs fill the limit at first. After that there is room for one of ours."""
    asked = site.control / "asked"
    refusal = "{ echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1; }"
    wrap_sbatch(before=f"echo >>{asked}; [[ $(wc -l <{asked}) == 7 ]] || {refusal}")
    assert pipeline.generate(site.write(cluster={"workers": 50})) == 6
    assert len(commands.jobs(site.output)) == 1
    assert 1 <= caplog.text.count("QOSMaxSubmitJobPerUserLimit") <= 2
    site.assert_as_if_undisturbed()


def test_any_other_lasting_refusal_stops_the_run_with_slurms_words(site, wrap_sbatch):
    wrap_sbatch(before="[[ $1 == --test-only ]] || { echo 'sbatch: error: your account has expired' >&2; exit 1; }")
    with pytest.raises(RunError, match=r"Slurm takes no worker job.* your account has expired"):
        pipeline.generate(site.job)


def test_a_sites_banner_variables_and_job_name_hide_no_job(site, wrap_sbatch, monkeypatch):
    wrap_sbatch(after="echo You have 1200 core-hours left")
    monkeypatch.setenv("SBATCH_JOB_NAME", "mine")
    waiting = {"workers": 1, "directives": ["--job-name=paint", "--begin=now+1hour"], "stall_timeout_s": 4}
    with pytest.raises(RunError, match=r"The queue has \d+ worker PENDING"):
        pipeline.generate(site.write(cluster=waiting))
    assert [job.state for job in commands.jobs(site.output)] == ["CANCELLED"]


def test_a_walltime_over_the_limit_is_refused_and_drained_nodes_are_waited_for(own_site):
    subprocess.run(["scontrol", "update", "partition=debug", "maxtime=10"], check=True)
    subprocess.run(["scontrol", "update", "nodename=n1", "state=drain", "reason=repairs"], check=True)
    with pytest.raises(UserError, match="over the time limit of partition debug"):
        pipeline.generate(own_site.write(cluster={"workers": 1, "walltime": "1:00:00"}))

    own_site.write(cluster={"walltime": "0:10:00"})
    driver = own_site.start("generate")
    wait_until(lambda: any(job.active for job in commands.jobs(own_site.output)))
    subprocess.run(["scontrol", "update", "nodename=n1", "state=resume"], check=True)
    assert driver.wait(120) == 0
    own_site.assert_as_if_undisturbed()


def test_an_exclusive_node_is_filled_with_workers(site):
    """A node of the sandbox has four cores."""
    job = load_job(site.write(cluster={"workers": 2, "threads": 2, "directives": ["--exclusive"]}))
    with connect(job.cluster, job.output) as workers:
        wait_until(lambda: workers.slots() == 2, 240)
        assert len(commands.jobs(site.output)) == 1


def test_jobs_whose_workers_all_retire_stop_the_run_with_the_cards_reason(site, monkeypatch):
    monkeypatch.setattr(jobqueue, "_FAILED_STARTS_PER_JOB", 2)
    site.write(database={"device": "cuda"}, cluster={"workers": 1, "prologue": ["export CUDA_VISIBLE_DEVICES="]})
    with pytest.raises(RunError, match=r'Every worker has retired.* "cuda"'):
        pipeline.generate(site.job)
    assert len(commands.jobs(site.output)) >= 2
    assert site.starts("[0-9]") == []
