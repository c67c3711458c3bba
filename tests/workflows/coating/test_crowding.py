"""The Percus-Yevick packing: against measurements and direct integrals, and at the ends of its range."""

import logging

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.workflows.coating import paints
from tests.workflows.coating.paints import SHARES, SILICA_TRANSPORT_LENGTHS_UM, paint, properties, reduced
from tyndall import ResultWarning
from tyndall.kernels import mie
from tyndall.kernels.hard_spheres import coherent_intensity
from tyndall.workflows import coating

GREEN = np.array([0.55])
PERCUS_YEVICK = {"packing": "percus-yevick"}


def mixture(*spheres, **recipe):
    return paints.mixture(*spheres, **PERCUS_YEVICK | recipe)


def test_measured_transport_lengths_of_silica_in_water():
    for fraction, length in SILICA_TRANSPORT_LENGTHS_UM.items():
        recipe = paint(host=1.332, material=1.446, diameter_um=0.345, volume_fraction=fraction) | PERCUS_YEVICK
        assert 1 / reduced(properties(recipe, np.array([0.685]))) == pytest.approx(length, rel=0.065)


def test_crowded_titania_scatters_less_than_lone_spheres():
    spheres = (2.7, 0.25, 0.25)
    assert reduced(properties(mixture(spheres), GREEN)) < reduced(properties(mixture(spheres, packing="none"), GREEN))


@pytest.mark.parametrize(
    ("spheres", "tolerance"),
    [
        ([(2.6, 0.5, 0.74)], 1e-4),
        ([(1.0, 6, 0.74)], 3e-4),
        ([(1.0, 100, 0.6)], 3e-4),
        ([(1.4905, 200, 0.5)], 5e-4),
        ([(2.6, 0.3, 0.3), (1.0, 3, 0.3)], 1e-3),
    ],
)
def test_against_the_integral_over_all_angles(spheres, tolerance):
    n, diameters, fractions = np.array(spheres).T
    angles = np.pi * np.linspace(0, 1, 20_001) ** 2
    x = np.pi * diameters * 1.49 / 0.55
    optics = mie.sphere(n / 1.49, x, angles_deg=np.degrees(angles))
    amplitudes = np.array([optics.s1.T, optics.s2.T]) * np.sqrt(1.5 * fractions / diameters) / x
    q = 4 * np.pi * 1.49 / 0.55 * np.sin(angles / 2)
    weight = coherent_intensity(amplitudes, q, diameters, fractions).sum(axis=0) * np.sin(angles)
    found = properties(mixture(*spheres), GREEN)
    assert found["mu_s_per_um"] == pytest.approx(np.trapezoid(weight, angles), rel=tolerance)
    assert reduced(found) == pytest.approx(np.trapezoid(weight * (1 - np.cos(angles)), angles), rel=tolerance)


@pytest.mark.parametrize("diameter", [300, 10_000])
def test_large_spheres_lose_only_diffracted_light(diameter):
    crowded = properties(mixture((1.0, diameter, 0.5)), GREEN)
    lone = properties(mixture((1.0, diameter, 0.5), packing="none"), GREEN)
    assert 0.5 < crowded["mu_s_per_um"] / lone["mu_s_per_um"] < 0.7
    assert reduced(crowded) == pytest.approx(reduced(lone), rel=1e-4)


def test_a_bead_among_pigment_casts_no_more_than_its_shadow():
    spheres = (2.6, 0.3, 0.2), (1.6, 1000, 0.3)
    crowded, lone = (properties(mixture(*spheres, packing=name), GREEN) for name in ("percus-yevick", "none"))
    assert crowded["mu_s_per_um"] < 2 * lone["mu_s_per_um"]
    # Between the beads, the pigment fills 0.2 / 0.7 of the space.
    assert reduced(crowded) == pytest.approx(0.7 * reduced(properties(mixture((2.6, 0.3, 0.2 / 0.7)), GREEN)), rel=0.01)


def test_splitting_a_kind_or_giving_it_a_core_of_its_own_changes_nothing():
    whole = properties(mixture((2.6, 0.4, 0.5)), GREEN)
    split = mixture((2.6, 0.4, 0.2), (2.6, 0.4, 0.3))
    split["layers"][0]["particles"][0] |= {"core": 2.6, "core_ratio": 0.5}
    assert reduced(properties(split, GREEN)) == pytest.approx(reduced(whole))


@pytest.mark.parametrize("fraction", [0.08, 0.74])
def test_it_is_continuous_in_the_fraction(fraction):
    below, above = (properties(mixture((2.6, 0.3, fraction + step)), GREEN) for step in (-1e-7, 1e-7))
    assert reduced(below) == pytest.approx(reduced(above), rel=1e-4)


def test_past_the_densest_packing_the_structure_is_held_and_that_is_said(tmp_path):
    densest = coating.spectrum(paint(volume_fraction=0.74, step_um=0.5) | PERCUS_YEVICK)
    with pytest.warns(ResultWarning, match="structure factor is held"):
        full = coating.spectrum(paint(volume_fraction=1, step_um=0.5) | PERCUS_YEVICK, output=tmp_path / "full.csv")
    assert_allclose(full.mu_s_per_um, densest.mu_s_per_um / 0.74)
    assert_allclose(full.g, densest.g)
    assert densest.packing_note == ""
    assert "0.74" in full.packing_note
    assert full.packing_note in (tmp_path / "full.csv").read_text()
    with pytest.warns(ResultWarning, match="structure factor is held"):
        coating.sweep(paint(step_um=0.5), {"volume_fraction": [0.5, 0.9], "diameter_um": [0.3, 0.4]})


@pytest.mark.parametrize(
    "spheres", [(2.6, 0.3, 0.74), (1.0, 1, 0.6), pytest.param((1.0, 60, 0.6), marks=pytest.mark.slow)]
)
def test_the_whole_phase_function_has_the_same_first_moments(spheres):
    whole, usual = (properties(mixture(spheres, phase_function=name), GREEN) for name in ("mie", "henyey-greenstein"))
    assert whole["mu_s_per_um"] == pytest.approx(usual["mu_s_per_um"], rel=1e-4)
    assert whole["g"] == pytest.approx(usual["g"], abs=1e-4)


def test_what_crowding_takes_out_of_the_surrogates_range_is_solved_exactly(caplog):
    recipe = paint(volume_fraction=0.65, step_um=0.2)
    with caplog.at_level(logging.INFO, "tyndall"):
        found = coating.spectrum(recipe, "surrogate")
    assert 0 < found.in_range.mean() < 1
    assert (found.in_range == (found.g[:, 0] >= -0.4)).all()
    assert "Adding-doubling solves those" in caplog.text
    assert_allclose(found[SHARES].to_array(), coating.spectrum(recipe)[SHARES].to_array(), atol=5e-4)
    swept = coating.sweep(recipe, {"thickness_um": [100]}, "surrogate")
    assert swept.solar_reflectance.item() == pytest.approx(found.solar_reflectance)
