"""`map` on the runner, its journal, and the folder that holds that."""

import errno
import os
import threading
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.project import flip_a_bit, journalled, wait_until
from tyndall import RunError, UserError
from tyndall.hpc import journal, runner
from tyndall.hpc.pool import Pool
from tyndall.hpc.settings import ClusterSettings
from tyndall.hpc.spread import Spreader
from tyndall.hpc.work_folder import working_in
from tyndall.surrogates.krr import KRRSettings
from tyndall.surrogates.learners import fit
from tyndall.workflows.jobs.spread import spreading


def logged_read(log, scale, path):
    with open(log, "a") as file:  # noqa: PTH123  A Path would be part of what the result depends on.
        file.write(path.name)
    return scale * float(path.read_text())


@pytest.fixture
def read_all(tmp_path):
    """Reads the files a, b and c in a new run. Gives the results, and the names of those that it really read."""
    paths = [tmp_path / name for name in "abc"]
    for number, path in enumerate(paths, start=1):
        path.write_text(str(number))
    log = tmp_path / "log"

    def read(scale=1):
        log.write_text("")
        results = list(journalled(tmp_path / "calls")(partial(logged_read, str(log), scale), paths))
        return results, log.read_text()

    return read


def test_a_kept_result_serves_until_its_file_or_its_function_changes(read_all, tmp_path):
    assert read_all() == ([1, 2, 3], "abc")
    assert read_all() == ([1, 2, 3], "")
    (tmp_path / "b").write_text("70")
    assert read_all() == ([1, 70, 3], "b")
    assert read_all(scale=2) == ([2, 140, 6], "abc")


@pytest.mark.parametrize("harm", [flip_a_bit, lambda path: path.write_bytes(b""), lambda path: path.chmod(0o666)])
def test_a_result_that_is_damaged_or_open_to_others_is_computed_again(read_all, tmp_path, harm):
    read_all()
    harm(next((tmp_path / "calls").iterdir()))
    results, read_again = read_all()
    assert results == [1, 2, 3]
    assert len(read_again) == 1


def test_a_full_journal_keeps_no_more(read_all, monkeypatch):
    monkeypatch.setattr(journal, "_MOST_BYTES", 30)
    read_all()
    assert read_all() == ([1, 2, 3], "bc")


def test_a_change_to_a_file_that_the_calls_find_by_themselves_discards_their_results(tmp_path):
    settings = tmp_path / "settings.ini"
    read = partial(_read_by_name, str(settings))
    for text in ("old", "newer"):
        settings.write_text(text)
        with pytest.raises(KeyboardInterrupt), spreading({"kind": "serial"}, tmp_path / "o.nc", [settings]) as spread:
            assert list(spread(read, [0])) == [text]
            raise KeyboardInterrupt


def _read_by_name(name, _item):
    return Path(name).read_text()


def refuse(item):
    raise UserError("Give less.")


def test_a_mistake_stays_a_mistake_and_leaves_nothing_behind(tmp_path):
    with pytest.raises(UserError, match=r"^Give less\.$"), spreading({"kind": "serial"}, tmp_path / "o.nc") as spread:
        list(spread(refuse, [1]))
    assert list(tmp_path.iterdir()) == []


def test_a_fault_that_lasts_names_its_item_after_three_tries(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "_RETRY_PAUSES_S", (0, 0))
    tries = []

    def fail(item):
        tries.append(item)
        raise OSError(errno.EIO, "no disk")

    with pytest.raises(RunError, match=r"The work on month 7 failed.* no disk"):
        list(journalled(tmp_path)(fail, [7], name="month {}".format))
    assert tries == [7, 7, 7]
    assert "in fail" in (tmp_path / "traceback").read_text()


@pytest.fixture(scope="module")
def two_workers(tmp_path_factory):
    with Pool(ClusterSettings(workers=2), tmp_path_factory.mktemp("pool")) as pool:
        yield pool


def wait_behind(folder, item):
    """The first item ends only after the next three have begun."""
    (folder / str(item)).touch()
    if item == 0:
        wait_until(lambda: len(list(folder.iterdir())) >= 4)
    return item


@pytest.mark.slow
def test_results_come_in_order_and_do_not_pile_up_behind_a_slow_one(two_workers, tmp_path):
    taken = []

    def items():
        for item in range(40):
            taken.append(item)
            yield item

    results = Spreader(two_workers)(partial(wait_behind, tmp_path), items())
    assert next(results) == 0
    assert len(taken) <= 9  # Four for each worker, and the one that is next.
    assert list(results) == list(range(1, 40))
    left = two_workers.workers().client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.task_metadata))
    assert left == ["cluster-manager-info"]  # Dask's own.


@pytest.mark.slow
def test_a_learner_takes_rows_that_lie_on_the_workers_of_a_dask_client(two_workers):
    client = two_workers.workers().client
    x = np.random.default_rng(0).random((90, 2))
    y = x[:, :1] * x[:, 1:]
    held = client.persist([da.from_array(x, (30, 2)), da.from_array(y, (30, 1))])
    settings = KRRSettings(landmarks=20)
    assert_allclose(fit(*held, settings, client).predict(x), fit(x, y, settings).predict(x), atol=1e-6)


def test_a_run_that_waited_for_a_work_folder_gets_a_new_one(tmp_path, caplog):
    caplog.set_level("INFO")
    folder = tmp_path / ".work"
    seen = []

    def second_run():
        with working_in(folder):
            seen.append(os.listdir(folder))  # noqa: PTH208

    second = threading.Thread(target=second_run)
    with working_in(folder):
        (folder / "first").touch()
        second.start()
        wait_until(lambda: "Another run is working" in caplog.text)
    second.join()
    assert seen == [[".lock"]]
    assert list(tmp_path.iterdir()) == []
