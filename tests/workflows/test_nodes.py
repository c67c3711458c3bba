"""Jobs that ask for several nodes."""

import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose

from tests.project import wait_until
from tyndall import UserError
from tyndall.hpc.slurm import commands
from tyndall.surrogates.base import load_model
from tyndall.workflows import pipeline, submission
from tyndall.workflows.jobs import provenance, records
from tyndall.workflows.jobs.file import load_job

TWO_NODES = {"train": {"nodes": 2}}


def write_coating(project, cluster):
    project.table["workflow"] = "coating"
    database = {"samples": 256, "block_size": 256, "solver": "adding-doubling"}
    train = {"hidden": [8], "epochs": 40, "optimizer": "adam", "loss": "squared", "learning_curve": False}
    return project.write(database=database, train=train, cluster=cluster)


def processes_on_nodes(project):
    """By their rank."""
    found = {}
    for process in psutil.process_iter(["cmdline", "environ"]):
        words = process.info["cmdline"] or [""]
        if "python" in words[0] and any(word.startswith(str(project.output / ".checkpoints")) for word in words):
            found[int(process.info["environ"]["SLURM_PROCID"])] = process
    return found


@pytest.mark.slow
def test_a_submitted_job_trains_on_both_nodes_and_outlasts_a_kill(site):
    pipeline.run(write_coating(site, {"kind": "serial"}))
    one_process = load_model(site.output / "model")
    (site.output / "model").rename(site.folder / "one process")

    submission.submit(site.write(cluster=TWO_NODES))
    wait_until(lambda: len(processes_on_nodes(site)) == 2, 200)
    processes = processes_on_nodes(site)
    assert [processes[rank].environ()["SLURMD_NODENAME"] for rank in (0, 1)] == ["n1", "n2"]
    processes[1].kill()
    wait_until(lambda: not any(job.active for job in commands.jobs(site.output)), 400)

    [log] = site.output.glob("slurm/train-*.log")
    assert "Starting them all again" in log.read_text()
    assert provenance.read(site.output / "model")["nodes"] == 2
    [fit] = records.stored(site.output / "model").fits
    assert fit.history.is_finished
    x = one_process.shift[: one_process.inputs] + np.eye(one_process.inputs)
    assert_allclose(load_model(site.output / "model").predict(x), one_process.predict(x), atol=1e-4)
    assert not pipeline.train(site.job)  # Nothing is left to do, so no nodes are needed.


def test_only_the_training_job_asks_for_the_nodes(project):
    scripts = submission.scripts(write_coating(project, TWO_NODES))
    spanning = [step for step, script in scripts.items() if "#SBATCH --nodes=2\n#SBATCH --ntasks=2\n" in script]
    assert spanning == ["train"]


def test_an_allocation_of_several_nodes_alone_starts_nothing_on_them(project, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    monkeypatch.setenv("SLURM_JOB_NUM_NODES", "2")
    monkeypatch.setenv("PATH", str(project.control))  # It has no srun.
    assert pipeline.run(write_coating(project, {})).trained


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({}, "not inside a Slurm allocation. Use `tyndall submit`"),
        ({"SLURM_JOB_ID": "1", "SLURM_JOB_NUM_NODES": "1"}, "allocation has only 1"),
        ({"SLURM_JOB_ID": "1", "SLURM_JOB_NUM_NODES": "2", "PATH": ""}, "srun is not on the PATH"),
    ],
)
def test_a_run_that_cannot_get_its_nodes_is_refused_before_any_work(project, monkeypatch, variables, words):
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(UserError, match=words):
        pipeline.run(write_coating(project, TWO_NODES))
    assert not project.output.exists()


@pytest.mark.parametrize("start", [pipeline.run, submission.submit])
def test_more_nodes_than_the_cluster_has_are_refused(site, start):
    with pytest.raises(UserError, match=r"\[cluster.train\].* 3 `nodes`"):
        start(write_coating(site, {"train": {"nodes": 3}}))
    assert not site.output.exists()


@pytest.mark.parametrize("start", [pipeline.run, submission.submit])
def test_a_job_without_a_network_is_refused_several_nodes(project, start):
    with pytest.raises(UserError, match="this toy job trains none"):
        start(project.write(cluster=TWO_NODES))
    assert not project.output.exists()


def test_the_nodes_of_a_profile_stay_when_the_job_sets_other_resources(project):
    (project.folder / "site.toml").write_text("[cluster.train]\nnodes = 4")
    job = load_job(project.write(cluster={"profile": "site.toml", "train": {"cores": 3}}))
    assert job.cluster.inside_train_job.train.nodes == 4
