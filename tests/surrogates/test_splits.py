import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tyndall.surrogates.splits import held_out

SITES = np.array([f"site {number}" for number in range(200)])
DAYS = np.arange(200).astype("datetime64[D]")


def test_a_row_stays_on_its_side_when_the_database_grows():
    small = held_out(np.arange(1000), 0.2)
    large = held_out(da.arange(50_000, chunks=777), 0.2).compute()
    assert_array_equal(large[:1000], small)
    assert large.mean() == pytest.approx(0.2, abs=0.01)

    other_seed = held_out(np.arange(1000), 0.2, seed=1)
    assert (other_seed != small).mean() > 0.25

    # Stored models were scored on these sides, so no release of ours or of pandas may move them.
    assert np.flatnonzero(small)[:8].tolist() == [20, 30, 50, 51, 52, 55, 65, 70]


@pytest.mark.slow
@pytest.mark.parametrize("groups", [SITES, DAYS], ids=["sites", "days"])
def test_a_group_is_held_out_whole(groups, client):
    keys = da.from_array(np.repeat(groups, 7), 100)
    by_row = held_out(keys, 0.3).compute(scheduler=client)
    by_group = held_out(groups, 0.3)
    assert_array_equal(by_row, np.repeat(by_group, 7))
    assert 0.2 < by_row.mean() < 0.4
