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

REGRESSORS = [
    (KRRSettings(), 1e-3),
    (KRRSettings(landmarks=300), 2e-3),
    (ForestSettings(trees=25), 0.06),
    (BoostingSettings(trees=100), 0.04),
    (MLPSettings(hidden=[32, 32], epochs=60, batch_size=128), 0.01),
]
CLASSIFIERS = [ForestSettings(task="classification", trees=25), BoostingSettings(task="classification", trees=30)]


def lazy(array):
    return da.from_array(array, chunks=(700, 1))


def labels(x, count):
    return np.array([[-3], [4], [9]])[np.digitize(x[:, 0], [-0.2, 0.5][: count - 1])]


@pytest.mark.parametrize(("settings", "error"), REGRESSORS)
def test_two_workers_on_dask_arrays_give_the_single_process_model(smooth, client, tmp_path, settings, error):
    x, y = smooth
    train = np.arange(len(x)) % 10 > 0
    single = fit(x[train], y[train], settings)
    assert abs(single.predict(x[~train]) - y[~train]).mean() < error

    mask = da.from_array(train, chunks=700)  # It leaves the blocks' lengths unknown.
    spread = fit(lazy(x)[mask], lazy(y)[mask], settings, client)
    assert_allclose(spread.predict(x), single.predict(x), atol=1e-2 if isinstance(settings, MLPSettings) else 1e-6)

    single.save(tmp_path / "model", {"unit": "m"})
    loaded = load_model(tmp_path / "model")
    assert {path.name for path in (tmp_path / "model").iterdir()} == {"model.json", "arrays.safetensors"}
    assert loaded.notes == {"unit": "m"}
    assert_allclose(loaded.predict(x), single.predict(x), atol=1e-8, rtol=0)
    assert_allclose(loaded.predict(lazy(x)).compute(scheduler=client), single.predict(x), atol=1e-5, rtol=0)


@pytest.mark.parametrize("settings", CLASSIFIERS)
@pytest.mark.parametrize("count", [2, 3])
def test_classifiers_on_blocks_sorted_by_class(smooth, client, tmp_path, settings, count):
    x, y = smooth[0], labels(smooth[0], count)
    fit(lazy(x[::2]), lazy(y[::2]), settings, client).save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    probabilities = model.predict(x[1::2])
    assert_allclose(probabilities, fit(x[::2], y[::2], settings).predict(x[1::2]), atol=1e-12)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert np.mean(np.take(model.classes, probabilities.argmax(axis=1)) == y[1::2, 0]) > 0.99


@pytest.mark.parametrize("landmarks", [None, 300])
def test_krr_with_every_row_a_landmark_is_scikit_learns(smooth, landmarks):
    x, y = smooth[0][::10], smooth[1][::10]
    ours = fit(x, y, KRRSettings(alpha=1e-3, gamma=0.3, landmarks=landmarks, standardise=False))
    assert_allclose(
        ours.predict(smooth[0]), KernelRidge(1e-3, kernel="rbf", gamma=0.3).fit(x, y).predict(smooth[0]), atol=1e-4
    )


def test_flattened_forests_predict_as_scikit_learn_does(smooth):
    x, y = smooth
    theirs = RandomForestRegressor(10, random_state=0).fit(x[::2], y[::2])
    ours = fit(x[::2], y[::2], ForestSettings(trees=10))
    assert_allclose(ours.predict(x), theirs.predict(x), atol=1e-12)
    assert_allclose(ours.importances, theirs.feature_importances_)
    theirs = RandomForestClassifier(10, random_state=0, max_depth=2).fit(x, labels(x, 3)[:, 0])
    ours = fit(x, labels(x, 3), ForestSettings(task="classification", trees=10, max_depth=2))
    assert_allclose(ours.predict(x), theirs.predict_proba(x), atol=1e-12)


def test_a_sample_is_drawn_from_all_blocks_and_announced(smooth, caplog):
    caplog.set_level("WARNING")
    x, y = smooth
    sampled = fit(lazy(x), lazy(y), ForestSettings(trees=10, max_rows=600))
    assert "a random 600 of the 3,000 rows" in caplog.text
    assert_array_equal(sampled.predict(x), fit(x, y, ForestSettings(trees=10, max_rows=600)).predict(x))
    assert abs(sampled.predict(x) - y).mean() < 0.1


def test_distributed_lightgbm_is_as_good_as_local(smooth, private_namespace, tmp_path):
    """LightGBM listens on every interface, so it runs where there is only loopback."""
    x, y = smooth
    np.savez(tmp_path / "rows.npz", x=x[::2], y=y[::2], label=labels(x, 3)[::2])
    (tmp_path / "fit.py").write_text("""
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
""")
    subprocess.run(
        [*private_namespace, "env", f"PYTHONPATH={ROOT}", sys.executable, "fit.py"],
        cwd=tmp_path,
        check=True,
        timeout=200,
    )
    spread, local = load_model(tmp_path / "regression"), fit(x[::2], y[::2], BoostingSettings(trees=100))
    assert "[num_machines: 2]" in (tmp_path / "regression" / "arrays.safetensors").read_bytes().decode(errors="ignore")
    assert abs(spread.predict(x[1::2]) - y[1::2]).mean() < 1.2 * abs(local.predict(x[1::2]) - y[1::2]).mean()
    classifier = load_model(tmp_path / "classification")
    assert np.mean(np.take(classifier.classes, classifier.predict(x).argmax(axis=1)) == labels(x, 3)[:, 0]) > 0.99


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
