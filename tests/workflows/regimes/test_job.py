import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.project import toml
from tyndall import ResultWarning, UserError
from tyndall.surrogates.base import load_model
from tyndall.workflows import pipeline, regimes
from tyndall.workflows.regimes.commands import map as mapping
from tyndall.workflows.regimes.job.example import LAT, LON, write_merra2
from tyndall.workflows.regimes.science.variables import MASSES


def run(folder, database, **train):
    train = {"folds": 3, "trials": 1, "search": {"trees": [40]}} | train
    table = {
        "workflow": "regimes",
        "output": "out",
        "database": database,
        "train": train,
        "cluster": {"kind": "serial"},
    }
    (folder / "job.toml").write_text(toml(table))
    pipeline.run(folder / "job.toml")
    return load_model(folder / "out" / "model" / "classifier").notes


def test_a_random_split_leaks_and_blocking_by_day_does_not(aeronet, data, taihu, tmp_path):
    """The predictors are real hourly series, but from Chile and from other years."""
    chile = pd.concat(regimes.read_series(path) for path in sorted(data.glob("regimes/merra2/*.csv.gz")))
    days = pd.DatetimeIndex(taihu["time"].dt.floor("D").unique())
    hours = (days.to_numpy()[:, None] + pd.timedelta_range("30min", periods=24, freq="h").to_numpy()).ravel()
    series = chile[: len(hours)].assign(time=hours)
    series.assign(A=np.roll(series["TOTEXTTAU"], 5000), B=np.roll(series["TOTANGSTR"], 5000)).to_csv(
        tmp_path / "Taihu.csv", index=False
    )
    predictors = ["TOTANGSTR", "TOTEXTTAU", "TOTSCATAU", "A", "B"]
    database = {"files": [str(aeronet / "taihu_lev20_points/*")], "fields": ["Taihu.csv"], "predictors": predictors}
    accuracy = run(tmp_path, database, fractions=False)["accuracy"]
    assert accuracy["random"] > accuracy["majority"] + 0.15 and accuracy["day"] < accuracy["majority"] + 0.03


