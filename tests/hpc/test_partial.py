"""`train --partial` beside a run that is still computing blocks."""

import pytest

from tests.hpc.test_archive import archive  # noqa: F401
from tests.project import snapshot, wait_until
from tyndall import RunError, UserError
from tyndall.workflows import pipeline
from tyndall.workflows.jobs import provenance, results
from tyndall.workflows.jobs.databases import stored_definition


def trained_rows(project):
    return provenance.read(project.output / "model")["rows"]


def test_it_trains_while_a_block_runs_and_the_run_then_trains_on_all(project):
    project.tell("hold-4")
    running = project.start("run")
    wait_until(lambda: project.starts(4))
    assert pipeline.train(project.job, partial=True)
    assert trained_rows(project) == 40
    assert not pipeline.train(project.job, partial=True)
    assert running.poll() is None

    project.revoke("hold-4")
    assert running.wait(120) == 0
    assert trained_rows(project) == 55
    project.assert_as_if_undisturbed()


def test_blocks_go_on_while_it_trains(project):
    pipeline.generate(project.job, shard="1/3")
    project.tell("hold-train")
    training = project.start("train", "--partial")
    wait_until(lambda: project.starts("train"))
    assert pipeline.generate(project.job, shard="2/3") == 2
    project.revoke("hold-train")
    assert training.wait(120) == 0
    assert trained_rows(project) == 20


def test_its_rows_outlast_the_packing_of_their_parts(project):
    project.write(database={"samples": 700})
    pipeline.generate(project.job, shard="1/2")
    job = pipeline.load_job(project.job)
    with results.owning(job), results.finished_part(job, stored_definition(job)) as part:
        rows = part.open()
        project.tell("raise-69")  # The database is packed, and the run does not wait to finalize.
        with pytest.raises(RunError):
            pipeline.generate(job)
        rows = rows.load()
    project.revoke("raise-69")
    pipeline.generate(job)
    assert rows.sizes["row"] == 350
    assert (rows["x"] == project.dataset()["x"][rows["row_key"].values]).all()
    assert not (project.output / ".snapshot").exists()


def test_it_leaves_an_archive_as_it_was(archive):  # noqa: F811
    pipeline.generate(archive.job, shard="1/2")
    before = [snapshot(archive.output / name) for name in ("database.zarr", "parts", "done")]
    assert pipeline.train(archive.job, partial=True)
    assert trained_rows(archive) == 25
    assert [snapshot(archive.output / name) for name in ("database.zarr", "parts", "done")] == before


def test_with_no_finished_block_it_says_so(project):
    pipeline.generate(project.job, shard="7/7")
    with pytest.raises(UserError, match="no finished block"):
        pipeline.train(project.job, partial=True)
