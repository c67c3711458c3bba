"""Spectra as instruments export them."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.workflows.coating.paints import command, paint
from tyndall import ResultWarning, UserError
from tyndall.workflows import coating
from tyndall.workflows.coating.io.measured import read_measured

CASES = Path(__file__).parents[2] / "data" / "cases" / "coating"
R = "reflectance"
T = "transmittance"
OCEAN = (
    "Data from paint.txt Node\n\nDate: Thu Jan 01 00:00:00 CET 2026\nXAxis mode: Wavelengths\n"
    "Number of Pixels in Spectrum: 2\n>>>>>Begin Spectral Data<<<<<\n400,00\t50,0\n600,00\t25,0\n"
)
JAZ = (
    "Jaz Data File\n>>>>>Begin Processed Spectral Data<<<<<\nW\tD\tR\tS\tP\n"
    "400\t0\t80\t40\t50\n600\t0\t80\t20\t25\n>>>>>End Processed Spectral Data<<<<<\n"
)
CARY = (
    "1,,2,,\nWavelength (nm),%R,Wavelength (nm),%R,\n700,9,600,25,\n,,550,,\n,,500,,\n,,400,50,\n\n"
    "1,\nCollection Time: 1/2/2026 10:00:00,\nStart (nm)  700.0,\n\n2,\nCollection Time: 1/2/2026 10:05:00,\n"
)
JCAMP = (
    "##TITLE=film\n##JCAMP-DX=4.24 $$ a comment\n##XUNITS=NANOMETERS\n##YUNITS=REFLECTANCE\n##XFACTOR=1\n"
    "##YFACTOR=0.001\n##FIRSTX=400\n##LASTX=560\n##NPOINTS=17\n##XYDATA=(X++(Y..Y))\n{}\n##END=\n"
)
JCAMP_VALUES = [100, 110, 120, 130, *[125] * 12, -3]
DIFDUP = "400A00J0Un\n440A25%S1j28\n560c"
OCEAN_JCAMP = "##TITLE= EXPORT\n##DATA TYPE= LINK\n" + "".join(
    f"##TITLE= SPECTRA: {kind} SPECTRUM\n##JCAMP-DX= 5\n##XUNITS= NANOMETERS\n##YUNITS= Transmission (%)\n"
    f"##FIRSTX= 400,00\n##NPOINTS= 2\n##XYPOINTS= (XY..XY)\n400,00, {value},0\n600,00, 25,0\n##END=\n"
    for kind, value in [("PROCESSED", 50), ("DARK", 1), ("REFERENCE", 99)]
)


def read(folder, text, **options):
    (folder / "m.txt").write_text(text)
    return read_measured(folder / "m.txt", **options)


@pytest.mark.parametrize(
    ("name", "output", "wavelength_um", "values"),
    [
        ("absorbance.csv", T, [0.5, 0.7, 0.9, 1.1], [0.90, 0.88, 0.84, 0.79]),
        ("cary_baseline.csv", R, [0.5, 0.7, 0.9], [0.90, 0.88, 0.84]),
        ("kubelka_munk.csv", R, [0.5, 0.7, 0.9], [0.90, 0.88, 0.84]),
        ("percent_T.asc", T, [0.5, 0.7, 0.9], [0.09, 0.12, 0.18]),
        ("transmittance.jdx", T, [0.5, 1.5, 2.5], [0.093, 0.182, 0.401]),
        ("wavenumber.jdx", R, [1e4 / 2400, 1e4 / 1200, 12.5], [0.4, 0.08, 0.05]),
    ],
)
def test_quantities_and_units_come_from_the_file(name, output, wavelength_um, values):
    found = read_measured(CASES / name)
    assert list(found.spectra) == [output]
    assert_allclose(found.wavelength_um, wavelength_um)
    assert_allclose(found.spectra[output], values, atol=1e-3)


@pytest.mark.parametrize(
    ("text", "options", "output"),
    [
        ("Energy (eV),R\n3.0996,0.5\n2.0664,0.25", {}, R),
        ("Photon energy (eV) T\n3.0996 0.5\n2.0664 0.25", {}, T),
        ("Created as New Dataset,baseline for reflectance\ncm-1,%T\n25000,50\n16666.7,25", {}, T),
        ('"film - RawData"\n"Wavelength nm."\t"R%"\n400,00\t50,0\n600,00\t25,0', {}, R),
        ("Wavelength (Å),log(1/R)\n4000,0.30103\n6000,0.60206", {}, R),
        ("Wavelength,Abs,Reflectance\nnm,,%\n400,1,50\n600,2,25", {}, R),
        ("nm,A\n-,-\n400,0.30103\n600,0.60206", {}, T),
        ("nm,Abs\n400,0.30103\n600,0.60206", {"quantity": "reflectance"}, R),
        ("nm,%T\n400,50\n600,25", {"quantity": "R"}, R),
        ("nm,%R,%T\n400,1,50\n600,2,25", {"quantity": "T"}, T),
        ("nm,%R,%T\n400,1,50\n600,2,25", {"column": "%T"}, T),
        ("400 50\n600 25", {"column": "2"}, R),
        ("3.0996 0.5\n2.0664 0.25", {"quantity": "T", "unit": "eV"}, T),
        ("XUNITS\tNANOMETERS\nYUNITS\t%T\nNPOINTS\t2\nXYDATA\n400\t50\n600\t25\n\n[Comments]\n1\t2", {}, T),
        (OCEAN, {"quantity": "R"}, R),
        (JAZ, {"quantity": "T", "column": "5"}, T),
        (CARY, {"column": "4"}, R),
        (OCEAN_JCAMP, {}, T),
    ],
    ids=range(18),
)
def test_one_spectrum_in_many_forms(tmp_path, text, options, output):
    found = read(tmp_path, text, **options)
    assert list(found.spectra) == [output]
    assert_allclose([found.wavelength_um, found.spectra[output]], [[0.4, 0.6], [0.5, 0.25]], rtol=1e-4)


@pytest.mark.parametrize(
    "lines",
    [
        "400 100 110 120 130 125 125 125 125\n480 125 125 125 125 125 125 125 125 -3",
        "400+100+110+120+130" + "+125" * 12 + "-3",
        "400A00A10A20A30" + "A25" * 12 + "c",
        "400A00A10A20A30A25S2c",
        "400A00J0J0J0n\n440A25" + "%" * 11 + "j28\n560c",
        DIFDUP,
    ],
    ids=["AFFN", "PAC", "SQZ", "SQZDUP", "DIF", "DIFDUP"],
)
def test_compressed_jcamp(tmp_path, capsys, lines):
    found = read(tmp_path, JCAMP.format(lines))
    assert_allclose(found.wavelength_um, np.linspace(0.4, 0.56, 17))
    assert_allclose(1000 * found.spectra[R], JCAMP_VALUES)
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("400,50\n600,25", {}, "--quantity"),
        ("nm,signal\n400,0.5\n600,0.25", {}, "--quantity"),
        ("nm,1-R\n400,0.5\n600,0.25", {}, "--quantity"),
        ("nm,Abs (%)\n400,50\n600,25", {}, "--quantity"),
        ("nm,A,B\n400,0.5,0.1\n600,0.25,0.1", {}, "--column"),
        ("400,50\n4000,25", {"quantity": "T"}, "--unit"),
        ("energy,R\n2,0.5\n3,0.25", {}, "--unit"),
        ("nm,R\n400,0.5\n600,0.25", {"unit": "eV"}, "does not fit --unit"),
        ("nm,%R\n400,50\n600,25", {"quantity": "F(R)"}, "does not fit --quantity"),
        ("nm,R\n400,0.5\n500,0.6\n600,25", {}, "outside 0 to 1"),
        ("nm,R\n400,0.5\n400,0.6", {}, "two different values"),
        (OCEAN, {}, "--quantity"),
        (JAZ, {}, "--column"),
        (OCEAN.replace("Spectrum: 2", "Spectrum: 3"), {}, "states 3 points"),
        (CARY, {}, "--column"),
        (JCAMP.format(DIFDUP.replace("J0U", "J1U")), {}, "does not start with the value"),
        (JCAMP.format(DIFDUP.replace("S1", "S0")), {}, "should have 17 points"),
        (JCAMP.format("400A00J0UA25S2c"), {}, "mixes"),
        (JCAMP.format("400A00%s9999999"), {}, "over 1,000,000 points"),
    ],
    ids=range(19),
)
def test_a_doubtful_spectrum_is_refused_with_its_remedy(tmp_path, text, options, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text, **options)


def test_r_and_t_in_one_zip_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "both.zip", "w") as archive:
        archive.writestr("r.csv", "nm,%R\n400,50\n600,25")
        archive.writestr("t.csv", "nm,%T\n500,10\n600,20")
    found = read_measured(tmp_path / "both.zip")
    assert_allclose([found.spectra[R], found.spectra[T]], [[0.5, np.nan, 0.25], [np.nan, 0.1, 0.2]])
    with pytest.raises(UserError, match="two measurements of reflectance"):
        read_measured(tmp_path / "both.zip", quantity="R")


@pytest.mark.slow
def test_a_fit_to_two_files_finds_the_thickness(tmp_path):
    recipe = paint(thickness_um=20, step_um=0.2)
    truth = coating.spectrum(recipe)
    energy_ev = 1.239841984 / truth["wavelength_um"].values
    pd.DataFrame({"eV": energy_ev, "%R": 100 * truth[R].values}).to_excel(tmp_path / "r.xlsx", index=False)
    np.savetxt(tmp_path / "t.txt", np.c_[energy_ev, truth[T].values])
    coating.optimize(recipe, {"thickness_um": (50, 51)}, save=tmp_path / "paint.toml")
    files = ["--match", tmp_path / "r.xlsx", "--match", tmp_path / "t.txt", "--quantity", "R", "--quantity", "T"]
    printed = command(
        "coating", "optimize", tmp_path / "paint.toml", "--vary", "thickness_um=5:100", *files, "--unit", "eV"
    )
    assert "transmittance from t.txt (fractions" in printed
    assert float(printed.partition("thickness_um = ")[2].split()[0]) == pytest.approx(20, rel=0.01)


def test_real_exports(data):
    folder = data / "coating" / "instruments"
    with pytest.warns(ResultWarning, match="left out"):
        found = read_measured(folder / "perkinelmer.asc")
    assert found.wavelength_um[-1] == 1.9
    assert found.spectra[T][-1] == pytest.approx(1.000003)

    found = read_measured(folder / "perkinelmer_absorbance.csv")
    assert_allclose(found.wavelength_um, np.linspace(0.25, 2.5, 226))
    assert found.spectra[T][-1] == pytest.approx(10**-0.9621)

    found = read_measured(folder / "shimadzu.txt")
    assert_allclose(found.wavelength_um, np.linspace(0.3, 0.9, 601))
    assert found.spectra[T][0] == pytest.approx(10**-0.322)

    found = read_measured([folder / "phantom_reflectance.csv", folder / "phantom_transmittance.csv"])
    assert_allclose(found.wavelength_um, np.linspace(0.4, 1.5, 111))
    assert_allclose([found.spectra[R][0], found.spectra[T][0]], [0.40570203, 0.02997001])


def test_commas_that_both_separate_and_mark_decimals_are_refused(tmp_path):
    with pytest.raises(UserError, match="commas are decimal marks too"):
        read(tmp_path, '"Wavelength nm.","R%"\n400,00,21,563\n401,00,21,512\n', column="2")
