"""The default packing: against Maxwell's equations and measurements, and at its limits."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tests.reference import ROOT, dense_slab_recipe
from tests.workflows.coating.paints import SILICA_TRANSPORT_LENGTHS_UM, mixture, paint, properties, reduced
from tyndall import UserError
from tyndall.workflows import coating

GREEN = np.array([0.55])
DENSE_SLABS = json.loads((ROOT / "tests/data/dense_slabs.json").read_text())


def green(*spheres, **recipe):
    return properties(mixture(*spheres, **recipe), GREEN)


def test_against_slabs_by_another_full_wave_solver():
    found = [coating.spectrum(dense_slab_recipe(slab)).reflectance.item() for slab in DENSE_SLABS]
    errors = abs(np.subtract(found, [slab["diffuse_reflectance"] for slab in DENSE_SLABS]))
    assert errors.mean() <= 0.015
    assert errors.max() <= 0.04


def test_measured_transport_lengths_of_silica_in_water():
    for fraction, length in SILICA_TRANSPORT_LENGTHS_UM.items():
        recipe = paint(host=1.332, material=1.446, diameter_um=0.345, volume_fraction=fraction)
        assert 1 / reduced(properties(recipe, np.array([0.685]))) == pytest.approx(length, rel=0.08)


def test_the_scattering_of_titania_levels_off_as_it_crowds():
    by_fraction = {fraction: reduced(green((2.7, 0.25, fraction))) for fraction in (0.05, 0.1, 0.3, 0.4)}
    assert by_fraction[0.1] > 1.6 * by_fraction[0.05]
    assert by_fraction[0.4] < 1.15 * by_fraction[0.3]


def test_dilute_spheres_are_independent():
    crowded, lone = (green((2.7, 0.25, 1e-5), packing=name) for name in ("full-wave", "none"))
    for name in ("n", "mu_s_per_um", "g"):
        assert_allclose(crowded[name], lone[name], rtol=2e-4)


@pytest.mark.parametrize("spheres", [(1.4901, 0.3, 0.5), (2.7, 0.02, 0.4), (2.7, 3.0, 0.4)])
def test_faint_tiny_and_huge_spheres_scatter_as_percus_and_yevick_say(spheres):
    found, limit = (green(spheres, packing=name) for name in ("full-wave", "percus-yevick"))
    assert_allclose(found["mu_s_per_um"], limit["mu_s_per_um"], rtol=1e-3)
    assert_allclose(found["g"], limit["g"], atol=1e-12)
    assert not found["layer_packing_learned"]


def test_the_index_is_maxwell_garnetts_for_small_spheres_and_the_binders_for_large_ones():
    host, pigment = 1.49**2, 2.7**2
    mixed = host * (pigment + 2 * host + 0.6 * (pigment - host)) / (pigment + 2 * host - 0.3 * (pigment - host))
    assert green((2.7, 0.1, 0.3))["n"] == pytest.approx(np.sqrt(mixed))
    assert green((2.7, 3.0, 0.3))["n"] == 1.49


def test_a_metal_leaves_the_index_and_the_scattering_alone():
    silver = ({"n": 0.06, "k": 2.1}, 0.2, 0.3)
    found, limit = (green(silver, packing=name) for name in ("full-wave", "percus-yevick"))
    assert found["n"] == 1.49
    assert found["mu_s_per_um"] == limit["mu_s_per_um"]


def test_beads_only_leave_the_pigment_less_room():
    among_beads = green((2.6, 0.3, 0.2), (1.6, 1000, 0.3))
    assert reduced(among_beads) == pytest.approx(0.7 * reduced(green((2.6, 0.3, 0.2 / 0.7))), rel=0.02)


def test_splitting_a_kind_or_giving_it_a_core_of_its_own_changes_nothing():
    whole = green((2.6, 0.3, 0.4))
    split = mixture((2.6, 0.3, 0.1), (2.6, 0.3, 0.3), (1.0, 0.5, 0.0))
    split["layers"][0]["particles"][0] |= {"core": 2.6, "core_ratio": 0.5}
    for name, values in properties(split, GREEN).items():
        assert_allclose(values, whole[name], rtol=1e-6, atol=1e-12, err_msg=name)


@pytest.mark.parametrize(
    "spread", [{"diameter_std_um": 0.06}, {"diameter_std_um": 0.15}, {"geometric_std": 1.6, "weighting": "volume"}]
)
def test_a_spreads_interference_needs_few_of_its_sizes(spread):
    wavelength_um = np.linspace(0.4, 2.5, 40)
    recipe = paint(volume_fraction=0.4, **spread)
    found, exact = (properties(recipe | {"packing": name}, wavelength_um) for name in ("full-wave", "percus-yevick"))
    assert_allclose(found["mu_s_per_um"] / found["packing_factor"], exact["mu_s_per_um"], rtol=0.01)
    assert_allclose(found["g"], exact["g"], atol=0.004)


@pytest.mark.parametrize(
    ("position", "values"),
    [(0, np.linspace(1.5, 3.2, 801)), (1, np.geomspace(0.02, 0.3, 801)), (2, np.linspace(1e-6, 0.74, 801))],
)
def test_the_factor_and_the_index_have_no_step_and_no_kink(position, values):
    """In the index, the diameter and the fraction. At the binder's own index nothing scatters, so that is left out."""
    found = []
    for value in values:
        spheres = [2.2, 0.2, 0.3]
        spheres[position] = float(value)
        layer = green(spheres)
        found.append([layer["packing_factor"].item(), layer["n"].item()])
    # Twice the step makes second differences four times as large. At a kink it is twice, and at a step once.
    fine = abs(np.diff(found, 2, axis=0)).max(axis=0)
    coarse = np.maximum(*(abs(np.diff(found[start::2], 2, axis=0)).max(axis=0) for start in (0, 1)))
    assert (coarse >= 3 * fine).all()


