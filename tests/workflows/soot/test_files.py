"""Soot's tables as people have them."""

import gzip

import pytest
import xarray as xr
from numpy.testing import assert_allclose

from tyndall import UserError
from tyndall.workflows import soot
from tyndall.workflows.soot.io.positions import read_positions

HEADER = "wavelength,df,coating_percent,monomers,density_bc"
CLEAN = f"{HEADER}\n532,1.8,20,100,1.7\n1064,2.2,0.5,40,1.7\n"


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\nnm,-,%,-,g/cm3\n532,1.8,20,100,1.7\n1064,2.2,0.5,40,1.7\n",
        f'{HEADER}\n532,1.8,20%,100,1.7\n"1,064",2.2,0.5 %,40,1.7\nMean,2.0,10.25%,70,1.7\n',
    ],
)
def test_units_percent_signs_and_totals_change_nothing(tmp_path, text):
    (tmp_path / "clean.csv").write_text(CLEAN)
    (tmp_path / "saved.csv").write_text(text)
    assert soot.predict(tmp_path / "saved.csv").equals(soot.predict(tmp_path / "clean.csv"))


def test_another_unit_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text(f"{HEADER}\nnm,-,%,-,kg/m3\n532,1.8,20,100,1700\n")
    with pytest.raises(UserError, match='"density_bc" is in "kg/m3"'):
        soot.predict(tmp_path / "a.csv")


def test_an_accent_far_down_a_windows_file(tmp_path):
    rows = ["site,wavelength,df,coating_percent,monomers", *["Paris,530,1.8,10,100"] * 4000, "Hyytiälä,530,1.8,10,100"]
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress("\n".join(rows).encode("cp1252")))
    found = soot.predict(tmp_path / "a.csv.gz")
    assert len(found) == 4001
    assert found["site"].iloc[-1] == "Hyytiälä"


def test_columns_with_like_headings_both_pass_through(tmp_path):
    (tmp_path / "a.csv").write_text("wavelength,df,coating_percent,monomers,PM (a),PM [a]\n532,1.8,20,100,one,two\n")
    soot.predict_to_file(tmp_path / "a.csv", tmp_path / "a.nc")
    found = xr.load_dataset(tmp_path / "a.nc")
    assert found["PM__a_"].item() == "one"
    assert found["PM__a__2"].item() == "two"


def test_positions_take_the_unit_of_their_headings(tmp_path):
    (tmp_path / "a.csv").write_text("x,y,z,r\nÅ,Å,Å,Å\n0,0,0,150\n300,0,0,150\n")
    assert_allclose(read_positions(tmp_path / "a.csv").radii_nm, [15, 15])
    with pytest.raises(UserError, match="Leave out --unit-nm"):
        read_positions(tmp_path / "a.csv", unit_nm=1)
