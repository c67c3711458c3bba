import errno
import itertools
import json
import shutil

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from tests.project import toml
from tests.reference import ROOT
from tyndall import RunError, UserError
from tyndall.kernels.tmatrix import average
from tyndall.kernels.tmatrix.system import NoRoomForLUError
from tyndall.workflows import pipeline, soot
from tyndall.workflows.jobs import stages
from tyndall.workflows.jobs.file import load_job
from tyndall.workflows.soot.box import INPUTS, Box
from tyndall.workflows.soot.job import blocks as simulation
from tyndall.workflows.soot.predictor import SHIPPED


def job(folder, output="out", database=None, **tables):
    small = {"samples": 240, "block_size": 15, "box": {"monomers": [1, 12], "coating_percent": [30, 90]}}
    database = database if database and "files" in database else small | (database or {})
    (folder / "job.toml").write_text(
        toml({"workflow": "soot", "output": output, "database": database, "cluster": {"kind": "serial"}, **tables})
    )
    return folder / "job.toml"


def test_the_design_stays_in_its_box_and_blocks_cost_alike():
    box = Box()
    blocks = [box.block(range(64 * i, 64 * i + 64), 64, seed=3) for i in range(16)]
    assert_array_equal(np.sort([points for points, _ in blocks], axis=None), np.arange(1024))
    assert not np.any([list(box.outside(particles).values()) for _, particles in blocks])
    everything = box.cost(box.draw(range(1024), 3))
    balanced = max(box.cost(particles).sum() for _, particles in blocks)
    assert (
        balanced
        < 1.1 * max(everything.max() + 2, everything.sum() / 16)
        < everything.reshape(16, 64).sum(axis=1).max() * 1.1
    )
    assert_array_equal(box.block(range(64, 70), 64, seed=3)[0], blocks[1][0][:6])


def test_a_job_from_aggregates_to_a_model_with_a_row_that_fails(tmp_path, monkeypatch):
    solve = simulation.random_orientation

    def failing(particle, *args, **options):
        if len(particle) == 7:
            raise RunError("told <b>to</b> fail")
        return solve(particle, *args, **options)

    monkeypatch.setattr(simulation, "random_orientation", failing)
    path = job(tmp_path, train={"mlp": {"epochs": 20}})
    pipeline.run(path)
    rows = pipeline.open_database(path).load()
    assert_array_equal(rows.q_abs.isnull(), rows.monomers == 7)
    assert set(rows.failure.values) == {"", "told <b>to</b> fail"}
    assert "told &lt;b&gt;to" in (tmp_path / "out" / "report.html").read_text()

    row = rows.isel(row=int(rows.monomers.argmax("row")))
    again = soot.solve(
        None,
        2 * np.pi * 15 / row.core_size.item(),
        monomers=12,
        fractal_dimension=row.fractal_dimension.item(),
        seed=row.seed.item(),
        coating_percent=100 * row.coating_fraction.item(),
        m_core=complex(row.soot_n, row.soot_k),
        m_shell=complex(row.shell_n, row.shell_k),
    ).squeeze()
    assert_allclose(
        [again.q_abs, again.g, again.order, again.error], [row.q_abs, row.g, row.order, row.error], rtol=1e-3
    )
    assert again.method == row.generator

    model = soot.load_surrogate(tmp_path / "out" / "model")
    scores = model.centre.notes["validation"]
    assert (set(scores), model.name) == (
        {"krr", "gp", "mlp"},
        min(scores, key=lambda kind: np.dot(scores[kind], [100, 25, 1 / 0.015])),
    )
    assert np.less(model.centre.notes["test"]["error"], [0.01, 0.04, 0.015]).all()
    point = {name: row[name].values[None] for name in INPUTS}
    assert (model.in_range(point)[0], model.in_range(point | {"monomers": np.array([13.0])})[0]) == (True, False)


@pytest.mark.parametrize(
    "fault", [MemoryError(), OSError(errno.EIO, "Input/output error"), UserError("no usable NVIDIA GPU"), "too little"]
)
def test_a_fault_of_the_machine_fails_the_block_and_is_not_stored(tmp_path, monkeypatch, fault):
    def failing(*_, **__):
        raise fault

    path = job(tmp_path, database={"samples": 4, "block_size": 4})
    with monkeypatch.context() as patch:
        if fault == "too little":
            patch.setattr(average, "memory_limit", lambda: 10)
        else:
            patch.setattr(simulation, "random_orientation", failing)
        with pytest.raises(RunError):
            pipeline.generate(path)
    assert pipeline.generate(path) == 1
    assert pipeline.open_database(path).q_abs.notnull().all()


