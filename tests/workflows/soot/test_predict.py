import contextlib
import subprocess
import sys
import warnings
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tyndall import ResultWarning, UserError
from tyndall.io.table import slices
from tyndall.workflows import soot

HEADER = "wavelength,fractal_dimension,fraction_of_coating,number_of_primary_particles\n"
CLEAN = HEADER + "530,1.8,0,100\n1000,2.5,50.5,20\n"
OPTICS = ["q_abs", "q_sca", "g"]


def predict(content):
    if isinstance(content, str):
        content = content.encode()
    Path("in.csv").write_bytes(content)
    return soot.predict("in.csv")


def predict_the_authors(data, name):
    """Our results for one of the authors' sample inputs, and their sample output."""
    path = data / "soot" / f"predict_sample_input_{name}.csv"
    ours = soot.predict(path, indices="paper", mobility="paper")
    theirs = pd.read_csv(data / "soot" / "predict_sample_output.csv").drop(columns="mie_epsilon")
    return ours, theirs


@pytest.mark.parametrize("name", ["all_columns", "only_mob_dia", "only_num_pp"])
def test_the_authors_tables_give_all_their_columns(data, name):
    ours, theirs = predict_the_authors(data, name)
    assert set(theirs) < set(ours)
    assert ours.in_range.all()


def test_the_authors_numbers_differ_only_by_density_and_multipoles(data):
    ours, theirs = predict_the_authors(data, "all_columns")
    prefixes = ("vol", "m_", "equi", "c_geo", "mass_org", "length", "primary")
    same = [column for column in theirs if column.startswith(prefixes)]
    assert_allclose(ours[same], theirs[same], rtol=1e-4, atol=1e-24)
    assert_allclose(ours.mass_bc, theirs.mass_bc * 1.8 / 1.5)
    assert (ours.q_abs / theirs.q_abs).between(0.97, 1.15).all()
    assert_allclose(ours.mac_bc / ours.q_abs, theirs.mac_bc / theirs.q_abs * 1.5 / 1.8)
    assert_allclose(ours.c_sca / ours.q_sca, theirs.c_sca / theirs.q_sca)


def test_every_measure_of_size_gives_the_same_particle():
    expected = predict(CLEAN)
    assert_allclose(expected.primary_particle_size, [15, 15 / 0.495 ** (1 / 3)])
    for name in ("vol_equi_radius_outer", "vol_equi_radius_inner", "equi_mobility_dia"):
        found = soot.predict(expected[["wavelength", "fractal_dimension", "fraction_of_coating", name]])
        assert_allclose(found[OPTICS], expected[OPTICS], rtol=1e-5)
    assert_allclose(soot.predict(expected)[OPTICS], expected[OPTICS], rtol=1e-5)


def test_an_explicit_radius_wins_and_the_values_used_are_shown():
    header = "wavelength,Df,fraction_of_coating,primary_particle_size,monomers,core_radius_nm,m_im_bc"
    found = predict(f"{header}\n900,2,90,29,50,,\n500,2,0,,50,20,0.8")
    assert_allclose(found.fraction_of_coating, [100 * (1 - (15 / 29) ** 3), 0])
    assert_allclose(found[["core_radius", "m_real_bc", "m_im_bc"]], [[15, 1.95, 0.96], [20, 1.95, 0.8]])


def test_enhancement_against_exact_solutions():
    particle = {"monomers": 20, "fractal_dimension": 2.6, "realisations": 3}
    bare = soot.solve(None, 660, coating_percent=0, **particle).c_abs_nm2.item()
    coated = soot.solve(None, 660, coating_percent=80, **particle).c_abs_nm2.item()
    found = predict("wavelength,df,coating_percent,monomers\n660,2.6,80,20\n660,2.6,0,20")
    assert_allclose(found.absorption_enhancement, [coated / bare, 1], rtol=0.01)
    assert_allclose(found.c_abs, [1e-6 * coated, 1e-6 * bare], rtol=0.01)


