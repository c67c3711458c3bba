"""Calibration sheets, as operators keep them."""

import itertools
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from typer.testing import CliRunner

from tyndall import UserError
from tyndall.cli import app
from tyndall.workflows import sp2
from tyndall.workflows.sp2.io.points import read_points
from tyndall.workflows.sp2.science.calibration import load_calibration

CASES = Path(__file__).parents[2] / "data" / "cases" / "sp2"
DIAMETERS = np.array([100, 200, 300])
MASSES = np.array([0.37, 2.9, 9.9])
HIGH = np.array([1200, 14_000, 48_000])
LOW = HIGH / 10
OTHER = np.array([7, 5, 3])


def write(path, columns, above="", separator=","):
    table = pd.DataFrame(dict(enumerate(values for _, values in columns)))
    path.write_text(above + table.to_csv(header=[name for name, _ in columns], index=False, sep=separator))
    return path


def assert_control(points):
    assert points["material"].tolist() == ["aquadag"] * 3
    assert points["diameter_nm"].values == pytest.approx(DIAMETERS)
    assert points["mass_fg"].values == pytest.approx(MASSES)
    assert points["height"].values == pytest.approx(HIGH)


@pytest.mark.parametrize("name", ["points.csv", "points2.csv"])
def test_other_headings_give_the_same_curve(name, tmp_path):
    sp2.calibrate(CASES / "control.csv", tmp_path / "control.json")
    assert_control(sp2.calibrate(CASES / name, tmp_path / "other.json"))
    assert load_calibration(tmp_path / "other.json").mass_fg == load_calibration(tmp_path / "control.json").mass_fg


SHEETS = [
    [("Mobility Diameter [µm]", DIAMETERS / 1e3), ("Mass (pg)", MASSES / 1e3), ("BBHG", HIGH), ("NBHG", OTHER)],
    [("Dm (m)", DIAMETERS / 1e9), ("mass, kg", MASSES / 1e18), ("PkHt_ch5", LOW), ("PkHt_ch0", OTHER)],
    [("DMA (nm)", DIAMETERS), ("BC mass (g)", MASSES / 1e15), ("Peak height", HIGH), ("Peak height std", OTHER)],
    [("Size", DIAMETERS), ("Mass equivalent diameter (nm)", OTHER), ("massFg", MASSES), ("incand_pk_ht", HIGH)],
    [("Dp", DIAMETERS), ("Mass (fg) at 0.7 g/cm3", MASSES), ("Signal (LG)", LOW), ("HG/LG", OTHER)],
    [("d_nm", DIAMETERS), ("m (fg)", MASSES), ("Incand. high gain", HIGH), ("Scattering high gain", OTHER)],
    [("Diameter", DIAMETERS), ("Diameter", DIAMETERS), ("Mass/fg", MASSES), ("A/D counts", HIGH)],
    [("Diameter", DIAMETERS), ("Mass fg", MASSES), ("HG", [1200, 14_000, "sat"]), ("LG", ["-", 1400, 4800])],
]


@pytest.mark.parametrize("columns", SHEETS, ids=lambda columns: "|".join(name for name, _ in columns))
def test_usual_headings_and_units_in_any_order(columns, tmp_path):
    orders = list(itertools.permutations(columns))[::10]
    for order, separator in zip(orders, ",;\t", strict=True):
        path = write(tmp_path / "a.csv", order, "Aquadag: peak height against diameter and mass\n\n", separator)
        assert_control(read_points(path))


