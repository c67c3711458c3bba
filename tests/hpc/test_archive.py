import errno
import json
import os
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests import toy
from tests.project import flip_a_bit, snapshot, tyndall
from tyndall import RunError, UserError
from tyndall.hpc import layout, parts, runner, versions
from tyndall.io.find import find_files
from tyndall.io.text import read_text
from tyndall.workflows import pipeline, submission
from tyndall.workflows.jobs import provenance
from tyndall.workflows.jobs.file import load_job
from tyndall.workflows.status import job_status


@pytest.fixture
def archive(project, monkeypatch):
    """Files of 5, 0, 20 and 3 rows, in chunks of 8."""
    monkeypatch.setattr(layout, "_CHUNK_ROWS", 8)
    (project.folder / "raw").mkdir()
    for name, values in {"b": range(5), "c": [], "d": range(10, 30), "e": range(40, 43)}.items():
        put(project, name, values)
    project.write(database={"samples": None, "files": ["raw/*.txt"]})
    return project


def put(project, name, values):
    (project.folder / "raw" / f"{name}.txt").write_text(" ".join(map(str, values)))


@pytest.mark.filterwarnings("error")
def test_files_become_one_dataset_that_knows_their_rows(archive, monkeypatch):
    monkeypatch.setattr(parts, "_PIECE_ROWS", 6)
    pipeline.run(archive.job)
    dataset = archive.dataset()
    assert_array_equal(dataset.x, [*range(5), *range(10, 30), 40, 41, 42])
    assert dataset.file_rows.to_series().to_dict() == {"raw/b.txt": 5, "raw/c.txt": 0, "raw/d.txt": 20, "raw/e.txt": 3}
    assert dataset.y.units == "m"
    assert dataset.spectrum.shape == (28, 3)
    assert dataset.state == "finished"
    before = snapshot(archive.output)
    pipeline.run(archive.job)
    assert snapshot(archive.output) == before


@pytest.mark.slow
def test_two_workers_give_the_serial_result(archive):
    pipeline.generate(archive.write(cluster={"kind": "local", "workers": 2}))
    archive.assert_as_if_undisturbed()


def test_only_new_and_changed_files_are_read_and_rows_keep_their_keys(archive):
    pipeline.generate(archive.job)
    before = archive.dataset()
    archive.take_starts()
    put(archive, "a", [-1, -2])
    put(archive, "e", range(50, 60))
    assert job_status(archive.job).done == 3
    assert job_status(archive.job).database == "unfinished"
    pipeline.generate(archive.job)
    assert archive.take_starts() == {"a": 1, "e": 1, "finalize": 1}
    after = archive.dataset()
    assert_array_equal(after.row_key[2:27], before.row_key[:25])
    assert len(np.unique(after.row_key)) == 37
    assert len(list((archive.output / "parts").iterdir())) == 5
    archive.assert_as_if_undisturbed()


def test_a_file_added_at_the_end_rewrites_only_the_last_chunk(archive):
    pipeline.generate(archive.job)
    before = snapshot(archive.output / "database.zarr" / "x")
    put(archive, "f", [7])
    pipeline.generate(archive.job)
    after = snapshot(archive.output / "database.zarr" / "x")
    assert {path.name for path in after if after[path] != before[path]} == {"3", "zarr.json"}


def test_a_file_can_leave_the_list_and_come_back_without_being_read_again(archive):
    pipeline.generate(archive.job)
    assert pipeline.generate(archive.write(database={"files": ["raw/b.txt", "raw/e.txt", "./raw/e*"]})) == 0
    assert_array_equal(archive.dataset().x, [*range(5), 40, 41, 42])
    assert pipeline.generate(archive.write(database={"files": ["raw/*.txt"]})) == 0
    archive.assert_as_if_undisturbed()


