"""Wide and long tables, as people head them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.workflows.npf import exports
from tyndall import ResultWarning, UserError
from tyndall.workflows import npf

WIDE = Path(__file__).parents[2] / "data/cases/npf_text/wide"
NOON = np.datetime64("2024-03-14T12:00")
ROW = "2024-03-14 12:00,10,5,2"


@pytest.fixture
def read(tmp_path):
    def read_lines(*lines, **options):
        (tmp_path / "table.csv").write_text("\n".join(lines) + "\n", "utf-8")
        return npf.read(tmp_path / "table.csv", **options)

    return read_lines


@pytest.mark.parametrize("name", sorted(path.name for path in WIDE.iterdir()))
def test_all_spellings_give_one_distribution(name):
    found = npf.read(WIDE / name)
    assert (found["dndlogdp"] * found["dlogdp"])[0].sum() == pytest.approx(1799, abs=0.2)
    assert found["diameter_nm"].values[[0, -1]] == pytest.approx([3, 800])
    assert found["time"][1] == np.datetime64("2024-03-14T00:10")


@pytest.mark.parametrize(
    "header",
    [
        "time,3.5nm,35nm,350nm",
        "time,3.5 nm,35 nm,0.35 µm",
        "time,x3_5,x35,x350",
        "time,dp3p5,dp35p0,dp350p0",
        "time,X3.5e.09,X3.5e.08,X3.5e.07",
        "time,dNdlogDp_3.5,dNdlogDp_35,dNdlogDp_350",
        "time,dN/dlog10Dp 3.5 nm (cm-3),dN/dlog10Dp 35 nm (cm-3),dN/dlog10Dp 350 nm (cm-3)",
        "time,SMPS1_3.5nm,SMPS1_35nm,SMPS1_350nm",
        "time,bin1_3.5nm,bin2_35nm,bin3_350nm",
        "time,Dp=3.5 [nm],Dp=35 [nm],Dp=350 [nm]",
        ",3.5,35,350",
        "3.5,35,350,",
        "Zeitpunkt,3.5,35,350",
        "when,3.5,35,350",
        "# time,3.5,35,350",
        "Site A\nDate: 2024-03-01\nInlet 2.5 um\ntime,3.5,35,350",
        "time,3.5,35,350\n,#/cm3,#/cm3,#/cm3",
        "diameter,3.5,35,350\ntime,,,",
    ],
)
def test_usual_headings(read, header):
    found = read(header, ROW)
    assert found["diameter_nm"].values == pytest.approx([3.5, 35, 350])
    assert found["dndlogdp"][0].values == pytest.approx([10, 5, 2])
    assert found["time"][0] == NOON


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("time\\Dp (um),0.5,2,10", {}),
        ("time,0.5,2,10\n,um,um,um", {}),
        ("Diameters in µm\ntime,0.5,2,10", {}),
        ("time,0.5,2,10", {"size_unit": "um"}),
        ("time,foo_0.5,foo_2,foo_10", {"size_unit": "um"}),
        ("time,500nm,2000nm,10000nm", {"size_unit": "um"}),
    ],
)
def test_the_unit_of_size(read, header, options):
    assert read(header, ROW, **options)["diameter_nm"].values == pytest.approx([500, 2000, 10_000])


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("time,0.3,1,10", "--size-unit"),
        ("time,abs_370,abs_470,abs_520", "--size-unit"),
        ("time,Bin 1,Bin 2,Bin 3", "no size distribution"),
        ("time,PM1,PM2.5,PM10", "no size distribution"),
        ("time,10-20 nm,20-40 nm,40-80 nm", "--values"),
        ("time,N_10,N_20,N_40", "--values"),
        ("time,mass_10nm,mass_20nm,mass_40nm", "--values"),
        ("time,Bsca_450nm,Bsca_550nm,Bsca_700nm", "--values"),
        ("Volume size distribution\ntime,10,20,40", "volume size distribution"),
        ("Units: cm-3 nm-1\ntime,10,20,40", "cm-3 nm-1"),
        ("Radius (nm)\ntime,10,20,40", "radii"),
        ("time,r_10nm,r_20nm,r_40nm", "radii"),
        ("time,Dp_10_20,Dp_20_40,Dp_40_80", "hyphen"),
        ("dV/dlogDp\ntime,10,20,40", "dv/dlogdp"),
        ("time,3.O,10,20,40", '"3.O" lies among'),
        ("time,10,20,40,8..0", '"8..0" lies among'),
        ("time,10,abc,20,40", '"abc" lies among'),
        ("time,10,,20,40", '"" lies among'),
        ("time,conc_3.O,conc_10,conc_20,conc_40", '"conc_3.O" lies among'),
        ("time,smps_10,smps_20,smps_40,nais_2,nais_4,nais_8", "--variable"),
    ],
)
def test_nothing_is_guessed(read, header, cause):
    with pytest.raises(UserError, match=cause):
        read(header, ROW + ",1" * (header.count(",") - 3))


@pytest.mark.parametrize("heading", ["l.5", "#REF!", ""])
def test_a_doubtful_neighbour_of_the_sizes_is_named(read, heading):
    with pytest.warns(ResultWarning, match=f'"{heading}" was left out'):
        read(f"time,{heading},10,20,40", ROW + ",1")


def test_a_lost_heading_is_refused(read):
    with pytest.raises(UserError, match="more values than the header"):
        read("time,10,20,40", ROW + ",1")


def test_other_columns_are_passed_over(read):
    found = read(",time,RH,10,100,1000,T,PM1,PM2.5,PM10,O3", "0,2024-03-14 12:00,50,10,5,2,280,1,2,3,4")
    assert found["dndlogdp"][0].values == pytest.approx([10, 5, 2])


def test_the_variable_picks_a_set_of_columns(read):
    found = read("time,smps_10,smps_20,smps_40,nais_2,nais_4,nais_8", ROW + ",7,8,9", variable="nais")
    assert found["dndlogdp"][0].values == pytest.approx([7, 8, 9])


@pytest.mark.parametrize(
    ("lines", "factor"),
    [
        (["time,10,20,40,Total", ROW + ",17"], 1 / np.log10(2)),
        (["time,10,20,40,Total", ROW + ",5.12"], 1),
        (["time,dN_10,dN_20,dN_40", ROW], 1 / np.log10(2)),
        (["dN/dlnDp", "time,10,20,40", ROW], np.log(10)),
        (["dN/dlogDp in m^-3", "time,10,20,40", ROW], 1e-6),
        (["DMA inner radius: 0.937 cm", "time,10,20,40", ROW], 1),
        (["dN/dlogDp (m-3)", "time,10,20,40", ROW], 1e-6),
    ],
)
def test_the_quantity_comes_from_the_words_or_the_totals(read, lines, factor):
    assert read(*lines)["dndlogdp"][0].values == pytest.approx(factor * np.array([10, 5, 2]))


def test_totals_that_fit_nothing(read):
    lines = ("time,10,20,40,N_tot", ROW + ",5000")
    with pytest.raises(UserError, match=r"own total.*--values"):
        read(*lines)
    with pytest.warns(ResultWarning, match="own total"):
        read(*lines, values="dndlogdp")


@pytest.mark.parametrize(
    ("headings", "cells", "options"),
    [
        ("Date,Start Time", "14.3.2024,12:00:00", {}),
        ("date,time", "2024-03-14 00:00:00,12:00:00", {}),
        ("date,hour", "2024-03-14,12", {}),
        ("yyyy,mm,dd,hh,mm", "2024,3,14,12,0", {}),
        ("End_date,Start_date", "2024-03-14 13:00,2024-03-14 12:00", {}),
        ("time_utc,time_local", "2024-03-14 04:00,2024-03-14 12:00", {}),
        ("a,b", "2024-03-14 04:00,2024-03-14 12:00", {"time_column": "b"}),
        ("time", "45365.5", {}),
        ("time", "739325.5", {}),
        ("time", "202403141200", {}),
        ("time", "14-Mar-2024 12:00:00", {}),
        ("time", "Thu Mar 14 12:00:00 2024", {}),
        ("unix_time", "1710388800", {"utc_offset_h": 8}),
        ("time", "2024-03-14T12:00:00+08:00", {}),
        ("time", "2024-03-14 12:00:00 UTC+8", {}),
        ("time", "2024-03-14T06:00:00+02:00", {"utc_offset_h": 8}),
        ("Time zone: UTC/GMT +2\ntime", "2024-03-14 06:00", {"utc_offset_h": 8}),
        ("Timezone: -6\ntime", "2024-03-14 12:00", {"utc_offset_h": -6}),
        ("Times are given in UTC+2\ntime", "2024-03-14 12:00", {"utc_offset_h": 2}),
        ("Times are local and not UTC\ntime", "2024-03-14 12:00", {}),
        ("Created time: 2024-05-01 10:00 UTC\ntime", "2024-03-14 12:00", {}),
        ("time", "Thu Mar 14 04:00:00 UTC 2024", {"utc_offset_h": 8}),
        ("Time (UTC+8)", "2024-03-14 12:00", {}),
        ("Time (UTC-5:30)", "2024-03-14 06:30", {"utc_offset_h": 0}),
        ("Time zone: UTC+2\ntime", "2024-03-14 06:00", {"utc_offset_h": 8}),
    ],
)
def test_times_and_zones(read, headings, cells, options):
    assert read(f"{headings},10,20,40", f"{cells},10,5,2", **options)["time"][0] == NOON


@pytest.mark.parametrize(
    ("headings", "cells", "cause"),
    [
        ("DateTimeUTC", "2024-03-14 12:00", "--utc-offset-h"),
        ("UTCtime", "2024-03-14 12:00", "--utc-offset-h"),
        ("All times UTC\ntime", "2024-03-14 12:00", "--utc-offset-h"),
        ("Time (GMT)", "2024-03-14 12:00", "--utc-offset-h"),
        ("# All times are in UTC\ntime", "2024-03-14 12:00", "--utc-offset-h"),
        ("time_a,time_b", "2024-03-14 04:00,2024-03-14 12:00", "--time-column"),
        ("date,time", "2024-03-14,0.5", "no times of day"),
    ],
)
def test_times_that_need_a_word_from_the_user(read, headings, cells, cause):
    with pytest.raises(UserError, match=cause):
        read(f"{headings},10,20,40", *[f"{cells},10,5,2"] * 3)


@pytest.mark.parametrize("separator", [";", "\t", " "])
def test_separators_and_decimal_commas(read, separator):
    found = read(separator.join(["time", "3,5", "35,0", "350,0"]), separator.join(["14.3.2024 12:00", "1,5", "5", "2"]))
    assert found["diameter_nm"].values == pytest.approx([3.5, 35, 350])
    assert found["dndlogdp"][0].values == pytest.approx([1.5, 5, 2])
    assert found["time"][0] == NOON


def test_a_sheet_of_a_workbook(tmp_path):
    table = pd.read_csv(WIDE / "plain.csv", index_col=0, parse_dates=True)
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        table.to_excel(book, sheet_name="SMPS")
        (2 * table).to_excel(book, sheet_name="Twice")
    assert npf.read(tmp_path / "book.xlsx/Twice")["dndlogdp"].values == pytest.approx(2 * table.to_numpy())


def test_a_long_table(read):
    found = read(exports.LONG)
    assert found["diameter_nm"].values == pytest.approx([10, 100, 1000])
    assert found["dndlogdp"].values == pytest.approx(np.array([[10, 5, 2]] * 2))
    with pytest.raises(UserError, match="--values"):
        read(exports.LONG.replace("dN/dlogDp", "value"))
    with pytest.raises(UserError, match="--variable"):
        read(exports.LONG.replace("site", "dNdlogDp_sd"))
    with pytest.raises(UserError, match="one site"):
        read(exports.LONG + "B,2024-03-14 10:00,1,3")


def test_a_long_table_whose_sizes_drift(read):
    rows = [f"2024-03-14 10:0{scan},{size * 1.01**scan},100" for scan in range(3) for size in (10, 20, 40)]
    found = read("time,diameter,dN", *rows)
    assert (found["dndlogdp"] * found["dlogdp"]).sum("diameter_nm").values == pytest.approx([300] * 3)


def long_rows(ending=""):
    return [f"2024-03-14 12:00,{size},5{ending}" for size in (1, 2, 4)]


def test_a_long_table_takes_its_units_from_its_title_or_a_column(read):
    found = read("# Diameters in um", "# dN/dlogDp in 1/m3", "time,diameter,value", *long_rows())
    assert found["diameter_nm"].values == pytest.approx([1000, 2000, 4000])
    assert found["dndlogdp"].values == pytest.approx(5e-6)
    assert read("time,diameter,dNdlogDp,unit", *long_rows(",1/m3"))["dndlogdp"].values == pytest.approx(5e-6)


def test_a_long_table_has_flags_too(read):
    assert read("time,diameter,dNdlogDp,flag", *long_rows(",bad"))["flagged"].item()


@pytest.mark.parametrize(
    ("title", "heading", "good", "bad"),
    [
        ("", "QC", "ok", "Bad"),
        ("", "Status", "No errors", "Flow error"),
        ("", "valid", "1", "0"),
        ("", "is_bad", "False", "True"),
        ("", "flag (0 = good)", "0", "3"),
        ("# Flag: 1 = good; 2 = doubtful", "Flag", "1", "2"),
        ("# Flag can be:\n# 0 = good data\n# 4 = pollution", "flag", "0.0", "4.0"),
        ("TSI NanoScan SMPS Model 3910", "Status", "Filling reservoir; ", "Filling reservoir; Tilt; "),
    ],
)
def test_flags_mark_bad_scans(read, title, heading, good, bad):
    found = read(title, f"time,10,20,40,{heading}", f"{ROW},{good}", f"2024-03-14 12:10,9,4,1,{bad}")
    assert found["flagged"].values.tolist() == [False, True]


def test_codes_without_a_legend_are_named_and_not_guessed(read):
    with pytest.warns(ResultWarning, match='"status" was not applied'):
        found = read("Flag: 0 = good", "time,10,20,40,flag,status", f"{ROW},0,1", "2024-03-14 12:10,9,4,1,0,2")
    assert not found["flagged"].any()


@pytest.mark.parametrize(
    ("header", "temperature_k"),
    [
        ("At standard conditions (20 C and 1 atm)\ntime,10,20,40", 293.15),
        ("time,dNdlogDp_STP_10,dNdlogDp_STP_20,dNdlogDp_STP_40", 273.15),
        ("Not corrected to STP\ntime,10,20,40", None),
    ],
)
def test_standard_conditions(read, header, temperature_k):
    assert read(header, ROW).attrs.get("reference_temperature_k") == temperature_k


def test_headings_mark_ions(read):
    assert read("time,neg_ions_2nm,neg_ions_4nm,neg_ions_8nm", ROW).attrs["spectrum"] == "negative ions"


def test_fill_values_are_gaps(read):
    rows = ["2024-03-14 12:00,999,-1,2", "2024-03-14 12:10,9999.9,9999.9,9999.9"]
    found = read("Missing value: -1", "time,10,20,40", *rows)
    assert found["dndlogdp"].isnull().values.tolist() == [[False, True, False], [True, True, True]]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["site,time,10,20,40", f"A,{ROW}", f"B,{ROW}"], 'sites "A" and "B"'),
        (["time,10,20,40", "2024-03-14 11:00+02:00,9,4,1", ROW], "some have none"),
        (["Dp,2024-03-14 12:00,2024-03-14 12:10", "10,1,2", "20,2,3", "40,4,5"], "Transpose"),
    ],
)
def test_rows_that_are_not_one_series_of_scans(read, lines, cause):
    with pytest.raises(UserError, match=cause):
        read(*lines)
