import json
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from tests.workflows.npf import samples
from tyndall import UserError
from tyndall.workflows import npf
from tyndall.workflows.npf.io import files, nasa_ames
from tyndall.workflows.npf.science.describe import describe_days
from tyndall.workflows.npf.science.settings import DaySettings, ReadSettings

CASES = Path(__file__).parents[2] / "data/cases/npf"
MOUNTAIN = CASES / "ebas_stp/mountain.nas"
MOUNTAIN_AIR = {"temperature_k": 265, "pressure_pa": 65_000}
AMBIENT_PER_STANDARD = (65_000 / 101_325) * (273.15 / 265)


def edited(path, source, *changes):
    text = source.read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    path.write_text(text)
    return path


def sink(path):
    [rows] = files.local_rows(path, ReadSettings(**MOUNTAIN_AIR))
    return rows["condensation_sink_per_s"][0]


def test_only_the_row_with_no_invalid_flag_is_kept():
    found = npf.read(CASES / "ebas_flags/flags.nas")["dndlogdp"]
    assert found.notnull().sum("diameter_nm").values.tolist() == [4] + [0] * 8


def test_variables_inherit_the_statistic_of_the_header():
    assert (npf.read(CASES / "ebas_header_statistic/inherited.nas")["dndlogdp"] == 1000).all()
    with pytest.raises(UserError, match=r"no mean .* but percentile:15\.87"):
        npf.read(CASES / "ebas_header_statistic/percentile_only.nas")


def test_a_sink_is_of_the_ambient_concentration():
    assert sink(MOUNTAIN) == pytest.approx(0.00711, abs=5e-6)


@pytest.mark.parametrize(
    ("changes", "factor"),
    [
        ([("273.15 K", "ambient"), ("1013.25 hPa", "ambient")], 1),
        ([("273.15 K", "293.15K")], AMBIENT_PER_STANDARD * 293.15 / 273.15),
        ([("Volume std.", "Other")], AMBIENT_PER_STANDARD),
        ([("Volume std. temperature: 273.15 K", "Data level: 1"), ("Volume std.", "Other")], 1),
        ([(" nm\n", " nm, Volume std. temperature=ambient, Volume std. pressure=ambient\n")], 1),
    ],
)
def test_the_volume_is_as_stated_or_else_that_of_the_level(tmp_path, changes, factor):
    assert sink(edited(tmp_path / "a.nas", MOUNTAIN, *changes)) == pytest.approx(0.01075 * factor, rel=5e-4)


def test_formation_rates_are_those_of_the_same_air_in_ambient_volumes(tmp_path):
    ambient = xr.load_dataset(CASES / "netcdf/one_variable.nc")
    standard = ambient.copy(deep=True)
    standard["neg_particles"] /= AMBIENT_PER_STANDARD
    standard["neg_particles"].attrs = ambient["neg_particles"].attrs | {"units": "cm-3 STP"}
    settings = DaySettings(utc_offset_h=8, **MOUNTAIN_AIR)
    rates = []
    for stored in (ambient, standard):
        stored.to_netcdf(tmp_path / "a.nc")
        [rows] = files.local_rows(tmp_path / "a.nc", settings)
        rates.append(describe_days(settings, rows)["formation_rate_per_cm3_s"].item())
    assert rates[1] == pytest.approx(rates[0], rel=1e-3)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (("D=10 nm", "D=1O nm"), "needs a unit and a size"),
        (("1/cm3, D=10 nm", "ug/m3, D=10 nm"), "needs a unit and a size"),
        (("273.15 K", "cold"), r"Volume std\. temperature"),
        (("1001.00 1001.00 0.0", "1001.00 0.0"), "line 48: the row does not have"),
    ],
)
def test_a_fault_is_named(tmp_path, change, cause):
    with pytest.raises(UserError, match=cause):
        npf.read(edited(tmp_path / "a.nas", MOUNTAIN, change))


def test_two_files_that_were_joined_are_refused(tmp_path):
    (tmp_path / "a.nas").write_text(samples.ebas() * 2)
    with pytest.raises(UserError, match="line"):
        npf.read(tmp_path / "a.nas")


def test_the_real_layout_parses_to_its_last_row(real):
    [path] = real.glob("raw/ebas/*")
    header = nasa_ames.read_header(path)
    stored = np.concatenate([rows.stored for rows in nasa_ames.read_rows(path, header)])
    np.testing.assert_allclose(stored, np.loadtxt(path, skiprows=52, encoding="latin-1")[:, 1:])


def test_netcdf_gives_its_means():
    stored = xr.load_dataset(CASES / "netcdf/ebas.nc")
    found = npf.read(CASES / "netcdf/ebas.nc", utc_offset_h=0)
    np.testing.assert_allclose(found["dndlogdp"], stored["particle_number_size_distribution_amean"].T)
    assert found["time"][0] == np.datetime64("2024-03-14T00:30")
    assert found["dndlogdp"].attrs["long_name"] == "dN/dlog10(Dp)"


@pytest.mark.parametrize("layout", ["2018", "ebas-io 4.7"])
def test_netcdf_flags_place_and_volume(tmp_path, layout):
    flags = np.zeros((3, 2, 4), np.int32)
    flags[1, :, 1] = [640, 456]
    flags[:, 0, 2] = 640
    flags[:, :, 3] = [456, 100]
    name = "particle_number_size_distribution_amean"
    if layout == "2018":
        size = "D"
        quality = f"{name}_qc"
        attributes = {"ebas_metadata": json.dumps({"Station longitude": 24.3, "Volume std. pressure": "1000 hPa"})}
    else:
        size = "d_D"
        quality = f"qc_{name}"
        name = f"v_{name}"
        attributes = {"ebas_station_longitude": 24.3, "ebas_volume_std_pressure": "1000 hPa"}
    variables = {
        name: ((size, "time"), np.full((3, 4), 7.0), {"units": "1/cm3", "ancillary_variables": quality}),
        quality: ((size, "flags", "time"), flags, {"_FillValue": 0}),
    }
    coordinates = {size: [10.0, 20, 40], "time": ("time", np.arange(4) / 24, {"units": "days since 2020-01-01"})}
    xr.Dataset(variables, coordinates, attributes).to_netcdf(tmp_path / "a.nc")

    [scans] = files.local_scans(tmp_path / "a.nc", ReadSettings())
    assert np.argwhere(np.isnan(scans.dndlogdp)).tolist() == [[1, 1]]
    assert scans.time[0] == np.datetime64("2020-01-01T02:00")
    assert scans.reference_pressure_pa == 100_000
    assert scans.diameter_nm.tolist() == [10, 20, 40]
