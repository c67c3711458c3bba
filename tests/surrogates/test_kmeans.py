import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix

from tyndall.surrogates.kmeans import kmeans
from tyndall.surrogates.stability import adjusted_rand, stability


def blobs(rows, centres):
    """Rows that go to the centres in turn, with Gaussian noise of unit variance."""
    means = np.array(centres, float)[np.arange(rows) % len(centres)]
    return means + np.random.default_rng(0).standard_normal(means.shape)


@pytest.mark.parametrize("rows", [700, 30_001])
def test_the_optimum_is_scikit_learns(rows):
    x = blobs(rows, np.random.default_rng(1).normal(0, 1.5, (6, 7)))
    ours = kmeans(x, k=6, starts=20, seed=0)
    theirs = KMeans(6, n_init=10, tol=0, random_state=0).fit(x)
    assert ours.inertia == pytest.approx(theirs.inertia_, rel=1e-4)
    assert adjusted_rand_score(ours.labels, theirs.labels_) > 0.99


def test_the_rand_index_is_scikit_learns():
    first = np.random.default_rng(0).integers(4, size=300)
    second = first.copy()
    second[::3] = 0
    expected = adjusted_rand_score(first, second)
    assert adjusted_rand(contingency_matrix(first, second)) == pytest.approx(expected)


@pytest.mark.parametrize("noise", [0.2, None])
def test_a_real_cluster_is_stable_and_an_arbitrary_cut_is_not(noise):
    x = blobs(900, [[0, 0], [0, 0], [30, 0]])
    centres = np.array([[0, -0.8], [0, 0.8], [30, 0]])  # The first two cut one blob in half.
    found = stability(x, centres, noise, runs=30, seed=0)
    assert found.retention[2] == 1
    assert found.consensus[2].tolist() == [0, 0, 1]

    assert found.retention[:2].max() < 0.95
    assert found.rand.mean() < 0.9
    assert 0.05 < found.consensus[0, 1] < found.consensus[0, 0] < 0.95


@pytest.mark.parametrize("rows", [400, 12_000])
@pytest.mark.parametrize("starts", [1, 30])
def test_without_noise_the_score_is_one_even_among_many_optima(rows, starts):
    x = blobs(rows, np.random.default_rng(2).normal(0, 3, (12, 3)))
    centres = kmeans(x, k=7, starts=starts, seed=1).centres
    assert stability(x, centres, noise=0.0, runs=3, seed=0).rand.tolist() == [1, 1, 1]


def test_a_narrow_but_certain_lead_is_found_and_is_stable():
    """Four blobs on a rectangle have two cuts. All rows tell which is better, and a few thousand do not."""
    x = blobs(60_000, [[0, 0], [0, 10], [10.06, 0], [10.06, 10]])
    for seed in range(3):
        centres = kmeans(x, k=2, starts=20, seed=seed).centres
        assert np.ptp(centres[:, 0]) > 9
    assert stability(x, centres, noise=None, runs=5, seed=0).rand.min() > 0.99


def test_a_tie_between_two_cuts_is_unstable_in_many_rows_too():
    blob = blobs(4000, [[5, 5]])
    quarter = np.vstack([blob, blob[:, ::-1]])
    x = np.vstack([quarter * signs for signs in ([1, 1], [1, -1], [-1, 1], [-1, -1])])
    centres = kmeans(x, k=2, starts=20, seed=0).centres
    assert stability(x, centres, noise=None, runs=20, seed=0).rand.mean() < 0.8
