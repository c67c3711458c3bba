import dask.array as da
import numpy as np
import pandas as pd
import pytest

from tyndall import UserError
from tyndall.surrogates.forest import ForestSettings
from tyndall.surrogates.krr import KRRSettings
from tyndall.surrogates.search import search

SPACE = {"gamma": [1e-4, 0.3, 100.0], "alpha": [1e-6, 10.0]}


@pytest.fixture
def few_rows(smooth):
    x, y = smooth
    return x[::6], y[::6]


def test_a_grid_search_finds_the_kernel_that_suits_the_function(few_rows):
    assert search(*few_rows, KRRSettings(), SPACE).best == KRRSettings(gamma=0.3, alpha=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("trials", "candidates"), [(None, 6), (4, 4)])
def test_two_workers_find_what_one_process_finds(few_rows, client, trials, candidates):
    x, y = few_rows
    single = search(x, y, KRRSettings(), SPACE, trials=trials)
    assert len(single.trials) == candidates

    lazy_x = da.from_array(x, (90, 3))
    lazy_y = da.from_array(y, (90, 2))
    spread = search(lazy_x, lazy_y, KRRSettings(), SPACE, trials=trials, client=client)
    pd.testing.assert_frame_equal(spread.trials, single.trials, rtol=1e-4)
    assert spread.best == single.best


def test_folds_by_group_remove_a_leak():
    """Inputs that only identify the day predict its random label, unless whole days are held out."""
    random = np.random.default_rng(0)
    day = np.repeat(np.arange(80), 8)
    x = random.normal(size=(80, 3))[day] + 0.01 * random.normal(size=(640, 3))
    y = random.integers(2, size=(80, 1))[day]
    settings = ForestSettings(task="classification", trees=10)
    space = {"min_leaf_rows": [1]}
    assert search(x, y, settings, space).trials.score[0] > 0.95
    assert search(x, y, settings, space, groups=day, max_rows=500).trials.score[0] < 0.7


def test_a_misspelt_setting_or_too_few_groups(smooth):
    with pytest.raises(UserError, match='Did you mean "gamma"'):
        search(*smooth, KRRSettings(), {"gama": [1]})
    with pytest.raises(UserError, match="as many groups"):
        search(*smooth, KRRSettings(), SPACE, groups=np.arange(3000) % 3)
