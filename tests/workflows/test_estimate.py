"""`tyndall estimate`. How close its times come is measured by benchmarks/estimate.py."""

import json
from dataclasses import replace

import pytest

from tests.hpc.test_archive import archive, put  # noqa: F401
from tests.project import snapshot, tyndall
from tyndall import RunError, UserError
from tyndall.hpc.settings import ClusterSettings
from tyndall.workflows import estimate as planning
from tyndall.workflows import pipeline
from tyndall.workflows.estimate import estimate
from tyndall.workflows.jobs.planning import advice, sample
from tyndall.workflows.jobs.planning.timing import time_piece


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.fixture
def a_second_a_row(monkeypatch):
    """The clock's place is taken by a rule, so that the sums can be checked."""

    def timed(layout, piece):
        return replace(time_piece(layout, piece), seconds=float(piece.size))

    monkeypatch.setattr(sample, "time_piece", timed)


def test_the_command_writes_nothing(project):
    project.write(database={"samples": 5000}, cluster={"kind": "local", "workers": 2})
    before = snapshot(project.folder)
    said = tyndall("estimate", project.job, "--seconds", "2").stdout
    assert snapshot(project.folder) == before
    assert not project.output.exists()
    for words in ("500 to compute", "Core-hours:", "workers: 2", "Memory:", "for 5,000 rows", "block_size = 128"):
        assert words in said


def test_it_computes_only_a_few_rows_and_scales_them_up(project, a_second_a_row):
    project.write(database={"samples": 3_600_000, "block_size": 1000})
    cost = estimate(project.job)
    assert cost.timed_rows <= 20
    assert cost.block_s == pytest.approx(1000, rel=0.01)
    assert cost.wall_s == pytest.approx(3_600_000, rel=0.01)
    assert cost.core_hours == pytest.approx(1000 * cost.threads, rel=0.01)
    assert cost.block_size == 128


def test_a_slurm_job_is_timed_here_and_shared_among_its_workers(project, a_second_a_row, monkeypatch):
    monkeypatch.setattr(planning.machines, "for_timing", lambda job: ClusterSettings(kind="serial"))
    cluster = {"kind": "slurm", "workers": 100, "cores": 8, "threads": 2, "walltime": "00:10:00", "memory": "100M"}
    cost = estimate(project.write(database={"samples": 250_000, "block_size": 1000}, cluster=cluster))
    assert (cost.workers, cost.threads) == (100, 2)
    assert cost.wall_s == pytest.approx(3000, rel=0.01)
    assert cost.core_hours == pytest.approx(2 * 250_000 / 3600, rel=0.01)
    assert cost.block_size == 32
    assert "must fit in `walltime`" in cost.warnings[0]
    assert "`memory` is 100M" in cost.warnings[1]


@pytest.mark.parametrize("database", [{"samples": 20_000, "block_size": 2000}, {"samples": 40_000, "block_size": 500}])
def test_the_disk_is_that_of_the_real_database(project, database):
    cost = estimate(project.write(database=database), seconds=2)
    pipeline.generate(project.job)
    files = files_in(project.output / "database.zarr") + files_in(project.output / "done")
    assert cost.disk_bytes == pytest.approx(sum(path.stat().st_size for path in files), rel=0.1)
    assert cost.files == pytest.approx(len(files), abs=3)


def test_only_missing_blocks_count(project):
    pipeline.generate(project.job, shard="1/3")
    before = snapshot(project.folder)
    cost = estimate(project.job)
    assert (cost.blocks, cost.rows, cost.block_size) == (4, 55, None)
    assert snapshot(project.folder) == before
    pipeline.generate(project.job)
    assert json.loads(tyndall("estimate", "--json", project.job).stdout) is None


def test_an_archive_is_scaled_by_the_size_of_its_files(archive):  # noqa: F811
    for number in range(40):
        put(archive, f"more{number}", range(10_000, 10_000 + 100 * (number + 1)))
    (archive.folder / "raw" / "notes.txt").write_text("no numbers")
    cost = estimate(archive.job, seconds=1)
    assert cost.blocks == 45
    assert cost.rows == pytest.approx(82_028, rel=0.02)
    assert cost.block_size is None


def test_a_block_that_fails_is_named(project):
    project.tell("raise-0")
    with pytest.raises(RunError, match=r"rows 0-0.*told to fail"):
        estimate(project.job)


def test_a_time_of_nothing_is_refused(project):
    with pytest.raises(UserError, match="above 0"):
        estimate(project.job, seconds=0)


@pytest.mark.parametrize("rows", [1, 1000, 2**32])
@pytest.mark.parametrize("seconds_per_row", [1e-9, 1.0, 1e5])
def test_the_suggested_block_size_is_one_that_a_job_accepts(project, rows, seconds_per_row):
    block_size = advice.block_size(ClusterSettings(), rows, seconds_per_row, workers=64)
    job = pipeline.load_job(project.write(database={"samples": rows, "block_size": block_size}))
    assert job.database.block_size == block_size
