import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import qmc

from tyndall.kernels.sobol import MAX_DIMENSIONS, sobol


def test_matches_scipy_far_into_the_sequence():
    expected = qmc.Sobol(MAX_DIMENSIONS, scramble=False).fast_forward(3_000_000).random(500)
    assert_allclose(sobol(range(3_000_000, 3_000_500), MAX_DIMENSIONS, None), expected, atol=1e-9)


def test_seeded_rows_stay_put_and_stay_balanced():
    points = sobol(range(256), 5, seed=3)
    assert_array_equal(sobol(range(100, 130), 5, seed=3), points[100:130])
    assert_array_equal(np.sort((points * 256).astype(int), axis=0).T, np.tile(np.arange(256), (5, 1)))
    assert not np.isin(sobol(range(256), 5, seed=4), points).any()
