"""The approximations and formulas inside the photon loop, each against its exact form."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize

from tyndall.kernels.backend.lanes import load, store
from tyndall.kernels.transport import fastmath, fresnel, photon

EVERY_DRAW = ((np.arange(2**23) + 0.5) / 2**23).astype(np.float32)


def on_lanes(function):
    @numba.njit
    def apply(values):
        out = np.empty_like(values)
        for start in range(0, len(values), 32):
            store(out, start, function(load(values, start, 32)))
        return out

    return apply


@pytest.mark.slow
def test_error_bounds_hold_for_every_possible_draw():
    u = EVERY_DRAW.astype(float)
    assert_allclose(on_lanes(fastmath.negative_log)(EVERY_DRAW), -np.log(u), rtol=1.5e-6)
    assert_allclose(on_lanes(fastmath.azimuth_cosine)(EVERY_DRAW), np.sin(np.pi * (u - 0.5)), atol=1.5e-6, rtol=0)
    assert_allclose(on_lanes(fastmath.sech_deficit)(EVERY_DRAW), 2 * np.sinh(u / 2) ** 2 / np.cosh(u), rtol=1e-6)


def test_the_generator_is_xoshiro128_plus():
    s = [0x9E3779B9, 0x243F6A88, 0xB7E15162, 0xDEADBEEF]
    state = tuple(np.array([word], np.uint32) for word in s)
    for _ in range(100):
        draw, state = fastmath.uniform(state)
        assert_array_equal(draw, (((s[0] + s[3]) % 2**32 >> 9) + 0.5) / 2**23)
        shifted = (s[1] << 9) % 2**32
        for target, source in ((2, 0), (3, 1), (1, 2), (0, 3)):
            s[target] ^= s[source]
        s[2] ^= shifted
        s[3] = (s[3] << 11 | s[3] >> 21) % 2**32


@pytest.mark.parametrize("g", [-1, -0.6, 0, 1e-5, 0.75, 0.9999, 1])
def test_deflections_have_the_moments_of_henyey_greenstein_in_float32(g):
    g = np.float32(g)
    versine = photon.scatter_versine(g, EVERY_DRAW).astype(float)
    assert versine.mean() == pytest.approx(1 - float(g), rel=1e-3 if g > 0.99 else 1e-6)
    assert (1.5 * (1 - versine) ** 2 - 0.5).mean() == pytest.approx(float(g) ** 2, abs=1e-6)


@pytest.mark.parametrize("ratio", [1.0, 0.6, 1.5, 0.7 + 1e-6j, 0.1 + 2j, 3 + 18j])
def test_fresnel_against_the_amplitude_formulas(ratio):
    cosine = np.linspace(0.001, 1, 500)
    inner = np.sqrt(ratio**2 - 1 + cosine**2 + 0j)
    s = (cosine - inner) / (cosine + inner)
    p = (ratio**2 * cosine - inner) / (ratio**2 * cosine + inner)
    expected = (abs(s) ** 2 + abs(p) ** 2) / 2
    assert_allclose(fresnel.absorbing_face(cosine, (ratio**2).real, (ratio**2).imag), expected, atol=1e-9)
    if not ratio.imag:
        passing, whole, _ = fresnel.dielectric_face(cosine, ratio)
        assert_allclose(1 - passing / whole, expected, atol=1e-9)


@pytest.mark.parametrize("albedo", [0.981, 0.9999])
def test_the_diffusion_exponent_solves_the_isotropic_dispersion_relation(albedo):
    k = optimize.brentq(lambda k: albedo * np.arctanh(k) / k - 1, 1e-4, 0.9)
    _, decay = photon.leap_constants(np.array([100.0]), np.array([albedo]), np.array([0.0]))
    assert decay == pytest.approx(100 * k, rel=1e-8)
