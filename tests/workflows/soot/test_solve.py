import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from tests.project import tyndall
from tyndall import UserError
from tyndall.kernels.tmatrix import Aggregate, random_orientation
from tyndall.workflows import soot
from tyndall.workflows.soot.commands.aggregate import spheres_of
from tyndall.workflows.soot.io.positions import read_positions

DIMER = np.array([[0, 0, -15], [0, 0, 15]])


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(tmp_path, text, **options):
    (tmp_path / "a.pos").write_text(text)
    return read_positions(tmp_path / "a.pos", **options)


@pytest.mark.parametrize("coating", [0, 50])
@pytest.mark.parametrize(("name", "layout"), [("a.pos", None), ("a.txt", "MSTM3"), ("a.dat", None), ("a.csv", None)])
def test_positions_come_back_from_each_format(tmp_path, name, layout, coating):
    made = spheres_of(soot.aggregate(20, 1.8, coating_percent=coating, output=name, layout=layout, wavelength_nm=530))
    found = read_positions(tmp_path / name)
    assert_allclose(found.centres_nm, made.centres_nm, atol=1e-5)
    assert_allclose(
        [found.radii_nm, found.core_radii_nm], [made.radii_nm, made.radii_nm if name == "a.dat" else made.core_radii_nm]
    )
    if name in ("a.pos", "a.txt"):
        assert (found.m_core[0], found.m_shell[0]) == (1.95 + 0.96j, 1.5 if coating else 1.95 + 0.96j)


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
    assert_allclose(np.column_stack([found.centres_nm, found.radii_nm]), np.column_stack([DIMER, [15, 15]]))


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


def test_a_coated_dimer_from_a_file_is_mstms(tmp_path):
    """ref04 of the reference cases, with the paper's indices."""
    (tmp_path / "a.dat").write_text("0 0 -18.9 18.9\n0 0 18.9 18.9")
    found = soot.solve("a.dat", 530, coating_percent=100 * (1 - (15 / 18.9) ** 3), order=2, indices="paper").squeeze()
    assert_allclose([found.q_abs, found.q_sca, found.g], [0.16118, 0.0032935, 0.021802], rtol=2e-4)
    mass_g = 2 * 4 / 3 * np.pi * 15e-7**3 * 1.8
    assert found.mac_m2_per_g == pytest.approx(0.16118 * np.pi * (18.9e-9 * 2 ** (1 / 3)) ** 2 / mass_g, rel=2e-4)


def test_the_mean_and_spread_are_those_of_the_seeded_aggregates():
    found = soot.solve(None, [660, 467], monomers=12, fractal_dimension=1.8, realisations=3, seed=5, m_core=1.9 + 0.7j)
    spheres = [spheres_of(soot.aggregate(12, 1.8, seed=seed)) for seed in (5, 6, 7)]
    each = [random_orientation(Aggregate(one.centres_nm, 15, 1.9 + 0.7j), 660).q_sca for one in spheres]
    red = found.sel(wavelength_nm=660)
    assert_allclose([red.q_sca, red.q_sca_std], [np.mean(each), np.std(each, ddof=1)], rtol=1e-3)
    assert found.method == "cluster-cluster"


def test_the_approximations_hold_in_their_own_limits():
    faint = soot.solve(
        None,
        2000,
        monomers=200,
        fractal_dimension=1.8,
        coating_percent=40,
        m_core=1.002 + 0.001j,
        m_shell=1.001,
        compare=True,
        order=1,
    )
    assert_allclose([faint.rdg_q_abs, faint.rdg_q_sca, faint.rdg_g], [faint.q_abs, faint.q_sca, faint.g], rtol=5e-3)
    one = soot.solve(None, 500, monomers=1, fractal_dimension=2, coating_percent=60, compare=True)
    assert_allclose([one.mie_q_abs, one.mie_q_sca, one.mie_g], [one.q_abs, one.q_sca, one.g], rtol=1e-5)


def test_the_commands(tmp_path):
    made = tyndall(
        "soot", "aggregate", "-n", 15, "--df", 2.5, "--coating-percent", 30, "-o", "a.pos", "--plot", "a.png"
    )
    assert "particle-cluster" in made.stdout
    printed = tyndall(
        "soot",
        "solve",
        "a.pos",
        "-w",
        "500,700",
        "--compare",
        "--angles-deg",
        "0:180:45",
        "-o",
        "o.csv",
        "--plot",
        "o.png",
    ).stdout
    expected = soot.solve(
        None,
        [500, 700],
        monomers=15,
        fractal_dimension=2.5,
        coating_percent=30,
        angles_deg=np.arange(0, 181, 45),
        output="o.nc",
    )
    written = pd.read_csv("o.csv")
    assert_allclose(written.s11, expected.s11.values.ravel(), rtol=1e-4)
    assert_allclose(written.q_abs[::5], xr.load_dataset("o.nc").q_abs, rtol=1e-4)
    assert ("core-shell Mie" in printed, "Converged" in printed, (tmp_path / "a.png").exists()) == (True, True, True)
    assert "fixes the geometry" in tyndall("soot", "solve", "a.pos", "-n", 5, status=2).stderr
