import shutil

import pytest

from tests.project import toml
from tyndall.workflows import pipeline


@pytest.fixture
def share(project):
    """Makes a toy database in a job of its own, and returns a copy of its `database.zarr` alone."""

    def make(name, texts=None, **database):
        folder = project.folder / "colleagues" / name
        folder.mkdir(parents=True)
        if texts is None:
            database = {"samples": 40, "block_size": 10} | database
        else:
            database = {"files": ["*.txt"]} | database
            for file, values in texts.items():
                (folder / f"{file}.txt").write_text(" ".join(map(str, values)))
        job = {"workflow": "toy", "output": "out", "database": database, "cluster": {"kind": "serial"}}
        (folder / "job.toml").write_text(toml(job))
        pipeline.generate(folder / "job.toml")
        project.take_starts()
        return shutil.copytree(folder / "out/database.zarr", project.folder / "shared" / f"{name}.zarr")

    return make


@pytest.fixture
def job_from(project):
    """Writes the project's job anew, to train on those databases."""

    def write(*sources, **database):
        project.table["database"] = {}
        return project.write(database={"from": [str(source) for source in sources], **database})

    return write
