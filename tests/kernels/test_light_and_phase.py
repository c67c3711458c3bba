"""Oblique and diffuse light, phase functions by their moments, and where the light is absorbed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from tests.reference import assert_unbiased, errors, peaked_moments, shares, table
from tyndall import UserError
from tyndall.kernels.transport import Stack, adding_doubling, monte_carlo

PHOTONS = 100_000


def random_layers(cases, layers, seed):
    rng = np.random.default_rng(seed)
    size = (cases, layers)
    return {
        "n": rng.uniform(1, 1.8, size),
        "tau": 10 ** rng.uniform(-1, 2, size),
        "albedo": 1 - 10 ** rng.uniform(-4, -0.5, size),
        "g": rng.uniform(-0.3, 0.9, size),
        "n_above": rng.choice([1, 1.33], cases),
        "n_below": rng.choice([1, 1.5, 0.2 + 3j], cases),
    }


def assert_solvers_agree(stack):
    found = monte_carlo(stack, PHOTONS)
    assert_unbiased(shares(found), errors(found), shares(adding_doubling(stack)), PHOTONS)


def test_diffuse_light_against_the_table():
    rows = table("slabs_adding_doubling")
    found = adding_doubling(Stack(rows.n, rows.tau, rows.albedo, rows.g, incidence_deg="diffuse"))
    assert_allclose(found.reflectance, rows.R_diffuse_in, atol=1e-4)
    assert_allclose(found.transmittance, rows.T_diffuse_in, atol=1e-4)


@pytest.mark.parametrize("angle", [0.01, 1, 30, 56.31, 89])
def test_an_oblique_beam_through_a_tinted_sheet(angle):
    outside = np.radians(angle)
    inside = np.arcsin(np.sin(outside) / 1.5)
    s = np.sin(outside - inside) / np.sin(outside + inside)
    p = np.tan(outside - inside) / np.tan(outside + inside)
    face = (s**2 + p**2) / 2
    passing = np.exp(-0.3 / np.cos(inside))
    expected = (1 - face) ** 2 * passing / (1 - (face * passing) ** 2)
    sheet = Stack(1.5, 0.3, 0, 0, incidence_deg=angle)
    assert adding_doubling(sheet).transmittance == pytest.approx(expected, abs=1e-6)
    found = monte_carlo(sheet, PHOTONS)
    assert found.transmittance == pytest.approx(expected, abs=4 * found.transmittance_error)


def test_a_beam_past_the_critical_angle_never_enters():
    stack = Stack(1.0, 1.0, 0.5, 0.0, n_above=1.5, incidence_deg=60)
    assert_allclose(shares(adding_doubling(stack)), [1, 0, 0], atol=1e-9)
    assert_allclose(shares(monte_carlo(stack)), [1, 0, 0], atol=1e-9)


def test_diffuse_light_is_the_mean_of_beams():
    cosine, weight = np.polynomial.legendre.leggauss(8)
    cosine = (cosine + 1) / 2
    layers = {"n": [[1.4, 1.6]], "tau": [[0.5, 4]], "albedo": 0.95, "g": 0.6, "n_below": 1 + 6j}
    beams = adding_doubling(Stack(**layers, incidence_deg=np.degrees(np.arccos(cosine))))
    diffuse = adding_doubling(Stack(**layers, incidence_deg="diffuse"))
    assert_allclose(weight * cosine @ shares(beams), shares(diffuse)[0], atol=5e-5)


@pytest.mark.slow
@pytest.mark.parametrize("layers", [1, 2])
@pytest.mark.parametrize("incidence", ["diffuse", np.linspace(0, 89, 60)], ids=["diffuse", "oblique"])
def test_the_solvers_agree_in_other_light(layers, incidence):
    assert_solvers_agree(Stack(**random_layers(60, layers, 1), incidence_deg=incidence))


def test_henyey_greenstein_by_its_moments():
    layers = random_layers(20, 2, 2)
    by_moments = Stack(**layers, higher_moments=layers["g"][..., None] ** np.arange(2, 200))
    assert_allclose(shares(adding_doubling(by_moments)), shares(adding_doubling(Stack(**layers))), atol=1e-4)


@pytest.mark.parametrize("layers", [1, 2])
def test_the_solvers_agree_on_a_phase_function_with_two_peaks(layers):
    moments = peaked_moments(np.random.default_rng(3).uniform(0.3, 1, (60, layers)))
    properties = random_layers(60, layers, 3) | {"g": moments[..., 1]}
    stack = Stack(**properties, higher_moments=moments[..., 2:])
    assert_solvers_agree(stack)
    assert abs(shares(adding_doubling(stack)) - shares(adding_doubling(Stack(**properties)))).max() > 0.01


def test_a_thin_rayleigh_layer_by_single_scattering():
    mu, weight = special.roots_sh_legendre(200)
    expected = 1e-3 * weight @ (0.375 * (1 + mu**2) * mu / (1 + mu) * -np.expm1(-(1 + 1 / mu)))
    found = adding_doubling(Stack(1.0, 1.0, 1e-3, 0.0, higher_moments=[0.1]), tolerance=1e-9)
    assert found.reflectance == pytest.approx(expected, rel=2e-3)


def test_absorption_by_layer_follows_beer():
    stack = Stack(1.0, [[0.5, 0.0, 2.0]], 0.0, 0.0)
    assert_allclose(adding_doubling(stack).layer_absorptance, [-np.diff(np.exp([0, -0.5, -0.5, -2.5]))], atol=1e-5)


@pytest.mark.parametrize(("tau", "bins"), [([[3.0]], 5), ([[1.0, 30.0]], 3), ([[300.0, 2000.0]], 1)])
def test_absorption_by_depth_is_that_of_the_same_stack_in_slices(tau, bins):
    layers = len(tau[0])
    n = np.array([[1.5, 1.3]])[:, :layers]
    albedo = 1 - np.array([[0.1, 0.3]])[:, :layers] / np.sum(tau)
    found = monte_carlo(Stack(n, tau, albedo, 0.5, incidence_deg="diffuse"), 10 * PHOTONS, depth_bins=bins)
    n, tau, albedo = (np.repeat(values, bins, axis=1) for values in (n, tau, albedo))
    sliced = adding_doubling(Stack(n, tau / bins, albedo, 0.5, incidence_deg="diffuse"))
    assert_allclose(found.depth_absorptance.reshape(1, -1), sliced.layer_absorptance, rtol=0.02)
    assert found.depth_absorptance.sum() == pytest.approx(found.absorptance[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"incidence_deg": 90}, "between 0 and 89"),
        ({"incidence_deg": "sky"}, "must be a real number"),
        ({"higher_moments": [0.81]}, "negative share"),
        ({"higher_moments": np.zeros((3, 5))}, r"shape \(3, 1, 5\)"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(UserError, match=message):
        Stack(1.5, 1, 0.9, 0.9, **options)
