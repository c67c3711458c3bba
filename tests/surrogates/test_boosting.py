"""What LightGBM keeps as it goes: its trees, for a fit that takes over, and its history."""

import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tyndall.surrogates import boosting_checkpoint
from tyndall.surrogates.boosting import BoostingSettings, Watch, fit_boosting
from tyndall.surrogates.boosting_checkpoint import TreeCheckpoint
from tyndall.surrogates.data.blocks import Blocks
from tyndall.surrogates.history import History

X = np.random.default_rng(0).random((600, 10))
TARGETS = {
    "two outputs": np.column_stack([np.sin(4 * X[:, 0]) * X[:, 1], X.sum(axis=1)]),
    "two classes": np.where(X[:, :3].sum(axis=1, keepdims=True) > 1.5, 7, 2),
    "four classes": 3 * (2 * X[:, :2].sum(axis=1, keepdims=True)).astype(int),
}


def settings_for(kind, **changes):
    task = "classification" if "classes" in kind else "regression"
    return BoostingSettings(task=task, trees=30, leaves=7, learning_rate=0.3, feature_share=0.5, seed=3, **changes)


def texts(model):
    return [booster.model_to_string() for booster in model.boosters]


@pytest.fixture
def saves(monkeypatch):
    """A checkpoint is due at each round, and every seventh is the last before a stop."""
    made = []
    save = TreeCheckpoint.save

    def save_and_stop(checkpoint):
        made.append(checkpoint)
        if len(made) % 7 == 0:
            save(checkpoint)
            raise KeyboardInterrupt

    monkeypatch.setattr(boosting_checkpoint, "INTERVAL_S", 0.0)
    monkeypatch.setattr(TreeCheckpoint, "save", save_and_stop)
    return made


def fit_through_stops(y, settings, watch):
    for _ in range(100):
        try:
            return fit_boosting(X, y, settings, watch=watch)
        except KeyboardInterrupt:
            continue
    pytest.fail("It gets nowhere.")


@pytest.mark.parametrize("patience", [None, 3])
@pytest.mark.parametrize("kind", TARGETS)
def test_a_resumed_fit_has_the_trees_and_the_history_of_an_unbroken_one(kind, patience, saves, tmp_path):
    y = TARGETS[kind]
    settings = settings_for(kind, patience=patience)
    unbroken = fit_boosting(X, y, settings, watch=Watch(histories=[tmp_path / "a", tmp_path / "b"]))
    resumed = fit_through_stops(y, settings, Watch(tmp_path, [tmp_path / "c", tmp_path / "d"]))
    assert len(saves) > 14
    assert texts(resumed) == texts(unbroken)
    assert History.read(tmp_path / "c") == History.read(tmp_path / "a")


def test_trees_of_other_rows_or_that_are_damaged_are_not_taken_over(saves, tmp_path):
    settings = settings_for("two outputs")
    y = TARGETS["two outputs"]
    with pytest.raises(KeyboardInterrupt):
        fit_boosting(X, y, settings, watch=Watch(tmp_path))
    (file,) = tmp_path.iterdir()
    assert texts(fit_through_stops(-y, settings, Watch(tmp_path))) == texts(fit_boosting(X, -y, settings))
    file.write_bytes(file.read_bytes()[:500])
    assert texts(fit_through_stops(y, settings, Watch(tmp_path))) == texts(fit_boosting(X, y, settings))


def test_the_history_has_the_errors_of_the_first_trees(tmp_path):
    y = TARGETS["two outputs"][:, :1]
    watch = Watch(histories=[tmp_path / "history"], validation=(X[400:], y[400:]))
    model = fit_boosting(X[:400], y[:400], settings_for("two outputs"), watch=watch)
    history = History.read(tmp_path / "history")
    assert history.is_finished
    for point in history.points[::10]:
        residuals = model.boosters[0].predict(X, num_iteration=point.step) - y[:, 0]
        assert point.loss == pytest.approx(np.mean(residuals[:400] ** 2), rel=1e-5)
        assert point.validation_error == pytest.approx(abs(residuals[400:]).mean(), rel=1e-5)
    assert texts(model) == texts(fit_boosting(X[:400], y[:400], settings_for("two outputs")))


def test_patience_stops_where_lightgbm_itself_does():
    y = X[:, :1] + np.random.default_rng(1).normal(0, 0.3, (len(X), 1))
    model = fit_boosting(X, y, BoostingSettings(patience=5))
    left_out = np.random.default_rng(0).permutation(len(X)) % 5 == 4
    reference = lightgbm.train(
        {"verbosity": -1},
        lightgbm.Dataset(X[~left_out], y[~left_out, 0]),
        valid_sets=[lightgbm.Dataset(X[left_out], y[left_out, 0])],
        callbacks=[lightgbm.early_stopping(5, verbose=False)],
    )
    assert model.boosters[0].num_trees() == reference.best_iteration < 50


@pytest.mark.parametrize("count", [1, 2, 7])
def test_the_shards_are_equal_and_hold_each_row_once(count):
    import dask.array as da

    y = TARGETS["two outputs"]
    chosen = da.from_array((X[:, 0] > 0.3) & (np.arange(len(X)) // 100 != 2), chunks=100)
    blocks = Blocks(da.from_array(X, chunks=(100, -1))[chosen], da.from_array(y, chunks=(100, -1))[chosen])
    inputs, targets = zip(*(blocks.shard(index, count).load() for index in range(count)), strict=True)
    assert_array_equal(np.vstack(inputs), X[chosen.compute()])
    assert_array_equal(np.vstack(targets), y[chosen.compute()])
    assert_allclose([len(shard) for shard in inputs], blocks.rows / count, atol=1)
