import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.kernel_ridge import KernelRidge

from tests.project import flip_a_bit
from tests.reference import ROOT
from tyndall import UserError
from tyndall.surrogates.base import load_model
from tyndall.surrogates.boosting import BoostingSettings
from tyndall.surrogates.forest import ForestSettings
from tyndall.surrogates.krr import KRRSettings
from tyndall.surrogates.learners import fit
from tyndall.surrogates.mlp import MLPSettings

# The settings, the mean error allowed, and how far a fit on workers may be from one in this process.
REGRESSORS = [
    (KRRSettings(), 1e-3, 1e-6),
    (KRRSettings(landmarks=300), 2e-3, 1e-6),
    (ForestSettings(trees=25), 0.06, 1e-6),
    (BoostingSettings(trees=100), 0.04, 1e-6),
    (MLPSettings(hidden=[32, 32], epochs=60, batch_size=128), 0.01, 1e-2),
]
CLASSIFIERS = [
    ForestSettings(task="classification", trees=25),
    BoostingSettings(task="classification", trees=30),
]


def lazy(array):
    return da.from_array(array, chunks=(700, 1))


def labels_of(x, count):
    """A column of two or three labels that are not 0, 1 and 2, by the value of the first input."""
    edges = [-0.2, 0.5][: count - 1]
    return np.array([[-3], [4], [9]])[np.digitize(x[:, 0], edges)]


def mean_error(model, x, y):
    return abs(model.predict(x) - y).mean()


def accuracy(model, x, labels):
    likeliest = np.take(model.classes, model.predict(x).argmax(axis=1))
    return np.mean(likeliest == labels[:, 0])