def test_a_job_can_name_one_part_of_each_file(archive, monkeypatch):
    def read(settings, prepared, path):
        return toy.columns(settings, prepared, np.array(read_text(path, 1).split(), float))

    monkeypatch.setattr(toy, "WORKFLOW", replace(toy.WORKFLOW, read=read))
    for year in (2020, 2021):
        with zipfile.ZipFile(archive.folder / "raw" / f"{year}.zip", "w") as packed:
            packed.writestr("wanted.txt", str(year))
            packed.writestr("other.txt", "0")
    assert pipeline.generate(archive.write(database={"files": ["raw/*.zip/wanted.txt"]})) == 2
    assert_array_equal(archive.dataset().x, [2020, 2021])
    assert pipeline.generate(archive.job) == 0
    assert find_files(archive.folder / "raw/*.zip/wanted.txt", "") == [*load_job(archive.job).files().values()]


def test_a_moved_project_is_not_read_again(archive):
    pipeline.generate(archive.job)
    assert pipeline.generate(archive.folder.rename(archive.folder.with_name("moved")) / "job.toml") == 0


def test_a_bad_file_is_listed_and_the_rest_go_on(archive, caplog):
    put(archive, "bad", ["<script>"])
    pipeline.run(archive.job)
    assert "Left out raw/bad.txt: not numbers" in caplog.text
    assert list(job_status(archive.job).rejected) == ["raw/bad.txt"]
    report = (archive.output / "report.html").read_text()
    assert "&lt;script&gt;" in report
    assert "<script>" not in report
    put(archive, "bad", [1.5])
    assert pipeline.generate(archive.job) == 1
    assert archive.dataset().sizes["row"] == 29
    assert job_status(archive.job).rejected == {}


def test_repair_tries_a_left_out_file_again(archive):
    put(archive, "bad", ["x"])
    pipeline.generate(archive.job)
    before = (path := archive.folder / "raw" / "bad.txt").stat()
    put(archive, "bad", [7])  # As after a passing fault of the file system, its size and time are the same.
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert pipeline.generate(archive.job) == 0
    pipeline.repair(archive.job)
    assert archive.dataset().sizes["row"] == 29
    assert job_status(archive.job).rejected == {}


def test_a_reader_that_raises_leaves_the_database_unfinished(archive):
    archive.tell("raise-d")
    with pytest.raises(RunError, match=r"block 2 \(raw/d.txt\): ArithmeticError"):
        pipeline.generate(archive.job)
    assert archive.dataset().state == "unfinished"
    assert pipeline.train(archive.job, partial=True)
    archive.revoke("raise-d")
    assert pipeline.generate(archive.job) == 1
    archive.assert_as_if_undisturbed()


def test_a_damaged_chunk_is_mended_from_parts_and_a_damaged_part_from_its_file(archive):
    pipeline.generate(archive.job)
    archive.take_starts()
    flip_a_bit(archive.output / "database.zarr" / "x" / "c/1")
    pipeline.repair(archive.job)
    assert not archive.take_starts()
    [part] = (archive.output / "parts").glob("*.20.npz")
    part.write_bytes(part.read_bytes()[:-30])
    assert pipeline.verify(archive.job)[0].startswith("block 2 (raw/d.txt)")
    pipeline.repair(archive.job)
    assert archive.take_starts() == {"d": 1}


def test_a_pattern_that_matches_nothing_empties_no_database(archive):
    pipeline.generate(archive.job)
    before = snapshot(archive.output)
    (archive.folder / "raw").rename(archive.folder / "unmounted")
    with pytest.raises(UserError, match="nothing matches"):
        pipeline.generate(archive.job, drop_missing=True)
    with pytest.raises(UserError, match="nothing matches"):
        pipeline.generate(archive.write(database={"files": ["rwa/*.txt"]}))
    assert snapshot(archive.output) == before