PLAIN = [("Diameter (nm)", DIAMETERS), ("Mass (fg)", MASSES)]
REFUSED = {
    "no unit that": [("Mass", MASSES), ("Height", HIGH)],
    "--column .mass_fg": [("Mass (1e-16 g)", MASSES), ("Height", HIGH)],
    "--column .height_high_gain": [*PLAIN, ("Peak height (mV)", HIGH)],
    "--column .diameter_nm": [("Diameter (inch)", DIAMETERS), ("Height", HIGH)],
    "Check its unit": [("Diameter", DIAMETERS / 1e3), ("Height", HIGH)],
    "could each be the height": [*PLAIN, ("Height 1", HIGH), ("Height 2", LOW)],
    "broadband heights": [*PLAIN, ("Scattering height", HIGH)],
    "no header": [("Radius (nm)", DIAMETERS), ("Height", HIGH)],
    "Check the headings": [*PLAIN, ("HG", LOW), ("LG", HIGH)],
    "line 3": [*PLAIN, ("Height", [1200, "14OOO", 48_000])],
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_is_in_doubt_is_refused(message, tmp_path):
    with pytest.raises(UserError, match=message):
        read_points(write(tmp_path / "aquadag.csv", REFUSED[message]))


def test_the_material_is_stated_or_asked_for(tmp_path):
    columns = [*PLAIN, ("Height", HIGH)]
    assert_control(read_points(write(tmp_path / "Aquadag Calibration - SP2 #58.csv", columns)))
    assert_control(read_points(write(tmp_path / "a.csv", [("Particle type", "AquaDAG"), *columns])))
    path = write(tmp_path / "a.csv", columns, "PSL and Aquadag\n")
    with pytest.raises(UserError, match="--material"):
        sp2.calibrate(path, tmp_path / "a.json")
    command = ["sp2", "calibrate", str(path), "-o", str(tmp_path / "a.json"), "--material", "Fullerene"]
    assert CliRunner().invoke(app, command, catch_exceptions=False).stdout.startswith("fullerene: ")


def test_columns_in_doubt_can_be_chosen(tmp_path):
    columns = [("Set (um)", DIAMETERS / 1e3), ("Mass", MASSES), ("Height 1", OTHER), ("Mode", LOW)]
    path = write(tmp_path / "aquadag.csv", columns)
    chosen = {"diameter_nm": "Set (um)", "mass_fg": "mass", "height_low_gain": "Mode"}
    assert_control(sp2.calibrate(path, tmp_path / "a.json", columns=chosen))
    options = [f"--column={name}={heading}" for name, heading in chosen.items()]
    CliRunner().invoke(app, ["sp2", "calibrate", str(path), "-o", str(tmp_path / "b.json"), *options])
    assert load_calibration(tmp_path / "b.json").mass_fg == load_calibration(tmp_path / "a.json").mass_fg
    with pytest.raises(UserError, match='no column "Weight"'):
        sp2.calibrate(path, tmp_path / "a.json", columns={"mass_fg": "Weight"})


def test_headers_of_two_lines(tmp_path):
    columns = [*PLAIN, ("HG", OTHER), ("LG", OTHER), ("HG", HIGH), ("LG", LOW)]
    assert_control(read_points(write(tmp_path / "aquadag.csv", columns, ",,Narrowband,,Broadband,\n")))
    columns = [("(nm)", DIAMETERS), ("fg", MASSES), ("LG", LOW), ("HG", HIGH)]
    assert_control(read_points(write(tmp_path / "aquadag.csv", columns, "Diameter,Mass,Peak height,\n")))


def test_a_row_of_totals_is_no_point(tmp_path):
    (tmp_path / "a.csv").write_text((CASES / "control.csv").read_text() + "Total,600,13.17,6320,63200\n")
    assert_control(read_points(tmp_path / "a.csv"))


def test_a_second_table_does_not_join_the_first(tmp_path):
    table = write(tmp_path / "a.csv", [("Diameter", DIAMETERS), ("Height", HIGH)]).read_text()
    (tmp_path / "a.csv").write_text(f"Aquadag\n{table}\nPSL\n{table}")
    with pytest.raises(UserError, match="several tables"):
        read_points(tmp_path / "a.csv")


def test_a_gain_above_the_heading_counts(tmp_path):
    columns = [*PLAIN, ("Peak height", LOW), ("Peak height", HIGH)]
    assert_control(read_points(write(tmp_path / "aquadag.csv", columns, ",,Low gain,High gain\n")))
    assert_control(read_points(write(tmp_path / "aquadag_LG.csv", columns[:3])))


def test_the_low_gain_stands_in_where_the_high_gain_clips(tmp_path):
    path = write(tmp_path / "aquadag.csv", [*PLAIN, ("HG", [9800, 49_000, 62_500]), ("LG", [1000, 5000, 9000])])
    assert read_points(path)["height"].values == pytest.approx([9800, 49_000, 88_200])


def test_each_material_takes_its_own_detector(tmp_path):
    columns = [("material", ["PSL", "Aquadag", "latex"]), *PLAIN, ("SCHG", HIGH), ("BBHG", LOW)]
    assert read_points(write(tmp_path / "a.csv", columns))["height"].tolist() == [1200, 1400, 48_000]


def test_a_name_like_the_xrs_does_not_overrule_headings(tmp_path):
    path = write(tmp_path / "sp2_incan_aquadag.csv", [("Height", HIGH), *PLAIN])
    assert_control(sp2.calibrate(path, tmp_path / "a.json"))
    assert load_calibration(tmp_path / "a.json").instrument == "sp2"


def test_a_workbook_with_a_margin_units_notes_and_a_footer(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Aquadag")
    sheet.append(["SP2 58"])
    sheet.append([None, "Date", "Diameter", "Mass", "Peak height"])
    sheet.append([None, None, "um", "pg", "counts"])
    for diameter, mass, height in zip(DIAMETERS, MASSES, HIGH, strict=True):
        sheet.append([None, 42_105, diameter / 1e3, mass / 1e3, height, None, "a note"])
    sheet.append(["Average", None, 0.2, 0.004, 21_000])
    book.save(tmp_path / "book.xlsx")
    points = sp2.calibrate(tmp_path / "book.xlsx" / "Aquadag", tmp_path / "a.json")
    assert_control(points)
    assert set(points["run"]) == {"2015-04-11"}


def test_a_zip_file_gives_all_its_sheets(tmp_path):
    with zipfile.ZipFile(tmp_path / "sheets.zip", "w") as archive:
        archive.write(CASES / "points.csv", "soot.csv")
        archive.writestr("PSL.txt", "Dp height\n240 10513\n300 39032\n")
    points = sp2.calibrate(tmp_path / "sheets.zip", tmp_path / "a.json")
    assert points["height"].tolist() == [*HIGH, 10_513, 39_032]


def test_each_real_run_as_a_sheet_of_its_own(data, tmp_path):
    source = data / "sp2" / "calibration" / "sp2_sn58_points.csv"
    headings = {
        "height_low_gain": "Peak Height A/D Counts (LG)",
        "sheet_cross_section_cm2": "Scattering cross section (cm2)",
        "diameter_nm": "Particle Diameter (nm)",
        "sheet_mass_fg": "Particle Mass (fg)",
        "height_high_gain": "Peak Height A/D Counts (HG)",
    }
    runs = pd.read_csv(source).groupby(["material", "date"])
    assert len(runs) == 5
    for (material, date), run in runs:
        path = tmp_path / f"{material} Calibration - SP2 #58.xlsx"
        run[list(headings)].rename(columns=headings).to_excel(path, index=False, startrow=2, startcol=1)
        found = sp2.calibrate(path, tmp_path / "a.json")
        together = sp2.calibrate(source, tmp_path / "a.json", date=date)
        expected = together[together["material"] == material.lower()]
        assert found["error"].values == pytest.approx(expected["error"].values, abs=0.01)


def test_a_stored_polynomial_for_an_xr_keeps_its_values(tmp_path):
    curve = '{"coefficients": [0.04, 1.4e-7, -4e-17], "heights": [5e4, 9e8]}'
    (tmp_path / "a.json").write_text(f'{{"format": 1, "name": "a", "instrument": "sp2-xr", "mass_fg": {curve}}}')
    mass_curve, _ = load_calibration(tmp_path / "a.json").curves()
    assert mass_curve(np.array([1e8])) == pytest.approx(13.64)
    assert set(mass_curve.model_dump()) == {"coefficients", "heights", "source"}  # As a watch has it on record.


def test_latex_under_an_empty_row_is_kept(tmp_path):
    (tmp_path / "a.csv").write_text(
        "Mass (fg),Diameter (nm),BB height,Scatt height,Material\n1,100,500,,Aquadag\n\n,200,,800,PSL\n"
    )
    assert read_points(tmp_path / "a.csv")["height"].tolist() == [500, 800]


def test_a_narrower_table_above_is_no_title(tmp_path):
    (tmp_path / "a.csv").write_text("Dp (nm),Height\n200,800\n\nDiameter (nm),Mass (fg),BB height\n100,1,500\n")
    with pytest.raises(UserError, match="several tables"):
        read_points(tmp_path / "a.csv", "aquadag")
