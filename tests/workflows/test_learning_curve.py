"""Whether more rows would help, on least squares, whose error is known: sigma sqrt(1 + p / (n - p - 1))."""

from types import SimpleNamespace

import numpy as np
import pytest

from tyndall.core.progress import silent
from tyndall.surrogates.history import History
from tyndall.workflows.jobs import records
from tyndall.workflows.jobs.curves import Scored, record_curve
from tyndall.workflows.jobs.learning_curve import LearningCurve, Score, verdict
from tyndall.workflows.jobs.splits import in_subset
from tyndall.workflows.jobs.watching import Watching


def stage_in(folder, **train):
    return SimpleNamespace(checkpoints=folder, job=SimpleNamespace(train=Watching(**train)), progress=silent)


def least_squares_curve(folder, rows, inputs, validation_rows, seed=0):
    """The targets are pure noise, with a deviation of 1."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, inputs))
    y = random.normal(size=rows)
    validation_x = random.normal(size=(validation_rows, inputs))
    validation_y = random.normal(size=validation_rows)

    def score(share):
        chosen = in_subset(np.arange(rows), share)
        weights = np.linalg.lstsq(x[chosen], y[chosen])[0]
        return Scored(int(chosen.sum()), (validation_x @ weights - validation_y) ** 2)

    record_curve(stage_in(folder), "line", score, metric="mean squared error", shares=(1 / 4, 1 / 2, 1))
    [curve] = records.so_far(folder).curves
    return curve


def test_the_errors_are_those_of_theory(tmp_path):
    curve = least_squares_curve(tmp_path, rows=4000, inputs=200, validation_rows=5000)
    expected = [1 + 200 / (point.rows - 201) for point in curve.points]
    assert [point.error for point in curve.points] == pytest.approx(expected, rel=0.07)
    # The square of a normal variable has a deviation of sqrt(2) times its mean.
    assert curve.points[-1].standard_error == pytest.approx(expected[-1] * np.sqrt(2 / 5000), rel=0.1)


@pytest.mark.parametrize(
    ("rows", "inputs", "validation_rows", "answer"),
    [
        (400, 100, 1000, "More rows would help"),
        (4000, 3, 1000, "More rows would do little"),
        (400, 100, 12, "12 validation rows are too few"),
    ],
)
def test_the_verdict_does_not_depend_on_luck(tmp_path, rows, inputs, validation_rows, answer):
    for seed in range(10):
        curve = least_squares_curve(tmp_path / str(seed), rows, inputs, validation_rows, seed)
        assert verdict(curve).startswith(answer)


def curve_of(errors, paired_error, model=None):
    points = [
        Score(rows=100 * 2**number, error=error, standard_error=0.01, paired_error=paired_error)
        for number, error in enumerate(errors)
    ]
    return LearningCurve(name="x", metric="error", unit="days", validation_rows=50, points=points, model=model)


def model_with(training_error):
    return Score(rows=400, error=0.5, standard_error=0.01, paired_error=0, training_error=training_error)


@pytest.mark.parametrize(
    ("curve", "answer"),
    [
        (curve_of([1.1, 1.0, 0.9], paired_error=0.2), "50 validation days are too few"),
        (curve_of([2.0, 1.0, 0.9], paired_error=0.2), "More days may help: from 100 to 400 days"),
        (curve_of([1.0, 1.0, 1.0], 0.01, model_with(training_error=0.2)), "More days would probably help"),
        (curve_of([1.0, 1.0, 1.0], 0.01, model_with(training_error=0.49)), "More days would do little"),
        (curve_of([0.0, 0.0, 0.0], paired_error=0.0), "More days would do little"),
    ],
)
def test_a_doubtful_curve_gets_a_careful_verdict(curve, answer):
    assert verdict(curve).startswith(answer)


def test_subsets_that_cannot_be_fitted_or_are_the_same_leave_no_curve(tmp_path):
    def score(share):
        if share < 0.5:
            return None
        return Scored(rows=30, errors=np.arange(40.0))

    record_curve(stage_in(tmp_path), "line", score, metric="error")
    assert records.so_far(tmp_path).curves == []


def test_any_name_comes_back_from_its_file_in_natural_order(tmp_path):
    names = [("../a @ <b>", "fold 2"), ("../a @ <b>", "fold 10"), ("z%20", "")]
    for group, fit in names:
        path = records.history_file(stage_in(tmp_path), group, fit)
        History(steps=1, rows=1, loss_name="loss", error_name="error").write(path)
    assert [(fit.group, fit.name) for fit in records.so_far(tmp_path).fits] == names
