"""Stopping a job's training in this process, and seeing what the next run does again."""

import shutil

import pytest

from tyndall.hpc.journal import Journal
from tyndall.workflows import pipeline


class Stopped(BaseException):
    """Like Ctrl-C, it is caught by nothing."""


def model_files(output):
    """The bytes of a job's model and of its records. The provenance is left out, as it has the time taken."""
    folder = output / "model"
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != "provenance.json")
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def untrained_copy(job, folder):
    """The job file of a copy of a finished job, with no model."""
    shutil.copytree(job.parent, folder, dirs_exist_ok=True)
    shutil.rmtree(folder / "out" / "model")
    return folder / job.name


def train_with_stops(job, after):
    """Train to the end, with a stop as soon as each of those numbers of results is kept. Gives the key of each."""
    write = Journal.write
    keys = []

    def write_and_stop(journal, key, result):
        write(journal, key, result)
        keys.append(key)
        if len(keys) in after:
            raise Stopped

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Journal, "write", write_and_stop)
        for _ in after:
            with pytest.raises(Stopped):
                pipeline.train(job)
        pipeline.train(job)
    return keys
