import json
import shutil

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from tests.project import flip_a_bit, snapshot
from tyndall import RunError, UserError
from tyndall.hpc import simulated
from tyndall.workflows import pipeline
from tyndall.workflows.jobs import provenance
from tyndall.workflows.jobs.databases import database_of
from tyndall.workflows.status import job_status


@pytest.mark.filterwarnings("error")
def test_xarray_opens_it_with_units_and_each_block_has_its_seed(project):
    assert pipeline.generate(project.job) == 6
    dataset = project.dataset()
    draws = [np.random.default_rng(np.random.SeedSequence(3, spawn_key=(b,))).normal(size=10) for b in range(6)]
    assert_array_equal(dataset.x, np.concatenate(draws)[:55])
    assert_array_equal(dataset.y, 2 * dataset.x + 0.5)
    assert dataset.x.units == "m"
    assert dataset.bin.units == "nm"
    assert dataset.spectrum.dims == ("row", "bin")
    assert set(dataset.kind.values) == {"negative", "pösitive"}
    assert dataset.time.dtype.kind == "M"
    assert dataset.state == "finished"
    assert dataset.seed == 3
    assert dataset.format_version == 1
    assert json.loads(dataset.settings)["database"]["gain"] == 2.0


def test_a_rerun_does_and_changes_nothing(project):
    pipeline.run(project.job)
    assert project.take_starts() == dict.fromkeys([*"012345", "prepare", "finalize", "train"], 1)
    before = snapshot(project.output)
    pipeline.run(project.job)
    assert not project.take_starts()
    assert snapshot(project.output) == before


def test_a_rerun_computes_only_what_is_missing(project):
    pipeline.generate(project.job)
    project.take_starts()
    (project.output / "done" / "00000001.10").unlink()
    (project.output / "database.zarr" / "zero" / "c/4").unlink()  # It would read as zeros all the same.
    assert job_status(project.job).done == 4
    pipeline.generate(project.job)
    assert project.take_starts() == {"1": 1, "4": 1}
    project.assert_as_if_undisturbed()


def test_markers_do_not_outlive_their_database(project):
    pipeline.generate(project.job)
    shutil.rmtree(project.output / "database.zarr")
    assert pipeline.generate(project.write(database={"gain": 5})) == 6
    project.assert_as_if_undisturbed()


def test_growing_keeps_its_blocks_and_shrinking_loses_none(project):
    pipeline.generate(project.job)
    small = project.dataset()
    project.take_starts()
    pipeline.generate(project.write(database={"samples": 80}))
    assert project.take_starts() == {"5": 1, "6": 1, "7": 1, "finalize": 1}  # Block 5 had only five rows.
    large = project.dataset()
    xr.testing.assert_equal(large.isel(row=slice(55)), small)

    assert pipeline.generate(project.write(database={"samples": 25})) == 0
    xr.testing.assert_equal(project.dataset(), small.isel(row=slice(25)))
    assert pipeline.verify(project.job) == []
    assert pipeline.generate(project.write(database={"samples": 80})) == 0
    xr.testing.assert_identical(project.dataset(), large)


@pytest.mark.parametrize("change", [{"gain": 3}, {"seed": 4}, {"block_size": 5}])
def test_a_changed_job_is_refused_and_changes_nothing(project, change):
    pipeline.generate(project.job)
    before = snapshot(project.output)
    for call in (pipeline.run, pipeline.train, pipeline.verify, pipeline.repair, job_status):
        with pytest.raises(UserError, match=f"database.{next(iter(change))} is"):
            call(project.write(database=change))
    assert snapshot(project.output) == before


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        ("database.zarr/y/c/2", flip_a_bit),
        ("database.zarr/spectrum/c/5/0", lambda path: path.write_bytes(path.read_bytes()[:9])),
        ("database.zarr/kind/c/2", lambda path: path.unlink()),
        ("done/00000002.10", lambda path: path.write_text("")),
    ],
)
def test_verify_names_a_damaged_block_and_repair_computes_only_that(project, name, harm):
    pipeline.generate(project.job)
    project.take_starts()
    harm(project.output / name)
    block = "5" if "c/5" in name else "2"
    assert pipeline.verify(project.job)[0].startswith(f"block {block} (rows {block}0-")
    with pytest.raises((RunError, UserError), match=r"damaged|missing"):
        pipeline.train(project.job)
    pipeline.repair(project.job)
    assert project.take_starts() == {block: 1}
    project.assert_as_if_undisturbed()


@pytest.mark.parametrize("name", ["x/zarr.json", "bin/c/0"])
def test_damaged_metadata_is_found_and_rewritten(project, name):
    pipeline.generate(project.job)
    flip_a_bit(project.output / "database.zarr" / name)
    assert pipeline.verify(project.job) == [f"{name} is damaged"]
    pipeline.repair(project.job)
    project.assert_as_if_undisturbed()


