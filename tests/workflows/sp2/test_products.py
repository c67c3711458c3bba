import shutil
from functools import partial

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tyndall import ResultWarning, UserError
from tyndall.workflows import sp2
from tyndall.workflows.sp2 import instrument
from tyndall.workflows.sp2.io import records, sp2b

MIDNIGHT = pd.Timestamp("2024-06-01").timestamp()


@pytest.fixture
def report(calibration):
    return partial(sp2.report, calibration=calibration)


@pytest.fixture
def station(day, calibration, tmp_path):
    """Writes two hours in which 2 cm3 of air a second hold one soot particle and one scatterer."""
    source = min(day[0].glob("*.sp2b"))
    table = sp2.process(source, calibration=calibration)
    first_soot = table["core_mass_fg"].first_valid_index()
    first_scatterer = (table["kind"] == "scattering").idxmax()
    pair = sp2.read_sp2b(source)["counts"].values[[first_soot, first_scatterer]]

    def write(saved=lambda second, soot: second >= 0, ini="", **columns):
        seconds = np.arange(0.25, 7200, 0.5)
        soot = np.arange(14_400) % 2 == 0
        kept = saved(seconds, soot)
        content = sp2b.encode(pair[1 - soot[kept]], MIDNIGHT + seconds[kept], 2.5e6, 16)
        (tmp_path / "20240601x001.sp2b").write_bytes(content)
        (tmp_path / "20240601000000.ini").write_text(instrument.INI + ini)
        hk = {
            "Duty Cycle (%)": 100,
            "Timestamp": MIDNIGHT + records.EPOCH_S + np.arange(20_000),
            "Num of Particles": 2,
            "Chamber Pressure (mBar)": 506.625,
            "Sample Flow LFE (vccm)": 120,
            "Chamber Temp (C)": 0,
            **columns,
        }
        frame = pd.DataFrame({name: values for name, values in hk.items() if values is not None})
        frame.to_csv(tmp_path / "20240601000000.hk", sep="\t", index=False, na_rep="NaN")
        return tmp_path

    write.mass_fg = float(table["core_mass_fg"].dropna().iloc[0])
    return write


def assert_air(found, per_cm3=0.5):
    assert found["bc_number_per_cm3"].dropna("time").values == pytest.approx(per_cm3, rel=0.02)
    assert found["bc_number_fraction"].dropna("time").values == pytest.approx(0.5, rel=0.02)


def test_flow_duty_cycle_and_standard_volumes(report, station):
    found = report(station())
    assert_air(found)
    assert found["bc_mass_ng_per_m3"].values == pytest.approx(np.full(12, station.mass_fg / 2), rel=0.01)
    assert_air(report(station(), stp=True), 1.0)
    assert_air(report(station(**{"Duty Cycle (%)": 25})), 2.0)
    assert_air(report(station(Timestamp=None, **{"Time (sec)": np.arange(20_000)})))
    hours = report(station(), utc_offset_h=5.5)["diurnal_bc_number_per_cm3"].dropna("hour")
    assert hours["hour"].values.tolist() == [5, 6, 7]
    assert hours.values == pytest.approx(0.5, rel=0.01)


def test_time_without_a_valid_flow_is_missing(report, station):
    flow = np.full(20_000, 120.0)
    flow[:901] = -3
    flow[3001:3901] = np.nan
    found = report(station(**{"Sample Flow LFE (vccm)": flow}))
    assert_air(found)
    assert np.flatnonzero(found["bc_number_per_cm3"].isnull()).tolist() == [0, 5]
    assert found["coverage"].values[[0, 1, 2, 6]] == pytest.approx([0, 0.5, 1, 0.5], abs=0.005)


OUTAGES = {
    "switched off": {"YAG Power (V)": (4.5, 0.003), "Laser Power Switch": (1, 0)},
    "no monitor": {"Laser Power Switch": (1, 0)},
    "gone out": {"YAG Power (V)": (5.2, 0.4), "Laser Power Switch": (1, 1)},
    "a weak monitor": {"YAG Power (V)": (0.8, -0.04)},
    "no reading": {"YAG Power (V)": (4.5, np.nan)},
    "the monitor's fill value": {"YAG Power (V)": (4.5, 9999)},
    "pump off": {"Sample Pump Power Switch": (1, 0)},
    "the meter's offset": {"Sample Flow LFE (vccm)": (120, 4)},
    "a fill value": {"Sample Flow LFE (vccm)": (120, 9999)},
}


