import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from tyndall.io import write


def test_a_table_is_spelt_as_people_read_it(tmp_path):
    table = pd.DataFrame(
        {
            "date": pd.to_datetime(["2024-05-29", None]),
            "event": [True, False],
            "rate": [1 / 3, np.nan],
            "count": np.array([3, 4], np.uint8),
            "=note": ["=1+1", None],
        }
    )
    write.write_table(table.set_index("date"), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().splitlines() == [
        "date,event,rate,count,'=note",
        "2024-05-29,True,0.3333333333,3,'=1+1",
        ",False,,4,",
    ]


def test_text_and_numbers_of_any_size_come_back(tmp_path):
    numbers = [0.0, -1.23456789012e-25, 9.87654321098e15, np.inf]
    table = pd.DataFrame({"text": ['say "a, b"', "two\nlines", "plain", "é"], "number": numbers})
    write.write_table(table.set_index("text"), tmp_path / "a.csv")
    found = pd.read_csv(tmp_path / "a.csv")
    assert found["text"].tolist() == table["text"].tolist()
    assert_allclose(found["number"], numbers, rtol=1e-9)


@pytest.mark.parametrize("name", ["a.nc", "a.zarr"])
def test_columns_with_like_headings_are_all_kept(tmp_path, name):
    first = pd.DataFrame({"PM (a)": [1.0], "PM [a]": [2.0], "PM__a_": [3.0], "kind": pd.Categorical(["x"])})
    second = first.assign(kind=pd.Categorical(["longer"]))
    write.write_slices([first, second], tmp_path / name, {}, {})
    found = xr.load_dataset(tmp_path / name)
    assert {key: found[key].values.tolist() for key in found} == {
        "PM__a_": [3.0, 3.0],
        "PM__a__2": [1.0, 1.0],
        "PM__a__3": [2.0, 2.0],
        "kind": ["x", "longer"],
    }
