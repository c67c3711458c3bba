import errno

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pvlib.solarposition import get_solarposition

from tyndall import RunError, UserError
from tyndall.workflows import regimes
from tyndall.workflows.regimes.job.example import write_merra2
from tyndall.workflows.regimes.science.collocation import NO_TIME, OUTSIDE, collocate
from tyndall.workflows.regimes.science.variables import sums

DAY = pd.Timestamp("2021-07-01")
LAT, LON = np.arange(-2, 41, 0.5), np.arange(-180, 180, 0.625)
RECIPE = sums(["HOUR", "ROW", "COLUMN"], {})


def requests(*rows):
    table = pd.DataFrame(rows, columns=["latitude", "longitude", "time", "daily"])
    return table.assign(site="Evora", time=pd.to_datetime(table["time"], format="mixed").dt.as_unit("ns"))


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Fields that say which hour and cell they are."""
    fields = dict(zip(RECIPE, np.meshgrid(np.arange(24), LAT, LON, indexing="ij"), strict=True))
    return write_merra2(tmp_path_factory.mktemp("merra2"), DAY, fields, LAT, LON)


def test_the_cell_and_the_hour_that_hold_the_retrieval(planted, tmp_path):
    asked = requests(
        (38.57, -7.91, "2021-07-01 12:00:00", False),
        (0.2, -0.3, "2021-07-01 12:59:59", False),
        (10.26, 179.9, "2021-07-01 23:45", False),
        (10.0, 350.0, "2021-07-02 00:01", False),
        (41.0, 0.0, "2021-07-01 12:00", False),
    )
    for _ in range(2):  # The second time, from what the first kept.
        found = collocate(asked, [planted], RECIPE, scratch=tmp_path)
        assert found[[*RECIPE]][:3].to_numpy().tolist() == [[12, 38.5, -8.125], [12, 0, 0], [23, 10.5, -180]]
        assert found["gap"].tolist() == ["", "", "", NO_TIME, OUTSIDE]


def test_a_daily_row_gets_the_daytime_mean(planted):
    found = collocate(
        requests((38.57, -7.91, "2021-07-01 12:00", True), (31.4, 120.2, "2021-07-01 12:00", True)), [planted], RECIPE
    )
    stamps = pd.date_range("2021-07-01 00:30", periods=24, freq="h", tz="UTC")
    for hour, place in zip(found["HOUR"], [(38.57, -7.91), (31.4, 120.2)], strict=True):
        assert hour == pytest.approx(
            np.flatnonzero(get_solarposition(stamps, *place)["elevation"] > 10).mean(), abs=1e-5
        )


def test_streams_fills_and_files_of_one_variable(tmp_path):
    lat, lon, ones = np.array([38.0, 38.5]), np.array([-8.125, -7.5]), np.ones((24, 2, 2))
    (tmp_path / "b").mkdir()
    paths = [
        write_merra2(tmp_path, DAY, {"A": value * ones}, lat, lon, stream) for stream, value in ((401, 2), (400, 1))
    ]
    paths.append(
        write_merra2(tmp_path / "b", DAY, {"B": np.where(np.arange(24)[:, None, None] < 12, 5 * ones, 1e15)}, lat, lon)
    )
    asked = requests(
        *[(38.5, -8, f"2021-07-01 {hour}:10", daily) for hour, daily in ((9, False), (15, False), (12, True))]
    )
    found = collocate(asked, paths, sums(["DUCMASS"], {"ducmass": "a*10 + b / 2"}))
    assert found["DUCMASS"][0] == 22.5 and found["gap"].tolist() == ["", NO_TIME, NO_TIME]
    with pytest.raises(UserError, match="No file of the fields has C"):
        collocate(asked, paths, sums(["A", "B", "C"], {}))


def test_another_models_layout(tmp_path):
    time = pd.date_range(DAY, periods=16, freq="3h")
    latitude = np.arange(45, 30, -0.75)
    longitude = np.arange(0, 360, 0.75)
    values = np.arange(16.0)[:, None, None] + 100 * longitude[:, None] + 0 * latitude
    coordinates = {"valid_time": time, "longitude": longitude, "latitude": latitude}
    xr.Dataset({"aermsssu": (list(coordinates), values)}, coordinates).to_netcdf(tmp_path / "cams.nc")
    asked = requests((38.57, -7.6, "2021-07-01 13:29", False), (38.57, -7.6, "2021-07-01 13:31", False))
    found = collocate(asked, [tmp_path / "cams.nc"], sums(["SO4CMASS"], {"SO4CMASS": "aermsssu"}))
    assert found["SO4CMASS"].tolist() == [35_254, 35_255]


@pytest.mark.parametrize(
    ("name", "head"),
    [
        ("evora_2021.csv", "time,DUCMASS\n"),
        (
            "g4.Evora.csv",
            'Title:,"A"\nFill Value (mean_DUCMASS):, 1e15\n\ntime, mean_M2T1NXAER_5_12_4_DUCMASS\n',
        ),
        ("point.csv", "param_short_name,DUCMASS\nundef,1e15\nlat,38.5\nlon,-8.125\n\nTimestamp (UTC),Data\n"),
    ],
)
def test_site_series(tmp_path, name, head):
    (tmp_path / name).write_text(
        head + "2021-07-01 11:30:00,1e-4\n2021-07-01 12:30:00,2e-4\n2021-07-01 13:30:00,1e15\n"
    )
    asked = requests((38.57, -7.91, "2021-07-01 12:10", False), (38.57, -7.91, "2021-07-01 13:10", False))
    found = collocate(asked, [tmp_path / name], sums(["DUCMASS"], {}))
    assert found["DUCMASS"][0] == 2e-4 and found["gap"].tolist() == ["", NO_TIME]


def test_real_merra2_files(data):
    folder = data / "regimes" / "merra2"
    with pytest.raises(UserError, match="monthly"):
        regimes.open_fields(next(folder.glob("*tavgM*")))
    path = next(folder.glob("*subsetted*"))
    found = collocate(
        requests((26.51, 80.23, "2023-01-01 06:55", False), (38.5, -8, "2023-01-01 12:00", False)),
        [path],
        sums(["TOTEXTTAU"], {}),
    )
    with xr.open_dataset(path) as stored:
        assert found["TOTEXTTAU"][0] == stored["TOTEXTTAU"].sel(time="2023-01-01 06:30", lat=26.5, lon=80.0)
    assert found["gap"][1] == OUTSIDE
    asked = requests((0, 0, "2021-01-01 01:05", False), (0, 0, "2021-07-01 12:00", False)).assign(site="LSST")
    found = collocate(asked, list(folder.glob("*lsst*")), sums(["TOTANGSTR"], {}))
    assert found["TOTANGSTR"][0] == 1.1980942 and found["gap"][1] == NO_TIME


@pytest.mark.parametrize(
    "fault", [OSError(errno.EIO, "Input/output error"), OSError(-61, "NetCDF: Memory allocation (malloc) failure")]
)
def test_a_sound_file_is_not_left_out_when_the_machine_fails(planted, monkeypatch, fault):
    def failing(*_, **__):
        raise fault

    monkeypatch.setattr(xr, "open_dataset", failing)
    with pytest.raises(RunError, match="just now"):
        collocate(requests((38.57, -7.91, "2021-07-01 10:00", False)), [planted], RECIPE)
