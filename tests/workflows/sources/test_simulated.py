"""Jobs that train on the simulated databases of others."""

import json
import os
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from tests import toy
from tests.project import flip_a_bit, snapshot, toml, tyndall, wait_until
from tyndall import RunError, UserError
from tyndall.hpc.slurm import commands
from tyndall.workflows import pipeline, submission
from tyndall.workflows.jobs import provenance
from tyndall.workflows.jobs.sources import describe_sources
from tyndall.workflows.jobs.splits import split_rows
from tyndall.workflows.status import job_status


def test_read_only_copies_are_enough_and_stay_untouched(project, share, job_from):
    first = share("a", seed=1, gain=3)
    second = share("b", seed=2, gain=3, samples=25, block_size=7)
    shutil.rmtree(project.folder / "colleagues")
    everything = [first.parent, *first.parent.rglob("*")]
    for path in everything:
        path.chmod(0o555)
    before = [path.stat().st_mtime_ns for path in everything]

    job = job_from("shared/a.zarr", "shared/b.zarr")
    assert job_status(job).model == "not trained"
    assert pipeline.run(job) == pipeline.Work(blocks=0, trained=True)
    assert project.take_starts() == {"finalize": 1, "train": 1}
    with pytest.raises(UserError, match="no blocks to share out"):
        pipeline.generate(job, shard="1/2")
    assert pipeline.verify(job) == []
    assert job_status(job).model == "up to date"
    assert pipeline.load_job(job).database.gain == 3
    assert [path.stat().st_mtime_ns for path in everything] == before

    both = xr.concat([xr.open_zarr(first), xr.open_zarr(second)], "row").load()
    xr.testing.assert_equal(pipeline.open_database(job).drop_vars(["row_key", "row_seed"]), both)
    record = provenance.read(project.output / "model")
    assert record["rows"] == 65
    as_named = os.path.relpath(second, project.folder)
    assert record["database"]["from"][as_named] == {
        "rows": 25,
        "seed": 2,
        "block_size": 7,
    }
    assert "b.zarr" in (project.output / "report.html").read_text()


@pytest.mark.parametrize("form", ["{}/out/database.zarr", "{}/out", "file://{}/out/database.zarr/"])
def test_one_string_names_a_database_or_the_folder_of_its_job(project, share, form):
    share("a")
    project.table["database"] = {"From": form.format(project.folder / "colleagues/a")}
    assert pipeline.open_database(project.write()).sizes["row"] == 40


def test_a_changed_source_retrains_and_a_moved_or_repeated_one_does_not(project, share, job_from):
    first = share("a", seed=1)
    second = share("b", seed=2)
    assert pipeline.train(job_from(first, second))
    moved = second.rename(project.folder / "[moved] a::b.zarr")
    assert not pipeline.train(job_from(moved, first, shutil.copytree(first, project.folder / "copy.zarr")))

    job = pipeline.load_job(job_from(first, moved))
    shutil.rmtree(moved)
    share("grown", seed=2, samples=50).rename(moved)
    assert job_status(job).model == "out of date"
    assert pipeline.train(job)
    assert provenance.read(project.output / "model")["rows"] == 90

    for number, source in enumerate([first, moved]):
        shutil.rmtree(source)
        share(f"other {number}", gain=5).rename(source)
    with pytest.raises(UserError, match="changed since the job was loaded"):
        pipeline.train(job)


def test_each_row_is_on_the_side_that_it_has_in_its_own_job(project, share, job_from, monkeypatch):
    def sides_in(job):
        found = {}

        def train(stage, folder):
            split = split_rows(stage, holdout=0.3, validation=0.3)
            for side in ("training", "validation", "test"):
                found[side] = sorted(stage.rows["x"].values[np.asarray(getattr(split, side))])

        monkeypatch.setattr(toy, "WORKFLOW", replace(toy.WORKFLOW, train=train, report=lambda *_: []))
        pipeline.train(job)
        return found

    seeds = {"a": 7, "b": 8, "c": 2**63 - 1}
    sources = [share(name, seed=seed) for name, seed in seeds.items()]
    alone = [sides_in(project.folder / "colleagues" / name / "job.toml") for name in seeds]
    together = sides_in(job_from(share("start of b", seed=8, samples=15), *reversed(sources)))
    for side, rows in together.items():
        assert rows == sorted(row for sides in alone for row in sides[side])


