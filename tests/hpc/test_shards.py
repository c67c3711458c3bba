"""`generate --shard`: shares of a job's blocks, with no driver."""

import uuid

import psutil
import pytest

from tests.hpc.test_archive import archive, put  # noqa: F401
from tests.project import tyndall, wait_until
from tyndall import RunError, UserError
from tyndall.hpc import lock, store
from tyndall.workflows import pipeline
from tyndall.workflows.jobs import shards
from tyndall.workflows.status import job_status


def test_shards_in_any_order_equal_a_serial_run(project):
    assert pipeline.generate(project.job, shard="3/4") == 1
    assert project.marked() == {2}
    assert pipeline.generate(project.job, shard="1/4") == 2
    assert pipeline.generate(project.job, shard="1/4") == 0
    assert pipeline.generate(project.job, shard=" 4 / 4") == 1
    assert job_status(project.job).database == "unfinished"
    assert pipeline.generate(project.job, shard="2/4") == 2
    assert (project.output / "finalized" / "summary.zarr").exists()
    assert set(project.take_starts().values()) == {1}
    project.assert_as_if_undisturbed()


def test_shards_work_at_once_and_open_no_port(project):
    project.write(cluster={"kind": "local"})
    for block in range(3):
        project.tell(f"hold-{block}")
    processes = [project.start("generate", "--shard", f"{number}/3") for number in (1, 2, 3)]
    wait_until(lambda: all(project.starts(block) for block in range(3)), seconds=180)
    for shard in processes:
        process = psutil.Process(shard.pid)
        assert process.net_connections("inet") == []
        assert process.children() == []
    for block in range(3):
        project.revoke(f"hold-{block}")
    assert [shard.wait(180) for shard in processes] == [0, 0, 0]
    assert set(project.take_starts().values()) == {1}
    project.assert_as_if_undisturbed()


def test_shards_extend_a_database_whose_blocks_share_chunks(project):
    pipeline.generate(project.job)
    project.write(database={"samples": 705})
    assert sum(pipeline.generate(project.job, shard=f"{number}/2") for number in (2, 1)) == 66
    assert project.dataset().chunk_rows > 10
    project.assert_as_if_undisturbed()


def test_shards_read_an_archive_and_then_its_new_files(archive):  # noqa: F811
    assert [pipeline.generate(archive.job, shard=f"{number}/3") for number in (1, 2, 3)] == [2, 1, 1]
    archive.assert_as_if_undisturbed()
    put(archive, "a", range(7))
    put(archive, "d", range(4))
    assert [pipeline.generate(archive.job, shard=f"{number}/3") for number in (1, 2, 3)] == [2, 0, 0]
    archive.assert_as_if_undisturbed()


def test_a_shard_answers_only_for_its_own_failures(project):
    project.tell("raise-0")
    with pytest.raises(RunError, match="block 0"):
        pipeline.generate(project.job, shard="1/2")
    assert pipeline.generate(project.job, shard="2/2") == 3
    assert len(job_status(project.job).failures) == 1
    project.revoke("raise-0")
    assert pipeline.generate(project.job, shard="1/2") == 1
    project.assert_as_if_undisturbed()


def test_a_shard_beyond_the_blocks_has_nothing_to_do(project):
    said = tyndall("generate", project.job, "--shard", "9/10").stdout
    assert "blocks computed: 0" in said
    assert "left for the other shards: 6" in said


@pytest.mark.parametrize("text", ["0/4", "5/4", "1/0", "3", "-1/2", "1.5/3", "/4", ""])
def test_a_wrong_shard_is_refused_before_anything_is_written(project, text):
    with pytest.raises(UserError, match="I/N"):
        pipeline.generate(project.job, shard=text)
    assert not project.output.exists()


def test_a_file_that_changed_between_shards_is_read_anew_and_kept_once(archive):  # noqa: F811
    pipeline.generate(archive.job, shard="1/2")
    put(archive, "b", range(100, 103))
    put(archive, "d", range(10, 35))
    assert pipeline.generate(archive.job, shard="1/2") == 2
    assert len(list(archive.output.glob("parts/*.npz"))) == 2
    pipeline.generate(archive.job, shard="2/2")
    archive.assert_as_if_undisturbed()


def test_a_shard_goes_on_after_a_kill_while_the_arrays_were_resized(project, monkeypatch):
    pipeline.generate(project.job)
    project.write(database={"samples": 80})
    write = store._write_if_changed

    def write_only_the_header(path, content):
        write(path, content)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(store, "_write_if_changed", write_only_the_header)
        pipeline.generate(project.job, shard="1/1")
    assert pipeline.generate(project.job, shard="1/1") == 3
    project.assert_as_if_undisturbed()


def test_a_shard_gives_up_on_an_archive_that_never_rests(archive, monkeypatch):  # noqa: F811
    begin = shards._begin

    def begin_and_gain_a_file(job):
        begin(job)
        put(archive, uuid.uuid4().hex, range(3))

    monkeypatch.setattr(shards, "_begin", begin_and_gain_a_file)
    with pytest.raises(RunError, match="keep changing"):
        pipeline.generate(archive.job, shard="1/2")


def test_with_drop_missing_no_shard_waits_for_another(archive, monkeypatch):  # noqa: F811
    pipeline.generate(archive.job, shard="1/4")
    (archive.folder / "raw/b.txt").unlink()
    assert pipeline.generate(archive.job, shard="1/3", drop_missing=True) == 1
    with lock.locked(archive.output, shared=True), monkeypatch.context() as patch:  # As a shard at work holds it.
        patch.setattr(lock.log, "info", lambda *_: pytest.fail("It waits."))
        assert pipeline.generate(archive.job, shard="2/3", drop_missing=True) == 1
    pipeline.generate(archive.job, shard="3/3", drop_missing=True)
    archive.assert_as_if_undisturbed()
