import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix

from tyndall.surrogates.kmeans import kmeans
from tyndall.surrogates.stability import adjusted_rand, stability


def blobs(rows, centres):
    random = np.random.default_rng(0)
    return np.array(centres, float)[np.arange(rows) % len(centres)] + random.standard_normal((rows, len(centres[0])))


@pytest.mark.parametrize("rows", [700, 30_001])
def test_the_optimum_is_scikit_learns(rows):
    x = blobs(rows, np.random.default_rng(1).normal(0, 1.5, (6, 7)))
    ours, theirs = kmeans(x, 6, 20, seed=0), KMeans(6, n_init=10, tol=0, random_state=0).fit(x)
    assert ours.inertia == pytest.approx(theirs.inertia_, rel=1e-4)
    assert adjusted_rand_score(ours.labels, theirs.labels_) > 0.99


def test_the_rand_index_is_scikit_learns():
    first = np.random.default_rng(0).integers(4, size=300)
    second = np.where(np.arange(300) % 3, first, 0)
    assert adjusted_rand(contingency_matrix(first, second)) == pytest.approx(adjusted_rand_score(first, second))


@pytest.mark.parametrize("noise", [0.2, None])
def test_a_real_cluster_is_stable_and_an_arbitrary_cut_is_not(noise):
    x = blobs(900, [[0, 0], [0, 0], [30, 0]])
    found = stability(x, np.array([[0, -0.8], [0, 0.8], [30, 0]]), noise, 30, seed=0)
    assert found.retention[2] == 1 and found.retention[:2].max() < 0.95 and found.rand.mean() < 0.9
    assert found.consensus[2].tolist() == [0, 0, 1] and 0.05 < found.consensus[0, 1] < found.consensus[0, 0] < 0.95


@pytest.mark.parametrize("rows", [400, 12_000])
@pytest.mark.parametrize("starts", [1, 30])
def test_without_noise_the_score_is_one_even_among_many_optima(rows, starts):
    x = blobs(rows, np.random.default_rng(2).normal(0, 3, (12, 3)))
    found = stability(x, kmeans(x, 7, starts, seed=1).centres, 0.0, 3, seed=0)
    assert found.rand.tolist() == [1, 1, 1]


def test_a_narrow_but_certain_lead_is_found_and_is_stable():
    """Four blobs on a rectangle have two cuts. All rows tell which is better, and a few thousand do not."""
    x = blobs(60_000, [[0, 0], [0, 10], [10.06, 0], [10.06, 10]])
    for seed in range(3):
        centres = kmeans(x, 2, 20, seed).centres
        assert np.ptp(centres[:, 0]) > 9
    assert stability(x, centres, None, 5, seed=0).rand.min() > 0.99


def test_a_tie_between_two_cuts_is_unstable_in_many_rows_too():
    quarter = blobs(4000, [[5, 5]])
    quarter = np.vstack([quarter, quarter[:, ::-1]])
    x = np.vstack([quarter * signs for signs in ([1, 1], [1, -1], [-1, 1], [-1, -1])])
    assert stability(x, kmeans(x, 2, 20, 0).centres, None, 20, seed=0).rand.mean() < 0.8
