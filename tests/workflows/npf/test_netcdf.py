import gzip
import zipfile
from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from tyndall import ResultWarning, UserError
from tyndall.workflows import npf
from tyndall.workflows.npf.io import files, netcdf
from tyndall.workflows.npf.science.describe import describe_days
from tyndall.workflows.npf.science.settings import DaySettings, ReadSettings

CASES = Path(__file__).parents[2] / "data/cases/npf"
NAIS = CASES / "netcdf/NAIS_20240314.nc"
SIZES_NM = np.array([10.0, 100.0, 1000.0])


def dataset():
    """Four hourly scans of 1000 per cm3 in each of three decades."""
    values = (("time", "diameter"), np.full((4, 3), 1000.0), {"units": "cm-3", "long_name": "dN/dlogDp"})
    coordinates = {
        "time": ("time", np.arange(4.0), {"units": "hours since 2024-05-01 12:00:00"}),
        "diameter": ("diameter", SIZES_NM, {"units": "nm"}),
    }
    return xr.Dataset({"psd": values}, coordinates)


@pytest.fixture
def read(tmp_path):
    def written_and_read(stored, **options):
        stored.to_netcdf(tmp_path / "a.nc")
        [scans] = files.local_scans(tmp_path / "a.nc", ReadSettings(**options))
        return scans

    return written_and_read


@pytest.mark.parametrize("name", ["control.nc", "ancillary.nc", "cf_flags.nc"])
def test_scans_that_fail_a_bad_test_are_missing(name):
    found = npf.read(CASES / "arm_qc" / name)["dndlogdp"]
    assert found.isnull().sum("diameter_nm").values.tolist() == [0, 12, 0, 12, 0, 0]


def test_the_real_arm_file_loses_the_scans_that_its_network_rejects(real):
    [path] = real.glob("raw/arm/*")
    missing = npf.read(path)["dndlogdp"].isnull().all("diameter_nm")
    assert np.flatnonzero(missing).tolist() == [4, 5, 6, 11, 23]
    smps = npf.read(path, variable="smps_dN_dlogDp")
    number = (smps["dndlogdp"] * smps["dlogdp"]).sum("diameter_nm")
    np.testing.assert_allclose(number, xr.load_dataset(path)["smps_total_N_conc"], rtol=0.01)


@pytest.mark.parametrize(
    ("attributes", "bad"),
    [
        ({"flag_method": "integer", "flag_2_assessment": "Bad", "flag_1_assessment": "Indeterminate"}, [2]),
        ({"flag_masks": [1, 2], "flag_meanings": "a b", "flag_assessments": ["Suspect", "Incorrect"]}, [2, 3]),
        ({"flag_values": [0, 1, 2, 3], "flag_meanings": "no_error suspect fail missing_data"}, [2, 3]),
        ({"flag_masks": [3, 3], "flag_values": [1, 2], "flag_meanings": "bad_data good_data"}, [1]),
        ({"long_name": "scans in the mean"}, []),
    ],
)
def test_each_convention_of_flags(read, attributes, bad):
    stored = dataset().assign(quality=("time", [0, 1, 2, 3], attributes))
    stored["psd"].attrs["ancillary_variables"] = "quality absent"
    assert np.flatnonzero(np.isnan(read(stored).dndlogdp[:, 0])).tolist() == bad


def test_a_total_that_disagrees_is_refused(read):
    stored = dataset().rename(psd="dN_dlogDp")
    assert read(stored.assign(total_N_conc=("time", [3000] * 4))).scaled
    with pytest.raises(UserError, match="sum to 8 times"):
        read(stored.assign(total_N_conc=("time", [375] * 4)))


@pytest.mark.parametrize(("name", "variable"), [("one_variable.nc", None), (NAIS.name, "pos_particles")])
def test_a_nais_day_in_utc_is_one_event(name, variable):
    with pytest.raises(UserError, match="--utc-offset-h"):
        npf.read(CASES / "netcdf" / name, variable=variable)
    with pytest.warns(ResultWarning, match="sizes end below"):
        days = npf.classify(CASES / "netcdf" / name, variable=variable, utc_offset_h=8)
    assert days.index.tolist() == [pd.Timestamp("2024-03-14")]
    assert days["start_h"].item() == pytest.approx(9, abs=0.5)
    assert days["growth_rate_nm_per_h"].item() == pytest.approx(4, rel=0.05)
    assert days["spectrum"].item() == "particles"


