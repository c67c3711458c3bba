"""The paper's experiments, on the authors' database."""

import shutil
from pathlib import Path

import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_less

from tests.killing import assert_resumes
from tests.project import toml
from tyndall import UserError
from tyndall.workflows import pipeline, soot
from tyndall.workflows.jobs import records
from tyndall.workflows.jobs.search.record import read_searches
from tyndall.workflows.soot.job.experiments.splits import split_rows
from tyndall.workflows.soot.job.experiments.validation import validation_split

pytestmark = pytest.mark.slow


def run_experiments(**train):
    """The rows of archive.csv, and each prediction's absolute error."""
    table = {
        "workflow": "soot",
        "output": "out",
        "database": {"files": ["archive.csv"]},
        "train": train,
        "cluster": {"kind": "serial"},
    }
    Path("job.toml").write_text(toml(table))
    pipeline.run("job.toml")
    rows = pipeline.open_database("job.toml").load()
    predicted = xr.load_dataset("out/model/predictions.nc").predicted
    return rows, abs(predicted - rows[["q_abs", "q_sca", "g"]].to_array("output"))


def test_the_papers_krr_on_its_random_split(data):
    shutil.copy(data / "soot" / "romshoo2024_database.csv", "archive.csv")
    _, errors = run_experiments(model="krr", splits=["random"], grid_search=False)
    assert_allclose(errors.mean("row").squeeze(), [0.0022, 0.0019, 0.0044], rtol=0.1)
    with pytest.raises(UserError, match="simulated its database"):
        soot.load_surrogate("out/model")


def test_the_experiments_hold_out_whole_series_and_leave_out_flagged_rows(data):
    lines = (data / "soot" / "romshoo2024_database.csv").read_text().splitlines()
    Path("archive.csv").write_text("\n".join(lines[::23]))
    rows, errors = run_experiments(splits=["series", "df-above"], mlp={"epochs": 5})
    assert rows.flag.any()
    held_out = {"series": rows.test_series == 1, "df-above": rows.fractal_dimension >= 2.5}
    for split, held in held_out.items():
        predicted = errors.sel(split=split).notnull()
        assert (predicted == (held & (rows.flag == 0))).all()
    means = errors.sel(split="series").mean("row")
    assert_array_less(means.sel(model="physics"), means.sel(model="published"))

    recorded = records.stored(Path("out/model"))
    assert len(recorded.curves) == errors.sizes["model"]
    assert any(fit.history.points[-1].validation_error for fit in recorded.fits)
    assert len(read_searches(Path("out/model")).cross_validations) == 4
    table = rows.drop_dims("file").to_dataframe().reset_index(drop=True)
    for name in ("random", "series", "df-above"):
        split = split_rows(table, name)
        inner = validation_split(table, split)
        assert inner.test.any()
        assert ((inner.training ^ inner.test) == split.training).all()


def test_killed_experiments_resume(data):
    lines = (data / "soot" / "romshoo2024_database.csv").read_text().splitlines()
    Path("archive.csv").write_text("\n".join(lines[::60]))
    run_experiments(model="krr", splits=["series", "df-above"], grid_search=False, learning_curve=False)
    assert_resumes("job.toml", kill_at=1)
