"""`submit`, `status` and `cancel` under the rules of real sites, on the Slurm sandbox.

The sandbox has no accounting, so a wrapper round sbatch stands in for a site's limits.
"""

import io
import math
import os
import re
import shutil
from collections import Counter

import pytest

from tests.hpc.test_slurm import environment_of, slurm, wait_for_the_queue
from tests.project import wait_until
from tyndall import RunError, UserError
from tyndall.core.progress import silent
from tyndall.hpc.slurm import commands, options
from tyndall.workflows import pipeline, submission
from tyndall.workflows.jobs import cards, provenance
from tyndall.workflows.status import job_status

LATER = "--begin=now+1hour"

LIMIT = """
tasks=1
for word; do [[ $word == --array=0-* ]] && tasks=$((${word#*0-} + 1)); done
queued=$(squeue -h -r -o %j | grep -c -- "-$FOLDER_HASH")
((queued + tasks <= LIMIT)) || { echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2; exit 1; }
"""


def waiting(project):
    """The id of the active job of each role."""
    return {job.role: job.submitted_id for job in commands.jobs(project.output) if job.active}


def asked_by(job_id):
    """What Slurm itself says of a job."""
    return dict(re.findall(r"(\S+?)=(\S*)", slurm("scontrol", "show", "job", job_id)))


def slurm_status(job):
    return "\n".join(job_status(job).slurm)