def test_ions_are_marked_and_have_no_sinks():
    with pytest.raises(UserError, match=r"neg_ions, pos_ions, neg_particles, pos_particles.*--variable"):
        npf.read(NAIS, utc_offset_h=8)
    with pytest.warns(ResultWarning, match="spectra of ions"):
        day = npf.classify(NAIS, variable="neg_ions", utc_offset_h=8).iloc[0]
    assert day["spectrum"] == "negative ions"
    assert day[["condensation_sink_per_s", "formation_rate_per_cm3_s"]].isna().all()


def test_a_day_of_both_ions_and_particles_is_bad():
    [ions] = files.local_rows(NAIS, ReadSettings(variable="neg_ions", utc_offset_h=8))
    [particles] = files.local_rows(NAIS, ReadSettings(variable="neg_particles", utc_offset_h=8))
    rows = {name: np.concatenate([ions[name][:72], particles[name][72:]]) for name in ions}
    assert "different kinds of spectra" in describe_days(DaySettings(), rows)["bad_reason"].item()


@pytest.mark.parametrize(("mode", "ions"), [("n_par", ""), ("p_par", ""), ("n_ion", "negative"), ("p_ion", "positive")])
def test_the_real_nais_file_has_four_modes(real, mode, ions):
    [path] = real.glob("raw/nais_netcdf/*")
    with pytest.raises(UserError, match=f"norm_conc/{mode}.*--variable"):
        npf.read(path)
    [scans] = netcdf.read(path, ReadSettings(variable=mode))
    stored = xr.load_dataset(path).sel(mode=mode)
    positive = stored["norm_conc"].values > 0
    assert scans.dndlogdp[positive] == pytest.approx(stored["norm_conc"].values[positive])
    assert scans.diameter_nm == pytest.approx(1e9 * stored["Dp"].values)
    assert scans.ions == ions
    assert scans.utc
    assert scans.scaled


@pytest.mark.parametrize(
    ("name", "variable", "scaled"),
    [
        ("hyytiala_smartsmear_days.nc", "dndlogdp", True),
        ("hyytiala_sum_days.nc", "dndlogdp", True),
        ("zeppelin_2019_hourly.nc", "concentration", False),
    ],
)
def test_the_real_packed_files(real, name, variable, scaled):
    parts = list(netcdf.read(real / name, ReadSettings()))
    stored = xr.load_dataset(real / name)
    values = np.concatenate([part.dndlogdp for part in parts])
    np.testing.assert_allclose(np.nan_to_num(values), stored[variable].fillna(0).clip(min=0))
    np.testing.assert_array_equal(np.concatenate([part.time for part in parts]), stored["time"])
    assert {part.scaled for part in parts} == {scaled}


@pytest.mark.parametrize(
    ("suffix", "attributes", "options", "hour"),
    [
        ("", {}, {}, 12),
        ("", {"timezone": "not stated"}, {}, 12),
        (" +08:00", {}, {}, 12),
        (" +08:00", {}, {"utc_offset_h": 7}, 11),
        (" -6:00", {}, {"utc_offset_h": -5}, 13),
        ("Z", {}, {"utc_offset_h": 2}, 14),
        ("", {"time_zone": "UTC+2"}, {"utc_offset_h": 2}, 12),
        ("", {"long_name": "local time, from UTC"}, {}, 12),
        ("", {"tz": "Europe/Helsinki"}, {}, 11),  # Summer time is an hour ahead of the sun.
    ],
)
def test_a_stated_zone_is_honoured(read, suffix, attributes, options, hour):
    stored = dataset()
    stored["time"].attrs = attributes | {"units": stored["time"].attrs["units"] + suffix}
    assert read(stored, **options).time[0] == np.datetime64(f"2024-05-01T{hour}")


@pytest.mark.parametrize(
    ("unit", "long_name", "expected"),
    [
        ("m**-3", "dN/dlogDp", 1e-3),
        ("# m^-3", "dN/dlog10(Dp)", 1e-3),
        ("particles per litre", "dN/dlogD", 1),
        ("dN/dlogDp (#/cm³)", "", 1000),
        ("#/cm^3/dlogD", "", 1000),
        ("p/cc", "dndlogdp", 1000),
        ("1/cm^3", "dN/dlnDp", 2302.585),
        ("cm-3 um-1", "", 2.302585 * SIZES_NM),
        ("cm-3", "number in each bin", 1000),
    ],
)
def test_values_are_converted_as_their_attributes_say(read, unit, long_name, expected):
    stored = dataset()
    stored["psd"].attrs = {"units": unit, "long_name": long_name}
    scans = read(stored)
    assert scans.dndlogdp[0] == pytest.approx(expected)
    assert scans.scaled


