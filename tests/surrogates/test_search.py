import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tyndall import UserError
from tyndall.surrogates.forest import ForestSettings
from tyndall.surrogates.krr import KRRSettings
from tyndall.surrogates.search import search
from tyndall.surrogates.splits import held_out

SPACE = {"gamma": [1e-4, 0.3, 100.0], "alpha": [1e-6, 10.0]}


@pytest.mark.parametrize("trials", [None, 4])
def test_two_workers_find_what_one_process_finds(smooth, client, trials):
    x, y = smooth[0][::6], smooth[1][::6]
    single = search(x, y, KRRSettings(), SPACE, trials=trials)
    spread = search(
        da.from_array(x, (90, 3)), da.from_array(y, (90, 2)), KRRSettings(), SPACE, trials=trials, client=client
    )
    pd.testing.assert_frame_equal(spread.trials, single.trials, rtol=1e-4)
    assert spread.best == single.best
    assert len(single.trials) == (trials or 6)
    assert trials or single.best == KRRSettings(gamma=0.3, alpha=1e-6)


def test_folds_by_group_remove_a_leak():
    """Inputs that only identify the day predict its random label, unless whole days are held out."""
    rng = np.random.default_rng(0)
    day = np.repeat(np.arange(80), 8)
    x, y = rng.normal(size=(80, 3))[day] + 0.01 * rng.normal(size=(640, 3)), rng.integers(2, size=(80, 1))[day]
    settings, space = ForestSettings(task="classification", trees=10), {"min_leaf_rows": [1]}
    assert search(x, y, settings, space).trials.score[0] > 0.95
    assert search(x, y, settings, space, groups=day, max_rows=500).trials.score[0] < 0.7


def test_a_misspelt_setting_or_too_few_groups(smooth):
    with pytest.raises(UserError, match='Did you mean "gamma"'):
        search(*smooth, KRRSettings(), {"gama": [1]})
    with pytest.raises(UserError, match="as many groups"):
        search(*smooth, KRRSettings(), SPACE, groups=np.arange(3000) % 3)


def test_a_row_stays_on_its_side_when_the_database_grows():
    small, large = held_out(np.arange(1000), 0.2), held_out(da.arange(50_000, chunks=777), 0.2).compute()
    assert_array_equal(large[:1000], small)
    assert large.mean() == pytest.approx(0.2, abs=0.01)
    assert (held_out(np.arange(1000), 0.2, seed=1) != small).mean() > 0.25
    # Stored models were scored on these sides, so no release of ours or of pandas may move them.
    assert np.flatnonzero(small)[:8].tolist() == [20, 30, 50, 51, 52, 55, 65, 70]


@pytest.mark.parametrize(
    "groups", [np.array([f"site {i}" for i in range(200)]), np.arange(200).astype("datetime64[D]")]
)
def test_a_group_is_held_out_whole(groups, client):
    sides = held_out(da.from_array(np.repeat(groups, 7), 100), 0.3).compute(scheduler=client).reshape(200, 7)
    assert_array_equal(sides, np.tile(held_out(groups, 0.3)[:, None], 7))
    assert 0.2 < sides.mean() < 0.4
