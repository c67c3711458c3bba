"""What a job records of its training, and how `status` and the report show it. The job is a small coating one."""

import shutil

import numpy as np
import pytest

from tests.interrupting import Stopped, model_files, train_with_stops, untrained_copy
from tests.project import toml, tyndall
from tests.reference import shares
from tyndall import UserError
from tyndall.cli.training import training_lines
from tyndall.surrogates.history import History
from tyndall.surrogates.splits import held_out
from tyndall.workflows import coating, pipeline
from tyndall.workflows.coating.predictor import INPUTS, features, targets
from tyndall.workflows.jobs import problems, records
from tyndall.workflows.jobs.file import load_job
from tyndall.workflows.status import job_status

pytestmark = pytest.mark.slow

ROWS = 600
STEPS = 400
TRAIN = {"hidden": [16], "epochs": 50, "batch_size": 64, "optimizer": "adam", "holdout": 0.1, "validation": 0.1}


def job(folder, **train):
    box = {"n": [1, 1.6], "g": [0, 0.8], "scattering_depth": [0, 5], "absorption_depth": [0, 5]}
    table = {
        "workflow": "coating",
        "output": "out",
        "database": {"samples": ROWS, "block_size": 200, "solver": "adding-doubling", "box": box},
        "train": TRAIN | train,
        "cluster": {"kind": "serial"},
    }
    (folder / "job.toml").write_text(toml(table))
    return folder / "job.toml"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    path = job(tmp_path_factory.mktemp("finished"))
    pipeline.run(path)
    return path


@pytest.fixture
def copy(finished, tmp_path):
    shutil.copytree(finished.parent, tmp_path, dirs_exist_ok=True)
    return tmp_path / "job.toml"


def sides():
    test = held_out(np.arange(ROWS), 0.1, seed=0)
    validation = held_out(np.arange(ROWS), 0.1, seed=1) & ~test
    return validation, test


def stop_halfway(stage, done, total):
    if stage == "Training" and done >= total / 2:
        raise Stopped


def test_the_last_validation_error_is_the_models_on_rows_that_neither_train_nor_test(finished):
    validation, test = sides()
    rows = pipeline.open_database(finished).isel(row=validation).load()
    slabs = np.column_stack([rows[name] for name in INPUTS])
    network = coating.load_surrogate(finished.parent / "out/model").model
    error = abs(network.predict(features(slabs)) - targets(slabs, shares(rows))).mean()

    training = job_status(finished).training
    [fit] = training.fits
    [curve] = training.curves
    assert fit.history.rows == ROWS - validation.sum() - test.sum()
    assert fit.history.points[-1].validation_error == pytest.approx(error, rel=1e-4)
    assert fit.history.points[0].validation_error > 2 * error
    assert curve.points[-1].error == pytest.approx(error)
    assert curve.steps == STEPS


def test_a_large_database_sets_aside_only_as_many_rows_as_are_scored(copy, monkeypatch):
    monkeypatch.setattr(problems.Regression, "MOST_SCORED_ROWS", 20)
    pipeline.train(job(copy.parent, learning_curve=False))
    validation, test = sides()
    training = job_status(copy).training
    assert training.fits[0].history.rows == ROWS - validation[:200].sum() - test.sum()
    assert training.curves == []


