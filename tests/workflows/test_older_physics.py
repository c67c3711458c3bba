"""A database of an earlier physics version opens, verifies and trains. Only adding rows to it is refused."""

from dataclasses import replace

import pytest
import xarray as xr

from tests import toy
from tests.project import flip_a_bit, snapshot
from tyndall import UserError
from tyndall.hpc.layout import Layout, Variable
from tyndall.workflows import pipeline, submission
from tyndall.workflows.status import job_status


class LaterSettings(toy.Settings):
    gain: float = 3.0
    new_key: bool = True


def later_layout(settings, prepared):
    return Layout({**toy.layout(settings, prepared).variables, "extra": Variable("1", "new")})


@pytest.fixture
def upgrade(monkeypatch):
    """Raises the version, and with it changes a default, adds a key, and stores other variables."""
    later = replace(toy.WORKFLOW, physics_version=2, database_settings=LaterSettings, layout=later_layout)
    return lambda: monkeypatch.setattr(toy, "WORKFLOW", later)


@pytest.fixture(params=["simulated", "archive"])
def older(request, project, upgrade):
    if request.param == "archive":
        (project.folder / "a.txt").write_text("1 2 3 4")
        (project.folder / "b.txt").write_text("5 6 7")
        project.write(database={"samples": None, "files": ["*.txt"]})
    pipeline.run(project.job)
    project.take_starts()
    upgrade()
    return project


def test_it_opens_verifies_and_trains_unchanged(older):
    before = snapshot(older.output / "database.zarr")
    assert pipeline.verify(older.job) == []
    assert job_status(older.job).outdated
    assert job_status(older.job).model == "up to date"
    assert pipeline.load_job(older.job).database.gain == 2.0
    xr.testing.assert_equal(pipeline.open_database(older.job).y, older.dataset().y)
    pipeline.run(older.write(train={"alpha": 0.1}))
    assert older.take_starts() == {"train": 1}
    assert snapshot(older.output / "database.zarr") == before


def test_more_rows_are_refused_and_it_still_trains(older):
    if older.table["database"].get("samples"):
        older.write(database={"samples": 80})
    else:
        (older.folder / "b.txt").write_text("a changed file")
        (older.folder / "c.txt").write_text("8")
    before = snapshot(older.output)
    rows = snapshot(older.output / "database.zarr")
    for call in (pipeline.generate, pipeline.repair, submission.submit):
        with pytest.raises(UserError, match="earlier version of the toy physics"):
            call(older.job)
    assert snapshot(older.output) == before

    assert pipeline.train(older.write(train={"alpha": 0.1}))
    assert pipeline.train(older.write(train={"alpha": 0.2}), partial=True)
    assert snapshot(older.output / "database.zarr") == rows
    assert pipeline.verify(older.job) == []


def test_damaged_metadata_is_rewritten_as_it_was(older):
    before = older.dataset()
    flip_a_bit(older.output / "database.zarr" / "x" / "zarr.json")
    pipeline.repair(older.job)
    xr.testing.assert_identical(older.dataset(), before)


def test_a_damaged_block_is_not_computed_by_other_physics(project, upgrade):
    pipeline.generate(project.job)
    upgrade()
    flip_a_bit(project.output / "database.zarr" / "x" / "c/1")
    before = snapshot(project.output)
    with pytest.raises(UserError, match="earlier version"):
        pipeline.repair(project.job)
    assert snapshot(project.output) == before


def test_a_changed_job_is_still_refused(older):
    with pytest.raises(UserError, match=r"database\.gain is 5"):
        pipeline.train(older.write(database={"gain": 5}))


def test_later_physics_asks_for_an_upgrade(project, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(toy, "WORKFLOW", replace(toy.WORKFLOW, physics_version=2))
        pipeline.generate(project.job)
    with pytest.raises(UserError, match="Upgrade tyndall"):
        pipeline.generate(project.job)
