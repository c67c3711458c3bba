import contextlib

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from benchmarks.soot import fresh_points
from tests.project import tyndall
from tyndall import ResultWarning, UserError
from tyndall.io.table import slices as frames
from tyndall.kernels import mie
from tyndall.workflows import soot
from tyndall.workflows.soot.box import Box
from tyndall.workflows.soot.job.blocks import SootSettings, solve_row
from tyndall.workflows.soot.job.train import errors

CLEAN = (
    "wavelength,fractal_dimension,fraction_of_coating,number_of_primary_particles\n530,1.8,0,100\n1000,2.5,50.5,20\n"
)
OPTICS = ["q_abs", "q_sca", "g"]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def predict(text):
    with open("in.csv", "wb") as file:  # noqa: PTH123
        file.write(text if isinstance(text, bytes) else text.encode())
    return soot.predict("in.csv")


def test_the_shipped_model_against_fresh_ensembles():
    points, settings = fresh_points((5, 80), 40, seed=5), SootSettings(samples=1)
    rows = [
        [solve_row({name: values[i] for name, values in points.items()}, 6 * i + j, settings) for j in range(6)]
        for i in range(40)
    ]
    truth = np.array([[[row[name] for name in OPTICS] for row in each] for each in rows])
    found = soot.load_surrogate().predict(points)
    assert (abs(errors(found.mean, truth.mean(axis=1))).mean(axis=0) < [0.01, 0.04, 0.015]).all()
    held = (found.lower[:, None] <= truth) & (truth <= found.upper[:, None])
    assert 0.85 <= held.mean() <= 0.95


def test_results_are_physical_all_over_the_range_and_one_sphere_is_mie():
    points = Box().draw(range(4096), seed=9)
    found = soot.load_surrogate().predict(points)
    assert ((found.lower > 0) & (found.lower <= found.mean) & (found.mean <= found.upper)).all()
    assert (found.upper[:, 2] < 1).all()
    size, one = points["core_size"], soot.load_surrogate().predict(points | {"monomers": np.ones(4096)})
    sphere = mie.coated_sphere(
        points["soot_n"] + 1j * points["soot_k"],
        points["shell_n"] + 1j * points["shell_k"],
        size,
        size / np.cbrt(1 - points["coating_fraction"]),
    )
    assert_allclose([one.lower, one.upper], [np.column_stack([sphere.q_abs, sphere.q_sca, sphere.g])] * 2, rtol=1e-8)


@pytest.mark.parametrize("name", ["all_columns", "only_mob_dia", "only_num_pp"])
def test_the_authors_tables(data, name):
    found = soot.predict(data / "soot" / f"predict_sample_input_{name}.csv", indices="paper", mobility="paper")
    theirs = pd.read_csv(data / "soot" / "predict_sample_output.csv").drop(columns="mie_epsilon")
    assert set(theirs) < set(found)
    assert found.in_range.all()
    if name == "all_columns":
        same = [
            column
            for column in theirs
            if column.startswith(("vol", "m_", "equi", "c_geo", "mass_org", "length", "primary"))
        ]
        assert_allclose(found[same], theirs[same], rtol=1e-4, atol=1e-24)
        assert_allclose(found.mass_bc, theirs.mass_bc * 1.8 / 1.5)
        assert (found.q_abs / theirs.q_abs).between(0.97, 1.15).all()
        assert_allclose(found.mac_bc / found.q_abs, theirs.mac_bc / theirs.q_abs * 1.5 / 1.8)
        assert_allclose(found.c_sca / found.q_sca, theirs.c_sca / theirs.q_sca)


def test_every_measure_of_size_gives_the_same_particle():
    expected = predict(CLEAN)
    assert_allclose(expected.primary_particle_size, [15, 15 / 0.495 ** (1 / 3)])
    for name in ("vol_equi_radius_outer", "vol_equi_radius_inner", "equi_mobility_dia"):
        found = soot.predict(expected[["wavelength", "fractal_dimension", "fraction_of_coating", name]])
        assert_allclose(found[OPTICS], expected[OPTICS], rtol=1e-5)
    assert_allclose(soot.predict(expected)[OPTICS], expected[OPTICS], rtol=1e-5)


