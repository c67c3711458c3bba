import numpy as np
import pytest

from tyndall.hpc.cluster import connect
from tyndall.hpc.settings import ClusterSettings


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with connect(ClusterSettings(workers=2), tmp_path_factory.mktemp("cluster")) as workers:
        yield workers.client


@pytest.fixture(scope="session")
def smooth():
    """3,000 rows of a smooth function with two outputs, sorted so that no block resembles another."""
    points = np.random.default_rng(0).uniform(-1, 1, (3000, 3))
    points = points[np.argsort(points[:, 0])]
    u, v, w = points.T
    x = points * [1, 10, 0.1] + [0, 1000, 0]  # Inputs of unlike scales need standardising.
    y = np.column_stack([np.sin(3 * u) * v, 5 + u + w**2])
    return x, y
