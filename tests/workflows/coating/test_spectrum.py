import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.reference import table
from tests.workflows.coating.paints import SHARES
from tyndall import ResultWarning, UserError
from tyndall.kernels.transport import Stack, adding_doubling
from tyndall.workflows import coating
from tyndall.workflows.coating.io.light import standard_sun
from tyndall.workflows.coating.predictor import SHIPPED


def layer(thickness, host, *particles):
    keys = ("material", "diameter_um", "volume_fraction", "diameter_std_um", "core", "core_diameter_um")
    return {"thickness_um": thickness, "host": host, "particles": [dict(zip(keys, p, strict=False)) for p in particles]}


CASES = {
    "paper_baso4_400um": [layer(400, "Acr.txt", ("BaSO4.txt", 0.4, 0.6))],
    "paper_al": [layer(50, 1, ("Al.txt", 1, 0.1))],
    "paper_si": [layer(50, 1, ("Si.txt", 2, 0.1))],
    "baso4_acrylic_input1": [layer(200, "Acr.txt", ("BaSO4.txt", 0.4, 0.6, 0.1))],
    "si_water_input1_sim1": [layer(500, "water.txt", ("Si.txt", 0.3, 0.001))],
    "fe2o3_tio2_input1_sim2": [
        layer(100, "Acr.txt", ("Fe2O3.txt", 0.05, 0.005)),
        layer(300, "Acr.txt", ("TiO2.txt", 0.4, 0.6)),
    ],
    "sio2_hollow_input1_sim1": [layer(50, 1, ("SiO2.txt", 0.7, 0.6, 0, 1.0, 0.5))],
    "sio2_hollow_input2_sim1": [layer(50, 1, ("SiO2.txt", 0.7, 0.6))],
    "two_sizes_on_al": [layer(100, "Acr.txt", ("BaSO4.txt", 0.8, 0.04, 0.1), ("BaSO4.txt", 0.9, 0.08, 0.2))],
}
PAINT = {"wavelengths": {"step_um": 0.06}, "layers": [layer(100, 1.49, ("TiO2/Siefke", 0.3, 0.2))]}


OLD_ABSORPTION = ("si_water_input1_sim1", "fe2o3_tio2_input1_sim2", "two_sizes_on_al")
"""The references take C_ext - C_sca in an absorbing binder for absorption. In these, that shows in the spectrum."""


@pytest.mark.parametrize("case", CASES)
def test_reference_coatings(case, data, monkeypatch):
    monkeypatch.chdir(data / "coating" / "nk_fos")
    layers = table("coatings_spectra").query("case == @case")
    rows = layers.query("layer == 1")
    on_metal = case == "two_sizes_on_al"
    recipe = {
        "layers": CASES[case],
        "below": "Al.txt" if on_metal else 1,
        "wavelengths": {"start_um": 0.25, "step_um": rows.wavelength_um.diff().iloc[1].round(6)},
        "packing": "paper",
    }
    for sun in ("global", "direct"):
        result = coating.spectrum(recipe | {"sun": sun})
        r, a, t = table("coatings_solar").set_index("case").loc[case, [f"{share}_{sun}" for share in "RAT"]]
        expected = [r, a + t, 0] if on_metal else [r, a, t]
        tolerance = 4e-4 if case in OLD_ABSORPTION else 2e-4
        assert_allclose([result.attrs[f"solar_{name}"] for name in SHARES], expected, atol=tolerance)
    assert_allclose(result.wavelength_um, rows.wavelength_um)
    theirs = layers.pivot(index="wavelength_um", columns="layer")
    assert_allclose(result.mu_s_per_um, theirs["mu_s"], rtol=1e-5)
    assert_allclose(result.g, theirs["g"], atol=1e-6)

    found = [result[name] for name in SHARES]
    if case in OLD_ABSORPTION:
        grid, n, k = np.loadtxt("Al.txt").T
        below = np.interp(rows.wavelength_um, grid, n + 1j * k) if on_metal else 1
        total = result.mu_s_per_um + theirs["mu_a"].values
        stack = Stack(result.n, total * result.thickness_um, result.mu_s_per_um / total, result.g, n_below=below)
        found = [getattr(adding_doubling(stack), name) for name in SHARES]
    assert_allclose(np.transpose(found), rows[["R", "A", "T"]], atol=1e-3, rtol=0)


def test_the_three_solvers_agree_on_a_paint():
    exact = coating.spectrum(PAINT)
    traced = coating.spectrum(PAINT, "monte-carlo", photons=50_000)
    assert exact.solver == "adding-doubling"
    assert (abs(traced.reflectance - exact.reflectance) < 4.5 * traced.reflectance_error + 1e-5).all()
    assert_allclose(coating.spectrum(PAINT, "surrogate")[SHARES].to_array(), exact[SHARES].to_array(), atol=2e-4)


def test_compare_gives_each_solvers_own_spectrum():
    compared = coating.compare(PAINT, photons=200, model=SHIPPED)
    assert list(compared.solver) == ["adding-doubling", "monte-carlo", "surrogate", "your model"]
    for solver in ("adding-doubling", "monte-carlo", "surrogate"):
        alone = coating.spectrum(PAINT, solver, photons=200)
        assert_allclose(compared.reflectance.sel(solver=solver), alone.reflectance)
        assert compared.solar_reflectance.sel(solver=solver) == alone.solar_reflectance


