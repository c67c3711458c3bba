import itertools
import os
import runpy
import shutil
import threading
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from tests.project import flip_a_bit
from tests.reference import ROOT
from tests.workflows.coating.paints import SHARES, command, paint
from tyndall import ResultWarning, UserError
from tyndall.cli.values import grid
from tyndall.workflows import coating
from tyndall.workflows.coating.science import solvers

PAINT = paint(30, step_um=0.3)
VARY = {"diameter_um": np.array([0.5, 0.2, 0.3]), "host": [1.4, "SiO2/Franta"], "packing": ["paper", "none"]}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("solver", ["adding-doubling", "monte-carlo", "surrogate"])
def test_each_point_is_the_spectrum_of_its_recipe(solver, tmp_path):
    found = coating.sweep(PAINT, VARY, solver, photons=500)
    alone = coating.spectrum(paint(30, "SiO2/Franta", 0.3, diameter_um=0.2) | {"packing": "none"}, solver, photons=500)
    point = found.sel(diameter_um=0.2, host="SiO2/Franta", packing="none")
    assert_allclose(point[SHARES].to_array(), alone[SHARES].to_array())
    for name in ("solar_reflectance", "cielab_b", "window_emittance"):
        assert point[name] == pytest.approx(alone.attrs[name])
    assert found.diameter_um.units == "um"
    assert found.attrs["packing"] == "varied"
    assert found.solver == solver
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_command_on_local_workers_gives_the_same(tmp_path):
    command("init", "coating")
    (tmp_path / "=binder.txt").write_text("0.2 1.5 0\n3 1.5 0")
    vary = ["--vary", "thickness_um=10:30:10", "--vary", "host=1.4,=binder.txt", "--set", "step_um=0.3"]
    printed = command("coating", "sweep", "paint.toml", *vary, "--workers", 2, "-o", "s.csv", "--plot", "s.png")
    expected = coating.sweep(
        "paint.toml",
        {"thickness_um": [10, 20, 30], "host": [1.4, "=binder.txt"]},
        changes={"step_um": 0.3},
        output="s.nc",
    )
    written = pd.read_csv("s.csv")
    assert_allclose(written.solar_reflectance, expected.solar_reflectance.values.ravel())
    assert list(written.host[:2]) == ["1.4", "'=binder.txt"]
    assert "at thickness_um = 30, host = 1.4" in printed
    assert (tmp_path / "s.png").stat().st_size > 10_000
    xr.testing.assert_identical(xr.load_dataset("s.nc"), expected)


def test_a_stopped_sweep_goes_on_unless_its_inputs_changed(tmp_path, monkeypatch):
    recipe = paint(30, "binder.txt", 0.3)
    vary = {"thickness_um": range(1, 13)}
    solve = Mock(wraps=solvers.solve)
    monkeypatch.setattr(solvers, "solve", solve)

    def interrupt(stage, done, total):
        if done == 2:
            raise KeyboardInterrupt

    for index, expected in ((1.5, 4), (1.4, 12)):
        (tmp_path / "binder.txt").write_text("0.2 1.5 0\n3 1.5 0")
        with pytest.raises(KeyboardInterrupt):
            coating.sweep(recipe, vary, progress=interrupt)
        solve.reset_mock()
        (tmp_path / "binder.txt").write_text(f"0.2 {index} 0\n3 {index} 0")
        found = coating.sweep(recipe, vary)
        assert solve.call_count == expected
        assert_allclose(found.reflectance[0], coating.spectrum(paint(1, index, 0.3)).reflectance)