@pytest.mark.parametrize("pattern", ["raw/*.txt", "./raw/**/*.txt", "raw/[b-e].t**", "{folder}/raw/?.txt"])
@pytest.mark.parametrize("gone", ["d", "bde"])
def test_files_that_vanish_stop_the_job_and_cost_nothing(archive, pattern, gone):
    pipeline.run(archive.write(database={"files": [pattern.format(folder=archive.folder)]}))
    before = snapshot(archive.output)
    for name in gone:
        (archive.folder / "raw" / f"{name}.txt").rename(archive.folder / name)
    put(archive, "c", [1])  # Nor is any other change taken up.
    for call in (pipeline.run, pipeline.generate, submission.submit):
        with pytest.raises(UserError, match=rf"(?s){len(gone)} of .* vanished.*raw/d.txt.*--drop-missing"):
            call(archive.job)
    assert not pipeline.train(archive.job)
    assert pipeline.verify(archive.job) == []
    assert [name[-5] for name in job_status(archive.job).vanished] == list(gone)
    assert snapshot(archive.output) == before

    for name in gone:
        (archive.folder / name).rename(archive.folder / "raw" / f"{name}.txt")
    assert pipeline.generate(archive.job) == 1


@pytest.mark.slow
def test_vanished_files_go_when_the_user_says_so_and_come_back_unread(archive):
    pipeline.run(archive.job)
    (archive.folder / "raw" / "d.txt").rename(archive.folder / "d")
    tyndall("run", archive.job, "--drop-missing")
    assert_array_equal(archive.dataset().x, [*range(5), 40, 41, 42])
    assert json.loads((archive.output / "model" / "provenance.json").read_text())["rows"] == 8
    assert pipeline.verify(archive.job) == []

    (archive.folder / "d").rename(archive.folder / "raw" / "d.txt")
    assert pipeline.generate(archive.job) == 0
    archive.assert_as_if_undisturbed()


def test_a_file_that_gave_no_rows_may_be_deleted(archive):
    put(archive, "bad", ["x"])
    pipeline.generate(archive.job)
    (archive.folder / "raw" / "bad.txt").unlink()
    (archive.folder / "raw" / "c.txt").unlink()
    pipeline.generate(archive.job)
    assert archive.dataset().file.values.tolist() == ["raw/b.txt", "raw/d.txt", "raw/e.txt"]


def test_further_files_that_vanish_do_not_replace_the_model(archive, monkeypatch):
    fields = archive.folder / "fields"
    fields.mkdir()
    (fields / "january").touch()
    (fields / "february").touch()
    monkeypatch.setattr(toy, "WORKFLOW", replace(toy.WORKFLOW, further_files=lambda job: sorted(fields.iterdir())))
    pipeline.run(archive.job)
    before = snapshot(archive.output)
    (fields / "january").unlink()
    with pytest.raises(UserError, match=r"vanished:\s+fields/january"):
        pipeline.run(archive.job)
    assert snapshot(archive.output) == before
    archive.take_starts()
    pipeline.run(archive.job, drop_missing=True)
    assert archive.take_starts() == {"finalize": 1, "train": 1}


@pytest.mark.parametrize("fault", [MemoryError(), OSError(errno.ESTALE, "Stale file handle")])
@pytest.mark.parametrize("times", [2, 3])
def test_a_fault_of_the_machine_is_retried_and_never_blamed_on_the_file(archive, monkeypatch, fault, times):
    faults = [fault] * times

    def read(settings, prepared, path):
        try:
            if path.stem == "d" and faults:
                raise faults.pop()
        except (MemoryError, OSError):
            raise UserError("cannot be read") from None  # As a reader does that catches too much.
        return toy.read(settings, prepared, path)

    monkeypatch.setattr(runner, "_RETRY_PAUSES_S", (0, 0))
    monkeypatch.setattr(toy, "WORKFLOW", replace(toy.WORKFLOW, read=read))
    if times == 3:
        with pytest.raises(RunError, match=r"raw/d.txt"):
            pipeline.generate(archive.job)
        assert job_status(archive.job).rejected == {}
    pipeline.generate(archive.job)
    assert archive.dataset().sizes["row"] == 28


