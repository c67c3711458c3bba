"""Site series, saved regimes and tables of indices, as people save them."""

import datetime

import pandas as pd
import pytest

from tests.workflows.regimes.saving import write_text, write_workbook
from tyndall import UserError
from tyndall.io.indices import read_index_tables
from tyndall.workflows import regimes
from tyndall.workflows.regimes.io.saved_regimes import load_regimes

TIMES = [pd.Timestamp("2021-07-13 11:30"), pd.Timestamp("2021-07-13 12:30")]
ROWS = "2021-07-13 11:30,1e-4\n2021-07-13 12:30,2e-4\n"


def giovanni_point(variable, rows=ROWS, lat=38.5, unit="kg m-2"):
    return f"param_short_name,{variable}\nunit,{unit}\nlat,{lat}\nlon,-8.125\n\nTimestamp (UTC),Data\n{rows}"


@pytest.mark.parametrize(
    "text",
    [
        "time,DUCMASS\nUTC,kg m-2\n" + ROWS,
        "time,DUCMASS (kg/m²)\n" + ROWS,
        "time,DUCMASS\n" + ROWS + "Mean,1.5e-4\n",
        "time,DUCMASS\n" + ROWS.replace("\n", "\ntime,DUCMASS\n", 1),
        "time,DUCMASS\n" + ROWS + "time,DUCMASS\n" + ROWS,
        "date;time;DUCMASS\n13.07.2021;11:30;0,0001\n13.07.2021;12:30;0,0002\n",
        "time,DUCMASS\n2021-07-13T13:30+02:00,1e-4\n2021-07-13T14:30+02:00,2e-4\n",
        "time,DUCMASS\n44390.47916667,1e-4\n44390.52083333,2e-4\n",
        "Date,2024-01-01\ntime,DUCMASS\n" + ROWS,
        giovanni_point("DUCMASS"),
    ],
)
def test_spellings_of_one_series(tmp_path, text):
    series = regimes.read_series(write_text(tmp_path / "a.csv", text))
    assert series["time"].tolist() == TIMES
    assert series["DUCMASS"].tolist() == [1e-4, 2e-4]


def test_a_series_on_a_sheet(tmp_path):
    rows = [["time", "DUCMASS"], [datetime.datetime(2021, 7, 13, 11, 30), 1e-4]]
    book = write_workbook(tmp_path / "fields.xlsx", notes=[["From MERRA-2"]], Evora=rows)
    assert regimes.read_series(book / "Evora").to_dict("list") == {"time": TIMES[:1], "DUCMASS": [1e-4]}


def test_joined_series_each_keep_their_variable(tmp_path):
    black_carbon = giovanni_point("BCCMASS", "2021-07-13 12:30,5e-6\n")
    series = regimes.read_series(write_text(tmp_path / "a.csv", giovanni_point("DUCMASS"), black_carbon))
    assert series["DUCMASS"].tolist() == [1e-4, 2e-4]
    assert series["BCCMASS"].fillna(0).tolist() == [0, 5e-6]
    assert series.attrs == {"lat": 38.5, "lon": -8.125}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,DUCMASS\nUTC,g m-2\n" + ROWS, 'in "g m-2"'),
        ("time,DUCMASS [mg/m2]\n" + ROWS, 'in "mg/m2"'),
        (giovanni_point("DUCMASS", unit="g m-2"), 'in "g m-2"'),
        (giovanni_point("DUCMASS") + giovanni_point("DUCMASS", lat=12), "several points"),
        ("time,lat,DUCMASS\n2021-07-13 11:30,38,1\n2021-07-13 11:30,38.5,2\n", "different values"),
        ("time (local),DUCMASS\n" + ROWS, "needs a column time, in UTC"),
    ],
)
def test_a_doubtful_series_is_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        regimes.read_series(write_text(tmp_path / "a.csv", text))


def test_regimes_on_a_sheet_with_units_and_a_total(simulated, tmp_path):
    saved = pd.read_csv(simulated / "regimes.csv")
    units = ["nm" if name.startswith("wavelength") else "-" for name in saved]
    rows = [list(saved), units, *saved.to_numpy().tolist(), ["Total", None, int(saved["count"].sum())]]
    book = write_workbook(tmp_path / "book.xlsx", notes=[["Iberia"]], regimes=rows)
    pd.testing.assert_frame_equal(load_regimes(book / "regimes"), load_regimes(simulated / "regimes.csv"))

    units[saved.columns.get_loc("ssa_440")] = "%"
    with pytest.raises(UserError, match='"ssa_440" is in "%"'):
        load_regimes(write_workbook(tmp_path / "percent.xlsx", regimes=rows))


@pytest.mark.parametrize(
    "text",
    [
        "wavelength,n,k\nµm,-,-\n10,2.57,0.5\n",
        "wavelength_um,n,k\num,-,-\n10,2.57,0.5\nMean,2.57,0.5\n",
        'Wavelength (nm),n,k\n"10,000.0",2.57,0.5\n',
        "λ [Å];Real part;Imaginary part\n100000;2,57;0,5\n",
        "Wavenumber (cm⁻¹),k,n\n1000,0.5,2.57\n",
        "wavenumber,n,k\ncm-1,-,-\n1000,2.57,0.5\n",
        "Energy (eV),n,k\n0.1239842,2.57,0.5\n",
        "wavelength_um,energy_ev,n,k\n10,0.12,2.57,0.5\n",
    ],
)
def test_spellings_of_one_index(tmp_path, text):
    table = read_index_tables(write_text(tmp_path / "a.csv", text))[None]
    assert table.wavelength_nm == pytest.approx([10_000], rel=1e-7)
    assert table.index.tolist() == [2.57 + 0.5j]


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("wavelength_nm,n,k*1000", "needs the columns n and k"),
        ("wavelength_nm,n²,k", "needs the columns n and k"),
        ("wavelength_nm,n,k\nnm,-,%", 'is in "%"'),
        ("wavelength_nm,n,k\num,-,-", 'is in "um"'),
        ("wavelength_nm,n,k\nnm,-,1/cm", 'is in "1/cm"'),
        ("", "needs a header"),
    ],
)
def test_an_index_in_another_unit_is_refused(tmp_path, header, message):
    with pytest.raises(UserError, match=message):
        read_index_tables(write_text(tmp_path / "a.csv", header, "\n500,2,1\n"))
