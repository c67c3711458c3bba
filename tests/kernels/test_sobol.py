import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tyndall.kernels.sobol import sobol

# Stored databases hold these. They come from the generator of 039646f, which shared no code with
# SciPy's. Each is the 32 binary digits of a coordinate.
COLUMNS = [0, 3, 8, 15]
STORED_DIGITS = [
    (None, 0, [0, 0, 0, 0]),
    (None, 1, [2147483648, 2147483648, 2147483648, 2147483648]),
    (None, 1_000_003, [1187450880, 1796354048, 216535040, 2001866752]),
    (None, 30_000_001, [2185540736, 3560883328, 2643932800, 2627122304]),
    (1, 0, [1835504127, 2330041505, 1849724536, 628688073]),
    (1, 1, [3982987775, 182557857, 3997208184, 2776171721]),
    (1, 1_000_003, [731939327, 3790843041, 1655217784, 1378555081]),
    (1, 30_000_001, [4012057983, 1591695393, 4091001080, 3119493193]),
]


@pytest.mark.parametrize(("seed", "row", "digits"), STORED_DIGITS)
def test_rows_are_those_of_stored_databases(seed, row, digits):
    [point] = sobol(range(row, row + 1), 16, seed)
    assert_array_equal(point[COLUMNS], (np.array(digits) + 0.5) / 2**32)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "rows",
    [range(100), range(1, 2), range(100, 130), range(0, 50, 7), range(9, 9)],
)
def test_a_row_is_the_same_whichever_others_are_asked_for(rows):
    points = sobol(range(256), 5, seed=3)
    assert_array_equal(sobol(rows, 5, seed=3), points[list(rows)])


def test_seeded_rows_put_one_point_in_each_stratum():
    strata = (sobol(range(256), 20, seed=3) * 256).astype(int)
    assert_array_equal(np.sort(strata, axis=0).T, np.tile(np.arange(256), (20, 1)))


def test_another_seed_gives_other_points():
    assert not np.isin(sobol(range(256), 5, seed=4), sobol(range(256), 5, seed=3)).any()


def test_rows_beyond_the_sequence_are_refused():
    with pytest.raises(ValueError, match=r"2\*\*32 rows"):
        sobol(range(2**32, 2**32 + 1), 2, seed=0)