def run_step(project, monkeypatch, step, task=0, slot=0, slots=1):
    """Do here what one process of a waiting Slurm job would."""
    [ticket] = project.output.glob("slurm/ticket-*.json")
    variables = {
        "SLURM_ARRAY_TASK_ID": task,
        "SLURMD_NODENAME": "n1",
        "TYNDALL_SLOT": slot,
        "TYNDALL_SLOTS": slots,
        "TYNDALL_DIARY": ticket.with_suffix(".diaries") / f"{task}-{slot}",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    submission.run_step(step, ticket, silent)


def test_a_job_finishes_at_a_site_with_every_rule_at_once(site, wrap_sbatch, monkeypatch):
    wrap_sbatch(before=LIMIT, after="echo Core-hours left: 48000")
    variables = {"LIMIT": "3", "SBATCH_JOB_NAME": "x", "SBATCH_WAIT": "1", "SBATCH_EXPORT": "NONE"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    said = submission.submit(site.write(cluster={"workers": 6, "directives": ["-J paint"]}))
    assert "of 2 tasks" in said
    assert "no room for 6 tasks" in said
    wait_for_the_queue(site)
    assert job_status(site.job).model == "up to date"
    assert not list(site.output.glob("slurm/ticket-*"))
    site.assert_as_if_undisturbed()


def test_a_limit_with_no_room_for_a_review_leaves_no_job_and_is_named(site, wrap_sbatch, monkeypatch):
    wrap_sbatch(before=LIMIT)
    monkeypatch.setenv("LIMIT", "1")
    with pytest.raises(RunError, match="QOSMaxSubmitJobPerUserLimit"):
        submission.submit(site.write(cluster={"directives": [LATER]}))
    assert not waiting(site)
    assert "limit on submitted jobs" in slurm_status(site.job)
    monkeypatch.setenv("LIMIT", "2")
    submission.submit(site.job)
    assert set(waiting(site)) == {"blocks", "review"}
    assert "Stopped" not in slurm_status(site.job)


@pytest.mark.parametrize(
    "wrapper",
    [
        {"before": "echo Project 7", "after": "echo Hours left: 48000"},
        {"before": "echo 999999", "after": "echo 48000"},
        {"words": "| sed 's/.*/Your job & costs 12 units/'"},
        {"words": "--quiet"},
        {"words": "--job-name=renamed"},
    ],
)
def test_the_review_follows_the_array_whatever_sbatch_prints_or_calls_it(site, wrap_sbatch, wrapper):
    wrap_sbatch(**wrapper)
    said = submission.submit(site.write(cluster={"directives": [LATER]}))
    ids = waiting(site)
    assert f"array {ids['blocks']} of 2 tasks, and job {ids['review']} " in said
    assert asked_by(ids["review"])["Dependency"].startswith(f"afterany:{ids['blocks']}_")
    assert submission.cancel(site.job) == 2
    assert asked_by(ids["blocks"])["JobState"] == "CANCELLED"


def test_the_job_file_beats_sbatch_variables_which_fill_in_the_rest(site, monkeypatch):
    variables = {"TIMELIMIT": "5:00:00", "ARRAY_INX": "0-9", "OUTPUT": "x", "ERROR": "x", "MEM_PER_NODE": "3G"}
    for name, value in variables.items():
        monkeypatch.setenv(f"SBATCH_{name}", value)
    submission.submit(site.write(cluster={"walltime": "1:00:00", "directives": [LATER, "--comment='a b'"]}))
    blocks = asked_by(waiting(site)["blocks"])
    review = asked_by(waiting(site)["review"])
    assert blocks["TimeLimit"] == "01:00:00"
    assert blocks["ArrayTaskId"] == "0-1"
    assert blocks["MinMemoryNode"] == "3G"
    assert "MinMemoryNode" not in review
    assert "ArrayTaskId" not in review
    assert "export SBATCH_MEM_PER_NODE=3G" in slurm("scontrol", "write", "batch_script", review["JobId"], "-")


@pytest.mark.parametrize("directive", ["--array=1-3", "-W", "-M other", "--comment='unclosed"])
def test_a_directive_that_would_break_the_chain_is_refused(project, directive):
    with pytest.raises(UserError, match=r"cluster\.directives"):
        submission.scripts(project.write(cluster={"directives": [directive]}))


@pytest.mark.parametrize(
    ("time", "minutes"),
    [("90", 90), ("1:30", 1.5), ("1:30:00", 90), ("1-2", 1560), ("1-0:30", 1470), ("infinite", math.inf)],
)
def test_slurms_forms_of_a_time(time, minutes):
    assert options.seconds(time) == 60 * minutes


def test_drained_nodes_are_waited_for_and_what_can_never_run_is_refused(own_site):
    slurm("scontrol", "update", "partition=debug", "maxtime=10")
    slurm("scontrol", "update", "nodename=n1", "state=drain", "reason=repairs")
    with pytest.raises(UserError, match=r"\[cluster\]\. No node .* `cores`"):
        submission.submit(own_site.write(cluster={"cores": 64}))
    with pytest.raises(UserError, match=r"\[cluster.train\]\. .*`walltime` .* partition debug, 10:00"):
        submission.submit(own_site.write(cluster={"cores": None, "train": {"walltime": "1:00:00"}}))
    assert not slurm("squeue", "--noheader")
    assert not own_site.output.exists()

    submission.submit(own_site.write(cluster={"train": None, "walltime": "0:10:00"}))
    wait_until(lambda: re.search("ReqNodeNotAvail|DRAINED", slurm_status(own_site.job)))
    slurm("scontrol", "update", "partition=debug", "maxtime=5")
    wait_until(lambda: re.search("will not start job .*: PartitionTimeLimit", slurm_status(own_site.job)))
    slurm("scontrol", "update", "partition=debug", "maxtime=10")
    slurm("scontrol", "update", "nodename=n1", "state=resume")
    wait_until(lambda: len(own_site.marked()) == 6, 120)


def test_a_walltime_over_the_limit_is_refused(own_site, monkeypatch):
    slurm("scontrol", "update", "partition=debug", "maxtime=10")
    with pytest.raises(UserError, match=r"`walltime` of 1:00:00 is over the time limit of partition debug, 10:00"):
        submission.submit(own_site.write(cluster={"walltime": "1:00:00"}))
    monkeypatch.setenv("SBATCH_TIMELIMIT", "11")
    with pytest.raises(UserError, match="PartitionTimeLimit"):
        submission.submit(own_site.write(cluster={"walltime": None}))
    assert not slurm("squeue", "--noheader")


def test_an_exclusive_node_is_filled_with_workers(own_site):
    own_site.write(cluster={"workers": 6, "directives": ["--exclusive"]})
    assert "--array=0-1\n" in submission.scripts(own_site.job)["blocks"]
    slurm("scontrol", "update", "partition=debug", "oversubscribe=exclusive")
    for block in range(3):
        own_site.tell(f"hold-{block}")
    submission.submit(own_site.write(cluster={"workers": 3, "directives": None}))
    running = [environment_of(own_site, block) for block in range(3)]
    assert len({each["SLURM_JOB_ID"] for each in running}) == 1
    assert {each["OMP_NUM_THREADS"] for each in running} == {"1"}
    for block in range(3):
        own_site.revoke(f"hold-{block}")
    assert environment_of(own_site, "finalize")["OMP_NUM_THREADS"] == "3"
    assert [len(own_site.starts(block)) for block in range(6)] == [1] * 6


def test_a_review_asks_for_one_core_for_some_minutes(site):
    big = {"cores": 4, "gpus": 2, "memory": "7G", "walltime": "2-00:00:00"}
    submission.submit(site.write(cluster=big | {"directives": [LATER, "--exclusive --comment=mine", "-t 600"]}))
    wanted = {"NumCPUs": "1", "MinMemoryNode": "2G", "TimeLimit": "00:15:00", "OverSubscribe": "OK", "Comment": "mine"}
    review = asked_by(waiting(site)["review"])
    assert wanted.items() <= review.items()
    assert "TresPerNode" not in review
    assert asked_by(waiting(site)["blocks"])["OverSubscribe"] == "NO"
    script = submission.scripts(site.write(cluster={"review": {"partition": "cpu"}}))["review"]
    assert "--partition=cpu" in script


def test_a_review_takes_a_gpu_where_the_partition_insists(site, wrap_sbatch):
    wrap_sbatch(before='[[ $* == *--gres* ]] || { echo "sbatch: error: QOSMinGRES" >&2; exit 1; }')
    submission.submit(site.write(cluster={"gpus": 2, "directives": [LATER]}))
    assert asked_by(waiting(site)["review"])["TresPerNode"].endswith("gpu:1")


def test_a_lost_review_is_reported_and_submit_adds_another(site):
    submission.submit(site.write(cluster={"directives": [LATER]}))
    first = waiting(site)
    slurm("scancel", first["review"])
    assert "No review job follows" in slurm_status(site.job)
    assert "review was gone" in submission.submit(site.job)
    assert waiting(site)["blocks"] == first["blocks"]
    assert asked_by(waiting(site)["review"])["Dependency"].startswith(f"afterany:{first['blocks']}_")


def test_a_failing_prologue_is_named_even_if_it_prints_nothing(site):
    submission.submit(site.write(cluster={"workers": 1, "prologue": ["test -d /no/such/module"]}))
    wait_for_the_queue(site)
    assert re.search(r"(?s)Stopped.*prologue failed .* test -d /no/such/module", slurm_status(site.job))


def test_where_compute_nodes_may_not_submit_status_says_so_and_submit_continues(site, wrap_sbatch):
    wrap_sbatch(before='[[ -z $TYNDALL_SLOT ]] || { echo "sbatch: only on login nodes" >&2; exit 1; }')
    submission.submit(site.write(cluster={"workers": 1}))
    wait_for_the_queue(site)
    assert re.search(r"(?s)Stopped.*only on login nodes.*`tyndall submit .*` on a login node", slurm_status(site.job))
    assert "Submitted finalize" in submission.submit(site.job)


def test_the_jobs_of_a_folder_that_has_moved_are_found_and_replaced(site):
    submission.submit(site.write(cluster={"directives": [LATER]}))
    before = waiting(site)
    old = site.folder
    moved = old.rename(old.with_name("moved"))
    old.mkdir()
    submission.submit(site.write())  # Another job takes its place, and so the names of its Slurm jobs.
    assert re.search(r"(?s)Stopped\. The job's folder was moved.*blocks PENDING", slurm_status(moved / "job.toml"))

    assert "Submitted 6 blocks" in submission.submit(moved / "job.toml")
    assert {asked_by(job_id)["JobState"] for job_id in before.values()} == {"CANCELLED"}
    again = moved.rename(old.with_name("moved again"))
    assert submission.cancel(again / "job.toml") == 2
    assert set(waiting(site)) == {"blocks", "review"}


def test_a_copy_leaves_the_jobs_of_its_original_alone_and_a_deleted_folder_still_has_them(site):
    submission.submit(site.write(cluster={"directives": [LATER]}))
    copy = shutil.copytree(site.folder, site.folder.with_name("copy"))
    assert submission.cancel(copy / "job.toml") == 0
    shutil.rmtree(site.output)
    assert "blocks PENDING" in slurm_status(site.job)
    assert submission.cancel(site.job) == 2


def test_a_block_that_kills_its_process_is_named_while_the_rest_finish(site):
    site.tell("die-1")
    submission.submit(site.write(cluster={"workers": 1}))
    wait_for_the_queue(site)
    assert site.marked() == {0, 2, 3, 4, 5}
    assert site.take_starts() == {"prepare": 1, "0": 1, "1": 2, "2": 1, "3": 1, "4": 1, "5": 1}
    [failure] = job_status(site.job).failures
    assert re.match(r"block 1 \(rows 10-19\).* died on it, of SIGKILL", failure)


def test_so_is_a_first_block_that_takes_its_whole_slurm_job_along(site):
    site.tell("hold-0")
    submission.submit(site.write(cluster={"workers": 1}))
    for _ in range(3):
        slurm("scancel", environment_of(site, 0)["SLURM_JOB_ID"])
        site.starts(0)[0].unlink()
    wait_for_the_queue(site)
    assert site.marked() == {1, 2, 3, 4, 5}
    [failure] = job_status(site.job).failures
    assert failure.startswith("block 0 (rows 0-9): Its Slurm job ended while it ran")


def test_the_last_block_does_not_go_for_ever_to_a_process_without_a_card(site, monkeypatch):
    def check():
        if os.environ["TYNDALL_SLOT"] == "0":
            raise UserError("no usable NVIDIA GPU")

    monkeypatch.setattr(cards, "card_check", lambda uses_gpu: check)
    submission.submit(site.write(database={"samples": 10}, cluster={"cores": 2, "directives": [LATER]}))
    for _ in range(2):
        with pytest.raises(RunError, match="retired: no usable"):
            run_step(site, monkeypatch, "blocks", slot=0, slots=2)
        run_step(site, monkeypatch, "blocks", slot=1, slots=2)
        assert not job_status(site.job).failures
        run_step(site, monkeypatch, "review")
    assert site.marked() == {0}


def write_archive(project, files):
    (project.folder / "raw").mkdir(exist_ok=True)
    for number in range(files):
        (project.folder / "raw" / f"{number:05d}.txt").write_text("1 2 3")
    project.write(database={"samples": None, "files": ["raw/*"]}, cluster={"workers": 1, "directives": [LATER]})


def test_an_archive_that_moves_away_from_its_output_is_named(site, monkeypatch):
    site.output = site.control / "scratch"
    site.table["output"] = str(site.output)
    write_archive(site, 3)
    submission.submit(site.job)
    moved = site.folder.rename(site.folder.with_name("moved")) / "job.toml"
    assert "folder was moved" in slurm_status(moved)
    with pytest.raises(UserError):
        run_step(site, monkeypatch, "review")
    assert f"{site.folder} has moved" in slurm_status(moved)


def file_system_calls(project, monkeypatch, files):
    """Those of a worker whose share of the archive is one file."""
    calls = Counter()

    def counted(module, name):
        function = getattr(module, name)

        def call(path=".", *args, **keywords):
            calls[name] += str(project.folder) in str(path)
            return function(path, *args, **keywords)

        return call

    write_archive(project, files)
    submission.submit(project.job)
    with monkeypatch.context() as patch:
        for module, name in [(os, "stat"), (os, "lstat"), (os, "scandir"), (os, "listdir"), (os, "open"), (io, "open")]:
            patch.setattr(module, name, counted(module, name))
        run_step(project, patch, "blocks", slots=files)
    assert project.take_starts() == {"prepare": 1, "00000": 1}
    submission.cancel(project.job)
    shutil.rmtree(project.output)
    return calls


def test_a_workers_start_costs_the_same_for_10_000_files_as_for_10(site, monkeypatch):
    few = file_system_calls(site, monkeypatch, 10)
    assert few["stat"] > 0
    assert file_system_calls(site, monkeypatch, 10_000) == few


@pytest.mark.parametrize("files", [0, 3])
def test_a_task_does_not_repeat_what_another_run_did_while_it_waited(site, monkeypatch, files):
    if files:
        write_archive(site, files)
    submission.submit(site.write(cluster={"kind": "serial", "directives": [LATER]}))
    pipeline.generate(site.job)
    site.take_starts()
    run_step(site, monkeypatch, "blocks")
    assert not site.take_starts()


def test_a_chain_trains_while_its_archive_is_being_written(site, monkeypatch):
    write_archive(site, 3)
    submission.submit(site.job)
    for number, step in enumerate(["blocks", "review", "finalize", "review", "train", "review"]):
        run_step(site, monkeypatch, step)
        (site.folder / "raw" / f"new-{number}.txt").write_text("4")
        with (site.folder / "raw" / "00002.txt").open("a") as file:
            file.write(" 4")
    assert provenance.read(site.output / "model")["rows"] == 9
    assert "Stopped" not in slurm_status(site.job)
    assert not list(site.output.glob("slurm/ticket-*"))