@pytest.mark.parametrize(
    "attributes", [{"long_name": "dN/dlogDp"}, {"units": "cm-3", "comment": "Divide by 0.1 to get dN/dlogDp"}]
)
def test_values_that_are_not_settled_give_only_a_shape(read, attributes):
    stored = dataset()
    stored["psd"].attrs = attributes
    assert not read(stored).scaled
    assert read(stored, values="dndlogdp").scaled


@pytest.mark.parametrize(
    ("unit", "cause"), [("um3/cm3", "no mean number"), ("ug m-3", "no mean number"), ("V", "--values")]
)
def test_another_quantity_is_refused(read, unit, cause):
    stored = dataset()
    stored["psd"].attrs = {"units": unit}
    with pytest.raises(UserError, match=cause):
        read(stored)


def test_the_unit_of_size_is_stated_or_given(read):
    stored = dataset().assign_coords(diameter=SIZES_NM / 1000)
    with pytest.raises(UserError, match="--size-unit"):
        read(stored)
    assert read(stored, size_unit="um").diameter_nm == pytest.approx(SIZES_NM)
    assert read(stored.rename(diameter="radius_um")).diameter_nm == pytest.approx(2 * SIZES_NM)


def test_numbers_of_bins_are_not_sizes(read):
    stored = dataset().rename(diameter="size_bin").assign_coords(size_bin=[1, 2, 3])
    with pytest.raises(UserError, match="no variable by time and diameter"):
        read(stored)
    assert read(stored.assign(Dp=("size_bin", SIZES_NM, {"units": "nm"}))).diameter_nm == pytest.approx(SIZES_NM)


def test_a_time_is_chosen_and_bounds_give_its_middle(read):
    stored = dataset().assign(ends=(("time", "two"), np.arange(4.0)[:, None] + [0, 1]))
    stored["time"].attrs["bounds"] = "ends"
    stored["logged"] = ("time", np.arange(4.0), {"units": "days since 2000-01-01"})
    assert read(stored).time[0] == np.datetime64("2024-05-01T12:30")
    assert read(stored, time_column="logged").time[1] == np.datetime64("2000-01-02")


def test_packed_files(tmp_path):
    control = CASES / "arm_qc/control.nc"
    (tmp_path / "a.nc.gz").write_bytes(gzip.compress(control.read_bytes()))
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.write(control, "one.nc")
        archive.write(control, "two.nc")
    for path in (tmp_path / "a.nc.gz", tmp_path / "b.zip/two.nc"):
        xr.testing.assert_identical(npf.read(path), npf.read(control))


KEYS = ["units", "long_name", "bounds", "calendar", "timezone", "ancillary_variables", "valid_range", "valid_min"]
KEYS += ["flag_masks", "flag_meanings", "bit_99_assessment", "scale_factor", "missing_value", "coordinates"]
JUNK = ["", "psd", "time", "qc_psd", "m", "bad", "days since 9", "s since 2020-13-01", "+99:00", 0, -1, 1e300, [1, 2]]


@pytest.mark.slow
@given(st.lists(st.tuples(st.sampled_from(["psd", "time", "diameter", "qc_psd"]), *map(st.sampled_from, (KEYS, JUNK)))))
def test_garbled_attributes_give_a_result_or_a_message(tmp_path_factory, edits):
    path = tmp_path_factory.mktemp("garbled") / "a.nc"
    dataset().assign(qc_psd=("time", [0, 1, 2, 3])).to_netcdf(path)
    with netCDF4.Dataset(path, "a") as stored:
        for variable, key, value in edits[:4]:
            stored[variable].setncattr(key, value)
    try:
        assert npf.read(path).sizes["diameter_nm"] == 3
    except UserError as error:
        assert str(path) in str(error) or "no scans" in str(error)


def test_a_plain_flag_stands_for_the_whole_file(read):
    meanings = {"flag_values": [0, 1, 2], "flag_meanings": "not_used good_data bad_data_do_not_use"}
    scans = read(dataset().assign(qc_flag=("time", [1, 2, 1, 1], meanings)))
    assert np.isnan(scans.dndlogdp[:, 0]).tolist() == [False, True, False, False]


@pytest.mark.parametrize(
    ("comment", "temperature_k"),
    [
        ("Concentrations are given at STP (293.15 K, 1013.25 hPa)", 293.15),
        ("Data are not corrected to STP", None),
        ("Ozone is at STP", None),
    ],
)
def test_standard_conditions_of_the_whole_file(read, comment, temperature_k):
    assert read(dataset().assign_attrs(comment=comment)).reference_temperature_k == temperature_k