@pytest.mark.parametrize("outage", OUTAGES.values(), ids=OUTAGES)
def test_time_in_which_nothing_could_be_detected_is_not_clean_air(report, station, outage):
    """The outage takes half of the second bin and most of the file. Its ends do not fall on a row."""
    out = (np.arange(20_000) > 900) & (np.arange(20_000) <= 6000)
    columns = {name: np.where(out, bad, good) for name, (good, bad) in outage.items()}
    columns["Num of Particles"] = np.where(out, 0, 2)
    found = report(station(lambda second, soot: (second < 900.5) | (second > 6000.5), **columns))
    assert_air(found)
    assert np.flatnonzero(found["bc_number_per_cm3"].isnull()).tolist() == list(range(2, 10))
    assert found["coverage"].values[[0, 1, 2, 10]] == pytest.approx([1, 0.5, 0, 1], abs=0.005)


def test_an_inlet_that_is_blocked_for_most_of_the_day(report, station):
    flow = np.where(np.arange(20_000) > 1800, 6.0, 120.0)
    found = report(station(**{"Sample Flow LFE (vccm)": flow}))
    assert_air(found)
    assert np.flatnonzero(found["bc_number_per_cm3"].notnull()).tolist() == [0, 1, 2]


def test_a_spike_or_a_drift_of_the_laser_costs_no_time(report, station):
    volts = np.linspace(5.5, 3.5, 20_000)
    volts[100] = 99
    assert report(station(**{"YAG Power (V)": volts}))["coverage"].min() > 0.99
    assert report(station(**{"YAG Power (V)": np.nan}))["coverage"].min() > 0.99


def test_a_laser_that_reads_dark_throughout_is_believed_unless_the_user_says(report, station):
    folder = station(**{"YAG Power (V)": 0.003})
    with pytest.raises(UserError, match="--least-laser-v"):
        report(folder)
    assert report(folder, least_laser_v=0)["bc_number_per_cm3"].values == pytest.approx(0.5, rel=0.02)


def test_saturated_cores_weigh_at_least_their_clipped_height(mosaic):
    """Two real cores clip the low gain, at about 62,600 counts. It is 9.83 times weaker than the high gain."""
    with pytest.warns(ResultWarning, match="nominal"):
        found = sp2.report(mosaic, bin_minutes=1440)
        table = sp2.process(mosaic)
    total_fg = (found["bc_mass_ng_per_m3"] * found["volume_cm3"]).item()
    unweighed_fg = total_fg - table["core_mass_fg"].sum()
    assert unweighed_fg == pytest.approx(2 * 62_600 * 9.83 * 1.896e-4, rel=0.02)


@pytest.mark.parametrize(
    "setup", [{"ini": "Out Of=20\n", "Num of Particles": None}, {}], ids=["by the ini", "by the count"]
)
def test_pauses_in_recording_are_missing(report, station, setup):
    found = report(station(lambda second, soot: second % 1200 < 60, **setup))
    assert_air(found)
    assert found["bc_number_per_cm3"].isnull().values.tolist() == [False, True] * 5 + [False]


