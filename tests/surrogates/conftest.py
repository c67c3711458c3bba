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
    x = np.random.default_rng(0).uniform(-1, 1, (3000, 3))
    x = x[np.argsort(x[:, 0])]
    return x * [1, 10, 0.1] + [0, 1000, 0], np.column_stack([np.sin(3 * x[:, 0]) * x[:, 1], 5 + x[:, 0] + x[:, 2] ** 2])