def test_an_unreadable_root_does_not_cost_the_database(project):
    pipeline.generate(project.job)
    project.take_starts()
    (project.output / "database.zarr" / "zarr.json").write_text("{")
    assert pipeline.verify(project.job) == ["zarr.json is damaged"]
    pipeline.repair(project.job)
    assert not project.take_starts()
    project.assert_as_if_undisturbed()


def test_a_flipped_bit_never_reads_as_a_number(project):
    pipeline.generate(project.job)
    flip_a_bit(project.output / "database.zarr" / "x" / "c/0")
    with pytest.raises(ValueError, match="checksum"):
        project.dataset()


def test_a_later_format_is_refused(project):
    pipeline.generate(project.job)
    root = project.output / "database.zarr" / "zarr.json"
    root.write_text(root.read_text().replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(UserError, match="Upgrade tyndall"):
        pipeline.generate(project.job)


def count_files(folder):
    return sum(path.is_file() for path in folder.rglob("*"))


def test_a_running_job_holds_one_file_a_block_and_a_finished_one_two(project):
    counts = {}

    def count(stage, done, total):
        if stage == "Blocks" and done in (0, total):
            counts[done] = count_files(project.output)

    pipeline.generate(project.write(database={"samples": 68, "block_size": 1}), count)
    assert counts[68] - counts[0] == 68
    assert count_files(project.output / "database.zarr") + count_files(project.output / "done") < 2 * 68


def test_a_finished_database_with_a_chunk_a_block_is_left_as_it_is(project, monkeypatch):
    pipeline.run(project.job)
    before = snapshot(project.output)
    monkeypatch.setattr(simulated, "_FEW_BLOCKS", 2)
    pipeline.run(project.job)
    assert snapshot(project.output) == before


class TestManyBlocks:
    """Past MAX_CHUNKS, blocks share chunks."""

    @pytest.fixture(autouse=True)
    def few_chunks(self, monkeypatch):
        monkeypatch.setattr(simulated, "MAX_CHUNKS", 6)

    def test_they_make_few_files_and_the_same_rows(self, project, monkeypatch):
        pipeline.generate(project.write(database={"samples": 495}))
        assert project.dataset().chunk_rows == 160
        assert len(project.marked()) == 4
        assert len(list((project.output / "parts").iterdir())) == 2  # Those of the short last chunk.
        monkeypatch.setattr(simulated, "MAX_CHUNKS", 100)
        project.assert_as_if_undisturbed()

    def test_a_database_that_outgrows_its_chunks_keeps_its_blocks(self, project):
        pipeline.generate(project.write(database={"samples": 60}))
        for before, after in ((6, 14), (14, 20), (20, 70)):
            project.take_starts()
            pipeline.generate(project.write(database={"samples": 10 * after}))
            assert project.take_starts() == dict.fromkeys([*map(str, range(before, after)), "finalize"], 1)
            project.assert_as_if_undisturbed()
        assert project.dataset().chunk_rows == 160

    def test_the_finished_part_includes_blocks_whose_chunk_lacks_another(self, project):
        project.write(database={"samples": 155})
        project.tell("raise-5")
        project.tell("raise-12")
        with pytest.raises(RunError):
            pipeline.generate(project.job)
        partial = database_of(pipeline.load_job(project.job)).open().load()
        assert pipeline.train(project.job, partial=True)
        assert provenance.read(project.output / "model")["rows"] == 135
        project.revoke("raise-5")
        project.revoke("raise-12")
        pipeline.generate(project.job)
        whole = pipeline.open_database(project.job)
        xr.testing.assert_equal(partial, whole.drop_isel(row=[*range(50, 60), *range(120, 130)]))

    def test_blocks_survive_a_failed_neighbour_and_damage_is_repaired(self, project):
        project.write(database={"samples": 160})
        project.tell("raise-5")
        with pytest.raises(RunError):
            pipeline.generate(project.job)
        project.revoke("raise-5")
        project.take_starts()
        (project.output / "parts" / "00000006.10.npz").write_bytes(b"PK")
        flip_a_bit(project.output / "database.zarr" / "x" / "c/3")
        assert [text.split(":")[0] for text in pipeline.verify(project.job)] == [
            "blocks 12-15",
            "block 6 (rows 60-69)",
            "1 of 16 blocks are missing",
        ]
        pipeline.repair(project.job)
        assert set(project.take_starts()) == {"5", "6", "12", "13", "14", "15", "finalize"}
        project.assert_as_if_undisturbed()
