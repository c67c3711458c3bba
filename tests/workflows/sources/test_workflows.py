"""Each workflow, trained on copies of `database.zarr` alone."""

import shutil
import tarfile

import pandas as pd
import pytest
import xarray as xr

from tests.project import flip_a_bit, toml
from tests.reference import ROOT
from tyndall import UserError
from tyndall.surrogates.base import load_model
from tyndall.workflows import pipeline, regimes, sp2
from tyndall.workflows.jobs import provenance
from tyndall.workflows.regimes.job.example import write_inputs
from tyndall.workflows.sp2 import instrument
from tyndall.workflows.sp2.predictor import CALIBRATION_FILE
from tyndall.workflows.sp2.science.calibration import load_calibration

NETWORK = {"hidden": [8], "epochs": 2, "optimizer": "adam", "holdout": 0.3, "learning_curve": False}
SLABS = {"solver": "adding-doubling", "tolerance": 1e-2, "box": {"n": [1, 1.5], "g": [0, 0.5]}}
TREES = {"repeats": 1, "search": {}, "lightgbm": {"trees": 3}, "learning_curve": False}


def job(folder, name, workflow, database, **train):
    table = {"workflow": workflow, "output": name, "database": database, "train": train, "cluster": {"kind": "serial"}}
    (folder / f"{name}.toml").write_text(toml(table))
    return folder / f"{name}.toml"


def shared(folder, name, workflow, **database):
    """The name of a new database, which has been moved away from its job."""
    pipeline.generate(job(folder, name, workflow, database))
    (folder / name / "database.zarr").rename(folder / f"{name}.zarr")
    return f"{name}.zarr"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(ROOT / "tests/data/released_039646f.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "released"


@pytest.mark.parametrize(
    "name", ["coating", "soot-gp", "sp2-simulated", "sp2-archive", "regimes", "npf-simulated", "npf-archive"]
)
def test_a_released_database_brings_its_settings_and_verifies_alone(released, tmp_path, name):
    own = pipeline.load_job(released / f"{name}.toml")
    source = shutil.copytree(own.database_path, tmp_path / "a.zarr")
    borrowing = pipeline.load_job(job(tmp_path, "job", own.name, {"from": "a.zarr"}))
    assert borrowing.database.model_dump(exclude={"files"}) == own.database.model_dump(exclude={"files"})
    assert pipeline.verify(borrowing) == []
    chunk = min(path for path in source.glob("*/c/*") if path.is_file())
    flip_a_bit(chunk)
    assert pipeline.verify(borrowing) == [f"{source}: {chunk.relative_to(source)} is damaged"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::tyndall.ResultWarning")
def test_a_sites_days_are_joined_and_labelled_from_a_database_of_earlier_physics(released, tmp_path):
    shutil.copytree(released / "npf-archive/database.zarr", tmp_path / "a.zarr")
    train = {"labels": str(released / "labels.csv"), "model": "bands", "folds": 2, "learning_curve": False}
    pipeline.run(job(tmp_path, "job", "npf", {"from": "a.zarr", "date_order": "day-first"}, **train))
    dates = [pd.read_csv(output / "model/days.csv")["date"] for output in (tmp_path / "job", released / "npf-archive")]
    assert dates[0].equals(dates[1])
    assert provenance.read(tmp_path / "job/model")["physics_version"] == 1


@pytest.mark.slow
def test_a_network_learns_from_a_copy_what_it_does_in_its_own_job(tmp_path):
    pipeline.run(job(tmp_path, "own", "coating", SLABS | {"samples": 100, "seed": 4}, **NETWORK))
    pipeline.run(job(tmp_path, "job", "coating", {"from": "own/database.zarr"}, **NETWORK))
    for file in ("arrays.safetensors", "model.json"):
        assert (tmp_path / "job/model" / file).read_bytes() == (tmp_path / "own/model" / file).read_bytes()

    other = shared(tmp_path, "other", "coating", **SLABS | {"samples": 10, "box": {"n": [1, 2], "g": [0, 0.5]}})
    with pytest.raises(UserError, match=r"database.box.n is \[1.0, 1.5\] in .*, but \[1.0, 2.0\] in"):
        pipeline.run(job(tmp_path, "job", "coating", {"from": ["own", other]}))


@pytest.mark.slow
def test_sp2_keeps_its_calibration_and_knows_a_file_by_its_rows(tmp_path):
    sp2.simulate(tmp_path / "raw", files=2, particles=200)
    sp2.simulate(tmp_path / "at the same times", files=2, particles=200, seed=1)
    instrument.calibration().save(tmp_path / "calibration.json")
    first_file = min((tmp_path / "raw").glob("*.sp2b"))
    patterns = {"a": "raw/*.sp2b", "b": "at the same times/*.sp2b", "renamed": str(first_file)}
    for name, pattern in patterns.items():
        shared(tmp_path, name, "sp2", files=[pattern], calibration="calibration.json")
    shutil.rmtree(tmp_path / "raw")
    (tmp_path / "calibration.json").unlink()

    pipeline.run(job(tmp_path, "job", "sp2", {"from": ["a.zarr", "b.zarr"]}, **TREES))
    assert provenance.read(tmp_path / "job/model")["rows"] == 800
    assert load_calibration(tmp_path / "job/model" / CALIBRATION_FILE) == instrument.calibration()
    assert load_model(tmp_path / "job/model/scattering").notes["particles"] > 100
    with pytest.raises(UserError, match="share rows"):
        pipeline.run(job(tmp_path, "job", "sp2", {"from": ["a.zarr", "renamed.zarr"]}, **TREES))


@pytest.mark.slow
def test_regimes_need_neither_their_fields_nor_their_table(tmp_path):
    write_inputs(tmp_path, days=8)
    regimes.cluster(tmp_path / "aeronet", 2, output=tmp_path / "regimes.csv", runs=0)
    sites = sorted(f"aeronet/{path.name}" for path in (tmp_path / "aeronet").iterdir())
    common = {"fields": ["merra2/*"], "regimes": "regimes.csv"}
    pipeline.generate(job(tmp_path, "whole", "regimes", {"files": sites, **common}))
    parts = [
        shared(tmp_path, "a", "regimes", files=sites[:-1], **common),
        shared(tmp_path, "b", "regimes", files=sites[1:], **common),
    ]
    (tmp_path / "merra2").rename(tmp_path / "mine")
    shutil.rmtree(tmp_path / "aeronet")
    forest = {"folds": 2, "trials": 1, "search": {"trees": [2]}, "learning_curve": False}
    assert pipeline.train(job(tmp_path, "whole", "regimes", {"files": sites, **common}, **forest))
    (tmp_path / "regimes.csv").unlink()

    def product(name, **database):
        pipeline.generate(job(tmp_path, "job", "regimes", {"from": parts, **database}))
        return xr.open_zarr(tmp_path / f"job/finalized/{name}.zarr").load()

    for name in ("pairs", "regimes"):
        xr.testing.assert_identical(product(name), xr.open_zarr(tmp_path / f"whole/finalized/{name}.zarr").load())
    assert product("regimes", k=3, features=["angstrom"]).sizes["regime"] == 3
    with pytest.raises(UserError, match="not every database holds TOTEXTTAU"):
        product("pairs", predictors=["TOTEXTTAU"])

    min((tmp_path / "mine").iterdir()).unlink()
    assert (product("pairs", fields=["mine/*"])["gap"] != "").any()