def test_an_explicit_radius_wins_and_the_values_used_are_shown():
    found = predict(
        "wavelength,Df,fraction_of_coating,primary_particle_size,monomers,core_radius_nm,m_im_bc\n900,2,90,29,50,,\n500,2,0,,50,20,0.8"
    )
    assert_allclose(found.fraction_of_coating, [100 * (1 - (15 / 29) ** 3), 0])
    assert_allclose(found[["core_radius", "m_real_bc", "m_im_bc"]], [[15, 1.95, 0.96], [20, 1.95, 0.8]])


def test_enhancement_against_exact_solutions():
    bare, coated = (
        soot.solve(None, 660, monomers=20, fractal_dimension=2.6, coating_percent=f, realisations=3).c_abs_nm2.item()
        for f in (0, 80)
    )
    found = predict("wavelength,df,coating_percent,monomers\n660,2.6,80,20\n660,2.6,0,20")
    assert_allclose(found.absorption_enhancement, [coated / bare, 1], rtol=0.01)
    assert_allclose(found.c_abs, [1e-6 * coated, 1e-6 * bare], rtol=0.01)


def test_rows_outside_the_range_get_no_optics():
    with pytest.warns(ResultWarning, match=r"3 of 5 rows .*\(1 in monomers, 1 in core_size, 1 in k_rg\)"):
        found = predict(CLEAN + "530,2.5,0,1500\n5000,2,0,10\n400,1.5,90,1000")
    assert list(found.in_range) == list(found.q_abs.notna()) == [True, True, False, False, False]
    assert predict(CLEAN[:77] + "467,1.5,86.16,1000").in_range.all()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.upper().replace("\n", "\r\n"),
        "My particles\n\n" + CLEAN.replace(",", ";").replace(".", ",").replace("\n5", "\n;;;\n5"),
        CLEAN.replace(",", "\t").replace("wavelength", "Wavelength (nm)").replace("_", " ").encode("utf-16"),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", ", ").replace("\n", ",\n").encode("utf-8-sig"),
    ],
)
def test_a_table_as_people_save_it(text):
    assert_allclose(predict(text)[OPTICS], predict(CLEAN)[OPTICS])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("1000,", '"1,000",'), "line 3.* thousands separator"),
        (CLEAN.replace("1.8", "about 1.8"), 'line 2: fractal_dimension is "about 1.8"'),
        (CLEAN.replace(",20", ","), "line 3: there is no number_of"),
        (CLEAN.replace("50.5", "100"), "line 3: fraction_of_coating cannot be 100"),
        (CLEAN.replace("1.8", "1,8"), "line 2: there are more values"),
        (CLEAN.replace("fractal_dimension", "shape"), "needs a column fractal_dimension"),
        (CLEAN.replace("particles", "particles,core_radius_um"), "meant as core_radius"),
        (
            CLEAN.replace("particles", "particles,equi_mobility_dia").replace(",20", ",20,145"),
            "line 3: equi_mobility_dia is 145, but",
        ),
        (CLEAN[:77], "no rows"),
        ("1,2,3,4", "no header"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(UserError, match=message):
        predict(text)


@pytest.mark.filterwarnings("ignore::tyndall.ResultWarning")
@given(
    place=st.integers(0, len(CLEAN)),
    noise=st.binary(max_size=6) | st.text('019.,;-e"\t\r\n #', max_size=6).map(str.encode),
)
def test_a_garbled_table_gives_a_message_or_optics(place, noise, tmp_path_factory):
    (path := tmp_path_factory.getbasetemp() / "garbled.csv").write_bytes(
        CLEAN.encode()[:place] + noise + CLEAN.encode()[place:]
    )
    with contextlib.suppress(UserError):
        found = soot.predict(path)
        assert ((found.q_abs > 0) == found.in_range).all()


@pytest.mark.parametrize("name", ["out.csv", "out.nc", "out.zarr"])
def test_files_are_written_by_slices_and_whole_or_not_at_all(name, tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "ROWS", 2)
    text = (
        "note,"
        + CLEAN[:77]
        + "".join(f"{note},530,1.8,10,{10 + i}\n" for i, note in enumerate(["007", "", "=1+1", "a longer é", "x"]))
    )
    expected = predict(text)
    assert soot.predict_to_file("in.csv", name) == 5
    found = pd.read_csv(name, dtype={"note": str}) if name == "out.csv" else xr.load_dataset(name).to_dataframe()
    assert_allclose(
        found[[*OPTICS, "mass_bc", "in_range"]].astype(float),
        expected[[*OPTICS, "mass_bc", "in_range"]].astype(float),
        rtol=1e-9,
    )
    assert list(found.note.fillna(""))[:4] == ["007", "", "'=1+1" if name == "out.csv" else "=1+1", "a longer é"]
    (tmp_path / "in.csv").write_text(text + "y,530,1.8,10,-1")
    with pytest.raises(UserError, match="line 7"):
        soot.predict_to_file("in.csv", f"new{name}")
    assert not list(tmp_path.glob("*new*"))


def test_bulk_is_the_sum_over_its_particles(tmp_path):
    diameters = np.geomspace(40, 780, 300)
    numbers = np.exp(-0.5 * (np.log(diameters / 150) / np.log(1.35)) ** 2)
    each = [
        soot.predict(pd.DataFrame({"wavelength": at, "df": 2.0, "coating_percent": 40, "mobility_diameter": diameters}))
        for at in (450, 900)
    ]
    mac = [1e-12 * (numbers @ one.c_abs) / (numbers @ one.mass_bc) for one in each]
    found = soot.bulk([450, 900], fractal_dimension=2.0, coating_percent=40, median_nm=150, geometric_std=1.35)
    assert_allclose(found.mac_m2_per_g, mac, rtol=1e-4)
    assert_allclose(found.g, [np.average(one.g, weights=numbers * one.c_sca) for one in each], rtol=1e-3)
    assert_allclose(found.ssa, [(numbers @ one.c_sca) / (numbers @ one.c_ext) for one in each], rtol=1e-3)
    assert found.absorption_angstrom == pytest.approx(np.log2(mac[0] / mac[1]), rel=1e-3)
    pd.DataFrame({"Dp (nm)": diameters, "mass": numbers * each[0].mass_bc}).to_csv("sizes.csv", index=False)
    measured = soot.bulk([450, 900], fractal_dimension=2.0, coating_percent=40, sizes="sizes.csv")
    assert_allclose([measured.ssa, measured.mie_mac_m2_per_g], [found.ssa, found.mie_mac_m2_per_g], rtol=1e-3)


def test_bulk_mie_for_one_size():
    found = soot.bulk(660, fractal_dimension=2, coating_percent=87.5, median_nm=100, geometric_std=1, diameter="core")
    sphere = mie.coated_sphere(1.95 + 0.96j, 1.5, np.pi * 100 / 660, np.pi * 200 / 660)
    assert found.mie_mac_m2_per_g.item() == pytest.approx(sphere.q_abs * 100e-9**2 / (4 / 3 * 50e-7**3 * 1.8))


def test_bulk_reports_or_refuses_the_mass_outside():
    from scipy.stats import norm

    def share(median):
        return norm.sf(np.log(300 / median) / np.log(1.5))

    options = {"fractal_dimension": 2.5, "geometric_std": 1.5, "diameter": "core", "weighting": "mass"}
    with pytest.warns(ResultWarning, match="left out"):
        assert soot.bulk(median_nm=140, **options).mass_outside == pytest.approx(share(140), abs=0.003)
    with pytest.raises(UserError, match=r"median_nm 170.* [78]\.\d% of the mass .* chiefly in monomers"):
        soot.bulk(median_nm=[100, 170], **options)


def test_the_commands():
    tyndall("init", "soot")
    tyndall("soot", "predict", "particles.csv", "-o", "out.csv")
    assert_allclose(pd.read_csv("out.csv")[OPTICS], soot.predict("particles.csv")[OPTICS])
    printed = tyndall(
        "soot", "bulk", "--df", "1.8,2.6", "--median-nm", "100:160:30", "--geometric-std", 1.4, "-o", "table.nc"
    ).stdout
    table = xr.load_dataset("table.nc")
    assert (table.ssa.dims, table.mac_m2_per_g.units) == (("median_nm", "fractal_dimension", "wavelength_nm"), "m2 g-1")
    assert ("mie_ssa" in printed, "of the mass is outside" in printed) == (True, True)
