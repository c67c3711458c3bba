import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from tyndall import UserError
from tyndall.surrogates.base import load_model
from tyndall.surrogates.gp import GPSettings
from tyndall.surrogates.weighted_gp import _loss_and_gradient, fit_weighted_gp


def noisy_rows(count):
    """The second input means nothing, and the stated noise is a third of the true one."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 3, (count, 2))
    deviations = 10 ** rng.uniform(-2, 0.5, count)
    y = np.sin(2 * x[:, 0]) + rng.normal(0, deviations)
    return x, y, np.column_stack([(deviations / 3) ** 2, np.full(count, 0.01)])


def test_it_learns_from_the_quiet_rows_and_knows_its_error(tmp_path):
    fit_weighted_gp(*noisy_rows(400), GPSettings(landmarks=40, tuning_rows=250)).save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    fresh = np.random.default_rng(1).uniform(0.1, 2.9, (500, 2))
    errors = model.predict(fresh)[:, 0] - np.sin(2 * fresh[:, 0])
    assert abs(errors).max() < 0.03
    assert 0.3 < np.sqrt(np.mean((errors / model.deviation(fresh)[:, 0]) ** 2)) < 2


def test_far_from_the_data_it_returns_to_zero_and_says_so():
    model = fit_weighted_gp(*noisy_rows(100), GPSettings(landmarks=30))
    far = np.array([[100.0, 1.0]])
    assert model.predict(far) == pytest.approx(0, abs=1e-9)
    assert model.deviation(far) > 0.5


def test_the_likelihoods_gradient_against_differences():
    rows = noisy_rows(40)
    logs = np.array([0.2, 1.0, -0.3, -3.0, 0.5, -1.0])
    differences = optimize.approx_fprime(logs, lambda at: _loss_and_gradient(at, *rows)[0])
    assert_allclose(_loss_and_gradient(logs, *rows)[1], differences, atol=1e-5)


def test_a_gap_is_refused():
    x, y, noise = noisy_rows(20)
    y[3] = np.nan
    with pytest.raises(UserError, match="NaN"):
        fit_weighted_gp(x, y, noise, GPSettings())