def test_a_database_and_its_grown_copy_count_once(share, job_from):
    grown = share("grown", samples=55)
    job = job_from(share("a", samples=25), grown)
    assert_array_equal(pipeline.open_database(job).x, xr.open_zarr(grown).x)
    assert describe_sources(pipeline.load_job(job))[1].endswith(f"(25 rows, seed 0, left out as a repeat of {grown})")


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"seed": 1, "gain": 5}, r"database.gain is 2.0 in .*a.zarr, but 5.0 in .*b.zarr"),
        ({"samples": 30, "block_size": 5}, r"database.block_size is 10 in .*, but 5 in .* database.seed = 0"),
        ({"texts": {"x": [1]}}, r'database.source is "samples" in .*a.zarr, but "files" in'),
    ],
)
def test_databases_that_do_not_fit_are_refused_with_the_key(project, share, job_from, other, message):
    with pytest.raises(UserError, match=message):
        pipeline.run(job_from(share("a"), share("b", **other)))
    assert not project.output.exists()


def test_other_physics_and_other_preparations_do_not_mix(share, job_from, monkeypatch):
    first = share("a")
    with monkeypatch.context() as patch:
        patch.setattr(toy, "WORKFLOW", replace(toy.WORKFLOW, prepare=lambda job: {"offset": 1}))
        with pytest.raises(UserError, match=r"prepared.offset is 0.5 in .*, but 1 in"):
            pipeline.run(job_from(first, share("b", seed=1)))
        patch.setattr(toy, "WORKFLOW", replace(toy.WORKFLOW, physics_version=2))
        later = share("c", seed=1)
        with pytest.raises(UserError, match=r"physics version is 1 in .*, but 2 in"):
            pipeline.run(job_from(first, later))
    with pytest.raises(UserError, match="Upgrade tyndall"):
        pipeline.run(job_from(later))


def test_a_mistake_gets_one_message_and_changes_nothing(project, share):
    share("a")
    xr.Dataset({"x": ("row", [1.0])}).to_zarr(project.folder / "foreign.zarr", consolidated=False)
    good = {"from": "shared/a.zarr"}
    mistakes = {
        "database.samples asks for new rows": {"database": good | {"samples": 5}},
        "database.gain is 3.0, but": {"database": good | {"gain": 3}},
        'Did you mean "from"?': {"database": {"form": "shared/a.zarr"}},
        "takes paths or URLs": {"database": {"from": []}},
        "paths or URLs in quotes": {"database": {"from": [1]}},
        "b.zarr does not exist": {"database": {"from": "b.zarr"}},
        "holds no database": {"database": {"from": "shared"}},
        "~nobody-here/a.zarr does not exist": {"database": {"from": "~nobody-here/a.zarr"}},
        "~nobody-here/c does not exist": {"database": good | {"calibration": "~nobody-here/c"}},
        "is Zarr, but tyndall did not write it": {"database": {"from": "foreign.zarr"}},
        "not the database of a job": {"database": {"from": "product.zarr"}},
        "Protocol not known": {"database": {"from": "s4://bucket/a.zarr"}},
        'workflow is "coating", but': {"database": good, "workflow": "coating"},
        "which is only read": {"database": good, "output": "shared/a.zarr/out"},
        "has a database of its own": {"database": good, "output": "colleagues/a/out"},
    }
    stamp = {"format_version": 1, "tyndall_version": "0.1.0"}
    xr.Dataset(attrs=stamp).to_zarr(project.folder / "product.zarr", consolidated=False)
    project.job.unlink()
    before = snapshot(project.folder)
    for message, table in mistakes.items():
        project.job.write_text(toml({"workflow": "toy"} | table))
        with pytest.raises(UserError, match=rf"job.toml: .*{re.escape(message)}"):
            pipeline.run(project.job)
    project.job.unlink()
    assert snapshot(project.folder) == before


def test_a_file_that_made_the_rows_must_be_the_same_one(project, share, job_from):
    calibration = project.folder / "calibration"
    calibration.write_text("gain 2")
    source = share("a", calibration=str(calibration))
    with pytest.raises(UserError, match=r"database.calibration, which it does not hold"):
        pipeline.run(job_from(source))
    assert pipeline.train(job_from(source, calibration="calibration"))
    calibration.write_text("gain 3")
    with pytest.raises(UserError, match=r'database.calibration is "checksum .*, but'):
        pipeline.run(project.job)
    calibration.unlink()
    with pytest.raises(UserError, match=r'does not exist. To train without it, .* from = ".*out"'):
        pipeline.train(project.folder / "colleagues/a/job.toml")