def test_another_process_sees_training_as_it_goes(finished, tmp_path, monkeypatch):
    monkeypatch.setattr("tyndall.surrogates.training.curve._WRITE_INTERVAL_S", 0)
    path = untrained_copy(finished, tmp_path)
    seen = []

    def look(stage, done, total):
        if (stage, done) == ("Training", STEPS // 2):
            seen.append(tyndall("status", path).stdout)

    pipeline.train(path, look)
    [halfway] = [point for point in job_status(path).training.fits[0].history.points if point.step == STEPS // 2]
    assert "Training: unfinished, last heard from" in seen[0]
    assert f"step 200 of 400, loss {halfway.loss:.3g}, validation error {halfway.validation_error:.3g}" in seen[0]


def test_an_unfinished_training_shows_only_until_the_model_is_up_to_date_again(copy):
    with pytest.raises(Stopped):
        pipeline.train(job(copy.parent, seed=1), stop_halfway)
    assert training_lines(job_status(copy).training)[0].startswith("unfinished")
    assert training_lines(job_status(job(copy.parent)).training)[0].startswith("network: step 400 of 400")


def test_no_stop_changes_the_model_or_its_records_or_repeats_a_fit(finished, tmp_path):
    path = untrained_copy(finished, tmp_path)
    with pytest.raises(Stopped):
        pipeline.train(path, stop_halfway)
    made = train_with_stops(path, after=[1, 2, 5])
    assert len(made) == len(set(made)) == 5  # The network, and two subsets with their scores.
    assert model_files(tmp_path / "out") == model_files(finished.parent / "out")


@pytest.mark.parametrize(
    ("learning_curve", "quick_steps", "subset_steps"),
    [(True, 10, [STEPS // 8] * 3), ("full", 10, [STEPS] * 2)],
)
def test_subsets_take_equal_steps_and_never_change_the_model(
    finished, tmp_path, monkeypatch, learning_curve, quick_steps, subset_steps
):
    monkeypatch.setattr(problems, "_QUICK_MLP_STEPS", quick_steps)
    steps_by_rows = {}

    def note(history, path, write=History.write):
        if "curve" in path.name and history.is_finished:
            steps_by_rows[history.rows] = history.points[-1].step
        write(history, path)

    monkeypatch.setattr(History, "write", note)
    untrained_copy(finished, tmp_path)
    pipeline.train(job(tmp_path, learning_curve=learning_curve))
    assert list(steps_by_rows.values()) == subset_steps
    weights = "out/model/arrays.safetensors"
    assert (tmp_path / weights).read_bytes() == (finished.parent / weights).read_bytes()
    report = (tmp_path / "out/report.html").read_text()
    assert "Would more data help?" in report
    assert ("fewer than the model took" in report) == (len(subset_steps) == 3)


def test_without_validation_rows_all_others_train_and_the_loss_is_shown(copy):
    pipeline.train(job(copy.parent, validation=0))
    training = job_status(copy).training
    assert training.fits[0].history.rows == ROWS - sides()[1].sum()
    assert "validation" not in training_lines(training)[0]
    assert "<h2>Training</h2>" in (copy.parent / "out/report.html").read_text()


def test_a_search_without_validation_rows_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"train\.validation is 0"):
        load_job(job(tmp_path, validation=0, search={"learning_rate": [0.1, 0.01]}))


def test_a_number_for_the_learning_curve_is_refused_with_the_choices(tmp_path):
    with pytest.raises(UserError, match='learning_curve: it should be true, false or "full"'):
        load_job(job(tmp_path, learning_curve=3))


def test_the_report_is_remade_from_the_records(copy):
    report = copy.parent / "out/report.html"
    first = report.read_text()
    report.unlink()
    assert not pipeline.train(copy)
    assert report.read_text() == first


@pytest.mark.parametrize("content", [None, '{"fits": [{"gro'])
def test_a_model_with_no_records_or_damaged_ones_still_gets_its_report(copy, content):
    stored = copy.parent / "out/model" / records.FILE
    stored.unlink()
    if content:
        stored.write_text(content)
    (copy.parent / "out/report.html").unlink()
    assert not pipeline.train(copy)
    assert "<h2>Training</h2>" not in (copy.parent / "out/report.html").read_text()
    assert job_status(copy).training.fits == []


@pytest.mark.parametrize("workflow", ["coating", "soot", "ageing", "npf"])
def test_the_defaults_of_later_keys_leave_an_earlier_model_up_to_date(tmp_path, workflow):
    (tmp_path / "job.toml").write_text(toml({"workflow": workflow, "database": {"samples": 10}}))
    assert {"validation", "learning_curve", "search", "trials"}.isdisjoint(
        load_job(tmp_path / "job.toml").train_identity()
    )
