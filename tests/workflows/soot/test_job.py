import errno
import itertools
import json

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal, assert_array_less

from tests.interrupting import model_files, train_with_stops, untrained_copy
from tests.project import toml
from tests.reference import ROOT
from tyndall import RunError, UserError
from tyndall.kernels.tmatrix import resources
from tyndall.kernels.tmatrix.memory import NoRoomForLUError
from tyndall.workflows import pipeline, soot
from tyndall.workflows.jobs import provenance
from tyndall.workflows.jobs.file import load_job
from tyndall.workflows.soot.box import Box
from tyndall.workflows.soot.job import blocks, design
from tyndall.workflows.soot.job.settings import SootSettings
from tyndall.workflows.soot.predictor import SHIPPED
from tyndall.workflows.soot.science.particle import INPUTS
from tyndall.workflows.status import job_status

SMALL = {
    "samples": 240,
    "block_size": 15,
    "box": {"monomers": [1, 12], "coating_percent": [30, 90]},
}


def job(folder, output="out", train=None, cluster=None, **database):
    table = {"workflow": "soot", "output": output, "database": SMALL | database}
    table["cluster"] = {"kind": "serial"} if cluster is None else cluster
    if train is not None:
        table["train"] = train
    path = folder / "job.toml"
    path.write_text(toml(table))
    return path


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A whole job, in which each aggregate of seven spheres fails."""
    solve = blocks.random_orientation

    def failing(particle, *args, **options):
        if len(particle) == 7:
            raise RunError("told <b>to</b> fail")
        return solve(particle, *args, **options)

    path = job(tmp_path_factory.mktemp("finished"), train={"mlp": {"epochs": 20}})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "random_orientation", failing)
        pipeline.run(path)
    return path


def model_of(path):
    return soot.load_surrogate(path.parent / "out" / "model")


def block(number, rows=64):
    first = 64 * number
    return design.block_points(Box(), range(first, first + rows), block_size=64, seed=3)


def test_a_group_of_blocks_holds_each_point_once_and_stays_in_its_box():
    seen = []
    for number in range(16):
        points, particles = block(number)
        seen.extend(points)
        broken = [limit for limit, rows in Box().outside(particles).items() if rows.any()]
        assert broken == []
    assert sorted(seen) == list(range(1024))


def test_blocks_cost_alike():
    costs = design.cost_s(Box(), design.draw(Box(), range(1024), seed=3))
    longest_block = max(costs[block(number)[0]].sum() for number in range(16))
    longest_if_in_order = costs.reshape(16, 64).sum(axis=1).max()
    # No block can beat the mean, nor the dearest point with 2 s for its 63 cheap companions.
    best_possible = max(costs.max() + 2, costs.sum() / 16)
    assert longest_block < 1.1 * best_possible
    assert best_possible < longest_if_in_order


def test_a_short_last_block_is_the_start_of_the_whole_one():
    short, _ = block(1, rows=6)
    whole, _ = block(1)
    assert_array_equal(short, whole[:6])


@pytest.mark.slow
def test_a_row_that_fails_keeps_its_reason(finished):
    rows = pipeline.open_database(finished).load()
    assert_array_equal(rows.q_abs.isnull(), rows.monomers == 7)
    assert set(rows.failure.values) == {"", "told <b>to</b> fail"}
    assert "told &lt;b&gt;to" in (finished.parent / "out" / "report.html").read_text()


@pytest.mark.slow
def test_solve_makes_a_row_again_from_its_seed(finished):
    rows = pipeline.open_database(finished).load()
    row = rows.isel(row=int(rows.monomers.argmax("row")))
    again = soot.solve(
        wavelength_nm=2 * np.pi * 15 / row.core_size.item(),
        monomers=12,
        fractal_dimension=row.fractal_dimension.item(),
        seed=row.seed.item(),
        coating_percent=100 * row.coating_fraction.item(),
        m_core=complex(row.soot_n, row.soot_k),
        m_shell=complex(row.shell_n, row.shell_k),
    )
    for name in ("q_abs", "g", "order", "error"):
        assert again[name].item() == pytest.approx(row[name].item(), rel=1e-3)
    assert again.method == row.generator


@pytest.mark.slow
def test_the_model_is_accurate_and_no_other_kind_beats_it_throughout(finished):
    model = model_of(finished)
    scores = model.centre.notes["validation"]
    assert set(scores) == {"krr", "gp", "mlp"}
    better = [kind for kind in scores if np.less(scores[kind], scores[model.name]).all()]
    assert better == []
    assert_array_less(model.centre.notes["test"]["error"], [0.007, 0.02, 0.003])


@pytest.mark.slow
def test_the_model_stores_its_whole_range(finished):
    model = model_of(finished)
    assert set(model.centre.notes["box"]) == set(Box.model_fields)
    row = pipeline.open_database(finished).isel(row=[0, 0])
    points = {name: row[name].values for name in INPUTS} | {"monomers": np.array([12.0, 13.0])}
    assert model.in_range(points).tolist() == [True, False]


@pytest.mark.slow
def test_the_learning_curve_is_that_of_the_chosen_kind(finished):
    training = job_status(finished).training
    assert [fit.title for fit in training.fits] == ["mlp"]
    assert [curve.name for curve in training.curves] == [model_of(finished).name]


@pytest.mark.slow
def test_no_learner_is_fitted_again_after_a_stop(finished, tmp_path):
    made = train_with_stops(untrained_copy(finished, tmp_path), after=[2, 4])
    assert len(made) == len(set(made))
    assert model_files(tmp_path / "out") == model_files(finished.parent / "out")


def raising(fault):
    def fail(*_, **__):
        raise fault

    return fail


@pytest.mark.parametrize(
    ("module", "name", "stand_in"),
    [
        (blocks, "random_orientation", raising(MemoryError())),
        (blocks, "random_orientation", raising(OSError(errno.EIO, "Input/output error"))),
        (blocks, "random_orientation", raising(UserError("no usable NVIDIA GPU"))),
        (resources, "memory_limit", lambda: 10),
    ],
    ids=["out of memory", "lost mount", "no GPU", "too little memory"],
)
@pytest.mark.slow
def test_a_fault_of_the_machine_fails_the_block_and_is_not_stored(tmp_path, module, name, stand_in):
    path = job(tmp_path, samples=4, block_size=4)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, name, stand_in)
        with pytest.raises(RunError):
            pipeline.generate(path)
    assert pipeline.generate(path) == 1
    assert pipeline.open_database(path).q_abs.notnull().all()


def test_only_the_particles_own_failure_is_a_rows_result(monkeypatch):
    particles = design.draw(Box(monomers=[5, 6]), range(1), seed=0)
    point = {name: values[0] for name, values in particles.items()}
    settings = SootSettings(samples=1)
    too_large = blocks.solve_row(point | {"core_size": 20.0}, 0, settings)
    assert "2 pi r / wavelength" in too_large["failure"]

    monkeypatch.setattr(blocks, "random_orientation", raising(NoRoomForLUError()))
    with pytest.raises(MemoryError):
        blocks.solve_row(point, 0, settings)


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
    assert blocks.spoiled_rows(rows).tolist() == [2, 3, 4, 5, 6]
    assert blocks.spoiled_rows(rows.isel(row=[0])).tolist() == []


def test_repair_computes_the_rows_that_a_release_lost_to_low_memory(tmp_path, monkeypatch):
    solve = blocks.solve_row
    calls = itertools.count()

    def as_released(point, seed, settings):
        row = solve(point, seed, settings)
        if next(calls) == 3:
            return row | {"q_abs": np.nan, "failure": "MemoryError"}
        return row

    path = job(tmp_path, samples=6, block_size=2)
    monkeypatch.setattr(blocks, "solve_row", as_released)
    pipeline.generate(path)
    assert pipeline.verify(path) == ["block 1 (rows 2-3): rows failed only for a lack of memory or of a GPU"]
    pipeline.repair(path)
    assert pipeline.open_database(path).q_abs.notnull().all()
    assert next(calls) == 6 + 2


@pytest.mark.slow
def test_workers_make_the_same_rows_and_a_database_grows(tmp_path):
    pipeline.generate(job(tmp_path, "grown", samples=20))
    pipeline.generate(job(tmp_path, "grown", samples=40))
    pipeline.generate(job(tmp_path, "spread", samples=40, cluster={"workers": 2}))
    grown = xr.open_zarr(tmp_path / "grown" / "database.zarr")
    spread = xr.open_zarr(tmp_path / "spread" / "database.zarr")
    assert_array_equal(grown.seed, spread.seed)
    assert_allclose(grown.q_sca, spread.q_sca, rtol=1e-5)
    with pytest.raises(UserError, match="too few"):
        pipeline.train(job(tmp_path, "grown", samples=40))


def test_the_shipped_model_comes_from_its_job_file():
    def as_stored(settings):
        return json.loads(json.dumps(settings))

    shipped_job = load_job(ROOT / "examples" / "soot_model.toml")
    record = provenance.read(SHIPPED)
    assert record["database"] == as_stored(shipped_job.database_identity()["database"])
    assert record["train"] == as_stored(shipped_job.train_identity())
    assert record["rows"] == shipped_job.database.samples
