"""The particle-by-particle tables of an SP2-XR. No real one is public, so these are written here."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tyndall import ResultWarning, UserError
from tyndall.workflows import sp2
from tyndall.workflows.sp2.io import records

CASE = Path(__file__).parents[2] / "data" / "cases" / "sp2" / "SP2XR_PbP_20240601000000_x0001.csv"
HK_NAME = "SP2XR_hk_20240601000000_x0001.csv"
MIDNIGHT_S = pd.Timestamp("2024-06-01").timestamp() + records.EPOCH_S


def packets(computer_s, soot, scatterers):
    """The case's two particles, so many times in each packet. The instrument's clock is hours off."""
    counts = np.column_stack([soot, scatterers])
    rows = pd.read_csv(CASE).iloc[np.tile([0, 1], len(counts)).repeat(counts.ravel())].reset_index(drop=True)
    sizes = counts.sum(axis=1)
    rows["Time (sec)"] = np.repeat(computer_s, sizes)
    rows["Record Count"] = np.repeat(sizes, sizes)
    rows["Packet Time Stamp"] = rows["Time (sec)"] + 24_000
    place = rows.groupby("Time (sec)").cumcount()
    rows["Particle Time Stamp"] = rows["Packet Time Stamp"] - 1 + (place + 0.5) / rows["Record Count"]
    return rows


@pytest.fixture
def session(tmp_path):
    """Ten minutes from 01:00 UTC, in which half a cm3 a second holds one soot particle and three scatterers."""
    seconds = np.arange(3601, 4201)
    hk = {
        "Time (sec)": seconds + 86_400,
        "Time Stamp (UTC sec)": MIDNIGHT_S + seconds,
        "Sample Flow Controller Read (vccm)": 30,
        "Threshold Crossing Events": 4,
    }
    folder = tmp_path / "raw"
    folder.mkdir()
    pd.DataFrame(hk).to_csv(folder / HK_NAME, index=False)
    rows = packets(seconds + 86_400, np.full(600, 1), np.full(600, 3))
    rows.to_csv(folder / CASE.name, index=False)
    return folder, rows


def assert_air(found):
    assert found["bc_number_per_cm3"].values == pytest.approx([2], rel=0.005)
    assert found["bc_mass_ng_per_m3"].values == pytest.approx([1.8], rel=0.005)
    assert found["scattering_number_per_cm3"].values == pytest.approx([6], rel=0.005)


def test_two_particles_and_one_is_soot(tmp_path):
    with pytest.warns(ResultWarning, match="no times in UTC"):
        table = sp2.process(CASE, output=tmp_path / "a.nc")
    assert table["incandescent"].tolist() == [True, False]
    assert table["kind"].tolist() == ["unclassified", "scattering"]
    assert table["core_mass_fg"][0] == pytest.approx(0.9)
    assert table["core_diameter_nm"][0] == pytest.approx(98.5, abs=0.1)
    assert table["diameter_nm"].values == pytest.approx([np.nan, 205], nan_ok=True)
    assert set(table["calibration"]) == {"the instrument's own"}
    with xr.open_dataset(tmp_path / "a.nc") as stored:
        assert stored["time"].isnull().all()
    with pytest.raises(UserError, match="--hk"):
        sp2.report(CASE)


def test_times_lags_and_a_calibration(session, calibration, tmp_path):
    (tmp_path / "1_Incan_a.csv").write_text("1,1e6\n3,11e6\n,2e9")
    sp2.calibrate(tmp_path / "1_Incan_a.csv", tmp_path / "a.json")
    with pytest.warns(ResultWarning, match="nominal scattering"):
        table = sp2.process(session[0], calibration=tmp_path / "a.json", sample_rate_hz=4e7)
    assert table["time"][0] == pd.Timestamp("2024-06-01 01:00:00.125")
    assert table["core_mass_fg"][0] == pytest.approx(2)
    assert table["lag_us"][0] == pytest.approx(3)
    assert table["kind"][0] == "internal"
    with pytest.raises(UserError, match="is for an SP2"):
        sp2.process(session[0], calibration=calibration)


def test_concentrations_from_several_files(session):
    folder, rows = session
    rows[:1001].to_csv(folder / CASE.name, index=False)
    rows[1001:].to_csv(folder / "SP2XR_PbP_20240601000000_x0002.zip", index=False)
    found = sp2.report(folder)
    assert_air(found)
    assert found["internal_fraction"].isnull().all()
    assert found["dead_time_bias"].isnull().all()


def test_another_sessions_clock_is_not_used(session):
    folder, _ = session
    hk = pd.read_csv(folder / HK_NAME)
    hk["Time Stamp (UTC sec)"] += 86_400
    hk.to_csv(folder / "SP2XR_hk_20240602000000_x0001.csv", index=False)
    assert sp2.process(folder)["time"][0].day == 1


def test_dropped_records_are_made_up_for(session):
    folder, rows = session
    hk = pd.read_csv(folder / HK_NAME).assign(**{"Threshold Crossing Events": 8})
    hk.to_csv(folder / HK_NAME, index=False)
    rows.assign(**{"Dropped Records": 4}).to_csv(folder / CASE.name, index=False)
    with pytest.warns(ResultWarning, match="dropped 2,400 records"):
        found = sp2.report(folder)
    assert found["bc_number_per_cm3"].item() == pytest.approx(4, rel=0.005)
    assert found["records"].item() == 2400


def test_masses_that_are_only_bins_are_refused(session):
    folder, rows = session
    rows["Incand relPeak"] = rows["Incand relPeak"] * np.geomspace(0.05, 5, len(rows))
    rows.to_csv(folder / CASE.name, index=False)
    with pytest.raises(UserError, match="--calibration"):
        sp2.report(folder)


def test_a_thinned_table_needs_its_ini(session):
    folder, rows = session
    rows[::3].to_csv(folder / CASE.name, index=False)
    with pytest.raises(UserError, match="--ini"):
        sp2.report(folder)
    (folder / "a.ini").write_text("[Program]\nSave Every Nth Particle=3\n")
    assert_air(sp2.report(folder))


def test_missing_and_cut_off_rows_are_told_of(session):
    folder, rows = session
    text = rows.drop([100, 101]).to_csv(index=False)
    (folder / CASE.name).write_text(text[: text.rindex("6000000") + 5])
    with pytest.warns(ResultWarning, match="2 rows fewer"), pytest.warns(ResultWarning, match="and 1 not"):
        table = sp2.process(folder)
    assert len(table) == 2394


def test_a_whole_session_in_one_zip_file(session, tmp_path):
    with zipfile.ZipFile(tmp_path / "session.zip", "w") as archive:
        for path in session[0].iterdir():
            archive.write(path, f"June/{path.name}")
    assert_air(sp2.report(tmp_path / "session.zip"))


@pytest.mark.slow
def test_real_housekeeping_gives_the_instruments_own_concentrations(xr_folder, tmp_path):
    """The table has as many particles in each second as the real instrument qualified."""
    folder = shutil.copytree(xr_folder, tmp_path / "raw", copy_function=shutil.copyfile)
    folder.chmod(0o755)
    hk = pd.read_csv(next(folder.glob("*hk*")), index_col=False, nrows=1800)
    soot = hk["Dual Qualified Scatter and Incand Particles"] + hk["Qualified Incand Only Particles"]
    rows = packets(hk["Time (sec)"].values, soot, hk["Qualified Scatter Only Particles"])
    rows.to_csv(folder / "SP2XR_PbP_20190508172218_x0001.csv", index=False)
    found = sp2.report(folder, bin_minutes=60)
    assert found["time"].values[0] == pd.Timestamp("2019-05-08 17:00")
    own_soot = hk["Incand Particle Conc (cts/ccm)"].fillna(0).mean()
    own_scatterers = hk["Scattering Particle Conc (cts/ccm)"].mean()
    assert found["bc_number_per_cm3"].item() == pytest.approx(own_soot, rel=0.003)
    assert found["scattering_number_per_cm3"].item() == pytest.approx(own_scatterers, rel=0.003)
