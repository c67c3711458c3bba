"""The sp2 job's training: after a kill, watched, and on several workers."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.killing import assert_resumes, without_report
from tests.project import toml
from tests.reference import ROOT
from tyndall.surrogates.base import load_model
from tyndall.surrogates.splits import held_out
from tyndall.workflows import pipeline
from tyndall.workflows.jobs import records
from tyndall.workflows.jobs.search.record import read_searches
from tyndall.workflows.sp2.job import curve
from tyndall.workflows.sp2.science.windows import TASKS

pytestmark = pytest.mark.slow

QUICK = {"repeats": 1, "search": {}, "lightgbm": {"trees": 8, "leaves": 4, "bins": 15}}

# Each worker loads this. The first that is not the one to write dies in the middle of a booster.
DIE_ONCE = """
import os, pathlib, signal
from tyndall.surrogates.boosting_rounds import _Rounds

def dying(self, state, after_round=_Rounds._after_round):
    marker = pathlib.Path(os.environ["DIED"])
    if not self.plan.histories and self.growth.rounds == 3 and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    after_round(self, state)

_Rounds._after_round = dying
"""


def write_job(folder, train, cluster=None):
    database = {"samples": 900, "block_size": 300}
    table = {"workflow": "sp2", "output": "out", "database": database, "train": train}
    (folder / "job.toml").write_text(toml(table | {"cluster": cluster or {"kind": "serial"}}))
    return folder / "job.toml"


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sp2")
    pipeline.generate(write_job(folder, QUICK))
    return folder


@pytest.fixture
def folder(generated, tmp_path):
    return shutil.copytree(generated, tmp_path / "job")


def cores_of(job):
    """The windows of the particles that the model of cores is for, and which of them test it."""
    rows = pipeline.open_database(job).load()
    cores = rows.isel(row=TASKS["core"].usable(rows))
    return cores["peak_window"].to_numpy(), held_out(cores["row_key"].to_numpy(), 0.3)


def test_a_killed_training_resumes(folder):
    assert_resumes(write_job(folder, QUICK | {"repeats": 2}), kill_at=9)


def test_training_is_recorded_without_the_test_particles(folder, monkeypatch):
    seen = []
    record = curve.record_task_curve

    def spying(stage, task, x, *others):
        if task is TASKS["core"]:
            seen.append(x)
        record(stage, task, x, *others)

    monkeypatch.setattr("tyndall.workflows.sp2.job.fit.record_task_curve", spying)
    job = write_job(folder, QUICK | {"search": {"learning_rate": [0.01, 0.3]}, "folds": 2})
    with without_report():
        pipeline.train(job)
    windows, tests = cores_of(job)
    assert np.array_equal(seen[0], windows[~tests])

    recorded = records.stored(folder / "out/model")
    (history,) = [fit.history for fit in recorded.fits if fit.group == "Cores"]
    assert history.rows == pytest.approx(0.8 * (~tests).sum(), abs=1)
    assert history.points[-1].validation_error < history.points[0].validation_error / 2
    (by_rows,) = [each.points for each in recorded.curves if each.name == "Cores"]
    assert by_rows[-1].error < by_rows[0].error

    tables = {table.name: table.trials for table in read_searches(folder / "out/model").cross_validations}
    assert [trial["learning_rate"] for trial in tables["Cores"]] == [0.3, 0.01]


def test_workers_give_the_model_of_one_process_though_one_dies(folder, private_namespace, tmp_path):
    """LightGBM listens on every interface, so it runs where there is only loopback."""
    train = QUICK | {"max_rows": 100, "learning_curve": False, "lightgbm": QUICK["lightgbm"] | {"distributed": True}}
    job = write_job(folder, train)
    with without_report():
        pipeline.train(job)
    alone = load_model(folder / "out/model/core")
    shutil.rmtree(folder / "out/model")

    write_job(folder, train, {"kind": "local", "workers": 2})
    (tmp_path / "die_once.py").write_text(DIE_ONCE)
    preload = json.dumps([str(tmp_path / "die_once.py")])
    variables = [f"PYTHONPATH={ROOT}", f"DIED={tmp_path / 'died'}", f"DASK_DISTRIBUTED__WORKER__PRELOAD={preload}"]
    command = [*private_namespace, "env", *variables, sys.executable, "-m", "tyndall", "train", job]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert "It goes on from its last checkpoint." in done.stderr
    assert "Traceback" not in done.stderr

    shared = load_model(folder / "out/model/core")
    windows, tests = cores_of(job)
    assert shared.notes["distributed"] == {"particles": (~tests).sum(), "workers": 2}
    assert shared.notes["particles"] < 150 < (~tests).sum()
    assert_allclose(shared.predict(windows), alone.predict(windows), atol=0.01)
