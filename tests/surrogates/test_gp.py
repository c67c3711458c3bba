import numpy as np
from numpy.testing import assert_allclose
from scipy import optimize
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel

from tyndall.surrogates import gp
from tyndall.surrogates.base import load_model
from tyndall.surrogates.learners import fit

NOISE = [0.05, 1.0]
RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(-1, 1, (900, 3))
TRUTH = np.column_stack([np.sin(4 * X[:, 0]) * X[:, 1], 50 + 10 * X[:, 2] ** 2])
Y = TRUTH + RANDOM.normal(size=TRUTH.shape) * NOISE


def test_the_gradient_of_the_evidence_matches_finite_differences():
    def evidence(logs):
        return gp._evidence(logs, X[:50], Y[:50, 0])

    logs = np.array([0.1, -0.3, 0.5, -2.0])
    differences = optimize.approx_fprime(logs, lambda nearby: evidence(nearby).loss, 1e-6)
    assert_allclose(evidence(logs).gradient, differences, atol=1e-5)


def test_with_every_row_a_landmark_it_is_scikit_learns_posterior():
    ours = fit(X[:80], Y[:80, :1], gp.GPSettings())
    posterior = ours.posterior
    # scikit-learn's kernel has a factor of 1/2 in its exponent.
    lengths = posterior.lengths[0] * posterior.scale[:3] / np.sqrt(2)
    kernel = posterior.amplitudes[0] * (RBF(lengths) + WhiteKernel(posterior.noises[0]))
    theirs = GaussianProcessRegressor(kernel, optimizer=None, normalize_y=True).fit(X[:80], Y[:80, 0])

    new = X[80:200]
    mean, deviation = theirs.predict(new, return_std=True)
    assert_allclose(ours.predict(new)[:, 0], mean, atol=1e-4)
    assert_allclose(ours.deviation(new)[:, 0], deviation, atol=1e-4)


def test_it_finds_the_noise_and_the_idle_inputs_and_is_stored_whole(tmp_path):
    fit(X[:600], Y[:600], gp.GPSettings(landmarks=100, tuning_rows=300)).save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    residuals = model.predict(X[600:]) - Y[600:]
    assert_allclose(residuals.std(axis=0), NOISE, rtol=0.15)
    assert_allclose(np.median(model.deviation(X[600:]), axis=0), NOISE, rtol=0.15)

    active_length, _, idle_length = model.posterior.lengths[0]
    assert idle_length > 10 * active_length
