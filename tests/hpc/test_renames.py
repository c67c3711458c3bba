"""A kill at any rename loses no finished work. Every rename of a run is tried in turn."""

import json
import subprocess
import sys
from collections import Counter

import pytest
import xarray as xr

from tests.reference import ROOT
from tyndall.hpc import layout
from tyndall.workflows import pipeline


def first_run(project):
    project.write(database={"samples": 4, "block_size": 2})
    return 0


def repack_and_retrain(project):
    pipeline.run(project.write(database={"samples": 4, "block_size": 2}))
    (project.output / "model" / "NOTES.txt").write_text("mine")
    project.write(database={"samples": 10})
    return 2


def archive_that_grows(project):
    (project.folder / "b.txt").write_text(" ".join(map(str, range(14))))
    pipeline.run(project.write(database={"samples": None, "files": ["?.txt"]}))
    (project.folder / "a.txt").write_text("-1 -2 -3")
    return 1


def names(folder):
    """All but the parts, which a kill may leave behind after they have been packed."""
    return {path.relative_to(folder) for path in folder.rglob("*") if path.parent.name != "parts"}


def starts(folder):
    return Counter(path.name.split(".")[0] for path in (folder / "started").iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("scenario", [first_run, repack_and_retrain, archive_that_grows])
def test_a_kill_at_each_rename(project, scenario, monkeypatch):
    monkeypatch.setattr(layout, "_CHUNK_ROWS", 16)
    blocks_before = scenario(project)
    subprocess.run([sys.executable, ROOT / "tests/hpc/kill_each_rename.py", project.folder], check=True, timeout=600)
    calm = project.folder.with_name("undisturbed")
    expected = xr.open_zarr(calm / "out/database.zarr").load()
    killed = list(project.folder.parent.glob("killed-*"))
    fatal = {folder: (folder / "fatal.txt").read_text() for folder in killed}
    assert {"out/model", "out/finalized", "out/report.html", "out/done/metadata"} <= set(fatal.values())

    for folder, where in fatal.items():
        assert json.loads((folder / "done.json").read_text()) >= blocks_before, where
        assert pipeline.verify(folder / "job.toml") == [], where
        xr.testing.assert_identical(xr.open_zarr(folder / "out/database.zarr").load(), expected)
        assert names(folder / "out") == names(calm / "out"), where

        # Only the block or stage that was still being written may start twice.
        repeated = starts(folder) - starts(calm)
        assert repeated.total() <= 1, where
        if where.count("/") == 1 and where != "out/database.zarr":  # A whole result was taking its place.
            assert not repeated, where
    if scenario is repack_and_retrain:
        assert (calm / "out/model/NOTES.txt").read_text() == "mine"
