"""Each `tyndall regimes` command hands its options on, and prints what it found."""

import pandas as pd
import pytest
import xarray as xr
from typer.testing import CliRunner

from tyndall.cli import app


def tyndall_regimes(*arguments):
    """What the command prints."""
    result = CliRunner().invoke(app, ["regimes", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_cluster(simulated, tmp_path):
    output = tmp_path / "regimes.csv"
    options = ["-k", 3, "--runs", 1, "--features", "ssa,angstrom", "-o", output]
    printed = tyndall_regimes("cluster", simulated / "aeronet", *options)
    table = pd.read_csv(output)
    assert table["name"][0] == "pure dust"
    assert table.filter(like="scale_").shape == (3, 5)
    assert f"{table['count'].sum()} rows from 3 sites." in printed
    assert "Each test is 1 runs" in printed


def test_assign(simulated, tmp_path):
    saved = simulated / "regimes.csv"
    output = tmp_path / "assigned.csv"
    printed = tyndall_regimes("assign", simulated / "aeronet", "--regimes", saved, "-o", output)
    counts = pd.read_csv(saved, index_col="name")["count"]
    assert pd.read_csv(output)["name"].value_counts().to_dict() == counts.to_dict()
    assert f"{counts['pure dust']} pure dust" in printed


@pytest.mark.filterwarnings("ignore:The regime .* has only:tyndall.ResultWarning")
def test_hazy_level15(cases, tmp_path):
    recent = cases / "aeronet" / "recent.ssa"
    options = ["-k", 2, "--runs", 0, "--features", "ssa"]
    assert "6 rows from 1 sites" in tyndall_regimes("cluster", recent, *options, "--keep-hazy-level15")

    saved = tmp_path / "regimes.csv"
    tyndall_regimes("cluster", cases / "aeronet" / "downloads", *options, "-o", saved)
    printed = tyndall_regimes("assign", recent, "--regimes", saved, "-o", tmp_path / "a.csv", "--keep-hazy-level15")
    assert "2 left out: Level 1.5 with AOD" in printed


def test_optics_at_wavelengths(simulated, tmp_path):
    saved = simulated / "regimes.csv"
    output = tmp_path / "optics.nc"
    printed = tyndall_regimes("optics", saved, "--wavelength-nm", "440,870", "-o", output)
    ssa = xr.load_dataset(output)["ssa"].sel(wavelength_nm=440).values
    assert ssa == pytest.approx(pd.read_csv(saved)["ssa_440"].values, abs=1e-9)
    assert f"{ssa[0]:.4g}" in printed


def test_optics_over_bands(simulated, tmp_path):
    output = tmp_path / "bands.csv"
    options = ["--bands-nm", "442:625,8000:12000", "--index", "2.57+0.5i", "-o", output]
    tyndall_regimes("optics", simulated / "regimes.csv", *options)
    dust = pd.read_csv(output).query("regime == 1")
    assert dust["high_nm"].tolist() == [625, 12_000]
    assert dust["index_source"].tolist() == ["AERONET", "given: (2.57+0.5j)"]


@pytest.mark.slow
def test_map(example, example_model, tmp_path):
    day = min((example / "merra2").iterdir())
    output = tmp_path / "map.nc"
    options = ["--min-aod", 0.2, "--variable", "TOTEXTTAU=TOTEXTTAU/2", "-w", 870, "-o", output]
    printed = tyndall_regimes("map", day, "--model", example_model, *options)
    low_aod = (xr.load_dataset(day)["TOTEXTTAU"] <= 0.4).mean().item()
    assert f"Masked: {low_aod:.1%} for low AOD" in printed
    assert "SSA at 550 nm minus the model's" in printed
    assert xr.load_dataset(output)["wavelength_nm"].values.tolist() == [870]