def test_a_stopped_sweep_solves_a_damaged_block_again(tmp_path, monkeypatch):
    vary = {"thickness_um": range(1, 13)}
    expected = coating.sweep(PAINT, vary)

    def interrupt(stage, done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        coating.sweep(PAINT, vary, progress=interrupt)
    flip_a_bit(next(tmp_path.glob(".sweep-*/database.zarr/spectra/c/0/0/0")))
    solve = Mock(wraps=solvers.solve)
    monkeypatch.setattr(solvers, "solve", solve)
    xr.testing.assert_identical(coating.sweep(PAINT, vary), expected)
    assert solve.call_count == 8


@pytest.mark.slow
def test_a_kill_at_any_rename_or_deletion_loses_no_finished_block(tmp_path, monkeypatch):
    """A kill leaves the disk as it is at that moment, so a copy of the folder stands for one."""
    vary = {"thickness_um": range(1, 9)}
    work = tmp_path / "work"
    work.mkdir()
    finished = [0]
    states = []

    def copying(operation):
        def copy_first(*args, **options):
            copy = tmp_path / f"killed-{next(numbers)}"
            with one_at_a_time:
                shutil.copytree(work, copy, ignore_dangling_symlinks=True)
                states.append((copy, finished[-1]))
                return operation(*args, **options)

        return copy_first

    def note(stage, done, total):
        finished.append(done if stage == "Blocks" else finished[-1])

    numbers = itertools.count()
    one_at_a_time = threading.RLock()
    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "rmdir"):
            patch.setattr(os, name, copying(getattr(os, name)))
        expected = coating.sweep(PAINT, vary, output=work / "s.nc", progress=note)
    assert {blocks for _, blocks in states} == {0, 1, 2}

    solve = Mock(wraps=solvers.solve)
    monkeypatch.setattr(solvers, "solve", solve)
    for folder, blocks in states:
        solve.reset_mock()
        was_written = (folder / "s.nc").exists()
        if was_written:
            xr.testing.assert_identical(xr.load_dataset(folder / "s.nc"), expected)
        xr.testing.assert_identical(coating.sweep(PAINT, vary, output=folder / "s.nc"), expected)
        assert was_written or solve.call_count <= 8 - 4 * blocks
        assert not list(folder.glob(".sweep-*"))


def test_points_outside_the_surrogates_range_are_nan_and_named():
    with pytest.warns(ResultWarning, match="1 of 2 points"):
        found = coating.sweep(PAINT, {"thickness_um": [10, 1e5]}, "surrogate")
    assert list(found.solar_reflectance.isnull()) == [False, True]


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({"volume_fraction": [0.5, 20]}, "volume_fraction is 20.* at layers"),
        ({"host": [1.5, "absent.txt", 1.4]}, "No such file"),
        ({"step_um": [0.1, 0.2]}, "the same all over"),
        ({"diameter_um": [1, 1]}, "values that differ"),
        ({"diameter_um": [1], "particles[0].diameter_um": [2]}, "the same value"),
        ({"seed": range(10**4), "photons": range(10**9)}, "up to 1,000,000 points"),
    ],
)
def test_a_mistake_is_named_before_any_work(vary, message, tmp_path):
    with pytest.raises(UserError, match=message):
        coating.sweep(PAINT, vary)
    assert not list(tmp_path.iterdir())


def test_typed_grids():
    assert len(grid("0.05:2:0.01")) == 196
    assert grid("0.05:2:0.01")[-1] == 2
    assert grid("1:2:0.4") == [1, 1.4, 1.8]
    assert grid("1, a") == [1, "a"]
    for text in ("1:2", "2:1:1", "0:1:0", "0,1:0,5:0,1", "0:1:1e-9"):
        with pytest.raises(UserError, match="START:STOP:STEP"):
            grid(text)


def test_the_papers_screening(data):
    screen = runpy.run_path(str(ROOT / "examples" / "baso4_screening.py"))["screen"]
    found = screen(
        data / "coating" / "nk_fos" / "BaSO4.txt", data / "coating" / "nk_fos" / "Acr.txt", "surrogate"
    ).solar_reflectance
    assert found.size == 196
    assert found.idxmax().item() == pytest.approx(0.5, abs=0.04)
    assert_allclose(
        found.sel(diameter_um=[0.3, 0.4, 0.5, 0.6, 0.7]), [0.8975, 0.9076, 0.9097, 0.9087, 0.9063], atol=1e-3
    )
