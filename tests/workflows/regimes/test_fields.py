"""Pairing retrievals with a model's fields, from grids and from series."""

import errno

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pvlib.solarposition import get_solarposition

from tests.project import journalled
from tests.workflows.regimes.saving import write_text, write_workbook, write_zip
from tyndall import RunError, UserError
from tyndall.workflows import regimes
from tyndall.workflows.regimes.job.example import write_merra2
from tyndall.workflows.regimes.job.pairing import NO_TIME, OUTSIDE, collocate
from tyndall.workflows.regimes.science.collocation import cell_of
from tyndall.workflows.regimes.science.variables import parse_sums

DAY = pd.Timestamp("2021-07-01")
EVORA = (38.57, -7.91)
TAIHU = (31.4, 120.2)
PLANTED = parse_sums(["HOUR", "LATITUDE", "LONGITUDE"], {})
DUST = parse_sums(["DUCMASS"], {})


def retrieval(place, time, daily=False, site="Evora"):
    latitude, longitude = place
    return {
        "site": site,
        "latitude": latitude,
        "longitude": longitude,
        "time": pd.Timestamp(time),
        "daily": daily,
    }


def table(*retrievals):
    return pd.DataFrame(retrievals).astype({"time": "datetime64[ns]"})


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Fields that say which hour and cell they are."""
    lat = np.arange(-2, 41, 0.5)
    lon = np.arange(-180, 180, 0.625)
    hour, latitude, longitude = np.meshgrid(np.arange(24), lat, lon, indexing="ij")
    fields = {"HOUR": hour, "LATITUDE": latitude, "LONGITUDE": longitude}
    return write_merra2(tmp_path_factory.mktemp("merra2"), DAY, fields, lat, lon)


def test_the_cell_and_the_hour_that_hold_the_retrieval(planted, tmp_path):
    asked = table(
        retrieval(EVORA, "2021-07-01 12:00:00"),
        retrieval((0.2, -0.3), "2021-07-01 12:59:59"),
        retrieval((10.26, 179.9), "2021-07-01 23:45"),
        retrieval((10.0, 350.0), "2021-07-02 00:01"),
        retrieval((41.0, 0.0), "2021-07-01 12:00"),
    )
    for _ in range(2):  # The second time, from what the first kept.
        found = collocate(asked, [planted], PLANTED, journalled(tmp_path / "calls"))
        assert found["HOUR"][:3].tolist() == [12, 12, 23]
        assert found["LATITUDE"][:3].tolist() == [38.5, 0, 10.5]
        assert found["LONGITUDE"][:3].tolist() == [-8.125, 0, -180]
        assert found["gap"].tolist() == ["", "", "", NO_TIME, OUTSIDE]


@pytest.mark.parametrize("place", [EVORA, TAIHU])
def test_a_daily_row_gets_the_daytime_mean(planted, place):
    found = collocate(table(retrieval(place, "2021-07-01 12:00", daily=True)), [planted], PLANTED)
    stamps = pd.date_range("2021-07-01 00:30", periods=24, freq="h", tz="UTC")
    daytime_hours = np.flatnonzero(get_solarposition(stamps, *place)["elevation"] > 10)
    assert found["HOUR"].item() == pytest.approx(daytime_hours.mean(), abs=1e-5)


def test_streams_fills_and_files_of_one_variable(tmp_path):
    lat = np.array([38.0, 38.5])
    lon = np.array([-8.125, -7.5])
    ones = np.ones((24, 2, 2))
    filled_after_noon = 5 * ones
    filled_after_noon[12:] = 1e15
    (tmp_path / "b").mkdir()
    paths = [
        write_merra2(tmp_path, DAY, {"A": 2 * ones}, lat, lon, stream=401),
        write_merra2(tmp_path, DAY, {"A": ones}, lat, lon, stream=400),
        write_merra2(tmp_path / "b", DAY, {"B": filled_after_noon}, lat, lon),
    ]
    asked = table(
        retrieval((38.5, -8), "2021-07-01 09:10"),
        retrieval((38.5, -8), "2021-07-01 15:10"),
        retrieval((38.5, -8), "2021-07-01 12:10", daily=True),
    )
    found = collocate(asked, paths, parse_sums(["DUCMASS"], {"ducmass": "a*10 + b / 2"}))
    assert found["DUCMASS"][0] == 22.5
    assert found["gap"].tolist() == ["", NO_TIME, NO_TIME]
    with pytest.raises(UserError, match="No file of the fields has C"):
        collocate(asked, paths, parse_sums(["A", "B", "C"], {}))


@pytest.mark.parametrize("formula", ["a - b", "a / 0", "2 * a", "a +"])
def test_a_formula_that_is_no_sum_is_refused(formula):
    with pytest.raises(UserError, match="must be variables joined by"):
        parse_sums(["DUCMASS"], {"DUCMASS": formula})


def test_another_models_layout(tmp_path):
    """Three-hourly, with falling latitudes, longitudes from 0 to 360, and its axes swapped."""
    coordinates = {
        "valid_time": pd.date_range(DAY, periods=16, freq="3h"),
        "longitude": np.arange(0, 360, 0.75),
        "latitude": np.arange(45, 30, -0.75),
    }
    step, longitude, _ = np.meshgrid(
        np.arange(16.0),
        coordinates["longitude"],
        coordinates["latitude"],
        indexing="ij",
    )
    path = tmp_path / "cams.nc"
    xr.DataArray(100 * longitude + step, coordinates, name="aermsssu").to_netcdf(path)
    asked = table(
        retrieval((38.57, -7.6), "2021-07-01 13:29"),
        retrieval((38.57, -7.6), "2021-07-01 13:31"),
    )
    found = collocate(asked, [path], parse_sums(["SO4CMASS"], {"SO4CMASS": "aermsssu"}))
    assert found["SO4CMASS"].tolist() == [35_254, 35_255]


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("evora_2021.csv", "time,DUCMASS\n"),
        (
            "g4.Evora.csv",
            'Title:,"A"\nFill Value (mean_DUCMASS):, 1e15\n\ntime, mean_M2T1NXAER_5_12_4_DUCMASS\n',
        ),
        (
            "point.csv",
            "param_short_name,DUCMASS\nundef,1e15\nlat,38.5\nlon,-8.125\n\nTimestamp (UTC),Data\n",
        ),
    ],
)
def test_site_series(tmp_path, name, header):
    rows = "2021-07-01 11:30:00,1e-4\n2021-07-01 12:30:00,2e-4\n2021-07-01 13:30:00,1e15\n"
    (tmp_path / name).write_text(header + rows)
    asked = table(retrieval(EVORA, "2021-07-01 12:10"), retrieval(EVORA, "2021-07-01 13:10"))
    found = collocate(asked, [tmp_path / name], DUST)
    assert found["DUCMASS"][0] == 2e-4
    assert found["gap"].tolist() == ["", NO_TIME]


def test_a_series_of_several_sites(tmp_path):
    path = tmp_path / "fields.csv"
    path.write_text("site,time,DUCMASS\nTAIHU,2021-07-01 12:30,1\nevora,2021-07-01 12:30,2\n")
    asked = table(
        retrieval(EVORA, "2021-07-01 12:10"),
        retrieval(TAIHU, "2021-07-01 12:10", site="Taihu"),
        retrieval((0, 0), "2021-07-01 12:10", site="Elsewhere"),
    )
    found = collocate(asked, [path], DUST)
    assert found["DUCMASS"][:2].tolist() == [2, 1]
    assert found["gap"].tolist() == ["", "", OUTSIDE]


def test_series_in_a_zip_file_and_a_workbook(tmp_path):
    members = {"Evora.csv": "time,DUCMASS\n2021-07-01 12:30,1\n", "Taihu.csv": "time,DUCMASS\n2021-07-01 12:30,2\n"}
    paths = [
        write_zip(tmp_path / "series.zip", members),
        write_workbook(tmp_path / "Mongu.xlsx", Sheet1=[["time", "DUCMASS"], ["2021-07-01 12:30", 3]]),
    ]
    asked = table(*(retrieval((0, 0), "2021-07-01 12:10", site=site) for site in ("Evora", "Taihu", "Mongu")))
    assert collocate(asked, paths, DUST, journalled(tmp_path / "calls"))["DUCMASS"].tolist() == [1, 2, 3]


def test_a_series_is_not_paired_by_its_name_with_a_site_far_from_its_point(tmp_path):
    title = "param_short_name,DUCMASS\nlat,38.5\nlon,8.125\n\n"
    path = write_text(tmp_path / "Evora.csv", title, "Timestamp (UTC),Data\n2021-07-01 12:30,1\n")
    assert collocate(table(retrieval(EVORA, "2021-07-01 12:10")), [path], DUST)["gap"].tolist() == [OUTSIDE]


def test_a_packed_grid_is_to_be_unpacked(cases, tmp_path):
    path = write_zip(tmp_path / "cams.zip", {"data.nc": (cases / "grid_gap" / "control.nc").read_bytes()})
    with pytest.raises(UserError, match="Unpack it"):
        collocate(table(retrieval(EVORA, "2020-06-01 12:10")), [path], DUST)


@pytest.mark.parametrize("name", ["control.nc", "sorted_0_360.nc"])
def test_a_subset_across_greenwich_holds_only_its_own_sites(cases, name):
    asked = pd.read_csv(cases / "grid_gap" / "sites.csv").astype({"time": "datetime64[ns]"})
    found = collocate(asked, [cases / "grid_gap" / name], DUST)
    with xr.open_dataset(cases / "grid_gap" / "control.nc") as control:
        granada = control["DUCMASS"].sel(time="2020-06-01 12:00", lat=37.5, lon=-3.75).item()
    assert found["gap"].tolist() == ["", OUTSIDE, OUTSIDE]
    assert found["DUCMASS"][0] == granada


@pytest.mark.parametrize(
    ("centres", "positions", "cells"),
    [
        pytest.param([-180, -179, 178, 179], [179.7, -178.6, -178.4, 0], [0, 1, -1, -1], id="date line"),
        pytest.param([0, 1, 2, 4, 5], [2.4, 3, 3.6], [2, -1, 3], id="a missing column"),
        pytest.param([0, 1, 2, 8, 14, 15], [8.2, 9, 6], [3, -1, -1], id="an island"),
        pytest.param([-8, 120], [-7.8, 30, 120.2], [0, -1, 1], id="two far cells"),
        pytest.param([0, 1, 2.2, 3.6, 5.2], [1.55, 2.95, 4.35, 6.1], [1, 3, 3, -1], id="stretched"),
        pytest.param(range(0, 361, 5), [0, 357.4, 182], [0, 71, 36], id="0 again as 360"),
    ],
)
def test_the_cells_of_an_uneven_axis(centres, positions, cells):
    found = cell_of(np.array(centres), np.array(positions), lone_width=0.625, periodic=True)
    assert found.tolist() == cells


def test_real_monthly_means_are_refused(data):
    with pytest.raises(UserError, match="monthly"):
        regimes.open_fields(next(data.glob("regimes/merra2/*tavgM*")))


def test_a_real_subset(data):
    path = next(data.glob("regimes/merra2/*subsetted*"))
    asked = table(
        retrieval((26.51, 80.23), "2023-01-01 06:55"),
        retrieval((38.5, -8), "2023-01-01 12:00"),
    )
    found = collocate(asked, [path], parse_sums(["TOTEXTTAU"], {}))
    with xr.open_dataset(path) as stored:
        expected = stored["TOTEXTTAU"].sel(time="2023-01-01 06:30", lat=26.5, lon=80.0).item()
    assert found["TOTEXTTAU"][0] == expected
    assert found["gap"][1] == OUTSIDE


def test_a_real_series_with_a_gap(data):
    asked = table(
        retrieval((0, 0), "2021-01-01 01:05", site="LSST"),
        retrieval((0, 0), "2021-07-01 12:00", site="LSST"),
    )
    paths = list(data.glob("regimes/merra2/*lsst*"))
    found = collocate(asked, paths, parse_sums(["TOTANGSTR"], {}))
    assert found["TOTANGSTR"][0] == 1.1980942
    assert found["gap"][1] == NO_TIME


@pytest.mark.parametrize(
    "fault",
    [
        OSError(errno.EIO, "Input/output error"),
        OSError(-61, "NetCDF: Memory allocation (malloc) failure"),
    ],
)
def test_a_sound_file_is_not_left_out_when_the_machine_fails(planted, monkeypatch, fault):
    def failing(*_, **__):
        raise fault

    monkeypatch.setattr(xr, "open_dataset", failing)
    with pytest.raises(RunError, match="just now"):
        collocate(table(retrieval(EVORA, "2021-07-01 10:00")), [planted], PLANTED)