indices = st.builds(dict, n=st.floats(0.05, 30), k=st.sampled_from([0, 1e-5, 0.1, 1.4, 20]))
shells = st.just({}) | st.builds(dict, core=indices, core_ratio=st.floats(0, 1))
kinds = st.tuples(indices, st.floats(-3.5, 1.5), st.floats(0, 0.5), shells)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(kinds, min_size=1, max_size=2), st.floats(0.8, 3), st.sampled_from([0, 1e-4, 0.3]))
@pytest.mark.filterwarnings("error")
def test_it_answers_whatever_percus_yevick_does(particles, n_host, k_host):
    layer = {"thickness_um": 10, "host": {"n": n_host, "k": k_host}, "particles": []}
    for material, log_diameter, fraction, shell in particles:
        spheres = {"material": material, "diameter_um": 10**log_diameter, "volume_fraction": fraction}
        layer["particles"].append(spheres | shell)
    wavelength_um = np.array([0.4, 2.0, 10.0])
    try:
        limit = properties({"layers": [layer], "packing": "percus-yevick"}, wavelength_um)
    except UserError:
        return
    found = properties({"layers": [layer]}, wavelength_um)
    assert all(np.isfinite(values).all() for values in found.values())
    assert ((found["packing_factor"] > 0.1) & (found["packing_factor"] < 10)).all()
    assert_allclose(found["mu_a_per_um"], limit["mu_a_per_um"])


def test_each_wavelength_says_how_far_to_trust_it(tmp_path):
    recipe = paint(thickness_um=20, material=2.6, diameter_um=0.2, step_um=0.02)
    recipe["wavelengths"] |= {"start_um": 0.4, "stop_um": 6}
    found = coating.spectrum(recipe, output=tmp_path / "paint.csv")
    assert found.packing_learned.sel(wavelength_um=slice(0.4, 0.8)).all()
    assert not found.packing_learned.sel(wavelength_um=slice(3, 6)).any()
    table = pd.read_csv(tmp_path / "paint.csv")
    assert_array_equal(table.packing_learned, found.packing_learned)
    assert_allclose(table.reflectance_uncertainty, found.reflectance_uncertainty)

    # In a clear layer, more scattering is the same as more thickness.
    at_560 = found.sel(wavelength_um=0.56)
    thickness_um = 20 * np.exp(at_560.mu_s_uncertainty.item())
    thicker = coating.spectrum(recipe, changes={"thickness_um": thickness_um, "start_um": 0.56, "stop_um": 0.56})
    assert 0.001 < at_560.reflectance_uncertainty < 0.02
    assert_allclose(at_560.reflectance_uncertainty, thicker.reflectance - at_560.reflectance.item(), atol=1e-4)


@pytest.mark.parametrize("solver", ["monte-carlo", "surrogate"])
def test_the_uncertainty_is_the_same_by_every_solver(solver):
    recipe = paint(step_um=0.3)
    found = coating.spectrum(recipe, solver, photons=100).reflectance_uncertainty
    assert_allclose(found, coating.spectrum(recipe).reflectance_uncertainty, atol=2e-4)


def test_each_layer_of_a_stack_has_its_own_packing():
    [pigmented] = paint()["layers"]
    stack = coating.spectrum(paint(step_um=0.3) | {"layers": [{"thickness_um": 5, "host": 1.49}, pigmented]})
    alone = coating.spectrum(paint(step_um=0.3))
    assert (stack.n[:, 0] == 1.49).all()
    assert (stack.packing_factor[:, 0] == 1).all()
    assert_array_equal(stack.packing_factor[:, 1], alone.packing_factor[:, 0])
    assert_array_equal(stack.packing_learned, alone.packing_learned)
