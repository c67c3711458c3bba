import numpy as np
from numpy.testing import assert_allclose
from scipy import optimize
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel

from tyndall.surrogates import gp
from tyndall.surrogates.base import load_model
from tyndall.surrogates.learners import fit

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (900, 3))
Y = np.column_stack([np.sin(4 * X[:, 0]) * X[:, 1], 50 + 10 * X[:, 2] ** 2]) + RNG.normal(size=(900, 2)) * [0.05, 1.0]


def test_the_gradient_of_the_evidence():
    logs, rows = np.array([0.1, -0.3, 0.5, -2.0]), (X[:50], Y[:50, 0])
    assert_allclose(
        gp._evidence(logs, *rows)[1],
        optimize.approx_fprime(logs, lambda at: gp._evidence(at, *rows)[0], 1e-6),
        atol=1e-5,
    )


def test_with_every_row_a_landmark_it_is_scikit_learns_posterior():
    model = fit(X[:80], Y[:80, :1], gp.GPSettings())
    own = model.arrays
    kernel = own["amplitudes"][0] * (
        RBF(own["lengths"][0] * own["scale"][:3] / np.sqrt(2)) + WhiteKernel(own["noises"][0])
    )
    mean, deviation = (
        GaussianProcessRegressor(kernel, optimizer=None, normalize_y=True)
        .fit(X[:80], Y[:80, 0])
        .predict(X[80:200], return_std=True)
    )
    assert_allclose([model.predict(X[80:200])[:, 0], model.deviation(X[80:200])[:, 0]], [mean, deviation], atol=1e-4)


def test_it_finds_the_noise_and_the_idle_inputs_and_is_stored_whole(tmp_path):
    fit(X[:600], Y[:600], gp.GPSettings(landmarks=100, tuning_rows=300)).save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    assert_allclose((model.predict(X[600:]) - Y[600:]).std(axis=0), [0.05, 1.0], rtol=0.15)
    assert_allclose(np.median(model.deviation(X[600:]), axis=0), [0.05, 1.0], rtol=0.15)
    assert model.arrays["lengths"][0, 2] > 10 * model.arrays["lengths"][0, 0]