@pytest.mark.parametrize("harm", [flip_a_bit, os.remove])
def test_a_damaged_list_of_names_does_not_hide_that_files_have_vanished(archive, harm):
    pipeline.generate(archive.job)
    harm(archive.output / "database.zarr/file/c/0")
    (archive.folder / "raw/d.txt").rename(archive.folder / "d")
    before = snapshot(archive.output)
    for call in (pipeline.repair, pipeline.generate):
        with pytest.raises(UserError, match=r"(?s)1 of .* vanished.*name is damaged"):
            call(archive.job)
    assert snapshot(archive.output) == before
    (archive.folder / "d").rename(archive.folder / "raw/d.txt")
    pipeline.repair(archive.job)
    archive.assert_as_if_undisturbed()


class TestACopyWithoutFileTimes:
    @pytest.fixture
    def copy(self, archive, monkeypatch):
        """Of a finished job that left a file out, and whose finalize stage reads a further file."""
        put(archive, "bad", ["x"])
        (archive.folder / "field").write_text("wind")
        monkeypatch.setattr(toy, "WORKFLOW", replace(toy.WORKFLOW, further_files=lambda job: [job.folder / "field"]))
        pipeline.run(archive.job)
        archive.take_starts()
        return shutil.copytree(archive.folder, archive.folder.with_name("copy"), copy_function=shutil.copyfile)

    def test_is_finished_and_its_files_are_checksummed_once(self, archive, copy, monkeypatch):
        assert job_status(copy / "job.toml") == job_status(archive.job)
        assert job_status(copy / "job.toml").model == "up to date"
        assert pipeline.verify(copy / "job.toml") == []
        assert pipeline.run(copy / "job.toml") == pipeline.Work(blocks=0, trained=False)
        assert not archive.take_starts()

        checked = []
        checksum_of = versions.checksum_of
        monkeypatch.setattr(versions, "checksum_of", lambda paths: checked.extend(paths) or checksum_of(paths))
        assert job_status(copy / "job.toml").database == "finished"
        assert {path.name for path in checked} == {"field"}

    def test_still_sees_an_edit_that_keeps_the_size(self, archive, copy):
        (copy / "field").write_text("rain")
        assert job_status(copy / "job.toml").model == "out of date"
        (copy / "raw/e.txt").write_text("40 77 42")
        assert pipeline.generate(copy / "job.toml") == 1
        assert archive.take_starts() == {"e": 1, "finalize": 1}
        assert pipeline.open_database(copy / "job.toml").x[-2] == 77


class TestAFileThatIsStillBeingWritten:
    @staticmethod
    def append(archive, name):
        with (archive.folder / "raw" / f"{name}.txt").open("a") as file:
            file.write(" 99")

    def test_does_not_keep_a_run_from_training_nor_does_a_new_one(self, archive, monkeypatch):
        def finalize(stage):
            self.append(archive, "e")
            put(archive, "f", [1])
            return toy.finalize(stage)

        monkeypatch.setattr(toy, "WORKFLOW", replace(toy.WORKFLOW, finalize=finalize))
        assert pipeline.run(archive.job).trained
        assert provenance.read(archive.output / "model")["rows"] == 28
        assert pipeline.run(archive.job) == pipeline.Work(blocks=2, trained=True)
        assert provenance.read(archive.output / "model")["rows"] == 30

    def test_does_not_stop_train_though_a_rewritten_file_does(self, archive, caplog):
        pipeline.generate(archive.job)
        self.append(archive, "e")
        assert pipeline.train(archive.job)
        assert "raw/e.txt has grown" in caplog.text
        assert pipeline.open_database(archive.job).sizes["row"] == 28
        put(archive, "b", [1])
        with pytest.raises(UserError, match="unfinished"):
            pipeline.train(archive.job)

    def test_is_left_out_for_now_if_its_reader_trips_on_it(self, archive, monkeypatch, caplog):
        def read(settings, prepared, path):
            if path.stem == "e":
                self.append(archive, "e")
                raise IndexError("half a record")
            return toy.read(settings, prepared, path)

        with monkeypatch.context() as patch:
            patch.setattr(toy, "WORKFLOW", replace(toy.WORKFLOW, read=read))
            assert pipeline.run(archive.job).trained
        assert "Left out raw/e.txt: It was still being written" in caplog.text
        assert pipeline.generate(archive.job) == 1
        archive.assert_as_if_undisturbed()