def test_rows_outside_the_range_get_no_optics():
    with pytest.warns(ResultWarning, match=r"3 of 5 rows .*\(1 in monomers, 1 in core_size, 1 in k_rg\)"):
        found = predict(CLEAN + "530,2.5,0,1500\n5000,2,0,10\n400,1.5,90,1000")
    assert list(found.in_range) == [True, True, False, False, False]
    assert_array_equal(found.q_abs.notna(), found.in_range)
    assert predict(HEADER + "467,1.5,86.16,1000").in_range.all()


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
        (CLEAN.replace("1000,", '"1,000",').replace("530", "1064"), "line 3.* thousands separator"),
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
        (HEADER, "no rows"),
        ("1,2,3,4", "no header"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(UserError, match=message):
        predict(text)


@given(
    place=st.integers(0, len(CLEAN)),
    noise=st.binary(max_size=6) | st.text('019.,;-e"\t\r\n #', max_size=6).map(str.encode),
)
def test_a_garbled_table_gives_a_message_or_optics(place, noise, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "garbled.csv"
    clean = CLEAN.encode()
    path.write_bytes(clean[:place] + noise + clean[place:])
    with contextlib.suppress(UserError), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ResultWarning)
        found = soot.predict(path)
        assert_array_equal(found.q_abs > 0, found.in_range)
        warned = any(each.category is ResultWarning for each in caught)
        assert warned != found.in_range.all()


@pytest.mark.parametrize(
    ("name", "formula_as_written"),
    [("out.csv", "'=1+1"), ("out.nc", "=1+1"), ("out.zarr", "=1+1")],
)
def test_files_are_written_by_slices_and_whole_or_not_at_all(name, formula_as_written, monkeypatch):
    monkeypatch.setattr(slices, "ROWS", 2)
    text = f"note,{HEADER}"
    for row, note in enumerate(["007", "", "=1+1", "a longer é", "x"]):
        text += f"{note},530,1.8,10,{10 + row}\n"
    expected = predict(text)
    assert soot.predict_to_file("in.csv", name) == 5
    if name == "out.csv":
        found = pd.read_csv(name, dtype={"note": str})
    else:
        found = xr.load_dataset(name).to_dataframe()
    numbers = [*OPTICS, "mass_bc", "in_range"]
    assert_allclose(found[numbers].astype(float), expected[numbers].astype(float), rtol=1e-9)
    assert list(found.note.fillna("")) == ["007", "", formula_as_written, "a longer é", "x"]

    Path("in.csv").write_text(text + "y,530,1.8,10,-1")
    with pytest.raises(UserError, match="line 7"):
        soot.predict_to_file("in.csv", f"new{name}")
    assert not list(Path().glob("*new*"))


def test_predict_writes_the_file_that_streaming_does():
    expected = predict(CLEAN)
    returned = soot.predict("in.csv", output="whole.nc")
    soot.predict_to_file("in.csv", "streamed.nc")
    pd.testing.assert_frame_equal(returned, expected)
    xr.testing.assert_identical(xr.load_dataset("whole.nc"), xr.load_dataset("streamed.nc"))
    with pytest.raises(UserError, match="one of the inputs"):
        soot.predict("in.csv", output="in.csv")


def test_every_number_in_a_file_has_its_unit():
    predict(CLEAN)
    soot.predict("in.csv", output="out.nc")
    written = xr.load_dataset("out.nc")
    assert [name for name in written if "units" not in written[name].attrs] == ["mobility_law"]


def test_the_command(command):
    command("init soot")
    assert command("soot predict particles.csv -o out.csv") == "3 rows: out.csv\n"
    assert_allclose(pd.read_csv("out.csv")[OPTICS], soot.predict("particles.csv")[OPTICS])


@pytest.mark.slow
def test_predicting_does_not_import_the_job():
    program = "import sys; from tyndall.workflows.soot import bulk, predict; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "tyndall.workflows.soot.predictor" in modules
    assert "tyndall.workflows.soot.job" not in modules
