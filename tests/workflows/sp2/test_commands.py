"""Each command, through the command line's own parser."""

import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from typer.testing import CliRunner

from tyndall.cli import app
from tyndall.workflows import sp2

CHAIN_OPTIONS = ["--profile", "gaussian", "--leo-level", "0.1", "--m-core", "2.26+1.26i", "--m-shell", "1.45"]
CHAIN_KEYWORDS = {"profile": "gaussian", "leo_level": 0.1, "m_core": 2.26 + 1.26j, "m_shell": 1.45}


def run(*args):
    return CliRunner().invoke(app, ["sp2", *map(str, args)], catch_exceptions=False).stdout


def test_simulate_and_calibrate(tmp_path):
    raw = tmp_path / "raw"
    assert run("simulate", raw, "--files", 2, "--particles", 20) == f"40 simulated particles: {raw}\n"
    points = pd.read_csv(raw / "calibration_points.csv")
    points.loc[3, "height_high_gain"] = 99_000
    points.to_csv(tmp_path / "points.csv", index=False)

    soot, latex = run("calibrate", tmp_path / "points.csv", "-o", tmp_path / "calibration.json").splitlines()
    assert soot.startswith("fullerene: 8 points")
    assert soot.endswith("Left out as off the curve: the heights 99,000.")
    assert latex.startswith("psl: 7 points")
    assert (tmp_path / "calibration.json").exists()


@pytest.mark.parametrize("command", [["process"], ["watch", "--once"]], ids=["process", "watch"])
def test_the_options_of_the_chain_reach_the_rows(day, calibration, tmp_path, command):
    raw = shutil.copytree(day[0], tmp_path / "raw", ignore=shutil.ignore_patterns("*x00[234].sp2b"))
    output = tmp_path / "particles.csv"
    printed = run(*command, raw, "-o", output, "--calibration", calibration, *CHAIN_OPTIONS)
    expected = sp2.process(raw, calibration=calibration, **CHAIN_KEYWORDS)
    assert f"500 particles: {expected.attrs['scattering']:,} scattering" in printed
    np.testing.assert_allclose(pd.read_csv(output)["diameter_nm"], expected["diameter_nm"], rtol=1e-6)


def test_report(day, calibration, tmp_path):
    options = ["--calibration", calibration, "--bin-minutes", 180, "--stp", "--coating-cores-nm", "180:260"]
    printed = run("report", day[0], "-o", tmp_path / "day.nc", *options, *CHAIN_OPTIONS)
    expected = sp2.report(
        day[0], calibration=calibration, bin_minutes=180, stp=True, coating_cores_nm=(180, 260), **CHAIN_KEYWORDS
    )
    with xr.open_dataset(tmp_path / "day.nc") as stored:
        xr.testing.assert_allclose(stored["coating_thickness_nm"], expected["coating_thickness_nm"])
    assert f"in {expected['volume_cm3'].sum().item():,.0f} cm3 at 273.15 K" in printed
    assert "cores of 180 to 260 nm" in printed
