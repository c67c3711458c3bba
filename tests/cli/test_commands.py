import os
import subprocess
import sys

import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from tests.project import snapshot, tyndall
from tests.reference import ROOT
from tests.workflows.coating.paints import command
from tyndall.workflows import coating
from tyndall.workflows.jobs.file import load_job
from tyndall.workflows.workflow import WORKFLOWS


@pytest.fixture
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command("init", "coating")
    recipe = tmp_path / "paint.toml"
    recipe.write_text(recipe.read_text().replace("step_um = 0.01", "step_um = 0.1"))
    return tmp_path


@pytest.mark.slow
def test_the_example_runs_from_init_to_a_comparison(example):
    job = example / "job.toml"
    job.write_text(
        job.read_text()
        .replace("8192", "768")
        .replace("15_000", "300")
        .replace("epochs = 200", "epochs = 30")
        .replace('"local"', '"serial"')
    )
    assert "0/3 done" in tyndall("status", job).stdout
    tyndall("verify", job, status=1)
    assert "no database yet" in tyndall("train", job, status=2).stderr
    assert not (example / "runs").exists()

    assert "[" + "#" * 30 + "] 3/3" in tyndall("run", job).stderr
    assert tyndall("run", job).stdout.count("up to date") == 2
    assert "3/3 done" in tyndall("status", job).stdout
    tyndall("verify", job)
    lines = tyndall(
        "coating", "compare", "paint.toml", "--model", "runs/slabs/model", "--plot", "p.png"
    ).stdout.splitlines()
    exact, traced, shipped, ours = (float(line.split()[-3]) for line in lines[1:5])
    assert traced == pytest.approx(exact, abs=2e-3)
    assert shipped == pytest.approx(exact, abs=2e-4)
    by_our_model = coating.spectrum("paint.toml", "surrogate", model="runs/slabs/model")
    assert ours == pytest.approx(by_our_model.solar_reflectance, abs=5e-5)
    assert ours == pytest.approx(exact, abs=0.03)  # It has seen only 768 noisy slabs.
    assert (example / "p.png").read_bytes().startswith(b"\x89PNG")
    assert "already exists" in tyndall("init", "coating", status=2).stderr


@pytest.mark.parametrize(
    ("name", "read"), [("a.csv", pd.read_csv), ("a.NC", xr.load_dataset), ("a.zarr", xr.open_zarr)]
)
def test_spectrum_in_each_format(example, name, read):
    printed = command("coating", "spectrum", "paint.toml", "-o", name)
    expected = coating.spectrum("paint.toml")
    assert f"{expected.solar_reflectance:.4f}" in printed
    assert "99.2% of the power in ASTM G173 global" in printed
    for column in ("wavelength_um", "reflectance", "absorptance", "transmittance"):
        assert_allclose(read(name)[column], expected[column], atol=1e-9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["paint.toml", "-o", "a.xlsx"], "must end in .csv, .nc or .zarr"),
        (["paint.toml", "-o", "nowhere/a.csv"], "no folder"),
        (["paint.toml", "-o", "old.csv", "--plot", "a.doc"], "must end in .png"),
        (["paint.toml", "-o", "old.csv", "--solver", "surogate"], 'Did you mean "surrogate"?'),
        (["paint.toml", "-o", "old.csv", "--solver", "surrogate", "--model", "."], "not the model/ folder"),
        (["paint.toml", "-o", "old.csv", "--device", "gpu"], 'device cannot be "gpu"'),
        (["uses.toml", "-o", "old.csv"], "one of the inputs"),
        (["gone.toml", "-o", "old.csv"], "gone.toml: No such file"),
    ],
)
@pytest.mark.slow
def test_a_mistake_gives_one_line_and_changes_nothing(example, arguments, message):
    (example / "old.csv").write_text("0.1,1.5,0\n9,1.5,0")
    (example / "uses.toml").write_text('[[layers]]\nthickness_um = 1\nhost = "old.csv"')
    before = snapshot(example)
    [line] = tyndall("coating", "spectrum", *arguments, status=2).stderr.splitlines()
    assert message in line
    assert snapshot(example) == before


@pytest.mark.slow
def test_a_spectrum_to_csv_loads_no_library_that_it_does_not_use(example):
    script = (
        "import sys; from tyndall.cli import app; "
        "app('coating spectrum paint.toml -o a.csv'.split(), standalone_mode=False); "
        "print(*sys.modules, file=sys.stderr)"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    unused = {"colour", "cupy", "dask", "jax", "matplotlib", "pvlib", "scipy.optimize", "scipy.stats", "zarr"}
    unused |= {"tyndall.hpc", "tyndall.workflows.pipeline"}
    assert not unused & set(run.stderr.split())
    assert (example / "a.csv").exists()


def test_every_example_job_loads():
    paths = [*(ROOT / "examples").glob("*.toml"), ROOT / "examples" / "aged_model" / "large_cores.toml"]
    assert {load_job(path).name for path in paths} == set(WORKFLOWS)


@pytest.mark.parametrize(
    ("statement", "allowed"),
    [
        ("import tyndall.core.atomic, tyndall.core.digest, tyndall.core.progress", set()),
        ("import tyndall.cli", set()),
        ("from tyndall.kernels import mie, sobol, transport", {"numpy", "numba"}),
        (
            "import tyndall.workflows.coating as c; c.load_surrogate()",
            {"numpy", "numba", "pydantic", "xarray", "pandas"},
        ),
    ],
)
def test_heavy_libraries_are_imported_only_where_needed(statement, allowed):
    heavy = {
        "numpy",
        "numba",
        "pydantic",
        "xarray",
        "pandas",
        "dask",
        "zarr",
        "jax",
        "cupy",
        "numba.cuda",
        "lightgbm",
        "sklearn",
        "matplotlib",
    }
    loaded = subprocess.check_output([sys.executable, "-c", f"{statement}; import sys; print(*sys.modules)"], text=True)
    assert heavy & set(loaded.split()) <= allowed


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["serial", "local"])
def test_a_cpu_run_never_imports_cupy(tmp_path, kind):
    """This stand-in leaves a mark if any process of the run imports it."""
    (tmp_path / "cupy.py").write_text(f"open({str(tmp_path / 'imported')!r}, 'w')\nraise ImportError")
    (tmp_path / "job.toml").write_text(
        f'workflow = "coating"\n[database]\nsamples = 8\nphotons = 10\n[cluster]\nkind = "{kind}"\nworkers = 1\n'
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])}
    tyndall("generate", tmp_path / "job.toml", env=environment)
    assert not (tmp_path / "imported").exists()
    subprocess.run([sys.executable, "-c", "import dask.array"], env=environment, check=True)
    assert (tmp_path / "imported").exists()