def test_an_unfinished_database_is_refused_until_its_job_ends(project, share, job_from):
    share("a")
    theirs = project.folder / "colleagues/a/job.toml"
    theirs.write_text(theirs.read_text().replace("40", "60"))
    project.tell("raise-5")
    with pytest.raises(RunError):
        pipeline.generate(theirs)

    job = job_from("colleagues/a/out")
    for call in (pipeline.run, pipeline.generate, pipeline.train, pipeline.open_database, submission.submit):
        with pytest.raises(UserError, match="out: it is unfinished"):
            call(job)
    with pytest.raises(UserError, match="out: it is unfinished"):
        pipeline.train(job, partial=True)
    assert "unfinished" in pipeline.verify(job)[0]
    assert job_status(job).database == "unfinished"
    project.revoke("raise-5")
    pipeline.generate(theirs)
    assert pipeline.train(job)


def test_any_file_that_is_damaged_or_lost_is_named(share, job_from):
    source = share("a", samples=20)
    job = pipeline.load_job(job_from(source))
    files = [path for path in source.glob("*/**/*") if path.is_file()]
    assert len(files) == 6 * 3 + 2
    for path in files:
        content = path.read_bytes()
        for harm in (flip_a_bit, lambda path: path.write_bytes(b""), lambda path: path.unlink()):
            harm(path)
            [problem] = pipeline.verify(job)
            assert path.relative_to(source).as_posix() in problem
        path.write_bytes(content)


def test_whole_chunks_in_the_wrong_place_and_edited_settings_are_damage(project, share, job_from):
    source = share("a")
    job = job_from(source)
    shutil.copyfile(source / "x/c/0", source / "x/c/1")
    for call in (pipeline.run, pipeline.generate):
        with pytest.raises(RunError, match=r"not those that its job wrote.*only read"):
            call(job)
    with pytest.raises(UserError, match="only read"):
        pipeline.repair(job)
    assert not (project.output / "model").exists()

    root = json.loads((source / "zarr.json").read_text())
    root["attributes"]["seed"] = 1
    (source / "zarr.json").write_text(json.dumps(root))
    with pytest.raises(RunError, match=r"zarr.json is damaged"):
        pipeline.verify(job)


def test_a_missing_chunk_never_reads_as_nan(share, job_from):
    source = share("a")
    rows = pipeline.open_database(job_from(source))
    (source / "x/c/2").unlink()
    with pytest.raises(RunError, match="x/c/2 is missing"):
        rows.load()


def test_no_model_comes_of_a_source_that_changed_under_it(project, share, job_from, monkeypatch):
    share("a")
    theirs = project.folder / "colleagues/a/job.toml"

    def train(stage, folder):
        toy.train(stage, folder)
        theirs.write_text(theirs.read_text().replace("40", "60"))
        pipeline.generate(theirs)

    with monkeypatch.context() as patch:
        patch.setattr(toy, "WORKFLOW", replace(toy.WORKFLOW, train=train))
        with pytest.raises(RunError, match="changed while it was read"):
            pipeline.run(job_from("colleagues/a/out"))
    assert not (project.output / "model").exists()
    assert pipeline.train(project.job)


@pytest.mark.slow
def test_two_jobs_train_on_one_database_at_once(project, share, job_from):
    job_from(share("a"))
    project.tell("hold-train")
    held = project.start("run")
    wait_until(lambda: project.starts("train"))
    other = project.folder / "other.toml"
    other.write_text(toml(project.table | {"output": "other"}))
    assert pipeline.generate(other) == 0
    project.revoke("hold-train")
    assert pipeline.train(other)
    assert "a.zarr (40 rows, seed 0)" in held.communicate(timeout=100)[0]
    assert held.returncode == 0


@pytest.mark.slow
def test_submit_has_no_blocks_to_compute(site, share, job_from):
    job = job_from(share("a", seed=1), share("b", seed=2), gain=2)
    assert "finalize as job" in tyndall("submit", job).stdout
    wait_until(lambda: not any(each.active for each in commands.jobs(site.output)), seconds=300)
    assert job_status(job).model == "up to date"
    assert site.take_starts() == {"finalize": 1, "train": 1}
