"""tyndall replaces a plain file that the user names, and otherwise only what it can tell that it wrote."""

import os
import shutil

import numpy as np
import pytest
import xarray as xr

from tests.project import snapshot
from tyndall import RunError, UserError
from tyndall.core.ownership import INVENTORY
from tyndall.io import write
from tyndall.workflows import pipeline
from tyndall.workflows.status import job_status

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")

RESULT = xr.Dataset({"y": ("x", np.arange(3.0))})
PRECIOUS = xr.Dataset({"precious": ("t", [1.0, 2.0])})


def refused(target, folder):
    before = snapshot(folder)
    with pytest.raises(UserError, match=r"[Cc]hoose another"):
        write.write_dataset(RESULT, target)
    assert snapshot(folder) == before


@pytest.mark.parametrize("name", ["result.csv", "result.nc", "result.zarr"])
def test_a_plain_file_and_an_earlier_result_are_replaced(tmp_path, name):
    (tmp_path / name).write_text("anything")
    write.write_dataset(PRECIOUS, tmp_path / name)
    write.write_dataset(RESULT, tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    if name != "result.csv":
        xr.testing.assert_identical(xr.load_dataset(tmp_path / name), RESULT)


def test_someone_elses_zarr_store_is_kept(tmp_path):
    PRECIOUS.to_zarr(tmp_path / "mine.zarr")
    refused(tmp_path / "mine.zarr", tmp_path)
    refused(tmp_path / "mine.zarr" / "inside.csv", tmp_path)


def test_a_result_that_was_added_to_or_saved_again_is_kept(tmp_path):
    write.write_dataset(RESULT, tmp_path / "result.zarr")
    (2 * xr.open_zarr(tmp_path / "result.zarr")).to_zarr(tmp_path / "derived.zarr")
    PRECIOUS.to_zarr(tmp_path / "result.zarr", mode="a")
    refused(tmp_path / "result.zarr", tmp_path)
    refused(tmp_path / "derived.zarr", tmp_path)


def test_links_and_pipes_are_kept(tmp_path):
    (tmp_path / "raw.csv").write_text("measured")
    (tmp_path / "link.csv").symlink_to("raw.csv")
    os.mkfifo(tmp_path / "pipe.csv")
    refused(tmp_path / "link.csv", tmp_path)
    refused(tmp_path / "pipe.csv", tmp_path)


def test_what_a_job_stores_is_no_place_for_a_result(project):
    project.tell("raise-4")
    with pytest.raises(RunError):
        pipeline.generate(project.job)
    refused(project.output / "database.zarr", project.output)
    project.revoke("raise-4")
    pipeline.generate(project.job)
    refused(project.output / "database.zarr", project.output)
    refused(project.output / "finalized" / "summary.zarr", project.output)


@pytest.mark.parametrize("name", ["report.html", "done/20240101.bad", "parts/20240101.1.npz", "failed/block-1.txt"])
def test_a_job_in_a_folder_of_other_work_touches_none_of_it(project, name):
    (project.output / name).parent.mkdir(parents=True)
    (project.output / name).write_text("my thesis")
    before = snapshot(project.output)
    with pytest.raises(UserError, match="was not made by a job"):
        pipeline.run(project.job)
    assert snapshot(project.output) == before


@pytest.mark.parametrize("has_inventory", [True, False])
def test_retraining_keeps_what_a_user_put_beside_the_results(project, has_inventory):
    pipeline.run(project.job)
    shutil.copytree(project.output / "model" / "first", project.output / "model" / "backup")
    mine = ["model/NOTES.txt", "model/first/plot.png", "finalized/notes/a.txt", ".checkpoints/other.ipynb"]
    for name in mine:
        (project.output / name).parent.mkdir(exist_ok=True)
        (project.output / name).write_text(name)
    if not has_inventory:
        (project.output / "model" / INVENTORY).unlink()
    backup = snapshot(project.output / "model" / "backup")

    for samples in (60, 70):
        pipeline.run(project.write(database={"samples": samples}))
        assert [(project.output / name).read_text() for name in mine] == mine
        assert snapshot(project.output / "model" / "backup") == backup
        assert job_status(project.job).model == "up to date"


@pytest.mark.parametrize("name", ["", "database.zarr", "done", "model"])
def test_a_link_to_a_disk_that_is_away_stops_the_job_and_costs_nothing(project, name):
    pipeline.run(project.job)
    project.take_starts()
    link = project.output / name
    disk = project.folder / "disk"
    link.rename(disk)
    link.symlink_to(disk)
    disk.rename(project.folder / "unmounted")
    before = snapshot(project.folder)
    with pytest.raises(UserError, match="which is not there"):
        pipeline.run(project.job)
    assert snapshot(project.folder) == before

    (project.folder / "unmounted").rename(disk)
    pipeline.run(project.write(train={"alpha": 0.1}))
    assert project.take_starts() == {"train": 1}
    assert link.is_symlink()


def test_an_empty_mount_point_is_not_taken_for_a_lost_database(project):
    pipeline.generate(project.job)
    (project.output / "database.zarr").rename(project.folder / "unmounted")
    (project.output / "database.zarr").mkdir()
    with pytest.raises(UserError, match="Mount its disk"):
        pipeline.generate(project.job)
    assert len(project.marked()) == 6


def test_a_url_is_not_taken_for_a_folder(project):
    project.table["output"] = "s3://bucket/run"
    with pytest.raises(UserError, match='output is the URL "s3://bucket/run"'):
        pipeline.generate(project.write())
    assert list(project.folder.iterdir()) == [project.job]