def test_direct_sun_aods_predict_the_saved_iberian_regimes(aeronet, iberia, tmp_path):
    database = {
        "files": [str(aeronet / "iberia_lev20_daily/*")],
        "predictors": "direct-sun",
        "regimes": str(iberia[1] / "regimes.csv"),
    }
    notes = run(
        tmp_path, database, model="lightgbm", folds=5, search={"trees": [100], "leaves": [4], "learning_rate": [0.05]}
    )
    assert notes["accuracy"]["day"] >= 0.6 and notes["accuracy"]["majority"] == pytest.approx(0.3, abs=0.01)
    assert np.sum(notes["confusion"], axis=1) == pytest.approx(iberia[0].regimes["count"].values, abs=3)
    errors = [each[1] for each in notes["ssa_rms"].values()]
    assert errors[0] > errors[1] > errors[2] > errors[3] == pytest.approx(0.022, abs=0.002)
    with pytest.raises(UserError, match="direct-sun"):
        regimes.map(next(aeronet.parent.glob("merra2/*subsetted*")), tmp_path / "out" / "model")


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The example, whose first day of fields arrives after a first run."""
    folder = tmp_path_factory.mktemp("regimes")
    pipeline.init("regimes", folder)
    late = min((folder / "merra2").iterdir())
    late.rename(folder / late.name)
    pipeline.generate(folder / "job.toml")
    missed = int((xr.open_zarr(folder / "runs/regimes/finalized/pairs.zarr")["gap"] != "").sum())
    (folder / late.name).rename(late)
    pipeline.run(folder / "job.toml")
    return folder, folder / "runs" / "regimes" / "model", missed


def test_the_planted_relation_is_found_and_late_fields_are_taken_in(example):
    _, model, missed = example
    assert missed > 0 and (xr.open_zarr(model.parent / "finalized/pairs.zarr")["gap"] == "").all()
    assert load_model(model / "classifier").notes["accuracy"]["day"] > 0.8
    assert "Blocked by site" in (model.parent / "report.html").read_text()


def test_the_map(example, tmp_path, monkeypatch):
    folder, model, _ = example
    paths = sorted((folder / "merra2").iterdir())[:3]
    means = regimes.map(paths, model, tmp_path / "map.nc", wavelength_nm=[870, 550], plot=tmp_path / "map.png")
    found, fields = xr.load_dataset(tmp_path / "map.nc"), xr.concat(map(xr.load_dataset, paths), "time")
    assert (found["time"] == fields["time"]).all() and found.sizes["time"] == 72
    trusted = found["flag"] == 0
    assert ((found["flag"] & 1 > 0) == (fields["TOTEXTTAU"] <= 0.3)).all() and 0.3 < trusted.mean() < 1
    assert ((found["regime"] > 0) == trusted).all() and (found["ssa"].notnull() == trusted).all()
    dusty = trusted & (fields["DUCMASS"] / 16e-4 > 0.6 * fields["TOTEXTTAU"])
    assert (found["regime"].values[dusty] == 1).mean() > 0.95 and "pure_dust" in found["regime"].flag_meanings

    optics = regimes.optics(model, [550, 870]).rename(regime="regime_number")
    extinction = found["probability"] * optics["relative_extinction"]
    ssa = (extinction * optics["ssa"]).sum("regime_number") / extinction.sum("regime_number")
    assert abs(found["ssa"] - ssa).max() < 1e-5
    own = fields["TOTSCATAU"] / fields["TOTEXTTAU"]
    assert means.ssa_bias == pytest.approx(float((ssa.sel(wavelength_nm=550) - own).mean()), abs=1e-5)
    ends = regimes.optics(model, [470, 870]).rename(regime="regime_number")["relative_extinction"]
    mixed = (found["probability"] * ends).sum("regime_number", skipna=False)
    exponent = np.log(mixed.sel(wavelength_nm=470) / mixed.sel(wavelength_nm=870)) / np.log(870 / 470)
    assert means.angstrom_bias == pytest.approx(float((exponent - fields["TOTANGSTR"]).mean()), abs=1e-5)

    monkeypatch.setattr(mapping, "_BLOCK_STEPS", 25)
    for name, cluster in (("parts.nc", None), ("parts.zarr", {"workers": 1})):
        regimes.map(paths, model, tmp_path / name, wavelength_nm=[550, 870], cluster=cluster)
        xr.testing.assert_equal(xr.load_dataset(tmp_path / name, engine="zarr" if cluster else None), found)


def test_a_map_masks_what_it_does_not_know(example, tmp_path):
    masses = {name: np.full((24, len(LAT), len(LON)), 1.0) for name in MASSES}
    masses["DUCMASS"][0] = 1e15
    for day in ("2022-01-01", "2022-01-03"):
        write_merra2(tmp_path, pd.Timestamp(day), masses, LAT, LON)
    with pytest.raises(UserError, match="no TOTEXTTAU"):
        regimes.map(tmp_path, example[1])
    with pytest.warns(ResultWarning, match="lack 24 time steps"):
        means = regimes.map(tmp_path, example[1], min_aod=0, plot=tmp_path / "map.png")
    assert (means.share_out_of_range, means.share_no_fields) == (1, 1 / 24) and means["ssa"].isnull().all()


def test_a_map_in_the_infrared_needs_an_index(example, tmp_path):
    folder, model, _ = example
    day = min((folder / "merra2").iterdir())
    with pytest.warns(ResultWarning, match="no index"), pytest.raises(UserError, match="10000 nm needs an index"):
        regimes.map(day, model, wavelength_nm=10_000)
    regimes.map(day, model, tmp_path / "map.nc", wavelength_nm=10_000, index=2.57 + 0.5j)
    assert xr.load_dataset(tmp_path / "map.nc")["ssa"].max() < 0.6


def test_optics_do_not_replace_a_models_regimes(example):
    with pytest.raises(UserError, match="one of the inputs"):
        regimes.optics(example[1], output=example[1] / "regimes.csv")
