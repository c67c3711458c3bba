import errno
import json
import os
import shutil
from itertools import count
from pathlib import Path

import pandas as pd
import pytest

from tyndall import ResultWarning, UserError
from tyndall.workflows import sp2
from tyndall.workflows.sp2.commands import watch
from tyndall.workflows.sp2.io import live_table, sp2b

RECORD_BYTES = 1658


@pytest.fixture
def live(day, calibration, tmp_path):
    """Three files. The later ones have too few scatterers for a beam, so they need that of the first."""
    folder = tmp_path / "live"
    folder.mkdir()
    shutil.copy(calibration, folder)
    shutil.copy(next(day[0].glob("*.ini")), folder)
    for path, kept in zip(sorted(day[0].glob("*.sp2b")), (120, 30, 30), strict=False):
        (folder / path.name).write_bytes(path.read_bytes()[: RECORD_BYTES * kept])
    return folder


def start_watch(folder, output, interval_s=None, **options):
    return sp2.watch(folder, output, interval_s=interval_s, calibration=folder / "calibration.json", **options)


def look(folder, output):
    return sum(len(rows) for rows in start_watch(folder, output))


def undisturbed(folder):
    look(folder, folder.with_name("calm.csv"))
    return folder.with_name("calm.csv").read_bytes()


def remains_at_each_rename(folder, output, monkeypatch):
    """Copies of the table's folder as a kill just before or just after each rename would leave it."""
    copies = []
    numbers = count()
    replace = Path.replace

    def copy():
        copies.append(shutil.copytree(output.parent, folder.with_name(f"kill {next(numbers)}")) / output.name)

    def observed(source, target):
        copy()
        replace(source, target)
        copy()

    output.parent.mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", observed)
        look(folder, output)
    return copies