@pytest.mark.slow
@pytest.mark.parametrize(("settings", "error", "difference"), REGRESSORS)
def test_two_workers_on_dask_arrays_give_the_single_process_model(
    smooth, client, tmp_path, settings, error, difference
):
    x, y = smooth
    train = np.arange(len(x)) % 10 > 0
    single = fit(x[train], y[train], settings)
    assert mean_error(single, x[~train], y[~train]) < error
    expected = single.predict(x)

    mask = da.from_array(train, chunks=700)  # It leaves the blocks' lengths unknown.
    spread = fit(lazy(x)[mask], lazy(y)[mask], settings, client)
    assert_allclose(spread.predict(x), expected, atol=difference)

    folder = tmp_path / "model"
    single.save(folder, {"unit": "m"})
    loaded = load_model(folder)
    assert {path.name for path in folder.iterdir()} == {"model.json", "arrays.safetensors"}
    assert loaded.notes == {"unit": "m"}
    assert_allclose(loaded.predict(x), expected, atol=1e-8, rtol=0)
    assert_allclose(loaded.predict(lazy(x)).compute(scheduler=client), expected, atol=1e-5, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize("settings", CLASSIFIERS)
@pytest.mark.parametrize("count", [2, 3])
def test_classifiers_on_blocks_sorted_by_class(smooth, client, tmp_path, settings, count):
    x, _ = smooth
    labels = labels_of(x, count)
    fit(lazy(x[::2]), lazy(labels[::2]), settings, client).save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    single = fit(x[::2], labels[::2], settings)

    probabilities = model.predict(x[1::2])
    assert_allclose(probabilities, single.predict(x[1::2]), atol=1e-12)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert accuracy(model, x[1::2], labels[1::2]) > 0.99


@pytest.mark.parametrize("landmarks", [None, 300])
def test_krr_with_every_row_a_landmark_is_scikit_learns(smooth, landmarks):
    x, y = smooth
    settings = KRRSettings(alpha=1e-3, gamma=0.3, landmarks=landmarks, standardise=False)
    ours = fit(x[::10], y[::10], settings)
    theirs = KernelRidge(1e-3, kernel="rbf", gamma=0.3).fit(x[::10], y[::10])
    assert_allclose(ours.predict(x), theirs.predict(x), atol=1e-4)


def test_a_forest_of_arrays_regresses_as_scikit_learn_does(smooth):
    x, y = smooth
    ours = fit(x[::2], y[::2], ForestSettings(trees=10))
    theirs = RandomForestRegressor(10, random_state=0).fit(x[::2], y[::2])
    assert_allclose(ours.predict(x), theirs.predict(x), atol=1e-12)
    assert_allclose(ours.importances, theirs.feature_importances_)


def test_a_forest_of_arrays_classifies_as_scikit_learn_does(smooth):
    x, _ = smooth
    labels = labels_of(x, 3)
    ours = fit(x, labels, ForestSettings(task="classification", trees=10, max_depth=2))
    theirs = RandomForestClassifier(10, random_state=0, max_depth=2).fit(x, labels[:, 0])
    assert_allclose(ours.predict(x), theirs.predict_proba(x), atol=1e-12)


def test_early_stopping_grows_few_trees_on_noise_and_many_on_a_signal(smooth):
    x, y = smooth
    noise = np.random.default_rng(0).normal(size=len(x))
    model = fit(x, np.column_stack([noise, y[:, 0]]), BoostingSettings(trees=60, patience=5))
    on_noise, on_signal = model.boosters
    assert on_noise.num_trees() < 10
    assert on_signal.num_trees() == 60


def test_a_sample_is_drawn_from_all_blocks_and_announced(smooth, caplog):
    caplog.set_level("WARNING")
    x, y = smooth
    settings = ForestSettings(trees=10, max_rows=600)
    sampled = fit(lazy(x), lazy(y), settings)
    assert "a random 600 of the 3,000 rows" in caplog.text
    assert_array_equal(sampled.predict(x), fit(x, y, settings).predict(x))
    assert mean_error(sampled, x, y) < 0.1


FIT_ON_TWO_WORKERS = """
import dask.array as da, numpy as np
from tyndall.hpc.cluster import connect
from tyndall.hpc.settings import ClusterSettings
from tyndall.surrogates.boosting import BoostingSettings, fit_boosting

if __name__ == "__main__":
    rows = {name: da.from_array(array, chunks=(400, -1)) for name, array in np.load("rows.npz").items()}
    with connect(ClusterSettings(workers=2), None) as workers:
        for task, target in (("regression", "y"), ("classification", "label")):
            settings = BoostingSettings(task=task, trees=100, distributed=True)
            fit_boosting(rows["x"], rows[target], settings, workers.client).save(task)
"""


@pytest.mark.slow
def test_distributed_lightgbm_is_as_good_as_local(smooth, private_namespace, tmp_path):
    """LightGBM listens on every interface, so it runs where there is only loopback."""
    x, y = smooth
    labels = labels_of(x, 3)
    np.savez(tmp_path / "rows.npz", x=x[::2], y=y[::2], label=labels[::2])
    (tmp_path / "fit.py").write_text(FIT_ON_TWO_WORKERS)
    command = [*private_namespace, "env", f"PYTHONPATH={ROOT}", sys.executable, "fit.py"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=200)

    assert b"[num_machines: 2]" in (tmp_path / "regression" / "arrays.safetensors").read_bytes()
    spread = load_model(tmp_path / "regression")
    local = fit(x[::2], y[::2], BoostingSettings(trees=100))
    assert mean_error(spread, x[1::2], y[1::2]) < 1.2 * mean_error(local, x[1::2], y[1::2])
    assert accuracy(load_model(tmp_path / "classification"), x, labels) > 0.99


@pytest.mark.parametrize(
    ("x", "y", "settings", "message"),
    [
        (np.full((9, 2), np.nan), np.ones((9, 1)), KRRSettings(), "NaN"),
        (np.ones((9, 2)), np.ones((8, 1)), ForestSettings(), "equal rows"),
        (np.ones((0, 2)), np.ones((0, 1)), MLPSettings(), "no rows"),
        (np.ones((20_001, 2)), np.ones((20_001, 1)), KRRSettings(), "landmarks"),
        (np.ones((9, 2)), np.linspace(0, 1, 9)[:, None], CLASSIFIERS[0], "whole numbers"),
        (np.ones((9, 2)), np.ones((9, 1)), BoostingSettings(distributed=True), "needs a cluster"),
    ],
)
def test_bad_input_is_named(x, y, settings, message):
    with pytest.raises(UserError, match=message):
        fit(x, y, settings)


def test_a_model_folder_is_checked_and_replaces_only_a_model(smooth, tmp_path):
    model = fit(*smooth, KRRSettings(landmarks=20))
    (tmp_path / "thesis.tex").write_text("years of work")
    with pytest.raises(UserError, match="not a model"):
        model.save(tmp_path)
    with pytest.raises(UserError, match="not a whole model"):
        load_model(tmp_path)

    model.save(tmp_path / "model")
    model.save(tmp_path / "model")
    flip_a_bit(tmp_path / "model" / "arrays.safetensors")
    with pytest.raises(UserError, match="damaged"):
        load_model(tmp_path / "model")
