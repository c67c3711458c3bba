import numpy as np
import pytest
from numpy.testing import assert_allclose

from tyndall import UserError
from tyndall.workflows import soot
from tyndall.workflows.soot.commands.aggregate import spheres_of
from tyndall.workflows.soot.io.positions import read_positions

DIMER = np.array([[0, 0, -15], [0, 0, 15]])


def read(tmp_path, text, **options):
    (tmp_path / "a.pos").write_text(text)
    return read_positions(tmp_path / "a.pos", **options)


@pytest.mark.parametrize("coating", [0, 50])
@pytest.mark.parametrize(("name", "layout"), [("a.pos", None), ("a.txt", "MSTM3"), ("a.dat", None), ("a.csv", None)])
def test_positions_come_back_from_each_format(tmp_path, name, layout, coating):
    options = {"coating_percent": coating, "layout": layout, "wavelength_nm": 530}
    made = spheres_of(soot.aggregate(20, 1.8, output=name, **options))
    found = read_positions(tmp_path / name)
    assert_allclose(found.centres_nm, made.centres_nm, atol=1e-5)
    assert_allclose(found.radii_nm, made.radii_nm)
    if name == "a.dat":  # FracVAL has no cores.
        assert_allclose(found.core_radii_nm, made.radii_nm)
    else:
        assert_allclose(found.core_radii_nm, made.core_radii_nm)
    if name in ("a.pos", "a.txt"):  # Only MSTM has indices.
        assert found.m_core[0] == 1.95 + 0.96j
        assert found.m_shell[0] == (1.5 if coating else 1.95 + 0.96j)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("0.d0,0.d0,-1.5d1,15.d0,(2.d0,0.63d0)\r\n0.d0,0.d0,1.5D+1,15.d0,(2.d0,0.63d0)\r\n", {}),
        ("0 0 -15 15 ( 2.0 , 0.63 )\n0 0 15 15 (2.0,0.63)", {}),
        ("  0.0E+00  0.0E+00 -1.5E+01  1.5E+01\n\n  0.0E+00  0.0E+00  1.5E+01  1.5E+01", {}),
        ("x,y,z,r\n0,0,\N{MINUS SIGN}15,15\n0,0,15,15", {}),
        ("15 0 0 -15\n15 0 0 15", {}),
        ("0,0,-1\n0,0,1", {"unit_nm": 15}),
        ("My dimer\nR;X;Y;Z\n0,015;0;0;-0,015\n0,015;0;0;0,015", {"unit_nm": 1000}),
    ],
)
def test_a_file_as_programs_and_people_write_it(tmp_path, text, options):
    found = read(tmp_path, text, **options)
    assert_allclose(found.centres_nm, DIMER)
    assert_allclose(found.radii_nm, [15, 15])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 0 0 15\n\n0 0 -20 15", "lines 1 and 3 overlap"),
        ("0 0 -1 1\n0 0 1 1", "--unit-nm"),
        ("10 0 0 10\n10 0 50 10", "--layout"),
        ("0 0 0 15\n0 0 0 10\n0 0 0 5", "three spheres"),
        ("0 0 0 15\n0 0 40 -15", "line 2: the radius"),
        ("x_nm y_nm z_nm\n0 0 0\n0 0 30", "--unit-nm"),
        ("0 0 0 15 1", "5 columns"),
    ],
)
def test_a_doubtful_file_is_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text)
