"""AERONET downloads as people keep them: zipped, joined, or saved by a spreadsheet."""

import datetime
import gzip
import logging

import pandas as pd
import pytest

from tests.workflows.regimes.saving import write_text, write_workbook, write_zip
from tyndall import UserError
from tyndall.workflows import regimes
from tyndall.workflows.regimes.job import blocks

HEADINGS = [
    "Site",
    "Date(dd:mm:yyyy)",
    "Time(hh:mm:ss)",
    "Single_Scattering_Albedo[440nm]",
    "Single_Scattering_Albedo[675nm]",
    "Latitude(Degrees)",
    "Longitude(Degrees)",
    "Level",
]
HEADER = ",".join(HEADINGS) + "\n"


def version3(site, header=HEADER, averaging="All Points", rows=2):
    title = f"AERONET Version 3\n{site}\nVersion 3: Almucantar Level 2.0 Inversion\n{averaging},Contact\n"
    lines = [f"{site},0{day + 1}:07:2020,09:15:00,0.91,0.82,38.5,-7.9,lev20\n" for day in range(rows)]
    return title + header + "".join(lines)


def version2_daily(site, latitude):
    return (
        f"21:03:2005,Locations={site},long=8.4,lat={latitude},elev=140,Nmeas=2\n"
        "Level 2.0 Almucantar Retrievals, Version 2\n"
        "Combined Dubovik Retrievals,DAILY AVERAGES\n"
        "Date(dd-mm-yyyy),Time(hh:mm:ss),AOT_443,AOT_440,SSA440-T,N[AOT_443],N[AOT_440],N[SSA440-T],DATA_TYPE\n"
        "23:03:2005,00:00:00,0.5,-9999.,0.93,4,0,2,Level 2.0\n"
    )


@pytest.mark.parametrize("name", ["downloads", "both.all"])
def test_two_downloads_give_both_sites(cases, name):
    table = regimes.read_aeronet(cases / "aeronet" / name)
    assert table["site"].value_counts().to_dict() == {"Site_A": 8, "Site_B": 8}
    assert table["ssa_440"][0] == 0.9513


def test_joined_downloads_each_keep_their_own_columns_and_averaging(tmp_path):
    swapped = HEADER.replace("440", "*").replace("675", "440").replace("*", "675")
    path = write_text(
        tmp_path / "joined.all",
        version3("A"),
        version3("B", swapped),
        version3("Empty", rows=0),
        version3("C", averaging="Daily Averages").replace(",", ";"),
    )
    by_site = regimes.read_aeronet(path).groupby("site")
    assert by_site.size().to_dict() == {"A": 2, "B": 2, "C": 2}
    assert by_site["ssa_440"].max().tolist() == [0.91, 0.82, 0.91]
    assert by_site["daily"].any().tolist() == [False, False, True]


def test_joined_downloads_of_one_site(tmp_path):
    path = write_text(tmp_path / "joined.all", version3("A"), version3("A").replace("2020", "2021"))
    assert regimes.read_aeronet(path)["time"].dt.year.tolist() == [2020, 2020, 2021, 2021]


def test_joined_version2_downloads_keep_their_own_sites(tmp_path):
    write_text(tmp_path / "a.dubovikday", version2_daily("North", 49.1), version2_daily("South", 12.0))
    table = regimes.read_aeronet(tmp_path).set_index("site")
    assert table["latitude"].to_dict() == {"North": 49.1, "South": 12.0}
    assert table["n_ssa_440"].tolist() == [2, 2]
    assert table["n_sun_aod_440"].tolist() == [4, 4]


@pytest.mark.slow
def test_real_downloads_joined_are_the_same_as_apart(aeronet, tmp_path):
    paths = [
        *aeronet.glob("variants/*"),
        *aeronet.glob("other_lev20_daily/*Casablanca*"),
        *aeronet.glob("iberia_lev20_daily/*SAGRES*"),
        *aeronet.glob("sao_paulo_lev15_points/*"),
    ]
    with (tmp_path / "joined.all").open("wb") as joined:
        for path in paths:
            content = path.read_bytes()
            joined.write(gzip.decompress(content) if path.suffix == ".gz" else content)
    pd.testing.assert_frame_equal(regimes.read_aeronet(tmp_path), regimes.read_aeronet(paths))


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (version3("A"), version3("B").replace("0.82", "x"), "joined.all, line 13:"),
        (version3("A")[:-22] + "\n", version3("B"), "joined.all, line 7: the row is cut off"),
        (version3("A"), version3("B").replace("Almucantar", "AOD"), r"joined.all \(from line 8\) is a direct-sun"),
        (version3("A", header=""), version3("B"), "joined.all, line 5: this row has no header"),
    ],
    ids=["no number", "cut off", "direct sun", "first header lost"],
)
def test_a_fault_is_named_by_its_line_in_the_joined_file(tmp_path, first, second, message):
    with pytest.raises(UserError, match=message):
        regimes.read_aeronet(write_text(tmp_path / "joined.all", first, second))


def test_a_zip_with_several_members(tmp_path, caplog):
    members = {"a.all": version3("A"), "more/b.ssa": version3("B"), "policy.pdf": "%PDF"}
    path = write_zip(tmp_path / "downloads.zip", members)
    with caplog.at_level(logging.INFO, "tyndall"):
        assert regimes.read_aeronet(tmp_path)["site"].tolist() == ["A", "A", "B", "B"]
    assert "policy.pdf" in caplog.text
    assert regimes.read_aeronet(path / "a.all")["site"].tolist() == ["A", "A"]
    assert blocks.read(None, {}, path)["site"].tolist() == ["A", "A", "B", "B"]


@pytest.mark.parametrize("date", ["01:07:2020", datetime.datetime(2020, 7, 1), 44013])
def test_a_workbook(tmp_path, date):
    row = ["Evora", date, datetime.time(9, 15), 0.91, -999, 38.5, -7.9, "lev20"]
    write_workbook(tmp_path / "evora.xlsx", data=[["AERONET Version 3"], HEADINGS, row, ["Mean", None, None, 0.91]])
    table = regimes.read_aeronet(tmp_path)
    assert table["time"].tolist() == [pd.Timestamp("2020-07-01 09:15")]
    assert table["ssa_440"].tolist() == [0.91]


def test_a_units_row_must_agree(tmp_path):
    path = write_text(tmp_path / "a.all", version3("A", HEADER + ",,UTC,-,-,degrees,degrees,\n"))
    assert regimes.read_aeronet(path)["latitude"].tolist() == [38.5, 38.5]
    write_text(path, version3("A", HEADER + ",,UTC,%,%,degrees,degrees,\n"))
    with pytest.raises(UserError, match='is in "%"'):
        regimes.read_aeronet(path)


def test_a_row_without_its_time_is_not_put_at_midnight(tmp_path):
    path = write_text(tmp_path / "a.all", version3("A").replace("09:15:00", ""))
    with pytest.raises(UserError, match=r"line 6: .* not a time of day"):
        regimes.read_aeronet(path)


def test_monthly_means_are_refused(tmp_path):
    with pytest.raises(UserError, match="monthly means"):
        regimes.read_aeronet(write_text(tmp_path / "a.all", version3("A", averaging="Monthly Averages")))
