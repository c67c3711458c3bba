import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tyndall.surrogates.history import History
from tyndall.surrogates.mlp import MLPSettings
from tyndall.surrogates.training import checkpoint
from tyndall.surrogates.training.mlp import fit_mlp
from tyndall.surrogates.training.monitor import DivergedError, Monitor

SETTINGS = MLPSettings(hidden=[8], epochs=25, batch_size=100, optimizer="adam")  # 750 steps.


@pytest.fixture(scope="module")
def validation(smooth):
    x, y = smooth
    return x[::10], y[::10] + 0.5


@pytest.fixture(scope="module")
def watched(smooth, validation, tmp_path_factory):
    """An unbroken run's model and history."""
    path = tmp_path_factory.mktemp("watched") / "history.json"
    model = fit_mlp(*smooth, SETTINGS, monitor=Monitor(validation, path))
    return model, History.read(path)


def standardised_error(model, x, y):
    return np.mean(abs(model.predict(x) - y) / model.scale[3:])


def test_the_history_ends_at_the_errors_of_the_model(smooth, validation, watched):
    model, history = watched
    assert history.is_finished
    assert len(history.points) == 100
    assert history.points[-1].validation_error == pytest.approx(standardised_error(model, *validation), rel=1e-5)
    assert history.points[-1].loss == pytest.approx(standardised_error(model, *smooth), rel=0.1)


def test_watching_does_not_change_the_model(smooth, watched):
    x, y = smooth
    model, _ = watched
    assert_array_equal(fit_mlp(x, y, SETTINGS).predict(x), model.predict(x))


def test_a_run_that_is_paused_and_then_cut_off_ends_as_an_unbroken_one(
    smooth, validation, watched, tmp_path, monkeypatch
):
    x, y = smooth
    path = tmp_path / "history.json"
    reported = []

    def fit(stop_at, cut_off_at=None):
        def progress(stage, step, steps):
            reported.append(step)
            if step == cut_off_at:
                raise KeyboardInterrupt

        monitor = Monitor(validation, path, stop_at)
        return fit_mlp(x, y, SETTINGS, checkpoints=tmp_path, progress=progress, monitor=monitor)

    model, history = watched
    paused = fit(stop_at=0.2)
    assert History.read(path).points == history.points[:20]
    assert history.point_at(0.2).validation_error == pytest.approx(standardised_error(paused, *validation), rel=1e-5)

    monkeypatch.setattr(checkpoint, "INTERVAL_S", 0.0)
    with pytest.raises(KeyboardInterrupt):
        fit(stop_at=1.0, cut_off_at=450)
    assert_array_equal(fit(stop_at=1.0).predict(x), model.predict(x))
    assert History.read(path) == history

    reported.clear()
    fit(stop_at=1.0)
    assert reported == [750]  # A finished run takes no more steps.


def test_no_validation_rows_leave_the_loss_alone(smooth, tmp_path):
    x, y = smooth
    fit_mlp(x, y, SETTINGS, monitor=Monitor((x[:0], y[:0]), tmp_path / "history.json", stop_at=0.01))
    [point] = History.read(tmp_path / "history.json").points
    assert point.validation_error is None


def test_a_validation_error_that_overflows_is_divergence(smooth):
    x, y = smooth
    with pytest.raises(DivergedError, match="step 8"):
        fit_mlp(x, y, SETTINGS, monitor=Monitor((x[:9], np.full((9, 2), 5e37))))


def test_a_history_is_read_without_jax():
    script = "import sys, tyndall.surrogates.history, tyndall.surrogates.training.monitor; print('jax' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
