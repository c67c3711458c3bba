"""Killing a job's training for real, and checking what the next run makes of it."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from unittest import mock

from tests.reference import ROOT
from tyndall.hpc.journal import Journal
from tyndall.workflows import pipeline

DIFFER_BETWEEN_RUNS = {"provenance.json"}  # It has the time that training took.


@contextmanager
def counting_kept(kill_at=None):
    """Yields a list that grows with each result that `kept` stores. The process dies after the `kill_at`-th."""
    keys = []
    write = Journal.write

    def counting(journal, key, result):
        write(journal, key, result)
        if journal.folder.name == "kept":
            keys.append(key)
            if len(keys) == kill_at:
                os.kill(os.getpid(), signal.SIGKILL)

    with mock.patch.object(Journal, "write", counting):
        yield keys


def without_report():
    """A patch for tests of training alone. The report's figures take longer than a small model does."""
    return mock.patch("tyndall.workflows.jobs.stages._write_report")


def killed_at_kept(count, job):
    """Train in a new process, which gets SIGKILL when that many results are kept."""
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, "-m", __name__, str(count), str(job)], env=environment, timeout=400)
    assert done.returncode == -signal.SIGKILL


def model_files(job):
    """The bytes of each file of the job's model, by its path in that folder."""
    folder = pipeline.load_job(job).model_folder
    files = [path for path in folder.rglob("[!.]*") if path.is_file() and path.name not in DIFFER_BETWEEN_RUNS]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def assert_resumes(job, kill_at):
    """After a kill, training makes none of the kept results again, and gives the model of an undisturbed run.

    The job must have its database. If it has a model too, that counts as the undisturbed one.
    """
    with without_report():
        pipeline.train(job)
    undisturbed = model_files(job)
    loaded = pipeline.load_job(job)
    shutil.rmtree(loaded.model_folder)

    killed_at_kept(kill_at, job)
    finished = {path.stem for path in loaded.checkpoint_folder.glob("*/kept/*")}
    assert len(finished) == kill_at
    with counting_kept() as made, without_report():
        assert pipeline.train(job)
    assert made
    assert finished.isdisjoint(made)
    resumed = model_files(job)
    assert resumed.keys() == undisturbed.keys()
    assert [name for name in resumed if resumed[name] != undisturbed[name]] == []


if __name__ == "__main__":
    with counting_kept(kill_at=int(sys.argv[1])):
        pipeline.train(sys.argv[2])