def test_only_the_particles_own_failure_is_a_rows_result(monkeypatch):
    point = {name: values[0] for name, values in Box(monomers=[5, 6]).draw(range(1), seed=0).items()}
    settings = simulation.SootSettings(samples=1)
    assert "2 pi r / wavelength" in simulation.solve_row(point | {"core_size": 20.0}, 0, settings)["failure"]

    def no_room(*_, **__):
        raise NoRoomForLUError

    monkeypatch.setattr(simulation, "random_orientation", no_room)
    with pytest.raises(MemoryError):
        simulation.solve_row(point, 0, settings)


def test_stored_faults_of_the_machine_are_told_from_true_failures():
    reasons = [
        "",
        "The solution at order 4 does not conserve energy, so it is not returned.",
        "250 spheres at order 6 need about 0.1 GB, and 0.018 GB are available. Use fewer spheres, or find more memory.",
        "MemoryError",
        "Unable to allocate 1.2 GiB for an array with shape (12000, 12000) and data type complex64",
        "Out of memory allocating 1,000,448 bytes (allocated so far: 0 bytes).",
        'The device is "cuda", but this machine has no usable NVIDIA GPU. Use a GPU node, or "cpu".',
    ]
    rows = xr.Dataset({"failure": ("row", reasons), "q_abs": ("row", [1.0] + [np.nan] * 6)})
    assert simulation.spoiled_rows(rows).tolist() == [2, 3, 4, 5, 6]
    assert simulation.spoiled_rows(rows.isel(row=[0])).tolist() == []


def test_repair_computes_the_rows_that_a_release_lost_to_low_memory(tmp_path, monkeypatch):
    solve = simulation.solve_row
    calls = itertools.count()

    def as_released(point, seed, settings):
        row = solve(point, seed, settings)
        return row | {"q_abs": np.nan, "failure": "MemoryError"} if next(calls) == 3 else row

    path = job(tmp_path, database={"samples": 6, "block_size": 2})
    monkeypatch.setattr(simulation, "solve_row", as_released)
    pipeline.generate(path)
    assert pipeline.verify(path) == ["block 1 (rows 2-3): rows failed only for a lack of memory or of a GPU"]
    pipeline.repair(path)
    assert pipeline.open_database(path).q_abs.notnull().all()
    assert next(calls) == 6 + 2


def test_workers_make_the_same_rows_and_a_database_grows(tmp_path):
    pipeline.generate(job(tmp_path, "grown", {"samples": 20}))
    pipeline.generate(job(tmp_path, "grown", {"samples": 40}))
    pipeline.generate(job(tmp_path, "spread", {"samples": 40}, cluster={"workers": 2}))
    grown, spread = (xr.open_zarr(tmp_path / name / "database.zarr") for name in ("grown", "spread"))
    assert_array_equal(grown.seed, spread.seed)
    assert_allclose(grown.q_sca, spread.q_sca, rtol=1e-5)
    with pytest.raises(UserError, match="too few"):
        pipeline.train(job(tmp_path, "grown", {"samples": 40}))


def test_the_shipped_model_comes_from_its_job_file():
    made, record = load_job(ROOT / "examples" / "soot_model.toml"), stages.provenance(SHIPPED)
    wanted = json.loads(
        json.dumps([made.database_identity()["database"], made.train_identity(), made.database.samples])
    )
    assert [record["database"], record["train"], record["rows"]] == wanted


def errors_of(path):
    rows = pipeline.open_database(path)[["q_abs", "q_sca", "g", "flag"]].load()
    predicted = xr.load_dataset(path.parent / "out" / "model" / "predictions.nc").predicted
    return abs(predicted - rows.drop_vars("flag").to_array("output")), rows.flag


def test_the_papers_krr_on_its_random_split(tmp_path, data):
    shutil.copy(data / "soot" / "romshoo2024_database.csv", tmp_path)
    settings = {"model": "krr", "splits": ["random"], "grid_search": False}
    pipeline.run(path := job(tmp_path, database={"files": ["*.csv"]}, train=settings))
    assert_allclose(errors_of(path)[0].mean("row").squeeze(), [0.0022, 0.0019, 0.0044], rtol=0.1)
    with pytest.raises(UserError, match="simulated its database"):
        soot.load_surrogate(tmp_path / "out" / "model")


def test_the_experiments_hold_out_whole_series_and_leave_out_flagged_rows(tmp_path, data):
    lines = (data / "soot" / "romshoo2024_database.csv").read_text().splitlines()
    (tmp_path / "some.csv").write_text("\n".join(lines[::23]))
    path = job(
        tmp_path, database={"files": ["some.csv"]}, train={"splits": ["series", "df-above"], "mlp": {"epochs": 5}}
    )
    pipeline.run(path)
    (errors, flag), rows = errors_of(path), pipeline.open_database(path)
    assert flag.any()
    for split, test in (("series", rows.test_series == 1), ("df-above", rows.fractal_dimension >= 2.5)):
        assert (errors.sel(split=split).notnull() == (test & (flag == 0))).all()
    means = errors.sel(split="series").mean("row")
    assert (means.sel(model="physics") < means.sel(model="published")).all()
