"""What may be called a solar average, and what it counts."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

from tests.reference import ROOT
from tests.workflows.coating.paints import SHARES, paint
from tyndall import ResultWarning, UserError
from tyndall.cli.coating import app
from tyndall.workflows import coating
from tyndall.workflows.coating.io.light import standard_sun
from tyndall.workflows.coating.io.recipes import load
from tyndall.workflows.coating.plots import spectrum_figure
from tyndall.workflows.coating.science.spectra import solve_spectrum

EXAMPLE = ROOT / "tyndall" / "workflows" / "coating" / "example" / "paint.toml"
ON_GRAPHITE = ROOT / "tests" / "data" / "on_graphite.toml"
COARSE = {"step_um": 0.1}


def legend(recipe, changes):
    """The lines of a recipe's plot, by their label."""
    draft = load(recipe, changes).only
    spectrum = solve_spectrum(draft.name, draft.recipe(), draft.inputs)
    [axes] = spectrum_figure(spectrum, standard_sun("global")).axes
    return {line.get_label(): line.get_ydata() for line in axes.lines}


def test_without_the_ultraviolet_the_means_are_named_by_their_band():
    found = coating.spectrum(paint(), changes={"start_um": 0.4})
    assert np.isnan([found.attrs[f"solar_{name}"] for name in SHARES]).all()
    assert found.band == "0.4-2.5 um"
    assert sum(found.attrs[f"band_{name}"] for name in SHARES) == pytest.approx(1)
    assert f"reflectance, 0.4-2.5 um {found.band_reflectance:.4f}" in legend(paint(), {"start_um": 0.4})


@pytest.mark.parametrize(("start_um", "is_solar"), [(0.34, True), (0.355, False)])
def test_a_solar_average_needs_98_percent_of_the_sun(start_um, is_solar):
    found = coating.spectrum(paint(), changes={"start_um": start_um})
    assert found.solar_coverage == pytest.approx(0.98, abs=0.005)
    assert (found.solar_reflectance == found.band_reflectance) == is_solar


@pytest.mark.parametrize(
    "command",
    [
        ["spectrum"],
        ["compare", "--photons", "100"],
        ["sweep", "--vary", "thickness_um=10,20"],
        ["optimize", "--vary", "thickness_um=10:20"],
    ],
)
def test_no_command_calls_a_band_solar(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = [*command, str(EXAMPLE), "--set", "start_um=0.4", "--set", "step_um=0.3"]
    expectation = nullcontext()
    if command[0] == "optimize":
        expectation = pytest.warns(ResultWarning, match="The range covers")
    with expectation:
        printed = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    assert "0.4-2.5 um" in printed
    assert "solar reflectance" not in printed.lower()
    assert "nan" not in printed


def test_no_message_advises_a_shorter_range():
    with pytest.raises(UserError, match=r"starts at 0\.28 um\. Give a file that covers .* --covering 0\.28:2\.5"):
        coating.spectrum(paint(host="PMMA/Zhang-Tomson"))


@pytest.mark.parametrize("solver", ["adding-doubling", "monte-carlo"])
def test_a_paint_on_graphite_is_opaque(solver):
    found = coating.spectrum(ON_GRAPHITE, solver, photons=1000, changes=COARSE)
    assert found.solar_reflectance + found.solar_absorptance == pytest.approx(1, abs=1e-5)
    assert found.solar_transmittance == 0
    assert_allclose(found.substrate_absorptance, found.transmittance)
    lines = legend(ON_GRAPHITE, COARSE | {"solver": solver, "photons": 1000})
    plotted = lines[f"absorptance, solar {found.solar_absorptance:.4f}"]
    assert_allclose(plotted, 1 - found.reflectance, atol=1e-5)


def test_a_sweep_counts_the_substrate_only_where_it_absorbs(tmp_path):
    coating.sweep(ON_GRAPHITE, {"below": ["C/Querry-Pyrolytic", 1.5]}, changes=COARSE, output=tmp_path / "s.csv")
    written = pd.read_csv(tmp_path / "s.csv")
    assert written.solar_absorptance[0] == pytest.approx(
        coating.spectrum(ON_GRAPHITE, changes=COARSE).solar_absorptance
    )
    assert written.solar_transmittance[0] == 0
    assert written.solar_transmittance[1] > 0.1
    assert set(written.band) == {"0.28-2.5 um"}