def test_clean_air_is_zero(report, station):
    counted = np.where(np.arange(-1, 19_999) // 1200 == 1, 0, 2)
    found = report(station(lambda second, soot: second // 1200 != 1, **{"Num of Particles": counted}))
    assert found["bc_mass_ng_per_m3"].values[2:4].tolist() == [0, 0]
    assert found["coverage"].min() > 0.99


@pytest.mark.parametrize("skipped", ["all", "scatterers"])
def test_one_in_n_saving(report, station, skipped):
    def saved(second, soot):
        return (second % 5 < 1) | (soot & (skipped == "scatterers"))

    assert_air(report(station(saved, "1 of Every=5\n")))
    uncounted = station(saved, "1 of Every=5\n", **{"Num of Particles": None})
    with pytest.raises(UserError, match="--skipped"):
        report(uncounted)
    assert_air(report(uncounted, skipped=skipped))


@pytest.mark.parametrize("skipped", ["all", "scatterers"])
def test_the_dead_time_is_that_of_all_triggers(report, station, skipped):
    """Two particles a second, each with 25 samples of 0.4 us before its trigger, however many are saved."""

    def saved(second, soot):
        return (second % 10 < 1) | (soot & (skipped == "scatterers"))

    found = report(station(saved, "1 of Every=10\n"), skipped=skipped, bin_minutes=1440)
    assert found["dead_time_bias"].item() == pytest.approx(-2 * 25 * 0.4e-6, rel=0.003)


@pytest.mark.parametrize("offset_h", [-12, -11, -10, 0, 5.75, 11, 12, 13, 14])
def test_old_housekeeping_is_placed_in_any_time_zone(report, station, offset_h):
    folder = station(Timestamp=None, **{"Time (sec)": np.arange(20_000)})
    path = folder / "20240601x001.sp2b"
    content = np.fromfile(path, records.Geometry(100, 8, 2).record)
    utc_s = records.clock_s(content) - 3600 * offset_h
    content["clock_units"], content["clock_remainder_s"] = np.divmod(utc_s, records.CLOCK_UNIT_S)
    content[:1200].tofile(path)
    found = report(folder)
    assert found["time"].values[0] == pd.Timestamp("2024-06-01") - pd.Timedelta(
        hours=offset_h, minutes=offset_h * 60 % 10
    )
    assert found["volume_cm3"].sum() == pytest.approx(1200, rel=0.002)


def test_what_would_give_wrong_concentrations_is_refused(report, station):
    folder = station()
    copy = shutil.copy(folder / "20240601x001.sp2b", folder / "20240601x001 copy.sp2b")
    with pytest.raises(UserError, match="count twice"):
        report(folder)
    for suffix in ("hk", "ini"):
        (folder / f"20240601000000.{suffix}").unlink()
        with pytest.raises(UserError, match=f"Give --{suffix}"):
            report(copy)


@pytest.mark.slow
def test_the_real_file_matches_its_housekeeping(mosaic, xr_folder, tmp_path):
    with pytest.warns(ResultWarning, match="nominal"):
        found = sp2.report(mosaic, tmp_path / "day.nc", plot=tmp_path / "day.png", bin_minutes=5)
        table = sp2.process(mosaic)
    assert found["records"].sum() == 5877
    assert found["volume_cm3"].sum() == pytest.approx(1381 * 2, rel=0.01)
    assert found["coverage"].values == pytest.approx([0.43, 1, 0.97, 1, 1, 0.26], abs=0.01)
    assert found["bc_number_fraction"].mean() == pytest.approx(784 / 5798, abs=0.02)
    assert found["size_histogram"].sum() == table["coating_thickness_nm"].notna().sum()
    with xr.open_dataset(tmp_path / "day.nc") as stored:
        assert stored.attrs["calibration"] == "nominal"
    with pytest.warns(ResultWarning, match="nominal"), pytest.warns(ResultWarning, match="no concentrations"):
        found = sp2.report(xr_folder, plot=tmp_path / "xr.png")
    assert found["bc_mass_ng_per_m3"].isnull().all()
    assert found["core_histogram"].sum() > 400


@pytest.mark.slow
def test_workers_give_the_same_and_the_true_mass(day, tmp_path):
    folder, truth = day
    sp2.calibrate(folder / "calibration_points.csv", tmp_path / "cal.json")
    options = {"calibration": tmp_path / "cal.json", "bin_minutes": 180}
    found = sp2.report(folder, cluster={"workers": 1}, **options)
    xr.testing.assert_identical(found, sp2.report(folder, **options))
    true = truth.groupby("file")["core_mass_fg"].sum().values / (2 * 3 * 3600)
    assert found["bc_mass_ng_per_m3"].values[::2] == pytest.approx(true, rel=0.12)
    assert found["bc_mass_ng_per_m3"][1::2].isnull().all()