def test_compare_leaves_out_a_surrogate_that_does_not_apply(caplog):
    compared = coating.compare(PAINT | {"light": "diffuse"}, photons=200)
    assert list(compared.solver) == ["adding-doubling", "monte-carlo"]
    assert "not lit at normal incidence" in caplog.text


def test_a_tinted_sheet_follows_beer_and_fresnel():
    result = coating.spectrum({"layers": [layer(100, {"n": 1.5, "k": 1e-3})], "wavelengths": {"step_um": 0.5}})
    assert_allclose(result.wavelength_um, [0.28, 0.78, 1.28, 1.78, 2.28, 2.5])
    passing = np.exp(-4 * np.pi * 1e-3 * 100 / result.wavelength_um)
    assert_allclose(result.transmittance, 0.96**2 * passing / (1 - (0.04 * passing) ** 2), atol=1e-5)


def test_the_papers_packing_factor():
    paper, none = (coating.spectrum(PAINT | {"packing": name}).mu_s_per_um for name in ("paper", "none"))
    assert_allclose(paper / none, 1 + 1.5 * 0.2 - 0.75 * 0.04)


@pytest.mark.parametrize(("kind", "w_per_m2"), [("global", 1000.4), ("direct", 900.1)])
def test_the_shipped_suns_have_the_standards_total_power(kind, w_per_m2):
    sun = standard_sun(kind)
    assert np.trapezoid(sun.power, 1000 * sun.wavelength_um) == pytest.approx(w_per_m2, abs=0.05)


def test_solar_coverage_against_the_standards_table(data):
    sun = pd.read_csv(data / "coating" / "reference" / "astm_g173.csv").set_index("wavelength_nm")["global"]
    visible = sun.loc[400:700]
    [average], coverage = standard_sun("global").averages(np.array([0.4, 0.7]), np.array([[0.4, 0.7]]))
    assert coverage == pytest.approx(np.trapezoid(visible, visible.index) / 1000.4, rel=1e-4)
    assert average == pytest.approx(np.trapezoid(visible * visible.index / 1000) / np.trapezoid(visible), rel=1e-6)


def test_a_range_without_sunlight_has_no_solar_average():
    result = coating.spectrum(PAINT | {"wavelengths": {"start_um": 8, "stop_um": 13, "step_um": 1}})
    assert np.isnan(result.solar_reflectance)
    assert result.solar_coverage == 0


def test_the_surrogate_leaves_out_what_it_has_not_learnt():
    # Without a packing, as what only that takes out of range is solved exactly.
    thick = PAINT | {"layers": [layer(6000, 1.49, ("TiO2/Siefke", 0.3, 0.2))], "packing": "none"}
    with pytest.warns(ResultWarning, match="outside its range"):
        result = coating.spectrum(thick, "surrogate")
    assert 0 < result.in_range.mean() < 1
    assert (result.reflectance.isnull() == ~result.in_range).all()
    assert np.isnan(result.solar_reflectance)
    with pytest.raises(UserError, match="2 layers"):
        coating.spectrum(PAINT | {"layers": PAINT["layers"] * 2}, "surrogate")


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (["layers", 0, "thickness_um"], -1, r"layers\[0\].thickness_um is -1"),
        (["layers", 0, "thickness_um"], float("nan"), "thickness_um is nan"),
        (["layers", 0, "thicknes"], 1, 'Did you mean "thickness_um"'),
        (["layers", 0, "host"], float("nan"), r"layers\[0\].host.* is nan"),
        (["layers", 0, "host"], -1.5, r"layers\[0\].host: n is -1.5"),
        (["layers", 0, "host"], {"n": 1.5, "k": -0.1}, r"host.k: -0.1 has the wrong sign"),
        (
            ["layers", 0, "host"],
            "TiO2/Sarkar",
            r'host: "TiO2/Sarkar" covers 0.3-1.69 um, but the spectrum starts at 0.28',
        ),
        (["layers", 0, "host"], "SiO2/Malitson", "no k data"),
        (["layers", 0, "host"], "TiO2", "TiO2/Siefke"),
        (["layers", 0, "host"], "binder.txt", "binder.txt: No such file"),
        (["layers", 0, "particles"], layer(1, 1, (2, 1, 0.6), (2, 1, 0.5))["particles"], "fractions sum to 1.1"),
        (["layers", 0, "particles", 0, "volume_fraction"], 20, "volume_fraction is 20"),
        (["layers", 0, "particles", 0, "core"], 1.0, "go together"),
        (["above"], "Al/Rakic", "above: light cannot arrive"),
        (["wavelengths", "step_um"], 1e-9, "up to 20,000"),
        (["wavelengths", "stop_um"], 0.1, "below start_um"),
        (["layers"], [], "layers is"),
    ],
)
def test_a_mistake_is_named(place, value, message):
    recipe = table_at = copy.deepcopy(PAINT)
    for step in place[:-1]:
        table_at = table_at[step]
    table_at[place[-1]] = value
    with pytest.raises(UserError, match=message):
        coating.spectrum(recipe)
