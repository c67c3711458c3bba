"""Jobs that train on archives without their raw files."""

import logging
import shutil
from dataclasses import replace

import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from tests import toy
from tests.project import flip_a_bit, snapshot
from tyndall import UserError
from tyndall.core import digest
from tyndall.hpc import layout, repeats, store
from tyndall.workflows import pipeline
from tyndall.workflows.jobs import provenance
from tyndall.workflows.source_rules import SourceRules
from tyndall.workflows.status import job_status


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(layout, "_CHUNK_ROWS", 8)
    monkeypatch.setattr(store, "_ROWS_PER_READ", 8)


def rows_by_file(rows):
    names = rows.file.values.repeat(rows.file_rows.values)
    return sorted(zip(names, rows.x.values, rows.row_key.values, strict=True))


def test_overlapping_archives_are_the_archive_of_all_their_files(project, share, job_from, caplog):
    caplog.set_level(logging.INFO)
    files = {"a": range(5), "b": range(10, 30), "c": [], "d": range(40, 52), "e": [60, 61]}
    whole = xr.open_zarr(share("whole", files))
    early = share("early", {"a": files["a"], "b": files["b"], "c": [], "d": files["d"][:4]})
    late = share("late", {name: files[name] for name in "bcde"})
    shutil.rmtree(project.folder / "colleagues")

    assert pipeline.run(job_from(early, late)).trained
    assert "share 3 files, such as b.txt. Their 24 rows count once" in caplog.text
    assert rows_by_file(pipeline.open_database(project.job)) == rows_by_file(whole)
    assert not pipeline.train(job_from(late, early))
    assert pipeline.verify(project.job) == []


def test_an_archive_that_another_holds_whole_adds_nothing(share, job_from):
    grown = share("grown", {"a": [1, 2], "b": [3]})
    assert_array_equal(pipeline.open_database(job_from(share("first", {"a": [1, 2]}), grown)).x, [1, 2, 3])


def test_different_files_of_one_name_both_count(share, job_from):
    job = job_from(share("north", {"day": [1, 2, 3]}), share("south", {"day": [1, 5]}))
    assert_array_equal(pipeline.open_database(job).x, [1, 2, 3, 1, 5])


@pytest.mark.parametrize("compared", [10**6, 10])
def test_rows_under_two_names_are_refused_as_they_would_leak(share, job_from, monkeypatch, compared):
    monkeypatch.setattr(repeats, "_ROWS_COMPARED", compared)
    rules = SourceRules(row_identity=("x", "kind", "spectrum"))
    monkeypatch.setattr(toy, "WORKFLOW", replace(toy.WORKFLOW, source_rules=rules))
    first = share("first", {"april": [-1], "may": range(40)})
    assert pipeline.generate(job_from(first, share("apart", {"june": [50, 50], "may": range(40)}))) == 0
    with pytest.raises(UserError, match=r"may.txt in .*first.zarr and spring.txt in .*second.zarr share rows"):
        pipeline.generate(job_from(first, share("second", {"other": [99], "spring": range(10, 45)})))


@settings(max_examples=20)
@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.lists(st.integers(0, 1), max_size=3)), max_size=3))
def test_a_file_is_a_repeat_just_if_a_namesake_starts_with_its_rows(archives):
    archives = [archive | {f"own {number}": [0]} for number, archive in enumerate(archives)]
    datasets = []
    for archive in archives:
        x = [value for values in archive.values() for value in values]
        keys = [int(digest.of_value(name)[:8], 16) + row for name in archive for row in range(len(archive[name]))]
        counts = [len(values) for values in archive.values()]
        variables = {"x": ("row", x), "row_key": ("row", keys), "file_rows": ("file", counts)}
        datasets.append(xr.Dataset(variables, {"file": list(archive)}).chunk(row=2))

    expected = set()
    for number, archive in enumerate(archives):
        for name, values in archive.items():
            for other_number, other in enumerate(archives):
                starts_with_it = name in other and other[name][: len(values)] == values
                if starts_with_it and (len(other[name]) > len(values) or other_number < number):
                    expected.add((number, name))
    assert {(file.database, file.name) for file in repeats.repeated_files(datasets, ["x"])} == expected


class TestAJobWhoseFilesWerePurged:
    @pytest.fixture
    def purged(self, project, monkeypatch):
        """Its files were good, empty and unreadable, and its finalize stage read a further one."""
        raw = project.folder / "raw"
        raw.mkdir()
        for name, text in {"a.txt": "1 2 3", "b.txt": "", "c.txt": "x", "d.txt": "4 " * 9, "field": "wind"}.items():
            (raw / name).write_text(text)
        monkeypatch.setattr(toy, "WORKFLOW", replace(toy.WORKFLOW, further_files=lambda job: [raw / "field"]))
        pipeline.generate(project.write(database={"samples": None, "files": ["raw/*.txt"]}))
        shutil.rmtree(raw)
        project.take_starts()
        return project

    def test_verifies_and_trains_on_every_row_and_says_so(self, purged, caplog):
        before = snapshot(purged.output / "database.zarr")
        assert pipeline.verify(purged.job) == []
        assert "3 of the job's input files have vanished, such as raw/a.txt" in caplog.text
        assert pipeline.train(purged.job)
        assert not pipeline.train(purged.job)
        assert purged.take_starts() == {"train": 1}
        assert provenance.read(purged.output / "model")["rows"] == 12
        assert job_status(purged.job).database == "finished"
        assert snapshot(purged.output / "database.zarr") == before

    @pytest.mark.parametrize("file", ["x/c/1", "x/zarr.json", "finalized/summary.zarr/mean_y/c"])
    def test_is_mended_from_what_it_has_stored(self, purged, file):
        path = purged.output / "database.zarr" / file
        content = path.read_bytes()
        flip_a_bit(path)
        assert file in pipeline.verify(purged.job)[0]
        pipeline.repair(purged.job)
        assert path.read_bytes() == content

    def test_cannot_mend_a_part_and_gives_up_no_rows_for_that(self, purged):
        flip_a_bit(next(purged.output.glob("parts/*.9.npz")))
        before = snapshot(purged.output / "parts")
        with pytest.raises(UserError, match="vanished"):
            pipeline.repair(purged.job)
        assert snapshot(purged.output / "parts") == before