@pytest.mark.slow
@pytest.mark.parametrize(("segment_records", "batches"), [(10_000, 3), (50, 5)], ids=["whole files", "in segments"])
def test_a_kill_at_any_rename_changes_nothing(live, tmp_path, monkeypatch, segment_records, batches):
    monkeypatch.setattr(sp2b, "SEGMENT_BYTES", RECORD_BYTES * segment_records)
    monkeypatch.setattr(watch, "_RECENT_BYTES", RECORD_BYTES * segment_records // 2)
    output = tmp_path / "out" / "particles.csv"
    remains = remains_at_each_rename(live, output, monkeypatch)
    assert len(remains) == 2 * (1 + 2 * batches)
    assert len(pd.read_csv(output)) == 180
    for table in remains:
        lines = table.read_text().count("\n") if table.exists() else 0
        finished_rows = max(lines - 1, 0)
        assert look(live, table) <= 180 - finished_rows
        assert table.read_bytes() == output.read_bytes()
        assert not list(table.parent.rglob("*.partial"))


def test_a_batch_that_a_full_disk_cut_short_is_finished(live, tmp_path, monkeypatch):
    def fill_the_disk(path, content):
        path.write_bytes(content[:1000])
        raise OSError(errno.ENOSPC, "No space left on device")

    output = tmp_path / "particles.csv"
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(live_table, "_append", fill_the_disk)
        look(live, output)
    assert look(live, output) == 60
    assert output.read_bytes() == undisturbed(live)


EDITS = {
    "a row more": lambda text: text + text.splitlines(keepends=True)[-1],
    "a note": lambda text: text + b"filter changed",
    "shorter": lambda text: text[:-10],
    "as long": lambda text: text.replace(b"external", b"internal", 1),
    "longer within": lambda text: text.replace(b"external", b"externally mixed", 1),
    "emptied": lambda text: b"",
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
@pytest.mark.parametrize("running", [False, True])
def test_a_table_that_was_changed_is_left_alone(live, tmp_path, edit, running):
    output = tmp_path / "particles.csv"
    batches = start_watch(live, output)
    next(batches)
    if not running:
        batches.close()
        batches = start_watch(live, output)
    edited = edit(output.read_bytes())
    (tmp_path / "saved").write_bytes(edited)
    (tmp_path / "saved").replace(output)
    with pytest.raises(UserError, match="edited or replaced"):
        next(batches)
    assert output.read_bytes() == edited


def test_a_table_of_the_first_release_goes_on_and_its_torn_row_is_kept(live, tmp_path):
    output = tmp_path / "particles.csv"
    next(start_watch(live, output))
    record = live_table.record_folder(output)
    state = json.loads((record / "state.json").read_text())
    (record / "state.json").write_text(json.dumps({key: state[key] for key in ("settings", "length", "read")}))
    with output.open("a") as file:
        file.write("2024-06-01 06:00:01.5,")
    with pytest.warns(ResultWarning, match="earlier release"), pytest.warns(ResultWarning, match="half a row"):
        assert look(live, output) == 60
    assert len(pd.read_csv(output)) == 180
    assert (record / "torn_rows.txt").read_text() == "2024-06-01 06:00:01.5,\n"


@pytest.mark.parametrize("fault", [MemoryError(), OSError(errno.EIO, os.strerror(errno.EIO))], ids=repr)
@pytest.mark.parametrize("interval_s", [None, 0.01])
def test_a_file_is_read_again_after_a_passing_fault(live, tmp_path, monkeypatch, fault, interval_s):
    read = sp2b._read
    calls = count(1)

    def fail_in_the_last_file(file, *args):
        if file.name.endswith("x003.sp2b") and next(calls) == 1:
            raise fault
        return read(file, *args)

    monkeypatch.setattr(sp2b, "_read", fail_in_the_last_file)
    output = tmp_path / "particles.csv"
    batches = start_watch(live, output, interval_s)
    assert len(next(batches)) + len(next(batches)) == 150
    if interval_s:
        with pytest.warns(ResultWarning, match="tried again"):
            next(batches)
        batches.close()
    else:
        with pytest.raises(type(fault)):
            next(batches)
        look(live, output)
    assert output.read_bytes() == undisturbed(live)


def test_watch_counts_each_particle_once(mosaic, calibration, tmp_path):
    content = mosaic.read_bytes()[: RECORD_BYTES * 900]
    folder = tmp_path / "live"
    output = tmp_path / "live.csv"
    folder.mkdir()
    shutil.copy(calibration, folder)
    shutil.copy(next(mosaic.parent.glob("*.ini")), folder)
    (folder / "a.sp2b").write_bytes(content[:500])
    assert look(folder, output) == 0
    running = start_watch(folder, output, interval_s=0.01)
    for length, new in ((RECORD_BYTES * 300 + 700, 300), (RECORD_BYTES * 302, 2)):
        (folder / "a.sp2b").write_bytes(content[:length])
        rows = next(running)
        assert len(rows) == new
    assert rows["leo_height"].notna().any()
    running.close()
    with output.open("a") as file:
        file.write("2019-12-16 12:44:00,half a row from a crash")
    (folder / "a.sp2b").unlink()
    (folder / "renamed.sp2b").write_bytes(content[: RECORD_BYTES * 600])
    (folder / "copy.sp2b").write_bytes(content[: RECORD_BYTES * 600])
    (folder / "next.sp2b").write_bytes(content[RECORD_BYTES * 600 :])
    with pytest.warns(ResultWarning, match="half a row"):
        assert look(folder, output) == 598
    assert look(folder, output) == 0
    written = pd.read_csv(output, parse_dates=["time"])
    assert (written["time"].values == sp2.read_sp2b(mosaic)["time"].values[:900]).all()
    with pytest.raises(UserError, match="other options"):
        next(start_watch(folder, output, profile="gaussian"))
    with pytest.raises(UserError, match="not from a watch"):
        next(start_watch(folder, shutil.copy(output, tmp_path / "mine.csv")))
